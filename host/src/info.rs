//! The facts about a device that plans and users ask for.

use std::fmt;

use warpkit_std::{Arch, Bounds};

use crate::profile::Recorder;

/// The first CUDA whose driver loads the built-in modules for `arch`. Those for Hopper are PTX 8.0.
pub(crate) fn oldest_driver(arch: Arch) -> (u32, u32) {
    if arch.min_capability() >= (9, 0) {
        (12, 0)
    } else {
        (11, 0)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Identity {
    #[cfg_attr(not(cuda_backend), expect(dead_code))]
    Gpu { ordinal: usize, driver: (u32, u32) },
    /// `fallback` says why no GPU was used, if one was looked for.
    Simulator {
        checked: bool,
        recorder: Option<Recorder>,
        fallback: Option<String>,
    },
}

/// What one streaming multiprocessor holds, and how fast it computes in `f64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Multiprocessor {
    pub shared_bytes: u32,
    /// The most of that for one block. The driver takes the rest again for every block.
    pub shared_bytes_per_block: u32,
    pub threads: u32,
    pub f64_slowdown: u32,
}

impl Multiprocessor {
    /// That of the usual card with a compute capability, for the simulator and for posing.
    pub fn typical(compute_capability: (u32, u32)) -> Self {
        let (shared_kib, block_kib, threads, f64_slowdown) = match compute_capability {
            (..8, _) => (64, 64, 1024, 32),
            (8, 0) => (164, 163, 2048, 2),
            (8, 7) => (164, 163, 1536, 64),
            (9..=11, _) => (228, 227, 2048, 2),
            _ => (100, 99, 1536, 64),
        };
        Self {
            shared_bytes: shared_kib << 10,
            shared_bytes_per_block: block_kib << 10,
            threads,
            f64_slowdown,
        }
    }
}

/// All of a device that a plan can depend on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Card {
    compute_capability: (u32, u32),
    driver: Option<(u32, u32)>,
    multiprocessors: u32,
    multiprocessor: Multiprocessor,
    l2_bytes: usize,
}

/// What a [`Device`](crate::Device) is and what it can hold.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub(crate) identity: Identity,
    pub(crate) name: String,
    pub(crate) compute_capability: (u32, u32),
    pub(crate) multiprocessors: u32,
    pub(crate) multiprocessor: Multiprocessor,
    pub(crate) l2_bytes: usize,
    pub(crate) total_memory: usize,
}

impl DeviceInfo {
    /// The product name, such as `NVIDIA H100 80GB HBM3` or `CPU simulator`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The major and minor compute capability. The simulator stands for `(9, 0)`.
    pub fn compute_capability(&self) -> (u32, u32) {
        self.compute_capability
    }

    /// The number of streaming multiprocessors.
    pub fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    /// The most shared memory that one block can have, in bytes.
    pub fn shared_bytes_per_block(&self) -> u32 {
        self.multiprocessor.shared_bytes_per_block
    }

    /// The size of the L2 cache, in bytes.
    pub fn l2_bytes(&self) -> usize {
        self.l2_bytes
    }

    /// The device's memory, in bytes. For the simulator it is the machine's.
    pub fn total_memory(&self) -> usize {
        self.total_memory
    }

    /// Whether kernels run on the CPU.
    pub fn is_simulator(&self) -> bool {
        matches!(self.identity, Identity::Simulator { .. })
    }

    /// How many times slower the CUDA cores are in `f64` than in `f32`: 2 on an A100 or H100, 32
    /// on a T4, and 64 on a GeForce card.
    pub(crate) fn f64_slowdown(&self) -> u32 {
        self.multiprocessor.f64_slowdown
    }

    /// The blocks of a kernel that are sure to share a multiprocessor: as many as its registers
    /// were limited for, if the shared memory and the threads suffice. At least one.
    pub(crate) fn resident_blocks(&self, bounds: Bounds) -> u32 {
        let Multiprocessor {
            shared_bytes,
            shared_bytes_per_block,
            threads,
            ..
        } = self.multiprocessor;
        let taken = bounds.dynamic_shared_bytes() + (shared_bytes - shared_bytes_per_block);
        (bounds.min_resident_blocks())
            .min(shared_bytes / taken.max(1))
            .min(threads / bounds.max_threads())
            .max(1)
    }

    /// The same device, described as the usual card with an older compute capability. It keeps its
    /// own multiprocessor if that card's has more shared memory.
    #[cfg_attr(not(cuda_backend), allow(dead_code))]
    pub(crate) fn posing_as(mut self, compute_capability: (u32, u32)) -> Self {
        let posed = Multiprocessor::typical(compute_capability);
        if posed.shared_bytes <= self.multiprocessor.shared_bytes {
            self.multiprocessor = posed;
        }
        self.compute_capability = compute_capability;
        self
    }

    pub(crate) fn card(&self) -> Card {
        Card {
            compute_capability: self.compute_capability,
            driver: self.driver_version(),
            multiprocessors: self.multiprocessors,
            multiprocessor: self.multiprocessor,
            l2_bytes: self.l2_bytes,
        }
    }

    /// Whether both the card and the driver take the built-in modules for `arch`.
    pub(crate) fn can_load(&self, arch: Arch) -> bool {
        let (major, minor) = self.compute_capability;
        arch.runs_on(major, minor)
            && self
                .driver_version()
                .is_none_or(|driver| driver >= oldest_driver(arch))
    }

    /// Whether two devices draw on the same memory: one GPU's, or the host's.
    pub(crate) fn shares_memory_with(&self, other: &Self) -> bool {
        let ordinal = |info: &Self| match info.identity {
            Identity::Gpu { ordinal, .. } => Some(ordinal),
            Identity::Simulator { .. } => None,
        };
        ordinal(self) == ordinal(other)
    }

    /// The newest CUDA version that the driver supports, as major and minor; `None` on the
    /// simulator.
    pub fn driver_version(&self) -> Option<(u32, u32)> {
        match self.identity {
            Identity::Gpu { driver, .. } => Some(driver),
            Identity::Simulator { .. } => None,
        }
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        match &self.identity {
            Identity::Gpu { ordinal, .. } => write!(f, " (cuda:{ordinal})"),
            Identity::Simulator { checked: true, .. } => f.write_str(" (checked)"),
            Identity::Simulator {
                recorder: Some(_), ..
            } => f.write_str(" (profiled)"),
            Identity::Simulator {
                fallback: Some(reason),
                ..
            } => write!(f, " ({reason})"),
            Identity::Simulator { .. } => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;

    #[test]
    fn residency_is_limited_by_registers_shared_memory_and_threads() {
        let resident = |card, threads, kib: u32| {
            let bounds = Bounds::threads(threads).min_blocks(4);
            let info = Device::cpu().info().clone().posing_as(card);
            info.resident_blocks(bounds.shared_bytes(kib << 10))
        };
        let cards = [(9, 0), (8, 0), (8, 6), (7, 5)];
        assert_eq!(cards.map(|card| resident(card, 128, 96)), [2, 1, 1, 1]);
        assert_eq!(cards.map(|card| resident(card, 128, 32)), [4, 4, 3, 2]);
        // The driver's 1 KiB for each block leaves no room for a second.
        assert_eq!(resident((8, 6), 128, 50), 1);
        assert_eq!(cards.map(|card| resident(card, 512, 0)), [4, 4, 3, 2]);
    }
}
