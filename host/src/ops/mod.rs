//! The operations: each validates its arguments, asks `plan` what to launch, and launches it.

mod arithmetic;
pub(crate) mod copy;
mod create;
mod filter;
pub(crate) mod fused;
mod gray;
pub(crate) mod histogram;
mod join;
pub(crate) mod labels;
pub(crate) mod masks;
mod matmul;
pub(crate) mod neighbors;
pub(crate) mod order;
pub(crate) mod places;
pub(crate) mod reduction;
pub(crate) mod scan;
mod score;
pub(crate) mod softmax;
pub(crate) mod stats;

pub use join::{concatenate, stack};
pub use matmul::MatmulOutput;
pub use stats::{Moments, Stats};
use warpkit_std::GlobalPtr;

use crate::array::{DeviceArray, DeviceRef, RawView};
use crate::element::Element;
use crate::error::{Error, ErrorKind, Result, during};

/// The element `offset` elements from the first of `view`.
fn pointer<T>(view: &RawView, offset: i64) -> GlobalPtr<T> {
    GlobalPtr::from_address(
        view.address()
            .wrapping_add_signed(offset * view.dtype().size() as i64),
    )
}

/// Checks that `output` has the shape of the result.
fn expect_output(output: &RawView, shape: &[usize]) -> Result<()> {
    if output.shape() == shape {
        return Ok(());
    }
    let message = format!(
        "the result has shape {shape:?}, but the output has {:?}",
        output.shape()
    );
    Err(Error::unnamed(ErrorKind::Shape, message))
}

impl<T: Element> DeviceRef<T> {
    /// A new array on this one's stream, filled by `write`.
    ///
    /// # Safety
    ///
    /// Unless it fails, `write` writes every element and reads none before that.
    unsafe fn result<U: Element>(
        &self,
        op: &'static str,
        shape: &[usize],
        write: impl FnOnce(&RawView) -> Result<()>,
    ) -> Result<DeviceArray<U>> {
        during(op, || {
            // SAFETY: it is returned only if `write` succeeds, and the caller ensures that it then
            // has written every element.
            let result = unsafe { DeviceArray::uninit(op, self.stream(), shape) }?;
            write(result.raw())?;
            Ok(result)
        })
    }
}
