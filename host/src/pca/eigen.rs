//! The leading eigenpairs of a Gram matrix, by Chebyshev-filtered subspace iteration.
//!
//! A round amplifies the leading part of a block of vectors, makes the block orthonormal, and takes
//! the best pairs in its span (Rayleigh-Ritz). Pairs whose residuals are small enough are locked
//! and projected out of the matrix, so the next filter can be sharp enough for a flat remainder.
//! Vectors are rows. The host sees only matrices whose side is the block's.
//!
//! Rounding can leave small negative eigenvalues. So pairs are ranked by magnitude, and filters
//! are even.

use ndarray::{Array2, Ix2, s};

use super::orthonormal::orthonormalize;
use super::{COLUMNS, ROWS, not_converged, small};
use crate::array::{DeviceArray, DeviceRef};
use crate::error::Result;
use crate::options::MatmulOptions;

/// The largest residual of a locked pair, over the largest eigenvalue.
const TOLERANCE: f64 = 1e-13;
/// The most that a filter amplifies one direction over another. Past 1e16, the weaker is lost.
const GROWTH: f64 = 1e12;
/// A block has half as many vectors again as are wanted, or this many more, in multiples of this.
const SPARE_VECTORS: usize = 16;
/// A filter of up to this degree never squares the matrix.
const CHEAP_DEGREE: usize = 32;
/// Spectra of every kind that was tried take fewer than 20.
const MOST_ROUNDS: usize = 100;

/// The `count` largest eigenvalues, in falling order and none negative, and their vectors.
pub(super) fn leading(
    matrix: DeviceArray<f64>,
    count: usize,
) -> Result<(Vec<f64>, DeviceArray<f64>)> {
    let stream = matrix.stream().clone();
    let block = (count + SPARE_VECTORS.max(count / 2)).next_multiple_of(SPARE_VECTORS);
    let (values, vectors) = if matrix.shape()[0] <= 2 * block {
        let (values, vectors) = small::eigenpairs(matrix.download()?)?;
        let wanted = stream.upload(&vectors.slice(s![..count, ..]))?;
        (values, wanted)
    } else {
        iterate(matrix, count, block)?
    };
    let mut order: Vec<_> = (0..count as i64).collect();
    let value = |&index: &i64| values[index as usize].max(0.0);
    order.sort_by(|a, b| value(b).total_cmp(&value(a)));
    let vectors = vectors.select(ROWS, &*stream.upload_slice(&order)?)?;
    Ok((order.iter().map(value).collect(), vectors))
}

fn iterate(
    mut matrix: DeviceArray<f64>,
    count: usize,
    block: usize,
) -> Result<(Vec<f64>, DeviceArray<f64>)> {
    let (stream, side) = (matrix.stream().clone(), matrix.shape()[0]);
    let (mut values, mut locked) = (Vec::new(), stream.zeros::<f64>(&[count, side])?);
    let mut basis = stream.random_normal::<f64>(&[block, side], 0)?;
    for _ in 0..MOST_ROUNDS {
        let (done, mut free) = locked.split_at_mut(ROWS, values.len())?;
        let done = (!done.is_empty()).then_some(&*done);
        let ritz = Ritz::new(&matrix, &orthonormalize(basis, done)?)?;

        let largest: f64 = *values.first().unwrap_or(&ritz.values[0]);
        let wanted = count - values.len();
        let has_converged = |&&norm: &&f64| norm <= TOLERANCE * largest.abs();
        let found = ritz.norms[..wanted]
            .iter()
            .take_while(has_converged)
            .count();
        let (converged, rest) = ritz.vectors.split_at(ROWS, found)?;
        converged.copy_into(&mut free.slice_mut(s![..found, ..])?)?;
        values.extend_from_slice(&ritz.values[..found]);
        if found == wanted {
            return Ok((values, locked));
        }
        if found > 0 {
            ritz.deflate(&mut matrix, found)?;
        }
        let filter = Filter::new(
            &ritz.values[found..],
            &ritz.norms[found..],
            wanted - found,
            side,
        );
        basis = filter.apply(&matrix, &rest)?;
    }
    Err(not_converged("the subspace iteration"))
}

/// The best approximate eigenpairs in a subspace, by falling magnitude.
struct Ritz {
    values: Vec<f64>,
    vectors: DeviceArray<f64>,
    /// Each vector times the matrix.
    images: DeviceArray<f64>,
    /// Each image, less its vector times its value.
    residuals: DeviceArray<f64>,
    /// The length of each residual.
    norms: Vec<f64>,
}

