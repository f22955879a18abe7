//! Expressions: elementwise work that is written down first, and then runs as one kernel.

mod create;
mod graph;
mod histogram;
mod indices;
mod labels;
mod masks;
mod operand;
mod operations;
mod order;
mod reductions;
mod scans;
mod softmax;
#[cfg(all(test, cuda_backend))]
mod tests;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use graph::{Kind, Node};
pub(crate) use indices::Role;
use ndarray::Axis;
pub use operand::Operand;
pub use reductions::{Axes, SkipNan};

use crate::array::{DeviceArray, DeviceRef, DeviceView, RawView};
use crate::device::Stream;
use crate::element::{Element, Real};
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::ops::stats::{Input, Stats};
use crate::options::StatsOptions;

/// Elementwise work that has not run yet. [`lazy`](DeviceRef::lazy) starts one from an array.
///
/// Operators and methods only build it. [`eval`](Self::eval) or a reduction such as
/// [`sum`](Self::sum) then runs all of it as one kernel, which reads each array once.
///
/// ```
/// let device = warpkit::Device::auto()?;
/// let (x, y) = (device.upload_slice(&[3.0f32, 5.0])?, device.upload_slice(&[4.0, 12.0])?);
/// let length = (x.lazy() * &x + y.lazy() * &y).sqrt();
/// assert_eq!(length.eval()?.to_vec()?, [5.0, 13.0]);
/// assert_eq!((length - 1.0).sum()?.item()?, 16.0);
/// # warpkit::Result::Ok(())
/// ```
///
/// - Each [`Operand`] is an expression, an array, a view or a scalar. Shapes broadcast as in NumPy,
///   and types mix only through [`cast`](Self::cast).
/// - The result has the bits that the steps would give one by one, except that 16-bit floats stay
///   in `f32` between steps. A value that is used twice is computed once.
/// - It runs on the stream of its leftmost array. The kernel is compiled on first use, and serves
///   any scalars and sizes.
/// - An expression has at most 64 arrays and 2,048 steps. Mistakes, such as shapes that do not
///   broadcast, are reported when it runs, before anything is written.
///
/// It borrows its arrays, so none can change under it:
///
/// ```compile_fail,E0502
/// let mut x = warpkit::Device::cpu().zeros::<f32>(&[2, 2])?;
/// (x.lazy() + x.t()).eval_into(&mut x)?;
/// # warpkit::Result::Ok(())
/// ```
#[derive(Clone)]
#[must_use = "an expression does nothing until it is evaluated or reduced"]
pub struct Expr<'a, T> {
    node: Arc<Node>,
    stream: Stream,
    element: PhantomData<&'a T>,
}

impl<'a, T: Element> Expr<'a, T> {
    fn new(node: Arc<Node>, stream: &Stream) -> Self {
        Self {
            node,
            stream: stream.clone(),
            element: PhantomData,
        }
    }

    /// The elements of `view`, which has type `T` and is borrowed for `'a`.
    fn reading(view: &RawView) -> Self {
        Self::new(Node::array(view), view.stream())
    }

    /// Computes the elements into a new row-major array.
    ///
    /// # Errors
    /// If shapes do not broadcast together, the arrays are on different devices, or the expression
    /// is over a limit.
    pub fn eval(&self) -> Result<DeviceArray<T>> {
        self.eval_as("eval")
    }

    fn eval_as(&self, op: &'static str) -> Result<DeviceArray<T>> {
        let Input {
            fused,
            value,
            shape,
        } = during(op, || self.input())?;
        // SAFETY: `store` writes every element, and nothing else can overlap a new array.
        unsafe {
            let result = DeviceArray::uninit(op, &self.stream, shape)?;
            fused.store(op, value, result.raw())?;
            Ok(result)
        }
    }

    /// Computes the elements into `out`, stretching them to its shape by NumPy's rules.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let (x, mut y) = (device.upload_slice(&[0.25f32, 2.0])?, device.zeros(&[2])?);
    /// (1.0 - x.lazy()).eval_into(&mut y)?;
    /// assert_eq!(y.to_vec()?, [0.75, -1.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// As [`eval`](Self::eval), or if they do not stretch to `out`, which is then untouched.
    pub fn eval_into(&self, out: &mut DeviceRef<T>) -> Result<()> {
        // SAFETY: the expression borrows its arrays, so none overlaps one that is borrowed mutably.
        unsafe { self.store("eval_into", out.raw()) }
    }

    /// # Safety
    /// `out` may be written, and each array of the expression is `out` or does not overlap it.
    unsafe fn store(&self, op: &'static str, out: &RawView) -> Result<()> {
        let input = during(op, || {
            let input = self.input()?;
            Layout::row_major(input.shape).broadcast(out.shape())?;
            Ok(input)
        })?;
        // SAFETY: the caller ensures that `out` is writable and overlaps no other array.
        unsafe { input.fused.store(op, input.value, out) }
    }

