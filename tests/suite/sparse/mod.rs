//! Sparse matrices, and the kinds of them that are held against loops on the host.

mod cases;
mod heavy;
mod properties;
mod sprs;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};
use fastrand::Rng;
use warpkit::{CsrMatrix, Device, Real};
use warpkit_workspace::number::Number;

use crate::support::*;

/// A matrix on the host.
#[derive(Clone)]
struct Sample {
    shape: [usize; 2],
    /// Each entry's row, column and value, in row-major order.
    entries: Vec<([usize; 2], f64)>,
}

/// Each of these takes other kernels, or other paths through them.
#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Possibly with no rows, columns or entries.
    Small,
    /// Rows of similar lengths, and more columns than a tile's band.
    Even,
    /// Runs of empty rows, of short and of medium ones, and a few full ones.
    Skewed,
    /// More columns than a block has room for.
    Wide,
    /// So few entries that columns are reduced by transposing.
    Scattered,
    /// Few columns, nearly full.
    Narrow,
}

const KINDS: [Kind; 6] = [
    Kind::Small,
    Kind::Even,
    Kind::Skewed,
    Kind::Wide,
    Kind::Scattered,
    Kind::Narrow,
];

impl Sample {
    /// `value` takes the column.
    fn random<T: Number>(
        rng: &mut Rng,
        kind: Kind,
        value: impl Fn(&mut Rng, usize) -> f64,
    ) -> Self {
        let (rows, columns) = match kind {
            Kind::Small => (rng.usize(..40), rng.usize(..40)),
            Kind::Even => (scaled(260, 17_000), 800),
            Kind::Skewed => (scaled(150, 1_500), 2_000),
            Kind::Wide => (scaled(9, 200), 12_500),
            Kind::Scattered => (scaled(6, 60), 60_000),
            Kind::Narrow => (scaled(600, 60_000), 3),
        };
        let mut ragged = |side: usize| side + rng.usize(..=side / 16);
        let (shape, density) = ([ragged(rows), ragged(columns)], rng.f64().powi(2));
        let mut entries = Vec::new();
        for row in 0..shape[0] {
            let length = match kind {
                Kind::Small => (density * rng.usize(..=2 * shape[1]) as f64) as usize,
                Kind::Even => rng.usize(10..50),
                Kind::Skewed if row % 71 == 5 => shape[1],
                Kind::Skewed if row % 71 < 12 => rng.usize(20..330),
                Kind::Skewed => (row / 40 % 2) * rng.usize(..4),
                Kind::Wide => pick(rng, &[300, 400, 2_500]),
                Kind::Scattered => rng.usize(..9),
                Kind::Narrow => rng.usize(..30),
            };
            // Some rows crowd into the first columns.
            let power = pick(rng, &[1, 1, 4]);
            let mut columns: Vec<_> = match length >= shape[1] {
                true => (0..shape[1]).collect(),
                false => (0..length)
                    .map(|_| (rng.f64().powi(power) * shape[1] as f64) as usize)
                    .collect(),
            };
            columns.sort_unstable();
            columns.dedup();
            let entry = |column| ([row, column], T::narrow(value(rng, column)).widen());
            entries.extend(columns.into_iter().map(entry));
        }
        Self { shape, entries }
    }

    /// Sorts the entries, and sums repeats.
    fn summing(shape: [usize; 2], entries: impl IntoIterator<Item = ([usize; 2], f64)>) -> Self {
        let mut sums = BTreeMap::new();
        for (place, value) in entries {
            *sums.entry(place).or_insert(0.0) += value;
        }
        let entries = sums.into_iter().collect();
        Self { shape, entries }
    }

    fn dense(&self) -> Vec<f64> {
        let mut dense = vec![0.0; self.shape[0] * self.shape[1]];
        for &([row, column], value) in &self.entries {
            dense[row * self.shape[1] + column] = value;
        }
        dense
    }

    fn offsets(&self) -> Vec<i64> {
        let offset = |row| self.entries.partition_point(|(place, _)| place[0] < row) as i64;
        (0..=self.shape[0]).map(offset).collect()
    }

    /// Each entry's position along `axis`.
    fn positions(&self, axis: usize) -> Vec<i32> {
        self.entries
            .iter()
            .map(|(place, _)| place[axis] as i32)
            .collect()
    }

    fn values<T: Number>(&self) -> Vec<T> {
        self.entries
            .iter()
            .map(|&(_, value)| T::narrow(value))
            .collect()
    }

    /// The entries need only be in the order of their rows.
    fn upload<T: Real + Number>(&self, device: &Device) -> Result<CsrMatrix<T>> {
        Ok(CsrMatrix::from_parts(
            self.shape,
            device.upload_slice(&self.offsets())?,
            device.upload_slice(&self.positions(1))?,
            device.upload_slice(&self.values())?,
        )?)
    }

    fn check<T: Real + Number>(&self, got: &CsrMatrix<T>) -> Result<()> {
        ensure!(got.shape() == self.shape, "the shape is {:?}", got.shape());
        ensure!(
            got.offsets().to_vec()? == self.offsets(),
            "the offsets differ"
        );
        ensure!(
            got.indices().to_vec()? == self.positions(1),
            "the indices differ"
        );
        let wanted = |entry: usize| (T::narrow(self.entries[entry].1).widen(), 0.0);
        compare(&[self.entries.len()], &values(got.values())?, &wanted)
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} with {} entries", self.shape, self.entries.len())
    }
}
