//! Encoding tensor maps, with a driver function that is newer than `cust`.

use std::sync::OnceLock;

use warpkit_std::tensor::{MapElement, TensorMap, TensorMapSpec};

use super::status::Failure;
use super::{Gpu, trampolines};
use crate::error::{Error, ErrorKind, Result};

const CALL: &str = "cuTensorMapEncodeTiled";

type Encode = unsafe extern "C" fn(
    map: *mut Aligned,
    data_type: u32,
    rank: u32,
    address: u64,
    extents: *const u64,
    strides: *const u64,
    tile: *const u32,
    element_strides: *const u32,
    interleave: u32,
    swizzle: u32,
    l2_promotion: u32,
    fill: u32,
) -> u32;

// The values of the driver's `CUtensorMap*` enums.
const TYPE_UINT16: u32 = 1;
const TYPE_UINT32: u32 = 2;
const TYPE_TFLOAT32: u32 = 11;
const INTERLEAVE_NONE: u32 = 0;
const SWIZZLE_128B: u32 = 3;
const L2_PROMOTION_128B: u32 = 2;
const L2_PROMOTION_256B: u32 = 3;
const FILL_ZEROS: u32 = 0;

#[repr(C, align(128))]
struct Aligned(TensorMap);

impl Gpu {
    pub(super) fn encode_tensor_map(&self, spec: &TensorMapSpec) -> Result<TensorMap> {
        static ENCODE: OnceLock<Option<Encode>> = OnceLock::new();
        // SAFETY: `Encode` is that function's signature.
        let encode = ENCODE.get_or_init(|| unsafe { trampolines::symbol(CALL) });
        let encode = encode.ok_or_else(|| {
            let message = "tensor maps need CUDA 12.0; update the driver";
            Error::unnamed(ErrorKind::Unsupported, message)
        })?;
        let data_type = match spec.element {
            MapElement::Bits16 => TYPE_UINT16,
            MapElement::Bits32 => TYPE_UINT32,
            MapElement::Tf32 => TYPE_TFLOAT32,
        };
        // Larger requests stream from memory faster, but waste more where rows straddle them.
        let is_in_pairs_of_lines = (spec.address | spec.strides[0]).is_multiple_of(256)
            && spec.extents[0] * u64::from(spec.element.size()) >= 512;
        let promotion = if is_in_pairs_of_lines {
            L2_PROMOTION_256B
        } else {
            L2_PROMOTION_128B
        };
        let mut map = Aligned(TensorMap([0; 16]));
        let (tile, element_strides) = ([spec.tile[0], spec.tile[1], 1], [1; 3]);
        // SAFETY: each array has the length that rank 3 calls for; the address is only recorded.
        let code = unsafe {
            encode(
                &mut map,
                data_type,
                3,
                spec.address,
                spec.extents.as_ptr(),
                spec.strides.as_ptr(),
                tile.as_ptr(),
                element_strides.as_ptr(),
                INTERLEAVE_NONE,
                SWIZZLE_128B,
                promotion,
                FILL_ZEROS,
            )
        };
        if code != 0 {
            let error = self.report(Failure { call: CALL, code });
            return Err(Error::unnamed(
                error.kind(),
                format!("{}, for {spec:?}", error.message()),
            ));
        }
        Ok(map.0)
    }
}
