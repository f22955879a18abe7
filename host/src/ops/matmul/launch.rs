//! The kernels of one product: prepare the operands, multiply, add the splits, mirror.

use warpkit_kernels::matmul::dot::Dot;
use warpkit_kernels::matmul::emulation::Fallback;
use warpkit_kernels::matmul::split_k::{self, AddSplits};
use warpkit_kernels::matmul::{C, Epilogue, Problem, Splits, naive, small};
use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::transpose::Transpose;
use warpkit_kernels::walk::{Axis, Divisor, SmallDivisor, Walk};
use warpkit_std::{GlobalPtr, Kernel};

use super::prepare::{Prepared, prepare};
use super::{memo, wgmma};
use crate::device::Queue;
use crate::error::{ErrorKind, Result};
use crate::grid::Grid;
use crate::plan::axes::{self, Axes};
use crate::plan::matmul::{
    MatmulPlan, Product, Technique, Tiling, adding_groups, catalog, mma_sync,
};
use crate::plan::transpose;

/// Plans the product, takes its scratch, and launches it.
///
/// # Safety
/// The product's matrices are views that the queue may use, and C overlaps neither of the others.
pub(super) unsafe fn run(queue: &mut Queue<'_>, product: &Product) -> Result<()> {
    let (inner, outer) = product.cut_to_walk();
    let mut plan = memo::plan(queue.info(), &inner)?;
    if product.elements() == 0 {
        return Ok(());
    }
    let mut scratch = GlobalPtr::<u8>::null();
    if plan.scratch_bytes() > 0 {
        match queue.scratch(plan.scratch_bytes()) {
            Ok(address) => scratch = GlobalPtr::from_address(address),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                plan = plan.without_scratch(queue.info(), &inner).ok_or(error)?
            }
            Err(error) => return Err(error),
        }
    }
    axes::for_each_position(&outer, |offsets| {
        let mut product = inner.shifted(offsets);
        if plan.transposed {
            product = product.transposed();
        }
        let plan = &plan;
        // SAFETY: the caller ensures the matrices, of which each offset picks some. The plan was made
        // for `inner`, and the scratch taken for the plan.
        unsafe {
            Launches {
                queue,
                plan,
                scratch,
            }
            .run(&product)
        }
    })
}

/// Each unsafe method requires that the queue may use the product's matrices, that C overlaps
/// neither A nor B, that the plan was made for the product, and that the scratch is the plan's.
struct Launches<'a, 'queue> {
    queue: &'a mut Queue<'queue>,
    plan: &'a MatmulPlan,
    scratch: GlobalPtr<u8>,
}

/// The blocks of the naive kernel's size that give `elements` their lanes.
fn blocks_for(elements: u64, lanes_log2: u32) -> u64 {
    (elements << lanes_log2).div_ceil(naive::THREADS.into())
}

impl Launches<'_, '_> {
    fn partials(&self) -> GlobalPtr<()> {
        self.scratch
            .offset(self.plan.scratch.partials as i64)
            .cast()
    }

    /// The kernel's view of `product`.
    fn problem(&self, product: &Product, tiling: &Tiling, fallback: Fallback) -> Problem {
        let [a, b, c] = product.matrices;
        Problem {
            a,
            b,
            c,
            m: Divisor::new(product.m),
            n: Divisor::new(product.n),
            k: product.k,
            epilogue: product.epilogue(),
            order: tiling.order(self.queue.info(), product),
            splits: tiling.splits(product),
            fallback,
            batches: product.walk(),
        }
    }

    unsafe fn run(&mut self, product: &Product) -> Result<()> {
        let (plan, simple) = (self.plan, catalog::simple(product.dtype));
        let (tiling, elements) = (&plan.tiling, product.elements());
        // SAFETY: the caller ensures the matrices, the plan and its scratch. The plan picked a kernel for
        // their type, and each grid here gives every element or work item one owner.
        unsafe {
            let Prepared {
                packed,
                scales,
                fallback,
            } = prepare(self.queue, plan, self.scratch, product)?;
            if let Some(tiling) = &plan.fallback {
                let problem = self.problem(product, tiling, fallback);
                self.in_parts(
                    product,
                    tiling,
                    problem,
                    by_items(catalog::fallback().kernel),
                )?;
                self.add_splits(product, tiling, problem, true)?;
            }

            let problem = self.problem(&packed, tiling, fallback);
            match plan.technique {
                Technique::Naive => {
                    let grid = Grid::blocks(blocks_for(elements, 0));
                    self.queue.launch(simple.naive, grid, &problem)
                }
                Technique::Tiled => self.in_parts(product, tiling, problem, by_items(simple.tiled)),
                Technique::Dot { lanes_log2 } => {
                    self.in_parts(product, tiling, problem, |queue, problem| {
                        let splits = problem.splits.count.max(1).into();
                        let grid = Grid::blocks_3d([blocks_for(elements, lanes_log2), splits, 1]);
                        queue.launch(
                            simple.dot,
                            grid,
                            &Dot {
                                problem,
                                lanes_log2,
                            },
                        )
                    })
                }
                Technique::Blocked(tile) => {
                    self.in_parts(product, tiling, problem, by_items(tile.kernel))
                }
                Technique::Small(tile) => {
                    self.in_parts(product, tiling, problem, |queue, problem| {
                        let blocks = problem.splits.items().div_ceil(small::WARPS);
                        queue.launch(tile.kernel, Grid::blocks(blocks.into()), &problem)
                    })
                }
                Technique::MmaSync(tile) => {
                    self.in_parts(product, tiling, problem, |queue, problem| {
                        let (params, grid) =
                            mma_sync::launch(queue.info(), tile, &packed, problem, scales);
                        queue.launch(tile.kernel, grid, &params)
                    })
                }
                Technique::Wgmma(tile) => {
                    let partials = self.partials();
                    wgmma::launch(self.queue, plan, tile, &packed, problem, scales, partials)
                }
            }?;
            self.add_splits(product, tiling, problem, false)?;
            if tiling.is_triangle {
                self.mirror(product)?;
            }
        }
        Ok(())
    }

