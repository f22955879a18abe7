//! Clusters the rows of a table by k-means, with no kernel of its own.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use ndarray::{ArrayD, Axis, Ix1, Ix2, s};
use warpkit::{Device, DeviceArray, DeviceRef};
use warpkit_workspace::cli;
use warpkit_workspace::npy::{self, NpyFile};

const ROWS: Axis = Axis(0);
const COLUMNS: Axis = Axis(1);

/// Clusters the rows of a table, and prints each cluster's size and centre. With no files, checks
/// that it finds clusters that were planted.
#[derive(clap::Parser)]
struct Arguments {
    /// The table, with a row for each point
    #[arg(value_name = "IN.npy", requires = "output")]
    input: Option<PathBuf>,
    /// Each row's cluster, as int32
    #[arg(value_name = "LABELS.npy")]
    output: Option<PathBuf>,
    /// The number of clusters
    #[arg(long, value_name = "K", default_value_t = 8, value_parser = clap::value_parser!(i32).range(1..))]
    clusters: i32,
    /// Stop after this many rounds, even if points still move
    #[arg(long, value_name = "N", default_value_t = 300)]
    rounds: usize,
    /// Chooses the first centres
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn main() -> ExitCode {
    cli::run(|arguments: Arguments, device| {
        let k = arguments.clusters as usize;
        let mut points = match &arguments.input {
            Some(path) => device.upload(&read_table(path, k)?)?,
            None => planted(device, k)?,
        };
        // Distances come from dot products, which lose digits far from the origin.
        let mean = points.mean_axis(ROWS)?;
        points.map_in_place(|x| x - &mean)?;
        let spread = (points.lazy().powi(2) * 4.0).sum()?.item()?;
        ensure!(
            spread.is_finite(),
            "the table has NaN, or values too large to square"
        );

        let mut centres = first_centres(&points, k, arguments.seed)?;
        let labels = settle(&points, &mut centres, arguments.rounds)?;
        let (sizes, centres) = (labels.bincount(k)?.to_vec()?, centres.add(&mean)?);
        for (cluster, centre) in centres.download::<Ix2>()?.outer_iter().enumerate() {
            cli::status(format!(
                "cluster {cluster}: {} points around {centre}",
                sizes[cluster]
            ));
        }
        match &arguments.output {
            Some(path) => npy::write(path, &labels.cast::<i32>()?.download::<Ix1>()?),
            None => check_planted(&labels.to_vec()?, &sizes),
        }
    })
}

/// Lloyd's rounds: each centre moves to the mean of its points, until no point changes its centre.
fn settle(
    points: &DeviceRef<f64>,
    centres: &mut DeviceRef<f64>,
    rounds: usize,
) -> Result<DeviceArray<i64>> {
    let k = centres.shape()[0];
    let mut labels = nearest(points, centres)?;
    for round in 1..=rounds {
        let (sums, sizes) = (points.sum_by_label(ROWS, &labels, k)?, labels.bincount(k)?);
        let sizes = sizes.insert_axis(COLUMNS)?.lazy().cast::<f64>();
        // A centre with no points stays where it is.
        centres.map_in_place(|old| sizes.gt(0.0).if_else(sums.lazy() / &sizes, old))?;

        let before = std::mem::replace(&mut labels, nearest(points, centres)?);
        if labels.lazy().ne(&before).count()?.item()? == 0 {
            cli::status(format!("settled in round {round}"));
            return Ok(labels);
        }
    }
    eprintln!("note: stopped after {rounds} rounds, before it had settled");
    Ok(labels)
}

/// Each point's nearest centre. Of |p - c|² = |p|² - 2 p·c + |c|², the first term decides nothing.
fn nearest(points: &DeviceRef<f64>, centres: &DeviceRef<f64>) -> Result<DeviceArray<i64>> {
    let products = points.matmul(&centres.t())?;
    let squares = centres.lazy().powi(2).sum_axis(COLUMNS)?;
    Ok((squares.lazy() - products.lazy() * 2.0).argmin_axis(COLUMNS)?)
}

/// k-means++: each centre is a point, drawn by its squared distance from the centres so far.
fn first_centres(points: &DeviceRef<f64>, k: usize, seed: u64) -> Result<DeviceArray<f64>> {
    let (device, rows) = (points.device(), points.shape()[0]);
    let draws = device.random_uniform::<f64>(&[k], seed)?;
    let mut centres = device.zeros(&[k, points.shape()[1]])?;
    let mut weights = device.full(&[rows], 1.0_f64)?;
    for cluster in 0..k {
        let running = weights.cumsum(ROWS)?;
        let drawn = draws.slice(s![cluster])?.lazy() * running.slice(s![-1])?;
        let centre = points.select(ROWS, &*running.lazy().gt(drawn).argmax()?)?;
        centre.copy_into(&mut centres.slice_mut(s![cluster, ..])?)?;

        let squares = (points.lazy() - &centre).powi(2).sum_axis(COLUMNS)?;
        weights = if cluster == 0 {
            squares
        } else {
            weights.map(|old| old.minimum(&squares))?
        };
    }
    Ok(centres)
}

fn read_table(path: &Path, k: usize) -> Result<ArrayD<f64>> {
    let file = NpyFile::open(path)?;
    let (name, shape) = (path.display(), file.shape());
    ensure!(
        shape.len() == 2 && shape[1] > 0,
        "{name} has shape {shape:?}, but a table has rows and columns"
    );
    ensure!(
        shape[0] >= k,
        "{name} has {} rows, too few for {k} clusters",
        shape[0]
    );
    file.read()
}

/// Row `i` lies near centre `i % k`, and the centres are far apart.
fn planted(device: &Device, k: usize) -> Result<DeviceArray<f64>> {
    let (size, columns) = (
        if device.info().is_simulator() {
            100
        } else {
            10_000
        },
        4,
    );
    let noise = device.random_normal::<f64>(&[size, k, columns], 1)?;
    let centres = device.random_normal::<f64>(&[k, columns], 2)?;
    let points = (noise.lazy() * 0.001 + centres.lazy() * 10.0).eval()?;
    Ok(points.reshape(&[size * k, columns])?.to_contiguous()?)
}

fn check_planted(labels: &[i64], sizes: &[i64]) -> Result<()> {
    let mut rows = labels.chunks(sizes.len());
    let is_right = rows.all(|row| labels.starts_with(row)) && !sizes.contains(&0);
    ensure!(is_right, "these are not the clusters that were planted");
    cli::status("ok: these are the clusters that were planted");
    Ok(())
}
