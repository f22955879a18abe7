//! Copies between the host and a device.

mod host_view;
mod plain;
mod staging;

pub(crate) use staging::Staging;
