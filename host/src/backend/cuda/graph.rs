//! CUDA graphs, as one chain of nodes.
//!
//! Nodes are added one by one. Stream capture is not used, since any thread that waits for the
//! device would spoil it, and it would take other threads' work on the stream too.

use std::ffi::c_void;
use std::ptr;

use cust::sys::{CUDA_KERNEL_NODE_PARAMS, CUDA_MEMSET_NODE_PARAMS, CUgraph, CUgraphNode};

use super::status::{Failure, driver};
use super::{Gpu, trampolines};
use crate::backend::{Entry, ExecutableHandle, Graph, GraphHandle, NodeHandle};
use crate::error::Result;
use crate::grid::{LaunchShape, Start};

/// The first CUDA whose graphs have programmatic dependent launch.
const OLDEST_DRIVER_FOR_EDGES: (u32, u32) = (12, 3);
/// The driver's `CUgraphEdgeData`: from the programmatic port, to the whole node, and programmatic.
const PROGRAMMATIC_EDGE: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];
const CLUSTER_DIMENSION: u32 = 4;

/// The driver's `CUlaunchAttributeValue`, a union of 64 bytes.
#[repr(C, align(8))]
struct AttributeValue([u32; 16]);

type SetAttribute = unsafe extern "C" fn(CUgraphNode, u32, *const AttributeValue) -> u32;
type AddEdges = unsafe extern "C" fn(
    graph: CUgraph,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    data: *const [u8; 8],
    count: usize,
) -> u32;

impl Graph {
    /// The last node, if there is one, as a list of dependencies.
    fn tail(&self) -> Vec<CUgraphNode> {
        self.last.iter().map(|node| node.as_ptr()).collect()
    }
}

/// An empty list must be null.
fn start_of(nodes: &[CUgraphNode]) -> *const CUgraphNode {
    nodes.first().map_or(ptr::null(), |_| nodes.as_ptr())
}

impl Gpu {
    pub(super) fn new_graph(&self) -> Result<Graph> {
        let mut nodes = ptr::null_mut();
        // SAFETY: the pointer is to a live handle.
        self.check(unsafe { driver!(cuGraphCreate(&mut nodes, 0)) })?;
        Ok(Graph {
            nodes: GraphHandle::from_ptr(nodes),
            executable: ExecutableHandle::NULL,
            last: None,
            ends_in_kernel: false,
        })
    }

    /// # Safety
    ///
    /// `graph` and `entry` are live, and `arguments` point to values of the entry's parameters. Only
    /// a built-in kernel has a dependent `start`.
    pub(super) unsafe fn add_kernel_node(
        &self,
        graph: &mut Graph,
        entry: &Entry,
        shape: &LaunchShape,
        start: Start,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let params = CUDA_KERNEL_NODE_PARAMS {
            func: entry.handle.as_ptr(),
            gridDimX: shape.grid[0],
            gridDimY: shape.grid[1],
            gridDimZ: shape.grid[2],
            blockDimX: shape.block[0],
            blockDimY: shape.block[1],
            blockDimZ: shape.block[2],
            sharedMemBytes: shape.shared_bytes,
            kernelParams: arguments.as_mut_ptr(),
            extra: ptr::null_mut(),
        };
        let starts_early = start == Start::Dependent
            && graph.ends_in_kernel
            && self.has_dependent_launch
            && self.driver_version >= OLDEST_DRIVER_FOR_EDGES;
        let (nodes, tail, mut node) = (graph.nodes.as_ptr(), graph.tail(), ptr::null_mut());
        let after = if starts_early { &[] } else { &tail[..] };
        // SAFETY: the caller ensures the handles and the arguments, which the driver copies. The
        // types are those of the functions looked up. A built-in kernel waits before it reads, so it
        // may start early.
        unsafe {
            let (first, count) = (start_of(after), after.len());
            self.check(driver!(cuGraphAddKernelNode(
                &mut node, nodes, first, count, &params
            )))?;
            if starts_early {
                self.call_newer("cuGraphAddDependencies_v2", |add: AddEdges| {
                    add(nodes, tail.as_ptr(), &node, &PROGRAMMATIC_EDGE, 1)
                })?;
            }
            if shape.cluster > 1 {
                let mut sides = AttributeValue([0; 16]);
                sides.0[..3].copy_from_slice(&[shape.cluster, 1, 1]);
                self.call_newer("cuGraphKernelNodeSetAttribute", |set: SetAttribute| {
                    set(node, CLUSTER_DIMENSION, &sides)
                })?;
            }
        }
        (graph.last, graph.ends_in_kernel) = (Some(NodeHandle::from_ptr(node)), true);
        Ok(())
    }

    /// # Safety
    ///
    /// `graph` is live.
    pub(super) unsafe fn add_memset_node(
        &self,
        graph: &mut Graph,
        address: u64,
        bytes: usize,
    ) -> Result<()> {
        let params = CUDA_MEMSET_NODE_PARAMS {
            dst: address,
            pitch: 0,
            value: 0,
            elementSize: 1,
            width: bytes,
            height: 1,
        };
        let (tail, mut node) = (graph.tail(), ptr::null_mut());
        // SAFETY: the caller ensures the graph, the context is retained, and the rest are locals.
        self.check(unsafe {
            driver!(cuGraphAddMemsetNode(
                &mut node,
                graph.nodes.as_ptr(),
                start_of(&tail),
                tail.len(),
                &params,
                self.context
            ))
        })?;
        (graph.last, graph.ends_in_kernel) = (Some(NodeHandle::from_ptr(node)), false);
        Ok(())
    }

    /// # Safety
    ///
    /// `graph` is live, and has not been instantiated.
    pub(super) unsafe fn instantiate_nodes(&self, graph: &mut Graph) -> Result<()> {
        let (mut executable, mut faulty) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the caller ensures the graph. The pointers are to locals, and the log is optional.
        self.check(unsafe {
            driver!(cuGraphInstantiate_v2(
                &mut executable,
                graph.nodes.as_ptr(),
                &mut faulty,
                ptr::null_mut(),
                0
            ))
        })?;
        graph.executable = ExecutableHandle::from_ptr(executable);
        Ok(())
    }

    /// # Safety
    ///
    /// `graph` is live.
    pub(super) unsafe fn destroy_nodes(&self, graph: Graph) {
        // SAFETY: this owns both handles. The driver lets a launch that is in flight finish.
        unsafe {
            if graph.executable != ExecutableHandle::NULL {
                let _ = self.check(driver!(cuGraphExecDestroy(graph.executable.as_ptr())));
            }
            let _ = self.check(driver!(cuGraphDestroy(graph.nodes.as_ptr())));
        }
    }

    /// Runs `work` with a driver function that `cust` lacks, or whose newer values it cannot pass.
    ///
    /// # Safety
    ///
    /// `F` is a function pointer with the signature of `call`.
    unsafe fn call_newer<F: Copy>(
        &self,
        call: &'static str,
        work: impl FnOnce(F) -> u32,
    ) -> Result<()> {
        // SAFETY: the caller ensures that `F` is the signature.
        match unsafe { trampolines::symbol(call) }.map_or(trampolines::SYMBOL_NOT_FOUND, work) {
            0 => Ok(()),
            code => Err(self.report(Failure { call, code })),
        }
    }
}
