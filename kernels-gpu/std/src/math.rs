//! Floating-point functions that `core` lacks, for `f32` and `f64`.

mod sealed {
    pub trait Operations: Copy {
        fn fused_mul_add(self, b: Self, c: Self) -> Self;
        fn square_root(self) -> Self;
    }
}

/// `f32` or `f64`.
pub trait Real: sealed::Operations {}

macro_rules! real {
    ($($float:ident),+) => {$(
        impl Real for $float {}

        impl sealed::Operations for $float {
            #[inline(always)]
            fn fused_mul_add(self, b: Self, c: Self) -> Self {
                on_target! {
                    gpu: core::$float::math::mul_add(self, b, c),
                    cpu: self.mul_add(b, c),
                }
            }

            #[inline(always)]
            fn square_root(self) -> Self {
                on_target! {
                    gpu: core::$float::math::sqrt(self),
                    cpu: self.sqrt(),
                }
            }
        }
    )+};
}

real!(f32, f64);

/// `a * b + c` with one rounding. The compiler never fuses that expression by itself.
#[inline(always)]
pub fn mul_add<T: Real>(a: T, b: T, c: T) -> T {
    a.fused_mul_add(b, c)
}

/// The square root, correctly rounded.
#[inline(always)]
pub fn sqrt<T: Real>(x: T) -> T {
    x.square_root()
}
