//! Finds the edges in a photograph, with no kernel of its own.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use ndarray::{Array3, Axis, array};
use warpkit::{Device, DeviceArray, DeviceRef};
use warpkit_workspace::cli;
use warpkit_workspace::images::Picture;

/// A slope counts as an edge if it is over this share of the steepest.
const THRESHOLD: f32 = 0.2;

/// Draws the edges of a PNG or JPEG image in white on black. With no files, checks a generated one.
#[derive(clap::Parser)]
struct Arguments {
    /// The image to read; its alpha channel is ignored
    #[arg(value_name = "IN", requires = "output")]
    input: Option<PathBuf>,
    /// The image to write: a JPEG if its name says so, else a PNG
    #[arg(value_name = "OUT")]
    output: Option<PathBuf>,
}

fn main() -> ExitCode {
    cli::run(|Arguments { input, output }, device| {
        let Some((input, output)) = input.zip(output) else {
            return check_generated(device);
        };
        let image = match Picture::read(&input)? {
            Picture::Bytes(image) => device.upload(&image)?.cast()?,
            Picture::Deep(image) => device.upload(&image)?,
        };
        let edges = edges(&image)?;
        Picture::Bytes(edges.insert_axis(Axis(2))?.download()?).write(&output)?;
        cli::status(format!("wrote {}", output.display()));
        Ok(())
    })
}

/// From rows, columns and channels to 255 on the edges and 0 elsewhere.
fn edges(image: &DeviceRef<f32>) -> Result<DeviceArray<u8>> {
    let gray = match image.shape()[2] {
        3.. => image.rgb_to_gray()?,
        _ => image.index_axis(Axis(2), 0)?.to_contiguous()?,
    };
    let binomial = array![[1.0, 4.0, 6.0, 4.0, 1.0]] / 16.0;
    let blurred = gray.correlate(&binomial.t().dot(&binomial))?;
    let sobel = array![[-1.0, 0.0, 1.0], [-2.0, 0.0, 2.0], [-1.0, 0.0, 1.0]];
    let (across, down) = (blurred.correlate(&sobel)?, blurred.correlate(&sobel.t())?);
    let slope = across.lazy().hypot(&down);
    // In a flat image the steepest slope is only rounding error, which is no edge.
    let (steepest, brightest) = (slope.max()?, gray.max()?);
    let limit = (steepest.lazy() * THRESHOLD).maximum(brightest.lazy() * 1e-5);
    Ok(slope.gt(limit).if_else(255, 0).eval()?)
}

fn check_generated(device: &Device) -> Result<()> {
    let from_rim = |y: usize, x: usize| (y as f32 - 60.0).hypot(x as f32 - 80.0) - 40.0;
    let disc = Array3::from_shape_fn((120, 161, 3), |(y, x, channel)| match from_rim(y, x) {
        ..0.0 => [240.0, 200.0, 30.0][channel],
        _ => [10.0, 40.0, 90.0][channel],
    });
    let found: ndarray::Array2<u8> = edges(&device.upload(&disc)?)?.download()?;
    for ((y, x), &level) in found.indexed_iter() {
        let is_right = match from_rim(y, x).abs() {
            ..1.0 => level == 255,
            4.0.. => level == 0,
            _ => true,
        };
        ensure!(is_right, "pixel ({y}, {x}) is {level}");
    }
    println!("ok: the edges of a disc are its rim and nothing else");
    Ok(())
}
