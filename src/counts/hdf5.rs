//! HDF5 files: AnnData's .h5ad, and Cell Ranger's .h5 of either layout.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hdf5::types::{FixedAscii, FixedUnicode, TypeDescriptor, VarLenAscii, VarLenUnicode};
use hdf5::{Container, Dataset, File, Group, H5Type};
use ndarray::s;

use super::{Features, Triplets};
use crate::cli;

/// The entries that are read between reports of progress.
const CHUNK: usize = 1 << 22;
/// Deflate, the strongest of the usual filters, cannot shrink data by more than 1,032.
const MAX_COMPRESSION: u64 = 1100;
/// The library pads every string of a fixed length to this one.
const MAX_NAME_BYTES: usize = 512;
/// The columns that hold symbols where a .h5ad file is indexed by genes' IDs.
const SYMBOL_COLUMNS: [&str; 2] = ["gene_symbols", "feature_name"];

/// A matrix with a row for each cell, and its features.
pub fn read(path: &Path) -> Result<(Triplets, Features)> {
    let file = File::open(path)?;
    if file.link_exists("var") {
        return read_anndata(&file);
    }
    let mut groups = file.groups()?;
    groups.retain(|group| group.link_exists("indptr") && group.link_exists("barcodes"));
    match &groups[..] {
        [] => bail!("it is neither a .h5ad file nor a matrix of Cell Ranger's"),
        [group] => read_cell_ranger(group),
        _ => bail!("it has a matrix for each of {} genomes", groups.len()),
    }
}

fn read_cell_ranger(group: &Group) -> Result<(Triplets, Features)> {
    let [genes, cells] = sides(&*dataset(group, "shape")?)?;
    list(group, "barcodes", cells)?;
    let features = if group.link_exists("features") {
        Features {
            symbols: Some(column(group, "features/name", genes)?),
            types: Some(column(group, "features/feature_type", genes)?),
        }
    } else {
        Features {
            symbols: Some(column(group, "gene_names", genes)?),
            types: None,
        }
    };
    Ok((read_compressed(group, [cells, genes])?, features))
}

fn read_anndata(file: &File) -> Result<(Triplets, Features)> {
    let (Ok(cells), Ok(genes)) = (file.group("obs"), file.group("var")) else {
        bail!("it has no tables obs and var as AnnData writes them from version 0.7 on");
    };
    ensure!(file.link_exists("X"), "it has no matrix X");
    let sparse = file.group("X").ok();
    let shape = match &sparse {
        Some(group) => sides(&*group.attr("shape")?)?,
        None => {
            let shape = dataset(file, "X")?.shape();
            shape.try_into().ok().context("X is not a matrix")?
        }
    };
    column(&cells, &attribute(&cells, "_index")?, shape[0])?;
    let symbols = match SYMBOL_COLUMNS.iter().find(|name| genes.link_exists(name)) {
        Some(&name) => name.to_owned(),
        None => attribute(&genes, "_index")?,
    };
    let types = genes.link_exists("feature_types");
    let types = types.then(|| column(&genes, "feature_types", shape[1]));
    let features = Features {
        symbols: Some(column(&genes, &symbols, shape[1])?),
        types: types.transpose()?,
    };

    let matrix = match sparse {
        Some(group) => match attribute(&group, "encoding-type")?.as_str() {
            "csr_matrix" => read_compressed(&group, shape)?,
            "csc_matrix" => read_compressed(&group, [shape[1], shape[0]])?.transposed(),
            other => bail!("X is stored as {other}, not as csr_matrix or csc_matrix"),
        },
        None => {
            let (dense, mut matrix) = (dataset(file, "X")?, Triplets::new(shape)?);
            matrix.fill_from_dense(|rows| Ok(dense.read_slice_2d(s![rows, ..])?))?;
            matrix
        }
    };
    Ok((matrix, features))
}

/// The matrix whose rows are compressed as `indptr`, `indices` and `data`.
fn read_compressed(group: &Group, shape: [usize; 2]) -> Result<Triplets> {
    let (mut matrix, name) = (Triplets::new(shape)?, group.name());
    let offsets: Vec<i64> = list(group, "indptr", shape[0] + 1)?.read_raw()?;
    let values = dataset(group, "data")?;
    let len = values.size();
    let indices = list(group, "indices", len)?;
    ensure!(
        offsets[0] == 0 && offsets.is_sorted() && offsets[shape[0]] == len as i64,
        "{name}/indptr does not rise from 0 to {len}, the length of {name}/data"
    );
    for start in (0..len).step_by(CHUNK) {
        cli::report_progress(start as f64 / len as f64);
        let chunk = start..len.min(start + CHUNK);
        matrix.values.extend(chunk_of::<f32>(&values, &chunk)?);
        for index in chunk_of::<i64>(&indices, &chunk)? {
            ensure!(
                (0..shape[1] as i64).contains(&index),
                "{name}/indices has {index}, which is out of range for a side of {}",
                shape[1]
            );
            matrix.columns.push(index as i32);
        }
    }
    for (row, &end) in offsets[1..].iter().enumerate() {
        matrix.rows.resize(end as usize, row as i32);
    }
    Ok(matrix)
}

