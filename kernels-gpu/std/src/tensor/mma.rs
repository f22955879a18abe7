//! `mma.sync`: a warp multiplies small matrices that are spread over its lanes' registers.
//!
//! Lane `4g + t` holds part of row `g` of A (and of row `g + 8`, in its odd words) and part of column
//! `g` of B. The four lanes of a group have different values of K, the same ones in A as in B. Its
//! sums are columns `2t` and `2t + 1` of rows `g` and `g + 8`. The whole warp must come to each call.

use crate::warp;

/// The row and column of this lane's first sum.
#[inline(always)]
pub fn first_sum() -> (u32, u32) {
    (warp::lane_id() / 4, warp::lane_id() % 4 * 2)
}

macro_rules! m16n8 {
    ($($(#[$doc:meta])* $name:ident($word:ty => $sum:ty): $instruction:literal, $class:ident, $input:ty;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
        pub fn $name(mut sums: [$sum; 4], a: [$word; 4], b: [$word; 2]) -> [$sum; 4] {
            on_target! {
                gpu: effect_asm!(
                    concat!("mma.sync.aligned.", $instruction, " {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"),
                    inout($class) sums[0], inout($class) sums[1], inout($class) sums[2], inout($class) sums[3],
                    in($class) a[0], in($class) a[1], in($class) a[2], in($class) a[3], in($class) b[0], in($class) b[1]
                ),
                cpu: super::twin::mma::<$input, _, 2>(&mut sums, &[[a[0], a[2]], [a[1], a[3]]], b),
            }
            sums
        }
    )*};
}

m16n8! {
    /// Adds a 16 by 16 times 16 by 8 product of `f16` pairs. Needs sm_80.
    m16n8k16_f16(u32 => f32): "m16n8k16.row.col.f32.f16.f16.f32", reg32, half::f16;
    /// Adds a 16 by 16 times 16 by 8 product of `bf16` pairs. Needs sm_80.
    m16n8k16_bf16(u32 => f32): "m16n8k16.row.col.f32.bf16.bf16.f32", reg32, half::bf16;
    /// Adds a 16 by 8 times 8 by 8 product of tf32. Needs sm_80.
    m16n8k8_tf32(u32 => f32): "m16n8k8.row.col.f32.tf32.tf32.f32", reg32, f32;
    /// Adds a 16 by 8 times 8 by 8 product of `f64`. Needs sm_90.
    m16n8k8_f64(f64 => f64): "m16n8k8.row.col.f64.f64.f64.f64", reg64, f64;
}

/// Adds an 8 by 4 times 4 by 8 product of `f64`. Needs sm_80.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn m8n8k4_f64(mut sums: [f64; 2], a: f64, b: f64) -> [f64; 2] {
    on_target! {
        gpu: effect_asm!(
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{{0}, {1}}}, {{{2}}}, {{{3}}}, {{{0}, {1}}};",
            inout(reg64) sums[0], inout(reg64) sums[1], in(reg64) a, in(reg64) b
        ),
        cpu: super::twin::mma::<f64, _, 1>(&mut sums, &[[a]], [b]),
    }
    sums
}
