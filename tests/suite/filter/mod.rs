//! What the filters' tests share. A result is within a rounding for each tap, of the sum of its terms'
//! magnitudes.

mod full;
mod separable;

use anyhow::Result;
use fastrand::Rng;
use warpkit::{Border, DType, FilterKernel, FilterOptions, Filterable};
use warpkit_workspace::number::{Number, normal};
use warpkit_workspace::reference::filtered;

use crate::support::*;

const BORDERS: [Border; 5] = [
    Border::Zero,
    Border::Replicate,
    Border::Reflect,
    Border::Mirror,
    Border::Wrap,
];

/// A type that the tests can filter.
trait Image: Filterable<Tap: Number> + Number {}
impl<T: Filterable<Tap: Number> + Number> Image for T {}

/// Checks an input and an output, taps of so many rows and columns, and a kernel.
type Check = fn([Layout; 2], Axes, [usize; 2], FilterKernel, &mut Rng) -> Result<()>;

#[derive(Clone, Copy, PartialEq)]
enum Axes {
    Planes,
    ChannelsLast,
}

impl Axes {
    fn options(self) -> FilterOptions {
        FilterOptions::new().channels_last(self == Self::ChannelsLast)
    }

    /// Calls `filter` with the plane of `values` that holds element `index`, that plane's rows and
    /// columns, and the element's place in it.
    fn around<R>(
        self,
        (shape, values): (&[usize], &[f64]),
        index: usize,
        filter: impl Fn(&dyn Fn(usize, usize) -> f64, [usize; 2], [usize; 2]) -> R,
    ) -> R {
        let (height, width, channels) = match (self, shape) {
            (Self::Planes, &[.., height, width]) => (height, width, 1),
            (Self::ChannelsLast, &[.., height, width, channels]) => (height, width, channels),
            _ => panic!("{shape:?} has too few axes"),
        };
        let first = index - index % (height * width * channels) + index % channels;
        let pixel = |y, x| values[first + (y * width + x) * channels];
        let place = [index / channels / width % height, index / channels % width];
        filter(&pixel, [height, width], place)
    }
}

/// Random pixels, a few of them not finite.
fn random_image<T: Image>(layout: Layout, rng: &mut Rng) -> Result<Placed<T>> {
    Placed::input(device(), layout, &mut |_| match rng.u16(..5_000) {
        _ if T::DTYPE == DType::U8 => rng.u8(..).into(),
        0 => f64::INFINITY,
        1 => f64::NAN,
        _ => 100.0 * normal(rng),
    })
}

/// One of `count` taps whose sum is near 1.
fn random_tap<F: Number>(count: usize, rng: &mut Rng) -> F {
    F::narrow((1.0 + normal(rng)) / count as f64)
}

/// As [`filtered`], but a sum that is not finite gives a byte too.
fn wanted<U: Image>((sum, magnitude): (f64, f64), taps: usize) -> (f64, f64) {
    match U::DTYPE {
        DType::U8 if !sum.is_finite() => ((sum as u8).into(), 0.0),
        _ => filtered::<U>((sum, magnitude), taps),
    }
}

/// An input and an output of a random shape, half of those with channels dense.
fn random_layouts(rng: &mut Rng) -> ([Layout; 2], Axes) {
    let batch = pick(rng, &[&[][..], &[], &[2], &[2, 3]]);
    let channels = pick(
        rng,
        &[&[][..], &[], &[], &[], &[1], &[2], &[3], &[3], &[4], &[9]],
    );
    let room = scaled(3_000, 20_000) / (1 + batch.len() + channels.len());
    let shape = [batch, &random_shape(rng, 2, room), channels].concat();
    let layouts = if !channels.is_empty() && rng.bool() {
        [0, 0].map(|offset| Layout::row_major(&shape, offset))
    } else {
        [
            Layout::random_input(rng, &shape),
            Layout::random(rng, &shape),
        ]
    };
    let axes = if channels.is_empty() {
        Axes::Planes
    } else {
        Axes::ChannelsLast
    };
    (layouts, axes)
}
