//! Text files, compressed with gzip or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::cli;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const BUFFER_BYTES: usize = 1 << 16;
/// As much of a line as a message quotes.
const QUOTED_CHARS: usize = 60;

/// The text of a file, without any byte order mark.
pub type Text = BufReader<Box<dyn Read>>;

/// Opens a file whose reading shows as progress.
pub fn open(path: &Path) -> io::Result<Text> {
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    let mut file = BufReader::with_capacity(BUFFER_BYTES, Watched { file, done: 0, len });
    let bytes: Box<dyn Read> = if file.fill_buf()?.starts_with(GZIP_MAGIC) {
        Box::new(Gzip(MultiGzDecoder::new(file)))
    } else {
        Box::new(file)
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    let text = decoder.utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(BUFFER_BYTES, Box::new(text)))
}

/// The start of the first line of `text`, in quotes.
pub fn quote(text: &[u8]) -> String {
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let line = String::from_utf8_lossy(line.trim_ascii());
    format!("{:?}", String::from_iter(line.chars().take(QUOTED_CHARS)))
}

/// A file that reports the share of it that has been read.
struct Watched {
    file: File,
    done: u64,
    /// 0 for a pipe.
    len: u64,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.done += count as u64;
        if self.len > 0 {
            cli::report_progress(self.done as f64 / self.len as f64);
        }
        Ok(count)
    }
}

/// A decoder whose errors say what became of the file.
struct Gzip(MultiGzDecoder<BufReader<Watched>>);

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("its gzip data is cut short"),
            ErrorKind::InvalidInput => {
                io::Error::other(format!("its gzip data is damaged: {error}"))
            }
            _ => error,
        })
    }
}
