//! Adds two vectors on the device.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use ndarray::Array1;
use warpkit::Device;
use warpkit_workspace::cli;

const LEN: usize = 1_000_000;

/// Adds a[i] = i and b[i] = 2i for a million elements, and checks the sum.
#[derive(clap::Parser)]
struct Arguments {}

fn main() -> ExitCode {
    cli::run(add)
}

fn add(_: Arguments, device: &Device) -> Result<()> {
    let a = device.upload(&Array1::from_shape_fn(LEN, |i| i as f32))?;
    let b = device.upload(&Array1::from_shape_fn(LEN, |i| 2.0 * i as f32))?;
    let c: Array1<f32> = a.add(&b)?.download()?;

    for (i, &sum) in c.iter().enumerate() {
        ensure!(sum == 3.0 * i as f32, "c[{i}] is {sum}");
    }
    println!("ok: c[i] = 3i for all {LEN} elements, up to {}", c[LEN - 1]);
    Ok(())
}
