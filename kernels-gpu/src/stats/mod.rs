//! Statistics and z-scores, over everything or along an axis.
//!
//! The values that share one mean are a *sample*. Measuring one is a [reduction](crate::reduce)
//! that gives its [`Moments`], and z-scores are a [scoring](crate::score) by those. `wide` computes
//! in `f64`. `narrow` takes `f32` values with `f32` arithmetic, for cards where `f64` is slow.

mod moments;
pub mod narrow;
mod pair;
pub mod wide;

pub use moments::Moments;
use warpkit_std::GlobalPtr;

use crate::number::Real;

/// Where statistics are written, and how they are taken.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sink {
    /// For the moments, or null if nothing is written.
    pub moments: GlobalPtr<Moments>,
    /// For the mean, variance and standard deviation.
    pub summary: [GlobalPtr<()>; 3],
    /// Each sample's moments from an earlier call, or null if they are to be measured.
    pub fitted: GlobalPtr<Moments>,
    /// What is taken from the count before M2 is divided by it.
    pub ddof: u32,
    /// Whether NaNs are left out of the moments.
    pub omit_nan: bool,
}

impl Sink {
    /// # Safety
    /// Unless they are null, the arrays have an element `place`, which no other thread uses. The
    /// summary holds `T`.
    #[inline]
    unsafe fn write<T: Real>(&self, place: i64, moments: impl FnOnce() -> Moments) {
        if self.moments.is_null() {
            return;
        }
        let (moments, ddof) = (moments(), self.ddof.into());
        let values = [moments.mean(), moments.variance(ddof), moments.std(ddof)];
        // SAFETY: the caller ensures that the place exists in each array, and is its own.
        unsafe {
            self.moments.offset(place).write(moments);
            for i in 0..values.len() {
                let element = self.summary[i].cast().offset(place);
                element.write(T::from_f64(values[i]));
            }
        }
    }

    /// The count of a sample, and the sum of its values that are not finite. It has `length`
    /// values, of which `numbers` are not NaN and have these extremes.
    #[inline]
    fn tally<T: Real>(&self, length: u32, numbers: u32, [low, high]: [T; 2]) -> (u32, f32) {
        let count = if self.omit_nan { numbers } else { length };
        let term = |is_there: bool, value: f32| if is_there { value } else { 0.0 };
        let special = term(low == T::NEG_INFINITY, f32::NEG_INFINITY)
            + term(high == T::INFINITY, f32::INFINITY)
            + term(count > numbers, f32::NAN);
        (count, special)
    }
}
