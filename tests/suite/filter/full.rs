//! Filters with a full rectangle of taps, on each kernel.

use anyhow::{Context, Result};
use fastrand::Rng;
use ndarray::{Array1, Array2, Array3, array, s};
use warpkit::{Border, ErrorKind, FilterKernel, FilterOptions};
use warpkit_workspace::reference::correlate;

use super::{Axes, BORDERS, Check, Image, random_image, random_layouts, random_tap, wanted};
use crate::support::*;

const KERNELS: [FilterKernel; 3] = [
    FilterKernel::Shared,
    FilterKernel::General,
    FilterKernel::Texture,
];

/// Every pair of types. The last is `f64`, which not every kernel takes.
const CHECKS: [Check; 5] = [
    check::<f32, f32>,
    check::<u8, u8>,
    check::<u8, f32>,
    check::<f32, u8>,
    check::<f64, f64>,
];

fn checks_for(kernel: FilterKernel) -> &'static [Check] {
    match kernel {
        FilterKernel::Shared | FilterKernel::Texture => &CHECKS[..4],
        _ => &CHECKS,
    }
}

/// Correlates or convolves random pixels, with a random border.
fn check<T: Image, U: Image<Tap = T::Tap>>(
    [input, output]: [Layout; 2],
    axes: Axes,
    size: [usize; 2],
    kernel: FilterKernel,
    rng: &mut Rng,
) -> Result<()> {
    let shape = input.shape.clone();
    let image = random_image::<T>(input, rng)?;
    let mut out = Placed::<U>::output(device(), output)?;
    let taps = Array2::from_shape_simple_fn(size, || random_tap(size[0] * size[1], rng));
    let (border, convolves) = (pick(rng, &BORDERS), rng.bool());
    let options = axes.options().border(border).kernel(kernel);
    let anchored = if convolves {
        (
            taps.slice(s![..;-1, ..;-1]),
            size.map(|side| (side - 1) / 2),
        )
    } else {
        (taps.view(), size.map(|side| side / 2))
    };
    let pixels = image.initial();
    let wanted = |index: usize| {
        axes.around((&shape, &pixels), index, |pixel, sides, place| {
            wanted::<U>(correlate(pixel, sides, anchored, border, place), taps.len())
        })
    };
    out.write(&mut |out| match convolves {
        true => image.view()?.convolve_as_into(&taps, out, options),
        false => image.view()?.correlate_as_into(&taps, out, options),
    })
    .and_then(|got| compare(&shape, &got, &wanted))
    .with_context(|| {
        format!("{size:?} taps, convolving {convolves}, {options:?}, of {image} into {out}")
    })
}

fn in_any_layout(kernel: FilterKernel, max_taps: usize) -> Result<()> {
    let checks = checks_for(kernel).iter().cycle();
    for_each(checks.take(scaled(48, 160)), |check, rng| {
        let (layouts, axes) = random_layouts(rng);
        let size = match rng.usize(..6) {
            radius @ 1..=3 => [2 * radius + 1; 2],
            _ => [rng.usize(1..=max_taps), rng.usize(1..=max_taps)],
        };
        check(layouts, axes, size, kernel, rng)
    })
}

/// Images large enough for tiles that touch no edge, in rows that start on vectors and that do not.
fn with_inner_tiles(kernel: FilterKernel, channels: usize, sizes: &[[usize; 2]]) -> Result<()> {
    let mut cases = Vec::new();
    for &size in sizes {
        for (types, check) in checks_for(kernel).iter().enumerate() {
            // Mixed types add no path of their own to unaligned rows.
            let extras = if matches!(types, 2 | 3) { 0..1 } else { 0..2 };
            cases.extend(extras.map(|extra| (size, check, extra)));
        }
    }
    for_each(cases, |(size, check, extra), rng| {
        let [height, columns] = scaled([72, 272usize], [200, 640]);
        let shape = [
            height,
            (columns / channels).next_multiple_of(4) + extra,
            channels,
        ];
        let layouts = [extra; 2].map(|offset| Layout::row_major(&shape, offset));
        check(layouts, Axes::ChannelsLast, size, kernel, rng)
    })
}

#[test]
fn shared_kernel() -> Result<()> {
    in_any_layout(FilterKernel::Shared, 9)?;
    with_inner_tiles(
        FilterKernel::Shared,
        1,
        &[[3, 3], [5, 5], [7, 7], [9, 9], [2, 4]],
    )
}

