//! How a product is shared out: the size of its tiles, and which of them have their K cut.

use warpkit_kernels::matmul::{Splits, TileOrder, split_k};
use warpkit_kernels::walk::SmallDivisor;

use super::Product;
use crate::info::DeviceInfo;

/// The least K that is worth a block of its own.
const LEAST_SPLIT: u64 = 64;
/// No card holds a C with a longer side, and counting its triangle's tiles would take long.
const LONGEST_TRIANGLE: u64 = 1 << 20;
/// What starting and storing a split cost, as further steps of K.
const SPLIT_OVERHEAD_STEPS: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tiling {
    /// The rows and columns of a tile.
    pub size: [u32; 2],
    /// Whether only the upper triangle is computed, and then mirrored.
    pub is_triangle: bool,
    /// The tiles of all the Cs.
    pub tiles: u64,
    pub cut: Option<Cut>,
}

/// The last `tiles`, each in `count` splits. See [`Splits`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cut {
    pub tiles: u64,
    pub count: u64,
    pub long: u64,
    pub lengths: [u64; 2],
}

impl Tiling {
    /// Tiles of `size`, with all of K.
    ///
    /// A symmetric C in one tile comes out exactly symmetric by itself, since both halves add the same
    /// products in the same order. Emulation's halves do not, and neither do tiles that are cut unalike.
    pub fn new(product: &Product, size: [u32; 2], is_emulated: bool) -> Self {
        let all = Self::of_all(product, size);
        let is_symmetric = product.is_symmetric() && product.m <= LONGEST_TRIANGLE;
        if !is_symmetric || (all.tiles == product.batch_count() && !is_emulated) {
            return all;
        }
        Self {
            is_triangle: true,
            tiles: u64::from(TileOrder::triangle(product.m, size, 1).count) * product.batch_count(),
            ..all
        }
    }

    /// Tiles of `size` over all of C, whether or not that is symmetric.
    pub fn of_all(product: &Product, size: [u32; 2]) -> Self {
        let [down, across] = [(product.m, size[0]), (product.n, size[1])]
            .map(|(side, tile)| side.div_ceil(tile.into()));
        Self {
            size,
            is_triangle: false,
            tiles: down * across * product.batch_count(),
            cut: None,
        }
    }

    /// For the kernels that go by element, where each C counts as one tile.
    pub fn by_element(product: &Product) -> Self {
        Self::of_all(
            product,
            [product.m, product.n].map(|side| side.clamp(1, 1 << 31) as u32),
        )
    }

    /// With the last `tiles` in about `count` equal splits of `k`, which are multiples of `depth`.
    pub fn cut_evenly(self, tiles: u64, count: u64, k: u64, depth: u64) -> Self {
        let count = count.min(k / LEAST_SPLIT).max(1);
        let length = k.div_ceil(count).next_multiple_of(depth).max(1);
        let count = k.div_ceil(length);
        let cut = (count > 1).then_some(Cut {
            tiles,
            count,
            long: count,
            lengths: [length, 0],
        });
        Self { cut, ..self }
    }

    /// With the last `tiles` in as many long splits as `slots` hold, and about `short` short ones for
    /// the slots that are left.
    pub fn cut_unevenly(
        self,
        tiles: u64,
        slots: u64,
        short: u64,
        k: u64,
        depth: u64,
    ) -> Option<Self> {
        let (long, spare, steps) = (slots / tiles, slots % tiles, k.div_ceil(depth));
        let each = (short * tiles).checked_next_multiple_of(spare)? / spare;
        let overhead = long * (each - 1) * SPLIT_OVERHEAD_STEPS;
        let short_steps = steps.checked_sub(overhead)? / (long * each + short);
        if short_steps * depth < LEAST_SPLIT {
            return None;
        }
        let long_steps = (steps - short * short_steps).div_ceil(long);
        let rest = steps
            .checked_sub(long * long_steps)
            .filter(|&rest| rest > 0)?;
        let cut = Cut {
            tiles,
            count: long + rest.div_ceil(short_steps),
            long,
            lengths: [long_steps * depth, short_steps * depth],
        };
        Some(Self {
            cut: Some(cut),
            ..self
        })
    }

    /// The tiles that have all of K.
    pub fn whole(&self) -> u64 {
        self.tiles - self.cut.map_or(0, |cut| cut.tiles)
    }

    /// The partial tiles: one for each split.
    pub fn partials(&self) -> u64 {
        self.cut
            .map_or(0, |cut| cut.tiles.saturating_mul(cut.count))
    }

    /// The rows of a partial tile, and the elements between them.
    pub fn partial_sides(&self, product: &Product) -> [u64; 2] {
        let [rows, columns] = self.size.map(u64::from);
        // A whole C that is narrower than a vector is not padded to one.
        let pitch = product.n.next_multiple_of(split_k::WIDTH as u64).min(
            match columns < split_k::WIDTH as u64 {
                true => columns,
                false => columns.next_multiple_of(split_k::WIDTH as u64),
            },
        );
        [product.m.min(rows), pitch]
    }

    pub fn partial_bytes(&self, product: &Product) -> u64 {
        let [rows, pitch] = self.partial_sides(product);
        let factors = [rows, pitch, product.accumulator_bytes() as u64];
        factors
            .into_iter()
            .fold(self.partials(), u64::saturating_mul)
    }

    /// The order of the tiles, in bands as tall as the patch that runs at once is wide.
    pub fn order(&self, device: &DeviceInfo, product: &Product) -> TileOrder {
        if self.is_triangle {
            return TileOrder::triangle(product.m, self.size, product.batch_count());
        }
        let patch_side = (u64::from(device.multiprocessors()) * 128 * 256).isqrt();
        TileOrder::new(
            [product.m, product.n],
            self.size,
            patch_side / u64::from(self.size[0]),
            product.batch_count(),
        )
    }

    /// The whole tiles and the splits, as one launch. Too many tiles saturate, as in [`TileOrder`].
    pub fn splits(&self, product: &Product) -> Splits {
        let whole = Splits::none(self.whole().min(1 << 31) as u32);
        self.cut.map_or(whole, |cut| Splits {
            tiles: SmallDivisor::new(cut.tiles as u32),
            count: cut.count as u32,
            long: cut.long as u32,
            lengths: cut.lengths,
            partial_length: self.partial_sides(product).iter().product::<u64>() as u32,
            ..whole
        })
    }
}
