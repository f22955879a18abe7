//! Masks, indices and labels.

mod heavy;
mod labels;
mod masks;
mod places;
