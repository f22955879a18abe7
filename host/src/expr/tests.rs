//! What NVIDIA's assembler makes of pasted kernels.

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

use half::{bf16, f16};
use ndarray::{Axis, s};
use warpkit_kernels::fusion::{FRAGMENTS, MAP};
use warpkit_ptx::Module;
use warpkit_ptx::dependent_launch::with_waits;
use warpkit_std::paste::Instruction;

use crate::backend::cuda::paste;
use crate::{Bins, Device, DeviceArray, Element, Mask, Result, Side, StatsOptions};

type Case = fn(&Device) -> Result<()>;

/// Large enough for the kernels that suit a layout, and long enough for blocks to share a group.
fn matrix<T: Element>(device: &Device) -> Result<DeviceArray<T>> {
    device.zeros(&[160, 256])
}

macro_rules! cases {
    ($($name:literal $type:ty: |$x:ident| $work:expr;)*) => {
        [$(($name, (|device| {
            let $x = matrix::<$type>(device)?;
            $work.map(drop)
        }) as Case)),*]
    };
}

/// Rows that are many enough for each thread to hold dozens of values.
fn long_rows(x: &DeviceArray<f32>) -> Result<DeviceArray<f32>> {
    x.device().zeros(&[8, 10_000])
}

fn along_rows() -> StatsOptions {
    StatsOptions::new().axis(Axis(1))
}

fn stencil(x: &DeviceArray<f32>) -> Result<DeviceArray<f32>> {
    let across = x.slice(s![1..-1, ..-2])?.lazy() + x.slice(s![1..-1, 2..])?;
    ((across + x.slice(s![..-2, 1..-1])? + x.slice(s![2.., 1..-1])?) * 0.25).eval()
}

/// 32 arrays, 1,000 steps and 500 scalars.
fn enormous(x: &DeviceArray<f32>) -> Result<DeviceArray<f32>> {
    let mut total = x.slice(s![0, ..])?.lazy();
    for step in 0..500 {
        total = total * 0.5 + x.slice(s![step % 32, ..])?;
    }
    total.eval()
}

