//! Normalizing from host memory to host memory: in pieces, and on several devices.

use std::cell::RefCell;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::{Array1, Array2, ArrayD, Axis, arr0};
use warpkit::{
    Device, ErrorKind, HostOptions, NanPolicy, Progress, Real, StatsOptions, normalize_across,
};
use warpkit_workspace::number::{Number, normal};

use super::{own_device, scattered};
use crate::support::{
    assert_refused, compare, device, for_each, pick, random_shape, scaled, values,
};

const SMALLEST_BUDGET: usize = 64 << 10;

/// Holds the result against that of one call on the whole array, which the statistics' own tests
/// hold against a wider reference. Merging in another order may move the last bits.
fn check<T: Real + Number>(
    devices: &[Device],
    input: &ArrayD<T>,
    mut output: ArrayD<T>,
    options: StatsOptions,
    host: HostOptions<'_>,
) -> Result<()> {
    normalize_across(devices, input, &mut output, options, host)?;
    let wanted = values(&*device().upload(input)?.normalize_with(options)?)?;
    let got: Vec<_> = output.iter().map(|value| value.widen()).collect();
    let bound = if size_of::<T>() == 4 {
        f32::EPSILON.into()
    } else {
        16.0 * f64::EPSILON
    };
    compare(input.shape(), &got, &|index| {
        (wanted[index], bound * wanted[index].abs().max(1.0))
    })
    .with_context(|| format!("strides {:?}, {options:?}, {host:?}", input.strides()))
}

fn random_case<T: Real + Number>(rng: &mut Rng, devices: &[Device], budget: usize) -> Result<()> {
    let rank = rng.usize(1..4);
    let shape = random_shape(rng, rank, 30_000);
    let nan = pick(rng, &[NanPolicy::Propagate, NanPolicy::Omit]);
    let mut options = StatsOptions::new()
        .ddof(rng.u32(..2))
        .nan(nan)
        .clip(pick(rng, &[1.5, 100.0]));
    if rng.u8(..4) > 0 {
        options = options.axis(Axis(rng.usize(..rank)));
    }
    let mut input = scattered(rng, &shape, T::narrow(0.0));
    // A drift gives each piece a mean of its own.
    for (index, value) in input.iter_mut().enumerate() {
        let missing = nan == NanPolicy::Omit && rng.u8(..20) == 0;
        *value = T::narrow(if missing {
            f64::NAN
        } else {
            1000.0 + index as f64 / 100.0 + normal(rng)
        });
    }
    let output = scattered(rng, &shape, T::narrow(-77.0));
    check(
        devices,
        &input,
        output,
        options,
        HostOptions::new().device_budget(budget),
    )
}

fn random_cases(devices: &[Device], count: usize) -> Result<()> {
    for_each(0..count, |case, rng| {
        let budget = pick(rng, &[SMALLEST_BUDGET, 3 * SMALLEST_BUDGET, 1 << 30]);
        devices.iter().for_each(Device::reset_peak_memory);
        [random_case::<f32>, random_case::<f64>][case % 2](rng, devices, budget)?;
        devices.iter().try_for_each(|device| {
            let usage = device.memory()?;
            ensure!(
                usage.in_use() == 0 && usage.peak() <= budget,
                "{usage:?} with a budget of {budget}"
            );
            Ok(())
        })
    })
}

#[test]
fn any_budget_is_kept_and_gives_the_same_answer() -> Result<()> {
    random_cases(&[own_device()?], 40)
}

#[test]
fn several_devices_give_the_answer_of_the_whole_array() -> Result<()> {
    random_cases(&[own_device()?, own_device()?, Device::cpu()], 24)
}

fn ramp(shape: &[usize]) -> Result<ArrayD<f32>> {
    let values =
        (0..shape.iter().product()).map(|index: usize| (index % 1009 + index / 5000) as f32);
    Ok(ArrayD::from_shape_vec(shape, values.collect())?)
}

