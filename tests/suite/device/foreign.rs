//! PTX from elsewhere, and arrays lent to another library.

use std::rc::Rc;

use anyhow::Result;
use ndarray::{Array2, s};
use warpkit::{Device, ErrorKind, ForeignArgument, LaunchConfig, Precision};
use warpkit_workspace::bench::{Cublas, Driver, Gemm};

use crate::support::{assert_refused, compare_exactly, values};

const SCALE: &str = include_str!("scale.ptx");

#[test]
fn the_simulator_says_that_it_cannot_run_ptx() {
    assert_refused(
        Device::cpu().load_ptx(SCALE),
        ErrorKind::Unsupported,
        &["load_ptx", "GPU"],
    );
}

#[test]
#[ignore = "needs a GPU"]
fn foreign_ptx_runs_on_arrays_of_any_stream() -> Result<()> {
    let device = Device::cuda(0).expect("a GPU");
    let scale = device.load_ptx(SCALE)?.kernel("scale")?;
    let x = device.upload_slice(&Vec::from_iter((0..1000u16).map(f32::from)))?;
    let mut y = device.zeros::<f32>(&[1000])?;
    let arguments = [
        ForeignArgument::input(&x),
        ForeignArgument::value(3.0f32),
        ForeignArgument::output(&mut y),
        ForeignArgument::value(1000u32),
    ];
    let stream = device.new_stream()?;
    // SAFETY: the kernel reads `x` and writes `y`, within 1000 elements; wrong calls are refused.
    let launch = |config, arguments| unsafe { scale.launch(&stream, config, arguments) };
    let config = LaunchConfig::covering([1000], [128]);
    assert_refused(
        launch(config, &arguments[..3]),
        ErrorKind::InvalidArgument,
        &["[8, 4, 8, 4]"],
    );
    let too_wide = LaunchConfig::new([1], [1025]);
    assert_refused(
        launch(too_wide, &arguments),
        ErrorKind::InvalidArgument,
        &["1024"],
    );
    launch(config, &arguments)?;
    drop(arguments);
    assert_eq!(
        y.to_vec()?,
        Vec::from_iter((0..1000u16).map(|index| f32::from(3 * index)))
    );
    Ok(())
}

/// `heavy` keeps it from sanitizers, which count a refused module as a finding.
#[test]
#[ignore = "needs a GPU"]
fn heavy_a_failed_load_carries_the_log() -> Result<()> {
    let device = Device::cuda(0).expect("a GPU");
    let error = device
        .load_ptx(&SCALE.replace("mul.f32", "mangle.f32"))
        .unwrap_err();
    assert!(error.to_string().contains("mangle"), "{error}");
    assert!(device.load_ptx("\0").is_err() && device.load_ptx("").is_err());
    let result = device.load_ptx(SCALE)?.kernel("scael");
    assert_refused(result, ErrorKind::InvalidArgument, &["scael", "scale"]);
    Ok(())
}

/// `heavy` keeps it from sanitizers, which would check cuBLAS's kernels too.
#[test]
#[ignore = "needs a GPU"]
fn heavy_cublas_works_between_two_operations_on_a_lent_stream() -> Result<()> {
    let device = Device::cuda(0).expect("a GPU");
    let stream = device.new_stream()?;
    let cublas = Cublas::load(&device, Rc::new(Driver::attach(&stream)?))?;
    let (m, n, k) = (300, 200, 4_096);
    let gemm = Gemm {
        batch: 1,
        m,
        n,
        k,
        a_transposed: false,
        b_transposed: false,
        precision: Precision::Full,
    };
    let mut a = stream.upload(&Array2::from_shape_fn((m + 1, k), |(row, _)| {
        (row % 7) as f32
    }))?;
    let b = stream.upload(&Array2::from_shape_fn((k, n), |(_, column)| {
        (column % 5) as f32
    }))?;
    let mut c = stream.full(&[m, n], f32::NAN)?;

    // Nothing but the stream orders these three. The slice lends an address inside its array.
    a.add_scalar_in_place(1.0)?;
    cublas.multiply(gemm, &*a.slice(s![1.., ..])?, &b, &mut c)?;
    c.add_scalar_in_place(0.5)?;

    compare_exactly(&[m, n], &values(&c)?, &|index| {
        (((index / n + 1) % 7 + 1) * (index % n % 5) * k) as f64 + 0.5
    })
}
