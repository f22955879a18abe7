//! Matrix products. Each check here runs once for every rung of the ladder, in all its formats.

mod api;
mod emulated;
mod gathered;
mod gram;
mod linear;
mod problem;
mod sixteen_bit;
mod small;
mod tiles;

use std::thread;

use anyhow::{Result, ensure};
use fastrand::Rng;
use warpkit::{Device, MatmulKernel};
use warpkit_workspace::number::{normal, two_to};

use crate::support::*;
use gram::gram_products;
use linear::linear_layers;
pub use problem::{Data, Draw, Format, Problem};

/// A module of tests for each rung, so that one rung can be run by name.
macro_rules! rungs {
    ($($module:ident: $kernel:ident),+; $checks:tt) => { $(rungs!(@rung $module $kernel $checks);)+ };
    (@rung $module:ident $kernel:ident [$($check:ident),+]) => {
        mod $module {
            $(#[test]
            fn $check() -> anyhow::Result<()> {
                super::$check(warpkit::MatmulKernel::$kernel)
            })+
        }
    };
}

rungs!(
    auto: Auto, naive: Naive, tiled: Tiled, register_blocked: RegisterBlocked,
    dot: Dot, mma_sync: MmaSync, wgmma: Wgmma;
    [ragged_tiles, layouts_scales_and_batches, transposed_operands, many_tiles, long_sums,
     skinny_shapes, degenerate_sides, special_values, linear_layers, gram_products]
);

/// The device under test, or the simulator where the card lacks this rung.
fn device_for(kernel: MatmulKernel) -> Device {
    let (major, _) = device().info().compute_capability();
    match kernel {
        MatmulKernel::Wgmma if major != 9 => Device::cpu(),
        MatmulKernel::MmaSync if major < 8 => Device::cpu(),
        _ => device().clone(),
    }
}

/// Checks `count(simulator, gpu)` problems in every format of `kernel`. `make` gets a running
/// number, so that few problems a format still cover its choices between them.
fn in_every_format<'a>(
    kernel: MatmulKernel,
    (simulator, gpu): (usize, usize),
    make: &(dyn Fn(Format, usize, bool, &mut Rng) -> Problem<'a> + Sync),
) -> Result<()> {
    let device = device_for(kernel);
    let on_gpu = has_gpu_sizes(&device);
    let count = if on_gpu { gpu } else { simulator };
    let check_format = |index: usize, format| {
        for_each(index * count..(index + 1) * count, |number, rng| {
            // Each format gets other inputs from the same seed.
            rng.seed(rng.get_seed().wrapping_add(index as u64));
            make(format, number, on_gpu, rng).check(&device, rng)
        })
    };
    if !on_gpu {
        return (Format::all_for(kernel).iter().enumerate())
            .try_for_each(|(index, &format)| check_format(index, format));
    }
    // The host's share of a large case would leave a GPU idle, so formats run side by side.
    let failures: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (Format::all_for(kernel).iter().enumerate())
            .map(|(index, &format)| scope.spawn(move || check_format(index, format)))
            .collect();
        let results = threads
            .into_iter()
            .map(|thread| thread.join().expect("no case panics"));
        results
            .filter_map(|result| Some(result.err()?.to_string()))
            .collect()
    });
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn ragged_tiles(kernel: MatmulKernel) -> Result<()> {
    const SIDES: [usize; 13] = [1, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257];
    const DEPTHS: [usize; 13] = [1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65];
    // 169 problems in a row hold every pair of sides.
    in_every_format(kernel, (7, 169), &|format, number, _, _| {
        let (i, j) = (number % 13, number / 13);
        let sides = [
            SIDES[i],
            SIDES[(5 * i + j) % 13],
            DEPTHS[(3 * i + 2 * j + 4) % 13],
        ];
        Problem::dense(kernel, format, sides)
    })
}

fn layouts_scales_and_batches(kernel: MatmulKernel) -> Result<()> {
    in_every_format(kernel, (8, 50), &|format, _, on_gpu, rng| {
        let batch = pick(rng, &[&[][..], &[], &[], &[3], &[2, 2], &[2, 1, 3]]).to_vec();
        let longest = if on_gpu { 600 } else { 150 } / (1 + batch.len());
        let [m, n, k] = [(); 3].map(|()| {
            let side = log_uniform(rng, longest).max(log_uniform(rng, longest));
            if rng.bool() {
                side.next_multiple_of(8)
            } else {
                side
            }
        });
        let mut batches = [batch.clone(), batch.clone()];
        for axis in 0..batch.len() {
            if let Some(operand) = batches.get_mut(rng.usize(..4)) {
                operand[axis] = 1;
            }
        }
        let shorter = &mut batches[rng.usize(..2)];
        *shorter = shorter
            .iter()
            .copied()
            .skip_while(|&side| side == 1)
            .collect();
        Problem {
            data: pick(rng, &[Data::Integers, Data::Normal]),
            layouts: [
                Layout::random_input(rng, &[&batches[0][..], &[m, k]].concat()),
                Layout::random_input(rng, &[&batches[1][..], &[k, n]].concat()),
                Layout::random(rng, &[&batch[..], &[m, n]].concat()),
            ],
            alpha: pick(rng, &[1.0, 1.0, -0.5, 3.0]),
            beta: pick(rng, &[0.0, 0.0, 1.0, -2.0]),
            ..Problem::dense(kernel, format, [m, n, k])
        }
    })
}

