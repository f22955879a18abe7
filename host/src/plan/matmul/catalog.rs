//! The kernels that exist for each type.

use warpkit_kernels::matmul::hopper::{self, Hopper};
use warpkit_kernels::matmul::mma_sync::{self, MmaSync};
use warpkit_kernels::matmul::{self as kernels, C, Kernels, TiledKernel, blocked, small};
use warpkit_kernels::matrix::Matrix;

use super::Product;
use crate::element::FloatType;
use crate::info::DeviceInfo;
use crate::options::Precision;

pub(crate) fn simple(dtype: FloatType) -> &'static Kernels {
    match dtype {
        FloatType::F16 => &kernels::simple_f16::KERNELS,
        FloatType::Bf16 => &kernels::simple_bf16::KERNELS,
        FloatType::F32 => &kernels::simple_f32::KERNELS,
        FloatType::F64 => &kernels::simple_f64::KERNELS,
    }
}

/// The register-blocked kernels for `product` that the card and its driver can load.
pub(super) fn blocked(
    device: &DeviceInfo,
    product: &Product,
) -> impl Iterator<Item = &'static TiledKernel> {
    let short = blocked::short_f32::KERNELS;
    let has_dense_axis = |matrix: &Matrix| matrix.row_step == 1 || matrix.column_step == 1;
    let is_short =
        product.k <= short[0].depth.into() && product.matrices[..C].iter().all(has_dense_axis);
    let modules = match product.dtype {
        FloatType::F16 => [blocked::small_f16::KERNELS, &[], &[]],
        FloatType::Bf16 => [blocked::small_bf16::KERNELS, &[], &[]],
        FloatType::F32 if is_short => [short, &[], &[]],
        FloatType::F32 => [
            blocked::large_f32::KERNELS,
            blocked::small_f32::KERNELS,
            blocked::sliced_f32::KERNELS,
        ],
        FloatType::F64 => [blocked::small_f64::KERNELS, &[], &[]],
    };
    let tiles = modules.into_iter().flatten();
    tiles.filter(|tile| loads(device, tile))
}

/// The kernels for batches of small matrices, from the smallest tile up.
pub(super) fn small(dtype: FloatType) -> &'static [TiledKernel] {
    match dtype {
        FloatType::F16 => small::for_f16::KERNELS,
        FloatType::Bf16 => small::for_bf16::KERNELS,
        FloatType::F32 => small::for_f32::KERNELS,
        FloatType::F64 => small::for_f64::KERNELS,
    }
}

/// The kernel for the tiles that emulation leaves. Its own tiles lie within a band.
pub(crate) fn fallback() -> &'static TiledKernel {
    &blocked::large_f32::KERNELS[1]
}

fn loads<P>(device: &DeviceInfo, tile: &TiledKernel<P>) -> bool {
    let info = tile.kernel.info();
    device.can_load(info.arch())
        && info.bounds().dynamic_shared_bytes() <= device.shared_bytes_per_block()
}

/// The `mma.sync` kernels, if there are any that the card and its driver can load.
pub(super) fn mma_sync(
    device: &DeviceInfo,
    dtype: FloatType,
    precision: Precision,
) -> Option<&'static [TiledKernel<MmaSync>]> {
    let tiles = match (dtype, precision) {
        (FloatType::F16, _) => mma_sync::FOR_F16,
        (FloatType::Bf16, _) => mma_sync::FOR_BF16,
        (FloatType::F32, Precision::Tf32) => mma_sync::FOR_TF32,
        (FloatType::F32, Precision::Emulated) => mma_sync::FOR_EMULATED,
        (FloatType::F64, _) if loads(device, &mma_sync::FOR_F64_HOPPER[0]) => {
            mma_sync::FOR_F64_HOPPER
        }
        (FloatType::F64, _) => mma_sync::FOR_F64_AMPERE,
        (FloatType::F32, Precision::Full) => return None,
    };
    loads(device, &tiles[0]).then_some(tiles)
}

/// The `wgmma` kernels, if there are any that the card and its driver can load.
pub(super) fn wgmma(
    device: &DeviceInfo,
    dtype: FloatType,
    precision: Precision,
) -> Option<&'static [TiledKernel<Hopper>]> {
    let tiles = match (dtype, precision) {
        (FloatType::F16, _) => hopper::FOR_F16,
        (FloatType::Bf16, _) => hopper::FOR_BF16,
        (FloatType::F32, Precision::Tf32) => hopper::FOR_TF32,
        (FloatType::F32, Precision::Emulated) => hopper::FOR_EMULATED,
        (FloatType::F32, Precision::Full) | (FloatType::F64, _) => return None,
    };
    loads(device, &tiles[0]).then_some(tiles)
}
