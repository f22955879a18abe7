//! When each warp takes a whole matrix.

use warpkit_kernels::matmul::small::WARPS;
use warpkit_std::Arch;

use super::cost::{Choice, Search};
use super::{Product, TINY_ELEMENTS, Technique, Tiling, catalog, mma_sync};
use crate::element::FloatType;
use crate::info::DeviceInfo;

/// The most rows and columns of a small C.
const MOST_LINES: u64 = 32;
/// The least K that is worth a warp of its own.
const LEAST_SPLIT: u64 = 128;

/// Whether the matrices are small, and so many or so long that every multiprocessor gets a few.
/// With less work, a whole block for each matrix ends sooner.
pub(super) fn suits(device: &DeviceInfo, product: &Product) -> bool {
    let warps = (product.batch_count()).saturating_mul((product.k / LEAST_SPLIT).max(1));
    product.m.max(product.n) <= MOST_LINES && warps >= 2 * u64::from(device.multiprocessors())
}

/// Whether that also beats the other rungs.
pub(super) fn is_fastest(device: &DeviceInfo, product: &Product) -> bool {
    let (m, n, k) = (product.m, product.n, product.k);
    // Such a C leaves most of a warp's tile empty too.
    let suits_dot = || m * n <= 32 || (m * n <= TINY_ELEMENTS && k < 8);
    // One tile on Hopper's tensor cores is faster than four on CUDA cores, unless it must gather.
    let suits_tensor_cores = || {
        device.can_load(Arch::Sm90a)
            && product.dtype != FloatType::F32
            && m.max(n) > catalog::small(product.dtype)[0].rows.into()
            && mma_sync::is_aligned(product)
    };
    suits(device, product) && !suits_dot() && !suits_tensor_cores()
}

/// The smallest tile that holds a matrix, with K split until the card is full of warps.
pub(super) fn fastest(search: Search<'_>) -> Option<Choice> {
    let Search {
        device, product, ..
    } = search;
    let tiles = catalog::small(product.dtype);
    let holds = |rows: u32| product.m.max(product.n) <= rows.into();
    let tile = tiles
        .iter()
        .find(|tile| holds(tile.rows))
        .or(tiles.last())?;
    // Its tiles are all cut alike, so a symmetric C comes out so with no mirroring.
    let tiling = Tiling::of_all(product, [tile.rows, tile.columns]);
    let blocks = device.multiprocessors() * device.resident_blocks(tile.kernel.info().bounds());
    let at_once = u64::from(blocks * WARPS);
    let splits = match search.may_take_scratch {
        true => (at_once / tiling.tiles).min(product.k / LEAST_SPLIT),
        false => 1,
    };
    let tiling = tiling.cut_evenly(tiling.tiles, splits, product.k, tile.depth.into());
    Some(Choice::new(Technique::Small(tile), tiling))
}

#[cfg(test)]
mod tests {
    use super::super::MatmulPlan;
    use super::super::tests::{h100, product};
    use super::*;
    use crate::options::MatmulOptions;

    #[test]
    fn many_small_matrices_get_a_warp_each() {
        for ([count, m, n, k], dtype, start) in [
            (
                [100_000, 16, 16, 16],
                FloatType::F32,
                "register-blocked, tiles of 16x16x16",
            ),
            (
                [100_000, 8, 8, 8],
                FloatType::F64,
                "register-blocked, tiles of 16x16x16",
            ),
            (
                [2000, 32, 32, 256],
                FloatType::F32,
                "register-blocked, tiles of 32x32x32",
            ),
            (
                [2000, 32, 32, 255],
                FloatType::Bf16,
                "register-blocked, tiles of 16x16x16",
            ),
            ([2000, 32, 32, 256], FloatType::Bf16, "wgmma"),
            ([100_000, 6, 6, 6], FloatType::F32, "dot"),
            ([20_000, 24, 24, 24], FloatType::F64, "mma-sync"),
            ([3, 16, 16, 16], FloatType::F64, "mma-sync"),
        ] {
            let product = product(&[count, m, k], &[count, k, n], dtype, MatmulOptions::new());
            let plan = MatmulPlan::new(&h100(), &product).unwrap().to_string();
            assert!(plan.starts_with(start), "{count} of {m}x{n}x{k}: {plan}");
        }
    }
}
