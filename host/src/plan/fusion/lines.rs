//! Whether lines fit on chip, and how a block's threads hold them.

use warpkit_kernels::fusion::{Settings, THREADS};
use warpkit_kernels::reduce::team::MAX_THREADS;
use warpkit_kernels::score::one_pass::{Lines, PART_BYTES, SPARE_BYTES};
use warpkit_kernels::score::variant::{
    FIXED_LANES, LANES_SHIFT, LEAST_VECTORS_SHIFT, STAGED, VECTOR_LINES,
};
use warpkit_kernels::vector::VECTOR_BYTES;
use warpkit_std::KernelInfo;

use super::reduce::{BATCH_BYTES, Groups};
use super::{Launch, largest_batch, widest};
use crate::grid::Grid;
use crate::info::DeviceInfo;
use crate::program::{Access, Goals, Program};

/// The least threads in a block that does not stage.
const LEAST_THREADS: u32 = 128;
/// A team that reaches memory directly moves at least this many neighbouring bytes at once.
const COALESCED_BYTES: u32 = 128;
/// Lines are staged if a team that wide would leave each lane fewer bytes than this.
const LEAST_LANE_BYTES: u32 = 48;
/// What a thread holds, unless that would make a team wider than [`THREADS`].
const USUAL_BYTES: u32 = 128;
/// The threads for each multiprocessor that keep it busy.
const BUSY_THREADS: u64 = 512;
/// What a thread needs beside its values. Left alone, the assembler takes so many more that fewer
/// blocks fit.
const WORKING_REGISTERS: u32 = 32;
/// A program of up to this many instructions fits in the registers beside the values.
const LIGHT_COST: u32 = 32;

pub(crate) struct LinesPlan<'a> {
    groups: Groups<'a>,
    cut: Cut,
    count: u64,
    length: u32,
    /// The size of a value in a register.
    value_bytes: u32,
    cost: u32,
}

/// How lines are shared among threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Cut {
    /// The elements in a vector.
    width: u32,
    lanes: u32,
    lines_per_block: u32,
    is_staged: bool,
}

impl Cut {
    fn direct(width: u32, lanes: u32) -> Self {
        Self {
            width,
            lanes,
            lines_per_block: LEAST_THREADS.div_ceil(lanes),
            is_staged: false,
        }
    }
}

/// The narrowest team whose lanes have at most `most` of `length` values.
fn lanes_for(length: u32, most: u32) -> u32 {
    length.div_ceil(most).next_power_of_two()
}

impl<'a> LinesPlan<'a> {
    /// The plan for lines along the axes of `shape` that `is_reduced` names, if they fit on chip.
    /// The program gives values of `value_bytes`.
    pub fn new(
        device: &DeviceInfo,
        program: &'a Program<'_>,
        shape: &'a [usize],
        is_reduced: impl Fn(usize) -> bool,
        value_bytes: u32,
    ) -> Option<Self> {
        let mut groups = Groups::new(device, program, shape, is_reduced, false);
        let (length, count) = (groups.space.length(0), groups.space.length(1));
        let batch = BATCH_BYTES / value_bytes;
        let most = if groups.space.is_large {
            PART_BYTES / value_bytes
        } else {
            batch
        };
        // Lines that lie side by side coalesce only if each has one lane.
        let most_lanes = if groups.is_across { 1 } else { MAX_THREADS };
        if !(1..=u64::from(most * most_lanes)).contains(&length) || largest_batch(program) < batch {
            return None;
        }

        let (length, widest) = (length as u32, widest(program));
        let cut = if groups.is_across || !groups.space.is_large {
            Cut::direct(1, lanes_for(length, most))
        } else {
            let full = VECTOR_BYTES as u32 / widest;
            let width = groups.width(full.min(batch).min(1 << length.trailing_zeros()));
            let coalescing = (COALESCED_BYTES / (width * widest)).clamp(1, 32);
            if length > 1 && length * value_bytes < coalescing * LEAST_LANE_BYTES {
                Self::stage(&mut groups, length, value_bytes, full)
            } else {
                let usual = lanes_for(length, USUAL_BYTES / value_bytes).min(THREADS);
                let busy = u64::from(device.multiprocessors()) * BUSY_THREADS / count;
                let busy = busy.min(length.div_ceil(batch / 2).min(MAX_THREADS).into()) as u32;
                let least = lanes_for(length, most).max(coalescing.min(length));
                Cut::direct(width, usual.max(least).max(busy).next_power_of_two())
            }
        };
        Some(Self {
            groups,
            cut,
            count,
            length,
            value_bytes,
            cost: program.cost(),
        })
    }

    /// Makes one dimension of all the lines, and cuts it into tiles. A vector of the widest operand
    /// has `full` elements.
    fn stage(groups: &mut Groups<'_>, length: u32, value_bytes: u32, full: u32) -> Cut {
        let lines = std::mem::take(&mut groups.space.dimensions[1]);
        groups.space.dimensions[0].extend(lines);
        let width = VECTOR_BYTES as u32 / value_bytes;
        let has_vectors = full >= width && groups.width(width) == width;
        let most = USUAL_BYTES / value_bytes;
        let lanes = lanes_for(length, most);
        let lines_per_turn = THREADS / lanes;
        Cut {
            width: if has_vectors { width } else { 1 },
            lanes,
            lines_per_block: THREADS * most / length / lines_per_turn * lines_per_turn,
            is_staged: true,
        }
    }

    /// Whether the lanes take staged lines from shared memory in vectors.
    fn has_vector_lines(&self) -> bool {
        self.cut.is_staged && (self.length * self.value_bytes).is_multiple_of(VECTOR_BYTES as u32)
    }

