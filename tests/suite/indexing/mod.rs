//! Masks, indices and labels.

mod masks;
