//! Partial statistics on the host.

use std::fmt;

use warpkit_kernels::stats;

use crate::error::{Error, ErrorKind, Result};

/// The count, mean and M2 (the sum of squared deviations) of some values. Those of two parts
/// [`merge`](Self::merge) into those of the whole, so parts can be measured anywhere.
///
/// It holds more digits and range than its accessors return, so merging loses nothing to a large
/// mean or to huge or tiny values. The default is the moments of no values.
///
/// ```
/// use warpkit::Moments;
///
/// let whole = Moments::new(2, 1.5, 0.5)?.merge(Moments::new(2, 3.5, 0.5)?);
/// assert_eq!((whole.count(), whole.mean(), whole.variance(0)), (4, 2.5, 1.25));
/// # warpkit::Result::Ok(())
/// ```
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Moments(pub(super) stats::Moments);

impl Moments {
    /// The length of [`to_bytes`](Self::to_bytes).
    pub const BYTES: usize = size_of::<stats::Moments>();

    /// The moments of `count` values. A `mean` that is not finite stands for values that are not,
    /// and with no values `mean` and `m2` are ignored.
    ///
    /// # Errors
    /// If `mean` is finite but `m2` is negative or not finite.
    pub fn new(count: u64, mean: f64, m2: f64) -> Result<Self> {
        if count == 0 {
            return Ok(Self::default());
        }
        if mean.is_finite() && !(0.0..f64::INFINITY).contains(&m2) {
            let message = format!("M2 must be finite and not negative, but it is {m2}");
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                "Moments::new",
                message,
            ));
        }
        Ok(Self(stats::Moments::new(count, mean, m2)))
    }

    /// The number of values, without any NaNs that were omitted.
    pub fn count(&self) -> u64 {
        self.0.count()
    }

    /// The mean, which is NaN for no values.
    pub fn mean(&self) -> f64 {
        self.0.mean()
    }

    /// The sum of squared deviations from the mean.
    pub fn m2(&self) -> f64 {
        self.0.m2()
    }

    /// `m2 / (count - ddof)`, or NaN if `count <= ddof`.
    pub fn variance(&self, ddof: u32) -> f64 {
        self.0.variance(ddof.into())
    }

    /// The root of the variance, right even where the variance itself is out of range.
    pub fn std(&self, ddof: u32) -> f64 {
        self.0.std(ddof.into())
    }

    /// The moments of both sets of values together.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self(self.0.merge(other.0))
    }

    /// Everything that this holds, to send or to store. Every later release reads it back.
    ///
    /// The layout is little-endian: four `f64` (the count, the mean, what rounding took from the
    /// mean, M2), an `f32` (the sum of the values that are not finite) and an `i32` b. The mean's
    /// two parts are stored times 2^(600 (1 - b)), and M2 times the square of that.
    ///
    /// ```
    /// # use warpkit::Moments;
    /// let moments = Moments::new(2, 1.5, 0.5)?;
    /// assert_eq!(Moments::from_bytes(&moments.to_bytes())?, moments);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        const { assert!(cfg!(target_endian = "little")) };
        bytemuck::cast(self.0)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    ///
    /// # Errors
    /// If `bytes` has another length, or holds what no values could give.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let moments = bytemuck::try_pod_read_unaligned(bytes)
            .ok()
            .filter(stats::Moments::is_valid);
        moments.map(Self).ok_or_else(|| {
            let message = format!(
                "these {} bytes are not the {} that to_bytes writes",
                bytes.len(),
                Self::BYTES
            );
            Error::new(ErrorKind::InvalidArgument, "Moments::from_bytes", message)
        })
    }
}

impl fmt::Debug for Moments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Moments")
            .field("count", &self.count())
            .field("mean", &self.mean())
            .field("m2", &self.m2())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_layout_is_the_documented_one() {
        let mut bytes = [4.0, 2.5, 0.0, 5.0].map(f64::to_le_bytes).concat();
        bytes.extend([0, 0, 0, 0, 1, 0, 0, 0]);
        let moments = Moments::new(4, 2.5, 5.0).unwrap();
        assert_eq!(moments.to_bytes()[..], bytes);
        assert_eq!(Moments::from_bytes(&bytes).unwrap(), moments);
        assert!(Moments::from_bytes(&bytes[1..]).is_err());
        assert!(Moments::from_bytes(&[0xff; Moments::BYTES]).is_err());
    }
}
