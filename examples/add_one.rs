//! Adds a scalar to a vector, in place.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use warpkit::Device;
use warpkit_workspace::cli;

/// A prime: no length has to divide by a block's.
const LEN: usize = 1_000_003;

/// Adds one to x[i] = i, and checks the result.
#[derive(clap::Parser)]
struct Arguments {}

fn main() -> ExitCode {
    cli::run(add_one)
}

fn add_one(_: Arguments, device: &Device) -> Result<()> {
    let values: Vec<f32> = (0..LEN).map(|i| i as f32).collect();
    let mut x = device.upload_slice(&values)?;
    x.add_scalar_in_place(1.0)?;

    for (i, value) in x.to_vec()?.into_iter().enumerate() {
        ensure!(value == (i + 1) as f32, "x[{i}] is {value}");
    }
    println!("ok: x[i] = i + 1 for all {LEN} elements");
    Ok(())
}
