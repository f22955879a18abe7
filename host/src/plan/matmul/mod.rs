//! Which kernel a product gets.

mod blocked;
pub(crate) mod catalog;
mod cost;
pub(crate) mod emulation;
mod mapping;
pub(crate) mod mma_sync;
mod model;
mod product;
mod scratch;
mod small;
mod speeds;
#[cfg(test)]
pub(crate) mod tests;
mod tiling;
pub(crate) mod wgmma;
mod work;

use std::fmt;

use cost::{Choice, Search};
pub(crate) use mapping::Mapping;
pub(crate) use product::{Product, ProductKind, result_shape};
use scratch::Scratch;
pub(crate) use tiling::Tiling;
use warpkit_kernels::matmul::hopper::Hopper;
use warpkit_kernels::matmul::mma_sync::MmaSync;
use warpkit_kernels::matmul::{A, TiledKernel, dot, split_k, tiled};

use crate::element::{DType, FloatType};
use crate::error::{Error, ErrorKind, Result};
use crate::info::DeviceInfo;
use crate::options::{MatmulKernel, Precision};

/// A C with no more elements than this would leave nearly all of any tile empty.
const TINY_ELEMENTS: u64 = 64;
/// The threads that keep a multiprocessor's share of memory busy.
const BUSY_THREADS: u64 = 1024;

