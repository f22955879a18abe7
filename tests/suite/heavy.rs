//! Arrays of many GiB, whose lengths and offsets do not fit 32 bits.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use ndarray::{Array1, Array2, Axis, s};
use warpkit::{
    Device, DeviceRef, FilterKernel, FilterOptions, Float, MatmulKernel, MatmulOptions,
    MatmulOutput, Precision, StatsOptions, bf16, f16,
};
use warpkit_workspace::number::Number;

use crate::support::*;

/// Lets one test at a time fill the card.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A GPU for one test at a time, with a pool of its own that is emptied afterwards.
pub fn gpu() -> (MutexGuard<'static, ()>, Device) {
    (turn(), Device::cuda(0).expect("this test needs a GPU"))
}

/// Checks a contiguous array at its ends and around each power of two from 2^29 on.
pub fn check_far_elements<T: Number>(
    array: &DeviceRef<T>,
    wanted: &dyn Fn(usize) -> f64,
) -> Result<()> {
    let len = array.len();
    let flat = array.reshape(&[len])?;
    for centre in (29..34).map(|bits| len.min(1 << bits)).chain([0]) {
        let (start, end) = (centre.saturating_sub(100), len.min(centre + 100));
        let got = values(&flat.slice(s![start..end])?)?;
        compare(&[end - start], &got, &|index| (wanted(start + index), 0.0))
            .with_context(|| format!("counted from element {start}"))?;
    }
    Ok(())
}

