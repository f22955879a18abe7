//! New arrays whose elements are functions of their indices: ranges, identities and random numbers.

use std::f64::consts::TAU;

use ndarray::Axis;
use warpkit_kernels::fusion::operations::random_bits;

use super::Expr;
use super::graph::Node;
use super::operand::sealed::IntoNode;
use crate::array::DeviceArray;
use crate::device::{Device, Stream};
use crate::element::{Element, Float, FloatType, Numeric, member};
use crate::error::{Error, ErrorKind, Result, during};
use crate::layout::{Layout, checked_count};

/// What to divide two ends by, so that their distance is finite. Halving is exact for ends so large
/// that it is needed.
fn scale_for_distance(start: f64, end: f64) -> f64 {
    if (end - start).is_finite() { 1.0 } else { 2.0 }
}

/// How many steps from `start` come before `end`, if that is a number.
fn range_len<T: Numeric>(start: T, end: T, step: T) -> Option<usize> {
    let Some(exact) = T::TO_I64 else {
        let [start, end, step] = [start, end, step].map(T::TO_F64);
        let scale = scale_for_distance(start, end);
        let steps = (end / scale - start / scale) / step * scale;
        return (steps.is_finite() && step.is_finite()).then(|| steps.ceil() as usize);
    };
    let [start, end, step] = [start, end, step].map(|value| i128::from(exact(value)));
    let steps = (end - start + step - step.signum()).checked_div(step)?;
    Some(steps.max(0).try_into().unwrap_or(usize::MAX))
}

impl Stream {
    /// A scalar as an expression with no axes, so that it can be a method's receiver.
    #[doc(hidden)]
    pub fn scalar<T: Element>(&self, value: T) -> Expr<'static, T> {
        Expr::new(IntoNode::<T>::into_node(value), self)
    }

    /// Each element's number in row-major order.
    fn counting(&self, shape: &[usize]) -> Expr<'static, i64> {
        let layout = checked_count(shape).map(|_| Layout::row_major(shape));
        Expr::new(Node::offsets(layout), self)
    }

    /// As [`Device::arange`], for an array whose operations run on this stream.
    pub fn arange<T: Numeric>(&self, start: T, end: T, step: T) -> Result<DeviceArray<T>> {
        let op = "arange";
        let Some(count) = range_len(start, end, step) else {
            let message = format!("the range from {start} to {end} in steps of {step} has no end");
            return Err(Error::new(ErrorKind::InvalidArgument, op, message));
        };
        let index = self.counting(&[count]);
        let values = match T::TO_I64 {
            Some(exact) => (index * exact(step) + exact(start)).cast(),
            None => {
                let [start, end, step] = [start, end, step].map(T::TO_F64);
                let scale = scale_for_distance(start, end);
                ((index.cast::<f64>() * (step / scale) + start / scale) * scale).cast()
            }
        };
        values.eval_as(op)
    }

    /// As [`Device::linspace`], for an array whose operations run on this stream.
    pub fn linspace<T: Float>(&self, start: T, end: T, count: usize) -> Result<DeviceArray<T>> {
        let (op, [first, last]) = ("linspace", [start, end].map(T::TO_F64));
        if !first.is_finite() || !last.is_finite() {
            let message = format!("the ends must be finite, but they are {start} and {end}");
            return Err(Error::new(ErrorKind::InvalidArgument, op, message));
        }
        let scale = scale_for_distance(first, last);
        let gaps = count.saturating_sub(1).max(1);
        let step = (last / scale - first / scale) / gaps as f64;
        let index = self.counting(&[count]);
        let values = (index.cast::<f64>() * step + first / scale) * scale;
        let values = index.eq(gaps as i64).if_else(last, values);
        values.cast().eval_as(op)
    }

    /// As [`Device::eye`], for an array whose operations run on this stream.
    pub fn eye<T: Element>(&self, side: usize) -> Result<DeviceArray<T>> {
        let all = self.counting(&[side, side]);
        let is_diagonal = all.index(Axis(0)).eq(all.index(Axis(1)));
        is_diagonal.cast().eval_as("eye")
    }

    /// As [`Device::random_uniform`], for an array whose operations run on this stream.
    pub fn random_uniform<T: Float>(&self, shape: &[usize], seed: u64) -> Result<DeviceArray<T>> {
        let op = "random_uniform";
        let digits = match during(op, || member(T::DTYPE))? {
            FloatType::F16 => half::f16::MANTISSA_DIGITS,
            FloatType::Bf16 => half::bf16::MANTISSA_DIGITS,
            FloatType::F32 => f32::MANTISSA_DIGITS,
            FloatType::F64 => f64::MANTISSA_DIGITS,
        };
        // With no more digits than `T` has, no value rounds up to 1.
        let whole = self.counting(shape).random_bits(seed) >> i64::from(63 - digits);
        let fraction = whole.cast::<T>() * T::FROM_F64(0.5_f64.powi(digits as i32));
        fraction.eval_as(op)
    }

    /// As [`Device::random_normal`], for an array whose operations run on this stream.
    pub fn random_normal<T: Float>(&self, shape: &[usize], seed: u64) -> Result<DeviceArray<T>> {
        let (op, counters) = ("random_normal", self.counting(shape));
        let normal = match during(op, || member(T::DTYPE))? {
            FloatType::F64 => box_muller::<f64>(&counters, seed).cast(),
            FloatType::F16 | FloatType::Bf16 | FloatType::F32 => {
                box_muller::<f32>(&counters, seed).cast()
            }
        };
        normal.eval_as(op)
    }
}

