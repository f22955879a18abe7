//! Seeded inputs of every type and layout, against plain references.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::Axis;
use warpkit::{DType, Side};

use super::{Call, input, lines, order, source};
use crate::support::*;

/// A few lines of `length`, along any of up to three axes. They have about `most` elements.
fn shape_with(rng: &mut Rng, length: usize, most: usize) -> (Vec<usize>, usize) {
    let rank = rng.usize(..3);
    let mut shape = random_shape(rng, rank, (most / length).max(1));
    let axis = rng.usize(..=rank);
    shape.insert(axis, length);
    (shape, axis)
}

fn check_with(rng: &mut Rng, call: Call, dtype: DType, length: usize) -> Result<()> {
    let (shape, axis) = shape_with(rng, length, scaled(5_000, 400_000));
    call.check(&input(rng, dtype, &shape)?, axis)
}

fn around<const N: usize>(lengths: [usize; N]) -> impl Iterator<Item = usize> {
    lengths.into_iter().flat_map(|n| [n - 1, n, n + 1])
}

/// A line takes twice the lanes after each power of two, and several warps after 256.
#[test]
fn short_lines_are_sorted() -> Result<()> {
    let lengths = around([2, 4, 8, 16, 32, 50, 64, 128, 256, 512, 1024, 2047]);
    let cases = lengths.zip(DTYPES.into_iter().cycle());
    for_each(cases, |(length, dtype), rng| {
        let [first, second] = [0, 1].map(|parity| Call::SORTS[2 * rng.usize(..2) + parity]);
        check_with(rng, first, dtype, length)?;
        check_with(rng, second, dtype, length)
    })
}

/// The network ends at 2,048. A chunk has up to 6,144 elements, or of 64 bits, 3,072 or 2,048.
fn check_long_lines(calls: [Call; 2]) -> Result<()> {
    let every_type = DTYPES.map(|dtype| (2049, dtype));
    let wide = around([3072, 4096]).zip([DType::F64, DType::I64].into_iter().cycle());
    let narrow = around([6144]).zip([DType::Bf16, DType::F32, DType::U16]);
    let longer = [(scaled(13_001, 300_001), DType::I32)];
    let cases = every_type
        .into_iter()
        .chain(wide)
        .chain(narrow)
        .chain(longer);
    for_each(cases, |(length, dtype), rng| {
        let call = pick(rng, &calls);
        check_with(rng, call, dtype, length)
    })
}

#[test]
fn long_lines_are_sorted() -> Result<()> {
    check_long_lines([Call::Sort, Call::SortDescending])
}

#[test]
fn long_lines_are_argsorted() -> Result<()> {
    check_long_lines([Call::Argsort, Call::ArgsortDescending])
}

/// From 16 spans on their counts are summed in groups, and in the last case a span has two chunks.
#[test]
fn lines_of_many_chunks_are_sorted() -> Result<()> {
    let cases = [
        (Call::Argsort, DType::U8, [2, scaled(98_000, 530_000)]),
        (Call::Top(200), DType::I64, [3, scaled(35_000, 100_000)]),
        (
            Call::Sort,
            scaled(DType::U8, DType::F32),
            [1, scaled(70_001, 2_000_001)],
        ),
    ];
    for_each(cases, |(call, dtype, shape), rng| {
        let layout = Layout::row_major(&shape, 0);
        let mut value = || Value::wrapping(rng.i128(..), DType::U8);
        call.check(&Stored::new(device(), dtype, layout, &mut value)?, 1)
    })
}

/// Lines that lie side by side are copied into rows first.
#[test]
fn long_columns_are_ordered() -> Result<()> {
    let calls = [Call::Sort, Call::ArgsortDescending, Call::Top(3)];
    for_each(calls, |call, rng| {
        let layout = Layout::row_major(&[2100, 16], 0);
        let columns = Stored::new(device(), DType::F16, layout, &mut source(rng, DType::F16))?;
        call.check(&columns, 0)
    })
}

/// A warp reads 256 elements a round, and keeps up to 128. Up to 32, its lanes find a limit. From
/// 8,192 elements on, a line has several parts.
#[test]
fn the_few_largest_are_found() -> Result<()> {
    let lengths =
        around([130, 256, 512, 1000]).chain([2049, 8191, 8192, scaled(13_001, 2_000_001)]);
    let ks = [1, 5, 16, 31, 32, 33, 127, 128];
    let cases = lengths
        .flat_map(|length| [length; 4])
        .zip(DTYPES.into_iter().cycle());
    for_each(cases, |(length, dtype), rng| {
        let k = pick(rng, &ks);
        check_with(rng, Call::Top(k), dtype, length)
    })
}

#[test]
fn the_many_largest_are_found() -> Result<()> {
    let cases = [
        [129, 300],
        [2048, 2048],
        [129, 2049],
        [2048, 2049],
        [2049, 2049],
        [2049, 2050],
        [129, 4097],
        [700, scaled(8200, 700_001)],
        [300, 3000],
        [1000, 2500],
    ];
    for_each(
        cases.into_iter().zip(DTYPES),
        |([k, length], dtype), rng| check_with(rng, Call::Top(k), dtype, length),
    )
}

