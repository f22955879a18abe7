//! A consumer: feeds each full stage to the tensor cores, and releases the one before.
//!
//! It waits for a stage's multiplies only after starting the next stage's, so the tensor cores
//! always have work queued.

use core::marker::PhantomData;

use warpkit_std::tensor::{
    Descriptor, PANEL_BYTES, PANEL_LINES, Pipeline, PipelineState, ROW_BYTES, swizzle, wgmma,
};
use warpkit_std::warp;
use warpkit_std::{SharedPtr, hint};

use super::finish::places;
use super::{Design, Hopper, Tile};
use crate::matmul::emulation::low_weight;
use crate::matmul::{A, B};
use crate::number::Real;

/// The halves of a split operand in a stage. One that is not split has only the first.
const HIGH: u32 = 0;
const LOW: u32 = 1;

/// One warpgroup's pass over one tile.
pub(super) struct Consumer<'a, D> {
    stages: Stages<'a, D>,
    p: &'a Hopper,
    group: u32,
    tile: &'a Tile,
}

struct Stages<'a, D> {
    design: PhantomData<D>,
    pipeline: &'a Pipeline,
    state: &'a mut PipelineState,
}

impl<D: Design> Stages<'_, D> {
    /// The main loop. For each of `count` stages it calls `step`, releases the stage before, and calls
    /// `after` with the step's number.
    ///
    /// # Safety
    /// The pipeline is initialized, and the whole warpgroup calls this, with the producer's next
    /// `count`, which is not zero. When `step` returns, the multiplies on earlier stages are done.
    #[inline]
    unsafe fn for_each(
        self,
        count: u32,
        mut step: impl FnMut(SharedPtr<u8>),
        mut after: impl FnMut(u32),
    ) {
        // Every block's producer writes to this block's stages, so each needs this warp's release.
        // Lane 0 sends it to block 0 of the cluster, and lane 1 to block 1.
        let release = |state: PipelineState| {
            if warp::lane_id() < D::BLOCKS {
                // SAFETY: both calls below follow a wait for this warp's multiplies on that stage.
                // `hopper` counts one release from each warp, and keeps all blocks running for it.
                unsafe { self.pipeline.consumer_release(state, warp::lane_id()) };
            }
        };
        let mut previous = PipelineState::default();
        for index in 0..count {
            // SAFETY: the caller ensures that the pipeline is initialized, and `state` is this thread's.
            let (stage, state) = unsafe { self.pipeline.consumer_wait(self.state) };
            step(stage);
            // The hint keeps the compiler from copying the loop for its first step.
            if hint::opaque(index) > 0 {
                release(previous);
            }
            previous = state;
            after(index);
        }
        // SAFETY: the caller ensures that the whole warpgroup is here.
        unsafe { wgmma::wait::<0>() };
        release(previous);
    }
}

impl<'a, D: Design> Consumer<'a, D> {
    #[inline]
    pub fn new(
        p: &'a Hopper,
        pipeline: &'a Pipeline,
        state: &'a mut PipelineState,
        group: u32,
        tile: &'a Tile,
    ) -> Self {
        Self {
            stages: Stages {
                design: PhantomData,
                pipeline,
                state,
            },
            p,
            group,
            tile,
        }
    }

    /// This thread's accumulators. In a 16-bit type it calls `meanwhile` with the number of each step, while
    /// the tensor cores are busy with that.
    ///
    /// # Safety
    /// The pipeline is initialized. The whole warpgroup calls this, for the tile that the producer
    /// loads next, which has at least one step.
    #[inline]
    pub unsafe fn multiply<const ACCUMULATORS: usize>(
        self,
        meanwhile: impl FnMut(u32),
    ) -> [f32; ACCUMULATORS] {
        // SAFETY: the caller ensures that the whole warpgroup is here for the producer's next tile.
        unsafe {
            let rows = self.tile.rows;
            if D::HALVES == 2 && self.p.rows == 128 {
                self.emulate(|acc, panels, add| {
                    wgmma::multiply_exactly::<D::Input, 128, true>(acc, panels, add)
                })
            } else if D::HALVES == 2 {
                self.emulate(|acc, panels, add| {
                    wgmma::multiply::<D::Input, 128, false>(acc, panels, rows, add)
                })
            } else if size_of::<D::Input>() == 4 && !self.p.boxes[B].k_major {
                self.through_registers()
            } else {
                self.through_panels(meanwhile)
            }
        }
    }

