//! Turning errors and panics into a status and a message.

use std::panic::{self, AssertUnwindSafe};

use warpkit::{Error, ErrorKind};

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Status {
    /// It worked.
    Ok,
    /// A pointer, a shape or `WARPKIT_DEVICE` is wrong.
    InvalidArgument,
    /// The device or the host is out of memory.
    OutOfMemory,
    /// The GPU that was asked for is not there.
    NoDevice,
    /// The card, its driver or a kernel failed.
    DeviceFailed,
    /// warpkit panicked.
    InternalError,
    /// A handle names no array of this workspace.
    StaleHandle,
    /// The sizes of arrays do not fit together.
    SizeMismatch,
    /// The result would be complex.
    ComplexResult,
}

/// A zero-terminated text.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Message(pub [u8; 1024]);

impl Message {
    fn set(&mut self, text: &str) {
        let len = text.floor_char_boundary(self.0.len() - 1);
        self.0[..len].copy_from_slice(&text.as_bytes()[..len]);
        self.0[len] = 0;
    }
}

pub(crate) struct Failure(pub Status, pub String);

impl Failure {
    pub fn invalid(reason: impl Into<String>) -> Self {
        Self(Status::InvalidArgument, reason.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Shape | ErrorKind::InvalidArgument => Status::InvalidArgument,
            ErrorKind::OutOfMemory => Status::OutOfMemory,
            ErrorKind::NoDevice => Status::NoDevice,
            _ => Status::DeviceFailed,
        };
        Self(status, error.to_string())
    }
}

/// Runs `work` so that no panic leaves it, and puts its text or its failure's in `message`.
pub(crate) fn guard(
    message: Option<&mut Message>,
    work: impl FnOnce() -> Result<String, Failure>,
) -> Status {
    let (status, text) = match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(text)) => (Status::Ok, text),
        Ok(Err(Failure(status, text))) => (status, text),
        Err(_) => (
            Status::InternalError,
            "warpkit panicked; standard error has the place".into(),
        ),
    };
    if let Some(message) = message {
        message.set(&text);
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guard(None, || panic!("planted")), Status::InternalError);
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        let mut message = Message([1; 1024]);
        message.set(&"é".repeat(600));
        let text = std::ffi::CStr::from_bytes_until_nul(&message.0).unwrap();
        assert_eq!(text.to_str().unwrap(), "é".repeat(511));
    }
}
