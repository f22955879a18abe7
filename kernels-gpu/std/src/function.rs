//! Kernels that are ordinary functions, with arguments that the compiler checks.

use core::fmt;

use crate::params::Params;
use crate::{Arch, Bounds, Kernel, KernelInfo};

/// A kernel declared by [`kernel!`](crate::kernel). `P` is the tuple of its parameter types.
pub struct KernelFn<P: Params> {
    kernel: Kernel<P::Raw>,
    signature: u32,
}

impl<P: Params> KernelFn<P> {
    /// # Safety
    /// `thread` is sound for all parameters that warpkit's safe launch can make.
    #[doc(hidden)]
    pub const unsafe fn declare(
        name: &'static str,
        bounds: Bounds,
        signature: u32,
        thread: unsafe fn(&P::Raw),
    ) -> Self {
        Self {
            kernel: Kernel::declare(name, "", Arch::Sm75, bounds, thread),
            signature,
        }
    }

    /// The name of its PTX entry, which is that of its static.
    pub const fn name(&self) -> &'static str {
        self.info().name()
    }

    /// Its largest block, and its default dynamic shared memory.
    pub const fn bounds(&self) -> Bounds {
        self.info().bounds()
    }

    const fn info(&self) -> &KernelInfo {
        self.kernel.info()
    }

    /// A hash of the declaration, which its PTX entry carries too.
    #[doc(hidden)]
    pub const fn signature(&self) -> u32 {
        self.signature
    }

    #[doc(hidden)]
    pub const fn raw(&self) -> &Kernel<P::Raw> {
        &self.kernel
    }
}

impl<P: Params> fmt::Debug for KernelFn<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelFn")
            .field("name", &self.name())
            .field("bounds", &self.bounds())
            .finish()
    }
}

/// One step of FNV-1a.
pub(crate) const fn mix(hash: u32, value: u32) -> u32 {
    (hash ^ value).wrapping_mul(0x0100_0193)
}

/// Hashes the parameters' layout and spelling with the bounds.
pub const fn signature<P: Params>(spelling: &str, bounds: Bounds) -> u32 {
    let mut hash = mix(
        mix(P::LAYOUT, bounds.max_threads()),
        bounds.cluster_blocks(),
    );
    let mut rest = spelling.as_bytes();
    while let [byte, tail @ ..] = rest {
        // Compilers differ in how `stringify!` spaces its text.
        if !byte.is_ascii_whitespace() {
            hash = mix(hash, *byte as u32);
        }
        rest = tail;
    }
    hash
}

/// Declares functions as kernels.
///
/// Each declaration gives a static [`KernelFn`] for the host to launch, and a PTX entry of the same
/// name. [`Bounds`] may follow the function; the default allows blocks of up to 1024 threads. There
/// may be up to 12 parameters, of the types listed under [`Param`](crate::Param).
///
/// ```
/// use warpkit_std::{Bounds, GlobalAtomics, thread};
///
/// /// Elementwise: it is called once for each element of `x` and `y`.
/// fn saxpy(a: f32, x: &f32, y: &mut f32) {
///     *y += a * x;
/// }
///
/// fn count_above<T: PartialOrd>(limit: T, x: &[T], count: GlobalAtomics<u32>) {
///     if x.get(thread::index_1d() as usize).is_some_and(|x| *x > limit) {
///         count.at(0).fetch_add(1);
///     }
/// }
///
/// warpkit_std::kernel! {
///     /// `y += a * x`
///     pub static SAXPY: fn(f32, &f32, &mut f32) = saxpy;
///     /// Counts the elements above a limit.
///     pub static COUNT_ABOVE: fn(f64, &[f64], GlobalAtomics<u32>) = count_above, Bounds::threads(256);
/// }
/// ```
///
/// The function must match its declaration:
///
/// ```compile_fail,E0308
/// fn clear(x: &mut f64) {}
/// warpkit_std::kernel!(static CLEAR: fn(&mut f32) = clear;);
/// ```
///
/// It cannot keep what it is lent:
///
/// ```compile_fail,E0308
/// fn keep(x: &'static mut f32) {}
/// warpkit_std::kernel!(static KEEP: fn(&'static mut f32) = keep;);
/// ```
#[macro_export]
macro_rules! kernel {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis static $name:ident: fn($($param:ty),* $(,)?) = $function:expr $(, $bounds:expr)?;
    )*) => {$(
        $(#[$attribute])*
        $visibility static $name: $crate::KernelFn<($($param,)*)> = {
            const __KERNEL_BOUNDS: $crate::Bounds = [$($bounds,)? $crate::Bounds::threads(1024)][0];
            const __SIGNATURE: u32 =
                $crate::__private::signature::<($($param,)*)>(stringify!($($param),*), __KERNEL_BOUNDS);
            const __BODY: <($($param,)*) as $crate::Params>::Function = $function;
            let thread = $crate::__entry!(
                "",
                $name,
                <($($param,)*) as $crate::Params>::Raw,
                // SAFETY: the launch made the parameters from borrowed arrays.
                |raw| unsafe { <($($param,)*) as $crate::Params>::call(raw, __BODY) },
                __KERNEL_BOUNDS,
                __SIGNATURE
            );
            // SAFETY: the thread calls a safe function, with arguments that it cannot misuse.
            unsafe { $crate::KernelFn::declare(stringify!($name), __KERNEL_BOUNDS, __SIGNATURE, thread) }
        };
    )*};
}
