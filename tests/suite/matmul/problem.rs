//! One product, run and held against its reference in every element.
//!
//! With `S` the sum of |a||b|, `u` the rounding of the accumulator (f32, or f64 for f64) and `v`
//! that of the output, an element is within
//! `|alpha| S (2 (k + 4) u + p) + 4 u (|beta c| + |bias|) + v |result|`. The factor 2 is for tensor cores,
//! which truncate as they add. The operands' own share `p` is 0 at full precision, 2^-20 when
//! emulated and just over 2^-10 in tf32. Small integers must come out exactly.

use std::fmt;

use anyhow::{Context, Result};
use fastrand::Rng;
use warpkit::{
    Activation, Device, Float, MatmulKernel, MatmulOptions, MatmulOutput, Precision, bf16, f16,
};
use warpkit_workspace::number::{Number, normal, two_to};
use warpkit_workspace::reference::{WideSum, gelu};

use crate::support::*;

/// Rows of A and columns of B repeat after these primes, so a small reference covers a large C.
const ROW_PERIOD: usize = 61;
const COLUMN_PERIOD: usize = 67;

/// The types and the precision of a product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    F32,
    F64,
    F16,
    Bf16,
    F16ToF32,
    Bf16ToF32,
    Tf32,
    Emulated,
}

impl Format {
    /// Those that `kernel` takes, on a card that has it.
    pub fn all_for(kernel: MatmulKernel) -> &'static [Self] {
        use Format::*;
        match kernel {
            MatmulKernel::Auto => &[F32, F64, F16, Bf16, F16ToF32, Bf16ToF32, Tf32, Emulated],
            MatmulKernel::Wgmma => &[F16, Bf16, F16ToF32, Bf16ToF32, Tf32, Emulated],
            MatmulKernel::TensorCore | MatmulKernel::MmaSync => {
                &[F64, F16, Bf16, F16ToF32, Bf16ToF32, Tf32, Emulated]
            }
            _ => &[F32, F64, F16, Bf16, F16ToF32, Bf16ToF32],
        }
    }

    pub fn precision(self) -> (Precision, f64) {
        match self {
            Self::Tf32 => (Precision::Tf32, two_to(-10) + two_to(-21)),
            Self::Emulated => (Precision::Emulated, two_to(-20)),
            _ => (Precision::Full, 0.0),
        }
    }
}

/// An element from its row of A or column of B, and its step along k.
pub type Draw<'a> = &'a dyn Fn(usize, usize, &mut Rng) -> f64;

/// What the operands hold.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    /// Small integers, whose product is exact.
    Integers,
    Normal,
    /// For A and for B.
    Given([Draw<'a>; 2]),
}

#[derive(Clone)]
pub struct Problem<'a> {
    pub kernel: MatmulKernel,
    pub format: Format,
    pub data: Data<'a>,
    /// Of A, B and C, each with two axes or more.
    pub layouts: [Layout; 3],
    pub alpha: f64,
    pub beta: f64,
    /// Small integers, which broadcast to C.
    pub bias: Option<Layout>,
    pub activation: Activation,
    /// Whether B is A's own transpose, whatever its layout says.
    pub is_gram: bool,
    /// The plan's place in the order of estimates.
    pub alternative: u16,
    /// Replaces `2 (k + 4)` in the bound.
    pub roundings: Option<f64>,
}

/// What a device made of a [`Problem`].
pub struct Outcome {
    pub got: Vec<f64>,
    pub plan: String,
    operands: [Vec<f64>; 2],
    /// C before the call, if beta is not zero.
    old: Vec<f64>,
    /// What is added to each element of C, if there is a bias.
    bias: Vec<f64>,
    /// These three describe C's type.
    rounded: fn(f64) -> f64,
    rounding: f64,
    tiniest: f64,
}

impl fmt::Display for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            kernel,
            format,
            alpha,
            beta,
            activation,
            ..
        } = self;
        let [a, b, c] = &self.layouts;
        writeln!(
            f,
            "{kernel:?} {format:?}, alpha {alpha}, beta {beta}, {activation:?}"
        )?;
        if let Some(bias) = &self.bias {
            writeln!(f, "  bias {bias}")?;
        }
        write!(f, "  A {a}\n  B {b}\n  C {c}\n  ")
    }
}

