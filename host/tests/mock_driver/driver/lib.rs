//! A `libcuda.so.1` with no GPU behind it. It moves memory, runs no kernel, notes every misuse and
//! leak, and fails on request. The tests compile it with plain `rustc`.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

#[path = "../config.rs"]
mod config;
mod model;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::sync::{Condvar, Mutex};

use config::Config;
use model::{BLOCKED, Model, Work};

static MODEL: Mutex<Model> = Mutex::new(Model::new(Config::HOPPER));
static LONG_KERNEL_ENDED: Condvar = Condvar::new();
const PRIMARY_CONTEXT: usize = 1;
const OUT_OF_MEMORY: u32 = 2;

thread_local! {
    static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static TEXT: RefCell<CString> = RefCell::default();
}

fn current_context() -> usize {
    CONTEXTS.with_borrow(|stack| stack.last().copied().unwrap_or(0))
}

/// How a call relates to the context and to failures.
#[derive(PartialEq)]
enum Kind {
    /// Works with no context.
    Global,
    /// Needs the primary context to be current.
    Bound,
    /// Waits or releases, and does so even when it reports a failure, as after a real fault.
    Final,
}

fn call(name: &'static str, kind: Kind, body: impl Fn(&mut Model) -> Result<(), u32>) -> u32 {
    let mut model = MODEL.lock().unwrap();
    model.calls.push(name);
    let (
        Config {
            fail_at,
            fail_with,
            sticky,
            ..
        },
        number,
    ) = (model.config, model.calls.len());
    let fails = number == fail_at || (sticky && number > fail_at && kind != Kind::Global);
    if fails && kind != Kind::Final {
        return fail_with;
    }
    if kind == Kind::Bound && current_context() != PRIMARY_CONTEXT {
        return 201;
    }
    let code = loop {
        match body(&mut model) {
            Err(BLOCKED) => model = LONG_KERNEL_ENDED.wait(model).unwrap(),
            result => break result.err().unwrap_or(0),
        }
    };
    if fails { fail_with } else { code }
}

macro_rules! functions {
    ($model:ident; $($kind:ident $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_variables)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            call(stringify!($name), Kind::$kind, |$model| Ok($body))
        }
    )*};
}

type Out = *mut usize;

