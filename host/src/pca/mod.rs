//! Principal component analysis, composed of other operations.
//!
//! The components are the leading eigenvectors of the centred data's Gram matrix, which is taken
//! along the longer side so that it is the smaller of the two.

mod centring;
mod eigen;
mod orthonormal;
mod small;

use ndarray::{Axis, s};

use crate::array::{DeviceArray, DeviceRef};
use crate::element::Real;
use crate::error::{Error, ErrorKind, Result, during};
use crate::options::StatsOptions;
use centring::{Centre, product_options};
use orthonormal::orthonormalize;

const ROWS: Axis = Axis(0);
const COLUMNS: Axis = Axis(1);

/// The principal components of a matrix, from [`pca`](DeviceRef::pca). They stay on its device.
#[derive(Debug)]
pub struct Pca<T: Real> {
    centre: Centre<T>,
    variances: DeviceArray<T>,
    components: DeviceArray<T>,
}

/// # Principal components
impl<T: Real> DeviceRef<T> {
    /// The first `count` principal components of a matrix that has a row for each observation, as
    /// scikit-learn's `PCA` gives them. It waits for the device.
    ///
    /// Columns are centred, a chunk at a time, and not scaled. Whatever the mean, each variance is
    /// within about 1e-5 of the largest in `f32`, and 1e-12 of it in `f64`.
    ///
    /// ```
    /// # use warpkit::{Device, ndarray::array};
    /// let x = Device::auto()?.upload(&array![[7.0f32, 1.0], [7.0, 3.0], [7.0, 5.0]])?;
    /// let pca = x.pca(1)?;
    /// assert_eq!(pca.mean().to_vec()?, [7.0, 3.0]);
    /// assert_eq!(pca.variances().to_vec()?, [4.0]);
    /// assert_eq!(pca.components().to_vec()?, [0.0, 1.0]);
    /// assert_eq!(pca.transform(&x)?.to_vec()?, [-2.0, 0.0, 2.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// [`Shape`](ErrorKind::Shape) unless this is a matrix of two rows or more, and `count` is from
    /// 1 to its shorter side. [`InvalidArgument`](ErrorKind::InvalidArgument) for a NaN, an
    /// infinity, a variance that `T` cannot hold, or an iteration that does not converge.
    pub fn pca(&self, count: usize) -> Result<Pca<T>> {
        during("pca", || fit(self, count))
    }
}

impl<T: Real> Pca<T> {
    /// The variance along each component, largest first. It divides by one less than the rows.
    #[doc(alias = "explained_variance")]
    pub fn variances(&self) -> &DeviceArray<T> {
        &self.variances
    }

    /// A row for each component. They are orthonormal, and the loading of largest magnitude in
    /// each is positive.
    pub fn components(&self) -> &DeviceArray<T> {
        &self.components
    }

    /// The mean of each column.
    pub fn mean(&self) -> &DeviceArray<T> {
        &self.centre.mean
    }

    /// The scores of any rows: `(x - mean) components'`, with a column for each component.
    ///
    /// ```
    /// # use warpkit::{Device, ndarray::array};
    /// let device = Device::auto()?;
    /// let pca = device.upload(&array![[1.0f64, 7.0], [3.0, 7.0]])?.pca(1)?;
    /// let other = device.upload(&array![[10.0, 0.0]])?;
    /// assert_eq!(pca.transform(&other)?.to_vec()?, [8.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// Unless `x` is a matrix with the columns that were fitted, on the same device.
    pub fn transform(&self, x: &DeviceRef<T>) -> Result<DeviceArray<T>> {
        during("transform", || {
            let ([rows, columns], [count, fitted]) = (sides(x)?, sides(&self.components)?);
            if columns != fitted {
                let message = format!("the fit is for {fitted} columns, but there are {columns}");
                return Err(Error::unnamed(ErrorKind::Shape, message));
            }
            x.device().expect_same(self.components.device(), "fit")?;
            let mut scores = x.stream().zeros::<T>(&[rows, count])?;
            for range in centring::chunks(x, ROWS, usize::MAX) {
                let chunk = self.centre.chunk(x, ROWS, range.clone(), 1.0)?;
                let mut out = scores.slice_mut(s![range, ..])?;
                chunk.matmul_into(&self.components.t(), &mut out, product_options::<T>())?;
            }
            Ok(scores)
        })
    }
}

