//! Ways for an array to lie in a buffer.

use std::fmt;

use fastrand::Rng;
use ndarray::{SliceInfoElem, s};
use warpkit::{DeviceRef, DeviceView, Element, Result};

use super::pick;

/// Untouchable elements before and after an array; a multiple of every alignment in use.
const GUARD: usize = 256;

/// A view made by reshaping part of a buffer, then slicing, permuting and broadcasting it.
#[derive(Clone)]
pub struct Layout {
    pub shape: Vec<usize>,
    pub(super) start: usize,
    storage: Vec<usize>,
    slices: Vec<SliceInfoElem>,
    axes: Vec<usize>,
    /// Where the view's first element lies in the buffer.
    first: usize,
    strides: Vec<isize>,
}

/// How one axis is cut from a longer one.
#[derive(Clone, Copy)]
struct Cut {
    len: usize,
    step: isize,
    before: usize,
    after: usize,
}

impl Cut {
    fn whole(len: usize) -> Self {
        Self {
            len,
            step: 1,
            before: 0,
            after: 0,
        }
    }

    fn span(self) -> usize {
        self.len
            .checked_sub(1)
            .map_or(0, |gaps| gaps * self.step.unsigned_abs() + 1)
    }
}

impl Layout {
    /// Row-major, `offset` elements past an aligned address.
    pub fn row_major(shape: &[usize], offset: usize) -> Self {
        let cuts: Vec<_> = shape.iter().copied().map(Cut::whole).collect();
        Self::new(shape, offset, &cuts, (0..shape.len()).collect())
    }

    /// Aligned and dense, with the last two axes swapped in memory.
    pub fn transposed(shape: &[usize]) -> Self {
        let cuts: Vec<_> = shape.iter().copied().map(Cut::whole).collect();
        let mut axes: Vec<_> = (0..shape.len()).collect();
        axes[shape.len().saturating_sub(2)..].reverse();
        Self::new(shape, 0, &cuts, axes)
    }

    /// With a gap after every axis, so that no two of them merge.
    pub fn gapped(shape: &[usize]) -> Self {
        let gapped = |&len: &usize| Cut {
            after: 1,
            ..Cut::whole(len)
        };
        let cuts: Vec<_> = shape.iter().map(gapped).collect();
        Self::new(shape, 0, &cuts, (0..shape.len()).collect())
    }

    /// Row-major, with rows that start at multiples of `pitch` elements.
    pub fn padded(shape: &[usize], pitch: usize) -> Self {
        let mut cuts: Vec<_> = shape.iter().copied().map(Cut::whole).collect();
        if let Some(row) = cuts.last_mut() {
            row.after = row.len.next_multiple_of(pitch) - row.len;
        }
        Self::new(shape, 0, &cuts, (0..shape.len()).collect())
    }

    /// Any layout that can be written: dense, misaligned, padded, permuted, stepped or reversed.
    pub fn random(rng: &mut Rng, shape: &[usize]) -> Self {
        let mut cuts: Vec<_> = shape.iter().copied().map(Cut::whole).collect();
        let mut axes: Vec<_> = (0..shape.len()).collect();
        match rng.u8(..10) {
            0..=1 => return Self::row_major(shape, 0),
            2 => return Self::row_major(shape, rng.usize(1..16)),
            3 => return Self::transposed(shape),
            _ if rng.bool() => rng.shuffle(&mut axes),
            _ => {}
        }
        if rng.bool() {
            // Rows that start aligned, however they end.
            if let Some(inner) = axes.iter().position(|&axis| axis + 1 == shape.len()) {
                cuts[inner].after = shape[inner].next_multiple_of(16) - shape[inner];
            }
            return Self::new(shape, 0, &cuts, axes);
        }
        for _ in 0..shape.len().min(2) {
            let cut = &mut cuts[rng.usize(..shape.len())];
            cut.step = pick(rng, &[1, 1, -1, 2, -2]);
            (cut.before, cut.after) = (rng.usize(..2), rng.usize(..2));
        }
        Self::new(shape, rng.usize(..4), &cuts, axes)
    }

