//! Which technique orders some lines, and how they are shared among blocks and warps.

use warpkit_kernels::fusion::{MAX_BATCH, Settings};
use warpkit_kernels::sort::network::{self, Network};
use warpkit_kernels::sort::radix::{self, Pass, choice};
use warpkit_kernels::sort::top::{self, Top};
use warpkit_kernels::sort::{Job, Kernels, NARROW, WIDE};
use warpkit_kernels::walk::{Divisor, SmallDivisor};
use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{GlobalPtr, Kernel, KernelInfo};

use super::space::Space;
use super::{Launch, is_large};
use crate::element::Width;
use crate::grid::Grid;
use crate::info::DeviceInfo;
use crate::program::{Goals, Operand, Program};

/// The bytes that memory is read in.
const SECTOR_BYTES: u64 = 32;
/// The warps that a multiprocessor needs to keep memory busy while they look for the first few.
const TOP_WARPS: u64 = 32;
/// A part has at least this many times the elements that it keeps, and this many rounds, so that
/// its final sort is a small share of its time.
const LEAST_PART: u64 = 16;
/// The threads that a multiprocessor needs to keep memory busy while they count digits.
const COUNTING_THREADS: u32 = 1024;
/// The most elements in a part or a span, so that 32 bits count them with room to spare.
const LONGEST_PART: u64 = 1 << 30;

/// The cost of a program that only loads an array and works out its keys and digits.
const LIGHT_COST: u32 = 32;

/// How the first elements of each line are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Technique {
    Network,
    Top,
    RadixSelect,
    RadixSort,
}

impl Technique {
    /// The one that gives `kept` elements of lines of `length`.
    pub fn of(length: usize, kept: usize) -> Self {
        if length > top::ROUND as usize && kept <= top::MAX_KEPT as usize {
            Self::Top
        } else if length <= network::CAPACITY as usize {
            Self::Network
        } else if kept < length {
            Self::RadixSelect
        } else {
            Self::RadixSort
        }
    }
}

/// Whether lines along `axis` of `shape` are better copied into rows first: their elements lie in
/// different sectors, which they share with other lines.
pub(crate) fn lie_side_by_side(program: &Program<'_>, shape: &[usize], axis: usize) -> bool {
    program.operands.iter().any(|operand| {
        let bytes = |axis| operand.stride(axis, shape.len()).unsigned_abs() * operand.size() as u64;
        let is_near = |other| (1..SECTOR_BYTES).contains(&bytes(other));
        operand.width.is_some() && bytes(axis) >= SECTOR_BYTES && (0..shape.len()).any(is_near)
    })
}

/// The skeletons for elements of `width`, and the bytes in the registers that hold those.
fn kernels(width: Width) -> (&'static Kernels, u32) {
    match width {
        Width::Bits8 | Width::Bits16 | Width::Bits32 => (&NARROW, 4),
        Width::Bits64 => (&WIDE, 8),
    }
}

/// A skeleton, and all that its launch needs but for what fills its holes.
pub(crate) struct Stage<P: 'static> {
    pub skeleton: &'static Kernel<P>,
    pub params: P,
    pub grid: Grid,
    pub batch: u32,
    pub choice: u8,
}

/// The lines of a program's values.
pub(crate) struct LinesPlan<'a> {
    space: Space<'a>,
    is_light: bool,
}

