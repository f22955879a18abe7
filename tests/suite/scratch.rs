//! The memory that an operation takes beside its operands.

use anyhow::{Result, ensure};
use ndarray::Axis;
use warpkit::{
    Device, DeviceRef, ErrorKind, GrayOptions, MatmulKernel, MatmulOptions, Precision,
    StatsOptions, bf16,
};

use crate::support::*;

/// The most bytes that `work` holds at once, all of which it must give back.
pub fn scratch_of(device: &Device, work: &mut dyn FnMut() -> warpkit::Result<()>) -> Result<usize> {
    device.synchronize()?;
    device.reset_peak_memory();
    let before = device.memory()?.in_use();
    work()?;
    device.synchronize()?;
    let after = device.memory()?;
    ensure!(
        after.in_use() == before,
        "{before} bytes in use became {}",
        after.in_use()
    );
    Ok(after.peak() - before)
}

#[test]
fn into_calls_take_no_scratch_that_grows_with_the_array() -> Result<()> {
    let device = Device::auto()?;
    let all = StatsOptions::new();
    let measure = |rows: usize| -> Result<Vec<(&str, usize)>> {
        let x = device.full(&[rows, 48], 1f32)?;
        let (mut out, mut gray) = (device.zeros(&[rows, 48])?, device.zeros(&[rows, 16])?);
        let mut stats = x.stats()?;
        let mut measured = Vec::new();
        let mut add = |name, work: &mut dyn FnMut(&mut DeviceRef<f32>) -> warpkit::Result<()>| {
            scratch_of(&device, &mut || work(&mut out)).map(|bytes| measured.push((name, bytes)))
        };
        add("add", &mut |out| x.add_into(&x, out))?;
        add("add_scalar", &mut |out| {
            x.t().add_scalar_into(1.0, &mut out.t_mut())
        })?;
        add("gray", &mut |_| {
            x.reshape(&[rows, 16, 3])?
                .rgb_to_gray_into(&mut gray, GrayOptions::new())
        })?;
        add("stats", &mut |_| x.stats_into(&mut stats))?;
        add("normalize", &mut |out| x.normalize_into(out, all))?;
        add("normalize axis 0", &mut |out| {
            x.normalize_into(out, all.axis(Axis(0)))
        })?;
        add("normalize axis 1", &mut |out| {
            x.normalize_into(out, all.axis(Axis(1)))
        })?;
        add("normalize transposed", &mut |out| {
            x.t().normalize_into(&mut out.t_mut(), all)
        })?;
        let square = x.slice(ndarray::s![..48, ..])?;
        add("matmul", &mut |out| {
            x.matmul_into(&square, out, MatmulOptions::new())
        })?;
        Ok(measured)
    };
    // Enough rows to fill the device, past which a kernel has no use for more partial results.
    let rows = if device.info().is_simulator() {
        3_000
    } else {
        2_000_000
    };
    for ((name, small), (_, large)) in measure(rows)?.into_iter().zip(measure(3 * rows)?) {
        // Rounding a split may add a few partial results.
        assert!(
            large <= small + small / 4,
            "{name}: {small} bytes grew to {large}"
        );
    }
    Ok(())
}

#[test]
fn expressions_and_reductions_take_scratch_for_the_card_and_not_for_the_array() -> Result<()> {
    let device = Device::auto()?;
    let is_simulator = device.info().is_simulator();
    let thousands = if is_simulator { 6 } else { 600 };
    let x = device.full(&[1_000 * thousands, 48], 1f32)?;
    let mut out = device.zeros::<f32>(x.shape())?;
    let many_axes = x.reshape(&[thousands, 10, 10, 10, 3, 4, 4])?;
    let many_axes = many_axes.slice(ndarray::s![.., ..9, ..9, ..9, ..2, ..3, ..3])?;
    let squares = x.lazy() * &x;
    let bound = device.info().multiprocessors() as usize * (32 << 10);
    assert!(2 * bound < many_axes.len() * size_of::<f32>());
    let check = |name: &str, work: &mut dyn FnMut() -> warpkit::Result<()>| -> Result<()> {
        let bytes = scratch_of(&device, work)?;
        ensure!(bytes <= bound, "{name} took {bytes} bytes");
        Ok(())
    };
    check("eval_into", &mut || (&squares + 1.0).eval_into(&mut out))?;
    check("map_in_place", &mut || out.map_in_place(|v| v + &squares))?;
    check("sum", &mut || squares.sum().map(drop))?;
    check("argmax_axis", &mut || {
        squares.argmax_axis(Axis(0)).map(drop)
    })?;
    check("stats", &mut || squares.stats().map(drop))?;
    check("norm of many axes", &mut || many_axes.norm_l2().map(drop))?;
    check("stats of many axes", &mut || many_axes.stats().map(drop))
}

