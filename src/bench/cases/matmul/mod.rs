//! Matrix products against cuBLAS.

mod operands;
pub mod plans;

use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use warpkit::{Activation, DType, Float, MatmulKernel, MatmulOptions, Precision};

use crate::bench::cublas::Gemm;
use crate::bench::data::Pattern;
use crate::bench::{Baseline, Bench, Call, Clock, Contest, Timer};
use crate::number::Number;
use operands::Operands;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    General,
    /// One array, times its own transpose.
    Gram,
    /// With a bias for each column, which the baseline leaves out along with the activation.
    Linear(Activation),
}

#[derive(Clone, Copy)]
pub struct Product {
    gemm: Gemm,
    form: Form,
    options: MatmulOptions,
    clock: Clock,
}

impl Product {
    /// Reads `matmul[-gram]` or `linear[-relu|-gelu]`, then `[-sustained][-tn|-nt|-tt][-KERNEL]`, a
    /// type, and `[BATCHx]MxNxK`. Also gives the element type's name.
    pub fn parse<'a>(
        operation: &str,
        element: &'a str,
        shape: &[usize],
    ) -> Result<(Self, &'a str)> {
        let (element, precision) = match element {
            "tf32" => ("f32", Precision::Tf32),
            "emulated" => ("f32", Precision::Emulated),
            other => (other, Precision::Full),
        };
        let forms = [
            ("matmul-gram", Form::Gram),
            ("matmul", Form::General),
            ("linear-relu", Form::Linear(Activation::Relu)),
            ("linear-gelu", Form::Linear(Activation::Gelu)),
            ("linear", Form::Linear(Activation::Identity)),
        ];
        let mut forms = forms.into_iter();
        let Some((form, variant)) =
            forms.find_map(|(name, form)| Some((form, operation.strip_prefix(name)?)))
        else {
            bail!("{operation} is not a product");
        };
        let variant = variant.trim_start_matches('-');
        let (batch, m, n, k) = match *shape {
            [m, n, k] => (1, m, n, k),
            [batch, m, n, k] => (batch, m, n, k),
            _ => bail!("a product's shape is MxNxK or BATCHxMxNxK"),
        };
        let (clock, variant) = match variant.split_once('-').unwrap_or((variant, "")) {
            ("sustained", rest) => (Clock::Sustained, rest),
            _ => (Clock::Device, variant),
        };
        let (layout, kernel) = match variant.split_once('-').unwrap_or((variant, "")) {
            (layout @ ("nn" | "tn" | "nt" | "tt"), kernel) => (layout, kernel),
            _ if form == Form::Gram => ("tn", variant),
            _ => ("nn", variant),
        };
        ensure!(
            form != Form::Gram || (m == n && matches!(layout, "tn" | "nt")),
            "a Gram product is square, and its layout is tn or nt"
        );
        let kernel = match kernel {
            "" | "auto" => MatmulKernel::Auto,
            "naive" => MatmulKernel::Naive,
            "tiled" => MatmulKernel::Tiled,
            "register-blocked" => MatmulKernel::RegisterBlocked,
            "dot" => MatmulKernel::Dot,
            "tensor-core" => MatmulKernel::TensorCore,
            "mma-sync" => MatmulKernel::MmaSync,
            "wgmma" => MatmulKernel::Wgmma,
            other => bail!("there is no matmul kernel {other}; --help lists them"),
        };
        let gemm = Gemm {
            batch,
            m,
            n,
            k,
            a_transposed: layout.starts_with('t'),
            b_transposed: layout.ends_with('t'),
            precision,
        };
        let mut options = MatmulOptions::new().kernel(kernel).precision(precision);
        if let Form::Linear(activation) = form {
            options = options.activation(activation);
        }
        let product = Self {
            gemm,
            form,
            options,
            clock,
        };
        Ok((product, element))
    }
}

fn report_errors(data: &str, (ours, theirs): (f64, Option<f64>)) {
    let theirs = theirs.map_or(String::new(), |error| format!(", SGEMM {error:.2e}"));
    eprintln!("  normwise error against f64, {data} data: emulated {ours:.2e}{theirs}");
}

/// Prints the time of cuBLAS's own routine for one triangle.
fn report_syrk<T: Float + Number>(bench: &Bench, operands: &Rc<Operands<T>>) -> Result<()> {
    const CALLS: u32 = 3;
    let Some(cublas) = bench.cublas() else {
        return Ok(());
    };
    let (operands, mut c) = (operands.clone(), operands.output(bench)?);
    let mut call: Call = Box::new(move || operands.multiply_in_syrk(&cublas, &mut c));
    call()?;
    let time = Timer::new(bench)?.total(&mut call, CALLS.into())? / CALLS;
    eprintln!("  cuBLAS's syrk, for one triangle: {time:.3?}");
    Ok(())
}

fn ours<T: Float + Number>(bench: &Bench, operands: &Rc<Operands<T>>) -> Result<Call> {
    let (operands, mut c) = (operands.clone(), operands.output(bench)?);
    Ok(Box::new(move || {
        operands.multiply(&mut c, operands.product.options)
    }))
}

fn baseline<T: Float + Number>(bench: &Bench, operands: &Rc<Operands<T>>) -> Result<Baseline> {
    let Some(cublas) = bench.cublas() else {
        return Ok(Baseline::Unavailable);
    };
    let (operands, mut c) = (operands.clone(), operands.output(bench)?);
    Ok(Baseline::new("cublas", move || {
        operands.multiply_in_cublas(&cublas, &mut c)
    }))
}

pub fn matmul<T: Float + Number>(bench: &Bench, product: Product) -> Result<Contest> {
    let operands = Rc::new(Operands::<T>::new(bench, product, Pattern::normal)?);
    let [a, b] = operands.views()?;
    eprintln!("  plan: {}", a.matmul_plan(&b, product.options)?);
    let errors = operands.verify(bench)?;
    if product.gemm.precision == Precision::Emulated && !matches!(product.form, Form::Linear(_)) {
        report_errors("normal", errors);
        let positive = Operands::<T>::new(bench, product, |seed| Pattern::new(seed, |r| r.f64()))?;
        report_errors("all-positive", positive.verify(bench)?);
    }
    if product.form == Form::Gram && product.gemm.batch == 1 && T::DTYPE == DType::F32 {
        report_syrk(bench, &operands)?;
    }
    Ok(Contest {
        baseline: baseline(bench, &operands)?,
        ours: ours(bench, &operands)?,
        clock: product.clock,
    })
}