/// Stores the operands whose bits are set in `which` as their transposes.
pub fn transposing(mut problem: Problem<'_>, which: usize) -> Problem<'_> {
    for (operand, layout) in problem.layouts.iter_mut().enumerate() {
        if which >> operand & 1 == 1 {
            *layout = Layout::transposed(&layout.shape);
        }
    }
    problem
}

fn transposed_operands(kernel: MatmulKernel) -> Result<()> {
    in_every_format(kernel, (3, 8), &|format, number, on_gpu, _| {
        let sides = if on_gpu {
            [648, 520, 328]
        } else {
            [136, 72, 72]
        };
        transposing(Problem::dense(kernel, format, sides), number % 8)
    })
}

/// More tiles than the device runs at once, so that a persistent block takes several.
fn many_tiles(kernel: MatmulKernel) -> Result<()> {
    let is_simple = matches!(
        kernel,
        MatmulKernel::Naive | MatmulKernel::Tiled | MatmulKernel::Dot
    );
    in_every_format(kernel, (1, 3), &|format, number, on_gpu, _| {
        let sides = match (on_gpu, is_simple) {
            (true, false) => [
                [2_944, 3_328, 328],
                [3_071, 3_073, 199],
                [2_048, 2_056, 520],
            ],
            (true, true) => [[1_031, 1_001, 70]; 3],
            (false, false) => [[392, 520, 72], [511, 513, 9], [640, 264, 40]],
            (false, true) => [[131, 101, 40]; 3],
        };
        let problem = Problem::dense(kernel, format, sides[number % 3]);
        match number % 3 {
            2 => transposing(
                Problem {
                    beta: 1.0,
                    ..problem
                },
                1 + number / 3 % 3,
            ),
            _ => problem,
        }
    })
}

/// Few tiles and a long k, which is split.
fn long_sums(kernel: MatmulKernel) -> Result<()> {
    in_every_format(kernel, (1, 4), &|format, number, on_gpu, rng| {
        let shapes = if on_gpu {
            [
                [64, 64, 16_384],
                [5, 3, 100_003],
                [130, 72, 9_000],
                [300, 264, 4_104],
            ]
        } else {
            [
                [16, 16, 2_048],
                [5, 3, 3_001],
                [33, 8, 1_100],
                [8, 40, 1_544],
            ]
        };
        let problem = Problem::dense(kernel, format, shapes[number % 4]);
        let (alpha, beta) = pick(rng, &[(1.0, 0.0), (0.5, -2.0)]);
        transposing(
            Problem {
                alpha,
                beta,
                ..problem
            },
            pick(rng, &[0, 0, 1, 2]),
        )
    })
}

fn skinny_shapes(kernel: MatmulKernel) -> Result<()> {
    in_every_format(kernel, (2, 8), &|format, number, on_gpu, _| {
        let (long, wide) = if on_gpu { (20_001, 1_024) } else { (601, 200) };
        let shapes = [
            [long, 50, 50],
            [20, long, 24],
            [wide, 1, wide],
            [50, long, 50],
            [1, wide, wide + 1],
            [long, 8, 16],
            [wide, wide, 1],
            [1, 1, long],
        ];
        Problem::dense(kernel, format, shapes[number % 8])
    })
}

/// f32 has tiles of its own for a narrow C, when k is too long to hold on chip.
#[test]
fn narrow_tiles() -> Result<()> {
    let long = scaled(500, 33_001);
    let shapes = [
        [long, 29, 130],
        [29, long, 130],
        [long, 32, 136],
        [32, long, 136],
    ];
    for_each(
        shapes.into_iter().zip([0, 0, 1, 2]),
        |(sides, which), rng| {
            let problem = Problem::dense(MatmulKernel::RegisterBlocked, Format::F32, sides);
            transposing(problem, which).check(device(), rng)
        },
    )
}

/// With k = 0 the result is beta C, whatever the memory held before.
fn degenerate_sides(kernel: MatmulKernel) -> Result<()> {
    in_every_format(kernel, (6, 6), &|format, number, _, _| {
        let (sides, beta) = [
            ([2, 3, 0], 0.0),
            ([2, 3, 0], 1.0),
            ([2, 3, 0], -2.0),
            ([0, 3, 4], 0.0),
            ([3, 0, 4], 1.0),
            ([33, 35, 17], 0.0),
        ][number % 6];
        Problem {
            beta,
            ..Problem::dense(kernel, format, sides)
        }
    })
}

/// An infinity or a NaN reaches its own row or column, and the padding of a tile makes none.
fn special_values(kernel: MatmulKernel) -> Result<()> {
    let draw = |line, step, rng: &mut Rng| match (line % 16, step) {
        (1, 0) | (2, 36) | (4, 5) => f64::INFINITY,
        (3, 20) | (4, 9) => -f64::INFINITY,
        (5, 36) => f64::NAN,
        (6, _) => 0.0,
        // Short values, whose low parts are zero when split.
        (7, _) => two_to(rng.i32(-2..2)),
        _ => normal(rng),
    };
    in_every_format(kernel, (1, 2), &|format, number, _, _| Problem {
        data: Data::Given([&draw, &draw]),
        ..Problem::dense(kernel, format, [[40, 24, 40], [35, 19, 37]][number % 2])
    })
}
