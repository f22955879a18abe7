//! A kernel's loads, stores and atomics.

use std::fmt;
use std::panic::Location;
use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::check::Event;
use crate::cluster::{Cluster, Outcome, attempt, with};
use crate::fault::Site;
use crate::memory::Place;
use crate::{Fault, FaultKind};

/// What fresh memory holds: NaN as a float, and far out of bounds as an index.
pub(crate) const GARBAGE: u8 = 0xFF;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    AtomicRead,
    AtomicUpdate,
}

impl Access {
    pub const ALL: [Self; 4] = [
        Self::Read,
        Self::Write,
        Self::AtomicRead,
        Self::AtomicUpdate,
    ];

    /// Whether the two must be ordered when they touch the same bytes.
    pub fn conflicts_with(self, other: Self) -> bool {
        matches!(
            (self, other),
            (Self::Write, _)
                | (_, Self::Write)
                | (Self::Read, Self::AtomicUpdate)
                | (Self::AtomicUpdate, Self::Read)
        )
    }

    fn atomic(writes: bool) -> Self {
        if writes {
            Self::AtomicUpdate
        } else {
            Self::AtomicRead
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::AtomicRead => "atomically reads",
            Self::AtomicUpdate => "atomically updates",
        })
    }
}

/// A `cp.async` that has not landed.
pub(crate) struct AsyncCopy {
    address: u32,
    data: [u8; 16],
    len: usize,
    /// How many groups the thread had committed before it.
    group: u32,
    site: Site,
}

impl Cluster {
    #[inline]
    fn require_aligned(&self, address: u64, align: usize, access: Access, site: Site) -> Outcome {
        let past = address & (align.max(1) as u64 - 1);
        if past == 0 {
            Ok(())
        } else {
            Err(self.misaligned(past, align, access, site))
        }
    }

    #[cold]
    fn misaligned(&self, past: u64, align: usize, access: Access, site: Site) -> Box<Fault> {
        let detail = format!("{access} at {past} bytes past a multiple of {align}");
        self.fault(FaultKind::Misaligned, site, detail)
    }

    /// The bytes at `address` in the shared memory of block `rank`, once the access is checked.
    #[inline]
    pub(crate) fn shared_bytes(
        &mut self,
        rank: usize,
        address: u32,
        len: usize,
        access: Access,
        site: Site,
    ) -> Outcome<&mut [u8]> {
        let (geometry, index, thread) = (&self.geometry, self.index, self.current);
        let (region, range) = self.blocks[rank]
            .shared
            .find(address, len, access)
            .map_err(|fault| fault.by(geometry.name_at(index, thread, site)))?;
        if let (Some(checker), Some(shadow)) = (&mut self.checker, &mut region.shadow) {
            checker.shared(
                shadow,
                &Event {
                    thread,
                    access,
                    site,
                    bytes: range.clone(),
                },
            )?;
        }
        Ok(&mut region.bytes[range])
    }
}

/// Checks an access, and gives the host pointer to its bytes.
///
/// # Safety
/// The allocation outlives the use of the pointer.
#[inline(never)]
unsafe fn global(address: u64, len: usize, align: usize, access: Access, site: Site) -> *mut u8 {
    attempt(|cluster| {
        let thread = cluster.current;
        // SAFETY: the caller's promise.
        let place = unsafe { Place::find(address, len, access) }
            .map_err(|fault| fault.by(cluster.geometry.name_at(cluster.index, thread, site)))?;
        cluster.require_aligned(address, align, access, site)?;
        if let Some(checker) = &mut cluster.checker {
            let bytes = place.offset..place.offset + len;
            checker.global(
                &place,
                &Event {
                    thread,
                    access,
                    site,
                    bytes,
                },
            )?;
        }
        Ok(place.pointer())
    })
}

/// Checks an access, and gives a pointer to its bytes that is valid until the next hook.
#[inline(never)]
fn shared(address: u32, len: usize, align: usize, access: Access, site: Site) -> *mut u8 {
    attempt(|cluster| {
        cluster.require_aligned(address.into(), align, access, site)?;
        Ok(cluster
            .shared_bytes(cluster.rank(), address, len, access, site)?
            .as_mut_ptr())
    })
}

/// Loads `out` from a global `address` that must be a multiple of `align`, a power of two.
///
/// # Safety
/// No other block writes those bytes, and the host does not free them, during the launch.
#[inline]
#[track_caller]
pub unsafe fn read_global(address: u64, out: &mut [u8], align: usize) {
    // SAFETY: the pointer is checked for that length, and the caller excludes other users.
    unsafe {
        let from = global(address, out.len(), align, Access::Read, Location::caller());
        ptr::copy_nonoverlapping(from, out.as_mut_ptr(), out.len());
    }
}

/// Stores `data` at a global `address` that must be a multiple of `align`, a power of two.
///
/// # Safety
/// No other block uses those bytes, and the host does not free them, during the launch.
#[inline]
#[track_caller]
pub unsafe fn write_global(address: u64, data: &[u8], align: usize) {
    // SAFETY: the pointer is checked for that length, and the caller excludes other users.
    unsafe {
        let to = global(
            address,
            data.len(),
            align,
            Access::Write,
            Location::caller(),
        );
        ptr::copy_nonoverlapping(data.as_ptr(), to, data.len());
    }
}

