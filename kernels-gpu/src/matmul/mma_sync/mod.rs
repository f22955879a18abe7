//! The fourth rung: tensor cores, through `mma.sync` (sm_80 and later).
//!
//! One instruction has a warp multiply a 16 by 8 piece of C, from fragments in registers. A warp
//! owns 64 by 32 of the block's tile, and `cp.async` fills a ring of stages without passing through
//! registers.
//!
//! A sum does not care in which order K is taken, so long as A and B agree. So a lane takes 16
//! bytes of a line as its share of the fragments, whatever the type, and one kernel serves them all.
//!
//! The plan also guarantees that the rows of A and the columns of B are dense and aligned to 16
//! bytes, by repacking them if need be. In `f64` it may be the other axis that is.

mod stage;

use half::{bf16, f16};
use stage::{Doubles, Loader, SLICE_BYTES, SLICE_WIDTH, STAGE_BYTES, Share, Words, read_shares};
use warpkit_std::tensor::{async_copy, convert, mma};
use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{Arch, Bounds, hint, shared, thread};

use super::emulation::{self, Scales};
use super::epilogue::Slab;

use super::{A, B, Problem, TiledKernel};
use crate::number::{Float, Real};

/// The parameters of the kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MmaSync {
    /// The products.
    pub problem: Problem,
    /// For emulation.
    pub scales: Scales,
}

/// A block's rows and columns.
const TILE: [u32; 2] = [128, 64];
/// A warp's pieces of 16 by 8, down and across.
const DOWN: usize = 4;
const ACROSS: usize = 4;
const WARP_TILE: [u32; 2] = [16 * DOWN as u32, 8 * ACROSS as u32];
const WARPS_ACROSS: u32 = TILE[B] / WARP_TILE[B];
const THREADS: u32 = TILE[A] / WARP_TILE[A] * WARPS_ACROSS * WARP_SIZE;

const STAGES: u32 = 4;

/// A lane's four sums of one piece: two columns, in a row and in the row 8 below.
type Piece<W> = [W; 4];

/// How one type is multiplied.
trait Scheme {
    /// The type of the operands in memory.
    type Stored: Float;
    /// The type of C, unless it is wide.
    type Output: Float;
    type Share: Share;
    /// Whether the operands are split for emulation.
    const SPLIT: bool = false;
    /// The values of K in a stage.
    const DEPTH: u32 =
        if Self::SPLIT { 1 } else { 2 } * SLICE_WIDTH / size_of::<Self::Stored>() as u32;

    /// Adds the product of a slice of rows `a` and of columns `b`. The whole warp calls this.
    fn multiply(sums: Piece<Wide<Self>>, a: [Self::Share; 2], b: Self::Share) -> Piece<Wide<Self>>;
}

type Wide<S> = <<S as Scheme>::Output as Float>::Wide;

/// Two instructions, each of which takes two words of every share.
#[inline]
fn in_halves(
    mut sums: Piece<f32>,
    a: [Words; 2],
    b: Words,
    mma: fn(Piece<f32>, [u32; 4], [u32; 2]) -> Piece<f32>,
) -> Piece<f32> {
    for half in 0..2 {
        let i = 2 * half;
        sums = mma(
            sums,
            [a[0][i], a[1][i], a[0][i + 1], a[1][i + 1]],
            [b[i], b[i + 1]],
        );
    }
    sums
}

macro_rules! schemes {
    ($($name:ident: $stored:ty => $output:ty, $share:ty, $split:literal, $multiply:expr;)*) => {$(
        struct $name;
        impl Scheme for $name {
            type Stored = $stored;
            type Output = $output;
            type Share = $share;
            const SPLIT: bool = $split;
            #[inline]
            fn multiply(sums: Piece<Wide<Self>>, a: [Self::Share; 2], b: Self::Share) -> Piece<Wide<Self>> {
                $multiply(sums, a, b)
            }
        }
    )*};
}

schemes! {
    F16: f16 => f16, Words, false, |sums, a, b| in_halves(sums, a, b, mma::m16n8k16_f16);
    Bf16: bf16 => bf16, Words, false, |sums, a, b| in_halves(sums, a, b, mma::m16n8k16_bf16);
    Emulated: f16 => f32, Words, true, F16::multiply;
    Tf32: f32 => f32, Words, false, |sums, a: [Words; 2], b| {
        let round = |share: Words| share.map(|bits| convert::f32_to_tf32(f32::from_bits(bits)));
        in_halves(sums, a.map(round), round(b), mma::m16n8k8_tf32)
    };
    F64Hopper: f64 => f64, Doubles, false, |sums, [upper, lower]: [Doubles; 2], b| {
        mma::m16n8k8_f64(sums, [upper[0], lower[0], upper[1], lower[1]], b)
    };
    F64Ampere: f64 => f64, Doubles, false, |sums: Piece<f64>, a: [Doubles; 2], b: Doubles| {
        let [upper, lower] = [0, 1].map(|half| {
            let sums = mma::m8n8k4_f64([sums[2 * half], sums[2 * half + 1]], a[half][0], b[0]);
            mma::m8n8k4_f64(sums, a[half][1], b[1])
        });
        [upper[0], upper[1], lower[0], lower[1]]
    };
}

/// A lane's shares of one slice.
struct Fragments<S> {
    a: [[S; 2]; DOWN],
    b: [S; ACROSS],
}

#[inline]
fn for_each_piece(mut visit: impl FnMut(usize, usize)) {
    (0..DOWN).for_each(|i| (0..ACROSS).for_each(|j| visit(i, j)));
}

