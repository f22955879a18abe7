//! Gathering and scattering against loops on the host.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::{Axis, array, s};
use warpkit::{DType, DeviceRef, ErrorKind, Integer, Mask};

use crate::support::*;

/// An array's shape, and indices into one of its axes.
struct Picks {
    shape: Vec<usize>,
    axis: usize,
    indices: Stored,
    is_along: bool,
    /// The shape of what is picked, and where each element of it is in the array.
    picked: Vec<usize>,
    places: Vec<usize>,
}

impl Picks {
    /// With `may_stretch`, indices along an axis may have lines that the array repeats for.
    fn random(rng: &mut Rng, mut shape: Vec<usize>, may_stretch: bool) -> Result<Self> {
        let (axis, is_along) = (rng.usize(..shape.len()), rng.bool());
        let (side, rank) = (shape[axis], if is_along { 1 } else { rng.usize(..3) });
        let own = random_shape(rng, rank, 2 * side);
        let picked = [&shape[..axis], &own, &shape[axis + 1..]].concat();
        let mut aligned = picked.clone();
        for other in (0..axis).chain(axis + rank..picked.len()) {
            match rng.u8(..4) {
                0 if is_along && may_stretch => shape[other] = 1,
                1.. if is_along => {}
                _ => aligned[other] = 1,
            }
        }
        let dtype = pick(rng, &[DType::I32, DType::U32, DType::I64]);
        let lowest = if dtype == DType::U32 {
            0
        } else {
            -(side as i64)
        };
        let layout = Layout::random_input(rng, if is_along { &aligned } else { &own });
        let indices = Stored::new(device(), dtype, layout, &mut || {
            Value::Int(rng.i64(lowest..side as i64))
        })?;

        let inner: usize = shape[axis + 1..].iter().product();
        let lines = [&shape[..axis], &vec![1; rank], &shape[axis + 1..]].concat();
        let pairs = broadcast_positions(&lines, &picked)
            .into_iter()
            .zip(broadcast_positions(&aligned, &picked));
        let place = |(line, index): (usize, usize)| {
            let position = indices.values[index].int().rem_euclid(side as i64) as usize;
            (line / inner * side + position) * inner + line % inner
        };
        let places = pairs.map(place).collect();
        Ok(Self {
            shape,
            axis,
            indices,
            is_along,
            picked,
            places,
        })
    }

    fn describe(&self, x: &Stored) -> String {
        let how = if self.is_along { "along" } else { "from" };
        format!("{} {how} axis {} of {x}", self.indices, self.axis)
    }

    fn gather<T: Typed, I: Integer>(
        &self,
        x: &DeviceRef<T>,
        indices: &DeviceRef<I>,
    ) -> Result<Array> {
        Ok(T::array(match self.is_along {
            true => x.take_along_axis(Axis(self.axis), indices)?,
            false => x.select(Axis(self.axis), indices)?,
        }))
    }
}

/// Evaluates `$body` with `$view` as the view of some stored indices.
macro_rules! with_indices {
    ($stored:expr, $view:ident => $body:expr) => {
        with_type!([I32 i32, U32 u32, I64 i64], $stored.dtype(), I => {
            let $view = $stored.view::<I>()?;
            $body
        })
    };
}

/// One of each width, and those whose registers are not their stored bits.
macro_rules! with_element {
    ($($rest:tt)*) => { with_type!([Mask Mask, U8 u8, F16 warpkit::f16, F32 f32, I64 i64], $($rest)*) };
}
const ELEMENTS: [DType; 5] = [DType::Mask, DType::U8, DType::F16, DType::F32, DType::I64];

fn any_shape(rng: &mut Rng) -> Vec<usize> {
    let rank = rng.usize(1..=4);
    match rng.u8(..6) {
        0 if rank > 1 => large_shape(rng, rank),
        _ => random_shape(rng, rank, 2_000),
    }
}

fn random_array(rng: &mut Rng, dtype: DType, layout: Layout) -> Result<Stored> {
    Stored::new(device(), dtype, layout, &mut || Value::random(rng, dtype))
}

#[test]
fn gathers_from_random_views() -> Result<()> {
    for_each(ELEMENTS.repeat(scaled(30, 8)), |dtype, rng| {
        let shape = any_shape(rng);
        let picks = Picks::random(rng, shape, true)?;
        let layout = Layout::random_input(rng, &picks.shape);
        let x = random_array(rng, dtype, layout)?;
        let got = with_element!(dtype, T => {
            with_indices!(picks.indices, indices => picks.gather(&x.view::<T>()?, &indices)?)
        });
        ensure!(
            got.shape() == picks.picked,
            "the shape is {:?}",
            got.shape()
        );
        compare_values(&picks.picked, &got.values()?, &|i| {
            x.values[picks.places[i]]
        })
        .with_context(|| picks.describe(&x))
    })
}

#[test]
fn scatters_to_random_views_and_the_last_value_wins() -> Result<()> {
    for_each(ELEMENTS.repeat(scaled(20, 5)), |dtype, rng| {
        let shape = any_shape(rng);
        let picks = Picks::random(rng, shape, false)?;
        let (layout, own) = (
            Layout::random(rng, &picks.shape),
            stretching_to(rng, &picks.picked),
        );
        let mut x = random_array(rng, dtype, layout)?;
        let layout = Layout::random_input(rng, &own);
        let values = random_array(rng, dtype, layout)?;
        let mut wanted = x.values.clone();
        for (&place, from) in picks
            .places
            .iter()
            .zip(broadcast_positions(&own, &picks.picked))
        {
            wanted[place] = values.values[from];
        }
        let (axis, values) = (Axis(picks.axis), values.lazy()?);
        let got = with_element!(dtype, T => with_indices!(picks.indices, indices => {
            x.write::<T>(&mut |x| match picks.is_along {
                true => x.put_along_axis(axis, &indices, values.typed::<T>()),
                false => x.assign_selected(axis, &indices, values.typed::<T>()),
            })?
        }));
        compare_values(&picks.shape, &got, &|i| wanted[i]).with_context(|| picks.describe(&x))
    })
}

