//! Compiles kernels written in Rust to PTX, with rustc's own NVPTX back end.
//!
//! In the `build.rs` of the program that launches the kernels:
//!
//! ```no_run
//! fn main() -> Result<(), warpkit_builder::Error> {
//!     warpkit_builder::PtxBuilder::new("src/kernels.rs").build_into("kernels.ptx")
//! }
//! ```
//!
//! It needs Rust 1.95 with the `rust-src` component, and neither a CUDA toolkit nor a GPU. If the
//! program is built with another Rust, the builder finds 1.95 through rustup.

#![allow(
    clippy::needless_doctest_main,
    reason = "the example is a whole build script"
)]

mod error;
mod file_crate;
mod line_tables;
mod rewrite;
mod toolchain;
mod undefined;
mod walks;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub use error::{Error, ErrorKind};
use file_crate::Program;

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
    "debug-assertions=false",
    "overflow-checks=false",
    "incremental=false",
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

/// Where the kernels are.
struct Source {
    /// The folder of the kernel crate, or of the package that holds the file.
    package_dir: PathBuf,
    file: Option<PathBuf>,
}

impl Source {
    fn manifest(&self) -> PathBuf {
        self.package_dir.join("Cargo.toml")
    }

    fn name(&self) -> String {
        match &self.file {
            Some(file) => format!("{}.rs", file_crate::module_of(file).0),
            None => self
                .package_dir
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string(),
        }
    }
}

/// Compiles one kernel file of a program, or one `no_std` crate, to PTX.
#[derive(Clone, Debug)]
#[must_use]
pub struct PtxBuilder {
    source: PathBuf,
    arch: String,
    module: Option<String>,
    features: Vec<String>,
    dependencies: Vec<String>,
    has_line_tables: bool,
    target_dir: Option<PathBuf>,
}

