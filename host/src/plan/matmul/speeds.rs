//! How fast each kernel runs: the data of the cost model.
//!
//! The figures are fitted to times on an H100, over some 300 shapes in `f32`, `f64`, `bf16` and
//! tf32. Those of the short-K tiles, of 128 x 128 in `mma.sync` and of 256 x 128 are estimates.

use warpkit_kernels::matmul::TiledKernel;

use super::Product;
use super::scratch::CACHE_LINE_BYTES;
use crate::element::FloatType;
use crate::info::DeviceInfo;
use crate::options::Precision;

/// The cycles that each cluster adds to a launch.
pub(super) const CLUSTER_CYCLES: f64 = 35.0;

/// The cycles that a byte adds to a block, if TMA loads it from rows that start at
/// multiples of `alignment`. Below a cache line, most rows of a panel straddle two.
pub(super) fn straddling_delay(alignment: u64) -> f64 {
    match alignment {
        ..32 => 0.015,
        32..CACHE_LINE_BYTES => 0.0065,
        _ => 0.0,
    }
}

/// A further kernel that makes one pass over some memory.
pub(super) struct Pass {
    launch_cycles: f64,
    /// For each multiprocessor.
    bytes_per_cycle: f64,
}

impl Pass {
    pub fn cycles(&self, device: &DeviceInfo, bytes: f64) -> f64 {
        self.launch_cycles + bytes / (f64::from(device.multiprocessors()) * self.bytes_per_cycle)
    }
}

pub(super) const ADD_SPLITS: Pass = Pass {
    launch_cycles: 3800.0,
    bytes_per_cycle: 9.5,
};

pub(super) const REPACK: Pass = Pass {
    launch_cycles: 1900.0,
    bytes_per_cycle: 4.3,
};

/// A family of kernels.
pub(super) struct Speeds {
    /// A multiprocessor's multiply-adds in a cycle, at best, in `f32` or a 16-bit type.
    peak: f64,
    on_tensor_cores: bool,
    /// A C of this many waves of tiles is never split. That bounds the scratch, and on tensor cores
    /// the pass over the splits would cost more than a partial wave does.
    pub split_waves: u64,
    /// The first stands for any that is not listed.
    tiles: &'static [TileSpeed],
}

#[derive(Clone, Copy)]
pub(super) struct TileSpeed {
    /// These three say which kernel it is.
    rows: u32,
    columns: u32,
    threads: u32,
    /// Its share of the peak, with as many blocks as fit on a multiprocessor.
    pub crowded: f64,
    /// Its share with one block.
    pub alone: f64,
    /// What starting and storing a tile cost, as further values of K.
    pub overhead: f64,
}

impl Speeds {
    /// The peak for the type and precision of `product`.
    pub fn peak(&self, product: &Product) -> f64 {
        let slowdown = match (product.dtype, product.options.precision) {
            _ if !self.on_tensor_cores => 1.0,
            (FloatType::F64, _) => 8.0,
            (FloatType::F32, Precision::Emulated) => 3.0,
            (FloatType::F32, Precision::Tf32) => 2.0,
            (FloatType::F32, Precision::Full) | (FloatType::F16 | FloatType::Bf16, _) => 1.0,
        };
        self.peak / slowdown
    }

    pub fn of<P>(&self, tile: &TiledKernel<P>) -> TileSpeed {
        let threads = tile.kernel.info().bounds().max_threads();
        let key = [tile.rows, tile.columns, threads];
        let listed = self
            .tiles
            .iter()
            .find(|entry| [entry.rows, entry.columns, entry.threads] == key);
        *listed.unwrap_or(&self.tiles[0])
    }
}

#[rustfmt::skip]
pub(super) const BLOCKED: Speeds = Speeds {
    peak: 128.0,
    on_tensor_cores: false,
    split_waves: 3,
    tiles: &[
        TileSpeed { rows: 128, columns: 64, threads: 128, crowded: 0.70, alone: 0.50, overhead: 24.0 },
        TileSpeed { rows: 64, columns: 128, threads: 128, crowded: 0.68, alone: 0.50, overhead: 24.0 },
        TileSpeed { rows: 128, columns: 256, threads: 256, crowded: 0.84, alone: 0.84, overhead: 25.0 },
        TileSpeed { rows: 128, columns: 128, threads: 128, crowded: 0.79, alone: 0.65, overhead: 21.0 },
        TileSpeed { rows: 64, columns: 64, threads: 64, crowded: 0.69, alone: 0.34, overhead: 35.0 },
        TileSpeed { rows: 128, columns: 32, threads: 128, crowded: 0.60, alone: 0.46, overhead: 23.0 },
        TileSpeed { rows: 32, columns: 128, threads: 128, crowded: 0.64, alone: 0.48, overhead: 24.0 },
        TileSpeed { rows: 128, columns: 64, threads: 256, crowded: 0.73, alone: 0.73, overhead: 60.0 },
        TileSpeed { rows: 64, columns: 64, threads: 256, crowded: 0.70, alone: 0.70, overhead: 120.0 },
        TileSpeed { rows: 32, columns: 64, threads: 256, crowded: 0.60, alone: 0.60, overhead: 180.0 },
    ],
};

#[rustfmt::skip]
pub(super) const MMA_SYNC: Speeds = Speeds {
    peak: 1024.0,
    on_tensor_cores: true,
    split_waves: 1,
    tiles: &[
        TileSpeed { rows: 128, columns: 128, threads: 128, crowded: 0.96, alone: 0.75, overhead: 64.0 },
        TileSpeed { rows: 128, columns: 64, threads: 128, crowded: 0.78, alone: 0.66, overhead: 32.0 },
        TileSpeed { rows: 64, columns: 64, threads: 128, crowded: 0.73, alone: 0.57, overhead: 29.0 },
        TileSpeed { rows: 32, columns: 32, threads: 128, crowded: 0.52, alone: 0.39, overhead: 44.0 },
    ],
};

#[rustfmt::skip]
pub(super) const WGMMA: Speeds = Speeds {
    peak: 2048.0,
    on_tensor_cores: true,
    split_waves: 1,
    tiles: &[
        TileSpeed { rows: 256, columns: 256, threads: 384, crowded: 0.82, alone: 0.82, overhead: 115.0 },
        TileSpeed { rows: 256, columns: 192, threads: 384, crowded: 0.79, alone: 0.79, overhead: 115.0 },
        TileSpeed { rows: 128, columns: 256, threads: 384, crowded: 0.816, alone: 0.816, overhead: 115.0 },
        TileSpeed { rows: 256, columns: 128, threads: 384, crowded: 0.785, alone: 0.785, overhead: 115.0 },
        TileSpeed { rows: 128, columns: 128, threads: 384, crowded: 0.665, alone: 0.665, overhead: 115.0 },
        TileSpeed { rows: 128, columns: 64, threads: 384, crowded: 0.51, alone: 0.51, overhead: 115.0 },
    ],
};
