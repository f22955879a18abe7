//! Kernels that exercise the device library. Their PTX is committed beside the tests that launch
//! them, so that each primitive's CPU twin is held against the same results as the hardware.

#![no_std]
#![allow(missing_docs, reason = "the tests say what each kernel must do")]

pub mod elementwise;
pub mod ordering;

use bytemuck::Pod;
use half::f16;
use warpkit_std::atomic::{Atomic, AtomicInteger, AtomicValue};
use warpkit_std::math::{self, Real};
use warpkit_std::{
    Bounds, GlobalAtomics, GlobalSlice, Pointer, Value, block, shared, shared_array, thread, warp,
};

/// Gives each thread `N` elements of `out`, which the kernel writes in no other way.
fn report<T: Pod, const N: usize>(out: GlobalSlice<T>, values: [T; N]) {
    for (column, value) in values.into_iter().enumerate() {
        // SAFETY: no two threads have the same index, whatever the launch.
        unsafe { out.write(thread::index() * N + column, value) };
    }
}

fn require_one_block() {
    assert!(thread::grid_dim() == thread::Dim3 { x: 1, y: 1, z: 1 });
}

fn coordinates(out: GlobalSlice<u32>) {
    use thread::*;
    let wide = |Dim3 { x, y, z }| [x as u32, y as u32, z as u32];
    let values = [
        [thread_idx_x(), thread_idx_y(), thread_idx_z()],
        [block_idx_x(), block_idx_y(), block_idx_z()],
        [block_dim_x(), block_dim_y(), block_dim_z()],
        [grid_dim_x(), grid_dim_y(), grid_dim_z()],
        [warp::lane_id(), block::thread_rank(), block::num_threads()],
        index_3d().map(|index| index as u32),
        wide(thread_idx()),
        wide(block_idx()),
        wide(block_dim()),
        wide(grid_dim()),
        wide(global_idx()),
        wide(global_dim()),
    ];
    report::<_, 36>(out, bytemuck::cast(values));
}

fn echo(a: u8, b: f64, c: i16, d: [f32; 3], e: Value<[u16; 2]>, f: f16, out: GlobalSlice<f64>) {
    let f = f.to_bits().into();
    report(
        out,
        [
            a.into(),
            b,
            c.into(),
            d[0].into(),
            d[2].into(),
            e.0[1].into(),
            f,
        ],
    );
}

/// Two arrays of one type and size, which must not be the same array.
fn swap_halves(x: &mut u32) {
    let halves = [shared_array![u32; 32], shared_array![u32; 32]];
    let (half, lane) = (
        thread::thread_idx_x() as usize / 32,
        warp::lane_id() as usize,
    );
    // SAFETY: each thread writes its own element, and reads after the barrier.
    unsafe {
        halves[half].write(lane, *x);
        thread::sync_threads();
        *x = halves[1 - half].read(lane);
    }
}

fn reverse_dynamic(x: GlobalSlice<f64>) {
    require_one_block();
    let tile = shared::dynamic_slice::<f64>();
    let own = || (block::thread_rank() as usize..tile.len()).step_by(block::num_threads() as usize);
    // SAFETY: each thread writes its own elements, and reads those of others after the barrier.
    unsafe {
        own().for_each(|index| tile.write(index, x.read(index)));
        thread::sync_threads();
        own().for_each(|index| x.write(index, tile.read(tile.len() - 1 - index)));
    }
}

/// Reverses each `N` elements of `x`, with vector accesses to global and shared memory.
fn reverse_vectors<T: Pod, const N: usize>(x: GlobalSlice<T>) {
    let lane = warp::lane_id();
    require_one_block();
    assert!(block::num_threads() == 32 && x.len() == 32 * N && x.as_ptr().is_aligned_to(16));
    let tile = shared_array![[T; N]; 32].as_ptr();
    let own = x.as_ptr().offset(i64::from(lane) * N as i64);
    // SAFETY: the assertions leave one warp and an aligned array, and lanes read each other's
    // elements only after the barrier.
    unsafe {
        tile.offset(lane).cast().write_array(own.read_array::<N>());
        warp::sync_warp();
        let mut values: [T; N] = tile.offset(31 - lane).cast().read_array();
        values.reverse();
        own.write_array(values);
    }
}

