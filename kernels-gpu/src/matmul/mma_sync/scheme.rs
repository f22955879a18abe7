//! For each element type: the instruction that multiplies it, and the shape of a block's work.

use half::{bf16, f16};
use warpkit_std::Bounds;
use warpkit_std::tensor::{convert, mma};

use super::stage::{Fragment, GROUP_LINES, ROW_BYTES, Word};
use super::{GATHERING_COLUMNS, LEAST_STAGES, THREADS};
use crate::matmul::B;
use crate::number::Float;

/// The shape of a block's work.
#[derive(Clone, Copy)]
pub struct Shape {
    /// A warp's groups of A's rows and of B's columns.
    pub groups: [usize; 2],
    /// The blocks that share a multiprocessor, where its shared memory allows.
    pub blocks_per_sm: u32,
}

impl Shape {
    /// The lines of `operand` in a warp's part of the tile.
    pub const fn warp_lines(self, operand: usize) -> u32 {
        self.groups[operand] as u32 * GROUP_LINES
    }

    /// The lines of `operand` in the tile: its rows for A, and its columns for B.
    pub const fn tile_lines(self, operand: usize) -> u32 {
        2 * self.warp_lines(operand)
    }

    pub const fn bounds(self) -> Bounds {
        Bounds::threads(THREADS)
            .min_blocks(self.blocks_per_sm)
            .shared_bytes(LEAST_STAGES * self.stage_bytes())
    }
}

/// A lane's four accumulators of a 16 by 8 tile: two columns, in a row and in the row 8 below.
pub type MmaAccumulators<W> = [W; 4];

/// How one type is multiplied.
pub trait Scheme {
    /// The type of the operands in memory.
    type Stored: Float;
    /// The type of C, unless it is wide.
    type Output: Float;
    type Word: Word;
    const SHAPE: Shape;
    /// Whether the operands are split for emulation.
    const SPLIT: bool;
    /// Whether an operand can be gathered.
    const GATHERS: bool = !Self::SPLIT && Self::SHAPE.tile_lines(B) == GATHERING_COLUMNS;
    /// Whether an operand can be other than K-major. `ldmatrix` transposes only 16-bit values.
    const TRANSPOSES: bool = !Self::SPLIT && size_of::<Self::Stored>() != 4;
    /// The values of K in a stage.
    const DEPTH: u32 =
        ROW_BYTES / if Self::SPLIT { 2 } else { 1 } / size_of::<Self::Stored>() as u32;

    /// Adds the product of one slice of 16 rows `a` and of 8 columns `b`.
    ///
    /// # Safety
    /// All lanes of the warp make this call together.
    unsafe fn multiply(
        acc: MmaAccumulators<Wide<Self>>,
        a: [Fragment<Self::Word>; 2],
        b: Fragment<Self::Word>,
    ) -> MmaAccumulators<Wide<Self>>;
}

pub type Wide<S> = <<S as Scheme>::Output as Float>::Wide;

macro_rules! schemes {
    ($($name:ident { stored: $stored:ty, output: $output:ty, word: $word:ty, split: $split:literal }
        $multiply:expr;)*) => {$(
        /// With the rows and columns of a block's tile, and the blocks that share a multiprocessor.
        pub struct $name<const ROWS: u32, const COLUMNS: u32, const BLOCKS: u32>;
        impl<const ROWS: u32, const COLUMNS: u32, const BLOCKS: u32> Scheme for $name<ROWS, COLUMNS, BLOCKS> {
            type Stored = $stored;
            type Output = $output;
            type Word = $word;
            const SHAPE: Shape = Shape {
                groups: [(ROWS / 2 / GROUP_LINES) as usize, (COLUMNS / 2 / GROUP_LINES) as usize],
                blocks_per_sm: BLOCKS,
            };
            const SPLIT: bool = $split;
            #[inline]
            unsafe fn multiply(acc: MmaAccumulators<Wide<Self>>, [upper, lower]: [Fragment<$word>; 2], b: Fragment<$word>) -> MmaAccumulators<Wide<Self>> {
                // SAFETY: the caller ensures that the whole warp is here.
                unsafe { $multiply(acc, [upper[0], lower[0], upper[1], lower[1]], b) }
            }
        }
    )*};
}

schemes! {
    F16 { stored: f16, output: f16, word: u32, split: false }
    mma::m16n8k16_f16;

    Bf16 { stored: bf16, output: bf16, word: u32, split: false }
    mma::m16n8k16_bf16;

    Emulated { stored: f16, output: f32, word: u32, split: true }
    mma::m16n8k16_f16;

    Tf32 { stored: f32, output: f32, word: u32, split: false }
    |acc, a: [u32; 4], b: [u32; 2]| {
        let round = |bits| convert::f32_to_tf32(f32::from_bits(bits));
        mma::m16n8k8_tf32(acc, a.map(round), b.map(round))
    };

    F64Hopper { stored: f64, output: f64, word: f64, split: false }
    mma::m16n8k8_f64;

    F64Ampere { stored: f64, output: f64, word: f64, split: false }
    |acc: MmaAccumulators<f64>, a: [f64; 4], b: [f64; 2]| {
        let [upper, lower] = [0, 1].map(|half| {
            let acc = mma::m8n8k4_f64([acc[2 * half], acc[2 * half + 1]], a[half], b[0]);
            mma::m8n8k4_f64(acc, a[2 + half], b[1])
        });
        [upper[0], upper[1], lower[0], lower[1]]
    };
}
