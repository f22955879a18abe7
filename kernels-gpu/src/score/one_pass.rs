//! Lines that fit in registers, so that scoring reads them once.
//!
//! A line has a [`Team`] of lanes, from one to the whole block, and each holds a [`Part`] of it.
//! A thread starts all its loads before it uses any. There are two ways to get the parts:
//!
//! - *directly*: a lane loads and stores its own vectors, which coalesces if the team is wide.
//! - *staged*, for short lines: the block moves a *tile* of them as one sequence, which coalesces
//!   however short or ragged they are, and the teams take their lines from shared memory in turns.
//!
//! Directly, the first dimension runs along a line, which is whole vectors, and the second numbers
//! the lines. Staged, the first runs through all lines, and a tile is whole vectors.
//!
//! A block that stages has [`THREADS`] threads, and shared memory for [`SPARE_BYTES`] and a batch of
//! each. Its vectors are single values or have 16 bytes of them.
//!
//! The plan guarantees what [`score`](super) asks, that one batch for each thread covers a line or
//! a tile, and that one [part](span::PART) for each lane covers a line. Directly, the two are the same.

use warpkit_std::{Bounds, SharedPtr, hint, shared, thread};

use super::part::{Existing, Places};
use super::variant::{
    FITTED, FIXED_LANES, LANES_SHIFT, LEAST_VECTORS_SHIFT, SCORES, STAGED, VECTOR_LINES,
};
use super::{Part, Scoring, has};
use crate::fusion::{Batch, Expression, Settings, THREADS, hole, span};
use crate::number::Real;
use crate::reduce::team::{MAX_THREADS, TEAM_BYTES, Team};
use crate::vector::VECTOR_BYTES;

/// The most that a thread holds.
pub const PART_BYTES: u32 = 256;

/// The shared memory before a tile, which has a vector for each thread.
pub const SPARE_BYTES: u32 = THREADS * VECTOR_BYTES as u32;

pub(crate) const BOUNDS: Bounds = Bounds::threads(MAX_THREADS).shared_bytes(TEAM_BYTES);

/// The parameters of a pass over lines.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lines<Sink> {
    /// The number of lines.
    pub count: u64,
    /// The values in a line: at least one.
    pub length: u32,
    /// The lines of a block.
    pub per_block: u32,
    /// A line has 2 to this power lanes. If it is staged, they are at most a warp.
    pub lane_shift: u32,
    /// Where results go.
    pub sink: Sink,
}

impl<Sink> Lines<Sink> {
    /// The block's first line, and how many it has.
    #[inline]
    fn of_block(&self) -> (u64, u32) {
        let first = u64::from(hint::opaque(thread::block_idx_x())) * u64::from(self.per_block);
        let count = (self.count - first).min(self.per_block.into());
        (first, count as u32)
    }
}

/// How many of `count` things fall to number `own` of 2^`shift` threads that take them in turn.
#[inline]
fn taken_by(own: u32, shift: u32, count: u32) -> u32 {
    (count + (1 << shift) - 1 - own) >> shift
}

/// This thread's batch, which may have no vectors. Each call works it out again, which is cheaper
/// than holding it beside the values.
#[inline]
fn own_batch<Sink>(p: &Lines<Sink>, settings: Settings) -> Batch {
    let ((first, lines), id) = (p.of_block(), hint::opaque(thread::thread_idx_x()));
    let (member, lane) = (id >> p.lane_shift, id & ((1 << p.lane_shift) - 1));
    let ([start, line], length, own, shift) = if settings.variant & STAGED != 0 {
        let start = first * u64::from(p.length);
        ([start, 0], lines * p.length, id, THREADS.ilog2())
    } else {
        let length = if member < lines { p.length } else { 0 };
        ([0, first + u64::from(member)], length, lane, p.lane_shift)
    };
    Batch {
        positions: [start + u64::from(own << settings.width_shift), line, 0],
        vectors: taken_by(own, shift, length >> settings.width_shift),
        spacing: settings.width() << shift,
    }
}

/// The block's lines in shared memory, one after another.
struct Tile<'a, T, Sink> {
    lines: &'a Lines<Sink>,
    first: SharedPtr<T>,
    settings: Settings,
}

impl<T: Real, Sink> Tile<'_, T, Sink> {
    #[inline]
    fn spare() -> SharedPtr<T> {
        let first = shared::dynamic::<[u8; VECTOR_BYTES]>();
        first.offset(thread::thread_idx_x()).cast()
    }

    /// The places of this thread's batch, even of the vectors that do not exist.
    #[inline]
    fn batch(&self) -> Places<T> {
        let shift = self.settings.width_shift;
        Places {
            first: self.first.offset(thread::thread_idx_x() << shift),
            are_vectors: shift > 0,
            spacing: THREADS << shift,
            existing: Existing::ALL,
            spare: Self::spare(),
        }
    }

    /// The places of a lane's part of line `member`. In the last tile, that may be of no line.
    #[inline]
    fn part(&self, member: u32, lane: u32) -> Places<T> {
        let (length, lane_shift) = (self.lines.length, self.lines.lane_shift);
        let are_vectors = self.settings.variant & VECTOR_LINES != 0;
        let shift = u32::from(are_vectors) * (VECTOR_BYTES / size_of::<T>()).ilog2();
        Places {
            first: self.first.offset(member * length + (lane << shift)),
            are_vectors,
            spacing: 1 << (lane_shift + shift),
            existing: Existing {
                count: taken_by(lane, lane_shift, length >> shift),
                at_least: self.settings.variant >> LEAST_VECTORS_SHIFT,
            },
            spare: Self::spare(),
        }
    }

    /// Calls `visit` with each value after the tile's last whole vector, if that vector's place is
    /// in this thread's batch.
    #[inline]
    fn for_each_loose(&self, mut visit: impl FnMut(Batch, SharedPtr<T>)) {
        let ((first, lines), shift) = (self.lines.of_block(), self.settings.width_shift);
        let (start, end) = (
            first * u64::from(self.lines.length),
            lines * self.lines.length,
        );
        if shift == 0 || (end >> shift) % THREADS != thread::thread_idx_x() {
            return;
        }
        let mut index = end >> shift << shift;
        while index < end {
            let batch = Batch::single([start + u64::from(index), 0, 0]);
            visit(batch, self.first.offset(index));
            index = hint::opaque(index + 1);
        }
    }
}

