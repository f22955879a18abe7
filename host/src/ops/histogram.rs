//! Histograms: the table of edges that the kernel searches, and its launch.

use half::{bf16, f16};
use smallvec::SmallVec;
use warpkit_kernels::fusion::operations::{add, ceil, mul};
use warpkit_kernels::histogram::{self as kernels, BYTE_ROWS, Histogram, Search};
use warpkit_kernels::number::Number;
use warpkit_std::Kernel;

use super::fused::{self, Fused};
use super::pointer;
use super::stats::Input;
use crate::array::{DeviceArray, RawView};
use crate::device::Stream;
use crate::element::{DType, FloatType, Real, Subset};
use crate::error::Result;
use crate::layout::Layout;
use crate::options::{Bins, Edges};
use crate::plan::fusion::ReducePlan;
use crate::plan::fusion::histogram::{Counters, Guess, Rounding};
use crate::program::{Goals, Program, word};

/// The fewest bytes in a group that are worth a row of the table for every possible value.
const LEAST_COUNTED_BYTES: u64 = 4 * BYTE_ROWS as u64;

/// A type that values are compared with their edges in.
trait Compared: Real {
    const KERNEL: &'static Kernel<Histogram>;
    const ROUNDING: f64;
    /// The least value that is not below `edge`.
    fn at_least(edge: f64) -> Self;
}

impl Compared for f32 {
    const KERNEL: &'static Kernel<Histogram> = &kernels::COUNT_F32;
    const ROUNDING: f64 = Self::EPSILON as f64 / 2.0;

    fn at_least(edge: f64) -> Self {
        let nearest = edge as Self;
        match f64::from(nearest) < edge {
            true => nearest.next_up(),
            false => nearest,
        }
    }
}

impl Compared for f64 {
    const KERNEL: &'static Kernel<Histogram> = &kernels::COUNT_F64;
    const ROUNDING: f64 = Self::EPSILON / 2.0;

    fn at_least(edge: f64) -> Self {
        edge
    }
}

/// The least value of each bin on the device, the least and the greatest in any, and how to guess.
struct Table<V: Compared> {
    edges: DeviceArray<V>,
    range: [f64; 2],
    guess: Guess,
}

/// The ends of equal bins as values of `dtype` meet them, and how far that moves an edge. For
/// integers, rounding inward moves none of them to another bin.
fn rounded_ends(dtype: DType, ends: [f64; 2]) -> ([f64; 2], Rounding) {
    fn nearest<T: Number>(ends: [f64; 2], epsilon: T, least_normal: T) -> ([f64; 2], Rounding) {
        let rounding = Rounding {
            share: epsilon.to_f64() / 2.0,
            tiniest: epsilon.to_f64() * least_normal.to_f64(),
        };
        (ends.map(|end| T::from_f64(end).to_f64()), rounding)
    }
    match FloatType::of(dtype) {
        Some(FloatType::F16) => nearest(ends, f16::EPSILON, f16::MIN_POSITIVE),
        Some(FloatType::Bf16) => nearest(ends, bf16::EPSILON, bf16::MIN_POSITIVE),
        Some(FloatType::F32) => nearest(ends, f32::EPSILON, f32::MIN_POSITIVE),
        Some(FloatType::F64) => nearest(ends, 0.0, 0.0),
        None => nearest([ends[0].ceil(), ends[1].floor()], 0.0, 0.0),
    }
}

impl<V: Compared> Table<V> {
    fn given(stream: &Stream, edges: &[f64]) -> Result<Self> {
        let last = edges.len() - 1;
        let lower: Vec<_> = edges[..last]
            .iter()
            .map(|&edge| V::at_least(edge))
            .collect();
        Ok(Self {
            edges: stream.upload_slice(&lower)?,
            range: [V::TO_F64(lower[0]), -V::TO_F64(V::at_least(-edges[last]))],
            guess: Guess::none(last as u32),
        })
    }

