//! The checks of what users hand over. Those of data wait for the device.

use ndarray::s;

use super::pattern::neighbours;
use crate::array::DeviceRef;
use crate::element::{Element, Mask};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::Expr;
use crate::options::Side;

pub(super) fn refuse<R>(message: String) -> Result<R> {
    Err(Error::unnamed(ErrorKind::Shape, message))
}

/// Checks that indices of `i32` reach every row and column.
pub(super) fn sides(shape: [usize; 2]) -> Result<()> {
    let limit = i32::MAX;
    if shape.iter().all(|&side| side <= limit as usize) {
        return Ok(());
    }
    refuse(format!(
        "a sparse matrix has at most {limit} rows and columns, but the shape is {shape:?}"
    ))
}

/// Checks that `array` is one axis of `length`. `rule` says where that comes from.
pub(super) fn length<T: Element>(
    name: &str,
    array: &DeviceRef<T>,
    length: usize,
    rule: &str,
) -> Result<()> {
    match array.shape() {
        own if own == [length] => Ok(()),
        own => refuse(format!(
            "the {name} have shape {own:?}, but must have [{length}]: {rule}"
        )),
    }
}

/// Checks that the values, which others are held against, have one axis.
pub(super) fn line<T: Element>(name: &str, array: &DeviceRef<T>) -> Result<()> {
    length(name, array, array.len(), "one axis")
}

fn first_true(mask: &Expr<'_, Mask>) -> Result<Option<usize>> {
    match mask.count()?.item()? {
        0 => Ok(None),
        _ => Ok(Some(mask.argmax()?.item()? as usize)),
    }
}

/// Checks that `offsets`, which are one axis and not empty, rise from 0 to `entries`.
pub(super) fn offsets(offsets: &DeviceRef<i64>, entries: usize) -> Result<()> {
    let at = |place: usize| offsets.slice(s![place])?.item();
    let ([starts, ends], first) = (neighbours(offsets)?, at(0)?);
    if first != 0 {
        return refuse(format!("the first offset is {first}, but must be 0"));
    }
    if let Some(row) = first_true(&ends.lazy().lt(&starts))? {
        let (start, end) = (at(row)?, at(row + 1)?);
        return refuse(format!(
            "the offsets fall from {start} to {end} in row {row}"
        ));
    }
    match at(starts.len())? {
        last if last == entries as i64 => Ok(()),
        last => refuse(format!(
            "the last offset is {last}, but there are {entries} entries"
        )),
    }
}

/// Checks that `indices` are among the `side` rows or columns, as `name` says. Valid `offsets` let
/// the error name the row.
pub(super) fn indices(
    name: &str,
    indices: &DeviceRef<i32>,
    side: usize,
    offsets: Option<&DeviceRef<i64>>,
) -> Result<()> {
    let is_outside = indices.lazy().lt(0) | indices.lazy().ge(side as i32);
    let Some(entry) = first_true(&is_outside)? else {
        return Ok(());
    };
    let (index, mut place) = (indices.slice(s![entry])?.item()?, format!("entry {entry}"));
    if let Some(offsets) = offsets {
        let row = offsets.searchsorted(entry as i64, Side::Right)?.item()? - 1;
        place += &format!(", in row {row},");
    }
    refuse(format!(
        "{name} index {index} at {place} is out of range for {side} {name}s"
    ))
}
