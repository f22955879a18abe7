//! scanpy's recipe, from raw counts to each cell's nearest neighbours.

mod genes;
mod planted;
pub mod plot;

use std::time::Instant;

use anyhow::{Result, ensure};
use ndarray::{Axis, Ix1};
use warpkit::{CsrMatrix, Device, DeviceArray, StatsOptions};
use warpkit_kernels::neighbors::refine::MOST_NEIGHBORS;

use crate::cli;
pub use planted::{Clusters, planted};

const CELLS: Axis = Axis(0);
const GENES: Axis = Axis(1);

/// The recipe's numbers.
#[derive(Clone, Copy, clap::Args)]
pub struct Recipe {
    /// How many of the most variable genes to keep
    #[arg(long, value_name = "N", default_value_t = Self::USUAL.genes, value_parser = count)]
    pub genes: usize,
    /// How many principal components to find
    #[arg(long, value_name = "N", default_value_t = Self::USUAL.components, value_parser = count)]
    pub components: usize,
    /// How many neighbours to find for each cell, itself among them
    #[arg(long, value_name = "K", default_value_t = Self::USUAL.neighbors, value_parser = neighbor_count)]
    pub neighbors: usize,
    /// What each cell's counts are scaled to add up to
    #[arg(long, value_name = "X", default_value_t = Self::USUAL.target_sum, value_parser = sum)]
    pub target_sum: f32,
    /// The limit of z-scores on both sides; inf is none
    #[arg(long, value_name = "X", default_value_t = Self::USUAL.clip, value_parser = limit)]
    pub clip: f64,
}

fn count(text: &str) -> Result<usize> {
    Ok(text.parse::<std::num::NonZeroUsize>()?.get())
}

/// The search checks this too, but it is the last step, after a read that can take minutes.
fn neighbor_count(text: &str) -> Result<usize> {
    let k = count(text)?;
    ensure!(k <= MOST_NEIGHBORS, "it can be at most {MOST_NEIGHBORS}");
    Ok(k)
}

fn sum(text: &str) -> Result<f32> {
    let sum = limit(text)? as f32;
    ensure!(sum.is_normal(), "it is out of the range of f32");
    Ok(sum)
}

fn limit(text: &str) -> Result<f64> {
    let limit = text.parse()?;
    ensure!(limit > 0.0, "it must be above 0");
    Ok(limit)
}

/// What the recipe finds. Each array has a row for each cell.
pub struct Analysis {
    /// The columns of the genes that were kept, in ascending order.
    pub genes: Vec<i64>,
    /// The coordinates along the principal components.
    pub scores: DeviceArray<f32>,
    /// The nearest cells, nearest first.
    pub neighbors: DeviceArray<i64>,
    /// How far they are.
    pub distances: DeviceArray<f32>,
}

impl Recipe {
    /// The numbers that scanpy's users mostly choose.
    pub const USUAL: Self = Self {
        genes: 2000,
        components: 50,
        neighbors: 15,
        target_sum: 1e4,
        clip: 10.0,
    };

    /// Analyses counts with a row for each cell. Where they have fewer genes, components or
    /// neighbours than were asked for, it gives all that they have.
    pub fn run(&self, mut counts: CsrMatrix<f32>, steps: &Steps) -> Result<Analysis> {
        let cells = counts.nrows();
        ensure!(cells > 1, "variances need two cells, but there is {cells}");
        let of_each_gene = StatsOptions::new().axis(CELLS).ddof(1);

        steps.time("normalize cells", || self.normalize(&mut counts))?;
        let genes = steps.time("choose genes", || {
            let moments = counts.stats_with(of_each_gene)?.moments::<Ix1>()?;
            let moments = moments.iter().map(|gene| (gene.mean(), gene.variance(1)));
            Ok(genes::most_variable(&Vec::from_iter(moments), self.genes))
        })?;
        ensure!(!genes.is_empty(), "no gene varies from cell to cell");
        let scaled = steps.time("scale genes", || {
            let mut kept = counts.select_dense(GENES, &*steps.device.upload_slice(&genes)?)?;
            drop(counts);
            kept.map_in_place(|x| x.ln_1p())?;
            kept.normalize_in_place(of_each_gene.clip(self.clip))?;
            Ok(kept)
        })?;
        let components = self.components.min(genes.len()).min(cells - 1);
        let scores = steps.time("pca", || Ok(scaled.pca(components)?.transform(&scaled)?))?;
        drop(scaled);
        let (distances, neighbors) = steps.time("find neighbours", || {
            Ok(scores.nearest(&scores, self.neighbors.min(cells))?)
        })?;
        Ok(Analysis {
            genes,
            scores,
            neighbors,
            distances,
        })
    }

    /// Scales each cell to the target sum. An empty one stays zero.
    fn normalize(&self, counts: &mut CsrMatrix<f32>) -> Result<()> {
        let totals = counts.sum_axis(GENES)?;
        let factors = totals.map(|total| total.gt(0.0).if_else(self.target_sum / &total, 1.0))?;
        let are_in_range = factors.lazy().is_finite() & factors.lazy().ge(f32::MIN_POSITIVE);
        ensure!(
            are_in_range.count()?.item()? == counts.nrows() as i64,
            "some cell's total is too far from {} to be scaled to it in f32",
            self.target_sum
        );
        Ok(counts.scale_rows(&factors)?)
    }
}

/// Times the steps of a run on a device.
pub struct Steps<'a> {
    /// The device that each step waits for.
    pub device: &'a Device,
    /// Takes a line with each step's name and time.
    pub print: fn(String),
}

impl Steps<'_> {
    /// Runs a step to its end on the device.
    pub fn time<T>(&self, name: &'static str, step: impl FnOnce() -> Result<T>) -> Result<T> {
        cli::report_step(name);
        let start = Instant::now();
        let result = step()?;
        self.device.synchronize()?;
        let seconds = start.elapsed().as_secs_f64();
        (self.print)(format!("{name:<16}{seconds:>9.3} s"));
        Ok(result)
    }
}
