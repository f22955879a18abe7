//! Adds to rustc's PTX what Rust has no words for: launch bounds, address spaces and alignment.
//!
//! `warpkit-std` leaves marks for each of these. A mark that cannot be honoured is an error.

use std::collections::HashMap;

use warpkit_ptx::{Function, FunctionKind, Module, is_separator};

use crate::{Error, ErrorKind, undefined, walks};

/// Stands for the entry's parameter, whose address a tensor map needs, aligned to 64.
const PARAMS_MARK: &str = "WARPKIT_PARAMS";
const DYNAMIC_SHARED: &str = "warpkit_dynamic_shared";
/// Starts the name of a static shared array; its size and a unique symbol follow.
const SHARED_PREFIX: &str = "warpkit_shared_";
/// Starts the name of a static that belongs in constant memory.
const CONSTANT_PREFIX: &str = "warpkit_constant_";
/// The functions that the driver supplies.
const SYSTEM_CALLS: [&str; 4] = ["__assertfail", "vprintf", "malloc", "free"];

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidPtx, message)
}

/// Turns rustc's assembly into a module that a driver can load.
pub(crate) fn finish(assembly: &str, arch: &str) -> Result<String, Error> {
    let lines = assembly.lines().filter(|line| !is_noise(line));
    let assembly: String = lines.flat_map(|line| [line, "\n"]).collect();
    let assembly = undefined::zero_registers(&assembly);
    let module = Module::parse(&assembly);
    require_kernels_and_callees(&module)?;

    let (mut with_entries, mut copied) = (String::new(), 0);
    for entry in module.entries() {
        with_entries += &assembly[copied..entry.span.start];
        if !walks::is_unwanted(&module, entry) {
            with_entries += &finish_entry(entry, &assembly[entry.span.clone()])?;
        }
        copied = entry.span.end;
    }
    with_entries += &assembly[copied..];

    let mut ptx = String::new();
    for line in with_entries.lines() {
        ptx.extend([finish_declaration(line, arch, &assembly), "\n"]);
        if line.starts_with(".address_size") {
            ptx += &declarations(&assembly);
        }
    }
    if ptx.contains(PARAMS_MARK) {
        return Err(invalid(
            "a function that uses a tensor map was not inlined into its kernel".into(),
        ));
    }
    Ok(number_symbols(&ptx))
}

fn is_noise(line: &str) -> bool {
    matches!(line.trim(), "// begin inline asm" | "// end inline asm")
        || line.trim_start().starts_with("// .globl")
}

/// Refuses a module that has no kernel, or declares a function that nothing defines.
fn require_kernels_and_callees(module: &Module<'_>) -> Result<(), Error> {
    let is_missing = |function: &&Function<'_>| {
        function.kind == FunctionKind::Func
            && module.definition(function.name).is_none()
            && !SYSTEM_CALLS.contains(&function.name)
    };
    if let Some(Function { name, .. }) = module.functions.iter().find(is_missing) {
        return Err(invalid(format!(
            "a kernel calls `{name}`, which a GPU does not have; `warpkit_std::math` has what it does"
        )));
    }
    if module.entries().next().is_none() {
        return Err(invalid(
            "there is no kernel; put `#[kernel]` on a function".into(),
        ));
    }
    Ok(())
}

fn finish_declaration<'a>(line: &'a str, arch: &str, assembly: &str) -> &'a str {
    if line == ".version 7.8" && arch.starts_with("sm_90") {
        // LLVM names the ISA that introduced sm_90, but its asynchronous instructions need the next.
        ".version 8.0"
    } else if line == ".version 6.3" && assembly.contains("mma.sync") {
        // The same holds for sm_75 and its tensor cores.
        ".version 6.5"
    } else if constant_table(line).is_some() {
        // `declarations` declares it again, in constant memory.
        ""
    } else {
        line
    }
}

fn constant_table(line: &str) -> Option<&str> {
    line.strip_prefix(".visible .global ")
        .filter(|rest| rest.contains(CONSTANT_PREFIX))
}