#[test]
fn scans_indices_and_labels_take_at_most_twice_their_input_and_output() -> Result<()> {
    let device = Device::auto()?;
    let len = scaled(34_000, 3_400_000);
    let (x, mut out) = (device.full(&[len], 1f32)?, device.zeros::<f32>(&[len])?);
    let labels = x.map(|v| (v.index(Axis(0)) % 200).cast::<u8>())?;
    // The bytes of the input and of the result, which `scratch_of` counts too.
    let check =
        |name: &str, [input, result]: [usize; 2], work: &mut dyn FnMut() -> warpkit::Result<()>| {
            let bytes = scratch_of(&device, work)?;
            ensure!(
                bytes <= result + 2 * (input + result),
                "{name} took {bytes} bytes"
            );
            Ok(())
        };
    check("cummax", [len, len], &mut || {
        labels.reshape(&[len / 68, 68])?.cummax(Axis(0)).map(drop)
    })?;
    check("nonzero", [len, 0], &mut || {
        labels.lazy().gt(200).nonzero().map(drop)
    })?;
    check("select", [5 * len, 4 * len], &mut || {
        x.select(Axis(0), &labels).map(drop)
    })?;
    check("assign_selected", [5 * len, 0], &mut || {
        out.assign_selected(Axis(0), &labels, &x)
    })?;
    check("bincount", [len, 1_600], &mut || {
        labels.bincount(0).map(drop)
    })?;
    check("sum_by_label", [5 * len, 800], &mut || {
        x.sum_by_label(Axis(0), &labels, 200).map(drop)
    })
}

#[test]
fn repacking_takes_little_more_than_the_operands() -> Result<()> {
    let device = Device::auto()?;
    let (m, n, k) = scaled((255, 511, 63), (2_047, 4_095, 1_023));
    let (a, b) = (device.full(&[m, k], 1f32)?, device.full(&[k, n], 1f32)?);
    let mut c = device.zeros::<f32>(&[m, n])?;
    let padded = (m + 1 + n + 1) * (k + 1);
    for precision in [Precision::Tf32, Precision::Emulated] {
        let options = MatmulOptions::new().precision(precision);
        let plan = a.matmul_plan(&b, options)?;
        let bytes = scratch_of(&device, &mut || a.matmul_into(&b, &mut c, options))?;
        assert!(bytes <= 5 * padded, "{bytes} bytes for {plan}");
        assert!(
            bytes.abs_diff(plan.scratch_bytes()) <= 4_096,
            "{bytes} bytes for {plan}"
        );
    }
    let (a, b) = (a.cast::<bf16>()?, b.cast::<bf16>()?);
    let bytes = scratch_of(&device, &mut || {
        a.matmul_into(&b, &mut c, MatmulOptions::new())
    })?;
    assert!(bytes <= 5 * padded / 2, "{bytes} bytes in bf16");
    Ok(())
}

/// A product whose plan wants scratch for a split K and, on tensor cores, for ragged operands.
const SIDE: usize = 67;
const K: usize = 1_001;

/// Adds `A B` of ones to twice a C of fives, with room for a share of the scratch that its plan
/// wants. Gives the call's result, and C.
fn multiply_in_little_room(
    options: MatmulOptions,
    share: f64,
) -> Result<(warpkit::Result<()>, Vec<f64>)> {
    let (device, options) = (Device::auto()?, options.beta(2.0));
    let (a, b) = (
        device.full(&[SIDE, K], 1f32)?,
        device.full(&[K, SIDE], 1f32)?,
    );
    let mut c = device.full(&[SIDE, SIDE], 5f32)?;
    let plan = a.matmul_plan(&b, options)?;
    ensure!(plan.scratch_bytes() > 0, "{plan}");
    let room = (plan.scratch_bytes() as f64 * share) as usize;
    device.set_memory_limit(device.memory()?.in_use() + room);
    Ok((a.matmul_into(&b, &mut c, options), values(&c)?))
}

#[test]
fn without_room_for_scratch_a_product_takes_a_kernel_that_needs_none() -> Result<()> {
    let precisions = [Precision::Full, Precision::Tf32, Precision::Emulated];
    let automatic = precisions.map(|precision| MatmulOptions::new().precision(precision));
    // This one can do without: it wants scratch only to split K.
    let forced = MatmulOptions::new().kernel(MatmulKernel::RegisterBlocked);
    for options in automatic.into_iter().chain([forced]) {
        for share in [0.0, 0.9] {
            let (result, c) = multiply_in_little_room(options, share)?;
            result?;
            compare_exactly(&[SIDE, SIDE], &c, &|_| K as f64 + 10.0)?;
        }
    }
    Ok(())
}

#[test]
fn without_room_for_scratch_a_forced_kernel_that_needs_it_leaves_c_untouched() -> Result<()> {
    // Before Ampere there is no such kernel to force.
    if device().info().compute_capability() < (8, 0) {
        return Ok(());
    }
    for precision in [Precision::Tf32, Precision::Emulated] {
        let options = MatmulOptions::new()
            .precision(precision)
            .kernel(MatmulKernel::TensorCore);
        let (result, c) = multiply_in_little_room(options, 0.1)?;
        assert_refused(result, ErrorKind::OutOfMemory, &["matmul_into"]);
        compare_exactly(&[SIDE, SIDE], &c, &|_| 5.0)?;
    }
    Ok(())
}
