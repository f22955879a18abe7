//! `wgmma`: a warpgroup multiplies 64 rows of A by up to 256 columns of B, straight from shared
//! memory and asynchronously. Needs sm_90a.
//!
//! Warp `w` of the group has rows `16w` to `16w + 15`. A lane has four accumulators for each 8
//! columns, laid out as in [`mma`](super::mma).
//!
//! The number of columns and the operands' layouts are constants of the instruction. So that one
//! kernel serves every tile width, [`multiply`] jumps into a table of instructions.

use half::{bf16, f16};

use super::Descriptor;

mod sealed {
    pub enum Kind {
        F16,
        Bf16,
        Tf32,
    }

    #[cfg(target_arch = "nvptx64")]
    pub trait Sealed {
        const KIND: Kind;
    }

    #[cfg(not(target_arch = "nvptx64"))]
    pub trait Sealed: crate::tensor::twin::Factor<Accumulator = f32> {
        const KIND: Kind;
    }
}
use sealed::{Kind, Sealed};

/// A type that `wgmma` multiplies: `f16`, `bf16`, or `f32`, of which it takes the tf32 part.
pub trait Input: Sealed {}

macro_rules! inputs {
    ($($type:ty: $kind:ident),*) => {$(
        impl Sealed for $type {
            const KIND: Kind = Kind::$kind;
        }
        impl Input for $type {}
    )*};
}
inputs!(f16: F16, bf16: Bf16, f32: Tf32);

/// The widths that can be asked for are the multiples of this.
pub const COLUMN_STEP: u32 = 16;

/// The text that `$case` gives for each width, which adds the listed accumulators to `$registers`.
/// A width that is marked `panels` is whole panels.
#[cfg(target_arch = "nvptx64")]
macro_rules! cases {
    ($case:ident $arguments:tt, $registers:expr,) => { "" };
    ($case:ident $arguments:tt, $registers:expr, $columns:literal $kind:ident [$($index:tt)*] $($wider:tt)*) => {
        concat!(
            $case!($arguments, $columns $kind, concat!($registers, $(",{", $index, "}",)*)),
            cases!($case $arguments, concat!($registers, $(",{", $index, "}",)*), $($wider)*)
        )
    };
}

/// A comma and a label for each layout of one width. Only whole panels of B can be other than K-major.
#[cfg(target_arch = "nvptx64")]
macro_rules! labels {
    ([$types:literal any], $columns:literal panels, $registers:expr) => {
        concat!(
            ",N", $columns, ",A", $columns, ",B", $columns, ",AB", $columns
        )
    };
    ([$types:literal any], $columns:literal lines, $registers:expr) => {
        concat!(",N", $columns, ",A", $columns, ",N16,N16")
    };
    ([$types:literal $flags:literal], $columns:literal $kind:ident, $registers:expr) => {
        concat!(",N", $columns)
    };
}

/// One width's cases with both operands in shared memory: all four k-blocks.
#[cfg(target_arch = "nvptx64")]
macro_rules! from_panels {
    ([$types:literal any], $columns:literal panels, $registers:expr) => {
        concat!(
            from_panels!([$types any], $columns lines, $registers),
            from_panels!("B", $types ",0,1", $columns, $registers),
            from_panels!("AB", $types ",1,1", $columns, $registers)
        )
    };
    ([$types:literal any], $columns:literal lines, $registers:expr) => {
        concat!(
            from_panels!("N", $types ",0,0", $columns, $registers),
            from_panels!("A", $types ",1,0", $columns, $registers)
        )
    };
    ([$types:literal $flags:literal], $columns:literal $kind:ident, $registers:expr) => {
        from_panels!("N", $types $flags, $columns, $registers)
    };
    ($label:literal, $types:literal $flags:literal, $columns:literal, $registers:expr) => {
        group!($label, $types $flags, $columns, $registers, "{a0},{b0},add" "{a1},{b1},1" "{a2},{b2},1" "{a3},{b3},1")
    };
}

