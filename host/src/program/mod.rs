//! Elementwise work as a flat list of steps, and the kernel that is put together from one.
//!
//! A [`Program`] says what to compute. A plan adds a skeleton and a way to reach each operand,
//! which makes a [`Recipe`]. That is the key of a device's cache of kernels, and [`Recipe::lower`]
//! turns it into what fills the skeleton's holes. Scalars, shapes and addresses stay out of all
//! this, and are the launch's arguments.

mod lower;
mod recipe;

use std::cmp::Ordering;
use std::ptr;

pub(crate) use recipe::{Access, Goals, MAX_ARGUMENTS, Reach, Recipe};
use smallvec::SmallVec;
use warpkit_kernels::fusion::cast::{Computed, cast, decode};
use warpkit_kernels::fusion::operations::Operation;
use warpkit_std::paste::Fragment;

use crate::element::{DType, Element, Width};
use crate::error::{Error, ErrorKind, Result};
use crate::layout::Layout;

/// A static that is compared by its address.
#[derive(Debug)]
pub(crate) struct ByAddress<T: 'static>(pub &'static T);

impl<T> Clone for ByAddress<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ByAddress<T> {}

impl<T> Ord for ByAddress<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        ptr::from_ref(self.0).cmp(&ptr::from_ref(other.0))
    }
}

impl<T> PartialOrd for ByAddress<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for ByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl<T> Eq for ByAddress<T> {}

/// The number of a step in its program. The limits of an expression keep it below 2^15.
pub(crate) type StepId = u16;

/// One value for each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    /// The stored bits of an operand's element, or for one with no memory, its offset.
    Operand(usize),
    /// The stored bits of the scalar with this number.
    Scalar(usize, Width),
    /// What the skeleton hands over in this port.
    Given(usize),
    /// What the skeleton hands over for each element.
    Handed,
    /// A function of up to three earlier steps.
    Call(ByAddress<Fragment>, [Option<StepId>; 3]),
}

/// A step, and the element type that it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub step: StepId,
    pub dtype: DType,
}

/// An array that stretches to the shape of the work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand<'a> {
    pub layout: &'a Layout,
    pub address: u64,
    /// `None` for one with no memory, whose elements are their own offsets.
    pub width: Option<Width>,
}

impl Operand<'_> {
    /// What an element adds to the address.
    pub fn size(&self) -> usize {
        self.width.map_or(1, |width| width as usize)
    }

    /// Its stride along `axis` of a shape with `rank` axes that it stretches to.
    #[inline]
    pub fn stride(&self, axis: usize, rank: usize) -> i64 {
        match (axis + self.layout.shape.len()).checked_sub(rank) {
            Some(own) if self.layout.shape[own] != 1 => self.layout.strides[own] as i64,
            _ => 0,
        }
    }
}

/// The bits of `value`, with zeros above them.
pub(crate) fn word<T: Element>(value: T) -> u64 {
    let mut bytes = [0; 8];
    bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    u64::from_le_bytes(bytes)
}

/// Steps, and the operands and scalars that they name. A small one allocates nothing.
#[derive(Default)]
pub(crate) struct Program<'a> {
    pub steps: SmallVec<[Step; 8]>,
    pub operands: SmallVec<[Operand<'a>; 4]>,
    pub scalars: SmallVec<[u64; 4]>,
}

impl<'a> Program<'a> {
    /// The same program, ready for operands that do not live as long. A `SmallVec` keeps the
    /// compiler from doing this by itself.
    #[inline]
    pub fn shortened<'b>(self) -> Program<'b>
    where
        'a: 'b,
    {
        Program {
            steps: self.steps,
            operands: SmallVec::from_slice(&self.operands),
            scalars: self.scalars,
        }
    }

    /// Adds a step.
    pub fn push(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        (self.steps.len() - 1) as StepId
    }

    /// `fragment` of one step.
    pub fn call(&mut self, fragment: &'static Fragment, input: StepId) -> StepId {
        self.push(Step::Call(ByAddress(fragment), [Some(input), None, None]))
    }

