//! Filling a stage from global memory.
//!
//! Neighbouring threads take neighbouring pieces of a [row](super::stage), and the block covers a few
//! rows in each *pass*. A piece is a 16-byte vector. If the operand's rows are not aligned to that, it
//! is *gathered*, and a piece is one word.
//!
//! Steps go from the end of K to its start. Only the first can then be cut short, and the main loop's
//! copies have no edge to mind.

use warpkit_std::tensor::async_copy;
use warpkit_std::{GlobalPtr, SharedPtr, hint, thread, warp};

use super::stage::{GROUP_LINES, ROW_BYTES, Word};
use super::{Access, MmaSync, Scheme, THREADS};
use crate::matmul::problem::WorkItem;
use crate::vector::{VECTOR_BYTES, read_elements};

/// The passes over a panel of gathered 16-bit values, whose loads are all in flight at once.
const BATCH: usize = 16;

/// One thread's share of loading an operand.
pub struct Loader<S: Scheme> {
    access: Access,
    operand: usize,
    /// Its first piece of the next stage.
    source: GlobalPtr<S::Stored>,
    /// The elements between two passes, two panels and two stages.
    pass_step: i64,
    panel_step: i64,
    stage_step: i64,
    /// Where its first piece lands in a stage.
    target: u32,
    /// The lines from its first to the edge.
    lines: u32,
    /// Its first k in a step.
    k: u32,
}

impl<S: Scheme> Loader<S> {
    const SIZE: u32 = size_of::<S::Stored>() as u32;
    const WORD_BYTES: u32 = size_of::<S::Word>() as u32;
    /// The lines of a panel. A type that is always K-major could take any number.
    const PANEL: u32 = if S::TRANSPOSES { S::DEPTH } else { GROUP_LINES };
    /// `cp.async` takes nothing below 4 bytes, so gathered 16-bit values pass through registers.
    const GATHERS_IN_REGISTERS: bool = Self::SIZE == 2;

    const fn pass_rows(piece_bytes: u32) -> u32 {
        THREADS * piece_bytes / ROW_BYTES
    }

    #[inline]
    pub fn new(p: &MmaSync, tile: &WorkItem, operand: usize) -> Self {
        const { assert!(Self::pass_rows(VECTOR_BYTES as u32) == GROUP_LINES) };
        let ((matrix, first, lines), access) = (p.problem.lines(tile, operand), p.of::<S>(operand));
        let place = |piece: u32| {
            let (id, pieces) = (thread::thread_idx_x(), ROW_BYTES / piece);
            (id / pieces, id % pieces * piece, Self::pass_rows(piece))
        };
        let (row, byte, pass_rows) = match access.gathered {
            true => place(Self::WORD_BYTES),
            false => place(VECTOR_BYTES as u32),
        };
        let (line, k, row_step) = match access.k_major {
            true => (row, byte / Self::SIZE, matrix.row_step),
            false => (byte / Self::SIZE, row, matrix.column_step),
        };
        let (k, half) = match S::SPLIT {
            true => (
                k % S::DEPTH,
                i64::from(k / S::DEPTH) * p.scales.half_lengths[operand].get() as i64,
            ),
            false => (k, 0),
        };
        let last_step = (tile.k_length - 1) & !u64::from(S::DEPTH - 1);
        // Pieces beyond the last line read another line again. Their results are never stored.
        let lines = (lines.min(S::SHAPE.tile_lines(operand).into()) as u32).saturating_sub(line);
        let first = if lines == 0 {
            first
        } else {
            first + u64::from(line)
        };
        Self {
            access,
            operand,
            source: matrix.at(
                tile.offsets[operand] + half,
                first,
                tile.k_start + last_step + u64::from(k),
            ),
            pass_step: row_step * i64::from(pass_rows),
            panel_step: matrix.row_step * i64::from(Self::PANEL),
            stage_step: matrix.column_step * i64::from(S::DEPTH),
            target: S::SHAPE.start(operand) + S::Word::swizzled(row, byte),
            lines,
            k,
        }
    }