impl Problem<'_> {
    /// `C = A B` on row-major small integers.
    pub fn dense(kernel: MatmulKernel, format: Format, [m, n, k]: [usize; 3]) -> Self {
        Self {
            kernel,
            format,
            data: Data::Integers,
            layouts: [[m, k], [k, n], [m, n]].map(|shape| Layout::row_major(&shape, 0)),
            alpha: 1.0,
            beta: 0.0,
            bias: None,
            activation: Activation::Identity,
            is_gram: false,
            alternative: 0,
            roundings: None,
        }
    }

    /// Multiplies on `device`, and holds C against the reference.
    pub fn check(&self, device: &Device, rng: &mut Rng) -> Result<()> {
        self.checked_plan(device, rng).map(drop)
    }

    /// As [`check`](Self::check), and gives the plan's summary.
    pub fn checked_plan(&self, device: &Device, rng: &mut Rng) -> Result<String> {
        let outcome = self.outcome(device, rng)?;
        let checked = self
            .compare(&outcome)
            .and_then(|()| self.check_symmetry(&outcome.got));
        checked.with_context(|| format!("{self}{}", outcome.plan))?;
        Ok(outcome.plan)
    }

    /// Multiplies on `device`, and checks only the guard bands.
    pub fn outcome(&self, device: &Device, rng: &mut Rng) -> Result<Outcome> {
        match self.format {
            Format::F32 | Format::Tf32 | Format::Emulated => self.run::<f32, f32>(device, rng),
            Format::F64 => self.run::<f64, f64>(device, rng),
            Format::F16 => self.run::<f16, f16>(device, rng),
            Format::Bf16 => self.run::<bf16, bf16>(device, rng),
            Format::F16ToF32 => self.run::<f16, f32>(device, rng),
            Format::Bf16ToF32 => self.run::<bf16, f32>(device, rng),
        }
        .with_context(|| self.to_string())
    }

    fn run<T: Float + Number, U: MatmulOutput<T> + Number>(
        &self,
        device: &Device,
        rng: &mut Rng,
    ) -> Result<Outcome> {
        let [a_layout, b_layout, c_layout] = self.layouts.clone();
        let a = Placed::<T>::input(device, a_layout, &mut self.operand(0, rng))?;
        let b = Placed::<T>::input(device, b_layout, &mut self.operand(1, rng))?;
        let mut c = if self.beta == 0.0 {
            Placed::<U>::output(device, c_layout)?
        } else {
            Placed::updated(device, c_layout, &mut |_| rng.i8(-9..=9).into())?
        };
        let bias = (self.bias.clone())
            .map(|layout| Placed::<T>::input(device, layout, &mut |_| rng.i8(-9..=9).into()))
            .transpose()?;
        let (options, a_view) = (self.options(), a.view()?);
        let b_view = match (self.is_gram, a_view.ndim()) {
            (true, rank) => {
                a_view.permuted_axes(&Vec::from_iter((0..rank - 2).chain([rank - 1, rank - 2])))?
            }
            (false, _) => b.view()?,
        };
        let plan = a_view.matmul_plan(&b_view, options)?.to_string();
        let got = c.write(&mut |c| match &bias {
            Some(bias) => a_view.matmul_add_into(&b_view, &*bias.view()?, c, options),
            None => a_view.matmul_into(&b_view, c, options),
        });
        let spread = |(bias, layout): (&Placed<T>, &Layout)| {
            let (values, positions) = (
                bias.initial(),
                broadcast_positions(&layout.shape, &self.layouts[2].shape),
            );
            positions
                .into_iter()
                .map(|position| values[position])
                .collect()
        };
        Ok(Outcome {
            got: got.with_context(|| plan.clone())?,
            plan,
            operands: [
                a.initial(),
                if self.is_gram {
                    self.transposes(&a.initial())
                } else {
                    b.initial()
                },
            ],
            bias: bias
                .as_ref()
                .zip(self.bias.as_ref())
                .map(spread)
                .unwrap_or_default(),
            old: if self.beta == 0.0 {
                Vec::new()
            } else {
                c.initial()
            },
            rounded: |value| U::narrow(value).widen(),
            rounding: U::ROUNDING,
            tiniest: U::TINIEST,
        })
    }

    pub fn options(&self) -> MatmulOptions {
        MatmulOptions::new()
            .kernel(self.kernel)
            .precision(self.format.precision().0)
            .alpha(self.alpha)
            .beta(self.beta)
            .activation(self.activation)
            .alternative(self.alternative)
    }

    /// The elements of A's transposes.
    fn transposes(&self, a: &[f64]) -> Vec<f64> {
        let [m, _, k] = self.sides();
        let source = |index: usize| index / (m * k) * (m * k) + index % m * k + index / m % k;
        (0..a.len()).map(|index| a[source(index)]).collect()
    }

    /// After how many rows and columns C repeats.
    fn periods(&self) -> [usize; 2] {
        let [m, n, _] = self.sides();
        [
            m.min(ROW_PERIOD),
            n.min(if self.is_gram {
                ROW_PERIOD
            } else {
                COLUMN_PERIOD
            }),
        ]
    }

    fn sides(&self) -> [usize; 3] {
        let side = |operand: usize, from_end| {
            let shape = &self.layouts[operand].shape;
            shape[shape.len() - from_end]
        };
        [side(0, 2), side(1, 1), side(0, 1)]
    }

    /// The elements of A (0) or B (1), by flat index.
    fn operand(&self, operand: usize, rng: &mut Rng) -> impl FnMut(usize) -> f64 + use<> {
        let [m, n, k] = self.sides();
        let lines = self.periods()[operand];
        let matrices: usize = self.layouts[operand].shape.iter().rev().skip(2).product();
        let draw = |index: usize| match self.data {
            Data::Integers => rng.i8(-3..=3).into(),
            Data::Normal => normal(rng),
            Data::Given(draw) => draw[operand](index / k % lines, index % k, rng),
        };
        let distinct: Vec<f64> = (0..matrices * lines * k).map(draw).collect();
        move |index| {
            let (matrix, line, step) = match operand {
                0 => (index / (m * k), index / k % m, index % k),
                _ => (index / (k * n), index % n, index / n % k),
            };
            distinct[(matrix * lines + line % lines) * k + step]
        }
    }

    /// For each distinct element of each matrix of C, its sum and its sum of magnitudes.
    fn sums(&self, a: &[f64], b: &[f64]) -> Vec<(f64, f64)> {
        let [m, n, k] = self.sides();
        let [a_batch, b_batch, batch] = self
            .layouts
            .each_ref()
            .map(|layout| &layout.shape[..layout.shape.len() - 2]);
        let [rows, columns] = self.periods();
        let mut sums = Vec::new();
        for (a_matrix, b_matrix) in std::iter::zip(
            broadcast_positions(a_batch, batch),
            broadcast_positions(b_batch, batch),
        ) {
            for row in 0..rows {
                let mut totals = vec![(WideSum::default(), 0.0); columns];
                for step in 0..k {
                    let left = a[(a_matrix * m + row) * k + step];
                    for ((sum, magnitude), right) in
                        totals.iter_mut().zip(&b[(b_matrix * k + step) * n..])
                    {
                        sum.add(left * right);
                        *magnitude += (left * right).abs();
                    }
                }
                sums.extend(
                    totals
                        .into_iter()
                        .map(|(sum, magnitude)| (sum.value(), magnitude)),
                );
            }
        }
        sums
    }

    fn check_symmetry(&self, got: &[f64]) -> Result<()> {
        if !self.is_gram || self.beta != 0.0 {
            return Ok(());
        }
        let [m, ..] = self.sides();
        let mirrored =
            |index: usize| got[index / (m * m) * (m * m) + index % m * m + index / m % m];
        compare_exactly(&self.layouts[2].shape, got, &mirrored).context("C is not symmetric")
    }

    fn compare(&self, outcome: &Outcome) -> Result<()> {
        let Outcome {
            got,
            old,
            operands: [a, b],
            ..
        } = outcome;
        let sums = self.sums(a, b);
        let [m, n, k] = self.sides();
        let [rows, columns] = self.periods();
        let rounding = outcome.rounding.min(f32::ROUNDING);
        let roundings = self.roundings.unwrap_or(2.0 * (k + 4) as f64);
        let share = roundings * rounding + self.format.precision().1;
        // GELU's tail may end early: the reference's in f64, and the hardware's in 16 bits.
        let tail = match (self.activation, self.format) {
            (Activation::Gelu, Format::F64) => two_to(-1010),
            (Activation::Gelu, Format::Bf16) => two_to(-120),
            _ => 0.0,
        };
        let underflow = tail + outcome.tiniest + k as f64 * outcome.tiniest.min(f32::TINIEST);
        compare(&self.layouts[2].shape, got, &|index| {
            let (matrix, row, column) = (index / (m * n), index / n % m, index % n);
            let (sum, magnitude) = sums[(matrix * rows + row % rows) * columns + column % columns];
            let kept = old.get(index).map_or(0.0, |old| self.beta * old);
            let bias = outcome.bias.get(index).copied().unwrap_or(0.0);
            let total = self.alpha * sum + kept + bias;
            // GELU's slope is at most 1.13, and its own error is within two ulp.
            let (wanted, slope, roundings) = match self.activation {
                Activation::Gelu => (gelu(total), 1.13, 5.0),
                Activation::Relu if total < 0.0 => (0.0, 1.0, 1.0),
                _ => (total, 1.0, 1.0),
            };
            let summing = match (self.data, self.activation) {
                // The reference's own argument is rounded, which the exponential magnifies.
                (Data::Integers, Activation::Gelu) => two_to(-40) * wanted.abs(),
                (Data::Integers, _) => return ((outcome.rounded)(wanted), 0.0),
                _ => {
                    slope
                        * (self.alpha.abs() * magnitude * share
                            + 4.0 * rounding * (kept.abs() + bias.abs()))
                }
            };
            (
                wanted,
                summing + roundings * outcome.rounding * (wanted.abs() + summing) + underflow,
            )
        })
    }
}