/// Declares the shared and constant memory that the code names.
fn declarations(assembly: &str) -> String {
    let mut lines: Vec<_> = assembly
        .lines()
        .filter_map(constant_table)
        .map(|rest| format!(".const {rest}\n"))
        .collect();
    for word in assembly.split(is_separator) {
        let line = match word
            .strip_prefix(SHARED_PREFIX)
            .and_then(|rest| rest.split_once('_'))
        {
            Some(("0", _)) => format!(".shared .align 16 .b8 {word}[1];\n"),
            Some((bytes, _)) => format!(".shared .align 16 .b8 {word}[{bytes}];\n"),
            None if word == DYNAMIC_SHARED => {
                format!(".extern .shared .align 1024 .b8 {word}[];\n")
            }
            None => continue,
        };
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.concat()
}

/// Adds the launch bounds and the parameter's alignment to `text`, which is all of `entry`.
fn finish_entry(entry: &Function<'_>, text: &str) -> Result<String, Error> {
    let (name, mut text) = (entry.name, text.to_owned());
    let no_place =
        |what: &str| invalid(format!("found no place for the {what} of kernel `{name}`"));
    if text.contains(PARAMS_MARK) {
        let start = text
            .find(".param .align ")
            .ok_or_else(|| no_place("parameter alignment"))?;
        let len = text[start..]
            .find(" .b8")
            .ok_or_else(|| no_place("parameter alignment"))?;
        text.replace_range(start..start + len, ".param .align 64");
        text = text.replace(PARAMS_MARK, &format!("{name}_param_0"));
    }
    // An entry written by hand has no mark, and so no bounds.
    let Some(threads) = entry.mark("threads") else {
        return Ok(text);
    };
    let field = |key: &str| entry.mark(key).ok_or_else(|| no_place(key));
    let mut bounds = format!("\n.maxntid {threads}, 1, 1");
    if let blocks @ 1.. = field("min_blocks")? {
        bounds += &format!("\n.minnctapersm {blocks}");
    }
    if let blocks @ 2.. = field("cluster")? {
        bounds += &format!("\n.explicitcluster\n.reqnctapercluster {blocks}, 1, 1");
    }
    text.insert_str(
        text.find("\n{\n")
            .ok_or_else(|| no_place("launch bounds"))?,
        &bounds,
    );
    Ok(text)
}

/// Rust's symbols hold hashes that depend on where the source lies. Numbers in order of appearance
/// give the same PTX from any folder.
fn number_symbols(ptx: &str) -> String {
    let mut numbers = HashMap::new();
    let mut out = String::with_capacity(ptx.len());
    for token in ptx.split_inclusive(is_separator) {
        let word = token.trim_end_matches(is_separator);
        let prefixes = [
            "_RN",
            "_RI",
            "_ZN",
            "anon_$_",
            "alloc_",
            "vtable_$_",
            SHARED_PREFIX,
        ];
        if prefixes.iter().any(|prefix| word.starts_with(prefix)) {
            let next = numbers.len();
            out += &format!("rust_${}", numbers.entry(word).or_insert(next));
            out += &token[word.len()..];
        } else {
            out += token;
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(declarations: &str, body: &str) -> String {
        format!(
            ".version 7.8\n.address_size 64\n{declarations}\n.visible .entry K(\n\
             \t.param .align 8 .b8 K_param_0[128]\n)\n{{\n\
             \t// warpkit-entry threads=384 min_blocks=1 cluster=2 signature=0\n{body}\n}}\n"
        )
    }

    #[test]
    fn marks_become_bounds_and_alignment() {
        let ptx = finish(&module("", "\tmov.u64 %rd1, WARPKIT_PARAMS;"), "sm_90").unwrap();
        assert!(ptx.starts_with(".version 8.0\n"));
        assert!(ptx.contains(
            ".param .align 64 .b8 K_param_0[128]\n)\n.maxntid 384, 1, 1\n.minnctapersm 1\n\
             .explicitcluster\n.reqnctapercluster 2, 1, 1\n{\n"
        ));
        assert!(ptx.ends_with("\tmov.u64 %rd1, K_param_0;\n}\n"));
    }

    #[test]
    fn memory_is_declared_in_its_space_and_without_hashes() {
        let with_hash = |hash: &str| {
            let table = ".visible .global .align 4 .b8 warpkit_constant_T_3[4] = {1};";
            let body = format!("\tmov.u32 %r1, warpkit_shared_64__RINvCs{hash}4name;");
            finish(&module(table, &body), "sm_75").unwrap()
        };
        assert!(with_hash("a").contains(
            "\n.const .align 4 .b8 warpkit_constant_T_3[4] = {1};\n.shared .align 16 .b8 rust_$0[64];"
        ));
        assert_eq!(with_hash("a"), with_hash("b"));
    }

    #[test]
    fn unusable_modules_are_refused() {
        let missing = module(".extern .func  (.param .b32 func_retval0) fmodf\n()\n;", "");
        let outlined = module(".func f()\n{\nmov.u64 %rd1, WARPKIT_PARAMS;\n}", "");
        for (assembly, cause) in [
            (&*missing, "`fmodf`"),
            (&outlined, "inlined"),
            ("", "no kernel"),
        ] {
            let error = finish(assembly, "sm_75").unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