    /// Starts filling its part of `stage` with the next step: all of it, or `depth` values of K and
    /// then zeros.
    ///
    /// # Safety
    /// The tile given to `new` starts within C, the operand lies within its array as its [`Access`]
    /// says, that much of the step exists, and no thread is reading the stage.
    #[inline]
    pub unsafe fn fill(&mut self, stage: SharedPtr<u8>, depth: Option<u32>) {
        let depth = depth.map(|depth| depth.saturating_sub(self.k));
        // SAFETY: the caller ensures the operand, the step and the stage, and `new` placed this
        // thread for the same size of piece.
        unsafe {
            match self.access.gathered {
                // There are too many pieces for their addresses to stay in registers.
                true => self.copy(stage, Self::WORD_BYTES, hint::opaque(self.lines), depth),
                false => self.copy(stage, VECTOR_BYTES as u32, self.lines, depth),
            }
        }
        self.source = hint::opaque_pointer(self.source.offset(-self.stage_step));
    }

    /// Brings the step after the next into L2, if this thread must wait for its loads. Each lane takes
    /// one of its warp's rows.
    #[inline]
    pub fn prefetch(&self) {
        if !(Self::GATHERS_IN_REGISTERS && self.access.gathered) {
            return;
        }
        let lane = hint::opaque(warp::lane_id());
        let (panel, pass) = (lane / BATCH as u32, lane % BATCH as u32);
        let line = u32::from(self.access.k_major) * pass * Self::pass_rows(Self::WORD_BYTES);
        if panel * Self::PANEL + line < self.lines {
            let row = self.panel_step * i64::from(panel) + self.pass_step * i64::from(pass);
            hint::prefetch(self.source.offset(row - self.stage_step));
        }
    }

    /// Copies pieces of `bytes`. `lines` and `depth` count from this thread's first piece.
    ///
    /// # Safety
    /// As for [`fill`](Self::fill).
    #[inline]
    unsafe fn copy(&self, stage: SharedPtr<u8>, bytes: u32, lines: u32, depth: Option<u32>) {
        let (rows, width, k_major) = (
            Self::pass_rows(bytes),
            bytes / Self::SIZE,
            self.access.k_major,
        );
        let is_async = !(Self::GATHERS_IN_REGISTERS && bytes == Self::WORD_BYTES);
        let panels = S::SHAPE.tile_lines(self.operand) / Self::PANEL;
        let mut panel = self.source;
        for i in 0..if is_async {
            panels
        } else {
            hint::opaque(panels)
        } {
            let first = i * Self::PANEL;
            // A swizzle is linear, and repeats after eight rows.
            let target = |row: u32| {
                let own = stage.offset(self.target ^ S::Word::swizzled(row % 8, 0));
                own.offset((first + row / 8 * 8) * ROW_BYTES)
            };
            let across = match is_async || k_major {
                true => width,
                false => lines.saturating_sub(first).clamp(1, width),
            };
            let (mut source, mut held) = (panel, [[0_u16; 2]; BATCH]);
            for pass in 0..Self::PANEL / rows {
                let row = pass * rows;
                let length = match depth {
                    None => across,
                    Some(depth) if k_major => depth.min(width),
                    Some(depth) => across * u32::from(row < depth),
                };
                // SAFETY: `source` stays on lines that exist, and `length` cuts the read to those and
                // to K. The caller ensures the alignment and an unread stage, in which `target` is
                // this thread's own.
                unsafe {
                    if !is_async {
                        held[pass as usize % BATCH] =
                            read_elements(source.cast(), 1, length as usize);
                    } else if width == 1 {
                        async_copy::copy_element::<S::Word>(
                            target(row).cast(),
                            source.cast(),
                            length > 0,
                        );
                    } else {
                        async_copy::copy_16(target(row), source.cast(), length * Self::SIZE);
                    }
                }
                if !k_major || first + row + rows < lines {
                    source = source.offset(self.pass_step);
                }
            }
            if !is_async {
                hint::issue_loads();
                for pass in 0..BATCH {
                    // SAFETY: the caller ensures an unread stage, and `target` is this thread's own.
                    unsafe { target(pass as u32 * rows).cast().write_array(held[pass]) };
                }
            }
            if first + Self::PANEL < lines {
                panel = panel.offset(self.panel_step);
            }
        }
    }
}