    /// As [`Layout::random`], but now and then with a stride of zero.
    pub fn random_input(rng: &mut Rng, shape: &[usize]) -> Self {
        if shape.is_empty() || rng.u8(..8) > 0 {
            return Self::random(rng, shape);
        }
        let axis = rng.usize(..shape.len());
        let mut stored = shape.to_vec();
        stored[axis] = 1;
        let mut layout = Self::random(rng, &stored);
        (layout.shape[axis], layout.strides[axis]) = (shape[axis], 0);
        layout
    }

    /// Axis `i` of the view is axis `axes[i]` of the storage.
    fn new(shape: &[usize], offset: usize, cuts: &[Cut], axes: Vec<usize>) -> Self {
        let mut storage = vec![0; shape.len()];
        let mut slices = vec![SliceInfoElem::NewAxis; shape.len()];
        for (cut, &axis) in cuts.iter().zip(&axes) {
            let end = cut.before + cut.span();
            storage[axis] = end + cut.after;
            slices[axis] = ndarray::Slice::from(cut.before..end)
                .step_by(cut.step)
                .into();
        }
        let start = GUARD + offset;
        let mut first = start;
        let mut strides = Vec::new();
        for (cut, &axis) in cuts.iter().zip(&axes) {
            let pitch: usize = storage[axis + 1..].iter().product();
            let from_end = if cut.step < 0 {
                cut.span().saturating_sub(1)
            } else {
                0
            };
            first += (cut.before + from_end) * pitch;
            strides.push(cut.step * pitch as isize);
        }
        Self {
            shape: shape.to_vec(),
            start,
            storage,
            slices,
            axes,
            first,
            strides,
        }
    }

    pub fn view<'a, T: Element>(&self, buffer: &'a DeviceRef<T>) -> Result<DeviceView<'a, T>> {
        let stored = buffer.slice(s![self.stored()])?.reshape(&self.storage)?;
        let sliced = stored.slice(&self.slices[..])?;
        sliced.permuted_axes(&self.axes)?.broadcast(&self.shape)
    }

    /// Lends `work` the mutable view of `buffer`.
    pub(super) fn lend<T: Element>(
        &self,
        buffer: &mut DeviceRef<T>,
        work: &mut dyn FnMut(&mut DeviceRef<T>) -> Result<()>,
    ) -> Result<()> {
        let mut stored = buffer.slice_mut(s![self.stored()])?;
        let mut stored = stored.reshape_mut(&self.storage)?;
        let mut sliced = stored.slice_mut(&self.slices[..])?;
        work(&mut *sliced.permuted_axes_mut(&self.axes)?)
    }

    /// The part of the buffer that is reshaped.
    fn stored(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.storage.iter().product::<usize>()
    }

    pub fn buffer_len(&self) -> usize {
        self.stored().end + GUARD
    }

    /// Where each element lies in the buffer, in row-major order.
    pub(super) fn positions(&self) -> Vec<usize> {
        positions(self.first, &self.shape, &self.strides)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.first - GUARD;
        write!(
            f,
            "{:?} strides {:?} offset {offset}",
            self.shape, self.strides
        )
    }
}

/// For each element of `to`, the flat index of the element of `from` that broadcasts to it.
pub fn broadcast_positions(from: &[usize], to: &[usize]) -> Vec<usize> {
    let mut strides = vec![0; to.len()];
    let mut pitch = 1;
    for (stride, &side) in strides.iter_mut().rev().zip(from.iter().rev()) {
        *stride = if side == 1 { 0 } else { pitch };
        pitch *= side as isize;
    }
    positions(0, to, &strides)
}

fn positions(first: usize, shape: &[usize], strides: &[isize]) -> Vec<usize> {
    let mut positions = vec![first];
    for (&side, &stride) in shape.iter().zip(strides) {
        let mut longer = Vec::with_capacity(positions.len() * side);
        for position in positions {
            longer.extend((0..side as isize).map(|i| position.wrapping_add_signed(i * stride)));
        }
        positions = longer;
    }
    positions
}
