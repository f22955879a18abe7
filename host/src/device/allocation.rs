//! One block of device memory, and the record of which streams have used it.
//!
//! Borrowing rules keep conflicting calls on the same elements apart on the host. What remains is
//! to order them on the device: each call first waits for the other streams' earlier conflicting
//! work, and afterwards leaves its own ticket here. No entry is dropped because a later write
//! covers it, since that write may be to another half of a split view.

use std::sync::{Arc, Mutex};

use smallvec::{SmallVec, smallvec};

use super::claim::Claimants;
use super::stream::Ticket;
use super::{Stream, tape};
use crate::backend::{Placement, Session};
use crate::error::Result;
use crate::lock::lock;

/// More streams than this are folded into one entry, so that the record stays small.
const TRACKED_STREAMS: usize = 16;

/// What a call does to an array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The latest work of one stream on an allocation.
struct Use {
    stream: Stream,
    any: Ticket,
    write: Ticket,
}

impl Use {
    /// The work that must finish before `access` starts.
    fn conflict(&self, access: Access) -> Ticket {
        match access {
            Access::Read => self.write,
            Access::Write => self.any,
        }
    }
}

/// Starts with the home stream, on which the memory was allocated and will be freed.
type Uses = SmallVec<[Use; 2]>;

struct Users {
    uses: Uses,
    claimants: Claimants,
}

pub(crate) struct Allocation {
    address: u64,
    bytes: usize,
    placement: Placement,
    users: Mutex<Users>,
}

impl Allocation {
    /// Unwritten memory for a new array. If this thread is recording, the recording provides it.
    pub fn new(stream: &Stream, bytes: usize, placement: Placement) -> Result<Arc<Self>> {
        match tape::active() {
            None => Self::acquire(stream, bytes, placement).map(Arc::new),
            Some(tape) => tape.borrow_mut().temporary(stream, bytes, placement),
        }
    }

    pub(super) fn acquire(stream: &Stream, bytes: usize, placement: Placement) -> Result<Self> {
        let session = stream.context().enter()?;
        // SAFETY: the borrowed stream keeps its handle live.
        let address = unsafe { session.allocate(stream.handle(), bytes, placement)? };
        // The memory exists only from this point of its stream on, which orders like a write.
        let ticket = stream.next_ticket();
        let home = Use {
            stream: stream.clone(),
            any: ticket,
            write: ticket,
        };
        Ok(Self {
            address,
            bytes,
            placement,
            users: Mutex::new(Users {
                uses: smallvec![home],
                claimants: Claimants::default(),
            }),
        })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn placement(&self) -> Placement {
        self.placement
    }

    pub(super) fn with_claimants<R>(&self, work: impl FnOnce(&mut Claimants) -> R) -> R {
        work(&mut lock(&self.users).claimants)
    }

    /// Whether a live recording uses it.
    pub fn is_recorded(&self) -> bool {
        self.with_claimants(|claimants| !claimants.is_empty())
    }

    /// Makes later work on `stream` wait for what conflicts with `access`, or refuses it if another
    /// thread's recording does.
    pub fn order(&self, session: &Session<'_>, stream: &Stream, access: Access) -> Result<()> {
        let Users { uses, claimants } = &mut *lock(&self.users);
        claimants.admit(access)?;
        if uses.len() > TRACKED_STREAMS {
            fold_into_home(session, uses)?;
        }
        uses.iter()
            .try_for_each(|other| stream.follow(session, &other.stream, other.conflict(access)))
    }

    /// Records work that `stream` has been given.
    pub fn note(&self, stream: &Stream, access: Access, ticket: Ticket) {
        let write = if access == Access::Write {
            ticket
        } else {
            Ticket::NONE
        };
        let uses = &mut lock(&self.users).uses;
        match uses.iter_mut().find(|known| known.stream == *stream) {
            Some(known) => {
                known.any = known.any.max(ticket);
                known.write = known.write.max(write);
            }
            None => uses.push(Use {
                stream: stream.clone(),
                any: ticket,
                write,
            }),
        }
    }

    /// Blocks until the host may `access` the memory directly.
    pub fn wait_on_host(&self, access: Access) -> Result<()> {
        // Other threads can enqueue reads of the memory meanwhile, so the waits are not under the lock.
        let conflicts: Vec<_> = lock(&self.users)
            .uses
            .iter()
            .map(|other| (other.stream.clone(), other.conflict(access)))
            .collect();
        conflicts
            .iter()
            .try_for_each(|(stream, ticket)| stream.finish(*ticket))
    }
}

/// Makes the home stream wait for all the others, after which its entry stands for them.
fn fold_into_home(session: &Session<'_>, uses: &mut Uses) -> Result<()> {
    let home = uses[0].stream.clone();
    for other in &uses[1..] {
        home.follow(session, &other.stream, other.any)?;
    }
    uses.truncate(1);
    uses[0].any = home.next_ticket();
    uses[0].write = uses[0].any;
    Ok(())
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let uses = &mut lock(&self.users).uses;
        let home = uses[0].stream.clone();
        let session = home.context().enter_to_release();
        if uses.len() > 1 && fold_into_home(&session, uses).is_err() {
            // If this fails too, the device is lost and nothing is running.
            let _ = session.synchronize();
        }
        // SAFETY: this is the block's only owner, and the home stream follows every use of it.
        unsafe { session.free(home.handle(), self.address, self.bytes, self.placement) };
    }
}
