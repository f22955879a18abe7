//! A recording's hold on an allocation.
//!
//! Borrowing rules keep conflicting calls apart on the host, but a replay borrows nothing. Nor would
//! a lock for each launch do, since some operations check their data in one launch and trust it in
//! the next. So a recording stays on one thread, and other threads are refused what would conflict.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use super::stream::Ticket;
use super::{Access, Allocation, Stream};
use crate::backend::Session;
use crate::error::{Error, ErrorKind, Result};

/// The recordings that use one allocation: each one's thread, and what it does.
#[derive(Default)]
pub(super) struct Claimants(Vec<(ThreadId, Access)>);

impl Claimants {
    /// Fails if `access` by this thread could race with a replay.
    #[inline]
    pub fn admit(&self, access: Access) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let this = thread::current().id();
        let conflicts = |&(thread, theirs): &(ThreadId, Access)| {
            thread != this && (access == Access::Write || theirs == Access::Write)
        };
        if !self.0.iter().any(conflicts) {
            return Ok(());
        }
        let message = "a recording on another thread uses this array, and a replay could race with \
                       this call; make the call on that thread, or drop the recording";
        Err(Error::unnamed(ErrorKind::InvalidArgument, message))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn remove(&mut self, claimant: (ThreadId, Access)) {
        if let Some(index) = self.0.iter().position(|&known| known == claimant) {
            self.0.swap_remove(index);
        }
    }
}

/// Keeps an allocation alive, and is one of its claimants.
pub(super) struct Claim {
    allocation: Arc<Allocation>,
    thread: ThreadId,
    access: Access,
}

impl Claim {
    /// For reading, by this thread.
    pub fn new(allocation: Arc<Allocation>) -> Self {
        let (thread, access) = (thread::current().id(), Access::Read);
        allocation.with_claimants(|claimants| claimants.0.push((thread, access)));
        Self {
            allocation,
            thread,
            access,
        }
    }

    /// Makes this cover `access` too.
    pub fn extend_to(&mut self, access: Access) {
        if (self.access, access) == (Access::Read, Access::Write) {
            self.allocation.with_claimants(|claimants| {
                claimants.remove((self.thread, self.access));
                claimants.0.push((self.thread, access));
            });
            self.access = access;
        }
    }

    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    /// Whether no array and no call has the allocation.
    pub fn is_only_owner(&self) -> bool {
        Arc::strong_count(&self.allocation) == 1
    }

    /// Makes a replay on `stream` wait for what conflicts with it.
    pub fn order(&self, session: &Session<'_>, stream: &Stream) -> Result<()> {
        self.allocation.order(session, stream, self.access)
    }

    /// Records a replay that `stream` has been given.
    pub fn note(&self, stream: &Stream, ticket: Ticket) {
        self.allocation.note(stream, self.access, ticket);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let claimant = (self.thread, self.access);
        self.allocation
            .with_claimants(|claimants| claimants.remove(claimant));
    }
}
