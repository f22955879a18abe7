//! Writes a recipe's kernel as PTX, by pasting the bodies of fragments into a skeleton's holes.
//!
//! Each body goes inside braces, which keep its registers and labels to itself. Only its ports are
//! renamed. The driver's compiler then removes the copies, and folds the constants.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::OnceLock;

use warpkit_kernels::fusion::FRAGMENTS;
use warpkit_ptx::{Function, Module};
use warpkit_std::paste::{Filling, Instruction, TURN_PORTS};

use super::kernels::PTX;
use crate::error::{Error, ErrorKind, Result};
use crate::program::Recipe;

/// A built-in module, with its functions by name.
struct Parts {
    text: &'static str,
    header: &'static str,
    functions: BTreeMap<&'static str, Function<'static>>,
}

fn missing(name: &str) -> Error {
    let message = format!("this build has no PTX for {name}; run `cargo xtask ptx`");
    Error::unnamed(ErrorKind::Unsupported, message)
}

impl Parts {
    /// Each module is read once in a process.
    fn of(module: &str) -> Result<&'static Self> {
        static READ: [OnceLock<Parts>; PTX.len()] = [const { OnceLock::new() }; PTX.len()];
        let index = PTX.iter().position(|&(name, _)| name == module);
        let index = index.ok_or_else(|| missing(module))?;
        Ok(READ[index].get_or_init(|| {
            let text = PTX[index].1;
            let functions = Module::parse(text).functions;
            Self {
                text,
                header: &text[..functions.first().map_or(0, |first| first.span.start)],
                functions: functions.into_iter().map(|f| (f.name, f)).collect(),
            }
        }))
    }

    fn function(&self, name: &str) -> Result<&Function<'static>> {
        self.functions.get(name).ok_or_else(|| missing(name))
    }
}

/// Copies `line`, with `number(3)` in place of the `$3` of a port.
fn write_line(ptx: &mut String, line: &str, number: impl Fn(usize) -> u32) -> fmt::Result {
    let Some(start) = line.find("%w$").or(line.find("%d$")) else {
        return writeln!(ptx, "{line}");
    };
    let (before, rest) = (&line[..start + 2], &line[start + 3..]);
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let port = rest[..rest.len() - after.len()].parse();
    writeln!(ptx, "{before}{}{after}", number(port.or(Err(fmt::Error))?))
}

fn write_instruction(ptx: &mut String, instruction: &Instruction, body: &str) -> fmt::Result {
    match instruction {
        Instruction::Constant { to, word } => {
            let low = *word as u32;
            writeln!(ptx, "mov.b32 %w{to},{low}; mov.b64 %d{to},{word};")
        }
        Instruction::Argument { to, index } => {
            let place = format!("[arguments+{}]", 8 * index);
            writeln!(
                ptx,
                "ld.param.b32 %w{to},{place}; ld.param.b64 %d{to},{place};"
            )
        }
        Instruction::Copy { to, from } => {
            writeln!(ptx, "mov.b32 %w{to},%w{from}; mov.b64 %d{to},%d{from};")
        }
        Instruction::Call { fragment, ports } => {
            writeln!(ptx, "{{ // {}", fragment.name)?;
            let body = body.trim_end();
            let body = body.strip_suffix("ret;").unwrap_or(body);
            for line in body.replace("ret;", "bra $end;").lines() {
                write_line(ptx, line, |port| ports[port])?;
            }
            let end = if body.contains("ret;") { "$end: " } else { "" };
            writeln!(ptx, "{end}}}")
        }
    }
}

/// Copies the `body` of a loop for each of its turns. The `mark` has its span and its width.
fn write_loop(ptx: &mut String, mark: &str, body: &[&str], filling: &Filling) -> fmt::Result {
    let (span, width) = mark
        .trim_end_matches(';')
        .split_once(' ')
        .ok_or(fmt::Error)?;
    let [span, width] = [span, width].map(|number| number.parse().or(Err(fmt::Error)));
    let held = &filling.held[..filling.spans[span?] as usize];
    for turn in held.chunks_exact(width?) {
        let register = |port: usize| {
            port.checked_sub(TURN_PORTS)
                .map_or(port as u32, |i| turn[i])
        };
        writeln!(ptx, "{{")?;
        for line in body {
            write_line(ptx, line, register)?;
        }
        writeln!(ptx, "}}")?;
    }
    Ok(())
}

/// The module whose one entry is the kernel for `recipe`. It has its skeleton's name.
pub(crate) fn ptx(recipe: &Recipe) -> Result<String> {
    let (info, filling) = (recipe.skeleton.0, recipe.lower());
    let (module, fragments) = (Parts::of(info.module())?, Parts::of(FRAGMENTS.name)?);
    let skeleton = module.function(info.name())?;
    let malformed = |_| missing(info.name());

    let mut text = module.text[skeleton.span.clone()].to_owned();
    if let words @ 1.. = recipe.parameter_words() {
        let arguments = format!(",\n\t.param .align 8 .b8 arguments[{}])", 8 * words);
        text = text.replacen(')', &arguments, 1);
    }
    let bound = recipe
        .most_registers
        .map(|most| format!(".maxnreg {most}\n"));
    // Values pass from hole to hole in the held registers, and a thread may skip a hole. The driver's
    // compiler mistakes registers that some path leaves undefined.
    let zeros: String = (filling.held.iter())
        .map(|held| format!("\nmov.b32 %w{held},0; mov.b64 %d{held},0;"))
        .collect();
    let registers = format!(
        "{1}{{ .reg .b32 %w<{0}>; .reg .b64 %d<{0}>;{zeros}",
        filling.registers,
        bound.unwrap_or_default()
    );
    text = text.replacen('{', &registers, 1);

    let mut ptx = module.header.to_owned();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some(mark) = line.trim().strip_prefix("repeat ") {
            let body = lines.by_ref().take_while(|line| line.trim() != "repeated;");
            let body: Vec<_> = body.collect();
            write_loop(&mut ptx, mark, &body, &filling).map_err(malformed)?;
        } else if let Some(number) = line.trim().strip_prefix("hole ") {
            let number: usize = number.trim_end_matches(';').parse().unwrap_or(usize::MAX);
            for instruction in filling
                .holes
                .get(number)
                .ok_or(fmt::Error)
                .map_err(malformed)?
            {
                let body = match instruction {
                    Instruction::Call { fragment, .. } => fragments.function(fragment.name)?.body,
                    _ => None,
                };
                write_instruction(&mut ptx, instruction, body.unwrap_or("")).map_err(malformed)?;
            }
        } else if recipe.limits_registers || !line.starts_with(".minnctapersm") {
            write_line(&mut ptx, line, |port| port as u32).map_err(malformed)?;
        }
    }
    Ok(ptx)
}
