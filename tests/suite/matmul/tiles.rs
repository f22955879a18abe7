//! Every kernel, tile and kind of cut. They are found among a product's alternative plans, so that
//! tuning leaves none untested.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use warpkit::{Device, Float, MatmulKernel, bf16, f16};

use super::{Format, Problem, device_for, transposing};
use crate::support::*;

/// A problem's plans, each with the name of its kernel, from the fastest by its estimate on.
fn plans<T: Float>(device: &Device, problem: &Problem<'_>) -> Result<Vec<(String, String)>> {
    let [a, b, _] = problem
        .layouts
        .each_ref()
        .map(|layout| device.zeros::<T>(&[layout.buffer_len()]));
    let (a, b) = (a?, b?);
    let (a, b) = (problem.layouts[0].view(&a)?, problem.layouts[1].view(&b)?);
    let plan = |alternative| -> Result<_> {
        let options = problem.options().alternative(alternative);
        let work = a
            .matmul_work(&b, options)?
            .context("the plan has no estimate")?;
        let kernel = work.split('\t').nth(1).unwrap_or_default().to_owned();
        Ok((format!("{}, {work}", a.matmul_plan(&b, options)?), kernel))
    };
    let (slowest, mut found) = (plan(u16::MAX)?, Vec::new());
    while found.last() != Some(&slowest) {
        found.push(plan(found.len() as u16)?);
    }
    Ok(found)
}

/// The ways in which a plan's K can be cut, by what its description then has.
const CUTS: [&str; 3] = [" parts", " tiles,", " short"];

/// Runs each kernel with each kind of cut, on the first of `shapes` that offers it. Bits 0 and 1 of a
/// shape's number say whether A and B are transposed.
fn check_kernels<T: Float>(
    kernel: MatmulKernel,
    format: Format,
    shapes: &[([usize; 3], usize)],
    count: usize,
) -> Result<()> {
    let device = device_for(MatmulKernel::Wgmma);
    let mut found = BTreeMap::new();
    for (number, &(sides, which)) in shapes.iter().enumerate() {
        let problem = transposing(Problem::dense(kernel, format, sides), which);
        for (alternative, (plan, kernel)) in (0..).zip(plans::<T>(&device, &problem)?) {
            let cuts = CUTS.map(|cut| plan.contains(cut));
            // The simulator has time for each kernel and for each cut, but not for each pair.
            let kind = match (scaled(false, true), cuts) {
                (true, _) => (kernel, cuts, number),
                (false, [false, ..]) => (kernel, cuts, 0),
                (false, _) => (String::new(), cuts, 0),
            };
            let problem = || Problem {
                alternative,
                ..problem.clone()
            };
            found.entry(kind).or_insert_with(problem);
        }
    }
    let kernels: BTreeSet<_> = found
        .keys()
        .filter(|(_, cuts, _)| !cuts[0])
        .map(|kind| &kind.0)
        .collect();
    ensure!(kernels.len() == count, "not {count} kernels: {kernels:?}");
    for (index, cut) in CUTS.iter().enumerate() {
        ensure!(
            found.keys().any(|(_, cuts, _)| cuts[index]),
            "no plan has {cut:?}"
        );
    }
    for_each(found.into_values(), |problem, rng| {
        problem.check(&device, rng)
    })
}

/// Ragged tiles, and then more tiles than run at once, with a K that is long enough to cut unevenly.
/// A GPU takes the large ones even under `WARPKIT_SMALL`, since the small ones do not fill one wave.
fn shapes() -> &'static [([usize; 3], usize)] {
    if device().info().is_simulator() && !has_gpu_sizes(device()) {
        &[
            ([137, 150, 70], 3),
            ([264, 264, 40], 0),
            ([40, 648, 584], 2),
            ([8, 1_400, 584], 0),
        ]
    } else {
        &[
            ([1_137, 1_150, 270], 3),
            ([2_264, 2_264, 40], 0),
            ([1_320, 3_336, 1_544], 2),
            ([1_160, 2_312, 2_056], 1),
        ]
    }
}

#[test]
fn in_f32() -> Result<()> {
    check_kernels::<f32>(MatmulKernel::RegisterBlocked, Format::F32, shapes(), 11)
}

#[test]
fn in_f64() -> Result<()> {
    check_kernels::<f64>(MatmulKernel::MmaSync, Format::F64, shapes(), 3)
}

#[test]
fn in_f16() -> Result<()> {
    check_kernels::<f16>(MatmulKernel::Wgmma, Format::F16ToF32, shapes(), 3)
}

#[test]
fn in_bf16() -> Result<()> {
    check_kernels::<bf16>(MatmulKernel::Wgmma, Format::Bf16, shapes(), 3)
}

#[test]
fn in_tf32() -> Result<()> {
    check_kernels::<f32>(MatmulKernel::Wgmma, Format::Tf32, shapes(), 2)
}

#[test]
fn emulated() -> Result<()> {
    check_kernels::<f32>(MatmulKernel::Wgmma, Format::Emulated, shapes(), 2)
}

