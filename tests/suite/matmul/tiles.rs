//! Every tile, on shapes that are found by asking for plans, so that tuning leaves none untested.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use fastrand::Rng;
use warpkit::{Device, Float, MatmulKernel, MatmulOptions, bf16, f16};

use super::{Format, Problem, device_for, transposing};
use crate::support::*;

const DRAWS: usize = 4_000;

/// Bits 0 and 1 say whether A and B are transposed. With bit 2 no side is a multiple of a vector.
type Variant = usize;
const ODD: Variant = 4;

/// `Auto` would leave small emulated products to CUDA cores.
fn rung(format: Format) -> MatmulKernel {
    match format {
        Format::Emulated => MatmulKernel::Wgmma,
        _ => MatmulKernel::Auto,
    }
}

/// For each tile and variant, the sides with the least work that get it.
fn find_shapes<T: Float>(
    device: &Device,
    format: Format,
    variants: &[Variant],
    longest: usize,
) -> Result<BTreeMap<(String, Variant), [usize; 3]>> {
    let memory = device.zeros::<T>(&[(longest + 8).pow(2)])?;
    let matrix = |[rows, columns]: [usize; 2], transposed: bool| {
        let flat = memory.slice(ndarray::s![..rows * columns])?;
        match transposed {
            true => flat.reshape(&[columns, rows]).map(|stored| stored.t()),
            false => flat.reshape(&[rows, columns]),
        }
    };
    let options = MatmulOptions::new()
        .kernel(rung(format))
        .precision(format.precision().0);
    let (mut found, mut rng) = (BTreeMap::new(), Rng::with_seed(0));
    for &variant in variants.iter().cycle().take(DRAWS * variants.len()) {
        let sides @ [m, n, k] = [(); 3].map(|()| {
            let side = log_uniform(&mut rng, longest).max(log_uniform(&mut rng, longest));
            side.max(24).next_multiple_of(8) - usize::from(variant & ODD != 0)
        });
        let (a, b) = (
            matrix([m, k], variant & 1 != 0)?,
            matrix([k, n], variant & 2 != 0)?,
        );
        let plan = a.matmul_plan(&b, options)?.to_string();
        if let Some(tile) = plan.split(", ").find(|part| part.starts_with("tiles")) {
            let least = found.entry((tile.to_owned(), variant)).or_insert(sides);
            if m * n * k < least.iter().product() {
                *least = sides;
            }
        }
    }
    Ok(found)
}

fn check_every_tile<T: Float>(format: Format, count: usize) -> Result<()> {
    let device = device_for(MatmulKernel::Wgmma);
    let (variants, longest): (&[Variant], _) = match device.info().is_simulator() {
        true => (&[0, ODD + 3], 700),
        false if small_sizes() => (&[0, 2], 4_000),
        false => (&[0, 1, 2, 3, ODD, ODD + 3], 4_000),
    };
    let shapes = find_shapes::<T>(&device, format, variants, longest)?;
    let tiles: BTreeSet<_> = shapes.keys().map(|(tile, _)| tile).collect();
    ensure!(tiles.len() == count, "not {count} tiles: {tiles:?}");
    for_each(shapes, |((_, variant), sides), rng| {
        let problem = Problem::dense(rung(format), format, sides);
        transposing(problem, variant % ODD).check(&device, rng)
    })
}

#[test]
fn in_f32() -> Result<()> {
    check_every_tile::<f32>(Format::F32, 11)
}

#[test]
fn in_f64() -> Result<()> {
    check_every_tile::<f64>(Format::F64, 3)
}

#[test]
fn in_f16() -> Result<()> {
    check_every_tile::<f16>(Format::F16, 5)?;
    check_every_tile::<f16>(Format::F16ToF32, 5)
}

#[test]
fn in_bf16() -> Result<()> {
    check_every_tile::<bf16>(Format::Bf16, 5)
}

#[test]
fn in_tf32() -> Result<()> {
    check_every_tile::<f32>(Format::Tf32, 5)
}

#[test]
fn emulated() -> Result<()> {
    check_every_tile::<f32>(Format::Emulated, 3)
}
