//! Batches of small matrices, which would leave most of a block's tile empty.
//!
//! A warp owns a square tile of C, usually a whole matrix, and a lane a rectangle of it in registers,
//! as in [`blocked`](super::blocked). Each value is used only 16 or 32 times, so memory sets the speed.
//! A warp loads a square of each operand with every load in flight, and the multiprocessor's other
//! warps multiply meanwhile. Warps share nothing, so none waits at a barrier for another's loads.
//!
//! The plan also guarantees a warp for each tile of each split.

use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Arch, Bounds, GlobalPtr, SharedPtr, hint, shared, thread};

use super::problem::WorkItem;
use super::store::{SLAB_ROWS, Slab};
use super::{A, B, Problem, TiledKernel};
use crate::number::{Float, Real};
use crate::vector::read_elements;

/// The warps of a block, and so its tiles.
pub const WARPS: u32 = 4;
/// The neighbouring rows that a lane has in each slab.
const STRIP: usize = 4;
const LANES_ACROSS: u32 = 8;
/// The most slabs in a tile, and the most values that a lane loads of an operand.
const MAX_SLABS: usize = 2;
const MAX_BATCH: usize = 32;
/// The values of K in a round of the inner loop.
const UNROLL: u32 = 4;

/// The values of one k in shared memory. The padding spreads strips at different k over the banks.
const fn pitch(side: u32) -> u32 {
    side + STRIP as u32
}

/// The values of one operand in a warp's shared memory.
const fn square(side: u32) -> u32 {
    side * pitch(side)
}

const fn bounds<W>(side: u32, blocks_per_sm: u32) -> Bounds {
    Bounds::threads(WARPS * WARP_SIZE)
        .min_blocks(blocks_per_sm)
        .shared_bytes(WARPS * 2 * square(side) * size_of::<W>() as u32)
}

/// Widens a value here. The compiler would do it under the condition of its load, and run out of
/// predicates after a few loads in flight.
#[inline]
fn widen_late<T: Float>(value: T) -> T::Wide {
    match bytemuck::try_cast::<T, u16>(value) {
        Ok(bits) => bytemuck::cast::<u16, T>(hint::opaque(bits.into()) as u16).widen(),
        Err(_) => value.widen(),
    }
}

/// A lane's share of loading an operand. Neighbouring lanes take neighbours on its fast axis, and
/// each takes a run of the slow axis.
struct Loader<T> {
    side: u32,
    k_major: bool,
    /// Its first value of the next step, and that value's line and k.
    source: GlobalPtr<T>,
    line: u32,
    k: u32,
    /// The lines from its first to the edge.
    lines: u32,
    /// The elements between the values of its run, and between two steps.
    run_step: i64,
    k_step: i64,
}

impl<T: Float> Loader<T> {
    #[inline]
    fn new(p: &Problem, tile: &WorkItem, operand: usize, side: u32) -> Self {
        let (matrix, first, lines) = p.lines(tile, operand);
        let (k_major, lane) = (matrix.is_row_major(), warp::lane_id());
        let (fast, slow) = (lane % side, lane / side * Self::run(side) as u32);
        let (line, k, run_step) = match k_major {
            true => (slow, fast, matrix.row_step),
            false => (fast, slow, matrix.column_step),
        };
        Self {
            side,
            k_major,
            source: matrix.at(
                tile.offsets[operand],
                first + u64::from(line),
                tile.k_start + u64::from(k),
            ),
            line,
            k,
            lines: (lines.min(side.into()) as u32).saturating_sub(line),
            run_step,
            k_step: matrix.column_step * i64::from(side),
        }
    }

    const fn run(side: u32) -> usize {
        (side * side / WARP_SIZE) as usize
    }

    /// Its values of the next step, with zeros beyond the edges.
    ///
    /// # Safety
    /// The operand lies within its array, and has `depth` more values of K.
    #[inline]
    unsafe fn fetch(&mut self, depth: u32) -> [T; MAX_BATCH] {
        let depth = depth.saturating_sub(self.k);
        let (fast, slow) = match self.k_major {
            true => (depth, self.lines),
            false => (self.lines, depth),
        };
        let length = hint::opaque(if fast > 0 { slow } else { 0 }) as usize;
        let first = self.source;
        self.source = first.offset(self.k_step);
        // SAFETY: `length` cuts the run to the lines and to `depth`, which the caller ensures exist.
        unsafe { read_elements(first, self.run_step, length.min(Self::run(self.side))) }
    }

