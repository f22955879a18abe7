//! cuBLAS, found and loaded at run time.

use std::env;
use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{from_ref, null_mut};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;
use warpkit::{DType, Device, DeviceArray, DeviceRef, Float, Precision};

use super::driver::{Driver, Handle, call};

const VERSIONS: [u32; 2] = [13, 12];
const WORKSPACE_BYTES: usize = 32 << 20;
const DEFAULT_ALGORITHM: c_int = -1;

/// A batch of products of row-major matrices, each operand stored as it is or transposed.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    /// The number of products.
    pub batch: usize,
    /// The rows of C.
    pub m: usize,
    /// The columns of C.
    pub n: usize,
    /// The length of each sum.
    pub k: usize,
    /// Whether A is stored as its transpose.
    pub a_transposed: bool,
    /// Whether B is stored as its transpose.
    pub b_transposed: bool,
    /// How `f32` is multiplied.
    pub precision: Precision,
}

/// A cuBLAS handle on a warpkit device's stream.
pub struct Cublas {
    library: Library,
    handle: Handle,
    /// Major, minor and patch.
    version: [c_int; 3],
    driver: Rc<Driver>,
    _workspace: DeviceArray<u8>,
}

impl Cublas {
    /// Finds the library, and makes a handle on the stream of `driver`.
    pub fn load(device: &Device, driver: Rc<Driver>) -> Result<Self> {
        let library = find_library()?;
        let workspace = device.zeros::<u8>(&[WORKSPACE_BYTES])?;
        // The handle's stream need not be the one that zeroes the workspace.
        device.synchronize()?;
        let mut version = [0; 3];
        for (property, value) in (0..).zip(&mut version) {
            // SAFETY: the signature is that of cublas_api.h, where the properties 0 to 2 are the
            // parts of the version, and `value` is a live integer.
            unsafe { call!(library, "cublasGetProperty", property => c_int, value => *mut c_int) };
        }
        let mut handle = null_mut();
        // SAFETY: the signatures are those of cublas_api.h. `Self` holds the workspace and, through
        // `driver`, the stream until `drop` has destroyed the handle.
        driver.with_stream(|stream| unsafe {
            call!(library, "cublasCreate_v2", &mut handle => *mut Handle);
            call!(library, "cublasSetStream_v2", handle => Handle, stream => Handle);
            call!(library, "cublasSetWorkspace_v2", handle => Handle,
                workspace.as_device_ptr() => u64, WORKSPACE_BYTES => usize);
            Ok(())
        })?;
        Ok(Self {
            library,
            handle,
            version,
            driver,
            _workspace: workspace,
        })
    }

    /// The library's version, such as `13.0.2`.
    pub fn version(&self) -> String {
        self.version.map(|part| part.to_string()).join(".")
    }

    /// Enqueues `c = a b` for contiguous arrays. Emulated precision gets plain SGEMM.
    pub fn multiply<T: Float>(
        &self,
        gemm: Gemm,
        a: &DeviceRef<T>,
        b: &DeviceRef<T>,
        c: &mut DeviceRef<T>,
    ) -> Result<()> {
        let Gemm { batch, m, n, k, .. } = gemm;
        for (array, rows, columns) in [(a, m, k), (b, k, n), (&*c, m, n)] {
            self.driver.require_usable(array)?;
            let len = rows
                .checked_mul(columns)
                .and_then(|len| len.checked_mul(batch));
            ensure!(len == Some(array.len()), "the arrays do not fit {gemm:?}");
        }
        let in_f64: [*const c_void; 2] = [&1f64, &0f64].map(|x| from_ref(x).cast());
        let in_f32: [*const c_void; 2] = [&1f32, &0f32].map(|x| from_ref(x).cast());
        // The values of `cudaDataType` and `cublasComputeType_t`, and scalars of the compute type.
        let (data, compute, [alpha, beta]) = match (T::DTYPE, gemm.precision) {
            (DType::F64, _) => (1, 70, in_f64),
            (DType::F32, Precision::Tf32) => (0, 77, in_f32),
            (DType::F32, _) => (0, 68, in_f32),
            (DType::F16, _) => (2, 68, in_f32),
            (DType::Bf16, _) => (14, 68, in_f32),
            (other, _) => bail!("cuBLAS has no product of {other}"),
        };
        let int = |side| c_int::try_from(side).context("cuBLAS takes sides below 2^31");
        let (batch, m, n, k) = (int(batch)?, int(m)?, int(n)?, int(k)?);
        let a_pitch = if gemm.a_transposed { m } else { k };
        let b_pitch = if gemm.b_transposed { k } else { n };
        let (a_op, b_op) = (gemm.a_transposed.into(), gemm.b_transposed.into());
        let (a, b, c) = (a.as_device_ptr(), b.as_device_ptr(), c.as_device_ptr());
        let area = |rows, columns| i64::from(rows) * i64::from(columns);
        // cuBLAS is column-major, so it is asked for the transpose, B^T A^T.
        // SAFETY: the signatures are those of cublas_api.h. The loop above checked that each array
        // is contiguous, of the length that cuBLAS will use, and freed in this stream's order.
        self.driver.with_stream(|_| unsafe {
            if batch == 1 {
                call!(self.library, "cublasGemmEx", self.handle => Handle,
                    b_op => c_int, a_op => c_int, n => c_int, m => c_int, k => c_int,
                    alpha => *const c_void,
                    b => u64, data => c_int, b_pitch => c_int,
                    a => u64, data => c_int, a_pitch => c_int,
                    beta => *const c_void,
                    c => u64, data => c_int, n => c_int,
                    compute => c_int, DEFAULT_ALGORITHM => c_int);
            } else {
                call!(self.library, "cublasGemmStridedBatchedEx", self.handle => Handle,
                    b_op => c_int, a_op => c_int, n => c_int, m => c_int, k => c_int,
                    alpha => *const c_void,
                    b => u64, data => c_int, b_pitch => c_int, area(k, n) => i64,
                    a => u64, data => c_int, a_pitch => c_int, area(m, k) => i64,
                    beta => *const c_void,
                    c => u64, data => c_int, n => c_int, area(m, n) => i64,
                    batch => c_int, compute => c_int, DEFAULT_ALGORITHM => c_int);
            }
            Ok(())
        })
    }

