//! Lists the GPUs and what each can run, or says why there is none.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use warpkit::{Device, ErrorKind, Float, MatmulKernel, MatmulOptions, Precision, bf16};

/// Prints each GPU, its memory, its driver and the kernels it can use, or why none was found.
#[derive(Parser)]
struct Arguments {}

fn main() -> ExitCode {
    warpkit_workspace::cli::parse::<Arguments>();
    let count = Device::cuda_count().unwrap_or_else(|error| {
        println!("no GPU: {error}");
        0
    });
    let mut status = ExitCode::SUCCESS;
    for device in (0..count).map(Device::cuda).chain([Ok(Device::cpu())]) {
        if let Err(error) = device
            .map_err(Into::into)
            .and_then(|device| describe(&device))
        {
            eprintln!("error: {error:#}");
            status = ExitCode::FAILURE;
        }
    }
    status
}

fn describe(device: &Device) -> Result<()> {
    let info = device.info();
    println!("device: {device}");
    if let Some((major, minor)) = info.driver_version() {
        println!("  driver: CUDA {major}.{minor}");
        println!(
            "  memory: {:.1} GiB",
            info.total_memory() as f64 / f64::from(1 << 30)
        );
    }
    let (major, minor) = info.compute_capability();
    println!(
        "  compute capability {major}.{minor}, {} multiprocessors",
        info.multiprocessors()
    );
    println!("  kernels: elementwise, gray, stats, normalize, filter");
    print_matmul_kernels::<f32>(device, "f32", Precision::Full)?;
    print_matmul_kernels::<f32>(device, "emulated f32", Precision::Emulated)?;
    print_matmul_kernels::<f32>(device, "tf32", Precision::Tf32)?;
    print_matmul_kernels::<bf16>(device, "bf16 and f16", Precision::Full)?;
    print_matmul_kernels::<f64>(device, "f64", Precision::Full)
}

fn print_matmul_kernels<T: Float>(device: &Device, name: &str, precision: Precision) -> Result<()> {
    use MatmulKernel::*;
    let x = device.zeros::<T>(&[256, 256])?;
    let mut usable = Vec::new();
    // Auto comes last, for the CUDA cores that a card without tensor cores falls back to.
    for kernel in [Naive, Tiled, RegisterBlocked, Dot, MmaSync, Wgmma, Auto] {
        match x.matmul_plan(&x, MatmulOptions::new().kernel(kernel).precision(precision)) {
            Ok(plan) if !usable.contains(&plan.kernel()) => usable.push(plan.kernel()),
            Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error.into()),
            _ => {}
        }
    }
    println!("  matmul in {name}: {usable:?}");
    Ok(())
}