    /// # Safety
    /// No lane is reading `square`, which is the warp's own.
    #[inline]
    unsafe fn put(&self, square: SharedPtr<T::Wide>, values: &[T; MAX_BATCH]) {
        let (pitch, run) = (pitch(self.side), Self::run(self.side));
        let first = square.offset(self.k * pitch + self.line);
        // SAFETY: the lanes' runs cover the square once, and the caller ensures that none reads it.
        unsafe {
            if self.k_major {
                for i in (0..run / STRIP).map(|strip| strip * STRIP) {
                    let strip = core::array::from_fn(|j| widen_late(values[i + j]));
                    first.offset(i as u32).write_array::<STRIP>(strip);
                }
            } else {
                for i in 0..run {
                    first.offset(i as u32 * pitch).write(widen_late(values[i]));
                }
            }
        }
    }
}

/// A lane has `COLUMNS` columns, so a tile's side is eight times that.
///
/// # Safety
/// The plan's guarantees hold: see [`matmul`](super) and this module's header.
#[inline]
unsafe fn small<T: Float, const COLUMNS: usize>(p: &Problem) {
    let side = LANES_ACROSS * COLUMNS as u32;
    let slabs = (side / SLAB_ROWS) as usize;
    let (warp, lane) = (thread::thread_idx_x() / WARP_SIZE, warp::lane_id());
    let index = thread::block_idx_x() * WARPS + warp;
    if index >= p.splits.items() {
        return;
    }
    let tile = p.tile(index, side, side);
    let memory = shared::dynamic::<T::Wide>().offset(warp * 2 * square(side));
    let squares = [memory, memory.offset(square(side))];
    // Neighbouring lanes share columns, and each pair of them rows, so that reads are broadcasts.
    let row = (lane / 16 * 2 + lane % 2) * STRIP as u32;
    let column = lane / 2 % LANES_ACROSS * COLUMNS as u32;
    let mut acc = [[[T::Wide::ZERO; COLUMNS]; STRIP]; MAX_SLABS];

    // SAFETY: the plan gives this warp a tile that starts within C and is its own, with operands
    // within their arrays. The shared memory is the warp's own, and it synchronizes between filling
    // that and reading it. The lanes' rectangles fill each slab once.
    unsafe {
        let mut loaders = [A, B].map(|operand| Loader::<T>::new(p, &tile, operand, side));
        let mut k_left = tile.k_length;
        while k_left > 0 {
            let depth = k_left.min(side.into()) as u32;
            k_left -= u64::from(depth);
            let (a, b) = (loaders[A].fetch(depth), loaders[B].fetch(depth));
            loaders[A].put(squares[A], &a);
            loaders[B].put(squares[B], &b);
            warp::sync_warp();

            // Zeros fill the last round.
            for round in 0..hint::opaque(depth.div_ceil(UNROLL)) {
                for k in 0..UNROLL {
                    let start = (round * UNROLL + k) * pitch(side);
                    let b: [_; COLUMNS] = squares[B].offset(start + column).read_array();
                    for slab in 0..slabs {
                        let first = squares[A].offset(start + slab as u32 * SLAB_ROWS + row);
                        let a: [_; STRIP] = first.read_array();
                        for i in 0..STRIP {
                            acc[slab][i] =
                                core::array::from_fn(|j| a[i].fma(b[j], acc[slab][i][j]));
                        }
                    }
                }
            }
            warp::sync_warp();
        }

        let slab = Slab::new(memory.cast(), side);
        let fill = |index: usize| {
            for i in 0..STRIP {
                slab.put(row + i as u32, column, acc[index][i]);
            }
        };
        slab.store::<T>(p, &tile, slabs, |index| [index * SLAB_ROWS, 0], fill);
    }
}

macro_rules! kernels_for {
    ($module:ident, $name:literal, $T:ty; $($kernel:ident { side: $side:literal, blocks_per_sm: $blocks:literal }),*) => {
        #[doc = concat!("The `", $name, "` module.")]
        pub mod $module {
            use super::*;

            warpkit_std::module! {
                /// Products of small matrices.
                pub static MODULE: $name, Arch::Sm75;
                $($kernel: Problem = small::<$T, { $side / LANES_ACROSS as usize }>, bounds::<<$T as Float>::Wide>($side, $blocks);)*
            }

            /// The module's kernels, from the smallest tile up. A tile is a warp's.
            pub static KERNELS: &[TiledKernel] = &[$(TiledKernel {
                kernel: &$kernel,
                rows: $side,
                columns: $side,
                depth: $side,
            }),*];
        }
    };
}
kernels_for!(for_f32, "small_f32", f32;
    SMALL_16 { side: 16, blocks_per_sm: 7 }, SMALL_32 { side: 32, blocks_per_sm: 4 });
// Tensor cores take the larger matrices of the other types.
kernels_for!(for_f16, "small_f16", half::f16; SMALL_16 { side: 16, blocks_per_sm: 6 });
kernels_for!(for_bf16, "small_bf16", half::bf16; SMALL_16 { side: 16, blocks_per_sm: 6 });
kernels_for!(for_f64, "small_f64", f64; SMALL_16 { side: 16, blocks_per_sm: 4 });
