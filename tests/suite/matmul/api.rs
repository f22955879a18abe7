//! Shapes, plans and refusals of `matmul`, and products with known answers.

use anyhow::Result;
use ndarray::{Array2, Ix2, array};
use warpkit::{ErrorKind, MatmulKernel, MatmulOptions, Precision, bf16};
use warpkit_workspace::number::{normal, two_to};

use super::{Format, Problem, device_for};
use crate::support::*;

const CUDA_CORE_KERNELS: [MatmulKernel; 5] = [
    MatmulKernel::Auto,
    MatmulKernel::Naive,
    MatmulKernel::Tiled,
    MatmulKernel::RegisterBlocked,
    MatmulKernel::Dot,
];

#[test]
fn the_first_program() -> Result<()> {
    let a = device().upload(&array![[1.0f32, 2.0], [3.0, 4.0]])?;
    let c: Array2<f32> = a.matmul(&a)?.add(&a)?.download()?;
    assert_eq!(c, array![[8.0, 12.0], [18.0, 26.0]]);
    Ok(())
}

#[test]
fn an_empty_sum_is_zero_on_recycled_memory() -> Result<()> {
    let (a, b) = (device().zeros::<f32>(&[2, 0])?, device().zeros(&[0, 3])?);
    drop(device().full(&[2, 3], f32::NAN)?);
    assert_eq!(a.matmul(&b)?.download::<Ix2>()?, Array2::zeros((2, 3)));
    assert_eq!(
        device()
            .zeros::<f32>(&[0, 4])?
            .matmul(&device().zeros(&[4, 3])?)?
            .shape(),
        [0, 3]
    );
    assert_eq!(
        device()
            .zeros::<f32>(&[0, 5, 2])?
            .matmul(&device().zeros(&[2, 3])?)?
            .shape(),
        [0, 5, 3]
    );
    Ok(())
}

#[test]
fn the_old_output_is_not_read() -> Result<()> {
    let (a, b) = (
        device().full(&[33, 17], 1f32)?,
        device().full(&[17, 35], 1f32)?,
    );
    let mut c = device().full(&[33, 35], f32::NAN)?;
    a.matmul_into(&b, &mut c, MatmulOptions::new())?;
    compare_exactly(&[33, 35], &values(&c)?, &|_| 17.0)
}

#[test]
fn precision_is_never_lowered_unasked() -> Result<()> {
    let value = 1.0 + two_to(-12);
    for kernel in CUDA_CORE_KERNELS {
        let side = if kernel == MatmulKernel::Auto {
            512
        } else {
            scaled(64, 512)
        };
        let a = device().full(&[side, side], value as f32)?;
        let identity = device().upload(&Array2::<f32>::eye(side))?;
        let c = a.matmul_with(&identity, MatmulOptions::new().kernel(kernel))?;
        compare_exactly(&[side, side], &values(&c)?, &|_| value)?;
    }
    Ok(())
}

#[test]
fn transposed_and_broadcast_views() -> Result<()> {
    let a = device().upload(&array![[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]])?;
    let row = device().upload(&array![1f32, 2.0, 3.0])?;
    for kernel in CUDA_CORE_KERNELS {
        let options = MatmulOptions::new().kernel(kernel);
        let c = a.t().matmul_with(&device().full(&[2, 2], 1.0)?, options)?;
        assert_eq!(
            c.download::<Ix2>()?,
            array![[5.0, 5.0], [7.0, 7.0], [9.0, 9.0]]
        );
        let c = row
            .broadcast(&[4, 3])?
            .matmul_with(&device().full(&[3, 2], 1.0)?, options)?;
        assert_eq!(c.download::<Ix2>()?, Array2::from_elem((4, 2), 6.0));
    }
    Ok(())
}

#[test]
fn vectors_lose_their_axis_as_in_numpy() -> Result<()> {
    let matrix = device().upload(&array![[1f64, 2.0, 3.0], [4.0, 5.0, 6.0]])?;
    let (two, three) = (
        device().upload_slice(&[1.0, 10.0])?,
        device().upload_slice(&[1.0, 10.0, 100.0])?,
    );
    let batch = matrix.broadcast(&[2, 2, 3])?;
    for (got, shape, wanted) in [
        (matrix.matmul(&three)?, &[2][..], &[321.0, 654.0][..]),
        (two.matmul(&matrix)?, &[3], &[41.0, 52.0, 63.0]),
        (three.matmul(&three)?, &[], &[10101.0]),
        (
            batch.matmul(&three)?,
            &[2, 2],
            &[321.0, 654.0, 321.0, 654.0],
        ),
        (
            two.matmul(&batch)?,
            &[2, 3],
            &[41.0, 52.0, 63.0, 41.0, 52.0, 63.0],
        ),
    ] {
        assert_eq!((got.shape(), &got.to_vec()?[..]), (shape, wanted));
    }
    Ok(())
}

