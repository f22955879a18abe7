//! The one table of elementwise operations.
//!
//! A row gives a name, a signature and a Rust function. From it follow a fragment for each type,
//! which is both the PTX and the simulator's entry, and the host's method or operator on `Expr`.

use warpkit_std::fragment;
use warpkit_std::math::{GpuFloat, gelu_for_half};
use warpkit_std::paste::Fragment;

use super::arithmetic::{Arithmetic, shift_count};
use super::cast::Computed;
use super::{Ordered, random};

/// Hands the table to the macro `$callback`.
///
/// A group starts with the types that `T` can be, and roughly how many instructions its functions
/// take. A row starts with what the host makes of it: a `method`, an operator's trait, or nothing,
/// for one that is `internal`. Its first parameter is the receiver. The host makes a doctest of
/// its `example!`.
#[macro_export]
macro_rules! with_operations {
    ($callback:ident) => {
        $callback! {
            Element, cost 1 {
                /// Whether `self < other`. Like every comparison but [`ne`](Self::ne), it is false for NaN.
                #[doc = example!([1, 2, 3].lt(2) is [true, false, false])]
                method lt(x: T, other: T) -> Mask = |x, y| PartialOrd::lt(&x, &y);
                /// Whether `self <= other`.
                #[doc = example!([1, 2, 3].le(2) is [true, true, false])]
                method le(x: T, other: T) -> Mask = |x, y| x <= y;
                /// Whether `self > other`.
                #[doc = example!([1, 2, 3].gt(2) is [false, false, true])]
                method gt(x: T, other: T) -> Mask = |x, y| PartialOrd::gt(&x, &y);
                /// Whether `self >= other`.
                #[doc = example!([1, 2, 3].ge(2) is [false, true, true])]
                method ge(x: T, other: T) -> Mask = |x, y| x >= y;
                /// Whether `self == other`.
                #[doc = example!([1.0, f32::NAN].eq(&x) is [true, false])]
                method eq(x: T, other: T) -> Mask = |x, y| x == y;
                /// Whether `self != other`, which it is if either is NaN.
                #[doc = example!([1.0, f32::NAN].ne(&x) is [false, true])]
                method ne(x: T, other: T) -> Mask = |x, y| x != y;
                /// One of two values. The other one has no effect, even if it is NaN.
                internal if_else(mask: Mask, yes: T, no: T) -> T = |mask, yes, no| if mask { yes } else { no };
                /// The key by which extremes are found.
                internal ranked(x: T, flip: Key, nan_key: Key) -> Key = Ordered::ranked;
                /// The value that `ranked` gave a key.
                internal unranked(key: Key, flip: Key) -> T = |key, flip| T::from_key(key ^ flip);
            }
            Numeric, cost 1 {
                /// The sum. Floats round correctly and integers wrap, as in all arithmetic.
                Add add(x: T, other: T) -> T = Arithmetic::add;
                /// The difference.
                Sub sub(x: T, other: T) -> T = Arithmetic::sub;
                /// The product.
                Mul mul(x: T, other: T) -> T = Arithmetic::mul;
                /// The negative. An unsigned integer wraps.
                Neg neg(x: T) -> T = Arithmetic::neg;
                /// The absolute value. The lowest signed integer wraps to itself.
                #[doc = example!([-2, 3].abs() == [2, 3])]
                method abs(x: T) -> T = Arithmetic::abs;
                /// 1 with the sign of `self`. An integer zero gives 0, and NaN stays NaN.
                #[doc = example!([-2, 0, 3].signum() == [-1, 0, 1])]
                method signum(x: T) -> T = Arithmetic::signum;
                /// `self * factor + addend` with one rounding. Nothing else is ever fused this way.
                #[doc = example!([1.0, 2.0].mul_add(10.0, &x) == [11.0, 22.0])]
                method mul_add(x: T, factor: T, addend: T) -> T = Arithmetic::mul_add;
                /// The smaller value, or NaN if either is NaN.
                #[doc = example!([1, 5].minimum(3) == [1, 3])]
                method minimum(x: T, other: T) -> T = Arithmetic::minimum;
                /// The larger value, or NaN if either is NaN.
                #[doc = example!([1, 5].maximum(3) == [3, 5])]
                method maximum(x: T, other: T) -> T = Arithmetic::maximum;
            }
            Numeric, cost 20 {
                /// The quotient. Integers round toward zero, and dividing one by zero gives 0.
                Div div(x: T, other: T) -> T = Arithmetic::div;
                /// The exact remainder, with the sign of `self`. Dividing an integer by zero leaves 0.
                Rem rem(x: T, other: T) -> T = Arithmetic::rem;
            }
            Bitwise, cost 1 {
                /// The bits that are set in both.
                BitAnd bitand(x: T, other: T) -> T = |x, y| x & y;
                /// The bits that are set in either.
                BitOr bitor(x: T, other: T) -> T = |x, y| x | y;
                /// The bits that are set in just one.
                BitXor bitxor(x: T, other: T) -> T = |x, y| x ^ y;
                /// The bits that are not set.
                Not not(x: T) -> T = |x| !x;
            }
            Integer, cost 2 {
                /// Shifts left. A count that is negative, or the width or more, shifts every bit out.
                Shl shl(x: T, count: T) -> T = |x, count| x.unbounded_shl(shift_count(count));
                /// Shifts right, keeping the sign. Counts are as for `<<`.
                Shr shr(x: T, count: T) -> T = |x, count| x.unbounded_shr(shift_count(count));
            }
            Float, cost 2 {
                /// Whether it is NaN.
                #[doc = example!([f32::INFINITY, f32::NAN].is_nan() is [false, true])]
                method is_nan(x: T) -> Mask = T::is_nan;
                /// Whether it is neither infinite nor NaN.
                #[doc = example!([1.0, f32::INFINITY].is_finite() is [true, false])]
                method is_finite(x: T) -> Mask = T::is_finite;
                /// Rounds down to an integer.
                #[doc = example!([-1.5, 2.5].floor() == [-2.0, 2.0])]
                method floor(x: T) -> T = GpuFloat::floor;
                /// Rounds up to an integer.
                #[doc = example!([-1.5, 2.5].ceil() == [-1.0, 3.0])]
                method ceil(x: T) -> T = GpuFloat::ceil;
                /// Rounds to the nearest integer, and halves away from zero.
                #[doc = example!([-1.5, 2.5].round() == [-2.0, 3.0])]
                method round(x: T) -> T = GpuFloat::round;
                /// Rounds toward zero to an integer.
                #[doc = example!([-1.5, 2.5].trunc() == [-1.0, 2.0])]
                method trunc(x: T) -> T = GpuFloat::trunc;
            }
            Float, cost 35 {
                /// `1 / self`, correctly rounded.
                #[doc = example!([4.0, -0.5].recip() == [0.25, -2.0])]
                method recip(x: T) -> T = GpuFloat::recip;
                /// The square root, correctly rounded.
                #[doc = example!([9.0, 0.25].sqrt() == [3.0, 0.5])]
                method sqrt(x: T) -> T = GpuFloat::sqrt;
                /// `sqrt(self^2 + other^2)` with no overflow or underflow on the way, within 2 ulp.
                #[doc = example!([5.0, 9.0].hypot(12.0) near [13.0, 15.0])]
                method hypot(x: T, other: T) -> T = GpuFloat::hypot;
                /// e to the power of `self`, within 1 ulp.
                #[doc = example!([0.0, 1.0].exp() near [1.0, 2.718282])]
                method exp(x: T) -> T = GpuFloat::exp;
                /// `exp(self) - 1`, within 2 ulp even near zero.
                #[doc = example!([1e-20, 1.0].exp_m1() near [1e-20, 1.718282])]
                method exp_m1(x: T) -> T = GpuFloat::exp_m1;
                /// The natural logarithm, within 1 ulp.
                #[doc = example!([1.0, 10.0].ln() near [0.0, 2.302585])]
                method ln(x: T) -> T = GpuFloat::ln;
                /// `ln(1 + self)`, within 2 ulp even near zero.
                #[doc = example!([1e-20, 9.0].ln_1p() near [1e-20, 2.302585])]
                method ln_1p(x: T) -> T = GpuFloat::ln_1p;
                /// The logarithm to base 2, within 2 ulp.
                #[doc = example!([8.0, 0.5].log2() near [3.0, -1.0])]
                method log2(x: T) -> T = GpuFloat::log2;
                /// The logarithm to base 10, within 2 ulp.
                #[doc = example!([1000.0, 0.1].log10() near [3.0, -1.0])]
                method log10(x: T) -> T = GpuFloat::log10;
                /// The hyperbolic tangent, within 2 ulp.
                #[doc = example!([1.0, -50.0].tanh() near [0.7615942, -1.0])]
                method tanh(x: T) -> T = GpuFloat::tanh;
                /// The error function, within 2 ulp.
                #[doc = example!([1.0, -50.0].erf() near [0.8427008, -1.0])]
                method erf(x: T) -> T = GpuFloat::erf;
                /// `1 / (1 + exp(-self))`, within 2 ulp.
                #[doc = example!([0.0, 1.0].sigmoid() near [0.5, 0.7310586])]
                method sigmoid(x: T) -> T = GpuFloat::sigmoid;
                /// GELU in its tanh form.
                internal gelu(x: T) -> T = GpuFloat::gelu;
            }
            Float, cost 120 {
                /// `self` to an integer power, within 2 ulp.
                #[doc = example!([2.0, -0.5].powi(3) near [8.0, -0.125])]
                method powi(x: T, exponent: i32) -> T = GpuFloat::powi;
                /// `self` to a power, within 4 ulp.
                #[doc = example!([4.0, 0.25].powf(1.5) near [8.0, 0.125])]
                method powf(x: T, exponent: T) -> T = GpuFloat::powf;
                /// The sine of an angle in radians, within 2 ulp however large the angle is.
                #[doc = example!([0.0, 1.0].sin() near [0.0, 0.841471])]
                method sin(x: T) -> T = GpuFloat::sin;
                /// The cosine of an angle in radians, within 2 ulp however large the angle is.
                #[doc = example!([0.0, 1.0].cos() near [1.0, 0.5403023])]
                method cos(x: T) -> T = GpuFloat::cos;
                /// The tangent of an angle in radians, within 4 ulp however large the angle is.
                #[doc = example!([0.0, 1.0].tan() near [0.0, 1.557408])]
                method tan(x: T) -> T = GpuFloat::tan;
                /// The angle of the point (`x`, `self`), from -pi to pi, within 2 ulp.
                #[doc = example!([0.0, -1.0].atan2(-1.0) near [3.141593, -2.356194])]
                method atan2(y: T, x: T) -> T = GpuFloat::atan2;
            }
            Single, cost 25 {
                /// GELU, only as closely as a 16-bit result shows.
                internal gelu_of_half(x: T) -> T = gelu_for_half;
            }
            Long, cost 50 {
                /// A number that is uniform over `0..2^63`, and the same for the same arguments.
                internal random_bits(counter: T, seed: T) -> T = random::bits;
            }
        }
    };
}

