//! Happens-before within a cluster, by vector clocks.
//!
//! Time advances whenever a thread publishes its past. A thread's clock holds, for each other
//! thread, the time before which that thread's accesses are ordered before its own. Threads that
//! leave a barrier together share one clock, so a barrier costs one pass over the threads.

use std::ops::Range;
use std::rc::Rc;

use crate::geometry::WARP;

type Clock = Rc<[u32]>;

pub(crate) struct Order {
    pub now: u32,
    clocks: Vec<Clock>,
    /// When each warp last synchronized, which its lanes' clocks leave out.
    warp_times: Vec<u32>,
    start: Clock,
}

/// What the arrivals on an mbarrier pass to the threads that wait on it.
#[derive(Default)]
pub(crate) struct Handover {
    /// All arrivals so far, and the clock last joined into them.
    arriving: Vec<u32>,
    last_released: Option<Clock>,
    /// The arrivals of the finished phases.
    completed: Option<Clock>,
    /// The latest waiter's clock before and after, as its neighbours will have the same.
    last_acquired: Option<(Clock, Clock)>,
}

impl Handover {
    pub fn complete(&mut self) {
        self.completed = (!self.arriving.is_empty()).then(|| self.arriving.as_slice().into());
        self.last_acquired = None;
    }
}

fn join(into: &mut [u32], other: &[u32]) {
    for (time, &other) in into.iter_mut().zip(other) {
        *time = other.max(*time);
    }
}

impl Order {
    pub fn new(ids: usize) -> Self {
        let start: Clock = vec![0; ids].into();
        Self {
            now: 0,
            clocks: vec![start.clone(); ids],
            warp_times: vec![0; ids / WARP],
            start,
        }
    }

    pub fn reset(&mut self) {
        if self.now > 0 {
            self.now = 0;
            self.clocks.fill(self.start.clone());
            self.warp_times.fill(0);
        }
    }

    /// Whether what `other` did at `time` is ordered before what `thread` does now.
    #[inline]
    pub fn sees(&self, thread: usize, other: usize, time: u32) -> bool {
        thread == other
            || time < self.clocks[thread][other]
            || (thread / WARP == other / WARP && time < self.warp_times[thread / WARP])
    }

    fn tick(&mut self) {
        self.now = self.now.saturating_add(1);
    }

    /// The `threads`, which make up whole warps, leave a barrier.
    pub fn meet(&mut self, threads: impl Iterator<Item = usize> + Clone) {
        self.tick();
        let mut joined = self.start.to_vec();
        let mut previous = &self.start;
        for thread in threads.clone() {
            if !Rc::ptr_eq(previous, &self.clocks[thread]) {
                previous = &self.clocks[thread];
                join(&mut joined, previous);
            }
            joined[thread] = self.now;
        }
        let joined: Clock = joined.into();
        threads.for_each(|thread| self.clocks[thread] = joined.clone());
    }

    /// The `lanes` of one warp leave its barrier.
    pub fn meet_warp(&mut self, lanes: Range<usize>) {
        let clocks = &self.clocks[lanes.clone()];
        if clocks.iter().all(|clock| Rc::ptr_eq(clock, &clocks[0])) {
            self.tick();
            self.warp_times[lanes.start / WARP] = self.now;
        } else {
            self.meet(lanes);
        }
    }

    /// `thread` arrives on an mbarrier.
    pub fn release(&mut self, thread: usize, handover: &mut Handover) {
        self.tick();
        let clock = &self.clocks[thread];
        handover.arriving.resize(clock.len(), 0);
        if !handover
            .last_released
            .as_ref()
            .is_some_and(|last| Rc::ptr_eq(last, clock))
        {
            join(&mut handover.arriving, clock);
            handover.last_released = Some(clock.clone());
        }
        let warp = thread / WARP;
        join(
            &mut handover.arriving[warp * WARP..],
            &[self.warp_times[warp]; WARP],
        );
        handover.arriving[thread] = self.now;
    }

    /// `thread` sees an mbarrier's phase end.
    pub fn acquire(&mut self, thread: usize, handover: &mut Handover) {
        let Some(completed) = &handover.completed else {
            return;
        };
        let clock = &mut self.clocks[thread];
        match &handover.last_acquired {
            Some((before, after)) if Rc::ptr_eq(before, clock) => *clock = after.clone(),
            _ => {
                let after: Clock = clock
                    .iter()
                    .zip(&**completed)
                    .map(|(&a, &b)| a.max(b))
                    .collect();
                handover.last_acquired = Some((std::mem::replace(clock, after.clone()), after));
            }
        }
    }
}
