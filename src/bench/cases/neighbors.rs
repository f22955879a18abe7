//! Nearest neighbours of clustered points, timed with the allocation of the results.

use anyhow::{Result, bail, ensure};
use ndarray::s;
use warpkit::{DeviceRef, Real};

use crate::bench::clusters::clustered;
use crate::bench::{Baseline, Bench, Contest};
use crate::number::Number;
use crate::reference::{self, check};

/// How many queries are checked, each by a pass over all points.
const CHECKED_QUERIES: usize = 8;

/// `shape` is queries, points and dimensions.
pub fn nearest<T: Real + Number>(bench: &Bench, shape: &[usize], k: usize) -> Result<Contest> {
    let &[count, point_count, dimensions] = shape else {
        bail!("the shape is queries x points x dimensions");
    };
    let points = clustered::<T>(bench.device(), [point_count, dimensions], 1)?;
    let queries = clustered::<T>(bench.device(), [count, dimensions], 2)?;

    let (distances, indices) = points.nearest(&queries, k)?;
    let wide = |values: &DeviceRef<T>| values.cast::<f64>()?.to_vec();
    let all = wide(&points)?;
    for row in (0..count).rev().step_by(count.div_ceil(CHECKED_QUERIES)) {
        let wanted = reference::nearest(&all, &wide(&queries.slice(s![row, ..])?)?, k);
        let got = wide(&distances.slice(s![row, ..])?)?;
        let got = got.into_iter().zip(indices.slice(s![row, ..])?.to_vec()?);
        for ((distance, index), wanted) in got.zip(wanted) {
            ensure!(
                index == wanted.1 as i64,
                "query {row} found point {index}, not {}",
                wanted.1
            );
            check(
                row,
                distance,
                wanted.0,
                (T::ROUNDING + dimensions as f64 * f64::EPSILON) * wanted.0,
            )?;
        }
    }
    let ours = move || Ok(points.nearest(&queries, k).map(drop)?);
    Ok(Contest::on_device(ours, Baseline::TimeOnly))
}
