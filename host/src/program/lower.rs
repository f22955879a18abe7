//! From a recipe to the fragments in each hole.
//!
//! This spells out every element of a batch, with its whole address, and never emits the same call
//! twice. So elements share what their addresses have in common, with no case written for it.

use std::collections::BTreeMap;

use warpkit_kernels::fusion::cast::Computed;
use warpkit_kernels::fusion::operations::{self, Operation};
use warpkit_kernels::fusion::{MAX_BATCH, Settings, hole, memory, port};
use warpkit_std::paste::{Filling, Fragment, Instruction, PORTS};

use super::{Access, ByAddress, Recipe, Step, StepId};
use crate::element::Width;

/// With no more operands than this, all loads come first, so that they overlap.
const EAGER_OPERANDS: usize = 8;

type Register = u32;

/// The register in which a hole gives, or is handed, element `i` of its batch.
fn value_register(i: usize) -> Register {
    match i.checked_sub(MAX_BATCH) {
        None => (port::RESULTS + i) as Register,
        Some(beyond) => (PORTS + beyond) as Register,
    }
}

/// What an instruction computes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Computation {
    Constant(u64),
    Argument(usize),
    Call(ByAddress<Fragment>, Vec<Register>),
}

/// One hole, as it is being filled.
struct Hole<'a> {
    recipe: &'a Recipe,
    /// The elements in a vector, and the vectors in a batch.
    width: u32,
    vectors: u32,
    code: Vec<Instruction>,
    /// The first register of each result so far.
    known: BTreeMap<Computation, Register>,
    registers: u32,
}

impl Recipe {
    /// What goes into the skeleton's holes.
    pub fn lower(&self) -> Filling {
        let batch = self.settings.width() * self.settings.vectors;
        let mut filling = Filling {
            held: (0..batch as usize).map(value_register).collect(),
            spans: [batch, self.part],
            ..Filling::default()
        };
        for number in 0..hole::COUNT {
            let is_batch = matches!(number, hole::WRITE | hole::READ);
            let mut hole = Hole {
                recipe: self,
                width: if is_batch { self.settings.width() } else { 1 },
                vectors: if is_batch { self.settings.vectors } else { 1 },
                code: Vec::new(),
                known: BTreeMap::new(),
                registers: value_register(MAX_BATCH.max(batch as usize)),
            };
            // No element is left over from vectors of one.
            let is_used = is_batch || self.settings.width() > 1;
            match (number, self.goals.write, self.goals.read, self.goals.place) {
                (hole::SETTINGS, ..) => hole.settings(self.settings),
                (hole::WRITE | hole::WRITE_ONE, Some((to, step)), ..) if is_used => {
                    hole.write(to, step);
                }
                (hole::READ | hole::READ_ONE, _, Some(step), _) if is_used => hole.read(step),
                (hole::PLACE, .., Some(operand)) => {
                    let place = hole.address(operand, 0, 0);
                    hole.give([place]);
                }
                (hole::APPLY, ..) if let Some(step) = self.goals.apply => {
                    let result = hole.compute(step);
                    hole.give(result);
                }
                _ => {}
            }
            filling.registers = filling.registers.max(hole.registers);
            filling.holes.push(hole.code);
        }
        filling
    }
}

