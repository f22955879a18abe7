//! How tiles lie in shared memory, in the form that both the copy engine and `wgmma` know.
//!
//! An operand is a set of *lines* along K: the rows of A, or the columns of B. It is stored as
//! *panels* of 64 lines, each 64 rows of 128 bytes. A row is part of one line if the operand runs
//! along K in memory. Otherwise it holds one k of all 64 lines, which only 16-bit types can do.

use crate::SharedPtr;

/// The bytes in a row of a panel.
pub const ROW_BYTES: u32 = 128;
/// The lines in a panel.
pub const PANEL_LINES: u32 = 64;
/// The bytes in a panel.
pub const PANEL_BYTES: u32 = PANEL_LINES * ROW_BYTES;

/// Where the byte at `address` is really kept. Each of 8 rows has its 16-byte chunks in another
/// order, so that a column spans all banks.
#[inline(always)]
pub const fn swizzle(address: u32) -> u32 {
    address ^ ((address / ROW_BYTES % 8) << 4)
}

/// The part of some consecutive panels that one `wgmma` multiplies: 32 bytes' worth of K.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor<const ALONG_K: bool> {
    panels: SharedPtr<u8>,
    offset: u32,
}

impl<const ALONG_K: bool> Descriptor<ALONG_K> {
    /// The parts in a panel.
    pub const PARTS: u32 = 4;

    /// Part `part` of the `panels`, which are aligned to 1024 bytes.
    #[inline(always)]
    pub fn new(panels: SharedPtr<u8>, part: u32) -> Self {
        let whole = if ALONG_K { ROW_BYTES } else { PANEL_BYTES };
        Self {
            panels,
            offset: part * whole / Self::PARTS,
        }
    }

    /// The hardware's encoding: the address, the bytes between panels, the bytes between groups of
    /// 8 rows, and the 128-byte swizzle.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(super) fn bits(self) -> u64 {
        let field = |bytes: u32| (bytes & 0x3ffff) >> 4;
        let start = field(self.panels.address()) + field(self.offset);
        let low = start + (field(if ALONG_K { 16 } else { PANEL_BYTES }) << 16);
        let high = field(8 * ROW_BYTES) | 1 << 30;
        u64::from(low) | u64::from(high) << 32
    }

    /// The part's 32 bytes of `line`.
    #[cfg(not(target_arch = "nvptx64"))]
    #[track_caller]
    pub(super) fn read_line(self, line: u32) -> [u8; 32] {
        let mut bytes = [0; 32];
        let (start, width, step) = match ALONG_K {
            true => (line * ROW_BYTES, 16, 16),
            false => (
                line / PANEL_LINES * PANEL_BYTES + line % PANEL_LINES * 2,
                2,
                ROW_BYTES,
            ),
        };
        for (i, chunk) in (0..).zip(bytes.chunks_exact_mut(width)) {
            warpkit_sim::hooks::read_shared(
                swizzle(self.panels.address() + self.offset + start + i * step),
                chunk,
                width,
            );
        }
        bytes
    }
}
