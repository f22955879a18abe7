//! Builds `gpuNormalize` and `gpuArray` for Octave.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// How to build `target/mex`.
#[derive(clap::Args)]
pub struct Args {
    /// Build without optimization, which is quicker
    #[arg(long)]
    debug: bool,
    /// Build only the library that MATLAB's `mex` needs, which takes no Octave
    #[arg(long)]
    library_only: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let root = crate::root();
    if !args.library_only {
        Command::new("mkoctfile").arg("--version").output().context(
            "mkoctfile was not found; on Debian or Ubuntu, run `apt-get install octave octave-dev`",
        )?;
    }
    let (profile, folder) = if args.debug {
        ("dev", "debug")
    } else {
        ("release", "release")
    };
    let target = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    succeed(
        Command::new(env!("CARGO"))
            .current_dir(root)
            .args([
                "rustc",
                "--package=warpkit-mex",
                "--features=cuda",
                "--crate-type=staticlib",
            ])
            .args(["--profile", profile, "--target-dir"])
            .arg(&target),
    )?;

    // mkoctfile passes its arguments through a shell, so it gets plain names in one folder.
    let out = root.join("target/mex");
    fs::create_dir_all(&out)?;
    let (library, sources) = (target.join(folder), root.join("host/mex"));
    for (folder, name) in [
        (&library, "libwarpkit_mex.a"),
        (&sources, "gpuNormalize.c"),
        (&sources, "warpkit.h"),
    ] {
        fs::copy(folder.join(name), out.join(name)).with_context(|| format!("copying {name}"))?;
    }
    if args.library_only {
        println!("{}", out.display());
        return Ok(());
    }
    link(&out, &["--mex", "gpuNormalize.c"])?;
    install_gpu_array(&sources.join("octave"), &out)?;
    println!("{}", out.display());
    Ok(())
}

/// Puts `gpuArray` into a folder of `out` that only Octave finds, since MATLAB has its own.
fn install_gpu_array(sources: &Path, out: &Path) -> Result<()> {
    let folder = out.join("octave");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    copy_folder(sources, &folder)?;
    let entry = ["-I.", "octave/src/__warpkit__.cc", "-std=gnu++17"];
    link(
        out,
        &[&entry[..], &["-o", "octave/__warpkit__.oct"]].concat(),
    )?;
    fs::rename(folder.join("PKG_ADD"), out.join("PKG_ADD"))?;
    succeed(
        Command::new("octave-cli")
            .current_dir(folder.join("src"))
            .args(["--norc", "--no-history", "--eval"])
            .arg("write_methods ('../@gpuArray')"),
    )?;
    Ok(fs::remove_dir_all(folder.join("src"))?)
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_folder(&from, &to)?;
        } else {
            fs::copy(&from, to).with_context(|| format!("copying {}", from.display()))?;
        }
    }
    Ok(())
}

/// Compiles what `arguments` name in `folder`, and links it with the library there.
fn link(folder: &Path, arguments: &[&str]) -> Result<()> {
    succeed(
        Command::new("mkoctfile")
            .current_dir(folder)
            .args(["--strip", "-Wall", "-Wextra"])
            .args(arguments)
            .arg("libwarpkit_mex.a")
            // `clear` unloads the file, but Rust's threads and their destructors may outlast that.
            .args([
                "-Wl,-z,nodelete",
                "-Wl,--gc-sections",
                "-Wl,--exclude-libs,ALL",
            ])
            .args(["-ldl", "-lpthread", "-lm"]),
    )
}

fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command
        .status()
        .with_context(|| format!("starting {program}"))?;
    ensure!(status.success(), "{program} failed");
    Ok(())
}
