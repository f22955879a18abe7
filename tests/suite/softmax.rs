//! `softmax`, `log_softmax` and `logsumexp`, against SciPy's formulas in `f64`.
//!
//! With `u` the rounding of the type that values are computed in, and `d` a value's distance from
//! its line's largest, a share is within `(16 + d) u` of itself, before its last rounding.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::{Array1, ArrayD, Axis, array};
use warpkit::{ErrorKind, Float, bf16, f16};
use warpkit_workspace::number::{Number, normal};
use warpkit_workspace::reference::WideSum;

use crate::support::*;

const INFINITY: f64 = f64::INFINITY;

/// What SciPy takes from a line's values, and the sum of their exponentials then.
#[derive(Clone, Copy)]
struct Line {
    largest: f64,
    shift: f64,
    sum: f64,
}

impl Line {
    fn new(values: impl Iterator<Item = f64> + Clone) -> Self {
        let largest = values.clone().fold(-INFINITY, f64::max);
        let shift = if largest.is_finite() { largest } else { 0.0 };
        let sum: WideSum = values.map(|x| (x - shift).exp()).collect();
        Self {
            largest,
            shift,
            sum: sum.value(),
        }
    }
}

fn check<T: Float + Number>(
    layout: Layout,
    axis: usize,
    value: &mut dyn FnMut(usize) -> f64,
) -> Result<()> {
    let shape = &layout.shape.clone();
    let placed = Placed::<T>::input(device(), layout, value)?;
    let (x, host) = (
        placed.view()?,
        ArrayD::from_shape_vec(&shape[..], placed.initial())?,
    );
    let lines = host.map_axis(Axis(axis), |line| Line::new(line.into_iter().copied()));
    let of_elements = lines.view().insert_axis(Axis(axis));
    let of_elements = of_elements
        .broadcast(&shape[..])
        .context("the shapes match")?;
    let elements: Vec<_> = host.iter().zip(of_elements).collect();
    let of_lines: Vec<_> = lines.iter().collect();

    let u = T::ROUNDING.min(f32::ROUNDING);
    let rounded = |wanted: f64, error: f64| match T::narrow(wanted).widen() {
        infinite if infinite.is_infinite() => (infinite, 0.0),
        _ => (
            wanted,
            error + 2.0 * (T::ROUNDING * wanted.abs() + T::TINIEST),
        ),
    };
    let what = |op| format!("{op} along {axis} of {placed}");
    compare(shape, &values(&x.softmax(Axis(axis))?)?, &|index| {
        let (x, line) = elements[index];
        let share = (x - line.largest).exp() / line.sum + 0.0 * line.largest;
        rounded(share, (16.0 + (line.shift - x).min(1e3)) * u * share)
    })
    .with_context(|| what("softmax"))?;
    compare(shape, &values(&x.log_softmax(Axis(axis))?)?, &|index| {
        let (x, line) = elements[index];
        let wanted = (x - line.shift) - line.sum.ln();
        rounded(wanted, (16.0 + 2.0 * wanted.abs()) * u)
    })
    .with_context(|| what("log_softmax"))?;
    let totals = x.logsumexp_axis(Axis(axis))?;
    ensure!(
        totals.shape() == lines.shape(),
        "{}",
        what("the shape of logsumexp")
    );
    compare(lines.shape(), &values(&totals)?, &|index| {
        let Line { shift, sum, .. } = of_lines[index];
        rounded(shift + sum.ln(), (16.0 + 2.0 * sum.ln()) * u)
    })
    .with_context(|| what("logsumexp"))
}

type Check = fn(Layout, usize, &mut dyn FnMut(usize) -> f64) -> Result<()>;
const CHECKS: [Check; 4] = [check::<f32>, check::<f64>, check::<f16>, check::<bf16>];

#[test]
fn any_shape_layout_and_type() -> Result<()> {
    for_each(0..scaled(48, 60), |number, rng| {
        let rank = rng.usize(1..=4);
        let shape = match number % 3 {
            0 => large_shape(rng, rank.max(2)),
            _ => random_shape(rng, rank, scaled(2_000, 200_000)),
        };
        let (layout, axis) = (Layout::random_input(rng, &shape), rng.usize(..shape.len()));
        let (mean, spread) = (pick(rng, &[0.0, 1e3, -1e3]), pick(rng, &[1.0, 1.0, 40.0]));
        let masked = pick(rng, &[0.0, 0.0, 0.5]);
        CHECKS[number % 4](layout, axis, &mut |_| match rng.f64() < masked {
            true => -INFINITY,
            false => mean + spread * normal(rng),
        })
    })
}

#[test]
fn lengths_on_both_sides_of_every_change_of_kernel() -> Result<()> {
    for_each(
        crate::stats::line_lengths().enumerate(),
        |(number, len), rng| {
            let shape = [large_len().div_ceil(len) | 1, len];
            let check = CHECKS[[0, 1, 0, 3, 0][number % 5]];
            check(Layout::row_major(&shape, 0), 1, &mut |_| 3.0 * normal(rng))
        },
    )
}

