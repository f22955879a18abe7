//! The fragments that take a digit from a key. Their ports are the key, the bits below the pass's
//! byte, the pivot's key, and the digit.

use warpkit_std::fragment;
use warpkit_std::paste::{Fragment, Ports};

use super::DIGITS;
use crate::sort::Bits;

/// What a pass takes as an element's digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digit {
    /// A byte of its key.
    Byte,
    /// The same if the higher bytes are the pivot's, and otherwise too large to be counted. The
    /// pivot's own byte is still zero. No scatter takes this one.
    ByteNearPivot,
    /// 0 if its key is below the pivot's, 1 if it is equal, and otherwise 2.
    SideOfPivot,
}

#[inline]
fn byte<W: Bits>(ports: &mut Ports<'_>) {
    let shifted = ports.get::<W>(0) >> ports.get(1);
    ports.set(3, shifted.to_word() as u32 % DIGITS);
}

#[inline]
fn byte_near_pivot<W: Bits>(ports: &mut Ports<'_>) {
    let difference = (ports.get::<W>(0) ^ ports.get(2)) >> ports.get(1);
    ports.set(3, difference.to_word().min(DIGITS.into()) as u32);
}

#[inline]
fn side_of_pivot<W: Bits>(ports: &mut Ports<'_>) {
    let [key, pivot] = [0, 2].map(|port| ports.get::<W>(port));
    ports.set(3, u32::from(key >= pivot) + u32::from(key > pivot));
}

impl Digit {
    /// The fragment for keys of 64 bits if `is_wide`, and otherwise of 32.
    pub fn fragment(self, is_wide: bool) -> &'static Fragment {
        macro_rules! of_width {
            ($function:ident) => {
                match is_wide {
                    true => fragment!(concat!(stringify!($function), "_u64"), 3, $function::<u64>),
                    false => fragment!(concat!(stringify!($function), "_u32"), 3, $function::<u32>),
                }
            };
        }
        match self {
            Self::Byte => of_width!(byte),
            Self::ByteNearPivot => of_width!(byte_near_pivot),
            Self::SideOfPivot => of_width!(side_of_pivot),
        }
    }
}
