//! Takes cells from raw counts to their exact nearest neighbours. The recipe is in
//! `src/single_cell`, which the benchmark shares.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use ndarray::Ix2;
use warpkit::CsrMatrix;
use warpkit_workspace::counts::Counts;
use warpkit_workspace::output::{DraftFolder, write_whole};
use warpkit_workspace::single_cell::{Analysis, Recipe, Steps, planted, plot};
use warpkit_workspace::{cli, npy};

/// Where the picture of generated counts goes.
const PICTURE: &str = "single_cell.svg";

/// Normalizes counts, chooses and scales the most variable genes, and finds principal components
/// and each cell's nearest neighbours, as scanpy does. With no files, checks that the neighbours
/// of generated cells share their cluster, and draws them in single_cell.svg.
#[derive(clap::Parser)]
struct Arguments {
    /// A Cell Ranger folder, a .mtx file of genes by cells, or a .npy file of cells by genes; with
    /// the feature hdf5, also a .h5ad or .h5 file
    #[arg(requires = "out_folder")]
    input: Option<PathBuf>,
    /// Gets genes.txt, pca.npy, neighbors.npy, distances.npy and pca.svg
    out_folder: Option<PathBuf>,
    #[command(flatten)]
    recipe: Recipe,
}

fn main() -> ExitCode {
    cli::run(|arguments: Arguments, device| {
        let print = cli::status;
        let steps = Steps { device, print };
        match arguments.input.zip(arguments.out_folder) {
            Some((input, output)) => from_files(&input, &output, &arguments.recipe, &steps),
            None => from_generated(&arguments.recipe, &steps),
        }
    })
}

fn from_files(input: &Path, output: &Path, recipe: &Recipe, steps: &Steps) -> Result<()> {
    // A folder that cannot be written is better known before a long read.
    let mut folder = DraftFolder::new(output)?;
    let Counts { matrix, symbols } = steps.time("read", || Counts::read(input))?;
    let counts = steps.time("upload", || matrix.upload(steps.device))?;
    let found = analyze(counts, recipe, steps)?;

    steps.time("write", || {
        let scores = found.scores.download::<Ix2>()?;
        let (neighbors, distances) = (found.neighbors.download()?, found.distances.download()?);
        folder.add("genes.txt", |file| {
            let mut kept = found.genes.iter().map(|&gene| &symbols[gene as usize]);
            Ok(kept.try_for_each(|symbol| writeln!(file, "{symbol}"))?)
        })?;
        folder.add("pca.npy", |file| npy::write_to(file, &scores))?;
        folder.add("neighbors.npy", |file| {
            npy::write_to::<_, Ix2>(file, &neighbors)
        })?;
        folder.add("distances.npy", |file| {
            npy::write_to::<_, Ix2>(file, &distances)
        })?;
        let picture = plot::svg(scores.view(), None)?;
        folder.add("pca.svg", |file| Ok(file.write_all(picture.as_bytes())?))?;
        folder.commit()
    })?;
    cli::status(format!("wrote {}", output.display()));
    Ok(())
}

fn from_generated(recipe: &Recipe, steps: &Steps) -> Result<()> {
    let (shape, clusters) = if steps.device.info().is_simulator() {
        ([120, 80, 20], 3)
    } else {
        ([100_000, 20_000, 1000], 30)
    };
    let (counts, clusters) = steps.time("generate", || planted(steps.device, shape, clusters))?;
    let found = analyze(counts, recipe, steps)?;
    let percent = 100.0 * clusters.check(&found.neighbors)?;

    let picture = plot::svg(found.scores.download()?.view(), Some(&clusters.0.to_vec()?))?;
    write_whole(PICTURE.as_ref(), |file| {
        Ok(file.write_all(picture.as_bytes())?)
    })?;
    cli::status(format!("wrote {PICTURE}"));
    cli::status(format!(
        "ok: {percent:.1}% of neighbours are in their cell's cluster"
    ));
    Ok(())
}

/// Runs the recipe, and says what went in and came out.
fn analyze(counts: CsrMatrix<f32>, recipe: &Recipe, steps: &Steps) -> Result<Analysis> {
    let ([cells, genes], entries) = (counts.shape(), counts.nnz());
    cli::status(format!(
        "{cells} cells by {genes} genes, with {entries} counts"
    ));
    let found = recipe.run(counts, steps)?;
    let sizes = [
        ("variable genes", found.genes.len(), recipe.genes),
        ("components", found.scores.shape()[1], recipe.components),
        ("neighbours", found.neighbors.shape()[1], recipe.neighbors),
    ];
    for (name, got, asked) in sizes {
        if got < asked {
            eprintln!("note: these counts have only {got} of the {asked} {name} asked for");
        }
    }
    cli::status(
        sizes
            .map(|(name, got, _)| format!("{got} {name}"))
            .join(", "),
    );
    Ok(found)
}
