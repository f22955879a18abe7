//! The reference for statistics, and the bounds that results are held to.
//!
//! With `u` the rounding of the element type, `e` = 2^-53 and `n` values:
//!
//! - `drift` = (16 + 4 sqrt(n)) e is what sums in f64 may lose;
//! - a mean is within `2u |mean| + drift * spread`;
//! - a standard deviation is within a share `2u + drift + 8e |mean| / spread` of the truth, and a
//!   variance within twice that;
//! - a z-score is within that share of `|z|`, plus the share without its `2u`.

use anyhow::{Context, Result, ensure};
use ndarray::Axis;
use warpkit::{DType, Device, NanPolicy, Real, Stats, StatsOptions};
use warpkit_workspace::number::{Number, two_to};
use warpkit_workspace::reference::WideSum;

use crate::support::*;

/// The options, in a form that the reference can read.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub axis: Option<usize>,
    pub ddof: u32,
    pub nan: NanPolicy,
    pub clip: Option<f64>,
}

impl Request {
    pub fn along(axis: Option<usize>) -> Self {
        Self {
            axis,
            ddof: 0,
            nan: NanPolicy::Propagate,
            clip: None,
        }
    }

    pub fn options(self) -> StatsOptions {
        let options = StatsOptions::new().ddof(self.ddof).nan(self.nan);
        let options = self.axis.map_or(options, |axis| options.axis(Axis(axis)));
        self.clip.map_or(options, |clip| options.clip(clip))
    }
}

/// The statistics of one line, in units of `unit` so that nothing overflows or underflows.
struct Line {
    unit: f64,
    /// The mean, as a rounded value and what that lacks.
    mean: [f64; 2],
    std: f64,
    /// The standard deviation with no degrees of freedom taken.
    spread: f64,
    drift: f64,
}

impl Line {
    fn new(mut values: Vec<f64>, request: Request) -> Self {
        values.retain(|x| request.nan == NanPolicy::Propagate || !x.is_nan());
        let count = values.len() as f64;
        let largest = values
            .iter()
            .fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
        let unit = two_to(largest.log2().clamp(-1000.0, 1000.0) as i32);
        let sum = |term: &dyn Fn(f64) -> f64| {
            values
                .iter()
                .map(|x| term(x / unit))
                .collect::<WideSum>()
                .value()
        };
        let high = sum(&|x| x) / count;
        let low = if high.is_finite() {
            sum(&|x| x - high) / count
        } else {
            0.0
        };
        let m2 = sum(&|x| (x - high - low).powi(2));
        let freedom = count - f64::from(request.ddof);
        Self {
            unit,
            mean: [high, low],
            std: if freedom > 0.0 {
                (m2 / freedom).sqrt()
            } else {
                f64::NAN
            },
            spread: (m2 / count).sqrt(),
            drift: (16.0 + 4.0 * count.sqrt()) * f64::ROUNDING,
        }
    }

    /// The share by which arithmetic in f64 may miss the standard deviation.
    fn share(&self) -> f64 {
        if self.spread == 0.0 {
            return 0.0;
        }
        self.drift + 8.0 * f64::ROUNDING * self.mean[0].abs() / self.spread
    }

    fn z_score(&self, x: f64, clip: Option<f64>) -> f64 {
        if self.std == 0.0 && !x.is_nan() {
            return 0.0;
        }
        let z = (x / self.unit - self.mean[0] - self.mean[1]) / self.std;
        clip.map_or(z, |clip| z.clamp(-clip, clip))
    }
}

/// The right statistics of an array.
pub struct Model {
    request: Request,
    values: Vec<f64>,
    lines: Vec<Line>,
    /// The shape of the statistics.
    reduced: Vec<usize>,
    len: usize,
    stride: usize,
}

