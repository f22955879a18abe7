//! One access, packed into a word.

use crate::access::Access;
use crate::geometry::{Geometry, WARP};

const ACCESS_BITS: u32 = 3;
const SITE_BITS: u32 = 12;
const TIME_SHIFT: u32 = ACCESS_BITS + SITE_BITS;
const MIN_TIME_BITS: u32 = 12;
pub(super) const MAX_SITE: usize = (1 << SITE_BITS) - 1;

/// From the top: cluster, thread id, time, site, kind. Sites count from 1, so 0 is no access.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Record(u64);

impl Record {
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn access(self) -> Access {
        Access::ALL[(self.0 % (1 << ACCESS_BITS)) as usize]
    }

    pub fn site(self) -> usize {
        (self.0 >> ACCESS_BITS) as usize & MAX_SITE
    }
}

/// How one launch divides a record's bits: time gets those that the thread numbers leave.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    thread_shift: u32,
    cluster_shift: u32,
    pub max_time: u32,
}

impl Packing {
    /// `None` if the grid has too many threads to number.
    pub fn of(geometry: &Geometry) -> Option<Self> {
        let bits = |count: u64| count.max(2).next_power_of_two().ilog2();
        let cluster_shift = u64::BITS - bits(geometry.clusters());
        let thread_shift = cluster_shift.checked_sub(bits(geometry.ids() as u64))?;
        let time_bits = thread_shift.checked_sub(TIME_SHIFT)?.min(u32::BITS);
        let max_time = ((1u64 << time_bits) - 1) as u32;
        (time_bits >= MIN_TIME_BITS).then_some(Self {
            thread_shift,
            cluster_shift,
            max_time,
        })
    }

    #[inline]
    pub fn pack(
        self,
        cluster: u64,
        thread: usize,
        time: u32,
        site: usize,
        access: Access,
    ) -> Record {
        Record(
            cluster << self.cluster_shift
                | (thread as u64) << self.thread_shift
                | u64::from(time) << TIME_SHIFT
                | (site as u64) << ACCESS_BITS
                | access as u64,
        )
    }

    #[inline]
    pub fn cluster(self, record: Record) -> u64 {
        record.0 >> self.cluster_shift
    }

    #[inline]
    pub fn thread(self, record: Record) -> usize {
        ((record.0 & ((1 << self.cluster_shift) - 1)) >> self.thread_shift) as usize
    }

    #[inline]
    pub fn time(self, record: Record) -> u32 {
        (record.0 >> TIME_SHIFT) as u32 & self.max_time
    }

    /// How much it would take to order both accesses before a third: the further apart their
    /// threads, the wider the barrier.
    #[inline]
    pub fn distance(self, a: Record, b: Record) -> u32 {
        if a.access() != b.access() {
            u32::MAX
        } else if self.cluster(a) != self.cluster(b) {
            u32::MAX - 1
        } else {
            usize::BITS - ((self.thread(a) ^ self.thread(b)) / WARP).leading_zeros()
        }
    }
}
