//! The untyped view that operations are written against, so that they compile once.

use std::sync::Arc;

use crate::backend::Placement;
use crate::device::{Allocation, Stream};
use crate::element::DType;
use crate::error::{Error, ErrorKind, Result};
use crate::layout::{Layout, element_count};

/// Some elements of an allocation, and the stream that operations on them go to.
#[derive(Clone)]
pub(crate) struct RawView {
    allocation: Arc<Allocation>,
    stream: Stream,
    layout: Layout,
    dtype: DType,
}

/// The bytes in a dense array of this shape.
pub(crate) fn byte_count(shape: &[usize], dtype: DType) -> Result<usize> {
    element_count(shape)
        .and_then(|count| count.checked_mul(dtype.size()))
        .filter(|&bytes| isize::try_from(bytes).is_ok())
        .ok_or_else(|| {
            let message = format!("a {dtype} array of shape {shape:?} is larger than any memory");
            Error::unnamed(ErrorKind::OutOfMemory, message)
        })
}

impl RawView {
    /// A row-major array whose elements are not yet written.
    pub fn allocate(
        stream: &Stream,
        shape: &[usize],
        dtype: DType,
        placement: Placement,
    ) -> Result<Self> {
        let allocation = Allocation::new(stream, byte_count(shape, dtype)?, placement)?;
        Ok(Self {
            allocation,
            stream: stream.clone(),
            layout: Layout::row_major(shape),
            dtype,
        })
    }

    /// The device address of the element whose indices are all zero.
    pub fn address(&self) -> u64 {
        let offset = self.layout.offset as i64 * self.dtype.size() as i64;
        self.allocation.address().wrapping_add_signed(offset)
    }

    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The strides, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.layout.strides
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn len(&self) -> usize {
        self.layout.len()
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn allocation(&self) -> &Allocation {
        &self.allocation
    }

    pub(super) fn shared_allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    /// Another view of the same memory. `layout` must be derived from this view's.
    pub fn with_layout(&self, layout: Layout) -> Self {
        Self {
            allocation: self.allocation.clone(),
            stream: self.stream.clone(),
            layout,
            dtype: self.dtype,
        }
    }

    /// The same elements, with operations going to `stream`.
    pub fn on(&self, stream: &Stream) -> Result<Self> {
        stream.device().expect_same(self.stream.device(), "array")?;
        Ok(Self {
            stream: stream.clone(),
            ..self.clone()
        })
    }
}
