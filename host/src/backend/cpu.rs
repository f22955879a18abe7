//! The simulator as a backend. Work runs as it is enqueued, so streams have nothing to order.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Mutex;
use std::time::Instant;

use warpkit_sim::{Allocation, Fault, FaultKind, Launch, Mode, memory};
use warpkit_std::tensor::{TensorMap, TensorMapSpec};

use super::{Backend, Context, EventHandle, Pasted, Placement, StreamHandle, Timing};
use crate::error::{Error, ErrorKind, Result, out_of_memory};
use crate::grid::LaunchShape;
use crate::host_memory;
use crate::info::{DeviceInfo, Identity, Multiprocessor};
use crate::lock::lock;
use crate::profile::Recorder;
use crate::program::Recipe;

pub(crate) struct Settings {
    pub compute_capability: (u32, u32),
    pub multiprocessors: u32,
    pub l2_bytes: usize,
    pub checked: bool,
    /// Where the counts go, if launches are profiled.
    pub recorder: Option<Recorder>,
    /// Why no GPU was used, if one was looked for.
    pub fallback: Option<String>,
}

impl Settings {
    pub const HOPPER: Self = Self {
        compute_capability: (9, 0),
        multiprocessors: 4,
        l2_bytes: 4 << 20,
        checked: false,
        recorder: None,
        fallback: None,
    };
}

pub(crate) fn open(settings: Settings) -> Context {
    let Settings {
        compute_capability,
        multiprocessors,
        l2_bytes,
        checked,
        recorder,
        fallback,
    } = settings;
    let info = DeviceInfo {
        identity: Identity::Simulator {
            checked,
            recorder: recorder.clone(),
            fallback,
        },
        name: "CPU simulator".into(),
        compute_capability,
        multiprocessors,
        multiprocessor: Multiprocessor::typical(compute_capability),
        l2_bytes,
        total_memory: host_memory::total(),
    };
    let simulator = Simulator {
        mode: if checked { Mode::Checked } else { Mode::Plain },
        recorder,
        opened: Instant::now(),
        allocations: Mutex::default(),
    };
    Context::new(simulator, info)
}

struct Simulator {
    mode: Mode,
    recorder: Option<Recorder>,
    /// An event is the nanoseconds since this.
    opened: Instant,
    /// Never pooled or rounded up, so that the checks see true bounds and unwritten bytes.
    allocations: Mutex<BTreeMap<u64, Allocation>>,
}

fn kernel_error(fault: Fault) -> Error {
    let kind = match fault.kind() {
        FaultKind::OutOfMemory => ErrorKind::OutOfMemory,
        _ => ErrorKind::Kernel,
    };
    Error::unnamed(kind, fault.to_string())
}

fn pinned_layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.max(1), 256).ok()
}

impl Backend for Simulator {
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn create_stream(&self) -> Result<StreamHandle> {
        Ok(StreamHandle::NULL)
    }

    unsafe fn destroy_stream(&self, _: StreamHandle) {}

    unsafe fn synchronize_stream(&self, _: StreamHandle) -> Result<()> {
        Ok(())
    }

    unsafe fn record_event(&self, _: StreamHandle, _: Timing) -> Result<EventHandle> {
        Ok(EventHandle(self.opened.elapsed().as_nanos() as usize))
    }

    unsafe fn destroy_event(&self, _: EventHandle) {}

    unsafe fn wait_event(&self, _: StreamHandle, _: EventHandle) -> Result<()> {
        Ok(())
    }

    unsafe fn synchronize_event(&self, _: EventHandle) -> Result<()> {
        Ok(())
    }

    unsafe fn event_is_complete(&self, _: EventHandle) -> Result<bool> {
        Ok(true)
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        Ok(end.0.wrapping_sub(start.0).cast_signed() as f64 * 1e-9)
    }

    unsafe fn acquire(&self, _: StreamHandle, bytes: usize, _: Placement) -> Result<u64> {
        host_memory::expect_available(bytes)?;
        let allocation = Allocation::new(bytes, self.mode)
            .ok_or_else(|| out_of_memory(bytes, "the simulator is out of memory"))?;
        let address = allocation.address();
        lock(&self.allocations).insert(address, allocation);
        Ok(address)
    }

    unsafe fn release(&self, _: StreamHandle, address: u64, _: Placement) {
        let allocation = lock(&self.allocations).remove(&address);
        drop(allocation);
    }

    fn host_pointer(&self, address: u64) -> *mut u8 {
        lock(&self.allocations)
            .get(&address)
            .map_or(ptr::null_mut(), Allocation::host_ptr)
    }

    fn pooled_bytes(&self) -> Result<usize> {
        Ok(0)
    }

    fn available_bytes(&self) -> Result<usize> {
        Ok(host_memory::available())
    }

    fn trim_pool(&self) -> Result<()> {
        Ok(())
    }

    fn acquire_pinned(&self, bytes: usize) -> Result<NonNull<u8>> {
        pinned_layout(bytes)
            // SAFETY: the layout's size is not zero.
            .and_then(|layout| NonNull::new(unsafe { alloc::alloc(layout) }))
            .ok_or_else(|| out_of_memory(bytes, "the host is out of memory"))
    }

    unsafe fn release_pinned(&self, memory: NonNull<u8>, bytes: usize) {
        if let Some(layout) = pinned_layout(bytes) {
            // SAFETY: `acquire_pinned` made this block with the same layout.
            unsafe { alloc::dealloc(memory.as_ptr(), layout) };
        }
    }

    unsafe fn upload(&self, _: StreamHandle, from: *const u8, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { memory::write(to, slice::from_raw_parts(from, bytes)) }.map_err(kernel_error)
    }

    unsafe fn download(&self, _: StreamHandle, from: u64, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges. The target may be uninitialized, which a
        // slice must not be, so it is cleared first.
        unsafe {
            to.write_bytes(0, bytes);
            memory::read(from, slice::from_raw_parts_mut(to, bytes)).map_err(kernel_error)
        }
    }

    unsafe fn zero(&self, _: StreamHandle, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { memory::fill(address, bytes, 0) }.map_err(kernel_error)
    }

    fn paste(&self, recipe: &Recipe) -> Result<Pasted> {
        Ok(Pasted::Simulated(recipe.lower().into()))
    }

    fn tensor_map(&self, spec: &TensorMapSpec) -> Result<TensorMap> {
        Ok(spec.simulated())
    }

    unsafe fn simulate(&self, kernel: &str, shape: &LaunchShape, thread: &dyn Fn()) -> Result<()> {
        let LaunchShape {
            grid,
            block,
            cluster,
            shared_bytes,
        } = *shape;
        let launch = Launch {
            kernel,
            grid,
            block,
            cluster,
            shared_bytes,
            mode: self.mode,
        };
        // SAFETY: the caller keeps the threads' allocations alive, and lets cores share `thread`.
        unsafe {
            match &self.recorder {
                None => warpkit_sim::launch(&launch, thread),
                Some(recorder) => warpkit_sim::launch_profiled(&launch, thread)
                    .map(|counts| recorder.add_launch(kernel, counts)),
            }
        }
        .map_err(kernel_error)
    }
}
