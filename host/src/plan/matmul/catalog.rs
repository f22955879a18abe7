//! The kernels that exist for each type.

use warpkit_kernels::matmul::hopper::{self, Hopper};
use warpkit_kernels::matmul::mma_sync::{self, MmaSync};
use warpkit_kernels::matmul::{self as kernels, Kernels, TiledKernel, blocked};

use crate::{DType, DeviceInfo, Precision};

pub(crate) fn simple(dtype: DType) -> &'static Kernels {
    match dtype {
        DType::F16 => &kernels::simple_f16::KERNELS,
        DType::Bf16 => &kernels::simple_bf16::KERNELS,
        DType::F32 => &kernels::simple_f32::KERNELS,
        _ => &kernels::simple_f64::KERNELS,
    }
}

/// The register-blocked kernels for sums of `k`.
pub(super) fn blocked(dtype: DType, k: u64) -> impl Iterator<Item = &'static TiledKernel> {
    let short = blocked::short_f32::KERNELS;
    let (large, small) = match dtype {
        DType::F16 => (&[][..], blocked::small_f16::KERNELS),
        DType::Bf16 => (&[][..], blocked::small_bf16::KERNELS),
        DType::F32 if k <= short[0].depth.into() => (&[][..], short),
        DType::F32 => (blocked::large_f32::KERNELS, blocked::small_f32::KERNELS),
        _ => (&[][..], blocked::small_f64::KERNELS),
    };
    large.iter().chain(small)
}

/// The kernel for the tiles that emulation leaves. Its own tiles lie within a band.
pub(crate) fn fallback() -> &'static TiledKernel {
    &blocked::small_f32::KERNELS[0]
}

fn loads<P>(device: &DeviceInfo, tile: &TiledKernel<P>) -> bool {
    let (major, minor) = device.compute_capability();
    tile.kernel.info().arch().runs_on(major, minor)
}

/// The `mma.sync` kernel, if there is one that the card can load.
pub(super) fn mma_sync(
    device: &DeviceInfo,
    dtype: DType,
    precision: Precision,
) -> Option<&'static TiledKernel<MmaSync>> {
    let tile = match (dtype, precision) {
        (DType::F16, _) => &mma_sync::for_f16::KERNEL,
        (DType::Bf16, _) => &mma_sync::for_bf16::KERNEL,
        (DType::F32, Precision::Tf32) => &mma_sync::for_tf32::KERNEL,
        (DType::F32, Precision::Emulated) => &mma_sync::for_emulated::KERNEL,
        (DType::F64, _) if loads(device, &mma_sync::for_f64_hopper::KERNEL) => {
            &mma_sync::for_f64_hopper::KERNEL
        }
        (DType::F64, _) => &mma_sync::for_f64_ampere::KERNEL,
        _ => return None,
    };
    loads(device, tile).then_some(tile)
}

/// The `wgmma` kernels, if there are any that the card can load.
pub(super) fn wgmma(
    device: &DeviceInfo,
    dtype: DType,
    precision: Precision,
) -> Option<&'static [TiledKernel<Hopper>]> {
    let tiles = match (dtype, precision) {
        (DType::F16, _) => hopper::FOR_F16,
        (DType::Bf16, _) => hopper::FOR_BF16,
        (DType::F32, Precision::Tf32) => hopper::FOR_TF32,
        (DType::F32, Precision::Emulated) => hopper::FOR_EMULATED,
        _ => return None,
    };
    loads(device, &tiles[0]).then_some(tiles)
}
