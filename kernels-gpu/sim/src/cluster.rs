//! The state of the cluster that this core is running, and the hooks' way to it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ptr;

use crate::async_copy::AsyncCopy;
use crate::check::Checker;
use crate::fault::Site;
use crate::fiber::{self, Pause};
use crate::geometry::{Geometry, WARP};
use crate::shared::SharedMemory;
use crate::sync::barrier::{Barrier, NAMED_BARRIERS};
use crate::sync::mbarrier::MBarrier;
use crate::sync::spin::Polls;
use crate::sync::warp::Warp;
use crate::sync::{Wait, WaitFor};
use crate::{Fault, FaultKind};

pub(crate) type Outcome<T = ()> = Result<T, Box<Fault>>;

thread_local! {
    static CURRENT: Cell<*mut Cluster> = const { Cell::new(ptr::null_mut()) };
}

pub(crate) struct Thread {
    index: [u32; 3],
    rank: usize,
    /// What it last had to wait for; `None` once it has ended.
    pub wait: Option<Wait>,
    pub copies: VecDeque<AsyncCopy>,
    /// The groups of copies that it has committed.
    pub groups: u32,
}

pub(crate) struct Block {
    index: [u32; 3],
    pub shared: SharedMemory,
    pub barriers: [Barrier; NAMED_BARRIERS],
    pub mbarriers: Vec<MBarrier>,
    /// Its threads that have not ended.
    pub alive: usize,
}

/// Reused for one cluster after another. Without clusters, each block is a cluster of one.
pub(crate) struct Cluster {
    pub geometry: Geometry,
    pub index: u64,
    /// The id of the running thread.
    pub current: usize,
    /// The id of the first thread that has not started.
    next: usize,
    pub threads: Vec<Thread>,
    pub warps: Vec<Warp>,
    pub blocks: Vec<Block>,
    pub barrier: Barrier,
    /// Threads whose wait is over.
    pub ready: VecDeque<usize>,
    pub polls: Polls,
    pub checker: Option<Checker>,
    /// The way back to the scheduler from the running fiber.
    pub yielder: *const fiber::Yielder,
}

impl Cluster {
    pub fn new(geometry: Geometry, shared_bytes: u32, checker: Option<Checker>) -> Self {
        let thread = |id| Thread {
            index: geometry.thread_idx(id),
            rank: id / geometry.stride,
            wait: None,
            copies: VecDeque::new(),
            groups: 0,
        };
        let block = |_| Block {
            index: [0; 3],
            shared: SharedMemory::new(shared_bytes, checker.is_some()),
            barriers: Default::default(),
            mbarriers: Vec::new(),
            alive: 0,
        };
        Self {
            geometry,
            index: 0,
            current: 0,
            next: 0,
            threads: (0..geometry.ids()).map(thread).collect(),
            warps: (0..geometry.ids() / WARP)
                .map(|w| Warp::new(geometry.warp_ids(w)))
                .collect(),
            blocks: (0..geometry.ranks).map(block).collect(),
            barrier: Barrier::default(),
            ready: VecDeque::new(),
            polls: Polls::default(),
            checker,
            yielder: ptr::null(),
        }
    }

    /// Makes this the cluster numbered `index`, with no thread started.
    pub fn begin(&mut self, index: u64) {
        (self.index, self.next) = (index, 0);
        for (rank, block) in self.blocks.iter_mut().enumerate() {
            block.index = self.geometry.block_idx(index, rank);
            block.shared.reset();
            block.mbarriers.clear();
            block.alive = self.geometry.threads;
        }
        self.polls = Polls::default();
        if let Some(checker) = &mut self.checker {
            checker.begin(index);
        }
    }

    pub fn has_unstarted(&self) -> bool {
        self.next < self.threads.len()
    }

