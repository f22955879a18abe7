//! Colour to gray: bit-equal for u8, and within four roundings of the terms' magnitude for f32.

use anyhow::{Context, Result};
use fastrand::Rng;
use ndarray::{Array2, array};
use warpkit::{ChannelOrder, ErrorKind, GrayOptions, GrayWeights, Pixel};
use warpkit_workspace::number::{Number, normal};
use warpkit_workspace::reference::{gray, gray_unrounded};

use crate::support::*;

const WEIGHTS: [GrayWeights; 3] = [
    GrayWeights::OpenCv,
    GrayWeights::Pillow,
    GrayWeights::Matlab,
];

fn check_image<T: Pixel + Number>(rng: &mut Rng) -> Result<()> {
    let rank = rng.usize(..=3);
    let shape = random_shape(rng, rank, scaled(6_000, 300_000));
    let (channels, weights) = (rng.usize(3..=4), pick(rng, &WEIGHTS));
    let order = pick(rng, &[ChannelOrder::Rgb, ChannelOrder::Bgr]);
    let is_bytes = T::ROUNDING == 0.0;
    let image_shape = [&shape[..], &[channels]].concat();
    let (from, to) = if rng.bool() {
        (
            Layout::row_major(&image_shape, 0),
            Layout::row_major(&shape, 0),
        )
    } else {
        (
            Layout::random_input(rng, &image_shape),
            Layout::random(rng, &shape),
        )
    };
    let mut draw = |index| match index % channels {
        _ if is_bytes => rng.u8(..).into(),
        // Alpha is ignored, whatever it holds.
        3 => f64::NAN,
        _ => normal(rng),
    };
    let image = Placed::<T>::input(device(), from, &mut draw)?;
    let mut out = Placed::<T>::output(device(), to)?;
    let colours = image.initial();
    let wanted = |pixel: usize| {
        let mut rgb = [0, 1, 2].map(|channel| colours[pixel * channels + channel]);
        if order == ChannelOrder::Bgr {
            rgb.reverse();
        }
        if is_bytes {
            return (gray(weights, rgb.map(u8::narrow)).into(), 0.0);
        }
        let magnitude = gray_unrounded(weights, rgb.map(f64::abs));
        (gray_unrounded(weights, rgb), 4.0 * T::ROUNDING * magnitude)
    };
    let options = GrayOptions::new().weights(weights).order(order);
    out.write(&mut |out| image.view()?.rgb_to_gray_into(out, options))
        .and_then(|got| compare(&shape, &got, &wanted))
        .with_context(|| format!("{options:?} of {image} into {out}"))
}

#[test]
fn images_and_batches_in_any_layout() -> Result<()> {
    repeat(scaled(80, 120), &[check_image::<u8>, check_image::<f32>])
}

#[test]
fn colours_match_each_librarys_formula() -> Result<()> {
    // Every colour on a GPU, and an even spread of them on the simulator.
    let colours: Vec<[u8; 3]> = (0..1u32 << 24)
        .step_by(scaled(101, 1))
        .map(|colour| [16, 8, 0].map(|shift| (colour >> shift) as u8))
        .collect();
    let bytes = device().upload_slice(colours.as_flattened())?;
    let image = bytes.reshape(&[colours.len(), 3])?;
    for weights in WEIGHTS {
        let got = image
            .rgb_to_gray_with(GrayOptions::new().weights(weights))?
            .to_vec()?;
        let wrong = colours
            .iter()
            .zip(got)
            .find(|&(&rgb, got)| got != gray(weights, rgb));
        assert_eq!(wrong, None, "{weights:?}");
    }
    Ok(())
}

#[test]
fn gray_stays_gray() -> Result<()> {
    let image = device().upload(&Array2::from_shape_fn((256, 3), |(level, _)| level as u8))?;
    for weights in WEIGHTS {
        let got = image.rgb_to_gray_with(GrayOptions::new().weights(weights))?;
        assert_eq!(got.to_vec()?, Vec::from_iter(0..=255), "{weights:?}");
    }
    Ok(())
}

#[test]
fn colours_on_which_the_libraries_differ() -> Result<()> {
    let image = device().upload(&array![[0u8, 12, 4], [0, 1, 201], [0, 7, 249]])?;
    let with = |weights| {
        image
            .rgb_to_gray_with(GrayOptions::new().weights(weights))?
            .to_vec()
    };
    assert_eq!(image.rgb_to_gray()?.to_vec()?, [8, 23, 32]);
    assert_eq!(with(GrayWeights::OpenCv)?, [8, 23, 32]);
    assert_eq!(with(GrayWeights::Pillow)?, [8, 24, 32]);
    assert_eq!(with(GrayWeights::Matlab)?, [8, 24, 33]);
    Ok(())
}

#[test]
fn an_image_five_wide_at_every_alignment() -> Result<()> {
    for_each(0..16, |offset, _| {
        let layout = Layout::row_major(&[7, 5, 3], offset % 4);
        let image = Placed::<u8>::input(device(), layout, &mut |i| (i / 3) as f64)?;
        let mut out = Placed::output(device(), Layout::row_major(&[7, 5], offset / 4))?;
        let options = GrayOptions::new();
        out.write(&mut |out| image.view()?.rgb_to_gray_into(out, options))
            .and_then(|got| compare_exactly(&[7, 5], &got, &|pixel| pixel as f64))
            .with_context(|| format!("{image} into {out}"))
    })
}

#[test]
fn an_empty_image_gives_an_empty_result() -> Result<()> {
    assert_eq!(
        device().zeros::<u8>(&[0, 5, 3])?.rgb_to_gray()?.shape(),
        [0, 5]
    );
    Ok(())
}

#[test]
fn other_channel_counts_and_output_shapes_are_refused() -> Result<()> {
    for shape in [&[4, 4, 2][..], &[3, 4, 5], &[]] {
        assert_refused(
            device().zeros::<u8>(shape)?.rgb_to_gray(),
            ErrorKind::Shape,
            &["gray"],
        );
    }
    let (image, mut out) = (device().zeros::<u8>(&[4, 5, 3])?, device().zeros(&[5, 4])?);
    let result = image.rgb_to_gray_into(&mut out, GrayOptions::new());
    assert_refused(result, ErrorKind::Shape, &["gray", "[5, 4]"]);
    Ok(())
}
