//! Expressions that give an array.

use anyhow::{Result, bail, ensure};
use ndarray::s;
use warpkit::{DeviceArray, DeviceRef, Expr, Float};

use super::SPOT_CHECKS;
use crate::bench::data::{Pattern, poisoned, spots};
use crate::bench::{Bench, Contest};
use crate::number::{Number, normal};
use crate::reference::{check, gelu};

/// An expression of some arrays.
type Build<T> = for<'a> fn(&'a [DeviceArray<T>]) -> warpkit::Result<Expr<'a, T>>;

/// Checks and times `build` into an array of `shape`. `wanted` gives an element and its bound. The
/// copy moves each input once and the output once.
fn contest<T: Float + Number>(
    bench: &Bench,
    inputs: Vec<DeviceArray<T>>,
    shape: &[usize],
    build: Build<T>,
    wanted: impl Fn(usize) -> (f64, f64),
) -> Result<Contest> {
    let mut out = poisoned(bench.device(), shape)?;
    build(&inputs)?.eval_into(&mut out)?;
    for (index, got) in spots(&out, SPOT_CHECKS)? {
        let (value, bound) = wanted(index);
        check(index, got, value, bound)?;
    }
    let elements: usize = inputs.iter().map(|input| input.len()).sum();
    let copy = bench.copy_baseline(size_of::<T>() * (elements + out.len()))?;
    let ours = move || Ok(build(&inputs)?.eval_into(&mut out)?);
    Ok(Contest::on_device(ours, copy))
}

/// `sqrt(a a + b b) c + 1`.
pub fn hypot<'a, T: Float + Number>([a, b, c]: [&'a DeviceRef<T>; 3]) -> Expr<'a, T> {
    (a.lazy() * a + b.lazy() * b).sqrt() * c + T::narrow(1.0)
}

/// The error function, by its series, whose terms all have one sign.
fn erf(x: f64) -> f64 {
    let terms = (1..200).scan(x, |term, n| {
        *term *= 2.0 * x * x / f64::from(2 * n + 1);
        Some(*term)
    });
    (x + terms.sum::<f64>()) * (-x * x).exp() * std::f64::consts::FRAC_2_SQRT_PI
}

fn function<T: Float + Number>(bench: &Bench, shape: &[usize], name: &str) -> Result<Contest> {
    let (build, reference): (Build<T>, fn(f64) -> f64) = match name {
        "exp" => (|x| Ok(x[0].lazy().exp()), f64::exp),
        "ln1p" => (|x| Ok(x[0].lazy().ln_1p()), f64::ln_1p),
        "tanh" => (|x| Ok(x[0].lazy().tanh()), f64::tanh),
        "sin" => (|x| Ok(x[0].lazy().sin()), f64::sin),
        "erf" => (|x| Ok(x[0].lazy().erf()), erf),
        "gelu" => (|x| Ok(x[0].lazy().gelu()), gelu),
        _ => bail!("there is no operation map-{name}; --help lists them"),
    };
    let values = match name {
        "ln1p" => Pattern::<T>::new(1, |rng| normal(rng).abs()),
        _ => Pattern::normal(1),
    };
    let x = values.tile(bench.device(), shape)?;
    contest(bench, vec![x], shape, build, |index| {
        let value = reference(values.at(index));
        (
            value,
            (4.0 * T::ROUNDING + 1e-13) * value.abs() + T::TINIEST,
        )
    })
}

pub fn map<T: Float + Number>(bench: &Bench, shape: &[usize], name: &str) -> Result<Contest> {
    let [a, b, c] = [1, 2, 3].map(Pattern::<T>::normal);
    let tiled = |patterns: &[&Pattern<T>]| -> Result<Vec<_>> {
        let arrays = patterns.iter().map(|it| it.tile(bench.device(), shape));
        arrays.collect()
    };
    let sides = || match *shape {
        [rows, columns] => Ok((rows, columns)),
        _ => bail!("map-{name} takes a shape of ROWSxCOLUMNS"),
    };
    let within = |roundings: f64, magnitude: f64| roundings * T::ROUNDING * magnitude + T::TINIEST;
    match name {
        "hypot" => {
            let build: Build<T> = |x| Ok(hypot([&x[0], &x[1], &x[2]]));
            contest(bench, tiled(&[&a, &b, &c])?, shape, build, |i| {
                let product = a.at(i).hypot(b.at(i)) * c.at(i);
                (product + 1.0, within(8.0, product.abs() + 1.0))
            })
        }
        "chain40" => {
            let build: Build<T> = |x| Ok((0..20).fold(x[0].lazy(), |v, _| v * &x[1] + &x[2]));
            contest(bench, tiled(&[&a, &b, &c])?, shape, build, |i| {
                let chain = |[a, b, c]: [f64; 3]| (0..20).fold(a, |v, _| v * b + c);
                let inputs = [a.at(i), b.at(i), c.at(i)];
                let value = T::narrow(chain(inputs)).widen();
                (value, within(82.0, chain(inputs.map(f64::abs))))
            })
        }
        "heat" => {
            let (rows, columns) = sides()?;
            ensure!(rows > 2 && columns > 2, "a side under 3 has no interior");
            let build: Build<T> = |x| {
                let down = x[0].slice(s![..-2, 1..-1])?.lazy() + x[0].slice(s![2.., 1..-1])?;
                let all = down + x[0].slice(s![1..-1, ..-2])? + x[0].slice(s![1..-1, 2..])?;
                Ok(all * T::narrow(0.25))
            };
            contest(bench, tiled(&[&a])?, &[rows - 2, columns - 2], build, |i| {
                let centre = (i / (columns - 2) + 1) * columns + i % (columns - 2) + 1;
                let around = [centre - columns, centre + columns, centre - 1, centre + 1];
                let terms = around.map(|place| a.at(place) / 4.0);
                (
                    terms.iter().sum(),
                    within(6.0, terms.map(f64::abs).iter().sum()),
                )
            })
        }
        "add-transposed" => {
            let (rows, columns) = sides()?;
            let mut inputs = tiled(&[&a])?;
            inputs.push(b.tile(bench.device(), &[columns, rows])?);
            let build: Build<T> = |x| Ok(x[0].lazy() + x[1].t());
            contest(bench, inputs, shape, build, |i| {
                let sum = a.at(i) + b.at(i % columns * rows + i / columns);
                (T::narrow(sum).widen(), 0.0)
            })
        }
        "div-column" => {
            let (rows, columns) = sides()?;
            let mut inputs = tiled(&[&a])?;
            inputs.push(b.tile(bench.device(), &[rows, 1])?);
            let build: Build<T> = |x| Ok(x[0].lazy() / &x[1]);
            contest(bench, inputs, shape, build, |i| {
                (T::narrow(a.at(i) / b.at(i / columns)).widen(), 0.0)
            })
        }
        _ => function::<T>(bench, shape, name),
    }
}
