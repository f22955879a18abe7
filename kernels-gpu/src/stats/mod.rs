//! Statistics and z-scores, over everything or along an axis.
//!
//! The values that share one mean are a *sample*. Threads gather [`Moments`], and warps and blocks
//! merge them in a fixed order, so the same call gives the same bits. Three kernels suit three
//! layouts: `along` for long samples, `rows` for those that fit on chip, and `across` for samples
//! that lie side by side. When several blocks share a sample, `merge` joins their parts.
//!
//! The plan guarantees that the layouts lie within the arrays, and that the output either is the
//! input, element for element, or does not overlap it.

mod across;
mod along;
mod merge;
mod moments;
mod rows;
mod tile;

use core::num::NonZeroU32;

pub use merge::Merge;
pub use moments::{Moments, Scaler};
pub use rows::{ROWS_MAX_THREADS, rows_shared_bytes};
pub use tile::Tiling;
use warpkit_std::{Arch, Bounds, GlobalPtr, Kernel};

use crate::number::Real;
use crate::piece::Lines;
use crate::walk::{Divisor, Walk};

/// The threads in a block of `along`, `across` and `merge`.
pub const THREADS: u32 = 256;

/// The measuring blocks that fit on a multiprocessor.
pub const RESIDENT_BLOCKS: u32 = 3;

/// The pieces that a thread loads before it uses any, to keep memory busy.
pub const BATCH_PIECES: usize = 4;

/// The arrays in a layout.
const INPUT: usize = 0;
const OUTPUT: usize = 1;
const STATISTICS: usize = 2;

/// The parameters of a pass over the data.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    /// The data.
    pub input: GlobalPtr<()>,
    /// Where z-scores go, or null for none.
    pub output: GlobalPtr<()>,
    /// Each sample's moments, or null if they are to be measured.
    pub given: GlobalPtr<Moments>,
    /// Where measured moments go, `splits` for each sample.
    pub sink: Sink,
    /// The bound on z-scores.
    pub clip: f64,
    /// Whether NaNs are left out of the moments.
    pub omit_nan: bool,
    /// The blocks of one split (`across` only).
    pub groups: Divisor,
    /// The blocks that share a sample. With more than one, a pass measures or scores, not both.
    pub splits: NonZeroU32,
    /// The samples of a block (`across` and `rows`).
    pub samples_per_block: NonZeroU32,
    /// The threads of a block that share a sample (`across` and `rows`).
    pub lanes: NonZeroU32,
    /// How tiles are cut (`rows` only).
    pub tiling: Tiling,
    /// The values of a sample, in the input and the output.
    pub values: Lines<2>,
    /// Where each sample starts in the input and the output, and its place among the statistics.
    /// For `rows`, where each run of them does.
    pub samples: Walk<3>,
}

impl Pass {
    /// The first value, in the input and the output, of the sample at `offsets`.
    #[inline]
    fn arrays_at<T>(&self, offsets: [i64; 3]) -> [GlobalPtr<T>; 2] {
        [
            self.input.cast().offset(offsets[INPUT]),
            self.output.cast().offset(offsets[OUTPUT]),
        ]
    }

    /// # Safety
    /// Only this thread reports block `split`'s part of the sample at `place`.
    #[inline]
    unsafe fn write_part<T: Real>(&self, place: i64, split: u32, moments: Moments) {
        let index = place * i64::from(self.splits.get()) + i64::from(split);
        // SAFETY: the sink has `splits` entries for each sample.
        unsafe { self.sink.write::<T>(index, moments) }
    }

    /// # Safety
    /// Moments are given, and `place` is a sample's.
    #[inline]
    unsafe fn given_scaler(&self, place: i64) -> Scaler {
        // SAFETY: the caller's promise.
        unsafe { self.given.offset(place).read() }.scaler(self.sink.ddof)
    }
}

/// Where statistics are written.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sink {
    /// For the moments, or null.
    pub moments: GlobalPtr<Moments>,
    /// For the mean, variance and standard deviation, or all null.
    pub summary: [GlobalPtr<()>; 3],
    /// What is taken from the count before M2 is divided by it.
    pub ddof: f64,
}

impl Sink {
    /// A sink for `moments` alone, or for nothing if that is null.
    pub const fn moments_only(moments: GlobalPtr<Moments>, ddof: f64) -> Self {
        Self {
            moments,
            summary: [GlobalPtr::null(); 3],
            ddof,
        }
    }

    /// # Safety
    /// The arrays have element `index`, the summary's are of `T`, and no other thread uses it.
    #[inline]
    unsafe fn write<T: Real>(&self, index: i64, moments: Moments) {
        if !self.moments.is_null() {
            // SAFETY: the caller's promise.
            unsafe { self.moments.offset(index).write(moments) };
        }
        if !self.summary[0].is_null() {
            let values = [
                moments.mean(),
                moments.variance(self.ddof),
                moments.std(self.ddof),
            ];
            for i in 0..values.len() {
                // SAFETY: the caller's promise.
                unsafe {
                    self.summary[i]
                        .cast()
                        .offset(index)
                        .write(T::from_f64(values[i]))
                };
            }
        }
    }
}

/// A mask of the first `count` values of a batch.
#[inline]
fn first_bits(count: u32) -> u32 {
    (1 << count) - 1
}

/// The kernels for one element type.
#[derive(Debug)]
pub struct Kernels {
    /// Measures long samples, and scores them if a block has a whole one.
    pub along: &'static Kernel<Pass>,
    /// Scores long samples by given moments.
    pub along_given: &'static Kernel<Pass>,
    /// Measures samples that lie side by side, and scores them if a block has whole ones.
    pub across: &'static Kernel<Pass>,
    /// Scores samples that lie side by side by given moments.
    pub across_given: &'static Kernel<Pass>,
    /// Measures or scores samples that fit on chip, or both.
    pub rows: &'static Kernel<Pass>,
    /// Joins partial moments.
    pub merge: &'static Kernel<Merge>,
}

const GIVEN: Bounds = Bounds::threads(THREADS).min_blocks(4);
const MEASURING: Bounds = Bounds::threads(THREADS)
    .min_blocks(RESIDENT_BLOCKS)
    .shared_bytes(merge::shared_bytes(THREADS));

macro_rules! kernels_for {
    ($module:ident, $name:literal, $T:ty, $V:literal) => {
        #[doc = concat!("The kernels for `", stringify!($T), "`.")]
        pub mod $module {
            use super::*;

            const BATCH: usize = BATCH_PIECES * $V;

            warpkit_std::module! {
                /// Statistics and z-scores.
                pub static MODULE: $name, Arch::Sm75;
                ALONG: Pass = along::measure::<$T, $V, BATCH>, MEASURING;
                ALONG_GIVEN: Pass = along::score_given::<$T, $V, BATCH>, GIVEN;
                ACROSS: Pass = across::measure::<$T, BATCH>, MEASURING;
                ACROSS_GIVEN: Pass = across::score_given::<$T, BATCH>, GIVEN;
                ROWS: Pass = rows::rows::<$T, $V>, Bounds::threads(ROWS_MAX_THREADS).min_blocks(2);
                MERGE: Merge = merge::merge::<$T>, MEASURING;
            }

            /// The module's kernels by role.
            pub static KERNELS: Kernels = Kernels {
                along: &ALONG,
                along_given: &ALONG_GIVEN,
                across: &ACROSS,
                across_given: &ACROSS_GIVEN,
                rows: &ROWS,
                merge: &MERGE,
            };
        }
    };
}
kernels_for!(single, "stats_f32", f32, 4);
kernels_for!(double, "stats_f64", f64, 2);
