//! `cargo xtask ptx`: builds the committed PTX, or checks it.

mod assemble;
mod barriers;
mod entries;
mod hash;
mod hazards;
mod repeats;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use warpkit_builder::PtxBuilder;
use warpkit_kernels::MODULES;
use warpkit_ptx::dependent_launch;
use warpkit_std::Module;

use crate::root;

const BUILT_IN_DIR: &str = "host/ptx";
/// All of the built-in PTX is embedded in every program that uses warpkit.
const MAX_BUILT_IN_BYTES: u64 = 8_000_000;

/// Kernels that are written as a user's would be: name, kernel file or crate, and PTX file.
const USER_KERNELS: [(&str, &str, &str); 5] = [
    (
        "textbook",
        "kernels-gpu/src/textbook/mod.rs",
        "kernels-gpu/src/textbook/textbook.ptx",
    ),
    (
        "histogram",
        "examples/custom_kernel/kernels.rs",
        "examples/custom_kernel/kernels.ptx",
    ),
    (
        "relu",
        "src/bench/cases/custom/kernels.rs",
        "src/bench/cases/custom/kernels.ptx",
    ),
    (
        "transposes",
        "examples/find_slowdowns/kernels.rs",
        "examples/find_slowdowns/kernels.ptx",
    ),
    (
        "test-kernels",
        "tests/suite/device/kernels",
        "tests/suite/device/kernels/kernels.ptx",
    ),
];

#[derive(clap::Args)]
pub struct Args {
    /// The modules to build [default: all, which also renews the source hash]
    modules: Vec<String>,
    /// Write nothing, and fail if the committed PTX is stale or faulty (needs ptxas)
    #[arg(long)]
    check: bool,
    /// Run Clippy on the kernels as the GPU sees them
    #[arg(long, conflicts_with_all = ["check", "modules"])]
    lint: bool,
}

/// One committed PTX file.
struct Target {
    name: &'static str,
    arch: &'static str,
    builder: PtxBuilder,
    file: PathBuf,
    /// Its declaration, if it is built in.
    module: Option<&'static Module>,
}

fn builder(source: &str) -> PtxBuilder {
    PtxBuilder::new(root().join(source)).target_dir(root().join("target/nvptx"))
}

fn targets() -> Vec<Target> {
    let built_in = MODULES.iter().map(|&module| Target {
        name: module.name,
        arch: module.arch.name(),
        builder: builder("kernels-gpu")
            .module(module.name)
            .arch(module.arch.name()),
        file: root()
            .join(BUILT_IN_DIR)
            .join(format!("{}.ptx", module.name)),
        module: Some(module),
    });
    let others = USER_KERNELS.iter().map(|&(name, source, file)| Target {
        name,
        arch: "sm_75",
        builder: builder(source),
        file: root().join(file),
        module: None,
    });
    built_in.chain(others).collect()
}

pub fn run(args: &Args) -> Result<()> {
    if args.lint {
        let sources = USER_KERNELS.map(|(_, source, _)| source);
        for source in ["kernels-gpu/std", "kernels-gpu"]
            .into_iter()
            .chain(sources)
        {
            builder(source).arch("sm_90a").clippy()?;
        }
        return Ok(());
    }
    let mut targets = targets();
    let names: Vec<_> = targets.iter().map(|target| target.name).collect();
    if let Some(unknown) = args
        .modules
        .iter()
        .find(|name| !names.contains(&name.as_str()))
    {
        bail!(
            "there is no module `{unknown}`; the choices are {}",
            names.join(", ")
        );
    }
    let has_ptxas = assemble::is_available();
    ensure!(
        has_ptxas || !args.check,
        "--check needs ptxas on the PATH; see docs/toolchain.md"
    );
    let is_whole = args.modules.is_empty();
    targets.retain(|target| is_whole || args.modules.iter().any(|name| name == target.name));

    let mut problems = Vec::new();
    for target in &targets {
        let found = target.process(args.check, has_ptxas)?;
        problems.extend(
            found
                .iter()
                .map(|problem| format!("{}: {problem}", target.name)),
        );
    }
    if is_whole {
        problems.extend(process_folder(&targets, args.check)?);
    }
    if args.check {
        problems.extend(barriers::check_canary(&builder("xtask/canary").build()?));
    }
    ensure!(
        problems.is_empty(),
        "the PTX has problems:\n  {}",
        problems.join("\n  ")
    );
    Ok(())
}

