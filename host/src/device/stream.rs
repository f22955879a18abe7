//! Streams: queues of work that run in order, and the ordering between them.

use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::{Device, Event};
use crate::backend::{Context, Session, StreamHandle, Timing};
use crate::error::{Result, during};
use crate::lock::lock;

/// How many other streams a stream remembers having waited for. Forgetting costs one more wait.
const REMEMBERED_WAITS: usize = 32;

/// A position in a stream. It is issued after its work has been enqueued, so whatever is enqueued
/// by someone who has seen the ticket comes after that work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

impl Ticket {
    /// The position before any work.
    pub const NONE: Self = Self(0);
}

/// A queue of work on a device. Work on one stream runs in order; different streams may overlap.
///
/// An operation runs on the stream of the array it is called on. When arrays cross streams,
/// warpkit inserts the waits that keep reads and writes in program order. Clones are the same
/// stream.
///
/// ```
/// let device = warpkit::Device::auto()?;
/// let stream = device.new_stream()?;
/// let x = stream.upload_slice(&[1.0f32, 2.0])?;
/// assert_eq!(x.stream(), &stream);
/// assert_eq!(x.on(device.stream())?.to_vec()?, [1.0, 2.0]);
/// # warpkit::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Stream(Arc<State>);

struct State {
    context: Arc<Context>,
    handle: StreamHandle,
    /// `None` for the default stream, which is what a `Device` is made of.
    device: Option<Device>,
    /// Unlike the handle, never reused.
    id: u64,
    issued: AtomicU64,
    /// The last ticket that the host has seen finish.
    finished: AtomicU64,
    /// The latest ticket of other streams, by id, that this one already waits for.
    waits: Mutex<Vec<(u64, Ticket)>>,
}

impl Stream {
    pub(crate) fn new(context: Arc<Context>, device: Option<Device>) -> Result<Self> {
        let handle = context.enter()?.create_stream()?;
        Ok(Self::from_handle(context, handle, device))
    }

    pub(crate) fn from_handle(
        context: Arc<Context>,
        handle: StreamHandle,
        device: Option<Device>,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(Arc::new(State {
            context,
            handle,
            device,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            issued: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            waits: Mutex::default(),
        }))
    }

    /// The device that this stream belongs to.
    pub fn device(&self) -> &Device {
        self.0
            .device
            .as_ref()
            .unwrap_or(Device::from_default_stream(self))
    }

    /// Blocks until the work enqueued so far has finished.
    ///
    /// # Errors
    ///
    /// [`DeviceLost`](crate::ErrorKind::DeviceLost) if a kernel faulted.
    pub fn synchronize(&self) -> Result<()> {
        let latest = self.latest_ticket();
        during("synchronize", || {
            // SAFETY: this stream keeps its handle live.
            unsafe { self.context().enter()?.synchronize_stream(self.handle()) }
        })?;
        self.0.finished.fetch_max(latest.0, Ordering::Release);
        Ok(())
    }

    /// Marks the end of the work enqueued so far.
    pub fn record(&self) -> Result<Event> {
        during("record", || {
            Event::record(&self.context().enter()?, self, Timing::On)
        })
    }

    /// Makes later work on this stream wait for `event`, without blocking the host.
    ///
    /// Arrays are ordered without this. Waiting for an earlier event can allow more overlap,
    /// because the automatic wait covers all that the other stream has been given.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let (first, second) = (device.new_stream()?, device.new_stream()?);
    /// let x = first.full(&[2], 1.0f32)?;
    /// let filled = first.record()?;
    /// second.wait(&filled)?;
    /// second.synchronize()?;
    /// assert!(filled.is_complete()?);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`DeviceMismatch`](crate::ErrorKind::DeviceMismatch) for another device's event.
    pub fn wait(&self, event: &Event) -> Result<()> {
        during("wait", || {
            self.device().expect_same(event.stream.device(), "event")?;
            self.wait_for(&self.context().enter()?, event)
        })
    }

    /// The `CUstream`, to lend to another CUDA library; null on the simulator.
    ///
    /// It is valid while this stream lives, belongs to the GPU's primary context, and does not
    /// synchronize with the legacy default stream.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle().as_ptr()
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    pub(crate) fn handle(&self) -> StreamHandle {
        self.0.handle
    }

    /// A ticket for the work that has just been enqueued.
    pub(crate) fn next_ticket(&self) -> Ticket {
        Ticket(self.0.issued.fetch_add(1, Ordering::AcqRel) + 1)
    }

    pub(super) fn latest_ticket(&self) -> Ticket {
        Ticket(self.0.issued.load(Ordering::Acquire))
    }

    fn has_finished(&self, ticket: Ticket) -> bool {
        ticket.0 <= self.0.finished.load(Ordering::Acquire)
    }

    /// Blocks until this stream has passed `ticket`.
    pub(crate) fn finish(&self, ticket: Ticket) -> Result<()> {
        if self.has_finished(ticket) {
            Ok(())
        } else {
            self.synchronize()
        }
    }

    /// Makes later work on this stream wait until `other` has passed `ticket`.
    ///
    /// The event is recorded only now, so that work on one stream never pays for one.
    pub(crate) fn follow(&self, session: &Session<'_>, other: &Self, ticket: Ticket) -> Result<()> {
        let covers = |&(id, waited): &(u64, Ticket)| id == other.0.id && waited >= ticket;
        if self == other || other.has_finished(ticket) || lock(&self.0.waits).iter().any(covers) {
            return Ok(());
        }
        self.wait_for(session, &Event::record(session, other, Timing::Off)?)
    }

    pub(crate) fn wait_for(&self, session: &Session<'_>, event: &Event) -> Result<()> {
        // SAFETY: the borrowed stream and event keep their handles live.
        unsafe { session.wait_event(self.handle(), event.handle)? };
        let id = event.stream.0.id;
        let mut waits = lock(&self.0.waits);
        if let Some((_, waited)) = waits.iter_mut().find(|(known, _)| *known == id) {
            *waited = event.ticket.max(*waited);
        } else {
            if waits.len() == REMEMBERED_WAITS {
                waits.remove(0);
            }
            waits.push((id, event.ticket));
        }
        Ok(())
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: this is the handle's only owner. The driver lets enqueued work finish.
        unsafe { self.context.enter_to_release().destroy_stream(self.handle) };
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("id", &self.0.id)
            .field("device", self.device())
            .finish()
    }
}
