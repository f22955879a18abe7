//! Arrays, views, streams, memory and transfers.

mod c_arrays;
mod c_interface;
mod host_to_host;
mod memory;
mod neighbour;
mod recordings;
mod streams;
mod threads;
mod transfers;
mod views;

use anyhow::Result;
use fastrand::Rng;
use ndarray::{ArrayD, Axis, Slice};
use warpkit::Device;

use crate::support::{device, pick};

/// A device with a pool of its own, for tests that count memory.
fn own_device() -> Result<Device> {
    // Opening the shared one first keeps the GPU's context from being made again for each test.
    device();
    Ok(Device::auto()?)
}

/// An array of this shape whose axes are stored in any order, with any steps and directions.
fn scattered<T: Clone>(rng: &mut Rng, shape: &[usize], filler: T) -> ArrayD<T> {
    let mut order: Vec<_> = (0..shape.len()).collect();
    if rng.bool() {
        rng.shuffle(&mut order);
    }
    let choices: &[isize] = if rng.bool() { &[1] } else { &[1, 1, -1, 2, -2] };
    let steps: Vec<_> = shape.iter().map(|_| pick(rng, choices)).collect();
    let mut stored = vec![0; shape.len()];
    for (axis, &place) in order.iter().enumerate() {
        stored[place] = shape[axis] * steps[axis].unsigned_abs();
    }
    let mut array = ArrayD::from_elem(stored, filler).permuted_axes(order);
    for (axis, step) in steps.into_iter().enumerate() {
        array.slice_axis_inplace(Axis(axis), Slice::new(0, None, step));
    }
    array
}
