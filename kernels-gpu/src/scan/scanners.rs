//! The sums, products and extremes that can run along a line.

use core::marker::PhantomData;

use bytemuck::Pod;
use warpkit_std::paste::Word;

use super::Scanner;
use crate::number::Real;
use crate::reduce::Reducer;
use crate::reduce::product::Product;

/// Implements [`Scanner`] from a body for each method.
macro_rules! scanner {
    ([$($generics:tt)*] $type:ty, $value:ty => $state:ty {
        start: $start:expr, lift: $lift:expr, merge: $merge:expr, finish: $finish:expr,
    }) => {
        impl<$($generics)*> Scanner for $type {
            type Value = $value;
            type State = $state;

            #[inline]
            fn start() -> $state {
                $start
            }

            #[inline]
            fn lift(value: $value) -> $state {
                ($lift)(value)
            }

            #[inline]
            fn merge(first: $state, second: $state) -> $state {
                ($merge)(first, second)
            }

            #[inline]
            fn finish(state: $state) -> $value {
                ($finish)(state)
            }
        }
    };
}

/// A sum that is kept in `f64`, so that one of `f32` is rounded once and does not stall.
pub(super) struct FloatSum<T>(PhantomData<T>);

scanner!([T: Real] FloatSum<T>, T => f64 {
    // Adding -0 changes nothing, not even another -0.
    start: -0.0,
    lift: T::to_f64,
    merge: core::ops::Add::add,
    finish: T::from_f64,
});

// With the exponent apart, a zero in one part of a line cannot meet an overflow in another.
scanner!([] Product, f64 => Product {
    start: <Product as Reducer>::start(),
    lift: Product::of,
    merge: <Product as Reducer>::merge,
    finish: Product::value,
});

/// The product of integers if `MULTIPLIES`, or else their sum.
pub(super) struct Wrapping<const MULTIPLIES: bool>;

scanner!([const MULTIPLIES: bool] Wrapping<MULTIPLIES>, i64 => i64 {
    start: MULTIPLIES.into(),
    lift: core::convert::identity,
    merge: |a: i64, b| if MULTIPLIES { a.wrapping_mul(b) } else { a.wrapping_add(b) },
    finish: core::convert::identity,
});

/// The largest [key](crate::fusion::Ordered). Inverted keys give the minimum.
pub(super) struct Largest<Key>(PhantomData<Key>);

scanner!([Key: Word + Pod + Ord] Largest<Key>, Key => Key {
    start: Key::zeroed(),
    lift: core::convert::identity,
    merge: Key::max,
    finish: core::convert::identity,
});
