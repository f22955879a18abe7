//! An array times its own transpose: one triangle is computed, and the result is exactly symmetric.

use anyhow::{Result, ensure};
use fastrand::Rng;
use warpkit::{MatmulKernel, MatmulOptions, Precision};
use warpkit_workspace::number::normal;

use super::{Data, Format, Problem, device_for, in_every_format, transposing};
use crate::support::*;

fn gram(kernel: MatmulKernel, format: Format, side: usize, k: usize) -> Problem<'static> {
    Problem {
        data: Data::Normal,
        is_gram: true,
        ..Problem::dense(kernel, format, [side, side, k])
    }
}

pub fn gram_products(kernel: MatmulKernel) -> Result<()> {
    in_every_format(kernel, (2, 10), &|format, number, on_gpu, rng| {
        let shapes = match on_gpu {
            true => [
                [1_400, 200],
                [333, 4_099],
                [24, 20_000],
                [2_056, 72],
                [264, 136],
            ],
            false => [[200, 16], [67, 19], [16, 1_100], [136, 24], [24, 24]],
        };
        let [side, k] = shapes[number % 5];
        let mut problem = gram(kernel, format, side, k);
        match number % 5 {
            1 => problem.beta = pick(rng, &[0.0, 1.0]),
            4 => {
                let shapes = [[3, side, k], [3, k, side], [3, side, side]];
                problem.layouts = shapes.map(|shape| Layout::row_major(&shape, 0));
                return problem;
            }
            _ => {}
        }
        transposing(problem, pick(rng, &[0, 1, 1, 4]))
    })
}

#[test]
fn a_marked_band_of_a_long_emulated_sum_is_mirrored_too() -> Result<()> {
    let draw = |line, step, rng: &mut Rng| match (line, step) {
        (5, 9) => 1e-30,
        _ => normal(rng),
    };
    let problem = Problem {
        data: Data::Given([&draw, &draw]),
        ..gram(
            MatmulKernel::TensorCore,
            Format::Emulated,
            scaled(8, 300),
            9_000,
        )
    };
    transposing(problem, 1).check(&device_for(MatmulKernel::MmaSync), &mut Rng::with_seed(0))
}

#[test]
fn one_triangle_is_computed_from_one_copy() -> Result<()> {
    let x = device_for(MatmulKernel::MmaSync).zeros::<f32>(&[512, 1_024])?;
    let other = x.to_owned()?;
    let options = MatmulOptions::new()
        .kernel(MatmulKernel::TensorCore)
        .precision(Precision::Emulated);
    for (a, b, is_gram) in [
        (x.t(), x.view(), true),
        (x.view(), x.t(), true),
        (x.t(), other.view(), false),
    ] {
        let plan = a.matmul_plan(&b, options)?.to_string();
        let found = [
            plan.contains("one triangle"),
            plan.contains("one operand repacked"),
        ];
        ensure!(found == [is_gram; 2], "{plan}");
    }
    Ok(())
}
