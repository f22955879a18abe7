//! Races warpkit against cuBLAS and the driver's copies, and prints the ratios as CSV.

use std::collections::HashSet;
use std::process::{Command, ExitCode};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use warpkit::Device;
use warpkit_workspace::bench::{Bench, Timer, child_process, sets};
use warpkit_workspace::cli;

const CASES: &str = "\
Cases:
  add/TYPE/SHAPE, add-one/TYPE/SHAPE      f16, bf16, f32, f64
  gray/TYPE/HxW                           u8, f32
  map-NAME/TYPE/SHAPE                     f16, bf16, f32, f64; NAME is hypot, chain40, exp, ln1p,
                                          tanh, sin, erf, gelu, heat, add-transposed or div-column
  sum[-axisN]/TYPE/SHAPE, argmax[-axisN]/TYPE/SHAPE, sum-squared-difference/TYPE/SHAPE
  sort[-axisN]/TYPE/SHAPE, and the same for argsort, median, and topK for the K largest
  cumsum[-axisN]/TYPE/SHAPE               f16, bf16, f32, f64
  extract/TYPE/SHAPE, select-axisN/TYPE/SHAPE  u8, f16, f32, f64
  sum-labelsK/TYPE/SHAPE                  f32, f64; the rows have K labels
  csr-sum-axisN/TYPE/RxCxE, csr-stats-axisN/TYPE/RxCxE, csr-matmul/TYPE/RxCxExN
                                          f32, f64; E entries a row, and N dense columns
  csr-uneven-...                          the same entries, among empty and very long rows
  stats[-narrow][-axisN]/TYPE/SHAPE       f32, f64; narrow is as on a card with slow f64
  normalize[-narrow][-axisN]/TYPE/SHAPE   the same
  softmax[-axisN]/TYPE/SHAPE              f16, bf16, f32, f64; by default along the last axis
  histogram[-DATA][-BINS]/TYPE/SHAPE      u8, f32, f64; DATA: skewed, constant; by default 256 bins
  pcaC/TYPE/ROWSxCOLUMNS                  f32, f64; fits C components, and transforms
  nearestK/TYPE/QxPxD                     f32, f64; the K nearest of P points to each of Q queries
  normalize-host[-axisN]/TYPE/SHAPE       from an ndarray into an ndarray
  filterRxC[-KERNEL]/TYPE/HxW             u8, f32, f64; KERNEL: shared, general, texture
  filterRxC-rgb/TYPE/HxW, -rgba           three or four interleaved channels
  gaussianN[-rgb|-rgba]/TYPE/HxW          a blur with N x N taps; N is odd
  matmul[-LAYOUT][-KERNEL]/TYPE/[Bx]MxNxK f16, bf16, f32, tf32, emulated, f64
      LAYOUT: tn, nt, tt (t: that operand is stored transposed)
      KERNEL: naive, tiled, register-blocked, dot, tensor-core, mma-sync, wgmma
  matmul-sustained[-LAYOUT][-KERNEL]/...  the same, each side alone for 2 s a turn
  matmul-gram[-nt][-KERNEL]/TYPE/MxMxK    x'x, or xx' with -nt
  linear[-relu|-gelu][-LAYOUT][-KERNEL]/  with a bias for each column, against the bare product
  custom-relu/f32/SHAPE                   a user's one-line elementwise kernel
  textbook-KERNEL/TYPE/SHAPE              against the tuned operation; f32, but u8 for gray
      KERNEL: vec-add, add-one, rgb-to-gray, matmul-tiled, stats, normalize
  single-cell/f32/CELLSxGENESxENTRIES     from counts, so many to a cell, to 15 neighbours
  call/TYPE/SHAPE                         the host's cost of one add
  replayN/TYPE/SHAPE                      one replay of N recorded adds
  first-call                              a new expression, up to its result
  cold-start                              a new process, up to its first result

Sets: standard, small, fused, indexing, sparse, order, statistics, neighbors, ladder, sizes, shapes, filters, latency,
sustained, figures (those but small), kernels, textbook, textbook-small, tenfold, sweep, sweep-aligned,
sweep-f32, sweep-f64, calibration, calibration-ampere";

