//! Each check of the checked simulator, on a kernel that runs with and without its mistake.
//!
//! A comment that starts with `@` labels the line that the error must name.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "the blocks are wrong on purpose"
)]

use warpkit::{Device, ErrorKind, LaunchConfig, Ptx};
use warpkit_std::atomic::{Atomic, AtomicSlice};
use warpkit_std::{GlobalSlice, shared, shared_array, thread, warp};

use crate::support::assert_refused;

fn line_of(label: &str) -> String {
    let is_labelled = |line: &str| line.ends_with(&format!("// @{label}"));
    let index = include_str!("planted_bugs.rs")
        .lines()
        .position(is_labelled)
        .expect("a label");
    format!("planted_bugs.rs:{}:", index + 1)
}

/// Defines a test that runs the body, on `$x` of 128 zeros, with `$bug` true and then false.
macro_rules! planted {
    ($name:ident, $blocks:literal x $threads:literal, $words:expr, |$bug:ident, $x:ident| $body:block) => {
        #[test]
        fn $name() -> anyhow::Result<()> {
            #[allow(unused_unsafe)]
            fn body(planted: u32, $x: GlobalSlice<u32>) {
                let $bug = planted == 1;
                unsafe { $body }
            }
            warpkit_std::kernel!(
                static PLANTED: fn(u32, GlobalSlice<u32>) = body;
            );

            let device = Device::cpu_checked();
            let config = LaunchConfig::new([$blocks], [$threads]).shared_bytes(256);
            let run = |planted| {
                let kernels = device.load_kernels(Ptx::NONE)?;
                kernels.launch(&PLANTED, config, (planted, &mut device.zeros(&[128])?))
            };
            let words =
                $words.map(|word: &str| word.strip_prefix('@').map_or(word.to_owned(), line_of));
            let words: Vec<_> = words
                .iter()
                .map(String::as_str)
                .chain(["`PLANTED`"])
                .collect();
            assert_refused(run(1), ErrorKind::Kernel, &words);
            Ok(run(0)?)
        }
    };
}

fn own() -> usize {
    thread::thread_idx_x() as usize
}

fn sync_unless(bug: bool) {
    if !bug {
        thread::sync_threads();
    }
}

// The simulator runs threads in order, so this one gives the right answer even with its bug.
planted! {
    a_read_after_a_write, 1 x 64,
    ["data race", "shared", "thread (1, 0, 0)", "thread (0, 0, 0)", "@lucky write", "@lucky read"],
    |bug, x| {
        let tile = shared_array![u32; 64];
        tile.write(own(), 1); // @lucky write
        sync_unless(bug);
        x.write(own(), tile.read(own().saturating_sub(1))); // @lucky read
    }
}

planted! {
    a_read_that_comes_too_early, 1 x 64,
    ["data race", "@late write", "@early read"],
    |bug, x| {
        let tile = shared_array![u32; 64];
        tile.write(own(), 1); // @late write
        sync_unless(bug);
        x.write(own(), tile.read(63 - own())); // @early read
    }
}

planted! {
    a_tile_reused_without_a_second_barrier, 1 x 64,
    ["data race", "@refill", "@use"],
    |bug, x| {
        let tile = shared_array![u32; 64];
        for step in 0..2 {
            tile.write(own(), step); // @refill
            thread::sync_threads();
            x.write(own(), tile.read(63 - own())); // @use
            sync_unless(bug);
        }
    }
}

planted! {
    a_write_after_many_reads_of_which_the_last_is_its_own, 1 x 64,
    ["data race", "@broadcast"],
    |bug, x| {
        x.write(1 + own(), x.read(0)); // @broadcast
        sync_unless(bug);
        if own() == 63 {
            x.write(0, 1);
        }
    }
}

planted! {
    lanes_that_trust_lockstep, 1 x 32,
    ["data race", "@lockstep"],
    |bug, x| {
        x.write(own(), 1);
        if bug {
            warp::warp_shuffle_xor(0u32, 1);
        } else {
            warp::sync_warp();
        }
        x.write(32 + own(), x.read(own() ^ 1)); // @lockstep
    }
}

planted! {
    a_warp_barrier_between_warps, 1 x 64,
    ["data race", "@other warp"],
    |bug, x| {
        x.write(own(), 1);
        warp::sync_warp();
        sync_unless(bug);
        x.write(64 + own(), x.read(own() ^ 32)); // @other warp
    }
}

planted! {
    a_barrier_between_blocks, 2 x 1,
    ["data race", "global", "block (1, 0, 0)", "block (0, 0, 0)", "@other block"],
    |bug, x| {
        let block = thread::block_idx_x() as usize;
        x.write(block, 1);
        thread::sync_threads();
        x.write(2 + block, x.read(if bug { 0 } else { block })); // @other block
    }
}

