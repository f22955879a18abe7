//! Running sums, products and extremes.

mod cases;
mod properties;