#[test]
fn general_kernel() -> Result<()> {
    in_any_layout(FilterKernel::General, 21)?;
    with_inner_tiles(FilterKernel::General, 1, &[[3, 3], [11, 14]])
}

#[test]
fn texture_kernel() -> Result<()> {
    in_any_layout(FilterKernel::Texture, 12)?;
    with_inner_tiles(FilterKernel::Texture, 1, &[[3, 4]])
}

#[test]
fn interleaved_channels() -> Result<()> {
    with_inner_tiles(FilterKernel::Shared, 3, &[[3, 3], [5, 5]])?;
    with_inner_tiles(FilterKernel::Shared, 4, &[[3, 3], [5, 5]])
}

/// Whatever the layout and the way of loading, the sum runs through the taps in row-major order.
#[test]
fn small_taps_give_the_bits_of_a_chain_of_multiply_adds() -> Result<()> {
    let cases = [(3, 1), (3, 3), (5, 4), (7, 1), (7, 3)];
    for_each(cases, |(side, channels), rng| {
        let shape = [72, 288 / channels, channels];
        let bytes = Array3::from_shape_simple_fn(shape, || rng.u8(..));
        let taps = Array2::from_shape_simple_fn([side; 2], || random_tap::<f32>(side * side, rng));
        let chain = Array3::from_shape_fn(shape, |(y, x, channel)| {
            taps.indexed_iter().fold(0.0, |sum, ((i, j), tap)| {
                let [y, x] = [y + i, x + j].map(|index| index.wrapping_sub(side / 2));
                let pixel = bytes.get([y, x, channel]).copied().unwrap_or(0);
                tap.mul_add(pixel.into(), sum)
            })
        });
        let options = Axes::ChannelsLast.options().border(Border::Zero);
        let (image, floats) = (
            device().upload(&bytes)?,
            device().upload(&bytes.mapv(f32::from))?,
        );
        assert_eq!(floats.correlate_with(&taps, options)?.download()?, chain);
        assert_eq!(
            image.correlate_as::<f32>(&taps, options)?.download()?,
            chain
        );
        let rounded = chain.mapv(|sum| sum.round_ties_even() as u8);
        assert_eq!(image.correlate_with(&taps, options)?.download()?, rounded);
        // The same channels, as a batch of strided images.
        let planes = image.permuted_axes(&[2, 0, 1])?;
        let got = planes.correlate_with(&taps, options.channels_last(false))?;
        assert_eq!(got.download()?, rounded.permuted_axes([2, 0, 1]));
        Ok(())
    })
}

#[test]
fn sobel_keeps_its_sign_in_f32() -> Result<()> {
    let image = device().upload(&array![[255u8, 0, 0], [255, 0, 0]])?;
    let sobel = array![[-1.0, 0.0, 1.0], [-2.0, 0.0, 2.0], [-1.0, 0.0, 1.0]];
    let slopes = image.correlate_as::<f32>(&sobel, FilterOptions::new())?;
    assert_eq!(slopes.to_vec()?, [-1020.0, -1020.0, 0.0].repeat(2));
    let flipped = image.convolve_as::<f32>(&sobel, FilterOptions::new())?;
    assert_eq!(flipped.to_vec()?, [1020.0, 1020.0, 0.0].repeat(2));
    Ok(())
}

#[test]
fn taps_far_larger_than_the_image() -> Result<()> {
    for_each([[1, 1], [2, 3], [5, 4]].repeat(4), |shape, rng| {
        let layouts = [0, 0].map(|offset| Layout::row_major(&shape, offset));
        check::<f32, f32>(layouts, Axes::Planes, [19, 37], FilterKernel::Auto, rng)
    })
}

#[test]
fn borders_and_anchors_are_scipys() -> Result<()> {
    let x = device().upload_slice(&[1f32, 2.0, 3.0, 4.0, 5.0])?;
    let column = x.reshape(&[5, 1])?;
    let digits = array![1.0, 10.0, 100.0, 1_000.0, 10_000.0];
    let ends = [
        [32100., 543.],
        [32111., 55543.],
        [32112., 45543.],
        [32123., 34543.],
        [32154., 21543.],
    ];
    for kernel in KERNELS {
        let options = FilterOptions::new().kernel(kernel);
        for (border, wanted) in BORDERS.into_iter().zip(ends) {
            let across = x
                .correlate_with(&digits, options.border(border))?
                .to_vec()?;
            let down = column.correlate_with(&digits.to_shape((5, 1))?, options.border(border))?;
            assert_eq!([across[0], across[4]], wanted, "{kernel:?} {border:?}");
            assert_eq!(down.to_vec()?, across, "{kernel:?} {border:?}");
        }
        let (pair, zero) = (array![1.0, 10.0], options.border(Border::Zero));
        assert_eq!(
            x.correlate_with(&pair, zero)?.to_vec()?,
            [10.0, 21.0, 32.0, 43.0, 54.0]
        );
        assert_eq!(
            x.convolve_with(&pair, zero)?.to_vec()?,
            [12.0, 23.0, 34.0, 45.0, 50.0]
        );
    }
    Ok(())
}

