//! Putting work on a stream, in order with the other work on its arrays.

use super::RawView;
use crate::device::{Access, Queue, Stream};
use crate::element::DType;
use crate::error::{Result, during};

impl Stream {
    /// Runs `work`, ordered after whatever conflicts with its `reads` and `writes`.
    pub(crate) fn enqueue<R>(
        &self,
        op: &'static str,
        reads: &[&RawView],
        writes: &[&RawView],
        work: impl FnOnce(&mut Queue<'_>) -> Result<R>,
    ) -> Result<R> {
        during(op, || {
            let operands = Operands {
                stream: self,
                reads,
                writes,
            };
            // The queue drops first, and the operands are noted even if the work stops half way.
            let mut queue = operands.admit()?;
            work(&mut queue)
        })
    }
}

impl RawView {
    /// The first element, which is an `i64`, for an operation that cannot go on without it. This
    /// waits for the stream.
    pub(crate) fn read_back(&self, op: &'static str) -> Result<i64> {
        assert!(self.dtype() == DType::I64 && self.len() > 0);
        let (stream, mut bytes) = (self.stream(), [0; size_of::<i64>()]);
        stream.enqueue(op, &[self], &[], |queue| {
            let (session, to) = (queue.session()?, bytes.as_mut_ptr());
            // SAFETY: the element has these bytes, as asserted above, and the copy is waited for.
            unsafe { session.download(stream.handle(), self.address(), to, bytes.len())? };
            stream.synchronize()
        })?;
        Ok(i64::from_ne_bytes(bytes))
    }
}

/// The arrays of one call. Dropping this records the call's work in each of them.
struct Operands<'a> {
    stream: &'a Stream,
    reads: &'a [&'a RawView],
    writes: &'a [&'a RawView],
}

impl<'a> Operands<'a> {
    fn each(&self) -> impl Iterator<Item = (&'a RawView, Access)> {
        let reads = self.reads.iter().map(|&view| (view, Access::Read));
        reads.chain(self.writes.iter().map(|&view| (view, Access::Write)))
    }

    fn admit(&self) -> Result<Queue<'a>> {
        let queue = Queue::new(self.stream)?;
        for (view, access) in self.each() {
            self.stream
                .device()
                .expect_same(view.stream().device(), "array")?;
            queue.admit(view.shared_allocation(), access)?;
        }
        Ok(queue)
    }
}

impl Drop for Operands<'_> {
    fn drop(&mut self) {
        let ticket = self.stream.next_ticket();
        for (view, access) in self.each() {
            if view.stream().device() == self.stream.device() {
                view.allocation().note(self.stream, access, ticket);
            }
        }
    }
}
