//! Lays points out so that every later read is a coalesced vector, whatever their strides were.
//!
//! A warp owns an octet, and four lanes share each of its points. The plan guarantees that the
//! outputs have room for all `octets`, which are whole sets of four groups.

use core::array::from_fn;

use warpkit_std::tensor::convert;
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Bounds, GlobalPtr, math, thread};

use super::{OCTET, QUAD, Rounded, SLICE, SLICE_BYTES, UNIT};
use crate::matrix::Matrix;
use crate::number::Real;
use crate::vector::read_elements;

/// The warps in a block.
pub const WARPS: u32 = 4;
pub(super) const BOUNDS: Bounds = Bounds::threads(WARPS * WARP_SIZE);

/// The parameters of the kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pack {
    /// A row for each point.
    pub points: Matrix,
    /// The rows. The octets beyond them are padding.
    pub count: u64,
    /// The columns.
    pub dimensions: u32,
    /// The base-2 logarithm of the octets in a group.
    pub group_shift: u32,
    /// What is subtracted from each point.
    pub centre: GlobalPtr<f64>,
    /// The power of two that then brings it into the range of `f16`.
    pub scale: f64,
    /// The result.
    pub rounded: Rounded,
    /// Takes the points as they are, by octet, quad and point. It is null for queries.
    pub exact: GlobalPtr<()>,
}

/// A fragment of the first operand has rows of two tiles, word by word. Of each two tiles, the first
/// takes the first half of the slice for both, and the second the rest.
#[inline]
fn interleaved([a, b, c, d]: [u32; 4], is_second: bool) -> [u32; 4] {
    let [x, y] = warp::warp_shuffle_xor(if is_second { [a, b] } else { [c, d] }, 8);
    if is_second {
        [x, c, y, d]
    } else {
        [a, x, b, y]
    }
}

/// # Safety
/// The plan's guarantee holds, there is a warp for each octet, and the points have type `T`.
#[inline]
pub(super) unsafe fn pack<T: Real>(p: &Pack) {
    let (octet, lane) = (thread::index_1d() / u64::from(WARP_SIZE), warp::lane_id());
    let (point, part) = (lane / 4, lane % 4);
    let row = octet * u64::from(OCTET) + u64::from(point);
    let (group, within) = (
        octet >> (p.group_shift % 32),
        octet % (1 << (p.group_shift % 32)),
    );
    let (unit, place) = (
        ((group / 4) << (p.group_shift % 32)) + within,
        group as u32 % 4,
    );

    let (slices, quads) = (p.dimensions.div_ceil(SLICE), p.dimensions.div_ceil(QUAD));
    let vector = point / 2 * WARP_SIZE + (2 * place + point % 2) * 4 + part;
    let unit_start = unit * u64::from(slices) * u64::from(SLICE_BYTES);
    let mut rounded = p
        .rounded
        .values
        .offset(unit_start as i64 + i64::from(16 * vector));
    let dimensions = if row < p.count { p.dimensions } else { 0 };
    let mut square = 0.0;
    for slice in 0..slices {
        let quad = |half: usize| slice * (SLICE / QUAD) + 4 * half as u32 + part;
        let length = |half| dimensions.saturating_sub(quad(half) * QUAD) as usize;
        // SAFETY: `length` is cut to the rows and columns, and the centre has a value for each column.
        let read: [([T; 4], [f64; 4]); 2] = from_fn(|half| unsafe {
            let column = quad(half) * QUAD;
            let first = p.points.at(0, row, column.into());
            (
                read_elements(first, p.points.column_step, length(half)),
                read_elements(p.centre.offset(column.into()), 1, length(half)),
            )
        });
        let pairs: [_; 4] = from_fn(|pair| {
            let (values, centre) = &read[pair / 2];
            let scaled = |i: usize| ((values[i].to_f64() - centre[i]) * p.scale) as f32;
            [0, 1].map(|i| convert::f32_to_f16(scaled(pair % 2 * 2 + i)))
        });
        for i in 0..8 {
            let value = convert::f16_to_f32(pairs[i / 2][i % 2]);
            square = math::mul_add(value, value, square);
        }
        let mut words: [u32; 4] = bytemuck::cast(pairs);
        if p.exact.is_null() {
            words = interleaved(words, point & 2 != 0);
        }
        // SAFETY: the plan ensures room for this octet, and each lane has other vectors of it.
        unsafe {
            rounded.cast().write_array(words);
            for half in 0..2 {
                if !p.exact.is_null() && quad(half) < quads {
                    let quad = octet * u64::from(quads) + u64::from(quad(half));
                    let at = (quad * u64::from(OCTET) + u64::from(point)) * u64::from(QUAD);
                    p.exact
                        .cast::<T>()
                        .offset(at as i64)
                        .write_array(read[half].0);
                }
            }
        }
        rounded = rounded.offset(SLICE_BYTES.into());
    }

    square += warp::warp_shuffle_xor(square, 1);
    square += warp::warp_shuffle_xor(square, 2);
    if part == 0 {
        let bias = if row < p.count {
            -0.5 * square
        } else {
            f32::NEG_INFINITY
        };
        let at = unit * u64::from(UNIT) + u64::from(place * OCTET + point);
        // SAFETY: the plan ensures room for this octet, and one lane writes for each point.
        unsafe { p.rounded.biases.offset(at as i64).write(bias) };
    }
}
