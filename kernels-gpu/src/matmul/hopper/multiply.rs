//! A consumer: feeds each full stage to the tensor cores, and releases the one before.
//!
//! It waits for a stage's multiplies only after starting the next stage's, so the tensor cores
//! always have work queued.

use core::marker::PhantomData;

use warpkit_std::tensor::{Descriptor, PANEL_BYTES, Ring, Turn, mma, wgmma};
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{SharedPtr, hint, thread};

use super::{CONSUMERS, Hopper, STORE_ROWS, Scheme, panels};
use crate::matmul::emulation::low_weight;
use crate::matmul::problem::Part;
use crate::number::Real;

/// By this step of a tile, the copy engine has stored the first half of the tile before.
const PAUSE_STEP: u32 = 4;

/// One warpgroup's pass over one tile.
pub(super) struct Consumer<'a, S, const SUMS: usize, const BLOCKS: u32> {
    ring: &'a Ring,
    turn: &'a mut Turn,
    group: u32,
    steps: u32,
    scheme: PhantomData<S>,
}

impl<'a, S: Scheme, const SUMS: usize, const BLOCKS: u32> Consumer<'a, S, SUMS, BLOCKS> {
    #[inline]
    pub fn new(ring: &'a Ring, turn: &'a mut Turn, group: u32, steps: u32) -> Self {
        Self {
            ring,
            turn,
            group,
            steps,
            scheme: PhantomData,
        }
    }

    /// This thread's sums, or `None` if they are not wanted. Unless the operands are split, it calls
    /// `meanwhile` once, while the tensor cores are busy.
    ///
    /// # Safety
    /// The whole warpgroup calls this, for the tile that the producer loads next.
    #[inline]
    pub unsafe fn multiply(
        self,
        p: &Hopper,
        tile: &Part,
        meanwhile: impl FnMut(),
    ) -> Option<[f32; SUMS]> {
        // SAFETY: the caller's promise. Only 16-bit operands that are not split can run across K.
        unsafe {
            if S::HALVES == 2 {
                return self.emulate(p, tile);
            }
            Some(
                match if size_of::<S::Input>() == 2 {
                    p.along_k
                } else {
                    [true; 2]
                } {
                    [true, true] => self.accumulate::<true, true>(meanwhile),
                    [true, false] => self.accumulate::<true, false>(meanwhile),
                    [false, true] => self.accumulate::<false, true>(meanwhile),
                    [false, false] => self.accumulate::<false, false>(meanwhile),
                },
            )
        }
    }

    /// Calls `step` with each full stage. It must leave at most its own multiplies running.
    /// Then calls `after` with the stage's number.
    #[inline]
    unsafe fn for_each_stage(
        self,
        mut step: impl FnMut(Stage<S, SUMS>),
        mut after: impl FnMut(u32),
    ) {
        // Lane `r` speaks for the warp to block `r`.
        let release = |turn: Turn| {
            if warp::lane_id() < BLOCKS {
                // SAFETY: this warp's multiplies on that stage are done.
                unsafe { self.ring.release(turn, warp::lane_id()) };
            }
        };
        let mut previous = Turn::default();
        for index in 0..self.steps {
            // SAFETY: the ring is set up.
            let (memory, turn) = unsafe { self.ring.next_full(self.turn) };
            wgmma::begin();
            step(Stage {
                memory,
                group: self.group,
                scheme: PhantomData,
            });
            // The hint keeps the compiler from copying the loop for its first step.
            if hint::opaque(index) > 0 {
                release(previous);
            }
            previous = turn;
            after(index);
        }
        wgmma::wait::<0>();
        release(previous);
    }

    #[inline]
    unsafe fn accumulate<const A_ALONG_K: bool, const B_ALONG_K: bool>(
        self,
        mut meanwhile: impl FnMut(),
    ) -> [f32; SUMS] {
        let pause = (self.steps - 1).min(PAUSE_STEP);
        let mut sums = [0.0; SUMS];
        wgmma::pin(&mut sums);
        // SAFETY: only `wgmma` touches the sums until the last wait.
        unsafe {
            self.for_each_stage(
                |stage| {
                    stage.multiply::<A_ALONG_K, B_ALONG_K>(&mut sums, [0, 0], true);
                    wgmma::commit();
                    wgmma::wait::<1>();
                },
                |index| {
                    if index == pause {
                        meanwhile()
                    }
                },
            );
        }
        wgmma::pin(&mut sums);
        sums
    }

    /// Tensor cores round toward zero, which over a long sum loses more than `f32` does. So each
    /// stage's high product starts from zero, and CUDA cores add it up while the tensor cores run
    /// the two mixed products, whose errors are too small to matter.
    #[inline]
    unsafe fn emulate(self, p: &Hopper, tile: &Part) -> Option<[f32; SUMS]> {
        let (mut high, mut chunk, mut mixed) = ([0.0; SUMS], [0.0; SUMS], [0.0; SUMS]);
        wgmma::pin(&mut mixed);
        // SAFETY: `chunk` is read after the wait that covers it, and `mixed` after the last.
        unsafe {
            self.for_each_stage(
                |stage| {
                    stage.multiply::<true, true>(&mut chunk, [0, 0], false);
                    wgmma::commit();
                    stage.multiply::<true, true>(&mut mixed, [0, 1], true);
                    stage.multiply::<true, true>(&mut mixed, [1, 0], true);
                    wgmma::commit();
                    wgmma::wait::<1>();
                    wgmma::pin(&mut chunk);
                    high = core::array::from_fn(|i| high[i] + chunk[i]);
                },
                |_| {},
            );
            wgmma::pin(&mut mixed);

            if tile.row >= p.problem.m.get() || p.problem.fallback.takes(tile) {
                return None;
            }
            let (row, column) = mma::first_sum();
            let row = row + thread::thread_idx_x() / WARP_SIZE * STORE_ROWS;
            Some(core::array::from_fn(|i| {
                let place = [
                    row + (i as u32 & 2) * 4,
                    column + i as u32 / 4 * 8 + i as u32 % 2,
                ];
                p.scales
                    .undo(&p.problem, tile, place, mixed[i].fma(low_weight(), high[i]))
            }))
        }
    }
}

/// A full stage, as one warpgroup sees it.
struct Stage<S, const SUMS: usize> {
    memory: SharedPtr<u8>,
    group: u32,
    scheme: PhantomData<S>,
}

impl<S: Scheme, const SUMS: usize> Stage<S, SUMS> {
    /// Starts the product of the given `halves` of this warpgroup's rows and of all columns.
    #[inline]
    unsafe fn multiply<const A_ALONG_K: bool, const B_ALONG_K: bool>(
        &self,
        sums: &mut [f32; SUMS],
        halves: [u32; 2],
        add: bool,
    ) {
        let panel = |half: u32, panel: u32| {
            self.memory
                .offset((half * panels(2 * SUMS as u32) + panel) * PANEL_BYTES)
        };
        for part in 0..Descriptor::<true>::PARTS {
            let a = Descriptor::<A_ALONG_K>::new(panel(halves[0], self.group), part);
            let b = Descriptor::<B_ALONG_K>::new(panel(halves[1], CONSUMERS), part);
            // SAFETY: the caller keeps the stage full and the sums untouched until its wait.
            unsafe { wgmma::multiply::<S::Input, _, _, _>(sums, a, b, add || part > 0) };
        }
    }
}
