//! What a recording is made of: a thread's work in one chain, and all that the work uses.
//!
//! Work is run as usual and noted here as well, so compiling, allocating and planning all happen
//! once, outside the graph.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::Arc;

use super::claim::Claim;
use super::{Access, Allocation, Stream};
use crate::backend::{Entry, Graph, Placement, Session};
use crate::error::{Error, ErrorKind, Result};
use crate::grid::{LaunchShape, Start};

pub(super) type SharedTape = Rc<RefCell<Tape>>;

thread_local! {
    static ACTIVE: RefCell<Option<SharedTape>> = const { RefCell::new(None) };
}

/// The tape that this thread's work goes on, if it is being recorded.
#[inline]
pub(super) fn active() -> Option<SharedTape> {
    // This fails only in a destructor at the thread's end, when nothing is being recorded.
    ACTIVE.try_with(|tape| tape.borrow().clone()).ok().flatten()
}

/// Runs `work` with `tape` active.
pub(super) fn while_active<R>(tape: &SharedTape, work: impl FnOnce() -> R) -> R {
    struct Stop;
    impl Drop for Stop {
        fn drop(&mut self) {
            ACTIVE.take();
        }
    }
    ACTIVE.set(Some(tape.clone()));
    let _stop_even_in_a_panic = Stop;
    work()
}

/// Fails if this thread is recording. `problem` says what cannot be recorded, and what to do.
pub(crate) fn expect_unrecorded(problem: &str) -> Result<()> {
    active().map_or(Ok(()), |_| Err(unrecordable(problem)))
}

#[cold]
fn unrecordable(problem: &str) -> Error {
    Error::unnamed(ErrorKind::Unsupported, format!("cannot record {problem}"))
}