    /// Gives this warpgroup's columns of B and all rows of A, from the given halves of a stage.
    #[inline]
    fn operands(&self) -> impl Fn(SharedPtr<u8>, [u32; 2]) -> [Descriptor; 2] + use<'a, D> {
        let (p, group) = (self.p, self.group);
        let is_k_major = size_of::<D::Input>() == 4 || D::HALVES == 2;
        move |stage, halves| {
            [(B, group), (A, D::CONSUMERS)].map(|(operand, panel)| Descriptor {
                panels: stage.offset(halves[operand] * p.half_bytes::<D>() + panel * PANEL_BYTES),
                k_major: is_k_major || p.boxes[operand].k_major,
            })
        }
    }

    /// The main loop in which `multiply` starts a stage's whole product.
    ///
    /// # Safety
    /// As [`multiply`](Self::multiply). Only `wgmma` touches the accumulators in `multiply`.
    #[inline]
    unsafe fn accumulate<const ACCUMULATORS: usize>(
        self,
        meanwhile: impl FnMut(u32),
        multiply: impl Fn(&mut [f32], [Descriptor; 2]),
    ) -> [f32; ACCUMULATORS] {
        let (operands, mut acc) = (self.operands(), [0.0; ACCUMULATORS]);
        wgmma::fence_accumulators(&mut acc);
        // SAFETY: the caller ensures the warpgroup. The wait ends the multiplies on earlier stages.
        unsafe {
            let step = |stage| {
                multiply(&mut acc, operands(stage, [HIGH; 2]));
                wgmma::wait::<1>();
            };
            self.stages.for_each(self.tile.steps, step, meanwhile);
        }
        wgmma::fence_accumulators(&mut acc);
        acc
    }

    /// Both operands straight from shared memory.
    ///
    /// # Safety
    /// As [`multiply`](Self::multiply), and in tf32 B is K-major.
    #[inline]
    unsafe fn through_panels<const ACCUMULATORS: usize>(
        self,
        meanwhile: impl FnMut(u32),
    ) -> [f32; ACCUMULATORS] {
        let [a, b] = self.p.boxes.map(|boxes| boxes.k_major);
        let rows = self
            .tile
            .rows
            .next_multiple_of(if a { 1 } else { PANEL_LINES });
        // Tiles of 64 rows fill the card with a small C. They hold nothing back for `meanwhile`.
        let is_short = size_of::<D::Input>() == 2 && D::CONSUMERS == 2 && self.tile.is(Tile::SHORT);
        // SAFETY: the caller ensures the warpgroup and the layouts, and the plan that the rows fit.
        unsafe {
            match (is_short, b) {
                (true, true) => self.accumulate(
                    |_| {},
                    |acc, panels| wgmma::multiply_exactly::<D::Input, 64, true>(acc, panels, true),
                ),
                (true, false) => self.accumulate(
                    |_| {},
                    |acc, panels| wgmma::multiply_exactly::<D::Input, 64, false>(acc, panels, true),
                ),
                _ if D::CONSUMERS == 2 => self.accumulate(meanwhile, |acc, panels| {
                    wgmma::multiply::<D::Input, 256, true>(acc, panels, rows, true)
                }),
                // One instruction may take only the registers that a thread starts with.
                _ => self.accumulate(meanwhile, |acc, [b, a]| {
                    let (upper, lower) = acc.split_at_mut(64);
                    wgmma::multiply::<D::Input, 128, true>(upper, [b, a], rows.min(128), true);
                    if rows > 128 {
                        let a = Descriptor {
                            panels: a.panels.offset(128 * ROW_BYTES),
                            ..a
                        };
                        wgmma::multiply::<D::Input, 96, true>(lower, [b, a], rows - 128, true);
                    }
                }),
            }
        }
    }

    /// In tf32, `wgmma` reads only K-major panels, so threads read the others as fragments. They read
    /// half a stage while the half before is multiplied.
    ///
    /// # Safety
    /// As [`multiply`](Self::multiply), in tf32 with a B that is not K-major.
    #[inline]
    unsafe fn through_registers<const ACCUMULATORS: usize>(self) -> [f32; ACCUMULATORS] {
        let (operands, tile) = (self.operands(), self.tile);
        let fragments = Fragments::new();
        let mut acc = [0.0; ACCUMULATORS];
        wgmma::fence_accumulators(&mut acc);
        // SAFETY: the caller ensures the warpgroup and the layouts, and the stage is full. The second
        // wait ends the multiplies on earlier stages, and only `wgmma` touches `acc` until the last.
        unsafe {
            self.stages.for_each(
                tile.steps,
                |stage| {
                    let [b, a] = operands(stage, [HIGH; 2]);
                    for k_block in [0, 2] {
                        let b =
                            [k_block, k_block + 1].map(|k_block| fragments.read(b.panels, k_block));
                        wgmma::multiply_fragments(&mut acc, b, (a, k_block), tile.rows);
                        wgmma::wait::<1>();
                    }
                },
                |_| {},
            );
        }
        wgmma::fence_accumulators(&mut acc);
        acc
    }

    /// Tensor cores round toward zero, which over a long sum loses more than `f32` does. So each
    /// stage's high product starts from zero, and CUDA cores add it up while the tensor cores run
    /// the two mixed products, whose errors are too small to matter.
    ///
    /// # Safety
    /// As [`multiply`](Self::multiply), with split operands. `start` starts one group of `wgmma`.
    #[inline]
    unsafe fn emulate<const ACCUMULATORS: usize>(
        self,
        start: impl Fn(&mut [f32], [Descriptor; 2], bool),
    ) -> [f32; ACCUMULATORS] {
        let (operands, tile) = (self.operands(), self.tile);
        let [mut high, mut step_high, mut mixed] = [[0.0; ACCUMULATORS]; 3];
        wgmma::fence_accumulators(&mut mixed);
        // SAFETY: the caller ensures the warpgroup. The wait ends earlier stages' multiplies and
        // `step_high`'s before it is read, and `mixed` is read after the last wait.
        unsafe {
            self.stages.for_each(
                tile.steps,
                |stage| {
                    let multiply =
                        |acc: &mut [f32], halves, add| start(acc, operands(stage, halves), add);
                    multiply(&mut step_high, [HIGH, HIGH], false);
                    multiply(&mut mixed, [HIGH, LOW], true);
                    multiply(&mut mixed, [LOW, HIGH], true);
                    wgmma::wait::<2>();
                    wgmma::fence_accumulators(&mut step_high);
                    high = core::array::from_fn(|i| high[i] + step_high[i]);
                },
                |_| {},
            );
        }
        wgmma::fence_accumulators(&mut mixed);
        core::array::from_fn(|i| mixed[i].fma(low_weight(), high[i]))
    }
}

