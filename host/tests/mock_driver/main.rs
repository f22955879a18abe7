//! The CUDA backend against a mock driver, which needs no GPU and no toolkit.

#![cfg(cuda_backend)]

mod busy;
mod config;
mod eviction;
mod failures;
mod launches;
mod mock;
mod opening;
mod ordering;
mod recordings;

use warpkit::{ErrorKind, Result};

#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.err().expect("the call fails");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "no {words:?} in: {error}"
    );
}
