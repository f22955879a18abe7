//! A picture of the first two principal components.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use ndarray::{ArrayView1, ArrayView2};
use plotters::prelude::*;

const SIDE: u32 = 720;
/// Cells that fall in one square of this many pixels share a dot, which bounds the file's size.
const SQUARE: i32 = 3;
const BLUE: RGBColor = RGBColor(0, 90, 160);

/// An SVG with a dot for each row of `scores`, in the colour of its cluster if that is known.
/// A dot is darker the more cells it stands for.
pub fn svg(scores: ArrayView2<f32>, clusters: Option<&[i32]>) -> Result<String> {
    let (cells, zeros) = (scores.nrows(), ndarray::Array1::zeros(scores.nrows()));
    let x = scores.column(0);
    let (y, y_name) = match scores.ncols() {
        1 => (zeros.view(), "no second component"),
        _ => (scores.column(1), "PC 2"),
    };

    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, (SIDE, SIDE)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption(format!("{cells} cells"), ("sans-serif", 24))
        .margin(20)
        .x_label_area_size(45)
        .y_label_area_size(60)
        .build_cartesian_2d(extent(x), extent(y))?;
    chart
        .configure_mesh()
        .disable_mesh()
        .label_style(("sans-serif", 16))
        .x_desc("PC 1")
        .y_desc(y_name)
        .draw()?;

    // For each square, its first cell with that cell's pixel, and how many it has.
    let mut squares = BTreeMap::new();
    for cell in 0..cells {
        let pixel = chart.backend_coord(&(x[cell].into(), y[cell].into()));
        let square = (pixel.0 / SQUARE, pixel.1 / SQUARE);
        squares.entry(square).or_insert((cell, pixel, 0_usize)).2 += 1;
    }
    let fullest = squares.values().fold(2, |most, square| square.2.max(most));
    let radius = if cells < 5000 { 3 } else { 2 };
    for (cell, pixel, count) in squares.into_values() {
        let opacity = 0.45 + 0.55 * (count as f64).log(fullest as f64);
        let opacity = (100.0 * opacity).round() / 100.0;
        let colour = clusters.map_or(BLUE.mix(opacity), |of| hue(of[cell]).mix(opacity));
        page.draw(&Circle::new(pixel, radius, colour.filled()))?;
    }
    page.present()?;
    drop((chart, page));
    Ok(svg)
}

/// The range of the values, with a margin.
fn extent(values: ArrayView1<f32>) -> Range<f64> {
    let low = f64::from(values.fold(0.0, |low, &x| x.min(low)));
    let high = f64::from(values.fold(0.0, |high, &x| x.max(high)));
    let margin = if high > low { (high - low) / 25.0 } else { 1.0 };
    low - margin..high + margin
}

/// Steps of the golden ratio keep any number of hues apart.
fn hue(cluster: i32) -> HSLColor {
    HSLColor((0.6 + 0.618_034 * f64::from(cluster)).fract(), 0.8, 0.4)
}
