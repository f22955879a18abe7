//! What every matmul kernel is told, and how it finds its work.

use super::emulation::Fallback;
use super::epilogue::Epilogue;
use super::order::{Splits, TileOrder};
use crate::matrix::Matrix;
use crate::walk::{Divisor, Walk};

/// A's place in an array of offsets.
pub const A: usize = 0;
/// B's place in an array of offsets.
pub const B: usize = 1;
/// C's place in an array of offsets.
pub const C: usize = 2;

/// A batch of products.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Problem {
    /// `m` by `k`.
    pub a: Matrix,
    /// `k` by `n`.
    pub b: Matrix,
    /// `m` by `n`. In a launch that has only splits, the partial tiles, one below the other.
    pub c: Matrix,
    /// The rows of C.
    pub m: Divisor,
    /// The columns of C.
    pub n: Divisor,
    /// The columns of A, and the rows of B.
    pub k: u64,
    /// What becomes of the accumulators.
    pub epilogue: Epilogue,
    /// How blocks are laid over C.
    pub order: TileOrder,
    /// Which tiles have their K cut.
    pub splits: Splits,
    /// Which tiles an emulated product leaves to CUDA cores.
    pub fallback: Fallback,
    /// Where each product's matrices start.
    pub batches: Walk<3>,
}

/// A tile or an element of C, and the range of K that is summed for it.
#[derive(Clone, Copy, Debug)]
pub struct WorkItem {
    /// The first row.
    pub row: u64,
    /// The first column.
    pub column: u64,
    /// The first k.
    pub k_start: u64,
    /// How many values of K.
    pub k_length: u64,
    /// Where the matrices start. For a split, C's is such that the item lands in its partial tile.
    pub offsets: [i64; 3],
}

impl Problem {
    /// Item `index` of this launch, where tiles have `rows` and `columns`.
    #[inline]
    pub(super) fn tile(&self, index: u32, rows: u32, columns: u32) -> WorkItem {
        // For a whole tile this is unused. A saturating subtraction has no instruction for uniform
        // registers, so it would move all that follows into those of each thread.
        let partial = index.wrapping_sub(self.splits.whole) & (u32::MAX >> 1);
        let (is_split, (split, cut)) = (
            index >= self.splits.whole,
            self.splits.tiles.div_rem(partial),
        );
        let number = if is_split {
            self.splits.first + cut
        } else {
            index
        };
        let mut item = self.whole_tile(number, rows, columns);
        if is_split {
            self.cut(&mut item, split, partial);
            item.offsets[C] -= item.row as i64 * self.c.row_step + item.column as i64;
        }
        item
    }

    /// Tile `number` of the order, with all of K.
    #[inline]
    pub(super) fn whole_tile(&self, number: u32, rows: u32, columns: u32) -> WorkItem {
        let (row, column, batch) = self.order.locate(number);
        self.whole_item(
            u64::from(row) * u64::from(rows),
            u64::from(column) * u64::from(columns),
            batch.into(),
        )
    }

    /// The operand with its lines as rows (A, or B transposed), the first line of `tile`, and the
    /// number of lines from there to the edge.
    #[inline]
    pub(super) fn lines(&self, tile: &WorkItem, operand: usize) -> (Matrix, u64, u64) {
        match operand {
            A => (self.a, tile.row, self.m.get() - tile.row),
            _ => (self.b.transposed(), tile.column, self.n.get() - tile.column),
        }
    }

    /// Element `index` of all the Cs, if there is one. If K is cut, each C counts as one cut tile,
    /// and the item has `split`'s range.
    #[inline]
    pub(super) fn element(&self, index: u64, split: u32) -> Option<WorkItem> {
        let (rest, column) = self.n.div_rem(index);
        let (batch, row) = self.m.div_rem(rest);
        (batch < self.batches.count()).then(|| {
            let mut item = self.whole_item(row, column, batch);
            if self.splits.count > 0 {
                self.cut(
                    &mut item,
                    split,
                    split * self.splits.tiles.get() + batch as u32,
                );
            }
            item
        })
    }

    #[inline]
    fn whole_item(&self, row: u64, column: u64, batch: u64) -> WorkItem {
        WorkItem {
            row,
            column,
            k_start: 0,
            k_length: self.k,
            offsets: self.batches.offsets(batch),
        }
    }

    /// Gives `item` the range of `split`, and the start of the `partial`th partial tile as its C.
    #[inline]
    fn cut(&self, item: &mut WorkItem, split: u32, partial: u32) {
        (item.k_start, item.k_length) = self.splits.range(split, self.k);
        item.offsets[C] = i64::from(partial) * i64::from(self.splits.partial_length);
    }
}
