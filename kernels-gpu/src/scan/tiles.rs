//! Scanning a tile in shared memory.
//!
//! A block owns a tile. A thread owns a few consecutive rows of one column: its *depth*, which is
//! odd so that neighbours use different banks. It passes over them twice, first for the state that
//! they end in, and then from the state that they start from.

use bytemuck::Pod;
use warpkit_std::{SharedPtr, shared, thread};

use super::look_back::{Looking, merge_earlier};
use super::staging::Tile;
use super::{Path, Scan, Scanner};
use crate::fusion::{Expression, THREADS};
use crate::walk::SmallDivisor;

/// The most rows that a thread reads before it waits for any.
const ROWS_IN_FLIGHT: usize = 8;

/// Where lines start among a tile's rows.
#[derive(Clone, Copy)]
struct Starts {
    /// The first row that starts one. It may lie below the tile.
    first: u32,
    period: SmallDivisor,
}

impl Starts {
    /// The last row up to `row` that starts a line, if the tile has one.
    #[inline]
    fn last_up_to(self, row: u32) -> Option<u32> {
        (row >= self.first).then(|| row - self.period.div_rem(row - self.first).1)
    }

    /// A bit for each of `count` rows from `row` on, which is set if it starts a line.
    #[inline]
    fn among(self, row: u32, count: u32) -> u64 {
        let mut start = self.last_up_to(row).unwrap_or(self.first);
        let mut bits = 0;
        while start < row + count {
            if start >= row {
                bits |= 1 << (start - row);
            }
            start += self.period.get();
        }
        bits
    }
}

/// A thread's rows of one column.
struct Part<T> {
    first: SharedPtr<T>,
    pitch: u32,
    /// How many there are: the depth, unless the tile ends sooner.
    rows: u32,
    /// A bit for each, which is set if it starts a line.
    starts: u64,
    /// Whether no line starts anywhere in the tile.
    is_within_line: bool,
}

impl<T: Pod> Part<T> {
    /// Takes a few rows from `row` on into `state`, of which `known` are sure to exist. Those with
    /// a bit in `starts` start a line.
    ///
    /// # Safety
    /// As for [`pass`](Self::pass).
    #[inline]
    unsafe fn step<S: Scanner<Value = T>, const WRITES: bool>(
        &self,
        state: &mut S::State,
        row: u32,
        known: u32,
        starts: u32,
    ) {
        let count = ROWS_IN_FLIGHT.min(S::UNROLLED);
        let exists = |i: usize| i < count && ((i as u32) < known || (i as u32) < self.rows - row);
        let element = |i: usize| self.first.offset((row + i as u32) * self.pitch);
        let values: [T; ROWS_IN_FLIGHT] = core::array::from_fn(|i| match exists(i) {
            // SAFETY: the caller ensures that this thread's rows are loaded, and its own.
            true => unsafe { element(i).read() },
            false => S::finish(S::start()),
        });
        for i in 0..count {
            if starts & 1 << i != 0 {
                *state = S::start();
            }
            *state = S::merge(*state, S::lift(values[i]));
            if WRITES && exists(i) {
                // SAFETY: it is one of this thread's own rows.
                unsafe { element(i).write(S::finish(*state)) };
            }
        }
    }

    /// Runs down the rows from `state`, and gives the state at their end. If `WRITES`, each value is
    /// replaced by its result.
    ///
    /// # Safety
    /// The rows have been loaded, and no other thread is using them.
    #[inline]
    unsafe fn pass<S: Scanner<Value = T>, const WRITES: bool>(
        &self,
        mut state: S::State,
    ) -> S::State {
        let (mut row, count) = (0, ROWS_IN_FLIGHT.min(S::UNROLLED) as u32);
        // SAFETY: the caller vouches for the rows, and each step starts at one of them.
        unsafe {
            // Within a long line, leaving out the tests saves two thirds of the instructions. A
            // depth is odd, so its last step is one row short.
            while count > 1 && self.is_within_line && row + count - 1 <= self.rows {
                self.step::<S, WRITES>(&mut state, row, count - 1, 0);
                row += count;
            }
            while row < self.rows {
                self.step::<S, WRITES>(&mut state, row, 1, (self.starts >> row) as u32);
                row += count;
            }
        }
        state
    }
}

