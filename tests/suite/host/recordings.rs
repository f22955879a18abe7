//! Recording operations, and replaying them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use anyhow::{Context, Result, ensure};
use ndarray::{Array1, Array2, Axis, array, s};
use warpkit::{
    Border, Device, DeviceArray, DeviceRef, ErrorKind, FilterKernel, FilterOptions, ManagedArray,
    MatmulKernel, MatmulOptions, PinnedArray, Precision, bf16,
};
use warpkit_workspace::textbook::Textbook;

use super::own_device;
use crate::support::*;

type Work = fn(&DeviceRef<f32>) -> warpkit::Result<DeviceArray<f32>>;

/// Leaves NaN in whatever memory has been freed, for a GPU's pool to hand out again.
fn spoil_freed_memory(device: &Device) -> Result<()> {
    for bits in (6..scaled(8, 24)).step_by(2) {
        device.full(&[1 << bits], f32::NAN)?;
    }
    Ok(())
}

#[test]
fn a_filter_outlives_its_taps() -> Result<()> {
    let zero_border = FilterOptions::new().border(Border::Zero);
    // Small taps travel as parameters, and large ones through scratch.
    for padding in [0, 20, 1500] {
        let mut taps = Array1::zeros(2 + 2 * padding);
        taps.slice_mut(s![padding..padding + 2])
            .assign(&array![1.0, 10.0]);
        let x = device().upload_slice(&[1.0f32, 2.0, 3.0])?;
        let (filter, mut y) = device().record_graph(|| x.correlate_with(&taps, zero_border))?;
        let other_taps = Array1::from_elem(taps.len(), 7.0);
        drop(taps);
        x.correlate_with(&other_taps, zero_border)?;
        drop(x);
        spoil_freed_memory(device())?;
        y.fill(f32::NAN)?;
        filter.replay()?;
        assert_eq!(y.to_vec()?, [10.0, 21.0, 32.0], "padded by {padding}");
    }
    Ok(())
}

#[test]
fn a_replay_on_new_data_has_the_bits_of_the_calls_themselves() -> Result<()> {
    let works: [(&str, Work); 9] = [
        ("temporaries", |x| x.add(x)?.mul(&x.t())?.map(|v| v.tanh())),
        ("reduction", |x| x.sum()),
        ("statistics", |x| x.normalize()),
        ("scan", |x| x.reshape(&[x.len()])?.cumsum(Axis(0))),
        ("sort", |x| x.reshape(&[x.len()])?.sort(Axis(0))),
        ("fill", |x| {
            let mut sum = x.stream().zeros(x.shape())?;
            sum.add_in_place(x).map(|()| sum)
        }),
        ("texture", |x| {
            let texture = FilterOptions::new().kernel(FilterKernel::Texture);
            x.correlate_with(&Array2::ones((3, 3)), texture)
        }),
        ("tensor maps", |x| {
            let x = x.cast::<bf16>()?;
            x.matmul_as(&x, MatmulOptions::new())
        }),
        ("emulation", |x| {
            let emulated = MatmulOptions::new().precision(Precision::Emulated);
            let has_tensor_cores = x.device().info().compute_capability() >= (8, 0);
            match has_tensor_cores {
                true => x
                    .t()
                    .matmul_with(x, emulated.kernel(MatmulKernel::TensorCore)),
                false => x.t().matmul_with(x, emulated),
            }
        }),
    ];
    // On a GPU, products of this size use clusters.
    let shape = [scaled(72, 2048); 2];
    for_each(works, |(name, work), _| {
        let mut x = device().random_normal::<f32>(&shape, 0)?;
        let (recording, output) = device().record_graph(|| work(&x)).context(name)?;
        for seed in 1..scaled(2, 4) {
            spoil_freed_memory(device())?;
            device().random_normal(&shape, seed)?.copy_into(&mut x)?;
            recording.replay().context(name)?;
            let (got, wanted) = (values(&output)?, values(&work(&x)?)?);
            ensure!(wanted.iter().all(|value| value.is_finite()));
            compare_exactly(output.shape(), &got, &|index| wanted[index]).context(name)?;
        }
        Ok(())
    })
}

#[test]
fn steps_stay_in_order_across_streams_and_kinds_of_kernel() -> Result<()> {
    let (len, rounds) = scaled((100, 3), (1 << 20, 20));
    let streams = [device().new_stream()?, device().new_stream()?];
    let mut x = device().zeros::<f32>(&[len])?;
    let step = |x: f32| (2.0 * x + 1.0) % 1009.0;
    let (recording, ()) = streams[0].record_graph(|| {
        // The recording alone keeps these kernels loaded.
        let kernels = Textbook::load(device()).expect("the kernels load");
        (0..rounds).try_for_each(|_| {
            x.on_mut(&streams[1])?.mul_scalar_in_place(2.0)?;
            kernels.add_one(&mut x).expect("the kernel runs");
            x.map_in_place(|v| v % 1009.0)
        })
    })?;
    let mut wanted = (0..rounds).fold(0.0, |x, _| step(x));
    for _ in 0..rounds {
        x.on_mut(&streams[1])?.add_scalar_in_place(3.0)?;
        recording.replay()?;
        wanted = (0..rounds).fold(wanted + 3.0, |x, _| step(x));
    }
    drop(recording);
    compare_exactly(&[len], &values(&x)?, &|_| wanted.into())
}

