//! The top rung: Hopper's warp-specialized pipeline, in which loads and multiplies run by themselves.
//!
//! A producer warpgroup has TMA load tiles into the stages of a pipeline. Two or three consumer
//! warpgroups, each owning 64 columns of the block's tile, multiply them from there with `wgmma`, and
//! store their accumulators. Blocks are persistent and take tile after tile, so the pipeline is
//! filling for the next tile while this one is stored. The two blocks of a cluster lie side by side or
//! one below the other. Each loads half of the operand that they share, and multicasts it to both.
//!
//! `wgmma` takes exactly 64 lines of its first operand, and any multiple of 16 of its second. So the
//! kernel computes the transpose of C, with B first. A tile can then have as many rows as fill the
//! last wave, or as few as A has. And since only the first operand can come from registers, a
//! row-major B needs no transposing in tf32.
//!
//! The plan also guarantees that K is not zero, that the tensor maps describe the matrices in the
//! given boxes, that the tile's rows are a multiple of 16 that the kernel has accumulators for, and
//! that the grid is whole clusters: at most one for each item, at least one for each long split, and
//! more than that if there are short ones. Split operands, and A in tf32, are K-major.

mod finish;
mod load;
mod multiply;
mod schedule;
mod store;

use core::mem::offset_of;

use half::{bf16, f16};
use warpkit_std::tensor::tma::{self, Tma};
use warpkit_std::tensor::{
    PANEL_BYTES, PANEL_LINES, Pipeline, PipelineState, ROW_BYTES, TensorMap, cluster,
    dependent_launch, warpgroup, wgmma,
};
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Arch, Bounds, shared, thread};

use super::emulation::Scales;
use super::{A, C, Problem, TiledKernel};
use crate::walk::Divisor;
use schedule::{Tile, Tiles};

pub use super::store::SLAB_ROWS as STORE_ROWS;
pub use schedule::Route;
pub use wgmma::COLUMN_STEP as ROW_STEP;

/// The place of the partial tiles' map, after those of A, B and C.
pub const PARTIALS: usize = 3;

/// The parameters of the kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Hopper {
    /// A and B in their boxes, then C and the partial tiles in boxes of [`STORE_ROWS`] rows.
    pub maps: [TensorMap; 4],
    /// The elements between the matrices of A's, B's and C's maps.
    pub matrix_steps: [Divisor; 3],
    /// How a step of A and of B is loaded.
    pub boxes: [Boxes; 2],
    /// The rows of a block's tile.
    pub rows: u32,
    /// How a whole tile reaches C.
    pub route: Route,
    /// The products.
    pub problem: Problem,
    /// For emulation.
    pub scales: Scales,
}

/// The TMA copies that bring one step of an operand to a block. Each takes [`ROW_BYTES`] a line.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Boxes {
    /// Whether K is the operand's fast axis.
    pub k_major: bool,
    /// Whether the blocks of a cluster need the same ones.
    pub is_shared: bool,
    /// How many there are.
    pub count: u32,
    /// The lines in each.
    pub lines: u32,
}

impl Hopper {
    /// TMA copies through one of the maps.
    ///
    /// # Safety
    /// `self` is the running kernel's parameter struct, and not a copy of it.
    #[inline]
    unsafe fn tma(&self, which: usize) -> Tma<'_> {
        // SAFETY: the caller ensures that `self` is the parameter struct. `maps` is its first field,
        // and a map has 128 bytes, so the offset is a multiple of 64.
        unsafe {
            Tma::new(
                &self.maps[which],
                offset_of!(Self, maps) + which * size_of::<TensorMap>(),
            )
        }
    }

    /// The bytes in one half of a stage: the panels of B, then the lines of A.
    #[inline]
    fn half_bytes<D: Design>(&self) -> u32 {
        (D::COLUMNS + self.boxes[A].count * self.boxes[A].lines) * ROW_BYTES
    }
}

/// Shared memory: the stages and each consumer's staging for C, then the tiles that are under way, and
/// two barriers for each stage.
const TILES_START: u32 = 28 * PANEL_BYTES;
const MOST_STAGES: u32 = 12;
const BARRIERS_START: u32 = TILES_START + Tiles::BYTES;
const SHARED_BYTES: u32 = BARRIERS_START + MOST_STAGES * 16;

