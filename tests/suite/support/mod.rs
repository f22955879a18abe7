//! The shared device, a runner for seeded cases, and comparisons.

mod layout;
mod placed;
mod untyped;
mod value;

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use warpkit::{Device, ErrorKind};
use warpkit_workspace::number::{Number, normal};
use warpkit_workspace::reference::is_close;

pub use layout::{Layout, broadcast_positions};
pub use placed::Placed;
pub(crate) use untyped::with_type;
pub use untyped::{Array, Lazy, Stored, Typed};
pub use value::{DTYPES, FloatFormat, Value, compare_values, is_float};

/// After this many failed cases a test has said enough.
const MAX_FAILURES: usize = 4;

/// The device under test.
pub fn device() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| {
        let device = Device::auto().expect("the device opens");
        if device.info().is_simulator() && has_gpu_sizes(&device) {
            return device.simulating_an_h100();
        }
        device
    });
    &DEVICE
}

/// A simulator, whatever the device under test is.
pub fn simulator() -> &'static Device {
    static SIMULATOR: LazyLock<Device> = LazyLock::new(Device::cpu);
    &SIMULATOR
}

/// Whether tests on `device` take a GPU's sizes. `WARPKIT_SMALL` denies them to a GPU, for slow
/// sanitizers. `WARPKIT_LARGE` gives them to the simulator, to repeat a case that failed on a GPU.
pub fn has_gpu_sizes(device: &Device) -> bool {
    let is_set = |name| std::env::var_os(name).is_some();
    if device.info().is_simulator() {
        is_set("WARPKIT_LARGE")
    } else {
        !is_set("WARPKIT_SMALL")
    }
}

/// Picks a size: the simulator is slow, and a GPU needs far more to fill it.
pub fn scaled<T>(simulator: T, gpu: T) -> T {
    if has_gpu_sizes(device()) {
        gpu
    } else {
        simulator
    }
}

/// Runs every case with a generator of its own, and reports the first few that fail.
/// `WARPKIT_SEED` draws other inputs.
pub fn for_each<C>(
    cases: impl IntoIterator<Item = C>,
    check: impl Fn(C, &mut Rng) -> Result<()>,
) -> Result<()> {
    let seed: u64 = std::env::var("WARPKIT_SEED").map_or(Ok(0), |seed| seed.parse())?;
    let mut seeds = Rng::with_seed(seed);
    let mut failures = Vec::new();
    for (number, case) in cases.into_iter().enumerate() {
        if let Err(error) = check(case, &mut seeds.fork()) {
            failures.push(format!("case {number}: {error:#}"));
        }
        if failures.len() == MAX_FAILURES {
            break;
        }
    }
    ensure!(failures.is_empty(), "seed {seed}\n{}", failures.join("\n"));
    Ok(())
}

/// Runs each check, usually one function at several types, `count` times.
pub fn repeat(count: usize, checks: &[fn(&mut Rng) -> Result<()>]) -> Result<()> {
    let cases = checks.iter().cycle().take(count * checks.len());
    for_each(cases, |check, rng| check(rng))
}

/// A number in `1..=max` whose logarithm is evenly spread.
pub fn log_uniform(rng: &mut Rng, max: usize) -> usize {
    (((max + 1) as f64).powf(rng.f64()) as usize).clamp(1, max)
}

/// A shape of `rank` sides with at most `max_len` elements. Some sides suit vector accesses.
pub fn random_shape(rng: &mut Rng, rank: usize, max_len: usize) -> Vec<usize> {
    let mut room = max_len;
    let mut draw = |_| {
        let side = log_uniform(rng, room);
        let side = if side > 8 && rng.bool() {
            side / 8 * 8
        } else {
            side
        };
        room /= side;
        side
    };
    let mut shape: Vec<_> = (0..rank).map(&mut draw).collect();
    rng.shuffle(&mut shape);
    shape
}

/// The fewest elements for which an expression's kernel is fitted to the sides and the alignment.
pub fn large_len() -> usize {
    2048 * scaled(simulator(), device()).info().multiprocessors() as usize
}

