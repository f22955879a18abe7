//! Output files that appear whole or not at all.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::exit;

/// Gives `path` what `write` writes. After a failure it is as it was before, unless it is the
/// standard output, a pipe or a device: those are written to, never replaced.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> Result<()>,
) -> Result<()> {
    let fill = |sink: &mut dyn Write| buffered(sink, write);
    let result = if is_standard_output(path) {
        fill(&mut io::stdout().lock())
    } else if path.metadata().is_ok_and(|file| !file.is_file()) {
        let stream = File::create(path).map_err(Into::into);
        stream.and_then(|mut stream| fill(&mut stream))
    } else {
        Draft::new(path).and_then(|draft| {
            fill(&mut draft.file.as_file())?;
            draft.commit()
        })
    };
    result.with_context(|| cannot_write(path))
}

fn buffered(
    sink: &mut dyn Write,
    write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> Result<()>,
) -> Result<()> {
    let mut writer = BufWriter::new(sink);
    write(&mut writer)?;
    Ok(writer.flush()?)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Drafts of several files of one folder, none of which appears until all are whole. Without
/// [`commit`](Self::commit), the folders that were made for them are removed again.
pub struct DraftFolder {
    path: PathBuf,
    drafts: Vec<(PathBuf, Draft)>,
    /// Outermost first.
    made: Vec<PathBuf>,
}

impl DraftFolder {
    /// Makes the folder if need be, and tries whether files can be made in it.
    pub fn new(path: &Path) -> Result<Self> {
        let mut folder = Self {
            path: path.to_owned(),
            drafts: Vec::new(),
            made: Vec::new(),
        };
        let mut make = || {
            let path = std::path::absolute(path)?;
            for level in Vec::from_iter(path.ancestors()).into_iter().rev() {
                if !level.exists() {
                    std::fs::create_dir(level)?;
                    exit::remove_on_signal(level);
                    folder.made.push(level.to_owned());
                }
            }
            ensure!(path.is_dir(), "it is not a folder");
            Ok(tempfile::tempfile_in(path).map(drop)?)
        };
        make().with_context(|| cannot_write(path))?;
        Ok(folder)
    }

    /// Gives a draft of the file called `name` what `write` writes.
    pub fn add(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> Result<()>,
    ) -> Result<()> {
        let path = self.path.join(name);
        let draft = Draft::new(&path).and_then(|draft| {
            buffered(&mut draft.file.as_file(), write)?;
            // A full disk must show before the first file is replaced.
            draft.file.as_file().sync_all()?;
            Ok(draft)
        });
        let draft = draft.with_context(|| cannot_write(&path))?;
        self.drafts.push((path, draft));
        Ok(())
    }

    /// Puts every draft in its file's place.
    pub fn commit(mut self) -> Result<()> {
        for (path, draft) in self.drafts.drain(..) {
            draft.commit().with_context(|| cannot_write(&path))?;
        }
        self.made.clear();
        Ok(())
    }
}

impl Drop for DraftFolder {
    fn drop(&mut self) {
        self.drafts.clear();
        for folder in self.made.iter().rev() {
            // It stays if something else has been put in it.
            let _ = std::fs::remove_dir(folder);
        }
    }
}

/// A hidden file beside an output, which takes the output's place on [`commit`](Self::commit).
/// Dropping it removes it, and so does a signal that ends an example.
pub struct Draft {
    file: NamedTempFile,
    target: PathBuf,
    /// The file that it will replace.
    replaced: Option<Metadata>,
}

impl Draft {
    /// An empty draft of `path` or, if that is a link, of the file that it leads to.
    pub fn new(path: &Path) -> Result<Self> {
        let replaced = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other?),
        };
        ensure!(
            replaced.as_ref().is_none_or(Metadata::is_file),
            "it is not a regular file"
        );
        let target = follow_links(path)?;
        let mut options = File::options();
        options.write(true).create_new(true);
        // Nobody who cannot read the old file may read the draft.
        #[cfg(unix)]
        if replaced.is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let folder = target.parent().context("it names no file")?;
        let file = tempfile::Builder::new().make_in(folder, |draft| {
            exit::remove_on_signal(draft);
            options.open(draft)
        })?;
        Ok(Self {
            file,
            target,
            replaced,
        })
    }

    /// Where the draft is.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Puts the draft in the output's place, with the mode of the file that was there.
    pub fn commit(self) -> Result<()> {
        let file = self.file.as_file();
        if let Some(replaced) = &self.replaced {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root can keep another user's ownership, and only a member the group.
                let _ = fchown(file, None, Some(replaced.gid()));
                let _ = fchown(file, Some(replaced.uid()), None);
            }
            // FAT and some network file systems have one mode for all files, and refuse to set it.
            if file.metadata()?.permissions() != replaced.permissions() {
                file.set_permissions(replaced.permissions())?;
            }
        }
        // A file system may report a full disk only now.
        file.sync_all()?;
        self.file
            .persist(&self.target)
            .map_err(|failure| failure.error)?;
        Ok(())
    }
}

/// The file that writing to `path` would create or change, whether it exists or not.
pub fn follow_links(path: &Path) -> Result<PathBuf> {
    /// As many as Linux follows.
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MAX_LINKS {
        match path.read_link() {
            Ok(target) => path = path.with_file_name("").join(target),
            Err(_) => return Ok(path),
        }
    }
    anyhow::bail!("its links go in a circle")
}

/// Whether `path` is the file, pipe or terminal that the standard output goes to.
#[cfg(unix)]
pub fn is_standard_output(path: &Path) -> bool {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;
    let identity = |file: io::Result<Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
    let stdout = io::stdout().as_fd().try_clone_to_owned();
    let stdout = identity(stdout.and_then(|stdout| File::from(stdout).metadata()));
    // On macOS, /dev/stdout need not have the device number of what it stands for.
    path == Path::new("/dev/stdout") || (stdout.is_some() && stdout == identity(path.metadata()))
}

/// Windows has no path for the standard output.
#[cfg(not(unix))]
pub fn is_standard_output(_: &Path) -> bool {
    false
}