/// Each number of rows, in each layout, is an instruction of its own.
fn check_heights<T: Float>(format: Format, most: usize) -> Result<()> {
    let device = device_for(MatmulKernel::Wgmma);
    let cases = (16..=most)
        .step_by(16)
        .flat_map(|rows| (0..4).map(move |which| (rows, which)));
    for_each(cases.step_by(scaled(7, 1)), |(rows, which), rng| {
        let sides = [rows - 8, scaled(136, 264), 72];
        let problem = transposing(Problem::dense(MatmulKernel::Wgmma, format, sides), which);
        // The widest tile has three consumers, and splits its rows between two instructions.
        let has_wide = size_of::<T>() == 2 && rows <= [224, 192][which % 2];
        let widths = [pick(rng, &[128, 256]), 384];
        widths[usize::from(has_wide && scaled(rng.bool(), false))..=usize::from(has_wide)]
            .iter()
            .try_for_each(|width| {
                with_tile::<T>(&device, &problem, &format!("{rows}x{width}x"))?.check(&device, rng)
            })
    })
}

/// `problem` under its first plan whose description and kernel `suit`.
fn with_plan<'a, T: Float>(
    device: &Device,
    problem: &Problem<'a>,
    suit: impl Fn(&str, &str) -> bool,
) -> Result<Problem<'a>> {
    let place = plans::<T>(device, problem)?
        .iter()
        .position(|(plan, kernel)| suit(plan, kernel));
    Ok(Problem {
        alternative: place.with_context(|| format!("{problem}no plan suits"))? as u16,
        ..problem.clone()
    })
}

/// The same for a plan whose tiles' size starts with `tile`.
fn with_tile<'a, T: Float>(
    device: &Device,
    problem: &Problem<'a>,
    tile: &str,
) -> Result<Problem<'a>> {
    let suits = |plan: &str, _: &str| {
        plan.contains(&format!("tiles of {tile}")) && !plan.contains("transpose")
    };
    with_plan::<T>(device, problem, suits).context(tile.to_owned())
}

#[test]
fn the_blocks_of_a_cluster_can_lie_one_below_the_other() -> Result<()> {
    let device = device_for(MatmulKernel::Wgmma);
    // The lower block of the last cluster lies partly beyond C, and then wholly.
    let cases = [(312, "320x192x"), (520, "128x128x")];
    let cases = cases
        .into_iter()
        .flat_map(|case| (0..4).map(move |which| (case, which)));
    for_each(cases.step_by(scaled(3, 1)), |((rows, tile), which), rng| {
        let problem = transposing(
            Problem::dense(MatmulKernel::Wgmma, Format::Bf16, [rows, 200, 72]),
            which,
        );
        let is_stacked = |plan: &str, kernel: &str| {
            plan.contains(&format!("tiles of {tile}")) && !kernel.contains("256, 128,")
        };
        with_plan::<bf16>(&device, &problem, is_stacked)?.check(&device, rng)
    })
}

#[test]
fn cuda_cores_can_read_a_copy_of_a_small_ragged_operand() -> Result<()> {
    let device = device_for(MatmulKernel::RegisterBlocked);
    let [few, many] = scaled([3, 200], [51, 20_001]);
    let cases = [[many, few, 517], [few, many, 517]]
        .into_iter()
        .flat_map(|sides| (0..4).map(move |which| (sides, which)));
    for_each(cases.step_by(scaled(3, 1)), |(sides, which), rng| {
        let dense = |format| Problem::dense(MatmulKernel::RegisterBlocked, format, sides);
        let repacks = |plan: &str, _: &str| plan.contains("one operand repacked");
        let [single, double, half] =
            [Format::F32, Format::F64, Format::F16].map(|format| transposing(dense(format), which));
        with_plan::<f32>(&device, &single, repacks)?.check(&device, rng)?;
        with_plan::<f64>(&device, &double, repacks)?.check(&device, rng)?;
        with_plan::<f16>(&device, &half, repacks)?.check(&device, rng)
    })
}

#[test]
fn every_height_of_wgmma() -> Result<()> {
    check_heights::<f16>(Format::F16, 256)?;
    check_heights::<bf16>(Format::Bf16, 256)?;
    check_heights::<f32>(Format::Tf32, 256)?;
    check_heights::<f32>(Format::Emulated, 128)
}

/// A block takes so many short tiles that its ring of them goes around, with rows held back each time.
#[test]
fn many_tiles_of_one_step_for_each_block() -> Result<()> {
    let problem = Problem {
        layouts: [[176, 8], [8, 8], [176, 8]]
            .map(|[rows, columns]| Layout::row_major(&[scaled(80, 5_000), rows, columns], 0)),
        ..Problem::dense(MatmulKernel::Wgmma, Format::Bf16, [0; 3])
    };
    let device = device_for(MatmulKernel::Wgmma);
    with_tile::<bf16>(&device, &problem, "176x128x")?
        .check(&device, &mut fastrand::Rng::with_seed(0))
}
