//! Sorting, and what is built on it.

mod cases;
mod limits;
mod properties;

use std::cmp::Ordering;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::Axis;
use warpkit::DType;

use crate::support::*;

/// Ascending order: -0 equals +0, and NaN is the largest and equals itself.
fn order(a: Value, b: Value) -> Ordering {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => {
            (a.partial_cmp(&b)).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
        }
        _ => a.int().cmp(&b.int()),
    }
}

/// Draws values of one kind: all the same, mostly ties, mostly distinct, rising, or falling.
fn source(rng: &mut Rng, dtype: DType) -> impl FnMut() -> Value + use<> {
    let (mut rng, special) = (rng.fork(), Value::special(dtype));
    let (kind, mut count) = (rng.u8(..8), 0);
    let constant = pick(&mut rng, &special);
    move || {
        count += 1;
        match kind {
            0 => constant,
            1 => Value::Int(count / 3),
            2 => Value::Int(30_000 - count / 3),
            3 | 4 => pick(&mut rng, &special[..special.len().min(7)]),
            5 if rng.u8(..4) == 0 => pick(&mut rng, &special),
            _ => Value::random(&mut rng, dtype),
        }
    }
}

/// Such values, in any layout.
fn input(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Result<Stored> {
    let layout = Layout::random_input(rng, shape);
    Stored::new(device(), dtype, layout, &mut source(rng, dtype))
}

/// The lines along `axis` of row-major `values`, in the row-major order of the other axes.
fn lines(values: &[Value], shape: &[usize], axis: usize) -> Vec<Vec<Value>> {
    let (length, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let line = |number: usize| {
        let first = number / stride * length * stride + number % stride;
        (0..length).map(|i| values[first + i * stride]).collect()
    };
    (0..values.len() / length).map(line).collect()
}

/// A call that orders lines.
#[derive(Clone, Copy, Debug)]
enum Call {
    Sort,
    SortDescending,
    Argsort,
    ArgsortDescending,
    Top(usize),
}

impl Call {
    const SORTS: [Self; 4] = [
        Self::Sort,
        Self::Argsort,
        Self::SortDescending,
        Self::ArgsortDescending,
    ];

    /// The values and the indices that it gives.
    fn run(self, x: &Lazy<'_>, axis: Axis) -> Result<[Option<Array>; 2]> {
        with_type!(Element, x.dtype(), T => {
            let x = x.typed::<T>();
            Ok(match self {
                Self::Sort => [Some(x.sort(axis)?.into()), None],
                Self::SortDescending => [Some(x.sort_descending(axis)?.into()), None],
                Self::Argsort => [None, Some(x.argsort(axis)?.into())],
                Self::ArgsortDescending => [None, Some(x.argsort_descending(axis)?.into())],
                Self::Top(k) => {
                    let (values, indices) = x.top_k(k, axis)?;
                    [Some(values.into()), Some(indices.into())]
                }
            })
        })
    }

    /// Holds each result against the host's stable sort.
    fn check(self, x: &Stored, axis: usize) -> Result<()> {
        let mut shape = x.layout.shape.clone();
        let given = lines(&x.values, &shape, axis);
        if let Self::Top(k) = self {
            shape[axis] = k;
        }
        let sorted = |line: &Vec<Value>| {
            let mut indices = Vec::from_iter(0..line.len());
            indices.sort_by(|&a, &b| match self {
                Self::Sort | Self::Argsort => order(line[a], line[b]),
                _ => order(line[b], line[a]),
            });
            indices
        };
        let wanted: Vec<_> = given.iter().map(sorted).collect();
        let compare = |(result, is_index): (Option<Array>, bool)| {
            let Some(result) = result else { return Ok(()) };
            ensure!(result.shape() == shape, "the shape is {:?}", result.shape());
            let got = lines(&result.values()?, &shape, axis).concat();
            compare_values(&[given.len(), shape[axis]], &got, &|at| {
                let (line, rank) = (at / shape[axis], at % shape[axis]);
                match is_index {
                    true => Value::Int(wanted[line][rank] as i64),
                    false => given[line][wanted[line][rank]],
                }
            })
        };
        (self.run(&x.lazy()?, Axis(axis)))
            .and_then(|results| results.into_iter().zip([false, true]).try_for_each(compare))
            .with_context(|| format!("{self:?} along axis {axis} of {x}"))
    }
}
