//! A consumer warp writes its 16 rows of C.
//!
//! Where C is aligned and its old values are not needed, the warp only puts them in shared memory.
//! The copy engine takes them from there while the warp goes on to its next tile. All blocks
//! finish together, so that takes a while. What does not fit in shared memory waits in registers,
//! rounded, until the next tile is under way.

use half::{bf16, f16};
use warpkit_std::tensor::tile_copy::{self, Corner};
use warpkit_std::tensor::{ROW_BYTES, convert, mma, swizzle};
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{SharedPtr, hint};

use super::{Hopper, STORE_ROWS};
use crate::matmul::C;
use crate::matmul::epilogue::Slab;
use crate::matmul::problem::Part;
use crate::number::Float;

const TILE_BYTES: u32 = STORE_ROWS * ROW_BYTES;
/// A warp's own shared memory: two tiles for the copy engine, or one slab.
pub(super) const STAGING_BYTES: u32 = 2 * TILE_BYTES;
const SLAB_COLUMNS: u32 = STAGING_BYTES / Slab::<f32>::bytes(1);

/// A type of C.
pub(super) trait Output: Float<Wide = f32> {
    /// The bits of a rounded pair, in one word or two.
    fn words(pair: [f32; 2]) -> [u32; 2];
}

macro_rules! outputs {
    ($($type:ty: $words:expr;)*) => {$(
        impl Output for $type {
            #[inline]
            fn words(pair: [f32; 2]) -> [u32; 2] {
                $words(pair)
            }
        }
    )*};
}
outputs! {
    f16: |pair| [bytemuck::cast(convert::pair_to_f16(pair)), 0];
    bf16: |pair| [bytemuck::cast(convert::pair_to_bf16(pair)), 0];
    f32: bytemuck::cast;
}

/// The columns in a tile of `T`.
const fn columns<T>() -> u32 {
    ROW_BYTES / size_of::<T>() as u32
}

/// Calls `visit` with the number, row and column of each of this lane's pairs in `columns` columns.
#[inline]
fn for_each_pair(columns: u32, visit: impl Fn(usize, u32, u32)) {
    let (row, column) = mma::first_sum();
    let row = hint::opaque(row);
    for i in 0..columns / 4 {
        visit(i as usize, row + i % 2 * 8, column + i / 2 * 8);
    }
}

/// Pair `i` in the `part`th run of `columns` columns.
#[inline]
fn pair<const SUMS: usize>(sums: &[f32; SUMS], part: u32, columns: u32, i: usize) -> [f32; 2] {
    let first = (part * columns / 2) as usize + 2 * i;
    [sums[first], sums[first + 1]]
}

/// The words of a tile that one lane has.
const TILE_WORDS: usize = (TILE_BYTES / WARP_SIZE / 4) as usize;

/// A warp's writer of C.
pub(super) struct Writer<'a> {
    params: &'a Hopper,
    /// The warp's first row in the block's tile.
    top: u32,
    staging: SharedPtr<u8>,
    /// Up to two 16-bit tiles that found the staging full, and the corner of the first.
    held: [[u32; TILE_WORDS]; 2],
    held_corner: Corner,
    is_holding: bool,
}

impl<'a> Writer<'a> {
    /// # Safety
    /// `staging` is this warp's own. The whole warp makes each call on the writer, and owns its
    /// rows of each tile.
    #[inline]
    pub unsafe fn new(params: &'a Hopper, top: u32, staging: SharedPtr<u8>) -> Self {
        Self {
            params,
            top,
            staging,
            held: [[0; TILE_WORDS]; 2],
            held_corner: [0; 3],
            is_holding: false,
        }
    }

    /// Starts writing the `sums` of `tile`. A [`flush`](Self::flush) must come before the next.
    #[inline]
    pub fn write<T: Output, const SUMS: usize>(&mut self, tile: &Part, sums: &[f32; SUMS]) {
        // Nothing is held now, and saying so frees the registers.
        (self.held, self.held_corner) = ([[0; TILE_WORDS]; 2], [0; 3]);
        let p = self.params;
        let corner = [
            tile.column as u32,
            tile.row as u32 + self.top,
            p.matrix(C, tile),
        ];
        if !p.stores_tiles {
            let slab = Slab::new(self.staging, SLAB_COLUMNS);
            let (count, corner) = (2 * SUMS / SLAB_COLUMNS as usize, |part| {
                [self.top, part * SLAB_COLUMNS]
            });
            // SAFETY: the promise made to `new`, and the lanes' pairs fill the slab.
            unsafe {
                slab.store::<T>(&p.problem, tile, count, corner, |part| {
                    for_each_pair(SLAB_COLUMNS, |i, row, column| {
                        slab.put(row, column, pair(sums, part as u32, SLAB_COLUMNS, i))
                    });
                });
            }
        } else if p.problem.has_wide_output::<T>() {
            for part in 0..2 * SUMS as u32 / columns::<f32>() {
                self.send::<f32>(part, corner, self.round::<f32, SUMS>(sums, part));
            }
        } else {
            for part in 0..2 * SUMS as u32 / columns::<T>() {
                match part.checked_sub(2) {
                    None => self.send::<T>(part, corner, self.round::<T, SUMS>(sums, part)),
                    Some(i) => {
                        (self.held[i as usize], self.held_corner, self.is_holding) =
                            (self.round::<T, SUMS>(sums, part), corner, true)
                    }
                }
            }
        }
    }

    /// Sends what is held.
    #[inline]
    pub fn flush<T: Output, const SUMS: usize>(&mut self) {
        if self.is_holding {
            for part in 2..(2 * SUMS as u32 / columns::<T>()).min(4) {
                self.send::<T>(part, self.held_corner, self.held[part as usize - 2]);
            }
            self.is_holding = false;
        }
    }

    /// This lane's words of the `part`th tile of `T`.
    #[inline]
    fn round<T: Output, const SUMS: usize>(
        &self,
        sums: &[f32; SUMS],
        part: u32,
    ) -> [u32; TILE_WORDS] {
        let alpha = self.params.problem.alpha as f32;
        let words_per_pair = size_of::<[T; 2]>() / 4;
        core::array::from_fn(|i| {
            T::words(pair(sums, part, columns::<T>(), i / words_per_pair).map(|sum| alpha * sum))
                [i % words_per_pair]
        })
    }

    /// Hands the `part`th tile of `T` to the copy engine.
    #[inline]
    fn send<T: Output>(&self, part: u32, [column, row, matrix]: Corner, words: [u32; TILE_WORDS]) {
        let buffer = self.staging.offset(part % 2 * TILE_BYTES);
        match part {
            0 => tile_copy::wait_for_stores::<0>(),
            _ => tile_copy::wait_for_stores::<1>(),
        }
        warp::sync_warp();
        for_each_pair(columns::<T>(), |i, row, column| {
            let place = buffer
                .offset(swizzle(row * ROW_BYTES + column * size_of::<T>() as u32))
                .cast();
            // SAFETY: the buffer's last store has read it, and the lanes' pairs fill it once each.
            unsafe {
                match size_of::<T>() {
                    2 => place.write(words[i]),
                    _ => place.write_array([words[2 * i], words[2 * i + 1]]),
                }
            }
        });
        tile_copy::publish();
        warp::sync_warp();
        if warp::lane_id() == 0 {
            // SAFETY: the buffer is full and published.
            unsafe {
                self.params
                    .copier(C)
                    .store(buffer, [column + part * columns::<T>(), row, matrix])
            };
        }
    }
}
