//! The values that one thread holds in registers.

use core::array::from_fn;
use core::marker::PhantomData;

use bytemuck::Pod;
use warpkit_std::{SharedPtr, hint};

use crate::fusion::{Batch, Expression, span};
use crate::number::Real;

/// Some values that can be gone through.
pub trait Fold<T> {
    /// Calls `step` with the state, each value and its number, which is a constant by the time that
    /// the kernel is assembled. It does not branch.
    fn fold<S: Pod>(&mut self, state: S, step: impl Fn(&mut S, T, u32)) -> S;

    /// The smallest and the largest value that is not NaN. With none, they are the wrong way round.
    #[inline]
    fn extremes(&mut self) -> [T; 2]
    where
        T: Real,
    {
        self.fold([T::INFINITY, T::NEG_INFINITY], |[low, high], value, _| {
            (*low, *high) = (low.smaller(value), high.larger(value));
        })
    }
}

impl<T: Copy, const N: usize> Fold<T> for [T; N] {
    #[inline]
    fn fold<S: Pod>(&mut self, mut state: S, step: impl Fn(&mut S, T, u32)) -> S {
        for i in 0..N {
            step(&mut state, self[i], i as u32);
        }
        state
    }
}

/// The values of a [`span`], where the holes that read and write have them.
pub struct Part<'a, T, const SPAN: usize = { span::PART }> {
    expression: &'a mut Expression,
    value: PhantomData<T>,
}

impl<T: Real, const SPAN: usize> Fold<T> for Part<'_, T, SPAN> {
    #[inline]
    fn fold<S: Pod>(&mut self, state: S, step: impl Fn(&mut S, T, u32)) -> S {
        (self.expression.holes)
            .repeat::<SPAN, 1, S>(state, |turn, state| step(state, turn.get(0), turn.first))
    }
}

/// Where a thread's values are in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Places<T> {
    pub first: SharedPtr<T>,
    /// Whether they are in whole, aligned vectors of 16 bytes, and not single.
    pub are_vectors: bool,
    /// The values from the start of one of those to the next.
    pub spacing: u32,
    /// Which of those exist.
    pub existing: Existing,
    /// A vector that is this thread's own. It stands in for those that do not exist, as the body of
    /// a loop cannot branch.
    pub spare: SharedPtr<T>,
}

impl<T> Places<T> {
    #[inline]
    fn at(&self, number: u32) -> SharedPtr<T> {
        let place = self.first.offset(number * self.spacing);
        if self.existing.has(number) {
            place
        } else {
            self.spare
        }
    }
}

/// How many of a thread's vectors exist.
#[derive(Clone, Copy)]
pub(super) struct Existing {
    pub count: u32,
    /// A constant that is no more than that. The assembler drops the tests of that many.
    pub at_least: u32,
}

impl Existing {
    pub const ALL: Self = Self {
        count: u32::MAX,
        at_least: u32::MAX,
    };

    #[inline]
    pub fn has(self, number: u32) -> bool {
        // Without the hint, the two tests would become one of the larger bound.
        (hint::opaque(number) < self.at_least) | (number < self.count)
    }
}

impl<'a, T: Real> Part<'a, T, { span::BATCH }> {
    /// What the expression has just given for `batch`, and then `padding`.
    #[inline]
    pub(crate) fn padded(expression: &'a mut Expression, batch: Batch, padding: T) -> Self {
        let mut part = Self::of(expression);
        let existing = Existing {
            count: batch.vectors,
            at_least: 1,
        };
        part.pad(existing, padding);
        part
    }
}

impl<'a, T: Real, const SPAN: usize> Part<'a, T, SPAN> {
    #[inline]
    pub(super) fn of(expression: &'a mut Expression) -> Self {
        let value = PhantomData;
        Self { expression, value }
    }

