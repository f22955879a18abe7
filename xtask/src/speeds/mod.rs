//! Renews the speeds that matrix products are planned by.

mod fit;
#[path = "../../../host/src/plan/matmul/model.rs"]
#[expect(dead_code, reason = "keys are handled as text here")]
mod model;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use fit::{Rates, Timing};
use model::{CardTerms, KernelTerms};

const TABLE: &str = "host/src/plan/matmul/speeds.rs";
/// The arguments of `versus` for each run. Hopper has other kernels for `f64` than Ampere.
const RUNS: [&[&str]; 2] = [&["calibration"], &["--as-ampere", "calibration-ampere"]];

/// Where the times come from.
#[derive(clap::Args)]
pub struct Args {
    /// Outputs of `versus --plans` from a GPU machine [default: measure here]
    files: Vec<PathBuf>,
}

/// Rewrites the table of speeds from the times alone.
pub fn run(args: &Args) -> Result<()> {
    let read = |file: &PathBuf| {
        fs::read_to_string(file).with_context(|| format!("reading {}", file.display()))
    };
    let texts = match &args.files[..] {
        [] => RUNS.into_iter().map(measure).collect::<Result<Vec<_>>>()?,
        files => files.iter().map(read).collect::<Result<_>>()?,
    };
    let card = texts[0].lines().next().unwrap_or_default().trim();
    ensure!(
        !card.contains("simulator"),
        "the times are the simulator's; measure on a GPU"
    );
    let lines = texts.iter().flat_map(|text| text.lines().skip(1));
    let timings = lines.map(|line| parse(line).with_context(|| format!("reading {line:?}")));
    let timings = timings.collect::<Result<Vec<_>>>()?;
    ensure!(!timings.is_empty(), "no plan was timed");

    let rates = fit::fit(&timings);
    report(&timings, &rates);
    fs::write(crate::root().join(TABLE), table(card, &rates)?).context(TABLE)
}

fn measure(arguments: &[&str]) -> Result<String> {
    let output = Command::new(env!("CARGO"))
        .current_dir(crate::root())
        .args(["bench", "--bench", "versus", "--", "--plans", "--time-ms=0"])
        .args(arguments)
        .env("WARPKIT_DEVICE", "cuda")
        .stderr(Stdio::inherit())
        .output()
        .context("starting cargo")?;
    ensure!(output.status.success(), "the measuring failed");
    Ok(String::from_utf8(output.stdout)?)
}

fn parse(line: &str) -> Result<Timing> {
    let fields: Vec<_> = line.split('\t').collect();
    let [case, _plan, time, _baseline, _estimate, key, amounts @ ..] = &fields[..] else {
        bail!("it has too few fields");
    };
    let amounts = amounts
        .iter()
        .map(|amount| amount.parse())
        .collect::<Result<Vec<f64>, _>>()?;
    let (kernel, card) = amounts.split_at(KernelTerms::NAMES.len().min(amounts.len()));
    let (Ok(kernel), Ok(card)) = (kernel.try_into(), card.try_into()) else {
        bail!("its terms are not the model's; measure again");
    };
    Ok(Timing {
        case: (*case).to_owned(),
        key: (*key).to_owned(),
        work: (KernelTerms::from_array(kernel), CardTerms::from_array(card)),
        nanoseconds: time.parse()?,
    })
}

/// Prints how well each kernel's times are met, and what choosing by the estimates would lose.
fn report(timings: &[Timing], rates: &Rates) {
    for key in rates.kernels.keys() {
        let own = timings.iter().filter(|timing| timing.key == *key);
        let errors: Vec<_> = own.map(|timing| rates.log_error(timing).abs()).collect();
        let mean = 100.0 * errors.iter().sum::<f64>() / errors.len() as f64;
        println!("{key}: {} plans, {mean:.1}% out on average", errors.len());
    }
    let mut cases = BTreeMap::<_, Vec<_>>::new();
    timings
        .iter()
        .for_each(|timing| cases.entry(&timing.case).or_default().push(timing));
    let loss = |plans: &Vec<&Timing>| {
        let least = |time: &dyn Fn(&Timing) -> f64| {
            let plan = plans.iter().min_by(|a, b| time(a).total_cmp(&time(b)));
            plan.expect("a case has a plan").nanoseconds
        };
        100.0 * (least(&|plan| rates.estimate(plan)) / least(&|plan| plan.nanoseconds) - 1.0)
    };
    let (mean, worst) = (
        cases.values().map(loss).sum::<f64>() / cases.len() as f64,
        cases.values().map(loss).fold(0.0, f64::max),
    );
    println!(
        "the plans chosen are {mean:.1}% slower than the fastest timed, and {worst:.0}% at worst"
    );
}

fn table(card: &str, rates: &Rates) -> Result<String> {
    let list = |rates: &[f64]| {
        rates
            .iter()
            .map(|rate| format!("{rate:.3e}"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut text = format!(
        "//! The rates of the [cost model](super::model), in nanoseconds on an {card}.\n\
         //!\n\
         //! `cargo xtask speeds` writes this file.\n\n\
         use super::model::Key;\n\n\
         /// In the order of [`CardTerms`](super::model::CardTerms).\n\
         #[rustfmt::skip]\n\
         pub const CARD: [f64; {}] = [{}];\n\n\
         /// In the order of [`KernelTerms`](super::model::KernelTerms).\n\
         #[rustfmt::skip]\n\
         pub const KERNELS: &[(Key, [f64; {}])] = &[\n",
        CardTerms::NAMES.len(),
        list(&rates.card.to_array()),
        KernelTerms::NAMES.len(),
    );
    for (key, rates) in &rates.kernels {
        writeln!(text, "    ({key},\n     [{}]),", list(&rates.to_array()))?;
    }
    Ok(text + "];\n")
}
