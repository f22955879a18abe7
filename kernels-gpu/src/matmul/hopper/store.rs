//! A consumer writes its 64 columns of a tile, transposing them on their way through shared memory.
//!
//! It works in *rounds*, which each fill a buffer with four *boxes* of 16 rows of 128 bytes. Each of
//! its warps then hands one box to TMA, which stores it while the consumer goes on. All blocks reach
//! their epilogue together, so those stores are slow, and there are at most two buffers. So two more
//! rounds of a 16-bit C are held in registers until the next tile is under way, if there is room.
//! Their GELU waits too, and so costs nothing beside the tensor cores' work.
//!
//! Where C has no tensor map, the boxes hold bare accumulators, and serve the warps as slabs.

use core::marker::PhantomData;

use half::{bf16, f16};
use warpkit_std::tensor::tma::{self, Coordinates};
use warpkit_std::tensor::{PANEL_LINES, ROW_BYTES, convert, swizzle, warpgroup};
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{SharedPtr, hint};

use super::finish::{own_warp, places};
use super::{Design, Hopper, PARTIALS, STORE_ROWS, Tile};
use crate::matmul::problem::WorkItem;
use crate::matmul::{Activation, C};
use crate::number::Float;

const WARPS: u32 = warpgroup::THREADS / WARP_SIZE;
const BOX_BYTES: u32 = STORE_ROWS * ROW_BYTES;
pub(super) const BUFFER_BYTES: u32 = WARPS * BOX_BYTES;

/// The words that a lane has in a round.
const ROUND_WORDS: usize = (BUFFER_BYTES / warpgroup::THREADS / 4) as usize;
/// The rows in a round of `f32`, in which a word is an accumulator. A 16-bit round has twice as many.
const WIDE_ROWS: u32 = 2 * ROUND_WORDS as u32;
const NARROW_ROWS: u32 = 2 * WIDE_ROWS;
/// The columns in a box of `f32`.
const WIDE_COLUMNS: u32 = ROW_BYTES / 4;

/// The step of a tile at which the rest of the tile before is stored. By then TMA has had time to
/// empty the staging.
const FLUSH_STEP: u32 = 4;
/// The accumulators in two 16-bit rounds, which are sent or held together.
pub(super) const HELD: usize = 4 * ROUND_WORDS;

/// Where in a box of 16-bit values this lane stores its row of the warp's four transposed matrices.
#[inline]
fn place_in_box() -> u32 {
    let lane = hint::opaque(warp::lane_id());
    let (row, bytes) = (
        lane / 16 * 8 + lane % 8,
        own_warp() * 32 + lane / 8 % 2 * 16,
    );
    swizzle(row * ROW_BYTES + bytes)
}

/// A type of C.
pub(super) trait Output: Float<Wide = f32> {
    /// The bits of a rounded pair, if the type has 16 bits.
    fn pack(pair: [f32; 2]) -> u32;
}

macro_rules! outputs {
    ($($type:ty: $pack:expr;)*) => {$(
        impl Output for $type {
            #[inline]
            fn pack(pair: [f32; 2]) -> u32 {
                bytemuck::cast($pack(pair))
            }
        }
    )*};
}
outputs! {
    f16: convert::pair_to_f16;
    bf16: convert::pair_to_bf16;
    f32: |_| 0u32;
}

/// A consumer's writer of C.
pub(super) struct Writer<'a, D> {
    p: &'a Hopper,
    group: u32,
    staging: SharedPtr<u8>,
    /// Where in the staging the next round goes.
    buffer: u32,
    /// The 16-bit rounds that found the buffers taken, where they go, and their rows.
    held: [f32; HELD],
    held_at: Coordinates,
    held_rows: u32,
    design: PhantomData<D>,
}

impl<'a, D: Design> Writer<'a, D> {
    /// # Safety
    /// `p` is the kernel's parameter struct. `staging` is the buffers of this thread's consumer
    /// `group`, aligned to 1024.
    #[inline]
    pub unsafe fn new(p: &'a Hopper, group: u32, staging: SharedPtr<u8>) -> Self {
        Self {
            p,
            group,
            staging,
            buffer: 0,
            held: [0.0; HELD],
            held_at: [0; 3],
            held_rows: 0,
            design: PhantomData,
        }
    }