fn cases() -> impl IntoIterator<Item = (&'static str, Case)> {
    cases! {
        "add" f32: |x| x.add(&x);
        "hypot" f32: |x| x.map(|v| (&v * &v + 2.0).sqrt() * &v + 1.0);
        "exp" f32: |x| x.map(|v| v.exp());
        "sin" f32: |x| x.map(|v| v.sin());
        "gelu" bf16: |x| x.map(|v| v.gelu());
        "functions" f64: |x| x.map(|v| v.tan().powf(v.ln()).atan2(v.erf()) % v.powi(3));
        "integers" i64: |x| x.map(|v| (7 / &v % 3) << &v);
        "bytes" u8: |x| x.map(|v| v.gt(3).if_else(&v, 0) + 1);
        "cast" u8: |x| x.cast::<f16>();
        "stencil" f32: |x| stencil(&x);
        "transposed" f32: |x| x.slice(s![.., ..160])?.add(&x.slice(s![.., 96..])?.t());
        "column" f32: |x| x.reshape(&[4096, 10])?.div(&x.reshape(&[4096, 10])?.slice(s![.., ..1])?);
        "reversed" f64: |x| x.reshape(&[4, 5, 8, 256])?.slice(s![..;-1, .., ..;2, ..3])?.to_contiguous();
        "enormous" f32: |x| enormous(&x);
        "random" f32: |x| x.device().random_normal::<f32>(&[100], 1);
        "sum" f32: |x| x.sum();
        "squares" f32: |x| (x.lazy() - &matrix(x.device())?).powi(2).sum();
        "sum-columns" f32: |x| x.sum_axis(Axis(0));
        "sum-rows" f32: |x| x.reshape(&[4096, 10])?.sum_axis(Axis(1));
        "sum-small" f16: |x| x.slice(s![..9, ..9])?.sum();
        "argmax-columns" f32: |x| x.argmax_axis(Axis(0));
        "argmax-rows" f32: |x| x.reshape(&[4096, 10])?.argmax_axis(Axis(1));
        "min" f64: |x| x.min();
        "count" Mask: |x| x.count();
        "product" f32: |x| x.product();
        "integer-product" i32: |x| x.product();
        "norm" f64: |x| x.norm_l2();
        "mean" f32: |x| x.skip_nan().mean();
        "cumsum" f32: |x| x.reshape(&[40960])?.cumsum(Axis(0));
        "cumsum-rows" f32: |x| x.reshape(&[4096, 10])?.cumsum(Axis(0));
        "cumsum-rectangles" f32: |x| x.cumsum(Axis(0));
        "cumsum-lines" f32: |x| x.reshape(&[10, 4096])?.cumsum(Axis(0));
        "cumsum-stepped" f64: |x| x.slice(s![.., ..;2])?.lazy().exp().cumsum(Axis(1));
        "cumsum-bytes" u8: |x| x.cumsum(Axis(1));
        "cumprod" f16: |x| x.cumprod(Axis(1));
        "cumprod-integers" i32: |x| x.cumprod(Axis(0));
        "cummin" f32: |x| x.cummin(Axis(1));
        "cummax" i64: |x| x.cummax(Axis(1));
        "extract" f32: |x| x.extract(&matrix::<Mask>(x.device())?).and(x.extract(Mask::TRUE));
        "nonzero" f64: |x| x.t().nonzero();
        "sort-rows" f32: |x| x.reshape(&[1024, 40])?.sort(Axis(1));
        "argsort-columns" f64: |x| x.argsort(Axis(0));
        "sort" f32: |x| x.reshape(&[40960])?.sort(Axis(0));
        "argsort" f32: |x| x.reshape(&[40960])?.argsort_descending(Axis(0));
        "sort-f64" f64: |x| x.reshape(&[4, 10240])?.sort(Axis(1));
        "argsort-f64" f64: |x| x.reshape(&[4, 10240])?.argsort(Axis(1));
        "argsort-stepped" f16: |x| x.reshape(&[40960])?.slice(s![..;3])?.argsort(Axis(0));
        "top-few" f32: |x| x.reshape(&[40, 1024])?.top_k(16, Axis(1));
        "top-few-i64" i64: |x| x.reshape(&[40960])?.top_k(16, Axis(0));
        "top-many" f32: |x| x.reshape(&[40960])?.top_k(500, Axis(0));
        "searchsorted" f32: |x| x.slice(s![0, ..])?.searchsorted(&x, Side::Left);
        "select" f32: |x| x.reshape(&[4096, 10])?.select(Axis(0), &*x.device().zeros::<i64>(&[4096])?);
        "put" f16: |x| matrix(x.device())?.put_along_axis(Axis(1), &matrix::<i32>(x.device())?, &x);
        "few-labels" f32: |x| x.sum_by_label(Axis(0), &*x.device().zeros::<i32>(&[160])?, 8);
        "many-labels" f32: |x| x.sum_by_label(Axis(0), &*x.device().zeros::<i32>(&[160])?, 200);
        "bincount" u8: |x| x.reshape(&[40960])?.bincount(256);
        "stats" f32: |x| x.stats();
        "stats-f64" f64: |x| x.stats();
        "normalize" f32: |x| x.normalize();
        "normalize-columns" f32: |x| x.normalize_with(StatsOptions::new().axis(Axis(0)));
        "normalize-wide" f64: |x| x.reshape(&[2, 20480])?.normalize_with(StatsOptions::new().axis(Axis(0)).clip(3.0));
        "normalize-fitted" f32: |x| x.stats()?.normalize(&x);
        "normalize-long" f32: |x| x.broadcast(&[8, 160, 256])?.to_contiguous()?.normalize();
        "normalize-f64" f64: |x| x.normalize();
        "normalize-rows" f32: |x| long_rows(&x)?.normalize_with(along_rows());
        "normalize-short" f32: |x| x.reshape(&[40960])?.slice(s![..40000])?.reshape(&[800, 50])?.normalize_with(along_rows());
        "normalize-tiny" f32: |x| x.reshape(&[10240, 4])?.normalize_with(along_rows());
        "normalize-rows-f64" f64: |x| x.normalize_with(along_rows());
        "stats-rows" f32: |x| long_rows(&x)?.stats_with(along_rows());
        "narrow" f32: |x| x.normalize_with(StatsOptions::new().avoiding_f64());
        "narrow-stats" f32: |x| x.stats_with(StatsOptions::new().avoiding_f64());
        "narrow-rows" f32: |x| long_rows(&x)?.normalize_with(along_rows().avoiding_f64());
        "softmax-rows" f32: |x| long_rows(&x)?.softmax(Axis(1));
        "softmax-longest" f32: |x| x.reshape(&[40960])?.slice(s![..32768])?.softmax(Axis(0));
        "softmax-short" f32: |x| x.reshape(&[40960])?.slice(s![..40000])?.reshape(&[800, 50])?.softmax(Axis(1));
        "softmax-bf16" bf16: |x| (x.lazy() * bf16::PI).softmax(Axis(1));
        "softmax-f64" f64: |x| x.reshape(&[4096, 10])?.log_softmax(Axis(1));
        "softmax-all" f32: |x| x.softmax([Axis(0), Axis(1)]);
        "softmax-columns-f64" f64: |x| x.softmax(Axis(0));
        "logsumexp" f32: |x| x.logsumexp();
        "histogram-bytes" u8: |x| x.histogram(&Bins::equal(256, 0.0..=256.0)?);
        "histogram" f32: |x| x.histogram(&Bins::equal(100, -1.0..=1.0)?);
        "histogram-columns" i64: |x| x.histogram_axis(Axis(0), &Bins::from_edges(&[0.0, 1.0])?);
        "sum-tiny" f32: |x| x.reshape(&[10240, 4])?.sum_axis(Axis(1));
    }
}

