//! The recipe of `single_cell`, and its outputs. `.ci/steps/scanpy` compares it with scanpy.

use std::fs;

use ndarray::{Array2, Axis, array};
use ndarray_npy::{read_npy, write_npy};
use warpkit_workspace::reference::is_close;

use crate::Folder;

const OUTPUTS: [&str; 5] = [
    "distances.npy",
    "genes.txt",
    "neighbors.npy",
    "pca.npy",
    "pca.svg",
];

/// Cell 2 and gene 4 have no counts.
fn counts() -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(0);
    Array2::from_shape_fn((40, 9), |(cell, gene)| {
        let count = (rng.f64().powi(3) * (3 + gene * gene) as f64).floor();
        if cell == 2 || gene == 4 { 0.0 } else { count }
    })
}

fn with_counts() -> Folder {
    let folder = Folder::new();
    write_npy(folder.path("in.npy"), &counts()).unwrap();
    folder
}

fn files_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}

/// With every component kept, PCA is a rotation, which changes no distance.
#[test]
fn distances_are_those_between_the_scaled_cells() {
    let folder = with_counts();
    let notes = folder.notes("single_cell in.npy out --neighbors 6 --target-sum 50 --clip 1.5");
    assert!(notes.contains("only 8 of the 50 components"), "{notes}");
    let genes = fs::read_to_string(folder.path("out/genes.txt")).unwrap();
    assert_eq!(genes, "0\n1\n2\n3\n5\n6\n7\n8\n");

    let counts = counts().select(Axis(1), &[0, 1, 2, 3, 5, 6, 7, 8]);
    let totals = counts.sum_axis(Axis(1)).mapv(|total| total.max(1.0));
    let logs = (counts / totals.insert_axis(Axis(1)) * 50.0).mapv(f64::ln_1p);
    let scaled = (&logs - logs.mean_axis(Axis(0)).unwrap()) / logs.std_axis(Axis(0), 1.0);
    let scaled = scaled.clamp(-1.5, 1.5);

    let neighbors: Array2<i64> = read_npy(folder.path("out/neighbors.npy")).unwrap();
    let distances: Array2<f32> = read_npy(folder.path("out/distances.npy")).unwrap();
    assert_eq!((neighbors.dim(), distances.dim()), ((40, 6), (40, 6)));
    for cell in 0..40 {
        let wanted = (&scaled - &scaled.row(cell))
            .pow2()
            .sum_axis(Axis(1))
            .sqrt();
        let mut order = Vec::from_iter(0..40);
        order.sort_by(|&a, &b| wanted[a].total_cmp(&wanted[b]));
        for (rank, &other) in order[..6].iter().enumerate() {
            assert_eq!(neighbors[[cell, rank]], other as i64, "cell {cell}");
            let got = distances[[cell, rank]].into();
            assert!(is_close(got, wanted[other], 1e-4), "cell {cell}: {got}");
        }
    }

    // The coordinates are centred and uncorrelated, and each varies less than the one before.
    let scores: Array2<f32> = read_npy(folder.path("out/pca.npy")).unwrap();
    assert_eq!(scores.dim(), (40, 8));
    assert!(scores.sum_axis(Axis(0)).iter().all(|sum| sum.abs() < 1e-3));
    let products = scores.t().dot(&scores);
    assert!(products.diag().iter().is_sorted_by(|a, b| a > b));
    let mut products = products.indexed_iter();
    assert!(products.all(|((row, column), x)| row == column || x.abs() < 1e-2));
}

#[test]
fn times_each_step_and_writes_the_same_five_files_every_time() {
    let folder = with_counts();
    let printed = folder.run("single_cell in.npy a/first --genes 5 --components 3");
    let steps = printed.lines().filter(|line| line.ends_with(" s"));
    assert_eq!(steps.count(), 8, "{printed}");
    assert!(printed.contains("40 cells by 9 genes"), "{printed}");
    assert_eq!(files_in(&folder, "a/first"), OUTPUTS);
    let picture = fs::read_to_string(folder.path("a/first/pca.svg")).unwrap();
    assert!((35..=40).contains(&picture.matches("<circle").count()));
    assert!(picture.contains("PC 2") && picture.trim_end().ends_with("</svg>"));

    // A folder that exists keeps its other files.
    folder.put("a/pca.npy", b"old");
    folder.run("single_cell in.npy a --genes 5 --components 3");
    let read = |place: &str, name| fs::read(folder.path(place).join(name)).unwrap();
    assert!(
        OUTPUTS
            .iter()
            .all(|name| read("a", name) == read("a/first", name))
    );
}

#[test]
fn if_one_output_cannot_be_written_none_is() {
    let folder = with_counts();
    fs::create_dir_all(folder.path("out/pca.svg")).unwrap();
    folder.put("out/genes.txt", b"kept");
    folder.fail("single_cell in.npy out", 1, &["cannot write", "pca.svg"]);
    assert_eq!(files_in(&folder, "out"), ["genes.txt", "pca.svg"]);
    assert_eq!(fs::read(folder.path("out/genes.txt")).unwrap(), b"kept");
    folder.fail("single_cell in.npy in.npy", 1, &["not a folder"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_read_shows_progress_and_a_signal_leaves_no_folder() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let folder = Folder::new();
    let mut command = folder.command("single_cell /dev/stdin new/out");
    command.env("WARPKIT_DEVICE", "cpu").stdout(Stdio::null());
    let mut child = command
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (_input, notes) = (child.stdin.take(), child.stderr.take().unwrap());
    let mut lines = BufReader::new(notes).lines().take(10);
    assert!(lines.any(|line| line.unwrap().ends_with(" s, read")));
    assert!(folder.path("new/out").is_dir());
    // SAFETY: `kill` takes no pointers. The child has not been reaped, so the number is its own.
    unsafe { libc::kill(child.id().cast_signed(), libc::SIGTERM) };
    assert!(!child.wait().unwrap().success());
    assert_eq!(folder.count_files(), 0);
}

#[test]
fn refuses_counts_and_options_that_leave_nothing_to_find() {
    let folder = Folder::new();
    for (counts, words) in [
        (array![[1.0_f32, 2.0]], "two cells"),
        (array![[0.0, 0.0], [0.0, 0.0]], "no gene varies"),
        (array![[1.0, 3.0], [2.0, 6.0]], "no gene varies"),
        (array![[3e38, 3e38], [1.0, 2.0]], "total is too far"),
        (array![[1e-40, 0.0], [1.0, 2.0]], "total is too far"),
    ] {
        write_npy(folder.path("in.npy"), &counts).unwrap();
        folder.fail("single_cell in.npy out", 1, &[words]);
    }
    folder.fail("single_cell in.npy", 2, &["required"]);
    for option in ["genes", "components", "neighbors", "target-sum", "clip"] {
        for value in ["0", "-1", "nan"] {
            folder.fail(&format!("single_cell --{option}={value}"), 2, &[option]);
        }
    }
}

#[test]
fn too_many_neighbours_are_refused_before_the_read() {
    let folder = with_counts();
    let words = ["--neighbors", "at most 1024"];
    folder.fail("single_cell missing.npy out --neighbors 1025", 2, &words);
    let notes = folder.notes("single_cell in.npy out --neighbors 1024");
    assert!(notes.contains("only 40 of the 1024 neighbours"), "{notes}");
}
