//! Which tile, how many splits of K, and which copies: those with the least estimated time.
//!
//! Large tiles run nearer the peak but waste more at the edges and in the last wave. Splitting K
//! fills idle multiprocessors, and costs a second pass over C for each split. Repacking an operand
//! costs a pass over it, and speeds up each of its loads.

use warpkit_kernels::matmul::hopper::Hopper;
use warpkit_kernels::matmul::{A, B, TileOrder, TiledKernel};

use super::scratch::{CACHE_LINE_BYTES, pads_to_cache_lines};
use super::speeds::{self, Speeds, TileSpeed};
use super::{Mapping, Product, Technique};
use crate::info::DeviceInfo;
use crate::options::Precision;

/// The least K that is worth a block of its own.
const LEAST_SPLIT: u64 = 64;
/// The most splits of a C that already fills the card.
const MOST_EVENING_SPLITS: u64 = 4;
/// An operand that could stay where it lies is repacked only if it takes at most this share of L2.
const MOST_REPACKED: f64 = 0.25;

/// A way to multiply.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub technique: Technique,
    pub splits: u64,
    pub split_length: u64,
    pub repacked: [bool; 2],
    /// The estimated time, by which rungs are compared. Zero where there is no estimate.
    pub cycles: f64,
}

impl Choice {
    /// With K in about `splits` parts that are multiples of `depth`, and nothing repacked.
    pub fn new(technique: Technique, k: u64, splits: u64, depth: u64) -> Self {
        let split_length = k.div_ceil(splits.max(1)).next_multiple_of(depth);
        Self {
            technique,
            splits: k.div_ceil(split_length.max(1)).max(1),
            split_length,
            repacked: [false; 2],
            cycles: 0.0,
        }
    }
}

fn quickest(estimates: impl Iterator<Item = (f64, Choice)>) -> Option<(f64, Choice)> {
    estimates.min_by(|a, b| a.0.total_cmp(&b.0))
}

/// The choices for one product.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub device: &'a DeviceInfo,
    pub product: &'a Product,
    /// Whether scratch may be taken only to gain speed.
    pub may_take_scratch: bool,
}

