//! The fourth rung: tensor cores, through `mma.sync` (sm_80 and later).
//!
//! One instruction has a warp multiply fragments in its registers into a 16 by 8 tile of
//! accumulators. A block owns a tile of C, and each of its four warps a quarter. `cp.async` fills a
//! ring of stages in shared memory without passing through registers. The ring is as long as the card
//! has room for, so one kernel serves all cards.
//!
//! The plan also guarantees that K is not zero, a block for each tile of each split, shared memory for the stages, and
//! that each operand is as its [`Access`] says, by repacking it if need be.

mod load;
mod scheme;
mod stage;

use bytemuck::Zeroable;
use load::Loader;
use scheme::{
    Bf16, Emulated, F16, F64Ampere, F64Hopper, MmaAccumulators, Scheme, Shape, Tf32, Wide,
};
use stage::{Fragment, GROUP_LINES, Lines, Word};
use warpkit_std::tensor::{async_copy, mma};
use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{Arch, hint, shared, thread};

use super::emulation::{self, Scales};
use super::problem::WorkItem;
use super::store::Slab;
use super::{A, B, Problem, TiledKernel};
use crate::number::Real;

/// The stages that a kernel's declared shared memory holds.
pub const LEAST_STAGES: u32 = 2;
/// The most stages that a kernel can use.
pub const MOST_STAGES: u32 = 4;
/// Tiles with this many columns can gather their operands, unless those are split. The branch for it
/// would slow the short steps of a narrower tile, and a wider one has no registers to spare.
pub const GATHERING_COLUMNS: u32 = 64;

/// How an operand lies in memory. Its fast axis is dense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Access {
    /// Whether the fast axis is K. It must be in tf32, and if the operand is split.
    pub k_major: bool,
    /// Whether it is loaded an element at a time. If not, its rows are aligned to 16 bytes, and are
    /// whole vectors unless they lie along K.
    pub gathered: bool,
}

/// The parameters of the kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MmaSync {
    /// The products.
    pub problem: Problem,
    /// For emulation.
    pub scales: Scales,
    /// Of A and of B.
    pub access: [Access; 2],
    /// The steps of K that shared memory holds, from [`LEAST_STAGES`] to [`MOST_STAGES`].
    pub stages: u32,
}

impl MmaSync {
    /// An operand's access, with what the scheme fixes as constants.
    #[inline]
    fn of<S: Scheme>(&self, operand: usize) -> Access {
        Access {
            k_major: !S::TRANSPOSES || self.access[operand].k_major,
            gathered: S::GATHERS && self.access[operand].gathered,
        }
    }
}

/// A block's warps are two down and two across.
const THREADS: u32 = 4 * WARP_SIZE;
/// The most groups of 16 lines that a warp has of an operand. Those it lacks take no registers.
const MAX_GROUPS: usize = 4;

/// A lane's fragments of a group of 16 lines. That is one slice, or all four if they are split: two
/// of high halves, then two of low ones.
type Group<S> = [[Fragment<<S as Scheme>::Word>; 2]; 4];

/// Adds the products of a group of rows and all of the warp's columns.
///
/// # Safety
/// All lanes of the warp make this call together.
#[inline]
unsafe fn multiply<S: Scheme>(
    acc: &mut [MmaAccumulators<Wide<S>>; 2 * MAX_GROUPS],
    a: Group<S>,
    b: &[Group<S>; MAX_GROUPS],
) {
    for j in 0..2 * S::SHAPE.groups[B] {
        // SAFETY: the caller ensures that the whole warp is here.
        let add = |sums, of_a: usize, of_b: usize| unsafe {
            S::multiply(sums, a[of_a], b[j / 2][of_b][j % 2])
        };
        if S::SPLIT {
            // Tensor cores round toward zero, which adds up over a long K. So each step starts from
            // zero, and CUDA cores add it to the accumulators.
            let (high, low) = (0, 2);
            let add = |sums, of_a, of_b| add(add(sums, of_a, of_b), of_a + 1, of_b + 1);
            let mixed = add(add([Wide::<S>::ZERO; 4], high, low), low, high);
            let step = add(mixed.map(|sum| sum * emulation::low_weight()), high, high);
            acc[j] = core::array::from_fn(|e| acc[j][e] + step[e]);
        } else {
            acc[j] = add(acc[j], 0, 0);
        }
    }
}

type Accumulators<S> = [[MmaAccumulators<Wide<S>>; 2 * MAX_GROUPS]; MAX_GROUPS];