/// Loads `out` from a shared `address` that must be a multiple of `align`, a power of two.
#[inline]
#[track_caller]
pub fn read_shared(address: u32, out: &mut [u8], align: usize) {
    let from = shared(address, out.len(), align, Access::Read, Location::caller());
    // SAFETY: the pointer is checked for that length, and only this thread is running.
    unsafe { ptr::copy_nonoverlapping(from, out.as_mut_ptr(), out.len()) }
}

/// Stores `data` at a shared `address` that must be a multiple of `align`, a power of two.
#[inline]
#[track_caller]
pub fn write_shared(address: u32, data: &[u8], align: usize) {
    let to = shared(
        address,
        data.len(),
        align,
        Access::Write,
        Location::caller(),
    );
    // SAFETY: the pointer is checked for that length, and only this thread is running.
    unsafe { ptr::copy_nonoverlapping(data.as_ptr(), to, data.len()) }
}

/// The address in this block of the static array of `bytes` bytes that `key`, not 0, stands for.
pub fn static_shared(key: usize, bytes: usize) -> u32 {
    with(|cluster| {
        let rank = cluster.rank();
        cluster.blocks[rank].shared.region(key, bytes)
    })
}

/// Applies `update` to the word at a global `address` in one step, and gives its old value. The
/// word has 8 bytes if `wide`, else 4. Without `update` this is an atomic load.
///
/// # Safety
/// Other blocks use those bytes only atomically, and the host does not free them, during the launch.
#[track_caller]
pub unsafe fn atomic_global(address: u64, wide: bool, update: Option<&dyn Fn(u64) -> u64>) -> u64 {
    let (size, access) = (if wide { 8 } else { 4 }, Access::atomic(update.is_some()));
    let next = |old| update.map(|update| update(old));
    // SAFETY: the pointer is checked for that size and alignment, and all its users are atomic.
    unsafe {
        let word = global(address, size, size, access, Location::caller());
        if wide {
            let result = AtomicU64::from_ptr(word.cast()).fetch_update(Relaxed, Relaxed, next);
            result.unwrap_or_else(|old| old)
        } else {
            let next = |old: u32| next(old.into()).map(|new| new as u32);
            let result = AtomicU32::from_ptr(word.cast()).fetch_update(Relaxed, Relaxed, next);
            result.unwrap_or_else(|old| old).into()
        }
    }
}

/// As [`atomic_global`], in shared memory.
#[track_caller]
pub fn atomic_shared(address: u32, wide: bool, update: Option<&dyn Fn(u64) -> u64>) -> u64 {
    let (size, access) = (if wide { 8 } else { 4 }, Access::atomic(update.is_some()));
    let word = shared(address, size, size, access, Location::caller());
    let mut bytes = [0; 8];
    // SAFETY: the pointer is checked for that size, a region's bytes stay put for the whole
    // launch, and only this thread is running.
    unsafe {
        ptr::copy_nonoverlapping(word, bytes.as_mut_ptr(), size);
        let old = u64::from_le_bytes(bytes);
        if let Some(update) = update {
            ptr::copy_nonoverlapping(update(old).to_le_bytes().as_ptr(), word, size);
        }
        old
    }
}

/// Starts a `cp.async` of 4, 8 or 16 bytes. The target holds garbage until a wait covers the copy.
#[track_caller]
pub fn async_write_shared(address: u32, data: &[u8]) {
    let (len, site) = (data.len(), Location::caller());
    attempt(|cluster| {
        if !matches!(len, 4 | 8 | 16) {
            let detail = format!("starts an asynchronous copy of {len} bytes, not 4, 8 or 16");
            return Err(cluster.fault(FaultKind::Invalid, site, detail));
        }
        cluster.require_aligned(address.into(), len, Access::Write, site)?;
        let rank = cluster.rank();
        cluster
            .shared_bytes(rank, address, len, Access::Write, site)?
            .fill(GARBAGE);
        let (region, range) = cluster.blocks[rank]
            .shared
            .find(address, len, Access::Write)?;
        if let Some(shadow) = &region.shadow {
            shadow.written.clear(range);
        }
        let thread = &mut cluster.threads[cluster.current];
        let mut copy = AsyncCopy {
            address,
            data: [0; 16],
            len,
            group: thread.groups,
            site,
        };
        copy.data[..len].copy_from_slice(data);
        thread.copies.push_back(copy);
        Ok(())
    });
}

/// Closes the group of this thread's copies since the last commit.
pub fn async_commit() {
    with(|cluster| cluster.threads[cluster.current].groups += 1);
}

/// Lands this thread's committed copies, except those of the newest `pending_groups` groups.
pub fn async_wait(pending_groups: u32) {
    attempt(|cluster| {
        let (id, rank) = (cluster.current, cluster.rank());
        let done = cluster.threads[id].groups.saturating_sub(pending_groups);
        while let Some(copy) = cluster.threads[id]
            .copies
            .pop_front_if(|copy| copy.group < done)
        {
            cluster
                .shared_bytes(rank, copy.address, copy.len, Access::Write, copy.site)?
                .copy_from_slice(&copy.data[..copy.len]);
        }
        Ok(())
    });
}
