//! What the 32 threads of a warp do together.
//!
//! Every lane of the warp must come to the same call. If only some do, a GPU may hang, and the
//! simulator returns an error. Shuffles and votes do not order memory; [`sync_warp`] does.

use bytemuck::Pod;

use crate::block;

/// The threads in a warp.
pub const WARP_SIZE: u32 = 32;

/// The thread's place in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    on_target! {
        gpu: crate::nvvm::lane_id(),
        cpu: warpkit_sim::hooks::lane_id(),
    }
}

/// Waits for the whole warp. What each lane wrote before it, all can read after it.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn sync_warp() {
    on_target! {
        gpu: crate::nvvm::warp_barrier(crate::nvvm::FULL_WARP),
        cpu: warpkit_sim::hooks::sync_warp(),
    }
}

/// A mask with the bit of each lane whose `predicate` holds.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn warp_vote_ballot(predicate: bool) -> u32 {
    on_target! {
        gpu: crate::nvvm::ballot(crate::nvvm::FULL_WARP, predicate),
        cpu: warpkit_sim::hooks::warp_ballot(predicate),
    }
}

/// Whether `predicate` holds in any lane.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn warp_vote_any(predicate: bool) -> bool {
    warp_vote_ballot(predicate) != 0
}

/// Whether `predicate` holds in every lane.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn warp_vote_all(predicate: bool) -> bool {
    !warp_vote_any(!predicate)
}

/// A mask with the bit of each lane whose `value` has the same lowest byte as this lane's. In a
/// short warp, the bits of the lanes that do not exist mean nothing.
///
/// It takes a vote for each bit. The hardware's own match takes a turn for each different value.
#[doc(hidden)]
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn warp_match_byte(value: u32) -> u32 {
    on_target! {
        gpu: {
            // In this form the assembler sets all the predicates at once. It cannot tell that
            // `ones` is -1, so it leaves the inverting to the multiplier, which is idle.
            macro_rules! votes {
                ($($bit:literal $mask:literal),*) => { concat!($(
                    "and.b32 v", $bit, ",{1},", $mask, "; setp.ne.u32 p,v", $bit, ",0;",
                    "vote.sync.ballot.b32 v", $bit, ",p,-1;",
                    "@!p mad.lo.s32 v", $bit, ",v", $bit, ",{2},{2};",
                )*) };
            }
            let ones: u32 = pure_asm!(
                "{{.reg .b32 a,b; mov.b32 a,%lanemask_le; mov.b32 b,%lanemask_gt; or.b32 {},a,b;}}",
                reg32
            );
            let peers;
            effect_asm!(
                concat!(
                    "{{.reg .pred p; .reg .b32 v<8>;",
                    votes!(0 1, 1 2, 2 4, 3 8, 4 16, 5 32, 6 64, 7 128),
                    "lop3.b32 v0,v0,v1,v2,128; lop3.b32 v3,v3,v4,v5,128;",
                    "lop3.b32 v0,v0,v3,v6,128; and.b32 {0},v0,v7;}}",
                ),
                out(reg32) peers, in(reg32) value, in(reg32) ones
            );
            peers
        },
        cpu: warpkit_sim::hooks::warp_match(value as u8),
    }
}

/// Passes each 32-bit word of `value` through `shuffle`.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
fn by_words<T: Pod>(mut value: T, shuffle: impl Fn(u32) -> u32) -> T {
    let bytes = (&raw mut value).cast::<u8>();
    for index in 0..size_of::<T>().div_ceil(4) {
        let (start, mut word) = (index * 4, 0);
        let len = (size_of::<T>() - start).min(4);
        // SAFETY: `start..start + len` lies in `value`, and any bytes are a `T`.
        unsafe {
            bytes
                .add(start)
                .copy_to_nonoverlapping((&raw mut word).cast(), len);
            word = shuffle(word);
            bytes
                .add(start)
                .copy_from_nonoverlapping((&raw const word).cast(), len);
        }
    }
    value
}

