//! What ndarray users reach for: axes, ranges, joins and printing.

use anyhow::{Context, Result, ensure};
use ndarray::{Array, Array1, Array2, ArrayD, Axis, IxDyn, arr0, array, s};
use warpkit::{Device, ErrorKind, Mask, concatenate, f16, stack};

use crate::support::{Layout, Placed, assert_refused, device, for_each, random_shape, values};

#[test]
fn axes_are_inserted_and_indexed_as_in_ndarray() -> Result<()> {
    let host = Array::from_iter(0..24)
        .into_shape_with_order((2, 3, 4))?
        .into_dyn();
    let mut x = device().upload(&host)?;
    for axis in (0..3).map(Axis) {
        let inserted = x.t().insert_axis(axis)?.download::<IxDyn>()?;
        assert_eq!(inserted, host.t().insert_axis(axis));
        let indexed = x.t().index_axis(axis, 1)?.to_contiguous()?;
        assert!(indexed.is_contiguous());
        assert_eq!(indexed.download::<IxDyn>()?, host.t().index_axis(axis, 1));
    }
    assert_eq!(x.insert_axis(Axis(3))?.shape(), [2, 3, 4, 1]);
    x.index_axis_mut(Axis(2), 3)?
        .insert_axis_mut(Axis(0))?
        .fill(-1)?;
    assert_eq!(x.to_vec()?[..8], [0, 1, 2, -1, 4, 5, 6, -1]);

    assert_refused(
        x.insert_axis(Axis(4)),
        ErrorKind::Shape,
        &["insert_axis", "axis 4"],
    );
    assert_refused(
        x.index_axis(Axis(3), 0),
        ErrorKind::Shape,
        &["index_axis", "axis 3"],
    );
    assert_refused(
        x.index_axis(Axis(1), 3),
        ErrorKind::Shape,
        &["index_axis", "position 3"],
    );
    Ok(())
}

#[test]
fn into_shape_keeps_the_memory_and_to_owned_does_not() -> Result<()> {
    let x = device().arange(0, 6, 1)?;
    let address = x.as_device_ptr();
    let mut x = x.into_shape(&[2, 3])?;
    assert_eq!((x.shape(), x.as_device_ptr()), (&[2, 3][..], address));
    let copy = x.to_owned()?;
    x.fill(9)?;
    assert_eq!(copy.to_vec()?, [0, 1, 2, 3, 4, 5]);
    assert_refused(
        x.into_shape(&[4]),
        ErrorKind::Shape,
        &["into_shape", "[2, 3]", "[4]"],
    );
    Ok(())
}

#[test]
fn small_arrays_print_as_in_ndarray() -> Result<()> {
    for shape in [
        &[][..],
        &[3],
        &[2, 3],
        &[2, 1, 3],
        &[2, 2, 2, 2],
        &[0],
        &[2, 0],
    ] {
        let count: usize = shape.iter().product();
        let host = ArrayD::from_shape_vec(shape, (0..count).map(|i| i as f32 - 1.5).collect())?;
        let x = device().upload(&host)?;
        assert_eq!(format!("{x}"), format!("{host}"));
        assert_eq!(format!("{:6.2}", x.t()), format!("{:6.2}", host.t()));
    }
    let mask = device().upload_bool(&array![true, false])?;
    assert_eq!(mask.to_string(), "[true, false]");
    Ok(())
}

#[test]
fn large_arrays_print_their_ends() -> Result<()> {
    let x = device().arange(0, 2000, 1)?;
    assert_eq!(x.to_string(), "[0, 1, 2, ..., 1997, 1998, 1999]");
    let reversed = x.reshape(&[2, 1000])?.slice(s![.., ..;-1])?.to_string();
    assert_eq!(
        reversed,
        "[[999, 998, 997, ..., 2, 1, 0],\n [1999, 1998, 1997, ..., 1002, 1001, 1000]]"
    );
    assert_eq!(
        x.slice(s![7..8])?.broadcast(&[1 << 60, 1])?.to_string(),
        "[[7],\n [7],\n [7],\n ...,\n [7],\n [7],\n [7]]"
    );
    Ok(())
}

