//! The banner and the line of sizes.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, bail, ensure};

use super::MAX_LINE_BYTES;
use crate::counts::text::{Text, quote};

const BANNER: &str = "%%matrixmarket";

/// What a value is.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Integer,
    Real,
    /// Values are left out, and are 1.
    Pattern,
}

/// What an entry says of its mirror image.
#[derive(Clone, Copy, PartialEq)]
pub enum Symmetry {
    General,
    Symmetric,
    Skew,
}

pub struct Header {
    /// Whether the file lists every value, column by column and without its place.
    pub is_array: bool,
    pub field: Field,
    pub symmetry: Symmetry,
    pub shape: [usize; 2],
    /// How many entries it claims to follow.
    pub entries: usize,
    /// How many lines it takes.
    pub lines: usize,
}

impl Header {
    pub fn read(text: &mut Text) -> Result<Self> {
        let mut lines = 0;
        let mut next_line = |skip_comments: bool| loop {
            let mut line = Vec::new();
            let mut limited = text.by_ref().take(MAX_LINE_BYTES);
            let count = limited.read_until(b'\n', &mut line)?;
            ensure!(count > 0, "it is empty, or cut short in its header");
            lines += 1;
            let line = String::from_utf8_lossy(line.trim_ascii()).into_owned();
            if !(line.is_empty() || skip_comments && line.starts_with('%')) {
                return Ok(line);
            }
        };

        let banner = next_line(false)?;
        let lower = banner.to_ascii_lowercase();
        let words: Vec<_> = lower.split_whitespace().collect();
        let [BANNER, "matrix", format, field, symmetry] = words[..] else {
            bail!(
                "it starts with {}, where a Matrix Market file has a line such as {:?}",
                quote(banner.as_bytes()),
                "%%MatrixMarket matrix coordinate integer general"
            );
        };
        let is_array = match format {
            "coordinate" => false,
            "array" => true,
            _ => bail!("its format is {format:?}, not coordinate or array"),
        };
        let field = match field {
            "integer" | "unsigned-integer" => Field::Integer,
            "real" | "double" => Field::Real,
            "pattern" if !is_array => Field::Pattern,
            _ => bail!("its values are {field:?}, not integer or real"),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => bail!("it is {symmetry:?}, not general, symmetric or skew-symmetric"),
        };

        let sizes = next_line(true)?;
        let numbers = sizes.split_whitespace().map(|word| word.parse().ok());
        let numbers = numbers.collect::<Option<Vec<usize>>>().unwrap_or_default();
        let (shape, entries) = match (is_array, &numbers[..]) {
            (false, &[rows, columns, entries]) => ([rows, columns], Some(entries)),
            (true, &[rows, columns]) => ([rows, columns], symmetry.stored(rows, columns)),
            _ => bail!(
                "line {lines} is {}, not the numbers of rows and columns{}",
                quote(sizes.as_bytes()),
                if is_array { "" } else { " and entries" }
            ),
        };
        ensure!(
            symmetry == Symmetry::General || shape[0] == shape[1],
            "it is stored as half a square, but has shape {shape:?}"
        );
        Ok(Self {
            is_array,
            field,
            symmetry,
            shape,
            entries: entries.with_context(|| format!("its shape {shape:?} overflows"))?,
            lines,
        })
    }
}

impl Symmetry {
    /// The first row of a column that an array stores.
    pub fn first_row(self, column: usize) -> usize {
        match self {
            Self::General => 0,
            Self::Symmetric => column,
            Self::Skew => column + 1,
        }
    }

    /// How many values an array stores.
    fn stored(self, rows: usize, columns: usize) -> Option<usize> {
        let all = rows.checked_mul(columns)?;
        Some(match self {
            Self::General => all,
            Self::Symmetric => all.checked_add(rows)? / 2,
            Self::Skew => all.saturating_sub(rows) / 2,
        })
    }
}
