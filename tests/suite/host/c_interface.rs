//! The C interface behind `gpuNormalize`, called as the MEX file calls it.

use std::ffi::CStr;
use std::ptr::{self, null_mut};

use anyhow::Result;
use warpkit::Device;
use warpkit_mex::{
    Message, Shape, Status, warpkit_close, warpkit_is_simulator, warpkit_normalize_f32,
    warpkit_normalize_f64, warpkit_open,
};

use super::own_device;
use crate::support::{compare, device};

fn text(message: &Message) -> String {
    CStr::from_bytes_until_nul(&message.0)
        .expect("it is terminated")
        .to_string_lossy()
        .into()
}

/// Gives z, the means and the deviations.
fn normalize(device: &Device, x: &[f64], [before, length, after]: [usize; 3]) -> [Vec<f64>; 3] {
    assert_eq!(x.len(), before * length * after);
    let mut outputs = [x.len(), before * after, before * after].map(|len| vec![-77.0; len]);
    let [z, mean, std] = outputs.each_mut().map(|output| output.as_mut_ptr());
    let (shape, mut message) = (
        Shape {
            before,
            length,
            after,
        },
        Message([0; 1024]),
    );
    // SAFETY: the vectors are separate, and have the lengths that the shape calls for.
    let status = unsafe {
        warpkit_normalize_f64(
            Some(device),
            shape,
            x.as_ptr(),
            z,
            mean,
            std,
            Some(&mut message),
        )
    };
    assert_eq!(status, Status::Ok, "{}", text(&message));
    outputs
}

#[test]
fn a_device_opens_normalizes_and_closes() -> Result<()> {
    let (mut opened, mut message) = (null_mut(), Message([1; 1024]));
    let description = device().to_string();
    assert_eq!(
        warpkit_open(Some(&mut opened), Some(&mut message)),
        Status::Ok
    );
    assert_eq!(text(&message), description);
    let (x, mut z) = ([40000.0, 40001.0, 40002.0, 40003.0], [f32::NAN; 4]);
    let shape = Shape {
        before: 1,
        length: 4,
        after: 1,
    };
    // SAFETY: the device is open until its last use, and both arrays have four elements.
    unsafe {
        assert_eq!(
            warpkit_is_simulator(opened.as_ref()),
            device().info().is_simulator()
        );
        let status = warpkit_normalize_f32(
            opened.as_ref(),
            shape,
            x.as_ptr(),
            z.as_mut_ptr(),
            null_mut(),
            null_mut(),
            None,
        );
        assert_eq!(status, Status::Ok);
        warpkit_close(opened);
        warpkit_close(null_mut());
    }
    let wanted = [-1.161895, -0.387298, 0.387298, 1.161895];
    compare(&[4], &z.map(f64::from), &|index| (wanted[index], 1e-6))
}

#[test]
fn arrays_are_column_major_and_divide_by_one_less() -> Result<()> {
    // [1 2 3; 10 20 30], along its rows.
    let got = normalize(device(), &[1.0, 10.0, 2.0, 20.0, 3.0, 30.0], [2, 3, 1]).concat();
    let wanted = [-1.0, -1.0, 0.0, 0.0, 1.0, 1.0, 2.0, 20.0, 1.0, 10.0];
    compare(&[10], &got, &|index| (wanted[index], 1e-14))?;
    assert_eq!(
        normalize(device(), &[4.0, 5.0], [1, 1, 2]),
        [[0.0, 0.0], [4.0, 5.0], [0.0, 0.0]]
    );
    let [_, mean, std] = normalize(device(), &[], [1, 0, 1]);
    assert!(mean[0].is_nan() && std[0].is_nan());
    Ok(())
}

#[test]
fn a_thousand_failures_leak_nothing_and_the_next_call_works() -> Result<()> {
    let device = own_device()?;
    let cases = [
        (None, 100, Status::InvalidArgument, "device is null"),
        (
            Some(&device),
            100,
            Status::InvalidArgument,
            "input or the output is null",
        ),
        (
            Some(&device),
            1 << 50,
            Status::OutOfMemory,
            "cannot allocate",
        ),
        (
            Some(&device),
            usize::MAX,
            Status::OutOfMemory,
            "larger than any memory",
        ),
    ];
    for (device, length, wanted, words) in cases.into_iter().cycle().take(1000) {
        let (shape, mut message) = (
            Shape {
                before: 1,
                length,
                after: 2,
            },
            Message([0; 1024]),
        );
        // SAFETY: every array is null.
        let status = unsafe {
            warpkit_normalize_f32(
                device,
                shape,
                ptr::null(),
                null_mut(),
                null_mut(),
                null_mut(),
                Some(&mut message),
            )
        };
        assert!(
            status == wanted && text(&message).contains(words),
            "{status:?}: {}",
            text(&message)
        );
    }
    assert_eq!(warpkit_open(None, None), Status::InvalidArgument);
    assert_eq!(
        normalize(&device, &[1.0, 2.0, 3.0], [1, 3, 1])[0],
        [-1.0, 0.0, 1.0]
    );
    assert_eq!(device.memory()?.in_use(), 0);
    Ok(())
}
