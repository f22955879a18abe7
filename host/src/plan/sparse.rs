//! How the kernels of sparse matrices share their work.

use warpkit_kernels::sparse::{THREADS, columns, tiled};
use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{Bounds, KernelInfo};

use crate::grid::Grid;
use crate::info::DeviceInfo;

/// The fewest and the most places in a stretch. Longer ones leave fewer rows to join.
const STRETCH: [u64; 2] = [128, 4096];
/// Stretches are short until a multiprocessor has this many.
const STRETCHES_PER_MULTIPROCESSOR: u64 = 128;
/// The percentage of shared memory that is used. The rest is L1, which holds the loads in flight.
const SHARED_PERCENT: u32 = 86;
/// The blocks with bands that share a multiprocessor, so that one works while another is at a barrier.
const BANDS_PER_MULTIPROCESSOR: u32 = 2;
/// A block with a band has this many threads for each entry of an average step.
const THREADS_PER_ENTRY: f64 = 1.25;
/// If a multiprocessor's blocks have fewer entries in their steps, transposing is faster than bands.
const LEAST_ENTRIES_IN_STEPS: f64 = 16.0;
/// A block with a band passes over this many empty rows in the time of one step.
const EMPTY_ROWS_PER_STEP: f64 = 32.0;
/// A split has at least this many entries for each column, to be worth its states.
const LEAST_ENTRIES_PER_STATE: u64 = 4;
/// Tiles are used if they read this many times fewer bytes of the dense matrix.
const LEAST_REUSE: f64 = 1.5;
/// They are not if a row, which one team owns, is this many times longer than the mean.
const MOST_SKEW: u64 = 16;
/// The least that a read of global memory costs.
const SECTOR_BYTES: u64 = 32;

/// What plans know of a matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outline {
    pub rows: u64,
    pub columns: u32,
    pub entries: u64,
    pub lengths: Lengths,
    pub stretch_shift: u32,
}

/// How uneven the rows are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lengths {
    pub longest: u64,
    pub empty_rows: u64,
}

/// The dynamic shared memory of each of `blocks` on one multiprocessor.
fn shared_budget(device: &DeviceInfo, blocks: u32) -> u32 {
    /// What the driver takes for a block, and the kernels' static arrays.
    const RESERVED_BYTES: u32 = 2048;
    device.multiprocessor.shared_bytes / 100 * SHARED_PERCENT / blocks - RESERVED_BYTES
}

impl Outline {
    pub fn new(device: &DeviceInfo, shape: [usize; 2], entries: u64, lengths: Lengths) -> Self {
        let rows = shape[0] as u64;
        let wanted = u64::from(device.multiprocessors()) * STRETCHES_PER_MULTIPROCESSOR;
        let stretch = ((rows + entries) / wanted).clamp(STRETCH[0], STRETCH[1]);
        Self {
            rows,
            columns: shape[1] as u32,
            entries,
            lengths,
            stretch_shift: stretch.ilog2(),
        }
    }

    pub fn stretches(&self) -> u64 {
        (self.rows + self.entries).div_ceil(1 << self.stretch_shift)
    }

    /// A warp for each stretch.
    pub fn warps(&self, kernel: &KernelInfo) -> Grid {
        Grid::blocks(self.blocks_of_warps(kernel))
    }

    fn blocks_of_warps(&self, kernel: &KernelInfo) -> u64 {
        let warps = kernel.bounds().max_threads() / WARP_SIZE;
        self.stretches().div_ceil(warps.into())
    }

    /// A thread for each stretch and each of a row's `width` results.
    pub fn threads(&self, width: u64) -> Grid {
        Grid::blocks((self.stretches() * width).div_ceil(THREADS.into()))
    }

    /// A warp for each column.
    pub fn column_warps(&self) -> Grid {
        Grid::blocks(self.columns.div_ceil(THREADS / WARP_SIZE).into())
    }

    /// If a vector with elements of `size` bytes is worth copying to shared memory, the grid whose
    /// blocks do so once and then take many stretches.
    pub fn staging(&self, device: &DeviceInfo, kernel: &KernelInfo, size: usize) -> Option<Grid> {
        let resident = device.resident_blocks(kernel.bounds());
        let bytes = u64::from(self.columns) * size as u64;
        let most = u64::from(resident * device.multiprocessors());
        let blocks = self.blocks_of_warps(kernel).min(most);
        let is_reused = self.entries >= blocks * u64::from(self.columns);
        (is_reused && bytes <= shared_budget(device, resident).into())
            .then(|| Grid::blocks(blocks).shared_bytes(bytes as u32))
    }

    /// The mean number of entries that a block with a band adds in the time of one step.
    fn step_length(&self, bands: u32) -> f64 {
        let empty = self.lengths.empty_rows;
        let steps = (self.rows - empty) as f64 + empty as f64 / EMPTY_ROWS_PER_STEP;
        self.entries as f64 / (steps * f64::from(bands))
    }

