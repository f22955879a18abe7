//! The fourth rung: tensor cores, through `mma.sync` (sm_80 and later).
//!
//! One instruction has a warp multiply a 16 by 8 piece of C, from fragments in registers. A warp
//! owns a quarter of the block's tile, and `cp.async` fills a ring of stages without passing through
//! registers.
//!
//! A sum does not care in which order K is taken, so long as A and B agree. So a lane takes 16
//! bytes of a line as its share of the fragments, whatever the type, and one kernel serves them all.
//!
//! The plan also guarantees that the rows of A and the columns of B are dense and aligned to 16
//! bytes, by repacking them if need be. In `f64` it may be the other axis that is, if its
//! length is even.

mod stage;

use half::{bf16, f16};
use stage::{Doubles, GROUP_LINES, Loader, SLICE_WIDTH, Share, Words, read_group};
use warpkit_std::tensor::{async_copy, convert, mma};
use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{Arch, Bounds, hint, shared, thread};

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

/// A block's warps are two down and two across.
const THREADS: u32 = 4 * WARP_SIZE;
/// The most groups of 16 lines that a warp has of an operand. Those it lacks take no registers.
const MAX_GROUPS: usize = 4;

/// The shape of a block's work.
#[derive(Clone, Copy)]
struct Shape {
    /// A warp's groups of rows and of columns.
    groups: [usize; 2],
    stages: u32,
    /// The blocks that share a multiprocessor, where its shared memory allows.
    resident: u32,
}

impl Shape {
    const fn warp_side(self, side: usize) -> u32 {
        self.groups[side] as u32 * GROUP_LINES
    }

    const fn side(self, side: usize) -> u32 {
        2 * self.warp_side(side)
    }

    const fn bounds(self) -> Bounds {
        Bounds::threads(THREADS)
            .min_blocks(self.resident)
            .shared_bytes(self.stages * self.stage_bytes())
    }
}

/// Narrow types multiply so fast that L2 sets the speed, so they get the largest tile.
const LARGE: Shape = Shape {
    groups: [4, 4],
    stages: 3,
    resident: 2,
};
/// `f64` sums and split operands take twice the registers.
const MEDIUM: Shape = Shape {
    groups: [4, 2],
    stages: 4,
    resident: 2,
};

/// These two fill the card with a small `f64` product.
const SMALL: Shape = Shape {
    groups: [2, 2],
    stages: 4,
    resident: 3,
};
const TINY: Shape = Shape {
    groups: [1, 1],
    stages: 4,
    resident: 4,
};

/// A lane's four sums of one piece: two columns, in a row and in the row 8 below.
type Piece<W> = [W; 4];

/// How one type is multiplied.
trait Scheme {
    /// The type of the operands in memory.
    type Stored: Float;
    /// The type of C, unless it is wide.
    type Output: Float;
    type Share: Share;
    const SHAPE: Shape;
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
    ($($name:ident: $stored:ty => $output:ty, $share:ty, $shape:ident, $split:literal, $multiply:expr;)*) => {$(
        struct $name;
        impl Scheme for $name {
            type Stored = $stored;
            type Output = $output;
            type Share = $share;
            const SHAPE: Shape = $shape;
            const SPLIT: bool = $split;
            #[inline]
            fn multiply(sums: Piece<Wide<Self>>, a: [Self::Share; 2], b: Self::Share) -> Piece<Wide<Self>> {
                $multiply(sums, a, b)
            }
        }
    )*};
}

schemes! {
    F16: f16 => f16, Words, LARGE, false, |sums, a, b| in_halves(sums, a, b, mma::m16n8k16_f16);
    Bf16: bf16 => bf16, Words, LARGE, false, |sums, a, b| in_halves(sums, a, b, mma::m16n8k16_bf16);
    Emulated: f16 => f32, Words, MEDIUM, true, F16::multiply;
    Tf32: f32 => f32, Words, LARGE, false, |sums, a: [Words; 2], b| {
        let round = |share: Words| share.map(|bits| convert::f32_to_tf32(f32::from_bits(bits)));
        in_halves(sums, a.map(round), round(b), mma::m16n8k8_tf32)
    };
    F64Hopper: f64 => f64, Doubles, MEDIUM, false, |sums, [upper, lower]: [Doubles; 2], b| {
        mma::m16n8k8_f64(sums, [upper[0], lower[0], upper[1], lower[1]], b)
    };
    F64Small: f64 => f64, Doubles, SMALL, false, F64Hopper::multiply;
    F64Tiny: f64 => f64, Doubles, TINY, false, F64Hopper::multiply;
    F64Ampere: f64 => f64, Doubles, MEDIUM, false, |sums: Piece<f64>, a: [Doubles; 2], b: Doubles| {
        let [upper, lower] = [0, 1].map(|half| {
            let sums = mma::m8n8k4_f64([sums[2 * half], sums[2 * half + 1]], a[half][0], b[0]);
            mma::m8n8k4_f64(sums, a[half][1], b[1])
        });
        [upper[0], upper[1], lower[0], lower[1]]
    };
}