impl Ritz {
    /// `basis` is orthonormal.
    fn new(matrix: &DeviceRef<f64>, basis: &DeviceRef<f64>) -> Result<Self> {
        let images = basis.matmul(matrix)?;
        let projected: Array2<f64> = images.matmul(&basis.t())?.download::<Ix2>()?;
        let (values, rotation) = small::eigenpairs(projected)?;
        let rotation = matrix.stream().upload(&rotation)?;
        let factors = matrix.stream().upload_slice(&values)?;
        let (vectors, images) = (rotation.matmul(basis)?, rotation.matmul(&images)?);
        let residuals = (images.lazy() - vectors.lazy() * factors.insert_axis(COLUMNS)?).eval()?;
        Ok(Self {
            norms: residuals.norm_l2_axis(COLUMNS)?.to_vec()?,
            values,
            vectors,
            images,
            residuals,
        })
    }

    /// Projects the first `count` vectors out of both sides of `matrix`.
    fn deflate(&self, matrix: &mut DeviceRef<f64>, count: usize) -> Result<()> {
        let (first, subtract) = (s![..count, ..], MatmulOptions::new().alpha(-1.0).beta(1.0));
        let (vectors, residuals) = (self.vectors.slice(first)?, self.residuals.slice(first)?);
        let images = self.images.slice(first)?;
        vectors.t().matmul_into(&images, matrix, subtract)?;
        residuals.t().matmul_into(&vectors, matrix, subtract)
    }
}

/// A Chebyshev polynomial of a power of `matrix / cut`. It stays within 1 for eigenvalues of
/// magnitude up to `cut`, and rises steeply beyond.
struct Filter {
    cut: f64,
    squarings: u32,
    degree: usize,
}

impl Filter {
    /// For Ritz pairs with these `values` and residual `norms`, the first `wanted` of which matter.
    fn new(values: &[f64], norms: &[f64], wanted: usize, side: usize) -> Self {
        // An image's length is a magnitude even for a vector that mixes eigenvalues of both signs.
        let length = |index: usize| values[index].hypot(norms[index]);
        let by_length = |&a: &usize, &b: &usize| length(a).total_cmp(&length(b));
        let longest = (0..values.len()).max_by(by_length).unwrap_or(0);
        let shortest = (0..values.len()).min_by(by_length).unwrap_or(0);
        let top = length(longest) + 2.0 * norms[longest];
        // Where equal eigenvalues fill the whole block, its last gives no gap below the wanted ones.
        let cut = length(shortest).min(length(wanted - 1) - norms[wanted - 1] / 2.0);
        // Even the least degree, 2, must keep within the growth.
        let cut = cut.max(top / (GROWTH / 2.0).sqrt());

        // A squaring costs `side / 2` products with a vector, and divides the degree by root 2.
        let worthwhile = CHEAP_DEGREE.max(2 * side / values.len());
        let (mut ratio, mut squarings) = ((top / cut).max(1.0 + TOLERANCE), 0);
        let degree = |ratio: f64| (GROWTH.acosh() / ratio.acosh()) as usize;
        while degree(ratio) > worthwhile {
            (ratio, squarings) = (ratio * ratio, squarings + 1);
        }
        Self {
            cut,
            squarings,
            degree: (degree(ratio) / 2).max(1) * 2,
        }
    }

    fn apply(&self, matrix: &DeviceRef<f64>, vectors: &DeviceRef<f64>) -> Result<DeviceArray<f64>> {
        let times = |factor: f64| MatmulOptions::new().alpha(factor);
        let (mut power, mut factor) = (None::<DeviceArray<f64>>, self.cut.recip());
        for _ in 0..self.squarings {
            let root = power.as_deref().unwrap_or(matrix);
            power = Some(root.matmul_with(&root.t(), times(factor * factor))?);
            factor = 1.0;
        }
        let power = power.as_deref().unwrap_or(matrix);
        let mut before = vectors.to_contiguous()?;
        let mut latest = vectors.matmul_with(power, times(factor))?;
        for _ in 1..self.degree {
            latest.matmul_into(power, &mut before, times(2.0 * factor).beta(-1.0))?;
            std::mem::swap(&mut before, &mut latest);
        }
        Ok(latest)
    }
}
