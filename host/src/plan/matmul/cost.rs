//! Which tile, and how many splits of K: the pair with the least estimated time.
//!
//! Large tiles run nearer the peak but waste more at the edges and in the last wave. Splitting K
//! fills idle multiprocessors, and costs a second pass over C for each split.

use warpkit_kernels::matmul::{TileOrder, TiledKernel};

use super::{Product, Technique};
use crate::DeviceInfo;

/// The cycles that a further launch costs.
const LAUNCH_CYCLES: f64 = 5000.0;
/// The cycles that each cluster adds to a launch.
const CLUSTER_CYCLES: f64 = 30.0;
/// The bytes that a multiprocessor writes and reads back in a cycle.
const BYTES_PER_CYCLE: f64 = 12.0;
/// The least K that is worth a block of its own.
const LEAST_SPLIT: u64 = 128;

/// How fast a family of kernels runs, as measured on an H100.
pub(super) struct Speeds {
    /// A multiprocessor's multiply-adds in a cycle, at best.
    pub peak: f64,
    /// The share of that for each size of tile, with enough blocks to fill a multiprocessor.
    pub shares: &'static [([u32; 2], f64)],
    /// The warps that a multiprocessor needs to reach it.
    pub warps: u32,
    /// What starting and storing a tile cost, as further values of K.
    pub overhead: f64,
}

pub(super) const BLOCKED: Speeds = Speeds {
    peak: 128.0,
    shares: &[
        ([128, 256], 0.80),
        ([128, 128], 0.78),
        ([128, 64], 0.58),
        ([64, 64], 0.66),
        ([128, 32], 0.55),
        ([32, 128], 0.55),
    ],
    warps: 8,
    overhead: 24.0,
};

pub(super) const MMA_SYNC: Speeds = Speeds {
    peak: 1024.0,
    shares: &[],
    warps: 8,
    overhead: 64.0,
};

pub(super) const WGMMA: Speeds = Speeds {
    peak: 2048.0,
    shares: &[
        ([256, 256], 0.95),
        ([128, 256], 0.945),
        ([256, 128], 0.85),
        ([128, 128], 0.72),
        ([128, 64], 0.52),
    ],
    warps: 1,
    overhead: 128.0,
};

/// K in about `splits` parts that are multiples of `depth`: their number and their length.
pub(super) fn cut(k: u64, splits: u64, depth: u64) -> (u64, u64) {
    let length = k.div_ceil(splits.max(1)).next_multiple_of(depth);
    (k.div_ceil(length), length)
}

/// The fastest of `tiles`, where a multiply-add takes `slowdown` times as long as `speeds` says.
/// Gives its `technique`, and the number and length of its splits.
pub(super) fn fastest<P>(
    device: &DeviceInfo,
    product: &Product,
    tiles: impl Iterator<Item = &'static TiledKernel<P>>,
    (speeds, slowdown): (&Speeds, f64),
    may_split: bool,
    technique: fn(&'static TiledKernel<P>) -> Technique,
) -> Option<(Technique, u64, u64)> {
    let multiprocessors = u64::from(device.multiprocessors());
    let mut best = None;

    for tile in tiles {
        let bounds = tile.kernel.info().bounds();
        let (cluster, resident) = (
            u64::from(bounds.cluster_blocks()),
            u64::from(bounds.min_resident_blocks()),
        );
        let count = tile_count(product, [tile.rows, tile.columns]).max(1);
        let slots = (multiprocessors / cluster).max(1);
        let share = speeds
            .shares
            .iter()
            .find(|(size, _)| *size == [tile.rows, tile.columns])
            .map_or(0.5, |entry| entry.1);
        for waves in 0..=if may_split && count < slots * resident {
            resident + 1
        } else {
            0
        } {
            let wanted = (waves * slots / count).min(product.k / LEAST_SPLIT);
            let (splits, split_length) = cut(product.k, wanted, tile.depth.into());
            let turns = (count * splits).div_ceil(slots);
            let warps = turns.min(resident) * u64::from(bounds.max_threads() / 32);
            let rate = speeds.peak / slowdown
                * share
                * if warps < speeds.warps.into() {
                    0.8
                } else {
                    1.0
                };
            let area = f64::from(tile.rows * tile.columns) / cluster as f64;
            let mut cycles = turns as f64 * area * (split_length as f64 + speeds.overhead) / rate;
            if cluster > 1 {
                cycles += CLUSTER_CYCLES * slots as f64;
            }
            if splits > 1 {
                let bytes = (splits * product.elements()) as f64 * product.wide().size() as f64;
                cycles += LAUNCH_CYCLES + bytes / (multiprocessors as f64 * BYTES_PER_CYCLE);
            }
            if best.as_ref().is_none_or(|&(least, _)| cycles < least) {
                best = Some((cycles, (technique(tile), splits, split_length)));
            }
        }
    }
    best.map(|(_, choice)| choice)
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
