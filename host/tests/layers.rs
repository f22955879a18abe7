//! The modules of `src` import only from those below them.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. Within a layer too, a module may use only those before it.
const LAYERS: &[&[&str]] = &[
    &[
        "lock",
        "error",
        "element",
        "host_memory",
        "layout",
        "options",
        "profile",
        "info",
        "grid",
        "program",
    ],
    &["backend"],
    &["device"],
    &["array", "plan"],
    &["ops", "expr"],
    &[
        "transfer",
        "custom",
        "out_of_core",
        "pca",
        "neighbors",
        "sparse",
    ],
];

/// These need no device, so they may use only the bottom layer.
const PURE: &[&str] = &["plan"];

fn may_import(module: &str, imported: &str) -> bool {
    let position = |name| LAYERS.concat().iter().position(|&listed| listed == name);
    let is_below = matches!((position(imported), position(module)), (Some(a), Some(b)) if a <= b);
    is_below && (!PURE.contains(&module) || imported == module || LAYERS[0].contains(&imported))
}

/// The first name of each path from the crate's root, in a file that is `depth` modules deep.
/// Comments may link to anything, and a file's tests, which come last, may use anything.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let code = source.split("\n#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code.lines().filter_map(|line| line.split("//").next());
    let code = lines.collect::<String>().replace("$crate::", "");
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let first_name = |path: &str| {
        let end = path.find(|c: char| !c.is_alphanumeric() && c != '_');
        path[..end.unwrap_or(path.len()).max(1)].to_owned()
    };
    code.split("crate::").skip(1).map(first_name).collect()
}

fn source_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| source_files(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn no_module_imports_from_a_higher_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut problems = Vec::new();
    for file in source_files(&root) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let names: Vec<_> = path.iter().map(|name| name.to_str().unwrap()).collect();
        if names == ["lib"] || names.ends_with(&["tests"]) {
            continue;
        }
        let module = names[0];
        assert!(may_import(module, module), "give {module} a layer");
        let depth = names.len() - usize::from(names.ends_with(&["mod"]));
        for imported in imports(&fs::read_to_string(&file).unwrap(), depth) {
            if !may_import(module, &imported) {
                problems.push(format!("{} uses crate::{imported}", path.display()));
            }
        }
    }
    assert!(
        problems.is_empty(),
        "import from a lower module, by its own path: {problems:#?}"
    );
}

#[test]
fn the_check_sees_each_way_up() {
    let source = "use crate::device::Stream;\nuse crate::{Error, Result}; // crate::ops\n\
                  fn f(_: super::super::array::RawView, _: crate::Device) {}";
    let found = imports(source, 2);
    assert_eq!(found, ["device", "{", "array", "Device"]);
    assert!(found.iter().all(|name| !may_import("backend", name)));
    assert!(may_import("array", "device") && !may_import("plan", "device"));
}
