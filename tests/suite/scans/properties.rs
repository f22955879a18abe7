//! Every scan of every type against a loop on the host: on random views, and under each plan.

use anyhow::{Context, Result};
use fastrand::Rng;
use ndarray::Axis;
use warpkit::{DType, Device};
use warpkit_workspace::number::{normal, two_to};
use warpkit_workspace::reference::WideSum;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Running {
    Sum,
    Product,
    Min,
    Max,
}
use Running::*;

impl Running {
    fn all_for(dtype: DType) -> &'static [Self] {
        &[Min, Max, Sum, Product][..if dtype == DType::Mask { 2 } else { 4 }]
    }

    fn run(self, x: &Lazy<'_>, axis: Axis) -> Result<Array> {
        Ok(match self {
            Sum => with_type!(Numeric, x.dtype(), T => x.typed::<T>().cumsum(axis)?.into()),
            Product => with_type!(Numeric, x.dtype(), T => x.typed::<T>().cumprod(axis)?.into()),
            Min => with_type!(Element, x.dtype(), T => x.typed::<T>().cummin(axis)?.into()),
            Max => with_type!(Element, x.dtype(), T => x.typed::<T>().cummax(axis)?.into()),
        })
    }

    /// A value for lines of `length`. Now and then it decides the rest of its line.
    fn draw(self, rng: &mut Rng, dtype: DType, length: usize) -> Value {
        let odd_ones = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0];
        let is_rare = rng.usize(..2 * length) == 0;
        match self {
            _ if dtype == DType::Mask => (is_rare == (self == Max)).into(),
            // An even factor now and then would leave no bit of a long product.
            Product if !is_float(dtype) => Value::wrapping((rng.i64(..) | 1).into(), dtype),
            _ if !is_float(dtype) => Value::wrapping(rng.i64(..).into(), dtype),
            _ if is_rare => Value::Float(pick(rng, &odd_ones)),
            Product => {
                let magnitude = (normal(rng) / (length as f64 + 1.0).sqrt()).exp();
                Value::Float(pick(rng, &[magnitude, -magnitude]))
            }
            _ => Value::Float(normal(rng)),
        }
    }

    /// The results for one line, each with the error that arithmetic in `f64` may have.
    fn model(self, line: impl Iterator<Item = Value>) -> Vec<(Value, f64)> {
        let (mut state, mut sum, mut magnitude) = (None, WideSum::default(), 0.0);
        let step = |(position, next): (usize, Value)| {
            sum.add(next.float());
            magnitude += next.float().abs();
            let value = match (self, state.unwrap_or(next), next) {
                _ if state.is_none() => next,
                (Sum, Value::Int(a), Value::Int(b)) => Value::Int(a.wrapping_add(b)),
                (Product, Value::Int(a), Value::Int(b)) => Value::Int(a.wrapping_mul(b)),
                (Min, Value::Int(a), Value::Int(b)) => Value::Int(a.min(b)),
                (Max, Value::Int(a), Value::Int(b)) => Value::Int(a.max(b)),
                (Sum, ..) => Value::Float(sum.value()),
                (Product, a, b) => Value::Float(a.float() * b.float()),
                (_, a, b) if a.float().is_nan() || b.float().is_nan() => Value::Float(f64::NAN),
                (_, a, b) if a.float().total_cmp(&b.float()).is_lt() == (self == Min) => a,
                (.., b) => b,
            };
            state = Some(value);
            match self {
                Sum => (value, two_to(-46) * magnitude),
                _ => (value, two_to(-52) * position as f64 * value.float().abs()),
            }
        };
        line.enumerate().map(step).collect()
    }

    fn check(
        self,
        device: &Device,
        rng: &mut Rng,
        dtype: DType,
        layout: Layout,
        axis: usize,
    ) -> Result<()> {
        let shape = layout.shape.clone();
        let (length, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        let x = Stored::new(device, dtype, layout, &mut || self.draw(rng, dtype, length))?;
        let mut wanted = vec![(Value::Int(0), 0.0); x.values.len()];
        for line in 0..wanted.len() / length.max(1) {
            let start = line / stride * length * stride + line % stride;
            let places = (0..length).map(|position| start + position * stride);
            for (place, result) in places
                .clone()
                .zip(self.model(places.map(|at| x.values[at])))
            {
                wanted[place] = result;
            }
        }
        let got = self.run(&x.lazy()?, Axis(axis))?;
        assert_eq!(got.shape(), shape);
        let got = got.values()?;
        match (self, FloatFormat::of(dtype)) {
            (Sum | Product, Some(format)) => {
                let got: Vec<_> = got.iter().map(|value| value.float()).collect();
                compare(&shape, &got, &|index| {
                    let rounded = (format.round)(wanted[index].0.float());
                    let ulp = format.epsilon() * rounded.abs().max(format.min_positive);
                    (rounded, ulp + wanted[index].1)
                })
            }
            _ => compare_values(&shape, &got, &|index| wanted[index].0),
        }
        .with_context(|| format!("{self:?} of {x} along {axis}"))
    }
}

