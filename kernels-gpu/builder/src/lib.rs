//! Compiles a Rust kernel crate to PTX, with rustc's own NVPTX back end.
//!
//! In the `build.rs` of the program that launches the kernels:
//!
//! ```no_run
//! fn main() -> Result<(), warpkit_builder::Error> {
//!     warpkit_builder::PtxBuilder::new("kernels").build_into("kernels.ptx")
//! }
//! ```
//!
//! It needs Rust 1.95 with the `rust-src` component, and neither a CUDA toolkit nor a GPU.

#![allow(
    clippy::needless_doctest_main,
    reason = "the example is a whole build script"
)]

mod error;
mod rewrite;
mod toolchain;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub use error::{Error, ErrorKind};

const TARGET: &str = "nvptx64-nvidia-cuda";

/// A profile of its own, so that nothing in the crate's `release` profile changes the PTX. With
/// one codegen unit and fat LTO, the assembly file is the whole module and needs no linker.
const PROFILE: &str = "warpkit-ptx";
const PROFILE_SETTINGS: &[&str] = &[
    "inherits='release'",
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "panic='abort'",
    "debug=false",
    "debug-assertions=false",
    "overflow-checks=false",
    "incremental=false",
    "trim-paths='all'",
];

/// For every crate. Jump threading copies barriers into both sides of a branch, which hangs a GPU.
const COMMON_FLAGS: &[&str] = &[
    "-Zmir-enable-passes=-JumpThreading",
    "-Cllvm-args=-jump-threading-threshold=0",
];

/// For the kernel crate. An array stays in registers only if every loop over it is unrolled and
/// every closure that touches it inlined. Loops of unknown length are left to the driver.
const KERNEL_FLAGS: &[&str] = &[
    "-Cllvm-args=-inline-threshold=100000",
    "-Cllvm-args=-unroll-threshold=100000",
    "-Cllvm-args=-unroll-full-max-count=256",
    "-Cllvm-args=-unroll-allow-partial=false",
    "-Cllvm-args=-unroll-runtime=false",
    "--check-cfg=cfg(warpkit_select)",
    "--check-cfg=cfg(warpkit_module,values(any()))",
];

/// Compiles one `no_std` crate that depends on `warpkit-std`.
#[derive(Clone, Debug)]
#[must_use]
pub struct PtxBuilder {
    crate_dir: PathBuf,
    arch: String,
    module: Option<String>,
    features: Vec<String>,
    target_dir: Option<PathBuf>,
}

impl PtxBuilder {
    /// A builder for the crate whose `Cargo.toml` is in `crate_dir`.
    pub fn new(crate_dir: impl Into<PathBuf>) -> Self {
        Self {
            crate_dir: crate_dir.into(),
            arch: "sm_75".to_owned(),
            module: None,
            features: Vec::new(),
            target_dir: None,
        }
    }

    /// The oldest GPU to compile for, such as `sm_80` or `sm_90a`. The default is `sm_75`.
    pub fn arch(self, arch: impl Into<String>) -> Self {
        Self {
            arch: arch.into(),
            ..self
        }
    }

    /// Keeps only the kernels that `warpkit_std::module!` declares under this name.
    pub fn module(self, name: impl Into<String>) -> Self {
        Self {
            module: Some(name.into()),
            ..self
        }
    }

    /// Turns on a Cargo feature of the kernel crate.
    pub fn feature(mut self, name: impl Into<String>) -> Self {
        self.features.push(name.into());
        self
    }

