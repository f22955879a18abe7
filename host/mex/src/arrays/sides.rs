//! Column-major shapes, and the numbers that describe parts of them.

use std::fmt;

use super::{MAX_RANK, Result};
use crate::status::{Failure, Status};

/// The length of each axis, from the fastest, without the sides of 1 at the end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sides(Vec<usize>);

pub fn too_many() -> Failure {
    Failure::invalid(format!("an array has at most {MAX_RANK} dimensions"))
}

/// The error for arrays whose sides do not fit together.
pub fn mismatch(first: &Sides, second: &Sides) -> Failure {
    let reason = format!("nonconformant arguments (op1 is {first}, op2 is {second})");
    Failure(Status::SizeMismatch, reason)
}

/// A parameter that counts something.
pub fn natural(number: f64) -> Result<usize> {
    match number >= 0.0 && number.fract() == 0.0 {
        true => Ok(number as usize),
        false => Err(Failure::invalid(format!(
            "{number} is not a whole number from 0 up"
        ))),
    }
}

pub fn naturals(numbers: &[f64]) -> Result<Vec<usize>> {
    numbers.iter().copied().map(natural).collect()
}

impl Sides {
    /// Any product of the sides, even in bytes, fits an `isize`.
    pub fn new(sides: &[usize]) -> Result<Self> {
        let last = sides.iter().rposition(|&side| side != 1);
        let sides = Self(sides[..last.map_or(0, |axis| axis + 1)].to_vec());
        if sides.rank() > MAX_RANK {
            return Err(too_many());
        }
        let bytes = (sides.0.iter()).try_fold(size_of::<f64>(), |bytes, &side| {
            bytes.checked_mul(side.max(1))
        });
        if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
            let reason = format!("a {sides} array is larger than any memory");
            return Err(Failure(Status::OutOfMemory, reason));
        }
        Ok(sides)
    }

    pub fn rank(&self) -> usize {
        self.0.len()
    }

    pub fn side(&self, axis: usize) -> usize {
        self.0.get(axis).copied().unwrap_or(1)
    }

    pub fn count(&self) -> usize {
        self.0.iter().product()
    }

    /// The row-major shape of the same memory.
    pub fn shape(&self) -> Vec<usize> {
        self.shape_with_rank(self.rank())
    }

    /// That shape with exactly `rank` axes. The slowest takes in any that are left over.
    pub fn shape_with_rank(&self, rank: usize) -> Vec<usize> {
        let side = |axis| match axis + 1 == rank {
            true => self.0.iter().skip(axis).product(),
            false => self.side(axis),
        };
        (0..rank).rev().map(side).collect()
    }

    /// These sides, with 1 for `axis`.
    pub fn reduced(&self, axis: usize) -> Result<Self> {
        let side = |own| if own == axis { 1 } else { self.side(own) };
        Self::new(&(0..self.rank()).map(side).collect::<Vec<_>>())
    }

    pub fn broadcast(&self, other: &Self) -> Result<Self> {
        let side = |axis| match (self.side(axis), other.side(axis)) {
            (1, side) | (side, 1) => Ok(side),
            (side, same) if side == same => Ok(side),
            _ => Err(mismatch(self, other)),
        };
        let sides = (0..self.rank().max(other.rank())).map(side);
        Self::new(&sides.collect::<Result<Vec<_>>>()?)
    }

    /// The sides that are not 1.
    pub fn squeezed(&self) -> impl Iterator<Item = usize> {
        self.0.iter().copied().filter(|&side| side != 1)
    }
}

impl fmt::Display for Sides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.side(0))?;
        (1..self.rank().max(2)).try_for_each(|axis| write!(f, "x{}", self.side(axis)))
    }
}
