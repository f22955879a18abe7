//! Tests through the public API, on whichever device `WARPKIT_DEVICE` or the machine gives.

mod casts;
mod device;
mod elementwise;
mod enormous;
mod expressions;
mod filter;
mod gray;
mod heavy;
mod histogram;
mod host;
mod indexing;
mod many_axes;
mod matmul;
mod neighbors;
mod older_cards;
mod order;
mod pca;
mod profile;
mod reductions;
mod scans;
mod scratch;
mod softmax;
mod sparse;
mod stats;
mod support;
mod tensor_cores;