/// Gives an operation's fragment for a `T`, if it has one. Its ports are the parameters and then
/// the result.
pub type Operation = fn(Computed) -> Option<&'static Fragment>;

/// Hands the types of a group to `fragment_for!`.
#[rustfmt::skip]
macro_rules! for_types {
    (Element $($row:tt)*) => { fragment_for!([Bool bool, U8 u8, U16 u16, U32 u32, I32 i32, I64 i64, F32 f32, F64 f64] $($row)*) };
    (Numeric $($row:tt)*) => { fragment_for!([U8 u8, U16 u16, U32 u32, I32 i32, I64 i64, F32 f32, F64 f64] $($row)*) };
    (Bitwise $($row:tt)*) => { fragment_for!([Bool bool, U8 u8, U16 u16, U32 u32, I32 i32, I64 i64] $($row)*) };
    (Integer $($row:tt)*) => { fragment_for!([U8 u8, U16 u16, U32 u32, I32 i32, I64 i64] $($row)*) };
    (Float $($row:tt)*) => { fragment_for!([F32 f32, F64 f64] $($row)*) };
    (Single $($row:tt)*) => { fragment_for!([F32 f32] $($row)*) };
    (Long $($row:tt)*) => { fragment_for!([I64 i64] $($row)*) };
}

