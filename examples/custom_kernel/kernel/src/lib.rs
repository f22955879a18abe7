//! A histogram of bytes. Each block counts in shared memory, where atomics are cheap, and adds its
//! totals to the global bins once.

#![no_std]
#![forbid(unsafe_code)]

use warpkit_std::{Bounds, GlobalAtomics, shared_atomics, thread};

/// One bin for each value of a byte.
pub const BINS: usize = 256;

fn histogram(bytes: &[u8], bins: GlobalAtomics<u32>) {
    let counts = shared_atomics![u32; BINS];
    let own_bins =
        || (thread::thread_idx_x() as usize..BINS).step_by(thread::block_dim_x() as usize);

    for bin in own_bins() {
        counts.at(bin).store(0);
    }
    thread::sync_threads();

    // A grid-stride loop: any number of blocks covers any number of bytes.
    let mut index = thread::index_1d();
    while let Some(&byte) = bytes.get(index as usize) {
        counts.at(byte.into()).fetch_add(1);
        index += thread::num_threads_1d();
    }
    thread::sync_threads();

    for bin in own_bins() {
        bins.at(bin).fetch_add(counts.at(bin).load());
    }
}

warpkit_std::kernel! {
    /// Adds how often each byte occurs to its bin, in a 1-D launch of any size.
    pub static HISTOGRAM: fn(&[u8], GlobalAtomics<u32>) = histogram, Bounds::threads(256);
}
