//! Scans, masks, indices and labels past 32 bits.

use anyhow::Result;
use ndarray::{Axis, s};
use warpkit::DeviceRef;

use crate::heavy::{check_far_elements, gpu};

const LEN: usize = (1 << 32) + 1_005;

fn last<T: warpkit::Element>(array: &DeviceRef<T>) -> Result<T> {
    Ok(array.reshape(&[array.len()])?.slice(s![-1])?.item()?)
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_scans_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let ones = device.full(&[1], 1_f32)?;
    let sums = ones.broadcast(&[LEN])?.cumsum(Axis(0))?;
    check_far_elements(&sums, &|index| ((index + 1) as f32).into())?;
    drop(sums);
    // Tiles of whole rows, rectangles, and a thread for each line.
    for columns in [3, 1_000, 1 << 20] {
        let zeros = device.zeros::<u8>(&[LEN / columns + 1, columns])?;
        let rows = (zeros.lazy().index(Axis(0)) * 200 / zeros.shape()[0] as i64).cast::<u8>();
        let wanted = |index| (index / columns * 200 / zeros.shape()[0]) as f64;
        check_far_elements(&*rows.cummax(Axis(0))?, &wanted)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_masks_and_indices_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let mut x = device.zeros::<u8>(&[LEN])?;
    x.map_in_place(|v| (v.index(Axis(0)) % 251).cast())?;
    let kept = x.extract(x.lazy().index(Axis(0)).ge(3))?;
    assert_eq!(kept.len(), LEN - 3);
    check_far_elements(&kept, &|index| ((index + 3) % 251) as f64)?;
    drop(kept);
    assert_eq!(
        last(&x.lazy().eq(0).nonzero()?[0])?,
        (LEN - LEN % 251) as i64
    );

    let far = device.upload_slice(&[(1_i64 << 32) + 7, -1])?;
    let wanted = [(1 << 32) + 7, LEN - 1].map(|index| (index % 251) as u8);
    assert_eq!(x.select(Axis(0), &far)?.to_vec()?, wanted);
    x.assign_selected(Axis(0), &far, 255)?;
    assert_eq!(
        x.lazy().eq(255).nonzero()?[0].to_vec()?,
        [(1 << 32) + 7, LEN as i64 - 1]
    );

    // Now the bytes are the indices.
    let mut table = device.arange(1_000, 1_256, 1)?.cast::<u16>()?;
    assert_eq!(last(&*table.select(Axis(0), &x)?)?, 1_255);
    table.assign_selected(Axis(0), &x, (x.lazy().index(Axis(0)) % 1_000).cast::<u16>())?;
    assert_eq!(last(&table)?, ((LEN - 1) % 1_000) as u16);
    assert_eq!(x.bincount(0)?.sum()?.item()?, LEN as i64);
    x.fill(1)?;
    assert_eq!(x.bincount(0)?.to_vec()?, [0, LEN as i64]);
    Ok(())
}