    /// Makes the next unstarted thread current, if there is one.
    #[inline]
    pub fn start_thread(&mut self) -> bool {
        let Some(thread) = self.threads.get(self.next) else {
            return false;
        };
        self.current = self.next;
        self.next += 1;
        if self.next == self.geometry.block_ids(thread.rank).end {
            self.next = (thread.rank + 1) * self.geometry.stride;
        }
        true
    }

    #[inline]
    pub fn end_thread(&mut self) {
        let thread = &mut self.threads[self.current];
        (thread.wait, thread.groups) = (None, 0);
        thread.copies.clear();
        self.blocks[thread.rank].alive -= 1;
    }

    /// The current thread's block within the cluster.
    #[inline]
    pub fn rank(&self) -> usize {
        self.threads[self.current].rank
    }

    /// Notes why the current thread is about to call [`suspend`].
    #[inline]
    pub fn will_wait(&mut self, reason: WaitFor, site: Site) {
        self.threads[self.current].wait = Some(Wait { reason, site });
    }

    /// Names the current thread and its line.
    #[cold]
    pub fn name_at(&self, site: Site) -> String {
        self.geometry.name_at(self.index, self.current, site)
    }

    /// A fault of the current thread, which `detail` continues the sentence about.
    #[cold]
    pub fn fault(&self, kind: FaultKind, site: Site, detail: impl Into<String>) -> Box<Fault> {
        Box::new(Fault::new(kind, detail).by(self.name_at(site)))
    }

    /// Makes `self` what the hooks act on while `run` runs.
    pub fn enter<R>(&mut self, run: impl FnOnce() -> R) -> R {
        with_current(self, run)
    }
}

/// Runs `run` with no cluster for the hooks to act on.
pub(crate) fn outside<R>(run: impl FnOnce() -> R) -> R {
    with_current(ptr::null_mut(), run)
}

fn with_current<R>(cluster: *mut Cluster, run: impl FnOnce() -> R) -> R {
    struct Restore(*mut Cluster);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(cluster));
    run()
}

/// Whether this OS thread is running a kernel.
pub(crate) fn is_inside() -> bool {
    !CURRENT.get().is_null()
}

/// Lends the current cluster to `act`, which must neither call a hook nor switch fibers.
#[inline]
pub(crate) fn with<R>(act: impl FnOnce(&mut Cluster) -> R) -> R {
    let cluster = CURRENT.get();
    assert!(
        !cluster.is_null(),
        "a GPU primitive was called outside a kernel"
    );
    // SAFETY: `enter` holds the cluster exclusively for this OS thread, and loans do not nest.
    act(unsafe { &mut *cluster })
}

/// As [`with`], but a fault ends the launch.
#[inline]
pub(crate) fn attempt<R>(act: impl FnOnce(&mut Cluster) -> Outcome<R>) -> R {
    with(act).unwrap_or_else(|fault| fiber::stop(fault))
}

/// Sets the current thread aside until it comes up in `ready`.
#[inline]
pub(crate) fn suspend() {
    fiber::pause(Pause::Waiting);
}

/// The thread's place in its block.
#[inline]
pub fn thread_idx() -> [u32; 3] {
    with(|cluster| cluster.threads[cluster.current].index)
}

/// The block's place in the grid.
#[inline]
pub fn block_idx() -> [u32; 3] {
    with(|cluster| cluster.blocks[cluster.rank()].index)
}

/// The sides of a block.
#[inline]
pub fn block_dim() -> [u32; 3] {
    with(|cluster| cluster.geometry.block)
}

/// The sides of the grid.
#[inline]
pub fn grid_dim() -> [u32; 3] {
    with(|cluster| cluster.geometry.grid)
}

/// The thread's place in its warp.
#[inline]
pub fn lane_id() -> u32 {
    with(|cluster| (cluster.current % WARP) as u32)
}

/// The block's place in its cluster.
#[inline]
pub fn cluster_rank() -> u32 {
    with(|cluster| cluster.rank() as u32)
}