/// Neighbours move together where their alignment allows.
#[test]
fn rows_of_bytes_at_every_alignment() -> Result<()> {
    let x = device().arange(0_u8, 240, 1)?;
    let rows = device().upload_slice(&[2_u8, 0, 2])?;
    for (start, pitch, len) in [
        (0, 24, 16),
        (4, 24, 16),
        (0, 22, 16),
        (1, 24, 16),
        (0, 24, 12),
        (8, 24, 7),
    ] {
        let table = x
            .slice(s![start..start + 3 * pitch])?
            .reshape(&[3, pitch])?;
        let got = table
            .slice(s![.., ..len])?
            .select(Axis(0), &rows)?
            .to_vec()?;
        let wanted = [2, 0, 2].map(|row| (start + row * pitch..).take(len).map(|byte| byte as u8));
        assert!(
            wanted.into_iter().flatten().eq(got),
            "{start}, {pitch}, {len}"
        );
    }
    Ok(())
}

#[test]
fn the_last_of_many_claims_to_one_place_wins() -> Result<()> {
    let len = scaled(5_000, 5_000_000);
    let (values, mut x) = (device().arange(0, len, 1)?, device().zeros::<i32>(&[3])?);
    x.assign_selected(Axis(0), &*values.map(|v| v % 2)?, &values)?;
    assert_eq!(x.to_vec()?, [len - 2, len - 1, 0]);
    Ok(())
}

#[test]
fn an_index_out_of_range_is_named_and_touches_nothing() -> Result<()> {
    let mut x = device().upload_slice(&[10, 20, 30])?;
    for bad in [3, -4, 1 << 32, i64::MAX, i64::MIN] {
        let indices = device().upload_slice(&[0, bad, 1, 99])?;
        let words = [&format!("index {bad} at [1]"), "axis 0", "length 3"];
        assert_refused(x.select(Axis(0), &indices), ErrorKind::Shape, &words);
        assert_refused(
            x.take_along_axis(Axis(0), &indices),
            ErrorKind::Shape,
            &words,
        );
        assert_refused(
            x.assign_selected(Axis(0), &indices, 7),
            ErrorKind::Shape,
            &words,
        );
        assert_refused(
            x.put_along_axis(Axis(0), &indices, 7),
            ErrorKind::Shape,
            &words,
        );
    }
    let table = device().upload(&array![[0, 1], [u32::MAX, 2]])?;
    assert_refused(
        x.select(Axis(0), &table.t()),
        ErrorKind::Shape,
        &["select: index 4294967295 at [0, 1]"],
    );
    assert_eq!(
        x.select(Axis(0), &*device().upload_slice(&[-3, 1, 2])?)?
            .to_vec()?,
        [10, 20, 30]
    );
    Ok(())
}

#[test]
fn empty_arrays_and_no_indices() -> Result<()> {
    let (none, zero) = (device().zeros::<i32>(&[0])?, device().zeros::<i32>(&[1])?);
    let mut x = device().zeros::<f32>(&[0, 2])?;
    assert_eq!(x.select(Axis(0), &none)?.shape(), [0, 2]);
    assert_eq!(x.select(Axis(1), &zero)?.shape(), [0, 1]);
    assert_refused(
        x.select(Axis(0), &zero),
        ErrorKind::Shape,
        &["index 0", "length 0"],
    );
    x.assign_selected(Axis(1), &zero, 1.0)?;
    let mut x = device().full(&[2], 5.0_f32)?;
    x.assign_selected(Axis(0), &none, 1.0)?;
    assert_eq!(x.to_vec()?, [5.0; 2]);
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_refused() -> Result<()> {
    let mut x = device().zeros::<f32>(&[1, 3])?;
    let zeros = |shape: &[usize]| device().zeros::<i64>(shape);
    let (two, square, values) = (zeros(&[2])?, zeros(&[2, 2])?, device().zeros::<f32>(&[3])?);
    let shape = ErrorKind::Shape;
    assert_refused(x.select(Axis(2), &two), shape, &["select", "axis 2"]);
    assert_refused(
        x.take_along_axis(Axis(1), &two),
        shape,
        &["take_along_axis", "[2]", "[1, 3]"],
    );
    assert_refused(
        x.take_along_axis(Axis(0), &square),
        shape,
        &["[2, 2]", "[1, 3]"],
    );
    assert_refused(
        x.put_along_axis(Axis(1), &square, 1.0),
        shape,
        &["put_along_axis", "more lines"],
    );
    assert_refused(
        x.assign_selected(Axis(1), &two, &values),
        shape,
        &["assign_selected", "[3]", "[1, 2]"],
    );
    let elsewhere = warpkit::Device::cpu().zeros::<i32>(&[1])?;
    assert_refused(
        x.select(Axis(0), &elsewhere),
        ErrorKind::DeviceMismatch,
        &["select"],
    );
    Ok(())
}
