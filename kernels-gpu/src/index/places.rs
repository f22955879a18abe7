//! Loads, stores and atomics at addresses that an expression computes.
//!
//! Gathering and scattering are thus programs like any other: a few steps from an index to an
//! address, and one of these fragments. A thread owns a batch of single elements, so that it has
//! several indices in flight, and then what they point to.
//!
//! The plan guarantees what [`fusion`](crate::fusion) asks, for one dimension. It cannot vouch for
//! the addresses, so the host checks the indices before it launches this.

use bytemuck::Pod;
use warpkit_std::atomic::{Atomic, AtomicValue};
use warpkit_std::paste::{Fragment, Ports, Word};
use warpkit_std::{GlobalPtr, fragment, thread};

use crate::dtype::Width;
use crate::fusion::map::Flat;
use crate::fusion::{Batch, Expression, MAX_BATCH, THREADS, hole};

/// Runs the expression for every element, whether for its result or only for its effect. It is
/// handed whether each element exists, because the address of one that does not means nothing.
///
/// # Safety
/// The [plan's guarantee](self) holds, with vectors of one element.
#[inline]
pub(super) unsafe fn visit(p: &Flat) {
    // SAFETY: this is the skeleton's first step.
    let mut expression = unsafe { Expression::of_kernel() };
    let most = expression.settings.vectors;
    let first = u64::from(thread::block_idx_x()) * u64::from(THREADS * most)
        + u64::from(thread::thread_idx_x());
    if first >= p.length {
        return;
    }
    let batch = Batch {
        positions: [first, 0, 0],
        vectors: (p.length - first).div_ceil(THREADS.into()).min(most.into()) as u32,
        spacing: THREADS,
    };
    expression.hand::<bool, MAX_BATCH>(core::array::from_fn(|i| (i as u32) < batch.vectors));
    // SAFETY: the batch ends by the length, and no other thread starts at `first`.
    unsafe {
        expression.run::<{ hole::WRITE }>(batch);
        expression.run::<{ hole::READ }>(batch);
    }
}

/// The ports of an effect are an address, a value, and whether to go ahead.
#[inline]
fn wanted<T: Word>(ports: &Ports<'_>) -> Option<(GlobalPtr<T>, T)> {
    let (address, value) = (ports.get(0), ports.get(1));
    ports.get::<bool>(2).then_some((address, value))
}

/// # Safety
/// If it is wanted, the element is allocated and aligned, and no other thread uses it.
#[inline]
unsafe fn store<T: Word + Pod>(ports: &mut Ports<'_>) {
    if let Some((address, value)) = wanted::<T>(ports) {
        // SAFETY: the caller ensures that the element exists and is its own.
        unsafe { address.write(value) };
    }
}

/// # Safety
/// If it is wanted, the element is allocated and aligned, and has only atomic accesses.
#[inline]
unsafe fn update<T: Word + AtomicValue, const ADDS: bool>(ports: &mut Ports<'_>) {
    if let Some((address, value)) = wanted::<T>(ports) {
        // SAFETY: the caller ensures that the element exists and is atomic.
        let element = unsafe { Atomic::from_ptr(address) };
        match ADDS {
            true => element.fetch_add(value),
            false => element.fetch_max(value),
        };
    }
}

/// The effect that stores an element.
pub fn scatter(width: Width) -> &'static Fragment {
    match width {
        Width::Bits8 => fragment!("scatter_u8", 2, store::<u8>),
        Width::Bits16 => fragment!("scatter_u16", 2, store::<u16>),
        Width::Bits32 => fragment!("scatter_u32", 2, store::<u32>),
        Width::Bits64 => fragment!("scatter_u64", 2, store::<u64>),
    }
}

/// The effect that keeps the larger of two unsigned integers, of 64 bits if `is_wide` or else 32.
pub fn atomic_max(is_wide: bool) -> &'static Fragment {
    match is_wide {
        false => fragment!("atomic_max_u32", 2, update::<u32, false>),
        true => fragment!("atomic_max_u64", 2, update::<u64, false>),
    }
}

/// The effect that adds to an `i64`.
pub fn atomic_add() -> &'static Fragment {
    fragment!("atomic_add_i64", 2, update::<i64, true>)
}