    /// Enqueues one triangle of a Gram product of the contiguous `x`, which is A as `gemm` stores it.
    /// Any precision gets plain SSYRK.
    pub fn syrk<T: Float>(&self, gemm: Gemm, x: &DeviceRef<T>, c: &mut DeviceRef<T>) -> Result<()> {
        const LOWER: c_int = 0;
        let fits = x.len() == gemm.m * gemm.k && c.len() == gemm.m * gemm.m;
        ensure!(
            T::DTYPE == DType::F32 && fits,
            "the arrays do not fit a syrk of {gemm:?}"
        );
        [x, &*c]
            .into_iter()
            .try_for_each(|array| self.driver.require_usable(array))?;
        let (side, k) = (c_int::try_from(gemm.m)?, c_int::try_from(gemm.k)?);
        // To the column-major cuBLAS, a row-major array is its transpose.
        let (op, pitch) = if gemm.a_transposed { (0, side) } else { (1, k) };
        // SAFETY: the signature is that of cublas_api.h. Both arrays were checked above to be
        // contiguous, of the length that cuBLAS will use, and freed in this stream's order.
        self.driver.with_stream(|_| unsafe {
            call!(self.library, "cublasSsyrk_v2", self.handle => Handle, LOWER => c_int, op => c_int,
                side => c_int, k => c_int, &1f32 => *const f32, x.as_device_ptr() => u64, pitch => c_int,
                &0f32 => *const f32, c.as_device_ptr() => u64, side => c_int);
            Ok(())
        })
    }

    fn destroy(&self) -> Result<()> {
        // SAFETY: the signature is that of cublas_api.h. Only `drop` calls this, so the handle is
        // alive and is not used again.
        self.driver.with_stream(|_| unsafe {
            call!(self.library, "cublasDestroy_v2", self.handle => Handle);
            Ok(())
        })
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // This fails only on a lost device, which has been reported by then.
        let _ = self.destroy();
    }
}

fn find_library() -> Result<Library> {
    if let Some(file) = env::var_os("WARPKIT_CUBLAS") {
        return open(file.as_ref()).context("WARPKIT_CUBLAS");
    }
    let open_in = |folder: PathBuf| {
        VERSIONS
            .iter()
            .find_map(|version| open(&folder.join(format!("libcublas.so.{version}"))).ok())
    };
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from)
        .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from))
        .flat_map(|root| [root.join("lib64"), root.join("lib")]);
    // An empty folder leaves the search to the loader.
    open_in(PathBuf::new())
        .or_else(|| toolkits.into_iter().find_map(open_in))
        .or_else(|| wheel_folders().into_iter().find_map(open_in))
        .context("libcublas.so.13 or .12 was not found; set WARPKIT_CUBLAS to its path")
}

fn open(file: &Path) -> Result<Library> {
    // SAFETY: cuBLAS's initializers require nothing. That the file is cuBLAS rests on its name, or
    // on the user who set WARPKIT_CUBLAS.
    let load = || unsafe { Library::new(file) };
    // Its exit handlers must still be there when the process ends, so it is never unloaded.
    std::mem::forget(load()?);
    Ok(load()?)
}

/// Where pip puts NVIDIA's libraries for the `python3` on the path.
fn wheel_folders() -> Vec<PathBuf> {
    let output = Command::new("python3")
        .args(["-c", "import sys; print(*sys.path, sep='\\n')"])
        .output();
    let stdout = output.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&stdout)
        .lines()
        .filter(|site| !site.is_empty())
        .flat_map(|site| ["nvidia/cu13/lib", "nvidia/cublas/lib"].map(|f| Path::new(site).join(f)))
        .collect()
}
