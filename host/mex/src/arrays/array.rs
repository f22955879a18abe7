//! An array's value: a constant, elements in memory, or elementwise work that has not run yet.
//!
//! A value never changes, but how it is held does: pending work is replaced by its result. Two rules
//! keep a loop from building ever longer chains, each of which would be a new kernel. A chain has a
//! limit, and what a kernel has once computed in passing is stored when it is next needed.

use std::cell::{Cell, RefCell};
use std::mem;
use std::rc::Rc;

use warpkit::{Device, Mask};

use super::Result;
use super::elementwise::Function;
use super::sides::Sides;
use super::typed::{Lazy, Owned, Type, View, each, map};

/// The most functions in a chain. With the longest function, this is within an expression's limit.
const MAX_FUNCTIONS: usize = 64;
/// The most stored arrays that a chain reads.
const MAX_ARRAYS: usize = 32;

/// Device memory. It is written only by one who holds the only reference.
pub struct Buffer {
    pub elements: Owned,
    /// Each handle to all of the elements holds a clone.
    pub claims: Rc<()>,
}

impl Buffer {
    pub fn count(&self) -> usize {
        each!(&self.elements, |it| it.len())
    }

    pub fn claim_count(&self) -> usize {
        Rc::strong_count(&self.claims) - 1
    }
}

/// Some elements of a buffer.
#[derive(Clone)]
pub struct Stored {
    /// It borrows from the buffer, so nothing made of it may be kept without that.
    pub view: View<'static>,
    pub buffer: Rc<Buffer>,
}

impl Stored {
    pub fn new(elements: Owned) -> Self {
        let view: View<'_> = map!(&elements, |it| it.view());
        // SAFETY: a view keeps its device memory alive, and its lifetime only keeps writers away.
        // `Array::exclusive` alone lends the buffer for writing, when no other `Stored` shares it.
        // Views and expressions that are not in a `Stored` last for one call.
        let view = unsafe { mem::transmute::<View<'_>, View<'static>>(view) };
        let claims = Rc::default();
        let buffer = Rc::new(Buffer { elements, claims });
        Self { view, buffer }
    }

    /// Another view of the same buffer.
    pub fn with_view(&self, view: View<'static>) -> Self {
        let buffer = self.buffer.clone();
        Self { view, buffer }
    }

    pub fn lazy(&self) -> Lazy {
        map!(&self.view, |it| it.lazy())
    }

    /// The elements under another row-major shape. They are copied only if no view has it.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        let viewed = |stored: &Self| -> Result<Self> {
            Ok(stored.with_view(map!(&stored.view, |it| it.reshape(shape)?)))
        };
        viewed(self).or_else(|_| viewed(&Self::new(self.lazy().eval()?)))
    }

    fn is_whole(&self) -> bool {
        each!(&self.view, |it| it.len()) == self.buffer.count()
    }
}

enum State {
    /// One element, which kernels take as an argument.
    Constant(f64),
    /// The view has the shape of the array's sides.
    Stored(Stored),
    /// A function, the type that it computes in, and its inputs.
    Pending(&'static Function, Type, Vec<Array>),
}

pub struct Node {
    pub device: Device,
    pub element_type: Type,
    pub sides: Sides,
    /// Whether it is known that no element is below zero. -0 and NaN are not.
    pub is_nonnegative: Cell<bool>,
    was_computed: Cell<bool>,
    state: RefCell<State>,
}

/// A shared value.
#[derive(Clone)]
pub struct Array(Rc<Node>);

impl std::ops::Deref for Array {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Array {
    fn new(device: &Device, element_type: Type, sides: Sides, state: State) -> Self {
        Self(Rc::new(Node {
            device: device.clone(),
            element_type,
            sides,
            is_nonnegative: Cell::new(element_type == Type::Bool),
            was_computed: Cell::new(false),
            state: RefCell::new(state),
        }))
    }

    pub fn constant(device: &Device, element_type: Type, value: f64) -> Self {
        let state = State::Constant(value);
        Self::new(device, element_type, Sides::default(), state).nonnegative_if(value >= 0.0)
    }

    /// The elements of `stored`, in their order.
    pub fn viewing(stored: &Stored, sides: Sides) -> Result<Self> {
        let stored = stored.reshaped(&sides.shape())?;
        let device = each!(&stored.view, |it| it.device().clone());
        let element_type = stored.view.element_type();
        Ok(Self::new(
            &device,
            element_type,
            sides,
            State::Stored(stored),
        ))
    }

    pub fn owning(elements: impl Into<Owned>, sides: Sides) -> Result<Self> {
        Self::viewing(&Stored::new(elements.into()), sides)
    }

    /// `function` of `inputs`, computed in the first type and given in the second.
    pub fn pending(
        function: &'static Function,
        [computed, result]: [Type; 2],
        inputs: &[Self],
    ) -> Result<Self> {
        let mut sides = Sides::default();
        for input in inputs {
            sides = sides.broadcast(&input.sides)?;
        }
        let state = State::Pending(function, computed, inputs.to_vec());
        let array = Self::new(&inputs[0].device, result, sides, state);
        while array.is_over_limit() {
            let pending = inputs.iter().filter(|input| input.is_pending());
            match pending.max_by_key(|input| input.graph().len()) {
                Some(longest) => longest.stored()?,
                None => break,
            };
        }
        Ok(array)
    }

