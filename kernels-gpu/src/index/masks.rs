//! Keeping the elements that a mask picks, in order.
//!
//! The host must know their number before it can make room for them, so there are two kernels.
//! `mark` packs the mask into bits, and counts those of each *stretch*. A scan of the counts then
//! says where each stretch's elements go, and `compact` copies them there. The mask is thus
//! computed once, and costs an eighth of a byte to read again. A warp owns a stretch in both.
//!
//! The plan guarantees what [`fusion`](crate::fusion) asks, for one dimension in row-major order.

use bytemuck::Pod;
use warpkit_std::paste::Word;
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{GlobalPtr, thread};

use crate::fusion::{Batch, Expression, MAX_BATCH, hole, port};

/// The elements that a thread marks.
const MARKED: u32 = u16::BITS;

/// The elements in a stretch.
pub const STRETCH: u64 = (MARKED * WARP_SIZE) as u64;

/// The marks of a mask.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Marks {
    /// The number of elements.
    pub length: u64,
    /// A bit for each, and then zeros up to the end of a stretch.
    pub bits: GlobalPtr<u16>,
    /// For each stretch, the bits that are set. `compact` wants their running sum.
    pub counts: GlobalPtr<i64>,
}

/// A thread marks consecutive elements, so that its bits are in order whatever the vectors' width.
///
/// # Safety
/// The [plan's guarantee](self) holds for an expression of masks, and `p` has room for each stretch.
#[inline]
pub(super) unsafe fn mark(p: &Marks) {
    // SAFETY: this is the skeleton's first step.
    let mut expression = unsafe { Expression::of_kernel() };
    let (settings, id) = (expression.settings, thread::index_1d());
    let (first, stretch) = (id * u64::from(MARKED), id / u64::from(WARP_SIZE));
    if stretch * STRETCH >= p.length {
        return;
    }
    let own = p.length.saturating_sub(first).min(MARKED.into()) as u32;
    let whole = settings.in_whole_vectors(own.into()) as u32;
    let (mut bits, mut done) = (0, 0);
    while done < whole {
        let count = (whole - done).min(settings.vectors << settings.width_shift);
        let batch = Batch {
            positions: [first + u64::from(done), 0, 0],
            vectors: count >> settings.width_shift,
            spacing: settings.width(),
        };
        // SAFETY: these vectors end by `whole`, and `first` is a multiple of any width.
        unsafe { expression.run::<{ hole::READ }>(batch) };
        let (ports, mut found) = (expression.holes.ports(), 0);
        for i in 0..MAX_BATCH {
            found |= ports.get::<u32>(port::RESULTS + i) << i;
        }
        bits |= (found & ((1 << count) - 1)) << done;
        done += count;
    }
    while settings.width() > 1 && done < own {
        // SAFETY: the element is one of this thread's own.
        unsafe {
            expression.run::<{ hole::READ_ONE }>(Batch::single([first + u64::from(done), 0, 0]))
        };
        bits |= expression.holes.ports().get::<u32>(port::RESULTS) << done;
        done += 1;
    }
    let count = warp::warp_reduce(bits.count_ones(), |a, b| a + b);
    // SAFETY: the stretch exists, and has a word for each thread and a count for its first.
    unsafe {
        p.bits.offset(id as i64).write(bits as u16);
        if warp::lane_id() == 0 {
            p.counts.offset(stretch as i64).write(count.into());
        }
    }
}

/// The parameters of `compact`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Compact {
    /// Which elements are kept, with the running sum of the counts.
    pub marks: Marks,
    /// Where they go.
    pub kept: GlobalPtr<()>,
}

/// # Safety
/// As for [`compact`], whose elements are of `T`.
#[inline]
unsafe fn compact_as<T: Word + Pod>(p: &Compact, expression: &mut Expression) {
    let (stretch, lane) = (thread::index_1d() / u64::from(WARP_SIZE), warp::lane_id());
    let mut position = stretch * STRETCH + u64::from(lane);
    if position >= p.marks.length {
        return;
    }
    let own_count = p.marks.counts.offset(stretch as i64);
    // SAFETY: the stretch exists, and so does any before it.
    let (start, end) = unsafe {
        let start = if stretch > 0 {
            own_count.offset(-1).read()
        } else {
            0
        };
        (start, own_count.read())
    };
    let (kept, count) = (p.kept.cast::<T>().offset(start), (end - start) as u32);
    let (vectors, mut done) = (expression.settings.vectors, 0);
    // Ending with the last marked element also skips a stretch that has none.
    while done < count && position < p.marks.length {
        let left = (p.marks.length - position).div_ceil(WARP_SIZE.into());
        let batch = Batch {
            positions: [position, 0, 0],
            vectors: left.min(vectors.into()) as u32,
            spacing: WARP_SIZE,
        };
        let first_word = (position / u64::from(WARP_SIZE)) as i64;
        let words = p.marks.bits.cast::<u32>().offset(first_word);
        // SAFETY: a whole number of batches make a stretch, which has all its words. The batch ends
        // with the elements. The counts are those of the bits, so each marked element has a place
        // of its own below `end`.
        unsafe {
            let words: [u32; MAX_BATCH] = core::array::from_fn(|i| match (i as u32) < vectors {
                true => words.offset(i as i64).read(),
                false => 0,
            });
            expression.run::<{ hole::READ }>(batch);
            let ports = expression.holes.ports();
            for i in 0..MAX_BATCH {
                let place = done + (words[i] & ((1 << lane) - 1)).count_ones();
                if words[i] & 1 << lane != 0 {
                    kept.offset(place.into())
                        .write(ports.get(port::RESULTS + i));
                }
                done += words[i].count_ones();
            }
        }
        position += u64::from(vectors * WARP_SIZE);
    }
}

/// Lane `i` takes the elements of bit `i` of each word, so the kept ones of a warp are neighbours.
/// The `variant` is the size of an element.
///
/// # Safety
/// The [plan's guarantee](self) holds, with vectors of one element and a power of two of them.
/// The marks are those that [`mark`] left, and there is room for as many elements as they count.
#[inline]
pub(super) unsafe fn compact(p: &Compact) {
    // SAFETY: this is the skeleton's first step, and each arm has the size that the plan gave.
    unsafe {
        let mut expression = Expression::of_kernel();
        match expression.settings.variant {
            1 => compact_as::<u8>(p, &mut expression),
            2 => compact_as::<u16>(p, &mut expression),
            4 => compact_as::<u32>(p, &mut expression),
            _ => compact_as::<u64>(p, &mut expression),
        }
    }
}
