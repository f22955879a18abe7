//! How a histogram finds a value's bin, and where a block keeps its counts.

use warpkit_kernels::histogram::{BYTE_ROWS, CACHE_BYTES};
use warpkit_kernels::reduce::traversal::Sharing;
use warpkit_std::warp::WARP_SIZE;

use crate::info::DeviceInfo;

/// The most shared memory that a table spends on more columns: that of bytes, with all of them.
const TABLE_BYTES: u64 = (BYTE_ROWS as u64 + 1) * WARP_SIZE as u64 * 4;
/// The values of a group for each of its words in the table, which make up for clearing and
/// flushing that.
const VALUES_PER_WORD: u64 = 4;

/// Where a block counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Counters {
    /// A group's columns in the table, or 0 for a cache.
    pub copies: u32,
    pub shared_bytes: u32,
}

impl Counters {
    pub const CACHE: Self = Self {
        copies: 0,
        shared_bytes: CACHE_BYTES,
    };

    /// A table with `rows`, and one for values in none, if two blocks have the room.
    pub fn table(device: &DeviceInfo, sharing: &Sharing, rows: u32) -> Option<Self> {
        let words = u64::from(rows) + 1;
        let bytes = words * u64::from(sharing.groups_per_block.get()) * 4;
        if bytes > TABLE_BYTES.max(u64::from(device.shared_bytes_per_block()) / 2) {
            return None;
        }
        let most = (TABLE_BYTES / bytes).min(sharing.length / (words * VALUES_PER_WORD));
        let copies = 1
            << (most as u32)
                .clamp(1, sharing.lanes.get().min(WARP_SIZE))
                .ilog2();
        Some(Self {
            copies,
            shared_bytes: bytes as u32 * copies,
        })
    }
}

/// The fields of the kernel's `Search` that have these names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Guess {
    pub guess: [f64; 2],
    pub first_step: u32,
}

/// How finely a type rounds: by at most `share` of a magnitude, or by `tiniest`.
#[derive(Clone, Copy)]
pub(crate) struct Rounding {
    pub share: f64,
    pub tiniest: f64,
}

impl Guess {
    /// A binary search of all the bins.
    pub fn none(bins: u32) -> Self {
        Self {
            guess: [0.0; 2],
            first_step: (bins.next_power_of_two() / 2).max(1),
        }
    }

    /// For equal bins from `low` to `high`, whose edges have been rounded as `edges` says. The
    /// kernel measures from `least`, and rounds by `share`.
    pub fn equal(
        bins: u32,
        [low, high]: [f64; 2],
        edges: Rounding,
        least: f64,
        share: f64,
    ) -> Self {
        let (count, magnitude) = (f64::from(bins), low.abs().max(high.abs()));
        let slope = count / (high - low);
        // Both are in bins.
        let start = (least - low) * slope;
        let moved = ((edges.share + 4.0 * f64::EPSILON) * magnitude + edges.tiniest) * slope;
        let error = moved + 8.0 * share * (count + start.abs() + moved);
        // The kernel may compute in `f32`.
        let is_in_range = [slope, 2.0 * magnitude]
            .iter()
            .all(|&x| (x as f32).is_normal());
        if !(is_in_range && 2.0 * error + 2.0 < count) {
            return Self::none(bins);
        }
        Self {
            guess: [slope, start - error],
            first_step: ((2.0 * error) as u32 + 2).next_power_of_two() / 2,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_needs_more_steps_only_where_rounding_blurs_the_edges() {
        let share = f64::from(f32::EPSILON) / 2.0;
        let rounding = Rounding {
            share,
            tiniest: 0.0,
        };
        let steps = |bins, low, high| Guess::equal(bins, [low, high], rounding, low, share);
        assert_eq!(steps(256, -4.0, 4.0).first_step, 1);
        assert_eq!(steps(1 << 22, 0.0, 1.0).first_step, 4);
        assert_eq!(steps(1_000, 1e7, 1e7 + 1.0), Guess::none(1_000));
        assert_eq!(steps(1_000, -3e38, 3e38), Guess::none(1_000));
    }
}
