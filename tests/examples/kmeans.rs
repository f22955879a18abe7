//! `kmeans` on tables.

use ndarray::{Array1, Array2, Axis, ShapeBuilder, array};
use ndarray_npy::{read_npy, write_npy};

use crate::Folder;

/// Three groups of two points, far from the origin.
fn groups() -> Array2<f64> {
    let offsets = array![[0, 0], [500, 0], [0, 2], [0, 900], [502, 0], [2, 900]];
    offsets.mapv(|offset| 1e12 + f64::from(offset))
}

fn labels(folder: &Folder) -> Array1<i32> {
    read_npy(folder.path("labels.npy")).unwrap()
}

#[test]
fn finds_groups_in_any_type_and_memory_order() {
    let folder = Folder::new();
    let mut by_columns = Array2::zeros((6, 2).f());
    by_columns.assign(&groups().mapv(|x| x as i64));
    write_npy(folder.path("floats.npy"), &groups()).unwrap();
    write_npy(folder.path("integers.npy"), &by_columns).unwrap();
    for name in ["floats", "integers"] {
        let printed = folder.run(&format!("kmeans {name}.npy labels.npy --clusters 3"));
        let labels = labels(&folder);
        let (a, b, c) = (labels[0], labels[1], labels[3]);
        assert!(
            labels == array![a, b, a, c, b, c] && a != b && b != c && c != a,
            "{labels}"
        );
        let line = format!("cluster {b}: 2 points around [1000000000501, 1000000000000]");
        assert!(printed.contains(&line), "{printed}");
    }
}

/// Evenly spread points take many rounds.
#[test]
fn ends_with_each_point_nearest_to_the_mean_of_its_own_cluster() {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(0));
    let points = Array2::from_shape_simple_fn((300, 2), || rng.f64());
    write_npy(folder.path("in.npy"), &points).unwrap();
    let printed = folder.run("kmeans in.npy labels.npy --clusters 5");
    assert!(
        printed.contains("settled") && !printed.contains("round 1\n"),
        "{printed}"
    );
    let labels = labels(&folder);
    let means = [0, 1, 2, 3, 4].map(|cluster| {
        let rows: Vec<_> = (0..300).filter(|&row| labels[row] == cluster).collect();
        points.select(Axis(0), &rows).mean_axis(Axis(0)).unwrap()
    });
    for (point, &label) in points.outer_iter().zip(&labels) {
        let squares = means.each_ref().map(|mean| (mean - &point).pow2().sum());
        assert!(
            squares
                .iter()
                .all(|&other| squares[label as usize] <= other),
            "{point}"
        );
    }
}

#[test]
fn more_clusters_than_different_points_leaves_some_empty() {
    let folder = Folder::new();
    write_npy(folder.path("in.npy"), &Array2::from_elem((4, 2), 7_f32)).unwrap();
    let printed = folder.run("kmeans in.npy labels.npy --clusters 2");
    assert!(
        printed.contains("cluster 1: 0 points around [7, 7]"),
        "{printed}"
    );
    assert_eq!(labels(&folder), array![0, 0, 0, 0]);
}

#[test]
fn says_if_it_stops_before_it_has_settled() {
    assert!(
        Folder::new()
            .notes("kmeans --rounds 0")
            .contains("stopped after 0 rounds")
    );
}

#[test]
fn refuses_what_is_no_table_to_cluster() {
    let folder = Folder::new();
    let mut with_nan = groups();
    with_nan[[1, 1]] = f64::NAN;
    write_npy(folder.path("in.npy"), &groups()).unwrap();
    write_npy(folder.path("nan.npy"), &with_nan).unwrap();
    write_npy(folder.path("line.npy"), &array![1.0, 2.0]).unwrap();
    folder.fail("kmeans in.npy out.npy", 1, &["6 rows", "8 clusters"]);
    folder.fail("kmeans nan.npy out.npy --clusters 2", 1, &["NaN"]);
    folder.fail(
        "kmeans line.npy out.npy",
        1,
        &["line.npy", "[2]", "rows and columns"],
    );
    folder.fail("kmeans missing.npy out.npy", 1, &["missing.npy"]);
    folder.fail("kmeans in.npy", 2, &["required"]);
    folder.fail("kmeans --clusters 0", 2, &["--clusters"]);
}
