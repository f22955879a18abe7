//! Scans of an expression along one axis, in a single pass and with the same bits on every run.
//!
//! The work is seen as a matrix. Its *columns* are the positions of the axes after the scanned one,
//! and its *rows* those of the others, so each column holds whole lines, one below the other.
//!
//! With lines enough to fill the card, a thread walks down each. Otherwise the matrix is cut into
//! `tiles`, and a block finds what came before its own by looking back (`look_back`).
//!
//! The plan guarantees what [`fusion`](crate::fusion) asks, with the dimensions that [`Path`] names.

mod look_back;
mod scanners;
mod staging;
mod tiles;

use bytemuck::Pod;
pub use look_back::Tree;
use scanners::{FloatSum, Largest, Wrapping};
use warpkit_std::paste::Word;
use warpkit_std::{Arch, Bounds, Kernel, thread};

use crate::fusion::{Batch, Expression, MAX_BATCH, THREADS, hole, port};
use crate::reduce::product::Product;
use crate::walk::{Divisor, SmallDivisor};

/// The most bytes of values in a batch.
pub const BATCH_BYTES: usize = 64;

/// The most values of `T` in a batch.
const fn batch_len<T>() -> usize {
    BATCH_BYTES / size_of::<T>()
}

/// What runs along a line.
trait Scanner {
    /// What the expression gives, and is handed back.
    type Value: Word + Pod;
    /// What is known of some of a line's values.
    type State: Pod;
    /// The most values that a loop takes at once. A long merge gains nothing from many.
    const UNROLLED: usize = if size_of::<Self::State>() > 8 {
        1
    } else {
        MAX_BATCH
    };

    /// The state of no values.
    fn start() -> Self::State;
    /// The state of one value.
    fn lift(value: Self::Value) -> Self::State;
    /// The state of the values of both. Their order matters only to the rounding.
    fn merge(first: Self::State, second: Self::State) -> Self::State;
    /// The result for the values of `state`.
    fn finish(state: Self::State) -> Self::Value;
}

/// How the threads reach the elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// A thread owns a line. The first dimension runs along it, and the second numbers the lines.
    Lines,
    /// A tile is a part of the only column. There is one dimension, in row-major order.
    Column,
    /// A tile has whole rows, and so is a stretch of that one dimension too.
    Rows,
    /// A tile has a power of two of the columns. The dimensions are the columns and the rows.
    Rectangles,
}

impl Path {
    /// The skeleton's `variant`, for tiles in which a thread scans `depth` rows.
    pub const fn variant(self, depth: u32) -> u32 {
        depth << 2 | self as u32
    }

    /// The path and the depth that gave `variant`.
    #[inline]
    const fn of(variant: u32) -> (Self, u32) {
        let path = match variant & 3 {
            0 => Self::Lines,
            1 => Self::Column,
            2 => Self::Rows,
            _ => Self::Rectangles,
        };
        (path, variant >> 2)
    }
}

/// The parameters of a scan.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scan {
    /// The elements in a line.
    pub length: Divisor,
    /// The rows of the matrix. For [`Path::Lines`], they are those of one line.
    pub rows: u64,
    /// The columns of the matrix. For [`Path::Lines`], each is one line.
    pub columns: u64,
    /// The rows of a tile. Unless it holds whole lines, they are the lanes times the depth.
    pub tile_rows: Divisor,
    /// The columns of a tile.
    pub tile_columns: SmallDivisor,
    /// The tiles across the matrix.
    pub tiles_across: SmallDivisor,
    /// The threads that share a column of a tile.
    pub lanes: SmallDivisor,
    /// The elements in a line, or any number above a tile's rows if it has more.
    pub short_length: SmallDivisor,
    /// Where tiles leave their states for those below.
    pub tree: Tree,
}

/// Walks down this thread's line, a batch at a time. Neighbouring threads have neighbouring lines.
///
/// # Safety
/// The [plan's guarantee](self) holds for [`Path::Lines`], with vectors of one element.
#[inline]
unsafe fn scan_line<S: Scanner>(p: &Scan, expression: &mut Expression) {
    let (line, vectors) = (thread::index_1d(), expression.settings.vectors);
    let (mut state, mut position) = (S::start(), 0);
    while line < p.columns && position < p.rows {
        let batch = Batch {
            positions: [position, line, 0],
            vectors: (p.rows - position).min(vectors.into()) as u32,
            spacing: 1,
        };
        // SAFETY: the batch ends with the line, which exists.
        unsafe { expression.run::<{ hole::READ }>(batch) };
        let mut ports = expression.holes.ports();
        for i in 0..batch_len::<S::Value>() {
            if (i as u32) < vectors {
                state = S::merge(state, S::lift(ports.get(port::RESULTS + i)));
                ports.set(port::RESULTS + i, S::finish(state));
            }
        }
        // SAFETY: it is the same batch, of a line that no other thread has.
        unsafe { expression.run::<{ hole::WRITE }>(batch) };
        position += u64::from(vectors);
    }
}

/// # Safety
/// The [plan's guarantee](self) holds.
#[inline]
unsafe fn scan<S: Scanner>(p: &Scan) {
    // SAFETY: this is the skeleton's first step. Every thread takes the path that the plan is for.
    unsafe {
        let mut expression = Expression::of_kernel();
        match Path::of(expression.settings.variant) {
            (Path::Lines, _) => scan_line::<S>(p, &mut expression),
            (path, depth) => tiles::scan::<S>(p, &mut expression, path, depth),
        }
    }
}

/// A scanner's skeleton, and the sizes that its plan needs.
#[derive(Debug)]
pub struct Skeleton {
    /// The kernel.
    pub kernel: &'static Kernel<Scan>,
    /// The size of a value.
    pub value_bytes: u32,
    /// The size of a state.
    pub state_bytes: u32,
}

impl Skeleton {
    /// The dynamic shared memory for tiles in which a thread scans `depth` rows.
    pub const fn shared_bytes(&self, depth: u32) -> u32 {
        THREADS * (self.state_bytes + depth * self.value_bytes)
    }
}

macro_rules! skeletons {
    ($($(#[$doc:meta])* $name:ident: $scanner:ty = $kernel:ident;)*) => {
        warpkit_std::module! {
            /// The skeletons that scan.
            pub static MODULE: "scan", Arch::Sm75;
            $($kernel: Scan = scan::<$scanner>, Bounds::threads(THREADS).min_blocks(4);)*
        }
        $(
            $(#[$doc])*
            pub static $name: Skeleton = Skeleton {
                kernel: &$kernel,
                value_bytes: size_of::<<$scanner as Scanner>::Value>() as u32,
                state_bytes: size_of::<<$scanner as Scanner>::State>() as u32,
            };
        )*
    };
}

skeletons! {
    /// Sums of `f32`, which are kept in `f64`.
    SUM_F32: FloatSum<f32> = SCAN_SUM_F32;
    /// Sums of `f64`.
    SUM_F64: FloatSum<f64> = SCAN_SUM_F64;
    /// Products of `f64`.
    PRODUCT: Product = SCAN_PRODUCT;
    /// Sums of `i64`, which wrap.
    INTEGER_SUM: Wrapping<false> = SCAN_INTEGER_SUM;
    /// Products of `i64`, which wrap.
    INTEGER_PRODUCT: Wrapping<true> = SCAN_INTEGER_PRODUCT;
    /// The largest of 32-bit keys.
    LARGEST_32: Largest<u32> = SCAN_LARGEST_32;
    /// The largest of 64-bit keys.
    LARGEST_64: Largest<u64> = SCAN_LARGEST_64;
}
