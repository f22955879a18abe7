//! TMA, the Tensor Memory Accelerator: one thread starts the copy of a whole tile between global and
//! shared memory, and the hardware cuts it to the matrix's edges. Needs sm_90.

use super::{Mbarrier, TensorMap};
use crate::SharedPtr;

/// A tile's first column and row, and its matrix.
pub type Coordinates = [u32; 3];

/// TMA copies through one [`TensorMap`], which lies among the kernel's parameters.
#[derive(Clone, Copy, Debug)]
pub struct Tma<'a> {
    #[cfg_attr(target_arch = "nvptx64", expect(dead_code))]
    map: &'a TensorMap,
    #[cfg_attr(not(target_arch = "nvptx64"), expect(dead_code))]
    offset: usize,
}

impl<'a> Tma<'a> {
    /// # Safety
    /// `map` is `offset` bytes, a multiple of 64, into the running kernel's parameter struct.
    #[inline(always)]
    pub unsafe fn new(map: &'a TensorMap, offset: usize) -> Self {
        Self { map, offset }
    }

    /// A reference to a parameter would make the compiler copy it, so the address comes from the
    /// parameter's symbol, which the builder fills in.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn address(self) -> u64 {
        let parameters: u64 = pure_asm!(
            "mov.u64 {0}, WARPKIT_PARAMS; cvta.param.u64 {0}, {0};",
            reg64
        );
        parameters + self.offset as u64
    }

    /// Starts fetching the map itself, which the first copy would otherwise wait for.
    #[inline(always)]
    pub fn prefetch(self) {
        on_target! { gpu: effect_asm!("prefetch.tensormap [{}];", in(reg64) self.address()), cpu: {} }
    }

    /// Starts loading a tile to `target` in each of the cluster's `BLOCKS` blocks. Each block's
    /// `barrier` is told of the bytes as they land.
    ///
    /// # Safety
    /// The map describes live memory that nothing is writing. In each block, `target` is aligned to
    /// 1024, has room for the tile and is not in use, and `barrier` is initialized.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn load<const BLOCKS: u32>(
        self,
        target: SharedPtr<u8>,
        coordinates: Coordinates,
        barrier: Mbarrier,
    ) {
        on_target! {
            gpu: {
                macro_rules! load {
                    ($multicast:literal, $mask:literal $(, $($operand:tt)*)?) => {
                        effect_asm!(
                            concat!(
                                "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes",
                                $multicast, " [{}], [{}, {{{}, {}, {}}}], [{}]", $mask, ";"
                            ),
                            in(reg32) target.address(), in(reg64) self.address(),
                            in(reg32) coordinates[0], in(reg32) coordinates[1], in(reg32) coordinates[2],
                            in(reg32) barrier.0 $(, $($operand)*)?
                        )
                    };
                }
                match BLOCKS {
                    1 => load!("", ""),
                    _ => load!(".multicast::cluster", ", {}", in(reg16) (1u16 << BLOCKS) - 1),
                }
            },
            // SAFETY: the caller ensures that the map describes live memory.
            cpu: unsafe { super::twin::load_tile(self.map, target.address(), coordinates, barrier.0, BLOCKS) },
        }
    }

    /// Starts storing the tile at `source`.
    ///
    /// # Safety
    /// The map describes live memory, and nothing else uses this tile of it. `source` is aligned to
    /// 1024, its writers have called [`fence_shared_writes`] and synchronized with this thread, and
    /// it is left alone until [`wait_for_stores`] covers this store's group.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn store(self, source: SharedPtr<u8>, coordinates: Coordinates) {
        on_target! {
            gpu: effect_asm!(
                "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [{}, {{{}, {}, {}}}], [{}];",
                in(reg64) self.address(), in(reg32) coordinates[0], in(reg32) coordinates[1], in(reg32) coordinates[2],
                in(reg32) source.address()
            ),
            // SAFETY: the caller ensures that the tile is live memory that nothing else uses.
            cpu: unsafe { super::twin::store_tile(self.map, source.address(), coordinates) },
        }
    }
}

/// The async proxy fence: lets TMA see what this thread wrote to shared memory.
#[inline(always)]
pub fn fence_shared_writes() {
    on_target! { gpu: effect_asm!("fence.proxy.async.shared::cta;"), cpu: {} }
}

/// Closes the group of this thread's stores since the last commit, even if there were none.
#[inline(always)]
pub fn commit_stores() {
    on_target! { gpu: effect_asm!("cp.async.bulk.commit_group;"), cpu: {} }
}

/// Waits until all but the newest `PENDING` of this thread's groups of stores have read their tiles.
#[inline(always)]
pub fn wait_for_stores<const PENDING: u32>() {
    on_target! { gpu: effect_asm!("cp.async.bulk.wait_group.read {};", const PENDING), cpu: {} }
}
