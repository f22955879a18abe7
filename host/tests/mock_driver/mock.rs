//! Building, loading and steering the mock driver.

use std::ffi::{CStr, c_char};
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, thread};

use libloading::Library;
use warpkit::Device;

use crate::config::Config;

/// Loaded under the driver's name, so the loader hands it to warpkit even beside a real one.
static DRIVER: LazyLock<Mutex<Library>> = LazyLock::new(|| {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let library = folder.path().join("libcuda.so.1");
    let status = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args([
            "--edition=2024",
            "--crate-type=cdylib",
            "--crate-name=cuda",
            "-Dwarnings",
        ])
        .arg("-Clink-arg=-Wl,-soname,libcuda.so.1")
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/mock_driver/driver/lib.rs"
        ))
        .arg("-o")
        .arg(&library)
        .status();
    assert!(status.expect("rustc runs").success());
    // SAFETY: the mock has no initializers.
    Mutex::new(unsafe { Library::new(library) }.unwrap())
});

/// The driver, for one test at a time. Dropping it asserts that nothing leaked or was misused.
pub struct Mock(MutexGuard<'static, Library>);

impl Mock {
    pub fn new(config: Config) -> Self {
        let mock = Self(DRIVER.lock().unwrap_or_else(PoisonError::into_inner));
        mock.send("mock_reset", config);
        mock
    }

    /// A healthy driver, and its GPU. Bound in this order, the device drops first.
    pub fn open() -> (Self, Device) {
        (Self::new(Config::HOPPER), Device::cuda(0).unwrap())
    }

    pub fn configure(&self, config: Config) {
        self.send("mock_configure", config);
    }

    pub fn calls(&self) -> Vec<String> {
        self.lines("mock_calls")
    }

    pub fn count(&self, name: &str) -> usize {
        self.calls().iter().filter(|call| *call == name).count()
    }

    /// The calls that `work` makes.
    pub fn calls_in(&self, work: impl FnOnce()) -> Vec<String> {
        let before = self.calls().len();
        work();
        self.calls().split_off(before)
    }

    fn send(&self, name: &str, config: Config) {
        // SAFETY: both setters have this signature.
        unsafe {
            self.0
                .get::<extern "C" fn(Config)>(name.as_bytes())
                .unwrap()(config)
        }
    }

    fn lines(&self, name: &str) -> Vec<String> {
        // SAFETY: both getters have this signature, and their text lasts until the next call.
        let text = unsafe {
            CStr::from_ptr(self
                .0
                .get::<extern "C" fn() -> *const c_char>(name.as_bytes())
                .unwrap()())
        };
        text.to_str().unwrap().lines().map(String::from).collect()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        if !thread::panicking() {
            assert_eq!(
                self.lines("mock_problems"),
                [""; 0],
                "after {:?}",
                self.calls()
            );
        }
    }
}
