//! Counting the elements that a mask picks, and keeping them.

use warpkit_kernels::index::masks::{self, Compact, STRETCH};
use warpkit_kernels::index::{COMPACT, MARK};

use super::fused::{self, Fused};
use super::pointer;
use super::scan::Running;
use super::stats::Input;
use crate::array::{DeviceArray, RawView};
use crate::backend::Placement;
use crate::element::{DType, Element, Width};
use crate::error::Result;
use crate::layout::Layout;
use crate::plan::fusion::index;
use crate::program::Value;

/// Which elements of some shape a mask picks.
pub(crate) struct Marks<'a> {
    shape: &'a [usize],
    bits: RawView,
    /// How many are picked up to the end of each stretch.
    ends: RawView,
    /// How many are picked in all.
    pub count: usize,
}

impl<'a> Marks<'a> {
    /// Computes `mask`, stretched to `shape`. This waits for the stream, to learn the count.
    pub fn new(op: &'static str, mask: Input<'_>, shape: &'a [usize]) -> Result<Self> {
        let Input {
            fused,
            value,
            shape: own,
        } = mask;
        assert_eq!(value.dtype, DType::Mask);
        let stretches = Layout::row_major(own)
            .broadcast(shape)?
            .len()
            .div_ceil(STRETCH as usize);
        let allocate = |shape: &[usize], dtype| {
            RawView::allocate(fused.stream, shape, dtype, Placement::Device)
        };
        let mut marks = Self {
            shape,
            bits: allocate(&[stretches, STRETCH as usize / 8], DType::U8)?,
            ends: allocate(&[stretches], DType::I64)?,
            count: 0,
        };
        let (bits, ends) = (&marks.bits, &marks.ends);
        fused
            .stream
            .enqueue(op, &fused.reads, &[bits, ends], |queue| {
                let (launch, grid) = index::mark(queue.info(), &fused.program, shape, value.step);
                // SAFETY: the operands are the views given to `enqueue`, and stretch to the shape as
                // checked above. Both arrays have room for each stretch.
                unsafe { fused::launch(queue, &MARK, &launch, grid, &marks.params()) }
            })?;
        if let Some(last) = stretches.checked_sub(1) {
            // SAFETY: the one array that is read is the output.
            unsafe { Running::Sum.run(op, Input::of(ends), 0, ends)? };
            marks.count = ends
                .with_layout(ends.layout().indexed(0, last)?)
                .read_back(op)? as usize;
        }
        Ok(marks)
    }

    fn params(&self) -> masks::Marks {
        masks::Marks {
            length: self.shape.iter().product::<usize>() as u64,
            bits: pointer(&self.bits, 0),
            counts: pointer(&self.ends, 0),
        }
    }

    /// The picked elements of `value`, in row-major order.
    ///
    /// # Errors
    /// If an operand does not stretch to the shape.
    pub fn keep<T: Element>(
        &self,
        op: &'static str,
        fused: Fused<'_>,
        value: Value,
    ) -> Result<DeviceArray<T>> {
        let mut program = fused.program;
        for operand in &program.operands {
            operand.layout.broadcast(self.shape)?;
        }
        let value = program.cast(value, T::DTYPE);
        let stored = (program.encoded(value), Width::of(T::DTYPE));
        // SAFETY: the kernel below writes an element for each mark.
        let kept = unsafe { DeviceArray::uninit(op, fused.stream, &[self.count])? };
        let reads = [&fused.reads[..], &[&self.bits, &self.ends]].concat();
        fused.stream.enqueue(op, &reads, &[kept.raw()], |queue| {
            let (launch, grid) = index::compact(queue.info(), &program, self.shape, stored);
            let params = Compact {
                marks: self.params(),
                kept: pointer(kept.raw(), 0),
            };
            // SAFETY: the operands are the views given to `enqueue`, and stretch to the shape as
            // checked above. `new` left the marks, and the output has their count.
            unsafe { fused::launch(queue, &COMPACT, &launch, grid, &params) }
        })?;
        Ok(kept)
    }
}