#[test]
fn half_precision_accumulates_in_f32() -> Result<()> {
    let ones = device().full(&[1, 1_001], bf16::ONE)?;
    let options = MatmulOptions::new();
    assert_eq!(
        ones.matmul_as::<f32>(&ones.t(), options)?.to_vec()?,
        [1_001.0]
    );
    assert_eq!(values(&ones.matmul(&ones.t())?)?, [1_000.0]);
    Ok(())
}

#[test]
fn more_matrices_than_a_grid_side_holds() -> Result<()> {
    let count = scaled(70, 70_000);
    let a = device().upload(&ndarray::Array3::from_shape_fn((count, 1, 2), |(i, ..)| {
        i as f32
    }))?;
    let b = device().full(&[count, 2, 1], 1f32)?;
    for kernel in CUDA_CORE_KERNELS {
        let c = a.matmul_with(&b, MatmulOptions::new().kernel(kernel))?;
        compare_exactly(&[count, 1, 1], &values(&c)?, &|i| 2.0 * i as f64)?;
    }
    Ok(())
}

#[test]
fn a_split_sum_gives_the_same_bits_every_time() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(0);
    let host = Array2::from_shape_fn((scaled(3_000, 100_000), 16), |_| normal(&mut rng) as f32);
    let x = device().upload(&host)?;
    for precision in [Precision::Full, Precision::Tf32, Precision::Emulated] {
        let gram = || {
            x.t()
                .matmul_with(&x, MatmulOptions::new().precision(precision))?
                .to_vec()
        };
        let first = gram()?;
        for run in 1..scaled(3, 50) {
            assert!(gram()? == first, "run {run} at {precision:?} differs");
        }
    }
    Ok(())
}

#[test]
fn tensor_core_is_the_best_rung_in_every_format() -> Result<()> {
    let kernel = MatmulKernel::TensorCore;
    let device = device_for(MatmulKernel::MmaSync);
    for_each(Format::all_for(kernel), |&format, rng| {
        Problem::dense(kernel, format, [70, 50, 90]).check(&device, rng)
    })
}

#[test]
fn the_plan_names_the_kernel() -> Result<()> {
    let device = device_for(MatmulKernel::Wgmma);
    let options = MatmulOptions::new();
    let single = device.zeros::<f32>(&[1_024, 1_024])?;
    let plan = |options| {
        single
            .matmul_plan(&single, options)
            .map(|plan| plan.kernel())
    };
    assert_eq!(plan(options)?, MatmulKernel::RegisterBlocked);
    assert_eq!(
        plan(options.kernel(MatmulKernel::Tiled))?,
        MatmulKernel::Tiled
    );
    assert_eq!(
        plan(options.precision(Precision::Tf32))?,
        MatmulKernel::Wgmma
    );
    let (half, double) = (single.cast::<bf16>()?, single.cast::<f64>()?);
    assert_eq!(
        half.matmul_plan(&half, options)?.kernel(),
        MatmulKernel::Wgmma
    );
    assert_eq!(
        double.matmul_plan(&double, options)?.kernel(),
        MatmulKernel::MmaSync
    );
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_refused() -> Result<()> {
    let zeros = |shape: &[usize]| device().zeros::<f32>(shape);
    for (a, b) in [
        (&[2, 3][..], &[4, 2][..]),
        (&[2, 2, 3], &[3, 3, 2]),
        (&[3], &[4]),
        (&[], &[1, 1]),
    ] {
        assert_refused(
            zeros(a)?.matmul(&zeros(b)?),
            ErrorKind::Shape,
            &["matmul", &format!("{a:?}")],
        );
    }
    let (a, mut c) = (zeros(&[2, 2])?, device().full(&[2, 3], 5f32)?);
    assert_refused(
        a.matmul_into(&a, &mut c, MatmulOptions::new()),
        ErrorKind::Shape,
        &["[2, 3]"],
    );
    assert_eq!(c.to_vec()?, [5.0; 6]);
    Ok(())
}

#[test]
fn options_that_cannot_be_met_are_refused_with_the_choices() -> Result<()> {
    let (single, double) = (
        device().zeros::<f32>(&[8, 8])?,
        device().zeros::<f64>(&[8, 8])?,
    );
    let options = MatmulOptions::new();
    let result = single.matmul_with(&single, options.beta(1.0));
    assert_refused(result, ErrorKind::InvalidArgument, &["beta"]);
    for kernel in [
        MatmulKernel::TensorCore,
        MatmulKernel::MmaSync,
        MatmulKernel::Wgmma,
    ] {
        let result = single.matmul_with(&single, options.kernel(kernel));
        assert_refused(
            result,
            ErrorKind::Unsupported,
            &["matmul", "register-blocked"],
        );
    }
    let result = double.matmul_with(&double, options.kernel(MatmulKernel::Wgmma));
    assert_refused(
        result,
        ErrorKind::Unsupported,
        &["matmul", "register-blocked"],
    );
    Ok(())
}
