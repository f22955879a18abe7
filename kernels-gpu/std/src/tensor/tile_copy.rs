//! The copy engine (TMA): one thread moves a whole tile, cut to the matrix's edges. Needs sm_90.

use super::{Mbarrier, TensorMap};
use crate::SharedPtr;

/// A tile's first column and row, and its matrix.
pub type Corner = [u32; 3];

/// A [`TensorMap`] among the kernel's parameters.
#[derive(Clone, Copy, Debug)]
pub struct TileCopier<'a> {
    #[cfg_attr(target_arch = "nvptx64", expect(dead_code))]
    map: &'a TensorMap,
    #[cfg_attr(not(target_arch = "nvptx64"), expect(dead_code))]
    offset: usize,
}

impl<'a> TileCopier<'a> {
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

    /// Starts loading a tile to `target` in each of the cluster's `BLOCKS` blocks. Each block's
    /// `barrier` is told of the bytes as they land.
    ///
    /// # Safety
    /// In each block, `target` is aligned to 1024 and has room for the tile, and no one is using it.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn load<const BLOCKS: u32>(
        self,
        target: SharedPtr<u8>,
        corner: Corner,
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
                            in(reg32) corner[0], in(reg32) corner[1], in(reg32) corner[2],
                            in(reg32) barrier.0 $(, $($operand)*)?
                        )
                    };
                }
                match BLOCKS {
                    1 => load!("", ""),
                    _ => load!(".multicast::cluster", ", {}", in(reg16) (1u16 << BLOCKS) - 1),
                }
            },
            // SAFETY: the map describes live memory.
            cpu: unsafe { super::twin::load_tile(self.map, target.address(), corner, barrier.0, BLOCKS) },
        }
    }

    /// Starts storing the tile at `source`.
    ///
    /// # Safety
    /// `source` is aligned to 1024, its writers have called [`publish`] and synchronized with this
    /// thread, and it is left alone until [`wait_for_stores`] covers this store.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn store(self, source: SharedPtr<u8>, corner: Corner) {
        on_target! {
            gpu: effect_asm!(
                "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [{}, {{{}, {}, {}}}], [{}]; cp.async.bulk.commit_group;",
                in(reg64) self.address(), in(reg32) corner[0], in(reg32) corner[1], in(reg32) corner[2],
                in(reg32) source.address()
            ),
            // SAFETY: the map describes live memory.
            cpu: unsafe { super::twin::store_tile(self.map, source.address(), corner) },
        }
    }
}

/// Lets the copy engine see what this thread wrote to shared memory.
#[inline(always)]
pub fn publish() {
    on_target! { gpu: effect_asm!("fence.proxy.async.shared::cta;"), cpu: {} }
}

/// Waits until all but the newest `PENDING` of this thread's stores have read their tiles.
#[inline(always)]
pub fn wait_for_stores<const PENDING: u32>() {
    on_target! { gpu: effect_asm!("cp.async.bulk.wait_group.read {};", const PENDING), cpu: {} }
}
