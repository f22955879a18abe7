//! The two kinds of `asm!` statement.

/// An instruction that only computes its first operand from the others.
macro_rules! pure_asm {
    ($text:literal, $class:ident $(, $($operand:tt)*)?) => {{
        let result;
        // SAFETY: it has no effect but its result.
        unsafe { core::arch::asm!($text, out($class) result, $($($operand)*,)? options(pure, nomem, nostack)) };
        result
    }};
}

/// An instruction that keeps its place among memory accesses.
macro_rules! effect_asm {
    ($($argument:tt)*) => {{
        // SAFETY: each use either touches no memory or has its conditions stated on its function.
        unsafe { core::arch::asm!($($argument)*, options(nostack)) }
    }};
}
