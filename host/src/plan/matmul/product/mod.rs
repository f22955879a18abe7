//! A product of arrays, reduced to a batch of strided matrices in the form that suits kernels.

mod from_arrays;

use warpkit_kernels::matmul::{A, B, C, Epilogue};
use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::vector::VECTOR_BYTES;
use warpkit_kernels::walk::{Axis, MAX_AXES, Walk};

use super::scratch::CACHE_LINE_BYTES;
use crate::element::{DType, FloatType};
use crate::layout::PerAxis;
use crate::options::MatmulOptions;
use crate::plan::axes::Axes;

pub(crate) use from_arrays::result_shape;

#[derive(Clone, Debug)]
pub(crate) struct Product {
    /// A, B and C.
    pub matrices: [Matrix; 3],
    /// What is added to each C, in the type of A and B.
    pub bias: Option<Matrix>,
    /// Whether B is the transpose of A, in the same memory.
    pub has_one_operand: bool,
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub batches: Axes<3>,
    /// For A and B, the bitwise or of their steps along the batch axes that were
    /// [cut off](Self::cut_to_walk). One plan serves every position along those.
    outer_steps: [i64; 2],
    /// The type of A and B.
    pub dtype: FloatType,
    /// The type of C.
    pub output: FloatType,
    pub options: MatmulOptions,
}

/// All of a product that a plan can depend on: of its addresses, only how they lie in a cache line.
#[derive(PartialEq)]
pub(crate) struct ProductKind {
    sides: [u64; 3],
    matrices: [Option<(u64, i64, i64)>; 4],
    batches: (Axes<3>, [i64; 2]),
    has_one_operand: bool,
    types: [FloatType; 2],
    options: MatmulOptions,
}

impl Product {
    pub fn kind(&self) -> ProductKind {
        let Self {
            matrices: [a, b, c],
            bias,
            has_one_operand,
            m,
            n,
            k,
            ref batches,
            outer_steps,
            dtype,
            output,
            options,
        } = *self;
        let place = |matrix: Matrix| {
            (
                matrix.data.address() % CACHE_LINE_BYTES,
                matrix.row_step,
                matrix.column_step,
            )
        };
        ProductKind {
            sides: [m, n, k],
            matrices: [Some(a), Some(b), Some(c), bias].map(|matrix| matrix.map(place)),
            batches: (batches.clone(), outer_steps),
            has_one_operand,
            types: [dtype, output],
            options: options.alpha(1.0).beta(f64::from(options.beta != 0.0)),
        }
    }

    /// The product that gives the transpose of C.
    pub fn transposed(&self) -> Self {
        let ([a, b, c], mut batches) = (self.matrices, self.batches.clone());
        batches.iter_mut().for_each(|axis| axis.steps.swap(A, B));
        Self {
            matrices: [b, a, c].map(Matrix::transposed),
            bias: self.bias.map(Matrix::transposed),
            m: self.n,
            n: self.m,
            batches,
            outer_steps: [self.outer_steps[B], self.outer_steps[A]],
            ..*self
        }
    }

    /// Whether each C equals its transpose.
    pub fn is_symmetric(&self) -> bool {
        self.has_one_operand && self.m > 1 && self.options.beta == 0.0 && self.bias.is_none()
    }

    pub fn epilogue(&self) -> Epilogue {
        Epilogue {
            alpha: self.options.alpha,
            beta: self.options.beta,
            bias: self.bias.unwrap_or(Epilogue::BARE.bias),
            activation: self.options.activation.into(),
            wide_output: self.output != self.dtype,
        }
    }

    pub fn batch_count(&self) -> u64 {
        self.batches.iter().map(|axis| axis.extent).product()
    }

    /// The elements of all the Cs.
    pub fn elements(&self) -> u64 {
        self.m * self.n * self.batch_count()
    }

    /// The type of the accumulators.
    pub fn accumulator(&self) -> FloatType {
        match self.dtype {
            FloatType::F16 | FloatType::Bf16 | FloatType::F32 => FloatType::F32,
            FloatType::F64 => FloatType::F64,
        }
    }

    /// The bytes in an element of A or B.
    pub fn operand_bytes(&self) -> usize {
        DType::from(self.dtype).size()
    }

    /// The bytes in an element of C.
    pub fn output_bytes(&self) -> usize {
        DType::from(self.output).size()
    }

    /// The bytes in all distinct matrices of an operand.
    pub fn operand_size(&self, operand: usize) -> f64 {
        let lines = self.matrix_count(operand) as f64 * self.line_count(operand) as f64;
        lines * self.k as f64 * self.operand_bytes() as f64
    }

