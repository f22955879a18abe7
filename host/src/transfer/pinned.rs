//! Page-locked host arrays, and copies to and from them that run in the background.
//!
//! The array itself remembers its copies in flight, and waits for them before it lets the host at
//! its memory or frees it. There is no guard to forget, so safe code cannot race a copy.

use std::fmt;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use ndarray::{ArrayRef, ArrayViewD, ArrayViewMutD, Dimension};

use super::plain::{expect_same_shape, read_dense, write_dense};
use crate::array::{DeviceRef, RawView, byte_count};
use crate::backend::{Session, Timing};
use crate::device::{Access, Device, Event, Stream};
use crate::element::Element;
use crate::error::{Result, during};
use crate::host_memory;
use crate::lock::lock;

/// A row-major host array in page-locked memory, which a GPU copies at the speed of the bus while
/// the host does something else.
///
/// Pinning is slow and takes memory from the whole system, so make few of these and reuse them.
///
/// ```
/// use warpkit::{Device, PinnedArray};
///
/// let device = Device::auto()?;
/// let mut host = PinnedArray::<f32>::zeros(&device, &[3])?;
/// let mut x = device.zeros(&[3])?;
/// host.view_mut()?.fill(1.0);
/// x.upload_from_pinned(&host)?; // returns at once
/// host.view_mut()?.fill(2.0); // waits for the copy
/// x.download_into_pinned(&mut host)?; // returns at once
/// assert_eq!(host.view()?.sum(), 3.0); // waits for the copy
/// # warpkit::Result::Ok(())
/// ```
///
/// A view cannot be held across a copy that would change it:
///
/// ```compile_fail,E0502
/// # let device = warpkit::Device::cpu();
/// # let mut host = warpkit::PinnedArray::<f32>::zeros(&device, &[3])?;
/// let view = host.view()?;
/// device.zeros::<f32>(&[3])?.download_into_pinned(&mut host)?;
/// view.sum();
/// # warpkit::Result::Ok(())
/// ```
pub struct PinnedArray<T> {
    device: Device,
    first: NonNull<T>,
    shape: Vec<usize>,
    bytes: usize,
    /// The end of each copy that may still be running, and what it does to this memory.
    copies: Mutex<Vec<(Access, Arc<Event>)>>,
}

// SAFETY: it owns its elements as a `Vec<T>` does, and any thread may free them.
unsafe impl<T: Send> Send for PinnedArray<T> {}
// SAFETY: through a shared borrow the elements are only read.
unsafe impl<T: Sync> Sync for PinnedArray<T> {}

impl<T: Element> PinnedArray<T> {
    /// An array of zeros, for copies to and from `device`.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the host cannot pin that much.
    pub fn zeros(device: &Device, shape: &[usize]) -> Result<Self> {
        during("PinnedArray::zeros", || {
            let bytes = byte_count(shape, T::DTYPE)?;
            host_memory::expect_available(bytes)?;
            let memory = device.context().enter()?.acquire_pinned(bytes.max(1))?;
            // SAFETY: the block is new and has this many bytes.
            unsafe { memory.write_bytes(0, bytes) };
            Ok(Self {
                device: device.clone(),
                first: memory.cast(),
                shape: shape.to_vec(),
                bytes,
                copies: Mutex::default(),
            })
        })
    }

    /// A pinned copy of an ndarray of any layout. It fails as [`zeros`](Self::zeros) does.
    ///
    /// ```
    /// # use warpkit::{Device, PinnedArray, ndarray::array};
    /// let pinned = PinnedArray::from_array(&Device::auto()?, &array![[1, 2], [3, 4]].t())?;
    /// assert_eq!(pinned.view()?, array![[1, 3], [2, 4]].into_dyn());
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn from_array<D: Dimension>(device: &Device, array: &ArrayRef<T, D>) -> Result<Self> {
        during("PinnedArray::from_array", || {
            let mut pinned = Self::zeros(device, array.shape())?;
            pinned.view_mut()?.assign(array);
            Ok(pinned)
        })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The device that this array is copied to and from.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Waits for any download into the array, then views it.
    pub fn view(&self) -> Result<ArrayViewD<'_, T>> {
        during("view", || {
            self.each_conflict(Access::Read, Event::synchronize)
        })?;
        // SAFETY: the array is dense and initialized; no download is in flight, and none can start
        // while it is borrowed.
        Ok(unsafe { ArrayViewD::from_shape_ptr(self.shape(), self.first.as_ptr()) })
    }

