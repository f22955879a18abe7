//! Products of a centred matrix, which is never held whole.

use std::ops::Range;

use ndarray::{Axis, s};

use super::{COLUMNS, ROWS};
use crate::array::{DeviceArray, DeviceRef};
use crate::element::{DType, Real};
use crate::error::Result;
use crate::ops::stats::Stats;
use crate::options::{MatmulOptions, Precision};

/// A matrix is cut into this many chunks, as far as their elements stay within the range below.
const CHUNKS: usize = 8;
const CHUNK_ELEMENTS: Range<usize> = 1 << 16..1 << 26;
/// The most terms that a Gram matrix sums in the data's own type, before `f64` takes over.
const LONGEST_SUM: usize = 1 << 15;
/// Chunks of a multiple of this many lines are aligned, and fill the tiles of a product.
const WHOLE_TILE: usize = 128;

/// The mean of each column, in two parts, since its rounding can be as large as the spread.
#[derive(Debug)]
pub(super) struct Centre<T: Real> {
    pub mean: DeviceArray<T>,
    /// What rounding added to `mean`, as one row.
    excess: DeviceArray<T>,
}

impl<T: Real> Centre<T> {
    /// From the statistics of the columns.
    pub fn new(stats: &Stats<T>) -> Result<Self> {
        // A z-score is taken from the mean before it was rounded.
        let mut excess = stats.normalize(&stats.mean().insert_axis(ROWS)?)?;
        excess.map_in_place(|score| score * stats.std())?;
        let mean = stats.mean().to_contiguous()?;
        Ok(Self { mean, excess })
    }

    /// The part of `x` in `range` along `axis`, centred and times `scale`.
    pub fn chunk(
        &self,
        x: &DeviceRef<T>,
        axis: Axis,
        range: Range<usize>,
        scale: f64,
    ) -> Result<DeviceArray<T>> {
        let mut ranges = [0..x.shape()[0], 0..x.shape()[1]];
        ranges[axis.index()] = range;
        let [rows, columns] = ranges;
        let part = x.slice(s![rows, columns.clone()])?;
        let mean = self.mean.slice(s![columns.clone()])?;
        let excess = self.excess.slice(s![0, columns])?;
        ((part.lazy() - mean + excess) * T::FROM_F64(scale)).eval()
    }

    /// The Gram matrix of `x`, centred and times `scale`, whose sums run along `axis`.
    pub fn gram(&self, x: &DeviceRef<T>, axis: Axis, scale: f64) -> Result<DeviceArray<f64>> {
        let side = x.shape()[1 - axis.index()];
        let mut gram = x.stream().zeros::<f64>(&[side, side])?;
        for range in chunks(x, axis, LONGEST_SUM) {
            let chunk = self.chunk(x, axis, range, scale)?;
            let lines = if axis == ROWS {
                chunk.t()
            } else {
                chunk.view()
            };
            let part = lines.matmul_with(&lines.t(), product_options::<T>())?;
            gram.map_in_place(|sum| sum + part.lazy().cast::<f64>())?;
        }
        Ok(gram)
    }

    /// The product of `weights` and `x`, centred and times `scale`.
    pub fn weighted_rows(
        &self,
        x: &DeviceRef<T>,
        weights: &DeviceRef<T>,
        scale: f64,
    ) -> Result<DeviceArray<T>> {
        let mut sums = x.stream().zeros::<T>(&[weights.shape()[0], x.shape()[1]])?;
        for range in chunks(x, COLUMNS, usize::MAX) {
            let chunk = self.chunk(x, COLUMNS, range.clone(), scale)?;
            let mut out = sums.slice_mut(s![.., range])?;
            weights.matmul_into(&chunk, &mut out, product_options::<T>())?;
        }
        Ok(sums)
    }
}

/// Cuts `axis` of the matrix `x` into ranges of at most `longest`.
pub(super) fn chunks<T: Real>(
    x: &DeviceRef<T>,
    axis: Axis,
    longest: usize,
) -> impl Iterator<Item = Range<usize>> + use<T> {
    let (length, across) = (x.shape()[axis.index()], x.shape()[1 - axis.index()]);
    let elements = (x.len() / CHUNKS).clamp(CHUNK_ELEMENTS.start, CHUNK_ELEMENTS.end);
    let step = match (elements / across).clamp(1, longest) {
        few @ ..WHOLE_TILE => few,
        many => many - many % WHOLE_TILE,
    };
    (0..length)
        .step_by(step)
        .map(move |start| start..length.min(start + step))
}

/// Lets `f32` use tensor cores, which keep its accuracy by emulation.
pub(super) fn product_options<T: Real>() -> MatmulOptions {
    if T::DTYPE == DType::F32 {
        MatmulOptions::new().precision(Precision::Emulated)
    } else {
        MatmulOptions::new()
    }
}