    /// Does what is due for the held rounds in step `index` of a tile's `count`. The steps before
    /// [`FLUSH_STEP`] each apply a part of any GELU, and the last step does all that is left.
    ///
    /// # Safety
    /// The whole consumer calls this.
    #[inline]
    pub unsafe fn during_step(&mut self, index: u32, count: u32) {
        // The hint keeps the compiler from copying the main loop for each of the first steps.
        let index = hint::opaque(index);
        if !D::HOLDS || index > FLUSH_STEP || self.held_rows == 0 {
            return;
        }
        let is_due = |step: u32| index == step.min(count - 1);
        if self.p.problem.epilogue.activation == Activation::Gelu {
            const PART: usize = HELD / FLUSH_STEP as usize;
            for step in 0..FLUSH_STEP {
                if is_due(step) {
                    for i in 0..PART {
                        let value = &mut self.held[step as usize * PART + i];
                        *value = D::Output::gelu(*value);
                    }
                }
            }
        }
        if is_due(FLUSH_STEP) {
            // SAFETY: `write` held these rounds of the consumer's own columns, and the caller
            // ensures that all of it is here.
            unsafe { self.send_narrow(self.held_at, self.held_rows, self.held) };
        }
    }

    /// Drops what was held, once it is sent. Overwriting it frees the registers.
    #[inline]
    pub fn forget(&mut self) {
        (self.held, self.held_at, self.held_rows) = ([0.0; HELD], [0; 3], 0);
    }

    /// Starts writing what [`finish`](super::finish::finish) left.
    ///
    /// # Safety
    /// The whole consumer calls this, and owns its columns of the tile. Nothing is held.
    #[inline]
    pub unsafe fn write<const ACCUMULATORS: usize>(
        &mut self,
        tile: &Tile,
        mut acc: [f32; ACCUMULATORS],
    ) {
        if size_of::<D::Output>() == 2 && tile.is(Tile::NARROW) {
            let from = |first: usize| core::array::from_fn(|i| acc[(first + i) % ACCUMULATORS]);
            let [column, row, matrix] = tile.coordinates;
            let column = column + self.group * PANEL_LINES;
            // SAFETY: C has a 16-bit map, and the caller ensures the consumer and its columns.
            unsafe { self.send_narrow([column, row, matrix], tile.rows, from(0)) };
            let (later, rows) = (
                [column, row + 2 * NARROW_ROWS, matrix],
                tile.rows.saturating_sub(2 * NARROW_ROWS),
            );
            match D::HOLDS {
                true => (self.held, self.held_at, self.held_rows) = (from(HELD), later, rows),
                // SAFETY: C has a 16-bit map, and the caller ensures the consumer and its columns.
                false => unsafe { self.send_narrow(later, rows, from(HELD)) },
            }
            return;
        }
        // The loop stays rolled, so that its long code exists once. Registers need constant indices, so
        // each round's accumulators are moved to the front.
        for index in 0..tile.rows.div_ceil(WIDE_ROWS) {
            // SAFETY: any map is of `f32`, and the caller ensures the consumer and its columns.
            unsafe { self.send_wide(tile, index * WIDE_ROWS, core::array::from_fn(|i| acc[i])) };
            if index % 2 == 0 {
                (0..ROUND_WORDS).for_each(|i| acc[i] = acc[ROUND_WORDS + i]);
            } else {
                hint::opaque(0);
                (2 * ROUND_WORDS..ACCUMULATORS).for_each(|i| acc[i - 2 * ROUND_WORDS] = acc[i]);
            }
        }
    }

    /// Waits for the next buffer to be free, and has `fill` write it. Gives this warp's box.
    ///
    /// # Safety
    /// The whole consumer calls this, and commits one group of stores before the next call.
    #[inline]
    unsafe fn round(&mut self, fill: impl FnOnce(SharedPtr<u8>)) -> SharedPtr<u8> {
        let buffer = self.staging.offset(self.buffer);
        self.buffer ^= (D::BUFFERS - 1) * BUFFER_BYTES;
        match D::BUFFERS {
            1 => tma::wait_for_stores::<0>(),
            _ => tma::wait_for_stores::<1>(),
        }
        // SAFETY: the caller ensures that the whole consumer is here, and the barrier is its own.
        let sync = || unsafe { warpgroup::sync(1 + self.group, 1) };
        sync();
        fill(buffer);
        tma::fence_shared_writes();
        sync();
        buffer.offset(own_warp() * BOX_BYTES)
    }

