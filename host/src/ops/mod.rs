//! The operations: each validates its arguments, asks `plan` what to launch, and launches it.
