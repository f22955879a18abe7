//! What commit c3f225c released and no compiler can check. `.ci/steps/promise` checks the rest.

mod cases;

use std::mem::offset_of;

use anyhow::Result;
use cases::{CASES, HUGE, TINY, WHOLE, moments_of};
use warpkit::{Device, DeviceView, Moments};
use warpkit_mex::{Message, Shape, Status};
use warpkit_workspace::reference::check;

fn stored() -> Result<Vec<Moments>> {
    let records = include_bytes!("moments.bin").chunks(40);
    assert_eq!(records.len(), CASES.len());
    Ok(records.map(Moments::from_bytes).collect::<Result<_, _>>()?)
}

#[test]
fn to_owned_of_a_view_is_a_view() -> Result<()> {
    let x = Device::cpu().zeros::<f32>(&[2])?;
    let view: DeviceView<'_, f32> = x.view().to_owned();
    assert_eq!(view.as_device_ptr(), x.as_device_ptr());
    Ok(())
}

#[test]
fn stored_moments_are_read() -> Result<()> {
    let wanted = [
        (0, f64::NAN, f64::NAN),
        (3, 3.0, (14.0_f64 / 3.0).sqrt()),
        (2, WHOLE, 0.5),
        (2, 2.0 * HUGE, HUGE),
        (2, 2.0 * TINY, TINY),
        (2, f64::NEG_INFINITY, f64::NAN),
        (2, f64::NAN, f64::NAN),
    ];
    for (index, (moments, (count, mean, std))) in stored()?.iter().zip(wanted).enumerate() {
        assert_eq!(moments.count(), count);
        check(index, moments.mean(), mean, 0.0)?;
        check(index, moments.std(0), std, f64::EPSILON * std)?;
    }
    Ok(())
}

#[test]
fn stored_moments_merge_with_todays() -> Result<()> {
    for (index, (stored, values)) in stored()?.into_iter().zip(CASES).enumerate() {
        let merged = stored.merge(moments_of(&values[..values.len() / 2])?);
        let wanted = moments_of(&[values, &values[..values.len() / 2]].concat())?;
        assert_eq!(merged.count(), wanted.count());
        for (got, wanted) in [
            (merged.mean(), wanted.mean()),
            (merged.std(0), wanted.std(0)),
        ] {
            check(index, got, wanted, 4.0 * f64::EPSILON * wanted.abs())?;
        }
    }
    Ok(())
}

#[test]
fn the_c_interface_keeps_its_numbers_and_layouts() {
    use Status::*;
    let statuses = [
        Ok,
        InvalidArgument,
        OutOfMemory,
        NoDevice,
        DeviceFailed,
        InternalError,
    ];
    assert_eq!(statuses.map(|status| status as i32), [0, 1, 2, 3, 4, 5]);
    let sides = [
        offset_of!(Shape, before),
        offset_of!(Shape, length),
        offset_of!(Shape, after),
    ];
    assert_eq!(sides.map(|offset| offset / size_of::<usize>()), [0, 1, 2]);
    assert_eq!(size_of::<Shape>(), 3 * size_of::<usize>());
    assert_eq!((size_of::<Status>(), size_of::<Message>()), (4, 1024));
}