#[test]
fn a_reversed_view() -> Result<()> {
    let x = device().upload_slice(&[1f32, 2.0, 3.0, 4.0])?;
    for kernel in KERNELS {
        let options = FilterOptions::new().kernel(kernel).border(Border::Zero);
        let got = x
            .slice(s![..;-1])?
            .correlate_with(&array![1.0, 0.0, 0.0], options)?;
        assert_eq!(got.to_vec()?, [0.0, 4.0, 3.0, 2.0], "{kernel:?}");
    }
    Ok(())
}

#[test]
fn bytes_round_to_even_and_saturate() -> Result<()> {
    let x = device().upload_slice(&[0u8, 1, 3, 5, 200])?;
    for (tap, wanted) in [
        (0.5, [0, 0, 2, 2, 100]),
        (0.6, [0, 1, 2, 3, 120]),
        (60.0, [0, 60, 180, 255, 255]),
        (-1.0, [0; 5]),
        (f32::INFINITY, [0, 255, 255, 255, 255]),
    ] {
        assert_eq!(x.correlate(&array![tap])?.to_vec()?, wanted, "times {tap}");
    }
    Ok(())
}

#[test]
fn more_images_than_a_grid_side_holds() -> Result<()> {
    let count = scaled(70, 70_000);
    let images = device().upload(&Array1::from_shape_fn(count, |i| i as f32))?;
    let got = images
        .reshape(&[count, 1, 1])?
        .correlate(&Array2::ones((3, 3)))?;
    compare_exactly(&[count], &values(&got)?, &|i| 9.0 * i as f64)
}

#[test]
fn an_empty_image_gives_an_empty_result() -> Result<()> {
    for (shape, kernel) in [[1, 0, 5], [1, 5, 0], [0, 5, 5]].into_iter().zip(KERNELS) {
        let options = FilterOptions::new().kernel(kernel);
        let got = device()
            .zeros::<u8>(&shape)?
            .correlate_with(&Array2::ones((3, 3)), options)?;
        assert_eq!(got.shape(), shape);
    }
    Ok(())
}

#[test]
fn bad_taps_outputs_and_kernels_are_refused() -> Result<()> {
    let image = device().zeros::<f32>(&[4, 4])?;
    let ones = |shape: &[usize]| ndarray::ArrayD::ones(shape);
    for shape in [&[][..], &[0], &[3, 0], &[1, 1, 1]] {
        assert_refused(
            image.correlate(&ones(shape)),
            ErrorKind::Shape,
            &["correlate", "taps"],
        );
    }
    let row = image.reshape(&[16])?;
    assert_refused(
        row.convolve(&ones(&[3, 3])),
        ErrorKind::Shape,
        &["convolve", "[16]"],
    );
    let options = FilterOptions::new();
    let result = image.correlate_into(&ones(&[3]), &mut device().zeros(&[4, 5])?, options);
    assert_refused(result, ErrorKind::Shape, &["[4, 5]", "[4, 4]"]);
    let result = image.correlate_with(&ones(&[10]), options.kernel(FilterKernel::Shared));
    assert_refused(result, ErrorKind::Unsupported, &["9 x 9", "General"]);
    let result = image.correlate_with(&ones(&[3]), options.channels_last(true));
    assert_refused(result, ErrorKind::Shape, &["channels_last", "[4, 4]"]);
    for kernel in [FilterKernel::Shared, FilterKernel::Texture] {
        let wide = device().zeros::<f64>(&[4])?;
        let result = wide.correlate_as::<f64>(&array![1.0], options.kernel(kernel));
        assert_refused(result, ErrorKind::Unsupported, &["correlate_as", "f64"]);
    }
    let long = device().zeros::<u8>(&[131_073])?;
    let result = long.correlate_with(&ones(&[3]), options.kernel(FilterKernel::Texture));
    assert_refused(result, ErrorKind::Unsupported, &["131072", "General"]);
    Ok(())
}
