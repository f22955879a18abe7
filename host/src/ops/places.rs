//! Gathering and scattering: programs that turn indices into addresses.

use warpkit_kernels::fusion::map::Flat;
use warpkit_kernels::fusion::memory::Access;
use warpkit_kernels::fusion::operations::{add, bitand, eq, if_else, lt, mul_add};
use warpkit_kernels::index::{VISIT, places};
use warpkit_std::paste::Fragment;

use super::fused::{self, operand};
use super::stats::Input;
use crate::array::RawView;
use crate::backend::Placement;
use crate::device::{Queue, Stream};
use crate::element::{DType, Width};
use crate::error::{Error, ErrorKind, Result};
use crate::layout::{Layout, PerAxis, checked_count};
use crate::plan::axes::broadcast_shape;
use crate::plan::fusion::index::{self, reading};
use crate::program::{Goals, Operand, Program, Value};

/// The places that some indices pick along an axis of an array.
pub(crate) struct Places {
    /// They stretch to the shape.
    indices: RawView,
    axis: usize,
    /// How many axes of the shape stand where that one was.
    replacing: usize,
    /// The length of the axis.
    pub side: usize,
    /// That of the picked elements.
    pub shape: PerAxis<usize>,
}

/// The layout whose offsets are the addresses of `view`'s elements.
pub(super) fn addresses(view: &RawView) -> Layout {
    let size = view.dtype().size() as isize;
    let axes = view
        .layout()
        .axes()
        .map(|(side, stride)| (side, stride * size));
    Layout::from_axes(view.address() as isize, axes)
}

/// The stored bits at `address`, for the elements that exist.
fn load(program: &mut Program<'_>, address: Value, width: Width, exists: Value) -> Value {
    let load = Access::of(width, 1).expect("one element is a vector").load;
    // It is vector 0 of a batch that has one vector or none.
    let number = program.scalar(0, DType::U32);
    let bits = match width {
        Width::Bits8 => DType::U8,
        Width::Bits16 => DType::U16,
        Width::Bits32 => DType::U32,
        Width::Bits64 => DType::I64,
    };
    program.with_fragment(load, &[address, number, exists], bits)
}

/// Runs `program` for each element of `shape`.
///
/// # Safety
/// The operands stretch to the shape, which is not empty. The queue may use them, and the addresses
/// that the program computes.
unsafe fn visit(
    queue: &mut Queue<'_>,
    program: &Program<'_>,
    shape: &[usize],
    goals: Goals,
) -> Result<()> {
    let (launch, grid) = index::visit(queue.info(), program, shape, goals);
    let length = shape.iter().product::<usize>() as u64;
    // SAFETY: the plan is for this skeleton, and the caller vouches for the operands and addresses.
    unsafe { fused::launch(queue, &VISIT, &launch, grid, &Flat { length }) }
}