impl<'a> LinesPlan<'a> {
    /// The lines run along `axis` of `shape`, or with none, one runs through all of it.
    pub fn new(
        device: &DeviceInfo,
        program: &'a Program<'_>,
        shape: &'a [usize],
        axis: Option<usize>,
    ) -> Self {
        let is_along = |other| axis.is_none_or(|axis| axis == other);
        let mut space = Space::new(program, shape, is_large(device, shape.iter().product()));
        space.dimensions[0] = space.runs(is_along, None);
        space.dimensions[1] = space.runs(|other| !is_along(other), None);
        // One dense array, and its key, fit the registers that a skeleton allows.
        let is_dense = |of: &Operand<'_>| {
            space.is_linear(of, 0) && space.step(of, space.dimensions[0][0]) == 1
        };
        let is_light = matches!(&program.operands[..], [only] if is_dense(only))
            && program.cost() <= LIGHT_COST;
        Self { space, is_light }
    }

    /// The kernel that has `skeleton` read `batch` elements at a time.
    pub fn launch(
        &self,
        skeleton: &'static KernelInfo,
        batch: u32,
        variant: u32,
        goals: Goals,
    ) -> Launch {
        let settings = Settings {
            width_shift: 0,
            vectors: batch,
            variant,
        };
        let access = |operand: &Operand<'_>| self.space.access(operand, 1);
        let mut launch = self.space.launch(skeleton, settings, goals, access);
        launch.recipe.limits_registers = self.is_light;
        launch
    }
}

/// The network that sorts `job`, whose lines fit a block.
pub(crate) fn network(device: &DeviceInfo, job: Job, width: Width) -> Stage<Network> {
    let (kernels, word_bytes) = kernels(width);
    let batch = network::ITEMS as u32;
    let lanes = (job.length as u32).div_ceil(batch).next_power_of_two();
    let blocks = job.lines.div_ceil((network::THREADS / lanes).into());
    Stage {
        skeleton: kernels.network,
        params: Network {
            job,
            kept: SmallDivisor::new(job.kept as u32),
            lanes_shift: lanes.ilog2(),
        },
        grid: Grid::blocks(blocks).shared_bytes(network::shared_bytes(word_bytes, lanes)),
        batch,
        choice: if device.f64_slowdown() <= 2 {
            network::AS_FLOATS
        } else {
            0
        },
    }
}

/// The parts into which `lines` of `length` are cut, to find the first `kept` of each.
pub(crate) fn top_parts(device: &DeviceInfo, [lines, length, kept]: [u64; 3]) -> u64 {
    let filling = u64::from(device.multiprocessors()) * TOP_WARPS / lines;
    let worthwhile = length / (LEAST_PART * kept.max(top::ROUND.into()));
    filling.min(worthwhile).max(length.div_ceil(LONGEST_PART))
}

/// The launch that finds the first few of each of a line's `parts`.
pub(crate) fn top(job: Job, width: Width, parts: u64) -> Stage<Top> {
    Stage {
        skeleton: kernels(width).0.top,
        params: Top {
            job,
            parts: Divisor::new(parts),
            part_length: (job.length / parts) as u32,
        },
        grid: Grid::blocks((job.lines * parts).div_ceil(top::WARPS.into())),
        batch: network::ITEMS as u32,
        choice: 0,
    }
}

/// The chunks and spans of a radix pass, and the tile that moves them.
pub(crate) struct RadixPlan {
    count: &'static Kernel<Pass>,
    scatter: &'static Kernel<Pass>,
    batch: u32,
    shared_bytes: u32,
    job: Job,
    chunk_length: u64,
    chunks: u64,
    chunks_per_span: u64,
    spans: u64,
}