impl Hole<'_> {
    /// Emits `computation`, unless it has been, and gives the first of its `results` registers.
    fn emit(&mut self, computation: Computation, results: u32) -> Register {
        if let Some(&register) = self.known.get(&computation) {
            return register;
        }
        let to = self.registers;
        self.registers += results;
        self.code.push(match &computation {
            &Computation::Constant(word) => Instruction::Constant { to, word },
            &Computation::Argument(index) => Instruction::Argument {
                to,
                index: index as u32,
            },
            Computation::Call(fragment, inputs) => Instruction::Call {
                fragment: fragment.0,
                ports: inputs.iter().copied().chain(to..to + results).collect(),
            },
        });
        self.known.insert(computation, to);
        to
    }

    fn constant(&mut self, word: impl Into<u64>) -> Register {
        self.emit(Computation::Constant(word.into()), 1)
    }

    fn call(&mut self, fragment: &'static Fragment, inputs: &[Register], results: u32) -> Register {
        let call = Computation::Call(ByAddress(fragment), inputs.to_vec());
        self.emit(call, results)
    }

    /// Arithmetic on positions.
    fn integer(&mut self, operation: Operation, left: Register, right: Register) -> Register {
        let fragment = operation(Computed::I64).expect("integers have arithmetic");
        self.call(fragment, &[left, right], 1)
    }

    fn argument(&mut self, index: usize, width: Width) -> Register {
        if !self.recipe.loads_arguments() {
            return self.emit(Computation::Argument(index), 1);
        }
        let first = self.emit(Computation::Argument(0), 1);
        let offset = self.constant((index * size_of::<u64>()) as u64);
        let address = self.integer(operations::add, first, offset);
        self.access(access(width, 1).load, address, 0, &[], 1)
    }

    /// Calls a load or store for vector number `vector`, which is skipped if that does not exist.
    fn access(
        &mut self,
        fragment: &'static Fragment,
        address: Register,
        vector: u32,
        stored: &[Register],
        loaded: u32,
    ) -> Register {
        let number = self.constant(vector);
        let count = match vector {
            0 => self.constant(1_u32),
            _ => port::VECTORS as Register,
        };
        self.call(
            fragment,
            &[&[address, number, count], stored].concat(),
            loaded,
        )
    }

    /// The address of `element` of `vector` in `operand`.
    fn address(&mut self, operand: usize, vector: u32, element: u32) -> Register {
        let (recipe, reach) = (self.recipe, self.recipe.operands[operand]);
        let mut address = self.argument(recipe.address_argument(operand), Width::Bits64);
        // The dimension that varies within the batch comes last, so that the rest is shared.
        for dimension in [2, 1 - recipe.batch_dimension, recipe.batch_dimension] {
            let mut terms = vec![(port::POSITIONS + dimension) as Register];
            if dimension == recipe.batch_dimension && vector > 0 {
                let vector = self.constant(vector);
                terms.push(self.integer(operations::mul, port::SPACING as Register, vector));
            }
            if dimension == 0 && element > 0 {
                terms.push(self.constant(element));
            }
            let moves: Vec<_> = match recipe.ranks[dimension] {
                0 => Vec::new(),
                _ if reach.is_linear[dimension] => terms.iter().map(|&term| (0, term)).collect(),
                _ => self.coordinates(dimension, &terms),
            };
            for (axis, distance) in moves {
                let step = match (reach.access, reach.width, dimension, axis) {
                    (Access::Repeated, _, 0, 0) => continue,
                    (Access::Vector, Some(width), 0, 0) => self.constant(width as u64),
                    _ => self.argument(
                        recipe.step_argument(operand, dimension, axis),
                        Width::Bits64,
                    ),
                };
                address = self.call(recipe.indexing.advance(), &[address, distance, step], 1);
            }
        }
        address
    }

    /// Each axis of `dimension` with its coordinate, for the position that is the sum of `terms`.
    fn coordinates(&mut self, dimension: usize, terms: &[Register]) -> Vec<(usize, Register)> {
        let mut rest = terms[0];
        for &term in &terms[1..] {
            rest = self.integer(operations::add, rest, term);
        }
        let (last, mut coordinates) = (self.recipe.ranks[dimension] - 1, Vec::new());
        for axis in 0..last {
            let first = self.recipe.divisor_argument(dimension, axis);
            let [a, b, c] = [0, 1, 2].map(|word| self.argument(first + word, Width::Bits64));
            rest = self.call(self.recipe.indexing.div_rem(), &[rest, a, b, c], 2);
            coordinates.push((axis, rest + 1));
        }
        coordinates.push((last, rest));
        coordinates
    }

    /// The vector and the place in it of each element of the batch.
    fn elements(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let width = self.width;
        (0..self.vectors * width).map(move |i| (i / width, i % width))
    }

    /// One element of `operand`. It is loaded together with those that its access covers.
    fn load(&mut self, operand: usize, vector: u32, element: u32) -> Register {
        let reach = self.recipe.operands[operand];
        let (first_vector, first_element, count, place) = match reach.access {
            Access::Vector => (vector, 0, self.width, element),
            Access::Repeated => (vector, 0, 1, 0),
            Access::Transposed(rows) => {
                let rows = rows.min(self.vectors);
                (vector - vector % rows, element, rows, vector % rows)
            }
            Access::Elements => (vector, element, 1, 0),
        };
        let address = self.address(operand, first_vector, first_element);
        match reach.width {
            Some(width) => {
                self.access(access(width, count).load, address, first_vector, &[], count) + place
            }
            None => address,
        }
    }

    /// The batch's elements of step `goal`. Only the steps that it needs are computed.
    fn compute(&mut self, goal: StepId) -> Vec<Register> {
        let steps = &self.recipe.steps[..=goal as usize];
        let mut is_needed = vec![false; steps.len()];
        is_needed[goal as usize] = true;
        for (id, step) in steps.iter().enumerate().rev() {
            if let (true, Step::Call(_, inputs)) = (is_needed[id], step) {
                for &input in inputs.iter().flatten() {
                    is_needed[input as usize] = true;
                }
            }
        }
        let mut order: Vec<_> = (0..steps.len()).filter(|&id| is_needed[id]).collect();
        if self.recipe.operands.len() <= EAGER_OPERANDS {
            order.sort_by_key(|&id| !matches!(steps[id], Step::Operand(_)));
        }

        let mut values = vec![Vec::new(); steps.len()];
        for id in order {
            for (i, (vector, element)) in self.elements().enumerate() {
                let register = match steps[id] {
                    Step::Operand(operand) => self.load(operand, vector, element),
                    Step::Scalar(number, width) => self.argument(number, width),
                    Step::Given(which) => (port::GIVEN + which) as Register,
                    Step::Handed => value_register(i),
                    Step::Call(fragment, inputs) => {
                        let inputs = inputs.iter().flatten();
                        let inputs: Vec<_> = inputs.map(|&id| values[id as usize][i]).collect();
                        self.call(fragment.0, &inputs, 1)
                    }
                };
                values[id].push(register);
            }
        }
        values.swap_remove(goal as usize)
    }

    /// Hands `results` to the skeleton.
    fn give(&mut self, results: impl IntoIterator<Item = Register>) {
        for (to, from) in (0..).map(value_register).zip(results) {
            self.code.push(Instruction::Copy { to, from });
        }
    }

    fn settings(&mut self, settings: Settings) {
        let constants = settings.to_ports().map(|setting| self.constant(setting));
        self.give(constants);
    }

    fn read(&mut self, step: StepId) {
        let mut results = self.compute(step);
        results.resize(MAX_BATCH.max(results.len()), self.constant(0_u32));
        self.give(results);
    }

    /// Every load comes before the first store, so the output may be one of the inputs.
    fn write(&mut self, operand: usize, step: StepId) {
        let (reach, results) = (self.recipe.operands[operand], self.compute(step));
        let count = match reach.access {
            Access::Vector => self.width,
            Access::Repeated | Access::Transposed(_) | Access::Elements => 1,
        };
        let store = access(reach.width.expect("an output has memory"), count).store;
        let firsts = self.elements().step_by(count as usize);
        for ((vector, element), stored) in firsts.zip(results.chunks(count as usize)) {
            let address = self.address(operand, vector, element);
            self.access(store, address, vector, stored, 0);
        }
    }
}

fn access(width: Width, count: u32) -> memory::Access {
    memory::Access::of(width, count).expect("a plan's vectors have at most 16 bytes")
}