/// The `value` of lane `source`: this lane's own if that is past 31, and garbage if the block's
/// last warp is too short to have it.
#[cfg(not(target_arch = "nvptx64"))]
#[inline]
#[track_caller]
fn from_lane<T: Pod>(mut value: T, source: u32) -> T {
    const MAX_BYTES: usize = 64;
    let source = if source < WARP_SIZE {
        source
    } else {
        lane_id()
    };
    for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(MAX_BYTES) {
        let mut buffer = [0; MAX_BYTES];
        buffer[..bytes.len()].copy_from_slice(bytes);
        let buffer = warpkit_sim::hooks::warp_shuffle(buffer, source).unwrap_or([0xFF; MAX_BYTES]);
        bytes.copy_from_slice(&buffer[..bytes.len()]);
    }
    value
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident($operand:ident): $intrinsic:ident, $clamp:literal, $source:expr;)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
        pub fn $name<T: Pod>(value: T, $operand: u32) -> T {
            on_target! {
                gpu: by_words(value, |word| {
                    crate::nvvm::$intrinsic(crate::nvvm::FULL_WARP, word, $operand, $clamp)
                }),
                cpu: from_lane(value, ($source)(lane_id(), $operand % WARP_SIZE)),
            }
        }
    )+};
}

shuffles! {
    /// The `value` of the lane whose number differs from this one's by the bits of `lane_mask`.
    warp_shuffle_xor(lane_mask): shuffle_xor, 31, core::ops::BitXor::bitxor;
    /// The `value` of the lane `delta` (below 32) higher, or this lane's own if that is past 31.
    warp_shuffle_down(delta): shuffle_down, 31, u32::wrapping_add;
    /// The `value` of the lane `delta` (below 32) lower, or this lane's own if there is none.
    warp_shuffle_up(delta): shuffle_up, 0, u32::wrapping_sub;
    /// The `value` of lane `source`, modulo 32.
    warp_shuffle_idx(source): shuffle_idx, 31, |_, source| source;
}

/// Combines the `value` of every lane, in a fixed order, and gives the result to all of them.
///
/// `combine` must be associative. The block's last warp may be short.
///
/// ```
/// fn warp_sum(x: f32) -> f32 {
///     warpkit_std::warp::warp_reduce(x, |a, b| a + b)
/// }
/// ```
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn warp_reduce<T: Pod>(value: T, combine: impl Fn(T, T) -> T) -> T {
    warp_shuffle_idx(reduce_to_first_lane(value, combine), 0)
}

/// As [`warp_reduce`], but only lane 0 gets the result.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub(crate) fn reduce_to_first_lane<T: Pod>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    let later_threads = block::num_threads() - block::thread_rank();
    for step in 0..WARP_SIZE.ilog2() {
        let distance = 1 << step;
        let other = warp_shuffle_down(value, distance);
        if lane_id().is_multiple_of(2 * distance) && distance < later_threads {
            value = combine(value, other);
        }
    }
    value
}

/// What a scan gives one thread. Its `exclusive` has the bits of the previous thread's `inclusive`,
/// and `total` those of the last thread's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scan<T> {
    /// The values of the threads before this one, combined; for the first thread, the identity.
    pub exclusive: T,
    /// The values of the threads up to and including this one, combined.
    pub inclusive: T,
    /// The values of all threads, combined.
    pub total: T,
}

/// Combines the `value` of each lane with those of the lanes before it, in a fixed order.
///
/// `combine` must be associative, and gets the earlier value first. `identity` is only the first
/// lane's `exclusive`, and is never combined. The block's last warp may be short.
///
/// ```
/// /// Where this lane's `count` items start, if the warp packs all of them.
/// fn first_slot(count: u32) -> u32 {
///     warpkit_std::warp::warp_scan(count, 0, |a, b| a + b).exclusive
/// }
/// ```
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn warp_scan<T: Pod>(value: T, identity: T, combine: impl Fn(T, T) -> T) -> Scan<T> {
    let inclusive = inclusive_scan(value, combine);
    let previous = warp_shuffle_up(inclusive, 1);
    Scan {
        exclusive: if lane_id() == 0 { identity } else { previous },
        inclusive,
        total: warp_shuffle_idx(inclusive, last_lane()),
    }
}

/// The Kogge-Stone scan: after each step a lane has combined twice as many values.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub(crate) fn inclusive_scan<T: Pod>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    for step in 0..WARP_SIZE.ilog2() {
        let distance = 1 << step;
        let earlier = warp_shuffle_up(value, distance);
        if lane_id() >= distance {
            value = combine(earlier, value);
        }
    }
    value
}

/// 31, unless this is the block's last warp and is short.
#[inline(always)]
pub(crate) fn last_lane() -> u32 {
    let first_thread = block::thread_rank() - lane_id();
    (block::num_threads() - first_thread).min(WARP_SIZE) - 1
}
