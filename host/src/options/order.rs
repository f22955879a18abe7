//! Options of searches.

/// Where [`searchsorted`](crate::DeviceRef::searchsorted) puts a value among those that equal it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Before the first.
    Left,
    /// After the last.
    Right,
}
