//! From a case's name, `operation[-variant]/type/shape`, to its contest.

mod custom;
mod elementwise;
mod filter;
mod fused;
mod histogram;
mod indexing;
mod latency;
mod matmul;
mod neighbors;
mod order;
mod pca;
mod reductions;
mod single_cell;
mod softmax;
mod sparse;
mod stats;
mod textbook;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use warpkit::{bf16, f16};

use super::{Bench, Contest, Timer};
pub use latency::child_process;
use matmul::plans;

/// How many elements of a result are checked where each is cheap.
const SPOT_CHECKS: usize = 1024;

/// Calls a case that is generic over the element type.
macro_rules! typed {
    ($name:expr, [$($type:ident),+], $module:ident::$case:ident $arguments:tt) => {
        match $name {
            $(stringify!($type) => $module::$case::<$type> $arguments,)+
            other => bail!("the type is {other}, but must be one of {}", stringify!($($type),+)),
        }
    };
}

pub fn prepare(bench: &Bench, name: &str) -> Result<Contest> {
    if name == "cold-start" {
        return latency::cold_start();
    }
    if name == "first-call" {
        return Ok(latency::first_call());
    }
    let (operation, element, shape) = &parse_name(name)?;
    let (operation, element) = (*operation, *element);
    match operation.split_once('-').unwrap_or((operation, "")) {
        ("add", "") => typed!(
            element,
            [f16, bf16, f32, f64],
            elementwise::add(bench, shape)
        ),
        ("add", "one") => typed!(
            element,
            [f16, bf16, f32, f64],
            elementwise::add_one(bench, shape)
        ),
        ("custom", "relu") if element == "f32" => custom::relu(bench, shape),
        ("single", "cell") if element == "f32" => single_cell::single_cell(bench, shape),
        ("custom", "relu") | ("single", "cell") => {
            bail!("the type is {element}, but must be f32")
        }
        ("csr", name) => typed!(element, [f32, f64], sparse::prepare(bench, name, shape)),
        ("textbook", kernel) => textbook::prepare(bench, kernel, element, shape),
        ("gray", "") => typed!(element, [u8, f32], elementwise::gray(bench, shape)),
        ("call", "") => typed!(element, [f32, f64], latency::small_call(bench, shape)),
        (name, "") if let Some(count) = name.strip_prefix("replay") => {
            let count = count
                .parse()
                .context("the calls are a number, as in replay100")?;
            typed!(element, [f32, f64], latency::replay(bench, shape, count))
        }
        ("map", name) => typed!(
            element,
            [f16, bf16, f32, f64],
            fused::map(bench, shape, name)
        ),
        ("sum", "squared-difference") => {
            typed!(
                element,
                [f16, bf16, f32, f64],
                reductions::squared_difference(bench, shape)
            )
        }
        ("sum", variant) if let Some(count) = variant.strip_prefix("labels") => {
            let count = count
                .parse()
                .context("the labels are a number, as in sum-labels16")?;
            typed!(
                element,
                [f32, f64],
                indexing::sum_by_label(bench, shape, count)
            )
        }
        ("sum", variant) => {
            let axis = parse_axis(variant, shape)?;
            typed!(
                element,
                [f16, bf16, f32, f64],
                reductions::sum(bench, shape, axis)
            )
        }
        ("argmax", variant) => {
            let axis = parse_axis(variant, shape)?;
            typed!(
                element,
                [f16, bf16, f32, f64],
                reductions::argmax(bench, shape, axis)
            )
        }
        ("cumsum", variant) => {
            let axis = parse_axis(variant, shape)?;
            typed!(
                element,
                [f16, bf16, f32, f64],
                indexing::cumsum(bench, shape, axis)
            )
        }
        ("extract", "") => typed!(
            element,
            [u8, f16, f32, f64],
            indexing::extract(bench, shape)
        ),
        (name, variant) if let Some(call) = order::Call::parse(name) => {
            let axis = parse_axis(variant, shape)?;
            typed!(
                element,
                [f16, bf16, f32, f64],
                order::order(bench, call, shape, axis)
            )
        }
        (name, "") if let Some(count) = name.strip_prefix("pca") => {
            let count = count
                .parse()
                .context("the components are a number, as in pca50")?;
            typed!(element, [f32, f64], pca::pca(bench, shape, count))
        }
        (name, "") if let Some(k) = name.strip_prefix("nearest") => {
            let k = k
                .parse::<NonZeroUsize>()
                .context("the neighbours are a number, as in nearest15")?;
            typed!(
                element,
                [f32, f64],
                neighbors::nearest(bench, shape, k.get())
            )
        }
        ("select", variant) => {
            let axis = parse_axis(variant, shape)?.unwrap_or(0);
            typed!(
                element,
                [u8, f16, f32, f64],
                indexing::select(bench, shape, axis)
            )
        }
        ("stats", variant) => typed!(element, [f32, f64], stats::stats(bench, shape, variant)),
        ("normalize", variant) if let Some(rest) = variant.strip_prefix("host") => {
            typed!(
                element,
                [f32, f64],
                stats::normalize_host(bench, shape, rest)
            )
        }
        ("normalize", variant) => {
            typed!(element, [f32, f64], stats::normalize(bench, shape, variant))
        }
        ("softmax", variant) => {
            let axis = parse_axis(variant, shape)?;
            typed!(
                element,
                [f16, bf16, f32, f64],
                softmax::softmax(bench, shape, axis)
            )
        }
        ("histogram", variant) => {
            typed!(
                element,
                [u8, f32, f64],
                histogram::histogram(bench, shape, variant)
            )
        }
        ("matmul" | "linear", _) => {
            let (product, element) = matmul::Product::parse(operation, element, shape)?;
            typed!(
                element,
                [f16, bf16, f32, f64],
                matmul::matmul(bench, product)
            )
        }
        (name, kernel) if let Some(size) = name.strip_prefix("filter") => {
            typed!(
                element,
                [u8, f32, f64],
                filter::filter(bench, shape, size, kernel)
            )
        }
        (name, variant) if let Some(side) = name.strip_prefix("gaussian") => {
            typed!(
                element,
                [u8, f32, f64],
                filter::gaussian(bench, shape, side, variant)
            )
        }
        _ => bail!("there is no operation {operation}; --help lists them"),
    }
}