/// Declares a row's fragment for each type, and gives the one for `$wanted`.
macro_rules! fragment_for {
    ([$($variant:ident $type:ident),*] $wanted:ident $name:ident $cost:literal $signature:tt) => {
        [$((Computed::$variant, fragment_for!(@ $type $name $cost $signature))),*]
            .into_iter()
            .find_map(|(computed, fragment)| (computed == $wanted).then_some(fragment))
    };
    (@ $type:ident $name:ident $cost:literal ($($parameter:ty),* => $result:ty = $body:expr)) => {
        fragment!(concat!(stringify!($name), "_", stringify!($type)), $cost, |ports| {
            type T = $type;
            #[allow(dead_code, reason = "few rows name it")]
            type Key = <T as Ordered>::Key;
            let function: fn($($parameter),*) -> $result = $body;
            let mut port = 0;
            let mut next = || { port += 1; port - 1 };
            let result = function($(ports.get::<$parameter>(next())),*);
            ports.set(next(), result);
        })
    };
}

/// A mask, in a register.
type Mask = bool;

macro_rules! fragments {
    ($($types:ident, cost $cost:literal {$(
        $(#[$doc:meta])* $kind:ident $name:ident($($_:ident: $parameter:ty),*) -> $result:ty = $body:expr;
    )*})*) => {$($(
        #[doc = concat!("The [`Operation`] `", stringify!($name), "`.")]
        pub fn $name(computed: Computed) -> Option<&'static Fragment> {
            for_types!($types computed $name $cost ($($parameter),* => $result = $body))
        }
    )*)*};
}

with_operations!(fragments);
