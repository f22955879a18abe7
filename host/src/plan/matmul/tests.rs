//! Plans for a card that is not there.

use warpkit_kernels::matmul::C;
use warpkit_std::GlobalPtr;

use super::*;
use crate::device::Device;
use crate::layout::Layout;
use crate::options::MatmulOptions;

pub(crate) fn h100() -> DeviceInfo {
    DeviceInfo {
        multiprocessors: 132,
        l2_bytes: 50 << 20,
        ..Device::cpu().info().clone()
    }
}

pub(super) fn product(
    a: &[usize],
    b: &[usize],
    dtype: FloatType,
    options: MatmulOptions,
) -> Product {
    let layouts = [a, b, &result_shape(a, b).unwrap()].map(Layout::row_major);
    Product::new(
        layouts.each_ref().map(|layout| (GlobalPtr::null(), layout)),
        None,
        [dtype.into(); 2],
        options,
    )
    .unwrap()
}

pub(super) fn plan([m, n, k]: [usize; 3], dtype: FloatType, precision: Precision) -> MatmulPlan {
    MatmulPlan::new(
        &h100(),
        &product(
            &[m, k],
            &[k, n],
            dtype,
            MatmulOptions::new().precision(precision),
        ),
    )
    .unwrap()
}

#[test]
fn f32_stays_on_cuda_cores_unless_asked() {
    let plain = plan([4096; 3], FloatType::F32, Precision::Full);
    assert_eq!(plain.kernel(), MatmulKernel::RegisterBlocked);
    assert_eq!(
        plan([4096; 3], FloatType::F32, Precision::Tf32).kernel(),
        MatmulKernel::Wgmma
    );
}

#[test]
fn a_small_c_splits_a_long_k_exactly() {
    let plan = plan([64, 64, (1 << 20) + 3], FloatType::F32, Precision::Full);
    assert!(plan.tiling.partials() >= 132);
}

#[test]
fn a_very_long_k_is_cut_in_every_tile_where_that_takes_little_scratch() {
    let long = plan([2_000, 2_000, 200_000], FloatType::F32, Precision::Full);
    let cut = long.tiling.cut.unwrap();
    assert_eq!(long.tiling.whole(), 0, "{long}");
    assert!(cut.lengths[0] <= 1 << 16, "{long}");
    let wide = plan([40_000, 40_000, 200_000], FloatType::F32, Precision::Full);
    assert_eq!(wide.scratch_bytes(), 0, "{wide}");
}

#[test]
fn the_splits_of_every_plan_cover_k_and_fit_the_card() {
    let mut cuts = 0;
    for (seed, alternative) in
        (1..40).flat_map(|seed| (0..120).step_by(7).map(move |rank| (seed, rank)))
    {
        let [m, n, k] = [(977, 5_000), (1_619, 4_000), (2_903, 9_000)]
            .map(|(factor, most)| seed * factor % most + 70);
        let dtype = [FloatType::F32, FloatType::Bf16][seed % 2];
        let options = MatmulOptions::new().alternative(alternative);
        let plan = MatmulPlan::new(&h100(), &product(&[m, k], &[k, n], dtype, options)).unwrap();
        let Some(cut) = plan.tiling.cut else { continue };
        let mut lengths = (0..cut.count).map(|split| cut.lengths[usize::from(split >= cut.long)]);
        let (total, last) = (lengths.clone().sum::<u64>(), lengths.next_back().unwrap());
        assert!((total - last + 1..=total).contains(&(k as u64)), "{plan}");
        if let Technique::Wgmma(tile) = plan.technique {
            let clusters = 132 / u64::from(tile.kernel.info().bounds().cluster_blocks());
            assert!(plan.tiling.whole().is_multiple_of(clusters), "{plan}");
            assert!(
                cut.long * cut.tiles + u64::from(cut.count > cut.long) <= clusters,
                "{plan}"
            );
        }
        cuts += 1;
    }
    assert!(cuts > 100);
}

