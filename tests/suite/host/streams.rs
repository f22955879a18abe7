//! Streams, events, and what may not cross between devices.

use anyhow::Result;
use ndarray::s;
use warpkit::{Device, ErrorKind, PinnedArray};

use super::own_device;
use crate::support::{assert_refused, device, scaled};

#[test]
fn work_that_hops_between_streams_stays_in_order() -> Result<()> {
    let streams = [
        device().new_stream()?,
        device().new_stream()?,
        device().stream().clone(),
    ];
    let mut x = device().zeros::<f32>(&[scaled(1000, 1 << 24)])?;
    let mut snapshots = Vec::new();
    for step in 0..30 {
        x.on_mut(&streams[step % 3])?.add_scalar_in_place(1.0)?;
        // The copy is dropped while another stream still has to read it.
        let copy = x.on(&streams[(step + 2) % 3])?.to_contiguous()?;
        snapshots.push(
            copy.on(&streams[step % 3])?
                .slice(s![..;-997])?
                .to_contiguous()?,
        );
    }
    for (step, snapshot) in (1_u8..).zip(snapshots) {
        assert!(
            snapshot
                .to_vec()?
                .iter()
                .all(|&value| value == f32::from(step)),
            "step {step}"
        );
    }
    Ok(())
}

#[test]
fn a_result_is_on_the_stream_of_its_receiver() -> Result<()> {
    let stream = device().new_stream()?;
    let (a, b) = (stream.full(&[2], 1.0_f32)?, device().full(&[2], 2.0_f32)?);
    assert_eq!(
        (a.add(&b)?.stream(), b.add(&a)?.stream()),
        (&stream, device().stream())
    );
    assert_eq!((a.device(), stream.device()), (device(), device()));
    assert_eq!(stream.as_raw().is_null(), device().info().is_simulator());
    Ok(())
}

#[test]
fn events_complete_and_know_their_order() -> Result<()> {
    let (first, second) = (device().new_stream()?, device().new_stream()?);
    let start = first.record()?;
    let x = first.full(&[scaled(1000, 1 << 24)], 1.0_f32)?;
    second.wait(&first.record()?)?;
    let last = x.on(&second)?.slice(s![-1])?.add_scalar(1.0)?;
    let end = second.record()?;
    end.elapsed_since(&start)?;
    assert!(start.is_complete()? && end.is_complete()?);
    assert_refused(
        start.elapsed_since(&end),
        ErrorKind::InvalidArgument,
        &["elapsed_since"],
    );
    assert_eq!(last.item()?, 2.0);
    Ok(())
}

#[test]
fn nothing_crosses_between_devices() -> Result<()> {
    let mut x = device().upload_slice(&[1.0_f32])?;
    for other in [own_device()?, Device::cpu()] {
        let (mut y, event) = (other.upload_slice(&[2.0_f32])?, other.stream().record()?);
        let kind = ErrorKind::DeviceMismatch;
        assert_refused(x.add(&y), kind, &["add", "another device"]);
        assert_refused(x.copy_into(&mut y), kind, &["copy_into"]);
        assert_refused(x.on(other.stream()), kind, &["on:"]);
        assert_refused(x.stream().wait(&event), kind, &["wait", "event"]);
        assert_refused(
            x.stream().record()?.elapsed_since(&event),
            kind,
            &["elapsed_since"],
        );
        assert_refused(
            x.upload_from_pinned(&PinnedArray::zeros(&other, &[1])?),
            kind,
            &["pinned"],
        );
        assert_eq!((x.item()?, y.item()?), (1.0, 2.0));
    }
    Ok(())
}
