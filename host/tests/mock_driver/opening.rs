//! Choosing a device, with drivers and cards of every kind.

use std::process::Command;
use std::{env, fs, ptr};

use cust::sys;
use warpkit::{Device, ErrorKind};

use crate::assert_refused;
use crate::config::Config;
use crate::mock::Mock;

#[test]
fn a_gpu_describes_itself() {
    let (_mock, device) = Mock::open();
    assert_eq!(device.to_string(), "Mock GPU (cuda:0)");
    let info = device.info();
    assert_eq!(
        (info.compute_capability(), info.driver_version()),
        ((9, 0), Some((13, 0)))
    );
    assert_eq!(
        (info.multiprocessors(), info.total_memory()),
        (132, 1 << 30)
    );
    assert_eq!(Device::cuda_count().unwrap(), 1);
    assert_refused(Device::cuda(1), ErrorKind::NoDevice, &["no GPU 1"]);
}

#[test]
fn a_posing_gpu_has_the_older_cards_shared_memory() {
    let (_mock, device) = Mock::open();
    let kib = [(9, 0), (8, 0), (8, 6), (7, 5)].map(|(major, minor)| {
        let posing = device.posing_as(major, minor).unwrap();
        posing.info().shared_bytes_per_block() >> 10
    });
    assert_eq!(kib, [227, 163, 99, 64]);
}

#[test]
fn an_old_driver_or_card_says_what_is_needed() {
    let mock = Mock::new(Config {
        version: 10020,
        ..Config::HOPPER
    });
    assert_refused(
        Device::cuda(0),
        ErrorKind::Unsupported,
        &["10.2", "11.2", "update"],
    );
    mock.configure(Config {
        capability: [6, 1],
        ..Config::HOPPER
    });
    assert_refused(
        Device::cuda(0),
        ErrorKind::Unsupported,
        &["Mock GPU", "6.1", "7.5"],
    );
}

#[test]
fn the_callers_context_stays_current() {
    let _mock = Mock::new(Config::HOPPER);
    let (theirs, mut current) = (ptr::without_provenance_mut(77), ptr::null_mut());
    // SAFETY: the mock takes any handle, and the pointer is to a live one.
    unsafe {
        sys::cuCtxPushCurrent_v2(theirs);
        let x = Device::cuda(0).unwrap().upload_slice(&[1, 2]).unwrap();
        sys::cuCtxGetCurrent(&mut current);
        assert_eq!((current, x.to_vec().unwrap()), (theirs, vec![1, 2]));
        drop(x);
        sys::cuCtxPopCurrent_v2(&mut current);
    }
    assert_eq!(current, theirs);
}

/// The environment and the loaded driver belong to a process, so each case runs this test again in
/// a new one, where it prints what `Device::auto` gave.
#[test]
fn auto_obeys_the_variable_and_falls_back_only_without_a_gpu() {
    const DRIVER: &str = "WARPKIT_TEST_DRIVER";
    if let Ok(driver) = env::var(DRIVER) {
        let _mock = match driver.as_str() {
            "none" => None,
            "no GPU" => Some(Mock::new(Config {
                gpus: 0,
                ..Config::HOPPER
            })),
            "failing" => Some(Mock::new(Config {
                fail_at: 1,
                fail_with: 803,
                ..Config::HOPPER
            })),
            _ => Some(Mock::new(Config {
                gpus: 2,
                ..Config::HOPPER
            })),
        };
        return println!("{:?}", Device::auto());
    }
    // An empty file hides any real driver.
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libcuda.so.1"), "").unwrap();
    for (driver, variable, expected) in [
        ("none", "", "Ok(Device(CPU simulator (no NVIDIA driver"),
        ("none", "cuda", "Err(Device::auto: no NVIDIA driver"),
        ("none", "cpu", "Ok(Device(CPU simulator))"),
        ("none", "cpu:checked", "Ok(Device(CPU simulator (checked)))"),
        (
            "none",
            "cuda:x",
            "use cuda, cuda:N, cpu, cpu:checked or cpu:profile (InvalidArgument)",
        ),
        (
            "no GPU",
            "",
            "Ok(Device(CPU simulator (the NVIDIA driver found no GPU)))",
        ),
        (
            "failing",
            "",
            "Err(Device::auto: cuInit failed with CUDA error 803",
        ),
        ("two GPUs", "", "Ok(Device(Mock GPU (cuda:0)))"),
        ("two GPUs", "cuda:1", "Ok(Device(Mock GPU (cuda:1)))"),
    ] {
        let mut child = Command::new(env::current_exe().unwrap());
        child
            .args(["auto_obeys", "--nocapture"])
            .env(DRIVER, driver)
            .env("WARPKIT_DEVICE", variable);
        if driver == "none" {
            child.env("LD_LIBRARY_PATH", folder.path());
        }
        let output = child.output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && printed.contains(expected),
            "{driver}, {variable:?}: {printed}"
        );
    }
}
