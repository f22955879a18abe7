//! A ring of stages in shared memory, which a producer fills and consumers empty. Needs sm_90.

#[cfg(not(target_arch = "nvptx64"))]
use warpkit_sim::hooks;

use crate::SharedPtr;

/// A barrier in shared memory. A phase ends when all arrivals, and all bytes they announced, are in.
#[derive(Clone, Copy, Debug)]
pub struct Mbarrier(pub(super) u32);

impl Mbarrier {
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    fn init(self, arrivals: u32) {
        on_target! {
            gpu: effect_asm!("mbarrier.init.shared::cta.b64 [{}], {};", in(reg32) self.0, in(reg32) arrivals),
            cpu: hooks::mbarrier_init(self.0, arrivals),
        }
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    fn arrive_expecting(self, bytes: u32) {
        on_target! {
            gpu: effect_asm!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", in(reg32) self.0, in(reg32) bytes),
            cpu: hooks::mbarrier_arrive(hooks::cluster_rank(), self.0, bytes),
        }
    }

    /// Arrives on the barrier at this address in block `rank` of the cluster.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    fn arrive_in(self, rank: u32) {
        on_target! {
            gpu: effect_asm!(
                "{{ .reg .b32 remote; mapa.shared::cluster.u32 remote, {}, {}; mbarrier.arrive.shared::cluster.b64 _, [remote]; }}",
                in(reg32) self.0, in(reg32) rank
            ),
            cpu: hooks::mbarrier_arrive(rank, self.0, 0),
        }
    }

    /// Waits while the phase under way has `parity`.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    #[allow(named_asm_labels, reason = "PTX scopes a label to its braces")]
    fn wait(self, parity: u32) {
        on_target! {
            gpu: effect_asm!(
                "{{ .reg .pred over; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 over, [{}], {}; @!over bra AGAIN; }}",
                in(reg32) self.0, in(reg32) parity
            ),
            cpu: hooks::mbarrier_wait(self.0, parity),
        }
    }
}

/// A place in the endless sequence of stages. The producer and each consumer keep their own.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turn {
    stage: u32,
    /// Flips at each lap.
    parity: u32,
}

/// The stages, each with a barrier that says it is full and one that says it is empty.
#[derive(Clone, Copy, Debug)]
pub struct Ring {
    memory: SharedPtr<u8>,
    barriers: SharedPtr<u64>,
    stages: u32,
    stage_bytes: u32,
}

impl Ring {
    /// The ring of `stages` at `memory`, with two `barriers` for each.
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

    /// Takes the current turn, and moves `turn` on.
    #[inline(always)]
    fn take(&self, turn: &mut Turn) -> (Turn, SharedPtr<u8>) {
        let taken = *turn;
        let last = taken.stage + 1 == self.stages;
        *turn = Turn {
            stage: if last { 0 } else { taken.stage + 1 },
            parity: taken.parity ^ u32::from(last),
        };
        (taken, self.memory.offset(taken.stage * self.stage_bytes))
    }

    /// Sets the barriers up, for stages that each take `releases` releases to empty.
    ///
    /// # Safety
    /// One thread calls this, and the cluster synchronizes before any other use of the ring.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn init(&self, releases: u32) {
        for stage in 0..self.stages {
            self.full(stage).init(1);
            self.empty(stage).init(releases);
        }
        on_target! { gpu: effect_asm!("fence.mbarrier_init.release.cluster;"), cpu: {} }
    }

    /// Waits until the next stage is empty. Gives its memory, and the barrier that the copies which
    /// fill all of it must report to.
    ///
    /// # Safety
    /// The ring is set up, and this thread is its one producer.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn next_empty(&self, turn: &mut Turn) -> (SharedPtr<u8>, Mbarrier) {
        let (Turn { stage, parity }, memory) = self.take(turn);
        // A new barrier counts the phase before its first as over, so the first lap does not wait.
        self.empty(stage).wait(parity ^ 1);
        self.full(stage).arrive_expecting(self.stage_bytes);
        (memory, self.full(stage))
    }

    /// Waits until the next stage is full. Gives its memory, and the turn to release it with.
    ///
    /// # Safety
    /// The ring is set up.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn next_full(&self, turn: &mut Turn) -> (SharedPtr<u8>, Turn) {
        let (taken, memory) = self.take(turn);
        self.full(taken.stage).wait(taken.parity);
        (memory, taken)
    }

    /// Tells the producer of block `rank` that a consumer is done with a stage.
    ///
    /// # Safety
    /// That block is still running, and counts on this release.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn release(&self, turn: Turn, rank: u32) {
        self.empty(turn.stage).arrive_in(rank);
    }
}
