//! What NVIDIA's assembler says about a module.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use super::hazards;
use crate::root;

#[derive(Default)]
struct Usage {
    kernel: String,
    registers: u32,
    stack_bytes: u32,
    spilled_bytes: u32,
    milliseconds: u32,
}

pub struct Report {
    kernels: Vec<Usage>,
    complaints: Vec<String>,
}

pub fn is_available() -> bool {
    Command::new("ptxas").arg("--version").output().is_ok()
}

fn assemble(ptx: &str, gpu: &str) -> Result<Report> {
    let source = root().join("target/nvptx/assembled.ptx");
    fs::write(&source, ptx)?;
    let mut ptxas = Command::new("ptxas");
    ptxas
        .args(["-v", "-arch", gpu, "-o"])
        .arg(source.with_extension("cubin"))
        .arg(&source);
    let output = ptxas.output().context("ptxas")?;
    let mut report = Report::parse(&String::from_utf8_lossy(&output.stderr));
    if !output.status.success() {
        report.complaints.push(format!("ptxas failed for {gpu}"));
    } else if gpu.starts_with("sm_90") {
        let cubin = fs::read(source.with_extension("cubin"))?;
        report.complaints.extend(hazards::find(&cubin));
    }
    Ok(report)
}

/// Assembles for the card that the kernels are tuned on.
pub fn for_hopper(ptx: &str, arch: &str) -> Result<Report> {
    assemble(ptx, if arch == "sm_90a" { arch } else { "sm_90" })
}

/// The assembler's complaints on the oldest card that loads the module.
pub fn for_oldest(ptx: &str, arch: &str) -> Result<Vec<String>> {
    if arch.starts_with("sm_90") {
        return Ok(Vec::new());
    }
    // Older cards hold fewer threads, so ptxas warns there of residency bounds, and ignores them.
    let complaints = assemble(ptx, arch)?.complaints;
    Ok(complaints
        .into_iter()
        .filter(|line| !line.contains("minnctapersm"))
        .collect())
}

/// The whole part of the number just before `unit`.
fn number_before(line: &str, unit: &str) -> Option<u32> {
    line.split_once(unit)?
        .0
        .rsplit(' ')
        .next()?
        .split('.')
        .next()?
        .parse()
        .ok()
}

impl Report {
    fn parse(log: &str) -> Self {
        let mut report = Self {
            kernels: Vec::new(),
            complaints: Vec::new(),
        };
        let mut is_in_entry = false;
        for line in log.lines() {
            // A serialized wgmma or an ignored setmaxnreg is only an "info" line, coded C75xx.
            if line.contains("(C75")
                || (line.starts_with("ptxas") && !line.starts_with("ptxas info"))
            {
                // One wrong instruction is repeated for each of its lines.
                let cause = line.split_once("; ").map_or(line, |(_, cause)| cause);
                if !report.complaints.iter().any(|known| known.ends_with(cause)) {
                    report.complaints.push(line.to_owned());
                }
            } else if line.contains("Compiling entry function") {
                let kernel = line.split('\'').nth(1).unwrap_or_default().to_owned();
                report.kernels.push(Usage {
                    kernel,
                    ..Usage::default()
                });
                is_in_entry = true;
            } else if let Some(usage) = report.kernels.last_mut().filter(|_| is_in_entry) {
                usage.registers += number_before(line, " registers").unwrap_or(0);
                usage.stack_bytes += number_before(line, " bytes stack frame").unwrap_or(0);
                usage.spilled_bytes += number_before(line, " bytes spill stores").unwrap_or(0);
                if let Some(milliseconds) = number_before(line, " ms") {
                    (usage.milliseconds, is_in_entry) = (milliseconds, false);
                }
            }
        }
        report.kernels.sort_by(|a, b| a.kernel.cmp(&b.kernel));
        report
    }

    pub fn print(&self) {
        for Usage {
            kernel,
            registers,
            stack_bytes,
            spilled_bytes,
            milliseconds,
        } in &self.kernels
        {
            println!(
                "  {kernel:<40} {registers:>3} registers {stack_bytes:>4} B stack \
                 {spilled_bytes:>4} B spilled {milliseconds:>5} ms"
            );
        }
        let total: u32 = self.kernels.iter().map(|usage| usage.milliseconds).sum();
        println!("  assembled in {total} ms");
    }

    /// The complaints, and for a tuned module the kernels that use local memory.
    pub fn problems(self, is_tuned: bool) -> Vec<String> {
        let slow = self
            .kernels
            .iter()
            .filter(|k| is_tuned && k.stack_bytes + k.spilled_bytes > 0);
        let describe = |k: &Usage| {
            format!(
                "{} has {} bytes of stack and spills {}",
                k.kernel, k.stack_bytes, k.spilled_bytes
            )
        };
        slow.map(describe).chain(self.complaints).collect()
    }
}

#[test]
fn spills_and_serialized_wgmma_are_problems() {
    let log = "ptxas info    : (C7510) Potential Performance Loss: serialized\n\
               ptxas info    : Compiling entry function 'K' for 'sm_90'\n\
               \x20   24 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads\n\
               ptxas info    : Used 38 registers, used 0 barriers\n\
               ptxas info    : Compile time = 92.862 ms\n";
    let report = Report::parse(log);
    assert_eq!(
        (report.kernels[0].registers, report.kernels[0].milliseconds),
        (38, 92)
    );
    let problems = report.problems(true);
    assert_eq!(problems[0], "K has 24 bytes of stack and spills 8");
    assert!(problems[1].contains("C7510"));
    assert_eq!(Report::parse(log).problems(false).len(), 1);
}
