//! `mma.sync`: a warp multiplies small matrices, whose *fragments* are in its lanes' registers.
//!
//! Lane `4g + t` holds part of row `g` of A (and of row `g + 8`, in its odd words) and part of column
//! `g` of B. The four lanes with one `g` have different values of K, the same ones in A as in B. A
//! lane's accumulators are columns `2t` and `2t + 1` of rows `g` and `g + 8`.

use crate::{SharedPtr, warp};

/// The row and column of this lane's first accumulator.
#[inline(always)]
pub fn accumulator_origin() -> (u32, u32) {
    (warp::lane_id() / 4, warp::lane_id() % 4 * 2)
}

macro_rules! ldmatrix {
    ($($(#[$doc:meta])* $name:ident: $suffix:literal, $transposed:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// All lanes of the warp make this call together, and each may read 16 aligned bytes at `row`.
        #[inline(always)]
        #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
        pub unsafe fn $name(row: SharedPtr<u8>) -> [u32; 4] {
            on_target! {
                gpu: {
                    let mut words = [0; 4];
                    effect_asm!(
                        concat!("ldmatrix.sync.aligned.m8n8.x4", $suffix, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                        out(reg32) words[0], out(reg32) words[1], out(reg32) words[2], out(reg32) words[3],
                        in(reg32) row.address()
                    );
                    words
                },
                // SAFETY: the caller ensures that these bytes are aligned and may be read.
                cpu: super::twin::ldmatrix(unsafe { row.cast().read_array() }, $transposed),
            }
        }
    )*};
}

ldmatrix! {
    /// Loads four 8 by 8 matrices of 16-bit values. Lane `8i + r` gives row `r` of matrix `i`. Word
    /// `i` of lane `4g + t` gets columns `2t` and `2t + 1` of row `g` of matrix `i`.
    ldmatrix: "", false;
    /// As `ldmatrix`, with each matrix transposed.
    ldmatrix_transposed: ".trans", true;
}

macro_rules! m16n8 {
    ($($(#[$doc:meta])* $name:ident($word:ty => $acc:ty): $instruction:literal, $class:ident, $input:ty;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// All lanes of the warp make this call together.
        #[inline(always)]
        #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
        pub unsafe fn $name(mut acc: [$acc; 4], a: [$word; 4], b: [$word; 2]) -> [$acc; 4] {
            on_target! {
                gpu: effect_asm!(
                    concat!("mma.sync.aligned.", $instruction, " {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"),
                    inout($class) acc[0], inout($class) acc[1], inout($class) acc[2], inout($class) acc[3],
                    in($class) a[0], in($class) a[1], in($class) a[2], in($class) a[3], in($class) b[0], in($class) b[1]
                ),
                cpu: super::twin::mma::<$input, _, 2>(&mut acc, &[[a[0], a[2]], [a[1], a[3]]], b),
            }
            acc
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

/// Adds a 16 by 8 times 8 by 8 product of `f16` pairs. Needs only sm_75.
///
/// # Safety
/// All lanes of the warp make this call together.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn m16n8k8_f16(mut acc: [f32; 4], a: [u32; 2], b: u32) -> [f32; 4] {
    on_target! {
        gpu: effect_asm!(
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {{{0}, {1}, {2}, {3}}}, {{{4}, {5}}}, {{{6}}}, {{{0}, {1}, {2}, {3}}};",
            inout(reg32) acc[0], inout(reg32) acc[1], inout(reg32) acc[2], inout(reg32) acc[3],
            in(reg32) a[0], in(reg32) a[1], in(reg32) b
        ),
        cpu: super::twin::mma::<half::f16, _, 1>(&mut acc, &[[a[0]], [a[1]]], [b]),
    }
    acc
}

/// Adds an 8 by 4 times 4 by 8 product of `f64`. Needs sm_80.
///
/// # Safety
/// All lanes of the warp make this call together.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn m8n8k4_f64(mut acc: [f64; 2], a: f64, b: f64) -> [f64; 2] {
    on_target! {
        gpu: effect_asm!(
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{{0}, {1}}}, {{{2}}}, {{{3}}}, {{{0}, {1}}};",
            inout(reg64) acc[0], inout(reg64) acc[1], in(reg64) a, in(reg64) b
        ),
        cpu: super::twin::mma::<f64, _, 1>(&mut acc, &[[a]], [b]),
    }
    acc
}