    /// The value that has the bits of step `stored`.
    fn decoded(&mut self, stored: StepId, dtype: DType) -> Value {
        let step = decode(dtype).map_or(stored, |decode| self.call(decode, stored));
        Value { step, dtype }
    }

    /// The bits to store for `value`. Those of a value that was just decoded are kept as they were.
    pub fn encoded(&mut self, value: Value) -> StepId {
        let Some(decode) = decode(value.dtype) else {
            return value.step;
        };
        match self.steps[value.step as usize] {
            Step::Call(fragment, [Some(stored), ..]) if fragment == ByAddress(decode) => stored,
            _ => self.call(cast(Computed::of(value.dtype), value.dtype), value.step),
        }
    }

    /// Adds an operand, and gives its number.
    pub fn operand(&mut self, operand: Operand<'a>) -> usize {
        self.operands.push(operand);
        self.operands.len() - 1
    }

    /// The elements of `operand`, which are of `dtype`.
    pub fn elements(&mut self, operand: Operand<'a>, dtype: DType) -> Value {
        let operand = self.operand(operand);
        let stored = self.push(Step::Operand(operand));
        self.decoded(stored, dtype)
    }

    /// Each element's offset in `layout`.
    pub fn offsets(&mut self, layout: &'a Layout) -> Value {
        self.elements(Self::without_memory(layout), DType::I64)
    }

    /// The operand whose elements are their offsets in `layout`.
    pub fn without_memory(layout: &'a Layout) -> Operand<'a> {
        Operand {
            layout,
            address: layout.offset as u64,
            width: None,
        }
    }

    /// The scalar whose bits are [`word`].
    pub fn scalar(&mut self, word: u64, dtype: DType) -> Value {
        self.scalars.push(word);
        let stored = self.push(Step::Scalar(self.scalars.len() - 1, Width::of(dtype)));
        self.decoded(stored, dtype)
    }

    /// The values that the skeleton hands over, one for each element.
    pub fn handed(&mut self, dtype: DType) -> Value {
        let step = self.push(Step::Handed);
        Value { step, dtype }
    }

    /// `value` as another type.
    pub fn cast(&mut self, value: Value, to: DType) -> Value {
        let from = Computed::of(value.dtype);
        if value.dtype == to || (from == Computed::of(to) && decode(to).is_none()) {
            return Value { dtype: to, ..value };
        }
        let stored = self.call(cast(from, to), value.step);
        self.decoded(stored, to)
    }

    /// `operation` for the type `generic`, whose result is of type `result`.
    pub fn apply_as(
        &mut self,
        operation: Operation,
        [generic, result]: [DType; 2],
        inputs: &[Value],
    ) -> Result<Value> {
        let fragment = operation(Computed::of(generic)).ok_or_else(|| {
            let message = format!("the operation is not defined for {generic}");
            Error::unnamed(ErrorKind::Unsupported, message)
        })?;
        Ok(self.with_fragment(fragment, inputs, result))
    }

    /// `fragment` of up to three `inputs`, whose result is of type `dtype`.
    pub fn with_fragment(
        &mut self,
        fragment: &'static Fragment,
        inputs: &[Value],
        dtype: DType,
    ) -> Value {
        let inputs = std::array::from_fn(|i| inputs.get(i).map(|input| input.step));
        let step = self.push(Step::Call(ByAddress(fragment), inputs));
        Value { step, dtype }
    }

    /// `operation` for the type of its last input, which its result has too.
    pub fn apply(&mut self, operation: Operation, inputs: &[Value]) -> Result<Value> {
        self.apply_as(operation, [inputs[inputs.len() - 1].dtype; 2], inputs)
    }

    /// Roughly how many instructions an element takes.
    pub fn cost(&self) -> u32 {
        let cost = |step: &Step| match step {
            Step::Operand(_) => 4,
            Step::Scalar(..) | Step::Given(_) | Step::Handed => 0,
            Step::Call(fragment, _) => fragment.0.cost,
        };
        self.steps.iter().map(cost).sum()
    }
}