#[test]
fn ranges_stop_before_their_end() -> Result<()> {
    let device = device();
    assert_eq!(device.arange(2, 11, 3)?.to_vec()?, [2, 5, 8]);
    assert_eq!(device.arange(2, 12, 3)?.to_vec()?, [2, 5, 8, 11]);
    assert_eq!(device.arange(2, -2, -2)?.to_vec()?, [2, 0]);
    assert_eq!(device.arange(250u8, 255, 4)?.to_vec()?, [250, 254]);
    assert_eq!(
        device.arange(0.5f32, 1.5, 0.25)?.to_vec()?,
        [0.5, 0.75, 1.0, 1.25]
    );
    for (start, end, step) in [(3, 3, 1), (3, 0, 1), (0, 3, -1), (1, 0, 5)] {
        assert_eq!(device.arange(start, end, step)?.shape(), [0]);
        assert_eq!(
            device
                .arange::<f64>(start.into(), end.into(), step.into())?
                .shape(),
            [0]
        );
    }
    let widest = device.arange(i64::MIN, i64::MAX, i64::MAX)?;
    assert_eq!(widest.to_vec()?, [i64::MIN, -1, i64::MAX - 1]);
    let huge = 2f64.powi(1022);
    let widest = device.arange(-3.0 * huge, 3.0 * huge, 2.0 * huge)?;
    assert_eq!(widest.to_vec()?, [-3.0 * huge, -huge, huge]);

    assert_refused(
        device.arange(0, 5, 0),
        ErrorKind::InvalidArgument,
        &["arange", "steps of 0"],
    );
    for [end, step] in [
        [1.0, 0.0],
        [f32::NAN, 1.0],
        [f32::INFINITY, 1.0],
        [1.0, f32::NAN],
    ] {
        assert_refused(
            device.arange(0.0, end, step),
            ErrorKind::InvalidArgument,
            &["arange"],
        );
    }
    assert_refused(
        device.arange(0, 1_i64 << 60, 1),
        ErrorKind::OutOfMemory,
        &["arange"],
    );
    assert_refused(
        device.arange(0.0, 1e300, 1.0),
        ErrorKind::Shape,
        &["arange", "too many"],
    );
    Ok(())
}

#[test]
fn linspace_has_exact_ends_and_numpys_steps() -> Result<()> {
    let device = device();
    let mut wanted: Vec<_> = (0..8)
        .map(|i| f64::from(i) * ((0.8 - 0.1) / 7.0) + 0.1)
        .collect();
    wanted[7] = 0.8;
    assert_eq!(device.linspace(0.1, 0.8, 8)?.to_vec()?, wanted);
    assert_eq!(device.linspace(3.0, -1.0, 1)?.to_vec()?, [3.0]);
    assert_eq!(device.linspace(3.0, -1.0, 0)?.shape(), [0]);
    let widest = device.linspace(f64::MIN, f64::MAX, 3)?;
    assert_eq!(widest.to_vec()?, [f64::MIN, 0.0, f64::MAX]);
    let halves = device.linspace(f16::ONE, f16::ZERO, 5)?;
    assert_eq!(values(&halves)?, [1.0, 0.75, 0.5, 0.25, 0.0]);
    let endless = device.linspace(0.0, f32::INFINITY, 2);
    assert_refused(endless, ErrorKind::InvalidArgument, &["linspace", "inf"]);
    Ok(())
}

