//! The kernels of one call that reduces lines, scores their values, or both.

use smallvec::SmallVec;
use warpkit_kernels::fusion::operations::{maximum, minimum};
use warpkit_kernels::score::Kernels;
use warpkit_kernels::score::two_passes::Score;
use warpkit_kernels::score::variant::{FITTED, MERGES};
use warpkit_std::GlobalPtr;

use super::fused;
use super::stats::Input;
use crate::array::RawView;
use crate::device::Queue;
use crate::element::DType;
use crate::error::Result;
use crate::plan::fusion::{LinesPlan, ReducePlan};
use crate::program::{Goals, Program, StepId, word};

/// What a call does with each line of its input.
pub(super) struct Scoring<'a, Sink: 'static> {
    pub kernels: &'static Kernels<Sink>,
    pub sink: Sink,
    /// The arrays that the sink writes. There are none if there are scores.
    pub results: &'a [&'a RawView],
    /// The array that the sink reads, in place of reducing.
    pub fitted: Option<&'a RawView>,
    /// Where the scores go.
    pub scores: Option<&'a RawView>,
    /// The bound on the magnitude of a score.
    pub clip: Option<f64>,
}

impl<Sink: Copy> Scoring<'_, Sink> {
    /// Runs it on the lines along the axes that `is_reduced` names.
    ///
    /// # Safety
    /// The kernels take the type that the input is computed in. The sink names only `results` and
    /// `fitted`, which are dense, with an element for each line. `scores` has the input's shape and
    /// type, may be written, and is the input itself or apart from it.
    pub unsafe fn run(
        &self,
        op: &'static str,
        Input {
            fused,
            value,
            shape,
        }: Input<'_>,
        is_reduced: impl Fn(usize) -> bool + Copy,
    ) -> Result<()> {
        let reads: SmallVec<[_; 4]> = fused.reads.iter().copied().chain(self.fitted).collect();
        let writes: SmallVec<[_; 4]> = self.results.iter().copied().chain(self.scores).collect();
        if writes.iter().all(|view| view.len() == 0) {
            return fused.stream.enqueue(op, &reads, &writes, |_| Ok(()));
        }
        let places = fused::places(shape, is_reduced);
        let mut program = fused.program.shortened();
        let mut goals = Goals {
            read: Some(value.step),
            place: Some(program.operand(Program::without_memory(&places))),
            ..Goals::default()
        };
        if let Some(scores) = self.scores {
            let stored = self.stored_score(&mut program, value.dtype)?;
            goals.write = Some((program.operand(fused::operand(scores)), stored));
        }
        // SAFETY: the operands are the views given to `enqueue`, and the caller vouches for their
        // shapes, the type and the sink.
        fused.stream.enqueue(op, &reads, &writes, |queue| unsafe {
            let (device, kernel) = (queue.info(), self.kernels.one_pass);
            match LinesPlan::new(
                device,
                &program,
                shape,
                is_reduced,
                self.kernels.value_bytes,
            ) {
                Some(plan) => {
                    let (mut pasted, grid, params) = plan.launch(kernel.info(), goals, self.sink);
                    pasted.recipe.settings.variant |= self.fitted_bit();
                    fused::launch(queue, kernel, &pasted, grid, &params)
                }
                None => {
                    let mut plan = ReducePlan::new(device, &program, shape, is_reduced, false);
                    plan.lengthen_batch(self.kernels.batches);
                    self.in_two_passes(queue, &plan, goals)
                }
            }
        })
    }

    fn fitted_bit(&self) -> u32 {
        self.fitted.map_or(0, |_| FITTED)
    }

    /// The bits to store for the score that the skeleton hands over.
    fn stored_score(&self, program: &mut Program<'_>, dtype: DType) -> Result<StepId> {
        let mut score = program.handed(dtype);
        if let Some(limit) = self.clip {
            let [low, high] = [-limit, limit].map(|bound| {
                let bound = program.scalar(word(bound), DType::F64);
                program.cast(bound, dtype)
            });
            score = program.apply(maximum, &[score, low])?;
            score = program.apply(minimum, &[score, high])?;
        }
        Ok(program.encoded(score))
    }

    /// One kernel does everything, unless blocks have to share lines.
    ///
    /// # Safety
    /// As for [`fused::reduce`].
    unsafe fn in_two_passes(
        &self,
        queue: &mut Queue<'_>,
        plan: &ReducePlan<'_>,
        goals: Goals,
    ) -> Result<()> {
        let (reducer, sink) = (&self.kernels.reducer, self.sink);
        let (device, bounds) = (queue.info(), reducer.reduce.info().bounds());
        let splits = match goals.write {
            Some(_) => plan.splits_before_scoring(device, bounds),
            None => plan.splits(device, bounds),
        };
        let (mut states, mut parts) = (GlobalPtr::null(), 1);
        // SAFETY: the caller vouches for the operands and the sink. Only one split scores as it
        // reduces. Otherwise each line has `parts` states in scratch before it is scored.
        unsafe {
            if self.fitted.is_none() {
                if splits == 1 || goals.write.is_none() {
                    return fused::reduce(queue, reducer, (plan, splits), goals, sink);
                }
                let reducing = Goals {
                    write: None,
                    ..goals
                };
                states = fused::reduce_splits(queue, reducer, (plan, splits), reducing, sink)?;
                parts = splits;
            }
            let groups = plan.sharing().groups;
            if parts > 1 && !plan.merges_while_scoring(splits) {
                let merged = queue.scratch(groups as usize * reducer.state_bytes)?;
                let merged = GlobalPtr::from_address(merged);
                let pointers = [states, GlobalPtr::null(), merged];
                fused::merge(queue, reducer, [groups, parts], pointers, sink)?;
                (states, parts) = (merged, 1);
            }
            // Short blocks keep the accesses in order, which suits the memory.
            let short = plan.sharing().chunks / self.kernels.chunks_per_scaler;
            let (sharing, grid) = plan.split(if parts > 1 { splits } else { short.max(splits) });
            let params = Score {
                sharing,
                states,
                parts: parts as u32,
                sink,
            };
            let mut pasted = plan.launch(self.kernels.score.info(), goals);
            pasted.recipe.settings.variant |= self.fitted_bit();
            if parts > 1 {
                pasted.recipe.settings.variant |= MERGES;
            }
            // The values wait in registers while the scaler is worked out.
            pasted.recipe.limits_registers &= parts == 1 && self.kernels.batches == 1;
            fused::launch(queue, self.kernels.score, &pasted, grid, &params)
        }
    }
}
