//! Work whose places are data: keeping the elements that a mask picks.

pub mod masks;

use warpkit_std::{Arch, Bounds};

use crate::fusion::THREADS;

const BOUNDS: Bounds = Bounds::threads(THREADS);

warpkit_std::module! {
    /// The skeletons of masks and indices.
    pub static MODULE: "index", Arch::Sm75;
    MARK: masks::Marks = masks::mark, BOUNDS;
    COMPACT: masks::Compact = masks::compact, BOUNDS;
}
