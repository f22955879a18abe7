//! A product of arrays, reduced to a batch of strided matrices in the form that suits kernels.

use warpkit_kernels::matmul::{A, B, C, Epilogue};
use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::vector::VECTOR_BYTES;
use warpkit_kernels::walk::{Axis, MAX_AXES, Walk};
use warpkit_std::GlobalPtr;

use super::scratch::CACHE_LINE_BYTES;
use crate::element::{DType, FloatType, member};
use crate::error::{Error, ErrorKind, Result};
use crate::layout::{Layout, PerAxis};
use crate::options::MatmulOptions;
use crate::plan::axes::{self, Axes, broadcast_shape};

/// The shape of the product of arrays of shapes `a` and `b`.
pub(crate) fn result_shape(a: &[usize], b: &[usize]) -> Result<PerAxis<usize>> {
    let mismatch = |why: String| {
        Error::unnamed(
            ErrorKind::Shape,
            format!("cannot multiply {a:?} by {b:?}: {why}"),
        )
    };
    let (a_batch, m, a_k) = match a {
        [batch @ .., m, k] => (batch, Some(*m), k),
        [k] => (&[][..], None, k),
        [] => return Err(mismatch("the first has no axes".into())),
    };
    let (b_batch, b_k, n) = match b {
        [batch @ .., k, n] => (batch, k, Some(*n)),
        [k] => (&[][..], k, None),
        [] => return Err(mismatch("the second has no axes".into())),
    };
    if a_k != b_k {
        return Err(mismatch(format!(
            "the first has {a_k} columns, and the second {b_k} rows"
        )));
    }
    let mut shape = broadcast_shape(a_batch, b_batch)
        .map_err(|error| mismatch(format!("batch {}", error.message())))?;
    shape.extend(m.into_iter().chain(n));
    Ok(shape)
}

fn broadcast_bias(bias: &Layout, shape: &[usize]) -> Result<Layout> {
    bias.broadcast(shape).map_err(|_| {
        let message = format!(
            "a bias of shape {:?} does not broadcast to the product's, {shape:?}",
            bias.shape
        );
        Error::unnamed(ErrorKind::Shape, message)
    })
}

/// A bias that was broadcast to a batch of Cs, as the one matrix that they share.
fn bias_matrix(data: GlobalPtr<()>, layout: &Layout) -> Result<Matrix> {
    let mut steps = layout
        .axes()
        .rev()
        .map(|(extent, step)| if extent > 1 { step as i64 } else { 0 });
    let [column_step, row_step] = [(); 2].map(|()| steps.next().unwrap_or(0));
    if steps.any(|step| step != 0) {
        let message =
            "the bias differs between the matrices of the batch; add such a one with an expression";
        return Err(Error::unnamed(ErrorKind::Shape, message));
    }
    Ok(Matrix {
        data,
        row_step,
        column_step,
    })
}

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

    /// From the first element and layout of A, B and C, whose shapes fit, and of any bias.
    pub fn new(
        arrays: [(GlobalPtr<()>, &Layout); 3],
        bias: Option<(GlobalPtr<()>, &Layout)>,
        [dtype, output]: [DType; 2],
        mut options: MatmulOptions,
    ) -> Result<Self> {
        // A vector becomes a matrix of one row or column, and C gains that axis too.
        let mut layouts = arrays.map(|(_, layout)| layout.clone());
        let mut bias = bias
            .map(|(data, layout)| {
                broadcast_bias(layout, &layouts[C].shape).map(|layout| (data, layout))
            })
            .transpose()?;
        for (operand, from_end) in [(B, 0), (A, 1)] {
            if layouts[operand].shape.len() == 1 {
                let [a, b, c] = &mut layouts;
                let bias = bias.as_mut().map(|(_, layout)| layout);
                for layout in [if operand == A { a } else { b }, c]
                    .into_iter()
                    .chain(bias)
                {
                    let place = layout.shape.len() - from_end;
                    layout.shape.insert(place, 1);
                    layout.strides.insert(place, 0);
                }
            }
        }
        let batch_shape = &layouts[C].shape[..layouts[C].shape.len() - 2];
        let (mut sides, mut batch_strides) = ([[0; 2]; 3], <[PerAxis<isize>; 3]>::default());
        let mut matrices = arrays.map(|(data, _)| Matrix {
            data,
            row_step: 0,
            column_step: 0,
        });
        for (which, Layout { shape, strides, .. }) in layouts.iter().enumerate() {
            let batch = shape.len() - 2;
            sides[which] = [shape[batch] as u64, shape[batch + 1] as u64];
            (matrices[which].row_step, matrices[which].column_step) =
                (strides[batch] as i64, strides[batch + 1] as i64);
            batch_strides[which] = Layout::strided(&shape[..batch], &strides[..batch])
                .broadcast(batch_shape)?
                .strides;
        }
        let batches = axes::merged(
            axes::shared(
                batch_shape,
                batch_strides.each_ref().map(|strides| &strides[..]),
            ),
            C,
        );
        let ([m, k], [_, n]) = (sides[A], sides[B]);
        if k == 0 {
            // The empty sum adds nothing, whatever alpha is: -0 keeps even the sign of a zero in C.
            options.alpha = if options.beta == 0.0 { 0.0 } else { -0.0 };
        }
        let [a, b] = [matrices[A], matrices[B].transposed()]
            .map(|lines| (lines.data.address(), lines.row_step, lines.column_step));
        Ok(Self {
            matrices,
            bias: bias
                .map(|(data, layout)| bias_matrix(data, &layout))
                .transpose()?,
            has_one_operand: m == n
                && a == b
                && batches.iter().all(|axis| axis.steps[A] == axis.steps[B]),
            m,
            n,
            k,
            batches,
            outer_steps: [0; 2],
            dtype: member(dtype)?,
            output: member(output)?,
            options,
        }
        .with_batches_as_rows()
        .with_long_rows())
    }

    /// Batches that share B and continue the rows of A and C are just a taller matrix.
    fn with_batches_as_rows(mut self) -> Self {
        let rows = Axis {
            extent: self.m,
            steps: [self.matrices[A].row_step, 0, self.matrices[C].row_step],
        };
        if let Some(&batch) = self.batches.first().filter(|batch| batch.steps[B] == 0)
            && self.bias.is_none_or(|bias| bias.row_step == 0)
            && let [rows] = axes::merged([rows, batch], C)[..]
        {
            (self.m, self.matrices[A].row_step, self.matrices[C].row_step) =
                (rows.extent, rows.steps[A], rows.steps[C]);
            self.batches.remove(0);
        }
        self
    }

    /// Transposes the whole product if that makes C row-major, or makes a vector result a column.
    fn with_long_rows(self) -> Self {
        let c = self.matrices[C];
        let is_wide = self.m == 1 || c.row_step.unsigned_abs() < c.column_step.unsigned_abs();
        if self.n > 1 && is_wide {
            self.transposed()
        } else {
            self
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
