//! Vectors: the few neighbouring elements that a thread moves with one 16-byte access.
//!
//! An array is cut into lines along its fastest axis, and each line into vectors. One that is
//! whole, dense and aligned moves at once; any other moves element by element. So no kernel asks
//! that a size divide by anything, or that a view start anywhere in particular.

use bytemuck::Pod;
use warpkit_std::GlobalPtr;

use crate::walk::{Axis, Divisor, Walk};

/// The bytes of the widest access.
pub const VECTOR_BYTES: usize = 16;

/// The lines of `N` arrays of one shape, and the numbering of their vectors.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lines<const N: usize> {
    /// The elements in a line.
    pub length: u64,
    /// Each array's step along a line.
    pub steps: [i64; N],
    /// The vectors in a line.
    pub vectors_per_line: Divisor,
    /// The vectors in all lines.
    pub vectors: u64,
    starts: Walk<N>,
}

/// Where one vector lies in each of `N` arrays.
#[derive(Clone, Copy, Debug)]
pub struct Vector<const N: usize> {
    /// The offset of its first element.
    pub offsets: [i64; N],
    /// The step between its elements.
    pub steps: [i64; N],
    /// How many elements it has: fewer at the end of a line.
    pub length: usize,
}

impl<const N: usize> Lines<N> {
    /// Lines along the first of `axes` in vectors of `width`, or `None` for too many axes.
    pub fn new(axes: &[Axis<N>], width: usize) -> Option<Self> {
        let (line, others) = axes.split_first().unwrap_or((&Axis::SINGLE, &[]));
        let starts = Walk::new(others)?;
        let vectors_per_line = line.extent.div_ceil(width as u64);
        Some(Self {
            length: line.extent,
            steps: line.steps,
            vectors_per_line: Divisor::new(vectors_per_line),
            vectors: vectors_per_line * starts.count(),
            starts,
        })
    }

    /// Whether there is only one line.
    #[inline]
    fn is_single(&self) -> bool {
        self.starts.count() == 1
    }

    /// Vector `index`, of up to `V` elements.
    #[inline]
    pub fn vector<const V: usize>(&self, index: u64) -> Vector<N> {
        if self.is_single() {
            return self.vector_of_line::<V>([0; N], self.steps, index);
        }
        let (line, index) = self.vectors_per_line.div_rem(index);
        self.vector_of_line::<V>(self.starts.offsets(line), self.steps, index)
    }

    /// Vector `index` of the line that starts at `offsets` and advances by `steps`.
    #[inline]
    fn vector_of_line<const V: usize>(
        &self,
        offsets: [i64; N],
        steps: [i64; N],
        index: u64,
    ) -> Vector<N> {
        let first = index * V as u64;
        let offsets = core::array::from_fn(|i| offsets[i] + first as i64 * steps[i]);
        let length = (self.length - first).min(V as u64) as usize;
        Vector {
            offsets,
            steps,
            length,
        }
    }
}

/// Whether `V` elements at `first` can move at once.
#[inline]
pub fn is_aligned<T, const V: usize>(first: GlobalPtr<T>) -> bool {
    first.is_aligned_to(size_of::<[T; V]>().min(VECTOR_BYTES) as u64)
}

/// Reads `length` elements, `step` apart, one by one. The rest of the result is zero.
///
/// # Safety
/// Those elements exist.
#[inline]
pub unsafe fn read_elements<T: Pod, const V: usize>(
    first: GlobalPtr<T>,
    step: i64,
    length: usize,
) -> [T; V] {
    // SAFETY: the caller ensures that the elements exist.
    unsafe { read_converted(first, step, length, T::zeroed(), |value| value) }
}

/// As [`read_elements`], but converts each, and fills up with `rest`. Converting the array afterwards
/// would have the compiler pack a few 16-bit elements into one integer, and take that apart again.
///
/// # Safety
/// Those elements exist.
#[inline]
pub unsafe fn read_converted<T: Pod, U: Copy, const V: usize>(
    first: GlobalPtr<T>,
    step: i64,
    length: usize,
    rest: U,
    convert: impl Fn(T) -> U,
) -> [U; V] {
    let (mut values, mut element) = ([rest; V], first);
    for i in 0..V {
        if i < length {
            // SAFETY: it is one of the first `length`, which the caller ensures exist.
            values[i] = convert(unsafe { element.read() });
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
pub unsafe fn write_vector<T: Pod, const V: usize>(
    first: GlobalPtr<T>,
    step: i64,
    length: usize,
    values: [T; V],
) {
    if step == 1 && length == V && is_aligned::<T, V>(first) {
        // SAFETY: the caller ensures that the elements exist, and they are whole, dense and aligned.
        return unsafe { first.write_array(values) };
    }
    // SAFETY: the caller ensures that the elements exist and are this thread's own.
    unsafe { write_elements(first, step, length, values) }
}

/// As [`write_vector`], one by one.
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
            // SAFETY: it is one of the first `length`, which the caller ensures exist.
            unsafe { element.write(values[i]) };
        }
        element = element.offset(step);
    }
}
