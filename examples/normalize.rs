//! Turns an array into z-scores, even one larger than the device's memory.

use std::process::ExitCode;

use anyhow::Result;
use ndarray::ArrayD;
use warpkit::{DType, Device, HostOptions, Progress, Real};
use warpkit_workspace::normalizing::Arguments;
use warpkit_workspace::npy::{self, NpyFile};
use warpkit_workspace::{cli, reference};

fn main() -> ExitCode {
    cli::run(|arguments: Arguments, device| {
        let (Some(input), Some(output)) = (&arguments.input, &arguments.output) else {
            return check_generated(device, &arguments);
        };
        let file = NpyFile::open(input)?;
        match file.float_type() {
            DType::F64 => npy::write(
                output,
                &normalize::<f64>(device, &file.read()?, &arguments)?,
            )?,
            _ => npy::write(
                output,
                &normalize::<f32>(device, &file.read()?, &arguments)?,
            )?,
        }
        println!("wrote {}", output.display());
        Ok(())
    })
}

fn normalize<T: Real>(device: &Device, x: &ArrayD<T>, arguments: &Arguments) -> Result<ArrayD<T>> {
    let options = arguments.options();
    let report = |progress: Progress| cli::report_progress(progress.fraction());
    let mut z = x.clone();
    device.normalize_host_with(x, &mut z, options, HostOptions::new().progress(&report))?;
    Ok(z)
}

fn check_generated(device: &Device, arguments: &Arguments) -> Result<()> {
    let x = reference::sample_with_large_mean();
    arguments.check(&x, 0, &normalize(device, &x, arguments)?)?;
    println!(
        "ok: the z-scores of {:?} values match a computation in f64",
        x.shape()
    );
    Ok(())
}
