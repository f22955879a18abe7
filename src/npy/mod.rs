//! NumPy's .npy files: integers and floats, in either memory order and byte order.

mod header;

use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, ArrayRef, Dimension, ShapeBuilder};
use warpkit::DType;

use crate::number::Number;
use crate::output::write_whole;
pub use header::header_bytes;
use header::{Header, MAGIC, Scalar};

/// The elements that are converted at a time.
const CHUNK: usize = 1 << 16;

/// An open file whose header agrees with its length.
pub struct NpyFile {
    path: PathBuf,
    file: File,
    header: Header,
}

impl NpyFile {
    /// Reads the header, and takes no memory for the elements yet.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            ensure!(path.metadata()?.is_file(), "it is not a regular file");
            let file = File::open(path)?;
            let header = Header::read(&file)?;
            let Header {
                shape, scalar, len, ..
            } = &header;
            let needed = shape
                .iter()
                .try_fold(scalar.size, |bytes, &side| bytes.checked_mul(side));
            let needed =
                needed.with_context(|| format!("its header's shape {shape:?} overflows"))?;
            let held = file.metadata()?.len().saturating_sub(*len);
            ensure!(
                held == needed as u64,
                "its header's shape {shape:?} needs {needed} bytes, but {held} follow"
            );
            let path = path.to_owned();
            Ok(Self { path, file, header })
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The array's shape.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The array's own type if it is a float, else `f64`.
    pub fn float_type(&self) -> DType {
        self.header.scalar.float_type()
    }

    /// Whether the array's type is `u8`.
    pub fn holds_bytes(&self) -> bool {
        Some(self.header.scalar) == Scalar::native::<u8>()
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
            let len = shape.iter().product();
            let mut elements = bytemuck::try_zeroed_vec(len)
                .ok()
                .with_context(|| format!("there is no memory for {len} values of {}", T::DTYPE))?;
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
        let scalar = self.header.scalar;
        let offset = |element: usize| self.header.len + (element * scalar.size) as u64;
        if Some(scalar) == Scalar::native::<T>() {
            return Ok(self
                .file
                .read_exact_at(bytemuck::cast_slice_mut(elements), offset(start))?);
        }
        for (index, part) in elements.chunks_mut(CHUNK).enumerate() {
            let mut bytes = vec![0; part.len() * scalar.size];
            self.file
                .read_exact_at(&mut bytes, offset(start + index * CHUNK))?;
            for (element, bytes) in part.iter_mut().zip(bytes.chunks_exact(scalar.size)) {
                *element = T::narrow(scalar.decode(bytes));
            }
        }
        Ok(())
    }
}

/// Whether the file starts as a .npy file does, whatever its name.
pub fn is_npy(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && start == MAGIC
}

/// Writes a row-major file, or leaves `path` as it was.
pub fn write<T: Number, D: Dimension>(path: &Path, array: &ArrayRef<T, D>) -> Result<()> {
    write_whole(path, |file| {
        file.write_all(&header_bytes::<T>(array.shape()))?;
        match array.as_slice() {
            Some(elements) => file.write_all(bytemuck::cast_slice(elements))?,
            None => array
                .iter()
                .try_for_each(|x| file.write_all(bytemuck::bytes_of(x)))?,
        }
        Ok(())
    })
}
