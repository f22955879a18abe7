//! Colour to gray: a weighted sum of three channels.
//!
//! A pixel of three bytes suits no access width, but sixteen of them are three vectors in and one
//! out. So a thread owns one piece of the gray image, and reads all its pixels at once.
//!
//! The plan guarantees that the lines lie within both images, which do not overlap.

use bytemuck::Pod;
use warpkit_std::hint;
use warpkit_std::{Arch, Bounds};

use crate::elementwise::{Elementwise, THREADS};
use crate::number::Real;
use crate::piece::VECTOR_BYTES;

/// How the first three channels of a pixel are found and weighted.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Channels {
    /// The step between a pixel's channels.
    pub step: i64,
    /// The weights for `u8`, in units of 2^-32.
    pub fixed: [u32; 3],
    /// The weights for `f32`.
    pub float: [f32; 3],
}

/// The parameters of a conversion: the gray image, then the colour one.
pub type Gray = Elementwise<Channels, 2>;

trait Sample: Pod {
    fn mix(colour: [Self; 3], channels: &Channels) -> Self;
}

impl Sample for u8 {
    /// Adds a half, so that taking the high word rounds.
    #[inline]
    fn mix(colour: [u8; 3], channels: &Channels) -> u8 {
        let term = |i: usize| u64::from(colour[i]) * u64::from(channels.fixed[i]);
        (((1 << 31) + term(0) + term(1) + term(2)) >> 32) as u8
    }
}

impl Sample for f32 {
    #[inline]
    fn mix(colour: [f32; 3], channels: &Channels) -> f32 {
        let weights = channels.float;
        colour[2].fma(
            weights[2],
            colour[1].fma(weights[1], colour[0] * weights[0]),
        )
    }
}

/// Converts `V` pixels, which are `SAMPLES` samples with their alpha if they have any.
#[inline]
unsafe fn gray<T: Sample, const V: usize, const SAMPLES: usize>(p: &Gray) {
    let Some(piece) = p.piece::<V, false>() else {
        return;
    };
    let channels = SAMPLES / V;
    let first = p.arrays[1].cast::<T>().offset(piece.offsets[1]);
    let interleaved = piece.steps[1] == channels as i64 && p.detail.step == 1;

    let mut result = [T::zeroed(); V];
    if interleaved && piece.length == V && first.is_aligned_to(VECTOR_BYTES as u64) {
        // SAFETY: the piece's samples are dense and aligned.
        let samples: [T; SAMPLES] = unsafe { first.read_array() };
        hint::issue_loads();
        for i in 0..V {
            result[i] = T::mix([0, 1, 2].map(|c| samples[i * channels + c]), &p.detail);
        }
    } else {
        for i in 0..V {
            if i < piece.length {
                let pixel = first.offset(i as i64 * piece.steps[1]);
                // SAFETY: a channel of one of the piece's pixels.
                let colour = [0, 1, 2].map(|c| unsafe { pixel.offset(c * p.detail.step).read() });
                result[i] = T::mix(colour, &p.detail);
            }
        }
    }
    // SAFETY: this thread's own piece.
    unsafe { piece.write(0, p.arrays[0], result) }
}

const BOUNDS: Bounds = Bounds::threads(THREADS);

warpkit_std::module! {
    /// Colour to gray, by sample type and channel count.
    pub static GRAY: "gray", Arch::Sm75;
    GRAY_U8X3: Gray = gray::<u8, 16, 48>, BOUNDS;
    GRAY_U8X4: Gray = gray::<u8, 16, 64>, BOUNDS;
    GRAY_F32X3: Gray = gray::<f32, 4, 12>, BOUNDS;
    GRAY_F32X4: Gray = gray::<f32, 4, 16>, BOUNDS;
}
