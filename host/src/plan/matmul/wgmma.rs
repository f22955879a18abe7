//! The choices that `wgmma` has: the rows of a tile, what to repack, and which way round to multiply.

use warpkit_kernels::matmul::emulation::BAND;
use warpkit_kernels::matmul::hopper::{Boxes, Hopper, ROW_STEP};
use warpkit_kernels::matmul::{A, B, TiledKernel};
use warpkit_kernels::matrix::Matrix;
use warpkit_std::tensor::{PANEL_LINES, ROW_BYTES};

use super::cost::{Choice, Estimator, Ranking, Search};
use super::scratch::CACHE_LINE_BYTES;
use super::{Mapping, Product, Technique, Tiling, catalog};
use crate::options::{Activation, Precision};

/// An operand that could stay where it lies is repacked only if it takes at most this share of L2.
const MOST_REPACKED: f64 = 1.0;

pub(super) fn fastest(search: Search<'_>) -> Option<Choice> {
    let product = search.product;
    let tiles = catalog::wgmma(search.device, product.dtype, product.options.precision)?;
    // A tile has a fixed number of columns, which a narrow C would leave mostly empty.
    let is_narrow = product.n <= PANEL_LINES.into() && product.m > product.n;
    let transposed = is_narrow.then(|| product.transposed());
    search.rank(|search, ranking| {
        add_choices(search, ranking, tiles, false);
        if let Some(product) = &transposed {
            add_choices(Search { product, ..search }, ranking, tiles, true);
        }
    })
}

fn add_choices(
    search: Search<'_>,
    ranking: &mut Ranking,
    tiles: &'static [TiledKernel<Hopper>],
    transposed: bool,
) {
    let product = search.product;
    let is_emulated = product.options.precision == Precision::Emulated;
    let [a_ways, b_ways] = [A, B].map(|operand| repackings(search, operand));
    // An A that is not K-major is multiplied in whole panels.
    let is_k_major = a_ways == [true] || product.lines(A).column_step == 1;
    for tile in tiles {
        let technique = Technique::Wgmma(tile);
        let estimator = Estimator::new(search, technique, tile);
        let most = if is_k_major {
            tile.rows
        } else {
            tile.rows / PANEL_LINES * PANEL_LINES
        };
        // The blocks of a cluster lie side by side, or one below the other.
        for stacked in 1..=tile.kernel.info().bounds().cluster_blocks() {
            for rows in heights(product.m, [most, stacked], is_emulated) {
                let tiling = Tiling::new(
                    product,
                    [rows * stacked, tile.columns / stacked],
                    is_emulated,
                );
                for repacked in a_ways
                    .iter()
                    .flat_map(|&a| b_ways.iter().map(move |&b| [a, b]))
                {
                    let choice = Choice {
                        repacked,
                        transposed,
                        ..Choice::new(technique, tiling)
                    };
                    search.add_cuts(ranking, &estimator, choice);
                }
            }
        }
    }
}

/// The rows, up to `most`, that each of some `stacked` blocks can have, without those that only add
/// padding. An emulated block must lie within one band.
fn heights(m: u64, [most, stacked]: [u32; 2], is_emulated: bool) -> impl Iterator<Item = u32> {
    let count = move |rows: u32| (m as u32).div_ceil(rows * stacked);
    let all = (1..=most / ROW_STEP).rev().map(|steps| steps * ROW_STEP);
    all.filter(move |&rows| {
        let is_needed = rows == ROW_STEP || count(rows) < count(rows - ROW_STEP);
        match (is_emulated, m <= rows.into()) {
            (_, true) => is_needed && stacked == 1,
            (true, false) => BAND.is_multiple_of(rows),
            // Whole panels keep the tiles of an A that is not K-major on cache lines.
            (false, false) => is_needed || rows.is_multiple_of(PANEL_LINES),
        }
    })
}

/// Whether to repack an operand: it must be if TMA cannot load it, and may be if its rows straddle
/// cache lines.
fn repackings(search: Search<'_>, operand: usize) -> &'static [bool] {
    let Search {
        device, product, ..
    } = search;
    if product.options.precision == Precision::Emulated
        || Mapping::of_operand(product, operand, None).is_none()
    {
        return &[true];
    }
    let may_pay = search.may_repack(operand, CACHE_LINE_BYTES)
        && product.operand_size(operand) <= MOST_REPACKED * device.l2_bytes() as f64;
    if may_pay { &[false, true] } else { &[false] }
}

/// The rows and columns of one block's share of a tile of `size`.
pub(crate) fn block_size(tile: &TiledKernel<Hopper>, size: [u32; 2]) -> [u32; 2] {
    let (blocks, stacked) = (
        tile.kernel.info().bounds().cluster_blocks(),
        tile.columns / size[1],
    );
    [size[0] / stacked, tile.columns / blocks]
}

/// The boxes in which a block gets an operand, for tiles of `size`.
pub(crate) fn boxes(
    product: &Product,
    operand: usize,
    k_major: bool,
    tile: &TiledKernel<Hopper>,
    size: [u32; 2],
) -> Boxes {
    let own = block_size(tile, size)[operand];
    let sharers = tile.kernel.info().bounds().cluster_blocks() * own / size[operand];
    let lines = match k_major {
        true => own / sharers,
        false => ROW_BYTES / product.operand_bytes() as u32,
    };
    Boxes {
        k_major,
        is_shared: sharers > 1,
        count: own.div_ceil(lines),
        lines,
    }
}

/// Whether the kernel's own epilogue serves a product in blocks of `rows`, or only the slabs' does.
pub(crate) fn finishes_in_registers(product: &Product, rows: u32) -> bool {
    let is_line = |bias: Matrix| bias.row_step == 0 || (bias.row_step, bias.column_step) == (1, 0);
    // Its GELU is that of the operands' type, and runs on all accumulators however few rows there are.
    let suits_gelu = product.output == product.dtype && rows > 2 * ROW_STEP;
    product.bias.is_none_or(is_line)
        && (product.options.activation != Activation::Gelu || suits_gelu)
}
