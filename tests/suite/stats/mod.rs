//! Statistics and z-scores.

mod cases;
mod fitted;
mod model;

use anyhow::Result;
use fastrand::Rng;
use warpkit::{NanPolicy, Real};
use warpkit_workspace::number::{Number, normal, two_to};

use crate::support::*;
pub use model::{Model, Request, check};

fn check_random<T: Real + Number>(rng: &mut Rng) -> Result<()> {
    let rank = rng.usize(1..=4);
    let shape = match rank > 1 && rng.u8(..5) == 0 {
        true => large_shape(rng, rank),
        false => random_shape(rng, rank, scaled(3_000, 400_000)),
    };
    let request = Request {
        axis: (rng.u8(..4) > 0).then(|| rng.usize(..rank)),
        ddof: pick(rng, &[0, 0, 1, 2]),
        nan: pick(rng, &[NanPolicy::Propagate, NanPolicy::Omit]),
        clip: rng.bool().then_some(1.5),
    };
    let (mean, spread) = (pick(rng, &[0.0, 3.0, -1e4]), pick(rng, &[1.0, 0.01, 1e5]));
    let nan_share = pick(rng, &[0.0, 0.0, 0.001, 0.3]);
    let layouts = [
        Layout::random_input(rng, &shape),
        Layout::random(rng, &shape),
    ];
    check::<T>(device(), layouts, request, &mut |_| {
        if rng.f64() < nan_share {
            f64::NAN
        } else {
            mean + spread * normal(rng)
        }
    })
}

#[test]
fn any_shape_layout_and_option() -> Result<()> {
    repeat(scaled(50, 30), &[check_random::<f32>, check_random::<f64>])
}

/// Every axis of a dense array, and all of it.
fn check_dense<T: Real + Number>(
    shapes: &[[usize; 2]],
    draw: &dyn Fn(usize, &mut Rng) -> f64,
) -> Result<()> {
    let cases = shapes
        .iter()
        .flat_map(|shape| [None, Some(0), Some(1)].map(|axis| (shape, axis)));
    for_each(cases, |(shape, axis), rng| {
        let layouts = [0, 0].map(|offset| Layout::row_major(shape, offset));
        check::<T>(device(), layouts, Request::along(axis), &mut |index| {
            draw(index, rng)
        })
    })
}

/// Long rows, rows of 50, tall columns and few columns: each has a kernel or a split of its own.
fn aspects() -> [[usize; 2]; 6] {
    scaled(
        [
            [2, 20_000],
            [3, 4_100],
            [300, 50],
            [5_001, 3],
            [130, 132],
            [9, 1_027],
        ],
        [
            [3, 700_001],
            [300, 10_000],
            [40_000, 50],
            [500_001, 3],
            [1_500, 1_504],
            [40, 50_000],
        ],
    )
}

#[test]
fn every_aspect_in_f32() -> Result<()> {
    check_dense::<f32>(&aspects(), &|index, rng| (index % 97) as f64 + rng.f64())
}

#[test]
fn every_aspect_in_f64() -> Result<()> {
    check_dense::<f64>(&aspects(), &|index, rng| (index % 97) as f64 + rng.f64())
}

/// A thread's last batch is partial, which takes a path of its own through the kernel.
#[test]
fn a_few_tall_columns_with_a_ragged_end() -> Result<()> {
    let shapes = [[scaled(1_057, 16_897), 16], [scaled(515, 8_195), 8]];
    for_each(shapes, |shape, rng| {
        let layouts = [0, 0].map(|offset| Layout::row_major(&shape, offset));
        let request = Request {
            clip: Some(1.5),
            ..Request::along(Some(0))
        };
        check::<f32>(device(), layouts, request, &mut |_| normal(rng))
    })
}

#[test]
fn rows_on_both_sides_of_every_power_of_two() -> Result<()> {
    let lengths =
        (1..=scaled(14, 17)).flat_map(|bits| [-1, 0, 1, 4].map(|by| (1isize << bits) + by));
    for_each(lengths, |len, rng| {
        let rows = if len > 1000 { 2 } else { scaled(3, 67) };
        let layouts = [0, 0].map(|offset| Layout::row_major(&[rows, len as usize], offset));
        let check = pick(rng, &[check::<f32>, check::<f32>, check::<f64>]);
        check(device(), layouts, Request::along(Some(1)), &mut |_| {
            5.0 + rng.f64()
        })
    })
}

