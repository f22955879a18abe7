//! The files that `single_cell` reads, and those that it refuses.

use std::fmt::Write as _;
use std::fs;
use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use ndarray::{Array2, ShapeBuilder, array};
use ndarray_npy::write_npy;
use warpkit::Device;
use warpkit_workspace::counts::{Counts, MatrixMarket, Triplets};

use crate::Folder;

const BANNER: &str = "%%MatrixMarket matrix coordinate integer general\n";
/// Four features by three cells. The second feature is an antibody.
const ENTRIES: &str = "4 3 6\n4 1 3\n2 1 900\n1 1 1\n3 2 2\n2 3 800\n1 3 15\n";
const FEATURES: &str = "a\tA\tGene Expression\nb\tCD3\tAntibody Capture\n\
                        c\tC\tGene Expression\nd\tA\tGene Expression\n";
const BARCODES: &str = "AAAC-1\nAAAG-1\nAAAT-1\n";

fn genes_of_sample() -> Array2<f32> {
    array![[1.0, 0.0, 3.0], [0.0, 2.0, 0.0], [15.0, 0.0, 0.0]]
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// The sample, with each file's name and text as `save` has them.
fn sample(save: impl Fn(&str, &str) -> (String, Vec<u8>)) -> Folder {
    let folder = Folder::new();
    for (name, text) in [
        ("matrix.mtx", &*format!("{BANNER}{ENTRIES}")),
        ("features.tsv", FEATURES),
        ("barcodes.tsv", BARCODES),
    ] {
        let (name, bytes) = save(name, text);
        folder.put(name, &bytes);
    }
    folder
}

fn plain_sample() -> Folder {
    sample(|name, text| (name.into(), text.into()))
}

fn dense(matrix: &Triplets) -> Array2<f32> {
    let mut dense = Array2::zeros(matrix.shape);
    for (at, value) in matrix.values.iter().enumerate() {
        dense[[matrix.rows[at] as usize, matrix.columns[at] as usize]] += value;
    }
    dense
}

#[track_caller]
fn assert_reads(folder: &Folder, name: &str, cells: Array2<f32>, symbols: &[&str]) {
    let counts = Counts::read(&folder.path(name)).unwrap();
    assert_eq!(dense(&counts.matrix), cells);
    assert_eq!(counts.symbols, symbols);
}

fn read_matrix(text: &str) -> anyhow::Result<Array2<f32>> {
    let folder = Folder::new();
    folder.put("a.mtx", text.as_bytes());
    Ok(dense(&MatrixMarket::open(&folder.path("a.mtx"))?.read()?))
}

#[test]
fn how_a_folder_was_saved_changes_nothing() {
    let edits: [fn(&str) -> Vec<u8>; 9] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\n\n \t\n").into(),
        |text| text.replace('\n', "\n% a comment\n").into(),
        |text| text.replace('\n', " \t\n").into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            Vec::from_iter(
                format!("\u{feff}{text}")
                    .encode_utf16()
                    .flat_map(u16::to_le_bytes),
            )
        },
        // bgzip writes many members.
        |text| [gzip(&text[..10]), gzip(&text[10..])].concat(),
    ];
    for edit in edits {
        let folder = sample(|name, text| (name.into(), edit(text)));
        assert_reads(&folder, "", genes_of_sample(), &["A", "C", "A"]);
    }
    let folder = sample(|name, text| (format!("GSM1_{name}.gz"), gzip(text)));
    folder.put("._GSM1_matrix.mtx.gz", b"");
    for name in ["", "GSM1_matrix.mtx.gz"] {
        assert_reads(&folder, name, genes_of_sample(), &["A", "C", "A"]);
    }
}

#[test]
fn lists_may_have_quotes_comments_and_more_columns() {
    let folder = plain_sample();
    let features = "# From R\n\"a\"\t\"A\"\t\"Gene Expression\"\tchr1\t5\t9\nb\tb\tPeaks\tchr1\n\
                    c\t\tGene Expression\nd\tPIP1;2\tGene Expression\n";
    folder.put("features.tsv", features.as_bytes());
    assert_reads(&folder, "", genes_of_sample(), &["A", "c", "PIP1;2"]);

    fs::remove_file(folder.path("features.tsv")).unwrap();
    folder.put("genes.tsv", b"a\tA\tchr1\nb\tB\tchr1\nc\tC\tchr2\nd\tD\n");
    let symbols = Counts::read(&folder.path("")).unwrap().symbols;
    assert_eq!(symbols, ["A", "B", "C", "D"]);
}

#[test]
fn one_column_of_names() {
    let folder = Folder::new();
    folder.put("matrix.mtx", format!("{BANNER}2 3 1\n2 3 7\n").as_bytes());
    folder.put("genes.tsv", b"g1\ng2\n");
    folder.put("barcodes.tsv", BARCODES.as_bytes());
    let cells = array![[0.0, 0.0], [0.0, 0.0], [0.0, 7.0]];
    assert_reads(&folder, "", cells, &["g1", "g2"]);
    folder.run("single_cell . out");
    assert_eq!(fs::read(folder.path("out/genes.txt")).unwrap(), b"g2\n");
}

