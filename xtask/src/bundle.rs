//! Gathers programs for a GPU machine that has no Rust.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::Value;

const MAX_BYTES: u64 = 54 << 20;
/// Every program embeds all the PTX and most of the library. A dictionary that spans a whole program
/// stores those once.
const COMPRESS: &str = "xz --threads=1 --lzma2=preset=1,dict=64MiB";
const ARCHIVE: &str = "programs.tar.xz";

/// What to put into `target/bundle/`.
#[derive(clap::Args)]
pub struct Args {
    /// The parts to bundle [default: all but `outside`]
    #[arg(value_enum)]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The test suite
    Suite,
    /// The benchmark against cuBLAS and copies
    Versus,
    /// The criterion benchmark
    Kernels,
    /// The examples and their tests
    Examples,
    /// The README's first program, built from the packaged crates
    Outside,
}

impl Part {
    fn cargo_targets(self) -> &'static [&'static str] {
        match self {
            Self::Suite => &["--test", "suite"],
            Self::Versus => &["--bench", "versus"],
            Self::Kernels => &["--bench", "kernels"],
            Self::Examples => &["--examples", "--test", "examples"],
            Self::Outside => &[],
        }
    }
}

/// Replaces `target/bundle/` by the parts asked for.
pub fn run(args: &Args) -> Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "a bundle is built on Linux, where it will run"
    );
    let root = crate::root();
    let parts = match &args.parts[..] {
        [] => &[Part::Suite, Part::Versus, Part::Kernels, Part::Examples],
        parts => parts,
    };
    let mut programs = build(root, parts)?;
    if parts.contains(&Part::Outside) {
        let file = root.join("target/outside");
        let mut install = Command::new(root.join(".ci/steps/install"));
        let status = install.arg("--keep").arg(&file).status()?;
        ensure!(status.success(), "building the outside program failed");
        programs.push(("outside".to_owned(), file));
    }

    let bundle = root.join("target/bundle");
    if bundle.exists() {
        fs::remove_dir_all(&bundle).context("removing the old bundle")?;
    }
    fs::create_dir_all(&bundle)?;
    for (name, file) in &programs {
        fs::copy(file, bundle.join(name)).with_context(|| format!("copying {}", file.display()))?;
    }
    archive(&bundle, programs.iter().map(|(name, _)| name.as_str()))?;
    write_script(&bundle.join("test"), include_str!("bundle_test.sh"))?;

    let mut bytes = 0;
    for entry in fs::read_dir(&bundle)? {
        bytes += entry?.metadata()?.len();
    }
    println!(
        "{}: {:.1} MiB",
        bundle.display(),
        bytes as f64 / f64::from(1 << 20)
    );
    ensure!(
        bytes <= MAX_BYTES,
        "the bundle is over {} MiB",
        MAX_BYTES >> 20
    );
    Ok(())
}

/// Moves the programs into one archive, and leaves for each a script that unpacks it.
fn archive<'a>(bundle: &Path, mut names: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
    let status = Command::new("tar")
        .current_dir(bundle)
        .args(["--create", "--file", ARCHIVE])
        .args(["--use-compress-program", COMPRESS])
        .args(names.clone())
        .status()
        .context("starting tar")?;
    ensure!(status.success(), "tar and xz could not make the archive");
    names.try_for_each(|name| write_script(&bundle.join(name), include_str!("bundle_unpack.sh")))
}

fn write_script(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text)?;
    #[cfg(unix)]
    fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}

/// Builds the parts, and gives the name and the file of each program.
fn build(root: &Path, parts: &[Part]) -> Result<Vec<(String, PathBuf)>> {
    let targets: Vec<_> = parts.iter().flat_map(|part| part.cargo_targets()).collect();
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let output = Command::new(env!("CARGO"))
        .current_dir(root)
        .args([
            "build",
            "--profile=stripped",
            "--message-format=json-render-diagnostics",
        ])
        .args(targets)
        .stderr(Stdio::inherit())
        .output()
        .context("starting cargo")?;
    ensure!(output.status.success(), "the build failed");
    let mut programs = Vec::new();
    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let message = message?;
        let name = message["target"]["name"].as_str();
        if let Some((name, file)) = name.zip(message["executable"].as_str()) {
            programs.push((name.to_owned(), file.into()));
        }
    }
    Ok(programs)
}
