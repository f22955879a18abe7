//! Matrix products.

mod launch;
mod memo;
mod prepare;
mod wgmma;

use crate::array::{DeviceArray, DeviceRef, RawView, byte_count};
use crate::element::Float;
use crate::error::{Error, ErrorKind, Result, during};
use crate::layout::Layout;
use crate::options::MatmulOptions;
use crate::plan::matmul::{MatmulPlan, Product, result_shape};
use half::{bf16, f16};
use warpkit_std::GlobalPtr;

use super::{expect_output, pointer};

/// A type that a product of `T` can be stored in: `T`, or `f32` for [`f16`](struct@f16) and [`bf16`].
pub trait MatmulOutput<T: Float>: Float {}
impl<T: Float> MatmulOutput<T> for T {}
impl MatmulOutput<f16> for f32 {}
impl MatmulOutput<bf16> for f32 {}

/// # Safety
/// B and any bias have the type of A, and C a [`MatmulOutput`] of it. C may be written, and overlaps
/// none of them.
unsafe fn matmul(
    op: &'static str,
    views @ [a, b, c]: [&RawView; 3],
    bias: Option<&RawView>,
    options: MatmulOptions,
) -> Result<()> {
    expect_output(c, &result_shape(a.shape(), b.shape())?)?;
    let product = Product::new(
        views.map(placed),
        bias.map(placed),
        [a.dtype(), c.dtype()],
        options,
    )?;
    let reads = [a, b, bias.unwrap_or(b)];
    // SAFETY: the product is of the views' own layouts, and the caller keeps C apart.
    a.stream()
        .enqueue(op, &reads[..2 + bias.iter().len()], &[c], |queue| unsafe {
            launch::run(queue, &product)
        })
}

fn placed(view: &RawView) -> (GlobalPtr<()>, &Layout) {
    (pointer(view, 0), view.layout())
}

