//! Counts of cells in known clusters, made on the device.

use anyhow::{Result, ensure};
use ndarray::{Array1, Axis, s};
use warpkit::{CsrMatrix, Device, DeviceArray, DeviceRef};

/// How many hidden factors decide a cell's counts.
const FACTORS: usize = 64;
/// The spread of the cells of a cluster, where that of the clusters' centres is 1.
const SPREAD: f32 = 0.4;
/// The part of a cell's choice of genes that no factor explains.
const NOISE: f32 = 0.3;
/// As many neighbours of each cell as are checked, which even a small cluster has room for.
const CHECKED_NEIGHBORS: usize = 15;
/// The least share of them that must be in the cell's cluster.
const LEAST_SHARE: f64 = 0.95;

/// The cluster that each cell was planted in.
pub struct Clusters(pub DeviceArray<i32>);

/// Counts of `cells` by `genes` with `entries` in each row, in clusters that are in random order.
///
/// The genes are cut into `entries` runs, and a cell has a count in one gene of each. Which gene
/// and how large a count follow from the cell's factors, whose variances decay.
pub fn planted(
    device: &Device,
    [cells, genes, entries]: [usize; 3],
    clusters: usize,
) -> Result<(CsrMatrix<f32>, Clusters)> {
    ensure!(
        (1..=genes).contains(&entries) && i32::try_from(genes).is_ok(),
        "a row of {genes} genes cannot have {entries} entries"
    );
    let draws = device.random_uniform::<f64>(&[cells], 1)?;
    let labels = draws.map(|draw| (draw * clusters as f64).cast::<i32>())?;
    let variances = Array1::from_shape_fn(FACTORS, |factor| 1.0 / (4 + factor) as f32);
    let scales = device.upload(&(&variances / variances.sum()).sqrt())?;
    let centres = device.random_normal::<f32>(&[clusters, FACTORS], 2)?;
    let mut factors = centres.select(Axis(0), &labels)?;
    let offsets = device.random_normal::<f32>(&[cells, FACTORS], 3)?;
    factors.map_in_place(|centre| (centre + offsets.lazy() * SPREAD) * &scales)?;
    let mix = |seed| factors.matmul(&*device.random_normal(&[FACTORS, entries], seed)?);

    let indices = {
        let edges = Vec::from_iter((0..=entries).map(|run| (run * genes / entries) as i32));
        let edges = device.upload_slice(&edges)?;
        let (starts, ends) = (edges.slice(s![..-1])?, edges.slice(s![1..])?);
        let (leaning, noise) = (mix(4)?, device.random_normal::<f32>(&[cells, entries], 5)?);
        let share = ((leaning.lazy() + noise.lazy() * NOISE) * 1.5).sigmoid();
        let step = (share * (ends.lazy() - &starts).cast::<f32>()).cast::<i32>();
        (step + &starts).minimum(ends.lazy() - 1).eval()?
    };
    // Geometric counts from 1 up, at a rate that is log-normal.
    let (mut values, draws) = (mix(6)?, device.random_uniform::<f32>(&[cells, entries], 7)?);
    values.map_in_place(|x| 1.0 + ((x * 0.5).exp() * -(-draws.lazy()).ln_1p()).floor())?;

    let len = cells * entries;
    let counts = CsrMatrix::from_parts(
        [cells, genes],
        device.arange(0, len as i64 + 1, entries as i64)?,
        indices.into_shape(&[len])?,
        values.into_shape(&[len])?,
    )?;
    Ok((counts, Clusters(labels)))
}

impl Clusters {
    /// The share of the nearest neighbours that are in their cell's cluster, or an error if it is
    /// too small.
    pub fn check(&self, neighbors: &DeviceRef<i64>) -> Result<f64> {
        let nearest = neighbors.slice(s![.., ..neighbors.shape()[1].min(CHECKED_NEIGHBORS)])?;
        let theirs = self.0.select(Axis(0), &nearest)?;
        let same = theirs.lazy().eq(self.0.insert_axis(Axis(1))?).count()?;
        let share = same.item()? as f64 / theirs.len() as f64;
        ensure!(
            share >= LEAST_SHARE,
            "only {:.1}% of neighbours are in their cell's cluster",
            100.0 * share
        );
        Ok(share)
    }
}
