//! Finds out whether the toolchain can build kernels, before Cargo fails obscurely.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::{Error, ErrorKind, TARGET};

/// The device library uses unstable features and LLVM's intrinsics, which change between releases.
const SUPPORTED: &str = "1.95";

/// A Cargo command for a toolchain that can compile for `arch`.
pub(crate) fn cargo(arch: &str) -> Result<Command, Error> {
    require_version(&ask_rustc(&["--version"])?)?;
    require_sources(Path::new(&ask_rustc(&["--print", "sysroot"])?))?;
    require_arch(
        arch,
        &ask_rustc(&["--target", TARGET, "--print", "target-cpus"])?,
    )?;
    let mut cargo = tool("CARGO", "cargo");
    // Under `cargo clippy`, a build script inherits the wrapper that would lint instead of build.
    cargo
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("RUSTC_BOOTSTRAP", "1");
    Ok(cargo)
}

fn tool(variable: &str, default: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| default.into()))
}

fn ask_rustc(arguments: &[&str]) -> Result<String, Error> {
    let output = tool("RUSTC", "rustc").args(arguments).output();
    let output = output.map_err(|error| Error::io(Path::new("rustc"), &error))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let message = format!(
            "`rustc {}` failed: {}",
            arguments.join(" "),
            complaint.trim()
        );
        return Err(Error::new(ErrorKind::UnsupportedCompiler, message));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn require_version(version: &str) -> Result<(), Error> {
    if version.starts_with(&format!("rustc {SUPPORTED}.")) {
        return Ok(());
    }
    let message = format!(
        "kernels are built with Rust {SUPPORTED}, but this is {version}. In your project, run:\n    \
         rustup toolchain install {SUPPORTED}.0 --component rust-src && rustup override set {SUPPORTED}.0"
    );
    Err(Error::new(ErrorKind::UnsupportedCompiler, message))
}

fn require_sources(sysroot: &Path) -> Result<(), Error> {
    if sysroot
        .join("lib/rustlib/src/rust/library/core/Cargo.toml")
        .is_file()
    {
        return Ok(());
    }
    let message = "building `core` for a GPU takes Rust's source, which this toolchain lacks. \
                   In your project, run:\n    rustup component add rust-src";
    Err(Error::new(ErrorKind::MissingRustSrc, message))
}

fn require_arch(arch: &str, listing: &str) -> Result<(), Error> {
    let known: Vec<_> = listing
        .split_whitespace()
        .filter(|word| word.starts_with("sm_"))
        .collect();
    if known.contains(&arch) {
        return Ok(());
    }
    let message = format!(
        "`{arch}` is not an architecture; the choices are {}",
        known.join(", ")
    );
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_compiler_is_refused_with_the_command_that_fixes_it() {
        require_version("rustc 1.95.1 (abc 2026-04-14)").unwrap();
        for version in [
            "rustc 1.94.0 (abc)",
            "rustc 1.96.0-nightly (abc)",
            "rustc 1.950.0",
        ] {
            let error = require_version(version).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::UnsupportedCompiler);
            assert!(error.to_string().contains(version));
            assert!(
                error
                    .to_string()
                    .contains("rustup toolchain install 1.95.0")
            );
        }
    }

    #[test]
    fn missing_sources_are_reported_with_the_command_that_adds_them() {
        let error = require_sources(Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::MissingRustSrc);
        assert!(error.to_string().contains("rustup component add rust-src"));
    }

    #[test]
    fn an_unknown_architecture_gets_the_choices() {
        let listing = "Available CPUs for this target:\n    sm_75\n    sm_90a";
        require_arch("sm_90a", listing).unwrap();
        assert!(
            require_arch("sm_9", listing)
                .unwrap_err()
                .to_string()
                .ends_with("sm_75, sm_90a")
        );
    }
}
