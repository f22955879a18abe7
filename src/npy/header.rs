//! The header of a .npy file: a magic string, a length, and a Python dictionary.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use warpkit::{DType, Element, f16};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// Far more than any array of numbers needs.
const MAX_TEXT_BYTES: u32 = 1 << 16;

#[derive(Debug)]
pub struct Header {
    pub scalar: Scalar,
    pub column_major: bool,
    pub shape: Vec<usize>,
    /// Where the elements start.
    pub len: u64,
}

/// How one element is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    /// NumPy's letter: `f`, `i`, `u` or `b`.
    kind: char,
    pub size: usize,
    big_endian: bool,
}

impl Scalar {
    /// How this machine stores `T`; NumPy has no bf16.
    pub fn native<T: Element>() -> Option<Self> {
        let kind = match T::DTYPE {
            DType::U8 | DType::U32 => 'u',
            DType::I32 => 'i',
            DType::F16 | DType::F32 | DType::F64 => 'f',
            _ => return None,
        };
        let size = size_of::<T>();
        let big_endian = cfg!(target_endian = "big") && size > 1;
        Some(Self {
            kind,
            size,
            big_endian,
        })
    }

    fn parse(descr: &str) -> Result<Self> {
        let code = descr.trim_start_matches(['<', '>', '|', '=']);
        let mut letters = code.chars();
        let (kind, size) = match (letters.next(), letters.as_str().parse()) {
            (Some(kind @ 'f'), Ok(size @ (2 | 4 | 8)))
            | (Some(kind @ ('i' | 'u')), Ok(size @ (1 | 2 | 4 | 8)))
            | (Some(kind @ 'b'), Ok(size @ 1)) => (kind, size),
            _ => bail!("its type {descr:?} is not an integer or a float of at most 64 bits"),
        };
        let big_endian = match descr.chars().next() {
            Some('<') => false,
            Some('>') => true,
            _ => cfg!(target_endian = "big"),
        };
        Ok(Self {
            kind,
            size,
            big_endian: big_endian && size > 1,
        })
    }

    pub fn float_type(self) -> DType {
        match (self.kind, self.size) {
            ('f', 2) => DType::F16,
            ('f', 4) => DType::F32,
            _ => DType::F64,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rev().fold(0, append)
        };
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            ('f', 2) => f16::from_bits(bits as u16).into(),
            ('f', 4) => f32::from_bits(bits as u32).into(),
            ('f', _) => f64::from_bits(bits),
            ('i', _) => ((bits << unused).cast_signed() >> unused) as f64,
            _ => bits as f64,
        }
    }
}

impl Header {
    pub fn read(mut file: impl Read) -> Result<Self> {
        let mut start = Vec::new();
        file.by_ref().take(8).read_to_end(&mut start)?;
        ensure!(
            !start.starts_with(b"PK"),
            "it is a zip or .npz archive: unpack its .npy files"
        );
        let length_bytes = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            Some([major, minor]) => bail!("its format version, {major}.{minor}, is unknown"),
            Some(_) => bail!("its header is cut short"),
            None => bail!("it is not a .npy file"),
        };
        let mut length = [0; 4];
        file.read_exact(&mut length[..length_bytes])
            .context("its header is cut short")?;
        let length = u32::from_le_bytes(length);
        ensure!(
            length <= MAX_TEXT_BYTES,
            "its header claims to be {length} bytes long"
        );
        let mut text = vec![0; length as usize];
        file.read_exact(&mut text)
            .context("its header is cut short")?;
        let len = (start.len() + length_bytes + text.len()) as u64;

        let mut text = String::from_utf8_lossy(&text).replace('"', "'");
        text.retain(|letter| !letter.is_whitespace());
        let value = |key: &str, open: &str, close: &[char]| {
            let (_, rest) = text.split_once(&format!("'{key}':{open}"))?;
            Some(rest.split_once(close)?.0)
        };
        let descr =
            value("descr", "'", &['\'']).context("its header names no plain number type")?;
        let column_major = match value("fortran_order", "", &[',', '}']) {
            Some("True") => true,
            Some("False") => false,
            _ => bail!("its header has no valid fortran_order"),
        };
        let sides = value("shape", "(", &[')']).context("its header has no shape")?;
        // Python 2 wrote an L after each side.
        let shape = sides
            .split_terminator(',')
            .map(|side| side.trim_end_matches('L').parse());
        let shape = shape.collect::<Result<_, _>>();
        Ok(Self {
            scalar: Scalar::parse(descr)?,
            column_major,
            shape: shape.with_context(|| format!("its header's shape ({sides}) is invalid"))?,
            len,
        })
    }
}

/// The header of a row-major array in this machine's byte order.
///
/// # Panics
///
/// For `bf16`, which the format cannot hold.
pub fn header_bytes<T: Element>(shape: &[usize]) -> Vec<u8> {
    let Scalar {
        kind,
        size,
        big_endian,
    } = Scalar::native::<T>().expect("a type that NumPy has");
    let order = if big_endian { '>' } else { '<' };
    let sides: String = shape.iter().map(|side| format!("{side}, ")).collect();
    let text =
        format!("{{'descr': '{order}{kind}{size}', 'fortran_order': False, 'shape': ({sides})}}");
    // The elements start at a multiple of 64 bytes, after a newline.
    let before = MAGIC.len() + 4;
    let width = (before + text.len() + 1).next_multiple_of(64) - before - 1;
    let text = format!("{text:width$}\n");
    [
        MAGIC,
        &[1, 0],
        &(text.len() as u16).to_le_bytes(),
        text.as_bytes(),
    ]
    .concat()
}
