//! Lines of any length and layout, which are read once to reduce them and again to score them.
//!
//! Both passes read as every [reduction](crate::reduce::traversal) does. Scoring takes the chunks
//! backward, so that it starts on what reducing left in L2. If no blocks share a line, one kernel
//! does both.

use warpkit_std::{Bounds, GlobalPtr};

use super::variant::{FITTED, MERGES, SCORES};
use super::{Part, Scoring, has};
use crate::fusion::{Batch, Expression, THREADS, hole, span};
use crate::reduce::merge::merge_parts;
use crate::reduce::team::{TEAM_BYTES, Team};
use crate::reduce::traversal::{Share, Sharing};
use crate::reduce::{Reduce, reduce_in_block};

pub(crate) const SCORE_BOUNDS: Bounds = Bounds::threads(THREADS)
    .min_blocks(4)
    .shared_bytes(TEAM_BYTES);

/// Scores and stores this thread's share. Every thread calls `scaler`,
/// while its first loads are under way.
///
/// # Safety
/// The [plan's guarantee](super) holds, `scaler` runs no hole, and lines are not empty.
#[inline]
unsafe fn score_share<S: Scoring>(
    (sharing, sink): (&Sharing, &S::Sink),
    expression: &mut Expression,
    scaler: impl FnOnce() -> S::Scaler,
) {
    let share = Share::new(sharing, expression.settings);
    let read = |expression: &mut Expression, chunk: u64| -> Option<Batch> {
        let batch = share.batch(sharing.chunks - 1 - chunk)?;
        // SAFETY: a share's batches are within its line.
        unsafe { expression.run::<{ hole::READ }>(batch) };
        Some(batch)
    };
    let mut chunk = u64::from(share.split);
    let mut batch = read(expression, chunk);
    let scaler = scaler();
    let score = |value| S::score(&scaler, S::prepare(&scaler, value, sink));
    loop {
        if let Some(batch) = batch {
            Part::<_, { span::BATCH }>::of(expression).map(score);
            // SAFETY: a share's batches are within its line, and no other thread has them.
            unsafe { expression.run::<{ hole::WRITE }>(batch) };
        }
        chunk += u64::from(sharing.splits);
        if chunk >= sharing.chunks {
            break;
        }
        batch = read(expression, chunk);
    }
    // SAFETY: a share's loose values are within its line, and no other thread has them.
    share.for_each_loose(|batch| unsafe {
        expression.run::<{ hole::READ_ONE }>(batch);
        let value = expression.result(0);
        expression.hand([score(value)]);
        expression.run::<{ hole::WRITE_ONE }>(batch);
    });
}

/// The first pass. If it [`SCORES`], which it does only with one split, it takes the second too.
///
/// # Safety
/// The [plan's guarantee](super) holds.
#[inline]
pub(crate) unsafe fn reduce<S: Scoring>(p: &Reduce<S::Sink>) {
    const { assert!(size_of::<S::Scaler>() <= size_of::<S::State>()) };
    // SAFETY: this is the skeleton's first step.
    let mut expression = unsafe { Expression::of_kernel() };
    // SAFETY: every thread is here, and the caller ensures the plan's guarantee.
    let state = unsafe { reduce_in_block::<S>(p, &mut expression) };
    if !has(expression.settings, SCORES) {
        return;
    }
    let share = Share::new(&p.sharing, expression.settings);
    // SAFETY: every thread is here, and the block has just reduced. With one split, each thread
    // scores only what no other has read.
    unsafe {
        let scaler = share.of_leader::<S::State, _>(S::scaler(state, &p.sink));
        score_share::<S>((&p.sharing, &p.sink), &mut expression, || scaler);
    }
}

/// The parameters of the second pass.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Score<Sink> {
    /// Which thread scores what.
    pub sharing: Sharing,
    /// The states of each line's place in turn, unless it is [`FITTED`].
    pub states: GlobalPtr<()>,
    /// The states of a line. There is one, unless the skeleton [`MERGES`].
    pub parts: u32,
    /// The options.
    pub sink: Sink,
}

/// # Safety
/// The [plan's guarantee](super) holds, with states for every line's place.
#[inline]
pub(crate) unsafe fn score<S: Scoring>(p: &Score<S::Sink>) {
    // SAFETY: this is the skeleton's first step.
    let mut expression = unsafe { Expression::of_kernel() };
    let settings = expression.settings;
    let share = Share::new(&p.sharing, settings);
    // SAFETY: a thread that has no line takes the first one's states, and so stays with its team.
    // The lanes of a skeleton that reads along are a power of two.
    unsafe {
        let place = match share.is_live {
            true => share.place(&mut expression),
            false => 0,
        };
        score_share::<S>((&p.sharing, &p.sink), &mut expression, || {
            if has(settings, FITTED) {
                return S::fitted(&p.sink, place);
            }
            let states = p.states.cast().offset(place * i64::from(p.parts));
            let state = if !has(settings, MERGES) {
                states.read()
            } else {
                let mut team = Team::new(p.sharing.lanes.get());
                let state = merge_parts::<S>(states, p.parts, &mut team);
                team.agree(state)
            };
            S::scaler(state, &p.sink)
        });
    }
}
