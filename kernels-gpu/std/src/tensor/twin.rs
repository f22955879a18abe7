//! What the tensor cores and TMA do, on the CPU.
//!
//! Each runs at once instead of in the background. Products are exact and each instruction's sum is
//! cut toward zero, which is close to the hardware's rounding but not bit for bit the same.

use bytemuck::Pod;
use half::{bf16, f16};
use warpkit_sim::hooks;

use super::tma::Coordinates;
use super::{Descriptor, MapElement, ROW_BYTES, TensorMap, TensorMapSpec, convert, mma, swizzle};
use crate::thread;
use crate::warp::WARP_SIZE;

const TF32_BITS: u32 = !0x1fff;

/// Rounds the bits of an `f32` to tf32 by adding `half` of the last place kept.
pub fn round_to_tf32(bits: u32, half: u32) -> u32 {
    if f32::from_bits(bits).is_nan() {
        0x7fff_ffff & TF32_BITS
    } else {
        (bits + half) & TF32_BITS
    }
}

/// A type that tensor cores multiply.
pub trait Factor: Pod {
    type Accumulator: Copy;
    fn value(self) -> f64;
    fn add(sum: Self::Accumulator, product: f64) -> Self::Accumulator;
}

macro_rules! narrow_factors {
    ($($type:ty: $widen:expr),*) => {$(
        impl Factor for $type {
            type Accumulator = f32;
            #[inline]
            fn value(self) -> f64 {
                $widen(self).into()
            }
            #[inline]
            fn add(sum: f32, product: f64) -> f32 {
                let exact = f64::from(sum) + product;
                let nearest = exact as f32;
                let too_far = nearest.is_finite() && f64::from(nearest).abs() > exact.abs();
                f32::from_bits(nearest.to_bits() - u32::from(too_far))
            }
        }
    )*};
}
narrow_factors!(f16: convert::f16_to_f32, bf16: convert::bf16_to_f32, f32: |x: f32| f32::from_bits(x.to_bits() & TF32_BITS));

impl Factor for f64 {
    type Accumulator = f64;
    #[inline]
    fn value(self) -> f64 {
        self
    }
    #[inline]
    fn add(sum: f64, product: f64) -> f64 {
        sum + product
    }
}

/// The values in up to 32 `bytes`, then zeros.
#[inline]
fn values<T: Factor>(bytes: &[u8]) -> [f64; 16] {
    let mut values = [0.0; 16];
    for (value, bytes) in values.iter_mut().zip(bytes.chunks_exact(size_of::<T>())) {
        *value = bytemuck::pod_read_unaligned::<T>(bytes).value();
    }
    values
}

#[inline]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `mma.sync`, given this lane's words of each of its rows and of its column.
#[track_caller]
pub fn mma<T: Factor, W: Pod, const WORDS: usize>(
    acc: &mut [T::Accumulator],
    rows: &[[W; WORDS]],
    column: [W; WORDS],
) {
    let lanes = hooks::warp_gather([column, rows[0], rows[rows.len() - 1]]);
    let (row, column) = mma::accumulator_origin();
    let count = size_of::<[W; WORDS]>() / size_of::<T>();
    for (i, sum) in acc.iter_mut().enumerate() {
        let part = |group: u32, lane: usize, which: usize| {
            values::<T>(bytemuck::cast_slice(
                &lanes[4 * group as usize + lane][which],
            ))
        };
        let parts = (0..4).map(|lane| {
            dot(
                &part(row, lane, 1 + i / 2)[..count],
                &part(column + i as u32 % 2, lane, 0),
            )
        });
        *sum = T::add(*sum, parts.sum());
    }
}

/// `ldmatrix`, given the row that this lane points to.
#[track_caller]
pub fn ldmatrix(row: [u16; 8], transposed: bool) -> [u32; 4] {
    let rows = hooks::warp_gather(row);
    let (row, column) = mma::accumulator_origin();
    core::array::from_fn(|matrix| {
        bytemuck::cast([column, column + 1].map(|column| {
            let (row, column) = if transposed {
                (column, row)
            } else {
                (row, column)
            };
            rows[8 * matrix + row as usize][column as usize]
        }))
    })
}

/// A `wgmma` for each k-block of two operands in shared memory.
#[track_caller]
pub fn wgmma_of_panels<T: Factor<Accumulator = f32>>(
    acc: &mut [f32],
    [a, b]: [Descriptor; 2],
    add: bool,
) {
    let row = mma::accumulator_origin().0 + thread::thread_idx_x() / WARP_SIZE % 4 * 16;
    for k_block in 0..Descriptor::K_BLOCKS {
        let unprofiled = hooks::Unprofiled::begin();
        let rows = [a.read_line(k_block, row), a.read_line(k_block, row + 8)];
        drop(unprofiled);
        wgmma::<T>(acc, rows, b, k_block, add || k_block > 0);
    }
}

/// A k-block of this thread's two rows of A, from the warp's tf32 fragments.
#[track_caller]
pub fn rows_of_fragment(fragment: [u32; 4]) -> [[u8; 32]; 2] {
    let lanes = hooks::warp_gather(fragment);
    let first = 4 * mma::accumulator_origin().0 as usize;
    [0, 1].map(|row| {
        let words: [u32; 8] = core::array::from_fn(|k| lanes[first + k % 4][row + k / 4 * 2]);
        bytemuck::cast(words)
    })
}

