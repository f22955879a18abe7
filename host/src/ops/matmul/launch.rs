//! The kernels of one product: prepare the operands, multiply, add the splits.

use warpkit_kernels::matmul::dot::Dot;
use warpkit_kernels::matmul::emulation::{Fallback, Scales};
use warpkit_kernels::matmul::hopper::{Hopper, STORE_ROWS};
use warpkit_kernels::matmul::split_k::AddSplits;
use warpkit_kernels::matmul::{A, B, C, Problem, TileOrder, TiledKernel, naive, small, tiled};
use warpkit_kernels::walk::{Divisor, SmallDivisor};
use warpkit_std::GlobalPtr;
use warpkit_std::tensor::{MapElement, PANEL_LINES, TensorMap};

use super::prepare::{Prepared, prepare};
use crate::device::Queue;
use crate::element::FloatType;
use crate::error::{ErrorKind, Result};
use crate::grid::Grid;
use crate::options::Precision;
use crate::plan::axes;
use crate::plan::matmul::{
    Mapping, MatmulPlan, Product, Technique, catalog, lanes_for_splits, mma_sync, tile_order,
};

/// Plans the product, takes its scratch, and launches it.
///
/// # Safety
/// The product's matrices are views that the queue may use, and C overlaps neither of the others.
pub(super) unsafe fn run(queue: &mut Queue<'_>, product: &Product) -> Result<()> {
    let (inner, outer) = product.cut_to_walk();
    let mut plan = MatmulPlan::new(queue.info(), &inner)?;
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
        // SAFETY: the caller ensures the matrices, of which each offset picks some. The plan was made
        // for `inner`, and the scratch taken for the plan.
        unsafe {
            Launches {
                queue,
                plan: &plan,
                scratch,
            }
            .run(&inner.shifted(offsets))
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
    fn scratch_at<T>(&self, offset: usize) -> GlobalPtr<T> {
        self.scratch.offset(offset as i64).cast()
    }

    unsafe fn run(&mut self, whole: &Product) -> Result<()> {
        let (simple, elements, splits) = (
            catalog::simple(whole.dtype),
            whole.elements(),
            self.plan.splits,
        );
        if splits == 1 {
            // SAFETY: the caller ensures the matrices, the plan and the scratch.
            return unsafe { self.multiply(whole) };
        }
        let partials = self.scratch_at(self.plan.scratch.partials);
        let lanes_log2 = lanes_for_splits(self.queue.info(), elements, splits);
        let add = AddSplits {
            problem: self.by_element(whole),
            partials,
            lanes_log2,
        };
        // SAFETY: the caller ensures the matrices. The plan's scratch has a dense C for each split,
        // and `blocks_for` gives each element its lanes.
        unsafe {
            self.multiply(&whole.with_dense_accumulators(partials))?;
            self.queue.launch(
                simple.add_splits,
                Grid::blocks(blocks_for(elements, lanes_log2)),
                &add,
            )
        }
    }

    /// `product` for the kernels that go by element, and never read the order of tiles.
    fn by_element(&self, product: &Product) -> Problem {
        self.problem(product, TileOrder::new([1, 1], 1, 1))
    }

    /// The kernel's view of `product`.
    fn problem(&self, product: &Product, order: TileOrder) -> Problem {
        let [a, b, c] = product.matrices;
        Problem {
            a,
            b,
            c,
            m: Divisor::new(product.m),
            n: Divisor::new(product.n),
            k: product.k,
            alpha: product.options.alpha,
            beta: product.options.beta,
            wide_output: product.output != product.dtype,
            splits: SmallDivisor::new(self.plan.splits as u32),
            split_length: self.plan.split_length,
            split_step: product.elements() as i64,
            order,
            fallback: Fallback::NONE,
            batches: product.walk(),
        }
    }

    /// `problem` in tiles of `size`, and a block for each.
    fn in_tiles(&self, product: &Product, size: [u32; 2]) -> (Problem, Grid) {
        let order = tile_order(self.queue.info(), product, size, self.plan.splits);
        (
            self.problem(product, order),
            Grid::blocks(order.count.into()),
        )
    }

    unsafe fn multiply(&mut self, product: &Product) -> Result<()> {
        let (simple, elements) = (catalog::simple(product.dtype), product.elements());
        // SAFETY: the caller ensures the matrices. The plan picked a kernel for their type, and each
        // grid here gives every element or tile one owner.
        unsafe {
            match self.plan.technique {
                Technique::Naive => {
                    let problem = self.by_element(product);
                    self.queue.launch(
                        simple.naive,
                        Grid::blocks(blocks_for(elements, 0)),
                        &problem,
                    )
                }
                Technique::Tiled => {
                    let (problem, grid) = self.in_tiles(product, [tiled::SIDE; 2]);
                    self.queue.launch(simple.tiled, grid, &problem)
                }
                Technique::Dot { lanes_log2 } => {
                    let grid =
                        Grid::blocks_3d([blocks_for(elements, lanes_log2), self.plan.splits, 1]);
                    let params = Dot {
                        problem: self.by_element(product),
                        lanes_log2,
                    };
                    self.queue.launch(simple.dot, grid, &params)
                }
                Technique::Blocked(tile) => self.blocked(tile, product, Fallback::NONE),
                Technique::Small(tile) => {
                    let (problem, _) = self.in_tiles(product, [tile.rows, tile.columns]);
                    let blocks = problem.order.count.div_ceil(small::WARPS);
                    self.queue
                        .launch(tile.kernel, Grid::blocks(blocks.into()), &problem)
                }
                Technique::MmaSync(tile) => self.on_tensor_cores(
                    product,
                    [tile.rows, tile.columns],
                    |this, packed, problem, scales| {
                        let (params, grid) =
                            mma_sync::launch(this.queue.info(), tile, packed, problem, scales);
                        this.queue.launch(tile.kernel, grid, &params)
                    },
                ),
                Technique::Wgmma(tile) => self.on_tensor_cores(
                    product,
                    [tile.rows, tile.columns],
                    |this, packed, problem, scales| this.wgmma(tile, packed, problem, scales),
                ),
            }
        }
    }

    unsafe fn blocked(
        &mut self,
        tile: &'static TiledKernel,
        product: &Product,
        fallback: Fallback,
    ) -> Result<()> {
        let (problem, grid) = self.in_tiles(product, [tile.rows, tile.columns]);
        // SAFETY: the caller ensures the matrices, a kernel for their type, and any marks.
        // `in_tiles` gives each tile a block.
        unsafe {
            self.queue.launch(
                tile.kernel,
                grid,
                &Problem {
                    fallback,
                    ..problem
                },
            )
        }
    }

    /// Repacks or splits what the plan says to, and calls `launch` with the product of the copies.
    unsafe fn on_tensor_cores(
        &mut self,
        product: &Product,
        tile: [u32; 2],
        launch: impl FnOnce(&mut Self, &Product, Problem, Scales) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the caller ensures the matrices, the plan and its scratch.
        unsafe {
            let Prepared {
                mut packed,
                scales,
                fallback,
            } = prepare(self.queue, self.plan, self.scratch, product)?;
            let problem = Problem {
                fallback,
                ..self.in_tiles(&packed, tile).0
            };
            if self.plan.precision() == Precision::Emulated {
                packed.dtype = FloatType::F16;
                self.blocked(catalog::fallback(), product, fallback)?;
            }
            launch(self, &packed, problem, scales)
        }
    }

    unsafe fn wgmma(
        &mut self,
        tile: &'static TiledKernel<Hopper>,
        product: &Product,
        problem: Problem,
        scales: Scales,
    ) -> Result<()> {
        let mut params = Hopper {
            maps: [TensorMap([0; 16]); 3],
            matrix_steps: [Divisor::new(1); 3],
            k_major: [true; 2],
            stores_by_tma: false,
            problem,
            scales,
        };
        let halves = if self.plan.precision() == Precision::Emulated {
            scales.half_lengths.map(|half| Some(half.get()))
        } else {
            [None; 2]
        };
        let mappings = [
            Mapping::of_operand(product, A, halves[A]),
            Mapping::of_operand(product, B, halves[B]),
            Mapping::of_output(product, self.plan.splits),
        ];
        for (which, mapping) in mappings.into_iter().enumerate() {
            let Some(mapping) = mapping else {
                assert_eq!(which, C, "the plan repacks an operand that has no mapping");
                continue;
            };
            let (dtype, rows) = if which == C {
                (product.output, STORE_ROWS)
            } else {
                (product.dtype, PANEL_LINES)
            };
            let element = match dtype {
                FloatType::F32 if which == C => MapElement::Bits32,
                FloatType::F32 => MapElement::Tf32,
                FloatType::F16 | FloatType::Bf16 => MapElement::Bits16,
                FloatType::F64 => unreachable!("the catalog has no wgmma kernel for f64"),
            };
            params.maps[which] = self.queue.tensor_map(&mapping.spec(element, rows))?;
            params.matrix_steps[which] = Divisor::new(mapping.matrix_step);
            match which {
                C => params.stores_by_tma = true,
                operand => params.k_major[operand] = !mapping.transposed,
            }
        }
        let cluster = tile.kernel.info().bounds().cluster_blocks();
        let most = (self.queue.info().multiprocessors() / cluster).max(1);
        // As few clusters as finish in the same number of rounds: they share L2 better.
        let clusters = problem
            .order
            .count
            .div_ceil(problem.order.count.div_ceil(most));
        // SAFETY: the caller ensures the matrices, which the maps describe: the plan repacks each
        // operand that has no mapping, and picks this kernel only if K is not zero. The grid is whole
        // clusters.
        unsafe {
            self.queue.launch(
                tile.kernel,
                Grid::blocks((clusters * cluster).into()),
                &params,
            )
        }
    }
}