/// A shape of `rank` sides with at least [`large_len`] elements, and not many more.
pub fn large_shape(rng: &mut Rng, rank: usize) -> Vec<usize> {
    let mut shape = random_shape(rng, rank - 1, large_len() / 16);
    let rest = large_len().div_ceil(shape.iter().product());
    shape.push(rest.next_multiple_of(pick(rng, &[1, 4, 16])) + pick(rng, &[0, 0, 1]));
    rng.shuffle(&mut shape);
    shape
}

/// `shape`, or one that broadcasts to it.
pub fn stretching_to(rng: &mut Rng, shape: &[usize]) -> Vec<usize> {
    if rng.bool() {
        return shape.to_vec();
    }
    let sides = shape[rng.usize(..=shape.len()) / 2..].iter();
    sides.map(|&side| pick(rng, &[side, 1])).collect()
}

/// One of `choices`.
pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Mostly ordinary values; else any bits at all, or one that arithmetic treats specially.
pub fn any_value<T: Number>(rng: &mut Rng) -> f64 {
    let infinity = f64::INFINITY;
    match rng.u8(..16) {
        0 => pick(
            rng,
            &[0.0, -0.0, infinity, -infinity, f64::NAN, T::TINIEST, 1.0],
        ),
        1..=4 => {
            let bytes = rng.u64(..).to_ne_bytes();
            bytemuck::pod_read_unaligned::<T>(&bytes[..size_of::<T>()]).widen()
        }
        _ => 100.0 * normal(rng),
    }
}

/// Holds each element against `wanted(index)`, a value and a bound on the error.
pub fn compare(shape: &[usize], got: &[f64], wanted: &dyn Fn(usize) -> (f64, f64)) -> Result<()> {
    ensure!(
        got.len() == shape.iter().product(),
        "{} elements for {shape:?}",
        got.len()
    );
    let mut wrong = (0..got.len()).filter(|&index| {
        let (value, bound) = wanted(index);
        !is_close(got[index], value, bound)
    });
    let Some(first) = wrong.next() else {
        return Ok(());
    };
    let rest: Vec<_> = wrong.collect();
    let shown = [first]
        .into_iter()
        .chain(rest.first().copied())
        .chain(rest.last().copied());
    let lines = shown.map(|index| {
        let ((value, bound), place) = (wanted(index), unravel(shape, index));
        format!(
            "\n    {place:?} is {:?}, wanted {value:?} within {bound:.1e}",
            got[index]
        )
    });
    bail!(
        "{} of {shape:?} are wrong:{}",
        rest.len() + 1,
        lines.collect::<String>()
    )
}

/// Holds each element against `wanted(index)` exactly, down to the sign of a zero.
pub fn compare_exactly(shape: &[usize], got: &[f64], wanted: &dyn Fn(usize) -> f64) -> Result<()> {
    compare(shape, got, &|index| (wanted(index), 0.0))?;
    let flipped =
        |&index: &usize| got[index] == 0.0 && got[index].to_bits() != wanted(index).to_bits();
    match (0..got.len()).find(flipped) {
        Some(index) => bail!(
            "{:?} is {:?}, the other zero",
            unravel(shape, index),
            got[index]
        ),
        None => Ok(()),
    }
}

fn unravel(shape: &[usize], mut index: usize) -> Vec<usize> {
    let mut place = shape.to_vec();
    for side in place.iter_mut().rev() {
        (*side, index) = (index % *side, index / *side);
    }
    place
}

/// The elements of a device array in row-major order, as `f64`.
pub fn values<T: Number>(array: &warpkit::DeviceRef<T>) -> Result<Vec<f64>> {
    Ok(array.to_vec()?.into_iter().map(T::widen).collect())
}

/// Asserts an error of the given kind whose message has all of `words`.
#[track_caller]
pub fn assert_refused<T>(result: warpkit::Result<T>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else {
        panic!("succeeded, but should be a {kind:?} error");
    };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}