    /// The device works the edges out, in the steps that [`Bins::edges`] takes.
    fn equal(
        op: &'static str,
        stream: &Stream,
        dtype: DType,
        count: u32,
        ends @ [low, high]: [f64; 2],
    ) -> Result<Self> {
        let layout = Layout::row_major(&[count as usize]);
        let mut fused = Fused::new(stream);
        let program = &mut fused.program;
        let [step, start] = [(high - low) / f64::from(count), low]
            .map(|scalar| program.scalar(word(scalar), DType::F64));
        let index = program.offsets(&layout);
        let mut edge = program.cast(index, DType::F64);
        edge = program.apply(mul, &[edge, step])?;
        edge = program.apply(add, &[edge, start])?;
        edge = match FloatType::of(dtype) {
            Some(_) => program.cast(edge, dtype),
            None => program.apply(ceil, &[edge])?,
        };
        // SAFETY: `store` writes every element, and reads no array.
        let edges = unsafe {
            let edges = DeviceArray::uninit(op, stream, &layout.shape)?;
            fused.store(op, edge, edges.raw())?;
            edges
        };
        let (range, rounding) = rounded_ends(dtype, ends);
        let range = range.map(|end| V::TO_F64(V::FROM_F64(end)));
        Ok(Self {
            edges,
            range,
            guess: match range[1].is_finite() {
                true => Guess::equal(count, ends, rounding, range[0], V::ROUNDING),
                false => Guess::none(count),
            },
        })
    }

    fn search(&self) -> Search {
        let bits = |number| word(V::FROM_F64(number));
        Search {
            edges: pointer(self.edges.raw(), 0),
            range: self.range.map(bits),
            guess: self.guess.guess.map(bits),
            first_step: self.guess.first_step,
            bins: self.edges.len() as u32,
        }
    }
}

/// Adds the number of values in each bin to `counts`.
///
/// # Safety
/// The axes are the input's own, each named once. `counts` is a new row-major array of `i64`, with
/// the other axes and then one for the bins.
pub(crate) unsafe fn count(
    op: &'static str,
    input: Input<'_>,
    (axes, bins): (&[usize], &Bins),
    counts: &RawView,
) -> Result<()> {
    use DType::{Bf16, F16, F32, U8, U16};
    // SAFETY: the caller vouches for the axes and the counts.
    unsafe {
        match [U8, U16, F16, Bf16, F32].contains(&input.value.dtype) {
            true => count_as::<f32>(op, input, (axes, bins), counts),
            false => count_as::<f64>(op, input, (axes, bins), counts),
        }
    }
}

/// # Safety
/// As for [`count`].
unsafe fn count_as<V: Compared>(
    op: &'static str,
    Input {
        fused,
        value,
        shape,
    }: Input<'_>,
    (axes, bins): (&[usize], &Bins),
    counts: &RawView,
) -> Result<()> {
    if shape.contains(&0) {
        return fused
            .stream
            .enqueue(op, &fused.reads, &[counts], |_| Ok(()));
    }
    let table = match bins.0 {
        Edges::Equal { count, low, high } => {
            Table::<V>::equal(op, fused.stream, value.dtype, count, [low, high])?
        }
        Edges::Given(ref edges) => Table::given(fused.stream, edges)?,
    };
    let is_reduced = |axis| axes.contains(&axis);
    let (places, search) = (fused::places(shape, is_reduced), table.search());
    let mut program = fused.program.shortened();
    let compared = program.cast(value, V::DTYPE);
    let place = Some(program.operand(Program::without_memory(&places)));

    let device = fused.stream.device().info();
    let mut plan = ReducePlan::new(device, &program, shape, is_reduced, false);
    let sharing = *plan.sharing();
    let counters = |rows| Counters::table(device, &sharing, rows);
    let are_many_bytes = value.dtype == DType::U8 && sharing.length >= LEAST_COUNTED_BYTES;
    let (kernel, read, counters) = match counters(BYTE_ROWS) {
        Some(counters) if are_many_bytes => {
            // A vector of bytes alone is too little to keep memory busy.
            plan.lengthen_batch(4);
            (&kernels::COUNT_BYTES, value, counters)
        }
        _ => (
            V::KERNEL,
            compared,
            counters(search.bins).unwrap_or(Counters::CACHE),
        ),
    };
    let bounds = kernel.info().bounds().shared_bytes(counters.shared_bytes);
    let splits = plan
        .splits(device, bounds)
        .max(sharing.length.div_ceil(1 << 31));
    let (sharing, grid) = plan.split(splits);
    let goals = Goals {
        read: Some(read.step),
        place,
        ..Goals::default()
    };
    let params = Histogram {
        sharing,
        search,
        counts: pointer(counts, 0),
        copies: counters.copies,
    };
    let reads: SmallVec<[_; 4]> = fused
        .reads
        .iter()
        .copied()
        .chain([table.edges.raw()])
        .collect();
    let (pasted, grid) = (
        plan.launch(kernel.info(), goals),
        grid.shared_bytes(counters.shared_bytes),
    );
    // SAFETY: the operands and the edges are among the reads, the edges have the kernel's type, no
    // block has more than about 2^31 values of a group, and the caller vouches for the counts.
    fused.stream.enqueue(op, &reads, &[counts], |queue| unsafe {
        fused::launch(queue, kernel, &pasted, grid, &params)
    })
}