    /// Stores up to two rounds of a 16-bit C, as far as `rows` go. Their boxes lie one below the other.
    ///
    /// # Safety
    /// Unless `rows` is 0, C has a 16-bit map. The whole consumer calls this, and owns those rows.
    #[inline]
    unsafe fn send_narrow(
        &mut self,
        [column, row, matrix]: Coordinates,
        rows: u32,
        values: [f32; HELD],
    ) {
        for index in 0..2 {
            if index as u32 * NARROW_ROWS >= rows {
                break;
            }
            let words: [u32; ROUND_WORDS] = core::array::from_fn(|i| {
                let first = 2 * (index * ROUND_WORDS + i);
                D::Output::pack([values[first], values[first + 1]])
            });
            let (place, top) = (
                place_in_box(),
                index as u32 * NARROW_ROWS + own_warp() * STORE_ROWS,
            );
            // SAFETY: the warps' matrices fill the buffer once each, between `round`'s barriers. The
            // caller owns the rows that are stored, and `new`'s caller gave the kernel's own parameters.
            unsafe {
                let own_box = self.round(|buffer| {
                    for i in 0..WARPS as usize {
                        let words = core::array::from_fn(|j| words[4 * i + j]);
                        warpgroup::store_transposed(
                            buffer.offset(place + i as u32 * BOX_BYTES).cast(),
                            words,
                        );
                    }
                });
                if warp::lane_id() == 0 && top < rows {
                    self.p.tma(C).store(own_box, [column, row + top, matrix]);
                }
            }
            tma::commit_stores();
        }
    }

    /// Stores a round of `f32` from the tile's row `top` on. Its boxes lie two by two.
    ///
    /// # Safety
    /// The whole consumer calls this, and owns its columns of the tile. If C has a map, that is of
    /// `f32` or the tile is a split.
    #[inline]
    unsafe fn send_wide(&mut self, tile: &Tile, top: u32, values: [f32; ROUND_WORDS]) {
        let at = |row: u32, column: u32| swizzle(row * ROW_BYTES + column * 4);
        let (p, warp) = (self.p, own_warp());
        let (top, left) = (
            top + warp / 2 * STORE_ROWS,
            self.group * PANEL_LINES + warp % 2 * WIDE_COLUMNS,
        );
        // SAFETY: the lanes' values fill the buffer once each, between `round`'s barriers. The caller
        // owns the rows that are stored, and `new`'s caller gave the kernel's own parameters.
        unsafe {
            let own_box = self.round(|buffer| {
                // The swizzle repeats after 8 rows, so four places serve all the values.
                let places: [_; 4] = core::array::from_fn(places()).map(|[row, column]| {
                    buffer
                        .offset(column / WIDE_COLUMNS * BOX_BYTES + at(row, column % WIDE_COLUMNS))
                });
                for i in 0..ROUND_WORDS {
                    let below = i as u32 / 8 * 2 * BOX_BYTES + i as u32 / 4 % 2 * 8 * ROW_BYTES;
                    places[i % 4].offset(below).cast().write(values[i]);
                }
            });
            if top >= tile.rows {
                // These rows are the next tile's.
            } else if !tile.is(Tile::MAPPED | Tile::SPLIT) {
                let corner = WorkItem {
                    row: (tile.row + top).into(),
                    column: (tile.column + left).into(),
                    ..tile.corner()
                };
                // The hint keeps these sixteen places from being held through the main loop.
                let read = |row, column| {
                    let place = at(row, hint::opaque(column));
                    own_box.offset(place).cast().read()
                };
                match D::CONSUMERS {
                    2 => p
                        .problem
                        .store_slab::<D::Output, 16>(&corner, WIDE_COLUMNS, read),
                    _ => p
                        .problem
                        .store_slab::<D::Output, 8>(&corner, WIDE_COLUMNS, read),
                }
            } else if warp::lane_id() == 0 {
                let [column, row, matrix] = tile.coordinates;
                let map = if tile.is(Tile::SPLIT) { PARTIALS } else { C };
                p.tma(map)
                    .store(own_box, [column + left, row + top, matrix]);
            }
        }
        tma::commit_stores();
    }
}
