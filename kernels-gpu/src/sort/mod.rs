//! Skeletons that put each line in order, or find its first few elements in that order.
//!
//! The first dimension runs along a line, and the second numbers the lines. An element travels as
//! its stored bits, a *word*, and a pasted fragment gives its [`key`] wherever that is needed. So
//! every bit of it survives, and one kernel serves all the types that fit a register.
//!
//! | Technique | For |
//! |---|---|
//! | [`network`] | lines that a block holds in registers |
//! | [`radix`] | longer lines, and many of their first elements |
//! | [`top`] | a few of the first elements of longer lines |
//!
//! Ties keep their order in each. The plan guarantees what [`fusion`](crate::fusion) asks, vectors
//! of one element, and that the arrays of a [`Job`] are dense, apart, and as its fields say.

pub mod key;
pub mod network;
pub mod radix;
pub mod top;

use core::marker::PhantomData;
use core::ops::{BitXor, Shr};

use bytemuck::Pod;
use warpkit_std::paste::Word;
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Arch, Bounds, GlobalPtr, Kernel, thread};

use crate::fusion::{Batch, Expression, hole, port};

/// The values that a skeleton hands to the hole that gives keys.
pub mod given {
    /// The element's word.
    pub const WORD: usize = 0;
    /// In a radix pass, the bits of a key below the pass's byte.
    pub const SHIFT: usize = 1;
    /// In a radix selection, the key of the line's pivot.
    pub const PIVOT: usize = 2;
}

/// A register that holds a word or a key: `u32` or `u64`.
pub trait Bits: Word + Pod + Ord + BitXor<Output = Self> + Shr<u32, Output = Self> {
    /// The key that comes last.
    const LAST: Self;
}

impl Bits for u32 {
    const LAST: Self = Self::MAX;
}

impl Bits for u64 {
    const LAST: Self = Self::MAX;
}

/// The lines of one launch, and where its results go.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Job {
    /// The elements in a line: at least one.
    pub length: u64,
    /// The number of lines: at least one.
    pub lines: u64,
    /// How many of each line's first elements are written: from one to all.
    pub kept: u64,
    /// For each element, the index that it had before an earlier launch moved it.
    pub origins: GlobalPtr<()>,
    /// Gets the words of the elements that are kept.
    pub values: GlobalPtr<()>,
    /// Gets their origins, or without those, their positions in the line.
    pub indices: GlobalPtr<()>,
}

/// The bytes in an element of each array of a [`Job`], or 0 for one that it lacks.
///
/// They are a skeleton's `variant`, so the assembler keeps only the accesses that they call for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    /// 0, 4 or 8.
    pub origins: u8,
    /// 0, or the size of the elements.
    pub values: u8,
    /// 0, 4 or 8.
    pub indices: u8,
}

impl Sizes {
    /// The variant with these sizes and `choice`, whose meaning is the skeleton's own.
    pub const fn variant(self, choice: u8) -> u32 {
        u32::from_le_bytes([self.origins, self.values, self.indices, choice])
    }
}

/// A dense array of unsigned integers, whose size is fixed when the kernel is put together.
///
/// Each size is a bit of its own, which keeps the compiler from making a jump table of them.
#[derive(Clone, Copy)]
struct Column {
    first: GlobalPtr<u8>,
    size: u32,
}

impl Column {
    #[inline]
    fn exists(self) -> bool {
        self.size != 0
    }

    /// The same array from element `start` on.
    #[inline]
    fn from(self, start: u64) -> Self {
        let first = self
            .first
            .offset(start.wrapping_mul(self.size.into()) as i64);
        Self { first, ..self }
    }

    /// # Safety
    /// The array has 4 or 8 bytes an element, and element `at`, which nothing writes.
    #[inline]
    unsafe fn read_index(self, at: i64) -> u64 {
        // SAFETY: the caller ensures that the element exists, with one of these sizes.
        unsafe {
            match self.size & 4 {
                0 => self.first.cast::<u64>().offset(at).read(),
                _ => self.first.cast::<u32>().offset(at).read().into(),
            }
        }
    }

    /// # Safety
    /// The array has 4 or 8 bytes an element, and element `at`, which is this thread's own.
    #[inline]
    unsafe fn write_index(self, at: i64, index: u64) {
        // SAFETY: the caller ensures that the element exists, with one of these sizes.
        unsafe {
            match self.size & 4 {
                0 => self.first.cast().offset(at).write(index),
                _ => self.first.cast().offset(at).write(index as u32),
            }
        }
    }

    /// # Safety
    /// The array's elements are words of `W`, and it has element `at`, which is this thread's own.
    #[inline]
    unsafe fn write_word<W: Bits>(self, at: i64, word: W) {
        // SAFETY: the caller ensures that the element exists, and has the size that is tested.
        unsafe {
            if W::IS_WIDE || self.size & 4 != 0 {
                self.first.cast().offset(at).write(word);
            } else if self.size & 2 != 0 {
                self.first.cast().offset(at).write(word.to_word() as u16);
            } else {
                self.first.offset(at).write(word.to_word() as u8);
            }
        }
    }
}

