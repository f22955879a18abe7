//! Nearest neighbours, against a search of every pair in `f64`.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::{array, s};
use warpkit::{Device, ErrorKind, Metric, NearestOptions, Real};
use warpkit_workspace::number::{Number, normal, two_to};
use warpkit_workspace::reference::nearest;

use crate::scratch::scratch_of;
use crate::support::*;

/// Draws the value in a row and a column. Points and queries come from the same one.
type Draw = fn(usize, usize, &mut Rng) -> f64;

const NORMAL: Draw = |_, _, rng| normal(rng);
/// Whole numbers, among which most distances tie.
const LATTICE: Draw = |_, _, rng| rng.i32(-2..=2).into();

/// Data that would mislead a search by rounded values alone.
const HARD: [Draw; 8] = [
    LATTICE,
    // All the same.
    |_, _, _| 7.5,
    // A mean that leaves `f32` few digits.
    |_, _, rng| 1e6 + normal(rng),
    // Clusters so tight that `f16` cannot tell their points apart.
    |row, column, rng| ((row % 3) * (column + 1)) as f64 + 1e-5 * normal(rng),
    // Clusters about as wide as the rounding of `f16`, which then changes the order.
    |row, _, rng| (row % 2) as f64 * 2.0 - 1.0 + 1e-3 * normal(rng),
    // One far point, which makes the others subnormal.
    |row, _, rng| if row == 1 { 1e12 } else { normal(rng) },
    // Lengths of every size.
    |row, _, rng| normal(rng) * two_to(row as i32 % 61 - 30),
    // Sorted, so that neighbours share a group.
    |row, _, rng| row as f64 + rng.f64(),
];

#[derive(Clone, Copy, Debug)]
struct Case {
    /// Queries, points and dimensions.
    sides: [usize; 3],
    k: usize,
    draw: Draw,
    options: NearestOptions,
}

impl Case {
    fn new(sides: [usize; 3], k: usize, draw: Draw) -> Self {
        Self {
            sides,
            k,
            draw,
            options: NearestOptions::new(),
        }
    }

    fn check<T: Real + Number>(&self, device: &Device, rng: &mut Rng) -> Result<()> {
        let ([_, _, dimensions], k) = (self.sides, self.k);
        let mut place = |rows: usize| {
            let layout = Layout::random_input(rng, &[rows, dimensions]);
            let mut draw = |i: usize| (self.draw)(i / dimensions, i % dimensions, rng);
            Placed::<T>::input(device, layout, &mut draw)
        };
        let (queries, points) = (place(self.sides[0])?, place(self.sides[1])?);
        let (distances, indices) =
            points
                .view()?
                .nearest_with(&*queries.view()?, k, self.options)?;
        let (queries, points) = (queries.initial(), points.initial());
        let wanted = queries
            .chunks(dimensions)
            .flat_map(|query| nearest(&points, query, k));
        let wanted: Vec<_> = wanted.collect();

        let shape = [self.sides[0], k];
        ensure!(distances.shape() == shape && indices.shape() == shape);
        let rounding = T::ROUNDING + dimensions as f64 * f64::EPSILON;
        compare(&shape, &values(&distances)?, &|i| {
            (wanted[i].0, rounding * wanted[i].0)
        })
        .with_context(|| format!("distances of {self:?}"))?;
        let indices = indices.to_vec()?;
        let sums_are_exact = points
            .iter()
            .chain(&queries)
            .all(|x| x.fract() == 0.0 && x.abs() < 10.0);
        for (i, (&got, &(distance, index))) in indices.iter().zip(&wanted).enumerate() {
            // Two orders of summing in `f64` can rank differently only what is this close.
            let point = &points[got as usize * dimensions..][..dimensions];
            let own = nearest(point, &queries[i / k * dimensions..][..dimensions], 1)[0].0;
            let is_near_tie = !sums_are_exact
                && (own - distance).abs() <= dimensions as f64 * f64::EPSILON * distance
                && point != &points[index * dimensions..][..dimensions]
                && !indices[i - i % k..i].contains(&got);
            ensure!(
                got == index as i64 || is_near_tie,
                "result {i} of {self:?} is {got}, not {index}"
            );
        }
        Ok(())
    }

    fn check_either(&self, rng: &mut Rng) -> Result<()> {
        match rng.bool() {
            true => self.check::<f32>(device(), rng),
            false => self.check::<f64>(device(), rng),
        }
    }
}

