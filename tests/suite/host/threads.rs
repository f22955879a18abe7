//! Devices and arrays shared among threads.

use std::thread;

use anyhow::{Result, ensure};
use fastrand::Rng;
use ndarray::Axis;
use warpkit::{
    Device, DeviceArray, DeviceRef, DeviceView, DeviceViewMut, Error, Event, ManagedArray,
    PinnedArray, Stats, Stream,
};

use super::own_device;
use crate::support::{device, scaled};

const THREADS: usize = 8;
const SIDE: usize = 16;

const _: () = {
    const fn shareable<T: Send + Sync + ?Sized>() {}
    shareable::<(Device, Stream, Event, Error, Stats<f32>, DeviceRef<f32>)>();
    shareable::<(DeviceArray<u8>, DeviceView<'_, u8>, DeviceViewMut<'_, u8>)>();
    shareable::<(PinnedArray<f64>, ManagedArray<f64>)>();
};

fn on_new_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(work).join().expect("the thread ends"))
}

fn on_each_thread(work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..THREADS)
            .map(|number| scope.spawn(move || work(number)))
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("the thread ends"))
    })
}

#[test]
fn made_on_one_thread_used_on_another_and_dropped_on_a_third() -> Result<()> {
    let device = on_new_thread(own_device)?;
    let x = on_new_thread(|| device.upload_slice(&[1.0_f32, 2.0]))?;
    let sum = on_new_thread(|| x.add(&x))?;
    assert_eq!(sum.to_vec()?, [2.0, 4.0]);
    on_new_thread(|| drop((x, sum)));
    assert_eq!(device.memory()?.in_use(), 0);
    Ok(())
}

#[test]
fn threads_write_the_halves_of_one_array_on_their_own_streams() -> Result<()> {
    let mut x = device().zeros::<f32>(&[2, scaled(500, 1 << 21)])?;
    let count_to = |half: &mut DeviceRef<f32>, end| {
        let mut half = half.on_mut(&device().new_stream()?)?;
        (0..end).try_for_each(|_| half.add_scalar_in_place(1.0))
    };
    let (mut top, mut bottom) = x.split_at_mut(Axis(0), 1)?;
    thread::scope(|scope| {
        let other = scope.spawn(|| count_to(&mut top, 40));
        count_to(&mut bottom, 3).and(other.join().expect("the thread ends"))
    })?;
    let stats = x.stats_with(warpkit::StatsOptions::new().axis(Axis(1)))?;
    assert_eq!(
        (stats.mean().to_vec()?, stats.std().to_vec()?),
        (vec![40.0, 3.0], vec![0.0; 2])
    );
    Ok(())
}

fn expect_level(values: &[f32], level: f32, seed: usize, step: usize) -> Result<()> {
    let wrong = values.iter().find(|&&value| value != level);
    ensure!(
        wrong.is_none(),
        "seed {seed}, step {step}: {wrong:?}, wanted {level}"
    );
    Ok(())
}

/// Applies random operations to a matrix whose elements all stay equal to a number that the host
/// follows exactly. `ones` is shared by every thread.
fn mixed_operations(ones: &DeviceRef<f32>, seed: usize, count: usize) -> Result<()> {
    let (device, mut rng) = (ones.device(), Rng::with_seed(seed as u64));
    let mut streams = [device.stream().clone(), device.new_stream()?];
    let (mut x, mut level) = (device.zeros::<f32>(&[SIDE, SIDE])?, 0.0);
    for step in 0..count {
        let stream = &streams[rng.usize(..2)];
        match rng.u8(..8) {
            0 => (x, level) = (ones.on(stream)?.add(&x)?, level + 1.0),
            // Past 2^24 the sums would round, and the host could not follow them.
            1 if f32::abs(level) < 1000.0 => {
                (x, level) = (x.on(stream)?.t().matmul(ones)?, level * SIDE as f32)
            }
            2 => x = x.on(stream)?.cast::<f64>()?.cast()?,
            3 => expect_level(&x.on(stream)?.stats()?.mean().to_vec()?, level, seed, step)?,
            4 => expect_level(&x.on(stream)?.to_vec()?, level, seed, step)?,
            5 => {
                (x, level) = (
                    stream.upload(&ndarray::Array2::from_elem((SIDE, SIDE), 3.0))?,
                    3.0,
                )
            }
            6 if step % 16 == 0 => streams[1] = device.new_stream()?,
            _ => {
                x.on_mut(stream)?.sub_in_place(ones)?;
                level -= 1.0;
            }
        }
    }
    expect_level(&x.to_vec()?, level, seed, count)
}

/// After a first tenth has filled the pool, the other `operations` must not make it grow.
fn assert_memory_stays_level(device: &Device, operations: usize) -> Result<()> {
    let ones = device.full(&[SIDE, SIDE], 1.0_f32)?;
    on_each_thread(|number| mixed_operations(&ones, THREADS + number, operations / 10 / THREADS))?;
    let before = device.memory()?;
    on_each_thread(|number| mixed_operations(&ones, number, operations / THREADS))?;
    device.synchronize()?;
    let after = device.memory()?;
    assert_eq!(
        (before.in_use(), after.in_use()),
        (SIDE * SIDE * 4, SIDE * SIDE * 4)
    );
    // The driver's pool grows in steps of 32 MiB, and which step it is on depends on timing.
    assert!(
        after.reserved() <= before.reserved() + (32 << 20),
        "{before:?} became {after:?}"
    );
    Ok(())
}

#[test]
fn eight_threads_share_a_device() -> Result<()> {
    assert_memory_stays_level(&own_device()?, 800)
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_a_hundred_thousand_operations_leave_memory_level() -> Result<()> {
    assert_memory_stays_level(&Device::cuda(0).expect("a GPU"), 100_000)
}