/// Reads this lane's tf32 fragments from a panel that is not K-major. Such a panel is two boxes, each
/// with a row of 32 lines for each k.
struct Fragments {
    /// Where the four words of the first k-block's fragment are, in the order that they are read.
    places: [u32; 4],
    /// Half the lanes read their two values of K in the other order, which avoids bank conflicts.
    is_reversed: bool,
}

impl Fragments {
    const BOX_LINES: u32 = ROW_BYTES / 4;

    #[inline]
    fn new() -> Self {
        let lane = hint::opaque(warp::lane_id());
        let is_reversed = lane >= 16;
        let place_of = places();
        let places = core::array::from_fn(|word| {
            let line = place_of(2 * word)[1];
            let k = lane % 4 + u32::from((word >= 2) != is_reversed) * 4;
            let row = line / Self::BOX_LINES * Self::BOX_LINES + k;
            swizzle(row * ROW_BYTES + line % Self::BOX_LINES * 4)
        });
        Self {
            places,
            is_reversed,
        }
    }

    /// # Safety
    /// The panel is full, and aligned to 1024 bytes.
    #[inline]
    unsafe fn read(&self, panel: SharedPtr<u8>, k_block: u32) -> [u32; 4] {
        // SAFETY: `new` gives places within the panel's first k-block, and the caller ensures that it
        // is full.
        let [a, b, c, d]: [u32; 4] = self
            .places
            .map(|place| unsafe { panel.offset(place + k_block * 8 * ROW_BYTES).cast().read() });
        let pick = |this, other| if self.is_reversed { other } else { this };
        [pick(a, c), pick(b, d), pick(c, a), pick(d, b)]
    }
}