fn chunk_of<T: H5Type>(data: &Dataset, chunk: &std::ops::Range<usize>) -> Result<Vec<T>> {
    let read = data.read_slice_1d(chunk.clone());
    let array = read.with_context(|| format!("in {}", data.name()))?;
    Ok(array.into_raw_vec_and_offset().0)
}

/// A dataset whose elements the file holds. HDF5 would make up those that were never written.
fn dataset(group: &Group, name: &str) -> Result<Dataset> {
    let data = group.dataset(name);
    let data = data.with_context(|| format!("{} has no array {name}", group.name()))?;
    let (shape, stored) = (data.shape(), data.storage_size());
    let bytes = shape.iter().map(|&side| side as u64);
    let bytes = bytes.fold(data.dtype()?.size() as u64, u64::saturating_mul);
    // Padding shrinks to nearly nothing, but the file must still hold what it says it stores.
    let held = stored.min(data.file()?.size());
    ensure!(
        bytes <= held.saturating_mul(MAX_COMPRESSION),
        "{} claims the shape {shape:?}, but stores only {held} bytes",
        data.name()
    );
    Ok(data)
}

/// A dataset that must have `len` elements to agree with the matrix.
fn list(group: &Group, name: &str, len: usize) -> Result<Dataset> {
    let data = dataset(group, name)?;
    ensure!(
        data.shape() == [len],
        "{} has shape {:?}, but the matrix needs {len} elements there",
        data.name(),
        data.shape()
    );
    Ok(data)
}

/// A column of `len` strings: plain, categorical, or with a mask for those that are missing.
fn column(table: &Group, name: &str, len: usize) -> Result<Vec<String>> {
    // AnnData 0.7 keeps categories apart from their column.
    let apart = format!("__categories/{name}");
    let (codes, categories) = match table.group(name) {
        Ok(group) if group.link_exists("values") => return column(&group, "values", len),
        Ok(group) => (
            list(&group, "codes", len)?,
            whole_column(&group, "categories")?,
        ),
        Err(_) if table.dataset(&apart).is_ok() => {
            (list(table, name, len)?, whole_column(table, &apart)?)
        }
        Err(_) => return strings(&*list(table, name, len)?),
    };
    let category = |code: i64| {
        let found = usize::try_from(code).ok().and_then(|at| categories.get(at));
        let lack = || format!("{}/{name} has a missing value", table.name());
        found.cloned().with_context(lack)
    };
    codes.read_raw()?.into_iter().map(category).collect()
}

/// A column of strings of any length.
fn whole_column(table: &Group, name: &str) -> Result<Vec<String>> {
    match table.group(name) {
        Ok(group) => strings(&*dataset(&group, "values")?),
        Err(_) => strings(&*dataset(table, name)?),
    }
}

fn strings(data: &Container) -> Result<Vec<String>> {
    fn read<T: H5Type + AsRef<[u8]>>(data: &Container) -> Result<Vec<String>> {
        let text = |name: &T| String::from_utf8_lossy(name.as_ref()).into_owned();
        Ok(data.read_raw::<T>()?.iter().map(text).collect())
    }
    match data.dtype()?.to_descriptor()? {
        TypeDescriptor::VarLenUnicode => read::<VarLenUnicode>(data),
        TypeDescriptor::VarLenAscii => read::<VarLenAscii>(data),
        TypeDescriptor::FixedUnicode(_) => read::<FixedUnicode<MAX_NAME_BYTES>>(data),
        TypeDescriptor::FixedAscii(_) => read::<FixedAscii<MAX_NAME_BYTES>>(data),
        other => bail!("{} holds {other}, not strings", data.name()),
    }
}

fn attribute(group: &Group, name: &str) -> Result<String> {
    let lack = || format!("{} has no attribute {name}", group.name());
    let mut strings = strings(&*group.attr(name).with_context(lack)?)?;
    strings.pop().with_context(lack)
}

fn sides(shape: &Container) -> Result<[usize; 2]> {
    let sides = shape.read_raw::<usize>()?.try_into();
    sides.ok().context("its matrix does not have two sides")
}
