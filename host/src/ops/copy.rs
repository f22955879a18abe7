//! Copies, fills and casts.

use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::walk::Walk;

use super::fused::Fused;
use super::{expect_output, pointer};
use crate::array::{DeviceArray, DeviceRef, RawView};
use crate::element::Element;
use crate::error::{Result, during};
use crate::plan::{axes, transpose};
use crate::program::word;

/// A transposing copy goes through shared memory if both of its fast axes are at least this long.
const LEAST_TRANSPOSED_SIDE: u64 = 16;

/// Copies `from`, stretched and cast if need be, to `to`.
///
/// # Safety
/// `to` may be written, and does not overlap `from`.
pub(crate) unsafe fn copy(op: &'static str, from: &RawView, to: &RawView) -> Result<()> {
    if from.shape() == to.shape() && from.dtype() == to.dtype() {
        let mut axes = axes::merged(axes::shared(to.shape(), [from.strides(), to.strides()]), 1);
        let is_long = |i: usize| axes[i].extent >= LEAST_TRANSPOSED_SIDE;
        if let Some(fast) =
            (1..axes.len()).find(|&i| axes[i].steps[0].abs() == 1 && is_long(0) && is_long(i))
        {
            let (rows, columns) = (axes.remove(fast), axes.remove(0));
            return from.stream().enqueue(op, &[from], &[to], |queue| {
                axes::for_each_part(&axes, Walk::new, |&batches, offsets| {
                    let matrix = |view, i: usize| Matrix {
                        data: pointer(view, offsets[i]),
                        row_step: rows.steps[i],
                        column_step: columns.steps[i],
                    };
                    let (params, grid) = transpose::plan(
                        matrix(from, 0),
                        matrix(to, 1),
                        [rows.extent, columns.extent],
                        batches,
                    );
                    // SAFETY: the matrices are the views' own layouts, which the caller keeps apart.
                    unsafe { queue.launch(transpose::kernel(to.dtype()), grid, &params) }
                })
            });
        }
    }
    let (fused, value) = Fused::of(from);
    // SAFETY: the caller ensures that `to` is writable, and apart from the one array that is read.
    unsafe { fused.store(op, value, to) }
}

/// # Copies and casts
impl<T: Element> DeviceRef<T> {
    /// A row-major copy, on the same device.
    ///
    /// ```
    /// # use warpkit::ndarray::array;
    /// let x = warpkit::Device::auto()?.upload(&array![[1, 2], [3, 4]])?;
    /// let transposed = x.t().to_contiguous()?;
    /// assert_eq!(transposed.reshape(&[4])?.to_vec()?, [1, 3, 2, 4]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn to_contiguous(&self) -> Result<DeviceArray<T>> {
        self.copied("to_contiguous")
    }

    /// ndarray's name for [`to_contiguous`](Self::to_contiguous). On a [`DeviceView`](crate::DeviceView),
    /// Rust finds `ToOwned` first, which copies only the view: call `to_contiguous` there.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[1, 2])?;
    /// let mut copy = x.to_owned()?;
    /// copy.fill(0)?;
    /// assert_eq!(x.to_vec()?, [1, 2]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn to_owned(&self) -> Result<DeviceArray<T>> {
        self.copied("to_owned")
    }

    fn copied<U: Element>(&self, op: &'static str) -> Result<DeviceArray<U>> {
        // SAFETY: the copy writes every element of a new array, which nothing overlaps.
        unsafe { self.result(op, self.shape(), |out| copy(op, self.raw(), out)) }
    }

    /// Copies the elements to `out`, stretching them to its shape by NumPy's rules.
    ///
    /// # Errors
    /// If they do not stretch to it, or `out` is on another device.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let mut rows = device.zeros(&[2, 2])?;
    /// device.upload_slice(&[1u8, 2])?.copy_into(&mut rows)?;
    /// assert_eq!(rows.to_vec()?, [1, 2, 1, 2]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn copy_into(&self, out: &mut DeviceRef<T>) -> Result<()> {
        // SAFETY: `out` is borrowed mutably, so it does not overlap this array.
        unsafe { copy("copy_into", self.raw(), out.raw()) }
    }

    /// Sets every element to `value`.
    ///
    /// ```
    /// # use warpkit::ndarray::s;
    /// let mut x = warpkit::Device::auto()?.zeros::<f32>(&[4])?;
    /// x.slice_mut(s![..;2])?.fill(7.0)?;
    /// assert_eq!(x.to_vec()?, [7.0, 0.0, 7.0, 0.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn fill(&mut self, value: T) -> Result<()> {
        let mut fused = Fused::new(self.stream());
        let value = fused.program.scalar(word(value), T::DTYPE);
        // SAFETY: this array is borrowed mutably, and no array is read.
        unsafe { fused.store("fill", value, self.raw()) }
    }

    /// The elements as another type. A float is the nearest one, ties to even. An integer is
    /// rounded toward zero and held within its range, and NaN gives 0. A mask is whether the
    /// value is not zero, and becomes 0 or 1.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[-1.0f32, 2.9, 300.0])?;
    /// assert_eq!(x.cast::<u8>()?.to_vec()?, [0, 2, 255]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn cast<U: Element>(&self) -> Result<DeviceArray<U>> {
        self.copied("cast")
    }

    /// [`cast`](Self::cast) into `out`, which has this array's shape.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let mut out = device.zeros::<f32>(&[2])?;
    /// device.upload_slice(&[3u8, 200])?.cast_into(&mut out)?;
    /// assert_eq!(out.to_vec()?, [3.0, 200.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn cast_into<U: Element>(&self, out: &mut DeviceRef<U>) -> Result<()> {
        during("cast_into", || expect_output(out.raw(), self.shape()))?;
        // SAFETY: `out` is borrowed mutably, so it does not overlap this array.
        unsafe { copy("cast_into", self.raw(), out.raw()) }
    }
}
