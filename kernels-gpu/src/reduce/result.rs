//! The array that a reduction's results go to.
//!
//! A result is written once for each group, so its type can be a run-time value at no cost.

use bytemuck::Pod;
use half::{bf16, f16};
use warpkit_std::GlobalPtr;

use crate::dtype::DType;
use crate::fusion::Ordered;
use crate::number::{Float, Number};

/// Where results go, and how they are finished.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Output {
    /// The first result.
    pub first: GlobalPtr<()>,
    /// What a sum is divided by.
    pub divisor: f64,
    /// The bits that were inverted in the keys.
    pub flip: u64,
    /// The type of the results.
    pub dtype: DType,
    /// Whether the largest key's position is wanted, and not its value.
    pub wants_position: bool,
    /// Whether a key of zero stands for a value that is skipped.
    pub skips_zero_keys: bool,
}

impl Output {
    /// For results that are written as they are.
    #[inline]
    pub const fn new(first: GlobalPtr<()>, dtype: DType) -> Self {
        Self {
            first,
            divisor: 1.0,
            flip: 0,
            dtype,
            wants_position: false,
            skips_zero_keys: false,
        }
    }

    /// # Safety
    /// The array holds `T` and has an element `place`, which no other thread uses.
    #[inline]
    pub(super) unsafe fn write<T: Pod>(&self, place: i64, value: T) {
        // SAFETY: the caller ensures that the element exists, has this type and is its own.
        unsafe { self.first.cast().offset(place).write(value) }
    }

    /// Writes the nearest value, if the array holds floats.
    ///
    /// # Safety
    /// The array has an element `place`, which no other thread uses.
    #[inline]
    pub(crate) unsafe fn write_float(&self, place: i64, value: f64) {
        // SAFETY: each arm writes the array's own type, and the caller vouches for the place.
        unsafe {
            match self.dtype {
                DType::F16 => self.write(place, <f16 as Number>::from_f64(value)),
                DType::Bf16 => self.write(place, <bf16 as Number>::from_f64(value)),
                DType::F32 => self.write(place, value as f32),
                DType::F64 => self.write(place, value),
                DType::Mask | DType::U8 | DType::U16 | DType::U32 | DType::I32 | DType::I64 => {}
            }
        }
    }

    /// Writes the value that has `key`, once it is flipped back.
    ///
    /// # Safety
    /// The array has an element `place`, which no other thread uses.
    #[inline]
    pub(super) unsafe fn write_key(&self, place: i64, key: u64) {
        let wide = key ^ self.flip;
        let key = wide as u32;
        // SAFETY: each arm writes the array's own type, and the caller vouches for the place.
        unsafe {
            match self.dtype {
                DType::Mask => self.write(place, u8::from(bool::from_key(key))),
                DType::U8 => self.write(place, u8::from_key(key)),
                DType::U16 => self.write(place, u16::from_key(key)),
                DType::U32 => self.write(place, u32::from_key(key)),
                DType::I32 => self.write(place, i32::from_key(key)),
                DType::I64 => self.write(place, i64::from_key(wide)),
                DType::F16 => self.write(place, f16::narrow(f32::from_key(key))),
                DType::Bf16 => self.write(place, bf16::narrow(f32::from_key(key))),
                DType::F32 => self.write(place, f32::from_key(key)),
                DType::F64 => self.write(place, f64::from_key(wide)),
            }
        }
    }
}
