//! From the shapes and layouts of NumPy's `matmul` to a [`Product`].

use warpkit_kernels::matmul::{A, B, C};
use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::walk::Axis;
use warpkit_std::GlobalPtr;

use super::Product;
use crate::element::{DType, member};
use crate::error::{Error, ErrorKind, Result};
use crate::layout::{Layout, PerAxis};
use crate::options::MatmulOptions;
use crate::plan::axes::{self, broadcast_shape};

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

impl Product {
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
}
