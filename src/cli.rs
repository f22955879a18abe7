//! The frame of every example: arguments, device, progress and exit status.

use std::fmt::Display;
use std::process::ExitCode;
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ndarray::Axis;
use warpkit::Device;

use crate::{exit, output};

const PROGRESS_PERIOD: Duration = Duration::from_secs(3);

static STEP: Mutex<Option<&str>> = Mutex::new(None);
static SHARE_DONE: Mutex<Option<f64>> = Mutex::new(None);

/// Whether an argument names the standard output, which must then carry only the result.
static STDOUT_IS_TAKEN: LazyLock<bool> = LazyLock::new(|| {
    let mut arguments = std::env::args_os().skip(1);
    arguments.any(|argument| output::is_standard_output(argument.as_ref()))
});

/// Parses the arguments, and exits with status 2 if they are bad. From here on, a failure to print
/// or to allocate is an exit with 1.
pub fn parse<A: Parser>() -> A {
    exit::install_handlers();
    A::parse()
}

/// Prints a line about the run: on the standard output or, if the result goes there, on standard
/// error.
pub fn status(line: impl Display) {
    if *STDOUT_IS_TAKEN {
        eprintln!("{line}");
    } else {
        println!("{line}");
    }
}

/// The axis that `--axis` names among `ndim`. As in NumPy, -1 is the last.
pub fn axis(given: Option<isize>, ndim: usize) -> Result<Option<Axis>> {
    let resolve = |given: isize| {
        let from_start = usize::try_from(given).ok();
        let index = from_start.or_else(|| ndim.checked_add_signed(given));
        let index = index.filter(|&index| index < ndim);
        index
            .map(Axis)
            .with_context(|| format!("there is no axis {given} in a {ndim}-D array"))
    };
    given.map(resolve).transpose()
}

/// Parses the arguments, opens and prints [`Device::auto`], and runs `example`.
///
/// The exit status is 2 for bad usage and 1 for any other failure.
pub fn run<A: Parser>(example: impl FnOnce(A, &Device) -> Result<()>) -> ExitCode {
    let arguments = parse::<A>();
    // Without memory for this thread, the example still runs or names what it lacks.
    let _ = thread::Builder::new().spawn(show_progress);
    let result = Device::auto().map_err(Into::into).and_then(|device| {
        status(format!("device: {device}"));
        example(arguments, &device)
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Adds how much of the work is done, from 0 to 1, to the lines that a long run prints.
pub fn report_progress(share: f64) {
    if let Ok(mut done) = SHARE_DONE.lock() {
        *done = Some(share);
    }
}

/// Names in those lines the step that now starts. Progress is from here on that step's.
pub fn report_step(name: &'static str) {
    if let (Ok(mut step), Ok(mut done)) = (STEP.lock(), SHARE_DONE.lock()) {
        (*step, *done) = (Some(name), None);
    }
}

fn show_progress() {
    let start = Instant::now();
    loop {
        thread::sleep(PROGRESS_PERIOD);
        let step = STEP.lock().ok().and_then(|step| *step);
        let step = step.map_or(String::new(), |step| format!(", {step}"));
        let share = SHARE_DONE.lock().ok().and_then(|share| *share);
        let share = share.map_or(String::new(), |share| {
            format!(", {:.0}% done", 100.0 * share)
        });
        eprintln!("working: {} s{step}{share}", start.elapsed().as_secs());
    }
}

/// A parser for an option that takes one of several named values.
pub fn choice<T: Copy + Send + Sync>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| name)).try_map(|given| {
        let chosen = choices.iter().find(|(name, _)| *name == given);
        chosen
            .map(|&(_, value)| value)
            .ok_or("not one of the choices")
    })
}
