//! Other cards, played by the device under test. The simulator refuses any kernel that they
//! could not load.

use anyhow::{Context, Result, ensure};
use warpkit::{ErrorKind, MatmulKernel, MatmulOptions, bf16};

use crate::matmul::{Format, Problem, transposing};
use crate::stats::{self, Request};
use crate::support::*;

/// Turing, the A100, an RTX 30 with less shared memory, and an RTX 50, which has no wgmma.
const CARDS: [(u32, u32); 4] = [(7, 5), (8, 0), (8, 6), (12, 0)];

#[test]
fn every_format_multiplies() -> Result<()> {
    let formats = Format::all_for(MatmulKernel::Auto);
    let cases = CARDS
        .iter()
        .flat_map(|card| formats.iter().map(move |&format| (card, format)));
    for_each(cases, |(&(major, minor), format), rng| {
        Problem::dense(MatmulKernel::Auto, format, [260, 264, 24])
            .check(&device().posing_as(major, minor)?, rng)
            .with_context(|| format!("sm_{major}{minor}"))
    })
}

/// Each card has another ring of stages, which this K goes round. An RTX card has narrower tiles too.
#[test]
fn tensor_cores_use_the_shared_memory_that_each_card_has() -> Result<()> {
    let formats = [
        Format::F16,
        Format::Bf16,
        Format::Tf32,
        Format::Emulated,
        Format::F64,
    ];
    let cases = [(8, 0), (8, 6)].into_iter().flat_map(|card| {
        (0..)
            .zip(formats)
            .map(move |(which, format)| (card, format, which % 4))
    });
    for_each(cases, |((major, minor), format, which), rng| {
        let sides = scaled([128, 128, 328], [1_024, 1_016, 328]);
        let plan = transposing(
            Problem::dense(MatmulKernel::TensorCore, format, sides),
            which,
        )
        .checked_plan(&device().posing_as(major, minor)?, rng)?;
        ensure!(minor == 0 || plan.contains("128x64"), "{plan}");
        Ok(())
    })
}

/// No newer card takes this kernel by itself.
#[test]
fn ampere_multiplies_f64_in_every_layout() -> Result<()> {
    let ampere = device().posing_as(8, 0)?;
    let shapes = [
        [130, 66, 70],
        [129, 65, 33],
        scaled([8, 8, 600], [700, 300, 1_030]),
    ];
    let cases = shapes
        .into_iter()
        .flat_map(|sides| (0..3).map(move |which| (sides, which)));
    for_each(cases, |(sides, which), rng| {
        transposing(
            Problem::dense(MatmulKernel::MmaSync, Format::F64, sides),
            which,
        )
        .check(&ampere, rng)
    })
}

#[test]
fn long_rows_normalize_where_f64_is_slow() -> Result<()> {
    let cases = [(7, 5), (8, 6)]
        .into_iter()
        .flat_map(|card| [9_000, 30_000].map(|len| (card, len)));
    for_each(cases, |((major, minor), len), rng| {
        let layouts = [0, 0].map(|offset| Layout::row_major(&[4, len], offset));
        let device = device().posing_as(major, minor)?;
        stats::check::<f32>(&device, layouts, Request::along(Some(1)), &mut |_| {
            rng.f64()
        })
    })
}

#[test]
fn each_card_gets_its_best_rung_and_is_refused_the_others() -> Result<()> {
    for (major, minor) in CARDS {
        let x = device()
            .posing_as(major, minor)?
            .zeros::<bf16>(&[512, 512])?;
        let plan = |kernel| x.matmul_plan(&x, MatmulOptions::new().kernel(kernel));
        assert_refused(
            plan(MatmulKernel::Wgmma),
            ErrorKind::Unsupported,
            &["register-blocked"],
        );
        if major < 8 {
            assert_eq!(
                plan(MatmulKernel::Auto)?.kernel(),
                MatmulKernel::RegisterBlocked
            );
            assert_refused(
                plan(MatmulKernel::TensorCore),
                ErrorKind::Unsupported,
                &["register-blocked"],
            );
        } else {
            assert_eq!(plan(MatmulKernel::Auto)?.kernel(), MatmulKernel::MmaSync);
            assert_eq!(
                plan(MatmulKernel::TensorCore)?.kernel(),
                MatmulKernel::MmaSync
            );
        }
    }
    Ok(())
}
