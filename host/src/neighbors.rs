//! Exact nearest neighbours: the checks, the metrics, and the loop over chunks of queries.

use ndarray::Axis;
use warpkit_kernels::neighbors::refine::MOST_NEIGHBORS;

use crate::array::{DeviceArray, DeviceRef};
use crate::element::Real;
use crate::error::{Error, ErrorKind, Result, during};
use crate::ops::neighbors::{Frame, Search};
use crate::options::{Metric, NearestOptions};
use crate::plan::neighbors::NeighborsPlan;

const OP: &str = "nearest";
const ROWS: Axis = Axis(0);
const COLUMNS: Axis = Axis(1);

/// The kernels count points and dimensions in 32 bits, with room for padding.
const MOST_SIDE: usize = 1 << 31;

type Neighbors<T> = (DeviceArray<T>, DeviceArray<i64>);

fn expect_shapes(points: &[usize], queries: &[usize], k: usize) -> Result<()> {
    let cause = match (points, queries) {
        (&[_, columns], &[_, others]) if columns != others => {
            format!("the points have {columns} dimensions, but the queries have {others}")
        }
        (&[count, _], [_, _]) if k > count => {
            format!("k is {k}, but there are only {count} points")
        }
        ([_, _], [_, _]) if k > MOST_NEIGHBORS => {
            format!("k is {k}, but can be at most {MOST_NEIGHBORS}")
        }
        ([_, 0], [_, _]) => "the points have no dimensions".to_owned(),
        (&[count, columns], [_, _]) if count.max(columns) >= MOST_SIDE => {
            format!("the points have shape {points:?}, but each side must be below 2^31")
        }
        ([_, _], [_, _]) => return Ok(()),
        _ => format!(
            "the points and queries need a row each, but have shapes {points:?} and {queries:?}"
        ),
    };
    Err(Error::unnamed(ErrorKind::Shape, cause))
}

/// Distances do not depend on the origin, and rounding loses least near it. `None` if a value is not
/// finite, or two are too far apart to subtract.
fn frame<T: Real>(points: &DeviceRef<T>, queries: &DeviceRef<T>) -> Result<Option<Frame>> {
    // Dividing first keeps a sum of `f64` from overflowing.
    let share = (points.shape()[0] as f64).recip();
    let centre = (points.lazy().cast::<f64>() * share).sum_axis(ROWS)?;
    let reach = |rows: &DeviceRef<T>| (centre.lazy() - rows.lazy().cast::<f64>()).norm_max();
    let (of_points, of_queries) = (reach(points)?, reach(queries)?);
    let reach = of_points.lazy().maximum(&of_queries).eval()?.item()?;
    let exponent = (14.0 - reach.log2().ceil()).clamp(-1022.0, 1022.0);
    let scale = f64::from_bits(((exponent + 1023.0) as u64) << 52);
    Ok((2.0 * reach).is_finite().then_some(Frame { centre, scale }))
}

/// Why `frame` found none.
fn diagnose<T: Real>(
    points: &DeviceRef<T>,
    queries: &DeviceRef<T>,
    metric: Metric,
) -> Result<String> {
    for (name, rows) in [("point", points), ("query", queries)] {
        let largest = rows.norm_max_axis(COLUMNS)?;
        let largest = largest.lazy().cast::<f64>();
        for (is_bad, cause) in [
            (Some(!largest.is_finite()), "has NaN or an infinity"),
            (
                (metric == Metric::Cosine).then(|| largest.eq(0.0)),
                "is zero, and so has no direction",
            ),
        ] {
            if let Some(is_bad) = is_bad
                && is_bad.any()?.item()?.into()
            {
                return Ok(format!("{name} {} {cause}", is_bad.argmax()?.item()?));
            }
        }
    }
    Ok("the values are too far apart to subtract".to_owned())
}

/// The neighbours, or `None` if there is no frame.
///
/// # Safety
/// [`expect_shapes`] accepts the arguments, and there is a query and a neighbour to find.
unsafe fn euclidean<T: Real>(
    points: &DeviceRef<T>,
    queries: &DeviceRef<T>,
    k: usize,
    options: NearestOptions,
) -> Result<Option<Neighbors<T>>> {
    let Some(frame) = frame(points, queries)? else {
        return Ok(None);
    };
    let (stream, count) = (points.stream(), queries.shape()[0]);
    let sides = [points.shape()[0], points.shape()[1]];
    let plan = NeighborsPlan::new(
        stream.device().info(),
        sides,
        size_of::<T>(),
        k,
        options.chunk_bytes,
    );
    // SAFETY: the caller ensures the shapes, and a frame that the values are finite. The chunks cover
    // the queries, so every result is written.
    unsafe {
        let search = Search::new(plan, points, queries, &frame)?;
        let mut distances = DeviceArray::uninit(OP, stream, &[count, k])?;
        let mut indices = DeviceArray::uninit(OP, stream, &[count, k])?;
        for first in (0..count).step_by(plan.chunk_queries) {
            let Some(margin) = plan.margin else {
                search.refine(first, None, &mut distances, &mut indices)?;
                continue;
            };
            let maxima = search.maxima(first)?;
            let highest = match k {
                1 if plan.finds_highest() => None,
                1 => Some((maxima.max_axis(COLUMNS)?).into_shape(&[maxima.shape()[0], 1])?),
                _ => Some(maxima.top_k(k, COLUMNS)?.0),
            };
            let kth = highest.as_ref().map(|it| it.index_axis(COLUMNS, k - 1));
            let kth = kth.transpose()?;
            let found = (margin, &*maxima, kth.as_deref());
            search.refine(first, Some(found), &mut distances, &mut indices)?;
        }
        Ok(Some((distances, indices)))
    }
}

