//! Chooses one of a kernel's entries for its arguments, and enqueues it.

use smallvec::SmallVec;
use warpkit_std::__private::{Walking, can_walk, vector_len};
use warpkit_std::{Kernel, KernelFn};

use super::arguments::{Elementwise, Operands};
use super::config::Demands;
use super::walk::{self, Plan, Strided};
use super::{Arguments, KernelModule, LaunchConfig};
use crate::array::RawView;
use crate::backend::Placement;
use crate::device::{Function, Stream};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::copy::copy;

/// Enough threads to hide latency, and few enough to suit any register count.
const ELEMENTWISE_THREADS: u32 = 256;

/// A call of `launch` or `for_each`, with its arguments taken apart.
pub(super) struct Launch<'a, 'host, P: Arguments> {
    op: &'static str,
    module: &'a KernelModule,
    kernel: &'a KernelFn<P>,
    /// `None` for `for_each`.
    config: Option<LaunchConfig>,
    stream: Stream,
    raw: P::Raw,
    operands: Operands<'host>,
}

impl<'a, 'host, P: Arguments> Launch<'a, 'host, P> {
    pub fn new(
        op: &'static str,
        module: &'a KernelModule,
        kernel: &'a KernelFn<P>,
        config: Option<LaunchConfig>,
        arguments: P::Host<'host>,
    ) -> Result<Self> {
        let mut operands = Operands::default();
        let raw = P::send(arguments, &mut operands)?;
        let stream = operands.stream.unwrap_or(module.device().stream()).clone();
        module.device().expect_same(stream.device(), "array")?;
        Ok(Self {
            op,
            module,
            kernel,
            config,
            stream,
            raw,
            operands,
        })
    }

