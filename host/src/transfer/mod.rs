//! Copies between the host and a device.

mod host_view;
mod pinned;
mod plain;
mod relay;
mod staging;
mod streaming;

pub use pinned::PinnedArray;
pub(crate) use staging::Staging;