#[test]
fn every_tile_has_speeds_of_its_own() {
    use FloatType::{Bf16, F16, F32, F64};
    use Precision::{Emulated, Full, Tf32};
    let formats = [
        (F16, Full),
        (Bf16, Full),
        (F64, Full),
        (F32, Full),
        (F32, Tf32),
        (F32, Emulated),
    ];
    let mut used = std::collections::BTreeMap::new();
    for device in [h100(), h100().posing_as((8, 0))] {
        for ((dtype, precision), k) in formats
            .into_iter()
            .flat_map(|format| [(format, 8), (format, 800)])
        {
            let product = product(
                &[800, k],
                &[k, 800],
                dtype,
                MatmulOptions::new().precision(precision),
            );
            let mut note = |key, info: &warpkit_std::KernelInfo| {
                let name = format!("{}::{}", info.module(), info.name()).replace("bf16", "f16");
                assert!(
                    cost::rates_of(key).is_some(),
                    "{name} has no speeds: run cargo xtask speeds"
                );
                assert_eq!(
                    *used.entry(key).or_insert(name.clone()),
                    name,
                    "two kernels have one key"
                );
            };
            for tile in catalog::blocked(&device, &product) {
                note(
                    cost::key(Technique::Blocked(tile), tile, &product),
                    tile.kernel.info(),
                );
            }
            for tile in catalog::mma_sync(&device, dtype, precision).unwrap_or_default() {
                note(
                    cost::key(Technique::MmaSync(tile), tile, &product),
                    tile.kernel.info(),
                );
            }
            let wgmma = catalog::wgmma(&device, dtype, precision).unwrap_or_default();
            for tile in wgmma {
                note(
                    cost::key(Technique::Wgmma(tile), tile, &product),
                    tile.kernel.info(),
                );
            }
        }
    }
    assert_eq!(
        used.len(),
        speeds::KERNELS.len(),
        "some speeds are of no kernel"
    );
}

#[test]
fn a_row_major_tf32_product_is_not_transposed() {
    assert_eq!(
        plan([4096; 3], FloatType::F32, Precision::Tf32)
            .scratch
            .copies
            .iter()
            .flatten()
            .count(),
        0
    );
}

#[test]
fn few_rows_get_a_tile_that_is_no_taller() {
    assert_eq!(
        plan([16, 14_336, 4_096], FloatType::Bf16, Precision::Full)
            .tiling
            .size[0],
        16
    );
}

#[test]
fn only_ragged_16_bit_operands_are_repacked() {
    assert_eq!(
        plan([4096; 3], FloatType::Bf16, Precision::Full).scratch_bytes(),
        0
    );
    let ragged = plan([4095, 4097, 4099], FloatType::Bf16, Precision::Full);
    assert_eq!(ragged.kernel(), MatmulKernel::Wgmma);
    assert!((2 * 8192 * 4099..=2 * 8192 * 4099 * 5 / 4).contains(&ragged.scratch_bytes()));
}

#[test]
fn cuda_cores_repack_only_a_small_ragged_operand_of_a_large_product() {
    let repacked = |sides| {
        let copies = plan(sides, FloatType::F32, Precision::Full).scratch.copies;
        copies.map(|copy| copy.is_some())
    };
    assert_eq!(repacked([200_000, 50, 2_000]), [false, true]);
    for sides in [
        [200_000, 52, 2_000],
        [4_095, 4_097, 4_099],
        [4_000, 50, 300],
    ] {
        assert_eq!(repacked(sides), [false; 2], "{sides:?}");
    }
}

#[test]
fn small_products_fill_the_card_without_a_second_launch() {
    use FloatType::{Bf16, F32, F64};
    for (side, dtype) in [
        (512, F32),
        (1024, F32),
        (512, F64),
        (1024, F64),
        (1536, Bf16),
    ] {
        let plan = plan([side; 3], dtype, Precision::Full);
        let blocks = match plan.technique {
            Technique::Wgmma(tile) => tile.kernel.info().bounds().cluster_blocks().into(),
            _ => 1,
        };
        assert!(
            plan.tiling.tiles * blocks >= 128 && plan.tiling.cut.is_none(),
            "{plan}"
        );
    }
}

#[test]
fn only_the_last_wave_is_cut() {
    let ragged = plan([2_100, 2_100, 8_192], FloatType::F32, Precision::Full);
    assert!(
        ragged.tiling.whole() > 0 && ragged.tiling.cut.is_some(),
        "{ragged}"
    );
    for side in (2048..40_000).step_by(997) {
        let plan = plan([side, side, 1 << 16], FloatType::F32, Precision::Full);
        assert!(plan.scratch_bytes() < 256 << 20, "{side}: {plan}");
    }
}