/// The warp's number in its block. After a shuffle the assembler knows that the lanes agree on it,
/// and so adds no path for a warp that has come apart.
#[inline]
fn own_warp() -> u32 {
    warp::warp_shuffle_idx(thread::thread_idx_x() / WARP_SIZE, 0)
}

/// A skeleton's access to its job.
struct Sorter<'a, W> {
    job: &'a Job,
    expression: Expression,
    word: PhantomData<W>,
    choice: u8,
    origins: Column,
    values: Column,
    indices: Column,
}

impl<'a, W: Bits> Sorter<'a, W> {
    /// # Safety
    /// This is the first thing that a skeleton's thread does, under the [plan's guarantee](self).
    #[inline]
    unsafe fn of_kernel(job: &'a Job) -> Self {
        // SAFETY: the caller is a skeleton that has just started.
        let expression = unsafe { Expression::of_kernel() };
        let variant = expression.settings.variant;
        let column = |first: GlobalPtr<()>, byte: u32| Column {
            first: first.cast(),
            size: variant >> (8 * byte) & 0xff,
        };
        Self {
            job,
            expression,
            word: PhantomData,
            choice: (variant >> 24) as u8,
            origins: column(job.origins, 0),
            values: column(job.values, 1),
            indices: column(job.indices, 2),
        }
    }

    /// The first `count` words of `line` that are `spacing` apart from `first` on, and then ones
    /// that mean nothing.
    ///
    /// # Safety
    /// The line exists and has those elements, and `count` is at most the batch.
    #[inline]
    unsafe fn read<const N: usize>(
        &mut self,
        [line, first]: [u64; 2],
        spacing: u32,
        count: u32,
    ) -> [W; N] {
        // With none to read it reads the line's first, so that no branch has to wait for the loads.
        let batch = Batch {
            positions: [if count == 0 { 0 } else { first }, line, 0],
            vectors: count.max(1),
            spacing,
        };
        // SAFETY: the caller ensures that the elements exist, and no line is empty.
        unsafe { self.expression.run::<{ hole::READ }>(batch) };
        let ports = self.expression.holes.ports();
        core::array::from_fn(|i| ports.get(port::RESULTS + i))
    }

    /// What the host has pasted to order `word` by: its key in the direction that is wanted, or
    /// for a radix pass, a digit of that.
    #[inline]
    fn key<Key: Word>(&mut self, word: W) -> Key {
        let holes = &mut self.expression.holes;
        holes.ports().set(port::GIVEN + given::WORD, word);
        // SAFETY: this hole touches no array.
        unsafe { holes.run::<{ hole::APPLY }>() };
        holes.ports().get(port::RESULTS)
    }

    /// Writes the element at `position` of `line`, which has `word`, as result number `at`.
    ///
    /// # Safety
    /// The element and the result exist, and the result is this thread's own.
    #[inline]
    unsafe fn write(&self, at: u64, word: W, [line, position]: [u64; 2]) {
        // SAFETY: the caller ensures that both exist, in the arrays that the job has.
        unsafe {
            if self.values.exists() {
                self.values.write_word(at as i64, word);
            }
            if self.indices.exists() {
                let element = (line * self.job.length + position) as i64;
                let index = match self.origins.exists() {
                    true => self.origins.read_index(element),
                    false => position,
                };
                self.indices.write_index(at as i64, index);
            }
        }
    }
}

/// The skeletons for words of one width.
#[derive(Debug)]
#[allow(missing_docs, reason = "each is the function of its name")]
pub struct Kernels {
    pub network: &'static Kernel<network::Network>,
    pub top: &'static Kernel<top::Top>,
    pub count: &'static Kernel<radix::Pass>,
    pub scatter: &'static Kernel<radix::Pass>,
}

/// The skeletons for elements of up to 32 bits.
pub static NARROW: Kernels = Kernels {
    network: &NETWORK_32,
    top: &TOP_32,
    count: &COUNT_32,
    scatter: &SCATTER_32,
};

/// The skeletons for elements of 64 bits.
pub static WIDE: Kernels = Kernels {
    network: &NETWORK_64,
    top: &TOP_64,
    count: &COUNT_64,
    scatter: &SCATTER_64,
};

warpkit_std::module! {
    /// The skeletons that sort.
    pub static MODULE: "sort", Arch::Sm75;
    NETWORK_32: network::Network = network::network::<u32>, Bounds::threads(network::THREADS);
    NETWORK_64: network::Network = network::network::<u64>, Bounds::threads(network::THREADS);
    TOP_32: top::Top = top::top::<u32>, top::bounds::<u32>();
    TOP_64: top::Top = top::top::<u64>, top::bounds::<u64>();
    COUNT_32: radix::Pass = radix::count::<u32>, Bounds::threads(512).min_blocks(2);
    COUNT_64: radix::Pass = radix::count::<u64>, Bounds::threads(512).min_blocks(2);
    SCATTER_32: radix::Pass = radix::scatter::<u32, 12>, Bounds::threads(384).min_blocks(2);
    SCATTER_64: radix::Pass = radix::scatter::<u64, 8>, Bounds::threads(256).min_blocks(3);
    PLACE: radix::Pass = radix::place, Bounds::threads(radix::DIGITS);
    REFINE: radix::Pass = radix::refine, Bounds::threads(radix::DIGITS);
}
