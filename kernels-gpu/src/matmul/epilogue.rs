//! The epilogue, from an accumulator to an element of C: `activation(alpha acc + beta C + bias)`.
//!
//! Every kernel ends with this arithmetic. They differ only in how the results travel to memory.

use warpkit_std::{GlobalPtr, hint};

use crate::matrix::Matrix;
use crate::number::{Float, Real};

/// The function that is applied last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Activation {
    /// None.
    Identity,
    /// Zero for what is negative. NaN stays.
    Relu,
    /// GELU in its tanh form.
    Gelu,
}

/// The parameters of the epilogue.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Epilogue {
    /// The factor of the product.
    pub alpha: f64,
    /// The factor of the old C, which is not read if this is zero.
    pub beta: f64,
    /// `m` by `n`, in the operands' type and the same for a whole batch. Null if there is none.
    pub bias: Matrix,
    /// The function that is applied last.
    pub activation: Activation,
    /// Whether C has the accumulators' type instead of the operands'.
    pub wide_output: bool,
}

impl Epilogue {
    /// The epilogue that stores the accumulators as they are.
    pub const BARE: Self = Self {
        alpha: 1.0,
        beta: 0.0,
        bias: Matrix {
            data: GlobalPtr::null(),
            row_step: 0,
            column_step: 0,
        },
        activation: Activation::Identity,
        wide_output: true,
    };

    #[inline]
    pub(super) fn has_wide_output<T: Float>(&self) -> bool {
        size_of::<T>() == size_of::<T::Wide>() || self.wide_output
    }

    #[inline]
    pub(super) fn has_bias(&self) -> bool {
        !self.bias.data.is_null()
    }

    /// Whether [`scale`](Self::scale) is all that it does.
    #[inline]
    pub(super) fn only_scales(&self) -> bool {
        self.beta == 0.0 && !self.has_bias() && self.activation == Activation::Identity
    }

    /// Whether it leaves the accumulators as they are.
    #[inline]
    pub(super) fn is_identity(&self) -> bool {
        self.alpha == 1.0 && self.only_scales()
    }

    /// The product's own term.
    #[inline]
    pub(super) fn scale<W: Real>(&self, acc: W) -> W {
        W::from_f64(self.alpha) * acc
    }

    /// What the activation is given. `old` and `bias` are called only if they count.
    #[inline]
    pub(super) fn add_terms<W: Real, const N: usize>(
        &self,
        acc: [W; N],
        old: impl FnOnce() -> [W; N],
        bias: impl FnOnce() -> [W; N],
    ) -> [W; N] {
        let mut values = acc;
        if self.alpha != 1.0 {
            values = acc.map(|sum| self.scale(sum));
        }
        if self.beta != 0.0 {
            let (beta, old) = (W::from_f64(self.beta), old());
            values = core::array::from_fn(|i| beta.fma(old[i], values[i]));
        }
        if self.has_bias() {
            let bias = bias();
            values = core::array::from_fn(|i| values[i] + bias[i]);
        }
        values
    }

    /// The results for a C of `O`, before rounding. GELU is long, so its code is there for only
    /// `AT_ONCE` values, and the rest are rotated through those.
    #[inline]
    pub(super) fn activate<O: Float, const N: usize, const AT_ONCE: usize>(
        &self,
        values: [O::Wide; N],
    ) -> [O::Wide; N] {
        let zero = O::Wide::ZERO;
        match self.activation {
            Activation::Identity => values,
            Activation::Relu => values.map(|value| if value < zero { zero } else { value }),
            Activation::Gelu if N <= AT_ONCE => values.map(O::gelu),
            Activation::Gelu => {
                (0..hint::opaque((N / AT_ONCE) as u32)).fold(values, |values, _| {
                    core::array::from_fn(|i| match (i + AT_ONCE).checked_sub(N) {
                        Some(first) => O::gelu(values[first]),
                        None => values[i + AT_ONCE],
                    })
                })
            }
        }
    }
}