/// What one kernel multiplies, and with how many warpgroups and blocks.
trait Design {
    /// The type of the operands in memory.
    type Input: wgmma::Input;
    /// The type of the bias, and of C unless it is wide.
    type Output: store::Output;
    /// The copies of each operand: two if it is split for emulation.
    const HALVES: u32;
    /// The consumer warpgroups. Three have larger tiles, and fewer registers and less staging each.
    const CONSUMERS: u32;
    /// The blocks in a cluster.
    const BLOCKS: u32;

    /// The columns of a block's tile.
    const COLUMNS: u32 = Self::CONSUMERS * PANEL_LINES;
    /// The most rows of a block's tile. A consumer thread has half as many accumulators.
    const MOST_ROWS: u32 = match Self::CONSUMERS {
        2 => 256 / Self::HALVES,
        _ => 224,
    };
    /// The values of K in a stage.
    const DEPTH: u32 = ROW_BYTES / size_of::<Self::Input>() as u32;
    /// A consumer's buffers for C.
    const BUFFERS: u32 = if Self::CONSUMERS == 2 { 2 } else { 1 };
    /// Whether a consumer has the registers to hold half of a 16-bit tile during the next.
    const HOLDS: bool = size_of::<Self::Output>() == 2 && Self::CONSUMERS == 2;
    const PIPELINE_BYTES: u32 = TILES_START - Self::CONSUMERS * Self::BUFFERS * store::BUFFER_BYTES;
    const BOUNDS: Bounds = Bounds::threads((Self::CONSUMERS + 1) * warpgroup::THREADS)
        .min_blocks(1)
        .shared_bytes(SHARED_BYTES)
        .cluster(Self::BLOCKS);
}

/// Multiplies each of the producer's tiles, and stores it.
///
/// # Safety
/// As [`hopper`]. The whole of consumer `group` calls this, once the pipeline is initialized.
#[inline]
unsafe fn consume<D: Design, const ACCUMULATORS: usize>(
    p: &Hopper,
    pipeline: &Pipeline,
    mut tiles: Tiles,
    group: u32,
    mut writer: store::Writer<'_, D>,
) {
    let mut state = PipelineState::default();
    // SAFETY: the caller ensures the whole consumer, which follows its producer. That has at least one
    // tile, which no other block has, and announces each by the time that its first stage is full.
    unsafe {
        loop {
            pipeline.consumer_wait(&mut { state });
            let tile = &tiles.current();
            // Emulation has no registers to spare for the bias during the main loop.
            let bias = (D::HALVES == 1).then(|| finish::column_bias::<D>(p, group, tile));
            let consumer = multiply::Consumer::<D>::new(p, pipeline, &mut state, group, tile);
            let mut acc = consumer.multiply(|index| writer.during_step(index, tile.steps));
            // Reading the tile again is cheaper than holding it in registers meanwhile.
            let tile = &tiles.current();
            writer.forget();
            if finish::finish::<D, ACCUMULATORS>(p, group, tile, bias, &mut acc) {
                writer.write(tile, acc);
            }
            if tile.is(Tile::LAST) {
                break;
            }
            tiles.advance();
        }
        writer.during_step(0, 1);
    }
    tma::wait_for_stores::<0>();
}

