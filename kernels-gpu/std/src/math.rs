//! Floating-point functions that `core` lacks, for `f32` and `f64`.
//!
//! Each gives the same bits on a GPU and on the simulator, except in the payload of a NaN. For
//! others, such as `sin` and `pow`, a kernel crate can depend on `libm`.

mod sealed {
    pub trait Operations: Copy {
        fn fused_mul_add(self, b: Self, c: Self) -> Self;
        fn square_root(self) -> Self;
        fn exponential(self) -> Self;
        fn logarithm(self) -> Self;
    }
}

/// `f32` or `f64`. The trait is sealed.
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

            #[inline(always)]
            fn exponential(self) -> Self {
                libm::Libm::<$float>::exp(self)
            }

            #[inline(always)]
            fn logarithm(self) -> Self {
                libm::Libm::<$float>::log(self)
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

/// e to the power of `x`, within 1 unit in the last place.
#[inline(always)]
pub fn exp<T: Real>(x: T) -> T {
    x.exponential()
}

/// The natural logarithm, within 1 unit in the last place.
#[inline(always)]
pub fn log<T: Real>(x: T) -> T {
    x.logarithm()
}
