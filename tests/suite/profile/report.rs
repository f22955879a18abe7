//! What a profile holds, and how it reads.

use anyhow::Result;
use warpkit::{Device, ErrorKind, LaunchConfig, MemoryOperation, Ptx, bf16};
use warpkit_std::{GlobalSlice, shared_array, thread};

use super::{LEN, counts, launch, setup};

const FIRST_ACCESS_LINE: u32 = line!() + 6;

fn mixed(stride: usize, array: GlobalSlice<u32>) {
    let (tile, lane) = (shared_array![u32; 64], thread::thread_idx_x() as usize);
    // SAFETY: each thread uses elements of its own.
    unsafe {
        let value = array.read(stride * lane);
        tile.write(2 * lane, value);
        array.write(LEN - 32 + lane, value);
    }
}

warpkit_std::kernel! {
    static MIXED: fn(usize, GlobalSlice<u32>) = mixed;
}

#[test]
fn the_report_has_a_table_and_ranks_the_worst_lines() {
    let (device, mut array) = setup();
    let profile = launch(&device, &MIXED, [1, 32], (8, &mut array));
    let [load, shared, store] = [(0, 27), (1, 14), (2, 15)]
        .map(|(line, column)| format!("{}:{}:{column}", file!(), FIRST_ACCESS_LINE + line));
    let advice = |rank: usize| profile.entries()[rank].advice().unwrap();
    let expected = format!(
        "\
kernel `MIXED`, 1 launch
  access         requests    sectors     fewest  conflicts active  line
  global load           1         32          4          -   100%  {load}
  shared store          1          -          -          1   100%  {shared}
  global store          1          4          4          -   100%  {store}

worst lines:
1. {load} in `MIXED`: global load of 32 sectors where 4 would do
   {}
2. {shared} in `MIXED`: shared store with 1 bank conflict
   {}",
        advice(0),
        advice(1)
    );
    assert_eq!(profile.to_string(), expected);
}

#[test]
fn launches_add_up_until_the_profile_is_taken() -> Result<()> {
    let (device, mut array) = setup();
    let kernels = device.load_kernels(Ptx::NONE)?;
    let mut run =
        |stride| kernels.launch(&MIXED, LaunchConfig::new([1], [32]), (stride, &mut array));
    run(1)?;
    run(2)?;
    // A launch that fails counts for nothing.
    assert_eq!(run(LEN).unwrap_err().kind(), ErrorKind::Kernel);
    assert!(Device::cpu_profiled().take_profile()?.entries().is_empty());

    let profile = device.clone().take_profile()?;
    assert!(profile.to_string().contains("`MIXED`, 2 launches"));
    assert_eq!(profile.entries()[0].kernel(), "MIXED");
    assert_eq!(counts(&profile.entries()[0]), [2, 4 + 8, 4, 64]);
    assert_eq!(device.take_profile()?.to_string(), "no kernel ran");
    Ok(())
}

#[test]
fn another_device_has_no_profile() {
    let error = Device::cpu_checked().take_profile().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    let message = error.to_string();
    assert!(message.starts_with("take_profile: ") && message.contains("cpu:profile"));
}

#[test]
fn a_built_in_sum_moves_each_sector_once() -> Result<()> {
    let (device, _) = setup();
    let x = device.upload_slice(&[1.0f32; LEN])?;
    let y = device.upload_slice(&[2.0f32; LEN])?;
    device.take_profile()?;
    assert_eq!(x.add(&y)?.to_vec()?, [3.0; LEN]);
    let profile = device.take_profile()?;
    let sectors = profile.entries().iter().map(|entry| entry.transactions());
    assert_eq!(sectors.sum::<u64>(), 3 * 4 * LEN as u64 / 32);
    assert!(profile.to_string().ends_with("needs a change"), "{profile}");
    Ok(())
}

#[test]
fn what_tma_and_wgmma_move_is_left_out() -> Result<()> {
    let (device, _) = setup();
    let a = device.upload(&ndarray::Array2::from_elem((256, 256), bf16::ONE))?;
    device.take_profile()?;
    assert_eq!(
        a.matmul(&a)?.to_vec()?,
        vec![bf16::from_f32(256.0); 1 << 16]
    );
    let profile = device.take_profile()?;
    assert!(profile.to_string().contains("WGMMA"), "{profile}");
    for entry in profile.entries() {
        let is_load =
            [MemoryOperation::GlobalLoad, MemoryOperation::SharedLoad].contains(&entry.operation());
        // The threads themselves load only the description of their tile.
        let is_own = entry.location().file().ends_with("schedule.rs");
        assert!(
            !is_load || is_own || !entry.kernel().contains("WGMMA"),
            "{profile}"
        );
    }
    Ok(())
}
