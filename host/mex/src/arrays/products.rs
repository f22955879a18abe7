//! Matrix products and convolutions.

use warpkit::ndarray::{Array2, s};
use warpkit::{Border, DeviceArray, DeviceRef, FilterOptions, Filterable};

use super::Result;
use super::array::{Array, Stored};
use super::elementwise::convert;
use super::sides::{Sides, mismatch, natural};
use super::typed::{Owned, Type, View};
use crate::status::{Failure, Status};

/// The transpose of a matrix, as a row-major one of this type.
fn transposed(array: &Array, element_type: Type) -> Result<Stored> {
    if array.sides.rank() > 2 {
        let reason = format!("a {} array is not a matrix", array.sides);
        return Err(Failure(Status::SizeMismatch, reason));
    }
    let shape = array.sides.shape_with_rank(2);
    convert(array, element_type)?.stored()?.reshaped(&shape)
}

/// The product of two matrices.
pub fn mtimes(a: &Array, b: &Array) -> Result<Array> {
    if a.sides.side(1) != b.sides.side(0) {
        return Err(mismatch(&a.sides, &b.sides));
    }
    let element_type = Type::of_arithmetic([a.element_type, b.element_type]);
    let (left, right) = (transposed(b, element_type)?, transposed(a, element_type)?);
    // The transpose of `a * b` is `b' * a'`.
    let product: Owned = match (&left.view, &right.view) {
        (View::F32(left), View::F32(right)) => left.matmul(right)?.into(),
        (View::F64(left), View::F64(right)) => left.matmul(right)?.into(),
        _ => unreachable!("both have been converted to one type of float"),
    };
    Array::owning(product, Sides::new(&[a.sides.side(0), b.sides.side(1)])?)
}

/// `conv2` with the shape "full" or "same". The parameters are the taps' two sides and the taps.
pub fn convolve(image: &Array, parameters: &[f64], is_full: bool) -> Result<Array> {
    let unfit = || Failure::invalid("the parameters must be two sides, and that many finite taps");
    let [rows, columns, taps @ ..] = parameters else {
        return Err(unfit());
    };
    let shape = [natural(*columns)?, natural(*rows)?];
    let taps = Array2::from_shape_vec(shape, taps.to_vec()).map_err(|_| unfit())?;
    // The border is zeros, which a tap that is not finite would turn to NaN.
    if taps.is_empty() || !taps.iter().all(|tap| tap.is_finite()) {
        return Err(unfit());
    }
    let image = transposed(image, Type::of_arithmetic([image.element_type]))?;
    match &image.view {
        View::F32(image) => convolved(image, &taps.mapv(|tap| tap as f32), is_full),
        View::F64(image) => convolved(image, &taps, is_full),
        View::Bool(_) => unreachable!("it has been converted to floats"),
    }
}

fn convolved<T: Filterable<Tap = T>>(
    image: &DeviceRef<T>,
    taps: &Array2<T>,
    is_full: bool,
) -> Result<Array>
where
    Owned: From<DeviceArray<T>>,
{
    let options = FilterOptions::new().border(Border::Zero);
    let result = if is_full {
        let shape = [0, 1].map(|axis| image.shape()[axis] + taps.shape()[axis] - 1);
        let [down, across] = [0, 1].map(|axis| {
            let margin = taps.shape()[axis] / 2;
            margin..margin + image.shape()[axis]
        });
        let mut padded = image.device().zeros::<T>(&shape)?;
        image.copy_into(&mut *padded.slice_mut(s![down, across])?)?;
        padded.convolve_as::<T>(taps, options)?
    } else {
        image.convolve_as::<T>(taps, options)?
    };
    let sides = Sides::new(&[result.shape()[1], result.shape()[0]])?;
    Array::owning(result, sides)
}