    /// The elements in a vector of a lane's part of a line.
    fn part_width(&self) -> u32 {
        match (self.cut.is_staged, self.has_vector_lines()) {
            (true, true) => VECTOR_BYTES as u32 / self.value_bytes,
            (true, false) => 1,
            (false, _) => self.cut.width,
        }
    }

    /// The bits of the variant that depend on the length, where the kernel may.
    fn fixed_shape(&self) -> u32 {
        let lanes = self.cut.lanes;
        let least_vectors = self.length / self.part_width() / lanes;
        let bits =
            FIXED_LANES | lanes.ilog2() << LANES_SHIFT | least_vectors << LEAST_VECTORS_SHIFT;
        if self.groups.space.is_large { bits } else { 0 }
    }

    /// The values in a thread's batch, and in a lane's part of a line.
    fn spans(&self) -> [u32; 2] {
        let cut = self.cut;
        // Even counts halve the number of kernels.
        let share = |values: u32, threads, width: u32| {
            values.div_ceil(threads).next_multiple_of(width.max(2))
        };
        if !self.groups.space.is_large {
            return [BATCH_BYTES / self.value_bytes; 2];
        }
        let part = share(self.length, cut.lanes, self.part_width());
        let vector = VECTOR_BYTES as u32 / self.value_bytes;
        match cut.is_staged {
            true => [
                share(cut.lines_per_block * self.length, THREADS, vector),
                part,
            ],
            false => [part; 2],
        }
    }

    /// The kernel that has `skeleton` reach `goals`, its grid, and its parameters.
    pub fn launch<Sink>(
        &self,
        skeleton: &'static KernelInfo,
        goals: Goals,
        sink: Sink,
    ) -> (Launch, Grid, Lines<Sink>) {
        let (cut, [batch, part]) = (self.cut, self.spans());
        let bit = |bit: u32, is_set: bool| bit * u32::from(is_set);
        let settings = Settings {
            width_shift: cut.width.ilog2(),
            vectors: batch / cut.width,
            variant: bit(STAGED, cut.is_staged)
                | bit(VECTOR_LINES, self.has_vector_lines())
                | self.fixed_shape(),
        };
        let mut launch = self.groups.launch(skeleton, settings, goals);
        launch.recipe.part = part;
        let operands = launch.recipe.operands.iter();
        let mut with_memory = operands.filter(|reach| reach.width.is_some());
        let is_light = self.cost <= LIGHT_COST
            && with_memory.all(|reach| reach.is_linear[0] && reach.access == Access::Vector);
        // Taking turns at a tile needs a few more, and so do values of two registers.
        let more = 8 * u32::from(cut.is_staged || self.value_bytes > 4);
        let registers =
            (batch * self.value_bytes / 4 + WORKING_REGISTERS + more).next_multiple_of(8);
        launch.recipe.most_registers = is_light.then_some(registers.max(64));

        let grid = Grid::blocks(self.count.div_ceil(cut.lines_per_block.into()));
        let grid = match cut.is_staged {
            true => (grid.threads(THREADS))
                .shared_bytes(SPARE_BYTES + THREADS * batch * self.value_bytes),
            false => grid.threads(cut.lines_per_block * cut.lanes),
        };
        let params = Lines {
            count: self.count,
            length: self.length,
            per_block: cut.lines_per_block,
            lane_shift: cut.lanes.ilog2(),
            sink,
        };
        (launch, grid, params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::{DType, Width};
    use crate::layout::Layout;
    use crate::plan::matmul::tests::h100;
    use crate::program::Operand;

    fn plan(shape: [usize; 2], axis: usize, dtype: DType) -> Option<(Cut, [u32; 2])> {
        let (layout, mut program) = (Layout::row_major(&shape), Program::default());
        let operand = Operand {
            layout: &layout,
            address: 256,
            width: Some(Width::of(dtype)),
        };
        program.elements(operand, dtype);
        let bytes = dtype.size().max(4) as u32;
        let plan = LinesPlan::new(&h100(), &program, &shape, |it| it == axis, bytes)?;
        Some((plan.cut, plan.spans()))
    }

    #[test]
    fn only_lines_that_fit_are_taken() {
        let fits = |shape, axis| plan(shape, axis, DType::F32).is_some();
        assert!(fits([1_000_000, 50], 1) && fits([100, 32_768], 1) && fits([64, 1_000_000], 0));
        assert!(!fits([100, 32_769], 1) && !fits([65, 1_000_000], 0) && !fits([9, 0], 1));
    }

    #[test]
    fn the_threads_have_room_for_every_line_and_tile() {
        let cases = [DType::F16, DType::F32, DType::F64]
            .into_iter()
            .flat_map(|dtype| [1, 40, 1 << 22].map(|lines| (dtype, lines)));
        for (dtype, lines) in cases {
            let most = PART_BYTES / dtype.size().max(4) as u32;
            for length in (1..1_100).chain((1_100..33_000).step_by(46)) {
                let Some((cut, [batch, part])) = plan([lines, length as usize], 1, dtype) else {
                    continue;
                };
                let holds = part * cut.lanes >= length
                    && (part..=most).contains(&batch)
                    && cut.lanes <= MAX_THREADS;
                let fits = match cut.is_staged {
                    true => {
                        let values = cut.lines_per_block * length;
                        (1..=batch * THREADS).contains(&values)
                            && values.is_multiple_of(cut.width)
                            && cut.lanes <= 32
                    }
                    false => part == batch && length.is_multiple_of(cut.width),
                };
                assert!(
                    holds && fits,
                    "{lines} x {length} of {dtype}: {cut:?}, {batch}, {part}"
                );
            }
        }
    }
}