/// Has `effect` on its `inputs`, which are an address, a value and whether to go ahead.
///
/// # Safety
/// As for [`visit`].
pub(super) unsafe fn affect(
    queue: &mut Queue<'_>,
    (mut program, shape): (Program<'_>, &[usize]),
    effect: &'static Fragment,
    inputs: [Value; 3],
) -> Result<()> {
    let done = program.with_fragment(effect, &inputs, DType::Mask);
    // SAFETY: the caller vouches for the operands and the addresses.
    unsafe { visit(queue, &program, shape, reading(done.step)) }
}

impl Places {
    /// The same positions of `axis` for every line of an array of `shape`.
    pub fn selecting(shape: &[usize], axis: usize, indices: &RawView) -> Result<Self> {
        Layout::expect_axis(shape, axis)?;
        let (before, after) = (&shape[..axis], &shape[axis + 1..]);
        let picked = PerAxis::from_vec([before, indices.shape(), after].concat());
        checked_count(&picked)?;
        let repeats = |sides: &[usize]| std::iter::repeat_n((1, 0), sides.len());
        let axes = repeats(before)
            .chain(indices.layout().axes())
            .chain(repeats(after));
        Ok(Self {
            indices: indices.with_layout(Layout::from_axes(indices.layout().offset, axes)),
            axis,
            replacing: indices.shape().len(),
            side: shape[axis],
            shape: picked,
        })
    }

    /// For each line along `axis`, the positions that the indices have in their own.
    pub fn along(shape: &[usize], axis: usize, indices: &RawView) -> Result<Self> {
        Layout::expect_axis(shape, axis)?;
        let mut lines = PerAxis::from_slice(shape);
        lines[axis] = 1;
        let picked = broadcast_shape(&lines, indices.shape()).ok();
        let picked = picked
            .filter(|_| indices.shape().len() == shape.len())
            .ok_or_else(|| {
                let own = indices.shape();
                let message =
                    format!("indices of shape {own:?} do not match {shape:?} beside axis {axis}");
                Error::unnamed(ErrorKind::Shape, message)
            })?;
        checked_count(&picked)?;
        Ok(Self {
            indices: indices.clone(),
            axis,
            replacing: 1,
            side: shape[axis],
            shape: picked,
        })
    }

    /// For an array at `addresses`, those of its lines' starts, and the bytes of a step along them.
    fn lines(&self, mut addresses: Layout) -> (Layout, isize) {
        addresses.shape.remove(self.axis);
        let step = addresses.strides.remove(self.axis);
        addresses
            .shape
            .insert_many(self.axis, std::iter::repeat_n(1, self.replacing));
        addresses
            .strides
            .insert_many(self.axis, std::iter::repeat_n(0, self.replacing));
        (addresses, step)
    }

    /// The address of each place among `lines`.
    fn address<'a>(
        &'a self,
        program: &mut Program<'a>,
        lines: &'a (Layout, isize),
    ) -> Result<Value> {
        let index = program.elements(operand(&self.indices), self.indices.dtype());
        let index = program.cast(index, DType::I64);
        let [zero, side, step] =
            [0, self.side as u64, lines.1 as u64].map(|word| program.scalar(word, DType::I64));
        let is_negative = program.apply_as(lt, [DType::I64, DType::Mask], &[index, zero])?;
        let from_end = program.apply(add, &[index, side])?;
        let index = program.apply(if_else, &[is_negative, from_end, index])?;
        let start = program.offsets(&lines.0);
        program.apply(mul_add, &[index, step, start])
    }

    /// Neighbours that are picked together move as one element. This gives its width, having cut the
    /// last side of `lines` to match.
    fn widen(&self, (starts, step): &mut (Layout, isize), mut width: Width) -> Width {
        let last = starts.shape.len().wrapping_sub(1);
        let is_repeated = self.indices.shape().last() == Some(&1);
        for wider in [Width::Bits16, Width::Bits32, Width::Bits64] {
            let is_aligned = |bytes: &isize| bytes % wider as isize == 0;
            if is_repeated
                && wider as isize == 2 * width as isize
                && starts.strides[last] == width as isize
                && starts.shape[last].is_multiple_of(2)
                && starts.strides[..last]
                    .iter()
                    .chain([&starts.offset, &*step])
                    .all(is_aligned)
            {
                (starts.shape[last], starts.strides[last]) =
                    (starts.shape[last] / 2, wider as isize);
                width = wider;
            }
        }
        width
    }

    /// Writes every element of `output`.
    ///
    /// # Safety
    /// These are places of `source`, and the indices are in range. The output is a new row-major
    /// array with their shape and its type.
    pub unsafe fn gather(
        &self,
        op: &'static str,
        source: &RawView,
        output: &RawView,
    ) -> Result<()> {
        source
            .stream()
            .enqueue(op, &[source, &self.indices], &[output], |queue| {
                if output.len() == 0 {
                    return Ok(());
                }
                let (mut lines, mut shape) = (self.lines(addresses(source)), self.shape.clone());
                let width = self.widen(&mut lines, Width::of(source.dtype()));
                if let Some(last) = shape.last_mut() {
                    *last /= width as usize / source.dtype().size();
                }
                let layout = Layout::row_major(&shape);
                let mut program = Program::default();
                let (address, exists) = (
                    self.address(&mut program, &lines)?,
                    program.handed(DType::Mask),
                );
                let picked = load(&mut program, address, width, exists);
                let target = program.operand(Operand {
                    layout: &layout,
                    address: output.address(),
                    width: Some(width),
                });
                let goals = Goals {
                    write: Some((target, picked.step)),
                    ..Goals::default()
                };
                // SAFETY: the caller ensures that each address is in the source. `widen` has checked
                // their alignment, and a new array has every alignment.
                unsafe { visit(queue, &program, &shape, goals) }
            })
    }

    /// Refuses places that are not in a line of their own, because the array was stretched.
    fn expect_own_lines(&self, target: &RawView) -> Result<()> {
        let after = self.axis + self.replacing;
        if self.shape[..self.axis] == target.shape()[..self.axis]
            && self.shape[after..] == target.shape()[self.axis + 1..]
        {
            return Ok(());
        }
        let (indices, shape) = (self.indices.shape(), target.shape());
        let message = format!("indices of shape {indices:?} have more lines than {shape:?}");
        Err(Error::unnamed(ErrorKind::Shape, message))
    }

    /// An array with an element for each place, in those lines that have indices of their own.
    fn allocate_claims(&self, stream: &Stream) -> Result<RawView> {
        let own = self.indices.shape();
        let shape = [
            &own[..self.axis],
            &[self.side],
            &own[self.axis + self.replacing..],
        ]
        .concat();
        let is_wide = u32::try_from(self.indices.len()).is_err();
        let dtype = if is_wide { DType::I64 } else { DType::U32 };
        RawView::allocate(stream, &shape, dtype, Placement::Device)
    }

    /// Stores `values`, stretched to the shape. Where an index repeats, the last value wins.
    ///
    /// Each index first *claims* its place with its own number, and the largest stays. Then only
    /// that one stores, so nothing depends on the order of the threads.
    ///
    /// # Safety
    /// These are places of `target`, and the indices are in range. It may be written, has the
    /// values' type, and overlaps neither them nor the indices.
    pub unsafe fn scatter(
        &self,
        op: &'static str,
        values: Input<'_>,
        target: &RawView,
    ) -> Result<()> {
        self.expect_own_lines(target)?;
        if Layout::row_major(values.shape)
            .broadcast(&self.shape)?
            .len()
            == 0
        {
            return Ok(());
        }
        let (stream, numbers) = (target.stream(), Layout::row_major(self.indices.shape()));
        let claims = self.allocate_claims(stream)?;
        let [in_claims, in_target] = [&claims, target].map(|view| self.lines(addresses(view)));
        let reads = [&values.fused.reads[..], &[&self.indices]].concat();
        stream.enqueue(op, &reads, &[&claims, target], |queue| {
            let width = Width::of(claims.dtype());
            let mut claiming = Program::default();
            let claim = self.claim(&mut claiming, &in_claims, &numbers, claims.dtype())?;

            let mut storing = values.fused.program.shortened();
            let [address, number, exists] =
                self.claim(&mut storing, &in_claims, &numbers, claims.dtype())?;
            let winner = load(&mut storing, address, width, exists);
            let wins = storing.apply_as(eq, [claims.dtype(), DType::Mask], &[winner, number])?;
            let stored = Value {
                step: storing.encoded(values.value),
                ..values.value
            };
            let store = [
                self.address(&mut storing, &in_target)?,
                stored,
                storing.apply(bitand, &[wins, exists])?,
            ];
            let [keep_larger, scatter] = [
                places::atomic_max(width == Width::Bits64),
                places::scatter(Width::of(target.dtype())),
            ];
            // SAFETY: the caller ensures that each address is in its array. The claims are dense,
            // and leave one element of the shape for each place.
            unsafe {
                queue.zero(claims.address(), claims.len() * width as usize)?;
                affect(queue, (claiming, self.indices.shape()), keep_larger, claim)?;
                affect(queue, (storing, &self.shape), scatter, store)
            }
        })
    }

    /// The address of each index's claim, its number as a `dtype`, and whether it exists.
    fn claim<'a>(
        &'a self,
        program: &mut Program<'a>,
        lines: &'a (Layout, isize),
        numbers: &'a Layout,
        dtype: DType,
    ) -> Result<[Value; 3]> {
        let (address, number) = (self.address(program, lines)?, program.offsets(numbers));
        Ok([
            address,
            program.cast(number, dtype),
            program.handed(DType::Mask),
        ])
    }
}
