//! Benchmark cases: each is named by a string, checks its result, and races a baseline.

mod cases;
mod cublas;
mod data;
mod driver;
pub mod sets;
mod timing;

use std::cell::OnceCell;
use std::rc::Rc;

use anyhow::Result;
use warpkit::{Device, DeviceArray};

pub use cases::{FIRST_RESULT_FLAG, first_result};
pub use cublas::{Cublas, Gemm};
pub use driver::Driver;
pub use timing::{Timer, Times};

/// Enqueues one run of an operation.
pub type Call = Box<dyn FnMut() -> Result<()>>;

/// What a case's time is read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Device events around calls that only enqueue.
    Device,
    /// The host's clock around a call that returns when it is done.
    Wall,
    /// The host's clock around calls that only enqueue, without their work.
    Enqueue,
}

/// A case whose result has been checked, ready to be timed.
pub struct Contest {
    /// warpkit's public call.
    pub ours: Call,
    /// What it is held against, where that can run.
    pub baseline: Option<Baseline>,
    /// How both are timed.
    pub clock: Clock,
}

/// The other side of a [`Contest`].
pub struct Baseline {
    /// Its name in the results.
    pub name: &'static str,
    /// One run of it.
    pub call: Call,
}

impl Baseline {
    fn new(name: &'static str, call: impl FnMut() -> Result<()> + 'static) -> Self {
        let call = Box::new(call);
        Self { name, call }
    }
}

impl Contest {
    fn on_device(ours: impl FnMut() -> Result<()> + 'static, baseline: Option<Baseline>) -> Self {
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
        let device = Device::auto()?;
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

    /// cuBLAS, loaded on first use. Says once why it is missing on a GPU.
    fn cublas(&self) -> Option<Rc<Cublas>> {
        let load = || {
            Cublas::load(&self.device, self.driver.clone()?)
                .inspect_err(|error| eprintln!("no cuBLAS baseline: {error:#}"))
                .ok()
                .map(Rc::new)
        };
        self.cublas.get_or_init(load).clone()
    }

    /// A device-to-device copy whose reads and writes add up to `bytes`.
    fn copy_baseline(&self, bytes: usize) -> Result<Baseline> {
        let words = bytes.div_ceil(2 * size_of::<f32>());
        let from = data::Pattern::<f32>::normal(0).tile(&self.device, &[words])?;
        let mut to: DeviceArray<f32> = self.device.zeros(&[words])?;
        let driver = self.driver.clone();
        Ok(Baseline::new("copy", move || match &driver {
            Some(driver) => driver.copy(&from, &mut to),
            None => Ok(from.copy_into(&mut to)?),
        }))
    }
}
