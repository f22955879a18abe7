//! The primitives of warpkit-std, against what they promise.

use anyhow::Result;
use warpkit::{Device, Element, KernelFn, KernelModule, LaunchConfig, Ptx};
use warpkit_std::GlobalSlice;
use warpkit_test_kernels::*;

use super::histogram::{BINS, HISTOGRAM};
use super::kernels;
use crate::support::{compare, device, for_each};

/// Runs a kernel on `values`, and gives what it makes of them.
fn transform<T: Element>(
    kernel: &KernelFn<(GlobalSlice<'static, T>,)>,
    config: LaunchConfig,
    values: &[T],
) -> Result<Vec<T>> {
    let mut x = device().upload_slice(values)?;
    kernels().launch(kernel, config, (&mut x,))?;
    Ok(x.to_vec()?)
}

#[test]
fn threads_know_their_place_in_three_dimensions() -> Result<()> {
    let (grid, block) = ([2, 3, 4], [5, 4, 3]);
    let out = transform(
        &COORDINATES,
        LaunchConfig::new(grid, block),
        &vec![0; 36 * 24 * 60],
    )?;
    for (row, got) in out.chunks(36).enumerate() {
        let (number, rank) = (row / 60, row % 60);
        let thread = [rank % 5, rank / 5 % 4, rank / 20];
        let in_grid = [number % 2, number / 2 % 3, number / 6];
        let place = [0, 1, 2].map(|axis| in_grid[axis] * block[axis] + thread[axis]);
        let narrow = [thread, in_grid, block, grid, [rank % 32, rank, 60], place];
        let wanted = [narrow, [thread, in_grid, block, grid, place, [10, 12, 12]]].concat();
        assert_eq!(
            got,
            Vec::from_iter(wanted.as_flattened().iter().map(|&value| value as u32))
        );
    }
    Ok(())
}

#[test]
fn static_shared_arrays_are_separate() -> Result<()> {
    let mut x = device().upload_slice(&Vec::from_iter(0..192))?;
    kernels().launch(&SWAP_HALVES, LaunchConfig::new([3], [64]), (&mut x,))?;
    assert_eq!(
        x.to_vec()?,
        Vec::from_iter((0..192).map(|index| index ^ 32))
    );
    Ok(())
}

#[test]
fn dynamic_shared_memory_has_the_declared_or_the_given_size() -> Result<()> {
    let config = LaunchConfig::new([1], [96]);
    for (config, len) in [(config, 100), (config.shared_bytes(60_000), 7500)] {
        let values = Vec::from_iter((0..len).map(f64::from));
        assert!(
            transform(&REVERSE_DYNAMIC, config, &values)?
                .iter()
                .eq(values.iter().rev())
        );
    }
    Ok(())
}

#[test]
fn vectors_of_every_width_keep_their_elements() -> Result<()> {
    let warp = LaunchConfig::new([1], [32]);
    let kernels = [
        (&REVERSE_U8_1, 1),
        (&REVERSE_U8_2, 2),
        (&REVERSE_U8_8, 8),
        (&REVERSE_U8_48, 48),
    ];
    for (kernel, width) in kernels {
        let values = Vec::from_iter((0..32 * width).map(|index| (index % 251) as u8));
        assert!(
            transform(kernel, warp, &values)?
                .iter()
                .eq(values.iter().rev()),
            "{kernel:?}"
        );
    }
    let values = Vec::from_iter((0..128).map(|index| f64::from(index) / 7.0));
    assert!(
        transform(&REVERSE_F64_4, warp, &values)?
            .iter()
            .eq(values.iter().rev())
    );
    Ok(())
}

#[test]
fn constant_tables_hold_their_values() -> Result<()> {
    let (indices, mut out) = (
        device().upload_slice(&[0, 1, 2, 3, 4, 19])?,
        device().zeros(&[6])?,
    );
    kernels().for_each(&LOOK_UP, (&indices, &mut out))?;
    assert_eq!(out.to_vec()?, [2.0, 1.5, 1.25, 0.875, 11.0, 1.375]);
    Ok(())
}

#[test]
fn shuffles_and_votes_stay_within_the_warp() -> Result<()> {
    let out = transform(&EXCHANGE, LaunchConfig::new([1], [64]), &[0; 704])?;
    for (own, got) in (0u32..).zip(out.chunks(11)) {
        let (first, lane) = (own / 32 * 32, own % 32);
        let wanted = [
            own ^ 5,
            if lane + 3 < 32 { own + 3 } else { own },
            if lane >= 3 { own - 3 } else { own },
            first + 7 * own % 32,
            own ^ 16,
            1000 + (own ^ 16),
            own ^ 1,
            (0..32)
                .filter(|lane| (first + lane) % 3 == 0)
                .map(|lane| 1 << lane)
                .sum(),
            u32::from(first == 32),
            u32::from(first == 0),
            (0..32)
                .filter(|lane| match_byte(first + lane) == match_byte(own))
                .map(|lane| 1 << lane)
                .sum(),
        ];
        assert_eq!(got, wanted, "thread {own}");
    }
    Ok(())
}

#[test]
fn reductions_keep_the_order_in_blocks_of_any_shape() -> Result<()> {
    for block in [
        [1, 1],
        [31, 1],
        [33, 1],
        [7, 9],
        [16, 16],
        [1000, 1],
        [32, 32],
    ] {
        let threads = (block[0] * block[1]) as u32;
        let out = transform(
            &REDUCE,
            LaunchConfig::new([1, 1], block),
            &vec![0; 3 * threads as usize],
        )?;
        let fold = |ranks: std::ops::Range<u32>, own: fn(u32) -> [u32; 2]| {
            ranks.map(own).fold([1, 0], compose)[1]
        };
        let odd = |rank| [2 * rank + 3, rank];
        let of_block = [fold(0..threads, odd), fold(0..threads, |rank| [rank, 1])];
        for (rank, got) in (0..).zip(out.chunks(3)) {
            let warp = rank / 32 * 32..threads.min(rank / 32 * 32 + 32);
            assert_eq!(
                got,
                [fold(warp, odd), of_block[0], of_block[1]],
                "{block:?}: {rank}"
            );
        }
    }
    Ok(())
}

#[test]
fn scans_keep_the_order_in_blocks_of_any_shape() -> Result<()> {
    for block in [
        [1, 1],
        [31, 1],
        [33, 1],
        [7, 9],
        [16, 16],
        [993, 1],
        [32, 32],
    ] {
        let threads = (block[0] * block[1]) as u32;
        let zeros = vec![0; 9 * threads as usize];
        let out = transform(&SCAN, LaunchConfig::new([1, 1], block), &zeros)?;
        for (rank, got) in (0..).zip(out.chunks(9)) {
            let scan = |start: u32, end: u32, own: fn(u32) -> [u32; 2]| {
                let fold = |end| {
                    (start..end)
                        .map(own)
                        .reduce(compose)
                        .map_or(77, |map| map[1])
                };
                [fold(rank), fold(rank + 1), fold(end)]
            };
            let (odd, first) = (|rank| [2 * rank + 3, rank], rank / 32 * 32);
            let wanted = [
                scan(first, threads.min(first + 32), odd),
                scan(0, threads, odd),
                scan(0, threads, |rank| [rank, 1]),
            ];
            assert_eq!(got, wanted.as_flattened(), "{block:?}: {rank}");
        }
    }
    Ok(())
}

#[test]
fn a_scan_of_floats_agrees_with_itself_and_with_the_simulator() -> Result<()> {
    let values = Vec::from_iter((1..=200).map(|index| 1.0 / index as f32));
    let scan = |kernels: &KernelModule| -> Result<Vec<f32>> {
        let (x, mut out) = (
            kernels.device().upload_slice(&values)?,
            kernels.device().zeros(&[600])?,
        );
        kernels.launch(&SCAN_FLOATS, LaunchConfig::new([1], [200]), (&x, &mut out))?;
        Ok(out.to_vec()?)
    };
    let got = scan(kernels())?;
    assert_eq!(got, scan(&Device::cpu_checked().load_kernels(Ptx::NONE)?)?);
    let mut previous = 0.0;
    for (own, x) in got.chunks(3).zip(&values) {
        assert_eq!((own[0], own[2]), (previous, got[598]));
        assert!((own[1] - (previous + x)).abs() < 2e-6);
        previous = own[1];
    }
    Ok(())
}

#[test]
fn integer_atomics_work_in_both_memories() -> Result<()> {
    let first: [i64; 8] = [5, 50, 50, 0xFFF, 0x100, 0, 20_000, 7];
    let xor = (0..100).fold(0, |xor, rank| xor ^ (rank * rank));
    let sum = 5 - 4950 + 20_000 + 1000;
    let signed = [sum, -10, 89, 0xF00, 0x1FF, xor, 0, -1];
    let unsigned = [sum, 0, -1, 0xF00, 0x1FF, xor, 0, -1];
    for (kernel, words, wanted) in [
        (&ATOMICS_U32, 1, unsigned),
        (&ATOMICS_I32, 1, signed),
        (&ATOMICS_U64, 2, unsigned),
        (&ATOMICS_I64, 2, signed),
    ] {
        let encode = |values: [i64; 8]| -> Vec<u32> {
            let halves = |value: i64| [value as u32, (value >> 32) as u32].into_iter().take(words);
            values.into_iter().flat_map(halves).collect()
        };
        for in_shared in [0, 1] {
            let mut x = device().upload_slice(&encode(first))?;
            kernels().launch(kernel, LaunchConfig::new([1], [100]), (in_shared, &mut x))?;
            assert_eq!(
                x.to_vec()?,
                encode(wanted),
                "{kernel:?}, shared: {in_shared}"
            );
        }
    }
    Ok(())
}

#[test]
fn float_atomics_lose_no_update() -> Result<()> {
    let (mut single, mut double) = (device().zeros(&[1])?, device().zeros(&[1])?);
    kernels().for_each(
        &ACCUMULATE_F32,
        (&device().full(&[40_000], 0.5)?, &mut single),
    )?;
    kernels().for_each(
        &ACCUMULATE_F64,
        (&device().full(&[40_000], 0.5)?, &mut double),
    )?;
    assert_eq!(
        (single.to_vec()?, double.to_vec()?),
        (vec![20_000.0], vec![20_000.0])
    );
    Ok(())
}

type Functions<T> = KernelFn<(&'static T, &'static mut T, &'static mut T, &'static mut T)>;

/// The square roots, exponentials and logarithms of `values`.
fn evaluate<T: Element + Into<f64>>(
    kernels: &KernelModule,
    kernel: &Functions<T>,
    values: &[T],
) -> Result<Vec<f64>> {
    let copy = || kernels.device().upload_slice(values);
    let (mut root, mut exponential, mut logarithm) = (copy()?, copy()?, copy()?);
    kernels.for_each(
        kernel,
        (&*copy()?, &mut root, &mut exponential, &mut logarithm),
    )?;
    let all = [root.to_vec()?, exponential.to_vec()?, logarithm.to_vec()?];
    Ok(all.into_iter().flatten().map(T::into).collect())
}

/// `ulp` gives a value's distance to the next of its type, and `round` the nearest of that type.
fn check_functions<T: Element + Into<f64>>(
    kernel: &Functions<T>,
    values: &[T],
    round: fn(f64) -> f64,
    ulp: fn(f64) -> f64,
) -> Result<()> {
    let got = evaluate(kernels(), kernel, values)?;
    let shape = [3, values.len()];
    compare(&shape, &got, &|index| {
        let x: f64 = values[index % values.len()].into();
        let exact = [x.sqrt(), x.exp(), x.ln()][index / values.len()];
        let is_rounded = index < values.len() || !round(exact).is_finite();
        if is_rounded {
            (round(exact), 0.0)
        } else {
            (exact, ulp(exact.abs()))
        }
    })?;
    let simulated = evaluate(&Device::cpu().load_kernels(Ptx::NONE)?, kernel, values)?;
    compare(&shape, &got, &|index| (simulated[index], 0.0))
}

#[test]
fn functions_are_within_their_bounds_and_alike_on_both_devices() -> Result<()> {
    for_each([()], |(), rng| {
        let mut values = vec![
            0.0,
            -0.0,
            1.0,
            -1.0,
            1e-40,
            1e-310,
            f64::INFINITY,
            -f64::INFINITY,
            f64::NAN,
        ];
        for _ in 0..2000 {
            let near = [
                rng.f64() * 4.0 - 2.0,
                rng.f64() * 220.0 - 110.0,
                rng.f64() * 1500.0 - 750.0,
            ];
            values.extend(near);
            values.extend([
                f32::from_bits(rng.u32(..)).into(),
                f64::from_bits(rng.u64(..)),
            ]);
        }
        check_functions(&FUNCTIONS_F64, &values, |x| x, |x| x.next_up() - x)?;
        let values = Vec::from_iter(values.into_iter().map(|x| x as f32));
        let ulp = |x| f64::from((x as f32).next_up() - x as f32);
        check_functions(&FUNCTIONS_F32, &values, |x| (x as f32).into(), ulp)
    })
}

#[test]
fn the_example_histogram_counts_with_any_launch() -> Result<()> {
    let ptx = warpkit::include_ptx!("../../../examples/custom_kernel/kernels.ptx");
    let kernels = device().load_kernels(ptx)?;
    for_each(
        [(0, 1, 32), (1, 2, 256), (30_001, 7, 100)],
        |(len, blocks, threads), rng| {
            let bytes = Vec::from_iter((0..len).map(|_| rng.u8(..)));
            let mut wanted = [0; BINS];
            bytes
                .iter()
                .for_each(|&byte| wanted[usize::from(byte)] += 1);
            let (input, mut bins) = (device().upload_slice(&bytes)?, device().zeros(&[BINS])?);
            kernels.launch(
                &HISTOGRAM,
                LaunchConfig::new([blocks], [threads]),
                (&input, &mut bins),
            )?;
            assert_eq!(bins.to_vec()?, wanted);
            Ok(())
        },
    )
}
