//! Which tiles a block takes. The producer works that out, and tells the consumers through shared
//! memory, which spares them the time and the registers.

use bytemuck::{Pod, Zeroable};
use warpkit_std::tensor::tma::Coordinates;
use warpkit_std::{SharedPtr, thread, warp};

use super::{Design, Hopper, MOST_STAGES, ROW_STEP};
use crate::matmul::problem::WorkItem;
use crate::matmul::{A, B, C, Epilogue};

/// A block's share of a work item.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tile {
    /// Its rows within C, rounded up to what `wgmma` takes, and never 0.
    pub rows: u32,
    /// The steps of K.
    pub steps: u32,
    pub row: u32,
    pub column: u32,
    /// Its place in C's map, or in that of the partial tiles if it is a split.
    pub coordinates: Coordinates,
    /// A set of the flags below. Those that all tiles share would otherwise take a consumer's registers.
    flags: u32,
    /// Where A, B and C start.
    offsets: [i64; 4],
}

impl Tile {
    /// TMA stores it as a partial tile.
    pub const SPLIT: u32 = 1;
    /// TMA stores it in C.
    pub const MAPPED: u32 = 2;
    /// TMA stores it in C, and the epilogue has something to do first.
    pub const UNFINISHED: u32 = 4;
    /// TMA stores it in a 16-bit C.
    pub const NARROW: u32 = 8;
    /// It is unfinished, and there is a bias.
    pub const BIASED: u32 = 16;
    /// All tiles have 64 rows of a K-major A.
    pub const SHORT: u32 = 32;
    /// It is the block's last.
    pub const LAST: u32 = 64;

    /// Whether it has any of `flags`.
    #[inline]
    pub fn is(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// Its corner, for the code that all rungs share.
    #[inline]
    pub fn corner(&self) -> WorkItem {
        WorkItem {
            row: self.row.into(),
            column: self.column.into(),
            k_start: 0,
            k_length: 0,
            offsets: [A, B, C].map(|which| self.offsets[which]),
        }
    }
}

#[inline]
fn flag(is_set: bool, flag: u32) -> u32 {
    u32::from(is_set) * flag
}

/// How a tile that is not a split reaches C, as its flags.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Route(u32);

impl Route {
    /// By the threads' own stores, which can do anything.
    pub const BY_THREADS: Self = Self(0);

    /// Through C's map, whose elements have `element_bytes`. The plan takes this only if beta is zero,
    /// any bias is one row or one dense column, and a wide C of a 16-bit type has no GELU.
    pub fn by_tma(epilogue: &Epilogue, element_bytes: usize) -> Self {
        Self(
            Tile::MAPPED
                | flag(!epilogue.is_identity(), Tile::UNFINISHED)
                | flag(epilogue.has_bias(), Tile::BIASED)
                | flag(element_bytes == 2, Tile::NARROW),
        )
    }
}

/// Calls `visit` with each of this block's tiles, its matrices in the maps of A and B, and its first k.
#[inline]
pub(super) fn for_each_tile<D: Design>(p: &Hopper, mut visit: impl FnMut(&Tile, [u32; 2], u32)) {
    let (problem, splits) = (&p.problem, &p.problem.splits);
    let [height, width] = problem.order.size.map(|side| side.get());
    let (clusters, long_splits) = (
        thread::grid_dim_x() / D::BLOCKS,
        splits.long * splits.tiles.get(),
    );
    let (mut index, rank) = (
        thread::block_idx_x() / D::BLOCKS,
        thread::block_idx_x() % D::BLOCKS,
    );
    // This block's corner in its cluster's tile.
    let (top, left) = (rank * (height - p.rows), rank * (width - D::COLUMNS));
    while index < splits.items() {
        let item = problem.tile(index, height, width);
        let (row, column) = (item.row as u32 + top, item.column as u32 + left);
        // The first load waits for all this, so a single product skips the divisions.
        let matrices = match problem.batches.count() {
            1 => [0; 3],
            _ => [A, B, C]
                .map(|which| p.matrix_steps[which].div_rem(item.offsets[which] as u64).0 as u32),
        };
        let partial = index.checked_sub(splits.whole);
        // The clusters that have no long split share the short ones.
        index = match partial {
            None => index + clusters,
            Some(partial) if partial < long_splits => splits.items(),
            Some(_) => index + clusters - long_splits,
        };
        let tile = Tile {
            rows: (problem.m.get() as u32)
                .saturating_sub(row)
                .max(1)
                .min(p.rows)
                .next_multiple_of(ROW_STEP),
            steps: (item.k_length as u32).div_ceil(D::DEPTH),
            row,
            column,
            coordinates: partial.map_or([column, row, matrices[C]], |partial| [left, top, partial]),
            flags: partial.map_or(p.route.0, |_| Tile::SPLIT)
                | flag(p.rows == 64 && p.boxes[A].k_major, Tile::SHORT)
                | flag(index >= splits.items(), Tile::LAST),
            offsets: [item.offsets[A], item.offsets[B], item.offsets[C], 0],
        };
        visit(&tile, [matrices[A], matrices[B]], item.k_start as u32);
    }
}

/// A tile as it moves to and from shared memory.
type Vectors = [[u32; 4]; size_of::<Tile>() / 16];

/// A ring of the tiles that are under way, and one thread's place in it.
pub(super) struct Tiles {
    memory: SharedPtr<u8>,
    place: u32,
}

impl Tiles {
    /// A tile has at least one stage, so the producer cannot get around a ring that is a few tiles
    /// longer than the pipeline while a consumer is still storing one.
    pub const BYTES: u32 = (MOST_STAGES + 3).next_power_of_two() * size_of::<Tile>() as u32;

    /// Describes a ring at `memory`.
    #[inline]
    pub fn new(memory: SharedPtr<u8>) -> Self {
        Self { memory, place: 0 }
    }

    #[inline]
    fn vector(&self, index: usize) -> SharedPtr<u32> {
        self.memory.offset(self.place + 16 * index as u32).cast()
    }

    #[inline]
    pub fn advance(&mut self) {
        self.place = (self.place + size_of::<Tile>() as u32) % Self::BYTES;
    }

    /// # Safety
    /// The ring has [`BYTES`](Self::BYTES) of its own, aligned to 16. The producer calls this for each
    /// tile, just before it acquires that tile's first stage.
    #[inline]
    pub unsafe fn announce(&mut self, tile: &Tile) {
        let vectors: Vectors = bytemuck::cast(*tile);
        for index in 0..vectors.len() {
            // SAFETY: the caller ensures the memory, and the ring's length that no one still reads this place.
            unsafe { self.vector(index).write_array(vectors[index]) };
        }
        self.advance();
    }

    /// # Safety
    /// The whole warp calls this, after the tile's first stage was full and before it releases one of
    /// the next tile's.
    #[inline]
    pub unsafe fn current(&self) -> Tile {
        // SAFETY: the caller ensures that the producer has written this place, and cannot be back at it.
        let vectors: Vectors =
            core::array::from_fn(|index| unsafe { self.vector(index).read_array() });
        let tile: Tile = bytemuck::cast(vectors);
        // The shuffles show the compiler that the whole warp takes the main loop's branches together.
        let [rows, steps, flags] =
            [tile.rows, tile.steps, tile.flags].map(|value| warp::warp_shuffle_idx(value, 0));
        Tile {
            rows,
            steps,
            flags,
            ..tile
        }
    }
}
