//! Driver calls that fail.

use warpkit::ndarray::{Array2, array};
use warpkit::{
    Device, ErrorKind, FilterKernel, FilterOptions, ManagedArray, PinnedArray, Result, bf16,
};

use crate::assert_refused;
use crate::config::Config;
use crate::mock::Mock;

const OUT_OF_MEMORY: u32 = 2;
const ILLEGAL_ADDRESS: u32 = 700;
const ASSERT: u32 = 710;
/// A code that `cust`'s enum does not have.
const NEWER_CODE: u32 = 914;

fn memory_and_streams() -> Result<()> {
    let device = Device::cuda(0)?;
    let stream = device.new_stream()?;
    let start = stream.record()?;
    let mut x = device.upload_slice(&[1, 2])?;
    let mut pinned = PinnedArray::from_array(&device, &array![3, 4])?;
    x.on_mut(&stream)?.upload_from_pinned(&pinned)?;
    assert_eq!(x.to_vec()?, [3, 4]);
    let managed = ManagedArray::<i32>::zeros(&device, &[2])?;
    managed.on(&stream)?.download_into_pinned(&mut pinned)?;
    assert_eq!((pinned.view()?.sum(), managed.host_view()?.sum()), (0, 0));
    device.stream().wait(&start)?;
    stream.record()?.elapsed_since(&start)?;
    assert_eq!(device.memory()?.in_use(), 16);
    device.trim_memory()
}

fn staged_copies() -> Result<()> {
    let values = vec![7_u8; 4 << 20];
    assert!(Device::cuda(0)?.upload_slice(&values)?.to_vec()? == values);
    Ok(())
}

/// Between them these take scratch, tensor maps, textures and more than the default shared memory.
fn kernels() -> Result<()> {
    let device = Device::cuda(0)?;
    let x = device
        .zeros::<f32>(&[256, 256])?
        .normalize()?
        .cast::<bf16>()?;
    x.matmul(&x)?;
    let (image, taps) = (device.zeros::<f32>(&[64, 128])?, Array2::ones((3, 3)));
    for _ in 0..2 {
        image.correlate_with(&taps, FilterOptions::new().kernel(FilterKernel::Texture))?;
        device.stream().synchronize()?;
    }
    device.synchronize()
}

/// Both kinds of node and of edge, with scratch and a texture.
fn recording() -> Result<()> {
    let device = Device::cuda(0)?;
    let texture = FilterOptions::new().kernel(FilterKernel::Texture);
    let (recording, _) = device.record_graph(|| {
        let image = device.zeros::<f32>(&[64, 128])?;
        image.correlate_with(&Array2::ones((3, 3)), texture)?.sum()
    })?;
    recording.replay()
}

/// Fails each call of `job` in turn. `Mock` checks for leaks, and the job checks its results.
fn fail_each_call(job: fn() -> Result<()>) {
    let calls = {
        let mock = Mock::new(Config::HOPPER);
        job().unwrap();
        mock.calls()
    };
    // What a destructor cannot report, or is tried again.
    let absorbed = [
        "cuCtx", "Destroy", "Free", "Release", "Unload", "Event", "LoadData",
    ];
    for (fail_at, call) in (1..).zip(&calls) {
        for (fail_with, sticky) in [
            (NEWER_CODE, false),
            (OUT_OF_MEMORY, false),
            (ILLEGAL_ADDRESS, true),
        ] {
            let _mock = Mock::new(Config {
                fail_at,
                fail_with,
                sticky,
                ..Config::HOPPER
            });
            match (job(), fail_with) {
                (Err(error), NEWER_CODE) => {
                    assert_refused::<()>(Err(error), ErrorKind::Driver, &[call, "914"])
                }
                (Err(error), OUT_OF_MEMORY) => {
                    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}")
                }
                (Err(error), _) => assert_eq!(error.kind(), ErrorKind::DeviceLost, "{error}"),
                (Ok(()), OUT_OF_MEMORY) if call == "cuMemAllocFromPoolAsync" => {}
                // The wait before a managed array is freed.
                (Ok(()), _)
                    if calls
                        .get(fail_at)
                        .is_some_and(|next| next == "cuMemFree_v2") => {}
                (Ok(()), _) => assert!(
                    absorbed.iter().any(|part| call.contains(part)),
                    "call {fail_at}, {call}, failed unseen"
                ),
            }
        }
    }
}

#[test]
fn each_call_for_memory_and_streams_fails_cleanly() {
    fail_each_call(memory_and_streams);
}

#[test]
fn each_call_for_a_recording_fails_cleanly() {
    fail_each_call(recording);
}

#[test]
fn each_call_for_staged_copies_fails_cleanly() {
    fail_each_call(staged_copies);
}

#[test]
fn each_call_for_kernels_fails_cleanly() {
    fail_each_call(kernels);
}

#[test]
fn after_a_fault_every_call_says_that_the_device_is_lost() -> Result<()> {
    for (code, cause) in [(ILLEGAL_ADDRESS, "700"), (ASSERT, "a kernel panicked")] {
        let (mock, device) = Mock::open();
        let x = device.upload_slice(&[1.0_f32])?;
        // The third call from here is the wait itself. The driver reports the fault only once.
        mock.configure(Config {
            fail_at: mock.calls().len() + 3,
            fail_with: code,
            ..Config::HOPPER
        });
        assert_refused(device.synchronize(), ErrorKind::DeviceLost, &[cause]);
        assert_refused(
            x.to_vec(),
            ErrorKind::DeviceLost,
            &["to_vec", "lost", cause],
        );
        assert_refused(
            device.zeros::<u8>(&[1]),
            ErrorKind::DeviceLost,
            &["zeros", "lost"],
        );
        assert_refused(device.new_stream(), ErrorKind::DeviceLost, &["lost"]);
    }
    Ok(())
}

#[test]
fn a_full_card_is_trimmed_and_tried_again_and_then_refuses() -> Result<()> {
    let mock = Mock::new(Config {
        memory: 1 << 20,
        ..Config::HOPPER
    });
    let (device, neighbour) = (Device::cuda(0)?, Device::cuda(0)?);
    drop(device.zeros::<u8>(&[700_000])?);
    let kept = device.zeros::<u8>(&[700_000])?;
    assert_eq!(mock.count("cuMemPoolTrimTo"), 1);

    assert_refused(
        neighbour.zeros::<u8>(&[700_000]),
        ErrorKind::OutOfMemory,
        &["700000", "348576 free"],
    );
    assert_refused(
        ManagedArray::<u8>::zeros(&neighbour, &[700_000]),
        ErrorKind::OutOfMemory,
        &["free"],
    );
    assert_eq!(
        (
            mock.count("cuMemAllocManaged"),
            neighbour.memory()?.in_use()
        ),
        (0, 0)
    );
    drop(kept);
    assert_eq!(neighbour.zeros::<u8>(&[700_000])?.len(), 700_000);
    Ok(())
}

#[test]
fn a_driver_without_pools_still_works() -> Result<()> {
    let mock = Mock::new(Config {
        has_pools: false,
        ..Config::HOPPER
    });
    memory_and_streams()?;
    assert_eq!(
        (mock.count("cuMemPoolCreate"), mock.count("cuMemAlloc_v2")),
        (0, 1)
    );
    Ok(())
}
