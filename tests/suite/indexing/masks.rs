//! `extract` and `nonzero` against a filter on the host.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::array;
use warpkit::{DType, ErrorKind, Mask};

use crate::support::*;

/// The mask is an array of `mask_type` with `mask_layout`, cast on the way.
fn check_extract(
    rng: &mut Rng,
    dtypes: [DType; 2],
    [layout, mask_layout]: [Layout; 2],
) -> Result<()> {
    let to_mask = broadcast_positions(&mask_layout.shape, &layout.shape);
    let x = Stored::new(device(), dtypes[0], layout, &mut || {
        Value::random(rng, dtypes[0])
    })?;
    let share = pick(rng, &[0.0, 0.002, 0.5, 0.5, 0.5, 0.9, 1.0]);
    let mask = Stored::new(device(), dtypes[1], mask_layout, &mut || {
        (rng.f64() < share).into()
    })?;
    let picked = (0..x.values.len()).filter(|&i| mask.values[to_mask[i]].int() != 0);
    let wanted: Vec<_> = picked.map(|i| x.values[i]).collect();
    let (lazy, picks) = (x.lazy()?, mask.lazy()?.cast(DType::Mask));
    let got: Array = with_type!(Element, dtypes[0], T => lazy.typed::<T>().extract(picks.typed::<Mask>())?.into());
    compare_values(&[wanted.len()], &got.values()?, &|i| wanted[i])
        .with_context(|| format!("{x} where {mask}"))
}

#[test]
fn every_type_is_extracted_from_random_views() -> Result<()> {
    for_each(DTYPES.repeat(scaled(5, 2)), |dtype, rng| {
        let rank = rng.usize(..=4);
        let shape = match rng.u8(..3) {
            0 if rank > 1 => large_shape(rng, rank),
            _ => random_shape(rng, rank, 3_000),
        };
        let shapes = [shape.clone(), stretching_to(rng, &shape)];
        let layouts = shapes.map(|shape| Layout::random_input(rng, &shape));
        let mask_type = pick(rng, &[DType::Mask, DType::Mask, DType::F32, DType::I64]);
        check_extract(rng, [dtype, mask_type], layouts)
    })
}

#[test]
fn lengths_on_both_sides_of_a_word_a_stretch_and_a_block() -> Result<()> {
    let ends = [1, 16, 32, 512, 4_096, scaled(8_192, 4_000_000)];
    for_each(
        ends.into_iter().flat_map(|end| end - 1..=end + 1),
        |len, rng| {
            let layouts = [0, 0].map(|offset| Layout::row_major(&[len], offset));
            check_extract(rng, [DType::F32, DType::Mask], layouts)
        },
    )
}

#[test]
fn nonzero_gives_the_indices_along_each_axis() -> Result<()> {
    for_each(DTYPES, |dtype, rng| {
        let rank = rng.usize(1..=3);
        let shape = random_shape(rng, rank, 3_000);
        let layout = Layout::random_input(rng, &shape);
        let draws = [0.0, -0.0, f64::NAN, 2.0];
        let x = Stored::new(device(), dtype, layout, &mut || {
            Value::Float(pick(rng, &draws))
        })?;
        let places = (0..x.values.len()).filter(|&i| x.values[i].float() != 0.0);
        let got = with_type!(Element, dtype, T => x.lazy()?.typed::<T>().nonzero()?);
        assert_eq!(got.len(), rank);
        for (axis, indices) in got.iter().enumerate() {
            let stride: usize = shape[axis + 1..].iter().product();
            let wanted = places
                .clone()
                .map(|place| (place / stride % shape[axis]) as i64);
            ensure!(wanted.eq(indices.to_vec()?), "axis {axis} of {x} differs");
        }
        Ok(())
    })
}

#[test]
fn the_order_is_logical_and_not_that_of_memory() -> Result<()> {
    let x = device().upload(&array![[0, 1, 2], [3, 4, 5]])?;
    let mask = device().upload_bool(&array![[true, false], [true, true], [false, true]])?;
    assert_eq!(x.t().extract(&mask)?.to_vec()?, [0, 1, 4, 5]);
    Ok(())
}

#[test]
fn any_byte_but_zero_picks_one_element() -> Result<()> {
    let mask = device().upload_slice(bytemuck::cast_slice::<u8, Mask>(
        &[0, 255, 2, 128].repeat(8),
    ))?;
    let wanted: Vec<_> = (0..32).filter(|i| i % 4 > 0).collect();
    assert_eq!(mask.nonzero()?[0].to_vec()?, wanted);
    Ok(())
}

/// Their batches have fewer elements.
#[test]
fn costly_expressions_are_extracted_and_pick() -> Result<()> {
    let x = device().random_normal::<f32>(&[1_500], 1)?;
    let wave = x.lazy().sin().cos().tan() - 1.2;
    let mut wanted = wave.eval()?.to_vec()?;
    wanted.retain(|&value| value > 0.0);
    assert!(wanted.len() > 100);
    assert_eq!(wave.extract(wave.gt(0.0))?.to_vec()?, wanted);
    Ok(())
}

#[test]
fn a_mask_that_does_not_stretch_is_refused() -> Result<()> {
    let (x, mask) = (
        device().zeros::<f32>(&[2, 3])?,
        device().zeros::<Mask>(&[2])?,
    );
    assert_refused(
        x.extract(&mask),
        ErrorKind::Shape,
        &["extract", "[2]", "[2, 3]"],
    );
    let elsewhere = warpkit::Device::cpu().zeros::<Mask>(&[3])?;
    assert_refused(
        x.extract(&elsewhere),
        ErrorKind::DeviceMismatch,
        &["extract"],
    );
    Ok(())
}