/// A lane's shares of a group of 16 lines: the values, then their low halves if they are split.
type Group<S> = [[<S as Scheme>::Share; 2]; 2];

/// Adds the products of a group of rows and all of the warp's columns.
#[inline]
fn multiply<S: Scheme>(
    sums: &mut [Piece<Wide<S>>; 2 * MAX_GROUPS],
    [a, a_low]: Group<S>,
    b: &[Group<S>; MAX_GROUPS],
) {
    for j in 0..2 * S::SHAPE.groups[B] {
        let [b, b_low] = b[j / 2].map(|halves| halves[j % 2]);
        if S::SPLIT {
            // Tensor cores round toward zero, so CUDA cores keep the long sum.
            let mixed = S::multiply(S::multiply([Wide::<S>::ZERO; 4], a, b_low), a_low, b);
            let step = S::multiply(mixed.map(|sum| sum * emulation::low_weight()), a, b);
            sums[j] = core::array::from_fn(|e| sums[j][e] + step[e]);
        } else {
            sums[j] = S::multiply(sums[j], a, b);
        }
    }
}

type Sums<S> = [[Piece<Wide<S>>; 2 * MAX_GROUPS]; MAX_GROUPS];

/// The warp's first row and column in the tile.
#[inline]
fn warp_corner(shape: Shape) -> [u32; 2] {
    let warp = thread::thread_idx_x() / WARP_SIZE;
    [warp / 2 * shape.warp_side(A), warp % 2 * shape.warp_side(B)]
}

/// Waits until the oldest stage still on its way has landed, for the whole block.
#[inline]
fn wait_for_stage(shape: Shape) {
    match shape.stages {
        3 => async_copy::wait::<1>(),
        _ => async_copy::wait::<2>(),
    }
    thread::sync_threads();
}

/// # Safety
/// The whole block calls this, under the plan's guarantee.
#[inline]
unsafe fn accumulate<S: Scheme>(params: &MmaSync, tile: &Part) -> Sums<S> {
    let (shape, corner) = (S::SHAPE, warp_corner(S::SHAPE));
    let memory = |stage: u32| shared::dynamic::<u8>().offset(stage * shape.stage_bytes());
    let mut sums = [[[Wide::<S>::ZERO; 4]; 2 * MAX_GROUPS]; MAX_GROUPS];

    // SAFETY: each step's barrier says both that the next stage has landed and that this one has
    // been read, and so may be filled again.
    unsafe {
        let mut loaders = [A, B].map(|side| Loader::<S>::new(params, tile, side));
        let mut fill = |stage: u32| {
            loaders[A].fill(memory(stage), A);
            loaders[B].fill(memory(stage), B);
            async_copy::commit();
        };
        let read = |stage: u32, slice: u32, side: usize, group: usize| -> Group<S> {
            let line = corner[side] + group as u32 * GROUP_LINES;
            let read = |slice: u32| read_group::<S>(params, memory(stage), slice, side, line);
            if S::SPLIT {
                [read(0), read(1)]
            } else {
                [read(slice); 2]
            }
        };
        let read_b = |stage: u32, slice: u32| {
            let mut groups = [read(stage, slice, B, 0); MAX_GROUPS];
            (1..shape.groups[B]).for_each(|group| groups[group] = read(stage, slice, B, group));
            groups
        };

        (0..shape.stages - 1).for_each(&mut fill);
        wait_for_stage(shape);
        let (mut stage, mut free) = (0, shape.stages - 1);
        let (mut a, mut b) = (read(0, 0, A, 0), read_b(0, 0));
        let (down, turns) = (
            shape.groups[A],
            shape.groups[A] * if S::SPLIT { 1 } else { 2 },
        );
        for _ in 0..tile.k_length.div_ceil(S::DEPTH.into()) {
            // Each turn reads the next group of rows, and then multiplies this one.
            for turn in 0..turns {
                let next = (turn + 1) % turns;
                if next == 0 {
                    wait_for_stage(shape);
                    (free, stage) = (
                        stage,
                        if stage + 1 == shape.stages {
                            0
                        } else {
                            stage + 1
                        },
                    );
                }
                let (slice, group) = ((next / down) as u32, next % down);
                let next_a = read(stage, slice, A, group);
                let next_b = if group == 0 { read_b(stage, slice) } else { b };
                multiply::<S>(&mut sums[turn % down], a, &b);
                if turn == 0 {
                    fill(free);
                }
                (a, b) = (next_a, next_b);
            }
        }
    }
    async_copy::wait::<0>();
    thread::sync_threads();
    sums
}