#[test]
fn large_operands_that_straddle_cache_lines_are_shared_by_a_cluster_and_stay_where_they_lie() {
    let plan = plan([8184; 3], FloatType::Bf16, Precision::Full);
    let Technique::Wgmma(tile) = plan.technique else {
        panic!("{plan}")
    };
    assert_eq!(tile.kernel.info().bounds().cluster_blocks(), 2, "{plan}");
    assert!(plan.scratch.copies.iter().all(Option::is_none), "{plan}");
}

#[test]
fn batches_that_share_b_become_rows() {
    let tall = product(&[7, 5, 3], &[3, 4], FloatType::F32, MatmulOptions::new());
    assert_eq!(
        (tall.m, tall.batches.len(), tall.matrices[C].row_step),
        (35, 0, 4)
    );
}

#[test]
fn sides_beyond_a_tensor_map_take_64_bit_addresses() {
    assert_eq!(
        plan([1 << 32, 16, 8], FloatType::F16, Precision::Full).kernel(),
        MatmulKernel::MmaSync
    );
}

#[test]
fn the_tiles_of_an_emulated_product_each_lie_within_one_band() {
    use warpkit_kernels::matmul::emulation::BAND;
    let (device, fallback) = (h100(), catalog::fallback());
    let mma = &catalog::mma_sync(&device, FloatType::F32, Precision::Emulated).unwrap()[0];
    let mut sides = vec![fallback.rows, fallback.columns, mma.rows, mma.columns];
    for tile in catalog::wgmma(&device, FloatType::F32, Precision::Emulated).unwrap() {
        let blocks = tile.kernel.info().bounds().cluster_blocks();
        sides.extend([tile.rows, tile.columns / blocks]);
    }
    assert!(
        sides.iter().all(|&side| BAND.is_multiple_of(side)),
        "{sides:?}"
    );
}

/// `a` times a dense B of 16-bit elements, with the batch axes that a kernel walks.
fn product_of(a: &Layout, options: MatmulOptions) -> Product {
    let rank = a.shape.len();
    let b_shape = [&a.shape[..rank - 2], &[a.shape[rank - 1], 64]].concat();
    let (b, c) = (
        Layout::row_major(&b_shape),
        Layout::row_major(&result_shape(&a.shape, &b_shape).unwrap()),
    );
    let arrays = [a, &b, &c].map(|layout| (GlobalPtr::null(), layout));
    Product::new(arrays, None, [DType::F16; 2], options)
        .unwrap()
        .cut_to_walk()
        .0
}

#[test]
fn a_tensor_maps_strides_each_cover_the_axis_before() {
    let strides = |shape: &[usize], strides: &[isize]| {
        let product = product_of(&Layout::strided(shape, strides), MatmulOptions::new());
        let mapping = Mapping::of_operand(&product, A, None)?;
        Some(
            mapping
                .spec(warpkit_std::tensor::MapElement::Bits16, 64)
                .strides,
        )
    };
    assert_eq!(strides(&[100, 64], &[72, 1]), Some([144, 14_400]));
    assert_eq!(strides(&[3, 100, 64], &[8000, 64, 1]), Some([128, 16_000]));
    // The matrices' rows are interleaved.
    assert_eq!(strides(&[3, 100, 64], &[64, 192, 1]), None);
}

#[test]
fn an_operand_is_repacked_or_gathered_if_a_batch_axis_that_the_host_walks_misaligns_it() {
    let shape = [2, 2, 2, 2, 2, 64, 64];
    for kernel in [MatmulKernel::MmaSync, MatmulKernel::Wgmma] {
        for (outermost, is_misaligned) in [(1 << 22, false), ((1 << 22) + 1, true)] {
            let a = Layout::strided(
                &shape,
                &[outermost, 1 << 19, 1 << 17, 1 << 15, 1 << 13, 64, 1],
            );
            let product = product_of(&a, MatmulOptions::new().kernel(kernel));
            let plan = MatmulPlan::new(&h100(), &product).unwrap();
            let is_gathered = kernel == MatmulKernel::MmaSync
                && mma_sync::access(&product, A).is_some_and(|access| access.gathered);
            let is_repacked = plan.scratch.copies[A].is_some();
            assert_eq!(is_repacked || is_gathered, is_misaligned, "{plan}");
        }
    }
}
