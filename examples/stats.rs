//! Prints the mean, variance and standard deviation of an array.

use std::fmt::Debug;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use ndarray::{ArrayD, Axis, Dimension, IxDyn};
use warpkit::{DType, Device, Real, Stats, StatsOptions};
use warpkit_workspace::npy::NpyFile;
use warpkit_workspace::{cli, reference};

/// Prints the mean, variance and standard deviation of an array. With no file, checks them on
/// generated data.
#[derive(clap::Parser)]
struct Arguments {
    /// The array; integers become f64
    #[arg(value_name = "IN.npy")]
    input: Option<PathBuf>,
    /// The axis to reduce [default: all]
    #[arg(long, value_name = "N")]
    axis: Option<usize>,
    /// The variance divides by n - D
    #[arg(long, value_name = "D", default_value_t = 0)]
    ddof: u32,
}

fn main() -> ExitCode {
    cli::run(|Arguments { input, axis, ddof }, device| {
        let options = StatsOptions::new().ddof(ddof);
        let options = axis.map_or(options, |axis| options.axis(Axis(axis)));
        let Some(input) = input else {
            let x = reference::sample_with_large_mean();
            let stats = device.upload(&x)?.stats_with(options)?;
            print(&stats)?;
            return check(&stats, reference::mean_and_std(&x, axis.map(Axis), ddof));
        };
        let file = NpyFile::open(&input)?;
        match file.float_type() {
            DType::F64 => print(&stats_of(device, &file.read::<f64>()?, options)?),
            _ => print(&stats_of(device, &file.read::<f32>()?, options)?),
        }
    })
}

fn stats_of<T: Real>(device: &Device, x: &ArrayD<T>, options: StatsOptions) -> Result<Stats<T>> {
    Ok(device.upload(x)?.stats_with(options)?)
}

fn print<T: Real + Debug>(stats: &Stats<T>) -> Result<()> {
    let means = stats.mean().download::<IxDyn>()?;
    let spreads = stats
        .variance()
        .to_vec()?
        .into_iter()
        .zip(stats.std().to_vec()?);
    let mut out = stdout().lock();
    for ((index, mean), (variance, std)) in means.indexed_iter().zip(spreads) {
        if index.ndim() > 0 {
            write!(out, "{:?} ", index.slice())?;
        }
        writeln!(out, "mean {mean:?} variance {variance:?} std {std:?}")?;
    }
    Ok(())
}

fn check(stats: &Stats<f32>, [mean, std]: [ArrayD<f64>; 2]) -> Result<()> {
    for (got, wanted) in [(stats.mean(), mean), (stats.std(), std)] {
        for (index, (got, wanted)) in got.to_vec()?.into_iter().zip(wanted).enumerate() {
            reference::check(index, got.into(), wanted, 2e-7 * wanted)?;
        }
    }
    println!("ok: they match a two-pass computation in f64");
    Ok(())
}
