//! Choosing and opening a device.

use std::env;
use std::sync::Arc;

use super::{Device, Stream};
use crate::backend::{Context, StreamHandle, cpu, cuda};
use crate::error::{Error, ErrorKind, Result, during};
use crate::info::Identity;
use crate::profile::{Profile, Recorder};

const VARIABLE: &str = "WARPKIT_DEVICE";

impl Device {
    /// The device that `WARPKIT_DEVICE` names (`cuda`, `cuda:N`, `cpu`, `cpu:checked` or
    /// `cpu:profile`); without that variable, GPU 0, or else the simulator. The devices that
    /// `cpu:profile` gives share one [`Profile`], which goes to the standard error at exit.
    ///
    /// It falls back to the simulator only when there is no driver, no GPU or no `cuda` feature,
    /// and the device's `Display` then says which.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for another value of the variable, and the
    /// errors of [`Device::cuda`] for a GPU that was named, or that is there but fails.
    pub fn auto() -> Result<Self> {
        during("Device::auto", || match env::var_os(VARIABLE) {
            Some(name) if !name.is_empty() => Self::named(&name.to_string_lossy()),
            _ => match Self::cuda(0) {
                Err(error) if error.kind() == ErrorKind::NoDevice => {
                    let fallback = Some(error.message().to_owned());
                    Ok(Self::simulator(cpu::Settings {
                        fallback,
                        ..cpu::Settings::HOPPER
                    }))
                }
                opened => opened,
            },
        })
    }

    fn named(name: &str) -> Result<Self> {
        match (name, name.strip_prefix("cuda:").map(str::parse)) {
            ("cpu", _) => Ok(Self::cpu()),
            ("cpu:checked", _) => Ok(Self::cpu_checked()),
            ("cpu:profile", _) => Ok(Self::recording_to(Recorder::printed_at_exit())),
            ("cuda", _) => Self::cuda(0),
            (_, Some(Ok(ordinal))) => Self::cuda(ordinal),
            _ => Err(Error::unnamed(
                ErrorKind::InvalidArgument,
                format!(
                    "{VARIABLE} is {name:?}; use cuda, cuda:N, cpu, cpu:checked or cpu:profile"
                ),
            )),
        }
    }

    /// The GPU with this number, counted from 0 among those that `CUDA_VISIBLE_DEVICES` shows.
    ///
    /// warpkit shares the GPU's primary context with other CUDA libraries. It changes neither that
    /// context's flags nor which context is current on the calling thread.
    ///
    /// # Errors
    ///
    /// - [`NoDevice`](ErrorKind::NoDevice) without the `cuda` feature, a driver or that GPU.
    /// - [`Unsupported`](ErrorKind::Unsupported) for a card older than compute capability 7.5 or
    ///   a driver older than CUDA 11.2.
    /// - [`Driver`](ErrorKind::Driver) or [`OutOfMemory`](ErrorKind::OutOfMemory) if it fails.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        during("Device::cuda", || {
            Stream::new(Arc::new(cuda::open(ordinal, None)?), None).map(Self)
        })
    }

    /// The number of GPUs, which is at least 1.
    ///
    /// # Errors
    ///
    /// As [`Device::cuda`], saying why there is none.
    pub fn cuda_count() -> Result<usize> {
        during("Device::cuda_count", cuda::count)
    }

    /// The simulator, which runs the kernels' own source on the CPU. It is for testing and
    /// debugging, and far slower than CPU code written for the job.
    pub fn cpu() -> Self {
        Self::simulator(cpu::Settings::HOPPER)
    }

    /// The simulator with its checks on: a race, an access out of bounds, a read of unwritten
    /// memory or a divergent barrier is an error that names the source line.
    pub fn cpu_checked() -> Self {
        Self::simulator(cpu::Settings {
            checked: true,
            ..cpu::Settings::HOPPER
        })
    }

    /// The simulator with its profiler on, which counts each source line's uncoalesced accesses,
    /// bank conflicts and idle lanes.
    ///
    /// ```
    /// let device = warpkit::Device::cpu_profiled();
    /// let x = device.upload_slice(&[1.0f32; 4096])?;
    /// x.add(&x)?;
    /// let profile = device.take_profile()?;
    /// println!("{profile}");
    /// assert_eq!(profile.entries()[0].excess_transactions(), 0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn cpu_profiled() -> Self {
        Self::recording_to(Recorder::default())
    }

    fn recording_to(recorder: Recorder) -> Self {
        Self::simulator(cpu::Settings {
            recorder: Some(recorder),
            ..cpu::Settings::HOPPER
        })
    }

    /// The profile of the launches that have succeeded since the last call.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) unless this is [the profiling
    /// simulator](Self::cpu_profiled).
    pub fn take_profile(&self) -> Result<Profile> {
        during("take_profile", || match &self.info().identity {
            Identity::Simulator {
                recorder: Some(recorder),
                ..
            } => Ok(recorder.take()),
            _ => Err(Error::unnamed(
                ErrorKind::Unsupported,
                format!(
                    "{self} keeps no profile; use Device::cpu_profiled or {VARIABLE}=cpu:profile"
                ),
            )),
        })
    }

    /// For tests: another device of this one's kind, which plans as an older card would. A GPU
    /// cannot play a newer card, so that is left to the simulator.
    #[doc(hidden)]
    pub fn posing_as(&self, major: u32, minor: u32) -> Result<Self> {
        let compute_capability = (major, minor);
        match self.info().identity {
            Identity::Gpu { ordinal, .. }
                if compute_capability <= self.info().compute_capability =>
            {
                let context = cuda::open(ordinal, Some(compute_capability))?;
                Stream::new(Arc::new(context), None).map(Self)
            }
            Identity::Gpu { .. } => Ok(Self::simulator(cpu::Settings {
                compute_capability,
                ..cpu::Settings::HOPPER
            })),
            Identity::Simulator { checked, .. } => Ok(Self::simulator(cpu::Settings {
                compute_capability,
                multiprocessors: self.info().multiprocessors,
                l2_bytes: self.info().l2_bytes,
                checked,
                ..cpu::Settings::HOPPER
            })),
        }
    }

    /// For tests: a simulator that makes an H100's plans, checked if this device is.
    #[doc(hidden)]
    pub fn simulating_an_h100(&self) -> Self {
        let identity = &self.info().identity;
        Self::simulator(cpu::Settings {
            multiprocessors: 132,
            l2_bytes: 50 << 20,
            checked: matches!(identity, Identity::Simulator { checked: true, .. }),
            ..cpu::Settings::HOPPER
        })
    }

    fn simulator(settings: cpu::Settings) -> Self {
        let context: Context = cpu::open(settings);
        Self(Stream::from_handle(
            Arc::new(context),
            StreamHandle::NULL,
            None,
        ))
    }
}
