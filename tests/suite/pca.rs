//! Principal components, against Jacobi's method in `f64`.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::{Array1, Array2, Axis, Ix2, array, s};
use warpkit::{DType, Device, DeviceRef, ErrorKind, Real};
use warpkit_workspace::number::{Number, normal, two_to};

use crate::heavy::gpu;
use crate::scratch::scratch_of;
use crate::support::*;

/// The side from which a few components are found by iteration.
const ITERATED: usize = 65;

/// What docs/pca.md states.
fn tolerance<T: Number>() -> f64 {
    if T::DTYPE == DType::F32 { 1e-5 } else { 1e-12 }
}

/// The eigenvalues of a symmetric matrix, largest first.
fn jacobi(matrix: Array2<f64>) -> Vec<f64> {
    let side = matrix.nrows();
    let negligible = 1e-17 * matrix.diag().sum();
    let mut a: Vec<f64> = matrix.into_iter().collect();
    let mut has_rotated = true;
    while std::mem::take(&mut has_rotated) {
        for (p, q) in (0..side).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let joint = a[p * side + q];
            if joint.abs() <= negligible {
                continue;
            }
            has_rotated = true;
            let angle = (2.0 * joint / (a[p * side + p] - a[q * side + q])).atan() / 2.0;
            let (sin, cos) = angle.sin_cos();
            for (across, along) in [(side, 1), (1, side)] {
                for at in 0..side {
                    let (i, j) = (p * across + at * along, q * across + at * along);
                    (a[i], a[j]) = (cos * a[i] + sin * a[j], cos * a[j] - sin * a[i]);
                }
            }
            (a[p * side + q], a[q * side + p]) = (0.0, 0.0);
        }
    }
    let mut values: Vec<_> = a.into_iter().step_by(side + 1).collect();
    values.sort_by(|a, b| b.total_cmp(a));
    values
}

fn close(name: &str, got: &Array2<f64>, wanted: &Array2<f64>, bound: f64) -> Result<()> {
    ensure!(got.shape() == wanted.shape(), "{name}: {:?}", got.shape());
    let [values, wanted] = [got, wanted].map(|x| x.iter().copied().collect::<Vec<_>>());
    compare(got.shape(), &values, &|index| (wanted[index], bound)).context(name.to_owned())
}

fn matrix<T: Number>(array: &DeviceRef<T>, rows: usize) -> Result<Array2<f64>> {
    let values = values(array)?;
    Ok(Array2::from_shape_vec((rows, values.len() / rows), values)?)
}

/// Checks all that a fit of `x` gives. Where variances tie, any of the right components pass.
fn check<T: Real + Number>(x: &DeviceRef<T>, count: usize) -> Result<()> {
    let (pca, rows, tolerance) = (x.pca(count)?, x.shape()[0], tolerance::<T>());
    let data = matrix(x, rows)?;
    // Differences from one row are exact where the mean is huge.
    let shifted = &data - &data.row(0);
    let offset = shifted.sum_axis(Axis(0)) / rows as f64;
    let centred = shifted - &offset;
    let gram = match rows >= centred.ncols() {
        true => centred.t().dot(&centred),
        false => centred.dot(&centred.t()),
    };
    let wanted = Array1::from(jacobi(gram)) / (rows - 1) as f64;
    let (bound, spread) = (tolerance * wanted[0], wanted[0].sqrt());

    let (mean, wanted_mean) = (values(pca.mean())?, offset + data.row(0));
    compare(&[data.ncols()], &mean, &|column| {
        let mean = wanted_mean[column];
        (mean, 2.0 * T::ROUNDING * mean.abs() + tolerance * spread)
    })?;
    let variances = values(pca.variances())?;
    compare(&[count], &variances, &|index| (wanted[index], bound)).context("variances")?;
    ensure!(variances.is_sorted_by(|a, b| a >= b) && variances[count - 1] >= 0.0);

    let components = matrix(pca.components(), count)?;
    let overlaps = components.dot(&components.t());
    close("overlaps", &overlaps, &Array2::eye(count), tolerance)?;
    let scores = centred.dot(&components.t());
    let images = scores.t().dot(&centred) / (rows - 1) as f64;
    let stretched = &components * &Array1::from(variances).insert_axis(Axis(1));
    close("images", &images, &stretched, bound)?;
    for row in components.rows() {
        let peak = row.fold(
            0.0,
            |peak: f64, &x| if x.abs() > peak.abs() { x } else { peak },
        );
        ensure!(peak > 0.0, "the largest loading is {peak}");
    }
    let got = matrix(&pca.transform(x)?, rows)?;
    close("scores", &got, &scores, tolerance * spread)
}