pub fn time_plans(
    bench: &Bench,
    timer: &mut Timer,
    name: &str,
    budget: Duration,
) -> Result<Vec<String>> {
    let (operation, element, shape) = parse_name(name)?;
    let (product, element) = matmul::Product::parse(operation, element, &shape)?;
    typed!(
        element,
        [f16, bf16, f32, f64],
        plans::time(bench, timer, product, budget)
    )
}

fn parse_name(name: &str) -> Result<(&str, &str, Vec<usize>)> {
    let [operation, element, shape] = name.split('/').collect::<Vec<_>>()[..] else {
        bail!("a case is spelled operation/type/shape, as in matmul/f32/64x64x64");
    };
    Ok((operation, element, parse_shape(shape)?))
}

fn parse_shape(text: &str) -> Result<Vec<usize>> {
    let shape = text
        .split('x')
        .map(str::parse)
        .collect::<Result<Vec<usize>, _>>();
    let shape = shape.with_context(|| format!("{text} is not a shape such as 1000x50"))?;
    ensure!(
        !shape.contains(&0),
        "the shape {text} leaves nothing to time"
    );
    Ok(shape)
}

fn parse_axis(variant: &str, shape: &[usize]) -> Result<Option<usize>> {
    if variant.is_empty() {
        return Ok(None);
    }
    match variant.strip_prefix("axis").map(str::parse) {
        Some(Ok(axis)) if axis < shape.len() => Ok(Some(axis)),
        _ => bail!("{variant} is not one of axis0 to axis{}", shape.len() - 1),
    }
}