#[test]
fn values_are_found_in_sorted_arrays() -> Result<()> {
    let cases = DTYPES
        .into_iter()
        .flat_map(|dtype| [(dtype, Side::Left), (dtype, Side::Right)]);
    for_each(cases, |(dtype, side), rng| {
        let mut draw = source(rng, dtype);
        let mut sorted: Vec<_> = (0..log_uniform(rng, 3000))
            .map(|_| draw().cast(dtype))
            .collect();
        sorted.sort_by(|&a, &b| order(a, b));
        let rank = rng.usize(..3);
        let shape = random_shape(rng, rank, 2000);
        let layout = Layout::random_input(rng, &shape);
        let special = Value::special(dtype);
        let sought = Stored::new(device(), dtype, layout, &mut || match rng.u8(..3) {
            0 => pick(rng, &sorted),
            1 => pick(rng, &special),
            _ => Value::random(rng, dtype),
        })?;
        // Stored backwards, the sorted array is a view that is not dense.
        let step = pick(rng, &[1, -1]);
        let mut stored = sorted.clone();
        if step < 0 {
            stored.reverse();
        }
        let stored = Array::upload(device(), dtype, &stored)?;
        let places = with_type!(Element, dtype, T => {
            let sorted = T::of_array(&stored).slice(ndarray::s![..;step])?;
            sorted.searchsorted(sought.lazy()?.typed::<T>(), side)?
        });
        compare_values(&shape, &Array::from(places).values()?, &|at| {
            let orders = sorted
                .iter()
                .map(|&element| order(element, sought.values[at]));
            let before =
                orders.filter(|order| order.is_lt() || (order.is_eq() && side == Side::Right));
            Value::Int(before.count() as i64)
        })
        .with_context(|| format!("{side:?} of {sought}"))
    })
}

#[test]
fn different_values_are_counted() -> Result<()> {
    for_each(DTYPES.repeat(2), |dtype, rng| {
        let rank = rng.usize(..4);
        let shape = random_shape(rng, rank, scaled(5_000, 300_000));
        let x = input(rng, dtype, &shape)?;
        let mut sorted = x.values.clone();
        sorted.sort_by(|&a, &b| order(a, b));
        let runs = Vec::from_iter(sorted.chunk_by(|&a, &b| order(a, b).is_eq()));
        let [alone, values, counts]: [Array; 3] = with_type!(Element, dtype, T => {
            let (values, counts) = x.lazy()?.typed::<T>().unique_counts()?;
            [x.lazy()?.typed::<T>().unique()?.into(), values.into(), counts.into()]
        });
        let shape = [runs.len()];
        compare_values(&shape, &alone.values()?, &|run| runs[run][0])
            .and(compare_values(&shape, &values.values()?, &|run| {
                runs[run][0]
            }))
            .and(compare_values(&shape, &counts.values()?, &|run| {
                Value::Int(runs[run].len() as i64)
            }))
            .with_context(|| x.to_string())
    })
}

/// The quantile, and the most that rounding to `dtype` may change it.
fn quantile(line: &[Value], q: f64, dtype: DType) -> (f64, f64) {
    let mut sorted: Vec<_> = line.iter().map(|value| value.float()).collect();
    if sorted.iter().any(|value| value.is_nan()) {
        return (f64::NAN, 0.0);
    }
    sorted.sort_by(f64::total_cmp);
    let place = q * (sorted.len() - 1) as f64;
    let (low, high) = (
        sorted[place.floor() as usize],
        sorted[place.ceil() as usize],
    );
    if low == high {
        return (low, 0.0);
    }
    let exact = low * (1.0 - place.fract()) + high * place.fract();
    let format = FloatFormat::of(dtype).expect("a quantile is a float");
    let rounding = format.epsilon() * exact.abs().max(format.min_positive);
    let bound = rounding + 4.0 * f64::EPSILON * low.abs().max(high.abs());
    (exact, if exact.is_finite() { bound } else { 0.0 })
}

#[test]
fn quantiles_interpolate_sorted_lines() -> Result<()> {
    let lengths = [1, 2, 3, 50, 257, 2048, 2049, 4100];
    let cases = DTYPES[1..]
        .iter()
        .cycle()
        .zip(lengths.into_iter().cycle())
        .take(24);
    for_each(cases, |(&dtype, length), rng| {
        let (shape, axis) = shape_with(rng, length, scaled(3_000, 100_000));
        let x = input(rng, dtype, &shape)?;
        let (is_whole, qs) = (rng.u8(..3) == 0, [rng.f64(), 0.5, 0.0, 1.0]);
        let qs = &qs[rng.usize(..2)..][..pick(rng, &[1, 1, 3])];
        let got: Array = with_type!(Numeric, dtype, T => match is_whole {
            true => x.lazy()?.typed::<T>().quantiles(qs)?.into(),
            false => x.lazy()?.typed::<T>().quantiles_axis(qs, Axis(axis))?.into(),
        });
        let (mut kept, mut given) = (vec![qs.len()], vec![x.values.clone()]);
        if !is_whole {
            given = lines(&x.values, &shape, axis);
            kept.extend([&shape[..axis], &shape[axis + 1..]].concat());
        }
        ensure!(got.shape() == kept, "the shape is {:?}", got.shape());
        let values: Vec<_> = got.values()?.into_iter().map(Value::float).collect();
        compare(&kept, &values, &|at| {
            quantile(&given[at % given.len()], qs[at / given.len()], got.dtype())
        })
        .with_context(|| format!("{qs:?} along axis {axis} of {x}, whole {is_whole}"))
    })
}