    fn input(&self) -> Result<Input<'_>> {
        self.node.flatten(&self.stream)
    }

    /// The elements as another type, by the rules of [`DeviceRef::cast`].
    ///
    /// ```
    /// let pixels = warpkit::Device::auto()?.upload_slice(&[0u8, 51])?;
    /// assert_eq!((pixels.lazy().cast::<f32>() / 255.0).eval()?.to_vec()?, [0.0, 0.2]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn cast<U: Element>(&self) -> Expr<'a, U> {
        let node = Node::of(Kind::Cast, U::DTYPE, [self.node.clone()]);
        Expr::new(node, &self.stream)
    }

    /// Each element's index along `axis` of this expression's shape. No array is read for it.
    ///
    /// ```
    /// # use warpkit::ndarray::Axis;
    /// let x = warpkit::Device::auto()?.full(&[2, 2], 7.0f32)?;
    /// let upper = x.map(|v| v.index(Axis(0)).le(v.index(Axis(1))).if_else(&v, 0.0))?;
    /// assert_eq!(upper.to_vec()?, [7.0, 7.0, 0.0, 7.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn index(&self, axis: Axis) -> Expr<'a, i64> {
        Expr::new(self.node.index(axis.index()), &self.stream)
    }
}

/// # Statistics
impl<T: Real> Expr<'_, T> {
    /// As [`DeviceRef::stats`]. Through [`cast`](Self::cast), this takes any element type.
    ///
    /// ```
    /// let pixels = warpkit::Device::auto()?.upload_slice(&[10u8, 30])?;
    /// assert_eq!(pixels.lazy().cast::<f32>().stats()?.std().item()?, 10.0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn stats(&self) -> Result<Stats<T>> {
        self.stats_with(StatsOptions::new())
    }

    /// As [`DeviceRef::stats_with`].
    pub fn stats_with(&self, options: StatsOptions) -> Result<Stats<T>> {
        during("stats", || self.input()?.stats(options))
    }

    /// As [`DeviceRef::normalize`]. A sample that is too long to stay on chip is computed twice.
    pub fn normalize(&self) -> Result<DeviceArray<T>> {
        self.normalize_with(StatsOptions::new())
    }

    /// As [`DeviceRef::normalize_with`].
    pub fn normalize_with(&self, options: StatsOptions) -> Result<DeviceArray<T>> {
        during("normalize", || self.input()?.normalized(options))
    }
}

impl<T: Element> fmt::Debug for Expr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Expr")
            .field("dtype", &T::DTYPE)
            .field("shape", &self.node.shape)
            .finish_non_exhaustive()
    }
}

/// # Expressions
impl<T: Element> DeviceRef<T> {
    /// The elements as an [`Expr`], which has the operators and the elementwise functions.
    pub fn lazy(&self) -> Expr<'_, T> {
        Expr::reading(self.raw())
    }

    /// Evaluates the expression that `build` makes of the elements. `build` runs once, on the host.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[-1.0f32, 2.0])?;
    /// assert_eq!(x.map(|v| v.gt(0.0).if_else(&v, 0.0))?.to_vec()?, [0.0, 2.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// As [`Expr::eval`].
    pub fn map<'a, U: Element>(
        &'a self,
        build: impl FnOnce(Expr<'a, T>) -> Expr<'a, U>,
    ) -> Result<DeviceArray<U>> {
        build(self.lazy()).eval_as("map")
    }

    /// As [`map`](Self::map), overwriting this array.
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let mut x = warpkit::Device::auto()?.upload(&array![[1.0f32, 3.0], [2.0, 2.0]])?;
    /// let totals = x.sum_axis(Axis(1))?;
    /// let totals = totals.insert_axis(Axis(1))?;
    /// x.map_in_place(|v| v / &totals)?;
    /// assert_eq!(x.to_vec()?, [0.25, 0.75, 0.5, 0.5]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// As [`Expr::eval_into`].
    pub fn map_in_place<'a>(
        &'a mut self,
        build: impl FnOnce(Expr<'a, T>) -> Expr<'a, T>,
    ) -> Result<()> {
        // SAFETY: this array is borrowed mutably, so `build` reaches it only through its argument,
        // and an expression cannot move an array's elements to other places.
        unsafe { build(self.lazy()).store("map_in_place", self.raw()) }
    }
}

impl<'a, T: Element> DeviceView<'a, T> {
    /// As [`DeviceRef::lazy`]. The expression borrows the array, not the view.
    pub fn lazy(&self) -> Expr<'a, T> {
        Expr::reading(self.raw())
    }
}