fn sides<T: Real>(x: &DeviceRef<T>) -> Result<[usize; 2]> {
    x.shape().try_into().map_err(|_| {
        let message = format!("the data must be a matrix, but has shape {:?}", x.shape());
        Error::unnamed(ErrorKind::Shape, message)
    })
}

fn fit<T: Real>(x: &DeviceRef<T>, count: usize) -> Result<Pca<T>> {
    let [rows, columns] = sides(x)?;
    if rows < 2 {
        let message = format!("a variance needs two rows or more, but the matrix has {rows}");
        return Err(Error::unnamed(ErrorKind::Shape, message));
    }
    if !(1..=rows.min(columns)).contains(&count) {
        let message = format!(
            "{count} components were asked for, but the count must be from 1 to the shorter side \
             of the {rows} x {columns} matrix"
        );
        return Err(Error::unnamed(ErrorKind::Shape, message));
    }
    let stats = x.stats_with(StatsOptions::new().axis(ROWS).ddof(1))?;
    let scale = unit_scale(stats.std())?;
    let centre = Centre::new(&stats)?;

    let long = if rows >= columns { ROWS } else { COLUMNS };
    let (values, mut vectors) = eigen::leading(centre.gram(x, long, scale)?, count)?;
    if long == COLUMNS {
        let products = centre.weighted_rows(x, &vectors.cast()?, scale)?;
        vectors = directions(&products, values[0].sqrt())?;
    }

    let variance = |value: &f64| representable(value / (rows - 1) as f64 / scale / scale);
    let variances = values.iter().map(variance).collect::<Result<Vec<T>>>()?;
    Ok(Pca {
        centre,
        variances: x.stream().upload_slice(&variances)?,
        components: with_positive_peaks(vectors.cast()?)?,
    })
}

/// The power of two that brings the largest of `deviations` near 1, so that no sum of squares
/// leaves the range of `T`.
fn unit_scale<T: Real>(deviations: &DeviceRef<T>) -> Result<f64> {
    let largest = T::TO_F64(deviations.max()?.item()?);
    if largest.is_nan() {
        let column = deviations.argmax()?.item()?;
        let message = format!("column {column} has a NaN or an infinity");
        return Err(Error::unnamed(ErrorKind::InvalidArgument, message));
    }
    representable::<T>(largest * largest)?;
    if largest == 0.0 {
        return Ok(1.0);
    }
    // The reciprocal of a subnormal deviation may be out of range, and a smaller factor will do.
    let mut exponent = (-largest.log2()) as i32;
    while !T::TO_F64(T::FROM_F64(2f64.powi(exponent))).is_finite() {
        exponent -= 1;
    }
    Ok(2f64.powi(exponent))
}

fn representable<T: Real>(variance: f64) -> Result<T> {
    let rounded = T::FROM_F64(variance);
    if T::TO_F64(rounded).is_finite() {
        return Ok(rounded);
    }
    let message = format!(
        "the largest variance is beyond the range of {}; scale the data down",
        T::DTYPE
    );
    Err(Error::unnamed(ErrorKind::InvalidArgument, message))
}

/// The rows of `products`, the first of which has length `longest`, made orthonormal.
///
/// Past the data's rank a row is zero or repeats those before it. Noise far below the rounding of
/// the first row gives it a direction of its own.
fn directions<T: Real>(products: &DeviceRef<T>, longest: f64) -> Result<DeviceArray<f64>> {
    let weight = f64::EPSILON * longest.max(1.0) / products.len() as f64;
    let mut rows = products
        .stream()
        .random_normal::<f64>(products.shape(), 0)?;
    rows.map_in_place(|noise| noise * weight + products.lazy().cast::<f64>())?;
    orthonormalize(rows, None)
}

/// Negates each row whose first element of largest magnitude is negative.
fn with_positive_peaks<T: Real>(mut rows: DeviceArray<T>) -> Result<DeviceArray<T>> {
    let places = rows.lazy().abs().argmax_axis(COLUMNS)?;
    let peaks = rows.take_along_axis(COLUMNS, &places.insert_axis(COLUMNS)?)?;
    rows.map_in_place(|loading| loading * peaks.lazy().signum())?;
    Ok(rows)
}

#[cold]
fn not_converged(what: &str) -> Error {
    let message = format!("{what} did not converge");
    Error::unnamed(ErrorKind::InvalidArgument, message)
}
