//! What an operation can put on its stream.

use std::ffi::c_void;
use std::sync::Arc;

use smallvec::SmallVec;
use warpkit_std::Kernel;
use warpkit_std::tensor::{TensorMap, TensorMapSpec};

use super::tape::{self, SharedTape, expect_unrecorded};
use super::{Access, Allocation, Function, Stream};
use crate::backend::{Entry, Pasted, Placement, Session, StreamHandle, TextureSpec};
use crate::element::PixelType;
use crate::error::Result;
use crate::grid::{Grid, LaunchShape, Start};
use crate::info::DeviceInfo;
use crate::program::Recipe;

/// A stream during one `Stream::enqueue`, with the call's arrays already ordered.
///
/// Every `unsafe` method requires that the work touch only this queue's scratch, read only the
/// views given to `enqueue`, and write only those given as writes. The work may be recorded, so
/// that must hold whatever the views contain, unless the call has read them through `session`.
pub(crate) struct Queue<'a> {
    session: Session<'a>,
    stream: &'a Stream,
    /// Addresses and sizes.
    scratch: SmallVec<[(u64, usize); 8]>,
    textures: Vec<u64>,
    /// Where the work is noted, if this thread is recording.
    tape: Option<SharedTape>,
    /// The scratch that the tape has lent.
    lent: Vec<Arc<Allocation>>,
}

impl<'a> Queue<'a> {
    #[inline]
    pub fn new(stream: &'a Stream) -> Result<Self> {
        let tape = tape::active();
        if let Some(tape) = &tape {
            tape.borrow().expect_same_device(stream)?;
        }
        Ok(Self {
            session: stream.context().enter()?,
            stream,
            scratch: SmallVec::new(),
            textures: Vec::new(),
            tape,
            lent: Vec::new(),
        })
    }

    /// Orders this call after what conflicts with its `access` to `allocation`.
    #[inline]
    pub fn admit(&self, allocation: &Arc<Allocation>, access: Access) -> Result<()> {
        allocation.order(&self.session, self.stream, access)?;
        match &self.tape {
            Some(tape) => tape.borrow_mut().hold(allocation, access),
            None => Ok(()),
        }
    }

