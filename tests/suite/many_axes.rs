//! Views with more axes than a kernel walks, which the host loops over or copies.

use anyhow::Result;
use ndarray::{ArrayD, Axis, IxDyn};
use warpkit::{MatmulKernel, StatsOptions};
use warpkit_workspace::number::normal;

use crate::matmul::{Format, Problem};
use crate::stats::{self, Request};
use crate::support::*;

const SHAPE: [usize; 7] = [2, 3, 2, 2, 3, 2, 5];

fn counting(layout: Layout) -> Result<Placed<f32>> {
    Placed::input(device(), layout, &mut |index| index as f64)
}

#[test]
fn arithmetic_broadcasts_over_them() -> Result<()> {
    let other = [3, 1, 2, 1, 2, 1];
    let (a, b) = (
        counting(Layout::gapped(&SHAPE))?,
        counting(Layout::gapped(&other))?,
    );
    let mut out = Placed::<f32>::output(device(), Layout::gapped(&SHAPE))?;
    let got = out.write(&mut |out| a.view()?.add_into(&*b.view()?, out))?;
    let from = broadcast_positions(&other, &SHAPE);
    compare_exactly(&SHAPE, &got, &|index| (index + from[index]) as f64)
}

#[test]
fn a_transposing_copy_and_a_cast_reach_every_element() -> Result<()> {
    let shape = [2, 2, 2, 2, 2, 2, 17, 16];
    let x = counting(Layout::gapped(&shape))?;
    let mut out = Placed::<f32>::output(device(), Layout::transposed(&shape))?;
    let copied = out.write(&mut |out| x.view()?.copy_into(out))?;
    compare_exactly(&shape, &copied, &|index| index as f64)?;
    compare_exactly(&shape, &values(&x.view()?.cast::<i32>()?)?, &|index| {
        index as f64
    })
}

#[test]
fn statistics_and_z_scores_along_any_of_them() -> Result<()> {
    for_each([None, Some(0), Some(3), Some(6)], |axis, rng| {
        let (gapped, dense) = (Layout::gapped(&SHAPE), Layout::row_major(&SHAPE, 0));
        let request = Request::along(axis);
        stats::check::<f32>(
            device(),
            [gapped.clone(), dense.clone()],
            request,
            &mut |_| normal(rng),
        )?;
        stats::check::<f64>(device(), [dense, gapped], request, &mut |_| normal(rng))
    })
}

#[test]
fn a_fit_applies_to_them() -> Result<()> {
    // Each line of the training data is (v - 2, v + 2), where v counts the lines.
    let mut shape = SHAPE;
    shape[6] = 2;
    let training = (0..shape.iter().product()).map(|i: usize| (i / 2 + i % 2 * 4) as f32 - 2.0);
    let training = ArrayD::from_shape_vec(IxDyn(&shape), training.collect())?;
    let fit = device()
        .upload(&training)?
        .stats_with(StatsOptions::new().axis(Axis(6)))?;
    let mut x =
        Placed::<f32>::updated(device(), Layout::gapped(&SHAPE), &mut |index| index as f64)?;
    let got = x.write(&mut |x| fit.normalize_in_place(x))?;
    compare(&SHAPE, &got, &|index| {
        ((index - index / 5) as f64 / 2.0, 1e-4)
    })
}

#[test]
fn products_are_batched_over_them() -> Result<()> {
    let (batch, shared) = ([2, 2, 2, 2, 2, 2], [2, 1, 2, 2, 2]);
    let [m, n, k] = [9, 10, 11];
    for_each(Format::all_for(MatmulKernel::Auto), |&format, rng| {
        let layout = |batch: &[usize], sides: [usize; 2]| Layout::gapped(&[batch, &sides].concat());
        let problem = Problem {
            layouts: [
                layout(&batch, [m, k]),
                layout(&shared, [k, n]),
                layout(&batch, [m, n]),
            ],
            beta: 1.0,
            ..Problem::dense(MatmulKernel::Auto, format, [m, n, k])
        };
        problem.check(device(), rng)
    })
}
