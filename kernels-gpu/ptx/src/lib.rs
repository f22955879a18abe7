//! Reads and rewrites PTX text, for warpkit's host, its builder and its build tasks.
//!
//! They pin this crate's exact version: its interface is not stable.
//!
//! ```
//! let text = ".version 7.0\n.entry scale(.param .u64 x, .param .f32 factor) { ret; }";
//! let module = warpkit_ptx::Module::parse(text);
//! let entry = module.entries().next().unwrap();
//! assert_eq!((entry.name, entry.parameter_sizes()), ("scale", Some(vec![8, 4])));
//! ```

pub mod dependent_launch;
pub mod flow;
mod function;
mod module;
mod tokens;
mod variable;

pub use function::{Function, FunctionKind};
pub use module::Module;
pub use tokens::{is_separator, words};
pub use variable::Variable;
