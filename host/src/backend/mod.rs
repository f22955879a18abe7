//! What a device must be able to do, with one implementation for CUDA and one for the simulator.

mod context;
pub(crate) mod cpu;
#[cfg_attr(not(cuda_backend), path = "no_cuda.rs")]
pub(crate) mod cuda;
mod kernel_cache;
mod ledger;
pub(crate) mod staging;

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) use context::{Context, Session};
pub(crate) use kernel_cache::Pasted;
use warpkit_std::KernelInfo;
use warpkit_std::tensor::{TensorMap, TensorMapSpec};

use crate::element::PixelType;
use crate::error::{Error, ErrorKind, Result};
use crate::grid::{LaunchShape, Start};
use crate::program::Recipe;

macro_rules! handles {
    ($($name:ident),*) => {$(
        /// A backend's name for one of its objects. Whoever made it destroys it, once.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $name(usize);

        #[allow(dead_code, reason = "each backend uses its own part")]
        impl $name {
            pub const NULL: Self = Self(0);

            fn from_ptr<T>(pointer: *mut T) -> Self {
                Self(pointer.expose_provenance())
            }

            pub fn as_ptr<T>(self) -> *mut T {
                std::ptr::with_exposed_provenance_mut(self.0)
            }
        }
    )*};
}

handles!(StreamHandle, EventHandle, ModuleHandle, EntryHandle);
handles!(GraphHandle, NodeHandle, ExecutableHandle);

/// Where an allocation lives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    Device,
    Managed,
}

/// Whether an event keeps a time stamp. One that does not is cheaper.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    On,
    Off,
}

/// A kernel in a loaded module.
#[cfg_attr(not(cuda_backend), allow(dead_code))]
pub(crate) struct Entry {
    handle: EntryHandle,
    pub max_threads: u32,
    pub static_shared_bytes: u32,
    /// Whether it has been allowed more than the default amount of shared memory.
    shared_limit_raised: AtomicBool,
}

/// A chain of launches and fills, which can be launched as one once it is instantiated.
#[cfg_attr(not(cuda_backend), expect(dead_code))]
pub(crate) struct Graph {
    nodes: GraphHandle,
    /// Null until then.
    executable: ExecutableHandle,
    last: Option<NodeHandle>,
    ends_in_kernel: bool,
}

/// A plane of device memory to read through a texture.
#[cfg_attr(not(cuda_backend), expect(dead_code))]
pub(crate) struct TextureSpec {
    pub address: u64,
    pub pixel: PixelType,
    pub width: usize,
    pub height: usize,
    pub pitch_bytes: usize,
}

/// A device's primitive actions. They are reached only through a [`Session`], which has called
/// [`bind`](Self::bind) on the same thread.
///
/// Every `unsafe` method requires that its handles and addresses are live, that its byte ranges
/// are inside their allocations, and that nothing conflicting touches those bytes until the stream
/// has done the work. Methods that release something cannot fail, since they run in `Drop`.
pub(crate) trait Backend: Send + Sync {
    /// Makes the device current on this thread, and says whether `unbind` must follow.
    fn bind(&self) -> Result<bool> {
        Ok(false)
    }
    fn unbind(&self) {}
    /// Fails if the device has been lost.
    fn health(&self) -> Result<()> {
        Ok(())
    }
    fn synchronize(&self) -> Result<()>;

    fn create_stream(&self) -> Result<StreamHandle>;
    unsafe fn destroy_stream(&self, stream: StreamHandle);
    unsafe fn synchronize_stream(&self, stream: StreamHandle) -> Result<()>;

    unsafe fn record_event(&self, stream: StreamHandle, timing: Timing) -> Result<EventHandle>;
    unsafe fn destroy_event(&self, event: EventHandle);
    unsafe fn wait_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()>;
    unsafe fn synchronize_event(&self, event: EventHandle) -> Result<()>;
    unsafe fn event_is_complete(&self, event: EventHandle) -> Result<bool>;
    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64>;

