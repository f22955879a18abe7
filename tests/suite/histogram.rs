//! Histograms, against a search of the edges on the host.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::{Array1, ArrayD, Axis, array};
use warpkit::{Bins, ErrorKind, Numeric, bf16, f16};
use warpkit_workspace::number::{Number, normal};

use crate::support::*;

const INFINITY: f64 = f64::INFINITY;

#[derive(Clone, Debug)]
enum Request {
    Equal(usize, f64, f64),
    Given(Vec<f64>),
}

impl Request {
    /// The bins, and the edges that NumPy compares values of `T` with.
    fn bins<T: Number>(&self) -> Result<(Bins, Vec<f64>)> {
        Ok(match *self {
            Self::Equal(count, low, high) => {
                let step = (high - low) / count as f64;
                let edges = (0..count).map(|bin| bin as f64 * step + low).chain([high]);
                let is_float = T::ROUNDING > 0.0;
                let edges = edges.map(|edge| {
                    if is_float {
                        T::narrow(edge).widen()
                    } else {
                        edge
                    }
                });
                (Bins::equal(count, low..=high)?, edges.collect())
            }
            Self::Given(ref edges) => (Bins::from_edges(edges)?, edges.clone()),
        })
    }
}

fn counted(values: impl Iterator<Item = f64>, edges: &[f64]) -> Vec<f64> {
    let bins = edges.len() - 1;
    let mut counts = vec![0.0; bins];
    for x in values.filter(|x| (edges[0]..=edges[bins]).contains(x)) {
        counts[edges[..bins].partition_point(|&edge| edge <= x) - 1] += 1.0;
    }
    counts
}

/// `value` is given the edges.
fn check<T: Numeric + Number>(
    layout: Layout,
    axis: Option<usize>,
    request: &Request,
    value: &mut dyn FnMut(&[f64]) -> f64,
) -> Result<()> {
    let ((bins, edges), mut shape) = (request.bins::<T>()?, layout.shape.clone());
    // The guards are ordinary values, which would be counted.
    let placed = Placed::<T>::updated(device(), layout, &mut |_| value(&edges))?;
    let (x, host) = (
        placed.view()?,
        ArrayD::from_shape_vec(&shape[..], placed.initial())?,
    );
    let (got, wanted) = match axis {
        Some(axis) => {
            shape.remove(axis);
            let lines = host.lanes(Axis(axis)).into_iter();
            let wanted = lines.flat_map(|line| counted(line.into_iter().copied(), &edges));
            (x.histogram_axis(Axis(axis), &bins)?, wanted.collect())
        }
        None => {
            shape.clear();
            (x.histogram(&bins)?, counted(host.into_iter(), &edges))
        }
    };
    shape.push(bins.count());
    ensure!(
        got.shape() == shape,
        "the counts have shape {:?}",
        got.shape()
    );
    compare_exactly(&shape, &values(&got.cast::<f64>()?)?, &|index| {
        wanted[index]
    })
    .with_context(|| {
        format!(
            "{} bins along {axis:?} of {placed}, up to {:?}",
            bins.count(),
            edges.last()
        )
    })
}

type Check = fn(Layout, Option<usize>, &Request, &mut dyn FnMut(&[f64]) -> f64) -> Result<()>;
const CHECKS: [Check; 8] = [
    check::<f32>,
    check::<u8>,
    check::<f64>,
    check::<f16>,
    check::<bf16>,
    check::<u16>,
    check::<i32>,
    check::<u32>,
];

/// On an edge, a few roundings of some type from one, between two, or special.
fn near_an_edge(rng: &mut Rng, edges: &[f64]) -> f64 {
    let at = rng.usize(..edges.len());
    let (edge, next) = (edges[at], edges[(at + 1) % edges.len()]);
    match rng.u8(..16) {
        0 => pick(rng, &[f64::NAN, INFINITY, -INFINITY, 0.0, -0.0]),
        1..=5 => edge,
        6..=10 => edge * (1.0 + pick(rng, &[1e-16, 6e-8, 1e-3]) * f64::from(rng.i8(-3..=3))),
        _ => edge + (next - edge) * rng.f64(),
    }
}

fn random_request(rng: &mut Rng, most: usize) -> Request {
    let count = log_uniform(rng, most);
    if rng.u8(..3) > 0 {
        let low = pick(rng, &[0.0, 0.1, -7.3, 90.0, 1e4]);
        return Request::Equal(count, low, low + pick(rng, &[0.7, 10.0, 256.0, 1e5]));
    }
    let mut edges: Vec<_> = (0..=count)
        .map(|_| (900.0 * normal(rng)).round() / 10.0)
        .collect();
    edges[0] = pick(rng, &[edges[0], -INFINITY]);
    edges[1] = pick(rng, &[edges[1], INFINITY]);
    edges.sort_by(f64::total_cmp);
    Request::Given(edges)
}

#[test]
fn any_shape_layout_type_and_bins() -> Result<()> {
    for_each(0..scaled(72, 120), |number, rng| {
        let rank = rng.usize(1..=3);
        let shape = match number % 3 {
            0 => large_shape(rng, rank.max(2)),
            _ => random_shape(rng, rank, scaled(3_000, 200_000)),
        };
        let axis = rng.bool().then(|| rng.usize(..shape.len()));
        let lines = axis.map_or(1, |axis| shape.iter().product::<usize>() / shape[axis]);
        let request = random_request(rng, (200_000 / lines).max(3));
        let layout = Layout::random_input(rng, &shape);
        CHECKS[number % 8](layout, axis, &request, &mut |edges| {
            near_an_edge(rng, edges)
        })
    })
}

