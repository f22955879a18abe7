//! Output files that appear whole or not at all.

use std::fs::{File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Gives `path` what `write` writes. After a failure it is as it was before.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
) -> Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        Ok(writer.flush()?)
    };
    replace(path, fill).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let existing = path.metadata().ok();
    // A pipe or a device is written to, never replaced.
    if existing.as_ref().is_some_and(|file| !file.is_file()) {
        return fill(&File::create(path)?);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let permissions = existing.map_or(Permissions::from_mode(0o666), |file| file.permissions());
    let draft = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(path.parent().context("it names no file")?)?;
    fill(draft.as_file())?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}
