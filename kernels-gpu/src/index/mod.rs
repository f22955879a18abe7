//! Work whose places are data: masks, indices and labels.

pub mod labels;
pub mod masks;
pub mod places;

use warpkit_std::{Arch, Bounds};

use crate::fusion::THREADS;
use crate::fusion::map::Flat;

const BOUNDS: Bounds = Bounds::threads(THREADS);

warpkit_std::module! {
    /// The skeletons of masks, indices and labels.
    pub static MODULE: "index", Arch::Sm75;
    MARK: masks::Marks = masks::mark, BOUNDS;
    COMPACT: masks::Compact = masks::compact, BOUNDS;
    VISIT: Flat = places::visit, BOUNDS;
    SUM_PRIVATELY: labels::Private = labels::sum_privately, BOUNDS.min_blocks(3);
    SUM_RUNS: labels::Runs = labels::sum_runs, BOUNDS;
}
