//! Benchmark cases: each is named by a string, checks its result, and races a baseline.

mod calibration;
mod cases;
pub mod clusters;
mod cublas;
mod data;
mod driver;
pub mod sets;
mod timing;

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use warpkit::{Device, DeviceArray};

pub use cases::child_process;
pub use cublas::{Cublas, Gemm};
pub use driver::Driver;
pub use timing::{Timer, Times};

/// Enqueues one run of an operation.
pub type Call = Box<dyn FnMut() -> Result<()>>;

/// What a case's time is read from.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// Device events around calls that only enqueue.
    Device,
    /// Device events around the last second of a turn in which one side runs alone for two, so
    /// that the card has settled at the clock rate which its power limit allows that side.
    Sustained,
    /// The host's clock around a call that returns when it is done.
    Wall,
    /// The host's clock around calls that only enqueue, without their work.
    Enqueue,
    /// A function that runs the case once, and gives the time of the part that counts.
    Reported(fn() -> Result<Duration>),
}

/// A case whose result has been checked, ready to be timed.
pub struct Contest {
    /// warpkit's public call.
    pub ours: Call,
    /// What it is held against.
    pub baseline: Baseline,
    /// How both are timed.
    pub clock: Clock,
}

/// The other side of a [`Contest`].
pub enum Baseline {
    /// A call that takes turns with warpkit's.
    Call {
        /// Its name in the results.
        name: &'static str,
        /// One run of it.
        call: Call,
    },
    /// `ms` in the results: the case has nothing to be held against, and reports only its time.
    TimeOnly,
    /// `none` in the results: the case has a baseline, which cannot run on this machine.
    Unavailable,
}

impl Baseline {
    fn new(name: &'static str, call: impl FnMut() -> Result<()> + 'static) -> Self {
        let call = Box::new(call);
        Self::Call { name, call }
    }

    /// Its name in the results.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Call { name, .. } => name,
            Self::TimeOnly => "ms",
            Self::Unavailable => "none",
        }
    }

    /// One run of it, if there is anything to run.
    pub fn call(&mut self) -> Option<&mut Call> {
        match self {
            Self::Call { call, .. } => Some(call),
            Self::TimeOnly | Self::Unavailable => None,
        }
    }
}

impl Contest {
    fn on_device(ours: impl FnMut() -> Result<()> + 'static, baseline: Baseline) -> Self {
        Self {
            ours: Box::new(ours),
            baseline,
            clock: Clock::Device,
        }
    }
}

/// A device, with NVIDIA's own libraries beside it if it is a GPU.
pub struct Bench {
    cublas: OnceCell<Option<Rc<Cublas>>>,
    driver: Option<Rc<Driver>>,
    device: Device,
}

impl Bench {
    /// Opens [`Device::auto`].
    pub fn open() -> Result<Self> {
        Self::on(Device::auto()?)
    }

    /// Runs cases on `device`.
    pub fn on(device: Device) -> Result<Self> {
        let driver = if device.info().is_simulator() {
            None
        } else {
            Some(Rc::new(Driver::attach(device.stream())?))
        };
        Ok(Self {
            cublas: OnceCell::new(),
            driver,
            device,
        })
    }

    /// The device that cases run on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Makes the inputs of the case called `name`, runs it once and checks the result.
    pub fn prepare(&self, name: &str) -> Result<Contest> {
        cases::prepare(self, name)
    }

    /// Checks and times the product called `name` under many of its plans, and gives a line for each.
    pub fn time_plans(
        &self,
        timer: &mut Timer,
        name: &str,
        budget: Duration,
    ) -> Result<Vec<String>> {
        cases::time_plans(self, timer, name, budget)
    }

    /// cuBLAS, loaded on first use. On a GPU, prints once its version or why it is missing.
    fn cublas(&self) -> Option<Rc<Cublas>> {
        let load = || {
            Cublas::load(&self.device, self.driver.clone()?)
                .inspect(|cublas| eprintln!("cuBLAS version: {}", cublas.version()))
                .inspect_err(|error| eprintln!("no cuBLAS baseline: {error:#}"))
                .ok()
                .map(Rc::new)
        };
        self.cublas.get_or_init(load).clone()
    }

    /// [`Self::copy`] as the baseline `copy`.
    fn copy_baseline(&self, bytes: usize) -> Result<Baseline> {
        let (name, call) = ("copy", self.copy(bytes)?);
        Ok(Baseline::Call { name, call })
    }

    /// A device-to-device copy whose reads and writes add up to `bytes`.
    fn copy(&self, bytes: usize) -> Result<Call> {
        let words = bytes.div_ceil(2 * size_of::<f32>());
        let from = data::Pattern::<f32>::normal(0).tile(&self.device, &[words])?;
        let mut to: DeviceArray<f32> = self.device.zeros(&[words])?;
        let driver = self.driver.clone();
        Ok(Box::new(move || match &driver {
            Some(driver) => driver.copy(&from, &mut to),
            None => Ok(from.copy_into(&mut to)?),
        }))
    }
}
