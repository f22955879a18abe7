//! The modules of pasted kernels, when the cache is full and when the device closes.

use warpkit::{DeviceRef, Expr, Result};

use crate::mock::Mock;

/// The bound that the docs state.
const CAPACITY: usize = 512;

/// An expression that has a kernel of its own for each `number`.
fn distinct(x: &DeviceRef<i64>, number: usize) -> Expr<'_, i64> {
    (0..10).fold(x.lazy(), |value, bit| match (number >> bit) & 1 {
        0 => -value,
        _ => !value,
    })
}

/// The mock runs a kernel only when the host waits for it, and complains if its module is unloaded
/// before that.
#[test]
fn pasted_modules_stay_within_the_bound_and_are_unloaded_only_when_idle() -> Result<()> {
    let (mock, device) = Mock::open();
    let loaded = || mock.count("cuModuleLoadDataEx") - mock.count("cuModuleUnload");
    {
        let streams = [device.stream().clone(), device.new_stream()?];
        let x = [streams[0].zeros::<i64>(&[1])?, streams[1].zeros(&[1])?];
        let mut out = [streams[0].zeros(&[1])?, streams[1].zeros(&[1])?];
        for number in 0..=CAPACITY {
            distinct(&x[number % 2], number).eval_into(&mut out[number % 2])?;
        }
        assert_eq!(mock.count("cuModuleLoadDataEx"), CAPACITY + 1);
        assert!(
            (CAPACITY / 2..=CAPACITY).contains(&loaded()),
            "{}",
            loaded()
        );
    }
    drop(device);
    assert_eq!(loaded(), 0);
    Ok(())
}

/// The mock complains if a graph is launched without its modules.
#[test]
fn a_recording_keeps_its_modules() -> Result<()> {
    let (mock, device) = Mock::open();
    let x = device.zeros::<i64>(&[1])?;
    let (recording, _) = device.record_graph(|| x.add(&x))?;
    for number in 0..=CAPACITY {
        distinct(&x, number).eval()?;
    }
    assert!(mock.count("cuModuleUnload") > 0);
    // The recording is the last to hold the device.
    drop((x, device));
    recording.replay()
}
