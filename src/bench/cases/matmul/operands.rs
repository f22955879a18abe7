//! The arrays of a product, and its reference.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use warpkit::{Activation, DeviceArray, DeviceRef, DeviceView, Float, MatmulOptions, Precision};

use super::{Form, Product};
use crate::bench::Bench;
use crate::bench::cases::SPOT_CHECKS;
use crate::bench::cublas::{Cublas, Gemm};
use crate::bench::data::{Pattern, poisoned, repeats, spots};
use crate::number::{Number, two_to};
use crate::reference::{WideSum, check, gelu};

/// How many products the host may spend on one reference.
const REFERENCE_PRODUCTS: usize = 4 << 20;

/// A batch of matrices, each stored as it is or transposed.
#[derive(Clone)]
struct Operand<T: Float> {
    values: Rc<Pattern<T>>,
    stored: Rc<DeviceArray<T>>,
    transposed: bool,
}

impl<T: Float + Number> Operand<T> {
    fn new(
        bench: &Bench,
        values: Pattern<T>,
        mut shape: [usize; 3],
        transposed: bool,
    ) -> Result<Self> {
        if transposed {
            shape.swap(1, 2);
        }
        let stored = values.tile(bench.device(), &shape)?;
        Ok(Self {
            values: Rc::new(values),
            stored: Rc::new(stored),
            transposed,
        })
    }

    fn view(&self) -> Result<DeviceView<'_, T>> {
        let axes = if self.transposed {
            [0, 2, 1]
        } else {
            [0, 1, 2]
        };
        Ok(self.stored.permuted_axes(&axes)?)
    }

    /// A row, or else a column, of one matrix.
    fn line(&self, matrix: usize, index: usize, is_row: bool) -> impl Iterator<Item = f64> {
        let (rows, columns) = (self.stored.shape()[1], self.stored.shape()[2]);
        let (start, stride) = if is_row == self.transposed {
            (index, columns)
        } else {
            (index * columns, 1)
        };
        self.values.line(matrix * rows * columns + start, stride)
    }
}

pub struct Operands<T: Float> {
    a: Operand<T>,
    b: Operand<T>,
    /// A value for each column.
    bias: Option<(Pattern<T>, DeviceArray<T>)>,
    pub product: Product,
}

/// For each element that is checked, its sum and the sum of its terms' magnitudes.
pub struct Reference(Vec<(f64, f64)>);

impl<T: Float + Number> Operands<T> {
    pub fn new(bench: &Bench, product: Product, draw: fn(u64) -> Pattern<T>) -> Result<Self> {
        let gemm @ Gemm { batch, m, n, k, .. } = product.gemm;
        let a = Operand::new(bench, draw(1), [batch, m, k], gemm.a_transposed)?;
        let b = match product.form {
            Form::Gram => Operand {
                transposed: gemm.b_transposed,
                ..a.clone()
            },
            _ => Operand::new(bench, draw(2), [batch, k, n], gemm.b_transposed)?,
        };
        let bias = matches!(product.form, Form::Linear(_)).then(|| {
            let values = draw(3);
            values.tile(bench.device(), &[n]).map(|bias| (values, bias))
        });
        Ok(Self {
            a,
            b,
            bias: bias.transpose()?,
            product,
        })
    }

    pub fn views(&self) -> Result<[DeviceView<'_, T>; 2]> {
        Ok([self.a.view()?, self.b.view()?])
    }

    pub fn output(&self, bench: &Bench) -> Result<DeviceArray<T>> {
        let Gemm { batch, m, n, .. } = self.product.gemm;
        poisoned(bench.device(), &[batch, m, n])
    }

    pub fn multiply(&self, c: &mut DeviceRef<T>, options: MatmulOptions) -> Result<()> {
        let [a, b] = self.views()?;
        Ok(match &self.bias {
            Some((_, bias)) => a.matmul_add_into(&b, bias, c, options),
            None => a.matmul_into(&b, c, options),
        }?)
    }

    /// The bare product.
    pub fn multiply_in_cublas(&self, cublas: &Cublas, c: &mut DeviceRef<T>) -> Result<()> {
        cublas.multiply(self.product.gemm, &self.a.stored, &self.b.stored, c)
    }