functions! { m;
    Global cuInit(flags: u32) { if m.config.gpus == 0 { return Err(100); } }
    Global cuDriverGetVersion(out: *mut i32) { *out = m.config.version }
    Global cuDeviceGetCount(out: *mut i32) { *out = m.config.gpus }
    Global cuDeviceGet(out: *mut i32, ordinal: i32) { *out = ordinal }
    Global cuDeviceGetName(out: *mut c_char) { out.copy_from(c"Mock GPU".as_ptr(), 9) }
    Global cuDeviceTotalMem_v2(out: Out) { *out = m.config.memory }
    Global cuDeviceGetAttribute(out: *mut i32, attribute: u32) {
        *out = match attribute {
            16 => 132,
            38 => 50 << 20,
            39 => 2048,
            75 | 76 => m.config.capability[attribute as usize - 75],
            81 => 228 << 10,
            87 => 2,
            89 => 1,
            97 => 227 << 10,
            115 => m.config.has_pools.into(),
            _ => return Err(1),
        }
    }

    Global cuDevicePrimaryCtxRetain(out: Out) { m.retains += 1; *out = PRIMARY_CONTEXT }
    Final cuDevicePrimaryCtxRelease_v2() { if m.retains == 1 { m.run_all()? } m.retains -= 1 }
    Global cuCtxGetCurrent(out: Out) { *out = current_context() }
    Global cuCtxPushCurrent_v2(context: usize) { CONTEXTS.with_borrow_mut(|stack| stack.push(context)) }
    Final cuCtxPopCurrent_v2(out: Out) { *out = CONTEXTS.with_borrow_mut(Vec::pop).ok_or(201_u32)? }
    Final cuCtxSynchronize() { m.run_all()? }

    Bound cuStreamCreate(out: Out) { *out = m.create("stream") }
    Final cuStreamDestroy_v2(stream: usize) { m.destroy(stream, "stream") }
    Final cuStreamSynchronize(stream: usize) { m.expect(stream, "stream"); m.run_to(m.end_of(stream))? }
    Bound cuStreamWaitEvent(stream: usize, event: usize) { m.enqueue(stream, Work::Wait(m.events[&event])) }
    Bound cuEventCreate(out: Out) { *out = m.create("event") }
    Final cuEventDestroy_v2(event: usize) { m.destroy(event, "event"); m.events.remove(&event); }
    Bound cuEventRecord(event: usize, stream: usize) { m.expect(stream, "stream"); m.events.insert(event, m.end_of(stream)); }
    Final cuEventSynchronize(event: usize) { m.run_to(m.events[&event])? }
    Bound cuEventQuery(event: usize) { if !m.poll(event) { return Err(600); } }
    Bound cuEventElapsedTime(out: *mut f32) { *out = 1.5 }

    Bound cuMemGetInfo_v2(free: Out, total: Out) { (*free, *total) = (m.config.memory - m.used_bytes(), m.config.memory) }
    Bound cuMemPoolCreate(out: Out) { *out = m.create("pool") }
    Final cuMemPoolDestroy(pool: usize) { m.destroy(pool, "pool") }
    Bound cuMemPoolSetAttribute(pool: usize) { m.expect(pool, "pool") }
    Bound cuMemPoolGetAttribute(pool: usize, attribute: u32, out: Out) { *out = m.used_bytes() }
    Bound cuMemPoolTrimTo(pool: usize) { m.expect(pool, "pool") }
    Bound cuMemAllocFromPoolAsync(out: Out, bytes: usize, pool: usize, stream: usize) {
        m.expect(pool, "pool");
        *out = m.allocate("allocation", bytes, false).ok_or(OUT_OF_MEMORY)?;
        m.enqueue(stream, Work::Allocate(*out))
    }
    Bound cuMemFreeAsync(address: usize, stream: usize) { m.destroy(address, "allocation"); m.enqueue(stream, Work::Free(address)) }
    Bound cuMemAlloc_v2(out: Out, bytes: usize) { *out = m.allocate("allocation", bytes, true).ok_or(OUT_OF_MEMORY)? }
    Bound cuMemAllocManaged(out: Out, bytes: usize) { *out = m.allocate("allocation", bytes, true).ok_or(OUT_OF_MEMORY)? }
    Final cuMemFree_v2(address: usize) { m.destroy(address, "allocation"); m.blocks.remove(&address); }
    Bound cuMemHostAlloc(out: Out, bytes: usize) { *out = m.allocate("pinned block", bytes, true).ok_or(OUT_OF_MEMORY)? }
    Final cuMemFreeHost(address: usize) {
        // Like the real one, it waits for every stream.
        if m.is_busy { return Err(BLOCKED); }
        m.destroy(address, "pinned block");
        // A copy that is still pending now sees this pattern, and not what it should.
        if let Some(mut block) = m.blocks.remove(&address) { block.spoil(); m.run_all()? }
    }

    Bound cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) { m.enqueue(stream, Work::Copy { from, to, bytes, device: to }) }
    Bound cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) { m.enqueue(stream, Work::Copy { from, to, bytes, device: from }) }
    Bound cuMemsetD8Async(address: usize, value: u8, bytes: usize, stream: usize) { m.enqueue(stream, Work::Zero { address, bytes }) }

    Bound cuModuleLoadDataEx(out: Out, ptx: *const c_char, count: u32, options: *const u32, values: *const *mut c_char) {
        const ERROR_LOG_BUFFER: u32 = 5;
        if cuda_needed(CStr::from_ptr(ptx).to_str().unwrap()) > m.config.version { return Err(222); }
        if m.config.jit_error != 0 {
            if let Some(log) = (0..count as usize).find(|&i| *options.add(i) == ERROR_LOG_BUFFER) {
                (*values.add(log)).copy_from(c"line 7: mock JIT log".as_ptr(), 21);
            }
            return Err(m.config.jit_error);
        }
        *out = m.create("module")
    }
    Final cuModuleUnload(module: usize) {
        m.destroy(module, "module");
        if m.is_running(module) { m.complain("was called while its kernels run") }
    }
    Bound cuModuleGetFunction(out: Out, module: usize) { m.expect(module, "module"); *out = module }
    Bound cuFuncGetAttribute(out: *mut i32, attribute: u32) { *out = if attribute == 0 { 1024 } else { 0 } }
    Bound cuFuncSetAttribute(module: usize) { m.expect(module, "module") }
    Bound cuLaunchKernel(module: usize, x: u32, y: u32, z: u32, tx: u32, ty: u32, tz: u32, shared: u32, stream: usize) {
        m.expect(module, "module");
        if shared > 48 << 10 && !m.calls.contains(&"cuFuncSetAttribute") { return Err(1); }
        m.enqueue(stream, Work::Launch { module })
    }
    Bound cuLaunchKernelEx(config: *const [usize; 5], module: usize) {
        m.expect(module, "module");
        if m.config.version < 11080 { m.complain("is newer than the driver") }
        // The stream follows seven 32-bit fields and their padding.
        m.enqueue((*config)[4], Work::Launch { module })
    }
    Bound cuTensorMapEncodeTiled(map: usize, element: u32, rank: u32, address: usize, extents: *const [u64; 3], strides: *const [u64; 2]) {
        const UINT16: u32 = 1;
        let ([columns, rows, _], [row_bytes, matrix_bytes]) = (*extents, *strides);
        if m.config.version < 12000 { m.complain("is newer than the driver") }
        if row_bytes < columns * if element == UINT16 { 2 } else { 4 } || matrix_bytes < rows * row_bytes {
            m.complain("was given a stride that does not cover the axis before it")
        }
        if map % 64 != 0 { return Err(1); }
    }
    Bound cuTexObjectCreate(out: Out) { *out = m.create("texture") }
    Final cuTexObjectDestroy(texture: usize) { m.destroy(texture, "texture") }

    Bound cuGraphCreate(out: Out) { *out = m.create("graph") }
    Final cuGraphDestroy(graph: usize) { m.destroy(graph, "graph") }
    Bound cuGraphAddKernelNode(out: Out, graph: usize, after: *const usize, count: usize, params: *const usize) {
        m.expect(*params, "module");
        *out = m.add_node(graph, dependency(after, count)?, Work::Launch { module: *params })
    }
    Bound cuGraphAddMemsetNode(out: Out, graph: usize, after: *const usize, count: usize, params: *const [usize; 5], context: usize) {
        // The third word has the value and then the size of an element.
        let [address, _, value_and_size, bytes, height] = *params;
        if (value_and_size, height, context) != (1 << 32, 1, PRIMARY_CONTEXT) || bytes == 0 { return Err(1); }
        *out = m.add_node(graph, dependency(after, count)?, Work::Zero { address, bytes })
    }
    Bound cuGraphAddDependencies_v2(graph: usize, from: *const usize, to: *const usize, data: *const [u8; 8], count: usize) {
        if m.config.version < 12030 { m.complain("is newer than the driver") }
        if (*data, count) != ([1, 0, 1, 0, 0, 0, 0, 0], 1) { return Err(1); }
        m.add_programmatic_edge(graph, *from, *to)
    }
    Bound cuGraphKernelNodeSetAttribute(node: usize, attribute: u32, sides: *const [u32; 3]) {
        const CLUSTER_DIMENSION: u32 = 4;
        if attribute != CLUSTER_DIMENSION || !matches!(*sides, [2..=8, 1, 1]) { return Err(1); }
    }
    Bound cuGraphInstantiate_v2(out: Out, graph: usize) { *out = m.instantiate(graph) }
    Bound cuGraphLaunch(executable: usize, stream: usize) { m.launch_graph(executable, stream) }
    Final cuGraphExecDestroy(executable: usize) { m.destroy(executable, "executable graph") }
}