    /// At least one byte, aligned to 256, usable from this point of `stream` on.
    unsafe fn acquire(
        &self,
        stream: StreamHandle,
        bytes: usize,
        placement: Placement,
    ) -> Result<u64>;
    /// Frees an allocation once `stream` reaches this point.
    unsafe fn release(&self, stream: StreamHandle, address: u64, placement: Placement);
    /// The host's pointer to the start of a managed allocation.
    fn host_pointer(&self, address: u64) -> *mut u8;
    /// The bytes that the pool holds, in use or not.
    fn pooled_bytes(&self) -> Result<usize>;
    /// The bytes that an allocation could have, if nothing else took them first.
    fn available_bytes(&self) -> Result<usize>;
    fn trim_pool(&self) -> Result<()>;
    /// At least one byte of page-locked host memory, aligned to 256 and not initialized.
    fn acquire_pinned(&self, bytes: usize) -> Result<NonNull<u8>>;
    unsafe fn release_pinned(&self, memory: NonNull<u8>, bytes: usize);

    unsafe fn upload(
        &self,
        stream: StreamHandle,
        from: *const u8,
        to: u64,
        bytes: usize,
    ) -> Result<()>;
    unsafe fn download(
        &self,
        stream: StreamHandle,
        from: u64,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()>;
    unsafe fn zero(&self, stream: StreamHandle, address: u64, bytes: usize) -> Result<()>;
    fn tensor_map(&self, spec: &TensorMapSpec) -> Result<TensorMap>;
    /// The simulator's twin of a texture fetch reads by address, so its handle is 0.
    unsafe fn create_texture(&self, _spec: &TextureSpec) -> Result<u64> {
        Ok(0)
    }
    /// Destroys textures some time after `stream`, their only user, reaches this point.
    unsafe fn retire_textures(&self, _stream: StreamHandle, _textures: Vec<u64>) {}

    /// Runs `thread` once for each thread of the launch. Only the simulator can.
    unsafe fn simulate(&self, _name: &str, _shape: &LaunchShape, _thread: &dyn Fn()) -> Result<()> {
        Err(Error::unnamed(
            ErrorKind::Unsupported,
            "a GPU runs only PTX",
        ))
    }
    /// One of warpkit's own kernels; its module is loaded on first use.
    fn built_in(&self, _kernel: &'static KernelInfo) -> Result<Arc<Entry>> {
        Err(no_ptx())
    }
    /// Puts a kernel together. The caller unloads its module, if it has one.
    fn paste(&self, recipe: &Recipe) -> Result<Pasted>;
    fn load_module(&self, _ptx: &str) -> Result<ModuleHandle> {
        Err(no_ptx())
    }
    unsafe fn unload_module(&self, _module: ModuleHandle) {}
    unsafe fn find_entry(&self, _module: ModuleHandle, _name: &str) -> Result<Entry> {
        Err(no_ptx())
    }
    /// `arguments` point to the values of the entry's parameters, which are copied at once.
    unsafe fn launch(
        &self,
        _stream: StreamHandle,
        _entry: &Entry,
        _shape: &LaunchShape,
        _start: Start,
        _arguments: &mut [*mut c_void],
    ) -> Result<()> {
        Err(no_ptx())
    }

    /// An empty graph, or `None` on the simulator, which has none.
    fn create_graph(&self) -> Result<Option<Graph>> {
        Ok(None)
    }
    /// Launches that are in flight still finish.
    unsafe fn destroy_graph(&self, _graph: Graph) {}
    /// Appends what [`launch`](Self::launch) has just run. A failure spoils the graph.
    unsafe fn add_launch(
        &self,
        _graph: &mut Graph,
        _entry: &Entry,
        _shape: &LaunchShape,
        _start: Start,
        _arguments: &mut [*mut c_void],
    ) -> Result<()> {
        Err(no_ptx())
    }
    unsafe fn add_zero(&self, _graph: &mut Graph, _address: u64, _bytes: usize) -> Result<()> {
        Err(no_ptx())
    }
    unsafe fn instantiate(&self, _graph: &mut Graph) -> Result<()> {
        Err(no_ptx())
    }
    unsafe fn launch_graph(&self, _stream: StreamHandle, _graph: &Graph) -> Result<()> {
        Err(no_ptx())
    }
}

fn no_ptx() -> Error {
    Error::unnamed(
        ErrorKind::Unsupported,
        "the simulator cannot run PTX; this needs a GPU",
    )
}