#[test]
fn values_on_and_beside_the_edges_of_extreme_bins() -> Result<()> {
    let requests = [
        Request::Equal(scaled(300_000, 5_000_000), 0.1, 0.8),
        Request::Equal(100, 1e7, 1e7 + 50.0),
        Request::Equal(1_000, -3e38, 3e38),
        Request::Equal(1_000, -1e300, 1e300),
        Request::Equal(1_000, -1e5, 1e5),
        Request::Equal(77, 0.0, 1e-41),
        Request::Equal(77, 0.0, 1e-310),
        Request::Equal(3, 0.2, 0.9),
    ];
    let cases = requests
        .iter()
        .flat_map(|request| CHECKS.map(|check| (request, check)));
    for_each(cases, |(request, check), rng| {
        let layout = Layout::row_major(&[scaled(1_501, 100_003)], 0);
        check(layout, None, request, &mut |edges| near_an_edge(rng, edges))
    })
}

#[test]
fn constant_and_skewed_data_in_few_bins_and_in_many() -> Result<()> {
    let cases = [1, 256, 5_000, 100_000].into_iter();
    let cases = cases.flat_map(|count| [(count, 0, 0), (count, 0, 12), (count, 1, 3)]);
    for_each(cases, |(count, which, power), rng| {
        let layout = Layout::row_major(&[scaled(40_007, 3_000_017)], 0);
        let value = &mut |_: &[f64]| 255.0 * rng.f64().powi(power);
        CHECKS[which](layout, None, &Request::Equal(count, 0.0, 256.0), value)
    })
}

#[test]
fn each_channel_and_each_row_of_bytes() -> Result<()> {
    let long = scaled(3_008, 500_000);
    for_each(
        [([long, 3], 0), ([5, long], 1), ([1_100, 200], 0)],
        |(shape, axis), rng| {
            let (layout, request) = (Layout::row_major(&shape, 0), Request::Equal(10, 5.0, 250.0));
            check::<u8>(layout, Some(axis), &request, &mut |_| rng.u8(..).into())
        },
    )
}

#[test]
fn a_value_on_an_edge_is_in_numpys_bin() -> Result<()> {
    let bins = Bins::equal(7, 0.1..=0.8)?;
    let x = device().linspace(0.1f64, 0.8, 8)?;
    assert_eq!(x.to_vec()?, bins.edges());
    assert_eq!(x.histogram(&bins)?.to_vec()?, [1, 1, 1, 1, 1, 1, 2]);
    assert_eq!(
        x.lazy().cast::<f32>().histogram(&bins)?.to_vec()?,
        [1, 1, 1, 1, 1, 1, 2]
    );
    // The `f32` nearest to 0.7 is below a given edge of 0.7.
    let given = Bins::from_edges(&[0.0, 0.7, 1.0])?;
    assert_eq!(
        device().full(&[1], 0.7f32)?.histogram(&given)?.to_vec()?,
        [1, 0]
    );
    Ok(())
}

#[test]
fn bins_that_span_the_data() -> Result<()> {
    let x = device().upload(&array![-4_i64, 0, 1, 1 << 40])?;
    assert_eq!(x.histogram(&x.equal_bins(2)?)?.to_vec()?, [3, 1]);
    let constant = device().full(&[5], 2.0f32)?;
    assert_eq!(constant.equal_bins(2)?.edges(), [1.5, 2.0, 2.5]);
    let empty = device().zeros::<f32>(&[0, 2])?;
    let bins = empty.equal_bins(2)?;
    assert_eq!(bins.edges(), [0.0, 0.5, 1.0]);
    assert_eq!(empty.histogram_axis(Axis(0), &bins)?.to_vec()?, [0; 4]);
    assert_eq!(empty.histogram_axis(Axis(1), &bins)?.shape(), [0, 2]);
    Ok(())
}

#[test]
fn bad_bins_and_axes_are_refused() -> Result<()> {
    let bad = ErrorKind::InvalidArgument;
    assert_refused(Bins::equal(0, 0.0..=1.0), bad, &["Bins::equal", "not 0"]);
    for (low, high) in [
        (1.0, 0.0),
        (0.0, INFINITY),
        (f64::NAN, 1.0),
        (f64::MIN, f64::MAX),
    ] {
        assert_refused(Bins::equal(1, low..=high), bad, &["range"]);
    }
    assert_refused(Bins::from_edges(&[1.0]), bad, &["edges", "not 1"]);
    assert_refused(Bins::from_edges(&[0.0, 2.0, 1.0]), bad, &["edge 1 is 2"]);
    assert_refused(Bins::from_edges(&[0.0, f64::NAN]), bad, &["NaN"]);
    let x = device().upload(&Array1::from(vec![1.0, f32::NAN]))?;
    assert_refused(x.equal_bins(3), bad, &["equal_bins", "NaN"]);
    let along = x.histogram_axis(Axis(1), &Bins::equal(1, 0.0..=1.0)?);
    assert_refused(along, ErrorKind::Shape, &["histogram_axis", "axis 1"]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_counts_past_32_bits() -> Result<()> {
    let (_turn, device) = crate::heavy::gpu();
    let len = (1 << 32) + 21;
    let mut x = device.zeros::<u8>(&[len])?;
    x.slice_mut(ndarray::s![-3..])?.fill(255)?;
    for count in [2, 100_000] {
        let bins = Bins::equal(count, 0.0..=255.0)?;
        for counts in [
            x.histogram(&bins)?,
            x.lazy().cast::<f32>().histogram(&bins)?,
        ] {
            let counts = counts.to_vec()?;
            assert_eq!([counts[0], counts[count - 1]], [len as i64 - 3, 3]);
        }
    }
    Ok(())
}
