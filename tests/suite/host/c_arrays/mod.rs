//! The C interface behind `gpuArray`. host/mex/tests compares it with Octave, on the simulator.

mod caller;
mod lifetimes;

use anyhow::{Context, Result};
use caller::{Array, BOOL, Caller, F32, F64};
use warpkit::Device;

use crate::support::{compare, device};

const NAN: f64 = f64::NAN;

/// Holds an array to its type and sides, and its elements to a few roundings.
fn check(array: &Array, (element_type, sides): (u32, &[usize]), wanted: &[f64]) -> Result<()> {
    assert_eq!(array.describe()?, (element_type, sides.to_vec()));
    let bound = if element_type == F32 { 1e-6 } else { 2e-15 };
    compare(&[wanted.len()], &array.values()?, &|index| {
        (wanted[index], bound * wanted[index].abs().min(f64::MAX))
    })
}

#[test]
fn each_function_of_one_array_is_rusts_own() -> Result<()> {
    type Function = (&'static str, fn(f64) -> f64);
    let functions: [Function; 25] = [
        ("uplus", |x| x),
        ("uminus", |x| -x),
        ("abs", f64::abs),
        ("sign", |x| if x == 0.0 { 0.0 } else { x.signum() }),
        ("floor", f64::floor),
        ("ceil", f64::ceil),
        ("round", f64::round),
        ("fix", f64::trunc),
        ("sqrt", f64::sqrt),
        ("exp", f64::exp),
        ("expm1", f64::exp_m1),
        ("log", f64::ln),
        ("log1p", f64::ln_1p),
        ("log2", f64::log2),
        ("log10", f64::log10),
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("tan", f64::tan),
        ("asin", f64::asin),
        ("acos", f64::acos),
        ("atan", f64::atan),
        ("sinh", f64::sinh),
        ("cosh", f64::cosh),
        ("tanh", f64::tanh),
        ("copy", |x| x),
    ];
    let caller = Caller::new(device())?;
    for (name, function) in functions {
        let mut values = vec![NAN, -20.5, -1.0, -0.25, 0.0, 0.001953125, 0.5, 1.0, 7.75];
        values.retain(|&x| x.is_nan() || !function(x).is_nan());
        let wanted: Vec<_> = values.iter().map(|&x| function(x)).collect();
        for element_type in [F32, F64] {
            let sides = [values.len()];
            let result = caller
                .upload(element_type, &sides, &values)?
                .of(name, &[])?;
            check(&result, (element_type, &sides), &wanted).context(name)?;
        }
    }
    Ok(())
}

#[test]
fn functions_of_two_broadcast_and_single_wins() -> Result<()> {
    type Function = (&'static str, u32, fn(f64, f64) -> f64);
    let functions: [Function; 17] = [
        ("plus", F32, |x, y| x + y),
        ("minus", F32, |x, y| x - y),
        ("times", F32, |x, y| x * y),
        ("rdivide", F32, |x, y| x / y),
        ("power", F32, f64::powf),
        ("mod", F32, |x, y| x - y * (x / y).floor()),
        ("rem", F32, |x, y| x % y),
        ("min", F32, f64::min),
        ("max", F32, f64::max),
        ("hypot", F32, f64::hypot),
        ("atan2", F32, f64::atan2),
        ("lt", BOOL, |x, y| (x < y).into()),
        ("le", BOOL, |x, y| (x <= y).into()),
        ("gt", BOOL, |x, y| (x > y).into()),
        ("ge", BOOL, |x, y| (x >= y).into()),
        ("eq", BOOL, |x, y| (x == y).into()),
        ("ne", BOOL, |x, y| (x != y).into()),
    ];
    let caller = Caller::new(device())?;
    let (down, across) = ([-7.5, 2.0, 0.25, NAN], [2.0, -3.0, 5.0]);
    let x = caller.upload(F64, &[4], &down)?;
    let y = caller.upload(F32, &[1, 3], &across)?;
    for (name, element_type, function) in functions {
        let wanted = across.map(|y| down.map(|x| function(x, y))).concat();
        check(&x.with(name, &y)?, (element_type, &[4, 3]), &wanted).context(name)?;
    }
    let (p, q) = (x.with("gt", &caller.scalar(1.0)?)?, x.of("isnan", &[])?);
    check(&p.with("or", &q)?, (BOOL, &[4]), &[0.0, 1.0, 0.0, 1.0])?;
    check(&p.with("plus", &p)?, (F64, &[4]), &[0.0, 2.0, 0.0, 0.0])?;
    let merged = caller.apply("merge", &[&q, &caller.scalar(9.0)?, &x], &[])?;
    check(&merged, (F64, &[4]), &[-7.5, 2.0, 0.25, 9.0])?;
    check(&x.with("extract", &p)?, (F64, &[]), &[2.0])?;
    let alone = caller.scalar(3.0)?.with("power", &caller.scalar(2.0)?)?;
    check(&alone, (F64, &[]), &[9.0])
}

#[test]
fn truth_values_and_conversions_have_their_types() -> Result<()> {
    let caller = Caller::new(device())?;
    let values = [0.0, -0.5, f64::INFINITY, 2.0];
    let x = caller.upload(F64, &[4], &values)?;
    let mask = caller.upload(BOOL, &[4], &[1.0, 1.0, 0.0, 0.0])?;
    let cases = [
        (x.of("logical", &[])?, BOOL, [0.0, 1.0, 1.0, 1.0]),
        (x.of("not", &[])?, BOOL, [1.0, 0.0, 0.0, 0.0]),
        (x.of("isinf", &[])?, BOOL, [0.0, 0.0, 1.0, 0.0]),
        (x.of("isfinite", &[])?, BOOL, [1.0, 1.0, 0.0, 1.0]),
        (x.with("and", &mask)?, BOOL, [0.0, 1.0, 0.0, 0.0]),
        (x.with("xor", &mask)?, BOOL, [1.0, 0.0, 1.0, 1.0]),
        (x.of("single", &[])?, F32, values),
        (mask.of("double", &[])?, F64, [1.0, 1.0, 0.0, 0.0]),
        (mask.of("cumsum", &[0.0])?, F64, [1.0, 2.0, 2.0, 2.0]),
        (mask.of("sort", &[0.0, 0.0])?, BOOL, [0.0, 0.0, 1.0, 1.0]),
    ];
    for (number, (array, element_type, wanted)) in cases.iter().enumerate() {
        check(array, (*element_type, &[4]), wanted).context(number)?;
    }
    // Both the search for a magnitude over 1 and the result are kernels that read no array.
    check(&caller.scalar(1.0)?.of("acos", &[])?, (F64, &[]), &[0.0])
}

#[test]
fn lines_follow_octaves_rules_for_nan() -> Result<()> {
    let caller = Caller::new(device())?;
    // [3 NaN 4; 1 NaN NaN; 2 NaN 0]
    let values = [3.0, 1.0, 2.0, NAN, NAN, NAN, 4.0, NAN, 0.0];
    type Case = (
        &'static str,
        &'static [f64],
        &'static [usize],
        &'static [f64],
    );
    #[rustfmt::skip]
    let cases: [Case; 15] = [
        ("sum", &[0.0], &[1, 3], &[6.0, NAN, NAN]),
        ("prod", &[0.0], &[1, 3], &[6.0, NAN, NAN]),
        ("mean", &[0.0], &[1, 3], &[2.0, NAN, NAN]),
        ("std", &[0.0, 1.0], &[1, 3], &[1.0, NAN, NAN]),
        ("var", &[0.0, 0.0], &[1, 3], &[2.0 / 3.0, NAN, NAN]),
        ("min", &[0.0], &[1, 3], &[1.0, NAN, 0.0]),
        ("max", &[1.0], &[3], &[4.0, 1.0, 2.0]),
        ("argmin", &[0.0], &[1, 3], &[1.0, 0.0, 2.0]),
        ("argmax", &[1.0], &[3], &[2.0, 0.0, 0.0]),
        ("sum", &[5.0], &[3, 3], &[3.0, 1.0, 2.0, NAN, NAN, NAN, 4.0, NAN, 0.0]),
        ("cumsum", &[0.0], &[3, 3], &[3.0, 4.0, 6.0, NAN, NAN, NAN, 4.0, NAN, NAN]),
        ("cumprod", &[0.0], &[3, 3], &[3.0, 3.0, 6.0, NAN, NAN, NAN, 4.0, NAN, NAN]),
        ("zscore", &[0.0], &[3, 3], &[1.0, -1.0, 0.0, NAN, NAN, NAN, NAN, NAN, NAN]),
        ("sort", &[0.0, 0.0], &[3, 3], &[1.0, 2.0, 3.0, NAN, NAN, NAN, 0.0, 4.0, NAN]),
        ("argsort", &[0.0, 1.0], &[3, 3], &[0.0, 2.0, 1.0, 0.0, 1.0, 2.0, 1.0, 0.0, 2.0]),
    ];
    for element_type in [F32, F64] {
        let x = caller.upload(element_type, &[3, 3], &values)?;
        for (name, parameters, sides, wanted) in cases {
            let given = if name.starts_with("arg") {
                F64
            } else {
                element_type
            };
            check(&x.of(name, parameters)?, (given, sides), wanted).context(name)?;
        }
        check(&x.of("any", &[0.0])?, (BOOL, &[1, 3]), &[1.0, 0.0, 1.0])?;
        check(&x.of("all", &[0.0])?, (BOOL, &[1, 3]), &[1.0, 1.0, 0.0])?;
    }
    Ok(())
}

#[test]
fn views_products_and_filters_are_column_major() -> Result<()> {
    let caller = Caller::new(device())?;
    for it in [F32, F64] {
        // [1 3 5; 2 4 6]
        let x = caller.upload(it, &[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
        let flipped = x.of("permute", &[1.0, 0.0])?;
        check(&flipped, (it, &[3, 2]), &[1.0, 3.0, 5.0, 2.0, 4.0, 6.0])?;
        let column = flipped.of("reshape", &[6.0, 1.0])?;
        check(&column, (it, &[6]), &[1.0, 3.0, 5.0, 2.0, 4.0, 6.0])?;
        let corners = x.of("slice", &[1.0, 1.0, 1.0, 2.0, 2.0, -2.0])?;
        check(&corners, (it, &[1, 2]), &[6.0, 2.0])?;
        let product = flipped.with("mtimes", &x.of("slice", &[0.0, 2.0, 1.0, 0.0, 2.0, 1.0])?)?;
        check(
            &product,
            (it, &[3, 2]),
            &[5.0, 11.0, 17.0, 11.0, 25.0, 39.0],
        )?;
        let taps = [1.0, 2.0, 1.0, 10.0];
        let full = [1.0, 2.0, 13.0, 24.0, 35.0, 46.0, 50.0, 60.0];
        check(&x.of("conv2_full", &taps)?, (it, &[2, 4]), &full)?;
        check(&x.of("conv2_same", &taps)?, (it, &[2, 3]), &full[2..])?;
    }
    Ok(())
}

/// The program of docs/octave.md, call by call.
fn run_the_sample(device: &Device, side: usize) -> Result<()> {
    let caller = Caller::new(device)?;
    let mut rng = fastrand::Rng::with_seed(17);
    let a: Vec<f64> = (0..side * side).map(|_| rng.f32().into()).collect();
    let (count, g) = (a.len() as f64, caller.upload(F32, &[side, side], &a)?);

    let column = g.of("reshape", &[count])?;
    let b = column.of("zscore", &[0.0])?;
    let centred = g.with("minus", &column.of("mean", &[0.0])?)?;
    let c = centred.with("rdivide", &column.of("std", &[0.0, 1.0])?)?;
    let squares = g.with("power", &caller.scalar(2.0)?)?;
    let bells = squares.of("uminus", &[])?.of("exp", &[])?;
    let product = bells.with("mtimes", &g.of("permute", &[1.0, 0.0])?)?;
    let p = product.of("sum", &[1.0])?;

    let mean = a.iter().sum::<f64>() / count;
    let std = (a.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    for scores in [b, c] {
        compare(&[a.len()], &scores.values()?, &|i| {
            ((a[i] - mean) / std, 1e-6)
        })?;
    }
    let mut wanted = vec![0.0; side];
    for column in a.chunks(side) {
        let total: f64 = column.iter().sum();
        (wanted.iter_mut().zip(column)).for_each(|(sum, x)| *sum += (-x * x).exp() * total);
    }
    // A product's bound, and a few roundings before and after it.
    let bound = (side + 8) as f64 * 2f64.powi(-24);
    compare(&[side], &p.values()?, &|i| (wanted[i], bound * wanted[i]))
}

#[test]
fn the_sample_program_is_right() -> Result<()> {
    run_the_sample(device(), 70)
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_the_sample_program_is_right_at_its_own_size() -> Result<()> {
    let (_turn, device) = crate::heavy::gpu();
    run_the_sample(&device, 10_000)
}