/// Between vectors of length 1, the cosine distance is half the square of the Euclidean one. That loses
/// no digits at small angles, as subtracting from 1 would.
///
/// # Safety
/// As [`euclidean`].
unsafe fn cosine<T: Real>(
    points: &DeviceRef<T>,
    queries: &DeviceRef<T>,
    k: usize,
    options: NearestOptions,
) -> Result<Option<Neighbors<T>>> {
    let directions = |rows: &DeviceRef<T>| {
        let rows = rows.on(points.stream())?;
        // Dividing by the largest value first makes exact multiples of a row equal.
        let largest = rows.norm_max_axis(COLUMNS)?;
        let (values, largest) = (rows.lazy().cast::<f64>(), largest.insert_axis(COLUMNS)?);
        let values = values / largest.lazy().cast::<f64>();
        let lengths = values.norm_l2_axis(COLUMNS)?;
        (values / lengths.insert_axis(COLUMNS)?).eval()
    };
    // SAFETY: the directions have the shapes that the caller vouches for.
    let found = unsafe { euclidean(&directions(points)?, &directions(queries)?, k, options)? };
    let distances =
        |chords: DeviceArray<f64>| (chords.lazy() * &chords * 0.5).minimum(2.0).cast().eval();
    found
        .map(|(chords, indices)| Ok((distances(chords)?, indices)))
        .transpose()
}

/// # Nearest neighbours
impl<T: Real> DeviceRef<T> {
    /// For each row of `queries`, the Euclidean distances and the indices of the `k` nearest rows of
    /// this array. The nearest comes first, and a tie goes to the lower index.
    ///
    /// The search is exact: distances are worked out in `f64`, and rounded only once they are in order.
    /// It waits for the device once, at its start.
    ///
    /// # Errors
    /// If the two do not have rows of the same length, `k` is above 1,024 or the number of points, or
    /// a value is NaN or infinite.
    ///
    /// ```
    /// # use warpkit::ndarray::array;
    /// let device = warpkit::Device::auto()?;
    /// let points = device.upload(&array![[9.0_f32, 9.0], [3.0, 4.0], [0.0, 1.0]])?;
    /// let (distances, indices) = points.nearest(&device.zeros(&[1, 2])?, 2)?;
    /// assert_eq!((distances.to_vec()?, indices.to_vec()?), (vec![1.0, 5.0], vec![2, 1]));
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn nearest(
        &self,
        queries: &DeviceRef<T>,
        k: usize,
    ) -> Result<(DeviceArray<T>, DeviceArray<i64>)> {
        self.nearest_with(queries, k, NearestOptions::new())
    }

    /// [`nearest`](Self::nearest) by another metric. A row of zeros has no cosine, and is an error.
    ///
    /// ```
    /// use warpkit::{Device, Metric, NearestOptions, ndarray::array};
    ///
    /// let points = Device::auto()?.upload(&array![[1.0_f32, 0.0], [0.0, 1.0], [9.0, 0.0]])?;
    /// let options = NearestOptions::new().metric(Metric::Cosine);
    /// let (_, indices) = points.nearest_with(&points, 2, options)?;
    /// assert_eq!(indices.to_vec()?, [0, 2, 1, 0, 0, 2]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn nearest_with(
        &self,
        queries: &DeviceRef<T>,
        k: usize,
        options: NearestOptions,
    ) -> Result<(DeviceArray<T>, DeviceArray<i64>)> {
        during(OP, || {
            expect_shapes(self.shape(), queries.shape(), k)?;
            self.device().expect_same(queries.device(), "array")?;
            let (stream, shape) = (self.stream(), [queries.shape()[0], k]);
            if shape.contains(&0) {
                return Ok((stream.zeros(&shape)?, stream.zeros(&shape)?));
            }
            // SAFETY: the shapes are checked above, and the result is not empty.
            let found = unsafe {
                match options.metric {
                    Metric::Euclidean => euclidean(self, queries, k, options)?,
                    Metric::Cosine => cosine(self, queries, k, options)?,
                }
            };
            match found {
                Some(neighbors) => Ok(neighbors),
                None => Err(Error::unnamed(
                    ErrorKind::InvalidArgument,
                    diagnose(self, queries, options.metric)?,
                )),
            }
        })
    }
}
