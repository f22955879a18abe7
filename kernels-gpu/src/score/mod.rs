//! Reducing each line, and then mapping its values by the result, as z-scores and softmax do.
//!
//! A [`Scoring`] says what is computed. Its skeletons read any expression, and hand the scores to
//! another that stores them. [`one_pass`] keeps a line on chip, and so reads it once. Lines that
//! are too long for that go through [`two_passes`].
//!
//! The plan guarantees what a [reduction](crate::reduce) asks.

pub mod one_pass;
mod part;
pub mod softmax;
pub mod two_passes;

use bytemuck::{Pod, Zeroable};
pub use part::{Fold, Part};
use warpkit_std::{Kernel, hint};

use crate::fusion::Settings;
use crate::number::Real;
use crate::reduce::team::Team;
use crate::reduce::{self, Reducer};

/// The bits of a skeleton's `variant`. The lowest is the [traversal's](crate::reduce::traversal).
pub mod variant {
    /// Scores are stored, and not each line's result.
    pub const SCORES: u32 = 2;
    /// The sink has results from an earlier call, which take the place of reducing.
    pub const FITTED: u32 = 4;
    /// In a second pass that reads along, each block merges its lines' states for itself. For a
    /// small array that is quicker than another kernel.
    pub const MERGES: u32 = 8;
    /// In one pass, lines are staged.
    pub const STAGED: u32 = 16;
    /// A staged line, and a lane's part of it, are whole vectors of 16 bytes.
    pub const VECTOR_LINES: u32 = 32;
    /// In one pass, a copy of the parameters' `lane_shift` is in the four bits from [`LANES_SHIFT`] on.
    pub const FIXED_LANES: u32 = 64;
    /// See [`FIXED_LANES`].
    pub const LANES_SHIFT: u32 = 8;
    /// In one pass, the bits from this one on are a number of vectors that every lane has.
    pub const LEAST_VECTORS_SHIFT: u32 = 12;
}

/// Whether the `variant` has `bit`. The hint keeps the compiler from copying all that lies between
/// two such tests.
#[inline]
fn has(settings: Settings, bit: u32) -> bool {
    hint::opaque(settings.variant) & bit != 0
}

/// A reducer whose result also maps the values that it came from.
pub trait Scoring: Reducer<Value: Real> {
    /// What maps one line's values. It is no larger than a state.
    type Scaler: Pod;
    /// A value that [`reduce_line`](Self::reduce_line) takes no account of.
    const PADDING: Self::Value;
    /// Whether [`score`](Self::score) computes in a wider type than the value's.
    const WIDENS: bool = false;

    /// The state of a line of `length` values, of which each of the team's lanes holds a part. All
    /// of them get the same bits. It leaves the values [prepared](Self::prepare).
    fn reduce_line(
        part: &mut Part<'_, Self::Value>,
        team: &mut Team,
        length: u32,
        sink: &Self::Sink,
    ) -> Self::State;

    /// The scaler of a whole line's state.
    fn scaler(state: Self::State, sink: &Self::Sink) -> Self::Scaler;

    /// The first step of scoring, if reducing a line that is on chip takes that step anyway.
    #[inline]
    fn prepare(_scaler: &Self::Scaler, value: Self::Value, _sink: &Self::Sink) -> Self::Value {
        value
    }

    /// The score of a prepared value.
    fn score(scaler: &Self::Scaler, value: Self::Value) -> Self::Value;

    /// The scaler of a result from an earlier call, if the sink can have those.
    ///
    /// # Safety
    /// It has one at `place`.
    #[inline]
    unsafe fn fitted(_sink: &Self::Sink, _place: i64) -> Self::Scaler {
        Zeroable::zeroed()
    }
}

/// A scoring's skeletons.
#[derive(Debug)]
pub struct Kernels<Sink: 'static> {
    /// The first of two passes.
    pub reducer: reduce::Kernels<Sink>,
    /// The second, where that is a kernel of its own.
    pub score: &'static Kernel<two_passes::Score<Sink>>,
    /// Both at once, for lines that fit on chip.
    pub one_pass: &'static Kernel<one_pass::Lines<Sink>>,
    /// The size of a value.
    pub value_bytes: u32,
    /// How many of the usual batches the first pass should take as one, through a span.
    pub batches: u32,
    /// The chunks that a thread should score with one scaler, to make up for the cost of that.
    pub chunks_per_scaler: u64,
}

/// Declares a module with the skeletons of some scorings.
///
/// A row has the scoring, the names of its four skeletons, and its
/// [`Kernels::batches`] and [`Kernels::chunks_per_scaler`].
macro_rules! scorings {
    ($(#[$module_doc:meta])* $module:ident: $file:literal, $sink:ty; $(
        $(#[$doc:meta])*
        $name:ident: $scoring:ty
            = [$reduce:ident, $merge:ident, $score:ident, $one_pass:ident], $batches:literal, $chunks:literal;
    )*) => {
        warpkit_std::module! {
            $(#[$module_doc])*
            pub static $module: $file, warpkit_std::Arch::Sm75;
            $(
                $reduce: $crate::reduce::Reduce<$sink> =
                    $crate::score::two_passes::reduce::<$scoring>,
                    $crate::reduce::bounds::<$scoring>(3);
                $merge: $crate::reduce::merge::Merge<$sink> =
                    $crate::reduce::merge::merge::<$scoring>,
                    $crate::reduce::bounds::<$scoring>(3);
                $score: $crate::score::two_passes::Score<$sink> =
                    $crate::score::two_passes::score::<$scoring>,
                    $crate::score::two_passes::SCORE_BOUNDS;
                $one_pass: $crate::score::one_pass::Lines<$sink> =
                    $crate::score::one_pass::lines::<$scoring>,
                    $crate::score::one_pass::BOUNDS;
            )*
        }
        $(
            $(#[$doc])*
            pub static $name: $crate::score::Kernels<$sink> = $crate::score::Kernels {
                reducer: $crate::reduce::Kernels {
                    reduce: &$reduce,
                    merge: &$merge,
                    state_bytes: size_of::<<$scoring as $crate::reduce::Reducer>::State>(),
                },
                score: &$score,
                one_pass: &$one_pass,
                value_bytes: size_of::<<$scoring as $crate::reduce::Reducer>::Value>() as u32,
                batches: $batches,
                chunks_per_scaler: $chunks,
            };
        )*
    };
}
pub(crate) use scorings;