/// One width's case with A in registers: two k-blocks.
#[cfg(target_arch = "nvptx64")]
macro_rules! from_registers {
    ([$types:literal $flags:literal], $columns:literal $kind:ident, $registers:expr) => {
        group!("N", $types $flags, $columns, $registers, "{{{a0},{a1},{a2},{a3}}},{b0},add" "{{{a4},{a5},{a6},{a7}}},{b1},1")
    };
}

/// A case: one group, with an instruction for each of `$operands`. They are spelled out, since a loop
/// would need a fence before each, which makes the warp wait for the one before.
#[cfg(target_arch = "nvptx64")]
macro_rules! group {
    ($label:literal, $types:literal $flags:literal, $columns:literal, $registers:expr, $($operands:literal)*) => {
        concat!(
            $label, $columns, ": wgmma.fence.sync.aligned;",
            $(" wgmma.mma_async.sync.aligned.m64n", $columns, $types, " {{", $registers, "}},", $operands, ",1,1", $flags, ";",)*
            " wgmma.commit_group.sync.aligned; bra.uni END;\n"
        )
    };
}

/// Runs the case that the operand `case` numbers, from 1.
#[cfg(target_arch = "nvptx64")]
macro_rules! table {
    (up to 256 [] $($rest:tt)*) => {
        table!(up to 128 [
            144 lines [64 65 66 67 68 69 70 71]
            160 lines [72 73 74 75 76 77 78 79]
            176 lines [80 81 82 83 84 85 86 87]
            192 panels [88 89 90 91 92 93 94 95]
            208 lines [96 97 98 99 100 101 102 103]
            224 lines [104 105 106 107 108 109 110 111]
            240 lines [112 113 114 115 116 117 118 119]
            256 panels [120 121 122 123 124 125 126 127]
        ] $($rest)*)
    };
    (up to 128 [$($wider:tt)*] $($rest:tt)*) => {
        table!(up to 96 [
            112 lines [48 49 50 51 52 53 54 55]
            128 panels [56 57 58 59 60 61 62 63]
            $($wider)*
        ] $($rest)*)
    };
    (up to 96 [$($wider:tt)*] $($rest:tt)*) => {
        table!([
            16 lines [1 2 3 4 5 6 7]
            32 lines [8 9 10 11 12 13 14 15]
            48 lines [16 17 18 19 20 21 22 23]
            64 panels [24 25 26 27 28 29 30 31]
            80 lines [32 33 34 35 36 37 38 39]
            96 lines [40 41 42 43 44 45 46 47]
            $($wider)*
        ] $($rest)*)
    };
    ([$($columns:literal $kind:ident [$($index:tt)*])*] $acc:ident, $case:ident $arguments:tt, $($operands:tt)*) => {
        effect_asm!(
            concat!(
                "{{ .reg .pred add; setp.ne.b32 add,{add},0; CASES: .branchtargets N16",
                cases!(labels $arguments, "", $($columns $kind [$($index)*])*), "; brx.idx.uni {case},CASES;\n",
                cases!($case $arguments, "{0}", $($columns $kind [$($index)*])*), "END: }}"
            ),
            inout(reg32) $acc[0], $($(inout(reg32) $acc[$index],)*)*
            $($operands)*
        )
    };
}

/// One instruction of [`multiply_exactly`], with the listed accumulators as its registers.
#[cfg(target_arch = "nvptx64")]
macro_rules! instruction {
    ($acc:ident, $operands:ident, $types:literal, $columns:literal $($index:tt)*) => {
        effect_asm!(
            concat!(
                "{{ .reg .pred add; setp.ne.b32 add,{add},0; wgmma.mma_async.sync.aligned.m64n", $columns, $types,
                " {{{0}", $(",{", $index, "}",)* "}},{a},{b},add,1,1,{across},0; }}"
            ),
            inout(reg32) $acc[0], $(inout(reg32) $acc[$index],)*
            a = in(reg64) $operands.0, b = in(reg64) $operands.1, add = in(reg32) u32::from($operands.2),
            across = const !A_K_MAJOR as u32
        )
    };
}

