//! The fragments that depend on the element type: its sort key, and a binary search by that key.
//!
//! A sort key is as wide as its element. Equal values have equal keys, so -0 has that of +0, and
//! every NaN has the largest.

use half::{bf16, f16};
use warpkit_std::paste::{Fragment, Ports, Word};
use warpkit_std::{GlobalPtr, fragment};

use crate::dtype::DType;
use crate::fusion::Ordered;

/// What sorting needs to know of an element type.
#[derive(Clone, Copy, Debug)]
pub struct Fragments {
    /// From an element's stored bits, gives its key.
    pub key: &'static Fragment,
    /// From the address and the length of a dense, ascending array, and a key, gives how many of
    /// its elements have a lower key.
    pub count_below: &'static Fragment,
    /// As `count_below`, but counts those with that key too.
    pub count_through: &'static Fragment,
}

/// The key of a 16-bit float, which takes fewer digits than that of the `f32` it is computed in.
#[inline]
fn half_key(bits: u16, infinity: u16) -> u32 {
    const SIGN: u32 = 1 << 15;
    let magnitude = u32::from(bits) & !SIGN;
    match u32::from(bits) & SIGN {
        _ if magnitude > infinity.into() => u16::MAX.into(),
        0 => SIGN + magnitude,
        _ => SIGN - magnitude,
    }
}

/// A binary search for the first element whose key does not satisfy `is_before` with the one sought.
/// Whatever the order of the elements, it reads only within the array.
///
/// # Safety
/// The ports name an array of `T` that nothing writes.
#[inline]
unsafe fn count<T: bytemuck::Pod, Key: Word>(
    ports: &mut Ports<'_>,
    key: impl Fn(T) -> Key,
    is_before: impl Fn(&Key, &Key) -> bool,
) {
    let (first, sought) = (ports.get::<GlobalPtr<T>>(0), ports.get(2));
    let (mut low, mut high) = (0, ports.get::<u64>(1));
    while low < high {
        let middle = (low + high) / 2;
        // SAFETY: `middle` is below the length, and the caller ensures that the array has that.
        let element = unsafe { first.offset(middle as i64).read() };
        (low, high) = match is_before(&key(element), &sought) {
            true => (middle + 1, high),
            false => (low, middle),
        };
    }
    ports.set(3, low);
}

macro_rules! keys {
    ($($variant:ident: |$x:ident: $stored:ty| $key:expr;)*) => {
        impl Fragments {
            /// Those for elements of `dtype`.
            pub fn of(dtype: DType) -> Self {
                match dtype {$(
                    DType::$variant => Self {
                        key: fragment!(concat!("sort_key_", stringify!($variant)), 5, |ports| {
                            let $x: $stored = ports.get(0);
                            ports.set(1, $key);
                        }),
                        count_below: keys!(@ "count_below_", lt, $variant, |$x: $stored| $key),
                        count_through: keys!(@ "count_through_", le, $variant, |$x: $stored| $key),
                    },
                )*}
            }
        }
    };
    (@ $prefix:literal, $is_before:ident, $variant:ident, $key:expr) => {
        fragment!(concat!($prefix, stringify!($variant)), 500, |ports| {
            // SAFETY: the host pastes this only with the address and length of such an array.
            unsafe { count(ports, $key, PartialOrd::$is_before) }
        })
    };
}

// Adding zero turns -0 into +0.
keys! {
    Mask: |x: u8| (x != 0).key();
    U8: |x: u8| x.key();
    U16: |x: u16| x.key();
    U32: |x: u32| x.key();
    I32: |x: i32| x.key();
    I64: |x: i64| x.key();
    F16: |x: u16| half_key(x, f16::INFINITY.to_bits());
    Bf16: |x: u16| half_key(x, bf16::INFINITY.to_bits());
    F32: |x: f32| (x + 0.0).ranked(0, u32::MAX);
    F64: |x: f64| (x + 0.0).ranked(0, u64::MAX);
}
