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
//! bytes, by repacking them if need be.

use half::{bf16, f16};
use warpkit_std::tensor::{async_copy, convert, mma};
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Arch, Bounds, GlobalPtr, SharedPtr, hint, shared, thread};

use super::emulation::{self, Scales};
use super::epilogue::Slab;
use super::problem::Part;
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

/// A slice is 64 bytes of every line of the tile. The gap after it moves the next to other banks.
const SLICE_WIDTH: u32 = 64;
const SLICE_BYTES: u32 = (TILE[A] + TILE[B] + 1) * SLICE_WIDTH;
/// A stage is two slices: one after the other along K, or the high and low halves of split values.
const STAGE_BYTES: u32 = 2 * SLICE_BYTES;
const STAGES: u32 = 4;

/// A lane's 16 bytes of one line, in the registers that the instruction takes.
trait Share: Copy {
    /// Reads this lane's share of its line, among the 8 from `lines`.
    unsafe fn read(lines: SharedPtr<u8>) -> Self;
}

/// Where `byte` of `line` is in a slice. Every other pair of lines has its halves exchanged, so
/// that the first halves of four lines fall in different banks.
#[inline]
const fn place(line: u32, byte: u32) -> u32 {
    line * SLICE_WIDTH + (byte ^ (line / 2 % 2 * SLICE_WIDTH / 2))
}

type Words = [u32; 4];

impl Share for Words {
    #[inline]
    unsafe fn read(lines: SharedPtr<u8>) -> Self {
        let lane = warp::lane_id();
        // SAFETY: the caller's promise.
        unsafe {
            lines
                .offset(place(lane / 4, lane % 4 * 16))
                .cast()
                .read_array()
        }
    }
}

/// The instruction wants the values of two rows in neighbouring registers. A vector load would put
/// two of one row there, and moving them stalls the tensor core.
type Doubles = [f64; 2];

impl Share for Doubles {
    #[inline]
    unsafe fn read(lines: SharedPtr<u8>) -> Self {
        let lane = warp::lane_id();
        // SAFETY: the caller's promise.
        [0, 32].map(|half| unsafe {
            lines
                .offset(place(lane / 4, half + lane % 4 * 8))
                .cast()
                .read()
        })
    }
}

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

/// One thread's share of the loading: the same 16 bytes of every few lines.
struct Loader<S: Scheme> {
    sources: [GlobalPtr<S::Stored>; COPIES],
    /// Where the first copy lands in a stage.
    target: u32,
    /// The values of K from this thread's bytes of the next stage to the end.
    k_left: i64,
}

const LINES_PER_COPY: u32 = THREADS / 8;
const COPIES: usize = ((TILE[A] + TILE[B]) / LINES_PER_COPY) as usize;

impl<S: Scheme> Loader<S> {
    const WIDTH: u32 = 16 / size_of::<S::Stored>() as u32;

    #[inline]
    fn new(MmaSync { problem: p, scales }: &MmaSync, tile: &Part) -> Self {
        let id = thread::thread_idx_x();
        let (first_line, slice, share) = (id / 8, id / 4 % 2, id % 4);
        let k = u64::from(if S::SPLIT { share } else { id % 8 } * Self::WIDTH);
        let sources = core::array::from_fn(|i| {
            let line = i as u32 * LINES_PER_COPY;
            let (side, matrix, line, lines) = match line.checked_sub(TILE[A]) {
                None => (A, p.a, tile.row + u64::from(line), p.m),
                Some(line) => (B, p.b.transposed(), tile.column + u64::from(line), p.n),
            };
            let half = if S::SPLIT {
                i64::from(slice) * scales.half_lengths[side].get() as i64
            } else {
                0
            };
            // Lines beyond the edge read the last line again. Their sums are never stored.
            let line = (line + u64::from(first_line)).min(lines.get() - 1);
            matrix
                .at::<S::Stored>(tile.offsets[side] + half, line, 0)
                .offset((tile.k_start + k) as i64)
        });
        let target = slice * SLICE_BYTES + place(first_line, share * 16);
        Self {
            sources,
            target,
            k_left: tile.k_length as i64 - k as i64,
        }
    }

    /// Starts filling `stage` with the next step, or zeros past the end of K.
    #[inline]
    unsafe fn fill(&mut self, stage: SharedPtr<u8>) {
        let bytes = self.k_left.clamp(0, Self::WIDTH.into()) as u32 * size_of::<S::Stored>() as u32;
        for i in 0..COPIES {
            let source = &mut self.sources[i];
            let target = stage.offset(self.target + i as u32 * LINES_PER_COPY * SLICE_WIDTH);
            // SAFETY: `bytes` keeps the read within the line, and no thread is reading the stage.
            unsafe { async_copy::copy_16(target, source.cast(), bytes) };
            *source = source.offset(S::DEPTH.into());
        }
        self.k_left -= i64::from(S::DEPTH);
        async_copy::commit();
    }
}

/// A lane's shares of one slice.
struct Fragments<S> {
    a: [[S; 2]; DOWN],
    b: [S; ACROSS],
}

impl<S: Share> Fragments<S> {
    /// `corner` is the warp's first row and column in the tile.
    #[inline]
    unsafe fn read(slice: SharedPtr<u8>, corner: [u32; 2]) -> Self {
        // SAFETY: the lanes' shares of 8 lines are 512 aligned bytes within the slice.
        let share = |line: u32| unsafe { S::read(slice.offset(line * SLICE_WIDTH)) };
        Self {
            a: core::array::from_fn(|i| [0, 8].map(|half| share(corner[A] + i as u32 * 16 + half))),
            b: core::array::from_fn(|j| share(TILE[A] + corner[B] + j as u32 * 8)),
        }
    }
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
        let mut loader = Loader::<S>::new(params, &tile);
        for step in 0..STAGES - 1 {
            loader.fill(stage(step));
        }
        for step in 0..tile.k_length.div_ceil(S::DEPTH.into()) {
            let step = step as u32 % STAGES;
            async_copy::wait::<{ STAGES - 2 }>();
            thread::sync_threads();
            let [first, second] =
                [0, SLICE_BYTES].map(|slice| Fragments::read(stage(step).offset(slice), corner));
            loader.fill(stage(step + STAGES - 1));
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
