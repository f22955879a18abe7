//! The ways in which threads wait for each other, and what to say when they wait in vain.

pub(crate) mod barrier;
pub(crate) mod mbarrier;
pub(crate) mod spin;
pub(crate) mod warp;

use std::fmt;

use crate::cluster::{Cluster, Outcome};
use crate::fault::Site;
use crate::geometry::WARP;
use crate::{Fault, FaultKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitFor {
    Warp,
    Block,
    Named { id: u32, threads: u32 },
    Cluster,
    Phase { parity: u32 },
    Change,
}

impl fmt::Display for WaitFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Warp => f.write_str("its whole warp"),
            Self::Block => f.write_str("its whole block"),
            Self::Named { id, threads } => write!(f, "{threads} threads on barrier {id}"),
            Self::Cluster => f.write_str("its whole cluster"),
            Self::Phase { parity } => write!(f, "an mbarrier's phase of parity {parity}"),
            Self::Change => f.write_str("a value to change"),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub reason: WaitFor,
    pub site: Site,
}

/// One line may have several copies of its location.
#[inline]
fn same_site(a: Site, b: Site) -> bool {
    std::ptr::eq(a, b) || a == b
}

impl Cluster {
    /// Fails if threads are left although none can run.
    pub(crate) fn require_finished(&self) -> Outcome {
        if self.blocks.iter().all(|block| block.alive == 0) {
            return Ok(());
        }
        let waiting =
            || (0..self.threads.len()).filter_map(|id| Some((id, self.threads[id].wait?)));
        // A thread that waits for a phase or a value holds up the barriers of the others.
        let cause = waiting().min_by_key(|(_, wait)| match wait.reason {
            WaitFor::Phase { .. } | WaitFor::Change => 0,
            WaitFor::Warp => 1,
            WaitFor::Named { .. } | WaitFor::Block => 2,
            WaitFor::Cluster => 3,
        });
        let (id, wait) = cause.expect("a thread that is alive and cannot run is waiting");
        let peers = match wait.reason {
            WaitFor::Warp => self.geometry.warp_ids(id / WARP).collect(),
            WaitFor::Cluster => self.geometry.cluster_ids().collect(),
            _ => self
                .geometry
                .block_ids(id / self.geometry.stride)
                .collect::<Vec<_>>(),
        };
        let is_absent =
            |&peer: &usize| self.threads[peer].wait.map(|w| w.reason) != Some(wait.reason);
        let absent = match peers.into_iter().find(is_absent) {
            Some(peer) => self.whereabouts(peer),
            None => "no thread can run".to_owned(),
        };
        let kind = match wait.reason {
            WaitFor::Phase { .. } | WaitFor::Change => FaultKind::Deadlock,
            _ => FaultKind::DivergentBarrier,
        };
        Err(Box::new(Fault::new(
            kind,
            format!("{}, but {absent}", self.whereabouts(id)),
        )))
    }

    fn whereabouts(&self, id: usize) -> String {
        let name = self.geometry.name(self.index, id);
        match self.threads[id].wait {
            Some(Wait { reason, site }) => format!("{name} at {site} waits for {reason}"),
            None => format!("{name} has returned"),
        }
    }

    /// The fault of a thread that arrives at `site` while `other` waits for it elsewhere.
    #[cold]
    fn diverged(&self, reason: WaitFor, site: Site, other: usize) -> Box<Fault> {
        let detail = format!("waits for {reason}, but {}", self.whereabouts(other));
        self.fault(FaultKind::DivergentBarrier, site, detail)
    }
}
