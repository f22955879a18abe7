//! The groups and chunks of a search for nearest neighbours.

use warpkit_kernels::neighbors::margin::Margin;
use warpkit_kernels::neighbors::maxima::BLOCK_QUERIES;
use warpkit_kernels::neighbors::{OCTET, UNIT, closest};

use crate::info::DeviceInfo;

/// The most memory for one chunk's maxima, and the most as a share of the card's.
const CHUNK_BYTES: usize = 1 << 30;
const CHUNK_SHARE: usize = 16;
/// A maximum is written once and read twice.
const BYTES_FOR_A_GROUP: usize = 3 * size_of::<f32>();
/// Many short blocks leave little idle at the end, but each must read its queries.
const BLOCKS_PER_MULTIPROCESSOR: usize = 48;
const LEAST_STRETCH: usize = 32;

/// How the points are grouped, and how many queries are taken at a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NeighborsPlan {
    /// A power of two.
    pub group_octets: usize,
    /// A multiple of four.
    pub groups: usize,
    /// `None` if scores could rule nothing out.
    pub margin: Option<Margin>,
    /// Whole blocks of the scoring kernel.
    pub chunk_queries: usize,
    /// Whether a query's true distances take a team of lanes, and not a warp.
    pub has_teams: bool,
}

impl NeighborsPlan {
    /// For `k` of `points`, which have `dimensions` of `element_bytes`. None of these is zero.
    pub fn new(
        device: &DeviceInfo,
        [points, dimensions]: [usize; 2],
        element_bytes: usize,
        k: usize,
        chunk_bytes: Option<usize>,
    ) -> Self {
        // Larger groups have fewer maxima, but about `k` of them are read whole. The sum of the two
        // is least where they move the same bytes.
        let point_bytes = dimensions.max(32) * element_bytes;
        let balanced = (points * BYTES_FOR_A_GROUP / point_bytes / k).isqrt();
        let group_octets = (balanced * 2 / 3 / OCTET as usize + 1).next_power_of_two();
        let groups = points
            .div_ceil(group_octets * OCTET as usize)
            .next_multiple_of(4);

        let budget = chunk_bytes.unwrap_or(CHUNK_BYTES.min(device.total_memory() / CHUNK_SHARE));
        // Selecting the `k` highest maxima gives each with an `i64` index.
        let block_bytes = BLOCK_QUERIES as usize * (groups + 3 * k) * size_of::<f32>();
        Self {
            group_octets,
            groups,
            margin: Margin::new(dimensions as u32).filter(|_| groups > k),
            chunk_queries: (budget / block_bytes).max(1) * BLOCK_QUERIES as usize,
            has_teams: k == 1 && dimensions <= closest::MOST_DIMENSIONS,
        }
    }

    /// Whether a team holds all of a query's maxima at once, and so finds their highest itself.
    pub fn finds_highest(&self) -> bool {
        self.has_teams && self.groups <= closest::ROUND as usize
    }

    /// The points with their padding.
    pub fn padded_points(&self) -> usize {
        self.groups * self.group_octets * OCTET as usize
    }

    /// The units of the points.
    pub fn units(&self) -> usize {
        self.padded_points() / UNIT as usize
    }

    /// The units that one block scores, if `query_blocks` share each stretch.
    pub fn stretch(&self, device: &DeviceInfo, query_blocks: usize) -> usize {
        let blocks = BLOCKS_PER_MULTIPROCESSOR * device.multiprocessors() as usize;
        let stretches = blocks.div_ceil(query_blocks);
        self.units()
            .div_ceil(stretches)
            .max(LEAST_STRETCH)
            .next_multiple_of(self.group_octets)
    }
}