    /// As [`Fold::fold`], and replaces each value by what `step` gives.
    #[inline]
    pub(super) fn update<S: Pod>(&mut self, state: S, step: impl Fn(&mut S, T, u32) -> T) -> S {
        self.expression
            .holes
            .repeat::<SPAN, 1, S>(state, |turn, state| {
                let value = step(state, turn.get(0), turn.first);
                turn.set(0, value);
            })
    }

    #[inline]
    pub(super) fn map(&mut self, function: impl Fn(T) -> T) {
        self.update((), |(), value, _| function(value));
    }

    /// As [`map`](Self::map), but each value seems to depend on the result of one that comes a few
    /// places before it. `zero` is 0, which the assembler must not be able to tell.
    #[inline]
    pub(super) fn map_few_at_once(&mut self, zero: u32, function: impl Fn(T) -> T) {
        self.update([0_u32; 6], |earlier, value, _| {
            let result = function(T::from_word(value.to_word() | u64::from(earlier[0] & zero)));
            *earlier = from_fn(|i| {
                earlier
                    .get(i + 1)
                    .copied()
                    .unwrap_or(result.to_word() as u32)
            });
            result
        });
    }

    /// Replaces the values of the batch's vectors that do not exist.
    #[inline]
    pub(super) fn pad(&mut self, existing: Existing, padding: T) {
        let shift = self.expression.settings.width_shift;
        self.update((), |(), value, i| {
            if existing.has(i >> shift) {
                value
            } else {
                padding
            }
        });
    }

    #[inline]
    pub(super) fn fill(&mut self, value: T) {
        (self.expression.holes).repeat::<SPAN, 1, ()>((), |turn, ()| turn.set(0, value));
    }

    /// Takes the values from shared memory, and `padding` for those that do not exist.
    ///
    /// # Safety
    /// The spare and the places within the span have been written, and no other thread writes them.
    #[inline]
    pub(super) unsafe fn read(&mut self, places: Places<T>, padding: T) {
        // SAFETY: the caller vouches for the places, which have these widths.
        unsafe {
            match (places.are_vectors, T::IS_WIDE) {
                (false, _) => self.read_vectors::<1>(places, padding),
                (true, false) => self.read_vectors::<4>(places, padding),
                (true, true) => self.read_vectors::<2>(places, padding),
            }
        }
    }

    #[inline]
    unsafe fn read_vectors<const WIDTH: usize>(&mut self, places: Places<T>, padding: T) {
        self.expression
            .holes
            .repeat::<SPAN, WIDTH, ()>((), |turn, ()| {
                let number = turn.first / WIDTH as u32;
                // SAFETY: the caller of `read` ensures that the vector is written and left alone.
                let vector: [T; WIDTH] = unsafe { places.at(number).read_array() };
                for i in 0..WIDTH {
                    turn.set(
                        i,
                        if places.existing.has(number) {
                            vector[i]
                        } else {
                            padding
                        },
                    );
                }
            });
    }

    /// Puts the values that exist into shared memory.
    ///
    /// # Safety
    /// The spare and the places within the span are allocated, and this thread's own.
    #[inline]
    pub(super) unsafe fn write(&mut self, places: Places<T>) {
        // SAFETY: the caller vouches for the places, which have these widths.
        unsafe {
            match (places.are_vectors, T::IS_WIDE) {
                (false, _) => self.write_vectors::<1>(places),
                (true, false) => self.write_vectors::<4>(places),
                (true, true) => self.write_vectors::<2>(places),
            }
        }
    }

    #[inline]
    unsafe fn write_vectors<const WIDTH: usize>(&mut self, places: Places<T>) {
        self.expression
            .holes
            .repeat::<SPAN, WIDTH, ()>((), |turn, ()| {
                let vector: [T; WIDTH] = from_fn(|i| turn.get(i));
                // SAFETY: the caller of `write` ensures that the vector is this thread's own.
                unsafe { places.at(turn.first / WIDTH as u32).write_array(vector) };
            });
    }
}
