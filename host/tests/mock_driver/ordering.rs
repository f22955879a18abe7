//! Ordering between streams, and between streams and the host. The mock runs work as late as it
//! may, so each of these fails for certain without the wait that it is about.

use std::thread;

use warpkit::ndarray::{Array1, Axis};
use warpkit::{Device, DeviceRef, ManagedArray, PinnedArray, Result};

use crate::mock::Mock;

fn pinned(device: &Device, len: usize, value: i32) -> Result<PinnedArray<i32>> {
    PinnedArray::from_array(device, &Array1::from_elem(len, value))
}

fn contents(array: &PinnedArray<i32>) -> Result<Vec<i32>> {
    Ok(array.view()?.iter().copied().collect())
}

#[test]
fn a_read_follows_a_write_on_another_stream() -> Result<()> {
    let (_mock, device) = Mock::open();
    let (source, mut x) = (pinned(&device, 2, 7)?, device.zeros(&[2])?);
    x.on_mut(&device.new_stream()?)?
        .upload_from_pinned(&source)?;
    assert_eq!(x.on(&device.new_stream()?)?.to_vec()?, [7, 7]);
    Ok(())
}

#[test]
fn a_write_follows_reads_on_any_number_of_streams() -> Result<()> {
    let (_mock, device) = Mock::open();
    let mut x = device.upload_slice(&[1, 2])?;
    let read = |_| {
        let mut copy = pinned(&device, 2, 0)?;
        x.on(&device.new_stream()?)?
            .download_into_pinned(&mut copy)?;
        Ok(copy)
    };
    let copies = (0..50).map(read).collect::<Result<Vec<_>>>()?;
    x.on_mut(&device.new_stream()?)?
        .upload_from(&Array1::zeros(2))?;
    copies
        .iter()
        .try_for_each(|copy| contents(copy).map(|values| assert_eq!(values, [1, 2])))
}

#[test]
fn a_free_follows_work_on_other_streams() -> Result<()> {
    let (_mock, device) = Mock::open();
    let (x, mut copy) = (device.upload_slice(&[1, 2])?, pinned(&device, 2, 0)?);
    x.on(&device.new_stream()?)?
        .download_into_pinned(&mut copy)?;
    drop(x);
    device.stream().synchronize()?;
    assert_eq!(contents(&copy)?, [1, 2]);
    Ok(())
}

#[test]
fn a_read_follows_both_halves_of_a_split_view() -> Result<()> {
    let (_mock, device) = Mock::open();
    let sources = [pinned(&device, 2, 1)?, pinned(&device, 2, 2)?];
    let write = |half: &mut DeviceRef<i32>, source| {
        half.on_mut(&device.new_stream()?)?
            .upload_from_pinned(source)
    };
    for _ in 0..50 {
        let mut x = device.zeros(&[4])?;
        let (mut left, mut right) = x.split_at_mut(Axis(0), 2)?;
        thread::scope(|scope| {
            scope.spawn(|| write(&mut left, &sources[0]).unwrap());
            write(&mut right, &sources[1])
        })?;
        assert_eq!(x.to_vec()?, [1, 1, 2, 2]);
    }
    Ok(())
}

#[test]
fn readers_do_not_wait_for_each_other_or_twice_for_a_writer() -> Result<()> {
    let (mock, device) = Mock::open();
    let (x, streams) = (
        device.zeros::<i32>(&[2])?,
        [device.new_stream()?, device.new_stream()?],
    );
    for stream in streams.iter().cycle().take(6) {
        assert_eq!(x.on(stream)?.to_vec()?, [0, 0]);
    }
    assert_eq!(mock.count("cuStreamWaitEvent"), 2);
    Ok(())
}

#[test]
fn a_pinned_source_may_be_overwritten_or_dropped_at_once() -> Result<()> {
    let (_mock, device) = Mock::open();
    let (mut source, mut x, mut y) = (
        pinned(&device, 2, 1)?,
        device.zeros(&[2])?,
        device.zeros(&[2])?,
    );
    x.upload_from_pinned(&source)?;
    source.view_mut()?.fill(2);
    y.upload_from_pinned(&source)?;
    drop(source);
    assert_eq!((x.to_vec()?, y.to_vec()?), (vec![1, 1], vec![2, 2]));
    Ok(())
}

#[test]
fn copies_through_one_pinned_array_keep_their_order_across_streams() -> Result<()> {
    let (_mock, device) = Mock::open();
    let mut relay = pinned(&device, 2, 0)?;
    let first = device.new_stream()?.upload_slice(&[1, 2])?;
    let mut second = device.new_stream()?.zeros(&[2])?;
    let third = device.new_stream()?.upload_slice(&[3, 4])?;
    first.download_into_pinned(&mut relay)?;
    second.upload_from_pinned(&relay)?;
    third.download_into_pinned(&mut relay)?;
    assert_eq!(
        (contents(&relay)?, second.to_vec()?),
        (vec![3, 4], vec![1, 2])
    );
    Ok(())
}

#[test]
fn the_host_waits_for_work_on_a_managed_array() -> Result<()> {
    let (_mock, device) = Mock::open();
    let (mut host, mut x) = (pinned(&device, 2, 5)?, ManagedArray::zeros(&device, &[2])?);
    x.on_mut(&device.new_stream()?)?.upload_from_pinned(&host)?;
    assert_eq!(x.host_view()?.sum(), 10);
    x.on(&device.new_stream()?)?
        .download_into_pinned(&mut host)?;
    x.host_view_mut()?.fill(0);
    assert_eq!(contents(&host)?, [5, 5]);
    Ok(())
}

#[test]
fn staging_buffers_are_reused_only_after_their_copies() -> Result<()> {
    let (mock, device) = Mock::open();
    let values: Vec<u32> = (0..17_000_003).collect();
    for _ in 0..2 {
        assert!(device.upload_slice(&values)?.to_vec()? == values);
    }
    assert_eq!(mock.count("cuMemHostAlloc"), 2);
    Ok(())
}