impl Search<'_> {
    /// The fastest of `tiles`, with its operands where they lie.
    pub fn fastest<P>(
        self,
        tiles: impl Iterator<Item = &'static TiledKernel<P>>,
        speeds: &Speeds,
        technique: fn(&'static TiledKernel<P>) -> Technique,
    ) -> Option<Choice> {
        let estimates =
            tiles.flat_map(|tile| self.estimates(tile, technique(tile), speeds, [0.0; 2]));
        quickest(estimates).map(|(cycles, choice)| Choice { cycles, ..choice })
    }

    /// The fastest of `tiles`, and the operands to repack: those that TMA cannot load,
    /// and those whose rows straddle cache lines if that pays.
    pub fn fastest_wgmma(self, tiles: &'static [TiledKernel<Hopper>]) -> Option<Choice> {
        let [a_ways, b_ways] = [A, B].map(|operand| self.ways_to_load(operand));
        let pairs = a_ways
            .into_iter()
            .flatten()
            .flat_map(|a| b_ways.into_iter().flatten().map(move |b| [a, b]));
        let estimates = pairs.filter_map(|ways| {
            let delays = ways.map(|way| way.delay);
            let (cycles, choice) = quickest(tiles.iter().flat_map(|tile| {
                self.estimates(tile, Technique::Wgmma(tile), &speeds::WGMMA, delays)
            }))?;
            let repacked = ways.map(|way| way.repacking.is_some());
            let repacking: f64 = ways.iter().filter_map(|way| way.repacking).sum();
            Some((cycles + repacking, Choice { repacked, ..choice }))
        });
        quickest(estimates).map(|(cycles, choice)| Choice { cycles, ..choice })
    }

    fn ways_to_load(self, operand: usize) -> [Option<Loading>; 2] {
        let Self {
            device, product, ..
        } = self;
        let (size, matrices) = (
            product.operand_bytes() as f64,
            product.matrix_count(operand) as f64,
        );
        let bytes = matrices * product.line_count(operand) as f64 * product.k as f64 * size;
        let repacked = Loading {
            repacking: Some(speeds::REPACK.cycles(device, bytes)),
            delay: 0.0,
        };
        let mapping = match product.options.precision {
            Precision::Emulated => None,
            _ => Mapping::of_operand(product, operand, None),
        };
        let Some(alignment) = mapping.map(|mapping| mapping.row_alignment(product.operand_bytes()))
        else {
            return [Some(repacked), None];
        };
        let in_place = Loading {
            repacking: None,
            delay: speeds::straddling_delay(alignment) * size,
        };
        let may_repack = self.may_take_scratch
            && alignment < CACHE_LINE_BYTES
            && pads_to_cache_lines(product.k, product.operand_bytes() as u64)
            && bytes <= MOST_REPACKED * device.l2_bytes() as f64;
        [Some(in_place), may_repack.then_some(repacked)]
    }

    /// The cycles of `tile` with each split worth trying. Each element of A and of B that a block
    /// loads adds its `delays`.
    fn estimates<P>(
        self,
        tile: &TiledKernel<P>,
        technique: Technique,
        speeds: &Speeds,
        delays: [f64; 2],
    ) -> impl Iterator<Item = (f64, Choice)> {
        let Self {
            device, product, ..
        } = self;
        let bounds = tile.kernel.info().bounds();
        let (cluster, resident) = (
            u64::from(bounds.cluster_blocks()),
            u64::from(device.resident_blocks(bounds)),
        );
        let count = tile_count(product, [tile.rows, tile.columns]).max(1);
        let slots = (u64::from(device.multiprocessors()) / cluster).max(1);
        let speed = speeds.of(tile);
        // A block's cycles for one k.
        let [rows, columns] = [tile.rows, tile.columns].map(f64::from);
        let at_peak = rows * columns / cluster as f64 / speeds.peak(product);
        let delay = (rows * delays[A] + columns * delays[B]) / cluster as f64;

        let (at_once, depth) = (slots * resident, tile.depth.into());
        let may_split = self.may_take_scratch && count < speeds.split_waves * at_once;
        let tries = match may_split {
            true if count < at_once => resident + 3,
            true => MOST_EVENING_SPLITS,
            false => 1,
        };
        (0..tries).map(move |i| {
            // Either enough for `i` blocks on each multiprocessor, or a few to even out the waves.
            let wanted = if count < at_once {
                i * slots / count
            } else {
                i + 1
            };
            let wanted = wanted.min(product.k / LEAST_SPLIT);
            let choice = Choice::new(technique, product.k, wanted, depth);
            let (blocks, length) = (
                (count * choice.splits).div_ceil(slots),
                choice.split_length as f64,
            );
            let mut cycles =
                at_peak * (length + speed.overhead) * wave_time(speed, blocks, resident)
                    + delay * length * blocks as f64;
            if cluster > 1 {
                cycles += speeds::CLUSTER_CYCLES * slots as f64;
            }
            if choice.splits > 1 {
                let partials = (choice.splits * product.elements()) as f64;
                cycles += speeds::ADD_SPLITS
                    .cycles(device, partials * product.accumulator_bytes() as f64);
            }
            (cycles, choice)
        })
    }
}

/// A way for TMA to get an operand.
#[derive(Clone, Copy)]
struct Loading {
    /// The cycles of making a copy first, if one is made.
    repacking: Option<f64>,
    /// The cycles that each element loaded adds to a block.
    delay: f64,
}

/// A multiprocessor's time for `blocks`, of which `resident` run at once, in units of one block's
/// time at the peak.
fn wave_time(speed: TileSpeed, blocks: u64, resident: u64) -> f64 {
    let (alone, crowded) = (1.0 / speed.alone, resident as f64 / speed.crowded);
    if blocks >= resident {
        // Blocks end together and are replaced together, so a last, partial wave is as crowded.
        return blocks.div_ceil(resident) as f64 * crowded;
    }
    alone + (crowded - alone) * (blocks - 1) as f64 / (resident - 1) as f64
}

fn tile_count(product: &Product, [rows, columns]: [u32; 2]) -> u64 {
    product.m.div_ceil(rows.into()) * product.n.div_ceil(columns.into()) * product.batch_count()
}

/// The order of tiles of `size`, in bands as tall as the patch that runs at once is wide.
pub(crate) fn tile_order(
    device: &DeviceInfo,
    product: &Product,
    size: [u32; 2],
    splits: u64,
) -> TileOrder {
    let patch_side = (u64::from(device.multiprocessors()) * 128 * 256).isqrt();
    let tiles = [
        product.m.div_ceil(size[0].into()),
        product.n.div_ceil(size[1].into()),
    ];
    TileOrder::new(
        tiles,
        patch_side / u64::from(size[0]),
        product.batch_count() * splits,
    )
}
