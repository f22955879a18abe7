//! Two factorizations of small symmetric matrices, on the host.
//!
//! A linear algebra crate would be most of a dependent's build for the sake of these. Every inner
//! loop here runs along a row, so that it is vectorized.

use ndarray::{Array2, Axis};

use super::not_converged;
use crate::error::Result;

/// The QR steps allowed for each eigenvalue, as in LAPACK. About two are needed.
const MOST_STEPS: usize = 30;

/// A square matrix as its rows.
type Rows = Vec<Vec<f64>>;

fn identity(side: usize) -> Rows {
    let row = |index| (0..side).map(|at| f64::from(at == index)).collect();
    (0..side).map(row).collect()
}

fn to_array(rows: &Rows) -> Array2<f64> {
    Array2::from_shape_fn([rows.len(); 2], |(row, column)| rows[row][column])
}

fn add_scaled(sum: &mut [f64], factor: f64, terms: &[f64]) {
    for (sum, term) in sum.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}

/// The sum of `rows` times their `weights`, from column `first` on.
fn combine(weights: &[f64], rows: &[Vec<f64>], first: usize) -> Vec<f64> {
    let mut sum = vec![0.0; rows[0].len() - first];
    for (&weight, row) in weights.iter().zip(rows) {
        add_scaled(&mut sum, weight, &row[first..]);
    }
    sum
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The lower triangle W for which `W gram W'` is the identity, once the diagonal of `gram` has grown
/// by `shift` of itself. `None` unless that is positive definite.
pub(super) fn inverse_cholesky(gram: Array2<f64>, shift: f64) -> Option<Array2<f64>> {
    let mut rows: Rows = gram.outer_iter().map(|row| row.to_vec()).collect();
    let mut inverse = identity(rows.len());
    for step in 0..rows.len() {
        let (above, below) = rows.split_at_mut(step + 1);
        let pivot_row = &above[step];
        let pivot = pivot_row[step] + shift * gram[[step, step]];
        if !(pivot > 0.0 && pivot.is_finite()) {
            return None;
        }
        let (done, later) = inverse.split_at_mut(step + 1);
        let weights = &mut done[step][..=step];
        for (offset, (row, inverse_row)) in below.iter_mut().zip(later).enumerate() {
            let diagonal = step + 1 + offset;
            let factor = -pivot_row[diagonal] / pivot;
            add_scaled(&mut row[diagonal..], factor, &pivot_row[diagonal..]);
            add_scaled(inverse_row, factor, weights);
        }
        weights
            .iter_mut()
            .for_each(|weight| *weight /= pivot.sqrt());
    }
    Some(to_array(&inverse))
}

/// The eigenvalues by falling magnitude, and their vectors as rows. Errors are a few roundings of
/// the largest. Rounding may have made `matrix` unsymmetric.
pub(super) fn eigenpairs(matrix: Array2<f64>) -> Result<(Vec<f64>, Array2<f64>)> {
    let row_sums = matrix.abs().sum_axis(Axis(1));
    if !row_sums.sum().is_finite() {
        return Err(not_converged("the subspace iteration"));
    }
    let norm = row_sums.fold(f64::MIN_POSITIVE, |largest, &sum| largest.max(sum));
    let scaled = (&matrix + &matrix.t()) / (2.0 * norm);
    let mut form = Tridiagonal::new(scaled.outer_iter().map(|row| row.to_vec()).collect());
    form.diagonalize()?;
    let mut pairs: Vec<_> = form.diagonal.into_iter().zip(form.basis).collect();
    pairs.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let scaled_back = pairs.into_iter().map(|(value, row)| (value * norm, row));
    let (values, vectors) = scaled_back.unzip();
    Ok((values, to_array(&vectors)))
}

/// A symmetric matrix of norm at most 1, in an orthonormal basis that makes it tridiagonal.
struct Tridiagonal {
    diagonal: Vec<f64>,
    /// Element `i` joins rows `i` and `i + 1`.
    beside: Vec<f64>,
    basis: Rows,
}

impl Tridiagonal {
    /// By Householder reflections.
    fn new(mut rows: Rows) -> Self {
        let side = rows.len();
        let (mut beside, mut basis) = (Vec::new(), identity(side));
        for next in 1..side {
            let mut normal = rows[next - 1][next..].to_vec();
            if dot(&normal[1..], &normal[1..]).sqrt() <= f64::EPSILON {
                beside.push(normal[0]);
                continue;
            }
            let length = dot(&normal, &normal).sqrt().copysign(normal[0]);
            beside.push(-length);
            normal[0] += length;
            // The reflection is `I - factor normal normal'`.
            let factor = (length * normal[0]).recip();

            let mut update = combine(&normal, &rows[next..], next);
            let along = factor / 2.0 * dot(&normal, &update);
            add_scaled(&mut update, -along, &normal);
            for (index, row) in rows[next..].iter_mut().enumerate() {
                add_scaled(&mut row[next..], -factor * normal[index], &update);
                add_scaled(&mut row[next..], -factor * update[index], &normal);
            }
            let reflected = combine(&normal, &basis[next..], 0);
            for (row, weight) in basis[next..].iter_mut().zip(&normal) {
                add_scaled(row, -factor * weight, &reflected);
            }
        }
        Self {
            diagonal: (0..side).map(|index| rows[index][index]).collect(),
            beside,
            basis,
        }
    }

    /// Leaves the eigenvalues on the diagonal, and their vectors in the basis.
    fn diagonalize(&mut self) -> Result<()> {
        let is_joined = |element: &f64| element.abs() > f64::EPSILON;
        for _ in 0..MOST_STEPS * self.diagonal.len() {
            let Some(last) = self.beside.iter().rposition(is_joined) else {
                return Ok(());
            };
            let gap = self.beside[..last].iter().rposition(|x| !is_joined(x));
            self.qr_step(gap.map_or(0, |gap| gap + 1), last + 1);
        }
        Err(not_converged("the QR iteration"))
    }

    /// One implicit QR step with Wilkinson's shift, on rows `first` to `last`.
    fn qr_step(&mut self, first: usize, last: usize) {
        let (diagonal, beside) = (&mut self.diagonal, &mut self.beside);
        let (half, corner) = (
            (diagonal[last - 1] - diagonal[last]) / 2.0,
            beside[last - 1],
        );
        let shift = diagonal[last] - corner * corner / (half + half.hypot(corner).copysign(half));
        let (mut kept, mut bulge) = (diagonal[first] - shift, beside[first]);
        for row in first..last {
            let length = kept.hypot(bulge);
            if length == 0.0 {
                // The bulge has underflowed, so the matrix is tridiagonal again.
                return;
            }
            let (cos, sin) = (kept / length, bulge / length);
            if row > first {
                beside[row - 1] = length;
            }
            let (rise, joint) = (diagonal[row + 1] - diagonal[row], beside[row]);
            let moved = sin * (sin * rise + 2.0 * cos * joint);
            diagonal[row] += moved;
            diagonal[row + 1] -= moved;
            kept = cos * sin * rise + (cos * cos - sin * sin) * joint;
            beside[row] = kept;
            if row + 1 < last {
                bulge = sin * beside[row + 1];
                beside[row + 1] *= cos;
            }
            let (upper, lower) = self.basis.split_at_mut(row + 1);
            for (a, b) in upper[row].iter_mut().zip(&mut lower[0]) {
                (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
            }
        }
    }
}
