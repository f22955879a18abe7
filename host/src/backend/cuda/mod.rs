//! A GPU as a backend. Only this module names `cust`.
//!
//! `cust` loads the built-in PTX. The rest goes through `cust::sys`, because its safe types change
//! the thread's context, hold none of their own, and cannot make a non-blocking stream or a pool.

mod dependent_launch;
mod graph;
mod kernels;
mod memory;
mod open;
pub(crate) mod paste;
mod status;
mod tensor_map;
mod texture;
mod trampolines;

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex, OnceLock};

use cust::sys::CUmemPool_attribute::{
    CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
};
use cust::sys::{
    CU_MEMHOSTALLOC_PORTABLE, CUcontext, CUdevice, CUevent_flags, CUmemoryPool, CUstream_flags,
};
use kernels::BuiltIns;
pub(crate) use open::{count, open};
use status::{Failure, NOT_READY, OUT_OF_MEMORY, driver};
use warpkit_std::KernelInfo;
use warpkit_std::tensor::{TensorMap, TensorMapSpec};

use super::{
    Backend, Entry, EventHandle, Graph, ModuleHandle, Pasted, Placement, StreamHandle, TextureSpec,
    Timing,
};
use crate::error::{Error, Result, out_of_memory};
use crate::grid::{LaunchShape, Start};
use crate::info::DeviceInfo;
use crate::program::Recipe;

struct Gpu {
    device: CUdevice,
    /// The primary context, retained until drop.
    context: CUcontext,
    /// `None` where the driver has no pools, as on some virtual GPUs.
    pool: Option<CUmemoryPool>,
    driver_version: (u32, u32),
    shared_bytes_per_block: u32,
    /// Whether the host may touch managed memory while kernels run.
    shares_managed: bool,
    /// Whether built-in kernels are loaded and launched for programmatic dependent launch.
    has_dependent_launch: bool,
    built_ins: BuiltIns,
    retired: Mutex<texture::Retired>,
    /// The fault that made the context unusable.
    lost: OnceLock<Failure>,
}

// SAFETY: the driver's handles may be used from any thread, and from several at once.
unsafe impl Send for Gpu {}
// SAFETY: the driver's handles may be shared, and all other state is behind locks.
unsafe impl Sync for Gpu {}

impl Gpu {
    fn new(device: CUdevice, context: CUcontext, info: &DeviceInfo, shares_managed: bool) -> Self {
        Self {
            device,
            context,
            pool: None,
            driver_version: info.driver_version().unwrap_or_default(),
            shared_bytes_per_block: info.shared_bytes_per_block(),
            shares_managed,
            has_dependent_launch: dependent_launch::is_available(info),
            built_ins: BuiltIns::new(),
            retired: Mutex::default(),
            lost: OnceLock::new(),
        }
    }

    #[inline]
    fn check<R>(&self, result: std::result::Result<R, Failure>) -> Result<R> {
        result.map_err(|failure| self.report(failure))
    }