impl Model {
    pub fn new(shape: &[usize], values: Vec<f64>, request: Request) -> Self {
        let (before, len, after) = match request.axis {
            Some(axis) => (&shape[..axis], shape[axis], &shape[axis + 1..]),
            None => (&[][..], values.len(), &[][..]),
        };
        let (reduced, stride) = ([before, after].concat(), after.iter().product());
        let line = |line: usize| {
            let start = line / stride * len * stride + line % stride;
            Line::new(
                (0..len).map(|i| values[start + i * stride]).collect(),
                request,
            )
        };
        let lines = (0..reduced.iter().product()).map(line).collect();
        Self {
            request,
            values,
            lines,
            reduced,
            len,
            stride,
        }
    }

    pub fn check_stats<T: Real + Number>(&self, stats: &Stats<T>) -> Result<()> {
        let shape = stats.mean().shape();
        ensure!(
            shape == self.reduced,
            "the statistics have the shape {shape:?}"
        );
        let rounded = |value: f64, bound: f64| {
            (
                T::narrow(value).widen(),
                2.0 * T::ROUNDING * value.abs() + bound + 2.0 * T::TINIEST,
            )
        };
        compare(shape, &values(stats.mean())?, &|index| {
            let line = &self.lines[index];
            rounded(
                (line.mean[0] + line.mean[1]) * line.unit,
                line.drift * line.spread * line.unit,
            )
        })
        .context("mean")?;
        compare(shape, &values(stats.std())?, &|index| {
            let line = &self.lines[index];
            rounded(line.std * line.unit, line.share() * line.std * line.unit)
        })
        .context("std")?;
        compare(shape, &values(stats.variance())?, &|index| {
            let line = &self.lines[index];
            let variance = (line.std * line.unit).powi(2);
            rounded(variance, 2.0 * (T::ROUNDING + line.share()) * variance)
        })
        .context("variance")
    }

    pub fn check_z_scores<T: Number>(&self, shape: &[usize], got: &[f64]) -> Result<()> {
        compare(shape, got, &|index| {
            let line =
                &self.lines[index / (self.len * self.stride) * self.stride + index % self.stride];
            let z = line.z_score(self.values[index], self.request.clip);
            (
                z,
                2.0 * T::ROUNDING * z.abs() + line.share() * (1.0 + z.abs()),
            )
        })
    }
}

/// Checks the statistics of an input, and its z-scores: direct, fitted and in place. Those of `f32`
/// are also checked as a card with slow `f64` takes them.
pub fn check<T: Real + Number>(
    device: &Device,
    [input, output]: [Layout; 2],
    request: Request,
    value: &mut dyn FnMut(usize) -> f64,
) -> Result<()> {
    let shape = &input.shape.clone();
    // NaN guards would go unnoticed where NaN is omitted.
    let x = Placed::<T>::updated(device, input, value)?;
    let mut out = Placed::<T>::output(device, output)?;
    let model = Model::new(shape, x.initial(), request);
    for options in both_ways::<T>(request.options()) {
        let what = || format!("{options:?} of {x}, starting {:?}", model.values.first());
        let x = x.view()?;
        let stats = x.stats_with(options).with_context(what)?;
        model.check_stats(&stats).with_context(what)?;
        for form in ["direct", "fitted", "in place"] {
            out.write(&mut |out| {
                // A right result can be NaN, but never infinite.
                out.fill(T::narrow(f64::INFINITY))?;
                match form {
                    "direct" => x.normalize_into(out, options),
                    "fitted" => stats.normalize_into(&x, out),
                    _ => x
                        .copy_into(out)
                        .and_then(|()| out.normalize_in_place(options)),
                }
            })
            .and_then(|got| model.check_z_scores::<T>(shape, &got))
            .with_context(|| format!("{}: {form} z-scores into {out}", what()))?;
        }
    }
    Ok(())
}

/// `options`, and for `f32` the same as a card with slow `f64` takes them.
pub fn both_ways<T: Real>(options: StatsOptions) -> impl Iterator<Item = StatsOptions> {
    let narrow = (T::DTYPE == DType::F32).then(|| options.avoiding_f64());
    [options].into_iter().chain(narrow)
}