/// Lengths on both sides of where a line of a large array changes how it is held, in some type.
pub fn line_lengths() -> impl Iterator<Item = usize> {
    let short = [
        1, 2, 3, 4, 6, 8, 31, 32, 33, 50, 64, 92, 96, 190, 194, 383, 385,
    ];
    short
        .into_iter()
        .chain([1_024, 1_028, 8_193, 10_000, 16_384, 16_386, 32_768, 32_772])
}

#[test]
fn rows_of_large_arrays_on_both_sides_of_every_change_of_kernel() -> Result<()> {
    for_each(line_lengths().enumerate(), |(number, len), rng| {
        // An odd number leaves the last block short, and its last vector too.
        let shape = [large_len().div_ceil(len) | 1, len];
        let layouts = [0, 0].map(|offset| Layout::row_major(&shape, offset));
        let request = Request {
            nan: NanPolicy::Omit,
            ..Request::along(Some(1))
        };
        let check = [check::<f32>, check::<f64>][number % 3 / 2];
        check(
            device(),
            layouts,
            request,
            &mut |index| match index % 1_013 {
                0 => f64::NAN,
                _ => normal(rng),
            },
        )
    })
}

fn moderate_shapes() -> [[usize; 2]; 2] {
    scaled([[3, 4], [9, 300]], [[3, 4], [70, 3_000]])
}

#[test]
fn a_mean_far_larger_than_the_spread() -> Result<()> {
    check_dense::<f32>(&moderate_shapes(), &|_, rng| 1e6 + normal(rng))?;
    check_dense::<f64>(&moderate_shapes(), &|_, rng| 1e12 + normal(rng))
}

#[test]
fn a_first_element_far_from_the_rest() -> Result<()> {
    let draw = |index, rng: &mut Rng| if index == 0 { 1e9 } else { normal(rng) };
    check_dense::<f32>(&moderate_shapes(), &draw)?;
    check_dense::<f64>(&moderate_shapes(), &draw)
}

#[test]
fn magnitudes_whose_squares_or_sums_leave_the_range() -> Result<()> {
    let shapes = moderate_shapes();
    for scale in [f32::MAX.into(), 1e25, 1e-25, two_to(-135)] {
        check_dense::<f32>(&shapes, &|_, rng| scale * (2.0 * rng.f64() - 1.0))?;
    }
    for scale in [f64::MAX, 1e200, 1e-200, 1e-310] {
        check_dense::<f64>(&shapes, &|_, rng| scale * (2.0 * rng.f64() - 1.0))?;
        check_dense::<f64>(&shapes, &|_, rng| scale * rng.f64())?;
    }
    Ok(())
}

#[test]
fn magnitudes_mixed_within_a_line() -> Result<()> {
    let shapes = moderate_shapes();
    check_dense::<f32>(&shapes, &|_, rng| normal(rng) * two_to(rng.i32(-120..120)))?;
    check_dense::<f64>(&shapes, &|_, rng| {
        normal(rng) * two_to(rng.i32(-1000..1000))
    })?;
    check_dense::<f64>(&shapes, &|index, rng| {
        (index % 5 / 4) as f64 * 1e-250 * normal(rng)
    })
}

#[test]
fn infinities_and_nan_spoil_only_their_own_lines() -> Result<()> {
    let shapes = moderate_shapes();
    for special in [
        [f64::INFINITY; 2],
        [f64::INFINITY, -f64::INFINITY],
        [f64::NAN, -f64::INFINITY],
    ] {
        let draw = |index, rng: &mut Rng| match index % 1009 {
            0 | 7 => special[0],
            6 => special[1],
            _ => normal(rng),
        };
        check_dense::<f32>(&shapes, &draw)?;
        check_dense::<f64>(&shapes, &draw)?;
    }
    Ok(())
}
