//! Recording a closure's operations once, and replaying them with one launch.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::tape::{self, SharedTape, Tape, expect_unrecorded};
use super::{Device, Stream};
use crate::error::{Result, during};

/// Operations that can be run again for the price of one launch, from [`Device::record_graph`].
///
/// It keeps alive every array that they use, with their scratch and their kernels. A replay changes
/// arrays without borrowing them, so a recording stays on the thread that made it. While it lives,
/// other threads get an error if they write an array that it reads, or use one that it writes.
///
/// ```compile_fail,E0277
/// let (recording, ()) = warpkit::Device::cpu().record_graph(|| Ok(()))?;
/// std::thread::spawn(move || recording.replay());
/// # warpkit::Result::Ok(())
/// ```
pub struct Recording(SharedTape);

impl Recording {
    /// Runs the operations again, on whatever their arrays hold now, and returns at once. Like any
    /// operation, it is ordered with the work on those arrays on every stream.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let mut x = device.zeros::<i32>(&[1])?;
    /// let (step, ()) = device.record_graph(|| x.add_scalar_in_place(1))?; // runs once
    /// step.replay()?;
    /// step.replay()?;
    /// assert_eq!(x.item()?, 3);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) while this thread is recording.
    pub fn replay(&self) -> Result<()> {
        during("replay", || {
            expect_unrecorded("a replay; call the operations themselves")?;
            self.0.borrow().replay()
        })
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("stream", &self.0.borrow().stream)
            .finish_non_exhaustive()
    }
}

impl Stream {
    /// As [`Device::record_graph`], for a recording whose replays run on this stream.
    pub fn record_graph<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<(Recording, R)> {
        const OP: &str = "record_graph";
        let tape = during(OP, || {
            expect_unrecorded("inside another recording")?;
            Ok(Rc::new(RefCell::new(Tape::new(self)?)))
        })?;
        let output = tape::while_active(&tape, work)?;
        during(OP, || tape.borrow_mut().finish())?;
        Ok((Recording(tape), output))
    }
}

impl Device {
    /// **Runs `work` once**, and records the operations that it calls on this thread as a CUDA
    /// graph. It gives the recording, and what `work` returned.
    ///
    /// A [replay](Recording::replay) repeats those operations on the same memory, with the same
    /// shapes and scalars. It runs none of the closure's own code. So write new data into the
    /// inputs, and read the results from the arrays that `work` wrote or returned.
    ///
    /// ```
    /// # use warpkit::{Device, ndarray::array};
    /// let device = Device::auto()?;
    /// let mut x = device.upload_slice(&[3.0f32, 4.0])?;
    /// let (measure, length) = device.record_graph(|| x.mul(&x)?.sum()?.map(|v| v.sqrt()))?;
    /// assert_eq!(length.item()?, 5.0);
    ///
    /// x.upload_from(&array![5.0, 12.0])?;
    /// measure.replay()?;
    /// assert_eq!(length.item()?, 13.0);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// Whatever `work` returns. Inside it, a call that cannot be recorded fails with
    /// [`Unsupported`](crate::ErrorKind::Unsupported): a transfer, an operation that waits for a
    /// value from the device, or work on a [`ManagedArray`](crate::ManagedArray) or another device.
    /// After an error or a panic, the earlier operations have run once, and the device works as before.
    #[doc(alias = "capture")]
    pub fn record_graph<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<(Recording, R)> {
        self.stream().record_graph(work)
    }
}
