//! Colour images to gray.

use warpkit_kernels::gray::{self as kernels, Channels};
use warpkit_kernels::piece::VECTOR_BYTES;

use super::expect_output;
use super::piecewise::{Operand, Piecewise};
use crate::array::RawView;
use crate::array::layout::Layout;
use crate::error::during;
use crate::{DType, DeviceArray, DeviceRef, Element, Error, ErrorKind, Result};

/// The type of an image's samples: `u8` or `f32`.
pub trait Pixel: Element {}
impl Pixel for u8 {}
impl Pixel for f32 {}

/// Whose gray to match. For `u8` each gives the same bits as its namesake, on every colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GrayWeights {
    /// `cvtColor`: `(9798 R + 19235 G + 3735 B + 16384) >> 15`.
    #[default]
    OpenCv,
    /// `convert("L")`: `(19595 R + 38470 G + 7471 B + 32768) >> 16`.
    Pillow,
    /// `rgb2gray`: `0.298936021293775 R + 0.587043074451121 G + 0.114020904255103 B`, rounded.
    Matlab,
}

impl GrayWeights {
    /// For red, green and blue: in units of 2^-32, and as floats.
    fn values(self) -> ([u32; 3], [f32; 3]) {
        const REC_601: [f32; 3] = [0.299, 0.587, 0.114];
        const MATLAB: [f64; 3] = [0.298936021293775, 0.587043074451121, 0.114020904255103];
        match self {
            Self::OpenCv => ([9798, 19235, 3735].map(|weight| weight << 17), REC_601),
            Self::Pillow => ([19595, 38470, 7471].map(|weight| weight << 16), REC_601),
            Self::Matlab => (
                MATLAB.map(|weight| (weight * 2f64.powi(32)).round() as u32),
                MATLAB.map(|weight| weight as f32),
            ),
        }
    }
}

/// The order of a pixel's first three channels. A fourth is alpha, and is ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChannelOrder {
    /// Red, green, blue.
    #[default]
    Rgb,
    /// Blue, green, red, as OpenCV loads images.
    Bgr,
}

/// Options of [`rgb_to_gray_with`](DeviceRef::rgb_to_gray_with).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct GrayOptions {
    weights: GrayWeights,
    order: ChannelOrder,
}

impl GrayOptions {
    /// OpenCV's weights, and red first.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whose gray to match.
    pub fn weights(mut self, weights: GrayWeights) -> Self {
        self.weights = weights;
        self
    }

    /// Sets the order of the channels.
    pub fn order(mut self, order: ChannelOrder) -> Self {
        self.order = order;
        self
    }
}

/// The shape without its channels, and their number.
fn split_channels(shape: &[usize]) -> Result<(&[usize], usize)> {
    match shape {
        [pixels @ .., channels @ (3 | 4)] => Ok((pixels, *channels)),
        _ => Err(Error::unnamed(
            ErrorKind::Shape,
            format!("the last axis must hold 3 or 4 channels, but the shape is {shape:?}"),
        )),
    }
}

fn gray(op: &'static str, colour: &RawView, output: &RawView, options: GrayOptions) -> Result<()> {
    let (shape, channels) = split_channels(colour.shape())?;
    expect_output(output, shape)?;
    let (strides, step) = (
        &colour.strides()[..shape.len()],
        colour.strides()[shape.len()],
    );
    let pixels = colour.with_layout(Layout {
        offset: colour.layout().offset,
        ..Layout::strided(shape, strides)
    });

    let (mut fixed, mut float) = options.weights.values();
    if options.order == ChannelOrder::Bgr {
        fixed.reverse();
        float.reverse();
    }
    let kernel = match (colour.dtype(), channels) {
        (DType::U8, 3) => &kernels::GRAY_U8X3,
        (DType::U8, _) => &kernels::GRAY_U8X4,
        (_, 3) => &kernels::GRAY_F32X3,
        _ => &kernels::GRAY_F32X4,
    };
    let launch = Piecewise {
        operands: [output, &pixels].map(Operand::Array),
        detail: Channels {
            step: step as i64,
            fixed,
            float,
        },
        width: VECTOR_BYTES / output.dtype().size(),
    };
    // SAFETY: the kernel is for this type and channel count, and the borrows keep the images apart.
    unsafe { launch.run(op, colour.stream(), |_| kernel) }
}

/// # Colour to gray
impl<T: Pixel> DeviceRef<T> {
    /// The gray of each pixel, as OpenCV gives it. The last axis holds red, green, blue and perhaps
    /// alpha; the others, such as batch, height and width, are kept. `f32` is not rounded.
    ///
    /// # Errors
    /// If the last axis does not have 3 or 4 channels.
    ///
    /// ```
    /// # use warpkit::ndarray::array;
    /// let image = warpkit::Device::auto()?.upload(&array![[[255u8, 0, 0], [9, 9, 9]]])?;
    /// assert_eq!(image.rgb_to_gray()?.to_vec()?, [76, 9]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn rgb_to_gray(&self) -> Result<DeviceArray<T>> {
        self.rgb_to_gray_with(GrayOptions::new())
    }

    /// [`rgb_to_gray`](Self::rgb_to_gray) with other weights or another channel order.
    ///
    /// ```
    /// use warpkit::{ChannelOrder, Device, GrayOptions, GrayWeights};
    ///
    /// let pixel = Device::auto()?.upload_slice(&[249u8, 7, 0])?;
    /// let options = GrayOptions::new().weights(GrayWeights::Matlab).order(ChannelOrder::Bgr);
    /// assert_eq!(pixel.rgb_to_gray_with(options)?.item()?, 33);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn rgb_to_gray_with(&self, options: GrayOptions) -> Result<DeviceArray<T>> {
        let op = "rgb_to_gray";
        let (shape, _) = during(op, || split_channels(self.shape()))?;
        self.result(op, shape, |out| gray(op, self.raw(), out, options))
    }

    /// [`rgb_to_gray_with`](Self::rgb_to_gray_with) into `out`, which has the result's shape.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let (white, mut gray) = (device.full(&[2, 3], 255u8)?, device.zeros(&[2])?);
    /// white.rgb_to_gray_into(&mut gray, warpkit::GrayOptions::new())?;
    /// assert_eq!(gray.to_vec()?, [255, 255]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn rgb_to_gray_into(&self, out: &mut DeviceRef<T>, options: GrayOptions) -> Result<()> {
        let op = "rgb_to_gray_into";
        during(op, || gray(op, self.raw(), out.raw(), options))
    }
}
