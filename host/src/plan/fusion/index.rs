//! The launches of masks and indices. Each has one dimension, in row-major order.

use warpkit_kernels::fusion::{Settings, THREADS};
use warpkit_kernels::index::masks::STRETCH;
use warpkit_kernels::index::{COMPACT, MARK, VISIT};
use warpkit_kernels::vector::VECTOR_BYTES;
use warpkit_std::warp::WARP_SIZE;

use super::space::Space;
use super::{Launch, is_large, largest_batch, widest};
use crate::element::Width;
use crate::grid::Grid;
use crate::info::DeviceInfo;
use crate::program::{Goals, Program, StepId};

/// The elements that a thread gathers or scatters. Each takes two trips to memory, one after the other.
const VISITED: u32 = 8;

fn row_major<'a>(device: &DeviceInfo, program: &'a Program<'_>, shape: &'a [usize]) -> Space<'a> {
    let mut space = Space::new(program, shape, is_large(device, shape.iter().product()));
    space.dimensions[0] = space.runs(|_| true, None);
    space
}

/// The goal of computing `step`.
pub(crate) fn reading(step: StepId) -> Goals {
    Goals {
        read: Some(step),
        ..Goals::default()
    }
}

/// A warp for each stretch.
fn stretches(space: &Space<'_>) -> Grid {
    let per_block = STRETCH * u64::from(THREADS / WARP_SIZE);
    Grid::blocks(space.length(0).div_ceil(per_block))
}

/// The launch that marks the mask `step`, which stretches to `shape`.
pub(crate) fn mark(
    device: &DeviceInfo,
    program: &Program<'_>,
    shape: &[usize],
    step: StepId,
) -> (Launch, Grid) {
    let (space, batch) = (row_major(device, program, shape), largest_batch(program));
    let width = batch.min(VECTOR_BYTES as u32 / widest(program));
    let settings = Settings {
        width_shift: width.ilog2(),
        vectors: batch / width,
        variant: 0,
    };
    let launch = space.launch(MARK.info(), settings, reading(step), |of| {
        space.access(of, width)
    });
    (launch, stretches(&space))
}

/// The launch that keeps the marked elements of `step`, which are stored bits of `width`.
pub(crate) fn compact(
    device: &DeviceInfo,
    program: &Program<'_>,
    shape: &[usize],
    (step, width): (StepId, Width),
) -> (Launch, Grid) {
    let space = row_major(device, program, shape);
    let settings = Settings {
        width_shift: 0,
        vectors: largest_batch(program),
        variant: width as u32,
    };
    let launch = space.launch(COMPACT.info(), settings, reading(step), |of| {
        space.access(of, 1)
    });
    (launch, stretches(&space))
}

/// The launch that reaches `goals` for each element of `shape`.
pub(crate) fn visit(
    device: &DeviceInfo,
    program: &Program<'_>,
    shape: &[usize],
    goals: Goals,
) -> (Launch, Grid) {
    let space = row_major(device, program, shape);
    let settings = Settings {
        width_shift: 0,
        vectors: largest_batch(program).min(VISITED),
        variant: 0,
    };
    let launch = space.launch(VISIT.info(), settings, goals, |of| space.access(of, 1));
    let blocks = space
        .length(0)
        .div_ceil((THREADS * settings.vectors).into());
    (launch, Grid::blocks(blocks))
}
