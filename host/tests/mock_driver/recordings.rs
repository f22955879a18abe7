//! The graphs of recordings. The mock runs their fills, and checks that their nodes form a chain.

use warpkit::ndarray::{Array2, array};
use warpkit::{Device, ErrorKind, FilterKernel, FilterOptions, PinnedArray, Result, bf16};

use crate::assert_refused;
use crate::config::Config;
use crate::mock::Mock;

const PROGRAMMATIC_EDGE: &str = "cuGraphAddDependencies_v2";

#[test]
fn a_replay_is_one_launch() -> Result<()> {
    let (mock, device) = Mock::open();
    let x = device.zeros::<f32>(&[1 << 20])?;
    let (recording, ()) = device.record_graph(|| (0..10).try_for_each(|_| x.sum().map(drop)))?;
    let launches = mock.count("cuLaunchKernelEx");
    assert_eq!(mock.count("cuGraphAddKernelNode"), launches);
    let mut calls = mock.calls_in(|| recording.replay().unwrap());
    calls.retain(|call| !call.starts_with("cuCtx"));
    assert_eq!(calls, ["cuGraphLaunch"]);
    Ok(())
}

#[test]
fn kernels_start_early_only_where_the_card_and_the_driver_allow() -> Result<()> {
    for (capability, version, edges) in [([9, 0], 12030, 2), ([9, 0], 12020, 0), ([8, 6], 13000, 0)]
    {
        let mock = Mock::new(Config {
            capability,
            version,
            ..Config::HOPPER
        });
        let device = Device::cuda(0)?;
        let (recording, ()) = device.record_graph(|| {
            // A fill and then two kernels, twice.
            (0..2).try_for_each(|_| device.zeros::<f32>(&[8])?.add_scalar(1.0)?.fill(2.0))
        })?;
        recording.replay()?;
        assert_eq!(mock.count(PROGRAMMATIC_EDGE), edges);
    }
    Ok(())
}

#[test]
fn a_kernel_with_clusters_has_them_in_its_node() -> Result<()> {
    let (mock, device) = Mock::open();
    let x = device.zeros::<bf16>(&[4096, 4096])?;
    device.record_graph(|| x.matmul(&x))?.0.replay()?;
    assert!(mock.count("cuGraphKernelNodeSetAttribute") > 0);
    Ok(())
}

#[test]
fn a_replay_is_ordered_with_other_streams() -> Result<()> {
    let (_mock, device) = Mock::open();
    let streams = [device.new_stream()?, device.new_stream()?];
    let (zero, mut x) = streams[0].record_graph(|| device.zeros::<i32>(&[2]))?;
    let mut before = PinnedArray::zeros(&device, &[2])?;
    x.upload_from(&array![1, 2])?;
    x.on(&streams[1])?.download_into_pinned(&mut before)?;
    zero.replay()?;
    assert_eq!(x.to_vec()?, [0, 0]);
    assert_eq!(before.view()?.sum(), 3);
    Ok(())
}

#[test]
fn memory_outlasts_a_replay_that_is_in_flight() -> Result<()> {
    let (_mock, device) = Mock::open();
    let stream = device.new_stream()?;
    let (zero, ()) = stream.record_graph(|| device.zeros::<i32>(&[2]).map(drop))?;
    zero.replay()?;
    drop(zero);
    // The mock complains if this frees the memory before the replay has filled it.
    device.stream().synchronize()?;
    stream.synchronize()?;
    assert_eq!(device.memory()?.in_use(), 0);
    Ok(())
}

#[test]
fn textures_last_as_long_as_the_recording() -> Result<()> {
    let (mock, device) = Mock::open();
    let (image, taps) = (device.zeros::<f32>(&[64, 128])?, Array2::ones((3, 3)));
    let filter = || image.correlate_with(&taps, FilterOptions::new().kernel(FilterKernel::Texture));
    let recorded = device.record_graph(filter)?;
    let kept = mock.count("cuTexObjectCreate");
    for _ in 0..2 {
        filter()?;
        device.synchronize()?;
    }
    // Only the first plain call's textures have been seen to be idle.
    assert_eq!(mock.count("cuTexObjectDestroy"), kept);
    recorded.0.replay()
}

#[test]
fn a_node_that_was_refused_fails_the_recording_even_if_ignored() -> Result<()> {
    let job = |device: &Device| {
        let ignoring = device.record_graph(|| Ok(device.zeros::<f32>(&[8]).is_ok()));
        ignoring.map(drop)
    };
    let calls = {
        let (mock, device) = Mock::open();
        job(&device)?;
        mock.calls()
    };
    let node = calls.iter().position(|call| call == "cuGraphAddMemsetNode");
    let _mock = Mock::new(Config {
        fail_at: node.unwrap() + 1,
        fail_with: 1,
        ..Config::HOPPER
    });
    let words = ["record_graph", "cuGraphAddMemsetNode"];
    assert_refused(job(&Device::cuda(0)?), ErrorKind::Driver, &words);
    Ok(())
}
