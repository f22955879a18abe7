//! What lies beyond the edge of an image.

/// How an image continues past its edges, shown for the row `a b c d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u32)]
#[non_exhaustive]
pub enum Border {
    /// `0 0 | a b c d | 0 0`: SciPy's `constant`.
    Zero,
    /// `a a | a b c d | d d`: SciPy's `nearest`.
    Replicate,
    /// `b a | a b c d | d c`: SciPy's `reflect`, and its default.
    #[default]
    Reflect,
    /// `c b | a b c d | c b`: SciPy's `mirror`, and OpenCV's default.
    Mirror,
    /// `c d | a b c d | a b`: SciPy's `wrap`.
    Wrap,
}

impl Border {
    /// The index in `0..len` that `index` stands for, or `None` if it stands for a zero.
    #[inline]
    pub(super) fn resolve(self, index: i64, len: i64) -> Option<i64> {
        if (index as u64) < len as u64 {
            return Some(index);
        }
        // A period is the image and then, unless it wraps, the image backwards.
        let (period, last) = match self {
            Self::Zero => return None,
            Self::Replicate => return Some(if index < 0 { 0 } else { len - 1 }),
            Self::Reflect => (2 * len, 2 * len - 1),
            Self::Mirror => (2 * len - 2, 2 * len - 2),
            Self::Wrap => (len, 0),
        };
        let phase = index.rem_euclid(period.max(1));
        Some(if phase < len { phase } else { last - phase })
    }
}