#[inline]
unsafe fn mma_sync<S: Scheme>(params: &MmaSync) {
    let (p, shape, corner) = (&params.problem, S::SHAPE, warp_corner(S::SHAPE));
    // Working the tile out twice is cheaper than holding it in registers through the loop.
    let tile = || {
        p.tile(
            hint::opaque(thread::block_idx_x()),
            shape.side(A),
            shape.side(B),
        )
    };
    // SAFETY: the plan's guarantee. The stages are free for the slabs once the sums are complete.
    unsafe {
        if S::SPLIT && p.fallback.takes(&tile()) {
            return;
        }
        let sums = accumulate::<S>(params, &tile());

        let (tile, (row, column)) = (tile(), mma::first_sum());
        let (warp, columns) = (thread::thread_idx_x() / WARP_SIZE, shape.warp_side(B));
        let slab = Slab::new(
            shared::dynamic().offset(warp * Slab::<Wide<S>>::bytes(columns)),
            columns,
        );
        let top = |group: u32| corner[A] + group * GROUP_LINES;
        slab.store::<S::Output>(
            p,
            &tile,
            shape.groups[A],
            |i| [top(i), corner[B]],
            |i| {
                for pair in 0..4 * shape.groups[B] {
                    let (row, column) = (row + pair as u32 % 2 * 8, column + pair as u32 / 2 * 8);
                    let values = [0, 1].map(|e| {
                        let (sum, place) = (
                            sums[i][pair / 2][pair % 2 * 2 + e],
                            [top(i as u32) + row, corner[B] + column + e as u32],
                        );
                        if S::SPLIT {
                            params.scales.undo(p, &tile, place, sum)
                        } else {
                            sum
                        }
                    });
                    slab.put(row, column, values);
                }
            },
        );
    }
}

/// Each kernel is a module of its own, so that a program compiles only those that it uses.
macro_rules! kernels_for {
    ($list:ident, $arch:ident: $($module:ident $name:literal $scheme:ident),*) => {
        $(#[doc = concat!("The `", $name, "` module.")]
        pub mod $module {
            use super::*;

            warpkit_std::module! {
                /// A product through `mma.sync`.
                pub static MODULE: $name, Arch::$arch;
                MMA_SYNC: MmaSync = mma_sync::<$scheme>, $scheme::SHAPE.bounds();
            }
        })*

        #[doc = concat!("The kernels of", $(" `", $name, "`",)* ".")]
        pub static $list: &[TiledKernel<MmaSync>] = &[$(TiledKernel {
            kernel: &$module::MMA_SYNC,
            rows: $scheme::SHAPE.side(A),
            columns: $scheme::SHAPE.side(B),
            depth: $scheme::DEPTH,
        }),*];
    };
}
kernels_for!(FOR_F16, Sm80: f16_128x128 "mma_f16" F16);
kernels_for!(FOR_BF16, Sm80: bf16_128x128 "mma_bf16" Bf16);
kernels_for!(FOR_TF32, Sm80: tf32_128x128 "mma_tf32" Tf32);
kernels_for!(FOR_EMULATED, Sm80: emulated_128x64 "mma_emulated" Emulated);
kernels_for!(FOR_F64_AMPERE, Sm80: f64_ampere_128x64 "mma_f64_sm80" F64Ampere);
kernels_for!(FOR_F64_HOPPER, Sm90:
    f64_128x64 "mma_f64_128x64" F64Hopper,
    f64_64x64 "mma_f64_64x64" F64Small,
    f64_32x32 "mma_f64_32x32" F64Tiny);
