//! Reductions of an expression, over everything or along some axes.
//!
//! The values that give one result are a *group*. The first dimension runs through a group, and the
//! second numbers the groups. Each thread adds its batches to the state of a [`Reducer`], and warps
//! and blocks merge those in a fixed order, so the same call gives the same bits. When several
//! blocks share a group, a second kernel merges their states.
//!
//! [`traversal`] says which thread reads what, and serves every reducer, those of statistics too.
//! The plan guarantees what [`fusion`](crate::fusion) asks, and room for every state and result.

mod integer;
mod largest;
pub mod merge;
pub(crate) mod product;
mod result;
pub(crate) mod sum;
pub mod team;
pub mod traversal;

use bytemuck::Pod;
pub use result::Output;
use warpkit_std::paste::Word;
use warpkit_std::{Arch, Bounds, GlobalPtr, Kernel};

use crate::fusion::{Batch, Expression, MAX_BATCH, THREADS};
use merge::Merge;
use team::Team;
use traversal::{Share, Sharing};

/// Some values of a group.
#[derive(Clone, Copy, Debug)]
pub struct Values<T> {
    /// The values, and then ones that mean nothing.
    pub values: [T; MAX_BATCH],
    /// How many there are: at least one.
    pub count: u32,
    first: u64,
    spacing: u32,
    width_shift: u32,
}

impl<T: Word> Values<T> {
    /// What a hole has just computed for `batch`.
    #[inline]
    fn of(expression: &mut Expression, batch: Batch) -> Self {
        let width_shift = expression.settings.width_shift;
        Self {
            values: core::array::from_fn(|i| expression.result(i)),
            count: batch.vectors << width_shift,
            first: batch.positions[0],
            spacing: batch.spacing,
            width_shift,
        }
    }

    /// The values, and then `padding`.
    #[inline]
    pub fn padded(&self, padding: T) -> [T; MAX_BATCH] {
        core::array::from_fn(|i| match (i as u32) < self.count {
            true => self.values[i],
            false => padding,
        })
    }

    /// Where value `i` is in its group.
    #[inline]
    pub fn position(&self, i: u32) -> u64 {
        let (vector, element) = (i >> self.width_shift, i & ((1 << self.width_shift) - 1));
        self.first + u64::from(vector * self.spacing + element)
    }
}

/// Combines a batch's values in pairs, which is both shorter and more accurate than a chain.
#[inline]
pub(crate) fn pairwise<T: Copy, const N: usize>(
    mut values: [T; N],
    combine: impl Fn(T, T) -> T,
) -> T {
    const { assert!(N.is_power_of_two()) };
    for level in 0..N.ilog2() {
        for i in 0..N / 2 {
            if i < N >> (level + 1) {
                values[i] = combine(values[2 * i], values[2 * i + 1]);
            }
        }
    }
    values[0]
}

/// A way to reduce a group to a result.
pub trait Reducer {
    /// What the expression gives.
    type Value: Word;
    /// What is known of some of a group's values.
    type State: Pod;
    /// Where results go, and the options that they depend on.
    type Sink: Copy;

    /// The state of no values.
    fn start() -> Self::State;
    /// Takes in more values.
    fn add(state: &mut Self::State, values: &Values<Self::Value>, sink: &Self::Sink);
    /// Takes in the values that the expression has just given for `batch`.
    #[inline]
    fn add_batch(
        state: &mut Self::State,
        expression: &mut Expression,
        batch: Batch,
        sink: &Self::Sink,
    ) {
        Self::add(state, &Values::of(expression, batch), sink);
    }
    /// The state of the values of both.
    fn merge(first: Self::State, second: Self::State) -> Self::State;
    /// The state of the values of all the team's lanes, in its first. They all call this.
    #[inline]
    fn merge_team(state: Self::State, team: &mut Team) -> Self::State {
        team.reduce(state, Self::merge)
    }
    /// Writes a group's result.
    ///
    /// # Safety
    /// The sink has room for a result at `place`, which no other thread uses.
    unsafe fn finish(state: Self::State, sink: &Self::Sink, place: i64);
}

/// The parameters of a reduction.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reduce<Sink> {
    /// Which thread reads what.
    pub sharing: Sharing,
    /// With several splits, where their states go: those of each result's place in turn.
    pub states: GlobalPtr<()>,
    /// Otherwise, where the results go.
    pub sink: Sink,
}

