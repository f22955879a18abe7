//! Turns an array into z-scores, even one larger than the device's memory.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use ndarray::{ArrayD, Axis};
use warpkit::{DType, Device, HostOptions, NanPolicy, Progress, Real, StatsOptions};
use warpkit_workspace::npy::{self, NpyFile};
use warpkit_workspace::{cli, reference};

/// Computes (x - mean) / std. With no files, checks it on generated data.
#[derive(clap::Parser)]
struct Arguments {
    /// The array; integers become f64, and f16 becomes f32
    #[arg(value_name = "IN.npy", requires = "output")]
    input: Option<PathBuf>,
    /// Where to write the z-scores
    #[arg(value_name = "OUT.npy")]
    output: Option<PathBuf>,
    /// The axis to take statistics along: 0 scales each column [default: all]
    #[arg(long, value_name = "N")]
    axis: Option<usize>,
    /// The variance divides by n - D
    #[arg(long, value_name = "D", default_value_t = 0)]
    ddof: u32,
    /// Whether a NaN spreads to its line or is left out of the statistics
    #[arg(long, default_value = "propagate", value_parser = cli::choice(&[
        ("propagate", NanPolicy::Propagate),
        ("omit", NanPolicy::Omit),
    ]))]
    nan: NanPolicy,
    /// Limits the z-scores to -X..X
    #[arg(long, value_name = "X")]
    clip: Option<f64>,
}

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
    let options = StatsOptions::new().ddof(arguments.ddof).nan(arguments.nan);
    let options = arguments.axis.map_or(options, |axis| options.axis(axis));
    let options = arguments.clip.map_or(options, |clip| options.clip(clip));
    let report = |progress: Progress| cli::report_progress(progress.fraction());
    let mut z = x.clone();
    device.normalize_host_with(x, &mut z, options, HostOptions::new().progress(&report))?;
    Ok(z)
}

fn check_generated(device: &Device, arguments: &Arguments) -> Result<()> {
    let x = reference::sample_with_large_mean();
    let z = normalize(device, &x, arguments)?;

    let [mean, std] = reference::mean_and_std(&x, arguments.axis.map(Axis), arguments.ddof);
    let limit = arguments.clip.unwrap_or(f64::INFINITY);
    let wanted = (x.mapv(f64::from) - mean) / std;
    for (index, (&got, wanted)) in z.iter().zip(&wanted).enumerate() {
        reference::check(
            index,
            got.into(),
            wanted.clamp(-limit, limit),
            1e-6 * (1.0 + wanted.abs()),
        )?;
    }
    println!(
        "ok: the z-scores of {:?} values match a computation in f64",
        x.shape()
    );
    Ok(())
}
