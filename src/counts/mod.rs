//! Counts of cells by genes, from the files that they come in.

mod cell_ranger;
#[cfg(feature = "hdf5")]
mod hdf5;
mod matrix_market;
mod text;
mod triplets;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::npy::{self, NpyFile};
pub use matrix_market::MatrixMarket;
pub use triplets::Triplets;

/// The type of the features that count. Others are antibodies, guides and peaks.
const GENE_EXPRESSION: &str = "Gene Expression";
const HDF5_MAGIC: &[u8] = b"\x89HDF";

/// Counts that are finite and not negative.
pub struct Counts {
    /// A row for each cell, and a column for each gene.
    pub matrix: Triplets,
    /// Each gene's symbol or, if the input has none, its number from 0.
    pub symbols: Vec<String>,
}

/// What a file says of the columns of its matrix, with an element for each.
#[derive(Default)]
struct Features {
    symbols: Option<Vec<String>>,
    types: Option<Vec<String>>,
}

impl Counts {
    /// Reads a Cell Ranger folder, or a Matrix Market, .npy or HDF5 file.
    pub fn read(path: &Path) -> Result<Self> {
        let named = |suffix| path.extension().is_some_and(|found| found == suffix);
        let (matrix, features) = if path.is_dir() {
            cell_ranger::read(&cell_ranger::matrix_in(path)?)?
        } else if npy::is_npy(path) || named("npy") || named("npz") {
            (read_npy(path)?, Features::default())
        } else if starts_with(path, HDF5_MAGIC) || named("h5") || named("h5ad") {
            hdf5::read(path).with_context(|| cannot_read(path))?
        } else {
            cell_ranger::read(path)?
        };
        Self::new(matrix, features).with_context(|| format!("cannot use {}", path.display()))
    }

    /// Keeps the genes among the features, and checks their counts.
    fn new(mut matrix: Triplets, features: Features) -> Result<Self> {
        let [cells, columns] = matrix.shape;
        ensure!(
            cells > 0 && columns > 0,
            "it has {cells} cells and {columns} genes"
        );
        let numbers = || (0..columns).map(|column| column.to_string()).collect();
        let mut symbols = features.symbols.unwrap_or_else(numbers);
        if let Some(types) = features.types {
            let keep: Vec<_> = types.iter().map(|kind| is_gene(kind)).collect();
            ensure!(
                keep.contains(&true),
                "no feature has the type {GENE_EXPRESSION:?}; the first has {:?}",
                types[0]
            );
            if keep.contains(&false) {
                matrix.retain_columns(&keep);
                let mut keep = keep.iter();
                symbols.retain(|_| keep.next() == Some(&true));
                eprintln!(
                    "note: {} of {columns} features are not gene expression, and are left out",
                    columns - symbols.len()
                );
            }
        }

        let values = &matrix.values;
        if let Some(at) = values.iter().position(|x| !(0.0..=f32::MAX).contains(x)) {
            let (cell, gene) = (matrix.rows[at], &symbols[matrix.columns[at] as usize]);
            let fault = if values[at].is_finite() {
                "negative"
            } else {
                "not finite in f32"
            };
            bail!(
                "the count of gene {gene} in cell {cell} (from 0) is {}, which is {fault}",
                values[at]
            );
        }
        if values.iter().any(|&x| x as u32 as f32 != x) {
            eprintln!("note: some counts are not whole numbers; the recipe is for raw counts");
        }
        Ok(Self { matrix, symbols })
    }
}

fn is_gene(feature_type: &str) -> bool {
    feature_type.eq_ignore_ascii_case(GENE_EXPRESSION)
}

fn read_npy(path: &Path) -> Result<Triplets> {
    let file = NpyFile::open(path)?;
    let &[cells, genes] = file.shape() else {
        bail!(
            "{} has shape {:?}, but counts are cells by genes",
            path.display(),
            file.shape()
        );
    };
    let mut matrix = Triplets::new([cells, genes]).with_context(|| cannot_read(path))?;
    matrix.fill_from_dense(|rows| Ok(file.read_rows(rows)?.into_dimensionality()?))?;
    Ok(matrix)
}

/// A pipe is not looked at, since that would take bytes from its reader.
fn starts_with(path: &Path, magic: &[u8]) -> bool {
    let mut found = vec![0; magic.len()];
    let mut read = || File::open(path)?.read_exact(&mut found);
    path.is_file() && read().is_ok() && found == magic
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

#[cfg(not(feature = "hdf5"))]
mod hdf5 {
    use super::{Features, Path, Result, Triplets, bail};

    pub fn read(_: &Path) -> Result<(Triplets, Features)> {
        bail!("HDF5 files need a build with `--features hdf5`, and the library libhdf5")
    }
}
