//! A kernel's loads and stores.

use std::any::TypeId;
use std::fmt;
use std::panic::Location;
use std::ptr;

use crate::check::Event;
use crate::cluster::{Cluster, Outcome, attempt, with};
use crate::fault::Site;
use crate::memory::{self, Place};
use crate::{Fault, FaultKind};

/// What fresh memory holds: NaN as a float, and far out of bounds as an index.
pub(crate) const GARBAGE: u8 = 0xFF;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    AtomicRead,
    AtomicUpdate,
    AtomicWrite,
}

impl Access {
    pub const ALL: [Self; 5] = [
        Self::Read,
        Self::Write,
        Self::AtomicRead,
        Self::AtomicUpdate,
        Self::AtomicWrite,
    ];

    /// Whether the two must be ordered when they touch the same bytes.
    #[inline]
    pub fn conflicts_with(self, other: Self) -> bool {
        let writes = |access| !matches!(access, Self::Read | Self::AtomicRead);
        let is_plain = |access| matches!(access, Self::Read | Self::Write);
        (writes(self) || writes(other)) && (is_plain(self) || is_plain(other))
    }

    /// Whether the bytes' old value plays no part.
    #[inline]
    pub fn overwrites(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::AtomicRead => "atomically reads",
            Self::AtomicUpdate => "atomically updates",
            Self::AtomicWrite => "atomically writes",
        })
    }
}

impl Cluster {
    #[inline]
    pub(crate) fn require_aligned(
        &self,
        address: u64,
        align: usize,
        access: Access,
        site: Site,
    ) -> Outcome {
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
pub(crate) unsafe fn global(
    address: u64,
    len: usize,
    align: usize,
    access: Access,
    site: Site,
) -> *mut u8 {
    attempt(|cluster| {
        let thread = cluster.current;
        // SAFETY: the caller's promise.
        let place = unsafe { Place::find(address, len, access) }
            .map_err(|fault| fault.by(cluster.name_at(site)))?;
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
pub(crate) fn shared(
    address: u32,
    len: usize,
    align: usize,
    access: Access,
    site: Site,
) -> *mut u8 {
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

/// Lends `len` bytes at a global `address` as host memory, never null and aligned as the address is.
///
/// # Safety
/// Nothing writes or frees them while the pointer is in use.
#[track_caller]
pub unsafe fn borrow_global(address: u64, len: usize) -> *const u8 {
    if len == 0 {
        return ptr::without_provenance(memory::ALIGN);
    }
    let site = Location::caller();
    attempt(|cluster| {
        // SAFETY: the caller's promise.
        let place = unsafe { Place::find(address, len, Access::Read) };
        Ok(place
            .map_err(|fault| fault.by(cluster.name_at(site)))?
            .pointer())
    })
}

/// The address in this block of the static array of `bytes` bytes that `key` stands for.
pub fn static_shared(key: TypeId, bytes: usize) -> u32 {
    with(|cluster| {
        let rank = cluster.rank();
        cluster.blocks[rank].shared.region(Some(key), bytes)
    })
}

/// The size of the block's dynamic shared memory.
pub fn dynamic_shared_bytes() -> u32 {
    with(|cluster| cluster.blocks[0].shared.dynamic_bytes())
}
