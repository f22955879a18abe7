//! An epilogue's functions, on the special function units.
//!
//! A large product's epilogue costs time even where it overlaps the tensor cores, so it needs few
//! instructions. These take half as many as those of [`math`](crate::math), but
//! their last bits are the hardware's own.

use crate::math::mul_add;

/// GELU in its tanh form, to within 0.03 ulp of `f16` and of `bf16`. Results below 2^-120 may be -0.
#[inline(always)]
pub fn gelu_for_half(x: f32) -> f32 {
    // It is x / (1 + 2^w), for w = x (`LINEAR` + `CUBIC` x^2).
    const LINEAR: f32 = -2.302_208_2;
    const CUBIC: f32 = 0.044_715 * LINEAR;
    let w = x * mul_add(x * x, CUBIC, LINEAR);
    let reciprocal: f32 = on_target! {
        gpu: pure_asm!("ex2.approx.ftz.f32 {0}, {1}; add.f32 {0}, {0}, 0f3F800000; rcp.approx.ftz.f32 {0}, {0};", reg32, in(reg32) w),
        cpu: (1.0 + crate::math::GpuFloat::exp(w * core::f32::consts::LN_2)).recip(),
    };
    // The bound keeps -inf from meeting 0. A NaN comes through the reciprocal.
    x.max(-11.0) * reciprocal
}
