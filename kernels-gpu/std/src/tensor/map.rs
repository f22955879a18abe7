//! Tensor maps: how TMA sees a batch of matrices.

/// What TMA takes an element to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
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
pub struct TensorMapSpec {
    /// The first element, aligned to 16 bytes.
    pub address: u64,
    /// The element type.
    pub element: MapElement,
    /// Columns, rows and matrices.
    pub extents: [u64; 3],
    /// Bytes between rows and between matrices: multiples of 16, below 2^40. Each covers all of the
    /// axis before it, and the second is a multiple of the first.
    pub strides: [u64; 2],
    /// Columns and rows of the tile that one copy moves.
    pub tile: [u32; 2],
}

impl TensorMapSpec {
    /// The most rows that one copy can move.
    pub const MOST_ROWS: u32 = 256;

    /// The map in the simulator's encoding, which lists the fields.
    pub fn simulated(&self) -> TensorMap {
        let mut words = [0; 16];
        words[..2].copy_from_slice(&[self.address, self.element as u64]);
        words[2..5].copy_from_slice(&self.extents);
        words[5..7].copy_from_slice(&self.strides);
        words[7..9].copy_from_slice(&self.tile.map(u64::from));
        TensorMap(words)
    }

    #[cfg(not(target_arch = "nvptx64"))]
    pub(super) fn from_simulated(TensorMap(words): &TensorMap) -> Self {
        Self {
            address: words[0],
            element: [MapElement::Bits16, MapElement::Bits32, MapElement::Tf32][words[1] as usize],
            extents: [words[2], words[3], words[4]],
            strides: [words[5], words[6]],
            tile: [words[7] as u32, words[8] as u32],
        }
    }
}

/// An encoded [`TensorMapSpec`], to be passed by value in a kernel's parameters.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TensorMap(pub [u64; 16]);