#[test]
fn half_a_matrix_is_mirrored() {
    let skew = array![[0.0, -4.0, 0.0], [4.0, 0.0, 1.5], [0.0, -1.5, 0.0]];
    let symmetric = array![[1.0, 2.0], [2.0, 0.0]];
    for (text, wanted) in [
        (
            "coordinate real skew-symmetric\n3 3 2\n2 1 4\n3 2 -1.5",
            &skew,
        ),
        ("array real skew-symmetric\n3 3\n4\n0\n-1.5", &skew),
        (
            "coordinate integer symmetric\n2 2 2\n1 1 1\n2 1 2",
            &symmetric,
        ),
        (
            "coordinate integer symmetric\n2 2 2\n1 1 1\n1 2 2",
            &symmetric,
        ),
        ("array integer symmetric\n2 2\n1\n2\n0", &symmetric),
    ] {
        let got = read_matrix(&format!("%%MatrixMarket matrix {text}\n"));
        assert_eq!(got.unwrap(), wanted, "{text}");
    }
}

#[test]
fn every_spelling_of_a_matrix_is_read() {
    for text in [
        "array real general\n2 2\n2\n0\n1\n1",
        "COORDINATE Real General\n 2\t2 3\n  1\t1   2.0\n1 2 .1E+01\n2 2 +1",
        "coordinate integer general\n2 2 4\n1 1 2e+00\n2 1 0\n1 2 01\n2 2 1.0",
        "coordinate pattern general\n2 2 4\n1 1\n1 2\n2 2\n1 1",
    ] {
        let got = read_matrix(&format!("%%MatrixMarket matrix {text}\n"));
        assert_eq!(got.unwrap(), array![[2.0, 1.0], [0.0, 1.0]], "{text}");
    }
}

#[test]
fn entries_in_any_order_reach_the_device_and_repeats_add_up() -> anyhow::Result<()> {
    let (folder, device) = (Folder::new(), Device::auto()?);
    // The first, the third and the last cell are empty.
    let wanted = array![[0.0, 0.0], [1.0, 6.0], [0.0, 0.0], [8.0, 0.0], [0.0, 0.0]];
    for entries in [
        "3\n2 2 6\n1 2 1\n1 4 8",
        "3\n1 2 1\n1 4 8\n2 2 6",
        "4\n2 2 2\n1 2 1\n2 2 4\n1 4 8",
        "4\n2 2 2\n1 4 8\n1 2 1\n2 2 4",
    ] {
        folder.put("a.mtx", format!("{BANNER}2 5 {entries}\n").as_bytes());
        let counts = Counts::read(&folder.path("a.mtx"))?.matrix;
        let got: Array2<f32> = counts.upload(&device)?.to_dense()?.download()?;
        assert_eq!(got, wanted, "{entries}");
    }
    Ok(())
}

#[test]
fn a_file_of_many_chunks_keeps_its_order_and_its_line_numbers() {
    let (folder, len) = (Folder::new(), 150_000);
    let mut text = format!("{BANNER}7 {len} {len}\n");
    (0..len).for_each(|at| writeln!(text, "{} {} {at:040}", at % 7 + 1, at + 1).unwrap());
    folder.put("a.mtx", text.as_bytes());
    let matrix = Counts::read(&folder.path("a.mtx")).unwrap().matrix;
    assert!(matrix.rows.into_iter().eq(0..len));
    assert!(matrix.columns.into_iter().eq((0..len).map(|at| at % 7)));
    assert!(matrix.values.into_iter().eq((0..len).map(|at| at as f32)));

    folder.put("a.mtx", format!("{text}oops\n").as_bytes());
    folder.fail("single_cell a.mtx out", 1, &["line 150003", "oops"]);
}

#[test]
fn files_with_no_names_number_their_genes() {
    let folder = Folder::new();
    let mut by_columns = Array2::zeros((3, 3).f());
    by_columns.assign(&genes_of_sample().mapv(|x| x as u16));
    write_npy(folder.path("rows.npy"), &genes_of_sample()).unwrap();
    write_npy(folder.path("columns"), &by_columns).unwrap();
    let lone = format!("{BANNER}3 3 4\n1 1 1\n3 1 3\n2 2 2\n1 3 15\n");
    folder.put("lone.mtx", lone.as_bytes());
    folder.put("lone.mtx.gz", &gzip(&lone));
    for name in ["rows.npy", "columns", "lone.mtx", "lone.mtx.gz"] {
        assert_reads(&folder, name, genes_of_sample(), &["0", "1", "2"]);
    }
}