/// Short and long rows, rows that blocks share, and columns.
fn aspects() -> impl Iterator<Item = (Layout, usize)> {
    let long = scaled(33_001, 2_000_003);
    let shapes = [([7, 3], 1), ([7, 1_500], 1), ([7, long], 1), ([300, 7], 0)];
    (shapes.into_iter()).map(|(shape, axis)| (Layout::row_major(&shape, 0), axis))
}

#[test]
fn infinities_and_nan_are_as_in_scipy() -> Result<()> {
    let cases = aspects().flat_map(|case| [0, 1].map(|which| (case.clone(), CHECKS[which])));
    for_each(cases, |((layout, axis), check), rng: &mut Rng| {
        let (columns, last) = (layout.shape[1], layout.shape[axis] - 1);
        check(layout, axis, &mut |index| {
            let place = [index / columns, index % columns];
            match (place[1 - axis], place[axis]) {
                (0, 1) | (3, 0) => INFINITY,
                (1, _) => -INFINITY,
                (2..=4, at) if at == last => f64::NAN,
                (4, _) => -INFINITY,
                (5, at) if at < last => -INFINITY,
                _ => normal(rng) - 2e3,
            }
        })
    })
}

#[test]
fn a_largest_value_that_keeps_growing_costs_no_accuracy() -> Result<()> {
    let rows = scaled(4_000, 500_000);
    let rising = &mut |index| (index / 2) as f64 * 3.0 / rows as f64;
    check::<f32>(Layout::row_major(&[rows, 2], 0), 0, rising)
}

#[test]
fn the_only_value_that_is_not_masked_gets_exactly_one() -> Result<()> {
    for_each([1, 50, 40_000], |len, _| {
        let host = Array1::from_shape_fn(len, |i| if i == len / 2 { 0.3 } else { f32::MIN });
        let x = device().upload(&host)?;
        compare_exactly(&[len], &values(&x.softmax(Axis(0))?)?, &|i| {
            (i == len / 2).into()
        })?;
        ensure!(
            x.logsumexp()?.item()? == 0.3,
            "the logsumexp of {len} is off"
        );
        Ok(())
    })
}

#[test]
fn expressions_and_several_axes() -> Result<()> {
    let x = device().upload(&array![
        [[0.0f32, 1.0], [2.0, 3.0]],
        [[1.0, 1.0], [1.0, 1.0]]
    ])?;
    let weights = (x.lazy() + 1.0).ln();
    let shares = values(&weights.softmax([Axis(1), Axis(2)])?)?;
    let wanted = [0.1, 0.2, 0.3, 0.4, 0.25, 0.25, 0.25, 0.25];
    compare(x.shape(), &shares, &|index| (wanted[index], 1e-6))?;
    compare(&[], &values(&weights.logsumexp()?)?, &|_| {
        (18_f64.ln(), 1e-6)
    })
}

#[test]
fn the_same_call_gives_the_same_bits() -> Result<()> {
    for_each(aspects(), |(layout, axis), rng| {
        let placed = Placed::<f32>::input(device(), layout, &mut |_| 5.0 * normal(rng))?;
        let run = || values(&placed.view()?.softmax(Axis(axis))?);
        let first = run()?;
        (0..scaled(1, 5)).try_for_each(|_| compare_exactly(&[first.len()], &run()?, &|i| first[i]))
    })
}

#[test]
fn empty_input_and_missing_axes() -> Result<()> {
    let x = device().zeros::<f32>(&[0, 3])?;
    for axis in [0, 1] {
        assert_eq!(x.softmax(Axis(axis))?.shape(), [0, 3]);
    }
    assert_eq!(x.logsumexp_axis(Axis(0))?.to_vec()?, [f32::NEG_INFINITY; 3]);
    assert_eq!(x.logsumexp()?.item()?, f32::NEG_INFINITY);
    assert_refused(x.softmax(Axis(2)), ErrorKind::Shape, &["softmax", "axis 2"]);
    let twice = x.log_softmax([Axis(0); 2]);
    assert_refused(twice, ErrorKind::Shape, &["log_softmax", "twice"]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_softmax_past_32_bits() -> Result<()> {
    let (_turn, device) = crate::heavy::gpu();
    let len = (1 << 32) + (1 << 20);
    let mut x = device.zeros::<bf16>(&[len])?;
    x.slice_mut(ndarray::s![..;2])?.fill(bf16::NEG_INFINITY)?;
    for width in [4, 4_096, 1 << 20, len] {
        let shares = x.reshape(&[len / width, width])?.softmax(Axis(1))?;
        let share = bf16::narrow(2.0 / width as f64).widen();
        crate::heavy::check_far_elements(&shares, &|index| [0.0, share][index % 2])?;
    }
    Ok(())
}
