//! An operand that is read once is used where it lies, whatever its alignment.

use anyhow::{Result, ensure};
use warpkit::MatmulKernel;

use super::{Format, Problem, device_for};
use crate::support::*;

#[test]
fn odd_rows_are_not_repacked_in_any_layout() -> Result<()> {
    let device = device_for(MatmulKernel::MmaSync);
    let formats = [Format::F64, Format::F16, Format::Bf16ToF32];
    let shapes = [
        [125, 55, 133],
        [51, 63, 327],
        scaled([65, 33, 7], [127, 61, 9_001]),
    ];
    let cases = (formats.into_iter().enumerate())
        .flat_map(|(i, format)| (0..4).map(move |which| (format, shapes[(i + which) % 3], which)));
    for_each(cases, |(format, sides, which), rng| {
        let problem = super::transposing(Problem::dense(MatmulKernel::Auto, format, sides), which);
        let plan = problem.checked_plan(&device, rng)?;
        ensure!(
            plan.starts_with("mma-sync") && !plan.contains("repacked"),
            "{problem}{plan}"
        );
        Ok(())
    })
}

/// The tall operand starts one element past a vector. The narrow one is repacked if it is not aligned,
/// since every tile reads it.
#[test]
fn a_tall_operand_is_gathered_beside_one_that_is_aligned_or_repacked() -> Result<()> {
    let device = device_for(MatmulKernel::MmaSync);
    let formats = [Format::F64, Format::Bf16, Format::Tf32];
    let cases = formats
        .into_iter()
        .flat_map(|format| [(format, 40), (format, 39)]);
    for_each(cases, |(format, n), rng| {
        let [m, k] = scaled([400, 136], [20_001, 1_000]);
        let mut problem = Problem::dense(MatmulKernel::Auto, format, [m, n, k]);
        problem.layouts[0] = Layout::row_major(&[m, k], 1);
        let plan = problem.checked_plan(&device, rng)?;
        let is_aligned = n == 40 && format != Format::Tf32;
        let repacked = plan.contains("both") || (is_aligned && plan.contains("repacked"));
        ensure!(plan.starts_with("mma-sync") && !repacked, "{problem}{plan}");
        Ok(())
    })
}