/// One launch or fill on the simulator, which has no graphs.
type Step = Box<dyn Fn(&Session<'_>) -> Result<()>>;

struct Held {
    claim: Claim,
    /// Whether the recorded work allocated it, and so writes it before reading it.
    is_temporary: bool,
}

pub(super) struct Tape {
    /// `None` on the simulator, where `steps` has the work.
    graph: Option<Graph>,
    steps: Vec<Step>,
    /// Why the graph lacks some of the work.
    failure: Option<Error>,
    /// By size, and then by identity.
    held: BTreeMap<(usize, *const Allocation), Held>,
    /// Whatever keeps the kernels loaded.
    modules: Vec<Box<dyn Any>>,
    textures: Vec<u64>,
    /// Last, since the device unloads only the kernels that nothing holds when it closes.
    pub stream: Stream,
}

impl Tape {
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self {
            graph: stream.context().enter()?.create_graph()?,
            steps: Vec::new(),
            failure: None,
            held: BTreeMap::new(),
            modules: Vec::new(),
            textures: Vec::new(),
            stream: stream.clone(),
        })
    }

    pub fn expect_same_device(&self, stream: &Stream) -> Result<()> {
        if self.stream.device() == stream.device() {
            return Ok(());
        }
        let problem = "work on another device; make a recording for each device";
        Err(unrecordable(problem))
    }

    /// Keeps `allocation` alive, and other threads from conflicting with `access`.
    pub fn hold(&mut self, allocation: &Arc<Allocation>, access: Access) -> Result<()> {
        self.entry(allocation)?.claim.extend_to(access);
        Ok(())
    }

    fn entry(&mut self, allocation: &Arc<Allocation>) -> Result<&mut Held> {
        if allocation.placement() == Placement::Managed {
            return Err(unrecordable(
                "work on a ManagedArray, which the host could be viewing during a replay; \
                 use a DeviceArray",
            ));
        }
        let key = (allocation.bytes(), Arc::as_ptr(allocation));
        Ok(self.held.entry(key).or_insert_with(|| Held {
            claim: Claim::new(allocation.clone()),
            is_temporary: false,
        }))
    }

    /// Memory for the recorded work. A replay is one chain, so a temporary that has been dropped
    /// serves again, and a loop holds no more than one of its rounds needs.
    pub fn temporary(
        &mut self,
        stream: &Stream,
        bytes: usize,
        placement: Placement,
    ) -> Result<Arc<Allocation>> {
        self.expect_same_device(stream)?;
        let larger = self.held.range((bytes, std::ptr::null())..);
        let alike = larger.take_while(|((size, _), _)| *size == bytes);
        let mut spare = alike.filter(|(_, held)| held.is_temporary && held.claim.is_only_owner());
        if let Some((_, held)) = spare.next().filter(|_| placement == Placement::Device) {
            return Ok(held.claim.allocation().clone());
        }
        let allocation = Arc::new(Allocation::acquire(stream, bytes, placement)?);
        let held = self.entry(&allocation)?;
        held.is_temporary = true;
        held.claim.extend_to(Access::Write);
        Ok(allocation)
    }

    pub fn keep_loaded(&mut self, module: impl Any) {
        self.modules.push(Box::new(module));
    }

    pub fn keep_texture(&mut self, texture: u64) {
        self.textures.push(texture);
    }

    /// # Safety
    ///
    /// The launch is sound at this point of a replay, and this tape holds all that it uses.
    pub unsafe fn add_launch(
        &mut self,
        session: &Session<'_>,
        entry: &Entry,
        shape: &LaunchShape,
        start: Start,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        // SAFETY: the tape owns the graph, and the caller ensures the launch.
        self.add_node(|graph| unsafe { session.add_launch(graph, entry, shape, start, arguments) })
    }

    /// # Safety
    ///
    /// As [`add_launch`](Self::add_launch).
    pub unsafe fn add_simulated(&mut self, name: &str, shape: LaunchShape, thread: Box<dyn Fn()>) {
        let name = name.to_owned();
        // SAFETY: the caller ensures the launch, and only `replay` runs a step.
        let step = move |session: &Session<'_>| unsafe { session.simulate(&name, &shape, &thread) };
        self.steps.push(Box::new(step));
    }

    /// # Safety
    ///
    /// This tape holds the bytes for writing.
    pub unsafe fn add_zero(
        &mut self,
        session: &Session<'_>,
        address: u64,
        bytes: usize,
    ) -> Result<()> {
        if self.graph.is_none() {
            let stream = self.stream.handle();
            // SAFETY: the tape keeps its stream live, and the caller ensures the bytes.
            let step = move |session: &Session<'_>| unsafe { session.zero(stream, address, bytes) };
            self.steps.push(Box::new(step));
        }
        // SAFETY: the tape owns the graph, and the caller ensures the bytes.
        self.add_node(|graph| unsafe { session.add_zero(graph, address, bytes) })
    }

    /// A failure is remembered, since the recorded closure may ignore it.
    fn add_node(&mut self, add: impl FnOnce(&mut Graph) -> Result<()>) -> Result<()> {
        let added = self.graph.as_mut().map_or(Ok(()), add);
        added.inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Makes the tape ready to replay. Nothing is added after this.
    pub fn finish(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        let session = self.stream.context().enter()?;
        // SAFETY: the tape owns the graph, which is complete.
        let instantiate = |graph| unsafe { session.instantiate(graph) };
        self.graph.as_mut().map_or(Ok(()), instantiate)
    }

    /// Enqueues the work of a finished tape, as one call that uses all its memory.
    pub fn replay(&self) -> Result<()> {
        let session = self.stream.context().enter()?;
        let claims = || self.held.values().map(|held| &held.claim);
        claims().try_for_each(|claim| claim.order(&session, &self.stream))?;
        let result = match &self.graph {
            // SAFETY: the tape holds all that the graph uses, and the stream follows earlier work
            // on it. Its claims keep other threads off, and this one is in no other call.
            Some(graph) => unsafe { session.launch_graph(self.stream.handle(), graph) },
            None => self.steps.iter().try_for_each(|step| step(&session)),
        };
        let ticket = self.stream.next_ticket();
        claims().for_each(|claim| claim.note(&self.stream, ticket));
        result
    }
}

impl Drop for Tape {
    fn drop(&mut self) {
        let session = self.stream.context().enter_to_release();
        if let Some(graph) = self.graph.take() {
            // SAFETY: the tape owned the graph.
            unsafe { session.destroy_graph(graph) };
        }
        if !self.textures.is_empty() {
            // The first run may have been on any stream. If this fails, the device is lost.
            let _ = session.synchronize();
            let textures = std::mem::take(&mut self.textures);
            // SAFETY: the tape owned the textures, and no kernel is reading them.
            unsafe { session.retire_textures(self.stream.handle(), textures) };
        }
    }
}
