//! The third rung: a block owns a tile of C, and a thread a rectangle of it, in registers.
//!
//! For each k a thread reads a *fragment* of A and of B from shared memory and multiplies every pair
//! of their values, so 6 vector loads feed up to 128 multiply-adds, and those set the speed. A warp's
//! 4 by 8 threads interleave their rectangles in *strips* of four rows or columns, which lets each
//! load be a broadcast with no bank conflict. Both loads are double-buffered: the next step of K is
//! on its way from global memory, and the next k's fragments from shared memory, while this one is
//! multiplied.
//!
//! Two variants suit other shapes: `slices` for a small C, and `short` for a short K.
//!
//! The plan also guarantees a block for each work item.

mod loader;
mod shape;
mod short;
mod slices;
mod store;

use loader::Loader;
use shape::{Blocking, LANES_ACROSS, MAX_STRIPS, Place, STRIP, Shape};
use short::short;
use slices::add_slices;
use store::store;
use warpkit_std::{Arch, SharedPtr, shared, thread};

use super::{A, B, Problem, TiledKernel};
use crate::number::{Float, Real};

/// A thread's values of one operand for one k.
type Fragment<W> = [[W; STRIP]; MAX_STRIPS];
/// A thread's rectangle of C: for each row, a fragment.
type Accumulators<W> = [Fragment<W>; MAX_STRIPS * STRIP];

/// This thread's fragments of A and B for one `k` of its slice of a stage.
///
/// # Safety
/// `k` is within the slice, and a barrier has passed since the stage was last written.
#[inline]
unsafe fn read_fragments<W: Real>(
    shape: Shape,
    place: &Place,
    stage: SharedPtr<W>,
    k: u32,
) -> [Fragment<W>; 2] {
    [A, B].map(|operand| {
        let start = stage.offset(if operand == A { 0 } else { shape.tile_lines(A) });
        let first =
            start.offset((place.k + k) * shape.pitch() + place.warp[operand] + place.lane[operand]);
        let spacing = shape.warp_lines(operand) / shape.strips[operand] as u32;
        let mut fragment = [[W::ZERO; STRIP]; MAX_STRIPS];
        for i in 0..shape.strips[operand] {
            // SAFETY: `Place` gives aligned strips within the tile, and the caller ensures that row
            // `k` of the stage is written.
            fragment[i] = unsafe { first.offset(i as u32 * spacing).read_array() };
        }
        fragment
    })
}

/// Adds the outer product of two fragments. Odd rows run backwards, so that every multiply-add
/// shares a register with the one before, which avoids register bank conflicts.
#[inline]
fn multiply<W: Real>(shape: Shape, acc: &mut Accumulators<W>, [a, b]: &[Fragment<W>; 2]) {
    let columns = shape.strips[B] * STRIP;
    for row in 0..shape.strips[A] * STRIP {
        for i in 0..columns {
            let column = if row % 2 == 0 { i } else { columns - 1 - i };
            let sum = &mut acc[row][column / STRIP][column % STRIP];
            *sum = a[row / STRIP][row % STRIP].fma(b[column / STRIP][column % STRIP], *sum);
        }
    }
}

/// # Safety
/// The plan's guarantees hold: see [`matmul`](super) and this module's header.
#[inline]
unsafe fn blocked<T: Float, S: Blocking>(p: &Problem) {
    let (shape, depth) = (S::SHAPE, S::SHAPE.slice_depth());
    let tile = p.tile(
        thread::block_idx_x(),
        shape.tile_lines(A),
        shape.tile_lines(B),
    );
    // SAFETY: the plan gives this block a tile that starts within C and is its own, with operands
    // within their arrays. The stage being written is never the one being read, and a barrier
    // stands between each write and the reads on either side of it.
    unsafe {
        // In an emulated product, only the marked tiles are left to this kernel.
        if p.fallback.is_planned() && !p.fallback.takes(&tile) {
            return;
        }
        let place = Place::new(shape);
        let mut loader = Loader::<T, S>::new(p, &tile);
        let mut stage = shared::dynamic::<T::Wide>();
        let mut spare = stage.offset(shape.stage());

        // Prologue: load the first step, and read its first fragments.
        let first = loader.fetch();
        loader.put(stage, &first);
        thread::sync_threads();
        let mut fragments = read_fragments(shape, &place, stage, 0);
        let mut acc = [[[T::Wide::ZERO; STRIP]; MAX_STRIPS]; MAX_STRIPS * STRIP];

        // Main loop: fetch the next step, multiply this one, and swap stages before its last k.
        while loader.has_step() {
            let next_step = loader.fetch();
            for k in 0..depth {
                if k + 1 == depth {
                    loader.put(spare, &next_step);
                    thread::sync_threads();
                    core::mem::swap(&mut stage, &mut spare);
                }
                let next_fragments = read_fragments(shape, &place, stage, (k + 1) % depth);
                multiply(shape, &mut acc, &fragments);
                fragments = next_fragments;
            }
        }

        // Epilogue, which reuses the stages' memory.
        thread::sync_threads();
        if add_slices(shape, &mut acc) {
            store::<T>(shape, p, &acc);
        }
    }
}

