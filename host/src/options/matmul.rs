//! What a caller can choose about a product.

use std::fmt;

use warpkit_kernels::matmul as kernels;

/// A rung of the ladder of kernels. The choice never lowers precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatmulKernel {
    /// The fastest that the card, the type, the precision and the free memory allow.
    #[default]
    Auto,
    /// One thread for each element, straight from global memory.
    Naive,
    /// Square tiles in shared memory.
    Tiled,
    /// Warp tiles in registers, with pipelined loads.
    RegisterBlocked,
    /// A few lanes for each element: for a matrix times a vector, and for tiny matrices.
    Dot,
    /// The card's best tensor-core kernel.
    TensorCore,
    /// Tensor cores through `mma.sync`, on sm_80 and later.
    MmaSync,
    /// Tensor cores through TMA and `wgmma`, on Hopper. Not for `f64`.
    Wgmma,
}

impl fmt::Display for MatmulKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Naive => "naive",
            Self::Tiled => "tiled",
            Self::RegisterBlocked => "register-blocked",
            Self::Dot => "dot",
            Self::TensorCore => "tensor-core",
            Self::MmaSync => "mma-sync",
            Self::Wgmma => "wgmma",
        })
    }
}

/// How `f32` is multiplied. Each bound is on an element's error, where S is its sum of `|a| |b|`,
/// and holds short of underflow and overflow in `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// In the type's own arithmetic, or `f32` for 16-bit types. For `f32`: `K 2^-24 S`.
    ///
    /// For `f16` and `bf16`: `K 2^-23 S`, since tensor cores round toward zero. Subnormal operands
    /// are not flushed, but count in S as the least normal value: 2^-14 in `f16`, and 2^-126 in
    /// `bf16`. A 16-bit C then rounds that result once, to nearest.
    #[default]
    Full,
    /// As three `f16` products on tensor cores: `(K + 64) 2^-24 S`, and usually nearer than
    /// [`Full`](Self::Full). Tiles that this cannot be promised for, as when a row's magnitudes
    /// spread too far or it holds an infinity or NaN, are computed as `Full`. So is the whole
    /// product where that is faster, unless a tensor-core kernel is forced.
    Emulated,
    /// On tensor cores, with operands rounded to 11 significant bits: `(2^-10 + K 2^-23) S`.
    Tf32,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Full => "full",
            Self::Emulated => "emulated",
            Self::Tf32 => "tf32",
        })
    }
}

/// A function that a product applies to each element before it is rounded and stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// None.
    #[default]
    Identity,
    /// Zero for what is negative. NaN stays NaN.
    Relu,
    /// GELU in its tanh form, as [`Expr::gelu`](crate::Expr::gelu) but for the last bit of a 16-bit result.
    Gelu,
}

impl From<Activation> for kernels::Activation {
    fn from(activation: Activation) -> Self {
        match activation {
            Activation::Identity => Self::Identity,
            Activation::Relu => Self::Relu,
            Activation::Gelu => Self::Gelu,
        }
    }
}

/// Options of a product `C = activation(alpha A B + beta C)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct MatmulOptions {
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
    pub(crate) kernel: MatmulKernel,
    pub(crate) precision: Precision,
    pub(crate) activation: Activation,
    pub(crate) alternative: u16,
}

impl Default for MatmulOptions {
    fn default() -> Self {
        Self {
            alpha: 1.0,
            beta: 0.0,
            kernel: MatmulKernel::Auto,
            precision: Precision::Full,
            activation: Activation::Identity,
            alternative: 0,
        }
    }
}

impl MatmulOptions {
    /// `C = A B`, at full precision, by the fastest kernel.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the factor of the product. It is rounded to `f32` unless the type is `f64`.
    pub fn alpha(mut self, alpha: f64) -> Self {
        self.alpha = alpha;
        self
    }

    /// Sets the factor of the old C, for [`matmul_into`](crate::DeviceRef::matmul_into). With 0, C
    /// is never read.
    pub fn beta(mut self, beta: f64) -> Self {
        self.beta = beta;
        self
    }

    /// Sets the function that is applied last, after any [bias](crate::DeviceRef::matmul_add).
    pub fn activation(mut self, activation: Activation) -> Self {
        self.activation = activation;
        self
    }

    /// Takes the rung's plan that is `rank` places behind the fastest by its estimate, or the slowest
    /// if there are too few. This is how plans are measured and tested.
    #[doc(hidden)]
    pub fn alternative(mut self, rank: u16) -> Self {
        self.alternative = rank;
        self
    }

    /// Forces a kernel. One that the card, type or precision does not allow is an error.
    pub fn kernel(mut self, kernel: MatmulKernel) -> Self {
        self.kernel = kernel;
        self
    }

    /// Lets `f32` use tensor cores. A card without them computes at full precision, and so does
    /// [`Auto`](MatmulKernel::Auto) where that is faster.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
        self
    }
}
