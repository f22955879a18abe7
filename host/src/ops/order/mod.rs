//! Sorting, and what is built on it.
//!
//! Each step reads some [`Lines`] and gives new rows, which the next step reads in turn. A step's
//! input is freed as soon as it has run, so no more than two copies exist at a time.

mod launch;
pub(crate) mod quantile;
pub(crate) mod search;

use launch::{Lines, Reader, Source};

use super::copy::copy;
use super::stats::Input;
use crate::array::RawView;
use crate::backend::Placement;
use crate::element::DType;
use crate::error::{Error, ErrorKind, Result};
use crate::layout::{Layout, PerAxis};
use crate::plan::fusion::sort::{Technique, lie_side_by_side};

/// Which way round values are ordered. NaN counts as the largest, and ties keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Ascending,
    Descending,
}

/// What a step gives of the elements that it keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted {
    values: bool,
    indices: Option<DType>,
}

impl Wanted {
    pub const VALUES: Self = Self {
        values: true,
        indices: None,
    };
    pub const INDICES: Self = Self {
        values: false,
        indices: Some(DType::I64),
    };
    pub const BOTH: Self = Self {
        values: true,
        ..Self::INDICES
    };
}

/// New row-major arrays, with what was [`Wanted`].
pub(crate) struct Ranked {
    pub values: Option<RawView>,
    pub indices: Option<RawView>,
}

/// The layout of `shape` in which each line along `axis` is a dense row.
fn lines_as_rows(shape: &[usize], axis: usize) -> Layout {
    let mut sides = PerAxis::from_slice(shape);
    sides[axis..].rotate_left(1);
    let mut layout = Layout::row_major(&sides);
    layout.shape[axis..].rotate_right(1);
    layout.strides[axis..].rotate_right(1);
    layout
}

impl Lines<'_> {
    /// The first `kept` elements of each line, in order. That is from one to all of them.
    fn first(mut self, kept: usize, wanted: Wanted) -> Result<Ranked> {
        let carried = self.carried(wanted);
        loop {
            let rows = match Technique::of(self.length, kept) {
                Technique::Network => return self.network(kept, wanted),
                Technique::Top => match self.top_parts(kept) {
                    1 => return self.top(kept, 1, wanted),
                    parts => self.top(kept, parts, carried)?,
                },
                Technique::RadixSelect => self.select(kept, carried)?,
                Technique::RadixSort => return self.radix_sort(wanted),
            };
            self = self.replaced_by(rows);
        }
    }

    fn radix_sort(mut self, wanted: Wanted) -> Result<Ranked> {
        let last = self.dtype.size() as u32 - 1;
        for byte in 0..last {
            let rows = self.sort_by_byte(byte, self.carried(wanted))?;
            self = self.replaced_by(rows);
        }
        self.sort_by_byte(last, wanted)
    }
}

impl<'a> Input<'a> {
    /// The lines along `axis`, or with none, all the values as one. There is at least one value.
    fn lines(
        self,
        op: &'static str,
        axis: Option<usize>,
        direction: Direction,
        kept: usize,
    ) -> Result<Lines<'a>> {
        let (stream, shape, dtype) = (self.fused.stream, self.shape, self.value.dtype);
        let all = shape.iter().product();
        let length = axis.map_or(all, |axis| shape[axis]);
        let count = all / length;
        let source = match axis {
            Some(axis)
                if Technique::of(length, kept) != Technique::Network
                    && lie_side_by_side(&self.fused.program, shape, axis) =>
            {
                let rows = RawView::allocate(stream, &[count, length], dtype, Placement::Device)?;
                let target = rows.with_layout(lines_as_rows(shape, axis));
                // SAFETY: nothing overlaps a new array.
                unsafe { self.fused.store(op, self.value, &target) }?;
                Source::Rows(rows)
            }
            _ => Source::Input(Box::new(Reader::new(self, axis, direction)?)),
        };
        Ok(Lines {
            op,
            stream,
            source,
            origins: None,
            dtype,
            direction,
            length,
            count,
            has_long_indices: length as u64 > 1 << u32::BITS,
        })
    }

    /// All the values in ascending order, along one axis.
    pub fn sorted_whole(self, op: &'static str) -> Result<Ranked> {
        let (stream, length) = (self.fused.stream, self.shape.iter().product());
        if length == 0 {
            return Ranked::allocate(stream, &[0], self.value.dtype, Wanted::VALUES);
        }
        let lines = self.lines(op, None, Direction::Ascending, length)?;
        let mut ranked = lines.first(length, Wanted::VALUES)?;
        ranked.values = (ranked.values).map(|row| row.with_layout(Layout::row_major(&[length])));
        Ok(ranked)
    }

    /// The first `kept` values of each line along `axis`, or all of them, in order.
    pub fn ranked(
        self,
        op: &'static str,
        (axis, direction): (usize, Direction),
        kept: Option<usize>,
        wanted: Wanted,
    ) -> Result<Ranked> {
        Layout::expect_axis(self.shape, axis)?;
        let (stream, mut shape) = (self.fused.stream, PerAxis::from_slice(self.shape));
        let kept = kept.unwrap_or(shape[axis]);
        if kept > shape[axis] {
            let message = format!("axis {axis} of shape {shape:?} has fewer than {kept} elements");
            return Err(Error::unnamed(ErrorKind::Shape, message));
        }
        shape[axis] = kept;
        if shape.contains(&0) {
            return Ranked::allocate(stream, &shape, self.value.dtype, wanted);
        }

        let lines = self.lines(op, Some(axis), direction, kept)?;
        let Ranked { values, indices } = lines.first(kept, wanted)?;
        let in_place = |rows: RawView| -> Result<RawView> {
            let layout = lines_as_rows(&shape, axis);
            if layout.is_contiguous() {
                return Ok(rows.with_layout(Layout::row_major(&shape)));
            }
            let result = RawView::allocate(stream, &shape, rows.dtype(), Placement::Device)?;
            // SAFETY: nothing overlaps a new array.
            unsafe { copy(op, &rows.with_layout(layout), &result) }?;
            Ok(result)
        };
        Ok(Ranked {
            values: values.map(in_place).transpose()?,
            indices: indices.map(in_place).transpose()?,
        })
    }
}
