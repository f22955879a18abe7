//! Running out of memory, and the order of drops.

use anyhow::Result;
use warpkit::{ErrorKind, ManagedArray, PinnedArray};

use super::own_device;
use crate::support::{assert_refused, device};

#[test]
fn too_much_is_refused_and_the_next_call_works() -> Result<()> {
    let device = own_device()?;
    let one = device.upload_slice(&[1.0_f32])?;
    let beyond = device.info().total_memory() + 1;
    assert_refused(
        device.zeros::<u8>(&[beyond.max(1 << 40)]),
        ErrorKind::OutOfMemory,
        &["zeros", "bytes"],
    );
    assert_refused(
        ManagedArray::<u8>::zeros(&device, &[beyond]),
        ErrorKind::OutOfMemory,
        &["ManagedArray"],
    );
    assert_refused(
        PinnedArray::<u8>::zeros(&device, &[1 << 46]),
        ErrorKind::OutOfMemory,
        &["PinnedArray", "host"],
    );
    for shape in [
        &[usize::MAX, 2][..],
        &[1 << 32, 1 << 32],
        &[1 << 62],
        &[0, 1 << 40, 1 << 40],
    ] {
        assert_refused(
            device.full(shape, 1.0_f32),
            ErrorKind::OutOfMemory,
            &["full", "shape"],
        );
        assert_refused(
            PinnedArray::<f32>::zeros(&device, shape),
            ErrorKind::OutOfMemory,
            &["shape"],
        );
    }
    assert_refused(
        one.broadcast(&[1 << 60])?.to_vec(),
        ErrorKind::OutOfMemory,
        &["to_vec"],
    );
    assert_eq!(one.add(&one)?.to_vec()?, [2.0]);
    assert_eq!(device.memory()?.in_use(), 4);
    Ok(())
}

#[test]
fn memory_is_counted_limited_and_given_back() -> Result<()> {
    let device = own_device()?;
    device.set_memory_limit(10_000);
    let x = device.zeros::<f64>(&[1000])?;
    assert_refused(
        x.add(&x),
        ErrorKind::OutOfMemory,
        &["add", "8000", "limit is 10000"],
    );
    let usage = device.memory()?;
    assert!(
        usage.in_use() == 8000 && usage.reserved() >= 8000,
        "{usage:?}"
    );
    drop(x);
    assert_eq!(
        (device.memory()?.in_use(), device.memory()?.peak()),
        (0, 8000)
    );
    device.reset_peak_memory();
    device.trim_memory()?;
    assert_eq!(
        (device.memory()?.reserved(), device.memory()?.peak()),
        (0, 0)
    );
    Ok(())
}

#[test]
fn zeros_are_zeros_on_recycled_memory() -> Result<()> {
    drop(device().full(&[1001], f32::NAN)?);
    assert_eq!(device().zeros::<f32>(&[1001])?.to_vec()?, [0.0; 1001]);
    Ok(())
}

#[test]
fn everything_outlives_its_device_and_stream() -> Result<()> {
    let device = own_device()?;
    let stream = device.new_stream()?;
    let (x, mut pinned) = (
        stream.upload_slice(&[1.0_f32, 2.0])?,
        PinnedArray::zeros(&device, &[2])?,
    );
    let event = stream.record()?;
    drop((device, stream));
    x.add(&x)?.download_into_pinned(&mut pinned)?;
    drop(x);
    event.synchronize()?;
    drop(event);
    assert_eq!(pinned.view()?.sum(), 6.0);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_pool_keeps_memory_across_a_synchronize() -> Result<()> {
    let device = warpkit::Device::cuda(0).expect("a GPU");
    drop(device.zeros::<u8>(&[64 << 20])?);
    device.synchronize()?;
    let reserved = device.memory()?.reserved();
    assert!(reserved >= 64 << 20);
    for _ in 0..20 {
        assert_eq!(device.zeros::<u8>(&[64 << 20])?.as_device_ptr() % 256, 0);
    }
    assert_eq!(device.memory()?.reserved(), reserved);
    Ok(())
}