impl Expr<'static, i64> {
    /// A number below 2^63 for each counter.
    fn random_bits(&self, seed: u64) -> Self {
        let seed = IntoNode::<i64>::into_node(seed.cast_signed());
        self.apply::<i64, _, _>(random_bits, [self.node.clone(), seed])
    }
}

/// A standard normal number for each counter. Its two draws use negative counters, so they are
/// independent of the uniform numbers of the same seed.
fn box_muller<T: Float>(counters: &Expr<'static, i64>, seed: u64) -> Expr<'static, T> {
    let scaled = |counters: Expr<'static, i64>, range: f64| {
        // An odd number is never zero, whose logarithm is infinite.
        (counters.random_bits(seed) | 1).cast::<T>() * T::FROM_F64(range * 0.5_f64.powi(63))
    };
    let radius = (scaled(counters * -2 - 1, 1.0).ln() * T::FROM_F64(-2.0)).sqrt();
    radius * scaled(counters * -2 - 2, TAU).cos()
}

/// # Ranges and random numbers
impl Device {
    /// `start`, `start + step` and so on, up to but not including `end`. Floats are worked out in
    /// `f64`, and rounded once. As in NumPy, the last of them can round to `end`.
    ///
    /// ```
    /// assert_eq!(warpkit::Device::auto()?.arange(7, 0, -3)?.to_vec()?, [7, 4, 1]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If `step` is zero, or a value is not finite.
    pub fn arange<T: Numeric>(&self, start: T, end: T, step: T) -> Result<DeviceArray<T>> {
        self.stream().arange(start, end, step)
    }

    /// `count` evenly spaced values, the first of which is exactly `start` and the last `end`.
    ///
    /// ```
    /// assert_eq!(warpkit::Device::auto()?.linspace(1.0f32, 2.0, 3)?.to_vec()?, [1.0, 1.5, 2.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If an end is not finite.
    pub fn linspace<T: Float>(&self, start: T, end: T, count: usize) -> Result<DeviceArray<T>> {
        self.stream().linspace(start, end, count)
    }

    /// The identity matrix.
    ///
    /// ```
    /// assert_eq!(warpkit::Device::auto()?.eye::<u8>(2)?.to_vec()?, [1, 0, 0, 1]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn eye<T: Element>(&self, side: usize) -> Result<DeviceArray<T>> {
        self.stream().eye(side)
    }

    /// Random numbers that are uniform from 0 up to but not including 1.
    ///
    /// Each depends only on `seed` and its place in row-major order, so every device gives the
    /// same ones. The generator is Philox 4x32-10.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.random_uniform::<f32>(&[1000], 7)?;
    /// assert!(x.min()?.item()? >= 0.0 && x.max()?.item()? < 1.0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn random_uniform<T: Float>(&self, shape: &[usize], seed: u64) -> Result<DeviceArray<T>> {
        self.stream().random_uniform(shape, seed)
    }

    /// Random numbers that are normal, with mean 0 and deviation 1. They repeat as those of
    /// [`random_uniform`](Self::random_uniform) do.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.random_normal::<f32>(&[1000], 7)?;
    /// assert!((x.stats()?.std().item()? - 1.0).abs() < 0.1);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn random_normal<T: Float>(&self, shape: &[usize], seed: u64) -> Result<DeviceArray<T>> {
        self.stream().random_normal(shape, seed)
    }
}
