//! The layout of tiles in shared memory, which TMA writes and `wgmma` reads.
//!
//! An operand is a set of lines along K: the rows of A, or the columns of B. It is stored as
//! *panels* of 64 lines, each 64 rows of 128 bytes. If the operand is *K-major* (K is its dense axis
//! in global memory), a row holds 128 bytes of one line. Otherwise a row holds one k of all 64 lines,
//! which `wgmma` allows only for 16-bit types.

use crate::SharedPtr;

/// The bytes in a row of a panel.
pub const ROW_BYTES: u32 = 128;
/// The lines in a panel.
pub const PANEL_LINES: u32 = 64;
/// The bytes in a panel.
pub const PANEL_BYTES: u32 = PANEL_LINES * ROW_BYTES;

/// The 128-byte swizzle: where the byte at `address` is kept. Each of 8 rows has its 16-byte vectors
/// in another order, so that the vectors of a column fall in different banks.
#[inline(always)]
pub const fn swizzle(address: u32) -> u32 {
    address ^ ((address / ROW_BYTES % 8) << 4)
}

/// A matrix descriptor: some consecutive panels. One `wgmma` instruction multiplies a *k-block* of
/// them, which is 32 bytes of each line.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    /// The first panel.
    pub panels: SharedPtr<u8>,
    /// Whether the panels are K-major.
    pub k_major: bool,
}

impl Descriptor {
    /// The k-blocks in a panel.
    pub const K_BLOCKS: u32 = 4;

    /// The bytes from one k-block to the next.
    #[inline(always)]
    fn step(self) -> u32 {
        (if self.k_major { ROW_BYTES } else { PANEL_BYTES }) / Self::K_BLOCKS
    }

    /// The hardware's encoding of a k-block: the address, the bytes between panels, the bytes between
    /// groups of 8 rows, and the 128-byte swizzle.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(super) fn bits(self, k_block: u32) -> u64 {
        let field = |bytes: u32| (bytes & 0x3ffff) >> 4;
        let start = field(self.panels.address())
            + (field(if self.k_major { 16 } else { PANEL_BYTES }) << 16);
        let low = start + k_block * field(self.step());
        let high = field(8 * ROW_BYTES) | 1 << 30;
        u64::from(low) | u64::from(high) << 32
    }

    /// A k-block's 32 bytes of `line`.
    #[cfg(not(target_arch = "nvptx64"))]
    #[track_caller]
    pub(super) fn read_line(self, k_block: u32, line: u32) -> [u8; 32] {
        let mut bytes = [0; 32];
        let (start, width, step) = match self.k_major {
            true => (line * ROW_BYTES, 16, 16),
            false => (
                line / PANEL_LINES * PANEL_BYTES + line % PANEL_LINES * 2,
                2,
                ROW_BYTES,
            ),
        };
        let start = self.panels.address() + k_block * self.step() + start;
        for (i, run) in (0..).zip(bytes.chunks_exact_mut(width)) {
            warpkit_sim::hooks::read_shared(swizzle(start + i * step), run, width);
        }
        bytes
    }
}
