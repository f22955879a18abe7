//! Scanning a tile in shared memory.
//!
//! A block owns a tile. It loads and stores that in coalesced vectors, wherever lines start, so lines
//! of any length move at the same speed. In between, a thread owns a few consecutive rows of one
//! column: its *depth*, which is odd so that neighbours use different banks. It passes over them
//! twice, first for the state that they end in, and then from the state that they start from.

use bytemuck::Pod;
use warpkit_std::paste::Word;
use warpkit_std::{SharedPtr, shared, thread};

use super::look_back::{Looking, merge_earlier};
use super::{Path, Scan, Scanner, batch_len};
use crate::fusion::{Batch, Expression, MAX_BATCH, Settings, THREADS, hole, port};
use crate::walk::SmallDivisor;

/// The batches that a thread loads before it waits for any.
const BATCHES_IN_FLIGHT: usize = 2;
/// The most rows that it reads from shared memory before it waits for any.
const ROWS_IN_FLIGHT: usize = 8;

/// A block's tile.
struct Tile<T> {
    path: Path,
    settings: Settings,
    first_row: u64,
    first_column: u64,
    /// The rows and columns that exist.
    rows: u32,
    columns: u32,
    /// The columns that it has room for.
    pitch: SmallDivisor,
    /// Its elements, row by row.
    values: SharedPtr<T>,
}

/// Evaluates `$body` with the constant `$N` as the elements in a vector, of which there are at most
/// 16 bytes.
macro_rules! with_width {
    ($settings:expr, $T:ty, $N:ident => $body:expr) => {
        match $settings.width() {
            4 if size_of::<$T>() == 4 => {
                const $N: usize = 4;
                $body
            }
            2 => {
                const $N: usize = 2;
                $body
            }
            _ => {
                const $N: usize = 1;
                $body
            }
        }
    };
}

impl<T: Word + Pod> Tile<T> {
    #[inline]
    fn len(&self) -> u32 {
        self.rows * self.pitch.get()
    }

    /// The elements from one of a thread's vectors to its next.
    #[inline]
    fn spacing(&self) -> u32 {
        THREADS << self.settings.width_shift
    }

    /// The batch that starts at element `index`, if that is in a whole vector.
    #[inline]
    fn batch(&self, index: u32) -> Option<Batch> {
        let whole = self.settings.in_whole_vectors(self.len().into()) as u32;
        let (row, column) = self.pitch.div_rem(index);
        let (positions, spacing) = match self.path {
            Path::Rectangles => (
                [
                    self.first_column + u64::from(column),
                    self.first_row + u64::from(row),
                    0,
                ],
                self.pitch.div_rem(self.spacing()).0,
            ),
            _ => (self.stretch(index), self.spacing()),
        };
        let is_outside = self.path == Path::Rectangles && column >= self.columns;
        (index < whole && !is_outside).then(|| {
            let left = ((whole - index) >> self.settings.width_shift).div_ceil(THREADS);
            Batch {
                positions,
                vectors: left.min(self.settings.vectors),
                spacing,
            }
        })
    }

    /// The positions of element `index`, in a tile that is a stretch of one dimension.
    #[inline]
    fn stretch(&self, index: u32) -> [u64; 3] {
        [
            self.first_row * u64::from(self.pitch.get()) + u64::from(index),
            0,
            0,
        ]
    }

    /// This thread's element after the last whole vector. Only the last stretch can have those.
    #[inline]
    fn loose(&self) -> Option<u32> {
        let whole = self.settings.in_whole_vectors(self.len().into()) as u32;
        let index = whole + thread::thread_idx_x();
        (self.settings.width() > 1 && index < self.len()).then_some(index)
    }

    /// # Safety
    /// The batch at `index` has `vectors` vectors of `N`, which no other thread uses.
    #[inline]
    unsafe fn put<const N: usize>(&self, index: u32, vectors: u32, values: &[T; MAX_BATCH]) {
        for vector in 0..batch_len::<T>() / N {
            if (vector as u32) < vectors.min(self.settings.vectors) {
                let first = self.values.offset(index + (vector * N) as u32 * THREADS);
                // SAFETY: the caller ensures that the vector is within the tile, and its own.
                unsafe { first.write_array::<N>(core::array::from_fn(|i| values[vector * N + i])) };
            }
        }
    }