impl RadixPlan {
    /// Each element has `width`, and an index of `index_bytes` if that is not 0.
    pub fn new(device: &DeviceInfo, job: Job, width: Width, index_bytes: u32) -> Self {
        let (kernels, word_bytes) = kernels(width);
        let threads = kernels.scatter.info().bounds().max_threads();
        // The longest batch whose words, indices and digits fit the registers.
        let fitting = match (word_bytes, index_bytes) {
            (4, ..=4) if job.kept == job.length => MAX_BATCH as u32,
            (4, ..=4) | (_, 0) => 12,
            _ => 8,
        };
        let shared_bytes = |batch| radix::shared_bytes(threads, batch, word_bytes + index_bytes);
        let batch = match shared_bytes(fitting) <= device.shared_bytes_per_block() / 2 {
            true => fitting,
            false => fitting / 2,
        };

        // With one tile to a chunk, blocks that run together write neighbouring bytes, which meet in
        // L2. With more, memory has to read the sectors that are written in two halves.
        let chunks = job.length.div_ceil((threads * batch).into());
        let chunk_length =
            (job.length.div_ceil(chunks)).next_multiple_of((WARP_SIZE * batch).into());
        let chunks = job.length.div_ceil(chunk_length);

        let resident = u64::from(device.multiprocessors() * (COUNTING_THREADS / threads));
        // Either one full wave of blocks, or enough waves that the last matters little.
        let spans = match job.lines <= resident / 8 {
            true => resident / job.lines,
            false => (4 * resident).div_ceil(job.lines),
        };
        let chunks_per_span = chunks.div_ceil(spans).min(LONGEST_PART / chunk_length);
        Self {
            count: kernels.count,
            scatter: kernels.scatter,
            batch,
            shared_bytes: shared_bytes(batch),
            job,
            chunk_length,
            chunks,
            chunks_per_span,
            spans: chunks.div_ceil(chunks_per_span),
        }
    }

    /// The bytes in the tables `sums`, `starts`, `counts` and `earlier`, which lie in that order.
    /// Any that memory holds have fewer than 2^31 rows.
    pub fn table_bytes(&self) -> [u64; 4] {
        let sums = radix::sums_per_line(divisor(self.spans).get()).into();
        let tables = [
            (sums, 8),
            (self.spans, 8),
            (self.spans, 4),
            (self.chunks, 4),
        ];
        tables.map(|(rows, size)| self.job.lines * rows * u64::from(radix::DIGITS) * size)
    }

    /// The parameters of the pass over the lowest byte, with the tables and pivots at those addresses.
    pub fn pass(&self, tables: u64, pivots: u64) -> Pass {
        let bytes = self.table_bytes();
        let table = |number: usize| {
            GlobalPtr::<()>::from_address(tables + bytes[..number].iter().sum::<u64>())
        };
        Pass {
            job: self.job,
            sums: table(0).cast(),
            starts: table(1).cast(),
            counts: table(2).cast(),
            earlier: table(3).cast(),
            pivots: GlobalPtr::from_address(pivots),
            chunks: divisor(self.chunks),
            spans: divisor(self.spans),
            chunks_per_span: divisor(self.chunks_per_span),
            chunk_length: self.chunk_length as u32,
            shift: 0,
        }
    }

    /// A block for each span.
    pub fn spans(&self) -> Grid {
        Grid::blocks(self.job.lines * self.spans)
    }

    pub fn count(&self, params: Pass) -> Stage<Pass> {
        Stage {
            skeleton: self.count,
            params,
            grid: self
                .spans()
                .threads(self.scatter.info().bounds().max_threads()),
            batch: self.batch,
            choice: 0,
        }
    }

    pub fn scatter(&self, params: Pass, has_long_indices: bool) -> Stage<Pass> {
        let chosen = |is_wanted: bool, bit: u8| if is_wanted { bit } else { 0 };
        Stage {
            skeleton: self.scatter,
            params,
            grid: Grid::blocks(self.job.lines * self.chunks).shared_bytes(self.shared_bytes),
            batch: self.batch,
            choice: chosen(self.job.kept < self.job.length, choice::DROPS)
                | chosen(has_long_indices, choice::LONG_INDICES),
        }
    }
}

fn divisor(count: u64) -> SmallDivisor {
    SmallDivisor::new(count.min(1 << 31) as u32)
}

#[cfg(test)]
mod tests {
    use super::Technique::{self, *};

    #[test]
    fn each_technique_gets_only_what_its_kernel_holds() {
        let cases = [
            ([256, 1], Network),
            ([257, 128], Top),
            ([257, 129], Network),
            ([2048, 2048], Network),
            ([2049, 128], Top),
            ([2049, 129], RadixSelect),
            ([2049, 2049], RadixSort),
        ];
        for ([length, kept], technique) in cases {
            assert_eq!(Technique::of(length, kept), technique, "{kept} of {length}");
        }
    }
}
