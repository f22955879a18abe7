//! The launch of a `wgmma` kernel, with its tensor maps.

use warpkit_kernels::matmul::emulation::Scales;
use warpkit_kernels::matmul::hopper::{Boxes, Hopper, PARTIALS, Route, STORE_ROWS};
use warpkit_kernels::matmul::{A, B, C, Problem, TiledKernel};
use warpkit_kernels::walk::Divisor;
use warpkit_std::GlobalPtr;
use warpkit_std::tensor::{MapElement, TensorMap};

use crate::device::Queue;
use crate::element::{DType, FloatType};
use crate::error::Result;
use crate::grid::Grid;
use crate::options::Precision;
use crate::plan::matmul::{Mapping, MatmulPlan, Product, wgmma};

/// One launch takes both the whole tiles and the splits.
///
/// # Safety
/// `packed` is the plan's product with its operands prepared, and `problem` and `scales` describe it.
/// The queue may use its matrices, and the plan's partial tiles at `partials`.
pub(super) unsafe fn launch(
    queue: &mut Queue<'_>,
    plan: &MatmulPlan,
    tile: &'static TiledKernel<Hopper>,
    packed: &Product,
    problem: Problem,
    scales: Scales,
    partials: GlobalPtr<()>,
) -> Result<()> {
    let (tiling, is_emulated) = (&plan.tiling, plan.precision() == Precision::Emulated);
    let cluster = tile.kernel.info().bounds().cluster_blocks();
    let [rows, _] = wgmma::block_size(tile, tiling.size);
    let output = Mapping::of_output(packed).filter(|_| wgmma::finishes_in_registers(packed, rows));
    let halves = is_emulated.then(|| {
        let mut halves = packed.clone();
        halves.dtype = FloatType::F16;
        halves
    });
    let packed = halves.as_ref().unwrap_or(packed);
    let element = |dtype, as_f32| match dtype {
        FloatType::F32 => as_f32,
        FloatType::F16 | FloatType::Bf16 => MapElement::Bits16,
        FloatType::F64 => unreachable!("the catalog has no wgmma kernel for f64"),
    };

    let (mut maps, mut matrix_steps) = ([TensorMap([0; 16]); 4], [Divisor::new(1); 3]);
    let mut map_operand = |operand: usize| -> Result<Boxes> {
        let half = is_emulated.then(|| scales.half_lengths[operand].get());
        let mapping = Mapping::of_operand(packed, operand, half)
            .expect("the plan repacks an operand that has no mapping");
        let boxes = wgmma::boxes(packed, operand, !mapping.transposed, tile, tiling.size);
        // A box that is not K-major is square: it has as many values of K as lines.
        let spec = mapping.spec(element(packed.dtype, MapElement::Tf32), boxes.lines);
        (maps[operand], matrix_steps[operand]) =
            (queue.tensor_map(&spec)?, Divisor::new(mapping.matrix_step));
        Ok(boxes)
    };
    let boxes = [map_operand(A)?, map_operand(B)?];
    if let Some(mapping) = &output {
        let spec = mapping.spec(element(packed.output, MapElement::Bits32), STORE_ROWS);
        (maps[C], matrix_steps[C]) = (queue.tensor_map(&spec)?, Divisor::new(mapping.matrix_step));
    }
    if tiling.cut.is_some() {
        let mapping = Mapping::of_partials(
            partials.address(),
            tiling.partial_sides(packed),
            tiling.partials(),
        );
        maps[PARTIALS] = queue.tensor_map(&mapping.spec(MapElement::Bits32, STORE_ROWS))?;
    }
    let params = Hopper {
        maps,
        matrix_steps,
        boxes,
        rows,
        route: match output {
            Some(_) => Route::by_tma(&problem.epilogue, DType::from(packed.output).size()),
            None => Route::BY_THREADS,
        },
        problem,
        scales,
    };

    let (items, most) = (
        problem.splits.items(),
        (queue.info().multiprocessors() / cluster).max(1),
    );
    let clusters = match tiling.cut {
        Some(_) => items.min(most),
        // As few clusters as finish in the same number of rounds: they share L2 better.
        None => items.div_ceil(items.div_ceil(most)),
    };
    // SAFETY: the caller ensures the matrices, which the maps describe: the plan repacks each operand
    // that has no mapping, and picks this kernel only if K is not zero. The grid is whole clusters,
    // and the plan cut the tiles for `most` of them.
    unsafe {
        queue.launch(
            tile.kernel,
            Grid::blocks((clusters * cluster).into()),
            &params,
        )
    }
}
