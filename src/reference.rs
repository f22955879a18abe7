//! Right answers, worked out on the host in wider arithmetic than the kernels'.

use std::f64::consts::FRAC_2_PI;

use anyhow::{Result, ensure};
use ndarray::{ArrayD, ArrayView2, Axis, arr0};
use warpkit::{Border, DType, GrayWeights};

use crate::number::{Number, normal};

/// Whether `got` is within `bound` of `wanted`. A NaN or an infinity matches only its like.
pub fn is_close(got: f64, wanted: f64, bound: f64) -> bool {
    if wanted.is_finite() {
        got.is_finite() && (got - wanted).abs() <= bound
    } else {
        got == wanted || (got.is_nan() && wanted.is_nan())
    }
}

/// Fails, naming the element, unless [`is_close`].
pub fn check(index: usize, got: f64, wanted: f64, bound: f64) -> Result<()> {
    ensure!(
        is_close(got, wanted, bound),
        "element {index} is {got:e}, not within {bound:.1e} of {wanted:e}"
    );
    Ok(())
}

/// GELU in its tanh form, written so that nothing cancels.
pub fn gelu(x: f64) -> f64 {
    x / (1.0 + (-2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).exp())
}

/// The distances and indices of the `k` of `points` that are nearest to `query`, in order.
pub fn nearest(points: &[f64], query: &[f64], k: usize) -> Vec<(f64, usize)> {
    let square = |point: &[f64]| {
        point
            .iter()
            .zip(query)
            .map(|(p, q)| (p - q) * (p - q))
            .sum()
    };
    let mut all: Vec<(f64, usize)> = points.chunks(query.len()).map(square).zip(0..).collect();
    let order = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    all.select_nth_unstable_by(k - 1, order);
    all[..k].sort_by(order);
    all[..k]
        .iter()
        .map(|&(square, index)| (square.sqrt(), index))
        .collect()
}

/// A sum that keeps its own rounding errors, and so has about twice the precision of an `f64`.
#[derive(Clone, Copy, Debug, Default)]
pub struct WideSum {
    high: f64,
    low: f64,
}

impl WideSum {
    /// Adds `term`.
    pub fn add(&mut self, term: f64) {
        let sum = self.high + term;
        let taken = sum - self.high;
        self.low += (self.high - (sum - taken)) + (term - taken);
        self.high = sum;
    }

    /// The sum, rounded once.
    pub fn value(self) -> f64 {
        if self.high.is_finite() {
            self.high + self.low
        } else {
            self.high
        }
    }
}

impl FromIterator<f64> for WideSum {
    fn from_iter<I: IntoIterator<Item = f64>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }
}

/// The gray level of an 8-bit colour, by each library's published formula.
pub fn gray(weights: GrayWeights, rgb: [u8; 3]) -> u8 {
    let [r, g, b] = rgb.map(u32::from);
    match weights {
        GrayWeights::Pillow => ((19595 * r + 38470 * g + 7471 * b + 32768) >> 16) as u8,
        GrayWeights::Matlab => gray_unrounded(weights, rgb.map(f64::from)).round() as u8,
        _ => ((9798 * r + 19235 * g + 3735 * b + 16384) >> 15) as u8,
    }
}

/// The gray level of a floating-point colour.
pub fn gray_unrounded(weights: GrayWeights, [r, g, b]: [f64; 3]) -> f64 {
    match weights {
        GrayWeights::Matlab => {
            0.298936021293775 * r + 0.587043074451121 * g + 0.114020904255103 * b
        }
        _ => 0.299 * r + 0.587 * g + 0.114 * b,
    }
}

/// Values near 40000 with a spread near 1, on which a sum of squares in `f32` loses every digit.
pub fn sample_with_large_mean() -> ArrayD<f32> {
    let mut rng = fastrand::Rng::with_seed(0);
    ArrayD::from_shape_simple_fn(vec![12, 50], || (40_000.0 + normal(&mut rng)) as f32)
}

/// The mean and standard deviation along an axis or over everything, by two passes in `f64`.
/// Both broadcast against `x`.
pub fn mean_and_std(x: &ArrayD<f32>, axis: Option<Axis>, ddof: u32) -> [ArrayD<f64>; 2] {
    let sum = |terms: ArrayD<f64>| match axis {
        Some(axis) => terms.sum_axis(axis).insert_axis(axis),
        None => arr0(terms.sum()).into_dyn(),
    };
    let count = axis.map_or(x.len(), |axis| x.len_of(axis)) as f64;
    let freedom = Some(count - f64::from(ddof)).filter(|&freedom| freedom > 0.0);
    let mean = sum(x.mapv(f64::from)) / count;
    let variance = sum((x.mapv(f64::from) - &mean).pow2()) / freedom.unwrap_or(f64::NAN);
    [mean, variance.sqrt()]
}

/// One output of a correlation at `[row, column]`, and the sum of its terms' magnitudes.
/// `anchor` is the tap that lies over the output, and `pixel` reads an image of size `sides`.
pub fn correlate<F: Number>(
    pixel: &dyn Fn(usize, usize) -> f64,
    sides: [usize; 2],
    (taps, anchor): (ArrayView2<'_, F>, [usize; 2]),
    border: Border,
    place: [usize; 2],
) -> (f64, f64) {
    let source = |axis: usize, tap: usize| {
        let (mut index, len) = (
            (place[axis] + tap) as isize - anchor[axis] as isize,
            sides[axis] as isize,
        );
        while !(0..len).contains(&index) {
            let (edge, outward) = if index < 0 { (0, -1) } else { (len - 1, 1) };
            index = match border {
                Border::Replicate => edge,
                Border::Reflect => 2 * edge + outward - index,
                Border::Mirror if len == 1 => 0,
                Border::Mirror => 2 * edge - index,
                Border::Wrap => index - outward * len,
                _ => return None,
            };
        }
        Some(index as usize)
    };
    let (mut sum, mut magnitude) = (0.0, 0.0);
    for ((row, column), &tap) in taps.indexed_iter() {
        let value = source(0, row)
            .zip(source(1, column))
            .map_or(0.0, |(y, x)| pixel(y, x));
        sum += tap.widen() * value;
        magnitude += (tap.widen() * value).abs();
    }
    (sum, magnitude)
}

/// What a filter with `taps` taps must give for [`correlate`]'s result, and the bound on its
/// error: a rounding of `f32` for each tap, and for `u8` the rounding to an integer. In `f64` it is
/// two roundings, since [`correlate`] is then no wider than the kernel.
pub fn filtered<T: Number>((sum, magnitude): (f64, f64), taps: usize) -> (f64, f64) {
    let rounding = match T::DTYPE {
        DType::F64 => 2.0 * f64::ROUNDING,
        _ => f32::ROUNDING,
    };
    let bound = taps as f64 * rounding * magnitude;
    if T::DTYPE == DType::U8 {
        (sum.clamp(0.0, 255.0), bound + 0.5)
    } else {
        (sum, bound)
    }
}