    /// Where Cargo keeps its files. The default is under `OUT_DIR` in a build script, and under
    /// the crate's `target` elsewhere. It must not be a directory that a running Cargo has locked.
    pub fn target_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self {
            target_dir: Some(dir.into()),
            ..self
        }
    }

    /// Compiles the crate and returns its PTX. The compiler's messages go to the standard error.
    ///
    /// # Errors
    /// If the toolchain cannot do it, or the crate does not compile, has no kernel, or calls a
    /// function that a GPU lacks.
    pub fn build(&self) -> Result<String, Error> {
        let stem = self
            .crate_dir()?
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        let module = self.module.as_deref().unwrap_or("all");
        let name = format!(
            "{stem}-{module}-{}-{}.s",
            self.arch,
            self.features.join("+")
        );
        let assembly = self.work_dir()?.join(name.replace(['/', ','], "_"));
        let mut cargo = self.cargo("rustc")?;
        cargo
            .args(["--crate-type", "staticlib", "--"])
            .args(self.kernel_flags());
        cargo.arg(format!("--emit=asm={}", assembly.display()));
        self.run(cargo)?;
        let text = fs::read_to_string(&assembly).map_err(|error| Error::io(&assembly, &error))?;
        rewrite::finish(&text, &self.arch)
    }

    /// For a build script: writes the PTX to `file` in `OUT_DIR`, and has Cargo run the script
    /// again when the kernels' source changes. An absolute `file` is taken as it is.
    ///
    /// # Errors
    /// As for [`build`](Self::build), and outside a build script.
    pub fn build_into(&self, file: impl AsRef<Path>) -> Result<(), Error> {
        let out_dir = env::var_os("OUT_DIR").ok_or_else(|| {
            let advice = "`build_into` is for build scripts, which have OUT_DIR; use `build`";
            Error::new(ErrorKind::InvalidArgument, advice)
        })?;
        let ptx = self.build()?;
        for source in self.sources()? {
            println!("cargo::rerun-if-changed={}", source.display());
        }
        let path = Path::new(&out_dir).join(file);
        fs::write(&path, ptx).map_err(|error| Error::io(&path, &error))
    }

    /// Runs Clippy on the crate as the GPU sees it, with warnings as errors.
    ///
    /// # Errors
    /// If the toolchain cannot do it, or Clippy objects.
    pub fn clippy(&self) -> Result<(), Error> {
        let mut cargo = self.cargo("clippy")?;
        cargo.args(["--", "-Dwarnings"]).args(self.kernel_flags());
        self.run(cargo)
    }

    fn crate_dir(&self) -> Result<PathBuf, Error> {
        let found = self
            .crate_dir
            .canonicalize()
            .ok()
            .filter(|dir| dir.join("Cargo.toml").is_file());
        found.ok_or_else(|| {
            let message = format!("there is no Cargo.toml in {}", self.crate_dir.display());
            Error::new(ErrorKind::InvalidArgument, message)
        })
    }

    fn work_dir(&self) -> Result<PathBuf, Error> {
        let dir = match (&self.target_dir, env::var_os("OUT_DIR")) {
            (Some(dir), _) => dir.clone(),
            (None, Some(out_dir)) => Path::new(&out_dir).join("nvptx"),
            (None, None) => self.crate_dir()?.join("target/nvptx"),
        };
        std::path::absolute(&dir).map_err(|error| Error::io(&dir, &error))
    }

    fn cargo(&self, subcommand: &str) -> Result<Command, Error> {
        let (manifest, work_dir) = (self.crate_dir()?.join("Cargo.toml"), self.work_dir()?);
        let mut cargo = toolchain::cargo(&self.arch)?;
        cargo.args([
            subcommand,
            "--quiet",
            "--lib",
            "--target",
            TARGET,
            "--profile",
            PROFILE,
        ]);
        cargo.args(["-Zbuild-std=core", "-Ztrim-paths"]);
        cargo
            .arg("--manifest-path")
            .arg(manifest)
            .arg("--target-dir")
            .arg(&work_dir);
        for setting in PROFILE_SETTINGS {
            cargo
                .arg("--config")
                .arg(format!("profile.{PROFILE}.{setting}"));
        }
        for feature in &self.features {
            cargo.args(["--features", feature]);
        }
        cargo.env("CARGO_BUILD_BUILD_DIR", work_dir);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", COMMON_FLAGS.join("\x1f"));
        Ok(cargo)
    }

    /// Code is generated only in the last crate, so `core` is built once for all architectures.
    fn kernel_flags(&self) -> Vec<String> {
        let mut flags: Vec<_> = KERNEL_FLAGS.iter().map(ToString::to_string).collect();
        flags.push(format!("-Ctarget-cpu={}", self.arch));
        if let Some(module) = &self.module {
            flags.push("--cfg=warpkit_select".to_owned());
            flags.push(format!("--cfg=warpkit_module={module:?}"));
        }
        flags
    }

    fn run(&self, mut cargo: Command) -> Result<(), Error> {
        // A build script's standard output is Cargo's command channel.
        let status = cargo
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .status();
        if status
            .map_err(|error| Error::io(Path::new("cargo"), &error))?
            .success()
        {
            return Ok(());
        }
        let dir = self.crate_dir.display();
        let message = format!("the kernel crate in {dir} did not compile; its errors are above");
        Err(Error::new(ErrorKind::Compile, message))
    }

    /// The manifest, and the files of the crate and its local dependencies as Cargo lists them.
    fn sources(&self) -> Result<Vec<PathBuf>, Error> {
        let dir = self.work_dir()?.join(TARGET).join(PROFILE);
        let mut sources = vec![self.crate_dir()?.join("Cargo.toml")];
        for entry in fs::read_dir(&dir)
            .map_err(|error| Error::io(&dir, &error))?
            .flatten()
        {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == "d") {
                let rule = fs::read_to_string(&path).map_err(|error| Error::io(&path, &error))?;
                let files = rule
                    .split_once(": ")
                    .map_or("", |(_, files)| files)
                    .replace("\\ ", "\0");
                sources.extend(
                    files
                        .split_whitespace()
                        .map(|file| file.replace('\0', " ").into()),
                );
            }
        }
        Ok(sources)
    }
}
