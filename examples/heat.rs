//! Lets heat spread through a plate until its temperatures settle, with no kernel of its own.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use ndarray::{Axis, s};
use warpkit::{Device, DeviceArray, DeviceRef};
use warpkit_workspace::cli;
use warpkit_workspace::images::Picture;

/// Steps between looks at the change, each of which waits for the device.
const STEPS_PER_LOOK: usize = 100;
/// The plate has settled when a step changes no temperature by more than this.
const TOLERANCE: f64 = 1e-7;

/// Finds the temperatures of a square plate whose top edge is at 1 and whose other edges are at 0.
#[derive(clap::Parser)]
struct Arguments {
    /// The picture to write
    #[arg(value_name = "OUT", default_value = "heat.png")]
    output: PathBuf,
}

fn main() -> ExitCode {
    cli::run(|Arguments { output }, device| {
        let side = if device.info().is_simulator() {
            25
        } else {
            257
        };
        let (plate, steps) = settle(device, side)?;

        // Black through red and yellow to white: each channel rises over a third of the range.
        let starts = device.upload_slice(&[0.0, 1.0, 2.0])?;
        let levels = (plate.insert_axis(Axis(2))?.lazy() * 3.0 - &starts) * 255.0;
        Picture::Bytes(levels.round().cast::<u8>().eval()?.download()?).write(&output)?;
        cli::status(format!("wrote {}", output.display()));

        // Four such plates, each turned by a quarter, add up to one that is 1 everywhere.
        let centre = plate.slice(s![side / 2, side / 2])?.item()?;
        ensure!((centre - 0.25).abs() < 0.01, "the centre is at {centre}");
        cli::status(format!(
            "ok: after {steps} steps the centre is at {centre:.3}, and should be at 1/4"
        ));
        Ok(())
    })
}

/// The settled plate, and the steps that it took.
fn settle(device: &Device, side: usize) -> Result<(DeviceArray<f64>, usize)> {
    let mut plate = device.zeros(&[side, side])?;
    plate.slice_mut(s![0, ..])?.fill(1.0)?;
    let mut next = plate.to_owned()?;
    // This runs the first steps. Each replay runs as many more, with one launch.
    let (advance, change) = device.record_graph(|| {
        for _ in 0..STEPS_PER_LOOK / 2 {
            step(&plate, &mut next)?;
            step(&next, &mut plate)?;
        }
        (plate.lazy() - &next).abs().max()
    })?;
    let mut steps = STEPS_PER_LOOK;
    while change.item()? > TOLERANCE {
        advance.replay()?;
        steps += STEPS_PER_LOOK;
    }
    Ok((plate, steps))
}

/// Each inner point becomes the mean of its four neighbours, in one kernel.
fn step(plate: &DeviceRef<f64>, next: &mut DeviceRef<f64>) -> warpkit::Result<()> {
    let vertical = plate.slice(s![..-2, 1..-1])?.lazy() + plate.slice(s![2.., 1..-1])?;
    let horizontal = plate.slice(s![1..-1, ..-2])?.lazy() + plate.slice(s![1..-1, 2..])?;
    ((vertical + horizontal) * 0.25).eval_into(&mut next.slice_mut(s![1..-1, 1..-1])?)
}