/// Starts `acc = a b`, or `acc += a b` if `add`, for all of the panels' K, as one group. B has `columns`,
/// and the accumulators beyond those keep their values.
///
/// # Safety
/// - The whole warpgroup makes this call together, with the same arguments.
/// - `columns` is a multiple of [`COLUMN_STEP`], from that up to `MOST`, and `acc` has half of `MOST`.
///   That is 256, or in a 16-bit type also 96 or 128.
/// - The panels are aligned to 1024 bytes and full, and stay so until a [`wait`] covers this. They are
///   K-major unless `ANY_LAYOUT`, which needs a 16-bit type. A B that is not has whole panels.
/// - Only `wgmma` touches `acc` until then.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
#[allow(named_asm_labels, reason = "PTX scopes a label to its braces")]
pub unsafe fn multiply<T: Input, const MOST: u32, const ANY_LAYOUT: bool>(
    acc: &mut [f32],
    [a, b]: [Descriptor; 2],
    columns: u32,
    add: bool,
) {
    debug_assert!(matches!(
        (size_of::<T>(), MOST),
        (2, 96 | 128 | 256) | (4, 256)
    ));
    debug_assert!((ANY_LAYOUT && size_of::<T>() == 2) || (a.k_major && b.k_major));
    debug_assert!(b.k_major || columns.is_multiple_of(super::PANEL_LINES));
    // `columns` is never 0. If the assembler knew that `add` is false, it would give each case
    // accumulators of its own, and serialize the multiplies to copy those.
    let add = add || columns == 0;
    on_target! {
        gpu: {
            let width = columns / COLUMN_STEP - 1;
            let layout = u32::from(!a.k_major) + 2 * u32::from(!b.k_major);
            let case = 1 + if ANY_LAYOUT && size_of::<T>() == 2 { 4 * width + layout } else { width };
            macro_rules! run {
                ($most:tt, $arguments:tt) => {
                    table!(
                        up to $most [] acc, from_panels $arguments,
                        a0 = in(reg64) a.bits(0), a1 = in(reg64) a.bits(1), a2 = in(reg64) a.bits(2), a3 = in(reg64) a.bits(3),
                        b0 = in(reg64) b.bits(0), b1 = in(reg64) b.bits(1), b2 = in(reg64) b.bits(2), b3 = in(reg64) b.bits(3),
                        add = in(reg32) u32::from(add), case = in(reg32) case
                    )
                };
            }
            macro_rules! in_16_bits {
                ($types:literal $layouts:tt) => {
                    match MOST {
                        96 => run!(96, [$types $layouts]),
                        128 => run!(128, [$types $layouts]),
                        _ => run!(256, [$types $layouts]),
                    }
                };
            }
            match (T::KIND, ANY_LAYOUT) {
                (Kind::F16, true) => in_16_bits!("k16.f32.f16.f16" any),
                (Kind::F16, false) => in_16_bits!("k16.f32.f16.f16" ",0,0"),
                (Kind::Bf16, true) => in_16_bits!("k16.f32.bf16.bf16" any),
                (Kind::Bf16, false) => in_16_bits!("k16.f32.bf16.bf16" ",0,0"),
                (Kind::Tf32, _) => run!(256, ["k8.f32.tf32.tf32" ""]),
            }
        },
        cpu: super::twin::wgmma_of_panels::<T>(&mut acc[..columns as usize / 2], [a, b], add),
    }
}

