//! Cell Ranger's text files: a matrix of features by barcodes, and a list of each.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

use super::{Features, GENE_EXPRESSION, MatrixMarket, Triplets, cannot_read, is_gene, text};

const MATRIX: &str = "matrix.mtx";
/// From version 3 on, and before it.
const FEATURES: [&str; 2] = ["features.tsv", "genes.tsv"];
const BARCODES: &str = "barcodes.tsv";
/// Each row and column takes memory, so with no list to vouch for a side that is longer than this,
/// the matrix must have as many entries.
const MAX_UNLISTED_SIDE: usize = 1 << 20;

/// What stands before `matrix.mtx` in a matrix's name, as a sample's name does in public archives.
fn prefix(matrix: &Path) -> Option<&str> {
    let name = matrix.file_name()?.to_str()?;
    name.trim_end_matches(".gz").strip_suffix(MATRIX)
}

/// The one matrix of a folder.
pub fn matrix_in(folder: &Path) -> Result<PathBuf> {
    let find = || {
        let mut matrices = Vec::new();
        for entry in folder.read_dir()? {
            let path = entry?.path();
            // macOS puts a hidden twin beside each file of an archive.
            if prefix(&path).is_some_and(|prefix| !prefix.starts_with('.')) {
                matrices.push(path);
            }
        }
        // A file that was unpacked comes before its archive.
        matrices.sort();
        matrices.dedup_by(|a, b| prefix(a) == prefix(b));
        match &matrices[..] {
            [] => bail!("it has no {MATRIX} or {MATRIX}.gz; name the folder that holds one"),
            [matrix] => Ok(matrix.clone()),
            _ => bail!("it has several matrices, so name one of {matrices:?}"),
        }
    };
    find().with_context(|| cannot_read(folder))
}

/// The file beside a matrix that has its prefix and one of `names`, compressed or not.
fn beside(matrix: &Path, names: &[&str]) -> Option<PathBuf> {
    let prefix = prefix(matrix)?;
    let spellings = |name| [format!("{prefix}{name}"), format!("{prefix}{name}.gz")];
    let names = names.iter().flat_map(spellings);
    let mut paths = names.map(|name| matrix.with_file_name(name));
    paths.find(|path| path.symlink_metadata().is_ok())
}

/// A matrix with a row for each cell, checked against whichever lists lie beside it.
pub fn read(path: &Path) -> Result<(Triplets, Features)> {
    let file = MatrixMarket::open(path)?;
    let ([genes, cells], name) = (file.shape(), path.display());
    let agree = |list: &Path, listed: usize, side: usize, what: &str| {
        let hint = match listed {
            _ if listed == side => return Ok(()),
            _ if listed == side + 1 => "; a list has no header line",
            _ if listed == genes || listed == cells => "; genes must be rows, and cells columns",
            _ => "",
        };
        let list = list.display();
        bail!("{list} lists {listed}, but {name} has {side} {what}{hint}")
    };
    let believe = |side: usize, what: &str| {
        ensure!(
            side <= file.entries().max(MAX_UNLISTED_SIDE),
            "the header of {name} claims {side} {what} for only {} entries, and no list names them",
            file.entries()
        );
        Ok(())
    };

    let features = if let Some(list) = beside(path, &FEATURES) {
        let (symbols, types) = read_features(&list).with_context(|| cannot_read(&list))?;
        agree(&list, symbols.len(), genes, "rows")?;
        let symbols = Some(symbols);
        Features { symbols, types }
    } else {
        believe(genes, "rows")?;
        eprintln!(
            "note: {name} has no {} beside it, so its {genes} rows are all taken for genes",
            FEATURES.join(" or ")
        );
        Features::default()
    };
    if let Some(list) = beside(path, &[BARCODES]) {
        let count = || records(&list)?.try_fold(0, |count, record| record.map(|_| count + 1));
        let listed = count().with_context(|| cannot_read(&list))?;
        agree(&list, listed, cells, "columns")?;
    } else {
        believe(cells, "columns")?;
    }
    Ok((file.read()?.transposed(), features))
}

/// The symbols and any types of a list whose columns are an ID, a symbol and a type. It may lack
/// the last of them, or the last two.
fn read_features(path: &Path) -> Result<(Vec<String>, Option<Vec<String>>)> {
    let (mut symbols, mut types) = (Vec::new(), Vec::new());
    let mut has_tabs = false;
    for record in records(path)? {
        let record = record?;
        let field = |index| record.get(index).filter(|field| !field.is_empty());
        let symbol = field(1).or(field(0)).unwrap_or_default();
        ensure!(
            !symbol.is_empty() && !symbol.contains(['\n', '\t']),
            "feature {} has no name, or one with an open quote",
            symbols.len() + 1
        );
        has_tabs |= field(1).is_some();
        symbols.push(symbol.to_owned());
        types.push(field(2).unwrap_or_default().to_owned());
    }
    let is_joined =
        |line: &String| line.contains([' ', ',', ';']) || line.contains(GENE_EXPRESSION);
    if let Some(first) = symbols.first() {
        ensure!(
            has_tabs || !symbols.iter().all(is_joined),
            "its columns must be separated by tabs, but the first line is {}",
            text::quote(first.as_bytes())
        );
    }
    // The older list has no types, so a third column there can be a user's own.
    let is_older = path
        .to_string_lossy()
        .trim_end_matches(".gz")
        .ends_with(FEATURES[1]);
    if types.iter().all(String::is_empty) || is_older && !types.iter().any(|kind| is_gene(kind)) {
        return Ok((symbols, None));
    }
    // A gene whose line was cut would otherwise be left out as some other kind of feature.
    let is_cut = |kind: &String| kind != GENE_EXPRESSION && GENE_EXPRESSION.starts_with(kind);
    if let Some(at) = types.iter().position(is_cut) {
        bail!(
            "the third column, the type, of {:?} is missing or cut short",
            symbols[at]
        );
    }
    Ok((symbols, Some(types)))
}

/// The lines of a list, but for blank ones and comments.
fn records(path: &Path) -> Result<impl Iterator<Item = Result<StringRecord>> + use<>> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text::open(path)?);
    let is_skipped = |record: &StringRecord| {
        let text = record.as_slice();
        text.is_empty() || text.starts_with(['#', '%'])
    };
    let records = reader.into_records().map(|record| Ok(record?));
    Ok(records.filter(move |record| !record.as_ref().is_ok_and(is_skipped)))
}
