//! How much of each kind of [work](super::model) a way to multiply has.

use warpkit_kernels::matmul::{A, B, C, TiledKernel};
use warpkit_kernels::vector::VECTOR_BYTES;
use warpkit_std::tensor::{PANEL_LINES, ROW_BYTES};

use super::cost::Choice;
use super::model::{CardTerms, KernelTerms, Terms};
use super::scratch::{CACHE_LINE_BYTES, copy_pitch};
use super::{Product, Technique, wgmma};
use crate::info::DeviceInfo;
use crate::options::Activation;

const SECTOR_BYTES: f64 = 32.0;

/// How a kernel's blocks lie on a card.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// The values of K in a step.
    pub depth: u64,
    /// The blocks in a cluster.
    cluster: u64,
    /// The clusters that run side by side, on multiprocessors of their own.
    pub places: u64,
    /// The blocks that share a multiprocessor.
    pub resident: u64,
}

impl Block {
    pub fn new<P>(device: &DeviceInfo, tile: &TiledKernel<P>) -> Self {
        let bounds = tile.kernel.info().bounds();
        let cluster = u64::from(bounds.cluster_blocks());
        Self {
            depth: tile.depth.into(),
            cluster,
            places: (u64::from(device.multiprocessors()) / cluster).max(1),
            resident: device.resident_blocks(bounds).into(),
        }
    }
}

pub(super) fn of(device: &DeviceInfo, product: &Product, block: Block, choice: &Choice) -> Terms {
    let operands = if product.has_one_operand {
        &[A][..]
    } else {
        &[A, B]
    };
    let bytes = c_size(product)
        + operands
            .iter()
            .map(|&operand| product.operand_size(operand))
            .sum::<f64>();
    let is_beyond_l2 = bytes > device.l2_bytes() as f64 / 2.0;
    let memory = if is_beyond_l2 {
        bytes / f64::from(device.multiprocessors())
    } else {
        0.0
    };
    let (mut kernel, mut card) = (
        in_kernel(product, block, choice),
        on_card(device, product, choice),
    );
    (kernel.stalled, card.memory) = (memory, memory);
    (kernel, card)
}

fn c_size(product: &Product) -> f64 {
    product.elements() as f64 * product.output_bytes() as f64
}

fn block_size(choice: &Choice) -> [u32; 2] {
    match choice.technique {
        Technique::Wgmma(tile) => wgmma::block_size(tile, choice.tiling.size),
        _ => choice.tiling.size,
    }
}