    /// Waits for every copy to or from the array, then views it for writing.
    pub fn view_mut(&mut self) -> Result<ArrayViewMutD<'_, T>> {
        during("view_mut", || {
            self.each_conflict(Access::Write, Event::synchronize)
        })?;
        lock(&self.copies).clear();
        // SAFETY: the array is dense and initialized; no copy is in flight, and none can start
        // while it is borrowed mutably.
        Ok(unsafe { ArrayViewMutD::from_shape_ptr(self.shape(), self.first.as_ptr()) })
    }
}

impl<T> PinnedArray<T> {
    /// Calls `wait` for each copy that must end before `access` starts.
    fn each_conflict(&self, access: Access, wait: impl Fn(&Event) -> Result<()>) -> Result<()> {
        // Other threads can start uploads from the array meanwhile, so the waits are not under the lock.
        let copies = lock(&self.copies).clone();
        copies
            .iter()
            .filter(|(earlier, _)| access == Access::Write || *earlier == Access::Write)
            .try_for_each(|(_, end)| wait(end))
    }

    /// Enqueues `copy` behind the copies that it conflicts with, and remembers it.
    fn start_copy(
        &self,
        session: &Session<'_>,
        stream: &Stream,
        access: Access,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        stream.device().expect_same(&self.device, "pinned array")?;
        if self.bytes == 0 {
            return Ok(());
        }
        self.each_conflict(access, |end| stream.wait_for(session, end))?;
        copy()?;
        let mut copies = lock(&self.copies);
        let end = match Event::record(session, stream, Timing::Off) {
            Ok(end) => end,
            Err(error) => {
                // A copy that cannot be remembered must not be left running.
                drop(copies);
                let _ = stream.synchronize();
                return Err(error);
            }
        };
        // A download follows all earlier copies, and an upload follows those on its own stream.
        copies.retain(|(earlier, event)| {
            let covered =
                access == Access::Write || (*earlier == access && event.stream() == stream);
            !covered && !event.is_complete().unwrap_or(false)
        });
        copies.push((access, Arc::new(end)));
        Ok(())
    }
}

impl<T: Element> DeviceRef<T> {
    /// Starts overwriting this array with `source`, and returns without waiting. See
    /// [`PinnedArray`] for an example.
    ///
    /// # Errors
    ///
    /// [`Shape`](crate::ErrorKind::Shape) if the shapes differ, and
    /// [`DeviceMismatch`](crate::ErrorKind::DeviceMismatch) if the devices do.
    pub fn upload_from_pinned(&mut self, source: &PinnedArray<T>) -> Result<()> {
        const OP: &str = "upload_from_pinned";
        during(OP, || {
            expect_same_shape(self.shape(), source.shape())?;
            let upload = |dense: &RawView| {
                let (stream, from) = (dense.stream(), source.first.as_ptr().cast());
                stream.enqueue(OP, &[], &[dense], |queue| {
                    let session = queue.session()?;
                    // SAFETY: both sides are dense, equally long and ordered, and the source keeps
                    // its memory unchanged until the copy ends.
                    let copy = || unsafe {
                        session.upload(stream.handle(), from, dense.address(), source.bytes)
                    };
                    source.start_copy(session, stream, Access::Read, copy)
                })
            };
            // SAFETY: this array is borrowed mutably.
            unsafe { write_dense(self.raw(), upload) }
        })
    }

    /// Starts copying this array into `out`, and returns without waiting. It fails as
    /// [`upload_from_pinned`](Self::upload_from_pinned) does.
    pub fn download_into_pinned(&self, out: &mut PinnedArray<T>) -> Result<()> {
        const OP: &str = "download_into_pinned";
        during(OP, || {
            expect_same_shape(self.shape(), out.shape())?;
            read_dense(self.raw(), |dense| {
                let (stream, to) = (dense.stream(), out.first.as_ptr().cast());
                stream.enqueue(OP, &[dense], &[], |queue| {
                    let session = queue.session()?;
                    // SAFETY: both sides are dense, equally long and ordered, and `out` lets
                    // nobody at its memory until the copy ends.
                    let copy = || unsafe {
                        session.download(stream.handle(), dense.address(), to, out.bytes)
                    };
                    out.start_copy(session, stream, Access::Write, copy)
                })
            })
        })
    }
}

impl<T> Drop for PinnedArray<T> {
    fn drop(&mut self) {
        let session = self.device.context().enter_to_release();
        if self
            .each_conflict(Access::Write, Event::synchronize)
            .is_err()
        {
            // If this fails too, the device is lost and nothing is running.
            let _ = session.synchronize();
        }
        // SAFETY: `zeros` made this block, nothing borrows it, and no copy is in flight.
        unsafe { session.release_pinned(self.first.cast(), self.bytes.max(1)) };
    }
}

impl<T: Element> fmt::Debug for PinnedArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedArray")
            .field("dtype", &T::DTYPE)
            .field("shape", &self.shape)
            .field("device", &self.device)
            .finish()
    }
}
