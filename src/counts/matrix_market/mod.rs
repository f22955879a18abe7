//! Matrix Market files, parsed on every core.
//!
//! The reader of `sprs` will not do for users' files: it takes the memory that a header claims,
//! and has one message for every fault.

mod entries;
mod header;

use std::collections::VecDeque;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, bail, ensure};

use super::text::{self, Text};
use super::{Triplets, cannot_read};
use header::{Header, Symmetry};

/// About how much text one thread parses at a time.
const CHUNK_BYTES: u64 = 1 << 21;
/// The format allows 1,024, but comments can be longer.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// A file whose header has been read.
pub struct MatrixMarket {
    path: PathBuf,
    text: Text,
    header: Header,
}

impl MatrixMarket {
    /// Reads the header of a file, which may be compressed with gzip.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<_> {
            let (path, mut text) = (path.to_owned(), text::open(path)?);
            let header = Header::read(&mut text)?;
            Ok(Self { path, text, header })
        };
        open().with_context(|| cannot_read(path))
    }

    /// The rows and columns that the header claims.
    pub fn shape(&self) -> [usize; 2] {
        self.header.shape
    }

    /// The entries that the header claims.
    pub fn entries(&self) -> usize {
        self.header.entries
    }

    /// The whole matrix, with both halves of a symmetric one. Memory grows with what is found.
    pub fn read(mut self) -> Result<Triplets> {
        let mut read = || {
            let mut matrix = self.read_entries()?;
            if self.header.is_array {
                matrix = place_values(&matrix, self.header.symmetry)?;
            }
            match self.header.symmetry {
                Symmetry::General => Ok(matrix),
                Symmetry::Symmetric => mirrored(matrix, 1.0),
                Symmetry::Skew => mirrored(matrix, -1.0),
            }
        };
        read().with_context(|| cannot_read(&self.path))
    }

    /// This thread reads chunks and collects their entries in order, while others parse them.
    fn read_entries(&mut self) -> Result<Triplets> {
        let Self { path, text, header } = self;
        let (header, claimed) = (&*header, header.entries);
        let (mut matrix, mut lines) = (Triplets::new(header.shape)?, header.lines);
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let mut ends_in_digit = false;
        thread::scope(|scope| {
            let (mut parsers, mut has_more) = (VecDeque::new(), true);
            loop {
                while has_more && parsers.len() <= cores {
                    let chunk = next_chunk(text)?;
                    has_more = chunk.len() as u64 >= CHUNK_BYTES && chunk.ends_with(b"\n");
                    ends_in_digit = chunk.last().is_some_and(u8::is_ascii_digit);
                    let parse = move || entries::parse(header, &chunk);
                    parsers.push_back(thread::Builder::new().spawn_scoped(scope, parse)?);
                }
                let Some(parser) = parsers.pop_front() else {
                    return Ok(());
                };
                let parsed = parser.join().ok().context("a parser has panicked")?;
                lines += parsed.lines;
                if let Some(fault) = parsed.fault {
                    bail!("line {}, {fault}", lines + 1);
                }
                matrix.append(&parsed.entries);
                ensure!(
                    matrix.values.len() <= claimed,
                    "its header claims {claimed} entries, but more follow"
                );
            }
        })?;
        let found = matrix.values.len();
        ensure!(
            found == claimed,
            "its header claims {claimed} entries, but it is cut short after {found}"
        );
        if ends_in_digit {
            eprintln!(
                "note: the last line of {} has no end, so its last number may be cut short",
                path.display()
            );
        }
        Ok(matrix)
    }
}

/// Whole lines: at least [`CHUNK_BYTES`] of them, until the text ends.
fn next_chunk(text: &mut Text) -> Result<Vec<u8>> {
    let mut chunk = Vec::with_capacity((CHUNK_BYTES + MAX_LINE_BYTES) as usize);
    text.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
    let mut limited = text.by_ref().take(MAX_LINE_BYTES);
    let more = limited.read_until(b'\n', &mut chunk)?;
    ensure!(
        (more as u64) < MAX_LINE_BYTES,
        "it has a line of more than {MAX_LINE_BYTES} bytes"
    );
    Ok(chunk)
}

/// The values of an array that are not 0, each with its place.
fn place_values(array: &Triplets, symmetry: Symmetry) -> Result<Triplets> {
    let ([rows, columns], mut matrix) = (array.shape, Triplets::new(array.shape)?);
    let places = (0..columns)
        .flat_map(|column| (symmetry.first_row(column)..rows).map(move |row| (row, column)));
    for (&value, (row, column)) in array.values.iter().zip(places) {
        if value != 0.0 {
            matrix.push(row as i32, column as i32, value);
        }
    }
    Ok(matrix)
}

/// Half a matrix, and its mirror image times `sign`.
fn mirrored(mut matrix: Triplets, sign: f32) -> Result<Triplets> {
    let places = || matrix.rows.iter().zip(&matrix.columns);
    ensure!(
        places().all(|(row, column)| row >= column) || places().all(|(row, column)| row <= column),
        "its header says that it stores one triangle, but it has entries in both"
    );
    for at in 0..matrix.values.len() {
        let (row, column, value) = (matrix.rows[at], matrix.columns[at], matrix.values[at]);
        if row == column {
            ensure!(
                sign > 0.0 || value == 0.0,
                "it is skew-symmetric, but has {value} on its diagonal"
            );
        } else {
            matrix.push(column, row, sign * value);
        }
    }
    Ok(matrix)
}
