//! Options of nearest neighbours.

/// How far apart two points are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The length of their difference.
    #[default]
    Euclidean,
    /// One less the cosine of the angle between them, from 0 to 2.
    Cosine,
}

/// Options of [`nearest_with`](crate::DeviceRef::nearest_with).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct NearestOptions {
    pub(crate) metric: Metric,
    pub(crate) chunk_bytes: Option<usize>,
}

impl NearestOptions {
    /// Euclidean distances.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the distance.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = metric;
        self
    }

    /// Sets the memory for one chunk's scores, so that a small test has several chunks.
    #[doc(hidden)]
    pub fn chunk_bytes(mut self, bytes: usize) -> Self {
        self.chunk_bytes = Some(bytes);
        self
    }
}