/// # Matrix products
impl<T: Float> DeviceRef<T> {
    /// The matrix product, shaped as by NumPy's `matmul`: the last two axes are the matrices, any
    /// before them are batches that broadcast, and an operand with one axis is a vector.
    ///
    /// 16-bit types are summed in `f32`, within the error bound of
    /// [`Precision::Full`](crate::Precision::Full). The same call on the same card gives the same
    /// bits.
    ///
    /// # Errors
    /// If the shapes do not fit, or the arrays are on different devices.
    ///
    /// ```
    /// # use warpkit::ndarray::array;
    /// let x = warpkit::Device::auto()?.upload(&array![[1.0f32, 2.0], [3.0, 4.0]])?;
    /// let gram = x.t().matmul(&x)?;
    /// assert_eq!(gram.to_vec()?, [10.0, 14.0, 14.0, 20.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn matmul(&self, other: &DeviceRef<T>) -> Result<DeviceArray<T>> {
        self.matmul_as(other, MatmulOptions::new())
    }

    /// [`matmul`](Self::matmul) with a factor, a precision or a chosen kernel.
    ///
    /// # Errors
    /// Also if beta is not 0, or the kernel or precision does not suit the card and the type.
    ///
    /// ```
    /// use warpkit::{Device, MatmulOptions, Precision};
    ///
    /// let x = Device::auto()?.full(&[64, 64], 0.5f32)?;
    /// let fast = MatmulOptions::new().precision(Precision::Emulated);
    /// assert_eq!(x.matmul_with(&x, fast)?.to_vec()?, [16.0; 64 * 64]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn matmul_with(
        &self,
        other: &DeviceRef<T>,
        options: MatmulOptions,
    ) -> Result<DeviceArray<T>> {
        self.matmul_as(other, options)
    }

    /// [`matmul_with`](Self::matmul_with) with a result of type `U`, so that a 16-bit product can
    /// keep its `f32` accumulators.
    ///
    /// ```
    /// use warpkit::{Device, MatmulOptions, bf16};
    ///
    /// let ones = Device::auto()?.full(&[257], bf16::ONE)?;
    /// assert_eq!(ones.matmul_as::<f32>(&ones, MatmulOptions::new())?.item()?, 257.0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn matmul_as<U: MatmulOutput<T>>(
        &self,
        other: &DeviceRef<T>,
        options: MatmulOptions,
    ) -> Result<DeviceArray<U>> {
        self.new_product("matmul", other, None, options)
    }

    fn new_product<U: MatmulOutput<T>>(
        &self,
        op: &'static str,
        other: &DeviceRef<T>,
        bias: Option<&DeviceRef<T>>,
        options: MatmulOptions,
    ) -> Result<DeviceArray<U>> {
        if options.beta != 0.0 {
            let message = format!("beta needs an existing C: call {op}_into");
            return Err(Error::new(ErrorKind::InvalidArgument, op, message));
        }
        let shape = during(op, || result_shape(self.shape(), other.shape()))?;
        // SAFETY: a product writes all of C, and with the zero beta checked above reads none. C is
        // new, and the signature fixes the types.
        unsafe {
            self.result(op, &shape, |out| {
                matmul(
                    op,
                    [self.raw(), other.raw(), out],
                    bias.map(DeviceRef::raw),
                    options,
                )
            })
        }
    }

    /// `out = alpha self other + beta out`, where `out` has the product's shape. After an error
    /// about shapes, options or memory, `out` is as it was.
    ///
    /// ```
    /// use warpkit::{Device, MatmulOptions};
    ///
    /// let device = Device::auto()?;
    /// let (x, mut sum) = (device.full(&[2, 2], 1.0f64)?, device.full(&[2, 2], 10.0)?);
    /// x.matmul_into(&x, &mut sum, MatmulOptions::new().alpha(3.0).beta(1.0))?;
    /// assert_eq!(sum.to_vec()?, [16.0; 4]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn matmul_into<U: MatmulOutput<T>>(
        &self,
        other: &DeviceRef<T>,
        out: &mut DeviceRef<U>,
        options: MatmulOptions,
    ) -> Result<()> {
        // SAFETY: the mutable borrow keeps C apart, and the signature fixes the types.
        during("matmul_into", || unsafe {
            matmul(
                "matmul_into",
                [self.raw(), other.raw(), out.raw()],
                None,
                options,
            )
        })
    }

    /// A linear layer in one kernel: `activation(alpha self weights + bias)`. The sum is rounded to
    /// `T` only after the [activation](MatmulOptions::activation).
    ///
    /// `bias` broadcasts to the product's shape, so one of shape `[n]` has a value for each column, and
    /// one of `[m, 1]` for each row. The weights are `k` by `n`: pass PyTorch's as `weights.t()`.
    ///
    /// # Errors
    /// As [`matmul_with`](Self::matmul_with), and if the bias does not broadcast or differs between
    /// the matrices of a batch.
    ///
    /// ```
    /// use warpkit::ndarray::array;
    /// use warpkit::{Activation, Device, MatmulOptions};
    ///
    /// let device = Device::auto()?;
    /// let x = device.upload(&array![[1.0f32, 2.0]])?;
    /// let weights = device.upload(&array![[1.0, -1.0], [1.0, -1.0]])?;
    /// let bias = device.upload(&array![0.5, 0.5])?;
    /// let relu = MatmulOptions::new().activation(Activation::Relu);
    /// assert_eq!(x.matmul_add(&weights, &bias, relu)?.to_vec()?, [3.5, 0.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    #[doc(alias = "linear", alias = "addmm")]
    pub fn matmul_add(
        &self,
        weights: &DeviceRef<T>,
        bias: &DeviceRef<T>,
        options: MatmulOptions,
    ) -> Result<DeviceArray<T>> {
        self.new_product("matmul_add", weights, Some(bias), options)
    }

    /// `out = activation(alpha self weights + beta out + bias)`: [`matmul_add`](Self::matmul_add) with
    /// the output of [`matmul_into`](Self::matmul_into).
    ///
    /// ```
    /// use warpkit::{Device, MatmulOptions};
    ///
    /// let device = Device::auto()?;
    /// let (x, mut out) = (device.full(&[2, 2], 1.0f64)?, device.zeros::<f64>(&[2, 2])?);
    /// let by_row = device.upload(&warpkit::ndarray::array![[10.0], [20.0]])?;
    /// x.matmul_add_into(&x, &by_row, &mut out, MatmulOptions::new())?;
    /// assert_eq!(out.to_vec()?, [12.0, 12.0, 22.0, 22.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn matmul_add_into<U: MatmulOutput<T>>(
        &self,
        weights: &DeviceRef<T>,
        bias: &DeviceRef<T>,
        out: &mut DeviceRef<U>,
        options: MatmulOptions,
    ) -> Result<()> {
        let (op, views) = ("matmul_add_into", [self.raw(), weights.raw(), out.raw()]);
        // SAFETY: the mutable borrow keeps C apart, and the signature fixes the types.
        during(op, || unsafe {
            matmul(op, views, Some(bias.raw()), options)
        })
    }

    /// How [`matmul_with`](Self::matmul_with) would compute this product. Nothing is run.
    ///
    /// ```
    /// use warpkit::{Device, MatmulKernel, MatmulOptions};
    ///
    /// let x = Device::auto()?.zeros::<f32>(&[256, 256])?;
    /// let plan = x.matmul_plan(&x, MatmulOptions::new())?;
    /// assert_eq!(plan.kernel(), MatmulKernel::RegisterBlocked);
    /// println!("{plan}");
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn matmul_plan(&self, other: &DeviceRef<T>, options: MatmulOptions) -> Result<MatmulPlan> {
        Ok(self.planned(other, options)?.0)
    }

    /// What the cost model knows of that plan, as `cargo xtask speeds` reads it.
    #[doc(hidden)]
    pub fn matmul_work(
        &self,
        other: &DeviceRef<T>,
        options: MatmulOptions,
    ) -> Result<Option<String>> {
        let (plan, product) = self.planned(other, options)?;
        Ok(plan.describe_work(self.device().info(), &product))
    }

    fn planned(
        &self,
        other: &DeviceRef<T>,
        options: MatmulOptions,
    ) -> Result<(MatmulPlan, Product)> {
        during("matmul_plan", || {
            self.device().expect_same(other.device(), "array")?;
            let shape = result_shape(self.shape(), other.shape())?;
            byte_count(&shape, T::DTYPE)?;
            let c = (GlobalPtr::null(), &Layout::row_major(&shape));
            let arrays = [placed(self.raw()), placed(other.raw()), c];
            let product = Product::new(arrays, None, [T::DTYPE; 2], options)?
                .cut_to_walk()
                .0;
            Ok((MatmulPlan::new(self.device().info(), &product)?, product))
        })
    }
}