#[test]
fn an_array_larger_than_the_devices_memory_needs_no_budget() -> Result<()> {
    let (limit, input) = (scaled(100_000, 3 << 20), ramp(&[scaled(1500, 50_000), 50])?);
    let devices = [own_device()?];
    devices[0].set_memory_limit(limit);
    assert_refused(devices[0].upload(&input), ErrorKind::OutOfMemory, &[]);
    for options in [
        StatsOptions::new(),
        StatsOptions::new().axis(Axis(0)),
        StatsOptions::new().axis(Axis(1)),
    ] {
        check(
            &devices,
            &input,
            ArrayD::zeros(input.shape()),
            options,
            HostOptions::new(),
        )?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_pieces_large_enough_to_be_staged_overlap_correctly() -> Result<()> {
    let (devices, input) = (
        [Device::cuda(0).expect("a GPU"), Device::cuda(0)?],
        ramp(&[5001, 4003])?,
    );
    for (count, options) in [
        (2, StatsOptions::new()),
        (1, StatsOptions::new().axis(Axis(0))),
        (1, StatsOptions::new().axis(Axis(1))),
    ] {
        check(
            &devices[..count],
            &input,
            ArrayD::zeros(input.shape()),
            options,
            HostOptions::new().device_budget(64 << 20),
        )?;
    }
    Ok(())
}

#[test]
fn every_device_gets_a_share_and_the_bits_repeat() -> Result<()> {
    let (devices, input) = (
        [own_device()?, own_device()?],
        ramp(&[20_000])?.mapv(f64::from),
    );
    let run = || {
        let mut output = ArrayD::zeros(input.shape());
        normalize_across(
            &devices,
            &input,
            &mut output,
            StatsOptions::new(),
            HostOptions::new(),
        )
        .map(|()| output)
    };
    assert!(run()? == run()?);
    for device in &devices {
        assert!(device.memory()?.peak() >= 80_000);
    }
    Ok(())
}

#[test]
fn constant_empty_and_rankless_arrays_are_as_on_the_device() -> Result<()> {
    let host = HostOptions::new().device_budget(SMALLEST_BUDGET);
    let (constant, mut z) = (
        Array1::from_elem(20_001, 0.1),
        Array1::from_elem(20_001, f64::NAN),
    );
    device().normalize_host_with(&constant, &mut z, StatsOptions::new(), host)?;
    assert!(z.iter().all(|&value| value == 0.0));
    let mut single = arr0(f32::NAN);
    device().normalize_host(&arr0(3.0), &mut single, StatsOptions::new())?;
    assert_eq!(single, arr0(0.0));
    let empty = Array2::<f32>::zeros((0, 3));
    Ok(device().normalize_host(
        &empty,
        &mut empty.clone(),
        StatsOptions::new().axis(Axis(0)),
    )?)
}

#[test]
fn progress_rises_to_the_end() -> Result<()> {
    let input = ramp(&[300, 100])?;
    for options in [StatsOptions::new(), StatsOptions::new().axis(Axis(1))] {
        let reports = RefCell::new(Vec::new());
        let report = |progress: Progress| reports.borrow_mut().push(progress.fraction());
        let host = HostOptions::new()
            .device_budget(SMALLEST_BUDGET)
            .progress(&report);
        device().normalize_host_with(&input, &mut input.clone(), options, host)?;
        let reports = reports.take();
        assert!(
            reports.len() > 2 && reports.is_sorted_by(|a, b| a < b),
            "{reports:?}"
        );
        assert_eq!(reports.last(), Some(&1.0));
    }
    Ok(())
}

#[test]
fn bad_arguments_leave_the_output_alone() {
    let (input, mut output) = (Array2::<f32>::ones((2, 3)), Array2::from_elem((2, 3), 5.0));
    let (all, host, invalid) = (
        StatsOptions::new(),
        HostOptions::new(),
        ErrorKind::InvalidArgument,
    );
    assert_refused(
        device().normalize_host(&input.t(), &mut output, all),
        ErrorKind::Shape,
        &["normalize_host", "[3, 2]"],
    );
    assert_refused(
        device().normalize_host(&input, &mut output, all.axis(Axis(2))),
        ErrorKind::Shape,
        &["axis 2"],
    );
    assert_refused(
        device().normalize_host(&input, &mut output, all.clip(-1.0)),
        invalid,
        &["clip"],
    );
    assert_refused(
        device().normalize_host_with(&input, &mut output, all, host.device_budget(9)),
        invalid,
        &["budget", "65536"],
    );
    assert_refused(
        normalize_across(&[], &input, &mut output, all, host),
        invalid,
        &["normalize_across", "empty"],
    );
    assert!(output.iter().all(|&value| value == 5.0));
}