/// The place of the result of the block's line number `member`, or of its last if it has no such.
#[inline]
fn place<Sink>(p: &Lines<Sink>, expression: &mut Expression, member: u32) -> i64 {
    let (first, lines) = p.of_block();
    let line = first + u64::from(member.min(lines - 1));
    let positions = match has(expression.settings, STAGED) {
        true => [line * u64::from(p.length), 0, 0],
        false => [0, line, 0],
    };
    // SAFETY: the line exists, and this is its first value.
    unsafe { expression.place(positions) }
}

/// Scores this lane's part of the block's line number `member`, or writes the line's result. A team
/// with no line still takes part.
///
/// # Safety
/// The whole team calls this with the same number, which no other team has.
#[inline]
unsafe fn process<S: Scoring>(
    p: &Lines<S::Sink>,
    expression: &mut Expression,
    team: &mut Team,
    member: u32,
) {
    let scaler = if has(expression.settings, FITTED) {
        // The place comes back in the first value's port.
        let first: S::Value = expression.result(0);
        // SAFETY: the plan's fitted sink has a result for each line.
        let scaler = unsafe { S::fitted(&p.sink, place(p, expression, member)) };
        expression.hand([first]);
        scaler
    } else {
        let state = S::reduce_line(&mut Part::of(expression), team, p.length, &p.sink);
        if !has(expression.settings, SCORES) {
            if member < p.of_block().1 && team.lane() == 0 {
                // SAFETY: the plan has room for each line's result, and a line has one first lane.
                unsafe { S::finish(state, &p.sink, place(p, expression, member)) };
            }
            return;
        }
        S::scaler(state, &p.sink)
    };
    let score = |value| S::score(&scaler, value);
    if S::WIDENS && !has(expression.settings, STAGED) {
        // The assembler would widen all the values first, and spill them.
        Part::<_>::of(expression).map_few_at_once(p.length >> 31, score);
    } else {
        Part::<_>::of(expression).map(score);
    }
}

/// # Safety
/// The [plan's guarantee](self) holds.
#[inline]
pub(crate) unsafe fn lines<S: Scoring>(p: &Lines<S::Sink>) {
    type Whole<'a, T> = Part<'a, T, { span::BATCH }>;
    // SAFETY: this is the skeleton's first step.
    let expression = &mut unsafe { Expression::of_kernel() };
    let settings = expression.settings;
    let lane_shift = match settings.variant & FIXED_LANES {
        0 => p.lane_shift,
        _ => settings.variant >> LANES_SHIFT & 15,
    };
    let p = &Lines { lane_shift, ..*p };
    let tile = Tile {
        lines: p,
        first: shared::dynamic::<u8>().offset(SPARE_BYTES).cast(),
        settings,
    };

    // SAFETY: the plan keeps each batch within the dimensions and each tile within shared memory,
    // which a team of at most a warp does not use. Barriers separate moving a tile from scoring
    // it, and in each of those a value has one owner. Every thread takes every turn.
    unsafe {
        let batch = own_batch(p, settings);
        match batch.vectors {
            0 => Whole::of(expression).fill(S::PADDING),
            _ => expression.run::<{ hole::READ }>(batch),
        }
        if has(settings, STAGED) {
            Whole::of(expression).write(tile.batch());
            tile.batch().spare.cast().write_array([0_u32; 4]);
            tile.for_each_loose(|batch, place| {
                expression.run::<{ hole::READ_ONE }>(batch);
                place.write(expression.result(0));
            });
            thread::sync_threads();
        } else {
            let existing = Existing {
                count: batch.vectors,
                at_least: settings.variant >> LEAST_VECTORS_SHIFT,
            };
            Whole::of(expression).pad(existing, S::PADDING);
        }

        let (mut team, mut done) = (Team::new(1 << p.lane_shift), 0);
        loop {
            let member = done + (thread::thread_idx_x() >> p.lane_shift);
            let places = tile.part(member, team.lane());
            if has(settings, STAGED) {
                Part::<_>::of(expression).read(places, S::PADDING);
            }
            process::<S>(p, expression, &mut team, member);
            if !has(settings, STAGED) {
                break;
            }
            if has(settings, SCORES) {
                Part::<_>::of(expression).write(places);
            }
            done += THREADS >> p.lane_shift;
            if done >= p.of_block().1 {
                break;
            }
        }
        if !has(settings, SCORES) {
            return;
        }

        if has(settings, STAGED) {
            thread::sync_threads();
            tile.for_each_loose(|batch, place| {
                expression.hand([place.read()]);
                expression.run::<{ hole::WRITE_ONE }>(batch);
            });
            Whole::of(expression).read(tile.batch(), S::PADDING);
        }
        let batch = own_batch(p, settings);
        if batch.vectors > 0 {
            expression.run::<{ hole::WRITE }>(batch);
        }
    }
}