planted! {
    a_race_between_distant_blocks_of_a_large_grid, 3000 x 32,
    ["data race", "block (2999, 0, 0)", "@distant"],
    |bug, x| {
        x.read(if bug { 0 } else { 1 }); // @distant
        if thread::index_1d() == 2999 * 32 {
            x.write(0, 1);
        }
    }
}

planted! {
    a_byte_inside_a_neighbours_word, 1 x 2,
    ["data race", "offset 3", "@byte"],
    |bug, x| {
        if own() == 0 {
            x.write(0, 1);
        } else {
            x.as_ptr().cast::<u8>().offset(if bug { 3 } else { 4 }).write(1); // @byte
        }
    }
}

planted! {
    a_counter_without_atomics, 4 x 32,
    ["data race", "@counter"],
    |bug, x| {
        if bug {
            x.write(0, x.read(0) + 1); // @counter
        } else {
            Atomic::from_ptr(x.as_ptr()).fetch_add(1);
        }
    }
}

planted! {
    a_plain_read_among_atomics, 1 x 64,
    ["data race", "atomically", "@total"],
    |bug, x| {
        AtomicSlice::new(x).at(0).fetch_add(1);
        sync_unless(bug);
        if own() == 63 {
            x.write(1, x.read(0)); // @total
        }
    }
}

planted! {
    a_missing_bounds_check, 2 x 100,
    ["out of bounds", "thread (28, 0, 0) of block (1, 0, 0)", "512-byte", "@past"],
    |bug, x| {
        let index = thread::index_1d();
        if bug || index < 128 {
            x.as_ptr().offset(index as i64).write(1); // @past
        }
    }
}

planted! {
    an_index_before_the_start, 1 x 8,
    ["out of bounds", "offset -4", "@before"],
    |bug, x| {
        x.as_ptr().offset(own() as i64 - i64::from(bug)).read(); // @before
    }
}

planted! {
    too_little_dynamic_shared_memory, 1 x 64,
    ["out of bounds", "shared", "256", "@dynamic"],
    |bug, _x| {
        shared::dynamic::<u32>().offset(own() as u32 + u32::from(bug)).write(1); // @dynamic
    }
}

planted! {
    a_checked_index_out_of_bounds, 1 x 1,
    ["panic", "the index is 128", "@index"],
    |bug, x| {
        x.write(127 + usize::from(bug), 1); // @index
    }
}

planted! {
    a_misaligned_vector, 1 x 1,
    ["misaligned", "multiple of 16", "@vector"],
    |bug, x| {
        x.as_ptr().offset(if bug { 2 } else { 4 }).read_array::<4>(); // @vector
    }
}

planted! {
    a_misaligned_shared_word, 1 x 1,
    ["misaligned", "@word"],
    |bug, _x| {
        shared::dynamic::<u8>().offset(if bug { 1 } else { 4 }).cast::<u32>().write(1); // @word
    }
}

planted! {
    shared_memory_that_only_an_earlier_block_wrote, 2 x 32,
    ["uninitialized read", "block (1, 0, 0)", "@stale"],
    |bug, x| {
        let tile = shared_array![u32; 32];
        if !bug || thread::block_idx_x() == 0 {
            tile.write(own(), 1);
        }
        x.write(thread::index_1d() as usize, tile.read(own())); // @stale
    }
}

planted! {
    bins_that_were_not_cleared, 1 x 32,
    ["uninitialized read", "@bins"],
    |bug, _x| {
        let bins = warpkit_std::shared_atomics![u32; 32];
        if !bug {
            bins.at(own()).store(0);
        }
        thread::sync_threads();
        bins.at(own() / 2).fetch_add(1); // @bins
    }
}

planted! {
    a_skipped_barrier_is_blamed_before_the_race_that_it_causes, 1 x 64,
    ["divergent barrier", "thread (50, 0, 0) of block (0, 0, 0) has returned", "@lonely"],
    |bug, x| {
        x.write(own(), 1);
        if !bug || own() < 50 {
            thread::sync_threads(); // @lonely
        }
        x.read(63 - own());
    }
}

planted! {
    a_barrier_in_each_branch, 1 x 64,
    ["divergent barrier", "@then", "@else"],
    |bug, x| {
        if bug && own() < 32 {
            thread::sync_threads(); // @then
        } else {
            x.write(own(), 1);
            thread::sync_threads(); // @else
        }
    }
}

planted! {
    a_shuffle_by_half_a_warp, 1 x 32,
    ["divergent barrier", "whole warp", "@half"],
    |bug, _x| {
        if !bug || own() < 16 {
            warp::warp_shuffle_down(1u32, 1); // @half
        }
        thread::sync_threads();
    }
}

planted! {
    a_flag_that_nobody_sets, 1 x 2,
    ["deadlock", "thread (0, 0, 0)", "@spin"],
    |bug, x| {
        let flag = AtomicSlice::new(x).at(0);
        if own() == 0 {
            while flag.load() == 0 {} // @spin
        } else if !bug {
            flag.store(1);
        }
    }
}
