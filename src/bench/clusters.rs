//! Points that lie in clusters, as cells do. They are made on the device.

use anyhow::Result;
use ndarray::Axis;
use warpkit::{Device, DeviceArray, Float};

use crate::number::Number;

const CLUSTERS: usize = 30;
/// The spread of the centres along an axis, over that of one cluster.
const SEPARATION: f64 = 3.0;
const CENTRES_SEED: u64 = u64::MAX;

/// A row for each of `count` points, whose clusters are in random order. Along axis `j`, counted
/// from 1, a cluster's variance is `1 / j`. Every `seed` draws from the same clusters.
pub fn clustered<T: Float + Number>(
    device: &Device,
    [count, dimensions]: [usize; 2],
    seed: u64,
) -> Result<DeviceArray<T>> {
    let spreads = (1..=dimensions).map(|axis| T::narrow((axis as f64).sqrt().recip()));
    let spreads = device.upload_slice(&spreads.collect::<Vec<_>>())?;
    let centres = device.random_normal::<T>(&[CLUSTERS, dimensions], CENTRES_SEED)?;
    let draws = device.random_uniform::<f64>(&[count], seed)?;
    let labels = draws.map(|draw| (draw * CLUSTERS as f64).cast::<i32>())?;
    let own_centres = centres.select(Axis(0), &labels)?;
    let mut points = device.random_normal::<T>(&[count, dimensions], seed)?;
    points.map_in_place(|noise| (noise + own_centres.lazy() * T::narrow(SEPARATION)) * &spreads)?;
    Ok(points)
}