fn in_kernel(product: &Product, block: Block, choice: &Choice) -> KernelTerms {
    let (tiling, is_wgmma) = (
        choice.tiling,
        matches!(choice.technique, Technique::Wgmma(_)),
    );
    let (slots, resident) = (block.places * block.resident, block.resident as f64);
    let size = block_size(choice).map(u64::from);
    // `wgmma` multiplies an A that is not K-major in whole panels.
    let is_padded = is_wgmma && !choice.repacked[A] && product.lines(A).column_step != 1;
    let rows = size[0].next_multiple_of(if is_padded { PANEL_LINES.into() } else { 1 });
    let (area, k) = (
        (rows * size[1]) as f64,
        product.k.next_multiple_of(block.depth) as f64,
    );
    let stored_area = (size[0].min(product.m) * size[1].min(product.n)) as f64;

    // The whole tiles, and then the splits: their waves, a slot's K, and a multiprocessor's blocks.
    // Blocks end together and are replaced together, so a last, partial wave is as crowded.
    let blocks_for = |items: u64| items.min(slots).div_ceil(block.places) as f64;
    let waves = tiling.whole().div_ceil(slots) as f64;
    let whole = (waves, waves * k, blocks_for(tiling.whole()));
    let splits = tiling.cut.map_or((0.0, 0.0, 0.0), |cut| {
        let spare = slots.saturating_sub(cut.long * cut.tiles).max(1);
        let short = ((cut.count - cut.long) * cut.tiles).div_ceil(spare);
        let waves = (cut.long * cut.tiles).div_ceil(slots);
        let length = (waves * cut.lengths[0]).max(short * cut.lengths[1]);
        (waves as f64, length as f64, blocks_for(tiling.partials()))
    });

    let mut work = KernelTerms {
        launches: if !is_wgmma && whole.0 > 0.0 {
            1.0 + splits.0.min(1.0)
        } else {
            1.0
        },
        filling_launches: f64::from(2 * (tiling.whole() + tiling.partials()) > slots),
        stored: stored_area * splits.0 * splits.2 * product.accumulator_bytes() as f64,
        average: tiling.tiles as f64 / block.places as f64 * area * k,
        ..KernelTerms::default()
    };
    let c_bytes = stored_area * whole.0 * whole.2 * product.output_bytes() as f64;
    let c = product.matrices[C];
    let takes_vectors =
        product.options.beta == 0.0 && product.row_alignment(C) >= VECTOR_BYTES as u64;
    match (c.column_step == 1 || product.n == 1, takes_vectors) {
        (true, true) => work.stored += c_bytes,
        (true, false) => work.slabbed += c_bytes,
        // Each element is then a request of its own, for a whole sector.
        (false, _) => work.slabbed += stored_area * whole.0 * whole.2 * SECTOR_BYTES,
    }
    if product.options.activation == Activation::Gelu {
        // `wgmma` activates all of its accumulators, however few rows the tile has.
        let area = match choice.technique {
            Technique::Wgmma(tile) => f64::from(tile.rows) * size[1] as f64,
            _ => stored_area,
        };
        work.activated = area * whole.0 * whole.2;
    }

    let mut loaded_depth = 0.0;
    for (waves, depth, blocks) in [whole, splits] {
        let crowding = if resident > 1.0 {
            (blocks - 1.0).max(0.0) / (resident - 1.0)
        } else {
            1.0
        };
        work.crowded += area * depth * resident * crowding;
        work.alone += area * depth * (1.0 - crowding);
        work.waves += waves;
        work.depth += depth;
        loaded_depth += depth * blocks;
    }
    for operand in [A, B] {
        let (lines, alignment) = loading(product, choice, operand);
        let class = match alignment {
            CACHE_LINE_BYTES.. => &mut work.loaded_128,
            32.. => &mut work.loaded_32,
            16.. => &mut work.loaded_16,
            _ => &mut work.loaded_odd,
        };
        *class +=
            (lines * product.operand_bytes() as u64) as f64 / block.cluster as f64 * loaded_depth;
    }
    let busy = work.average / (work.crowded + work.alone);
    work.loaded_on_average = busy * (work.loaded_128 + work.loaded_32 + work.loaded_16);
    work
}

/// The lines of an operand that a tile loads, and the alignment of the rows that it loads them from.
fn loading(product: &Product, choice: &Choice, operand: usize) -> (u64, u64) {
    let (size, count) = (product.operand_bytes() as u64, product.line_count(operand));
    let lines = u64::from(choice.tiling.size[operand]);
    if choice.repacked[operand] {
        let size = if choice.technique.emulates(product) {
            2
        } else {
            size
        };
        return (
            lines.min(count),
            size << copy_pitch(product.k, size).trailing_zeros().min(8),
        );
    }
    let alignment = product.row_alignment(operand);
    if product.lines(operand).column_step == 1 || lines >= count {
        return (lines.min(count), alignment);
    }
    // Tiles start within the rows, and TMA loads whole boxes of them.
    let box_lines = match choice.technique {
        Technique::Wgmma(_) => u64::from(ROW_BYTES) / size,
        _ => 1,
    };
    let own = u64::from(block_size(choice)[operand]);
    (
        own.next_multiple_of(box_lines) * (lines / own),
        alignment.min(1 << (own * size).trailing_zeros()),
    )
}

fn on_card(device: &DeviceInfo, product: &Product, choice: &Choice) -> CardTerms {
    let share = |bytes: f64| bytes / f64::from(device.multiprocessors());
    let mut work = CardTerms::default();
    if choice.tiling.cut.is_some() {
        (work.adds, work.added) = (1.0, share(choice.tiling.partial_bytes(product) as f64));
    }
    if choice.tiling.is_triangle {
        (work.copies, work.copied) = (1.0, share(c_size(product) / 2.0));
    }
    let copied = [A, B]
        .into_iter()
        .filter(|&operand| choice.repacked[operand]);
    for operand in copied.take(if product.has_one_operand { 1 } else { 2 }) {
        let (launches, bytes) = match choice.technique.emulates(product) {
            true => (&mut work.splits, &mut work.split),
            false => (&mut work.copies, &mut work.copied),
        };
        *launches += 1.0;
        *bytes += share(product.operand_size(operand));
    }
    work
}
