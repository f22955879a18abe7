//! Holds a module's PTX entries against their Rust declarations.

use warpkit_std::{KernelInfo, Module};

pub struct Entry<'a> {
    pub name: &'a str,
    /// The parameters and launch bounds.
    header: &'a str,
    pub body: &'a str,
}

pub fn parse(ptx: &str) -> Vec<Entry<'_>> {
    let entries = ptx.split(".visible .entry ").skip(1).filter_map(|text| {
        let (name, rest) = text.split_once('(')?;
        let (header, rest) = rest.split_once("\n{\n")?;
        Some(Entry {
            name,
            header,
            body: rest.split_once("\n}\n")?.0,
        })
    });
    entries.collect()
}

impl Entry<'_> {
    /// The number that follows `prefix` in the header.
    fn number(&self, prefix: &str) -> Option<u32> {
        let (_, rest) = self.header.split_once(prefix)?;
        rest.split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    }

    fn disagreements(&self, kernel: &KernelInfo) -> Vec<String> {
        let bounds = kernel.bounds();
        let pairs = [
            (
                "parameters",
                self.header.matches(".param ").count() as u32,
                1,
            ),
            (
                "parameter bytes",
                self.number("_param_0[").unwrap_or(0),
                kernel.params_size() as u32,
            ),
            (
                "threads",
                self.number(".maxntid ").unwrap_or(0),
                bounds.max_threads(),
            ),
            (
                "blocks",
                self.number(".minnctapersm ").unwrap_or(0),
                bounds.min_resident_blocks(),
            ),
            (
                "ranks",
                self.number(".reqnctapercluster ").unwrap_or(1),
                bounds.cluster_blocks(),
            ),
        ];
        let unequal = pairs
            .into_iter()
            .filter(|(_, found, declared)| found != declared);
        let describe = |(what, found, declared)| {
            format!(
                "{} has {found} {what}, but {declared} are declared",
                self.name
            )
        };
        unequal.map(describe).collect()
    }
}

/// How a built-in module's PTX differs from what `module` promises.
pub fn compare(ptx: &str, module: &Module) -> Vec<String> {
    let entries = parse(ptx);
    let mut problems = Vec::new();
    if !ptx.contains(&format!("\n.target {}\n", module.arch)) {
        problems.push(format!("is not for {}", module.arch));
    }
    for kernel in module.kernels {
        match entries.iter().find(|entry| entry.name == kernel.name()) {
            Some(entry) => problems.extend(entry.disagreements(kernel)),
            None => problems.push(format!("{} has no entry", kernel.name())),
        }
    }
    for Entry { name, body, .. } in entries {
        if module.kernels.iter().all(|kernel| kernel.name() != name) {
            problems.push(format!("{name} is not declared"));
        }
        if body.contains("\tcall") {
            problems.push(format!(
                "{name} can panic, or calls a function that was not inlined"
            ));
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use warpkit_std::{Arch, Bounds};

    use super::*;

    warpkit_std::module! {
        static SAMPLE: "sample", Arch::Sm80;
        K: [u64; 2] = |_| (), Bounds::threads(64);
    }

    const PTX: &str = "\n.target sm_80\n.visible .entry K(\n\t.param .align 8 .b8 K_param_0[16]\n)\n\
                       .maxntid 64, 1, 1\n{\n\tret;\n}\n";

    #[test]
    fn each_disagreement_is_found() {
        assert_eq!(compare(PTX, &SAMPLE), [""; 0]);
        for (from, to, cause) in [
            ("[16]", "[24]", "24 parameter bytes"),
            ("64, 1", "32, 1", "32 threads"),
            ("sm_80", "sm_75", "not for sm_80"),
            ("entry K", "entry L", "K has no entry"),
            ("ret", "call f", "can panic"),
        ] {
            let problems = compare(&PTX.replace(from, to), &SAMPLE);
            assert!(problems[0].contains(cause), "{problems:?}");
        }
    }

    #[test]
    fn the_committed_entries_match_their_declarations() {
        for target in super::super::targets() {
            let ptx = std::fs::read_to_string(&target.file).unwrap();
            let problems = target
                .module
                .map_or_else(Vec::new, |module| compare(&ptx, module));
            assert_eq!(problems, [""; 0], "{}", target.name);
        }
    }
}