#[test]
fn a_loop_reuses_its_temporaries_and_all_return_with_the_recording() -> Result<()> {
    let device = own_device()?;
    let held_by = |rounds: usize| -> Result<usize> {
        let mut x = device.zeros::<f64>(&[scaled(5000, 1 << 20)])?;
        let (recording, ()) = device.record_graph(|| {
            (0..rounds).try_for_each(|_| {
                let (next, doubled) = (x.add_scalar(1.0)?, x.mul_scalar(2.0)?);
                next.mean()?.add(&doubled)?.sub(&doubled)?.copy_into(&mut x)
            })
        })?;
        recording.replay()?;
        ensure!(x.max()?.item()? == 2.0 * rounds as f64);
        drop(x);
        Ok(device.memory()?.in_use())
    };
    let one_round = held_by(1)?;
    assert!(one_round > 0 && held_by(5)? == one_round);
    assert_eq!(device.memory()?.in_use(), 0);
    Ok(())
}

#[test]
fn what_cannot_be_recorded_is_refused_and_the_stream_works() -> Result<()> {
    let (x, indices) = (
        device().upload_slice(&[1.0f32, 2.0])?,
        device().zeros::<i64>(&[1])?,
    );
    let mut pinned = PinnedArray::zeros(device(), &[2])?;
    let managed = ManagedArray::<f32>::zeros(device(), &[2])?;
    let elsewhere = Device::cpu().zeros::<f32>(&[2])?;
    let (empty, ()) = device().record_graph(|| Ok(()))?;
    let refused = |words: [&str; 2], work: &mut dyn FnMut() -> warpkit::Result<()>| {
        let words = [words[0], "cannot record", words[1]];
        assert_refused(device().record_graph(work), ErrorKind::Unsupported, &words);
        assert_eq!(x.add(&x).unwrap().to_vec().unwrap(), [2.0, 4.0]);
    };
    refused(["item", "host"], &mut || x.sum()?.item().map(drop));
    refused(["upload", "host"], &mut || {
        device().upload_slice(&[1]).map(drop)
    });
    refused(["download_into_pinned", "host"], &mut || {
        x.download_into_pinned(&mut pinned)
    });
    refused(["upload_from_pinned", "host"], &mut || {
        x.to_owned()?.upload_from_pinned(&pinned)
    });
    refused(["select", "host"], &mut || {
        x.select(Axis(0), &indices).map(drop)
    });
    refused(["extract", "host"], &mut || {
        x.extract(&*x.map(|v| v.gt(1.0))?).map(drop)
    });
    refused(["normalize_host", "host"], &mut || {
        device().normalize_host(
            &array![1.0f32, 2.0],
            &mut array![0.0, 0.0],
            Default::default(),
        )
    });
    refused(["add", "ManagedArray"], &mut || x.add(&managed).map(drop));
    refused(["add", "another device"], &mut || {
        elsewhere.add(&elsewhere).map(drop)
    });
    refused(["replay", "a replay"], &mut || empty.replay());
    refused(["record_graph", "another recording"], &mut || {
        device().record_graph(|| Ok(())).map(drop)
    });
    Ok(empty.replay()?)
}

#[test]
fn a_panic_ends_the_recording() -> Result<()> {
    let device = own_device()?;
    let mut x = device.zeros::<i32>(&[1])?;
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        device.record_graph::<()>(|| {
            x.add_scalar(5)?.copy_into(&mut x)?;
            panic!("in the closure");
        })
    }));
    assert!(panicked.is_err());
    assert_eq!(device.memory()?.in_use(), 4);
    thread::scope(|scope| scope.spawn(|| x.add_scalar_in_place(1)).join().unwrap())?;
    assert_eq!(x.item()?, 6);
    Ok(())
}

#[test]
fn other_threads_are_refused_only_what_would_race() -> Result<()> {
    fn elsewhere<R: Send>(work: impl FnOnce() -> R + Send) -> R {
        thread::scope(|scope| scope.spawn(work).join().unwrap())
    }
    let (mut input, mut apart) = (device().full(&[1], 2)?, device().zeros::<i32>(&[1])?);
    let (recording, output) = device().record_graph(|| {
        // Another thread's work on the same stream is not recorded, nor held to its rules.
        let count = elsewhere(|| apart.add_scalar_in_place(1).and_then(|()| apart.item()))?;
        input.add_scalar(count)
    })?;
    recording.replay()?;
    assert_eq!((apart.item()?, elsewhere(|| input.item())?), (1, 2));

    let (kind, words) = (ErrorKind::InvalidArgument, &["recording on another thread"]);
    assert_refused(elsewhere(|| input.fill(9)), kind, words);
    assert_refused(elsewhere(|| output.item()), kind, words);

    // Two threads' recordings may read one array, which neither may then write.
    let doubled = elsewhere(|| {
        let (own, doubled) = device().record_graph(|| input.add(&input))?;
        own.replay()?;
        assert_refused(input.fill(9), kind, words);
        doubled.item()
    });
    assert_eq!(doubled?, 4);

    drop(recording);
    elsewhere(|| input.fill(9))?;
    assert_eq!((input.item()?, elsewhere(|| output.item())?), (9, 3));
    Ok(())
}