/// Fails unless `ptx` assembles in silence, into registers alone. With `WARPKIT_KEEP_PASTED` set
/// to a folder, the PTX and the machine code stay there.
fn assemble(name: &str, ptx: &str, arch: &str) {
    let temporary = tempfile::tempdir().unwrap();
    let folder: std::path::PathBuf =
        env::var_os("WARPKIT_KEEP_PASTED").map_or(temporary.path().into(), Into::into);
    let source = folder.join(format!("{name}-{arch}.ptx"));
    fs::write(&source, ptx).unwrap();
    let mut ptxas = Command::new("ptxas");
    ptxas.args(["-v", "-arch", arch, "-o"]);
    let output = ptxas
        .arg(source.with_extension("cubin"))
        .arg(source)
        .output();
    let output = output.expect("ptxas is on the PATH");
    let log = String::from_utf8_lossy(&output.stderr);
    let in_registers = " 0 bytes stack frame, 0 bytes spill stores";
    let mut frames = log.lines().filter(|line| line.contains("stack frame"));
    assert!(
        output.status.success() && !log.contains("warning"),
        "{name}: {log}"
    );
    assert!(
        frames.all(|line| line.contains(in_registers)),
        "{name}: {log}"
    );
}

#[test]
#[ignore = "needs ptxas"]
fn pasted_kernels_assemble_with_no_stack_frame_or_spill() -> Result<()> {
    let mut skeletons = BTreeSet::new();
    for (name, case) in cases() {
        let device = Device::cpu();
        case(&device)?;
        for recipe in device.context().pasted.recipes() {
            let skeleton = recipe.skeleton.0;
            let (name, ptx) = (format!("{name}-{}", skeleton.name()), paste::ptx(&recipe)?);
            assemble(&name, &with_waits(&ptx), "sm_90");
            if skeletons.insert(skeleton.name()) {
                assemble(&name, &ptx, "sm_75");
            }
        }
    }
    let modules = [
        &FRAGMENTS,
        &warpkit_kernels::reduce::MODULE,
        &warpkit_kernels::scan::MODULE,
        &warpkit_kernels::index::MODULE,
        &warpkit_kernels::sort::MODULE,
        &warpkit_kernels::stats::wide::MODULE,
        &warpkit_kernels::stats::narrow::MODULE,
        &warpkit_kernels::score::softmax::MODULE,
        &warpkit_kernels::histogram::MODULE,
    ];
    for kernel in modules.iter().flat_map(|module| module.kernels) {
        assert!(
            skeletons.contains(kernel.name()),
            "no case has {}",
            kernel.name()
        );
    }
    Ok(())
}

#[test]
fn a_value_that_is_used_twice_is_computed_once() -> Result<()> {
    let device = Device::cpu();
    let x = device.zeros::<f32>(&[4])?;
    // Each squaring doubles the uses of the exponential, which is also written out twice.
    let mut power = x.lazy().exp() + x.lazy().exp();
    for _ in 0..100 {
        power = &power * &power;
    }
    power.eval()?;
    let [recipe] = &device.context().pasted.recipes()[..] else {
        panic!("an expression is one kernel");
    };
    assert_eq!(recipe.skeleton.0.name(), MAP.info().name());
    let one_element = &recipe.lower().holes[warpkit_kernels::fusion::hole::WRITE_ONE];
    let calls = |name: &str| {
        let is_call = |step: &&Instruction| matches!(step, Instruction::Call { fragment, .. } if fragment.name == name);
        one_element.iter().filter(is_call).count()
    };
    assert_eq!(["load_u32x1", "exp_f32", "mul_f32"].map(calls), [1, 1, 100]);
    let ptx = paste::ptx(recipe)?;
    assert!(!Module::parse(&ptx).functions[0].mentions("call"));
    Ok(())
}
