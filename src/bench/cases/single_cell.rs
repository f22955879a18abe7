//! The whole single-cell recipe, from counts on the device to each cell's neighbours.

use anyhow::{Result, bail, ensure};
use ndarray::{Array2, Ix2, s};

use crate::bench::{Baseline, Bench, Clock, Contest};
use crate::number::Number;
use crate::reference::check;
use crate::single_cell::{Analysis, Recipe, Steps, planted};

const CLUSTERS: usize = 30;
/// Few cells make fewer clusters, so that each has room for its cells' neighbours.
const LEAST_CLUSTER: usize = 40;
/// How many cells' neighbours are searched again on the host, each by a pass over all cells.
const CHECKED_CELLS: usize = 6;
/// The most device memory for a million cells by 20,000 genes with 1,000 entries each, or less.
const MAX_PEAK_BYTES: usize = 30_000_000_000;
const MAX_PEAK_SHAPE: [usize; 3] = [1_000_000, 20_000, 1000];

pub fn single_cell(bench: &Bench, shape: &[usize]) -> Result<Contest> {
    let Ok(shape) = <[usize; 3]>::try_from(shape) else {
        bail!("the shape is CELLSxGENESxENTRIES, with the entries of one cell");
    };
    let device = bench.device().clone();
    let others = device.memory()?.in_use();
    let clusters = (shape[0] / LEAST_CLUSTER).clamp(1, CLUSTERS);
    let (counts, clusters) = planted(&device, shape, clusters)?;
    // The recipe consumes its counts, so each run starts with a copy of their values.
    let run = move |print| {
        let device = &device;
        Recipe::USUAL.run(counts.map(|count| count)?, &Steps { device, print })
    };

    bench.device().reset_peak_memory();
    let found = run(|line| eprintln!("single-cell, first run: {line}"))?;
    let peak = bench.device().memory()?.peak() - others;
    eprintln!(
        "single-cell: peak device memory {:.2} GB",
        peak as f64 / 1e9
    );
    let is_larger = shape
        .iter()
        .zip(MAX_PEAK_SHAPE)
        .any(|(&side, most)| side > most);
    ensure!(
        peak < MAX_PEAK_BYTES || is_larger,
        "it took {peak} bytes of device memory, where the limit is {MAX_PEAK_BYTES}"
    );
    clusters.check(&found.neighbors)?;
    check_neighbors(&found)?;

    // The first run's steps include compiling, so the next one prints its own.
    let mut print: fn(String) = |line| eprintln!("single-cell, second run: {line}");
    Ok(Contest {
        ours: Box::new(move || run(std::mem::replace(&mut print, drop)).map(drop)),
        baseline: Baseline::TimeOnly,
        clock: Clock::Wall,
    })
}

/// Some cells' neighbours must be at the distances given, and those must be the shortest.
fn check_neighbors(found: &Analysis) -> Result<()> {
    let scores: Array2<f32> = found.scores.download::<Ix2>()?;
    let (cells, components) = scores.dim();
    for cell in (0..CHECKED_CELLS).map(|step| step * (cells - 1) / (CHECKED_CELLS - 1)) {
        let own = scores.row(cell).to_vec();
        let distance = |other: usize| {
            let pairs = scores.row(other).into_iter().zip(&own);
            let squares = pairs.map(|(a, b)| (a.widen() - b.widen()).powi(2));
            squares.sum::<f64>().sqrt()
        };
        let neighbors = found.neighbors.slice(s![cell, ..])?.to_vec()?;
        let mut shortest = Vec::from_iter((0..cells).map(distance));
        shortest.select_nth_unstable_by(neighbors.len() - 1, f64::total_cmp);
        shortest[..neighbors.len()].sort_by(f64::total_cmp);
        let distances = found.distances.slice(s![cell, ..])?.to_vec()?;
        for (rank, (&neighbor, got)) in neighbors.iter().zip(distances).enumerate() {
            let (index, wanted) = (cell * neighbors.len() + rank, shortest[rank]);
            let bound = (components + 2) as f64 * f32::ROUNDING * wanted;
            check(index, got.widen(), wanted, bound)?;
            check(index, distance(neighbor as usize), wanted, bound)?;
        }
    }
    Ok(())
}
