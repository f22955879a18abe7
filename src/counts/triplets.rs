//! A sparse matrix on the host, as every reader gives it.

use std::ops::Range;

use anyhow::{Result, ensure};
use ndarray::Array2;
use warpkit::{CsrMatrix, Device};

use crate::cli;

/// About how many elements of a dense matrix are in memory at a time.
const DENSE_CHUNK: usize = 1 << 24;

/// A row, a column and a value for each entry, in any order. Entries in one place add up.
#[derive(Debug, Default)]
pub struct Triplets {
    /// The rows and the columns.
    pub shape: [usize; 2],
    /// Each entry's row, from 0.
    pub rows: Vec<i32>,
    /// Each entry's column, from 0.
    pub columns: Vec<i32>,
    /// Each entry's value.
    pub values: Vec<f32>,
}

impl Triplets {
    /// A matrix of zeros.
    pub(super) fn new(shape: [usize; 2]) -> Result<Self> {
        ensure!(
            shape.iter().all(|&side| i32::try_from(side).is_ok()),
            "its shape {shape:?} has a side of more than {}",
            i32::MAX
        );
        Ok(Self {
            shape,
            ..Self::default()
        })
    }

    pub(super) fn push(&mut self, row: i32, column: i32, value: f32) {
        self.rows.push(row);
        self.columns.push(column);
        self.values.push(value);
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.rows.extend(&other.rows);
        self.columns.extend(&other.columns);
        self.values.extend(&other.values);
    }

    /// Adds the elements that are not 0 of a dense matrix, of which `read` gives a range of rows.
    pub(super) fn fill_from_dense(
        &mut self,
        read: impl Fn(Range<usize>) -> Result<Array2<f32>>,
    ) -> Result<()> {
        let [rows, columns] = self.shape;
        let step = DENSE_CHUNK.div_ceil(columns.max(1));
        for first in (0..rows).step_by(step) {
            cli::report_progress(first as f64 / rows as f64);
            for ((row, column), &value) in read(first..rows.min(first + step))?.indexed_iter() {
                if value != 0.0 {
                    self.push((first + row) as i32, column as i32, value);
                }
            }
        }
        Ok(())
    }

    pub(super) fn transposed(self) -> Self {
        Self {
            shape: [self.shape[1], self.shape[0]],
            rows: self.columns,
            columns: self.rows,
            values: self.values,
        }
    }

    /// Removes the columns for which `keep` is false, and numbers the rest again.
    pub(super) fn retain_columns(&mut self, keep: &[bool]) {
        let mut kept = 0..;
        let renumbered = keep.iter().map(|&keep| keep.then(|| kept.next()).flatten());
        let renumbered: Vec<Option<i32>> = renumbered.collect();
        let mut len = 0;
        for at in 0..self.values.len() {
            if let Some(column) = renumbered[self.columns[at] as usize] {
                (self.rows[len], self.columns[len]) = (self.rows[at], column);
                self.values[len] = self.values[at];
                len += 1;
            }
        }
        self.shape[1] = kept.start as usize;
        self.rows.truncate(len);
        self.columns.truncate(len);
        self.values.truncate(len);
    }

    /// The same matrix on a device. Entries that go row by row take no scratch there.
    pub fn upload(mut self, device: &Device) -> Result<CsrMatrix<f32>> {
        if !self.rows.is_sorted() {
            return Ok(CsrMatrix::from_triplets(
                self.shape,
                &device.upload_slice(&self.rows)?,
                &device.upload_slice(&self.columns)?,
                &*device.upload_slice(&self.values)?,
            )?);
        }
        self.sort_each_row();
        let start = |row| self.rows.partition_point(|&other| other < row) as i64;
        let offsets = Vec::from_iter((0..=self.shape[0] as i32).map(start));
        Ok(CsrMatrix::from_parts(
            self.shape,
            device.upload_slice(&offsets)?,
            device.upload_slice(&self.columns)?,
            device.upload_slice(&self.values)?,
        )?)
    }

    /// Cell Ranger writes cell after cell, but each one's genes backwards. Putting them in order
    /// here spares the device a sort, whose scratch is several times the matrix.
    fn sort_each_row(&mut self) {
        let (mut start, mut entries) = (0, Vec::new());
        for row in self.rows.chunk_by(|a, b| a == b) {
            let columns = &mut self.columns[start..][..row.len()];
            let values = &mut self.values[start..][..row.len()];
            entries.extend(columns.iter().copied().zip(values.iter().copied()));
            entries.sort_by_key(|&(column, _)| column);
            for (at, entry) in entries.drain(..).enumerate() {
                (columns[at], values[at]) = entry;
            }
            start += row.len();
        }
    }
}
