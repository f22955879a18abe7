//! Batches of small matrices, of which a warp takes one.

use anyhow::{Result, ensure};
use fastrand::Rng;
use warpkit::MatmulKernel;
use warpkit_workspace::number::normal;

use super::{Data, Format, Problem, transposing};
use crate::support::*;

const FORMATS: [Format; 6] = [
    Format::F32,
    Format::F64,
    Format::F16,
    Format::Bf16,
    Format::F16ToF32,
    Format::Bf16ToF32,
];

/// Enough matrices for the device, and not a whole number of blocks.
fn count() -> usize {
    2 * device().info().multiprocessors() as usize + 3
}

fn batch<'a>(format: Format, count: usize, [m, n, k]: [usize; 3]) -> Problem<'a> {
    Problem {
        layouts: [[m, k], [k, n], [m, n]]
            .map(|[rows, columns]| Layout::row_major(&[count, rows, columns], 0)),
        ..Problem::dense(MatmulKernel::RegisterBlocked, format, [m, n, k])
    }
}

/// Checks the product, and that its plan has a warp's tile and these `words`.
fn check(problem: &Problem<'_>, words: &str, rng: &mut Rng) -> Result<()> {
    let plan = problem.checked_plan(device(), rng)?;
    let is_small = plan.contains("16x16x16") || plan.contains("32x32x32");
    ensure!(is_small && plan.contains(words), "{problem}{plan}");
    Ok(())
}

#[test]
fn whole_and_ragged_tiles_with_either_axis_fast() -> Result<()> {
    let shapes = [
        [16, 16, 16],
        [9, 15, 37],
        [32, 32, 64],
        [17, 31, 35],
        [3, 25, 1],
    ];
    let cases = (FORMATS.iter().enumerate()).flat_map(|(i, &format)| {
        (i..)
            .zip(shapes)
            .map(move |(j, sides)| (format, sides, j % 4))
    });
    for_each(cases, |(format, sides, which), rng| {
        check(&transposing(batch(format, count(), sides), which), "", rng)
    })
}

#[test]
fn views_scales_and_shared_operands() -> Result<()> {
    for_each(0..scaled(18, 36), |number, rng| {
        let [m, n, k] = [rng.usize(2..=32), rng.usize(2..=32), rng.usize(1..70)];
        let batches = [
            [count(), 2],
            pick(rng, &[[count(), 2], [count(), 1], [1, 2]]),
        ];
        let shape = |batch: [usize; 2], sides: [usize; 2]| [batch, sides].concat();
        let problem = Problem {
            data: Data::Normal,
            layouts: [
                Layout::random_input(rng, &shape(batches[0], [m, k])),
                Layout::random_input(rng, &shape(batches[1], [k, n])),
                Layout::random(rng, &shape(batches[0], [m, n])),
            ],
            alpha: pick(rng, &[1.0, -0.5]),
            beta: pick(rng, &[0.0, -2.0]),
            ..batch(FORMATS[number % FORMATS.len()], 1, [m, n, k])
        };
        // Batches that share B may become one tall matrix, so any plan will do.
        problem.check(device(), rng)
    })
}

#[test]
fn few_matrices_split_a_long_k() -> Result<()> {
    let k = 64 * count() + 5;
    let cases = [(Format::F32, 30), (Format::F64, 20), (Format::Bf16, 12)];
    for_each(cases, |(format, side), rng| {
        check(&batch(format, 3, [side, side - 1, k]), "parts", rng)
    })
}

#[test]
fn an_infinity_or_nan_stays_in_its_line() -> Result<()> {
    let draw = |line, step, rng: &mut Rng| match (line, step) {
        (1, 0) | (10, 16) => f64::INFINITY,
        (5, 18) => f64::NAN,
        _ => normal(rng),
    };
    for_each([11, 27], |side, rng| {
        let problem = Problem {
            data: Data::Given([&draw, &draw]),
            ..batch(Format::F32, count(), [side, side, 19])
        };
        check(&problem, "", rng)
    })
}