fn check_both(data: &Array2<f64>, count: usize) -> Result<()> {
    let x = device().upload(data)?;
    check(&x, count).context("f64")?;
    check(&x.cast::<f32>()?, count).context("f32")
}

fn noise(rng: &mut Rng, rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_simple_fn((rows, columns), || normal(rng))
}

/// Random orthonormal rows, which are also orthogonal to a constant row if `centred`.
fn orthonormal(rng: &mut Rng, count: usize, length: usize, centred: bool) -> Array2<f64> {
    let mut rows = noise(rng, count + 1, length);
    rows.row_mut(0)
        .fill(f64::from(centred) / (length as f64).sqrt());
    for index in 1..=count {
        let (done, mut rest) = rows.view_mut().split_at(Axis(0), index);
        let mut row = rest.row_mut(0);
        for _ in 0..2 {
            row -= &done.dot(&row).dot(&done);
        }
        row /= row.dot(&row).sqrt();
    }
    rows.slice_move(s![1.., ..])
}

/// Data whose variances are proportional to `spectrum` of their numbers.
fn with_spectrum(
    rng: &mut Rng,
    [rows, columns]: [usize; 2],
    spectrum: fn(f64) -> f64,
) -> Array2<f64> {
    let rank = columns.min(rows - 1);
    let lengths = Array1::from_shape_fn(rank, |index| spectrum(index as f64).sqrt());
    let scores = orthonormal(rng, rank, rows, true).reversed_axes() * lengths;
    scores.dot(&orthonormal(rng, rank, columns, false))
}

#[test]
fn a_small_table_has_the_components_of_scikit_learn() -> Result<()> {
    let table = array![
        [2.0, 0.0, 1.0],
        [0.0, 1.0, 5.0],
        [4.0, 4.0, 0.0],
        [1.0, 7.0, 2.0]
    ];
    let pca = device().upload(&table)?.pca(2)?;
    let variances = array![[10.848731496806, 6.415167618992]];
    close("variances", &matrix(pca.variances(), 1)?, &variances, 1e-11)?;
    let components = array![
        [0.229983283725, 0.901340874173, -0.367004520072],
        [-0.578542780155, 0.429866778351, 0.69318309587]
    ];
    close(
        "components",
        &pca.components().download()?,
        &components,
        1e-11,
    )
}

#[test]
fn any_view_tall_or_wide() -> Result<()> {
    fn case<T: Real + Number>(rng: &mut Rng) -> Result<()> {
        let shape = [
            1 + log_uniform(rng, scaled(30, 200)),
            log_uniform(rng, scaled(30, 200)),
        ];
        let layout = Layout::random_input(rng, &shape);
        let count = log_uniform(rng, shape[0].min(shape[1]));
        let x = Placed::<T>::input(device(), layout, &mut |_| 3.0 + normal(rng))?;
        check(&x.view()?, count).with_context(|| format!("{count} of {x}"))
    }
    repeat(12, &[case::<f32>, case::<f64>])
}

