//! Fixed costs: of one small call, of a replay, of a new expression, and of a process's first result.

use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ndarray::{Array2, array};
use warpkit::{Device, Float};

use super::SPOT_CHECKS;
use crate::bench::data::{Pattern, spots};
use crate::bench::{Baseline, Bench, Clock, Contest};
use crate::number::Number;
use crate::reference::check;

const FIRST_RESULT_FLAG: &str = "--first-result";
const FIRST_CALL_FLAG: &str = "--first-call";

/// Does the work of a process that a case has started, if this is one. A program that runs
/// `cold-start` or `first-call` must call this first, and end if it gives a result.
pub fn child_process() -> Option<Result<()>> {
    match std::env::args().nth(1)?.as_str() {
        FIRST_RESULT_FLAG => Some(first_result()),
        FIRST_CALL_FLAG => Some(time_first_call().map(|time| println!("{}", time.as_nanos()))),
        _ => None,
    }
}

/// The host's time for an `add_into`, against a bare launch of an empty kernel.
pub fn small_call<T: Float + Number>(bench: &Bench, shape: &[usize]) -> Result<Contest> {
    let launch = bench.driver.clone().map(|driver| driver.empty_launch());
    Ok(Contest {
        ours: super::elementwise::add::<T>(bench, shape)?.ours,
        baseline: launch
            .transpose()?
            .map_or(Baseline::Unavailable, |call| Baseline::new("launch", call)),
        clock: Clock::Enqueue,
    })
}

/// One replay of `count` recorded calls of `add_scalar_in_place`.
pub fn replay<T: Float + Number>(bench: &Bench, shape: &[usize], count: usize) -> Result<Contest> {
    let (device, values) = (bench.device(), Pattern::<T>::normal(1));
    let mut x = device.zeros(shape)?;
    let add_ones = || (0..count).try_for_each(|_| x.add_scalar_in_place(T::narrow(1.0)));
    let (recording, ()) = device.record_graph(add_ones)?;
    values.tile(device, shape)?.copy_into(&mut x)?;
    recording.replay()?;
    for (index, got) in spots(&x, SPOT_CHECKS)? {
        let wanted = (0..count).fold(values.at(index), |sum, _| T::narrow(sum + 1.0).widen());
        check(index, got, wanted, 0.0)?;
    }
    let ours = move || Ok(recording.replay()?);
    Ok(Contest::on_device(ours, Baseline::TimeOnly))
}

/// The README's first program.
fn first_result() -> Result<()> {
    let device = Device::auto()?;
    let x = device.upload(&array![[3.0f32, 5.0], [8.0, 0.0]])?;
    let y = device.upload(&array![[4.0f32, 12.0], [6.0, 1.0]])?;
    let lengths = (x.lazy() * &x + y.lazy() * &y).sqrt().eval()?;
    let product: Array2<f32> = lengths.matmul(&x.t())?.download()?;
    let wanted = array![[80.0, 40.0], [35.0, 80.0]];
    ensure!(product == wanted, "the result is {product}");
    Ok(())
}

/// A whole process that runs [`first_result`] without the JIT's cache, against one with it.
pub fn cold_start() -> Result<Contest> {
    let cache = tempfile::tempdir()?;
    let warm = move || {
        run_process(
            FIRST_RESULT_FLAG,
            "CUDA_CACHE_PATH",
            cache.path().as_os_str(),
        )
        .map(drop)
    };
    warm()?;
    Ok(Contest {
        ours: Box::new(|| run_uncached(FIRST_RESULT_FLAG).map(drop)),
        baseline: Baseline::new("warm-cache", warm),
        clock: Clock::Wall,
    })
}

/// From building a new `map-hypot` to having its result, on a device that has compiled another
/// expression.
fn time_first_call() -> Result<Duration> {
    let device = Device::auto()?;
    let [a, b, c] = [3.0f32, 4.0, 2.0].map(|value| device.full(&[1024], value));
    let (a, b, c) = (a?, b?, c?);
    device.synchronize()?;
    let start = Instant::now();
    let result = super::fused::hypot([&a, &b, &c]).eval()?;
    device.synchronize()?;
    let time = start.elapsed();
    ensure!(result.to_vec()? == [11.0; 1024], "the result is {result}");
    Ok(time)
}

/// [`time_first_call`], in a new process without the JIT's cache.
pub fn first_call() -> Contest {
    let time = || {
        Ok(Duration::from_nanos(
            run_uncached(FIRST_CALL_FLAG)?.trim().parse()?,
        ))
    };
    Contest {
        ours: Box::new(move || time().map(drop)),
        baseline: Baseline::TimeOnly,
        clock: Clock::Reported(time),
    }
}

fn run_uncached(flag: &str) -> Result<String> {
    run_process(flag, "CUDA_CACHE_DISABLE", "1".as_ref())
}

/// Runs this program with `flag`, and gives what it prints.
fn run_process(flag: &str, variable: &str, value: &OsStr) -> Result<String> {
    let output = Command::new(std::env::current_exe()?)
        .arg(flag)
        .env_remove("CUDA_CACHE_DISABLE")
        .env(variable, value)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "the process ended with {}",
        output.status
    );
    Ok(String::from_utf8(output.stdout)?)
}
