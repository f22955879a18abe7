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
    assert_eq!(
        (plain.kernel(), plain.scratch_bytes()),
        (MatmulKernel::RegisterBlocked, 0)
    );
    assert_eq!(
        plan([4096; 3], FloatType::F32, Precision::Tf32).kernel(),
        MatmulKernel::Wgmma
    );
}

#[test]
fn a_small_c_splits_a_long_k_exactly() {
    let plan = plan([64, 64, (1 << 20) + 3], FloatType::F32, Precision::Full);
    assert!(plan.splits >= 132);
    assert_eq!(((1u64 << 20) + 3).div_ceil(plan.split_length), plan.splits);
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

fn describe(sides: [usize; 3], dtype: FloatType) -> String {
    plan(sides, dtype, Precision::Full).to_string()
}

#[test]
fn small_products_fill_the_card_without_a_second_launch() {
    for (side, dtype, tiles) in [
        (512, FloatType::F32, "32x64x64"),
        (1024, FloatType::F32, "128x64x32"),
        (512, FloatType::F64, "32x32x16"),
        (1024, FloatType::F64, "64x64x16"),
        (1536, FloatType::Bf16, "256x192x64"),
    ] {
        let plan = describe([side; 3], dtype);
        assert!(plan.contains(tiles) && !plan.contains("parts"), "{plan}");
    }
}

#[test]
fn a_long_k_is_split_to_even_out_a_few_waves_but_not_many() {
    assert_eq!(
        plan([5452, 1160, 3236], FloatType::F32, Precision::Full).splits,
        3
    );
    for side in (2048..40_000).step_by(997) {
        let plan = plan([side, side, 1 << 16], FloatType::F32, Precision::Full);
        assert!(plan.scratch_bytes() < 256 << 20, "{side}: {plan}");
    }
}

#[test]
fn rows_that_straddle_cache_lines_are_shared_by_a_cluster_or_repacked_if_small() {
    let large = describe([4096, 4088, 4096], FloatType::Bf16);
    assert!(
        large.contains("256x256") && !large.contains("repacked"),
        "{large}"
    );
    let small = describe([18_200, 104, 2752], FloatType::Bf16);
    assert!(small.contains("one operand repacked"), "{small}");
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
        sides.extend([tile.rows / blocks, tile.columns]);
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
    Product::new(arrays, [DType::F16; 2], options)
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
