//! The operations: each validates its arguments, asks `plan` what to launch, and launches it.

pub(crate) mod copy;
mod elementwise;
mod filter;
mod gray;
mod matmul;
mod piecewise;
mod stats;

pub use filter::{Border, FilterKernel, FilterOptions};
pub use gray::{ChannelOrder, GrayOptions, GrayWeights, Pixel};
pub use matmul::{MatmulKernel, MatmulOptions, MatmulOutput, MatmulPlan, Precision};
pub use stats::{Moments, NanPolicy, Stats, StatsOptions};
use warpkit_std::GlobalPtr;

use crate::array::RawView;
use crate::error::during;
use crate::{DeviceArray, DeviceRef, Element, Error, ErrorKind, Result};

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
    /// A new array on this one's stream, which `write` must write all of.
    fn result<U: Element>(
        &self,
        op: &'static str,
        shape: &[usize],
        write: impl FnOnce(&RawView) -> Result<()>,
    ) -> Result<DeviceArray<U>> {
        during(op, || {
            // SAFETY: it is returned only if `write` has written it.
            let result = unsafe { DeviceArray::uninit(op, self.stream(), shape) }?;
            write(result.raw())?;
            Ok(result)
        })
    }
}
