//! The products that the cost model is fitted to. They are drawn apart from the sweeps, which therefore
//! test the fit.

use fastrand::Rng;

/// The base-2 logarithms of the least and the greatest M, N and K.
type Ranges = [[f64; 2]; 3];
const ANY: Ranges = [[4.0, 14.0], [6.0, 14.0], [7.0, 14.0]];
const SMALL: Ranges = [[6.0, 11.0], [6.0, 11.0], [6.0, 11.0]];
const LARGE: Ranges = [[9.0, 13.0], [9.0, 13.0], [9.0, 13.0]];
const MEDIUM: Ranges = [[8.5, 11.5], [8.5, 11.5], [8.5, 11.5]];
const FEW_TILES: Ranges = [[6.0, 9.0], [8.0, 12.5], [10.0, 12.5]];
const WIDE: Ranges = [[10.0, 14.0], [10.0, 13.0], [8.0, 12.0]];
const SHORT_K: Ranges = [[10.0, 20.0], [4.0, 11.0], [3.0, 6.0]];
const LONG_K: Ranges = [[5.0, 9.0], [5.0, 9.0], [13.0, 20.0]];

/// An operation and a type, what every side is a multiple of, the ranges of the sides, the number of
/// shapes, and the most multiply-adds in one.
type Kind = (&'static str, &'static str, u64, Ranges, usize, f64);

pub fn for_this_card() -> Vec<String> {
    draw(&[
        ("matmul", "bf16", 8, ANY, 36, 2e11),
        ("matmul", "bf16", 1, LARGE, 5, 1e11),
        ("linear-gelu", "bf16", 8, WIDE, 8, 1e11),
        ("matmul", "bf16", 8, SMALL, 12, 2e11),
        ("matmul", "bf16", 8, LARGE, 30, 2e11),
        ("matmul", "bf16", 8, LONG_K, 4, 4e10),
        ("matmul", "bf16", 8, FEW_TILES, 16, 4e10),
        ("matmul", "tf32", 1, ANY, 14, 1e11),
        ("matmul", "tf32", 1, SMALL, 5, 1e11),
        ("matmul-wgmma", "emulated", 1, ANY, 12, 6e10),
        ("matmul-wgmma", "emulated", 1, SMALL, 5, 6e10),
        ("matmul", "f32", 1, ANY, 24, 3e10),
        ("matmul", "f32", 1, SMALL, 12, 3e10),
        ("matmul", "f32", 1, MEDIUM, 16, 5e10),
        ("matmul", "f32", 1, LARGE, 16, 5e10),
        ("matmul", "f32", 1, SHORT_K, 10, 5e9),
        ("matmul", "f32", 1, LONG_K, 5, 1e10),
        ("matmul", "f64", 1, ANY, 14, 2e10),
        ("matmul", "f64", 1, SMALL, 6, 2e10),
        ("matmul-mma-sync", "bf16", 8, ANY, 8, 6e10),
        ("matmul-mma-sync", "tf32", 1, ANY, 6, 3e10),
        ("matmul-mma-sync", "emulated", 1, ANY, 5, 2e10),
        ("matmul-register-blocked", "bf16", 8, ANY, 4, 5e9),
        ("matmul-register-blocked", "f64", 1, ANY, 4, 5e9),
    ])
}

pub fn for_ampere() -> Vec<String> {
    draw(&[("matmul-mma-sync", "f64", 1, ANY, 5, 1e10)])
}

fn draw(kinds: &[Kind]) -> Vec<String> {
    let mut rng = Rng::with_seed(1);
    let mut cases = Vec::new();
    for &(operation, element, least_multiple, ranges, count, most) in kinds {
        let draws = std::iter::repeat_with(|| {
            let multiples = [
                [64; 3],
                [8; 3],
                [64, 8, least_multiple],
                [least_multiple; 3],
            ][rng.usize(..4)];
            let sides = ranges.map(|[least, most]| {
                // The larger of two draws, since large products are where the time goes.
                let side = (least + (most - least) * rng.f64().max(rng.f64())).exp2();
                (side as u64).next_multiple_of(multiples[rng.usize(..3)])
            });
            let layout = if operation == "matmul" {
                ["", "", "", "-nt", "-tn"][rng.usize(..5)]
            } else {
                ""
            };
            (layout, sides)
        });
        let fitting = draws.filter(|(_, sides)| sides.iter().product::<u64>() as f64 <= most);
        let name = |(layout, [m, n, k]): (&str, [u64; 3])| {
            format!("{operation}{layout}/{element}/{m}x{n}x{k}")
        };
        cases.extend(fitting.take(count).map(name));
    }
    cases
}