/// A column that holds each row's number modulo 7.
fn sevens<T: Number>(device: &Device, rows: usize) -> Result<warpkit::DeviceArray<T>> {
    Ok(device.upload(&Array2::from_shape_fn((rows, 1), |(row, _)| {
        T::narrow((row % 7) as f64)
    }))?)
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_add_one_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let len = (1 << 32) + 5;
    let mut x = device.zeros::<f32>(&[len])?;
    x.add_scalar_in_place(1.0)?;
    check_far_elements(&x, &|_| 1.0)?;
    let moments = x.stats()?.moments::<ndarray::Ix0>()?.into_scalar();
    assert_eq!(
        (moments.count(), moments.mean(), moments.m2()),
        (len as u64, 1.0, 0.0)
    );

    x.slice_mut(s![..;-2])?.fill(3.0)?;
    check_far_elements(&x.cast::<u8>()?, &|index| [3.0, 1.0][index % 2])?;
    x.normalize_in_place(StatsOptions::new())?;
    check_far_elements(&x, &|index| [1.0, -1.0][index % 2])
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_rows_past_31_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let (rows, columns) = (131_073, 16_384);
    let mut x = sevens::<f32>(&device, rows)?
        .broadcast(&[rows, columns])?
        .to_contiguous()?;
    let along = |axis| StatsOptions::new().axis(Axis(axis));
    let stats = x.stats_with(along(1))?;
    compare_exactly(&[rows], &values(stats.mean())?, &|row| (row % 7) as f64)?;
    compare_exactly(&[rows], &values(stats.std())?, &|_| 0.0)?;

    let mean = (0..rows).map(|row| (row % 7) as f64).sum::<f64>() / rows as f64;
    compare(
        &[columns],
        &values(x.stats_with(along(0))?.mean())?,
        &|_| (mean, 3e-7),
    )?;

    x.add_in_place(&device.upload(&Array1::from_shape_fn(columns, |column| {
        (column % 2) as f32
    }))?)?;
    x.normalize_in_place(along(1))?;
    check_far_elements(&x, &|index| [-1.0, 1.0][index % 2])
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_expressions_and_reductions_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let len: usize = (1 << 32) + 1_005;
    let mut x = device.zeros::<u8>(&[len])?;
    x.map_in_place(|v| (v.index(Axis(0)) % 251).cast())?;
    check_far_elements(&x, &|index| (index % 251) as f64)?;
    let (periods, rest) = (len as i64 / 251, len as i64 % 251);
    assert_eq!(
        x.sum()?.item()?,
        periods * 251 * 125 + rest * (rest - 1) / 2
    );
    assert_eq!(x.lazy().lt(251).count()?.item()?, len as i64);
    let reversed = x.slice(s![..;-1])?.map(|v| v + 1)?;
    check_far_elements(&reversed, &|index| ((len - 1 - index) % 251 + 1) as f64)?;

    // The first is after the last whole vector, and the second within one.
    for place in [len - 1, (1 << 32) + 7] {
        x.slice_mut(s![place..=place])?.fill(255)?;
        assert_eq!(x.argmax()?.item()?, place as i64);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_matrices_of_expressions_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let side = 65_552;
    let column = sevens::<u8>(&device, side)?;
    let mut x = (column.lazy() * 8 + column.t()).eval()?;
    let wanted = |at: usize| (at / side % 7 * 8 + at % side % 7) as f64;
    check_far_elements(&x, &wanted)?;
    let symmetric = (x.lazy() + x.t()).eval()?;
    check_far_elements(&symmetric, &|index| {
        (9 * (index / side % 7 + index % side % 7)) as f64
    })?;
    drop(symmetric);

    let line: usize = (0..side).map(|i| i % 7).sum();
    for (axis, [own, other]) in [(0, [1, 8]), (1, [8, 1])] {
        let sums = x.sum_axis(Axis(axis))?.cast::<f64>()?;
        compare_exactly(&[side], &values(&sums)?, &|i| {
            (own * (i % 7) * side + other * line) as f64
        })
        .with_context(|| format!("sums along axis {axis}"))?;
    }
    x.slice_mut(s![-2..-1, -1..])?.fill(255)?;
    assert_eq!(x.argmax()?.item()?, (side * side - side - 1) as i64);
    assert_eq!(x.t().argmax()?.item()?, (side * side - 2) as i64);

    // The step from one row to the next is more than 2^31 bytes.
    let half = side * side / 2;
    let halves = x.reshape(&[2, half])?.slice(s![.., ..300_000])?;
    compare_exactly(&[2, 300_000], &values(&halves.map(|v| v + 1)?)?, &|i| {
        wanted(i / 300_000 * half + i % 300_000) + 1.0
    })?;
    // The same step between matrices whose rows start anywhere, which are taken in tiles.
    let stack = x
        .reshape(&[2, side / 2, side])?
        .slice(s![.., ..300, 1..602])?;
    compare_exactly(&[2, 300, 601], &values(&stack.map(|v| v + 1)?)?, &|i| {
        wanted(i / (300 * 601) * half + i / 601 % 300 * side + i % 601 + 1) + 1.0
    })?;
    compare_exactly(&[300_000], &values(&halves.max_axis(Axis(0))?)?, &|i| {
        wanted(i).max(wanted(half + i))
    })
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_gray_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let (rows, columns) = (65_537, 65_540);
    let levels = sevens::<u8>(&device, rows)?;
    let image = levels
        .reshape(&[rows, 1, 1])?
        .broadcast(&[rows, columns, 3])?
        .to_contiguous()?;
    check_far_elements(&image.rgb_to_gray()?, &|pixel| (pixel / columns % 7) as f64)
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_products_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let (m, n) = (65_544, 65_536);
    let a = sevens::<bf16>(&device, m)?
        .broadcast(&[m, 8])?
        .to_contiguous()?;
    let b = device.full(&[8, n], bf16::ONE)?;
    let mut c = device.zeros::<bf16>(&[m, n])?;
    use MatmulKernel::*;
    for kernel in [Auto, Naive, Tiled, RegisterBlocked, MmaSync] {
        let options = MatmulOptions::new().kernel(kernel);
        c.fill(bf16::NAN)?;
        a.matmul_into(&b, &mut c, options)?;
        check_far_elements(&c, &|index| (8 * (index / n % 7)) as f64)
            .with_context(|| format!("{kernel:?}, large output"))?;
        let sums = values(&c.matmul_as::<f32>(&b.t(), options)?)?;
        compare_exactly(&[m, 8], &sums, &|index| (8 * (index / 8 % 7) * n) as f64)
            .with_context(|| format!("{kernel:?}, large operand"))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_small_matrices_and_odd_rows_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let filled = |rows, columns| -> Result<_> {
        let column = sevens::<bf16>(&device, rows)?;
        Ok(column.broadcast(&[rows, columns])?.to_contiguous()?)
    };
    let count = (1 << 24) + 3;
    let x = filled(count, 256)?;
    let matrices = x.reshape(&[count, 16, 16])?;
    let squares = matrices.matmul(&matrices)?;
    check_far_elements(&squares, &|index| (16 * (index / 256 % 7).pow(2)) as f64)?;

    let (m, k) = (65_541, 65_539);
    let ones = device.full(&[k, 8], bf16::ONE)?;
    let sums = values(&filled(m, k)?.matmul_as::<f32>(&ones, MatmulOptions::new())?)?;
    compare_exactly(&[m, 8], &sums, &|index| (index / 8 % 7 * k) as f64)
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_filter_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    let (rows, columns) = (65_541, 65_540);
    let image = sevens::<u8>(&device, rows)?
        .broadcast(&[rows, columns])?
        .to_contiguous()?;
    let mut out = device.zeros(&[rows, columns])?;
    let from_below = ndarray::array![[0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [1.0, 1.0, 1.0]];
    for kernel in [FilterKernel::Shared, FilterKernel::General] {
        out.fill(99)?;
        image.correlate_into(&from_below, &mut out, FilterOptions::new().kernel(kernel))?;
        check_far_elements(&out, &|index| {
            (3 * ((index / columns + 1).min(rows - 1) % 7)) as f64
        })
        .with_context(|| format!("{kernel:?}"))?;
    }
    Ok(())
}

/// Runs an operation on `rows` rows of its own making, and checks the result.
type Workload<'a> = &'a dyn Fn(&Device, usize) -> Result<()>;

#[test]
fn heavy_memory_grows_in_step_with_ten_times_the_benchmark_sizes() -> Result<()> {
    let _turn = turn();
    let device = Device::auto()?;
    let width = scaled(64, 16_384);
    let (ragged, k) = scaled((33, 35), (4_097, 4_099));
    let add: Workload = &|device, rows| {
        let x = device.full(&[rows, width], 1f32)?;
        check_far_elements(&x.add(&x)?, &|_| 2.0)
    };
    let gray: Workload = &|device, rows| {
        check_far_elements(
            &device.full(&[rows, width, 3], 9u8)?.rgb_to_gray()?,
            &|_| 9.0,
        )
    };
    let filter: Workload = &|device, rows| {
        let x = device.full(&[rows, width], 1f32)?;
        check_far_elements(&x.correlate(&Array2::ones((7, 7)))?, &|_| 49.0)
    };
    let normalize: Workload = &|device, rows| {
        let (x, all) = (device.full(&[rows, width], 3f32)?, StatsOptions::new());
        [all, all.axis(Axis(0)), all.axis(Axis(1))]
            .into_iter()
            .try_for_each(|options| check_far_elements(&x.normalize_with(options)?, &|_| 0.0))
    };
    let matmul: Workload = &|device, rows| {
        let (a, b) = (
            device.full(&[rows, k], 1f32)?,
            device.full(&[k, ragged], 1f32)?,
        );
        [Precision::Full, Precision::Emulated]
            .into_iter()
            .try_for_each(|precision| {
                let c = a.matmul_with(&b, MatmulOptions::new().precision(precision))?;
                check_far_elements(&c, &|_| k as f64)
            })
    };
    for (name, rows, work) in [
        ("add", 16_384, add),
        ("gray", 16_384, gray),
        ("filter", 4_096, filter),
        ("normalize", 6_104, normalize),
        ("matmul", 4_095, matmul),
    ] {
        let peak = |rows| -> Result<usize> {
            device.reset_peak_memory();
            work(&device, rows).context(name)?;
            Ok(device.memory()?.peak())
        };
        let rows = scaled(40, rows);
        let (once, tenfold) = (peak(rows)?, peak(10 * rows)?);
        assert!(
            tenfold <= 11 * once,
            "{name}: {once} bytes grew to {tenfold}"
        );
    }
    Ok(())
}

/// Holds a product of small integers against the register-blocked kernel's. Both are exact.
fn check_many_waves<T: Float + Number>(device: &Device, precision: Precision) -> Result<()>
where
    f32: MatmulOutput<T>,
{
    let (m, n, k) = (8_104, 8_136, 4_104);
    // A prime period gives neighbouring rows and tiles different values.
    let mut rng = fastrand::Rng::with_seed(0);
    let period = Array1::from_shape_simple_fn(65_537, || T::narrow(rng.i8(-3..=3).into()));
    let pool = device
        .upload(&period)?
        .broadcast(&[512, 65_537])?
        .to_contiguous()?;
    let pool = pool.reshape(&[pool.len()])?;
    let a = pool.slice(s![..m * k])?.reshape(&[m, k])?;
    let b = pool.slice(s![..k * n])?;
    let options = MatmulOptions::new().precision(precision);
    for b in [b.reshape(&[k, n])?, b.reshape(&[n, k])?.t()] {
        let plan = a.matmul_plan(&b, options)?;
        let mut c = device.full(&[m, n], f32::NAN)?;
        a.matmul_into(&b, &mut c, options)?;
        let blocked = MatmulOptions::new().kernel(MatmulKernel::RegisterBlocked);
        c.sub_in_place(&*a.matmul_as::<f32>(&b, blocked)?)?;
        // Only differences that are all zero have this mean and M2.
        let errors = c.stats()?.moments::<ndarray::Ix0>()?.into_scalar();
        ensure!(
            (errors.mean(), errors.m2()) == (0.0, 0.0),
            "{plan}: {errors:?}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_products_of_many_waves_are_exact() -> Result<()> {
    let (_turn, device) = gpu();
    check_many_waves::<bf16>(&device, Precision::Full)?;
    check_many_waves::<f16>(&device, Precision::Full)?;
    check_many_waves::<f32>(&device, Precision::Tf32)
}
