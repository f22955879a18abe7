//! Loading modules, and what a launch costs the host.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use warpkit::{
    Device, ErrorKind, Float, MatmulKernel, MatmulOptions, Precision, Result, bf16, f16,
};

use crate::assert_refused;
use crate::config::Config;
use crate::mock::Mock;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes everything to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller ensures that the layout is not empty.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller got this block from `alloc`, and so from the system, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_small_call_is_one_launch_and_allocates_nothing() -> Result<()> {
    let (mock, device) = Mock::open();
    let (x, mut out) = (device.zeros::<f32>(&[8, 8])?, device.zeros(&[8, 8])?);
    x.add_into(&x, &mut out)?;
    let calls = mock.calls_in(|| {
        let before = ALLOCATIONS.get();
        x.add_into(&x, &mut out).unwrap();
        assert_eq!(ALLOCATIONS.get(), before);
    });
    assert_eq!(
        calls,
        [
            "cuCtxGetCurrent",
            "cuCtxPushCurrent_v2",
            "cuLaunchKernelEx",
            "cuCtxPopCurrent_v2"
        ]
    );
    Ok(())
}

#[test]
fn only_cards_from_hopper_on_use_dependent_launch() -> Result<()> {
    let (mock, device) = Mock::open();
    for ((major, minor), launches) in [((8, 6), (1, 0)), ((9, 0), (1, 1))] {
        let x = device.posing_as(major, minor)?.zeros::<f32>(&[8])?;
        x.add(&x)?;
        assert_eq!(
            (mock.count("cuLaunchKernel"), mock.count("cuLaunchKernelEx")),
            launches
        );
    }
    Ok(())
}

#[test]
fn empty_arrays_launch_nothing() -> Result<()> {
    let (mock, device) = Mock::open();
    let empty = device.zeros::<f32>(&[0, 4])?;
    assert_eq!(
        empty.add(&empty)?.matmul(&device.zeros(&[4, 3])?)?.shape(),
        [0, 3]
    );
    assert_eq!(
        device.zeros::<u8>(&[0, 5, 3])?.rgb_to_gray()?.shape(),
        [0, 5]
    );
    assert_eq!(
        (
            mock.count("cuLaunchKernelEx"),
            mock.count("cuModuleLoadDataEx")
        ),
        (0, 0)
    );
    Ok(())
}

#[test]
fn a_module_is_loaded_and_its_shared_limit_raised_once() -> Result<()> {
    let (mock, device) = Mock::open();
    let x = device.zeros::<bf16>(&[1024, 1024])?;
    let counts = || {
        (
            mock.count("cuModuleLoadDataEx"),
            mock.count("cuFuncSetAttribute"),
        )
    };
    assert_eq!(counts(), (0, 0));
    for _ in 0..3 {
        x.matmul(&x)?;
        assert_eq!(counts(), (1, 1));
    }
    Ok(())
}

#[test]
fn a_module_that_cannot_load_gives_the_log_and_stops_no_other() -> Result<()> {
    let (mock, device) = Mock::open();
    let x = device.zeros::<f32>(&[4, 4])?;
    mock.configure(Config {
        jit_error: 218,
        ..Config::HOPPER
    });
    assert_refused(
        x.matmul(&x),
        ErrorKind::Driver,
        &["matmul", "218", "line 7: mock JIT log"],
    );
    mock.configure(Config {
        jit_error: 222,
        ..Config::HOPPER
    });
    assert_refused(
        x.matmul(&x),
        ErrorKind::Unsupported,
        &["driver is too old", "update"],
    );
    mock.configure(Config::HOPPER);
    x.add(&x)?;
    assert_eq!(mock.count("cuLaunchKernelEx"), 1);
    Ok(())
}

/// Multiplies on `device` with the default kernel, and tells which that was.
fn default_product<T: Float>(device: &Device, precision: Precision) -> Result<MatmulKernel> {
    let x = device.zeros::<T>(&[4096, 4096])?;
    let options = MatmulOptions::new().precision(precision);
    x.matmul_with(&x, options)?;
    Ok(x.matmul_plan(&x, options)?.kernel())
}

#[test]
fn hopper_under_an_older_driver_takes_the_modules_that_it_loads() -> Result<()> {
    for (version, narrow, launch) in [
        (11020, MatmulKernel::MmaSync, "cuLaunchKernel"),
        (11080, MatmulKernel::MmaSync, "cuLaunchKernelEx"),
        (12000, MatmulKernel::Wgmma, "cuLaunchKernelEx"),
    ] {
        let mock = Mock::new(Config {
            version,
            ..Config::HOPPER
        });
        let device = Device::cuda(0)?;
        let kernels = [
            default_product::<f16>(&device, Precision::Full)?,
            default_product::<bf16>(&device, Precision::Full)?,
            default_product::<f32>(&device, Precision::Tf32)?,
            default_product::<f32>(&device, Precision::Emulated)?,
        ];
        assert_eq!(kernels, [narrow; 4], "{version}");
        assert_eq!(
            default_product::<f64>(&device, Precision::Full)?,
            MatmulKernel::MmaSync
        );
        assert!(mock.count(launch) >= 5, "{version}");
    }
    Ok(())
}

#[test]
fn forcing_a_kernel_that_the_driver_cannot_load_names_the_driver() -> Result<()> {
    let _mock = Mock::new(Config {
        version: 11080,
        ..Config::HOPPER
    });
    let x = Device::cuda(0)?.zeros::<bf16>(&[512, 512])?;
    assert_refused(
        x.matmul_with(&x, MatmulOptions::new().kernel(MatmulKernel::Wgmma)),
        ErrorKind::Unsupported,
        &["wgmma", "CUDA 11.8", "mma-sync"],
    );
    Ok(())
}