    /// How many splits every tile can have while their partial tiles stay small beside the operands.
    pub fn affordable_splits(&self) -> u64 {
        let c_bytes = self.elements() as f64 * self.accumulator_bytes() as f64;
        ((self.operand_size(A) + self.operand_size(B)) / 16.0 / c_bytes) as u64
    }

    /// The greatest power of two, up to a cache line, that divides the address of every run along the fast axis of array
    /// `which`, or 1 if it has no dense axis.
    pub fn row_alignment(&self, which: usize) -> u64 {
        let matrix = self.matrices[which];
        let step = match (matrix.row_step, matrix.column_step) {
            (step, 1) | (1, step) => step,
            _ => return 1,
        };
        let steps = self
            .batches
            .iter()
            .fold(step, |bits, axis| bits | axis.steps[which]);
        let size = if which == C {
            self.output_bytes()
        } else {
            self.operand_bytes()
        };
        1 << (matrix.data.address() | (steps as u64).wrapping_mul(size as u64) | CACHE_LINE_BYTES)
            .trailing_zeros()
    }

    pub fn accumulator_bytes(&self) -> usize {
        DType::from(self.accumulator()).size()
    }

    /// An operand with its lines along K as rows: A, or B transposed.
    pub fn lines(&self, operand: usize) -> Matrix {
        if operand == A {
            self.matrices[A]
        } else {
            self.matrices[B].transposed()
        }
    }

    pub fn line_count(&self, operand: usize) -> u64 {
        if operand == A { self.m } else { self.n }
    }

    /// The batch axes along which matrix `which` changes, with its step.
    pub fn own_batches(&self, which: usize) -> impl Iterator<Item = (u64, i64)> + Clone {
        self.batches
            .iter()
            .map(move |axis| (axis.extent, axis.steps[which]))
            .filter(|&(_, step)| step != 0)
    }

    /// The distinct matrices of array `which`.
    pub fn matrix_count(&self, which: usize) -> u64 {
        self.own_batches(which).map(|(extent, _)| extent).product()
    }

    /// The product with as many batch axes as a kernel can walk, and the axes left over.
    pub fn cut_to_walk(&self) -> (Self, Axes<3>) {
        let (inner, outer) = self.batches.split_at(self.batches.len().min(MAX_AXES));
        (
            Self {
                batches: inner.into(),
                outer_steps: [A, B].map(|operand| {
                    outer
                        .iter()
                        .fold(0, |bits, axis| bits | axis.steps[operand])
                }),
                ..self.clone()
            },
            outer.into(),
        )
    }

    /// Whether an operand's alignment to a vector is the same at every position along the axes that
    /// were [cut off](Self::cut_to_walk).
    pub fn keeps_alignment(&self, operand: usize) -> bool {
        self.outer_steps[operand] % (VECTOR_BYTES / self.operand_bytes()) as i64 == 0
    }

    /// The batches of a product that was [cut](Self::cut_to_walk).
    pub fn walk(&self) -> Walk<3> {
        Walk::new(&self.batches).expect("the batch axes were cut to fit")
    }

    /// The same product, `offsets` elements further into each array.
    pub fn shifted(&self, offsets: [i64; 3]) -> Self {
        let mut shifted = self.clone();
        for (which, dtype) in [self.dtype, self.dtype, self.output]
            .into_iter()
            .enumerate()
        {
            let data = &mut shifted.matrices[which].data;
            *data = data
                .cast::<u8>()
                .offset(offsets[which] * DType::from(dtype).size() as i64)
                .cast();
        }
        shifted
    }

    /// Puts a copy in an operand's place, given as its `lines`, with `length` elements for each
    /// distinct matrix. Returns the walk over the old matrices and their copies.
    pub fn replace_operand(&mut self, operand: usize, lines: Matrix, length: u64) -> Walk<2> {
        let old: PerAxis<_> = self.own_batches(operand).collect();
        self.matrices[operand] = if operand == A {
            lines
        } else {
            lines.transposed()
        };
        self.outer_steps[operand] = 0;
        self.pack_batches(operand, length);
        let pairs = old.into_iter().zip(self.own_batches(operand));
        let axes: Axes<2> = pairs
            .map(|((extent, from), (_, to))| Axis {
                extent,
                steps: [from, to],
            })
            .collect();
        Walk::new(&axes).expect("the batch axes were cut to fit")
    }

    fn pack_batches(&mut self, which: usize, mut length: u64) {
        for axis in self
            .batches
            .iter_mut()
            .filter(|axis| axis.steps[which] != 0)
        {
            axis.steps[which] = length as i64;
            length *= axis.extent;
        }
    }
}
