//! Finding the driver, and describing and opening a GPU.

use std::ffi::CStr;
use std::ptr;

use cust::sys::CUdevice;
use cust::sys::CUdevice_attribute::{self, *};

use super::status::driver;
use super::{Gpu, trampolines};
use crate::backend::{Backend, Context};
use crate::error::{Error, ErrorKind, Result};
use crate::info::{DeviceInfo, Identity, Multiprocessor};

/// The first with memory pools.
const OLDEST_DRIVER: (u32, u32) = (11, 2);
/// What the PTX is built for.
const OLDEST_CARD: (u32, u32) = (7, 5);

/// Starts the driver, and gives its CUDA version and the number of GPUs.
fn start() -> Result<((u32, u32), usize)> {
    if let Err(reason) = trampolines::library() {
        let missing = reason.contains("No such file");
        let reason = if missing {
            "libcuda.so.1 was not found"
        } else {
            reason
        };
        return Err(Error::unnamed(
            ErrorKind::NoDevice,
            format!("no NVIDIA driver: {reason}"),
        ));
    }
    let (mut version, mut count) = (0, 0);
    // SAFETY: the pointers are to live integers.
    unsafe {
        driver!(cuInit(0))?;
        driver!(cuDriverGetVersion(&mut version))?;
        driver!(cuDeviceGetCount(&mut count))?;
    }
    if count <= 0 {
        return Err(Error::unnamed(
            ErrorKind::NoDevice,
            "the NVIDIA driver found no GPU",
        ));
    }
    let version = version.unsigned_abs();
    Ok(((version / 1000, version % 1000 / 10), count as usize))
}

pub(crate) fn count() -> Result<usize> {
    start().map(|(_, count)| count)
}

/// Opens a GPU, which may be `posing_as` an older compute capability.
pub(crate) fn open(ordinal: usize, posing_as: Option<(u32, u32)>) -> Result<Context> {
    let (version, count) = start()?;
    if ordinal >= count {
        let message =
            format!("there is no GPU {ordinal}: the driver shows {count}, numbered from 0");
        return Err(Error::unnamed(ErrorKind::NoDevice, message));
    }
    require(
        version,
        OLDEST_DRIVER,
        "the NVIDIA driver supports CUDA",
        "update the driver",
    )?;
    let mut device = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { driver!(cuDeviceGet(&mut device, ordinal as i32))? };
    let mut info = describe(
        device,
        Identity::Gpu {
            ordinal,
            driver: version,
        },
    )?;
    let card = format!("{} has compute capability", info.name);
    require(
        info.compute_capability,
        OLDEST_CARD,
        &card,
        "use a newer card",
    )?;

    if let Some(compute_capability) = posing_as {
        info = info.posing_as(compute_capability);
    }

    let has_pools = attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
    let shares_managed = attribute(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? != 0;
    let mut context = ptr::null_mut();
    // `cust`'s own contexts would rewrite the flags and stay current on this thread.
    // SAFETY: the pointer is to a live handle; `Gpu` releases the context when it drops.
    unsafe { driver!(cuDevicePrimaryCtxRetain(&mut context, device))? };
    let mut gpu = Gpu::new(device, context, &info, shares_managed);
    if has_pools {
        let must_unbind = gpu.bind()?;
        let created = gpu.create_pool();
        if must_unbind {
            gpu.unbind();
        }
        created?;
    }
    Ok(Context::new(gpu, info))
}

fn require(found: (u32, u32), oldest: (u32, u32), subject: &str, advice: &str) -> Result<()> {
    if found >= oldest {
        return Ok(());
    }
    let message = format!(
        "{subject} {}.{}, and warpkit needs {}.{} or later; {advice}, or set WARPKIT_DEVICE=cpu",
        found.0, found.1, oldest.0, oldest.1
    );
    Err(Error::unnamed(ErrorKind::Unsupported, message))
}

fn attribute(device: CUdevice, attribute: CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { driver!(cuDeviceGetAttribute(&mut value, attribute, device))? };
    Ok(value.unsigned_abs())
}

fn describe(device: CUdevice, identity: Identity) -> Result<DeviceInfo> {
    let (mut name, mut total_memory) = ([0_u8; 256], 0);
    // SAFETY: the pointers are to live values, and the name is given less than its buffer.
    unsafe {
        driver!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        driver!(cuDeviceTotalMem_v2(&mut total_memory, device))?;
    }
    let get = |which| attribute(device, which);
    Ok(DeviceInfo {
        identity,
        name: CStr::from_bytes_until_nul(&name)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        compute_capability: (
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        multiprocessor: Multiprocessor {
            shared_bytes: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
            shared_bytes_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            threads: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            f64_slowdown: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
        },
        l2_bytes: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
        total_memory,
    })
}
