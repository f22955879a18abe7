//! Random inputs of any size, made in milliseconds, and spot checks of large results.

use anyhow::Result;
use fastrand::Rng;
use ndarray::s;
use warpkit::{Device, DeviceArray, DeviceRef};

use crate::number::{Number, normal};

/// A prime, so that no row, column or tile of an input repeats its neighbour.
pub const PERIOD: usize = 262_147;
/// The elements that one download of a spot check fetches.
const RUN: usize = 8;

/// An endless sequence that repeats a block of random values.
pub struct Pattern<T>(Vec<T>);

impl<T: Number> Pattern<T> {
    /// Rounds what `draw` gives.
    pub fn new(seed: u64, draw: fn(&mut Rng) -> f64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self((0..PERIOD).map(|_| T::narrow(draw(&mut rng))).collect())
    }

    /// Standard normal values; for an integer type, uniform bytes.
    pub fn normal(seed: u64) -> Self {
        if T::ROUNDING == 0.0 {
            Self::new(seed, |rng| rng.u8(..).into())
        } else {
            Self::new(seed, normal)
        }
    }

    pub fn at(&self, index: usize) -> f64 {
        self.0[index % PERIOD].widen()
    }

    /// The elements `start`, `start + stride` and so on.
    pub fn line(&self, start: usize, stride: usize) -> impl Iterator<Item = f64> + Clone {
        (0..).map(move |step| self.at(start + step * stride))
    }

    /// A row-major device array that holds the start of the sequence.
    pub fn tile(&self, device: &Device, shape: &[usize]) -> Result<DeviceArray<T>> {
        let mut array = device.zeros::<T>(shape)?;
        let len = array.len();
        let block = device.upload_slice(&self.0[..len.min(PERIOD)])?;
        let mut flat = array.reshape_mut(&[len])?;
        let (whole, rest) = (len / PERIOD, len % PERIOD);
        if whole > 0 {
            let mut blocks = flat.slice_mut(s![..len - rest])?;
            block.copy_into(&mut blocks.reshape_mut(&[whole, PERIOD])?)?;
        }
        let mut tail = flat.slice_mut(s![len - rest..])?;
        block.slice(s![..rest])?.copy_into(&mut tail)?;
        Ok(array)
    }
}

/// How often each of a line's first elements occurs among `count` of them. A weighted sum over
/// these equals the sum over the whole line, however long.
pub fn repeats(count: usize) -> impl Iterator<Item = f64> + Clone {
    (0..count.min(PERIOD)).map(move |step| (count - step).div_ceil(PERIOD) as f64)
}

/// An output that fails every check until it is written.
pub fn poisoned<T: Number>(device: &Device, shape: &[usize]) -> Result<DeviceArray<T>> {
    Ok(device.full(shape, T::narrow(f64::NAN))?)
}

/// About `count` elements of a contiguous array with their flat indices: its corners, the ends
/// of some rows, and random places.
pub fn spots<T: Number>(array: &DeviceRef<T>, count: usize) -> Result<Vec<(usize, f64)>> {
    let len = array.len();
    let width = array.shape().last().copied().unwrap_or(1);
    let mut rng = Rng::with_seed(1);
    let mut centres = vec![0, width, len - width, len];
    for run in centres.len()..count / RUN {
        let place = rng.usize(..len);
        centres.push(match run % 4 {
            0 => place - place % width,
            1 => len - 1 - place % width,
            _ => place,
        });
    }
    centres.sort_unstable();
    centres.dedup();
    let flat = array.reshape(&[len])?;
    let mut found = Vec::new();
    for centre in centres {
        let run = centre.saturating_sub(RUN / 2)..len.min(centre + RUN / 2);
        let values = flat.slice(s![run.clone()])?.to_vec()?;
        found.extend(run.zip(values.into_iter().map(T::widen)));
    }
    found.sort_unstable_by_key(|&(index, _)| index);
    found.dedup_by_key(|&mut (index, _)| index);
    Ok(found)
}