/// Reduces this block's part of its groups, and writes the states or the results. Gives the state,
/// which is the whole block's in a group's first lane, its leader.
///
/// # Safety
/// The whole block calls this, and the [plan's guarantee](self) holds.
#[inline]
pub(crate) unsafe fn reduce_in_block<R: Reducer>(
    p: &Reduce<R::Sink>,
    expression: &mut Expression,
) -> R::State {
    // SAFETY: the caller ensures that the whole block is here, under the plan's guarantee.
    let state = unsafe { traversal::reduce::<R>(&p.sharing, expression, &p.sink) };
    let share = Share::new(&p.sharing, expression.settings);
    if share.is_live && share.is_first_lane() {
        // SAFETY: a leader's group exists and has no other leader in this split, and the plan has
        // made room for each place.
        unsafe {
            let place = share.place(expression);
            match i64::from(p.sharing.splits) {
                1 => R::finish(state, &p.sink, place),
                splits => {
                    let index = place * splits + i64::from(share.split);
                    p.states.cast().offset(index).write(state);
                }
            }
        }
    }
    state
}

/// # Safety
/// The [plan's guarantee](self) holds.
#[inline]
unsafe fn reduce<R: Reducer>(p: &Reduce<R::Sink>) {
    // SAFETY: this is the skeleton's first step, and every thread takes it.
    unsafe { reduce_in_block::<R>(p, &mut Expression::of_kernel()) };
}

/// A reducer's two skeletons.
#[derive(Debug)]
pub struct Kernels<Sink: 'static> {
    /// Reads the values.
    pub reduce: &'static Kernel<Reduce<Sink>>,
    /// Merges the states of several splits. It has no holes.
    pub merge: &'static Kernel<Merge<Sink>>,
    /// The size of a state.
    pub state_bytes: usize,
}

/// The bounds of a reducer's kernels, which have a slot of shared memory for each thread's state.
/// Teams use the same memory.
pub(crate) const fn bounds<R: Reducer>(resident_blocks: u32) -> Bounds {
    const { assert!(THREADS as usize * size_of::<R::State>() >= team::TEAM_BYTES as usize) };
    Bounds::threads(THREADS)
        .min_blocks(resident_blocks)
        .shared_bytes(THREADS * size_of::<R::State>() as u32)
}

macro_rules! reducers {
    ($($(#[$doc:meta])* $name:ident: $reducer:ty = $reduce:ident, $merge:ident, $resident:literal;)*) => {
        warpkit_std::module! {
            /// The skeletons that reduce.
            pub static MODULE: "reduce", Arch::Sm75;
            $(
                $reduce: Reduce<Output> = reduce::<$reducer>, bounds::<$reducer>($resident);
                $merge: Merge<Output> = merge::merge::<$reducer>, bounds::<$reducer>($resident);
            )*
        }
        $(
            $(#[$doc])*
            pub static $name: Kernels<Output> = Kernels {
                reduce: &$reduce,
                merge: &$merge,
                state_bytes: size_of::<<$reducer as Reducer>::State>(),
            };
        )*
    };
}

// Each row ends with the blocks that a multiprocessor has the registers for.
reducers! {
    /// The sum of `f64`, over the output's divisor.
    SUM: sum::Sum = REDUCE_SUM, MERGE_SUM, 4;
    /// The mean of the `f64` that are not NaN.
    MEAN_OF_NUMBERS: sum::MeanOfNumbers = REDUCE_MEAN_OF_NUMBERS, MERGE_MEAN_OF_NUMBERS, 3;
    /// The root of the sum of the squares of `f64`.
    NORM: sum::Norm = REDUCE_NORM, MERGE_NORM, 3;
    /// The product of `f64`.
    PRODUCT: product::Product = REDUCE_PRODUCT, MERGE_PRODUCT, 2;
    /// The sum of `i64`, which wraps.
    INTEGER_SUM: integer::Wrapping<false> = REDUCE_INTEGER_SUM, MERGE_INTEGER_SUM, 4;
    /// The product of `i64`, which wraps.
    INTEGER_PRODUCT: integer::Wrapping<true> = REDUCE_INTEGER_PRODUCT, MERGE_INTEGER_PRODUCT, 4;
    /// The first of the largest 32-bit keys.
    LARGEST_32: largest::Largest<u32> = REDUCE_LARGEST_32, MERGE_LARGEST_32, 4;
    /// The first of the largest 64-bit keys.
    LARGEST_64: largest::Largest<u64> = REDUCE_LARGEST_64, MERGE_LARGEST_64, 4;
}
