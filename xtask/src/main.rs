//! Build tasks of the warpkit workspace.

mod bundle;
mod figures;
mod mex;
mod ptx;
mod speeds;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Build gpuNormalize and gpuArray for Octave into target/mex/
    Mex(mex::Args),
    /// Build the kernels' PTX, or check the committed files
    Ptx(ptx::Args),
    /// Put tests, benchmarks and examples into target/bundle/, for a GPU machine without Rust
    Bundle(bundle::Args),
    /// Write the results page and its charts from a run of the versus benchmark
    Figures(figures::Args),
    /// Measure matrix products on a GPU, and fit the speeds that plans are chosen by
    Speeds(speeds::Args),
}

/// The top folder of the repository.
fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask lies in the repository")
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Mex(args) => mex::run(&args),
        Task::Ptx(args) => ptx::run(&args),
        Task::Bundle(args) => bundle::run(&args),
        Task::Figures(args) => figures::run(&args),
        Task::Speeds(args) => speeds::run(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
