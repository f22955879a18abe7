//! The parts that the host pastes together, to run a whole expression as one kernel.
//!
//! Fusing saves the trips through memory between an expression's steps, which are nearly all of
//! their time. A skeleton, from [`map`] or [`reduce`](crate::reduce), shares the elements among the
//! threads. Its holes take fragments: [`memory`] finds, loads and stores elements, and
//! [`operations`] and [`cast`] compute with them.
//!
//! A skeleton knows nothing of arrays. It sees up to three *dimensions*, each of which numbers the
//! positions of some axes, and asks a hole for a *batch*: a few vectors, a fixed spacing apart
//! along one dimension. A vector's elements are neighbours along the first dimension.
//!
//! The plan guarantees that every position within the dimensions is within every array, and that
//! an input either is the output, element for element, or does not overlap it.

mod arithmetic;
pub mod cast;
pub mod map;
pub mod memory;
pub mod operations;
mod order;
mod random;

pub use order::Ordered;
use warpkit_std::Arch;
use warpkit_std::paste::{Holes, Word};

/// The dimensions that a skeleton can have.
pub const DIMENSIONS: usize = 3;

/// The most elements in a batch, unless the skeleton reaches them through a [`span`].
pub const MAX_BATCH: usize = 16;

/// The threads in a block of every skeleton.
pub const THREADS: u32 = 256;

/// The holes that a skeleton may have.
pub mod hole {
    /// Gives the [`Settings`](super::Settings), as constants that the assembler folds.
    pub const SETTINGS: usize = 0;
    /// Computes a batch and stores it.
    pub const WRITE: usize = 1;
    /// As [`WRITE`], for one element.
    pub const WRITE_ONE: usize = 2;
    /// Computes a batch and gives it, padded with zeros.
    pub const READ: usize = 3;
    /// As [`READ`], for one element.
    pub const READ_ONE: usize = 4;
    /// Gives the place of a group's result.
    pub const PLACE: usize = 5;
    /// Gives a function of the values that the skeleton hands over, and touches no array.
    pub const APPLY: usize = 6;
    /// How many there are.
    pub const COUNT: usize = 7;
}

/// The ports between a skeleton and its holes.
pub mod port {
    /// The batch's first position in each dimension.
    pub const POSITIONS: usize = 0;
    /// How many of the batch's vectors exist: at least one.
    pub const VECTORS: usize = POSITIONS + super::DIMENSIONS;
    /// The positions between the batch's vectors.
    pub const SPACING: usize = VECTORS + 1;
    /// Up to four values that the skeleton hands to the expression.
    pub const GIVEN: usize = SPACING + 1;
    /// What a hole gives, or is handed: a value for each element of the batch.
    pub const RESULTS: usize = GIVEN + 4;
}

const _: () = assert!(port::RESULTS + MAX_BATCH <= warpkit_std::paste::CARRIED);

/// The counts of values that a skeleton's [loops](Holes::repeat) go through. The first of the values
/// are in the ports for results, and only such loops reach the others.
pub mod span {
    /// The elements of a batch.
    pub const BATCH: usize = 0;
    /// As many of them as the plan says.
    pub const PART: usize = 1;
}

/// What is fixed when a kernel is put together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Settings {
    /// A vector has 2 to this power elements.
    pub width_shift: u32,
    /// The vectors in a batch.
    pub vectors: u32,
    /// A choice whose meaning is the skeleton's own.
    pub variant: u32,
}

impl Settings {
    /// The elements in a vector.
    #[inline]
    pub const fn width(self) -> u32 {
        1 << self.width_shift
    }

    /// The fields, in the order of their ports.
    pub const fn to_ports(self) -> [u32; 3] {
        [self.width_shift, self.vectors, self.variant]
    }

    /// How many of `length` elements make whole vectors.
    #[inline]
    pub const fn in_whole_vectors(self, length: u64) -> u64 {
        length >> self.width_shift << self.width_shift
    }
}

/// Where a batch lies.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    /// Its first position in each dimension.
    pub positions: [u64; DIMENSIONS],
    /// How many of its vectors exist.
    pub vectors: u32,
    /// The positions between its vectors.
    pub spacing: u32,
}

impl Batch {
    /// The batch of just the element at `positions`.
    #[inline]
    pub const fn single(positions: [u64; DIMENSIONS]) -> Self {
        Self {
            positions,
            vectors: 1,
            spacing: 1,
        }
    }
}

/// The expression that was pasted into the running skeleton.
pub struct Expression {
    pub(crate) holes: Holes,
    pub(crate) settings: Settings,
}

impl Expression {
    /// # Safety
    /// This is the first thing that a skeleton's thread does.
    #[inline]
    pub(crate) unsafe fn of_kernel() -> Self {
        // SAFETY: the caller is a skeleton that has just started, and this hole only sets ports.
        let mut holes = unsafe {
            let mut holes = Holes::of_kernel();
            holes.run::<{ hole::SETTINGS }>();
            holes
        };
        let ports = holes.ports();
        let settings = Settings {
            width_shift: ports.get(port::RESULTS),
            vectors: ports.get(port::RESULTS + 1),
            variant: ports.get(port::RESULTS + 2),
        };
        Self { holes, settings }
    }

    /// Hands the next hole a value for each element of its batch.
    #[inline]
    pub(crate) fn hand<T: Word, const N: usize>(&mut self, values: [T; N]) {
        let mut ports = self.holes.ports();
        for i in 0..N {
            ports.set(port::RESULTS + i, values[i]);
        }
    }

    /// Runs hole `HOLE` on `batch`.
    ///
    /// # Safety
    /// The vectors that exist lie within the dimensions, and start at multiples of their width. If
    /// the hole stores, no other thread has those elements.
    #[inline]
    pub(crate) unsafe fn run<const HOLE: usize>(&mut self, batch: Batch) {
        let mut ports = self.holes.ports();
        for dimension in 0..DIMENSIONS {
            ports.set(port::POSITIONS + dimension, batch.positions[dimension]);
        }
        ports.set(port::VECTORS, batch.vectors);
        ports.set(port::SPACING, u64::from(batch.spacing));
        // SAFETY: the caller ensures that the batch is within the dimensions, and the plan that
        // they are within the arrays.
        unsafe { self.holes.run::<HOLE>() }
    }

    /// Value number `i` of those that the last hole gave.
    #[inline]
    pub(crate) fn result<T: Word>(&mut self, i: usize) -> T {
        self.holes.ports().get(port::RESULTS + i)
    }

    /// The place of the result of the group that has `positions`.
    ///
    /// # Safety
    /// They are within the dimensions.
    #[inline]
    pub(crate) unsafe fn place(&mut self, positions: [u64; DIMENSIONS]) -> i64 {
        // SAFETY: the caller vouches for the positions, and this hole touches no array.
        unsafe { self.run::<{ hole::PLACE }>(Batch::single(positions)) };
        self.result(0)
    }
}

warpkit_std::module! {
    /// Every fragment, and the skeletons that map.
    pub static FRAGMENTS: "fragments", Arch::Sm75;
    MAP: map::Flat = map::flat, map::BOUNDS;
    MAP_TILES: map::Tiles = map::tiles, map::BOUNDS;
}
