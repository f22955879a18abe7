//! Orthonormal rows by shifted Cholesky QR (Fukaya and others, arXiv 1809.11085).

use ndarray::{Array2, ArrayRef2};

use super::{not_converged, small};
use crate::array::{DeviceArray, DeviceRef};
use crate::error::Result;
use crate::options::MatmulOptions;

/// Each pass divides the condition number by about 1e5, so this is enough for any.
const MOST_PASSES: usize = 12;

/// Makes `rows` orthonormal, and orthogonal to the orthonormal rows of `others`. As in
/// Gram-Schmidt, a row changes only by those before it.
pub(super) fn orthonormalize(
    mut rows: DeviceArray<f64>,
    others: Option<&DeviceRef<f64>>,
) -> Result<DeviceArray<f64>> {
    // More than the rounding of the Gram matrix, which is therefore positive definite with it.
    let [count, length] = [0, 1].map(|axis| rows.shape()[axis] as f64);
    let safe_shift = count * length.sqrt() * f64::EPSILON;
    for _ in 0..MOST_PASSES {
        if let Some(others) = others {
            let subtract = MatmulOptions::new().alpha(-1.0).beta(1.0);
            let overlaps = rows.matmul(&others.t())?;
            overlaps.matmul_into(others, &mut rows, subtract)?;
        }
        let gram: Array2<f64> = rows.matmul(&rows.t())?.download()?;
        let is_last = is_near_identity(&gram);
        let shift = if is_last { 0.0 } else { safe_shift };
        let Some(weights) = small::inverse_cholesky(gram, shift) else {
            break;
        };
        rows = rows.stream().upload(&weights)?.matmul(&rows)?;
        if is_last {
            return Ok(rows);
        }
    }
    Err(not_converged("the orthogonalization"))
}

/// Whether the condition number is below 3, by Gershgorin's circles, so that one pass is exact.
fn is_near_identity(gram: &ArrayRef2<f64>) -> bool {
    gram.outer_iter().enumerate().all(|(index, row)| {
        let diagonal = row[index];
        let radius = row.iter().map(|x| x.abs()).sum::<f64>() - diagonal;
        (diagonal - 1.0).abs() + radius < 0.5
    })
}