    /// Calls `launch` for the whole tiles, and then for the splits, with their partial tiles as C.
    fn in_parts(
        &mut self,
        product: &Product,
        tiling: &Tiling,
        problem: Problem,
        launch: impl Fn(&mut Queue<'_>, Problem) -> Result<()>,
    ) -> Result<()> {
        if problem.splits.whole > 0 {
            let splits = Splits::none(problem.splits.whole);
            launch(self.queue, Problem { splits, ..problem })?;
        }
        if tiling.cut.is_none() {
            return Ok(());
        }
        let partials = Problem {
            c: Matrix {
                data: self.partials(),
                row_step: tiling.partial_sides(product)[1] as i64,
                column_step: 1,
            },
            epilogue: Epilogue::BARE,
            splits: Splits {
                whole: 0,
                ..problem.splits
            },
            ..problem
        };
        launch(self.queue, partials)
    }

    /// Adds up any splits of `tiling`, whose partial tiles must have been launched.
    unsafe fn add_splits(
        &mut self,
        product: &Product,
        tiling: &Tiling,
        problem: Problem,
        of_marked: bool,
    ) -> Result<()> {
        let Some(cut) = tiling.cut else {
            return Ok(());
        };
        let [rows, pitch] = tiling.partial_sides(product);
        let row_vectors = pitch.div_ceil(split_k::WIDTH as u64);
        let (group_rows, lanes_log2) =
            adding_groups(self.queue.info(), cut.tiles * rows * row_vectors, cut.count);
        let groups_down = rows.div_ceil(group_rows.into());
        let vectors = cut.tiles * groups_down * row_vectors;
        let params = AddSplits {
            problem,
            partials: self.partials(),
            pitch: pitch as u32,
            row_vectors: SmallDivisor::new(row_vectors as u32),
            group_rows,
            groups_down: SmallDivisor::new(groups_down as u32),
            lanes_log2,
            of_marked,
        };
        let (kernel, blocks) = (
            catalog::simple(product.dtype).add_splits,
            blocks_for(vectors, lanes_log2),
        );
        // SAFETY: the caller ensures C and the partial tiles, and `blocks_for` gives each vector its lanes.
        unsafe { self.queue.launch(kernel, Grid::blocks(blocks), &params) }
    }

    /// Copies the upper triangle of each C, which must have been launched, into the lower.
    unsafe fn mirror(&mut self, product: &Product) -> Result<()> {
        let batches = product.own_batches(C).map(|(extent, step)| Axis {
            extent,
            steps: [step; 2],
        });
        let batches =
            Walk::new(&batches.collect::<Axes<2>>()).expect("the batch axes were cut to fit");
        let c = product.matrices[C];
        let (copy, grid) = transpose::plan(c.transposed(), c, [product.m; 2], batches);
        let params = Transpose {
            mirrors: true,
            ..copy
        };
        // SAFETY: the caller ensures C, whose triangle has what a mirroring reads.
        unsafe {
            self.queue
                .launch(transpose::kernel(product.output.into()), grid, &params)
        }
    }
}

/// Launches `kernel` with a block for each work item.
///
/// # Safety
/// The result is called only with problems that keep the kernel's conditions.
unsafe fn by_items(
    kernel: &'static Kernel<Problem>,
) -> impl Fn(&mut Queue<'_>, Problem) -> Result<()> {
    // SAFETY: the caller ensures the problem, and the grid gives each item a block.
    move |queue, problem| unsafe {
        queue.launch(
            kernel,
            Grid::blocks(problem.splits.items().into()),
            &problem,
        )
    }
}
