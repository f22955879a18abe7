//! The scheduler: runs a cluster's threads on coroutines.
//!
//! A fiber runs one thread after another. Only when its thread has to wait does the next thread
//! need another fiber, so a kernel that never synchronizes uses one.

use std::sync::{Mutex, PoisonError};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use crate::cluster::{self, Outcome, with};
use crate::{Fault, FaultKind, panic};

/// Room for an unoptimized kernel. Only the pages that it touches cost memory.
const STACK_BYTES: usize = 512 << 10;
/// Each stack is two of the mappings that the system allows a process.
const KEPT_STACKS: usize = 8192;

static SPARE_STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

/// Why a fiber handed control back.
pub(crate) enum Pause {
    /// Every thread has been started, and this fiber's has ended.
    Idle,
    Waiting,
    Stopped(Box<Fault>),
}

pub(crate) type Yielder = corosensei::Yielder<(), Pause>;

/// Switches from the current fiber to the scheduler.
#[inline]
pub(crate) fn pause(reason: Pause) {
    let yielder = with(|cluster| cluster.yielder);
    // SAFETY: it was set by the fiber that is running, on whose stack it lives.
    unsafe { &*yielder }.suspend(reason);
    with(|cluster| cluster.yielder = yielder);
}

/// Ends the launch from inside a kernel.
#[cold]
pub(crate) fn stop(fault: Box<Fault>) -> ! {
    pause(Pause::Stopped(fault));
    unreachable!("a stopped fiber is never resumed");
}

pub(crate) struct Scheduler<'a> {
    thread: &'a dyn Fn(),
    fibers: Vec<Coroutine<(), Pause, ()>>,
    idle: Vec<usize>,
    /// The fiber that holds each waiting thread.
    fiber_of: Vec<usize>,
}

impl<'a> Scheduler<'a> {
    pub fn new(thread: &'a dyn Fn(), ids: usize) -> Self {
        Self {
            thread,
            fibers: Vec::new(),
            idle: Vec::new(),
            fiber_of: vec![0; ids],
        }
    }

    /// Runs every thread of the current cluster. After a fault, it must not be used again.
    pub fn run_cluster(&mut self) -> Outcome {
        panic::catch(|| {
            while let Some(fiber) = self.next_fiber()? {
                match self.fibers[fiber].resume(()) {
                    CoroutineResult::Yield(Pause::Waiting) => {
                        self.fiber_of[with(|cluster| cluster.current)] = fiber;
                    }
                    CoroutineResult::Yield(Pause::Idle) => self.idle.push(fiber),
                    CoroutineResult::Yield(Pause::Stopped(fault)) => return Err(fault),
                    CoroutineResult::Return(()) => unreachable!("a fiber loops forever"),
                }
            }
            with(|cluster| cluster.require_finished())
        })
    }

    fn next_fiber(&mut self) -> Outcome<Option<usize>> {
        loop {
            if let Some(id) = with(|cluster| cluster.ready.pop_front()) {
                with(|cluster| cluster.current = id);
                return Ok(Some(self.fiber_of[id]));
            }
            if with(|cluster| cluster.has_unstarted()) {
                return self
                    .idle
                    .pop()
                    .map_or_else(|| self.new_fiber(), Ok)
                    .map(Some);
            }
            if !with(|cluster| cluster.wake_pollers()) {
                return Ok(None);
            }
        }
    }

    fn new_fiber(&mut self) -> Outcome<usize> {
        let spare = SPARE_STACKS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        let stack = spare
            .map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)
            .map_err(|error| {
                Fault::new(
                    FaultKind::Invalid,
                    format!("no memory for a thread's stack: {error}"),
                )
            })?;
        let thread = self.thread;
        let body = move |yielder: &Yielder, ()| {
            with(|cluster| cluster.yielder = yielder);
            loop {
                while with(|cluster| cluster.start_thread()) {
                    thread();
                    with(|cluster| cluster.end_thread());
                }
                pause(Pause::Idle);
            }
        };
        // SAFETY: the fiber is dropped with `self`, so `thread` outlives it.
        self.fibers
            .push(unsafe { Coroutine::with_stack_unchecked(stack, body) });
        Ok(self.fibers.len() - 1)
    }
}

impl Drop for Scheduler<'_> {
    fn drop(&mut self) {
        for &index in &self.idle {
            // SAFETY: an idle fiber is between threads, and owns nothing.
            unsafe { self.fibers[index].force_reset() };
        }
        // After a fault the others are in the middle of a kernel, whose destructors must run
        // before its stack is used again.
        let fibers = std::mem::take(&mut self.fibers).into_iter();
        let stacks = fibers.filter_map(|mut fiber| {
            if !fiber.done() && cfg!(panic = "abort") {
                std::mem::forget(fiber);
                return None;
            }
            fiber.force_unwind();
            Some(fiber.into_stack())
        });
        let stacks: Vec<_> = cluster::outside(|| stacks.collect());
        let mut spare = SPARE_STACKS.lock().unwrap_or_else(PoisonError::into_inner);
        let room = KEPT_STACKS.saturating_sub(spare.len());
        spare.extend(stacks.into_iter().take(room));
    }
}
