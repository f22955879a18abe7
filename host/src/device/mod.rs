//! Devices and their streams: the order of work, and the memory that it uses.

mod allocation;
mod claim;
mod event;
mod memory;
mod module;
mod open;
mod queue;
mod recording;
mod stream;
mod tape;

use std::fmt;
use std::sync::Arc;

pub(crate) use allocation::{Access, Allocation};
pub use event::Event;
pub use memory::MemoryUsage;
pub(crate) use module::{Function, LoadedModule};
pub(crate) use queue::Queue;
pub use recording::Recording;
pub use stream::Stream;
pub(crate) use tape::expect_unrecorded;

use crate::backend::Context;
use crate::error::{Error, ErrorKind, Result, during};
use crate::info::DeviceInfo;

/// A GPU, or the simulator that runs the same kernels on the CPU.
///
/// Clones are the same device, and can be used from any thread. Each call that opens a device
/// makes a new one with its own memory pool, even on the same GPU, and arrays of different devices
/// cannot be mixed. Arrays, streams and events keep their device open.
///
/// ```
/// let device = warpkit::Device::auto()?;
/// println!("running on {device}");
/// let x = device.upload_slice(&[1.0f32, 2.0])?;
/// drop(device);
/// assert_eq!(x.to_vec()?, [1.0, 2.0]);
/// # warpkit::Result::Ok(())
/// ```
#[derive(Clone, PartialEq, Eq)]
#[repr(transparent)]
pub struct Device(Stream);

impl Device {
    pub(crate) fn from_default_stream(stream: &Stream) -> &Self {
        // SAFETY: `Device` is a transparent wrapper of `Stream`.
        unsafe { &*std::ptr::from_ref(stream).cast() }
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        self.0.context()
    }

    /// What this device is and what it can hold.
    pub fn info(&self) -> &DeviceInfo {
        &self.context().info
    }

    /// The default stream, which the arrays made by this device use.
    pub fn stream(&self) -> &Stream {
        &self.0
    }

    /// A new stream, whose work may overlap that of the others.
    pub fn new_stream(&self) -> Result<Stream> {
        during("new_stream", || {
            Stream::new(self.context().clone(), Some(self.clone()))
        })
    }

    /// Blocks until the work on all of this device's streams has finished.
    ///
    /// # Errors
    ///
    /// [`DeviceLost`](ErrorKind::DeviceLost) if a kernel faulted.
    pub fn synchronize(&self) -> Result<()> {
        during("synchronize", || self.context().enter()?.synchronize())
    }

    /// How many kernels this device has compiled for expressions, reductions and copies. A count
    /// that keeps rising in a loop means that the loop's expressions keep changing.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// for n in 1..10 {
    ///     device.zeros::<f32>(&[n])?.map(|v| v + n as f32)?;
    /// }
    /// assert_eq!(device.compiled_kernels(), 1);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn compiled_kernels(&self) -> u64 {
        self.context().pasted.compiled()
    }

    /// How often the kernels of [`compiled_kernels`](Self::compiled_kernels) have been launched.
    #[doc(hidden)]
    pub fn pasted_launches(&self) -> u64 {
        self.context().pasted.launches()
    }

    /// Refuses a `thing` that belongs to `other`, unless that is this device.
    #[inline]
    pub(crate) fn expect_same(&self, other: &Self, thing: &str) -> Result<()> {
        if self == other {
            return Ok(());
        }
        let message = format!(
            "the {thing} belongs to another device ({other}) than the work ({self}); \
             devices opened separately share nothing, so clone one device or copy through the host"
        );
        Err(Error::unnamed(ErrorKind::DeviceMismatch, message))
    }
}

/// Names the device and, if [`Device::auto`] fell back to the simulator, the reason.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
