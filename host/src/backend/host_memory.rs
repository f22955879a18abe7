//! How much memory the machine has.

use std::fs;

use super::out_of_memory;
use crate::Result;

/// Smaller requests are not worth reading a file for.
const CHECKED_BYTES: usize = 128 << 20;

pub(super) fn total() -> usize {
    meminfo("MemTotal:")
}

pub(super) fn available() -> usize {
    meminfo("MemAvailable:")
}

/// Refuses memory that is about to be written and is not there. Linux would promise it, and then
/// kill the process.
pub(crate) fn expect_available(bytes: usize) -> Result<()> {
    match (bytes >= CHECKED_BYTES).then(available) {
        Some(free) if free < bytes => {
            Err(out_of_memory(bytes, format!("the host has {free} free")))
        }
        _ => Ok(()),
    }
}

/// A line of `/proc/meminfo`, or a modest guess where there is no such file.
fn meminfo(field: &str) -> usize {
    let text = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let mut words = text.split_whitespace().skip_while(|&word| word != field);
    words
        .nth(1)
        .and_then(|kib| kib.parse().ok())
        .unwrap_or(8_usize << 20)
        << 10
}
