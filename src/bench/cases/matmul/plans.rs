//! Times a product under many of its plans, for `cargo xtask speeds` to fit the cost model to.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use warpkit::Float;

use super::{Operands, Product, baseline};
use crate::bench::data::Pattern;
use crate::bench::{Bench, Call, Clock, Timer};
use crate::number::Number;

/// The plans that are timed, by their places in the order of estimates: the first, where the choice is
/// made, and a few behind, which show up estimates that are far out.
const RANKS: [u16; 16] = [0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 22, 29, 38, 50, 70];
/// Plans that are estimated to take this many times as long as the first are not timed.
const MOST_SLOWDOWN: f64 = 2.5;

/// A line for each plan, which is checked first. Its tab-separated fields are the plan, its
/// nanoseconds, cuBLAS's, and what [`matmul_work`](warpkit::DeviceRef::matmul_work) gives.
pub fn time<T: Float + Number>(
    bench: &Bench,
    timer: &mut Timer,
    product: Product,
    budget: Duration,
) -> Result<Vec<String>> {
    let operands = Rc::new(Operands::<T>::new(bench, product, Pattern::normal)?);
    let [a, b] = operands.views()?;
    let c = Rc::new(RefCell::new(operands.output(bench)?));
    let reference = operands.reference(&c.borrow())?;

    let (mut plans, mut calls) = (Vec::new(), Vec::<Call>::new());
    let mut least_estimate = None;
    for options in RANKS.map(|rank| product.options.alternative(rank)) {
        let Some(work) = a.matmul_work(&b, options)? else {
            break;
        };
        let estimate: f64 = work.split('\t').next().unwrap_or_default().parse()?;
        let plan = (a.matmul_plan(&b, options)?.to_string(), work);
        if plans.contains(&plan)
            || estimate > MOST_SLOWDOWN * *least_estimate.get_or_insert(estimate)
        {
            continue;
        }
        let mut fresh = operands.output(bench)?;
        operands.multiply(&mut fresh, options)?;
        operands
            .check(&fresh, &reference)
            .with_context(|| plan.0.clone())?;
        plans.push(plan);
        let (operands, c) = (operands.clone(), c.clone());
        calls.push(Box::new(move || {
            operands.multiply(&mut c.borrow_mut(), options)
        }));
    }

    let mut baseline = baseline(bench, &operands)?;
    baseline.call().map_or(Ok(()), |first_call| first_call())?;
    let times = timer.race_all(
        calls.iter_mut().chain(baseline.call()),
        Clock::Device,
        budget,
    )?;
    let theirs = times.get(plans.len()).map_or(0, Duration::as_nanos);
    let lines = plans.iter().zip(&times);
    Ok(lines
        .map(|((plan, work), time)| format!("{plan}\t{}\t{theirs}\t{work}", time.as_nanos()))
        .collect())
}