#[test]
fn any_shape_layout_and_k() -> Result<()> {
    for_each(0..scaled(12, 30), |_, rng| {
        let sides = scaled([20, 600, 140], [600, 5_000, 200]).map(|most| log_uniform(rng, most));
        let k = log_uniform(rng, sides[1].min(300));
        Case::new(sides, k, pick(rng, &[NORMAL, LATTICE])).check_either(rng)
    })
}

#[test]
fn dimensions_on_both_sides_of_a_slice_and_a_stage() -> Result<()> {
    for_each([1, 3, 32, 33, 64, 65, 97, 129], |dimensions, rng| {
        Case::new(
            scaled([3, 70, dimensions], [300, 3_000, dimensions]),
            3,
            NORMAL,
        )
        .check::<f32>(device(), rng)
    })
}

#[test]
fn one_neighbor_on_both_sides_of_a_batch_and_of_its_own_kernel() -> Result<()> {
    let cases = [(1, 3), (2, 1_500), (64, 40), (65, 40), (128, 9), (129, 40)];
    for_each(cases, |(dimensions, points), rng| {
        let sides = scaled([17, points, dimensions], [301, 30 * points, dimensions]);
        Case::new(sides, 1, LATTICE).check::<f32>(device(), rng)?;
        Case::new(sides, 1, NORMAL).check::<f64>(device(), rng)
    })
}

#[test]
fn a_distance_has_the_same_bits_for_any_k() -> Result<()> {
    let points = device().random_normal::<f64>(&[40, 70], 1)?;
    let queries = device().random_normal::<f64>(&[9, 70], 2)?;
    let first = |k| points.nearest(&queries, k)?.0.slice(s![.., 0])?.to_vec();
    assert_eq!(first(1)?, first(2)?);
    Ok(())
}

#[test]
fn rounding_never_changes_the_answer() -> Result<()> {
    let cases = HARD.into_iter().flat_map(|draw| [(draw, 1), (draw, 5)]);
    for_each(cases, |(draw, k), rng| {
        let dimensions = pick(rng, &[2, 50]);
        Case::new(
            scaled([6, 250, dimensions], [260, 10_000, dimensions]),
            k,
            draw,
        )
        .check_either(rng)
    })
}

#[test]
fn many_neighbors_with_scores_and_without() -> Result<()> {
    for_each(
        [(1_100, 1_024), (2_300, 256), (33, 33), (600, 32)],
        |(points, k), rng| {
            Case::new([scaled(1, 100), points, 2], k, LATTICE).check::<f32>(device(), rng)
        },
    )
}

#[test]
fn several_chunks_stretches_and_octets_in_a_group() -> Result<()> {
    let mut case = Case::new([600, 40, 2], 2, NORMAL);
    case.options = case.options.chunk_bytes(1);
    let long = Case::new(scaled([2, 4_200, 3], [40, 1_000_003, 3]), 2, NORMAL);
    for_each([case, long], |case, rng| case.check::<f32>(device(), rng))
}

#[test]
fn turing_scores_with_its_own_instruction() -> Result<()> {
    for_each([NORMAL, HARD[4]], |draw, rng| {
        Case::new(scaled([9, 200, 70], [300, 4_000, 70]), 4, draw)
            .check::<f32>(&device().posing_as(7, 5)?, rng)
    })
}

#[test]
fn squares_beyond_the_range_of_the_type() -> Result<()> {
    for scale in [two_to(1000), two_to(-1000) * two_to(-60), 1.0] {
        let points = device().upload(&(array![[0.0, 0.0], [6.0, 8.0], [3.0, 4.0]] * scale))?;
        let (distances, indices) = points.nearest(&*points.slice(s![..1, ..])?, 3)?;
        assert_eq!(distances.to_vec()?, [0.0, 5.0 * scale, 10.0 * scale]);
        assert_eq!(indices.to_vec()?, [0, 2, 1]);
    }
    let points = device().upload(&array![[f32::MAX], [f32::MIN], [-1e38]])?;
    let (distances, indices) = points.nearest(&*points.slice(s![..1, ..])?, 3)?;
    assert_eq!(distances.to_vec()?, [0.0, f32::INFINITY, f32::INFINITY]);
    assert_eq!(indices.to_vec()?, [0, 2, 1]);
    Ok(())
}