    pub fn run(&self) -> Result<()> {
        // This reports stale PTX by the kernel's name, before any other entry is looked for.
        self.module
            .entry(self.kernel.name(), self.kernel.signature())?;
        let arrays = &self.operands.elementwise;
        let own_entry = |threads| self.enqueue(self.kernel.raw(), self.raw, threads, arrays);
        let Some(shape) = self.operands.elementwise_shape()? else {
            return own_entry(None);
        };
        let len = shape.iter().product();
        if len == 0 {
            return own_entry(Some(0));
        }
        let is_dense = |array: &Elementwise<'_>| {
            array.view.len() == len && array.view.layout().is_contiguous()
        };
        match self.plan(arrays, &shape)? {
            Some(plan) if plan.has_vectors || !arrays.iter().all(is_dense) => {
                self.walk(plan, arrays)
            }
            Some(_) => own_entry(Some(len)),
            None => self.run_on_copies(&shape),
        }
    }

    fn plan(&self, arrays: &[Elementwise<'_>], shape: &[usize]) -> Result<Option<Plan>> {
        let strided = arrays.iter().map(|array| {
            Ok(Strided {
                position: array.position,
                is_written: array.is_written,
                address: array.view.address(),
                element_bytes: array.view.dtype().size(),
                layout: array.view.layout().broadcast(shape)?,
            })
        });
        let strided = strided.collect::<Result<SmallVec<[_; 4]>>>()?;
        // The builder keeps this entry only if the function cannot tell which thread calls it.
        let may_use_vectors = self.config.is_none()
            && self.kernel.bounds().cluster_blocks() == 1
            && self.module.has_entry(self.kernel.walk(true).info().name());
        Ok(walk::plan(&strided, may_use_vectors.then(vector_len::<P>)))
    }

    fn walk(&self, Plan { walk, has_vectors }: Plan, arrays: &[Elementwise<'_>]) -> Result<()> {
        if !can_walk::<P>() {
            let name = self.kernel.name();
            let message = format!(
                "the parameters of kernel `{name}` leave no room for strides; \
                 pass a large table as `&[T]`, or use contiguous arrays of one shape"
            );
            return Err(Error::unnamed(ErrorKind::Shape, message));
        }
        let params = Walking {
            raw: self.raw,
            walk,
        };
        let threads = Some(walk.threads as usize);
        self.enqueue(self.kernel.walk(has_vectors), params, threads, arrays)
    }

    /// For views with more axes than a walk has: runs on contiguous copies, and copies outputs back.
    fn run_on_copies(&self, shape: &[usize]) -> Result<()> {
        let originals = &self.operands.elementwise;
        let copy_of = |array: &Elementwise<'_>| {
            let dense =
                RawView::allocate(&self.stream, shape, array.view.dtype(), Placement::Device)?;
            // SAFETY: nothing overlaps a new array.
            unsafe { copy(self.op, &array.view.on(&self.stream)?, &dense)? };
            Ok(dense)
        };
        let copies = originals.iter().map(copy_of).collect::<Result<Vec<_>>>()?;
        let pairs = || originals.iter().zip(&copies);
        let arrays = Vec::from_iter(pairs().map(|(array, view)| Elementwise { view, ..*array }));
        let plan = self.plan(&arrays, shape)?;
        self.walk(
            plan.expect("contiguous arrays merge into one axis"),
            &arrays,
        )?;
        pairs()
            .filter(|(array, _)| array.is_written)
            // SAFETY: the kernel borrows this view for writing, and its copy is a new array.
            .try_for_each(|(array, dense)| unsafe { copy(self.op, dense, array.view) })
    }

    /// Launches one of the kernel's entries. An elementwise one needs `threads` threads along x.
    fn enqueue<Raw: Copy + 'static>(
        &self,
        entry: &Kernel<Raw>,
        mut params: Raw,
        threads: Option<usize>,
        arrays: &[Elementwise<'_>],
    ) -> Result<()> {
        let (name, bounds) = (self.kernel.name(), self.kernel.bounds());
        let compiled = self
            .module
            .entry(entry.info().name(), self.kernel.signature())?;
        let function = compiled.and_then(|compiled| compiled.function.as_ref());
        let declared_bytes = compiled.map_or(0, |compiled| compiled.static_shared_bytes);
        let demands = Demands {
            name,
            max_threads: function
                .map_or(u32::MAX, Function::max_threads)
                .min(bounds.max_threads()),
            cluster: bounds.cluster_blocks(),
            static_shared_bytes: function.map_or(declared_bytes, Function::static_shared_bytes),
            default_shared_bytes: bounds.dynamic_shared_bytes(),
        };
        let config = settle(self.config, threads, &demands)?;
        let shape = config.shape(&demands, self.module.device().info())?;

        let mut reads = SmallVec::<[_; 4]>::from_slice(&self.operands.reads);
        let mut writes = SmallVec::<[_; 4]>::from_slice(&self.operands.writes);
        for array in arrays {
            if array.is_written {
                &mut writes
            } else {
                &mut reads
            }
            .push(array.view);
        }
        self.stream.enqueue(self.op, &reads, &writes, |queue| {
            let Some(shape) = &shape else { return Ok(()) };
            // SAFETY: a `KernelFn` is a safe function, or the caller of `launch_unsafe` ensures its
            // conditions. The entry was built from the same declaration, and `run` made `params` for
            // it. It reaches only arrays that are borrowed as it uses them and given to `enqueue`,
            // and `settle` ensures a 1-D launch, in which no two threads share an element.
            unsafe {
                match function {
                    Some(function) => {
                        queue.launch_function(function, shape, &mut [(&raw mut params).cast()])
                    }
                    None => {
                        // A recording may outlive the borrow. A declaration is plain data, so
                        // its copy is as good.
                        let entry = std::ptr::read(entry);
                        queue.simulate(name, shape, move || entry.simulate(&params))
                    }
                }
            }
        })
    }
}

/// Chooses the launch of a kernel that needs `threads` threads, or checks the one that the caller chose.
fn settle(
    config: Option<LaunchConfig>,
    threads: Option<usize>,
    kernel: &Demands<'_>,
) -> Result<LaunchConfig> {
    let problem = match (config, threads) {
        (None, Some(len)) => {
            let block = kernel.max_threads.min(ELEMENTWISE_THREADS);
            return Ok(LaunchConfig::covering([len], [block as usize]));
        }
        (None, None) => "takes no `&T` or `&mut T` to run over; use `launch`".to_owned(),
        (Some(config), Some(len)) if !config.is_one_thread_each(len) => {
            format!("is elementwise, so it needs a 1-D launch of at least {len} threads")
        }
        (Some(config), _) => return Ok(config),
    };
    let message = format!("kernel `{}` {problem}", kernel.name);
    Err(Error::unnamed(ErrorKind::InvalidArgument, message))
}
