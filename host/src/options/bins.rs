//! The bins of a histogram.

use std::ops::RangeInclusive;

use crate::error::{Error, ErrorKind, Result};

/// The most bins. A kernel numbers them, and the values in none, with 32 bits.
const MAX_BINS: usize = 1 << 31;

/// The bins of a [`histogram`](crate::DeviceRef::histogram).
///
/// As in NumPy, a bin has the values from its lower edge up to but not including its upper one, and
/// the last has its upper edge too.
#[derive(Clone, Debug, PartialEq)]
pub struct Bins(pub(crate) Edges);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Edges {
    Equal { count: u32, low: f64, high: f64 },
    Given(Vec<f64>),
}

fn refuse<R>(op: &'static str, message: String) -> Result<R> {
    Err(Error::new(ErrorKind::InvalidArgument, op, message))
}

impl Bins {
    /// `count` bins of one width. A range of one number is widened by a half on each side.
    ///
    /// As in NumPy, values of a float type are compared with the edges as rounded to that type.
    ///
    /// ```
    /// assert_eq!(warpkit::Bins::equal(2, 0.0..=3.0)?.edges(), [0.0, 1.5, 3.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If `count` is not from 1 to 2^31, or the range is backward or has no finite width.
    pub fn equal(count: usize, range: RangeInclusive<f64>) -> Result<Self> {
        let (op, (mut low, mut high)) = ("Bins::equal", range.into_inner());
        if !(1..=MAX_BINS).contains(&count) {
            return refuse(op, format!("there must be 1 to 2^31 bins, not {count}"));
        }
        if !(0.0..f64::INFINITY).contains(&(high - low)) {
            let message =
                format!("the range must ascend by a finite amount, but is {low} to {high}");
            return refuse(op, message);
        }
        if low == high {
            (low, high) = (low - 0.5, high + 0.5);
        }
        let count = count as u32;
        Ok(Self(Edges::Equal { count, low, high }))
    }

    /// The bins between these edges, which may be infinite. Values are compared with them exactly.
    ///
    /// ```
    /// assert_eq!(warpkit::Bins::from_edges(&[0.0, 1.0, 10.0, f64::INFINITY])?.count(), 3);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If there are fewer than two, or one is NaN or less than the one before it.
    pub fn from_edges(edges: &[f64]) -> Result<Self> {
        let (op, count) = ("Bins::from_edges", edges.len());
        if !(2..=MAX_BINS + 1).contains(&count) {
            return refuse(
                op,
                format!("there must be 2 to 2^31 + 1 edges, not {count}"),
            );
        }
        match edges.windows(2).position(|pair| !pair.is_sorted()) {
            Some(at) => {
                let (edge, next) = (edges[at], edges[at + 1]);
                refuse(
                    op,
                    format!("edges must ascend, but edge {at} is {edge} and the next {next}"),
                )
            }
            None => Ok(Self(Edges::Given(edges.to_vec()))),
        }
    }

    /// The number of bins.
    pub fn count(&self) -> usize {
        match &self.0 {
            Edges::Equal { count, .. } => *count as usize,
            Edges::Given(edges) => edges.len() - 1,
        }
    }

    /// The edges, of which there is one more than of bins.
    pub fn edges(&self) -> Vec<f64> {
        match self.0 {
            Edges::Equal { count, low, high } => {
                let step = (high - low) / f64::from(count);
                let lower = (0..count).map(|bin| f64::from(bin) * step + low);
                lower.chain([high]).collect()
            }
            Edges::Given(ref edges) => edges.clone(),
        }
    }
}
