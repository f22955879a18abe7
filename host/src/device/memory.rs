//! Asking about and limiting a device's memory.

use super::Device;
use crate::error::{Result, during};

/// How much of a device's memory warpkit holds, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryUsage {
    in_use: usize,
    reserved: usize,
    peak: usize,
}

impl MemoryUsage {
    /// What live arrays and running calls have asked for.
    pub fn in_use(&self) -> usize {
        self.in_use
    }

    /// What has been taken from the driver: the memory in use and what the pool keeps for reuse.
    pub fn reserved(&self) -> usize {
        self.reserved
    }

    /// The most in use at once since the device was opened or [`Device::reset_peak_memory`].
    pub fn peak(&self) -> usize {
        self.peak
    }
}

impl Device {
    /// How much memory this device holds.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let x = device.zeros::<f32>(&[1000])?;
    /// assert_eq!(device.memory()?.in_use(), 4000);
    /// drop(x);
    /// assert_eq!((device.memory()?.in_use(), device.memory()?.peak()), (0, 4000));
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn memory(&self) -> Result<MemoryUsage> {
        let pooled = during("memory", || self.context().enter()?.pooled_bytes())?;
        let ledger = &self.context().ledger;
        let in_use = ledger.in_use();
        Ok(MemoryUsage {
            in_use,
            reserved: pooled.max(in_use),
            peak: ledger.peak(),
        })
    }

    /// Restarts [`MemoryUsage::peak`] from what is in use now.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// drop(device.zeros::<f32>(&[1000])?);
    /// device.reset_peak_memory();
    /// assert_eq!(device.memory()?.peak(), 0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn reset_peak_memory(&self) {
        self.context().ledger.reset_peak();
    }

    /// Waits for the device, then returns the pool's unused memory to the driver for other
    /// libraries and processes to use.
    pub fn trim_memory(&self) -> Result<()> {
        during("trim_memory", || self.context().enter()?.trim_pool())
    }

    /// Makes this device, and its clones, refuse to have more than `bytes` in use. Arrays that
    /// exist are kept, and `usize::MAX` lifts the limit.
    ///
    /// ```
    /// # use warpkit::{Device, ErrorKind};
    /// let device = Device::auto()?;
    /// device.set_memory_limit(1 << 20);
    /// assert_eq!(device.zeros::<u8>(&[2 << 20]).unwrap_err().kind(), ErrorKind::OutOfMemory);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn set_memory_limit(&self, bytes: usize) {
        self.context().ledger.set_limit(bytes);
    }
}