#[test]
fn eye_is_the_identity() -> Result<()> {
    for side in [0, 1, 5, crate::support::large_len().isqrt() + 1] {
        let got: Array2<f32> = device().eye(side)?.download()?;
        assert!(got == Array2::<f32>::eye(side), "of side {side}: {got}");
    }
    assert_eq!(
        device().eye::<Mask>(2)?.to_string(),
        "[[true, false],\n [false, true]]"
    );
    assert_refused(
        device().eye::<u8>(1 << 32),
        ErrorKind::Shape,
        &["eye", "too many"],
    );
    Ok(())
}

#[test]
fn views_of_any_layout_join_as_in_ndarray() -> Result<()> {
    for_each(0..24, |case, rng| {
        let (rank, stacks) = (rng.usize(1..=3), case % 2 == 1);
        let mut shape = random_shape(rng, rank, 2_000);
        let axis = Axis(rng.usize(..rank + usize::from(stacks)));
        let (mut parts, mut hosts) = (Vec::new(), Vec::new());
        for _ in 0..rng.usize(1..=3) {
            if !stacks {
                shape[axis.index()] = rng.usize(..20);
            }
            let layout = Layout::random(rng, &shape);
            let part = Placed::<u16>::input(device(), layout, &mut |_| rng.u16(..).into())?;
            hosts.push(ArrayD::from_shape_vec(&shape[..], part.initial())?);
            parts.push(part);
        }
        let views = parts
            .iter()
            .map(Placed::view)
            .collect::<Result<Vec<_>, _>>()?;
        let hosts: Vec<_> = hosts.iter().map(|host| host.view()).collect();
        let (got, wanted) = match stacks {
            true => (stack(axis, &views), ndarray::stack(axis, &hosts)?),
            false => (
                concatenate(axis, &views),
                ndarray::concatenate(axis, &hosts)?,
            ),
        };
        let names: Vec<_> = parts.iter().map(ToString::to_string).collect();
        let what = format!("{names:?} along {axis:?}, stacked: {stacks}");
        let got = got
            .context(what.clone())?
            .download::<IxDyn>()?
            .mapv(f64::from);
        ensure!(got == wanted, "{what}: {got} is not {wanted}");
        Ok(())
    })
}

#[test]
fn single_values_stack_into_a_line() -> Result<()> {
    let (x, y) = (
        device().upload(&arr0(1_i64))?,
        device().upload(&arr0(i64::MAX))?,
    );
    let line: Array1<i64> = stack(Axis(0), &[x.view(), y.view()])?.download()?;
    assert_eq!(line, array![1, i64::MAX]);
    Ok(())
}

#[test]
fn arrays_that_do_not_join_are_refused() -> Result<()> {
    let x = device().zeros::<f32>(&[2, 3])?;
    let (same, unlike) = ([x.view(), x.view()], [x.view(), x.t()]);
    let shape = ErrorKind::Shape;
    assert_refused(
        concatenate::<f32>(Axis(0), &[]),
        shape,
        &["concatenate", "no arrays"],
    );
    assert_refused(stack::<f32>(Axis(0), &[]), shape, &["stack", "no arrays"]);
    assert_refused(
        concatenate(Axis(2), &same),
        shape,
        &["concatenate", "axis 2"],
    );
    assert_refused(stack(Axis(3), &same), shape, &["stack", "axis 3"]);
    assert_refused(concatenate(Axis(0), &unlike), shape, &["array 1", "[3, 2]"]);
    assert_refused(
        stack(Axis(0), &unlike),
        shape,
        &["stack", "array 1", "[3, 2]"],
    );
    let long = x.slice(s![0, ..1])?.broadcast(&[isize::MAX as usize])?;
    assert_refused(
        concatenate(Axis(0), &vec![long; 3]),
        ErrorKind::OutOfMemory,
        &["concatenate", "larger than any memory"],
    );
    let foreign = Device::cpu().zeros::<f32>(&[2, 3])?;
    let apart = concatenate(Axis(0), &[x.view(), foreign.view()]);
    assert_refused(apart, ErrorKind::DeviceMismatch, &["concatenate"]);
    Ok(())
}
