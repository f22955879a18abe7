//! Sharing a GPU with another library, played by plain calls to the driver.

use std::process::Command;
use std::{env, ptr};

use anyhow::{Result, ensure};
use libloading::Library;
use warpkit::Device;

struct Driver(Library);

impl Driver {
    /// Calls a function that takes up to three integers or pointers.
    fn call(&self, name: &str, [a, b, c]: [usize; 3]) -> Result<()> {
        // SAFETY: each caller passes what its function takes; spare registers are ignored.
        let code = unsafe {
            self.0
                .get::<unsafe extern "C" fn(usize, usize, usize) -> u32>(name.as_bytes())?(
                a, b, c
            )
        };
        ensure!(code == 0, "{name} failed with {code}");
        Ok(())
    }

    /// Calls a function whose first argument is where its result goes.
    fn get(&self, name: &str, [b, c]: [usize; 2]) -> Result<usize> {
        let mut result = 0_usize;
        self.call(name, [ptr::from_mut(&mut result).expose_provenance(), b, c])?;
        Ok(result)
    }

    /// Makes a context current, and in it an allocation that holds `MARK`.
    fn move_in(&self, how: &str) -> Result<(usize, usize)> {
        self.call("cuInit", [0; 3])?;
        let context = self.get(how, [0, 0])?;
        self.call("cuCtxSetCurrent", [context, 0, 0])?;
        let memory = self.get("cuMemAlloc_v2", [8, 0])?;
        self.call(
            "cuMemcpyHtoD_v2",
            [memory, ptr::from_ref(&MARK).expose_provenance(), 8],
        )?;
        Ok((context, memory))
    }
}

static MARK: usize = 0x1234_5678_9abc;

fn share_the_gpu(how: &str, neighbour_first: bool) -> Result<()> {
    // SAFETY: the driver's initializers are made to run at any time.
    let driver = Driver(unsafe { Library::new("libcuda.so.1") }?);
    let early = neighbour_first.then(|| driver.move_in(how)).transpose()?;
    let x = Device::cuda(0).expect("a GPU").upload_slice(&[1.0_f32])?;
    let (context, memory) = early.map_or_else(|| driver.move_in(how), Ok)?;
    assert_eq!(x.add(&x)?.item()?, 2.0);
    drop(x);
    assert_eq!(driver.get("cuCtxGetCurrent", [0, 0])?, context);
    assert_eq!(driver.get("cuMemcpyDtoH_v2", [memory, 8])?, MARK);
    Ok(())
}

/// Each case runs this test again in a new process, where no other test holds the GPU open.
#[test]
#[ignore = "needs a GPU"]
fn heavy_a_neighbours_context_and_memory_survive_our_device() -> Result<()> {
    const CASE: &str = "WARPKIT_TEST_NEIGHBOUR";
    const CASES: [(&str, bool); 3] = [
        ("cuDevicePrimaryCtxRetain", true),
        ("cuDevicePrimaryCtxRetain", false),
        ("cuCtxCreate_v2", true),
    ];
    if let Ok(case) = env::var(CASE) {
        let (how, neighbour_first) = CASES[case.parse::<usize>()?];
        return share_the_gpu(how, neighbour_first);
    }
    for (number, case) in CASES.iter().enumerate() {
        let output = Command::new(env::current_exe()?)
            .args(["--include-ignored", "a_neighbours_context"])
            .env(CASE, number.to_string())
            .output()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        ensure!(
            output.status.success() && printed.contains("1 passed"),
            "{case:?}: {printed}"
        );
    }
    Ok(())
}
