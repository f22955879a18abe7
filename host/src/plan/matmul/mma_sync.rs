//! How `mma.sync` gets its operands, and how many stages a card has room for.

use warpkit_kernels::matmul::emulation::Scales;
use warpkit_kernels::matmul::mma_sync::{
    Access, GATHERING_COLUMNS, LEAST_STAGES, MOST_STAGES, MmaSync,
};
use warpkit_kernels::matmul::{A, B, Problem, TiledKernel};
use warpkit_kernels::vector::VECTOR_BYTES;

use super::cost::{Choice, Search};
use super::{Mapping, Product, Technique, catalog};
use crate::element::FloatType;
use crate::grid::Grid;
use crate::info::DeviceInfo;
use crate::options::Precision;

/// The rows of the tallest tile that gathers.
const GATHERING_ROWS: u64 = 128;

/// How an operand can be loaded where it lies, in vectors if possible.
pub(super) fn access(product: &Product, operand: usize) -> Option<Access> {
    let width = (VECTOR_BYTES / product.operand_bytes()) as i64;
    let lines = product.lines(operand);
    let along = |k_major: bool| {
        let rows = if k_major { lines } else { lines.transposed() };
        let batch_steps = product.own_batches(operand).map(|(_, step)| step);
        let in_vectors = rows.data.is_aligned_to(VECTOR_BYTES as u64)
            && product.keeps_alignment(operand)
            && (batch_steps.chain([rows.row_step])).all(|step| step % width == 0)
            && (k_major || product.line_count(operand).is_multiple_of(width as u64));
        let is_possible = rows.column_step == 1 && (k_major || product.dtype != FloatType::F32);
        is_possible.then_some(Access {
            k_major,
            gathered: !in_vectors,
        })
    };
    let ways = [true, false].into_iter().filter_map(along);
    ways.min_by_key(|access| access.gathered)
}

/// Whether both operands can be loaded in vectors where they lie.
pub(super) fn is_aligned(product: &Product) -> bool {
    [A, B]
        .into_iter()
        .all(|operand| access(product, operand).is_some_and(|access| !access.gathered))
}

/// Whether gathering an operand each time that it is read is faster than repacking it first.
fn is_worth_gathering(product: &Product, operand: usize) -> bool {
    let tiles = match operand {
        A => product.n.div_ceil(GATHERING_COLUMNS.into()),
        _ => product.m.div_ceil(GATHERING_ROWS),
    };
    let reads = tiles.saturating_mul(product.batch_count() / product.matrix_count(operand).max(1));
    // `f64` multiplies so slowly that gathering adds only a tenth to each read.
    match product.dtype {
        FloatType::F64 => reads <= 8,
        FloatType::F16 | FloatType::Bf16 | FloatType::F32 => reads <= 1,
    }
}

/// Whether `mma.sync` gathers an operand that `wgmma` would have to repack. That saves more than the
/// faster instruction would, since memory sets the speed of such a product.
pub(super) fn spares_a_copy(product: &Product) -> bool {
    let is_spared = |operand| {
        is_worth_gathering(product, operand)
            && access(product, operand).is_some_and(|access| access.gathered)
            && Mapping::of_operand(product, operand, None).is_none()
    };
    product.options.precision != Precision::Emulated && [A, B].into_iter().any(is_spared)
}

/// With two blocks on a multiprocessor, one multiplies while the other waits at its barrier or stores.
fn fits_twice(device: &DeviceInfo, tile: &TiledKernel<MmaSync>) -> bool {
    device.resident_blocks(tile.kernel.info().bounds()) >= 2
}

fn stage_bytes(tile: &TiledKernel<MmaSync>) -> u32 {
    tile.kernel.info().bounds().dynamic_shared_bytes() / LEAST_STAGES
}

/// The most stages that leave room for as many blocks as the least do.
fn stages(device: &DeviceInfo, tile: &TiledKernel<MmaSync>) -> u32 {
    let bounds = tile.kernel.info().bounds();
    let blocks = |stages| device.resident_blocks(bounds.shared_bytes(stages * stage_bytes(tile)));
    (LEAST_STAGES..=MOST_STAGES)
        .rfind(|&stages| blocks(stages) == blocks(LEAST_STAGES))
        .unwrap_or(LEAST_STAGES)
}