#[inline]
unsafe fn mma_sync<S: Scheme>(params: &MmaSync) {
    let p = &params.problem;
    let tile = p.tile(thread::block_idx_x(), TILE[A], TILE[B]);
    let warp = thread::thread_idx_x() / WARP_SIZE;
    let corner = [
        warp / WARPS_ACROSS * WARP_TILE[A],
        warp % WARPS_ACROSS * WARP_TILE[B],
    ];
    let memory = shared::dynamic::<u8>();
    let stage = |step: u32| memory.offset(step % STAGES * STAGE_BYTES);
    let zero = [Wide::<S>::ZERO; 4];
    let mut sums = [[zero; ACROSS]; DOWN];

    // SAFETY: the plan's guarantee. Each step's barrier says both that its stage has landed and
    // that the one before has been read, and so may be filled again.
    unsafe {
        if S::SPLIT && p.fallback.takes(&tile) {
            return;
        }
        let mut loaders = [A, B].map(|side| Loader::<S>::new(params, &tile, side));
        let mut fill = |step: u32| {
            loaders[A].fill(stage(step), A);
            loaders[B].fill(stage(step), B);
            async_copy::commit();
        };
        for step in 0..STAGES - 1 {
            fill(step);
        }
        for step in 0..tile.k_length.div_ceil(S::DEPTH.into()) {
            let step = step as u32 % STAGES;
            async_copy::wait::<{ STAGES - 2 }>();
            thread::sync_threads();
            let [first, second] = [0, SLICE_BYTES].map(|slice| {
                let slice = stage(step).offset(slice);
                let b = read_shares::<S, { ACROSS / 2 }>(params, slice, B, corner[B]);
                Fragments {
                    a: read_shares::<S, DOWN>(params, slice, A, corner[A]),
                    b: core::array::from_fn(|j| b[j / 2][j % 2]),
                }
            });
            fill(step + STAGES - 1);
            if S::SPLIT {
                let (high, low) = (first, second);
                for_each_piece(|i, j| {
                    // Tensor cores round toward zero, so the long sum is left to CUDA cores.
                    let mixed =
                        S::multiply(S::multiply(zero, high.a[i], low.b[j]), low.a[i], high.b[j]);
                    let step = S::multiply(
                        mixed.map(|sum| sum * emulation::low_weight()),
                        high.a[i],
                        high.b[j],
                    );
                    sums[i][j] = core::array::from_fn(|e| sums[i][j][e] + step[e]);
                });
            } else {
                for_each_piece(|i, j| sums[i][j] = S::multiply(sums[i][j], first.a[i], first.b[j]));
                for_each_piece(|i, j| {
                    sums[i][j] = S::multiply(sums[i][j], second.a[i], second.b[j])
                });
            }
        }
        async_copy::wait::<0>();
        thread::sync_threads();

        // Working the tile out again is cheaper than holding it in registers through the loop.
        let tile = p.tile(hint::opaque(thread::block_idx_x()), TILE[A], TILE[B]);
        let (row, column) = mma::first_sum();
        if S::SPLIT {
            for_each_piece(|i, j| {
                sums[i][j] = core::array::from_fn(|e| {
                    let place = [
                        corner[A] + row + (i * 16 + e / 2 * 8) as u32,
                        corner[B] + column + (j * 8 + e % 2) as u32,
                    ];
                    params.scales.undo(p, &tile, place, sums[i][j][e])
                });
            });
        }
        let slab = Slab::new(
            memory.offset(warp * Slab::<Wide<S>>::bytes(WARP_TILE[B])),
            WARP_TILE[B],
        );
        slab.store::<S::Output>(
            p,
            &tile,
            DOWN,
            |i| [corner[A] + i * 16, corner[B]],
            |i| {
                for j in 0..ACROSS {
                    for half in 0..2 {
                        let pair = [sums[i][j][2 * half], sums[i][j][2 * half + 1]];
                        slab.put(row + half as u32 * 8, column + j as u32 * 8, pair);
                    }
                }
            },
        );
    }
}

const BOUNDS: Bounds = Bounds::threads(THREADS)
    .min_blocks(2)
    .shared_bytes(STAGES * STAGE_BYTES);

macro_rules! kernel_for {
    ($module:ident, $name:literal, $arch:ident, $scheme:ident) => {
        #[doc = concat!("The `", $name, "` module.")]
        pub mod $module {
            use super::*;

            warpkit_std::module! {
                /// A product through `mma.sync`.
                pub static MODULE: $name, Arch::$arch;
                MMA_SYNC: MmaSync = mma_sync::<$scheme>, BOUNDS;
            }

            /// The module's kernel.
            pub static KERNEL: TiledKernel<MmaSync> = TiledKernel {
                kernel: &MMA_SYNC,
                rows: TILE[A],
                columns: TILE[B],
                depth: $scheme::DEPTH,
            };
        }
    };
}
kernel_for!(for_f16, "mma_f16", Sm80, F16);
kernel_for!(for_bf16, "mma_bf16", Sm80, Bf16);
kernel_for!(for_tf32, "mma_tf32", Sm80, Tf32);
kernel_for!(for_emulated, "mma_emulated", Sm80, Emulated);
kernel_for!(for_f64_ampere, "mma_f64_sm80", Sm80, F64Ampere);
kernel_for!(for_f64_hopper, "mma_f64_sm90", Sm90, F64Hopper);
