//! A bias and an activation in the product's own kernel.

use anyhow::Result;
use ndarray::array;
use warpkit::{Activation, ErrorKind, Float, MatmulKernel, MatmulOptions, bf16, f16};
use warpkit_workspace::number::{Number, two_to};
use warpkit_workspace::reference::gelu;

use super::{Data, Problem, device_for, in_every_format, transposing};
use crate::support::*;

pub fn linear_layers(kernel: MatmulKernel) -> Result<()> {
    in_every_format(kernel, (4, 24), &|format, number, on_gpu, rng| {
        // Whole vectors, ragged rows, a K that is cut, and one column.
        let shapes = match on_gpu {
            true => [
                [1_544, 2_952, 72],
                [333, 259, 70],
                [72, 136, 9_000],
                [2_050, 1, 1_024],
            ],
            false => [[152, 72, 24], [37, 35, 19], [8, 24, 1_100], [70, 1, 40]],
        };
        let sides @ [m, n, _] = shapes[number % 4];
        let bias = &pick(rng, &[&[n][..], &[n], &[m, 1], &[m, 1], &[m, n], &[1]]).to_vec();
        let problem = Problem {
            data: pick(rng, &[Data::Integers, Data::Normal]),
            bias: (rng.u8(..6) > 0).then(|| Layout::random_input(rng, bias)),
            activation: [Activation::Gelu, Activation::Relu, Activation::Identity][number % 3],
            alpha: pick(rng, &[1.0, 0.25]),
            beta: pick(rng, &[0.0, 0.0, 0.0, 1.0]),
            ..Problem::dense(kernel, format, sides)
        };
        transposing(problem, pick(rng, &[0, 0, 2, 4]))
    })
}

#[test]
fn a_batch_shares_its_bias_and_a_vector_has_one_too() -> Result<()> {
    let options = MatmulOptions::new();
    let (x, weights) = (
        device().full(&[2, 2, 3], 1f32)?,
        device().full(&[3, 2], 1f32)?,
    );
    let bias = device().upload(&array![10f32, 20.0])?;
    let by_row = bias.reshape(&[2, 1])?;
    assert_eq!(
        x.matmul_add(&weights, &bias, options)?.to_vec()?,
        [13.0, 23.0].repeat(4)
    );
    assert_eq!(
        x.matmul_add(&weights, &by_row, options)?.to_vec()?,
        [13.0, 13.0, 23.0, 23.0].repeat(2)
    );

    let vector = device().full(&[3], 1f32)?;
    assert_eq!(
        vector.matmul_add(&weights, &bias, options)?.to_vec()?,
        [13.0, 23.0]
    );
    assert_eq!(
        weights.t().matmul_add(&vector, &bias, options)?.to_vec()?,
        [13.0, 23.0]
    );
    Ok(())
}

#[test]
fn an_empty_sum_leaves_the_bias_and_relu_keeps_nan() -> Result<()> {
    let (x, weights) = (device().zeros::<f32>(&[1, 0])?, device().zeros(&[0, 4])?);
    let bias = device().upload_slice(&[-1.0, 2.0, f32::NAN, f32::NEG_INFINITY])?;
    let got = x.matmul_add(
        &weights,
        &bias,
        MatmulOptions::new().activation(Activation::Relu),
    )?;
    compare_exactly(&[1, 4], &values(&got)?, &|index| {
        [0.0, 2.0, f64::NAN, 0.0][index]
    })
}

#[test]
fn the_sum_is_not_rounded_before_the_bias() -> Result<()> {
    let ones = device().full(&[1, 257], bf16::ONE)?;
    let bias = device().full(&[1], bf16::from_f32(-256.0))?;
    assert_eq!(
        values(&ones.matmul_add(&ones.t(), &bias, MatmulOptions::new())?)?,
        [1.0]
    );
    Ok(())
}

#[test]
fn a_bias_that_does_not_fit_is_refused() -> Result<()> {
    let zeros = |shape: &[usize]| device().zeros::<f32>(shape);
    let (x, weights, options) = (zeros(&[2, 4, 3])?, zeros(&[3, 5])?, MatmulOptions::new());
    let mut out = device().full(&[2, 4, 5], 7f32)?;
    for (bias, cause) in [(&[4][..], "[2, 4, 5]"), (&[2, 1, 5], "batch")] {
        let result = x.matmul_add_into(&weights, &zeros(bias)?, &mut out, options);
        assert_refused(
            result,
            ErrorKind::Shape,
            &["matmul_add_into", "bias", cause],
        );
    }
    assert_eq!(out.to_vec()?, [7.0; 40]);
    Ok(())
}

/// Every 16-bit value as a sum of one term, in the tensor cores' own epilogue and in the slabs'.
#[test]
fn gelu_of_a_16_bit_result_is_within_a_rounding_everywhere() -> Result<()> {
    fn check<T: Float + Number>(kernel: MatmulKernel) -> Result<()> {
        let device = device_for(kernel);
        let all: Vec<T> = (0..=u16::MAX)
            .step_by(scaled(16, 1))
            .map(|bits| bytemuck::pod_read_unaligned(&bits.to_ne_bytes()))
            .collect();
        let x = device.upload_slice(&all)?;
        let ones = device.full(&[64, 1], T::narrow(1.0))?;
        let options = MatmulOptions::new()
            .kernel(kernel)
            .activation(Activation::Gelu);
        let got = values(&ones.matmul_with(&x.reshape(&[1, all.len()])?, options)?)?;
        compare(
            &[64, all.len()],
            &got,
            &|index| match all[index % all.len()].widen() {
                f64::NEG_INFINITY => (0.0, 0.0),
                x => (
                    gelu(x),
                    1.1 * T::ROUNDING * gelu(x).abs() + T::TINIEST + two_to(-120),
                ),
            },
        )
    }
    for kernel in [MatmulKernel::Wgmma, MatmulKernel::RegisterBlocked] {
        check::<f16>(kernel)?;
        check::<bf16>(kernel)?;
    }
    Ok(())
}