impl Target {
    /// Builds it, writes or compares the file, and gives what is wrong with it.
    fn process(&self, check: bool, has_ptxas: bool) -> Result<Vec<String>> {
        let mut ptx = self
            .builder
            .build()
            .with_context(|| format!("module `{}`", self.name))?;
        let mut problems = Vec::new();
        if let Some(module) = self.module {
            problems.extend(
                warpkit_ptx::Module::parse(&ptx)
                    .entries()
                    .flat_map(|entry| {
                        [barriers::find_divergent, repeats::find_uncopyable].map(|find| find(entry))
                    })
                    .flatten(),
            );
            problems.extend(entries::compare(&ptx, module));
            ptx = compact(&ptx);
        }
        // An unchanged file keeps its time, so that nothing is compiled again.
        if fs::read_to_string(&self.file).ok().as_ref() != Some(&ptx) {
            if check {
                problems.push("is stale; run `cargo xtask ptx`".to_owned());
            } else {
                fs::create_dir_all(self.file.parent().context("a file has a folder")?)?;
                fs::write(&self.file, &ptx).with_context(|| self.file.display().to_string())?;
            }
        }
        println!(
            "{} ({}, {} kB)",
            self.name,
            self.arch,
            ptx.len().div_ceil(1000)
        );
        // Skeletons and fragments assemble only once they are pasted, which the host's tests do.
        if has_ptxas && !entries::has_parts(&ptx) {
            let as_loaded = self.module.map(|_| dependent_launch::with_waits(&ptx));
            let report = assemble::for_hopper(as_loaded.as_deref().unwrap_or(&ptx), self.arch)?;
            report.print();
            problems.extend(report.problems(self.module.is_some()));
            if check {
                problems.extend(assemble::for_oldest(&ptx, self.arch)?);
            }
        }
        Ok(problems)
    }
}

/// Without comments and padding, and with shorter names. They are a fifth of what every program embeds.
fn compact(ptx: &str) -> String {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with("//");
    let lines = ptx.lines().filter(is_code);
    let text: String = lines
        .map(|line| line.replace(" \t", " ").replace(", ", ",") + "\n")
        .collect();
    // Pasting finds its way by LLVM's own names.
    match entries::has_parts(&text) {
        true => text,
        false => text
            .replace("\n\t", "\n")
            .replace("$L__BB", "$")
            .replace("%rd", "%d"),
    }
}

/// Writes or checks what concerns all modules: the hash, leftover files and the total size.
fn process_folder(targets: &[Target], check: bool) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    let dir = root().join(BUILT_IN_DIR);
    fs::create_dir_all(&dir)?;
    if !check {
        hash::write()?;
    } else if let Err(error) = hash::require_fresh() {
        problems.push(error.to_string());
    }
    let mut bytes = 0;
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if targets.iter().any(|target| target.file == path) {
            bytes += path.metadata()?.len();
        } else if path.extension().is_some_and(|extension| extension == "ptx") {
            if check {
                problems.push(format!("{} belongs to no module", path.display()));
            } else {
                fs::remove_file(path)?;
            }
        }
    }
    if bytes > MAX_BUILT_IN_BYTES {
        problems.push(format!(
            "the modules have {bytes} bytes, over {MAX_BUILT_IN_BYTES}"
        ));
    }
    Ok(problems)
}
