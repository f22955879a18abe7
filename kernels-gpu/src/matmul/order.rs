//! The order in which blocks take the tiles of C (the rasterization), and how K is cut for them.

use crate::transpose;
use crate::walk::SmallDivisor;

/// The tiles of a batch of Cs, numbered.
///
/// Tiles that run together should lie in a near-square patch, so that they share their rows of A and
/// columns of B in L2. So the order crosses a band of a few rows of tiles, a column at a time, and
/// comes back along the next. A symmetric C has only the tiles of its upper triangle, row by row.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TileOrder {
    /// The tiles of all the Cs. It saturates at 2^31, which is more blocks than a grid can have, so
    /// that the launch is refused.
    pub count: u32,
    /// The rows and columns of a tile.
    pub size: [SmallDivisor; 2],
    is_triangle: bool,
    columns: u32,
    /// The bands that are not cut short by the edge.
    whole_bands: u32,
    per_matrix: SmallDivisor,
    per_band: SmallDivisor,
    /// The rows of tiles in a whole band, and in the one after those.
    heights: [SmallDivisor; 2],
}

fn narrow(count: u64) -> u32 {
    count.min(1 << 31) as u32
}

impl TileOrder {
    /// All tiles of `size` in `matrices` with these `sides`, in bands of `band_rows` rows of tiles.
    pub fn new(sides: [u64; 2], size: [u32; 2], band_rows: u64, matrices: u64) -> Self {
        let [rows, columns] = [0, 1].map(|axis| sides[axis].div_ceil(size[axis].into()));
        let band_rows = band_rows.min(rows).max(1);
        Self {
            count: narrow(rows * columns * matrices),
            size: size.map(SmallDivisor::new),
            is_triangle: false,
            columns: narrow(columns),
            whole_bands: narrow(rows / band_rows),
            per_matrix: SmallDivisor::new(narrow(rows * columns)),
            per_band: SmallDivisor::new(narrow(band_rows * columns)),
            heights: [band_rows, rows % band_rows].map(|rows| SmallDivisor::new(narrow(rows))),
        }
    }

    /// The tiles of `size` that a [mirroring](transpose::Transpose::mirrors) of square `matrices`
    /// reads. Their `side` is below 2^31.
    pub fn triangle(side: u64, size: [u32; 2], matrices: u64) -> Self {
        let square = Self::new([side; 2], size, 1, 1);
        let rows = 0..side.div_ceil(size[0].into()) as u32;
        let tiles: u64 = rows.map(|row| u64::from(square.row_length(row))).sum();
        Self {
            count: narrow(tiles * matrices),
            is_triangle: true,
            per_matrix: SmallDivisor::new(narrow(tiles)),
            ..square
        }
    }

    /// The tiles in one row of the triangle.
    #[inline]
    fn row_length(&self, row: u32) -> u32 {
        let diagonal = row * self.size[0].get() / transpose::SIDE * transpose::SIDE;
        self.columns - self.size[1].div_rem(diagonal).0
    }

    /// The row and column of tile `index`, and the number of its matrix.
    #[inline]
    pub(super) fn locate(&self, index: u32) -> (u32, u32, u32) {
        let (matrix, mut index) = self.per_matrix.div_rem(index);
        if self.is_triangle {
            let mut row = 0;
            while index >= self.row_length(row) {
                (index, row) = (index - self.row_length(row), row + 1);
            }
            return (row, self.columns - 1 - index, matrix);
        }
        let (band, index) = self.per_band.div_rem(index);
        let [whole, short] = self.heights.map(|height| height.div_rem(index));
        let (column, row) = if band < self.whole_bands {
            whole
        } else {
            short
        };
        let column = if band % 2 == 0 {
            column
        } else {
            self.columns - 1 - column
        };
        (band * self.heights[0].get() + row, column, matrix)
    }
}

/// How K is cut (stream-K). The tiles that would leave the last wave of blocks partly empty are cut
/// into *splits*, which fill it. Each split's accumulators go to a *partial* tile in scratch memory,
/// and a [second kernel](super::split_k) adds those up.
///
/// All cut tiles are cut alike, so that blocks which run together share their loads in L2. Most
/// blocks take one *long* split. Those left over each take several *short* ones, in the same time.
/// The work is numbered so: whole tiles, then every cut tile's first split, then its second.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Splits {
    /// The whole tiles that this launch has before its splits.
    pub whole: u32,
    /// The number of the first cut tile.
    pub first: u32,
    /// How many tiles are cut.
    pub tiles: SmallDivisor,
    /// The splits of each, or 0 if this launch has none.
    pub count: u32,
    /// How many of them are long.
    pub long: u32,
    /// The values of K in a long and in a short split, both multiples of the kernel's step. The
    /// last split ends where K does.
    pub lengths: [u64; 2],
    /// The elements in a partial tile.
    pub partial_length: u32,
}

impl Splits {
    /// For a launch of `whole` tiles and no splits.
    pub const fn none(whole: u32) -> Self {
        Self {
            whole,
            first: whole,
            tiles: SmallDivisor::new(1),
            count: 0,
            long: 0,
            lengths: [0; 2],
            partial_length: 0,
        }
    }

    /// The whole tiles and the splits of this launch.
    #[inline]
    pub const fn items(&self) -> u32 {
        self.whole + self.count * self.tiles.get()
    }

    /// The first k of `split`, and how many it has of the `k` in all.
    #[inline]
    pub(super) fn range(&self, split: u32, k: u64) -> (u64, u64) {
        let (long, [long_length, short_length]) = (split.min(self.long), self.lengths);
        let start = u64::from(long) * long_length + u64::from(split - long) * short_length;
        let length = if split < self.long {
            long_length
        } else {
            short_length
        };
        (start, length.min(k - start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_visits_every_tile_once() {
        let order = TileOrder::new([65, 50], [10, 10], 3, 2);
        let mut visits = [[[0; 5]; 7]; 2];
        for index in 0..order.count {
            let (row, column, matrix) = order.locate(index);
            visits[matrix as usize][row as usize][column as usize] += 1;
        }
        assert_eq!(visits, [[[1; 5]; 7]; 2]);
    }

    #[test]
    fn a_triangle_has_what_the_mirroring_reads() {
        const SIDE: usize = 700;
        for size in [[16, 16], [144, 256], [256, 128], [128, 32]] {
            let order = TileOrder::triangle(SIDE as u64, size, 1);
            let mut visits = [[0u8; SIDE / 16 + 1]; SIDE / 16 + 1];
            for index in 0..order.count {
                let (row, column, _) = order.locate(index);
                visits[row as usize][column as usize] += 1;
            }
            for row in 0..SIDE {
                for column in row / 64 * 64..SIDE {
                    let visits = visits[row / size[0] as usize][column / size[1] as usize];
                    assert_eq!(visits, 1, "{size:?} at {row}, {column}");
                }
            }
            assert!(order.count < TileOrder::new([SIDE as u64; 2], size, 1, 1).count);
        }
    }
}
