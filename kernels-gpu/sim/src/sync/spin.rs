//! Threads that poll a word of memory until it changes.

use std::panic::Location;
use std::time::{Duration, Instant};

use super::WaitFor;
use crate::cluster::{Cluster, suspend, with};

/// After this many atomics in a row that change nothing, a thread lets the others run.
const POLLS_PER_TURN: u32 = 64;
/// A cluster gives up when it has only polled for this many rounds, and for [`PATIENCE`], which
/// leaves a block on another core time to make the change.
const IDLE_ROUNDS: u32 = 1024;
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Polls {
    /// The atomics in a row that changed nothing.
    repeats: u32,
    /// The thread, address and value of each poll that gave way, in this round and the one before.
    round: Vec<(usize, u64, u64)>,
    previous_round: Vec<(usize, u64, u64)>,
    /// How many rounds in a row were the same, and since when.
    idle: Option<(u32, Instant)>,
}

impl Cluster {
    /// Gives the polling threads another turn, unless there is no hope that it helps.
    pub(crate) fn wake_pollers(&mut self) -> bool {
        let polls = &mut self.polls;
        if polls.round.is_empty() {
            return false;
        }
        if polls.round == polls.previous_round {
            let (rounds, since) = polls.idle.get_or_insert_with(|| (0, Instant::now()));
            *rounds += 1;
            if *rounds > IDLE_ROUNDS && since.elapsed() > PATIENCE {
                return false;
            }
        } else {
            polls.idle = None;
        }
        self.ready.extend(polls.round.iter().map(|&(id, ..)| id));
        polls.previous_round = std::mem::take(&mut polls.round);
        true
    }
}

/// Notes that an atomic found `value` at `address`, and lets other threads run if it keeps doing so.
#[track_caller]
pub(crate) fn note_atomic(address: u64, value: u64, is_unchanged: bool) {
    let site = Location::caller();
    let gives_way = with(|cluster| {
        let (poll, polls) = ((cluster.current, address, value), &mut cluster.polls);
        if !is_unchanged {
            (polls.repeats, polls.idle) = (0, None);
            return false;
        }
        polls.repeats += 1;
        if polls.repeats < POLLS_PER_TURN {
            return false;
        }
        polls.repeats = 0;
        polls.round.push(poll);
        cluster.will_wait(WaitFor::Change, site);
        true
    });
    if gives_way {
        suspend();
    }
}