    /// The bands for states of `state_bytes`, unless there are no entries or too many columns.
    pub fn bands(&self, device: &DeviceInfo, state_bytes: usize) -> Option<Bands> {
        if self.entries == 0 || self.columns > columns::MAX_COLUMNS {
            return None;
        }
        let list_bytes = columns::shared_bytes(columns::MAX_THREADS, 0);
        let room = shared_budget(device, BANDS_PER_MULTIPROCESSOR) - list_bytes;
        let count = self.columns.div_ceil(room / state_bytes as u32);
        let band_columns = self.columns.div_ceil(count);
        let count = self.columns.div_ceil(band_columns);

        let step_length = self.step_length(count);
        let threads = ((step_length * THREADS_PER_ENTRY) as u32)
            .clamp(1, columns::MAX_THREADS)
            .next_multiple_of(WARP_SIZE);
        let shared_bytes = columns::shared_bytes(threads, band_columns * state_bytes as u32);
        let bounds = Bounds::threads(threads)
            .min_blocks(BANDS_PER_MULTIPROCESSOR * columns::MAX_THREADS / threads)
            .shared_bytes(shared_bytes);
        let resident = device.resident_blocks(bounds);

        let affordable = self.entries / (LEAST_ENTRIES_PER_STATE * u64::from(self.columns));
        let splits = u64::from(resident * device.multiprocessors() / count);
        let split_stretches = self.stretches().div_ceil(splits.min(affordable).max(1));
        let splits = self.stretches().div_ceil(split_stretches);
        Some(Bands {
            count,
            band_columns,
            splits: splits as u32,
            split_stretches,
            grid: Grid::blocks(splits * u64::from(count))
                .threads(threads)
                .shared_bytes(shared_bytes),
            beats_transposing: step_length * f64::from(resident) >= LEAST_ENTRIES_IN_STEPS,
        })
    }

    /// The tiles of a product with `width` dense columns of `size` bytes, if they are the faster way.
    pub fn tiles(&self, device: &DeviceInfo, width: usize, size: usize) -> Option<Tiles> {
        let row_bytes = (width as u64).saturating_mul(size as u64);
        let panels = u32::try_from(row_bytes.div_ceil(tiled::PANEL_BYTES.into())).ok()?;
        let blocks = self.rows.div_ceil(tiled::ROWS.into()) * u64::from(panels);
        let staged = blocks as f64 * f64::from(self.columns) * f64::from(tiled::PANEL_BYTES);
        let direct = self.entries as f64 * row_bytes.max(SECTOR_BYTES) as f64;
        let is_faster = direct > LEAST_REUSE * staged
            && 2 * blocks >= device.multiprocessors().into()
            && self.lengths.longest <= MOST_SKEW * self.entries.div_ceil(self.rows.max(1));
        let band_rows = (shared_budget(device, 1) / tiled::PANEL_BYTES).min(self.columns);
        is_faster.then(|| Tiles {
            panels,
            band_rows,
            grid: Grid::blocks(blocks).shared_bytes(band_rows * tiled::PANEL_BYTES),
        })
    }
}

/// How columns are reduced: see [`columns`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bands {
    pub count: u32,
    pub band_columns: u32,
    pub splits: u32,
    pub split_stretches: u64,
    pub grid: Grid,
    pub beats_transposing: bool,
}

/// How a dense matrix goes through shared memory: see [`tiled`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiles {
    pub panels: u32,
    pub band_rows: u32,
    pub grid: Grid,
}

#[cfg(test)]
mod tests {
    use warpkit_kernels::sparse::{POWERS_F32, TIMES_TILES_F32, TIMES_VECTOR_F32};

    use super::*;
    use crate::device::Device;

    fn card(compute_capability: (u32, u32)) -> DeviceInfo {
        let mut info = Device::cpu().info().clone().posing_as(compute_capability);
        info.multiprocessors = 132;
        info
    }

    fn even(device: &DeviceInfo, shape: [usize; 2], length: u64) -> Outline {
        let lengths = Lengths {
            longest: length,
            empty_rows: 0,
        };
        Outline::new(device, shape, shape[0] as u64 * length, lengths)
    }

    #[test]
    fn each_kind_of_matrix_gets_its_technique() {
        let device = card((9, 0));
        let choices = |outline: Outline| {
            [
                outline
                    .bands(&device, 16)
                    .is_some_and(|bands| bands.beats_transposing),
                outline
                    .staging(&device, TIMES_VECTOR_F32.info(), 4)
                    .is_some(),
                outline.tiles(&device, 50, 4).is_some(),
            ]
        };
        let counts = even(&device, [500_000, 20_000], 1_000);
        assert_eq!(choices(counts), [true; 3]);
        assert_eq!(choices(even(&device, [1 << 22, 1 << 22], 10)), [false; 3]);
        assert_eq!(choices(even(&device, [1 << 24, 50], 2)), [true; 3]);
        let (mut skewed, mut mostly_empty) = (counts, counts);
        skewed.lengths.longest = 20_000;
        assert_eq!(choices(skewed), [true, true, false]);
        mostly_empty.lengths.empty_rows = 99 * counts.rows;
        mostly_empty.rows = 100 * counts.rows;
        assert_eq!(choices(mostly_empty), [true, true, false]);
    }

    #[test]
    fn plans_cover_the_matrix_and_fit_every_card() {
        for device in [(7, 5), (8, 0), (8, 6), (9, 0)].map(card) {
            for columns in [1, 31, 5_000, 20_011, 1 << 22] {
                for (rows, length) in [(1, 1), (1_000, columns), (5_000_000, columns.min(1_000))] {
                    let outline = even(&device, [rows, columns], length as u64);
                    for state_bytes in [16, 48] {
                        let bands = outline.bands(&device, state_bytes).unwrap();
                        bands.grid.shape(POWERS_F32.info(), &device).unwrap();
                        assert_eq!(outline.columns.div_ceil(bands.band_columns), bands.count);
                        let splits = outline.stretches().div_ceil(bands.split_stretches);
                        assert_eq!(splits, bands.splits.into());
                    }
                    if let Some(tiles) = outline.tiles(&device, 100, 4) {
                        tiles.grid.shape(TIMES_TILES_F32.info(), &device).unwrap();
                    }
                }
            }
        }
    }
}
