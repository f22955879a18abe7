//! The state of the mock GPU.
//!
//! Work runs as late as CUDA allows: only when the host waits for it, or for something that waits
//! for it. A missing wait therefore always shows, as stale data or as a use of freed memory.

use std::collections::{BTreeMap, VecDeque};

use crate::config::Config;

/// What a call gives if it has to wait for the long kernel. It is tried again when that ends.
pub const BLOCKED: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub enum Work {
    /// Runs for as long as [`Model::is_busy`] is set.
    LongKernel,
    /// One side may be host memory; `device` is the other.
    Copy {
        from: usize,
        to: usize,
        bytes: usize,
        device: usize,
    },
    Zero {
        address: usize,
        bytes: usize,
    },
    Allocate(usize),
    Free(usize),
    Launch {
        module: usize,
    },
    Wait(Position),
}

/// A stream, and a count of its work.
#[derive(Clone, Copy)]
pub struct Position(pub usize, pub usize);

/// A node of a graph.
#[derive(Clone, Copy)]
pub struct Node {
    pub handle: usize,
    pub work: Work,
    /// The node that it depends on.
    pub after: Option<usize>,
}

#[derive(Default)]
struct Queue {
    pending: VecDeque<Work>,
    done: usize,
}

pub struct Block {
    storage: Vec<u8>,
    bytes: usize,
    /// Whether its stream has reached the allocation.
    pub usable: bool,
}

pub struct Model {
    pub config: Config,
    pub calls: Vec<&'static str>,
    pub problems: Vec<String>,
    /// The kind of each live handle or allocation.
    pub objects: BTreeMap<usize, &'static str>,
    pub events: BTreeMap<usize, Position>,
    pub blocks: BTreeMap<usize, Block>,
    /// The nodes of each graph, and of each executable one.
    pub graphs: BTreeMap<usize, Vec<Node>>,
    pub retains: usize,
    pub is_busy: bool,
    /// Whether the host has waited for the long kernel.
    pub is_awaited: bool,
    queues: BTreeMap<usize, Queue>,
    /// The event last asked about, and how many times in a row.
    polled: (usize, usize),
    next_handle: usize,
}

impl Model {
    pub const fn new(config: Config) -> Self {
        Self {
            config,
            calls: Vec::new(),
            problems: Vec::new(),
            objects: BTreeMap::new(),
            events: BTreeMap::new(),
            blocks: BTreeMap::new(),
            graphs: BTreeMap::new(),
            retains: 0,
            is_busy: false,
            is_awaited: false,
            queues: BTreeMap::new(),
            polled: (0, 0),
            next_handle: 100,
        }
    }

    pub fn create(&mut self, kind: &'static str) -> usize {
        self.next_handle += 1;
        self.objects.insert(self.next_handle, kind);
        self.next_handle
    }

    pub fn expect(&mut self, handle: usize, kind: &str) {
        if self.objects.get(&handle) != Some(&kind) {
            self.complain(&format!("was given a dead or wrong {kind}"));
        }
    }

    pub fn destroy(&mut self, handle: usize, kind: &str) {
        self.expect(handle, kind);
        self.objects.remove(&handle);
    }

    pub fn complain(&mut self, problem: &str) {
        self.problems
            .push(format!("{} {problem}", self.calls[self.calls.len() - 1]));
    }

    /// Memory whose free is pending still counts, which is the least that a pool promises.
    pub fn used_bytes(&self) -> usize {
        self.blocks.values().map(|block| block.bytes).sum()
    }

    pub fn allocate(&mut self, kind: &'static str, bytes: usize, usable: bool) -> Option<usize> {
        if self.used_bytes() + bytes > self.config.memory {
            return None;
        }
        let mut block = Block {
            storage: vec![0xA5; bytes + 512],
            bytes,
            usable,
        };
        let address = (block.storage.as_mut_ptr() as usize).next_multiple_of(512);
        self.blocks.insert(address, block);
        self.objects.insert(address, kind);
        Some(address)
    }

    pub fn enqueue(&mut self, stream: usize, work: Work) {
        self.expect(stream, "stream");
        self.queues
            .entry(stream)
            .or_default()
            .pending
            .push_back(work);
    }

    pub fn add_node(&mut self, graph: usize, after: Option<usize>, work: Work) -> usize {
        self.expect(graph, "graph");
        self.next_handle += 1;
        let handle = self.next_handle;
        let nodes = self.graphs.entry(graph).or_default();
        nodes.push(Node { handle, work, after });
        handle
    }

