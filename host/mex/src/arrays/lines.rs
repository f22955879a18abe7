//! Operations on the lines along one axis: reductions, scans and sorts. Each computes pending work
//! as it reads.

use warpkit::ndarray::Axis;
use warpkit::{DeviceArray, StatsOptions};

use super::Result;
use super::array::Array;
use super::sides::naturals;
use super::typed::{Lazy, Owned, Type, each, map};
use crate::status::Failure;

/// The elements of `array`, and the row-major number of its `axis`, which may be past the last.
fn along(array: &Array, axis: usize) -> Result<(Lazy, Axis)> {
    let rank = array.sides.rank();
    if axis < rank {
        return Ok((array.in_passing()?, Axis(rank - 1 - axis)));
    }
    let shape = array.sides.shape_with_rank(rank + 1);
    Ok((array.stored()?.reshaped(&shape)?.lazy(), Axis(0)))
}

/// Gives `$body` of the elements as floats, which are `f64` if they are logical.
macro_rules! of_numbers {
    ($lazy:expr, |$it:ident| $body:expr) => {
        match $lazy {
            Lazy::F32($it) => Owned::from($body),
            other @ (Lazy::Bool(_) | Lazy::F64(_)) => {
                let $it = other.cast::<f64>();
                Owned::from($body)
            }
        }
    };
}

/// A line of nothing but NaN has the index -1 in warpkit, and its first in Octave.
fn as_numbers(indices: DeviceArray<i64>) -> Result<Owned> {
    Ok(indices.map(|it| it.maximum(0).cast::<f64>())?.into())
}

/// The operation with this name, applied to `array`.
pub fn apply(name: &str, array: &Array, parameters: &[f64]) -> Option<Result<Array>> {
    let count = match name {
        "sum" | "prod" | "mean" | "min" | "max" | "argmin" | "argmax" | "any" | "all" => 1,
        "cumsum" | "cumprod" | "zscore" => 1,
        "std" | "var" | "sort" | "argsort" => 2,
        _ => return None,
    };
    (parameters.len() == count).then(|| match naturals(parameters)?[..] {
        [axis] | [axis, 0] => run(name, array, axis, false),
        [axis, 1] => run(name, array, axis, true),
        _ => Err(Failure::invalid("the second parameter must be 0 or 1")),
    })
}

/// `option` is `ddof` for a deviation, and whether to descend for a sort.
fn run(name: &str, array: &Array, own_axis: usize, option: bool) -> Result<Array> {
    let (lazy, axis) = along(array, own_axis)?;
    // Octave gives one value a deviation of 0, where dividing by n - 1 would give NaN.
    let is_sample = (option || name == "zscore") && array.sides.side(own_axis) > 1;
    let options = StatsOptions::new().axis(axis).ddof(is_sample.into());
    let is_logical = array.element_type == Type::Bool;
    let elements = match name {
        "sum" => of_numbers!(lazy, |it| it.sum_axis(axis)?),
        "prod" => of_numbers!(lazy, |it| it.product_axis(axis)?),
        "mean" => of_numbers!(lazy, |it| it.mean_axis(axis)?),
        "std" => of_numbers!(lazy, |it| it.stats_with(options)?.std().to_contiguous()?),
        "var" => of_numbers!(lazy, |it| it
            .stats_with(options)?
            .variance()
            .to_contiguous()?),
        "zscore" => of_numbers!(lazy, |it| it.normalize_with(options)?),
        "cumsum" => of_numbers!(lazy, |it| it.cumsum(axis)?),
        "cumprod" => of_numbers!(lazy, |it| it.cumprod(axis)?),
        "min" if is_logical => map!(lazy, |it| it.min_axis(axis)?),
        "max" if is_logical => map!(lazy, |it| it.max_axis(axis)?),
        "min" => of_numbers!(lazy, |it| it.skip_nan().min_axis(axis)?),
        "max" => of_numbers!(lazy, |it| it.skip_nan().max_axis(axis)?),
        "argmin" => of_numbers!(lazy, |it| as_numbers(it.skip_nan().argmin_axis(axis)?)?),
        "argmax" => of_numbers!(lazy, |it| as_numbers(it.skip_nan().argmax_axis(axis)?)?),
        // To Octave's `any`, NaN is false, and to its `all`, true.
        "any" if is_logical => lazy.cast::<warpkit::Mask>().any_axis(axis)?.into(),
        "any" => of_numbers!(lazy, |it| it.abs().gt(0.0).any_axis(axis)?),
        "all" => lazy.cast::<warpkit::Mask>().all_axis(axis)?.into(),
        "sort" if option => map!(lazy, |it| it.sort_descending(axis)?),
        "sort" => map!(lazy, |it| it.sort(axis)?),
        "argsort" if option => as_numbers(each!(lazy, |it| it.argsort_descending(axis)?))?,
        "argsort" => as_numbers(each!(lazy, |it| it.argsort(axis)?))?,
        _ => unreachable!("`apply` lists the same names"),
    };
    let sides = match name {
        "cumsum" | "cumprod" | "zscore" | "sort" | "argsort" => array.sides.clone(),
        _ => array.sides.reduced(own_axis)?,
    };
    let is_nonnegative = match name {
        "std" | "var" | "argmin" | "argmax" | "argsort" => true,
        "zscore" => false,
        _ => array.is_nonnegative.get(),
    };
    Ok(Array::owning(elements, sides)?.nonnegative_if(is_nonnegative))
}
