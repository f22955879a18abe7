//! The third rung: a thread owns a rectangle of C, in registers.
//!
//! For each k it reads a few values of A and of B from shared memory and multiplies every pair, so
//! 6 vector loads feed up to 128 multiply-adds, and those set the speed. A warp's 4 by 8 threads
//! interleave their rectangles in strips of four, which lets each load be a broadcast with no bank
//! conflict. Two waits are hidden by working ahead: the next step of K is on its way from global
//! memory, and the next k's values from shared memory, while this one is multiplied.
//!
//! Two variants suit other shapes: `slices` for a small C, and `short` for a short K.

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
type Sums<W> = [Fragment<W>; MAX_STRIPS * STRIP];

/// This thread's fragments of A and B for one `k` of its slice of a stage.
#[inline]
unsafe fn read_fragments<W: Real>(
    shape: Shape,
    place: &Place,
    stage: SharedPtr<W>,
    k: u32,
) -> [Fragment<W>; 2] {
    [A, B].map(|side| {
        let operand = stage.offset(if side == A { 0 } else { shape.side(A) });
        let first =
            operand.offset((place.k + k) * shape.pitch() + place.warp[side] + place.lane[side]);
        let spacing = shape.warp_side(side) / shape.strips[side] as u32;
        let mut fragment = [[W::ZERO; STRIP]; MAX_STRIPS];
        for i in 0..shape.strips[side] {
            // SAFETY: an aligned strip within the stage, which the caller has synchronized.
            fragment[i] = unsafe { first.offset(i as u32 * spacing).read_array() };
        }
        fragment
    })
}

/// Adds the outer product of two fragments. Going back and forth lets every multiply-add reuse an
/// operand of the one before, which spares the register banks.
#[inline]
fn multiply<W: Real>(shape: Shape, sums: &mut Sums<W>, [a, b]: &[Fragment<W>; 2]) {
    let columns = shape.strips[B] * STRIP;
    for row in 0..shape.strips[A] * STRIP {
        for i in 0..columns {
            let column = if row % 2 == 0 { i } else { columns - 1 - i };
            let sum = &mut sums[row][column / STRIP][column % STRIP];
            *sum = a[row / STRIP][row % STRIP].fma(b[column / STRIP][column % STRIP], *sum);
        }
    }
}

#[inline]
unsafe fn blocked<T: Float, S: Blocking>(p: &Problem) {
    let (shape, depth) = (S::SHAPE, S::SHAPE.slice_depth());
    let tile = p.tile(thread::block_idx_x(), shape.side(A), shape.side(B));
    // SAFETY: the plan's guarantee. The stage being written is never the one being read, and a
    // barrier stands between each write and the reads on either side of it.
    unsafe {
        if p.fallback.is_planned() && !p.fallback.takes(&tile) {
            return;
        }
        let place = Place::new(shape);
        let mut loader = Loader::<T, S>::new(p, &tile);
        let mut stage = shared::dynamic::<T::Wide>();
        let mut spare = stage.offset(shape.stage());

        let first = loader.fetch();
        loader.put(stage, &first);
        thread::sync_threads();
        let mut fragments = read_fragments(shape, &place, stage, 0);
        let mut sums = [[[T::Wide::ZERO; STRIP]; MAX_STRIPS]; MAX_STRIPS * STRIP];

        for _ in 0..tile.k_length.div_ceil(shape.depth.into()) {
            let next_step = loader.fetch();
            for k in 0..depth {
                if k + 1 == depth {
                    loader.put(spare, &next_step);
                    thread::sync_threads();
                    core::mem::swap(&mut stage, &mut spare);
                }
                let next_fragments = read_fragments(shape, &place, stage, (k + 1) % depth);
                multiply(shape, &mut sums, &fragments);
                fragments = next_fragments;
            }
        }
        thread::sync_threads();
        if add_slices(shape, &mut sums) {
            store::<T>(shape, p, &sums);
        }
    }
}

macro_rules! shapes {
    ($($name:ident = $strips:expr, $warps:expr, $slices:expr, $depth:expr, $resident:expr;)*) => {$(
        struct $name;
        impl Blocking for $name {
            const SHAPE: Shape = Shape { strips: $strips, warps: $warps, slices: $slices, depth: $depth, resident: $resident };
        }
    )*};
}

// Strips, warps, slices, depth and resident blocks.
shapes! {
    Tile128x256 = [4, 2], [2, 4], 1, 8, 1;
    Tile128x128 = [4, 2], [2, 2], 1, 8, 2;
    Tile128x64 = [2, 1], [4, 2], 1, 16, 2;
    Tile64x64 = [2, 2], [2, 1], 1, 16, 4;
    Tile64x32 = [2, 1], [2, 1], 1, 8, 4;
    Tile128x32 = [2, 1], [4, 1], 1, 16, 3;
    Tile32x128 = [2, 1], [1, 4], 1, 16, 3;
    Sliced128x64 = [2, 2], [4, 1], 2, 32, 1;
    Sliced64x64 = [2, 2], [2, 1], 4, 64, 1;
    Sliced32x64 = [2, 2], [1, 1], 8, 64, 1;
    Short128x64 = [2, 2], [4, 1], 1, 64, 4;
    Short64x128 = [4, 1], [1, 4], 1, 64, 4;
    Short128x32 = [2, 1], [4, 1], 1, 64, 4;
}

macro_rules! kernels_for {
    ($module:ident, $name:literal, $function:ident, $stages:literal, $T:ty: $($kernel:ident $shape:ident),*) => {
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
                rows: $shape::SHAPE.side(A),
                columns: $shape::SHAPE.side(B),
                depth: $shape::SHAPE.depth,
            }),*];
        }
    };
}
kernels_for!(large_f32, "blocked_f32_large", blocked, 2, f32: BLOCKED_128X256 Tile128x256, BLOCKED_128X128 Tile128x128);
kernels_for!(small_f32, "blocked_f32_small", blocked, 2, f32:
    BLOCKED_64X64 Tile64x64, BLOCKED_128X32 Tile128x32, BLOCKED_32X128 Tile32x128);
kernels_for!(sliced_f32, "blocked_f32_sliced", blocked, 2, f32:
    SLICED_128X64 Sliced128x64, SLICED_64X64 Sliced64x64, SLICED_32X64 Sliced32x64);
kernels_for!(small_f16, "blocked_f16", blocked, 2, half::f16: BLOCKED_128X64 Tile128x64);
kernels_for!(small_bf16, "blocked_bf16", blocked, 2, half::bf16: BLOCKED_128X64 Tile128x64);
kernels_for!(small_f64, "blocked_f64", blocked, 2, f64: BLOCKED_64X32 Tile64x32);
kernels_for!(short_f32, "blocked_f32_short", short, 1, f32:
    SHORT_128X64 Short128x64, SHORT_64X128 Short64x128, SHORT_128X32 Short128x32);