/// As [`multiply`] in a 16-bit type, for exactly `COLUMNS` and a K-major B. That needs no jump, whose time
/// shows in a short step.
///
/// # Safety
/// As [`multiply`]. `COLUMNS` is 64 or 128, and A is K-major just if `A_K_MAJOR`.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn multiply_exactly<T: Input, const COLUMNS: u32, const A_K_MAJOR: bool>(
    acc: &mut [f32],
    [a, b]: [Descriptor; 2],
    add: bool,
) {
    debug_assert!(
        size_of::<T>() == 2 && matches!(COLUMNS, 64 | 128) && b.k_major && a.k_major == A_K_MAJOR
    );
    let [a, b] = [
        Descriptor {
            k_major: A_K_MAJOR,
            ..a
        },
        Descriptor { k_major: true, ..b },
    ];
    on_target! {
        gpu: {
            macro_rules! run {
                ($types:literal) => {
                    for k_block in 0..Descriptor::K_BLOCKS {
                        let operands = (a.bits(k_block), b.bits(k_block), add || k_block > 0);
                        match COLUMNS {
                            64 => instruction!(acc, operands, $types, 64
                                1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31),
                            _ => instruction!(acc, operands, $types, 128
                                1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
                                32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63),
                        }
                    }
                };
            }
            effect_asm!("wgmma.fence.sync.aligned;");
            match T::KIND {
                Kind::Bf16 => run!("k16.f32.bf16.bf16"),
                Kind::F16 | Kind::Tf32 => run!("k16.f32.f16.f16"),
            }
            effect_asm!("wgmma.commit_group.sync.aligned;");
        },
        cpu: super::twin::wgmma_of_panels::<T>(&mut acc[..COLUMNS as usize / 2], [a, b], add),
    }
}

/// As [`multiply`] in tf32, for two k-blocks from `k_block` on, as one group. A comes from
/// registers, as fragments of [`mma::m16n8k8_tf32`](super::mma::m16n8k8_tf32).
///
/// # Safety
/// As [`multiply`] with a `MOST` of 256, but for `a`.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
#[allow(named_asm_labels, reason = "PTX scopes a label to its braces")]
pub unsafe fn multiply_fragments<const ACCUMULATORS: usize>(
    acc: &mut [f32; ACCUMULATORS],
    a: [[u32; 4]; 2],
    (b, k_block): (Descriptor, u32),
    columns: u32,
) {
    debug_assert!(ACCUMULATORS == 128 && b.k_major);
    on_target! {
        gpu: table!(
            up to 256 [] acc, from_registers ["k8.f32.tf32.tf32" ""],
            a0 = in(reg32) a[0][0], a1 = in(reg32) a[0][1], a2 = in(reg32) a[0][2], a3 = in(reg32) a[0][3],
            a4 = in(reg32) a[1][0], a5 = in(reg32) a[1][1], a6 = in(reg32) a[1][2], a7 = in(reg32) a[1][3],
            b0 = in(reg64) b.bits(k_block), b1 = in(reg64) b.bits(k_block + 1),
            add = const 1, case = in(reg32) columns / COLUMN_STEP
        ),
        cpu: for (i, fragment) in (0..).zip(a) {
            let rows = super::twin::rows_of_fragment(fragment);
            super::twin::wgmma::<f32>(&mut acc[..columns as usize / 2], rows, b, k_block + i, true);
        },
    }
}

/// Waits until at most `PENDING` of this warp's groups, the newest, are still running.
///
/// # Safety
/// The whole warpgroup makes this call together.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn wait<const PENDING: u32>() {
    on_target! {
        gpu: effect_asm!("wgmma.wait_group.sync.aligned {};", const PENDING),
        cpu: crate::warp::sync_warp(),
    }
}

/// Keeps the compiler from moving any use of `acc` across this point, such as ahead of the
/// [`wait`] that makes them ready.
#[inline(always)]
pub fn fence_accumulators<const ACCUMULATORS: usize>(acc: &mut [f32; ACCUMULATORS]) {
    on_target! {
        gpu: for value in acc {
            effect_asm!("// {}", inout(reg32) *value);
        },
        cpu: {
            let _ = acc;
        },
    }
}
