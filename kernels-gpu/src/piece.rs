//! Pieces: the few neighbouring elements that a thread moves with one 16-byte access.
//!
//! An array is cut into lines along its fastest axis, and each line into pieces. A piece that is
//! whole, dense and aligned moves as a vector; any other moves element by element. So no kernel
//! asks that a size divide by anything, or that a view start anywhere in particular.

use bytemuck::Pod;
use warpkit_std::GlobalPtr;

use crate::walk::{Axis, Divisor, Walk};

/// The bytes of the widest access.
pub const VECTOR_BYTES: usize = 16;

/// The lines of `N` arrays of one shape, and the numbering of their pieces.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lines<const N: usize> {
    /// The elements in a line.
    pub length: u64,
    /// Each array's step along a line.
    pub steps: [i64; N],
    /// The pieces in a line.
    pub pieces_per_line: Divisor,
    /// The pieces in all lines.
    pub pieces: u64,
    starts: Walk<N>,
}

/// Where one piece lies in each of `N` arrays.
#[derive(Clone, Copy, Debug)]
pub struct Piece<const N: usize> {
    /// The offset of its first element.
    pub offsets: [i64; N],
    /// The step between its elements.
    pub steps: [i64; N],
    /// How many elements it has: fewer than a vector at the end of a line.
    pub length: usize,
}

impl<const N: usize> Lines<N> {
    /// Lines along the first of `axes` in pieces of `width`, or `None` for too many axes.
    pub fn new(axes: &[Axis<N>], width: usize) -> Option<Self> {
        let (line, others) = axes.split_first().unwrap_or((&Axis::SINGLE, &[]));
        let starts = Walk::new(others)?;
        let pieces_per_line = line.extent.div_ceil(width as u64);
        Some(Self {
            length: line.extent,
            steps: line.steps,
            pieces_per_line: Divisor::new(pieces_per_line),
            pieces: pieces_per_line * starts.count(),
            starts,
        })
    }

    /// Whether there is only one line.
    #[inline]
    pub fn is_single(&self) -> bool {
        self.starts.count() == 1
    }

    /// Piece `index`, of up to `V` elements.
    #[inline]
    pub fn piece<const V: usize>(&self, index: u64) -> Piece<N> {
        if self.is_single() {
            return self.piece_of_line::<V>([0; N], self.steps, index);
        }
        let (line, index) = self.pieces_per_line.div_rem(index);
        self.piece_of_line::<V>(self.starts.offsets(line), self.steps, index)
    }

    /// Piece `index` of the line that starts at `offsets` and advances by `steps`.
    #[inline]
    pub fn piece_of_line<const V: usize>(
        &self,
        offsets: [i64; N],
        steps: [i64; N],
        index: u64,
    ) -> Piece<N> {
        let first = index * V as u64;
        let offsets = core::array::from_fn(|i| offsets[i] + first as i64 * steps[i]);
        let length = (self.length - first).min(V as u64) as usize;
        Piece {
            offsets,
            steps,
            length,
        }
    }
}

impl<const N: usize> Piece<N> {
    /// Reads the piece from array number `which`, whose first element is at `array`.
    ///
    /// # Safety
    /// The piece lies within that array, whose elements are `T`.
    #[inline]
    pub unsafe fn read<T: Pod, const V: usize>(
        &self,
        which: usize,
        array: GlobalPtr<()>,
    ) -> [T; V] {
        let first = array.cast().offset(self.offsets[which]);
        // SAFETY: the caller's promise.
        unsafe { read_piece(first, self.steps[which], self.length) }
    }

    /// Writes the piece to array number `which`, whose first element is at `array`.
    ///
    /// # Safety
    /// As [`Self::read`], and no other thread uses the piece.
    #[inline]
    pub unsafe fn write<T: Pod, const V: usize>(
        &self,
        which: usize,
        array: GlobalPtr<()>,
        values: [T; V],
    ) {
        let first = array.cast().offset(self.offsets[which]);
        // SAFETY: the caller's promise.
        unsafe { write_piece(first, self.steps[which], self.length, values) }
    }
}

/// Whether `V` elements at `first` can move as a vector.
#[inline]
pub fn is_aligned<T, const V: usize>(first: GlobalPtr<T>) -> bool {
    first.is_aligned_to(size_of::<[T; V]>().min(VECTOR_BYTES) as u64)
}

/// Reads `length` elements, `step` apart. The rest of the result is zero.
///
/// # Safety
/// Those elements exist.
#[inline]
pub unsafe fn read_piece<T: Pod, const V: usize>(
    first: GlobalPtr<T>,
    step: i64,
    length: usize,
) -> [T; V] {
    if step == 1 && length == V && is_aligned::<T, V>(first) {
        // SAFETY: whole, dense and aligned.
        return unsafe { first.read_array() };
    }
    // SAFETY: the caller's promise.
    unsafe { read_elements(first, step, length) }
}

/// As [`read_piece`], never as a vector.
///
/// # Safety
/// Those elements exist.
#[inline]
pub unsafe fn read_elements<T: Pod, const V: usize>(
    first: GlobalPtr<T>,
    step: i64,
    length: usize,
) -> [T; V] {
    let (mut values, mut element) = ([T::zeroed(); V], first);
    for i in 0..V {
        if i < length {
            // SAFETY: one of the promised elements.
            values[i] = unsafe { element.read() };
        }
        element = element.offset(step);
    }
    values
}

/// Writes the first `length` values, `step` apart.
///
/// # Safety
/// Those elements exist, and no other thread uses them.
#[inline]
pub unsafe fn write_piece<T: Pod, const V: usize>(
    first: GlobalPtr<T>,
    step: i64,
    length: usize,
    values: [T; V],
) {
    if step == 1 && length == V && is_aligned::<T, V>(first) {
        // SAFETY: whole, dense and aligned.
        return unsafe { first.write_array(values) };
    }
    // SAFETY: the caller's promise.
    unsafe { write_elements(first, step, length, values) }
}

/// As [`write_piece`], never as a vector.
///
/// # Safety
/// Those elements exist, and no other thread uses them.
#[inline]
pub unsafe fn write_elements<T: Pod, const V: usize>(
    first: GlobalPtr<T>,
    step: i64,
    length: usize,
    values: [T; V],
) {
    let mut element = first;
    for i in 0..V {
        if i < length {
            // SAFETY: one of the promised elements.
            unsafe { element.write(values[i]) };
        }
        element = element.offset(step);
    }
}