    #[cold]
    fn report(&self, failure: Failure) -> Error {
        if failure.is_fatal() {
            self.lost.get_or_init(|| failure);
        }
        failure.into()
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let must_unbind = self.bind().unwrap_or(false);
        // Kernels may still be running out of the modules. Nothing can be done about a failure.
        let _ = self.synchronize();
        // SAFETY: the context is current, and idle or lost. No entry is used after this drop.
        unsafe { self.built_ins.unload() };
        // SAFETY: the device is idle or lost, so no kernel is reading a texture.
        unsafe { self.destroy_all_retired() };
        if let Some(pool) = self.pool {
            // SAFETY: every allocation keeps this alive, so the pool has none left.
            let _ = unsafe { driver!(cuMemPoolDestroy(pool)) };
        }
        if must_unbind {
            self.unbind();
        }
        // SAFETY: this undoes our one retain; other users of the context keep theirs.
        let _ = unsafe { driver!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

impl Backend for Gpu {
    fn bind(&self) -> Result<bool> {
        let mut current = ptr::null_mut();
        // SAFETY: the pointer is to a live handle.
        self.check(unsafe { driver!(cuCtxGetCurrent(&mut current)) })?;
        if current == self.context {
            return Ok(false);
        }
        // SAFETY: the context is retained.
        self.check(unsafe { driver!(cuCtxPushCurrent_v2(self.context)) })
            .map(|()| true)
    }

    fn unbind(&self) {
        let mut popped = ptr::null_mut();
        // SAFETY: the pointer is to a live handle, and `bind` pushed on this thread.
        let _ = self.check(unsafe { driver!(cuCtxPopCurrent_v2(&mut popped)) });
    }

    fn health(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |&fault| Err(fault.into()))
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        self.check(unsafe { driver!(cuCtxSynchronize()) })
    }

    fn create_stream(&self) -> Result<StreamHandle> {
        let (mut stream, flags) = (ptr::null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the pointer is to a live handle.
        self.check(unsafe { driver!(cuStreamCreate(&mut stream, flags as u32)) })?;
        Ok(StreamHandle::from_ptr(stream))
    }

    unsafe fn destroy_stream(&self, stream: StreamHandle) {
        // SAFETY: the caller owns this live stream, and does not use it again.
        let _ = self.check(unsafe { driver!(cuStreamDestroy_v2(stream.as_ptr())) });
    }

    unsafe fn synchronize_stream(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: the caller ensures that the handle is live.
        self.check(unsafe { driver!(cuStreamSynchronize(stream.as_ptr())) })
    }

    unsafe fn record_event(&self, stream: StreamHandle, timing: Timing) -> Result<EventHandle> {
        let flags = match timing {
            Timing::On => CUevent_flags::CU_EVENT_DEFAULT,
            Timing::Off => CUevent_flags::CU_EVENT_DISABLE_TIMING,
        };
        let mut event = ptr::null_mut();
        // SAFETY: the caller ensures that the stream is live. The pointer is to a local, and the
        // event is destroyed only if nobody gets it.
        unsafe {
            self.check(driver!(cuEventCreate(&mut event, flags as u32)))?;
            let handle = EventHandle::from_ptr(event);
            self.check(driver!(cuEventRecord(event, stream.as_ptr())))
                .inspect_err(|_| self.destroy_event(handle))
                .map(|()| handle)
        }
    }

    unsafe fn destroy_event(&self, event: EventHandle) {
        // SAFETY: the caller owns this live event, and does not use it again.
        let _ = self.check(unsafe { driver!(cuEventDestroy_v2(event.as_ptr())) });
    }

    unsafe fn wait_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        // SAFETY: the caller ensures that both handles are live.
        self.check(unsafe { driver!(cuStreamWaitEvent(stream.as_ptr(), event.as_ptr(), 0)) })
    }

    unsafe fn synchronize_event(&self, event: EventHandle) -> Result<()> {
        // SAFETY: the caller ensures that the handle is live.
        self.check(unsafe { driver!(cuEventSynchronize(event.as_ptr())) })
    }

    unsafe fn event_is_complete(&self, event: EventHandle) -> Result<bool> {
        // SAFETY: the caller ensures that the handle is live.
        match unsafe { driver!(cuEventQuery(event.as_ptr())) } {
            Err(Failure {
                code: NOT_READY, ..
            }) => Ok(false),
            result => self.check(result).map(|()| true),
        }
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: the caller ensures that both events are live, and the pointer is to a local.
        self.check(unsafe {
            driver!(cuEventElapsedTime(
                &mut milliseconds,
                start.as_ptr(),
                end.as_ptr()
            ))
        })?;
        Ok(f64::from(milliseconds) * 1e-3)
    }

    unsafe fn acquire(
        &self,
        stream: StreamHandle,
        bytes: usize,
        placement: Placement,
    ) -> Result<u64> {
        match placement {
            // SAFETY: the caller ensures that the stream is live.
            Placement::Device => unsafe { self.allocate_on_device(stream, bytes) },
            Placement::Managed => self.allocate_managed(bytes),
        }
    }

    unsafe fn release(&self, stream: StreamHandle, address: u64, placement: Placement) {
        // SAFETY: the caller owns the allocation, and has ordered `stream` after its uses.
        unsafe { self.free(stream, address, placement) }
    }

    fn host_pointer(&self, address: u64) -> *mut u8 {
        ptr::with_exposed_provenance_mut(address as usize)
    }

    fn pooled_bytes(&self) -> Result<usize> {
        self.pool_bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    }

    fn available_bytes(&self) -> Result<usize> {
        let used = self.pool_bytes(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?;
        Ok(self.free_bytes()? + self.pooled_bytes()?.saturating_sub(used))
    }

    fn trim_pool(&self) -> Result<()> {
        // The pool gives up only what the host has seen freed.
        self.synchronize()?;
        let Some(pool) = self.pool else { return Ok(()) };
        // SAFETY: the pool is live.
        self.check(unsafe { driver!(cuMemPoolTrimTo(pool, 0)) })
    }

    fn acquire_pinned(&self, bytes: usize) -> Result<NonNull<u8>> {
        let mut memory = ptr::null_mut();
        // SAFETY: the pointer is to a live pointer.
        match unsafe { driver!(cuMemHostAlloc(&mut memory, bytes, CU_MEMHOSTALLOC_PORTABLE)) } {
            Err(Failure {
                code: OUT_OF_MEMORY,
                ..
            }) => memory = ptr::null_mut(),
            result => self.check(result)?,
        }
        NonNull::new(memory.cast())
            .ok_or_else(|| out_of_memory(bytes, "the host cannot pin that much"))
    }

    unsafe fn release_pinned(&self, memory: NonNull<u8>, _: usize) {
        // SAFETY: the caller owns this block from `acquire_pinned`, and no copy is using it.
        let _ = self.check(unsafe { driver!(cuMemFreeHost(memory.as_ptr().cast())) });
    }

    unsafe fn upload(
        &self,
        stream: StreamHandle,
        from: *const u8,
        to: u64,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller keeps both ranges live and free of conflicts until the copy is done.
        self.check(unsafe {
            driver!(cuMemcpyHtoDAsync_v2(
                to,
                from.cast(),
                bytes,
                stream.as_ptr()
            ))
        })
    }

    unsafe fn download(
        &self,
        stream: StreamHandle,
        from: u64,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller keeps both ranges live and free of conflicts until the copy is done.
        self.check(unsafe {
            driver!(cuMemcpyDtoHAsync_v2(
                to.cast(),
                from,
                bytes,
                stream.as_ptr()
            ))
        })
    }

    unsafe fn zero(&self, stream: StreamHandle, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller keeps the range live and free of conflicts until the stream is done.
        self.check(unsafe { driver!(cuMemsetD8Async(address, 0, bytes, stream.as_ptr())) })
    }

    fn tensor_map(&self, spec: &TensorMapSpec) -> Result<TensorMap> {
        self.encode_tensor_map(spec)
    }

    unsafe fn create_texture(&self, spec: &TextureSpec) -> Result<u64> {
        // SAFETY: the caller ensures that the rows lie within a live allocation.
        unsafe { self.new_texture(spec) }
    }

    unsafe fn retire_textures(&self, stream: StreamHandle, textures: Vec<u64>) {
        // SAFETY: the caller owns the textures, which only this live stream has used.
        unsafe { self.retire(stream, textures) }
    }

    fn built_in(&self, kernel: &'static KernelInfo) -> Result<Arc<Entry>> {
        self.built_in_entry(kernel)
    }

    fn paste(&self, recipe: &Recipe) -> Result<Pasted> {
        self.load_pasted(recipe)
    }

    fn load_module(&self, ptx: &str) -> Result<ModuleHandle> {
        self.compile_with_log(ptx).map(ModuleHandle::from_ptr)
    }

    unsafe fn unload_module(&self, module: ModuleHandle) {
        // SAFETY: the caller owns the module, and none of its kernels is running.
        let _ = self.check(unsafe { driver!(cuModuleUnload(module.as_ptr())) });
    }

    unsafe fn find_entry(&self, module: ModuleHandle, name: &str) -> Result<Entry> {
        // SAFETY: the caller ensures that the module is loaded.
        unsafe { self.named_entry(module.as_ptr(), name) }
    }

    unsafe fn launch(
        &self,
        stream: StreamHandle,
        entry: &Entry,
        shape: &LaunchShape,
        start: Start,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        // SAFETY: the caller ensures live handles, and arguments that suit the kernel.
        unsafe { self.launch_entry(stream, entry, shape, start, arguments) }
    }

    fn create_graph(&self) -> Result<Option<Graph>> {
        self.new_graph().map(Some)
    }

    unsafe fn destroy_graph(&self, graph: Graph) {
        // SAFETY: the caller gives up a live graph.
        unsafe { self.destroy_nodes(graph) }
    }

    unsafe fn add_launch(
        &self,
        graph: &mut Graph,
        entry: &Entry,
        shape: &LaunchShape,
        start: Start,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        // SAFETY: the caller ensures live handles, and arguments that suit the kernel.
        unsafe { self.add_kernel_node(graph, entry, shape, start, arguments) }
    }

    unsafe fn add_zero(&self, graph: &mut Graph, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller ensures that the graph is live.
        unsafe { self.add_memset_node(graph, address, bytes) }
    }

    unsafe fn instantiate(&self, graph: &mut Graph) -> Result<()> {
        // SAFETY: the caller ensures that the graph is live, and does this once.
        unsafe { self.instantiate_nodes(graph) }
    }

    unsafe fn launch_graph(&self, stream: StreamHandle, graph: &Graph) -> Result<()> {
        // SAFETY: the caller ensures an instantiated graph, and that all it uses is live and ordered.
        self.check(unsafe { driver!(cuGraphLaunch(graph.executable.as_ptr(), stream.as_ptr())) })
    }
}
