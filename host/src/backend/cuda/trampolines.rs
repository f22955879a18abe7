//! Definitions of the driver's symbols that open the driver on first use.
//!
//! `cust` expects to be linked to `libcuda`, and a binary that is does not start without a driver.
//! These stand in for every function that `cust` or warpkit calls. They are hidden, so a shared
//! library built on warpkit does not intercept its host's own calls to the driver.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use libloading::Library;

thread_local! {
    static LAST_FAILURE: Cell<u32> = const { Cell::new(0) };
}

/// The driver's own code for the last call on this thread that failed.
pub(super) fn last_failure() -> u32 {
    LAST_FAILURE.get()
}

/// The driver, or the loader's reason for not finding it. It is never unloaded.
pub(super) fn library() -> Result<&'static Library, &'static str> {
    static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
    // SAFETY: the driver's initializers are made to run at any time.
    let open = || unsafe { Library::new("libcuda.so.1") }.map_err(|error| error.to_string());
    LIBRARY.get_or_init(open).as_ref().map_err(String::as_str)
}

/// The driver's function of this name.
///
/// # Safety
///
/// `F` is a function pointer with that function's signature.
pub(super) unsafe fn symbol<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller ensures that `F` is the signature. The pointer stays valid, as the library
    // is never unloaded.
    unsafe { library().ok()?.get(name.as_bytes()) }
        .ok()
        .map(|symbol| *symbol)
}

/// What a call returns if the driver or the function is missing.
pub(super) const SYMBOL_NOT_FOUND: u32 = 302;

/// Keeps the driver's code, and returns one that `cust`'s `CUresult` enum can hold. The enum dates
/// from CUDA 11.4, and a newer code in it would be undefined behaviour.
#[inline]
fn representable(code: u32) -> u32 {
    if code == 0 {
        return 0;
    }
    LAST_FAILURE.set(code);
    match code {
        1..=8 | 34 | 100..=102 | 200..=202 | 205..=224 | 300..=304 | 400 | 401 | 500 | 600 => code,
        700..=705 | 708..=720 | 800..=809 | 900..=911 => code,
        _ => 999,
    }
}

/// Every argument of these functions is an integer or a pointer, and so travels as one word.
type Word = *mut c_void;

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp {forward}"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b {forward}"
    };
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("warpkit's `cuda` feature needs x86-64 or AArch64");

macro_rules! trampoline {
    ($name:ident($($argument:ident)*)) => {
        #[allow(non_snake_case)]
        unsafe extern "C" fn $name($($argument: Word),*) -> u32 {
            type Function = unsafe extern "C" fn($($argument: Word),*) -> u32;
            static REAL: OnceLock<Option<Function>> = OnceLock::new();
            // SAFETY: the function takes this many words, which are passed on as they came.
            representable(unsafe {
                match REAL.get_or_init(|| symbol(stringify!($name))) {
                    Some(real) => real($($argument),*),
                    None => SYMBOL_NOT_FOUND,
                }
            })
        }

        // Stable Rust cannot give a function hidden visibility.
        std::arch::global_asm!(
            concat!(".pushsection .text.", stringify!($name), ",\"ax\",%progbits"),
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(".type ", stringify!($name), ",%function"),
            ".balign 4",
            concat!(stringify!($name), ":"),
            jump!(),
            ".popsection",
            forward = sym $name,
        );
    };
}

macro_rules! trampolines {
    ($($arguments:tt { $($name:ident)* })*) => {
        $($(trampoline!($name $arguments);)*)*
    };
}

trampolines! {
    () {
        cuCtxSynchronize
    }
    (a) {
        cuArrayDestroy cuCtxDestroy_v2 cuCtxGetCacheConfig cuCtxGetCurrent cuCtxGetDevice
        cuCtxGetFlags cuCtxGetSharedMemConfig cuCtxPopCurrent_v2 cuCtxPushCurrent_v2
        cuCtxSetCacheConfig cuCtxSetCurrent cuCtxSetSharedMemConfig cuDestroyExternalMemory
        cuDeviceGetCount cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxReset_v2 cuDriverGetVersion
        cuEventDestroy_v2 cuEventQuery cuEventSynchronize cuGraphDestroy cuGraphExecDestroy cuInit
        cuLinkDestroy cuMemFreeHost cuMemFree_v2 cuMemPoolDestroy cuMemcpy2D_v2 cuModuleUnload
        cuStreamDestroy_v2 cuStreamSynchronize cuSurfObjectDestroy cuTexObjectDestroy
    }
    (a b) {
        cuArray3DCreate_v2 cuArray3DGetDescriptor_v2 cuCtxGetApiVersion cuCtxGetLimit
        cuCtxGetStreamPriorityRange cuCtxSetLimit cuDeviceGet cuDevicePrimaryCtxRetain
        cuDevicePrimaryCtxSetFlags_v2 cuDeviceTotalMem_v2 cuEventCreate cuEventRecord
        cuFuncSetCacheConfig cuFuncSetSharedMemConfig cuGetErrorName cuGetErrorString cuGraphCreate
        cuGraphKernelNodeGetParams cuGraphLaunch cuGraphNodeGetType cuImportExternalMemory
        cuMemAllocHost_v2 cuMemAlloc_v2 cuMemFreeAsync cuMemGetInfo_v2 cuMemPoolCreate
        cuMemPoolTrimTo cuModuleLoad cuModuleLoadData cuStreamCreate cuStreamGetFlags
        cuStreamGetPriority cuSurfObjectCreate cuSurfObjectGetResourceDesc
        cuTexObjectGetResourceDesc cuTexObjectGetResourceViewDesc
    }
    (a b c) {
        cuCtxCreate_v2 cuDeviceGetAttribute cuDeviceGetName cuEventElapsedTime
        cuExternalMemoryGetMappedBuffer cuFuncGetAttribute cuFuncSetAttribute cuGraphDebugDotPrint
        cuGraphGetNodes cuLaunchHostFunc cuLinkComplete cuMemAllocAsync cuMemAllocManaged
        cuMemHostAlloc cuMemPoolGetAttribute cuMemPoolSetAttribute cuMemcpyDtoD_v2 cuMemcpyDtoH_v2
        cuMemcpyHtoD_v2 cuMemsetD16_v2 cuMemsetD32_v2 cuMemsetD8_v2 cuModuleGetFunction
        cuStreamCreateWithPriority cuStreamWaitEvent
    }
    (a b c d) {
        cuGraphGetEdges cuLinkCreate_v2 cuMemAdvise cuMemAllocFromPoolAsync cuMemPrefetchAsync
        cuMemcpyAtoH_v2 cuMemcpyDtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyHtoA_v2
        cuMemcpyHtoDAsync_v2 cuMemsetD16Async cuMemsetD32Async cuMemsetD8Async cuModuleGetGlobal_v2
        cuOccupancyAvailableDynamicSMemPerBlock cuOccupancyMaxActiveBlocksPerMultiprocessor
        cuTexObjectCreate
    }
    (a b c d e) {
        cuGraphAddKernelNode cuGraphInstantiate_v2 cuModuleLoadDataEx
    }
    (a b c d e f) {
        cuGraphAddMemsetNode cuOccupancyMaxPotentialBlockSize
    }
    (a b c d e f g h) {
        cuLinkAddData_v2
    }
    (a b c d e f g h i j k) {
        cuLaunchKernel
    }
}