warpkit_std::constant! {
    static HALVINGS: [f64; 4] = [1.0, 0.5, 0.25, 0.125];
    static PRIMES: [u8; 5] = [2, 3, 5, 7, 11];
}

fn look_up(index: &u32, out: &mut f64) {
    let index = *index as usize;
    *out = HALVINGS.read(index % HALVINGS.len()) * f64::from(PRIMES.read(index % PRIMES.len()));
}

/// A byte that a few lanes share, and that differs from other lanes' in any one bit.
pub fn match_byte(thread: u32) -> u32 {
    (0xa5 ^ 1 << (thread % 9)) & 0xff
}

fn exchange(out: GlobalSlice<u32>) {
    let own = block::thread_rank();
    let [low, _, high] = warp::warp_shuffle_xor([own as u16, 0, 1000 + own as u16], 16);
    let [_, _, _, _, wide] = warp::warp_shuffle_xor([f64::from(own); 5], 1);
    let values = [
        warp::warp_shuffle_xor(own, 5),
        warp::warp_shuffle_down(own, 3),
        warp::warp_shuffle_up(own, 3),
        warp::warp_shuffle_idx(own, 7 * own),
        low.into(),
        high.into(),
        wide as u32,
        warp::warp_vote_ballot(own.is_multiple_of(3)),
        warp::warp_vote_any(own == 40).into(),
        warp::warp_vote_all(own != 40).into(),
        warp::warp_match_byte(own << 8 | match_byte(own)),
    ];
    report(out, values);
}

