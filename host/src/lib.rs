//! ndarray on the GPU, with every kernel written in Rust.
//!
//! ```
//! use warpkit::Device;
//! use warpkit::ndarray::{Array2, array};
//!
//! let device = Device::auto()?;
//! let x = device.upload(&array![[3.0f32, 5.0], [8.0, 0.0]])?;
//! let y = device.upload(&array![[4.0f32, 12.0], [6.0, 1.0]])?;
//! let lengths = (x.lazy() * &x + y.lazy() * &y).sqrt().eval()?; // one kernel
//! let product: Array2<f32> = lengths.matmul(&x.t())?.download()?;
//! assert_eq!(product, array![[80.0, 40.0], [35.0, 80.0]]);
//! # warpkit::Result::Ok(())
//! ```
//!
//! - A [`Device`] is an NVIDIA GPU, or a simulator that runs the same kernels on the CPU.
//! - A [`DeviceArray`] owns memory on one. It and its views dereference to [`DeviceRef`], **where
//!   every operation is documented**.
//! - `op` allocates its result, `op_with` takes options, `op_into` writes to an array or view, and
//!   `op_in_place` overwrites its input.
//! - [`lazy`](DeviceRef::lazy) starts an [`Expr`], which has the operators and the elementwise
//!   functions, and runs as one kernel.
//! - Operations are put on a [`Stream`] and return at once. Downloads wait for what they need.
//! - [`Device::record_graph`] records a loop of small operations, to replay with one launch.
//! - Every failure is an [`Error`] that names the operation and the cause.
//!
//! # Features
//!
//! `cuda`, off by default, adds GPUs on Linux. The binary needs only a driver, and still runs without one.
//! To build with no CUDA toolkit, set `CUDA_LIBRARY_PATH` to a folder that has an empty `lib64/`.
//!
//! `sprs`, off by default, converts a [`CsrMatrix`] to and from that crate's matrices.

// The modules form layers, which `tests/layers.rs` lists and enforces.
mod array;
mod backend;
mod custom;
mod device;
mod element;
mod error;
mod expr;
mod grid;
mod host_memory;
mod info;
mod layout;
mod lock;
mod neighbors;
mod ops;
mod options;
mod out_of_core;
mod pca;
mod plan;
mod profile;
mod program;
mod sparse;
mod transfer;

pub use array::{DeviceArray, DeviceRef, DeviceView, DeviceViewMut, ManagedArray};
pub use custom::*;
pub use device::{Device, Event, MemoryUsage, Recording, Stream};
pub use element::{
    Bitwise, DType, Element, Filterable, Float, Integer, Mask, Numeric, Pixel, Real,
};
pub use error::{Error, ErrorKind, Result};
pub use expr::{Axes, Expr, Operand, SkipNan};
pub use half::{bf16, f16};
pub use info::DeviceInfo;
pub use ndarray;
pub use ops::*;
pub use options::*;
pub use out_of_core::{HostOptions, Progress, normalize_across};
pub use pca::Pca;
pub use plan::matmul::MatmulPlan;
pub use profile::{MemoryOperation, Profile, ProfileEntry};
pub use sparse::CsrMatrix;
pub use transfer::PinnedArray;