/// # Safety
/// The plan's guarantees hold: see [`matmul`](super) and this module's header.
/// `p` is the kernel's parameter struct.
#[inline]
unsafe fn hopper<D: Design, const ACCUMULATORS: usize>(p: &Hopper) {
    let memory = shared::dynamic::<u8>();
    let stage_bytes = D::HALVES * p.half_bytes::<D>();
    let pipeline = Pipeline::new(
        memory,
        memory.offset(BARRIERS_START).cast(),
        (D::PIPELINE_BYTES / stage_bytes.max(1)).min(MOST_STAGES),
        stage_bytes,
    );
    let mut tiles = Tiles::new(memory.offset(TILES_START));

    // SAFETY: the plan ensures that the maps describe the matrices, and `p` is the entry's own
    // parameter. The block initializes the pipeline before all synchronize. Warpgroups branch as
    // wholes, and `for_each_tile` gives a cluster's producers the same steps in the same order, of
    // tiles that no other cluster has. Each consumer has its own staging.
    unsafe {
        // Set up, while the kernel before this one may still be running.
        if thread::thread_idx_x() == D::CONSUMERS * warpgroup::THREADS {
            (A..C).for_each(|operand| p.tma(operand).prefetch());
        }
        pipeline.init(D::BLOCKS * D::CONSUMERS * warpgroup::THREADS / WARP_SIZE);
        match D::BLOCKS {
            1 => thread::sync_threads(),
            _ => cluster::sync(),
        }

        let group = warpgroup::index();
        if group == D::CONSUMERS {
            // Producer: gives its registers to the consumers, and issues the loads.
            match D::CONSUMERS {
                2 if D::HOLDS => warpgroup::shrink_registers::<56>(),
                2 => warpgroup::shrink_registers::<40>(),
                _ => warpgroup::shrink_registers::<32>(),
            }
            let warp = warp::warp_shuffle_idx(finish::own_warp(), 0);
            let (loader, mut state) = (load::Loader::new::<D>(p, warp), PipelineState::default());
            if warp::lane_id() == 0 && loader.has_work() {
                schedule::for_each_tile::<D>(p, |tile, matrices, k_start| {
                    if warp == 0 {
                        tiles.announce(tile);
                    }
                    dependent_launch::wait_and_launch_dependents();
                    loader.load::<D>(p, (&pipeline, &mut state), tile, matrices, k_start);
                });
            }
        } else {
            // Consumers: multiply each tile, and store it.
            match D::CONSUMERS {
                2 if D::HOLDS => warpgroup::grow_registers::<224>(),
                2 => warpgroup::grow_registers::<232>(),
                _ => warpgroup::grow_registers::<160>(),
            }
            dependent_launch::wait_and_launch_dependents();
            let staging = D::PIPELINE_BYTES + group * D::BUFFERS * store::BUFFER_BYTES;
            let writer = store::Writer::new(p, group, memory.offset(staging));
            consume::<D, ACCUMULATORS>(p, &pipeline, tiles, group, writer);
        }
    }
    // The other block's consumers arrive on this block's barriers, so it may not exit before them.
    if D::BLOCKS > 1 {
        warp::sync_warp();
        cluster::sync();
    }
}

/// Each kernel is a module of its own, so that a program compiles only those that it uses.
macro_rules! kernels_for {
    ($list:ident, input: $input:ty, output: $output:ty, halves: $halves:literal;
     $($module:ident $name:literal { consumers: $consumers:literal, cluster_blocks: $blocks:literal })*) => {
        $(#[doc = concat!("The `", $name, "` module.")]
        pub mod $module {
            use super::*;

            pub(super) struct Chosen;
            impl Design for Chosen {
                type Input = $input;
                type Output = $output;
                const HALVES: u32 = $halves;
                const CONSUMERS: u32 = $consumers;
                const BLOCKS: u32 = $blocks;
            }

            warpkit_std::module! {
                /// A product through `wgmma`.
                pub static MODULE: $name, Arch::Sm90a;
                WGMMA: Hopper = hopper::<Chosen, { Chosen::MOST_ROWS as usize / 2 }>, Chosen::BOUNDS;
            }
        })*

        /// The kernels for one type, each with its largest tile for blocks that lie side by side.
        pub static $list: &[TiledKernel<Hopper>] = &[$(TiledKernel {
            kernel: &$module::WGMMA,
            rows: $module::Chosen::MOST_ROWS,
            columns: $blocks * $module::Chosen::COLUMNS,
            depth: $module::Chosen::DEPTH,
        }),*];
    };
}
kernels_for!(FOR_F16, input: f16, output: f16, halves: 1;
    f16_block "wgmma_f16" { consumers: 2, cluster_blocks: 1 }
    f16_cluster "wgmma_f16_cluster" { consumers: 2, cluster_blocks: 2 }
    f16_wide "wgmma_f16_wide" { consumers: 3, cluster_blocks: 2 });
kernels_for!(FOR_BF16, input: bf16, output: bf16, halves: 1;
    bf16_block "wgmma_bf16" { consumers: 2, cluster_blocks: 1 }
    bf16_cluster "wgmma_bf16_cluster" { consumers: 2, cluster_blocks: 2 }
    bf16_wide "wgmma_bf16_wide" { consumers: 3, cluster_blocks: 2 });
kernels_for!(FOR_TF32, input: f32, output: f32, halves: 1;
    tf32_block "wgmma_tf32" { consumers: 2, cluster_blocks: 1 }
    tf32_cluster "wgmma_tf32_cluster" { consumers: 2, cluster_blocks: 2 });
kernels_for!(FOR_EMULATED, input: f16, output: f32, halves: 2;
    emulated_block "wgmma_emulated" { consumers: 2, cluster_blocks: 1 }
    emulated_cluster "wgmma_emulated_cluster" { consumers: 2, cluster_blocks: 2 });
