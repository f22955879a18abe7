//! Emulated f32 keeps f32's accuracy on inputs that half precision cannot hold.

use anyhow::Result;
use fastrand::Rng;
use warpkit::MatmulKernel;
use warpkit_workspace::number::{normal, two_to};

use super::{Data, Draw, Format, Problem, device_for};
use crate::support::*;

/// Holds both tensor-core rungs to 64 roundings of the sum of |a||b|, however long k is.
fn check_shapes(shapes: &[[usize; 3]], a: Draw<'_>, b: Draw<'_>) -> Result<()> {
    let kernels = [MatmulKernel::MmaSync, MatmulKernel::Wgmma];
    let cases = shapes
        .iter()
        .flat_map(|&sides| kernels.map(|kernel| (kernel, sides)));
    for_each(cases, |(kernel, sides), rng| {
        let problem = Problem {
            data: Data::Given([a, b]),
            roundings: Some(48.0),
            ..Problem::dense(kernel, Format::Emulated, sides)
        };
        problem.check(&device_for(kernel), rng)
    })
}

fn check(a: Draw<'_>, b: Draw<'_>) -> Result<()> {
    check_shapes(
        scaled(&[[33, 40, 100]], &[[33, 40, 100], [700, 520, 300]]),
        a,
        b,
    )
}

#[test]
fn long_positive_sums_do_not_drift() -> Result<()> {
    let positive = |_, _, rng: &mut Rng| rng.f64();
    let shapes: &[_] = scaled(&[[8, 8, 4_096]], &[[8, 8, 65_536], [1_536, 1_536, 4_096]]);
    check_shapes(shapes, &positive, &positive)
}

#[test]
fn rows_and_columns_of_very_different_sizes() -> Result<()> {
    let draw = |line: usize, _, rng: &mut Rng| normal(rng) * two_to(line as i32 % 12 * 10 - 55);
    check(&draw, &draw)
}

#[test]
fn operands_at_the_ends_of_the_range() -> Result<()> {
    let scaled_by = |scale: f64| move |_, _, rng: &mut Rng| scale * (2.0 * rng.f64() - 1.0);
    let [huge, tiny, subnormal] = [f32::MAX.into(), two_to(-120), two_to(-140)].map(scaled_by);
    check(&huge, &tiny)?;
    check(&subnormal, &huge)?;
    check(&scaled_by(two_to(-70)), &scaled_by(two_to(-70)))
}

#[test]
fn exponents_spread_within_rows() -> Result<()> {
    for spread in [5, 12, 20, 55] {
        let draw = |_, _, rng: &mut Rng| normal(rng) * two_to(rng.i32(-spread..=spread));
        check(&draw, &draw)?;
    }
    Ok(())
}

#[test]
fn small_values_count_where_they_meet_large_ones() -> Result<()> {
    for spread in [6, 9, 12, 15, 20, 60] {
        let exponent = move |step: usize| [spread, -spread][step % 2];
        check(
            &|_, step, rng| normal(rng) * two_to(exponent(step)),
            &|_, step, rng| normal(rng) * two_to(-exponent(step)),
        )?;
    }
    Ok(())
}

#[test]
fn one_outlier_that_meets_a_zero_hides_nothing() -> Result<()> {
    let with_outlier = |line, step, rng: &mut Rng| {
        if (line, step) == (7, 50) {
            1e20
        } else {
            normal(rng)
        }
    };
    let with_zeros = |_, step, rng: &mut Rng| if step == 50 { 0.0 } else { normal(rng) };
    check(&with_outlier, &with_zeros)?;
    check(&with_zeros, &with_outlier)
}

/// Short lines are split whole, by 8, 16 or 32 lanes, and long ones in two passes. Each has a line to
/// leave to CUDA cores, and a scale for each matrix of the batch.
#[test]
fn lines_of_every_length_in_batches() -> Result<()> {
    let draw = |line: usize, step, rng: &mut Rng| match (line, step) {
        (9, 2) if rng.bool() => two_to(60),
        _ => normal(rng) * two_to(line as i32 % 7 * 5),
    };
    let cases = [3, 128, 129, 300, 515, 3_700].into_iter().enumerate();
    for_each(cases, |(number, k), rng| {
        let kernel = [MatmulKernel::Wgmma, MatmulKernel::MmaSync][number % 2];
        let [m, n] = if k < 1_000 { [35, 18] } else { [11, 3] };
        let problem = Problem {
            data: Data::Given([&draw, &draw]),
            layouts: [&[2, m, k][..], &[k, n], &[2, m, n]].map(Layout::gapped),
            roundings: Some(48.0),
            ..Problem::dense(kernel, Format::Emulated, [m, n, k])
        };
        problem.check(&device_for(kernel), rng)
    })
}