impl PtxBuilder {
    /// A builder for a file such as `src/kernels.rs`, or for the folder of a `no_std` crate.
    ///
    /// A file is a module of a package that depends on `warpkit-std`. It is compiled without the
    /// rest of that package: it can use `core`, `warpkit_std`, its own submodules, and what
    /// [`dependency`](Self::dependency) adds. In a build script it sees the package's features.
    pub fn new(source: impl Into<PathBuf>) -> Self {
        Self {
            source: source.into(),
            arch: "sm_75".to_owned(),
            module: None,
            features: Vec::new(),
            dependencies: Vec::new(),
            has_line_tables: false,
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

    /// Lets a kernel file use the program's dependency of this name, which must be `no_std`
    /// without its default features. A kernel crate has its own dependencies, and ignores this.
    pub fn dependency(mut self, name: impl Into<String>) -> Self {
        self.dependencies.push(name.into());
        self
    }

    /// Whether the PTX says which line of Rust each instruction is from, so that compute-sanitizer
    /// and Nsight Compute can show it. It then has absolute paths. The default is no.
    pub fn line_tables(self, has_line_tables: bool) -> Self {
        Self {
            has_line_tables,
            ..self
        }
    }

    /// Where Cargo keeps its files. The default is under `OUT_DIR` in a build script, and under
    /// the package's `target` elsewhere. It must not be a directory that a running Cargo has locked.
    pub fn target_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self {
            target_dir: Some(dir.into()),
            ..self
        }
    }

    /// Compiles the kernels and returns its PTX. The compiler's messages go to the standard error.
    ///
    /// # Errors
    /// If the toolchain cannot do it, or the source does not compile, has no kernel, or calls a
    /// function that a GPU lacks.
    pub fn build(&self) -> Result<String, Error> {
        let source = self.source()?;
        let module = self.module.as_deref().unwrap_or("all");
        let name = format!(
            "{}-{module}-{}-{}{}.s",
            source.name(),
            self.arch,
            self.features.join("+"),
            if self.has_line_tables { "-lines" } else { "" }
        );
        let assembly = self.work_dir()?.join(name.replace(['/', ','], "_"));
        let mut cargo = self.cargo("rustc")?;
        cargo
            .args(["--crate-type", "staticlib", "--"])
            .args(self.kernel_flags(&source));
        cargo.arg(format!("--emit=asm={}", assembly.display()));
        self.run(cargo)?;
        let mut text =
            fs::read_to_string(&assembly).map_err(|error| Error::io(&assembly, &error))?;
        if self.has_line_tables {
            text = line_tables::attribute(&text, &source.package_dir);
        }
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

    /// Runs Clippy on the kernels as the GPU sees them, with warnings as errors.
    ///
    /// # Errors
    /// If the toolchain cannot do it, or Clippy objects.
    pub fn clippy(&self) -> Result<(), Error> {
        let mut flags = self.kernel_flags(&self.source()?);
        let mut cargo = self.cargo("clippy")?;
        // Clippy's own arguments also reach the workspace's proc macros, which run on the host.
        let cpu: Vec<_> = flags
            .extract_if(.., |flag| flag.starts_with("-Ctarget-cpu"))
            .collect();
        cargo.env("CARGO_ENCODED_RUSTFLAGS", cpu.concat());
        cargo.args(["--", "-Dwarnings"]).args(flags);
        self.run(cargo)
    }

    fn source(&self) -> Result<Source, Error> {
        let invalid = |problem: &str| {
            let message = format!("{problem} {}", self.source.display());
            Error::new(ErrorKind::InvalidArgument, message)
        };
        let path = self.source.canonicalize();
        let path = path.map_err(|_| invalid("there is no kernel file or crate at"))?;
        let is_package = |dir: &&Path| dir.join("Cargo.toml").is_file();
        let package_dir = match path.is_file() {
            true => path
                .ancestors()
                .find(is_package)
                .ok_or_else(|| invalid("there is no Cargo.toml above")),
            false => Some(&*path)
                .filter(is_package)
                .ok_or_else(|| invalid("there is no Cargo.toml in")),
        };
        Ok(Source {
            package_dir: package_dir?.to_owned(),
            file: path.is_file().then_some(path),
        })
    }

    fn work_dir(&self) -> Result<PathBuf, Error> {
        let dir = match (&self.target_dir, env::var_os("OUT_DIR")) {
            (Some(dir), _) => dir.clone(),
            (None, Some(out_dir)) => Path::new(&out_dir).join("nvptx"),
            (None, None) => self.source()?.package_dir.join("target/nvptx"),
        };
        std::path::absolute(&dir).map_err(|error| Error::io(&dir, &error))
    }

    fn cargo(&self, subcommand: &str) -> Result<Command, Error> {
        let (source, work_dir) = (self.source()?, self.work_dir()?);
        let mut cargo = toolchain::cargo(&self.arch)?;
        let (mut manifest, mut features) = (source.manifest(), self.features.clone());
        if let Some(file) = &source.file {
            let enabled = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
            let enabled = enabled.split(',').filter(|name| !name.is_empty());
            features.extend(enabled.map(str::to_owned));
            features.sort();
            features.dedup();
            let dir = work_dir.join("files").join(source.name());
            Program::read(&manifest)?.write_crate(file, &dir, &self.dependencies, &features)?;
            manifest = dir.join("Cargo.toml");
        }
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
        let debug_settings = if self.has_line_tables {
            ["debug='line-directives-only'", "trim-paths='none'"]
        } else {
            ["debug=false", "trim-paths='all'"]
        };
        for setting in PROFILE_SETTINGS.iter().chain(&debug_settings) {
            cargo
                .arg("--config")
                .arg(format!("profile.{PROFILE}.{setting}"));
        }
        for feature in &features {
            cargo.args(["--features", feature]);
        }
        cargo.env("CARGO_BUILD_BUILD_DIR", work_dir);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", COMMON_FLAGS.join("\x1f"));
        Ok(cargo)
    }

    /// Code is generated only in the last crate, so `core` is built once for all architectures.
    fn kernel_flags(&self, source: &Source) -> Vec<String> {
        let mut flags: Vec<_> = KERNEL_FLAGS.iter().map(ToString::to_string).collect();
        flags.push(format!("-Ctarget-cpu={}", self.arch));
        if self.has_line_tables {
            flags.extend(line_tables::flags());
        } else if source.file.is_some() {
            // A panic then names `src/kernels.rs`, and the PTX is the same from any folder.
            flags.push(format!(
                "--remap-path-prefix={}=",
                source.package_dir.display()
            ));
        }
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
        let mut message = format!(
            "the kernels in {} did not compile for the GPU; the errors are above",
            self.source.display()
        );
        if self.source.is_file() {
            message += ". A kernel file can use `core`, `warpkit_std`, its own submodules, and the \
                        crates given to `PtxBuilder::dependency`, but not `std` or the rest of the \
                        program";
        }
        Err(Error::new(ErrorKind::Compile, message))
    }

    /// The manifest, and the files of the crate and its local dependencies as Cargo lists them.
    fn sources(&self) -> Result<Vec<PathBuf>, Error> {
        let work_dir = self.work_dir()?;
        let dir = work_dir.join(TARGET).join(PROFILE);
        let mut sources = vec![self.source()?.manifest()];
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
        // What this build generated is newer than its start, and would make Cargo run it again.
        sources.retain(|source| !source.starts_with(&work_dir));
        Ok(sources)
    }
}
