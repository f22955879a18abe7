//! warpkit's typed arrays and expressions, with the element type as a run-time value.

use warpkit::{DeviceArray, DeviceView, Element, Expr, Mask};

use super::Result;
use crate::status::Failure;

/// An element type, with its number in `warpkit.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool = 0,
    F32 = 1,
    F64 = 2,
}

impl Type {
    pub fn numbered(number: u32) -> Result<Self> {
        let mut types = [Self::Bool, Self::F32, Self::F64].into_iter();
        (types.find(|&it| it as u32 == number))
            .ok_or_else(|| Failure::invalid(format!("there is no type number {number}")))
    }

    /// The bytes of one element.
    pub fn size(self) -> usize {
        match self {
            Self::Bool => size_of::<Mask>(),
            Self::F32 => size_of::<f32>(),
            Self::F64 => size_of::<f64>(),
        }
    }

    /// The type of arithmetic on these: single wins over double, and logical counts as double.
    pub fn of_arithmetic(types: impl IntoIterator<Item = Self>) -> Self {
        match types.into_iter().any(|it| it == Self::F32) {
            true => Self::F32,
            false => Self::F64,
        }
    }
}

/// One thing, for whichever [`Type`].
#[derive(Clone)]
pub enum Typed<B, S, D> {
    Bool(B),
    F32(S),
    F64(D),
}

impl<B, S, D> Typed<B, S, D> {
    pub fn element_type(&self) -> Type {
        match self {
            Self::Bool(_) => Type::Bool,
            Self::F32(_) => Type::F32,
            Self::F64(_) => Type::F64,
        }
    }
}

pub type Slice<'a> = Typed<&'a [Mask], &'a [f32], &'a [f64]>;
pub type Owned = Typed<DeviceArray<Mask>, DeviceArray<f32>, DeviceArray<f64>>;
pub type View<'a> = Typed<DeviceView<'a, Mask>, DeviceView<'a, f32>, DeviceView<'a, f64>>;
pub type Lazy = Typed<Expr<'static, Mask>, Expr<'static, f32>, Expr<'static, f64>>;

/// Gives `$body` of what a [`Typed`] holds.
macro_rules! each {
    ($typed:expr, |$it:ident| $body:expr) => {
        match $typed {
            $crate::arrays::Typed::Bool($it) => $body,
            $crate::arrays::Typed::F32($it) => $body,
            $crate::arrays::Typed::F64($it) => $body,
        }
    };
}

/// As [`each`], in a [`Typed`] for the same type.
macro_rules! map {
    ($typed:expr, |$it:ident| $body:expr) => {
        match $typed {
            $crate::arrays::Typed::Bool($it) => $crate::arrays::Typed::Bool($body),
            $crate::arrays::Typed::F32($it) => $crate::arrays::Typed::F32($body),
            $crate::arrays::Typed::F64($it) => $crate::arrays::Typed::F64($body),
        }
    };
}

pub(super) use {each, map};

macro_rules! conversions {
    ($($variant:ident $type:ty),*) => {$(
        impl From<Expr<'static, $type>> for Lazy {
            fn from(expression: Expr<'static, $type>) -> Self {
                Self::$variant(expression)
            }
        }

        impl From<DeviceArray<$type>> for Owned {
            fn from(array: DeviceArray<$type>) -> Self {
                Self::$variant(array)
            }
        }
    )*};
}

conversions!(Bool Mask, F32 f32, F64 f64);

impl Lazy {
    pub fn cast<T: Element>(&self) -> Expr<'static, T> {
        each!(self, |it| it.cast())
    }

    pub fn converted(self, to: Type) -> Self {
        match to {
            _ if to == self.element_type() => self,
            Type::Bool => Self::Bool(self.cast()),
            Type::F32 => Self::F32(self.cast()),
            Type::F64 => Self::F64(self.cast()),
        }
    }

    pub fn eval(&self) -> Result<Owned> {
        Ok(map!(self, |it| it.eval()?))
    }
}