#[test]
fn a_bad_matrix_is_refused_by_name() {
    let folder = Folder::new();
    let refuse = |text: &str, words| {
        folder.put("a.mtx", text.as_bytes());
        folder.fail("single_cell a.mtx new/out", 1, &["a.mtx", words]);
    };
    for (entries, words) in [
        ("% no sizes", "cut short in its header"),
        ("2 2\n", "line 2 is \"2 2\""),
        (
            "2 2 2\n1 1 1\n",
            "claims 2 entries, but it is cut short after 1",
        ),
        ("2 2 2\n1 1 1\n2 2", "line 4, \"2 2\", is cut short"),
        ("2 2 1\n1 1 1\n2 2 1\n", "but more follow"),
        ("2 2 999999999999999\n1 1 1\n", "cut short after 1"),
        ("2 2000000000 1\n1 1 1\n", "claims 2000000000 columns"),
        ("2000000000 2 1\n1 1 1\n", "claims 2000000000 rows"),
        ("2 5000000000 5000000000\n", "more than 2147483647"),
        ("2 0 0\n", "0 cells"),
        ("2 2 1\n0 1 1\n", "outside rows 1 to 2"),
        ("2 2 1\n1 4294967297 1\n", "outside"),
        ("2 2 1\n1 2.5\n", "is not a row, a column and a value"),
        ("2 2 1\n1 1 1 1\n", "is not a row"),
        ("2 2 1\n1 1 1,5\n", "is not a row"),
        ("2 2 1\n1 1 1.5\n", "fraction"),
        (
            "2 2 1\n1 2 -3\n",
            "gene 0 in cell 1 (from 0) is -3, which is negative",
        ),
        ("2 2 1\n1 1 nan\n", "NaN, which is not finite"),
        ("2 2 1\n1 1 1e39\n", "inf, which is not finite"),
    ] {
        refuse(&format!("{BANNER}{entries}"), words);
    }
    for (text, words) in [
        ("coordinate complex general\n", "complex"),
        ("coordinate real symmetric\n2 3 0\n", "half a square"),
        ("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "both"),
        ("coordinate real skew-symmetric\n2 2 1\n1 1 1\n", "diagonal"),
        ("coordinate real skew-symmetric\n2 2 1\n2 1 1\n", "negative"),
        ("array real general\n9999999999 9999999999\n", "overflows"),
    ] {
        refuse(&format!("%%MatrixMarket matrix {text}"), words);
    }
    refuse("", "empty");
    refuse("gene,cell,count\n", "starts with \"gene,cell,count\"");
}

#[test]
fn a_cut_or_damaged_archive_is_refused() {
    let whole = gzip(&format!("{BANNER}{ENTRIES}"));
    let mut damaged = whole.clone();
    damaged[whole.len() - 6] ^= 1;
    let folder = plain_sample();
    for (bytes, words) in [
        (&whole[..whole.len() / 2], "cut short"),
        (&whole[..whole.len() - 1], "cut short"),
        (&damaged[..], "damaged"),
    ] {
        folder.put("matrix.mtx", bytes);
        folder.fail("single_cell . out", 1, &["matrix.mtx", words]);
    }
}

#[test]
fn lists_that_disagree_with_the_matrix_are_refused() {
    let refuse = |name, text: &str, words| {
        let folder = plain_sample();
        folder.put(name, text.as_bytes());
        folder.fail("single_cell . out", 1, &[words]);
    };
    refuse("barcodes.tsv", &BARCODES[7..], "barcodes.tsv lists 2, but");
    refuse("barcodes.tsv", &format!("cell\n{BARCODES}"), "header line");
    refuse("features.tsv", "", "features.tsv lists 0");
    refuse("features.tsv", &FEATURES[..FEATURES.len() - 4], "cut short");
    refuse("features.tsv", &FEATURES.replace('\t', ","), "tabs");
    refuse(
        "features.tsv",
        &FEATURES.replace("Gene", "No"),
        "no feature",
    );
    let huge = format!("{BANNER}4 2000000000 9000000000\n");
    refuse("matrix.mtx", &huge, "has 2000000000 columns");
    refuse(
        "matrix.mtx",
        &format!("{BANNER}3 4 0\n"),
        "matrix.mtx has 3 rows",
    );
    refuse("other_matrix.mtx", "", "several matrices");
}

#[test]
fn other_inputs_are_refused_by_name() {
    let folder = Folder::new();
    write_npy(folder.path("line.npy"), &array![1.0, 2.0]).unwrap();
    write_npy(folder.path("inf.npy"), &array![[1.0], [f64::INFINITY]]).unwrap();
    folder.put("cut.npy", &fs::read(folder.path("inf.npy")).unwrap()[..130]);
    folder.put("a.h5ad", b"\x89HDF\r\n\x1a\n");
    for (name, words) in [
        (".", "no matrix.mtx"),
        ("missing", "cannot read"),
        ("line.npy", "cells by genes"),
        ("inf.npy", "not finite"),
        ("cut.npy", "needs 16 bytes"),
        (
            "a.h5ad",
            if cfg!(feature = "hdf5") {
                "cannot read"
            } else {
                "--features hdf5"
            },
        ),
    ] {
        folder.fail(&format!("single_cell {name} out"), 1, &[name, words]);
    }
}