/// The fastest tile that can load the operands, and which of those to repack.
pub(super) fn fastest(search: Search<'_>) -> Option<Choice> {
    let Search {
        device, product, ..
    } = search;
    let precision = product.options.precision;
    let in_place = [A, B].map(|operand| {
        access(product, operand).filter(|access| {
            precision != Precision::Emulated
                && (!access.gathered
                    || !search.may_take_scratch
                    || is_worth_gathering(product, operand))
        })
    });
    let gathers = in_place.iter().flatten().any(|access| access.gathered);
    let tiles = catalog::mma_sync(device, product.dtype, precision)?.iter();
    let tiles = tiles
        .filter(|tile| fits_twice(device, tile) && (!gathers || tile.columns == GATHERING_COLUMNS));
    search.fastest(
        tiles,
        Technique::MmaSync,
        &[in_place.map(|access| access.is_none())],
    )
}

/// The launch of `tile` for a product whose operands were repacked as [`fastest`] said.
pub(crate) fn launch(
    device: &DeviceInfo,
    tile: &TiledKernel<MmaSync>,
    packed: &Product,
    problem: Problem,
    scales: Scales,
) -> (MmaSync, Grid) {
    let access = [A, B].map(|operand| {
        access(packed, operand).expect("the plan repacks an operand that cannot be loaded")
    });
    // Gathered 16-bit values wait in L1, which has the room that stages leave, and not in a stage.
    let stages = match packed.operand_bytes() == 2 && !is_aligned(packed) {
        true => LEAST_STAGES,
        false => stages(device, tile),
    };
    let params = MmaSync {
        problem,
        scales,
        access,
        stages,
    };
    let grid = Grid::blocks(problem.splits.items().into()).shared_bytes(stages * stage_bytes(tile));
    (params, grid)
}

#[cfg(test)]
mod tests {
    use warpkit_kernels::matmul::mma_sync::{FOR_BF16, FOR_EMULATED, FOR_F64_AMPERE, FOR_TF32};

    use super::super::MatmulPlan;
    use super::super::tests::{h100, plan, product};
    use super::*;
    use crate::options::{MatmulKernel, MatmulOptions};

    #[test]
    fn every_card_has_a_tile_that_fits_twice_with_as_many_stages_as_it_has_room_for() {
        let rings = |card| {
            let device = h100().posing_as(card);
            [FOR_BF16, FOR_TF32, FOR_EMULATED, FOR_F64_AMPERE].map(|tiles| {
                let tile = tiles.iter().find(|tile| fits_twice(&device, tile)).unwrap();
                (tile.columns, stages(&device, tile))
            })
        };
        assert_eq!(rings((9, 0)), [(128, 3), (128, 3), (64, 4), (64, 4)]);
        assert_eq!(rings((8, 0)), [(128, 2), (128, 2), (64, 3), (64, 3)]);
        assert_eq!(rings((8, 6)), [(64, 2); 4]);
    }

    #[test]
    fn a_row_major_16_bit_b_is_transposed_as_it_is_read() {
        let options = MatmulOptions::new().kernel(MatmulKernel::MmaSync);
        let product = product(&[4096; 2], &[4096; 2], FloatType::Bf16, options);
        let plan = MatmulPlan::new(&h100(), &product).unwrap();
        assert!(
            plan.to_string().contains("128x128") && plan.scratch_bytes() == 0,
            "{plan}"
        );
    }

    #[test]
    fn only_an_operand_that_is_read_often_is_repacked() {
        for dtype in [FloatType::F64, FloatType::Bf16] {
            for (sides, repacked) in [
                ([12_748, 55, 7307], [false, true]),
                ([55, 12_749, 7307], [true, false]),
                ([4095, 4097, 4099], [true, true]),
            ] {
                let plan = plan(sides, dtype, Precision::Full);
                let copies = plan.scratch.copies.each_ref().map(Option::is_some);
                assert_eq!(copies, repacked, "{sides:?}: {plan}");
            }
        }
    }
}