#[derive(Clone, Copy)]
pub(crate) enum Technique {
    Naive,
    Tiled,
    Dot { lanes_log2: u32 },
    Blocked(&'static TiledKernel),
    Small(&'static TiledKernel),
    MmaSync(&'static TiledKernel<MmaSync>),
    Wgmma(&'static TiledKernel<Hopper>),
}

impl Technique {
    fn precision(self, product: &Product) -> Precision {
        match self {
            Self::MmaSync(_) | Self::Wgmma(_) => product.options.precision,
            _ => Precision::Full,
        }
    }

    fn emulates(self, product: &Product) -> bool {
        self.precision(product) == Precision::Emulated
    }
}

/// How a product is computed, from [`matmul_plan`](crate::DeviceRef::matmul_plan). Its `Display`
/// is a summary for people, and may change between releases, as may the choice itself.
#[derive(Clone)]
pub struct MatmulPlan {
    pub(crate) technique: Technique,
    pub(crate) tiling: Tiling,
    /// Whether the rest of the plan is for the [transposed](Product::transposed) product.
    pub(crate) transposed: bool,
    /// In an emulated product, the tiling of what is left to CUDA cores.
    pub(crate) fallback: Option<Tiling>,
    pub(crate) scratch: Scratch,
    precision: Precision,
    nanoseconds: f64,
}

impl MatmulPlan {
    /// The rung that multiplies: never `Auto` or `TensorCore`.
    pub fn kernel(&self) -> MatmulKernel {
        match self.technique {
            Technique::Naive => MatmulKernel::Naive,
            Technique::Tiled => MatmulKernel::Tiled,
            Technique::Dot { .. } => MatmulKernel::Dot,
            Technique::Blocked(_) | Technique::Small(_) => MatmulKernel::RegisterBlocked,
            Technique::MmaSync(_) => MatmulKernel::MmaSync,
            Technique::Wgmma(_) => MatmulKernel::Wgmma,
        }
    }

    /// The precision that it multiplies at: the one asked for, or full on CUDA cores. Those
    /// take an emulated product if they are faster.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The memory that it takes from the pool while it runs.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch.bytes
    }

    /// The plan for a product that was [cut](Product::cut_to_walk).
    pub(crate) fn new(device: &DeviceInfo, product: &Product) -> Result<Self> {
        let plan = Self::of_rung(device, product, rung(device, product)?, true);
        if product.options.kernel == MatmulKernel::Auto && plan.precision == Precision::Emulated {
            // Emulation is a permission, and `Full` keeps within its bound.
            let full = Self::of_rung(device, product, MatmulKernel::RegisterBlocked, true);
            if full.nanoseconds < plan.nanoseconds {
                return Ok(full);
            }
        }
        Ok(plan)
    }

    /// A slower plan that needs no scratch, unless the forced kernel cannot do without.
    pub(crate) fn without_scratch(&self, device: &DeviceInfo, product: &Product) -> Option<Self> {
        let frugal = Self::of_rung(device, product, self.kernel(), false);
        if frugal.scratch_bytes() == 0 {
            return Some(frugal);
        }
        (product.options.kernel == MatmulKernel::Auto)
            .then(|| Self::of_rung(device, product, MatmulKernel::RegisterBlocked, false))
    }

    fn of_rung(
        device: &DeviceInfo,
        product: &Product,
        rung: MatmulKernel,
        may_take_scratch: bool,
    ) -> Self {
        let search = Search {
            device,
            product,
            may_take_scratch,
        };
        let choice = match rung {
            _ if product.k == 0 || product.elements() == 0 => None,
            MatmulKernel::Tiled => {
                let tiling = Tiling::new(product, [tiled::SIDE; 2], false);
                Some(Choice::new(Technique::Tiled, tiling))
            }
            MatmulKernel::Dot => Some(dot_shape(search)),
            MatmulKernel::RegisterBlocked if small::suits(device, product) => {
                small::fastest(search)
            }
            MatmulKernel::RegisterBlocked => blocked::fastest(search),
            MatmulKernel::MmaSync => mma_sync::fastest(search),
            MatmulKernel::Wgmma => wgmma::fastest(search),
            _ => None,
        };
        let Choice {
            technique,
            tiling,
            repacked,
            transposed,
            nanoseconds,
        } = choice.unwrap_or_else(|| Choice::new(Technique::Naive, Tiling::by_element(product)));
        let turned = transposed.then(|| product.transposed());
        let product = turned.as_ref().unwrap_or(product);
        let emulates = technique.emulates(product);
        let fallback = emulates.then(|| emulation::fallback_tiling(Search { product, ..search }));
        let partial_bytes = [tiling]
            .iter()
            .chain(&fallback)
            .map(|tiling| tiling.partial_bytes(product))
            .max();
        Self {
            technique,
            tiling,
            transposed,
            fallback,
            scratch: Scratch::new(product, repacked, emulates, partial_bytes.unwrap_or(0)),
            precision: technique.precision(product),
            nanoseconds,
        }
    }

    /// The plan's estimated nanoseconds, its kernel and its amounts of work, as tab-separated text.
    pub(crate) fn describe_work(&self, device: &DeviceInfo, product: &Product) -> Option<String> {
        let choice = Choice {
            repacked: self.scratch.copies.each_ref().map(Option::is_some),
            ..Choice::new(self.technique, self.tiling)
        };
        let turned = self.transposed.then(|| product.transposed());
        let work = cost::describe(device, turned.as_ref().unwrap_or(product), &choice)?;
        Some(format!("{:.0}\t{work}", self.nanoseconds))
    }
}

/// The rung that the options ask for, or an error that names the choices.
fn rung(device: &DeviceInfo, product: &Product) -> Result<MatmulKernel> {
    use MatmulKernel::{Auto, Dot, MmaSync, Naive, RegisterBlocked, TensorCore, Tiled, Wgmma};
    let (dtype, kernel, precision) = (
        product.dtype,
        product.options.kernel,
        product.options.precision,
    );
    let name = DType::from(dtype);
    if precision != Precision::Full && dtype != FloatType::F32 {
        let message = format!("{precision} precision is for f32; {name} takes only full");
        return Err(Error::unnamed(ErrorKind::InvalidArgument, message));
    }
    let mappable = [product.m, product.n, product.k, 2 * product.batch_count()]
        .iter()
        .all(|&side| side <= mapping::MAX_EXTENT);
    let wgmma = mappable && catalog::wgmma(device, dtype, precision).is_some();
    let mma_sync = catalog::mma_sync(device, dtype, precision).is_some();
    let allows = |kernel| match kernel {
        Auto => true,
        Naive | Tiled | RegisterBlocked | Dot => precision == Precision::Full,
        TensorCore | MmaSync => mma_sync,
        Wgmma => wgmma,
    };
    if !allows(kernel) {
        let choices = [
            Auto,
            Naive,
            Tiled,
            RegisterBlocked,
            Dot,
            TensorCore,
            MmaSync,
            Wgmma,
        ]
        .into_iter()
        .filter(|&kernel| allows(kernel));
        let choices: Vec<_> = choices.map(|kernel| kernel.to_string()).collect();
        let (major, minor) = device.compute_capability();
        let hint = if dtype == FloatType::F32 && precision == Precision::Full {
            " (tensor cores take f32 at emulated or tf32 precision)"
        } else {
            ""
        };
        let driver = match device.driver_version() {
            Some((major, minor)) => format!(" with a driver for CUDA {major}.{minor}"),
            None => String::new(),
        };
        let message = format!(
            "the {kernel} kernel cannot multiply this {name} product at {precision} precision on compute capability {major}.{minor}{driver}; choose from {}{hint}",
            choices.join(", ")
        );
        return Err(Error::unnamed(ErrorKind::Unsupported, message));
    }
    Ok(match kernel {
        // A tile is mostly wasted on a vector, but 16-bit values load faster through TMA.
        Auto if product.n == 1
            && wgmma
            && product.operand_bytes() == 2
            && product.m.min(product.k) >= 1024 =>
        {
            Wgmma
        }
        Auto if small::is_fastest(device, product) => RegisterBlocked,
        Auto if product.n == 1 || product.m * product.n <= TINY_ELEMENTS => Dot,
        Auto if precision == Precision::Emulated && !emulation::suits(device) => RegisterBlocked,
        Auto | TensorCore if wgmma && !mma_sync::spares_a_copy(product) => Wgmma,
        Auto | TensorCore if mma_sync => MmaSync,
        Auto => RegisterBlocked,
        forced => forced,
    })
}

/// Lanes share an element where that makes their reads of A neighbours, or there are few elements.
fn dot_shape(search: Search<'_>) -> Choice {
    let Search {
        device, product, ..
    } = search;
    let (a, batch) = (product.matrices[A], dot::BATCH as u64);
    let k_major = product.m < 32 || a.is_row_major();
    let lanes_log2 = if k_major {
        (product.k / (batch / 2)).clamp(1, 32).ilog2()
    } else {
        0
    };
    let wanted = (2 * u64::from(device.multiprocessors()) * BUSY_THREADS) >> lanes_log2;
    let depth = batch << lanes_log2;
    let splits = if search.may_take_scratch {
        (wanted / product.elements())
            .min(product.k / (8 * depth))
            .min(u16::MAX.into())
    } else {
        1
    };
    let tiling = Tiling::by_element(product);
    let tiling = tiling.cut_evenly(tiling.tiles, splits, product.k, depth);
    Choice::new(Technique::Dot { lanes_log2 }, tiling)
}

/// How the `splits` of some `vectors` are added up: the rows that a group of lanes owns, and the base-2
/// logarithm of its lanes. Many vectors share the work of finding their tile, and few share their sums.
pub(crate) fn adding_groups(device: &DeviceInfo, vectors: u64, splits: u64) -> (u32, u32) {
    let busy = u64::from(device.multiprocessors()) * BUSY_THREADS;
    let lanes = (busy / vectors).min(splits.div_ceil(split_k::BATCH as u64));
    (
        1 << (vectors / busy).clamp(1, 4).ilog2(),
        lanes.clamp(1, 32).ilog2(),
    )
}

impl fmt::Display for MatmulPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kernel())?;
        let depth = match self.technique {
            Technique::Blocked(tile) | Technique::Small(tile) => Some(tile.depth),
            Technique::MmaSync(tile) => Some(tile.depth),
            Technique::Wgmma(tile) => Some(tile.depth),
            _ => None,
        };
        if let (Some(depth), [rows, columns]) = (depth, self.tiling.size) {
            write!(f, ", tiles of {rows}x{columns}x{depth}")?;
        }
        if self.transposed {
            f.write_str(" of C's transpose")?;
        }
        write!(f, ", {} precision", self.precision)?;
        if self.tiling.is_triangle {
            f.write_str(", one triangle")?;
        }
        if let Some(cut) = self.tiling.cut {
            write!(f, ", K in {} parts", cut.count)?;
            if cut.long < cut.count {
                write!(f, " ({} short)", cut.count - cut.long)?;
            }
            if cut.tiles < self.tiling.tiles {
                write!(f, " for {} of {} tiles", cut.tiles, self.tiling.tiles)?;
            }
        }
        match &self.scratch.copies {
            [None, None] => {}
            [Some(_), Some(_)] if !self.scratch.shares_one_copy() => {
                f.write_str(", both operands repacked")?
            }
            _ => f.write_str(", one operand repacked")?,
        }
        write!(f, ", {} bytes of scratch", self.scratch_bytes())
    }
}

impl fmt::Debug for MatmulPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MatmulPlan({self})")
    }
}