    /// # Safety
    /// The batch at `index` has `vectors` vectors of `N`, which no other thread writes.
    #[inline]
    unsafe fn take<const N: usize>(&self, index: u32, vectors: u32) -> [T; MAX_BATCH] {
        let mut values = [T::zeroed(); MAX_BATCH];
        for vector in 0..batch_len::<T>() / N {
            if (vector as u32) < vectors.min(self.settings.vectors) {
                let first = self.values.offset(index + (vector * N) as u32 * THREADS);
                // SAFETY: the caller ensures that the vector is within the tile, and at rest.
                let elements = unsafe { first.read_array::<N>() };
                for i in 0..N {
                    values[vector * N + i] = elements[i];
                }
            }
        }
        values
    }

    /// Computes this thread's share of the elements.
    ///
    /// # Safety
    /// The tile is within the dimensions, and no thread is using its values.
    #[inline]
    unsafe fn load(&self, expression: &mut Expression) {
        let step = self.spacing() * self.settings.vectors;
        let mut first = thread::thread_idx_x() << self.settings.width_shift;
        while first < self.len() {
            let mut loaded = [(0, [T::zeroed(); MAX_BATCH]); BATCHES_IN_FLIGHT];
            for number in 0..BATCHES_IN_FLIGHT {
                if let Some(batch) = self.batch(first + number as u32 * step) {
                    // SAFETY: `batch` gives only vectors that are within the tile.
                    unsafe { expression.run::<{ hole::READ }>(batch) };
                    let (ports, (vectors, values)) =
                        (expression.holes.ports(), &mut loaded[number]);
                    (*vectors, *values) = (
                        batch.vectors,
                        core::array::from_fn(|i| ports.get(port::RESULTS + i)),
                    );
                }
            }
            for (vectors, values) in &loaded {
                // SAFETY: these are the batch's vectors, and each thread starts at another one.
                with_width!(self.settings, T, N => unsafe { self.put::<N>(first, *vectors, values) });
                first += step;
            }
        }
        if let Some(index) = self.loose() {
            // SAFETY: the element is within the tile, and each thread has another one.
            unsafe {
                expression.run::<{ hole::READ_ONE }>(Batch::single(self.stretch(index)));
                let value = expression.holes.ports().get(port::RESULTS);
                self.values.offset(index).write(value);
            }
        }
    }

    /// Hands this thread's share of the elements to the expression, which stores them.
    ///
    /// # Safety
    /// The tile is within the dimensions, and no thread is writing its values.
    #[inline]
    unsafe fn store(&self, expression: &mut Expression) {
        let mut first = thread::thread_idx_x() << self.settings.width_shift;
        while let Some(batch) = self.batch(first) {
            // SAFETY: `batch` gives only vectors within the tile, and each thread has other ones.
            unsafe {
                let values =
                    with_width!(self.settings, T, N => self.take::<N>(first, batch.vectors));
                expression.hand(values);
                expression.run::<{ hole::WRITE }>(batch);
            }
            first += self.spacing() * self.settings.vectors;
        }
        if let Some(index) = self.loose() {
            // SAFETY: the element is within the tile, and each thread has another one.
            unsafe {
                expression.hand([self.values.offset(index).read()]);
                expression.run::<{ hole::WRITE_ONE }>(Batch::single(self.stretch(index)));
            }
        }
    }
}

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
    fn among(self, row: u32, count: u32) -> u32 {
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
    starts: u32,
}

impl<T: Pod> Part<T> {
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
        let (mut row, count) = (0, ROWS_IN_FLIGHT.min(S::UNROLLED));
        while row < self.rows {
            let (left, starts) = ((self.rows - row).min(count as u32), self.starts >> row);
            let element = |i: usize| self.first.offset((row + i as u32) * self.pitch);
            let values: [T; ROWS_IN_FLIGHT] = core::array::from_fn(|i| match (i as u32) < left {
                // SAFETY: the caller ensures that this thread's rows are loaded, and its own.
                true => unsafe { element(i).read() },
                false => S::finish(S::start()),
            });
            for i in 0..count {
                if starts & 1 << i != 0 {
                    state = S::start();
                }
                state = S::merge(state, S::lift(values[i]));
                if WRITES && (i as u32) < left {
                    // SAFETY: it is one of this thread's own rows.
                    unsafe { element(i).write(S::finish(state)) };
                }
            }
            row += count as u32;
        }
        state
    }
}

/// Scans this block's tile.
///
/// # Safety
/// The whole block calls this, with a [skeleton's](super::Skeleton) shared memory for `depth`. The
/// [plan's guarantee](super) holds for `path`, with a block for each tile and a depth below 32.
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