/// The row that `stmatrix.trans` stores for this lane, given its words of the four matrices.
#[track_caller]
pub fn transposed_row(words: [u32; 4]) -> [u32; 4] {
    let lanes = hooks::warp_gather(words);
    let lane = crate::warp::lane_id() as usize;
    let (matrix, row) = (lane / 8, lane % 8);
    let halves: [u16; 8] =
        core::array::from_fn(|i| (lanes[4 * i + row / 2][matrix] >> (row % 2 * 16)) as u16);
    bytemuck::cast(halves)
}

/// One `wgmma`, in which each thread reads what its own accumulators need.
#[track_caller]
pub fn wgmma<T: Factor<Accumulator = f32>>(
    acc: &mut [f32],
    rows: [[u8; 32]; 2],
    b: Descriptor,
    k_block: u32,
    add: bool,
) {
    let _unprofiled = hooks::Unprofiled::begin();
    let column = mma::accumulator_origin().1;
    let rows = rows.map(|row| values::<T>(&row));
    for (four, acc) in (0..).zip(acc.chunks_exact_mut(4)) {
        let first = 8 * four + column;
        let columns = [
            values::<T>(&b.read_line(k_block, first)),
            values::<T>(&b.read_line(k_block, first + 1)),
        ];
        for (i, sum) in acc.iter_mut().enumerate() {
            *sum = T::add(
                if add { *sum } else { 0.0 },
                dot(&rows[i / 2], &columns[i % 2]),
            );
        }
    }
}

/// For each 16-byte vector of a tile that is within the matrix: its place in the swizzled tile, its
/// global address, and the bytes of it that exist.
fn vectors(
    spec: TensorMapSpec,
    coordinates: Coordinates,
) -> impl Iterator<Item = (u32, u64, usize)> {
    let size = u64::from(spec.element.size());
    assert_eq!(
        spec.tile[0] * spec.element.size(),
        ROW_BYTES,
        "a tile's rows have 128 bytes"
    );
    assert!(
        spec.strides.iter().all(|stride| stride.is_multiple_of(16)),
        "a map's strides are multiples of 16"
    );
    assert!(
        spec.strides[0] >= spec.extents[0] * size
            && spec.strides[1] >= spec.extents[1] * spec.strides[0],
        "each of a map's strides covers the axis before it"
    );
    let [column, row, matrix] = coordinates.map(u64::from);
    (0..spec.tile[1] * ROW_BYTES)
        .step_by(16)
        .filter_map(move |place| {
            let (row, byte) = (
                row + u64::from(place / ROW_BYTES),
                column * size + u64::from(place % ROW_BYTES),
            );
            let bytes = (spec.extents[0] * size).saturating_sub(byte).min(16) as usize;
            let address = spec.address + matrix * spec.strides[1] + row * spec.strides[0] + byte;
            (bytes > 0 && row < spec.extents[1] && matrix < spec.extents[2]).then_some((
                swizzle(place),
                address,
                bytes,
            ))
        })
}

/// # Safety
/// The map describes live memory.
#[track_caller]
pub unsafe fn load_tile(
    map: &TensorMap,
    target: u32,
    coordinates: Coordinates,
    barrier: u32,
    blocks: u32,
) {
    let _unprofiled = hooks::Unprofiled::begin();
    let spec = TensorMapSpec::from_simulated(map);
    let mut words = [0u32; (TensorMapSpec::MOST_ROWS * ROW_BYTES) as usize / 4];
    let words = &mut words[..(spec.tile[1] * ROW_BYTES / 4) as usize];
    for (place, address, bytes) in vectors(spec, coordinates) {
        // SAFETY: `vectors` stays within the map's extents, which the caller ensures are live.
        unsafe {
            hooks::read_global(
                address,
                &mut bytemuck::cast_slice_mut(words)[place as usize..][..bytes],
                16,
            )
        };
    }
    if spec.element == MapElement::Tf32 {
        // Ties go to even.
        words
            .iter_mut()
            .for_each(|word| *word = round_to_tf32(*word, 0xfff + (*word >> 13 & 1)));
    }
    for rank in (0..blocks).map(|rank| {
        if blocks == 1 {
            hooks::cluster_rank()
        } else {
            rank
        }
    }) {
        hooks::bulk_write_shared(rank, target, bytemuck::cast_slice(words), barrier);
    }
}

/// # Safety
/// The map describes live memory, and nothing else uses this tile of it.
#[track_caller]
pub unsafe fn store_tile(map: &TensorMap, source: u32, coordinates: Coordinates) {
    let _unprofiled = hooks::Unprofiled::begin();
    for (place, address, bytes) in vectors(TensorMapSpec::from_simulated(map), coordinates) {
        let vector = &mut [0; 16][..bytes];
        hooks::read_shared(source + place, vector, 16);
        // SAFETY: `vectors` stays within the map's extents, and the caller ensures that this tile of
        // them is live and unshared.
        unsafe { hooks::write_global(address, vector, 16) };
    }
}