/// The warp's first row and column in the tile.
#[inline]
fn warp_corner(shape: Shape) -> [u32; 2] {
    let warp = thread::thread_idx_x() / WARP_SIZE;
    [
        warp / 2 * shape.warp_lines(A),
        warp % 2 * shape.warp_lines(B),
    ]
}

/// Waits until the oldest stage still on its way has landed, for the whole block.
#[inline]
fn wait_for_stage(stages: u32) {
    async_copy::wait::<{ MOST_STAGES - 2 }>();
    if stages < 4 {
        async_copy::wait::<1>();
    }
    if stages < 3 {
        async_copy::wait::<0>();
    }
    thread::sync_threads();
}

/// Sums the tile's range of K.
///
/// # Safety
/// The whole block calls this, and the operands are as this module's header says.
#[inline]
unsafe fn accumulate<S: Scheme>(params: &MmaSync, tile: &WorkItem) -> Accumulators<S> {
    let (shape, corner, stages) = (S::SHAPE, warp_corner(S::SHAPE), params.stages);
    let memory = |stage: u32| shared::dynamic::<u8>().offset(stage * shape.stage_bytes());
    let mut acc = [[[Wide::<S>::ZERO; 4]; 2 * MAX_GROUPS]; MAX_GROUPS];
    // A round takes one slice of all the warp's rows, or of one group where registers are short.
    let (slices, round_groups) = match (S::SPLIT, size_of::<S::Word>()) {
        (true, _) => (1, 1),
        (false, 8) => (S::Word::SLICES as usize, 1),
        (false, _) => (S::Word::SLICES as usize, shape.groups[A]),
    };
    let down = shape.groups[A] / round_groups;
    let rounds = slices * down;

    // SAFETY: the caller ensures the operands, and that whole warps are here. The barrier in
    // `wait_for_stage` shows both that the next stage has landed, so it may be read, and that the
    // one before has been read, so it may be filled again.
    unsafe {
        let mut loaders = [A, B].map(|operand| Loader::<S>::new(params, tile, operand));
        let read = |stage: u32, round: usize, operand: usize| {
            let lines = Lines {
                rows: memory(stage).offset(shape.start(operand)),
                operand,
                k_major: params.of::<S>(operand).k_major,
                first: corner[operand],
            };
            let (first, count) = match operand {
                A => (round % down, round_groups),
                _ => (0, shape.groups[B]),
            };
            let mut groups = [Group::<S>::zeroed(); MAX_GROUPS];
            for group in 0..count {
                for part in 0..if S::SPLIT { 4 } else { 1 } {
                    let slice = (round / down + part) as u32;
                    groups[group][part] = S::Word::read(lines, (first + group) as u32, slice);
                }
            }
            groups
        };

        // Prologue: start filling all stages but one, and read the first fragments.
        let mut steps = tile.k_length.div_ceil(S::DEPTH.into());
        let mut depth = (tile.k_length - 1) as u32 % S::DEPTH + 1;
        let (mut stage, mut free) = (0, 0);
        while free + 1 < stages {
            if u64::from(free) < steps {
                loaders[A].fill(memory(free), Some(depth));
                loaders[B].fill(memory(free), Some(depth));
            }
            async_copy::commit();
            (free, depth) = (hint::opaque(free + 1), hint::opaque(S::DEPTH));
        }
        wait_for_stage(stages);
        let (mut a, mut b) = (read(0, 0, A), read(0, 0, B));

        // Main loop, over the steps of K.
        while steps > 0 {
            let refills = steps >= stages.into();
            steps -= 1;
            // Each round reads the next one's fragments, and then multiplies its own. Early rounds
            // also refill the free stage, and the last moves on to the next stage.
            for round in 0..rounds {
                let next = (round + 1) % rounds;
                if next == 0 {
                    wait_for_stage(stages);
                    free = stage;
                    if steps > 0 {
                        stage = if stage + 1 == stages { 0 } else { stage + 1 };
                    }
                }
                let next_a = read(stage, next, A);
                let next_b = match next % down {
                    0 => read(stage, next, B),
                    _ => b,
                };
                for group in 0..round_groups {
                    multiply::<S>(&mut acc[round % down + group], a[group], &b);
                }
                if round == 0 && refills {
                    loaders[A].fill(memory(free), None);
                }
                if round == rounds / 4 {
                    if refills {
                        loaders[B].fill(memory(free), None);
                    }
                    if steps > stages.into() {
                        loaders[A].prefetch();
                        loaders[B].prefetch();
                    }
                    async_copy::commit();
                }
                (a, b) = (next_a, next_b);
            }
        }
    }
    async_copy::wait::<0>();
    thread::sync_threads();
    acc
}

