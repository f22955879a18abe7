//! The 2-D filter: within a rounding of f32 for each tap, of the sum of its terms' magnitudes.

use anyhow::{Context, Result};
use fastrand::Rng;
use ndarray::{Array1, Array2, array, s};
use warpkit::{Border, DType, ErrorKind, FilterKernel, FilterOptions, Pixel};
use warpkit_workspace::number::{Number, normal};
use warpkit_workspace::reference::{correlate, filtered};

use crate::support::*;

const BORDERS: [Border; 5] = [
    Border::Zero,
    Border::Replicate,
    Border::Reflect,
    Border::Mirror,
    Border::Wrap,
];
const KERNELS: [FilterKernel; 3] = [
    FilterKernel::Shared,
    FilterKernel::General,
    FilterKernel::Texture,
];

/// Correlates or convolves random pixels, a few of them not finite, with a random border.
fn check<T: Pixel + Number>(
    [input, output]: [Layout; 2],
    size: [usize; 2],
    kernel: FilterKernel,
    rng: &mut Rng,
) -> Result<()> {
    let shape = input.shape.clone();
    let &sides @ [height, width] = shape.last_chunk().context("two axes")?;
    let image = Placed::<T>::input(device(), input, &mut |_| match rng.u16(..5_000) {
        _ if T::DTYPE == DType::U8 => rng.u8(..).into(),
        0 => f64::INFINITY,
        1 => f64::NAN,
        _ => normal(rng),
    })?;
    let mut out = Placed::<T>::output(device(), output)?;
    let taps = Array2::from_shape_simple_fn(size, || {
        (1.0 + normal(rng)) as f32 / (size[0] * size[1]) as f32
    });
    let (border, convolves) = (pick(rng, &BORDERS), rng.bool());
    let options = FilterOptions::new().border(border).kernel(kernel);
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
        let pixel = |y, x| pixels[index - index % (height * width) + y * width + x];
        let place = [index / width % height, index % width];
        filtered::<T>(
            correlate(&pixel, sides, anchored, border, place),
            taps.len(),
        )
    };
    out.write(&mut |out| match convolves {
        true => image.view()?.convolve_into(&taps, out, options),
        false => image.view()?.correlate_into(&taps, out, options),
    })
    .and_then(|got| compare(&shape, &got, &wanted))
    .with_context(|| {
        format!("{size:?} taps, convolving {convolves}, {options:?}, of {image} into {out}")
    })
}

fn in_any_layout(kernel: FilterKernel, max_taps: usize) -> Result<()> {
    for_each(0..scaled(40, 120), |case, rng| {
        let batch = pick(rng, &[&[][..], &[], &[2], &[2, 3]]);
        let shape = [
            batch,
            &random_shape(rng, 2, scaled(3_000, 20_000) / (1 + batch.len())),
        ]
        .concat();
        let layouts = [
            Layout::random_input(rng, &shape),
            Layout::random(rng, &shape),
        ];
        let size = match rng.usize(..6) {
            radius @ 1..=3 => [2 * radius + 1; 2],
            _ => [rng.usize(1..=max_taps), rng.usize(1..=max_taps)],
        };
        [check::<f32>, check::<u8>][case % 2](layouts, size, kernel, rng)
    })
}

/// Images large enough for tiles that touch no edge, which are loaded as vectors.
fn with_inner_tiles(kernel: FilterKernel, sizes: &[[usize; 2]]) -> Result<()> {
    let cases = sizes.iter().flat_map(|&size| {
        [
            (size, check::<f32> as fn(_, _, _, &mut _) -> _),
            (size, check::<u8>),
        ]
    });
    for_each(cases, |(size, check), rng| {
        let shape = scaled([72, 272], [200, 640]);
        check(
            [0, 0].map(|offset| Layout::row_major(&shape, offset)),
            size,
            kernel,
            rng,
        )
    })
}

#[test]
fn shared_kernel() -> Result<()> {
    in_any_layout(FilterKernel::Shared, 9)?;
    with_inner_tiles(
        FilterKernel::Shared,
        &[[3, 3], [5, 5], [7, 7], [9, 9], [2, 4]],
    )
}

#[test]
fn general_kernel() -> Result<()> {
    in_any_layout(FilterKernel::General, 21)?;
    with_inner_tiles(FilterKernel::General, &[[3, 3], [11, 14]])
}

#[test]
fn texture_kernel() -> Result<()> {
    in_any_layout(FilterKernel::Texture, 12)?;
    with_inner_tiles(FilterKernel::Texture, &[[3, 4]])
}

#[test]
fn taps_far_larger_than_the_image() -> Result<()> {
    for_each([[1, 1], [2, 3], [5, 4]].repeat(4), |shape, rng| {
        let layouts = [0, 0].map(|offset| Layout::row_major(&shape, offset));
        check::<f32>(layouts, [19, 37], FilterKernel::Auto, rng)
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
    let long = device().zeros::<u8>(&[131_073])?;
    let result = long.correlate_with(&ones(&[3]), options.kernel(FilterKernel::Texture));
    assert_refused(result, ErrorKind::Unsupported, &["131072", "General"]);
    Ok(())
}