    pub fn info(&self) -> &'a DeviceInfo {
        self.session.info()
    }

    /// The device itself, for copies to and from the host. A recording cannot have those.
    pub fn session(&self) -> Result<&Session<'a>> {
        expect_unrecorded(
            "a call that moves data between the host and the device; make it before or between replays",
        )?;
        Ok(&self.session)
    }

    fn handle(&self) -> StreamHandle {
        self.stream.handle()
    }

    /// Unwritten memory, aligned to 256 bytes, that lasts until this call's work is done.
    pub fn scratch(&mut self, bytes: usize) -> Result<u64> {
        if self.tape.is_some() {
            let allocation = Allocation::new(self.stream, bytes, Placement::Device)?;
            self.admit(&allocation, Access::Write)?;
            let address = allocation.address();
            self.lent.push(allocation);
            return Ok(address);
        }
        // SAFETY: the borrowed stream keeps its handle live.
        let address = unsafe {
            self.session
                .allocate(self.handle(), bytes, Placement::Device)?
        };
        self.scratch.push((address, bytes));
        Ok(address)
    }

    /// Launches one of warpkit's own kernels. An empty grid launches nothing.
    pub unsafe fn launch<P: Copy>(
        &mut self,
        kernel: &'static Kernel<P>,
        grid: Grid,
        params: &P,
    ) -> Result<()> {
        if grid.is_empty() {
            return Ok(());
        }
        let info = kernel.info();
        let shape = grid.shape(info, self.info())?;
        if self.info().is_simulator() {
            // Kernels of different modules may share a name.
            let name = format!("{}::{}", info.module(), info.name());
            let params = *params;
            // SAFETY: this is the simulator, and the caller ensures that the parameters name only
            // what this queue may use.
            return unsafe { self.simulate(&name, &shape, move || kernel.simulate(&params)) };
        }
        let entry = self.session.built_in(info)?;
        let mut arguments = [std::ptr::from_ref(params).cast_mut().cast()];
        // SAFETY: the entry takes one `P`, which the caller ensures names only what this queue may use.
        unsafe { self.launch_entry(&entry, &shape, grid.start, &mut arguments) }
    }

    /// Launches the kernel that `recipe` makes of `skeleton`, compiling it on first use.
    /// `arguments` are the words that it has among its parameters.
    pub unsafe fn launch_pasted<P: Copy>(
        &mut self,
        skeleton: &'static Kernel<P>,
        recipe: &Recipe,
        grid: Grid,
        params: &P,
        arguments: &[u64],
    ) -> Result<()> {
        if grid.is_empty() {
            return Ok(());
        }
        let info = skeleton.info();
        let shape = grid.shape(info, self.info())?;
        let kernel = self.stream.context().pasted.get(&*self.session, recipe)?;
        match &*kernel {
            Pasted::Simulated(filling) => {
                let name = format!("{}::{}", info.module(), info.name());
                let (filling, params, arguments) = (filling.clone(), *params, arguments.to_vec());
                // SAFETY: the caller ensures that the parameters and arguments name only what this
                // queue may use, and the skeleton starts inside `fill`.
                unsafe {
                    let thread = move || filling.fill(&arguments, || skeleton.simulate(&params));
                    self.simulate(&name, &shape, thread)?;
                }
            }
            Pasted::Loaded(_, entry) => {
                let mut pointers = [std::ptr::from_ref(params).cast(), arguments.as_ptr()]
                    .map(|pointer| pointer.cast_mut().cast());
                // SAFETY: the entry takes a `P` and then any arguments, which the caller ensures
                // name only what this queue may use. `kernel` keeps its module loaded.
                unsafe { self.launch_entry(entry, &shape, grid.start, &mut pointers)? };
                if let Some(tape) = &self.tape {
                    tape.borrow_mut().keep_loaded(kernel);
                }
            }
        }
        Ok(())
    }

    /// Launches loaded PTX. `arguments` point to one value for each of its parameters.
    pub unsafe fn launch_function(
        &mut self,
        function: &Function,
        shape: &LaunchShape,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        self.stream
            .device()
            .expect_same(function.device(), "kernel")?;
        if let Some(tape) = &self.tape {
            tape.borrow_mut().keep_loaded(function.clone());
        }
        // SAFETY: `function` keeps its module loaded, and the caller ensures that the arguments
        // match its parameters and name only what this queue may use.
        unsafe { self.launch_entry(&function.entry, shape, Start::InOrder, arguments) }
    }

    /// The entry must also stay loaded for as long as any tape.
    #[inline]
    unsafe fn launch_entry(
        &self,
        entry: &Entry,
        shape: &LaunchShape,
        start: Start,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let session = &self.session;
        // SAFETY: the caller ensures that the entry is loaded, and that the arguments suit it and
        // name only what this queue may use, all of which a tape holds.
        unsafe {
            session.launch(self.handle(), entry, shape, start, arguments)?;
            self.tape.as_ref().map_or(Ok(()), |tape| {
                let mut tape = tape.borrow_mut();
                tape.add_launch(session, entry, shape, start, arguments)
            })
        }
    }

    /// Runs `thread` as each thread of a launch on the simulator.
    pub unsafe fn simulate(
        &mut self,
        name: &str,
        shape: &LaunchShape,
        thread: impl Fn() + 'static,
    ) -> Result<()> {
        // SAFETY: the caller ensures that the threads touch only what this queue may use, all of
        // which a tape holds.
        unsafe {
            self.session.simulate(name, shape, &thread)?;
            if let Some(tape) = &self.tape {
                tape.borrow_mut()
                    .add_simulated(name, *shape, Box::new(thread));
            }
        }
        Ok(())
    }

    pub unsafe fn zero(&mut self, address: u64, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller ensures that this queue may write these bytes, which a tape holds.
        unsafe {
            self.session.zero(self.handle(), address, bytes)?;
            self.tape.as_ref().map_or(Ok(()), |tape| {
                tape.borrow_mut().add_zero(&self.session, address, bytes)
            })
        }
    }

    /// A texture over `u8` or `f32` rows that lasts until this call's work is done. It gives
    /// elements as they are, at clamped, unnormalized coordinates. The address must be a multiple
    /// of 512 and the pitch of 32.
    pub unsafe fn texture(
        &mut self,
        address: u64,
        pixel: PixelType,
        [width, height]: [usize; 2],
        pitch_bytes: usize,
    ) -> Result<u64> {
        // SAFETY: the caller ensures that the rows are aligned, and are this call's to read.
        let texture = unsafe {
            self.session.create_texture(&TextureSpec {
                address,
                pixel,
                width,
                height,
                pitch_bytes,
            })?
        };
        match &self.tape {
            Some(tape) => tape.borrow_mut().keep_texture(texture),
            None => self.textures.push(texture),
        }
        Ok(texture)
    }

    pub fn tensor_map(&mut self, spec: &TensorMapSpec) -> Result<TensorMap> {
        self.session.tensor_map(spec)
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        for allocation in &self.lent {
            allocation.note(self.stream, Access::Write, self.stream.next_ticket());
        }
        if !self.textures.is_empty() {
            let textures = std::mem::take(&mut self.textures);
            // SAFETY: `texture` made these, and only this stream has used them.
            unsafe { self.session.retire_textures(self.handle(), textures) };
        }
        for &(address, bytes) in self.scratch.iter().rev() {
            // SAFETY: `scratch` made this block, and only this stream has used it.
            unsafe {
                self.session
                    .free(self.handle(), address, bytes, Placement::Device)
            };
        }
    }
}
