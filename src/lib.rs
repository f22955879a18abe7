//! What the examples, benchmarks and tests share.