/// Checks each case's result, then times it in turns with its baseline.
///
/// Prints CSV. A ratio is the baseline's time over warpkit's, so above 1 warpkit is faster.
#[derive(Clone, Parser)]
#[command(name = "versus", after_help = CASES)]
struct Arguments {
    /// Cases or sets [default: standard on a GPU, small on the simulator]
    cases: Vec<String>,
    /// Milliseconds to spend timing each case; a sustained case takes 12 s at least
    #[arg(long, default_value_t = 200)]
    time_ms: u64,
    /// Seconds after which a case on a GPU counts as hung
    #[arg(long, default_value_t = 30)]
    timeout: u64,
    /// Times each product under many of its plans, and prints what `cargo xtask speeds` reads
    #[arg(long)]
    plans: bool,
    /// Takes the kernels and the shared memory that an A100 would
    #[arg(long)]
    as_ampere: bool,
    /// Carries on in a new process, after a case that faulted or hung
    #[arg(long, hide = true)]
    resumed: bool,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<ExitCode> {
    if let Some(result) = child_process() {
        return result.map(|()| ExitCode::SUCCESS);
    }
    let arguments = cli::parse::<Arguments>();
    let bench = match arguments.as_ampere {
        true => Bench::on(Device::auto()?.posing_as(8, 0)?),
        false => Bench::open(),
    }?;
    let mut timer = Timer::new(&bench)?;
    let on_gpu = !bench.device().info().is_simulator();
    let mut cases: Vec<_> = match &arguments.cases[..] {
        [] => sets::expand(if on_gpu { "standard" } else { "small" }),
        names => names.iter().flat_map(|name| sets::expand(name)).collect(),
    };
    if arguments.cases.iter().any(|name| name == "figures") {
        let mut seen = HashSet::new();
        cases.retain(|case| seen.insert(case.clone()));
    }
    if !arguments.resumed {
        eprintln!("device: {}", bench.device());
        match arguments.plans {
            true => println!("{}", bench.device().info().name()),
            false => println!("case,baseline,ours_ms,baseline_ms,ratio,device"),
        }
    }

    let mut ratios = Vec::new();
    let mut failed = arguments.resumed;
    for (index, case) in cases.iter().enumerate() {
        let rest = Arguments {
            cases: cases[index + 1..].to_vec(),
            ..arguments.clone()
        };
        let _watchdog = on_gpu.then(|| watch(case.clone(), rest.clone()));
        match run_case(&bench, &mut timer, case, &arguments) {
            Ok(ratio) => ratios.extend(ratio.map(|ratio| (case, ratio))),
            Err(error) => {
                eprintln!("FAILED {case}: {error:#}");
                failed = true;
                if bench.device().synchronize().is_err() {
                    resume(&rest);
                }
            }
        }
    }
    for name in arguments
        .cases
        .iter()
        .filter(|name| name.starts_with("sweep"))
    {
        summarize(name, &ratios);
    }
    Ok(if failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// Prints the case's row, and gives its ratio if it has a baseline.
fn run_case(
    bench: &Bench,
    timer: &mut Timer,
    case: &str,
    arguments: &Arguments,
) -> Result<Option<f64>> {
    let budget = Duration::from_millis(arguments.time_ms);
    if arguments.plans {
        let lines = bench.time_plans(timer, case, budget)?;
        lines.iter().for_each(|line| println!("{case}\t{line}"));
        return Ok(None);
    }
    let mut contest = bench.prepare(case)?;
    let times = timer.race(&mut contest, budget)?;
    let ratio = times.baseline.map(|time| time.div_duration_f64(times.ours));
    let milliseconds = |time: Duration| format!("{:.5}", time.as_secs_f64() * 1e3);
    println!(
        "{case},{},{},{},{},{}",
        contest.baseline.name(),
        milliseconds(times.ours),
        times.baseline.map(milliseconds).unwrap_or_default(),
        ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default(),
        bench.device().info().name().replace(',', " "),
    );
    Ok(ratio)
}

fn summarize(set: &str, ratios: &[(&String, f64)]) {
    let cases = sets::expand(set);
    let ratios: Vec<_> = ratios
        .iter()
        .filter(|(case, _)| cases.contains(case))
        .collect();
    if let Some((case, worst)) = ratios.iter().min_by(|a, b| a.1.total_cmp(&b.1)) {
        let count = ratios.len();
        let mean = (ratios.iter().map(|(_, ratio)| ratio.ln()).sum::<f64>() / count as f64).exp();
        eprintln!("{set} of {count}: geometric mean {mean:.3}, worst {worst:.3} at {case}");
    }
}

/// Moves on to `rest` unless the returned handle is dropped in time.
fn watch(case: String, rest: Arguments) -> mpsc::Sender<()> {
    let (handle, dropped) = mpsc::channel();
    thread::spawn(move || {
        let limit = Duration::from_secs(rest.timeout);
        if dropped.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            eprintln!("FAILED {case}: no result after {limit:?}; --timeout allows more");
            resume(&rest);
        }
    });
    handle
}

/// Runs the remaining cases in a new process: nothing less recovers from a fault or a hang.
fn resume(rest: &Arguments) -> ! {
    if let (false, Ok(program)) = (rest.cases.is_empty(), std::env::current_exe()) {
        let mut command = Command::new(program);
        command
            .arg("--resumed")
            .arg(format!("--time-ms={}", rest.time_ms))
            .arg(format!("--timeout={}", rest.timeout))
            .args(rest.plans.then_some("--plans"))
            .args(rest.as_ampere.then_some("--as-ampere"))
            .args(&rest.cases);
        // Only a GPU faults or hangs, and there is one only on Linux.
        #[cfg(unix)]
        {
            let error = std::os::unix::process::CommandExt::exec(&mut command);
            eprintln!("the remaining cases did not run: {error}");
        }
    }
    std::process::exit(1)
}