/// Composes the maps `x -> a x + b`, which is associative and shows any change of order.
pub fn compose([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

fn reduce(out: GlobalSlice<u32>) {
    let rank = block::thread_rank();
    let own = [2 * rank + 3, rank];
    let (of_warp, of_block) = (
        warp::warp_reduce(own, compose),
        block::block_reduce(own, compose),
    );
    report(
        out,
        [
            of_warp[1],
            of_block[1],
            block::block_reduce([rank, 1], compose)[1],
        ],
    );
}

fn scan(out: GlobalSlice<u32>) {
    let rank = block::thread_rank();
    let own = [2 * rank + 3, rank];
    // No identity of `compose`, so it would show if it were combined.
    let first = [5, 77];
    let scans = [
        warp::warp_scan(own, first, compose),
        block::block_scan(own, first, compose),
        block::block_scan([rank, 1], first, compose),
    ];
    let values = scans.map(|scan| [scan.exclusive[1], scan.inclusive[1], scan.total[1]]);
    report::<_, 9>(out, bytemuck::cast(values));
}

fn scan_floats(x: &[f32], out: GlobalSlice<f32>) {
    let scan = block::block_scan(x[thread::index()], 0.0, |a, b| a + b);
    report(out, [scan.exclusive, scan.inclusive, scan.total]);
}

/// Every thread works on the 8 integers at `words`, which the test has given their first values.
///
/// # Safety
/// They are allocated, and meanwhile used only atomically.
unsafe fn update<P: Pointer<Element: AtomicInteger>>(words: impl Fn(u32) -> P) {
    // SAFETY: the caller guarantees that the words are allocated and used only atomically.
    let at = |index| unsafe { Atomic::from_ptr(words(index)) };
    let number =
        |value: i64| bytemuck::pod_read_unaligned(&value.to_le_bytes()[..size_of::<P::Element>()]);
    let rank = i64::from(block::thread_rank());
    at(0).fetch_add(number(-rank));
    at(1).fetch_min(number(rank - 10));
    at(2).fetch_max(number(rank - 10));
    at(3).fetch_and(number(!(1 << (rank % 8))));
    at(4).fetch_or(number(1 << (rank % 8)));
    at(5).fetch_xor(number(rank * rank));
    // One thread finds the first value, and one wins the exchange.
    at(0).fetch_add(at(6).swap(number(0)));
    if at(7).compare_exchange(number(7), number(-1)).is_ok() {
        at(0).fetch_add(number(1000));
    }
}

fn integer_atomics<T: AtomicInteger>(in_shared: u32, words: GlobalSlice<u32>) {
    require_one_block();
    assert!(words.len() * 4 == 8 * size_of::<T>() && words.as_ptr().is_aligned_to(8));
    let (global, shared) = (words.as_ptr().cast::<T>(), shared_array![T; 8].as_ptr());
    let rank = block::thread_rank();
    // SAFETY: the assertions leave one block and an aligned array, and barriers surround the atomics.
    unsafe {
        if in_shared == 0 {
            return update(|index| global.offset(index.into()));
        }
        if rank < 8 {
            Atomic::from_ptr(shared.offset(rank)).store(global.offset(rank.into()).read());
        }
        thread::sync_threads();
        update(|index| shared.offset(index));
        thread::sync_threads();
        if rank < 8 {
            global
                .offset(rank.into())
                .write(Atomic::from_ptr(shared.offset(rank)).load());
        }
    }
}

fn accumulate<T: AtomicValue>(x: &T, total: GlobalAtomics<T>) {
    total.at(0).fetch_add(*x);
}

fn functions<T: Real>(x: &T, root: &mut T, exponential: &mut T, logarithm: &mut T) {
    (*root, *exponential, *logarithm) = (math::sqrt(*x), math::exp(*x), math::log(*x));
}

fn print(x: &f32) {
    let index = thread::index_1d();
    warpkit_std::println!(
        "{{{}}} has {} and {}, 100% of {}",
        index,
        *x,
        -(index as i8),
        0.25f64
    );
}

fn gather(table: &[f32], index: &u32, out: &mut f32) {
    *out = table[*index as usize];
}

/// The line of the access in `gather`.
pub const GATHER_LINE: u32 = line!() - 4;

warpkit_std::kernel! {
    pub static NOTHING: fn() = || (), Bounds::threads(128);
    pub static SAXPY: fn(f32, &f32, &mut f32) = |a, x, y| *y = math::mul_add(a, *x, *y);
    pub static GATHER: fn(&[f32], &u32, &mut f32) = gather;
    pub static COORDINATES: fn(GlobalSlice<u32>) = coordinates;
    pub static ECHO: fn(u8, f64, i16, [f32; 3], Value<[u16; 2]>, f16, GlobalSlice<f64>) = echo;
    pub static SWAP_HALVES: fn(&mut u32) = swap_halves;
    pub static REVERSE_DYNAMIC: fn(GlobalSlice<f64>) = reverse_dynamic, Bounds::threads(256).shared_bytes(800);
    pub static REVERSE_U8_1: fn(GlobalSlice<u8>) = reverse_vectors::<u8, 1>;
    pub static REVERSE_U8_2: fn(GlobalSlice<u8>) = reverse_vectors::<u8, 2>;
    pub static REVERSE_U8_8: fn(GlobalSlice<u8>) = reverse_vectors::<u8, 8>;
    pub static REVERSE_U8_48: fn(GlobalSlice<u8>) = reverse_vectors::<u8, 48>;
    pub static REVERSE_F64_4: fn(GlobalSlice<f64>) = reverse_vectors::<f64, 4>;
    pub static LOOK_UP: fn(&u32, &mut f64) = look_up;
    pub static EXCHANGE: fn(GlobalSlice<u32>) = exchange;
    pub static REDUCE: fn(GlobalSlice<u32>) = reduce;
    pub static SCAN: fn(GlobalSlice<u32>) = scan;
    pub static SCAN_FLOATS: fn(&[f32], GlobalSlice<f32>) = scan_floats;
    pub static ATOMICS_U32: fn(u32, GlobalSlice<u32>) = integer_atomics::<u32>;
    pub static ATOMICS_I32: fn(u32, GlobalSlice<u32>) = integer_atomics::<i32>;
    pub static ATOMICS_U64: fn(u32, GlobalSlice<u32>) = integer_atomics::<u64>;
    pub static ATOMICS_I64: fn(u32, GlobalSlice<u32>) = integer_atomics::<i64>;
    pub static ACCUMULATE_F32: fn(&f32, GlobalAtomics<f32>) = accumulate;
    pub static ACCUMULATE_F64: fn(&f64, GlobalAtomics<f64>) = accumulate;
    pub static FUNCTIONS_F32: fn(&f32, &mut f32, &mut f32, &mut f32) = functions;
    pub static FUNCTIONS_F64: fn(&f64, &mut f64, &mut f64, &mut f64) = functions;
    pub static PRINT: fn(&f32) = print;
}
