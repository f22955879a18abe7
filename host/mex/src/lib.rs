//! The C interface behind `gpuNormalize` and `gpuArray`. `warpkit.h` declares it and states each
//! contract.

mod arrays;
mod status;

use std::ptr;

pub use arrays::*;
use status::{Failure, guard};
pub use status::{Message, Status};
use warpkit::ndarray::{ArrayView3, ArrayViewMut, Axis, Dimension, IntoDimension};
use warpkit::{Device, DeviceRef, Element, Real, StatsOptions};

/// A column-major array seen as `before` x `length` x `after`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shape {
    /// The product of the faster dimensions.
    pub before: usize,
    /// The dimension that statistics run along.
    pub length: usize,
    /// The product of the slower dimensions.
    pub after: usize,
}

/// Opens [`Device::auto`], and describes it or the failure in `message`.
#[unsafe(no_mangle)]
pub extern "C" fn warpkit_open(
    device: Option<&mut *mut Device>,
    message: Option<&mut Message>,
) -> Status {
    guard(message, || {
        let device = device.ok_or(Failure::invalid("there is nowhere to put the device"))?;
        *device = ptr::null_mut();
        let opened = Device::auto()?;
        let description = opened.to_string();
        *device = Box::into_raw(Box::new(opened));
        Ok(description)
    })
}

/// Releases a device.
///
/// # Safety
///
/// `device` is null, or came from [`warpkit_open`] and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpkit_close(device: *mut Device) {
    if !device.is_null() {
        // SAFETY: the caller passes a pointer from `warpkit_open`, which made it from a `Box`, and
        // does not use it again. Dropping a device never panics.
        drop(unsafe { Box::from_raw(device) });
    }
}

/// Whether `device` is the simulator.
#[unsafe(no_mangle)]
pub extern "C" fn warpkit_is_simulator(device: Option<&Device>) -> bool {
    device.is_some_and(|device| device.info().is_simulator())
}

macro_rules! normalize_functions {
    ($($name:ident: $type:ty),*) => {$(
        /// Normalizes along the middle axis, as MATLAB's `zscore` does.
        ///
        /// # Safety
        ///
        /// `x` and `z` are null or have all of `shape`'s elements, `mean` and `std` are null or
        /// have `before * after`, and no two overlap.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            device: Option<&Device>,
            shape: Shape,
            x: *const $type,
            z: *mut $type,
            mean: *mut $type,
            std: *mut $type,
            message: Option<&mut Message>,
        ) -> Status {
            // SAFETY: this function's caller ensures the lengths of the four arrays and that they
            // do not overlap, which is all that `normalize` requires.
            guard(message, || unsafe { normalize(device, shape, x, [z, mean, std]) }.map(|()| String::new()))
        }
    )*};
}

normalize_functions!(warpkit_normalize_f32: f32, warpkit_normalize_f64: f64);

/// # Safety
///
/// `x` and `z` are null or have all of the shape's elements, `mean` and `std` are null or have
/// `before * after`, and no two overlap.
unsafe fn normalize<T: Real>(
    device: Option<&Device>,
    Shape {
        before,
        length,
        after,
    }: Shape,
    x: *const T,
    [z, mean, std]: [*mut T; 3],
) -> Result<(), Failure> {
    let device = device.ok_or(Failure::invalid("the device is null"))?;
    // Read backwards, a column-major shape is a row-major one.
    let shape = [after, length, before];
    // This comes first because it refuses a shape that no memory could have.
    let mut values = device.zeros::<T>(&shape)?;
    if !values.is_empty() {
        if x.is_null() || z.is_null() {
            return Err(Failure::invalid("the input or the output is null"));
        }
        // SAFETY: `x` is not null, as just checked, so the caller ensures that it has the elements
        // of `shape`. `zeros` has refused a shape whose size overflows.
        values.upload_from(&unsafe { ArrayView3::from_shape_ptr(shape, x) })?;
    }
    // MATLAB gives one value a deviation of 0, where dividing by n - 1 would give NaN.
    let stats = values.stats_with(StatsOptions::new().axis(Axis(1)).ddof((length > 1).into()))?;
    stats.normalize_in_place(&mut values)?;
    // SAFETY: the caller ensures that each pointer is null or has room for the shape given with it,
    // and overlaps no other. `values` has `shape`, and its statistics lack the middle axis.
    unsafe {
        deliver(&values, shape, z)?;
        deliver(stats.mean(), [after, before], mean)?;
        deliver(stats.std(), [after, before], std)
    }
}

/// # Safety
///
/// `to` is null, or has room for `shape`, which is that of `array`, and is not otherwise in use.
unsafe fn deliver<T: Element, D: Dimension>(
    array: &DeviceRef<T>,
    shape: impl IntoDimension<Dim = D>,
    to: *mut T,
) -> Result<(), Failure> {
    if !to.is_null() && !array.is_empty() {
        // SAFETY: `to` is not null, as just checked, so the caller ensures that it has room for
        // `shape` and that nothing else uses that memory.
        array.download_into(&mut unsafe {
            ArrayViewMut::from_shape_ptr(shape.into_dimension(), to)
        })?;
    }
    Ok(())
}
