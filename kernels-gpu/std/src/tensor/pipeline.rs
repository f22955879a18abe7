//! A pipeline: a ring of stages in shared memory, which a producer fills and consumers empty. Needs
//! sm_90.

#[cfg(not(target_arch = "nvptx64"))]
use warpkit_sim::hooks;

use crate::SharedPtr;

/// An `mbarrier` in shared memory. A phase completes when all arrivals, and all bytes that they
/// announced, are in.
#[derive(Clone, Copy, Debug)]
pub struct Mbarrier(pub(super) u32);

impl Mbarrier {
    /// # Safety
    /// The address is 8 aligned bytes of shared memory that nothing else is using.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn init(self, arrivals: u32) {
        on_target! {
            gpu: effect_asm!("mbarrier.init.shared::cta.b64 [{}], {};", in(reg32) self.0, in(reg32) arrivals),
            cpu: hooks::mbarrier_init(self.0, arrivals),
        }
    }

    /// Arrives, and announces `bytes` that copies will bring.
    ///
    /// # Safety
    /// The barrier is initialized, and its phase still lacks this arrival.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn arrive_expecting(self, bytes: u32) {
        on_target! {
            gpu: effect_asm!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", in(reg32) self.0, in(reg32) bytes),
            cpu: hooks::mbarrier_arrive(hooks::cluster_rank(), self.0, bytes),
        }
    }

    /// Arrives on the barrier at this address in block `rank` of the cluster.
    ///
    /// # Safety
    /// That block is running, and its barrier is initialized and still lacks this arrival.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn arrive_in(self, rank: u32) {
        on_target! {
            gpu: effect_asm!(
                "{{ .reg .b32 remote; mapa.shared::cluster.u32 remote, {}, {}; mbarrier.arrive.shared::cluster.b64 _, [remote]; }}",
                in(reg32) self.0, in(reg32) rank
            ),
            cpu: hooks::mbarrier_arrive(rank, self.0, 0),
        }
    }

    /// Waits until the phase with parity `phase` has completed.
    ///
    /// # Safety
    /// The barrier is initialized.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    #[allow(named_asm_labels, reason = "PTX scopes a label to its braces")]
    unsafe fn wait(self, phase: u32) {
        on_target! {
            gpu: effect_asm!(
                "{{ .reg .pred over; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 over, [{}], {}; @!over bra AGAIN; }}",
                in(reg32) self.0, in(reg32) phase
            ),
            cpu: hooks::mbarrier_wait(self.0, phase),
        }
    }
}

/// The stage that a producer or consumer uses next. Each keeps its own.
#[derive(Clone, Copy, Debug, Default)]
pub struct PipelineState {
    stage: u32,
    /// The parity of the barriers' phase, which flips at each pass around the ring.
    phase: u32,
}

/// The stages, each with a barrier that says it is full and one that says it is empty.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    memory: SharedPtr<u8>,
    barriers: SharedPtr<u64>,
    stages: u32,
    stage_bytes: u32,
}

impl Pipeline {
    /// Describes `stages` at `memory`, with two `barriers` for each. See [`init`](Self::init).
    #[inline(always)]
    pub fn new(
        memory: SharedPtr<u8>,
        barriers: SharedPtr<u64>,
        stages: u32,
        stage_bytes: u32,
    ) -> Self {
        Self {
            memory,
            barriers,
            stages,
            stage_bytes,
        }
    }

    #[inline(always)]
    fn full(&self, stage: u32) -> Mbarrier {
        Mbarrier(self.barriers.offset(stage).address())
    }

    #[inline(always)]
    fn empty(&self, stage: u32) -> Mbarrier {
        self.full(self.stages + stage)
    }

    /// Moves `state` to the next stage. Gives the state before that, and its stage's memory.
    #[inline(always)]
    fn advance(&self, state: &mut PipelineState) -> (PipelineState, SharedPtr<u8>) {
        let current = *state;
        let last = current.stage + 1 == self.stages;
        *state = PipelineState {
            stage: if last { 0 } else { current.stage + 1 },
            phase: current.phase ^ u32::from(last),
        };
        (
            current,
            self.memory.offset(current.stage * self.stage_bytes),
        )
    }

    /// Sets the barriers up, for stages that each take `releases` releases to empty.
    ///
    /// # Safety
    /// The stages and barriers lie in this block's shared memory, and have no other use. The whole
    /// block calls this, with a thread for each stage at least, and the cluster synchronizes before any other use of the pipeline.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn init(&self, releases: u32) {
        let stage = crate::thread::thread_idx_x();
        if stage < self.stages {
            // SAFETY: the caller ensures that the barriers' memory exists and is not in use.
            unsafe {
                self.full(stage).init(1);
                self.empty(stage).init(releases);
            }
            on_target! { gpu: effect_asm!("fence.mbarrier_init.release.cluster;"), cpu: {} }
        }
    }

    /// Waits until the next stage is empty. Gives its memory, and the barrier that the copies which
    /// fill all of it must report to.
    ///
    /// # Safety
    /// The pipeline is initialized, and `state` is this producer's own. Every producer starts a copy
    /// into every stage, and exactly one `is_leader`.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn producer_acquire(
        &self,
        state: &mut PipelineState,
        is_leader: bool,
    ) -> (SharedPtr<u8>, Mbarrier) {
        let (PipelineState { stage, phase }, memory) = self.advance(state);
        // SAFETY: the caller ensures that the barriers are initialized, and that only one thread
        // arrives on `full`.
        unsafe {
            // On a new barrier the phase before the first counts as complete, so the first pass
            // around the ring does not wait.
            self.empty(stage).wait(phase ^ 1);
            if is_leader {
                self.full(stage).arrive_expecting(self.stage_bytes);
            }
        }
        (memory, self.full(stage))
    }

    /// Waits until the next stage is full. Gives its memory, and the state to release it with.
    ///
    /// # Safety
    /// The pipeline is initialized, and `state` is this consumer's own.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn consumer_wait(
        &self,
        state: &mut PipelineState,
    ) -> (SharedPtr<u8>, PipelineState) {
        let (current, memory) = self.advance(state);
        // SAFETY: the caller ensures that the barriers are initialized.
        unsafe { self.full(current.stage).wait(current.phase) };
        (memory, current)
    }

    /// Tells the producer of block `rank` that a consumer is done with a stage.
    ///
    /// # Safety
    /// That block is still running, and this is one of the releases that it gave to
    /// [`init`](Self::init). The consumer does not read the stage again.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn consumer_release(&self, state: PipelineState, rank: u32) {
        // SAFETY: the caller ensures that the block is running and lacks this arrival.
        unsafe { self.empty(state.stage).arrive_in(rank) };
    }
}
