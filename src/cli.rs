//! The frame of every example: arguments, device, progress and exit status.

use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use warpkit::Device;

const PROGRESS_PERIOD: Duration = Duration::from_secs(3);

static SHARE_DONE: Mutex<Option<f64>> = Mutex::new(None);

/// Parses the arguments, and exits with status 2 if they are bad.
pub fn parse<A: Parser>() -> A {
    // Rust ignores SIGPIPE, so printing into a pipe that `head` has closed would panic.
    // SAFETY: it restores the default action, which runs no code of ours.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    A::parse()
}

/// Parses the arguments, opens and prints [`Device::auto`], and runs `example`.
///
/// The exit status is 2 for bad usage and 1 for any other failure.
pub fn run<A: Parser>(example: impl FnOnce(A, &Device) -> Result<()>) -> ExitCode {
    let arguments = parse::<A>();
    thread::spawn(show_progress);
    let result = Device::auto().map_err(Into::into).and_then(|device| {
        println!("device: {device}");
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

fn show_progress() {
    let start = Instant::now();
    loop {
        thread::sleep(PROGRESS_PERIOD);
        let share = SHARE_DONE.lock().ok().and_then(|share| *share);
        let share = share.map_or(String::new(), |share| {
            format!(", {:.0}% done", 100.0 * share)
        });
        eprintln!("working: {} s{share}", start.elapsed().as_secs());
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
