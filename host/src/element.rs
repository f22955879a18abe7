//! The types that an array can hold.

use std::fmt::{Debug, Display};

use half::{bf16, f16};
use warpkit_kernels::DType;

mod sealed {
    pub trait Sealed {}
}

/// A type that a device array can hold: `u8`, `i32`, `u32`, [`f16`](struct@f16), [`bf16`], `f32`
/// or `f64`. The trait is sealed.
pub trait Element:
    sealed::Sealed + bytemuck::Pod + Debug + Default + Display + PartialEq + Send + Sync
{
    /// The type as a run-time value.
    const DTYPE: DType;
}

/// A floating-point [`Element`]: [`f16`](struct@f16), [`bf16`], `f32` or `f64`.
pub trait Float: Element + PartialOrd {}

/// A [`Float`] wide enough for statistics: `f32` or `f64`.
pub trait Real: Float {}

macro_rules! elements {
    ($($type:ty: $dtype:ident $(+ $marker:ident)*;)*) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
        $(impl $marker for $type {})*
    )*};
}

elements! {
    u8: U8;
    i32: I32;
    u32: U32;
    f16: F16 + Float;
    bf16: Bf16 + Float;
    f32: F32 + Float + Real;
    f64: F64 + Float + Real;
}
