//! The methods and operators of [`Expr`], nearly all from the kernel crate's table.

use std::ops;
use std::sync::Arc;

use half::{bf16, f16};
use warpkit_kernels::fusion::operations::{self, Operation};

use super::graph::{Kind, Node};
use super::operand::sealed::IntoNode;
use super::{Expr, Operand};
use crate::element::{Bitwise, Element, Float, Integer, Mask, Numeric, Width};

impl<'a, T: Element> Expr<'a, T> {
    /// `operation` of `inputs`, for `G` as the table's `T`, on this expression's stream.
    pub(super) fn apply<G: Element, U: Element, const N: usize>(
        &self,
        operation: Operation,
        inputs: [Arc<Node>; N],
    ) -> Expr<'a, U> {
        let node = Node::of(Kind::Apply(operation, G::DTYPE), U::DTYPE, inputs);
        Expr::new(node, &self.stream)
    }
}

/// A doctest of one method on an array `x`. Its result is `==` or `near` some values, or `is` a mask.
macro_rules! example {
    ($x:tt.$method:ident $arguments:tt $relation:tt $wanted:tt) => {
        concat!(
            "\n\n```\n",
            "let x = warpkit::Device::auto()?.upload_slice(&", stringify!($x), ")?;\n",
            "let y = x.lazy().", stringify!($method), stringify!($arguments), ".eval()?;\n",
            example!(@ $relation $wanted),
            "\n# warpkit::Result::Ok(())\n```"
        )
    };
    (@ == $wanted:tt) => {
        concat!("assert_eq!(y.to_vec()?, ", stringify!($wanted), ");")
    };
    (@ is $wanted:tt) => {
        concat!("assert_eq!(y.download_bool()?, warpkit::ndarray::array!", stringify!($wanted), ");")
    };
    (@ near $wanted:tt) => {
        concat!(
            "for (got, wanted) in std::iter::zip(y.to_vec()?, ", stringify!($wanted), ") {\n",
            "    assert!(f64::abs(got - wanted) <= 1e-6 * f64::abs(wanted));\n}"
        )
    };
}

/// What one row of the table becomes.
macro_rules! row {
    ($types:ident $docs:tt internal $($rest:tt)*) => {};
    ($types:ident [$($doc:meta)*] method $name:ident($_:ident: T $(, $input:ident: $type:ty)*) -> $result:ty) => {
        impl<'a, T: $types> Expr<'a, T> {
            $(#[$doc])*
            pub fn $name(&self $(, $input: impl Operand<'a, $type>)*) -> Expr<'a, $result> {
                let inputs = [self.node.clone() $(, $input.into_node())*];
                self.apply::<T, _, _>(operations::$name, inputs)
            }
        }
    };
    ($types:ident $docs:tt $operator:ident $name:ident $inputs:tt -> $result:ty) => {
        operator!($types $docs $operator $name $inputs for Expr<'a, T>);
        operator!($types $docs $operator $name $inputs for &Expr<'a, T>);
    };
}

macro_rules! operator {
    ($types:ident [$($doc:meta)*] $operator:ident $name:ident ($x:ident: T) for $receiver:ty) => {
        $(#[$doc])*
        impl<'a, T: $types> ops::$operator for $receiver {
            type Output = Expr<'a, T>;

            fn $name(self) -> Expr<'a, T> {
                self.apply::<T, _, _>(operations::$name, [self.node.clone()])
            }
        }
    };
    ($types:ident [$($doc:meta)*] $operator:ident $name:ident $inputs:tt for $receiver:ty) => {
        $(#[$doc])*
        impl<'a, T: $types, Right: Operand<'a, T>> ops::$operator<Right> for $receiver {
            type Output = Expr<'a, T>;

            fn $name(self, right: Right) -> Expr<'a, T> {
                self.apply::<T, _, _>(operations::$name, [self.node.clone(), right.into_node()])
            }
        }
    };
}

/// The operators with a scalar on the left, which Rust allows only type by type.
macro_rules! scalar_first {
    ($types:ident internal $($rest:tt)*) => {};
    ($types:ident method $($rest:tt)*) => {};
    ($types:ident $operator:ident $name:ident($x:ident: T)) => {};
    (Numeric $operator:ident $name:ident $inputs:tt) => {
        scalar_first!(@ $operator $name: u8 u16 i32 u32 i64 f16 bf16 f32 f64);
    };
    (Integer $operator:ident $name:ident $inputs:tt) => {
        scalar_first!(@ $operator $name: u8 u16 i32 u32 i64);
    };
    (Bitwise $operator:ident $name:ident $inputs:tt) => {
        scalar_first!(@ $operator $name: u8 u16 i32 u32 i64 Mask);
    };
    (@ $operator:ident $name:ident: $($type:ty)*) => {$(
        scalar_first!(@ $operator $name $type, Expr<'a, $type>);
        scalar_first!(@ $operator $name $type, &Expr<'a, $type>);
    )*};
    (@ $operator:ident $name:ident $type:ty, $right:ty) => {
        impl<'a> ops::$operator<$right> for $type {
            type Output = Expr<'a, $type>;

            fn $name(self, right: $right) -> Self::Output {
                let inputs = [IntoNode::<$type>::into_node(self), right.node.clone()];
                right.apply::<$type, _, _>(operations::$name, inputs)
            }
        }
    };
}

macro_rules! table {
    ($($types:ident, cost $cost:literal {$(
        $(#[$doc:meta])* $kind:ident $name:ident $inputs:tt -> $result:ty = $body:expr;
    )*})*) => {$($(
        row!($types [$($doc)*] $kind $name $inputs -> $result);
        scalar_first!($types $kind $name $inputs);
    )*)*};
}

warpkit_kernels::with_operations!(table);

impl<'a, T: Numeric> Expr<'a, T> {
    /// The nearest value from `low` to `high`, or NaN if any is NaN. If they cross, `high` wins.
    #[doc = example!([-5, 2, 9].clamp(0, 3) == [0, 2, 3])]
    pub fn clamp(&self, low: impl Operand<'a, T>, high: impl Operand<'a, T>) -> Self {
        self.maximum(low).minimum(high)
    }
}

impl<T: Float> Expr<'_, T> {
    /// GELU in its tanh form, `0.5 x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3)))`, within 2 ulp.
    #[doc = example!([1.0, -1.0].gelu() near [0.841192, -0.158808])]
    pub fn gelu(&self) -> Self {
        // A 16-bit element has half the time, and shows a fraction of the digits.
        let gelu = match Width::of(T::DTYPE) {
            Width::Bits8 | Width::Bits16 => operations::gelu_of_half,
            Width::Bits32 | Width::Bits64 => operations::gelu,
        };
        self.apply::<T, _, _>(gelu, [self.node.clone()])
    }
}

impl<'a> Expr<'a, Mask> {
    /// `yes` where the mask is true, and `no` elsewhere. The value that is not chosen has no effect,
    /// even if it is NaN.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[4.0, -4.0])?;
    /// let roots = x.map(|v| v.ge(0.0).if_else(v.sqrt(), 0.0))?;
    /// assert_eq!(roots.to_vec()?, [2.0, 0.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn if_else<U: Element>(
        &self,
        yes: impl Operand<'a, U>,
        no: impl Operand<'a, U>,
    ) -> Expr<'a, U> {
        let inputs = [self.node.clone(), yes.into_node(), no.into_node()];
        self.apply::<U, _, _>(operations::if_else, inputs)
    }
}