#[test]
fn iteration_converges_on_every_kind_of_spectrum() -> Result<()> {
    let spectra: [fn(f64) -> f64; 7] = [
        |index| 1.0 / (1.0 + index),
        |index| 1e-3f64.powf(index),
        // Two spikes over a nearly flat bulk.
        |index| if index < 2.0 { 1e3 } else { 1.0 - 1e-3 * index },
        |index| 1.0 - 1e-9 * index,
        |_| 1.0,
        // More equal variances than a block has vectors.
        |index| if index < 50.0 { 1.0 } else { 40.0 / index },
        // A rank below the number asked for.
        |index| f64::from(index < 2.0),
    ];
    let (short, count) = scaled((ITERATED + 1, 4), (180, 50));
    for_each(
        spectra.into_iter().enumerate(),
        |(number, spectrum), rng| {
            let [tall, wide] = [[short + 6, short], [short, short + 6]]
                .map(|shape| with_spectrum(rng, shape, spectrum));
            // The simulator has time for one of the four.
            match scaled(Some(number % 2), None) {
                Some(0) => check(&device().upload(&wide)?.cast::<f32>()?, count),
                Some(_) => check(&device().upload(&tall)?, count),
                None => check_both(&tall, count).and_then(|()| check_both(&wide, count)),
            }
        },
    )
}

#[test]
fn a_huge_mean_costs_nothing() -> Result<()> {
    for_each([[40, 6], [6, 40]], |[rows, columns], rng| {
        // The spread is a few steps of the type, so the mean's own rounding matters.
        let spread = noise(rng, rows, columns) * 2.0;
        check(&device().upload(&(&spread + 4e15))?, 5)?;
        check(&device().upload(&(spread - 1e7))?.cast::<f32>()?, 5)
    })
}

#[test]
fn constant_and_repeated_columns_and_rows() -> Result<()> {
    let shapes = [[9, 5], [5, 9], [2, 1], [2, 7], [ITERATED; 2]];
    for_each(shapes, |[rows, columns], rng| {
        let count = rows.min(columns).min(5);
        let mut data = Array2::from_elem((rows, columns), 1e20);
        check_both(&data, count).context("all constant")?;
        let column = noise(rng, rows, 1);
        data.slice_mut(s![.., -1..]).assign(&column);
        check_both(&data, count).context("one column varies")?;
        data.assign(&column);
        check_both(&data, count).context("equal columns")
    })
}

#[test]
fn the_scale_of_the_data_changes_only_the_variances() -> Result<()> {
    fn case<T: Real + Number>(exponents: [i32; 2]) -> Result<()> {
        let whole = (noise(&mut Rng::with_seed(0), 300, 3) * 4.0).round();
        let fit = |factor: f64| device().upload(&(&whole * factor))?.cast::<T>()?.pca(3);
        let plain = fit(1.0)?;
        let (variances, components) = (values(plain.variances())?, matrix(plain.components(), 3)?);
        for factor in exponents.map(two_to) {
            let pca = fit(factor)?;
            let got = matrix(pca.components(), 3)?;
            close("components", &got, &components, tolerance::<T>())?;
            compare(&[3], &values(pca.variances())?, &|index| {
                let wanted = variances[index] * factor * factor;
                (wanted, tolerance::<T>() * wanted + T::TINIEST)
            })?;
        }
        Ok(())
    }
    // Sums of squares would overflow at the first, and squares underflow at the second.
    case::<f32>([61, -120])?;
    case::<f64>([509, -1000])
}

#[test]
fn chunks_cover_either_side() -> Result<()> {
    let (long, short) = scaled((33_001, 2), (100_001, 24));
    let data = noise(&mut Rng::with_seed(0), long, short) + 100.0;
    let tall = device().upload(&data.mapv(|x| x as f32))?;
    check(&tall, 2)?;
    check(&tall.t(), 2)
}

#[test]
fn a_fit_takes_no_copy_of_the_input_and_has_the_same_bits_every_time() -> Result<()> {
    let device = Device::auto()?;
    let tall = device.random_normal::<f32>(&scaled([20_000, 8], [2_000_000, 200]), 0)?;
    let mut fits = Vec::new();
    for _ in 0..2 {
        let bytes = scratch_of(&device, &mut || {
            let pca = tall.pca(1)?;
            fits.push([pca.variances().to_vec()?, pca.components().to_vec()?]);
            Ok(())
        })?;
        ensure!(bytes < 3 * tall.len(), "{bytes} bytes of scratch");
    }
    ensure!(fits[0] == fits[1]);
    Ok(())
}

