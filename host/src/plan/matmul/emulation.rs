//! When emulation is worth its preparation, and how its operands are split.

use warpkit_kernels::matmul::emulation::split::{self, BATCH, THREADS};

use super::cost::Search;
use super::{Tiling, catalog};
use crate::info::DeviceInfo;

/// Whether three `f16` products can beat one on the card's CUDA cores. With `f32` accumulators, the
/// tensor cores of a GeForce card are only twice as fast as those. Its professional twins have four
/// times, which the preparation and the rounding on CUDA cores use up.
pub(super) fn suits(device: &DeviceInfo) -> bool {
    !matches!(device.compute_capability(), (8, 6 | 9) | (12, _))
}

/// The tiles that emulation leaves to CUDA cores are few, if there are any. So a long K is cut
/// whatever the size of C, as far as the partial tiles stay small beside the operands' copies.
pub(super) fn fallback_tiling(search: Search<'_>) -> Tiling {
    const LEAST_SPLIT: u64 = 4096;
    let (product, tile) = (search.product, catalog::fallback());
    let tiling = Tiling::new(product, [tile.rows, tile.columns], true);
    let count = match search.may_take_scratch {
        true => (product.k / LEAST_SPLIT)
            .min(product.affordable_splits())
            .min(2 * u64::from(search.device.multiprocessors())),
        false => 1,
    };
    tiling.cut_evenly(tiling.tiles, count, product.k, tile.depth.into())
}

/// A block's whole lines in shared memory.
#[derive(Clone, Copy)]
pub(crate) struct WholeLines {
    pub lanes_log2: u32,
    pub lines: u32,
    pub shared_bytes: u32,
}

impl WholeLines {
    /// For lines of `k`, if two blocks of them fit a multiprocessor.
    pub fn new(device: &DeviceInfo, k: u64) -> Option<Self> {
        let k = u16::try_from(k).ok()?.into();
        let lanes_log2 = u32::div_ceil(k, BATCH as u32)
            .next_power_of_two()
            .clamp(8, 32)
            .ilog2();
        let lines = THREADS >> lanes_log2;
        let shared_bytes = lines * split::pitch(k, lanes_log2) * size_of::<f32>() as u32;
        let bounds = split::SPLIT_LINES.info().bounds();
        (device.resident_blocks(bounds.shared_bytes(shared_bytes)) >= 2).then_some(Self {
            lanes_log2,
            lines,
            shared_bytes,
        })
    }
}

/// The least magnitude, in a line scaled to reach 2^14, that emulation may split in a sum of `k`.
///
/// Below 2^-14 the high half of a value x is subnormal. The split then loses up to 2^-36 / x of it,
/// and the product of two low halves, which is left out, is up to (2^-25 / x)^2 of the whole. Each
/// may be a quarter of the `k 2^-24` that plain `f32` is allowed.
pub(crate) fn least_emulated(k: u64) -> f32 {
    let tolerance = k.clamp(16, 8192) as f32 * 2f32.powi(-26);
    2f32.powi(-25) / tolerance.sqrt()
}

#[cfg(test)]
mod tests {
    use super::super::MatmulPlan;
    use super::super::tests::{h100, plan, product};
    use super::*;
    use crate::element::FloatType;
    use crate::options::{MatmulKernel, MatmulOptions, Precision};

    fn precision_on(card: (u32, u32), kernel: MatmulKernel, [m, n, k]: [usize; 3]) -> Precision {
        let options = MatmulOptions::new()
            .precision(Precision::Emulated)
            .kernel(kernel);
        let product = product(&[m, k], &[k, n], FloatType::F32, options);
        MatmulPlan::new(&h100().posing_as(card), &product)
            .unwrap()
            .precision()
    }

    #[test]
    fn full_precision_is_taken_where_it_is_faster() {
        for (sides, precision) in [
            ([128; 3], Precision::Full),
            ([512; 3], Precision::Full),
            ([200_000, 50, 2000], Precision::Full),
            ([1 << 20, 64, 64], Precision::Full),
            ([768; 3], Precision::Emulated),
            ([8192; 3], Precision::Emulated),
        ] {
            let plan = plan(sides, FloatType::F32, Precision::Emulated);
            assert_eq!(plan.precision(), precision, "{sides:?}: {plan}");
            let forced = precision_on((9, 0), MatmulKernel::TensorCore, sides);
            assert_eq!(forced, Precision::Emulated);
        }
    }

    #[test]
    fn geforce_cards_emulate_only_when_forced() {
        let automatic = |card| precision_on(card, MatmulKernel::Auto, [8192; 3]);
        assert_eq!(automatic((8, 0)), Precision::Emulated);
        for card in [(8, 6), (8, 9), (12, 0)] {
            assert_eq!(automatic(card), Precision::Full);
            let forced = precision_on(card, MatmulKernel::MmaSync, [8192; 3]);
            assert_eq!(forced, Precision::Emulated);
        }
    }

    #[test]
    fn lines_are_held_whole_as_far_as_the_card_has_room() {
        let holds = |card, k| WholeLines::new(&h100().posing_as(card), k).is_some();
        assert!(holds((9, 0), 3584) && !holds((9, 0), 3585) && !holds((9, 0), 1 << 32));
        assert!(holds((8, 6), 1536) && !holds((8, 6), 1537));
    }
}
