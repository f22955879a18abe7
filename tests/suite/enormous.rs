//! Views whose sides are far beyond any memory: empty ones, and broadcasts of one element.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use ndarray::{Axis, SliceInfoElem, arr0, array};
use warpkit::{
    DeviceArray, DeviceRef, ErrorKind, Float, MatmulKernel, MatmulOptions, Moments, Precision,
    Stats, StatsOptions, bf16,
};

use crate::support::*;

const LARGEST: usize = isize::MAX as usize;
const SIDES: [usize; 10] = [
    1,
    1,
    3,
    17,
    1 << 20,
    1 << 31,
    (1 << 32) + 1,
    1 << 45,
    1 << 61,
    LARGEST,
];

/// A shape whose sides, but for `zeros` of them, multiply to at most the largest length.
fn shape(rng: &mut Rng, rank: usize, zeros: usize) -> Vec<usize> {
    let mut room = LARGEST;
    let mut draw = |axis| {
        if axis < zeros {
            return 0;
        }
        let side = pick(rng, &SIDES).min(room);
        room /= side;
        side
    };
    let mut shape: Vec<_> = (0..rank).map(&mut draw).collect();
    rng.shuffle(&mut shape);
    shape
}

/// Runs `work`, and names `what` if it fails or panics.
fn survive(what: String, work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("it panicked")))
        .map_err(|error| error.context(what))
}

fn expect_empty<T: warpkit::Element>(result: warpkit::Result<DeviceArray<T>>) -> Result<()> {
    ensure!(result?.to_vec()?.is_empty(), "the result is not empty");
    Ok(())
}

fn every_operation_on_empty(x: &DeviceRef<f32>, axis: usize) -> Result<()> {
    expect_empty(x.to_contiguous())?;
    expect_empty(x.cast::<f64>())?;
    expect_empty(x.add(x))?;
    expect_empty(x.mul_scalar(2.0))?;
    expect_empty(x.map(|v| v.index(Axis(axis)).cast::<f32>() + &v))?;
    expect_empty(x.lazy().abs().normalize())?;
    expect_empty(x.cumsum(Axis(axis)))?;
    expect_empty(x.extract(x.lazy().gt(0.0)))?;
    expect_empty(x.select(Axis(axis), &*device().zeros::<i32>(&[0])?))?;
    expect_empty(warpkit::concatenate(Axis(axis), &[x.view()]))?;
    ensure!(
        x.sum()?.item()? == 0.0 && x.max().is_err(),
        "there are values"
    );
    if x.shape()[axis] > 0 {
        expect_empty(x.argmax_axis(Axis(axis)))?;
    }
    ensure!(x.to_string().len() == 2 * x.ndim(), "values are printed");
    expect_empty(x.normalize())?;
    expect_empty(x.normalize_with(StatsOptions::new().axis(Axis(axis))))?;
    expect_empty(x.correlate(&array![1.0, 2.0]))?;
    expect_empty(device().upload(&x.download::<ndarray::IxDyn>()?))?;
    if x.shape().last() == Some(&3) {
        expect_empty(x.rgb_to_gray())?;
    }
    ensure!(x.stats()?.mean().item()?.is_nan(), "there is a mean");
    Ok(())
}

#[test]
fn empty_arrays_with_enormous_sides_give_empty_results() -> Result<()> {
    for_each(0..400, |_, rng| {
        let rank = rng.usize(2..=7);
        let shape = shape(rng, rank, 1);
        let mut order: Vec<_> = (0..rank).collect();
        rng.shuffle(&mut order);
        let axis = rng.usize(..rank);
        let mut slices = vec![SliceInfoElem::from(..); rank];
        slices[axis] =
            ndarray::Slice::new(0, None, pick(rng, &[1, -1, 2, 1 << 60, isize::MIN])).into();
        survive(
            format!("{shape:?} by {slices:?} in order {order:?}"),
            || {
                let x = device().zeros::<f32>(&shape)?;
                let view = x.slice(&slices[..])?.permuted_axes(&order)?;
                every_operation_on_empty(&view, axis)?;
                let (_, rest) = view.split_at(Axis(axis), view.shape()[axis] / 2)?;
                every_operation_on_empty(&rest, axis)
            },
        )
    })
}

