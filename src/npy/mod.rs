//! NumPy's .npy files: integers and floats, in either memory order and byte order.

mod header;
mod scalar;

use std::cell::RefCell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, ArrayRef, Dimension, ShapeBuilder};
use warpkit::Element;

use crate::memory;
use crate::number::Number;
use crate::output::write_whole;
pub use header::header_bytes;
use header::{Header, MAGIC};
pub use scalar::FloatType;

/// The elements that are converted at a time.
const CHUNK: usize = 1 << 16;

/// An open file whose header agrees with its length.
pub struct NpyFile {
    path: PathBuf,
    /// Reading moves its position.
    file: RefCell<File>,
    header: Header,
}

impl NpyFile {
    /// Reads the header, and takes no memory for the elements yet.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            ensure!(path.metadata()?.is_file(), "it is not a regular file");
            let mut file = File::open(path)?;
            let header = Header::read(&file)?;
            let Header {
                shape, scalar, len, ..
            } = &header;
            // Even an empty array's other sides must have a product.
            let mut sides = shape.iter().map(|&side| side.max(1));
            ensure!(
                sides.try_fold(scalar.size, usize::checked_mul).is_some(),
                "its header's shape {shape:?} overflows"
            );
            let needed = scalar.size * shape.iter().product::<usize>();
            let held = file.metadata()?.len().saturating_sub(*len);
            if held != needed as u64 {
                // Calling `np.save` twice on one open file leaves two arrays; `np.load` reads one.
                ensure!(
                    held > needed as u64 && has_magic_at(&mut file, len + needed as u64),
                    "its header's shape {shape:?} needs {needed} bytes, but {held} follow"
                );
                eprintln!("note: only the first array of {} is read", path.display());
            }
            let (path, file) = (path.to_owned(), file.into());
            Ok(Self { path, file, header })
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The array's shape.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The array's own type if it is a float, else `f64`.
    pub fn float_type(&self) -> FloatType {
        self.header.scalar.float_type()
    }

    /// Whether the array's type is `u8`.
    pub fn holds_bytes(&self) -> bool {
        self.header.scalar.is_native::<u8>()
    }

    /// The whole array, converted to `T`, in the file's memory order.
    pub fn read<T: Number>(&self) -> Result<ArrayD<T>> {
        let len = self.shape().iter().product();
        self.gather(self.shape(), len, |_| 0)
    }

    /// A range along the first axis; the rest of the file is not read.
    pub fn read_rows<T: Number>(&self, rows: Range<usize>) -> Result<ArrayD<T>> {
        let (total, rest) = match self.shape() {
            [total, rest @ ..] if rows.start <= rows.end && rows.end <= *total => (total, rest),
            shape => anyhow::bail!(
                "{} of shape {shape:?} has no rows {rows:?}",
                self.path.display()
            ),
        };
        let shape = [&[rows.len()], rest].concat();
        let row_len: usize = rest.iter().product();
        if self.header.column_major {
            self.gather(&shape, rows.len(), |column| column * total + rows.start)
        } else {
            self.gather(&shape, rows.len() * row_len, |_| rows.start * row_len)
        }
    }

    /// Fills an array with runs of `run` elements, each from the place that `start` gives.
    fn gather<T: Number>(
        &self,
        shape: &[usize],
        run: usize,
        start: impl Fn(usize) -> usize,
    ) -> Result<ArrayD<T>> {
        let gather = || -> Result<_> {
            let mut elements = memory::zeros(shape.iter().product())?;
            for (index, part) in elements.chunks_mut(run.max(1)).enumerate() {
                self.read_run(start(index), part)?;
            }
            Ok(ArrayD::from_shape_vec(
                shape.set_f(self.header.column_major),
                elements,
            )?)
        };
        gather().with_context(|| format!("cannot read {}", self.path.display()))
    }

    fn read_run<T: Number>(&self, start: usize, elements: &mut [T]) -> Result<()> {
        let Header { scalar, len, .. } = self.header;
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start(len + (start * scalar.size) as u64))?;
        if scalar.is_native::<T>() {
            return Ok(file.read_exact(bytemuck::cast_slice_mut(elements))?);
        }
        let mut chunks = elements.chunks_mut(CHUNK);
        chunks.try_for_each(|chunk| scalar.read(&mut *file, chunk))
    }
}

/// Whether the file starts as a .npy file does, whatever its name.
pub fn is_npy(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|mut file| has_magic_at(&mut file, 0))
}

fn has_magic_at(file: &mut File, offset: u64) -> bool {
    let mut found = [0; MAGIC.len()];
    let read = file
        .seek(SeekFrom::Start(offset))
        .and_then(|_| file.read_exact(&mut found));
    read.is_ok() && found == MAGIC
}

/// Writes a row-major file, or leaves `path` as it was.
pub fn write<T: Number, D: Dimension>(path: &Path, array: &ArrayRef<T, D>) -> Result<()> {
    write_whole(path, |file| write_to(file, array))
}

/// Writes the bytes of a row-major file.
pub fn write_to<T: Element, D: Dimension>(
    file: &mut impl Write,
    array: &ArrayRef<T, D>,
) -> Result<()> {
    file.write_all(&header_bytes::<T>(array.shape())?)?;
    match array.as_slice() {
        Some(elements) => file.write_all(bytemuck::cast_slice(elements))?,
        None => array
            .iter()
            .try_for_each(|x| file.write_all(bytemuck::bytes_of(x)))?,
    }
    Ok(())
}
