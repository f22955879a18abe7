//! The options of the operations, which both they and their plans read.

mod bins;
mod filter;
mod gray;
mod matmul;
mod neighbors;
mod order;
mod stats;

pub use bins::Bins;
pub(crate) use bins::Edges;
pub use filter::{Border, FilterKernel, FilterOptions};
pub use gray::{ChannelOrder, GrayOptions, GrayWeights};
pub use matmul::{Activation, MatmulKernel, MatmulOptions, Precision};
pub use neighbors::{Metric, NearestOptions};
pub use order::Side;
pub use stats::{NanPolicy, StatsOptions};
