//! Exact nearest neighbours, with tensor cores to rule out nearly all points.
//!
//! 1. [`pack`] rounds the centred points and queries to `f16`.
//! 2. [`maxima`] gives each pair the *score* `q·p - |p|²/2`, which is higher for a nearer point, and
//!    keeps only a query's highest in each *group* of consecutive points.
//! 3. The host selects each query's `k`th highest maximum. At least `k` points are about that near.
//! 4. [`refine`] widens that by the [`margin`] of all rounding errors, and works out the true distance
//!    of every point in a group that is within it. These are about `k` groups, whatever the points' order.
//!
//! So the scores decide only how long a search takes. All kernels take points eight at a time, which
//! is an *octet*.

pub mod closest;
pub mod exact;
pub mod margin;
pub mod maxima;
pub mod pack;
pub mod refine;

use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Arch, GlobalPtr, thread};

/// The points in an octet.
pub const OCTET: u32 = 8;
/// The points that a warp multiplies at a time: an octet from each of four groups.
pub const UNIT: u32 = 4 * OCTET;
/// The dimensions in a *slice*, of which a lane has 16 bytes. Points are padded to whole slices.
pub const SLICE: u32 = 32;
/// The bytes in one slice of a unit.
pub const SLICE_BYTES: u32 = UNIT * SLICE * 2;
/// The dimensions that a lane reads at a time. The exact copy is padded to whole *quads*.
pub const QUAD: u32 = 4;

/// Points in `f16`, in the order in which lanes hold them for `mma.sync`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rounded {
    /// By unit, slice, tile and lane. Tile `j` has points `2j` and `2j + 1` of each of the unit's
    /// octets, so the accumulators of one lane are all of one group.
    pub values: GlobalPtr<u8>,
    /// `-|p|²/2` by unit, octet and point, or minus infinity for padding.
    pub biases: GlobalPtr<f32>,
}

/// This warp's number in its block. The shuffle shows the assembler that all lanes have the same, so
/// what follows from it takes none of their registers.
#[inline]
fn own_warp() -> u32 {
    warp::warp_shuffle_idx(thread::thread_idx_x() / WARP_SIZE, 0)
}

warpkit_std::module! {
    /// Nearest neighbours on any card.
    pub static MODULE: "neighbors", Arch::Sm75;
    PACK_F32: pack::Pack = pack::pack::<f32>, pack::BOUNDS;
    PACK_F64: pack::Pack = pack::pack::<f64>, pack::BOUNDS;
    REFINE_F32: exact::Refine = refine::refine::<f32>, refine::bounds(7);
    REFINE_F64: exact::Refine = refine::refine::<f64>, refine::bounds(5);
    CLOSEST_F32: exact::Refine = closest::closest::<f32>, closest::bounds(8);
    CLOSEST_F64: exact::Refine = closest::closest::<f64>, closest::bounds(5);
    MAXIMA: maxima::Maxima = maxima::maxima::<8>, maxima::bounds(2);
}

/// The deeper instruction that cards have from Ampere on.
pub mod ampere {
    use super::*;

    warpkit_std::module! {
        /// The scores of nearest neighbours.
        pub static MODULE: "neighbors_ampere", Arch::Sm80;
        MAXIMA: maxima::Maxima = maxima::maxima::<16>, maxima::bounds(3);
    }
}
