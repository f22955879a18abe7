//! Long samples, read along their length in 16-byte pieces.
//!
//! A sample is cut into chunks, one batch of pieces for each thread of a block, and the blocks
//! that share it take the chunks in turn. Scoring runs backward, so that it starts on what
//! measuring left in L2.

use warpkit_std::{GlobalPtr, hint, shared, thread};

use super::merge::{merge_lanes, merge_warps, share_scaler};
use super::{BATCH_PIECES, INPUT, Moments, OUTPUT, Pass, STATISTICS, Scaler, THREADS, first_bits};
use crate::number::Real;
use crate::piece::is_aligned;

const CHUNK_PIECES: u64 = THREADS as u64 * BATCH_PIECES as u64;

/// One block's share of a sample, in pieces of `V` and batches of `N` elements.
struct Share<'a, T, const V: usize, const N: usize> {
    pass: &'a Pass,
    arrays: [GlobalPtr<T>; 2],
    place: i64,
    split: u32,
}

impl<'a, T: Real, const V: usize, const N: usize> Share<'a, T, V, N> {
    #[inline]
    fn new(pass: &'a Pass) -> Self {
        let block = hint::opaque(thread::block_idx_x());
        let offsets = pass.samples.offsets((block / pass.splits).into());
        Self {
            pass,
            arrays: pass.arrays_at(offsets),
            place: offsets[STATISTICS],
            split: block % pass.splits,
        }
    }

    #[inline]
    fn chunks(&self) -> u64 {
        self.pass.values.pieces.div_ceil(CHUNK_PIECES)
    }

    /// Calls `visit` with each chunk of this block.
    #[inline]
    fn for_each_chunk(&self, mut visit: impl FnMut(u64)) {
        let mut chunk = u64::from(self.split);
        while chunk < self.chunks() {
            visit(chunk);
            chunk += u64::from(self.pass.splits.get());
        }
    }

    /// The number of piece `i` of this thread's batch in `chunk`.
    #[inline]
    fn piece_index(chunk: u64, i: usize) -> u64 {
        chunk * CHUNK_PIECES + u64::from(thread::thread_idx_x()) + i as u64 * u64::from(THREADS)
    }

    /// Whether all of `chunk` is whole vectors in array `which`, as nearly every chunk is.
    #[inline]
    fn is_plain(&self, which: usize, chunk: u64) -> bool {
        let values = &self.pass.values;
        values.is_single()
            && values.steps[which] == 1
            && is_aligned::<T, V>(self.arrays[which])
            && (chunk + 1) * CHUNK_PIECES * V as u64 <= values.length
    }

    #[inline]
    fn plain_piece(&self, which: usize, chunk: u64, i: usize) -> GlobalPtr<T> {
        self.arrays[which].offset((Self::piece_index(chunk, i) * V as u64) as i64)
    }

    /// This thread's batch of `chunk`, and the mask of the values that exist.
    #[inline]
    unsafe fn read(&self, chunk: u64) -> ([T; N], u32) {
        let (mut pieces, mut present) = ([[T::ZERO; V]; BATCH_PIECES], 0);
        if self.is_plain(INPUT, chunk) {
            for i in 0..BATCH_PIECES {
                // SAFETY: a whole, aligned piece of the sample.
                pieces[i] = unsafe { self.plain_piece(INPUT, chunk, i).read_array() };
            }
            present = first_bits(N as u32);
        } else {
            for i in 0..BATCH_PIECES {
                let index = Self::piece_index(chunk, i);
                if index < self.pass.values.pieces {
                    let piece = self.pass.values.piece::<V>(index);
                    // SAFETY: a piece of the sample.
                    pieces[i] = unsafe { piece.read(INPUT, self.arrays[INPUT].cast()) };
                    present |= first_bits(piece.length as u32) << (i * V);
                }
            }
        }
        (core::array::from_fn(|i| pieces[i / V][i % V]), present)
    }

    #[inline]
    unsafe fn write(&self, chunk: u64, batch: [T; N]) {
        let values = |i: usize| -> [T; V] { core::array::from_fn(|j| batch[i * V + j]) };
        if self.is_plain(OUTPUT, chunk) {
            for i in 0..BATCH_PIECES {
                // SAFETY: a whole, aligned piece that is this thread's own.
                unsafe { self.plain_piece(OUTPUT, chunk, i).write_array(values(i)) };
            }
        } else {
            for i in 0..BATCH_PIECES {
                let index = Self::piece_index(chunk, i);
                if index < self.pass.values.pieces {
                    let piece = self.pass.values.piece::<V>(index);
                    // SAFETY: a piece that is this thread's own.
                    unsafe { piece.write(OUTPUT, self.arrays[OUTPUT].cast(), values(i)) };
                }
            }
        }
    }

    /// The scaler is asked for after the loads have started, so that their waits overlap.
    #[inline]
    unsafe fn score(&self, from_the_end: u64, scaler: impl Fn() -> Scaler) {
        let chunk = self.chunks() - 1 - from_the_end;
        // SAFETY: the plan's guarantee.
        unsafe {
            let (batch, _) = self.read(chunk);
            self.write(chunk, scaler().apply(batch, self.pass.clip));
        }
    }
}

#[inline]
pub unsafe fn measure<T: Real, const V: usize, const N: usize>(p: &Pass) {
    let share = Share::<T, V, N>::new(p);
    let leader = thread::thread_idx_x() == 0;
    let mut moments = Moments::default();
    // SAFETY: the plan's guarantee. The first slot is free for the scaler, as no merge writes it.
    unsafe {
        share.for_each_chunk(|chunk| {
            let (batch, present) = share.read(chunk);
            if present != 0 {
                moments.add(batch, present, p.omit_nan);
            }
        });
        // Working the share out again is cheaper than holding it in registers through the loop.
        let share = Share::<T, V, N>::new(p);
        moments = merge_warps(merge_lanes(moments, THREADS), THREADS, shared::dynamic());
        if leader {
            p.write_part::<T>(share.place, share.split, moments);
        }
        if !p.output.is_null() {
            let scaler = share_scaler(moments, p.sink.ddof, leader, shared::dynamic());
            share.for_each_chunk(|chunk| share.score(chunk, || scaler));
        }
    }
}

#[inline]
pub unsafe fn score_given<T: Real, const V: usize, const N: usize>(p: &Pass) {
    let share = Share::<T, V, N>::new(p);
    // SAFETY: the plan's guarantee, with as many splits as chunks.
    unsafe { share.score(share.split.into(), || p.given_scaler(share.place)) }
}