#[test]
fn results_of_enormous_broadcasts_are_refused() -> Result<()> {
    let one = device().full(&[1], 1f32)?;
    for shape in [
        [1, LARGEST / 3, 3],
        [1 << 30, 1 << 30, 4],
        [1 << 20, 1 << 25, 3],
    ] {
        let x = one.broadcast(&shape)?;
        let along = StatsOptions::new().axis(Axis(2));
        for (op, result) in [
            ("to_vec", x.to_vec().map(drop)),
            ("to_contiguous", x.to_contiguous().map(drop)),
            ("cast", x.cast::<u8>().map(drop)),
            ("add", x.add(&x).map(drop)),
            ("eval", (x.lazy() + 1.0).eval().map(drop)),
            ("sum_axis", x.sum_axis(Axis(2)).map(drop)),
            ("stack", warpkit::stack(Axis(0), &[x.view()]).map(drop)),
            ("stats", x.stats_with(along).map(drop)),
            ("normalize", x.normalize().map(drop)),
            ("rgb_to_gray", x.rgb_to_gray().map(drop)),
            ("convolve", x.convolve(&array![1.0]).map(drop)),
            ("matmul", x.matmul(&*one.broadcast(&shape[2..])?).map(drop)),
            (
                "upload",
                device()
                    .upload(&arr0(1f32).broadcast(shape).unwrap())
                    .map(drop),
            ),
            ("from_moments", {
                let empty = arr0(Moments::default());
                Stats::<f32>::from_moments(device(), &empty.broadcast(shape).unwrap(), along)
                    .map(drop)
            }),
        ] {
            assert_refused(result, ErrorKind::OutOfMemory, &[op]);
        }
    }
    Ok(())
}

/// Plans a product, and runs it if it is empty. Only a refusal of its size or kernel may stop that.
fn plan_product<T: Float>(rng: &mut Rng, precision: Precision) -> Result<()> {
    use MatmulKernel::*;
    let (rank, zeros) = (rng.usize(3..=9), rng.usize(..2));
    let sides = shape(rng, rank, zeros);
    let (batch, &[m, n, k]) = sides.split_last_chunk().expect("three sides or more");
    let shapes = [
        [batch, &[m, k]].concat(),
        [&batch[rng.usize(..=batch.len())..], &[k, n]].concat(),
    ];
    let kernel = pick(
        rng,
        &[
            Auto,
            Auto,
            Naive,
            Tiled,
            RegisterBlocked,
            Dot,
            MmaSync,
            Wgmma,
        ],
    );
    let options = MatmulOptions::new().kernel(kernel).precision(precision);
    survive(format!("{} {shapes:?}, {options:?}", T::DTYPE), || {
        let one = device().zeros::<T>(&[1])?;
        let (a, b) = (one.broadcast(&shapes[0])?, one.broadcast(&shapes[1])?);
        match a.matmul_plan(&b, options).map_err(|error| error.kind()) {
            Ok(_) if k != 0 && zeros > 0 => expect_empty(a.matmul_with(&b, options)),
            Ok(_) | Err(ErrorKind::OutOfMemory | ErrorKind::Unsupported) => Ok(()),
            Err(kind) => Err(anyhow!("refused as {kind:?}")),
        }
    })
}

#[test]
fn enormous_products_are_planned_or_refused() -> Result<()> {
    repeat(
        500,
        &[
            |rng| plan_product::<f32>(rng, Precision::Full),
            |rng| plan_product::<f32>(rng, Precision::Emulated),
            |rng| plan_product::<f64>(rng, Precision::Full),
            |rng| plan_product::<bf16>(rng, Precision::Full),
        ],
    )
}
