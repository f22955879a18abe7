//! Moving ordinary host memory at the speed of the bus.
//!
//! The GPU copies only pinned memory at full speed, and one core cannot fill pinned memory that
//! fast. So several threads each take the next chunk of the array and pass it through one of their
//! two pinned buffers, while the GPU copies the other.

use std::num::NonZero;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::{panic, thread};

use super::host_view::{Direction, HostView};
use crate::backend::{Session, Timing};
use crate::{Event, Result, Stream, lock};

/// Long enough to hide the cost of a driver call, and short enough to stay in a core's cache.
const CHUNK_BYTES: usize = 1 << 20;
const BUFFERS_PER_WORKER: usize = 2;
/// A thread is not worth starting for less.
const CHUNKS_PER_WORKER: usize = 4;
const MAX_WORKERS: usize = 16;
/// Below this the driver's own staging is as fast.
pub(super) const WORTHWHILE_BYTES: usize = 4 * CHUNK_BYTES;

const _: () = assert!(2 * MAX_WORKERS * BUFFERS_PER_WORKER * CHUNK_BYTES <= 256 << 20);

/// A device's pinned buffers: one set for each direction, so that both can run at once.
#[derive(Default)]
pub(crate) struct Staging([Mutex<Option<Area>>; 2]);

struct Area {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: it owns plain memory, which each worker uses a separate part of.
unsafe impl Send for Area {}
// SAFETY: as above.
unsafe impl Sync for Area {}

impl Staging {
    pub fn release(&self, session: &Session<'_>) {
        self.0
            .iter()
            .for_each(|area| release(session, &mut lock(area)));
    }
}

fn release(session: &Session<'_>, area: &mut Option<Area>) {
    if let Some(Area { start, bytes }) = area.take() {
        // SAFETY: every transfer waits for its copies before it gives up the area's lock.
        unsafe { session.release_pinned(start, bytes) };
    }
}

fn worker_count(bytes: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    (bytes / (CHUNK_BYTES * CHUNKS_PER_WORKER)).clamp(1, MAX_WORKERS.min(*CORES))
}

/// Copies between `host` and the dense device memory at `address`. Unless it fails, the copies are
/// done when it returns.
///
/// # Safety
///
/// As [`HostView::exchange`] for the whole array, and `stream` is ordered for this access to as
/// many bytes at `address`.
pub(super) unsafe fn transfer(
    session: &Session<'_>,
    stream: &Stream,
    direction: Direction,
    host: &HostView,
    address: u64,
) -> Result<()> {
    let workers = worker_count(host.bytes());
    let bytes = workers.next_power_of_two() * BUFFERS_PER_WORKER * CHUNK_BYTES;
    let mut slot = lock(&stream.context().staging.0[direction as usize]);
    if slot.as_ref().is_some_and(|area| area.bytes < bytes) {
        release(session, &mut slot);
    }
    let area = match &mut *slot {
        Some(area) => area,
        empty => empty.insert(Area {
            start: session.acquire_pinned(bytes)?,
            bytes,
        }),
    };
    let job = Job {
        stream,
        direction,
        host,
        address,
        area,
        next: AtomicUsize::new(0),
    };
    let result = job.share(0..workers);
    if result.is_err() {
        // The buffers may not be reused under a copy that is still running.
        let _ = session.synchronize_stream(stream.handle());
    }
    result
}

/// One transfer, for which the caller of [`transfer`] has vouched.
struct Job<'a> {
    stream: &'a Stream,
    direction: Direction,
    host: &'a HostView,
    address: u64,
    area: &'a Area,
    /// The first byte that no worker has taken.
    next: AtomicUsize,
}

/// A chunk that the GPU has been asked to copy to or from a buffer.
struct InFlight {
    chunk: Range<usize>,
    copied: Event,
}

impl Job<'_> {
    /// Runs the `workers`. Each thread starts half of the rest, so that all are soon running.
    fn share(&self, workers: Range<usize>) -> Result<()> {
        if workers.len() == 1 {
            // After a failure the other workers find nothing left to take.
            let give_up = |_: &_| self.next.store(self.host.bytes(), Ordering::Relaxed);
            return self.work(workers.start).inspect_err(give_up);
        }
        let middle = workers.start + workers.len() / 2;
        thread::scope(|scope| {
            // If no thread can be started, this half takes all the chunks.
            let helper =
                thread::Builder::new().spawn_scoped(scope, || self.share(middle..workers.end));
            let own = self.share(workers.start..middle);
            let theirs = helper.map_or(Ok(Ok(())), |helper| helper.join());
            own.and(theirs.unwrap_or_else(|payload| panic::resume_unwind(payload)))
        })
    }

    fn take_chunk(&self) -> Option<Range<usize>> {
        let (start, end) = (
            self.next.fetch_add(CHUNK_BYTES, Ordering::Relaxed),
            self.host.bytes(),
        );
        (start < end).then(|| start..end.min(start + CHUNK_BYTES))
    }

    fn work(&self, worker: usize) -> Result<()> {
        let session = self.stream.context().enter()?;
        let mut in_flight = [const { None }; BUFFERS_PER_WORKER];
        loop {
            for (index, slot) in in_flight.iter_mut().enumerate() {
                let offset = (worker * BUFFERS_PER_WORKER + index) * CHUNK_BYTES;
                let buffer = self.area.start.as_ptr().wrapping_add(offset);
                if let Some(previous) = slot.take() {
                    self.finish(previous, buffer)?;
                }
                *slot = self
                    .take_chunk()
                    .map(|chunk| self.start(&session, chunk, buffer))
                    .transpose()?;
            }
            if in_flight.iter().all(Option::is_none) {
                return Ok(());
            }
        }
    }

    fn start(
        &self,
        session: &Session<'_>,
        chunk: Range<usize>,
        buffer: *mut u8,
    ) -> Result<InFlight> {
        let (stream, address) = (self.stream.handle(), self.address + chunk.start as u64);
        // SAFETY: this worker alone has the chunk and the buffer, whose last copy has finished.
        unsafe {
            match self.direction {
                Direction::Upload => {
                    self.host.exchange(Direction::Upload, chunk.clone(), buffer);
                    session.upload(stream, buffer, address, chunk.len())?;
                }
                Direction::Download => session.download(stream, address, buffer, chunk.len())?,
            }
        }
        Ok(InFlight {
            chunk,
            copied: Event::record(session, self.stream, Timing::Off)?,
        })
    }

    fn finish(&self, InFlight { chunk, copied }: InFlight, buffer: *mut u8) -> Result<()> {
        copied.synchronize()?;
        if self.direction == Direction::Download {
            // SAFETY: this worker alone has the chunk and the buffer, which now holds it.
            unsafe { self.host.exchange(Direction::Download, chunk, buffer) };
        }
        Ok(())
    }
}