#[test]
fn every_scan_of_every_type_on_random_views() -> Result<()> {
    let of = |dtype| Running::all_for(dtype).iter().map(move |&it| (it, dtype));
    let cases = DTYPES.repeat(scaled(3, 1)).into_iter().flat_map(of);
    for_each(cases, |(running, dtype), rng| {
        let rank = rng.usize(1..=4);
        let shape = match rng.u8(..4) {
            0 if rank > 1 => large_shape(rng, rank),
            _ => random_shape(rng, rank, 3_000),
        };
        let (layout, axis) = (Layout::random_input(rng, &shape), rng.usize(..rank));
        running.check(device(), rng, dtype, layout, axis)
    })
}

/// Each path, with lines that fit a tile and that do not, in vectors and not.
fn check_plans(running: Running, dtype: DType) -> Result<()> {
    let dense = |shape: &[usize]| Layout::row_major(shape, 0);
    let cases = [
        (dense(&[20_003]), 0),
        (Layout::row_major(&[2, 9_001], 1), 1),
        (dense(&[330, 50]), 1),
        (dense(&[3, 2_900, 3]), 1),
        (dense(&[130, 7, 10]), 1),
        (dense(&[2, 270, 68]), 1),
        (dense(&[35, 131]), 0),
        (Layout::transposed(&[17, 70]), 1),
        (dense(&[2, 19, large_len() / 8 + 1]), 1),
    ];
    for_each(cases, |(layout, axis), rng| {
        running.check(device(), rng, dtype, layout, axis)
    })
}

macro_rules! plans {
    ($($name:ident: $running:ident $dtype:ident;)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            check_plans($running, DType::$dtype)
        }
    )*};
}

plans! {
    every_plan_of_a_sum_of_f32: Sum F32;
    every_plan_of_a_sum_of_f64: Sum F64;
    every_plan_of_a_product: Product F64;
    every_plan_of_an_integer_sum: Sum U8;
    every_plan_of_an_integer_product: Product I32;
    every_plan_of_a_32_bit_extreme: Min F16;
    every_plan_of_a_64_bit_extreme: Max I64;
}

/// A tile of one column has 7,936 values of 32 bits.
#[test]
fn lines_on_both_sides_of_a_thread_and_a_tile() -> Result<()> {
    let lengths = [
        1, 2, 4, 30, 31, 32, 992, 1_984, 1_985, 7_935, 7_936, 7_937, 15_872,
    ];
    for_each(lengths, |length, rng| {
        let layout = Layout::row_major(&[9_000 / length + 2, length], 0);
        Sum.check(device(), rng, DType::F32, layout, 1)
    })
}

/// Integers show any node that is missed or taken twice.
#[test]
fn trees_of_several_levels() -> Result<()> {
    let shapes = [
        vec![1, scaled(34, 1_100) * 3_840, 1],
        vec![2, scaled(18, 300) * 60 + 7, 63],
        vec![1, scaled(9, 140) * 120 + 1, 65],
    ];
    for_each(shapes, |shape, rng| {
        Sum.check(device(), rng, DType::I64, Layout::row_major(&shape, 0), 1)
    })
}

#[test]
fn very_long_lines_take_larger_tiles() -> Result<()> {
    let len = 64 * large_len() + 5;
    let sums = device().full(&[len], 1_f32)?.cumsum(Axis(0))?;
    let counts = (sums.lazy().index(Axis(0)) + 1).cast::<f32>();
    assert_eq!(counts.ne(&sums).count()?.item()?, 0);
    Ok(())
}

#[test]
fn cards_with_less_shared_memory_take_smaller_tiles() -> Result<()> {
    let turing = device().posing_as(7, 5)?;
    for_each(
        [([9_001, 1], DType::F32), ([300, 66], DType::F64)],
        |(shape, dtype), rng| Sum.check(&turing, rng, dtype, Layout::row_major(&shape, 0), 0),
    )
}

#[test]
fn empty_arrays_give_empty_results() -> Result<()> {
    for_each(0..3, |axis, rng| {
        Max.check(device(), rng, DType::F32, Layout::gapped(&[3, 0, 2]), axis)
    })
}
