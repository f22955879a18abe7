//! PTX text, and what can be read from it without a driver.

use std::fmt;

/// The PTX that `warpkit-builder` made from a kernel crate. [`include_ptx!`](crate::include_ptx)
/// embeds it.
#[derive(Clone, Copy)]
pub struct Ptx(pub(super) Option<&'static str>);

impl Ptx {
    /// No PTX, for running kernels on the simulator alone, which needs only their Rust source.
    pub const NONE: Self = Self(None);

    /// Takes `text` as the compiled form of the kernels that will be launched from it.
    ///
    /// # Safety
    ///
    /// `warpkit-builder` made it from sound kernels.
    pub const unsafe fn new(text: &'static str) -> Self {
        Self(Some(text))
    }
}

impl fmt::Debug for Ptx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ptx")
            .field("bytes", &self.0.map_or(0, str::len))
            .finish()
    }
}

/// Embeds a file that `warpkit-builder` wrote, as a [`Ptx`]. The path is as for [`include_str!`].
///
/// The file becomes part of the program and is trusted like an object file that is linked into it.
/// Each launch checks that it was built from the same declaration of the kernel. For other PTX,
/// see [`Device::load_ptx`](crate::Device::load_ptx).
///
/// ```
/// # #[cfg(false)]
/// const PTX: warpkit::Ptx = warpkit::include_ptx!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
/// ```
#[macro_export]
macro_rules! include_ptx {
    ($path:expr $(,)?) => {{
        let text = ::core::include_str!($path);
        // SAFETY: a file that is compiled into the program is trusted as the rest of it is.
        unsafe { $crate::Ptx::new(text) }
    }};
}

/// What the text says about one entry of the builder's PTX.
pub(super) struct Declared {
    pub signature: Option<u32>,
    pub static_shared_bytes: u32,
}

/// Each entry's name and declaration.
pub(super) fn declarations(ptx: &str) -> impl Iterator<Item = (&str, Declared)> {
    let arrays: Vec<_> = ptx.lines().filter_map(shared_array).collect();
    // The assembler pads the static arrays up to the dynamic part, if the module has one.
    let align = if ptx.contains(".extern .shared") {
        1024
    } else {
        1
    };
    ptx.split(".visible .entry ")
        .skip(1)
        .filter_map(move |entry| {
            let (name, body) = entry.split_once('(')?;
            let mark = body
                .split_once(" signature=")
                .and_then(|(_, rest)| rest.lines().next());
            let used = arrays
                .iter()
                .filter(|(symbol, _)| body.contains(&format!(" {symbol};")));
            let declared = Declared {
                signature: mark.and_then(|mark| mark.trim().parse().ok()),
                static_shared_bytes: used
                    .map(|(_, bytes)| bytes)
                    .sum::<u32>()
                    .next_multiple_of(align),
            };
            Some((name, declared))
        })
}

fn shared_array(line: &str) -> Option<(&str, u32)> {
    let (symbol, rest) = line
        .strip_prefix(".shared ")?
        .rsplit(' ')
        .next()?
        .split_once('[')?;
    Some((symbol, rest.strip_suffix("];")?.parse().ok()?))
}

/// Each entry's name and the sizes of its parameters, in PTX from any compiler. An entry whose
/// parameters are not all understood has no sizes.
pub(super) fn parameter_sizes(ptx: &str) -> Vec<(String, Option<Vec<usize>>)> {
    let code: Vec<_> = ptx
        .lines()
        .filter_map(|line| line.split("//").next())
        .collect();
    let code = code.join(" ");
    let entries = code.split(".entry").skip(1).filter_map(|entry| {
        let header = entry.split('{').next()?;
        let (name, rest) = header.split_once('(').unwrap_or((header, ")"));
        let list = rest.split_once(')')?.0;
        let sizes = list.split(".param").skip(1).map(parameter_size).collect();
        Some((name.split_whitespace().next()?.to_owned(), sizes))
    });
    entries.collect()
}

/// The bytes of a parameter such as `.u64 x` or `.align 8 .b8 x[24]`.
fn parameter_size(declaration: &str) -> Option<usize> {
    let bits = |word: &str| {
        word.strip_prefix(['b', 'f', 's', 'u'])?
            .trim()
            .parse::<usize>()
            .ok()
    };
    let words = declaration
        .split_whitespace()
        .filter(|word| word.starts_with('.'));
    let bits = words.flat_map(|word| word.split('.')).find_map(bits)?;
    let count = match declaration.split_once('[') {
        Some((_, rest)) => rest.split_once(']')?.0.trim().parse().ok()?,
        None => 1,
    };
    (bits / 8).checked_mul(count)
}

#[test]
fn parameter_sizes_are_read_from_any_layout() {
    let ptx = "// .entry no(\n.visible .entry a(\n.param .u64 .ptr .align 4 p, // x\n\
               .param .align 8 .b8 q[24], .param .f32 r)\n{ ld.param.u64 }\n\
               .entry b { } .entry c(.param .texref t) {}";
    let (names, sizes): (Vec<_>, Vec<_>) = parameter_sizes(ptx).into_iter().unzip();
    assert_eq!(names, ["a", "b", "c"]);
    assert_eq!(sizes, [Some(vec![8, 24, 4]), Some(vec![]), None]);
}
