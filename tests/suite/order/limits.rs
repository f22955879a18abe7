//! Memory, older cards, and lines beyond 32 bits.

use anyhow::{Result, ensure};
use ndarray::{Axis, s};
use warpkit::{DType, Device, ErrorKind, Side};

use super::{Call, source};
use crate::heavy::gpu;
use crate::scratch::scratch_of;
use crate::support::*;

#[test]
fn scratch_is_at_most_twice_the_input_and_output() -> Result<()> {
    let device = Device::auto()?;
    let x = device.zeros::<u16>(&[scaled(2100, 20_000), 16])?;
    let flat = x.reshape(&[x.len()])?;
    let check = |name, output: usize, work: &mut dyn FnMut() -> warpkit::Result<()>| {
        let (bytes, input) = (scratch_of(&device, work)? - output, 2 * x.len());
        ensure!(bytes <= 2 * (input + output), "{name} took {bytes} bytes");
        Ok(())
    };
    check("sort", 2 * x.len(), &mut || x.sort(Axis(0)).map(drop))?;
    check("argsort", 8 * x.len(), &mut || x.argsort(Axis(0)).map(drop))?;
    check("a few", 1600, &mut || x.top_k(10, Axis(0)).map(drop))?;
    check("many", 5000, &mut || flat.top_k(500, Axis(0)).map(drop))
}

#[test]
fn a_result_beyond_any_memory_is_refused() -> Result<()> {
    let one = device().zeros::<f32>(&[1])?;
    for shape in [[1 << 61, 2], [2, 1 << 61], [1 << 30, 1 << 30]] {
        let x = one.broadcast(&shape)?;
        assert_refused(x.sort(Axis(1)), ErrorKind::OutOfMemory, &["sort"]);
        assert_refused(x.argsort(Axis(0)), ErrorKind::OutOfMemory, &["argsort"]);
    }
    Ok(())
}

#[test]
fn tiles_fit_the_shared_memory_of_older_cards() -> Result<()> {
    let turing = device().posing_as(7, 5)?;
    let cases = [(DType::F64, 2048), (DType::F64, 2100), (DType::U16, 4200)];
    for_each(cases, |(dtype, length), rng| {
        let layout = Layout::row_major(&[length], 0);
        let x = Stored::new(&turing, dtype, layout, &mut source(rng, dtype))?;
        Call::Top(length).check(&x, 0)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_order_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let length = (1 << 32) + 5000;
    let far = length as i64 - 7;
    let mut x = device.full(&[length], 5u8)?;
    x.slice_mut(s![3..4])?.fill(9)?;
    x.slice_mut(s![-7..-6])?.fill(9)?;
    x.slice_mut(s![-2..-1])?.fill(1)?;

    for k in [3, 3000] {
        assert_eq!(x.top_k(k, Axis(0))?.1.to_vec()?[..3], [3, far, 0]);
    }
    assert_eq!(x.quantiles(&[0.0, 0.5, 1.0])?.to_vec()?, [1.0, 5.0, 9.0]);
    let sorted = x.sort(Axis(0))?;
    assert_eq!(sorted.slice(s![-3..])?.to_vec()?, [5, 9, 9]);
    assert_eq!(
        sorted.searchsorted(9, Side::Left)?.item()?,
        length as i64 - 2
    );
    drop(sorted);

    let order = x.argsort(Axis(0))?;
    assert_eq!(order.slice(s![..5])?.to_vec()?, [far + 5, 0, 1, 2, 4]);
    assert_eq!(order.slice(s![-4..])?.to_vec()?, [far + 4, far + 6, 3, far]);
    drop(order);

    // Short lines, whose offsets pass 32 bits.
    let rows = x.reshape(&[length / 8, 8])?.sort_descending(Axis(1))?;
    assert_eq!(rows.slice(s![-1, ..])?.to_vec()?, [9, 5, 5, 5, 5, 5, 5, 1]);
    Ok(())
}