/// # Safety
/// The plan's guarantees hold: see [`matmul`](super) and this module's header.
#[inline]
unsafe fn mma_sync<S: Scheme>(params: &MmaSync) {
    let (p, shape, corner) = (&params.problem, S::SHAPE, warp_corner(S::SHAPE));
    // Working the tile out twice is cheaper than holding it in registers through the loop.
    let tile = || {
        p.tile(
            hint::opaque(thread::block_idx_x()),
            shape.tile_lines(A),
            shape.tile_lines(B),
        )
    };
    // SAFETY: the plan gives this block a tile of its own, its operands, and their scales and
    // marks if they are split. `accumulate` ends with a barrier, after which each warp reuses the
    // stages' memory for a slab, which its lanes' accumulators fill once each.
    unsafe {
        if S::SPLIT && p.fallback.takes(&tile()) {
            return;
        }
        let acc = accumulate::<S>(params, &tile());

        // Epilogue.
        let (tile, (row, column)) = (tile(), mma::accumulator_origin());
        let (warp, columns) = (thread::thread_idx_x() / WARP_SIZE, shape.warp_lines(B));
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
                            acc[i][pair / 2][pair % 2 * 2 + e],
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
    ($list:ident, $scheme:ident, $arch:ident:
        $($module:ident $name:literal { rows: $rows:literal, columns: $columns:literal, blocks_per_sm: $blocks:literal }),*) => {
        $(#[doc = concat!("The `", $name, "` module.")]
        pub mod $module {
            use super::*;

            pub(super) type Chosen = $scheme<$rows, $columns, $blocks>;

            warpkit_std::module! {
                /// A product through `mma.sync`.
                pub static MODULE: $name, Arch::$arch;
                MMA_SYNC: MmaSync = mma_sync::<Chosen>, Chosen::SHAPE.bounds();
            }
        })*

        #[doc = concat!("The kernels of the `", stringify!($scheme), "` scheme.")]
        pub static $list: &[TiledKernel<MmaSync>] = &[$(TiledKernel {
            kernel: &$module::MMA_SYNC,
            rows: $rows,
            columns: $columns,
            depth: $module::Chosen::DEPTH,
        }),*];
    };
}
// Two blocks of 128 by 64 fit the smallest shared memory. `f64` accumulators and split operands take
// twice the registers, and the last two tiles fill the card with a small `f64` product.
kernels_for!(FOR_F16, F16, Sm80:
    f16_128x128 "mma_f16_128x128" { rows: 128, columns: 128, blocks_per_sm: 2 },
    f16_128x64 "mma_f16_128x64" { rows: 128, columns: 64, blocks_per_sm: 2 });
kernels_for!(FOR_BF16, Bf16, Sm80:
    bf16_128x128 "mma_bf16_128x128" { rows: 128, columns: 128, blocks_per_sm: 2 },
    bf16_128x64 "mma_bf16_128x64" { rows: 128, columns: 64, blocks_per_sm: 2 });
kernels_for!(FOR_TF32, Tf32, Sm80:
    tf32_128x128 "mma_tf32_128x128" { rows: 128, columns: 128, blocks_per_sm: 2 },
    tf32_128x64 "mma_tf32_128x64" { rows: 128, columns: 64, blocks_per_sm: 3 });
kernels_for!(FOR_EMULATED, Emulated, Sm80:
    emulated_128x64 "mma_emulated" { rows: 128, columns: 64, blocks_per_sm: 2 });
kernels_for!(FOR_F64_AMPERE, F64Ampere, Sm80:
    f64_ampere_128x64 "mma_f64_sm80" { rows: 128, columns: 64, blocks_per_sm: 2 });
kernels_for!(FOR_F64_HOPPER, F64Hopper, Sm90:
    f64_128x64 "mma_f64_128x64" { rows: 128, columns: 64, blocks_per_sm: 2 },
    f64_64x64 "mma_f64_64x64" { rows: 64, columns: 64, blocks_per_sm: 3 },
    f64_32x32 "mma_f64_32x32" { rows: 32, columns: 32, blocks_per_sm: 4 });