#[test]
fn cosine_ignores_length_and_keeps_small_angles() -> Result<()> {
    let options = NearestOptions::new().metric(Metric::Cosine);
    let points = array![
        [-1e30_f32, 0.0],
        [3.0, 3.0],
        [1.0, 1e-6],
        [0.0, 1e-30],
        [7.0, 7.0]
    ];
    let queries = device().upload(&array![[5.0_f32, 0.0]])?;
    let (distances, indices) = device()
        .upload(&points)?
        .nearest_with(&queries, 5, options)?;
    assert_eq!(indices.to_vec()?, [2, 1, 4, 3, 0]);
    let diagonal = 1.0 - 0.5_f64.sqrt();
    let wanted = [5e-13, diagonal, diagonal, 1.0, 2.0];
    compare(&[5], &values(&distances)?, &|i| {
        (wanted[i], 2e-7 * wanted[i])
    })
}

#[test]
fn nothing_to_find_gives_empty_results() -> Result<()> {
    let (points, none) = (device().zeros::<f32>(&[4, 3])?, device().zeros(&[0, 3])?);
    assert_eq!(points.nearest(&none, 2)?.1.shape(), [0, 2]);
    assert_eq!(none.nearest(&points, 0)?.0.shape(), [4, 0]);
    Ok(())
}

#[test]
fn bad_input_is_refused_by_name() -> Result<()> {
    let zeros = |shape: &[usize]| device().zeros::<f64>(shape);
    let (points, many) = (zeros(&[4, 3])?, zeros(&[2_000, 3])?);
    let shape = |result, words: &str| assert_refused(result, ErrorKind::Shape, &["nearest", words]);
    shape(points.nearest(&zeros(&[4, 2])?, 1), "the queries have 2");
    shape(points.nearest(&zeros(&[3])?, 1), "[4, 3] and [3]");
    shape(points.nearest(&points, 5), "only 4 points");
    shape(many.nearest(&points, 1_025), "at most 1024");
    shape(
        zeros(&[4, 0])?.nearest(&zeros(&[1, 0])?, 1),
        "no dimensions",
    );
    shape(
        zeros(&[1, 3])?
            .broadcast(&[(1 << 32) + 1, 3])?
            .nearest(&points, 1),
        "below 2^31",
    );

    let value = |result, words: &str| {
        assert_refused(result, ErrorKind::InvalidArgument, &["nearest", words])
    };
    let (good, cosine) = (
        device().upload(&array![[1.0], [2.0]])?,
        NearestOptions::new().metric(Metric::Cosine),
    );
    for bad in [f64::NAN, f64::INFINITY] {
        let bad = device().upload(&array![[1.0], [2.0], [bad]])?;
        value(bad.nearest(&good, 1), "point 2 has NaN or an infinity");
        value(
            good.nearest_with(&bad, 1, cosine),
            "query 2 has NaN or an infinity",
        );
    }
    value(
        good.nearest_with(&zeros(&[1, 1])?, 1, cosine),
        "query 0 is zero",
    );
    value(
        device()
            .upload(&array![[f64::MAX], [f64::MIN]])?
            .nearest(&good, 1),
        "too far apart",
    );
    assert_refused(
        good.nearest(&Device::cpu().zeros(&[1, 1])?, 1),
        ErrorKind::DeviceMismatch,
        &["nearest"],
    );
    Ok(())
}

/// Every point is its own nearest, in memory that is far less than a bit for each pair.
#[test]
#[ignore = "needs a GPU"]
fn heavy_memory_grows_with_the_sum_of_the_sides() -> Result<()> {
    let (gpu, count) = (Device::cuda(0)?, 500_000);
    let points = gpu.random_normal::<f32>(&[count, 16], 1)?;
    let mut runs = Vec::new();
    let bytes = scratch_of(&gpu, &mut || {
        for _ in 0..2 {
            let (distances, indices) = points.nearest(&points, 4)?;
            runs.push((distances.to_vec()?, indices.to_vec()?));
        }
        Ok(())
    })?;
    ensure!(bytes < 3 << 29, "it took {bytes} bytes");
    ensure!(runs[0] == runs[1], "two runs differ");
    ensure!(runs[0].1.iter().step_by(4).copied().eq(0..count as i64));
    Ok(())
}