    /// One triangle of a Gram product.
    pub fn multiply_in_syrk(&self, cublas: &Cublas, c: &mut DeviceRef<T>) -> Result<()> {
        cublas.syrk(self.product.gemm, &self.a.stored, c)
    }

    /// The element at a flat index of the product, and the sum of its terms' magnitudes.
    fn exact(&self, index: usize) -> (f64, f64) {
        let Gemm { m, n, k, .. } = self.product.gemm;
        let row = self.a.line(index / (m * n), index / n % m, true);
        let column = self.b.line(index / (m * n), index % n, false);
        let (mut sum, mut magnitude) = (WideSum::default(), 0.0);
        for ((a, b), times) in row.zip(column).zip(repeats(k)) {
            sum.add(times * a * b);
            magnitude += (times * a * b).abs();
        }
        (sum.value(), magnitude)
    }

    fn spots(&self, c: &DeviceRef<T>) -> Result<Vec<(usize, f64)>> {
        spots(c, SPOT_CHECKS.min(REFERENCE_PRODUCTS / self.product.gemm.k))
    }

    /// The reference for the places at which an [`output`](Self::output) is checked.
    pub fn reference(&self, c: &DeviceRef<T>) -> Result<Reference> {
        let places = self.spots(c)?.into_iter();
        Ok(Reference(
            places.map(|(index, _)| self.exact(index)).collect(),
        ))
    }

    /// Checks our result, and gives its normwise error against the bare product.
    pub fn check(&self, c: &DeviceRef<T>, Reference(exact): &Reference) -> Result<f64> {
        let (
            Gemm {
                n, k, precision, ..
            },
            found,
        ) = (self.product.gemm, self.spots(c)?);
        // On random data, the roundings of a sum and of tf32's operands are independent, so their
        // total grows with the root of K.
        let root_k = (k as f64).sqrt();
        let mut per_term = (8.0 + 2.0 * root_k) * T::ROUNDING.min(f32::ROUNDING);
        if precision == Precision::Tf32 {
            per_term += two_to(-9) * (8.0 / root_k).min(1.0);
        }
        for (&(index, got), &(sum, magnitude)) in found.iter().zip(exact) {
            let (row, column) = (index / n, index % n);
            let bias = self.bias.as_ref().map_or(0.0, |(bias, _)| bias.at(column));
            // GELU's slope is at most 1.13, and its own error is within two roundings.
            let (wanted, slope, roundings) = match self.product.form {
                Form::Linear(Activation::Gelu) => (gelu(sum + bias), 1.13, 3.0),
                Form::Linear(Activation::Relu) => ((sum + bias).max(0.0), 1.0, 1.0),
                _ => (sum + bias, 1.0, 1.0),
            };
            let summing = slope * per_term * (magnitude + bias.abs());
            let bound = summing + roundings * T::ROUNDING * wanted.abs() + T::TINIEST;
            check(index, got, wanted, bound)
                .with_context(|| format!("row {row}, column {column}"))?;
        }
        Ok(normwise_error(&found, exact))
    }

    /// Runs both sides and checks them; gives our normwise error, and cuBLAS's if it is there.
    pub fn verify(&self, bench: &Bench) -> Result<(f64, Option<f64>)> {
        let mut c = self.output(bench)?;
        self.multiply(&mut c, self.product.options)?;
        let reference = self.reference(&c)?;
        let ours = self.check(&c, &reference)?;

        let mut theirs = None;
        if let Some(cublas) = bench.cublas() {
            let mut c = self.output(bench)?;
            self.multiply_in_cublas(&cublas, &mut c)?;
            let error = normwise_error(&self.spots(&c)?, &reference.0);
            ensure!(
                error < 0.05,
                "cuBLAS computed another product: its error is {error:e}"
            );
            theirs = Some(error);
        }
        Ok((ours, theirs))
    }
}

fn normwise_error(found: &[(usize, f64)], exact: &[(f64, f64)]) -> f64 {
    let errors = found
        .iter()
        .zip(exact)
        .map(|((_, got), (wanted, _))| got - wanted);
    let norm = exact.iter().map(|(wanted, _)| wanted * wanted).sum::<f64>();
    (errors.map(|error| error * error).sum::<f64>() / norm).sqrt()
}
