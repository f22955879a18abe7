//! Conversions to and from the types that tensor cores take.

use half::{bf16, f16};

/// The same value.
#[inline(always)]
pub fn f16_to_f32(value: f16) -> f32 {
    on_target! {
        gpu: pure_asm!("cvt.f32.f16 {}, {};", reg32, in(reg16) value.to_bits()),
        cpu: value.to_f32_const(),
    }
}

/// The nearest value, ties to even.
#[inline(always)]
pub fn f32_to_f16(value: f32) -> f16 {
    on_target! {
        gpu: f16::from_bits(pure_asm!("cvt.rn.f16.f32 {}, {};", reg16, in(reg32) value)),
        cpu: f16::from_f32_const(value),
    }
}

/// The same value.
#[inline(always)]
pub fn bf16_to_f32(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

/// The nearest values, in one instruction. Needs sm_80.
#[inline(always)]
pub fn pair_to_f16(pair: [f32; 2]) -> [f16; 2] {
    on_target! {
        gpu: bytemuck::cast::<u32, _>(pure_asm!("cvt.rn.f16x2.f32 {}, {}, {};", reg32, in(reg32) pair[1], in(reg32) pair[0])),
        cpu: pair.map(f32_to_f16),
    }
}

/// The nearest values, in one instruction. Needs sm_80.
#[inline(always)]
pub fn pair_to_bf16(pair: [f32; 2]) -> [bf16; 2] {
    on_target! {
        gpu: bytemuck::cast::<u32, _>(pure_asm!("cvt.rn.bf16x2.f32 {}, {}, {};", reg32, in(reg32) pair[1], in(reg32) pair[0])),
        cpu: pair.map(bf16::from_f32),
    }
}

/// The bits of the nearest tf32, ties away from zero. Needs sm_80.
#[inline(always)]
pub fn f32_to_tf32(value: f32) -> u32 {
    on_target! {
        gpu: pure_asm!("cvt.rna.tf32.f32 {}, {};", reg32, in(reg32) value),
        cpu: super::twin::round_to_tf32(value.to_bits(), 0x1000),
    }
}