/// Scans this block's tile.
///
/// # Safety
/// The whole block calls this, with a [skeleton's](super::Skeleton) shared memory for `depth`. The
/// [plan's guarantee](super) holds for `path`, with a block for each tile and a depth below 64.
#[inline]
pub(super) unsafe fn scan<S: Scanner>(
    p: &Scan,
    expression: &mut Expression,
    path: Path,
    depth: u32,
) {
    let (pitch, lanes) = match path {
        Path::Column => (SmallDivisor::new(1), SmallDivisor::new(THREADS)),
        _ => (p.tile_columns, p.lanes),
    };
    // SAFETY: the caller ensures that the whole block is here.
    let number = unsafe { p.tree.draw_tile() };
    let (down, across) = p.tiles_across.div_rem(number);
    let first_row = u64::from(down) * p.tile_rows.get();
    let first_column = u64::from(across) * u64::from(pitch.get());
    let states = shared::dynamic::<S::State>();
    let tile = Tile::<S::Value> {
        path,
        settings: expression.settings,
        first_row,
        first_column,
        rows: (p.rows - first_row).min(p.tile_rows.get()) as u32,
        columns: (p.columns - first_column).min(pitch.get().into()) as u32,
        pitch,
        values: states.offset(THREADS).cast(),
    };
    // SAFETY: the plan has a block for each tile and no more, and nothing has used the values.
    unsafe { tile.load(expression) };
    thread::sync_threads();

    let rows_above = p.length.div_rem(first_row).1;
    let starts = Starts {
        first: match rows_above {
            0 => 0,
            _ => (p.length.get() - rows_above).min(p.short_length.get().into()) as u32,
        },
        period: p.short_length,
    };
    // In the passes, neighbouring threads have neighbouring columns, as the banks want.
    let id = thread::thread_idx_x();
    let (lane, column) = pitch.div_rem(id);
    let row = lane * depth;
    let is_live = row < tile.rows && column < tile.columns;
    let rows = if is_live {
        depth.min(tile.rows - row)
    } else {
        0
    };
    let part = Part {
        first: tile.values.offset(row * pitch.get() + column),
        pitch: pitch.get(),
        rows,
        starts: starts.among(row, rows),
        is_within_line: starts.first >= tile.rows,
    };
    let of_column = states.offset(column * lanes.get());

    // SAFETY: every thread is here. Each owns its rows of the tile, and one of the states before
    // the last barrier, after which the states are only read.
    unsafe {
        let mut state = part.pass::<S, false>(S::start());
        // To merge a column's states, its lanes become neighbours.
        let (merged_column, merged_lane) = lanes.div_rem(id);
        if path != Path::Column {
            if lane < lanes.get() {
                of_column.offset(lane).write(state);
            }
            thread::sync_threads();
            if merged_column < tile.columns {
                state = states.offset(id).read();
            }
        }
        let line_start = starts.last_up_to((merged_lane + 1) * depth - 1);
        state = merge_earlier::<S>(state, merged_lane - line_start.unwrap_or(0) / depth.max(1));

        // No lane follows the last, whose place takes the state that the tile starts from.
        let mut above = S::start();
        if !p.tree.nodes.is_null() {
            let columns = u64::from(pitch.get());
            let looking = Looking {
                node: (merged_column < tile.columns)
                    .then(|| u64::from(number) * columns + u64::from(merged_column)),
                pitch: u64::from(p.tiles_across.get()) * columns,
                above: down - p.tile_rows.div_rem(first_row - rows_above).0 as u32,
                is_cut: rows_above + u64::from(tile.rows) > p.length.get(),
                lane: merged_lane,
                lanes: lanes.get(),
            };
            above = p.tree.look_back::<S>(&looking, state);
        }
        let is_last = merged_lane + 1 == lanes.get();
        states.offset(id).write(if is_last { above } else { state });
        thread::sync_threads();

        state = S::start();
        if is_live && row < starts.first {
            state = of_column.offset(lanes.get() - 1).read();
        }
        if is_live && lane > 0 {
            state = S::merge(state, of_column.offset(lane - 1).read());
        }
        part.pass::<S, true>(state);
        thread::sync_threads();
        tile.store(expression);
    }
}