/// Makes a type of each [`Shape`], named for the rows and columns of a block's tile.
macro_rules! shapes {
    ($($name:ident {
        thread_rows: $rows:literal, thread_columns: $columns:literal,
        warps_down: $down:literal, warps_across: $across:literal,
        slices: $slices:literal, depth: $depth:literal, blocks_per_sm: $blocks:literal
    })*) => {$(
        struct $name;
        impl Blocking for $name {
            const SHAPE: Shape = Shape {
                strips: [$rows / STRIP, $columns / STRIP],
                warps: [$down, $across],
                slices: $slices,
                depth: $depth,
                blocks_per_sm: $blocks,
            };
        }
    )*};
}

shapes! {
    Tile128x256 { thread_rows: 16, thread_columns: 8, warps_down: 2, warps_across: 4, slices: 1, depth: 8, blocks_per_sm: 1 }
    Tile128x128 { thread_rows: 16, thread_columns: 8, warps_down: 2, warps_across: 2, slices: 1, depth: 8, blocks_per_sm: 2 }
    Tile128x64 { thread_rows: 8, thread_columns: 4, warps_down: 4, warps_across: 2, slices: 1, depth: 16, blocks_per_sm: 2 }
    Tile64x64 { thread_rows: 8, thread_columns: 8, warps_down: 2, warps_across: 1, slices: 1, depth: 16, blocks_per_sm: 4 }
    Tile64x32 { thread_rows: 8, thread_columns: 4, warps_down: 2, warps_across: 1, slices: 1, depth: 8, blocks_per_sm: 4 }
    Tile128x32 { thread_rows: 8, thread_columns: 4, warps_down: 4, warps_across: 1, slices: 1, depth: 16, blocks_per_sm: 3 }
    Tile32x128 { thread_rows: 8, thread_columns: 4, warps_down: 1, warps_across: 4, slices: 1, depth: 16, blocks_per_sm: 3 }
    Sliced128x64 { thread_rows: 8, thread_columns: 8, warps_down: 4, warps_across: 1, slices: 2, depth: 32, blocks_per_sm: 1 }
    Sliced64x64 { thread_rows: 8, thread_columns: 8, warps_down: 2, warps_across: 1, slices: 4, depth: 64, blocks_per_sm: 1 }
    Sliced32x64 { thread_rows: 8, thread_columns: 8, warps_down: 1, warps_across: 1, slices: 8, depth: 64, blocks_per_sm: 1 }
    Short128x64 { thread_rows: 8, thread_columns: 8, warps_down: 4, warps_across: 1, slices: 1, depth: 64, blocks_per_sm: 4 }
    Short64x128 { thread_rows: 16, thread_columns: 4, warps_down: 1, warps_across: 4, slices: 1, depth: 64, blocks_per_sm: 4 }
    Short128x32 { thread_rows: 8, thread_columns: 4, warps_down: 4, warps_across: 1, slices: 1, depth: 64, blocks_per_sm: 4 }
}

macro_rules! kernels_for {
    ($module:ident, $name:literal, $function:ident<$T:ty>, stages: $stages:literal; $($kernel:ident $shape:ident),*) => {
        #[doc = concat!("The `", $name, "` module.")]
        pub mod $module {
            use super::*;

            warpkit_std::module! {
                /// Register-blocked products.
                pub static MODULE: $name, Arch::Sm75;
                $($kernel: Problem = $function::<$T, $shape>, $shape::SHAPE.bounds::<<$T as Float>::Wide>($stages);)*
            }

            /// The module's kernels.
            pub static KERNELS: &[TiledKernel] = &[$(TiledKernel {
                kernel: &$kernel,
                rows: $shape::SHAPE.tile_lines(A),
                columns: $shape::SHAPE.tile_lines(B),
                depth: $shape::SHAPE.depth,
            }),*];
        }
    };
}
kernels_for!(large_f32, "blocked_f32_large", blocked<f32>, stages: 2; BLOCKED_128X256 Tile128x256, BLOCKED_128X128 Tile128x128);
kernels_for!(small_f32, "blocked_f32_small", blocked<f32>, stages: 2;
    BLOCKED_64X64 Tile64x64, BLOCKED_128X32 Tile128x32, BLOCKED_32X128 Tile32x128);
kernels_for!(sliced_f32, "blocked_f32_sliced", blocked<f32>, stages: 2;
    SLICED_128X64 Sliced128x64, SLICED_64X64 Sliced64x64, SLICED_32X64 Sliced32x64);
kernels_for!(small_f16, "blocked_f16", blocked<half::f16>, stages: 2; BLOCKED_128X64 Tile128x64);
kernels_for!(small_bf16, "blocked_bf16", blocked<half::bf16>, stages: 2; BLOCKED_128X64 Tile128x64);
kernels_for!(small_f64, "blocked_f64", blocked<f64>, stages: 2; BLOCKED_64X32 Tile64x32);
kernels_for!(short_f32, "blocked_f32_short", short<f32>, stages: 1;
    SHORT_128X64 Short128x64, SHORT_64X128 Short64x128, SHORT_128X32 Short128x32);