    /// Lets kernel `to` start while kernel `from` is ending.
    pub fn add_programmatic_edge(&mut self, graph: usize, from: usize, to: usize) {
        match self.graphs.entry(graph).or_default().as_mut_slice() {
            [
                ..,
                Node { handle: first, work: Work::Launch { .. }, .. },
                Node { handle: second, work: Work::Launch { .. }, after: after @ None },
            ] if (*first, *second) == (from, to) => *after = Some(from),
            _ => self.complain("was not given two kernels in a row that have no edge"),
        }
    }

    pub fn instantiate(&mut self, graph: usize) -> usize {
        self.expect(graph, "graph");
        let nodes = self.graphs.get(&graph).cloned().unwrap_or_default();
        if nodes.windows(2).any(|pair| pair[1].after != Some(pair[0].handle)) {
            self.complain("was given nodes that can run out of order");
        }
        let executable = self.create("executable graph");
        self.graphs.insert(executable, nodes);
        executable
    }

    pub fn launch_graph(&mut self, executable: usize, stream: usize) {
        self.expect(executable, "executable graph");
        for node in self.graphs[&executable].clone() {
            if let Work::Launch { module } = node.work {
                self.expect(module, "module");
            }
            self.enqueue(stream, node.work);
        }
    }

    pub fn end_of(&self, stream: usize) -> Position {
        Position(
            stream,
            self.queues
                .get(&stream)
                .map_or(0, |queue| queue.done + queue.pending.len()),
        )
    }

    /// Whether an event is complete. Asking about the same one again and again counts as waiting.
    pub fn poll(&mut self, event: usize) -> bool {
        let times = if self.polled.0 == event {
            self.polled.1 + 1
        } else {
            1
        };
        self.polled = (event, times);
        if times > 2 {
            let _ = self.run_to(self.events[&event]);
        }
        self.has_reached(self.events[&event])
    }

    fn has_reached(&self, Position(stream, count): Position) -> bool {
        self.queues
            .get(&stream)
            .is_none_or(|queue| queue.done >= count)
    }

    pub fn is_running(&self, wanted: usize) -> bool {
        self.queues
            .values()
            .flat_map(|queue| &queue.pending)
            .any(|work| matches!(work, Work::Launch { module } if *module == wanted))
    }

    pub fn run_to(&mut self, position: Position) -> Result<(), u32> {
        while !self.has_reached(position) {
            match self.queues[&position.0].pending[0] {
                Work::LongKernel if self.is_busy => {
                    self.is_awaited = true;
                    return Err(BLOCKED);
                }
                Work::Wait(other) => self.run_to(other)?,
                _ => {}
            }
            let queue = self.queues.get_mut(&position.0).expect("it has work");
            let work = queue.pending.pop_front().expect("it has work");
            queue.done += 1;
            self.run(work);
        }
        Ok(())
    }

    pub fn run_all(&mut self) -> Result<(), u32> {
        let streams: Vec<_> = self.queues.keys().copied().collect();
        streams.into_iter().try_for_each(|stream| self.run_to(self.end_of(stream)))
    }

    fn run(&mut self, work: Work) {
        match work {
            Work::Copy {
                from,
                to,
                bytes,
                device,
            } if self.holds(device, bytes) => {
                // SAFETY: `holds` checked the device's side, and whoever enqueued the copy keeps
                // the host's side live until it has run.
                unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) }
            }
            // SAFETY: `holds` checked the range.
            Work::Zero { address, bytes } if self.holds(address, bytes) => unsafe {
                (address as *mut u8).write_bytes(0, bytes)
            },
            Work::Copy { .. } | Work::Zero { .. } => {
                self.complain("ran work on memory that is not allocated")
            }
            Work::Allocate(address) => drop(
                self.blocks
                    .entry(address)
                    .and_modify(|block| block.usable = true),
            ),
            Work::Free(address) => drop(self.blocks.remove(&address)),
            Work::Wait(_) | Work::Launch { .. } | Work::LongKernel => {}
        }
    }

    fn holds(&self, address: usize, bytes: usize) -> bool {
        let block = self.blocks.range(..=address).next_back();
        block.is_some_and(|(start, block)| block.usable && address + bytes <= start + block.bytes)
    }
}

impl Block {
    pub fn spoil(&mut self) {
        self.storage.fill(0xDD);
    }
}
