//! Arrays that share another's memory, and reading and writing parts of one.

use warpkit::Mask;
use warpkit::ndarray::SliceInfoElem;

use super::array::Array;
use super::sides::{Sides, mismatch, natural, naturals, too_many};
use super::typed::{Owned, Type, each, map};
use super::{MAX_RANK, Result};
use crate::status::{Failure, Status};

pub fn reshape(array: &Array, sides: Sides) -> Result<Array> {
    if sides == array.sides {
        return Ok(array.clone());
    }
    if sides.count() != array.sides.count() {
        let reason = format!("can't reshape {} array to {sides} array", array.sides);
        return Err(Failure(Status::SizeMismatch, reason));
    }
    let reshaped = Array::viewing(&array.stored()?, sides)?;
    Ok(reshaped.nonnegative_if(array.is_nonnegative.get()))
}

pub fn permute(array: &Array, parameters: &[f64]) -> Result<Array> {
    let (axes, rank) = (naturals(parameters).unwrap_or_default(), parameters.len());
    if rank > MAX_RANK {
        return Err(too_many());
    }
    if rank < array.sides.rank() || !(0..rank).all(|axis| axes.contains(&axis)) {
        return Err(Failure::invalid("the order must name each dimension once"));
    }
    if array.sides.count() == 1 {
        return Ok(array.clone());
    }
    let sides: Vec<_> = axes.iter().map(|&axis| array.sides.side(axis)).collect();
    let order: Vec<_> = axes.iter().rev().map(|axis| rank - 1 - axis).collect();
    let stored = (array.stored()?).reshaped(&array.sides.shape_with_rank(rank))?;
    let view = map!(&stored.view, |it| it.permuted_axes(&order)?);
    let permuted = Array::viewing(&stored.with_view(view), Sides::new(&sides)?)?;
    Ok(permuted.nonnegative_if(array.is_nonnegative.get()))
}

/// The part of an array that a range for each axis selects.
pub struct Part {
    /// The array's row-major shape, with an axis for each range.
    shape: Vec<usize>,
    slices: Vec<SliceInfoElem>,
    sides: Sides,
}

impl Part {
    pub fn new(whole: &Sides, numbers: &[f64]) -> Result<Self> {
        let (ranges @ [_, ..], []) = numbers.as_chunks::<3>() else {
            return Err(Failure::invalid("each range must be three numbers"));
        };
        if ranges.len() > MAX_RANK {
            return Err(too_many());
        }
        let shape = whole.shape_with_rank(ranges.len());
        let (mut slices, mut counts) = (Vec::new(), Vec::new());
        for (&[first, count, step], &side) in ranges.iter().zip(shape.iter().rev()) {
            let (first, count) = (natural(first)?, natural(count)?);
            let distance = natural(step.abs())?;
            if distance == 0 {
                return Err(Failure::invalid("a step is 0"));
            }
            let span = count.saturating_sub(1).saturating_mul(distance);
            let low = first.checked_sub(if step < 0.0 { span } else { 0 });
            let (start, end) = match low {
                _ if count == 0 => (0, 0),
                Some(low) if low.saturating_add(span) < side => (low, low + span + 1),
                _ => {
                    let reason = format!("a range is out of bounds for a side of {side}");
                    return Err(Failure::invalid(reason));
                }
            };
            counts.push(count);
            slices.push(SliceInfoElem::Slice {
                start: start as isize,
                end: Some(end as isize),
                step: if count > 1 { step as isize } else { 1 },
            });
        }
        slices.reverse();
        let sides = Sides::new(&counts)?;
        Ok(Self {
            shape,
            slices,
            sides,
        })
    }

    pub fn read(self, array: &Array) -> Result<Array> {
        let stored = array.stored()?.reshaped(&self.shape)?;
        let view = map!(&stored.view, |it| it.slice(&self.slices)?);
        let part = Array::viewing(&stored.with_view(view), self.sides)?;
        Ok(part.nonnegative_if(array.is_nonnegative.get()))
    }

    /// `value` with sides that stretch to this part's, by Octave's rules for an assignment.
    pub fn fit(&self, value: &Array) -> Result<Array> {
        let count = value.sides.count();
        if count == 1 {
            return Ok(value.clone());
        }
        let has_any_sides = self.slices.len() == 1 || count == 0;
        let fits = match has_any_sides {
            true => count == self.sides.count(),
            false => value.sides.squeezed().eq(self.sides.squeezed()),
        };
        match fits {
            true => reshape(value, self.sides.clone()),
            false => Err(mismatch(&self.sides, &value.sides)),
        }
    }

    /// Writes a value that [fits](Self::fit) to this part of `target`, or of a copy that takes its
    /// place if it is shared.
    pub fn write(&self, target: &mut Array, value: &Array) -> Result<()> {
        let value = value.in_passing()?;
        if target.exclusive().is_none() {
            *target = Array::viewing(&target.copied()?, target.sides.clone())?;
        }
        let elements: &mut Owned = target.exclusive().expect("a new copy is not shared");
        each!(elements, |it| {
            let mut whole = it.reshape_mut(&self.shape)?;
            value
                .cast()
                .eval_into(&mut *whole.slice_mut(&self.slices)?)?;
        });
        Ok(())
    }
}

/// A column of the elements where `mask` is true.
pub fn extract(array: &Array, mask: &Array) -> Result<Array> {
    if mask.element_type != Type::Bool {
        return Err(Failure::invalid("the mask must be logical"));
    }
    if mask.sides != array.sides {
        return Err(mismatch(&array.sides, &mask.sides));
    }
    let (values, mask) = (array.stored()?, mask.in_passing()?.cast::<Mask>());
    let elements = map!(&values.view, |it| it.extract(&mask)?);
    let sides = Sides::new(&[each!(&elements, |it| it.len())])?;
    Ok(Array::owning(elements, sides)?.nonnegative_if(array.is_nonnegative.get()))
}
