//! Tensor maps: how Hopper's copy engine (TMA) sees a batch of matrices.

/// What the copy engine takes an element to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[non_exhaustive]
pub enum MapElement {
    /// Two bytes, copied as they are.
    Bits16,
    /// Four bytes, copied as they are.
    Bits32,
    /// An `f32` that a load rounds to tf32.
    Tf32,
}

impl MapElement {
    /// The bytes in one element.
    pub const fn size(self) -> u32 {
        match self {
            Self::Bits16 => 2,
            Self::Bits32 | Self::Tf32 => 4,
        }
    }
}

/// What a [`TensorMap`] is encoded from. Tiles have 128-byte rows and the 128-byte swizzle; beyond
/// the extents, loads give zeros and stores do nothing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TensorMapSpec {
    /// The first element, aligned to 16 bytes.
    pub address: u64,
    /// The element type.
    pub element: MapElement,
    /// Columns, rows and matrices.
    pub extents: [u64; 3],
    /// Bytes between rows and between matrices, multiples of 16.
    pub strides: [u64; 2],
    /// Columns and rows of the tile that one copy moves.
    pub tile: [u32; 2],
}

impl TensorMapSpec {
    /// The map in the simulator's encoding, which is the spec itself.
    pub fn simulated(&self) -> TensorMap {
        let mut map = TensorMap([0; 16]);
        // SAFETY: the map is larger than the spec and as aligned; the fields leave no padding
        // but the four bytes after `element`, which are written again below.
        unsafe {
            let spec = map.0.as_mut_ptr().cast::<Self>();
            spec.write(*self);
            spec.cast::<u32>().add(3).write(0);
        }
        map
    }
}

/// An encoded [`TensorMapSpec`], to be passed by value in a kernel's parameters.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TensorMap(pub [u64; 16]);