#[test]
fn other_rows_are_scored_on_their_own_stream() -> Result<()> {
    let pca = device()
        .upload(&array![[1.0f32, 5.0], [3.0, 5.0]])?
        .pca(1)?;
    let stream = device().new_stream()?;
    let scores =
        pca.transform(&*stream.upload(&array![[0.0, 9.0], [f32::NAN, 0.0], [7.0, 1.0]])?)?;
    assert_eq!(scores.stream(), &stream);
    compare_exactly(&[3, 1], &values(&scores)?, &|row| {
        [-2.0, f64::NAN, 5.0][row]
    })?;
    assert_eq!(pca.transform(&*device().zeros(&[0, 2])?)?.shape(), [0, 1]);
    Ok(())
}

#[test]
fn bad_input_is_refused_by_name() -> Result<()> {
    let zeros = |shape: &[usize]| device().zeros::<f32>(shape);
    for (shape, count, cause) in [
        (&[5][..], 1, "matrix"),
        (&[2, 2, 2], 1, "matrix"),
        (&[1, 5], 1, "two rows"),
        (&[0, 5], 1, "two rows"),
        (&[5, 0], 1, "5 x 0"),
        (&[5, 3], 0, "0 components"),
        (&[5, 3], 4, "4 components"),
        (&[3, 5], usize::MAX, "3 x 5"),
    ] {
        assert_refused(zeros(shape)?.pca(count), ErrorKind::Shape, &["pca:", cause]);
    }
    for (value, cause) in [
        (f32::NAN, "column 2 has a NaN"),
        (f32::NEG_INFINITY, "column 2 has a NaN or an infinity"),
        (f32::MAX, "range of f32"),
    ] {
        let mut x = zeros(&[4, 3])?;
        x.slice_mut(s![1, 2])?.fill(value)?;
        assert_refused(x.pca(1), ErrorKind::InvalidArgument, &["pca:", cause]);
    }
    // Each column's variance is in range, but not their sum.
    let x = device().upload(&array![[1e19f32, 1e19], [-1e19, -1e19]])?;
    assert_refused(x.pca(1), ErrorKind::InvalidArgument, &["range of f32"]);

    let pca = zeros(&[4, 3])?.pca(2)?;
    let words = ["transform:", "3 columns"];
    assert_refused(pca.transform(&*zeros(&[4, 2])?), ErrorKind::Shape, &words);
    assert_refused(pca.transform(&*zeros(&[3])?), ErrorKind::Shape, &["matrix"]);
    let foreign = Device::cpu().zeros(&[0, 3])?;
    assert_refused(pca.transform(&foreign), ErrorKind::DeviceMismatch, &["fit"]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_pca_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let (rows, columns) = ((1 << 24) + 1000, 256);
    let mut x = device.full(&[rows, columns], 5.0f32)?;
    x.slice_mut(s![-1, -1])?.fill(1005.0)?;
    x.slice_mut(s![-2, -1])?.fill(-995.0)?;
    x.slice_mut(s![0, 3])?.fill(15.0)?;
    x.slice_mut(s![-3, 3])?.fill(-5.0)?;
    let pca = x.pca(2)?;
    let variances = array![[2e6, 200.0]] / (rows - 1) as f64;
    let got = matrix(pca.variances(), 1)?;
    close(
        "variances",
        &(got / &variances),
        &Array2::ones((1, 2)),
        1e-5,
    )?;
    let scores = pca.transform(&x)?.slice(s![-4.., ..])?.cast::<f64>()?;
    let wanted = array![[0.0, 0.0], [0.0, -10.0], [-1000.0, 0.0], [1000.0, 0.0]];
    close("scores", &scores.download::<Ix2>()?, &wanted, 1e-2)
}
