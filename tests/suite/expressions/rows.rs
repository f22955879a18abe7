//! The kernel crate's table of operations, as calls to the public API.
//!
//! A new row of that table appears here by itself, and its tests fail until it has a reference.

use std::sync::LazyLock;

use warpkit::{DType, Expr, Mask};

use crate::support::*;

#[derive(Clone)]
pub enum Input<'a> {
    Lazy(Lazy<'a>),
    Scalar(Value),
}

impl<'a> Input<'a> {
    fn lazy<T: Typed>(&self) -> &Expr<'a, T> {
        match self {
            Self::Lazy(lazy) => lazy.typed(),
            Self::Scalar(_) => panic!("the operation has no form with this scalar"),
        }
    }

    fn scalar<T: Typed>(&self) -> T {
        match self {
            Self::Scalar(value) => T::from_value(*value),
            Self::Lazy(_) => panic!("the operation has no form with this expression"),
        }
    }
}

type Apply = for<'a> fn(DType, &[Input<'a>]) -> Lazy<'a>;

pub struct Row {
    pub name: &'static str,
    /// `internal`, `method`, or an operator's trait.
    kind: &'static str,
    /// The trait that bounds `T`.
    types: &'static str,
    parameters: &'static [&'static str],
    result: &'static str,
    apply: Option<Apply>,
}

macro_rules! call {
    (method $name:ident $inputs:ident ($first:ty)) => {
        $inputs[0].lazy::<$first>().$name()
    };
    (method $name:ident $inputs:ident ($first:ty, $($type:ty),*)) => {{
        let (own, mut rest) = ($inputs[0].lazy::<$first>(), $inputs[1..].iter());
        match $inputs[1] {
            Input::Lazy(_) => own.$name($(rest.next().unwrap().lazy::<$type>()),*),
            Input::Scalar(_) => own.$name($(rest.next().unwrap().scalar::<$type>()),*),
        }
    }};
    ($operator:ident $name:ident $inputs:ident ($first:ty)) => {
        std::ops::$operator::$name($inputs[0].lazy::<$first>())
    };
    ($operator:ident $name:ident $inputs:ident ($first:ty, $second:ty)) => {
        match (&$inputs[0], &$inputs[1]) {
            (x @ Input::Scalar(_), y) => std::ops::$operator::$name(x.scalar::<T>(), y.lazy::<T>()),
            (x, y @ Input::Scalar(_)) => std::ops::$operator::$name(x.lazy::<T>(), y.scalar::<T>()),
            (x, y) => std::ops::$operator::$name(x.lazy::<T>(), y.lazy::<T>()),
        }
    };
}

macro_rules! apply {
    ($types:ident internal $($rest:tt)*) => { None };
    ($types:ident $kind:ident $name:ident $parameters:tt $result:ty) => {{
        fn apply<'a>(dtype: DType, inputs: &[Input<'a>]) -> Lazy<'a> {
            with_type!($types, dtype, T => {
                <$result as Typed>::lazy(call!($kind $name inputs $parameters))
            })
        }
        Some(apply as Apply)
    }};
}

macro_rules! rows {
    ($($types:ident, cost $cost:literal {$(
        $(#[$doc:meta])* $kind:ident $name:ident($($_:ident: $type:ty),*) -> $result:ty = $body:expr;
    )*})*) => {
        vec![$($(Row {
            name: stringify!($name),
            kind: stringify!($kind),
            types: stringify!($types),
            parameters: &[$(stringify!($type)),*],
            result: stringify!($result),
            apply: apply!($types $kind $name ($($type),*) $result),
        }),*),*]
    };
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut all: Vec<Row> = warpkit_kernels::with_operations!(rows);
    // The methods that the host writes by hand.
    all.extend(rows! {
        Element, cost 0 { method if_else(mask: Mask, yes: T, no: T) -> T = (); }
        Numeric, cost 0 { method clamp(x: T, low: T, high: T) -> T = (); }
        Float, cost 0 { method gelu(x: T) -> T = (); }
    });
    all
});

impl Row {
    /// The public operations for which `dtype` can be `T`.
    pub fn all_for(dtype: DType) -> impl Iterator<Item = &'static Self> {
        let takes = move |row: &&Self| match row.types {
            _ if row.apply.is_none() => false,
            "Element" => true,
            "Numeric" => dtype != DType::Mask,
            "Bitwise" => !is_float(dtype),
            "Integer" => !is_float(dtype) && dtype != DType::Mask,
            "Float" => is_float(dtype),
            other => panic!("{other} is a new group of types"),
        };
        ROWS.iter().filter(takes)
    }

    pub fn named(name: &str, dtype: DType) -> &'static Self {
        Self::all_for(dtype).find(|row| row.name == name).unwrap()
    }

    pub fn parameters(&self, generic: DType) -> Vec<DType> {
        let names = self.parameters.iter();
        names.map(|name| resolve(name, generic)).collect()
    }

    pub fn result(&self, generic: DType) -> DType {
        resolve(self.result, generic)
    }

    /// The ways to pass scalars: for each, which inputs are scalars.
    pub fn scalar_forms(&self) -> &'static [&'static [usize]] {
        match (self.parameters.len(), self.kind) {
            (1, _) => &[],
            (2, "method") => &[&[1]],
            (2, _) => &[&[0], &[1]],
            _ => &[&[1, 2]],
        }
    }

    pub fn apply<'a>(&self, generic: DType, inputs: &[Input<'a>]) -> Lazy<'a> {
        self.apply.expect("the row is public")(generic, inputs)
    }
}

fn resolve(name: &str, generic: DType) -> DType {
    match name {
        "T" => generic,
        "Mask" => DType::Mask,
        "i32" => DType::I32,
        other => panic!("{other} is a new type of parameter"),
    }
}

#[test]
fn every_internal_row_is_reached_through_a_tested_method() {
    let internal = ROWS.iter().filter(|row| row.apply.is_none());
    // `ranked` and `unranked` serve the extremes, `gelu_of_half` 16-bit `gelu`, and `random_bits`
    // random arrays.
    assert_eq!(
        internal.map(|row| row.name).collect::<Vec<_>>(),
        [
            "if_else",
            "ranked",
            "unranked",
            "gelu",
            "gelu_of_half",
            "random_bits"
        ]
    );
}