    pub fn nonnegative_if(self, is_known: bool) -> Self {
        self.is_nonnegative.update(|known| known || is_known);
        self
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn as_constant(&self) -> Option<f64> {
        match *self.state.borrow() {
            State::Constant(value) => Some(value),
            State::Stored(_) | State::Pending(..) => None,
        }
    }

    fn as_stored(&self) -> Option<Stored> {
        match &*self.state.borrow() {
            State::Stored(stored) => Some(stored.clone()),
            State::Constant(_) | State::Pending(..) => None,
        }
    }

    pub fn is_pending(&self) -> bool {
        matches!(*self.state.borrow(), State::Pending(..))
    }

    /// The buffer of which this array is every element.
    pub fn whole_buffer(&self) -> Option<Rc<Buffer>> {
        let whole = self.as_stored().filter(Stored::is_whole);
        whole.map(|stored| stored.buffer)
    }

    /// The arrays that this one is computed from, once each and inputs first, and then itself.
    fn graph(&self) -> Vec<Self> {
        fn visit(array: &Array, seen: &mut Vec<Array>) {
            if seen.iter().any(|other| other.is_same(array)) {
                return;
            }
            if let State::Pending(_, _, inputs) = &*array.state.borrow() {
                inputs.iter().for_each(|input| visit(input, seen));
            }
            seen.push(array.clone());
        }
        let mut seen = Vec::new();
        visit(self, &mut seen);
        seen
    }

    fn is_over_limit(&self) -> bool {
        let (mut functions, mut arrays) = (0, 0);
        for array in self.graph() {
            match *array.state.borrow() {
                State::Constant(_) => {}
                State::Stored(_) => arrays += 1,
                State::Pending(..) => functions += 1,
            }
        }
        functions > MAX_FUNCTIONS || arrays > MAX_ARRAYS
    }

    /// The buffers that this array keeps alive, once each.
    pub fn buffers(&self) -> Vec<Rc<Buffer>> {
        let stored = self.graph().into_iter().filter_map(|it| it.as_stored());
        let mut buffers: Vec<_> = stored.map(|stored| stored.buffer).collect();
        buffers.sort_by_key(Rc::as_ptr);
        buffers.dedup_by_key(|buffer| Rc::as_ptr(buffer));
        buffers
    }

    /// The whole chain as one expression, for a kernel that is about to compute it.
    fn lower(&self) -> Lazy {
        let (graph, stream) = (self.graph(), self.device.stream());
        // A constant is converted here, so that a kernel in `f32` has no step in `f64`.
        let scalar = |value: f64, to| match to {
            Type::Bool => Lazy::Bool(stream.scalar(Mask::from(value != 0.0))),
            Type::F32 => Lazy::F32(stream.scalar(value as f32)),
            Type::F64 => Lazy::F64(stream.scalar(value)),
        };
        let mut lowered: Vec<Lazy> = Vec::with_capacity(graph.len());
        for array in &graph {
            let lazy = match &*array.state.borrow() {
                State::Constant(value) => scalar(*value, array.element_type),
                State::Stored(stored) => stored.lazy(),
                State::Pending(function, computed, inputs) => {
                    array.was_computed.set(true);
                    let input = |input: &Self| match input.as_constant() {
                        Some(value) => scalar(value, *computed),
                        None => {
                            let place = graph.iter().position(|it| it.is_same(input));
                            lowered[place.expect("the graph has every input")].clone()
                        }
                    };
                    let inputs: Vec<_> = inputs.iter().map(input).collect();
                    (function.build(*computed, &inputs)).converted(array.element_type)
                }
            };
            lowered.push(lazy);
        }
        lowered.pop().expect("the graph ends with this array")
    }

    /// Computes or copies the elements into a new buffer.
    pub fn copied(&self) -> Result<Stored> {
        Ok(Stored::new(self.lower().eval()?))
    }

    /// The elements in memory, where they stay from now on.
    pub fn stored(&self) -> Result<Stored> {
        self.as_stored().map_or_else(|| self.store(), Ok)
    }

    /// Moves the elements to a buffer of their own, and lets go of any others.
    pub fn store(&self) -> Result<Stored> {
        let stored = self.copied()?;
        self.state.replace(State::Stored(stored.clone()));
        Ok(stored)
    }

    /// Stores the array if a kernel has computed it before.
    pub fn store_if_computed(&self) -> Result<()> {
        if self.is_pending() && self.was_computed.get() {
            self.store()?;
        }
        Ok(())
    }

    /// Stores the array if a kernel has computed any step of it before.
    pub fn store_if_partly_computed(&self) -> Result<()> {
        let was_computed = |array: &Self| array.is_pending() && array.was_computed.get();
        if self.graph().iter().any(was_computed) {
            self.store()?;
        }
        Ok(())
    }

    /// The expression for a kernel that reads the elements once, and computes them as it goes.
    pub fn in_passing(&self) -> Result<Lazy> {
        self.store_if_partly_computed()?;
        Ok(self.lower())
    }

    /// The buffer, for writing, if it has exactly this array's elements, and nothing else reads it.
    pub fn exclusive(&mut self) -> Option<&mut Owned> {
        let node = Rc::get_mut(&mut self.0)?;
        let State::Stored(stored) = node.state.get_mut() else {
            return None;
        };
        if !stored.is_whole() || !each!(&stored.view, |it| it.is_contiguous()) {
            return None;
        }
        let buffer = Rc::get_mut(&mut stored.buffer)?;
        node.is_nonnegative.set(node.element_type == Type::Bool);
        Some(&mut buffer.elements)
    }
}