/// The one node in a list of dependencies, if any. The list is null exactly when it is empty.
unsafe fn dependency(list: *const usize, count: usize) -> Result<Option<usize>, u32> {
    match (list.as_ref(), count) {
        (None, 0) => Ok(None),
        (Some(&node), 1) => Ok(Some(node)),
        _ => Err(1),
    }
}

/// The first CUDA that loads `ptx`, as `cuDriverGetVersion` gives it. PTX 7.0 came with CUDA 11.0.
fn cuda_needed(ptx: &str) -> i32 {
    let version = ptx.lines().find_map(|line| line.strip_prefix(".version ")?.split_once('.'));
    let [major, minor] = <[_; 2]>::from(version.unwrap()).map(|part| part.parse::<i32>().unwrap());
    (major + 4) * 1000 + minor * 10
}

/// Valid until this thread's next call for a text.
fn text(lines: String) -> *const c_char {
    TEXT.set(CString::new(lines).unwrap());
    TEXT.with_borrow(|text| text.as_ptr())
}

/// Starts afresh.
#[unsafe(no_mangle)]
extern "C" fn mock_reset(config: Config) {
    *MODEL.lock().unwrap() = Model::new(config);
    CONTEXTS.take();
}

/// Changes the behaviour and keeps the state.
#[unsafe(no_mangle)]
extern "C" fn mock_configure(config: Config) {
    MODEL.lock().unwrap().config = config;
}

/// Gives `stream` a kernel that runs until [`mock_end_long_kernel`].
#[unsafe(no_mangle)]
extern "C" fn mock_start_long_kernel(stream: usize) {
    let mut model = MODEL.lock().unwrap();
    model.is_busy = true;
    model.enqueue(stream, Work::LongKernel);
}

#[unsafe(no_mangle)]
extern "C" fn mock_end_long_kernel() {
    MODEL.lock().unwrap().is_busy = false;
    LONG_KERNEL_ENDED.notify_all();
}

/// Whether a thread has blocked on the long kernel, or keeps polling for work behind it.
#[unsafe(no_mangle)]
extern "C" fn mock_is_awaited() -> bool {
    MODEL.lock().unwrap().is_awaited
}

/// How many copies, kernels and waits `stream` has been given.
#[unsafe(no_mangle)]
extern "C" fn mock_work_given(stream: usize) -> usize {
    MODEL.lock().unwrap().end_of(stream).1
}

/// The name of each call so far, one on a line.
#[unsafe(no_mangle)]
extern "C" fn mock_calls() -> *const c_char {
    text(MODEL.lock().unwrap().calls.join("\n"))
}

/// Each misuse so far and each thing that is still held, one on a line.
#[unsafe(no_mangle)]
extern "C" fn mock_problems() -> *const c_char {
    let model = MODEL.lock().unwrap();
    let held = model.objects.values().copied();
    let held = held.chain((model.retains > 0).then_some("context"));
    let held = held.chain((current_context() != 0).then_some("current context"));
    let leaks = held.map(|kind| format!("leaked a {kind}"));
    text(
        model
            .problems
            .iter()
            .cloned()
            .chain(leaks)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}
