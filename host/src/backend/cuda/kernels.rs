//! Loading PTX, and finding and launching its entries.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use cust::module::Module;
use cust::sys::CUfunction_attribute::*;
use cust::sys::CUjit_option::{
    CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_GENERATE_LINE_INFO,
};
use cust::sys::{CUfunction, CUmodule};
use warpkit_ptx::dependent_launch::with_waits;
use warpkit_std::KernelInfo;

use super::status::{Failure, NOT_FOUND, driver};
use super::{Gpu, dependent_launch, paste};
use crate::backend::{Entry, EntryHandle, ModuleHandle, Pasted, StreamHandle};
use crate::error::{Error, ErrorKind, Result};
use crate::grid::{LaunchShape, Start};
use crate::lock::lock;
use crate::program::Recipe;

/// Each built-in module's name and PTX.
pub(super) static PTX: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/ptx.rs"));

/// The shared memory that a block may have before its kernel asks for more.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

/// warpkit's own kernels on one device.
pub(super) struct BuiltIns {
    /// In the order of [`PTX`]. Each has its own lock, so that one's JIT holds up no other.
    modules: Vec<Mutex<Option<Module>>>,
    /// By the address of the kernel's declaration.
    entries: RwLock<BTreeMap<usize, Arc<Entry>>>,
}

impl BuiltIns {
    pub fn new() -> Self {
        Self {
            modules: PTX.iter().map(|_| Mutex::default()).collect(),
            entries: RwLock::default(),
        }
    }

    /// # Safety
    ///
    /// The context is current and idle, and no entry is launched afterwards.
    pub unsafe fn unload(&mut self) {
        self.modules.clear();
    }
}

impl Gpu {
    pub(super) fn built_in_entry(&self, kernel: &'static KernelInfo) -> Result<Arc<Entry>> {
        let key = ptr::from_ref(kernel).addr();
        let entries = &self.built_ins.entries;
        if let Some(entry) = entries
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&key)
        {
            return Ok(entry.clone());
        }
        let entry = self.load_built_in(kernel).map_err(|error| {
            let (name, module) = (kernel.name(), kernel.module());
            let message = format!(
                "cannot load {name} from module {module}: {}",
                error.message()
            );
            Error::unnamed(error.kind(), message)
        })?;
        let mut entries = entries.write().unwrap_or_else(PoisonError::into_inner);
        Ok(entries.entry(key).or_insert(Arc::new(entry)).clone())
    }

    fn load_built_in(&self, kernel: &KernelInfo) -> Result<Entry> {
        let Some(index) = PTX.iter().position(|&(name, _)| name == kernel.module()) else {
            let message = "this build has no PTX for it; run `cargo xtask ptx`";
            return Err(Error::unnamed(ErrorKind::Unsupported, message));
        };
        let mut slot = lock(&self.built_ins.modules[index]);
        let module = match &mut *slot {
            Some(module) => module,
            empty if self.has_dependent_launch => {
                empty.insert(self.compile(&with_waits(PTX[index].1))?)
            }
            empty => empty.insert(self.compile(PTX[index].1)?),
        };
        let function = module.get_function(kernel.name());
        let function = self.check(function.map_err(|_| Failure::last("cuModuleGetFunction")))?;
        // SAFETY: the slot keeps the module loaded.
        unsafe { self.describe_entry(function.to_raw()) }
    }

    pub(super) fn load_pasted(&self, recipe: &Recipe) -> Result<Pasted> {
        let ptx = paste::ptx(recipe)?;
        let module = match self.has_dependent_launch {
            true => self.compile_with_log(&with_waits(&ptx))?,
            false => self.compile_with_log(&ptx)?,
        };
        // SAFETY: the module was loaded just now, and is unloaded only if nothing will use it.
        unsafe {
            let entry = self.named_entry(module, recipe.skeleton.0.name());
            let entry = entry.inspect_err(|_| _ = driver!(cuModuleUnload(module)))?;
            Ok(Pasted::Loaded(ModuleHandle::from_ptr(module), entry))
        }
    }

    fn compile(&self, ptx: &str) -> Result<Module> {
        Module::from_ptx_cstr(&c_string(ptx, "the PTX")?, &[]).map_err(|_| {
            let failure = Failure::last("cuModuleLoadDataEx");
            // `cust` cannot ask for the JIT's log, so the failure is repeated to get it.
            match self.compile_with_log(ptx) {
                Err(error) => error,
                Ok(module) => {
                    // SAFETY: the module was loaded just now, and nothing has used it.
                    let _ = unsafe { driver!(cuModuleUnload(module)) };
                    self.report(failure)
                }
            }
        })
    }

    /// Loads PTX; an error carries the JIT's log.
    pub(super) fn compile_with_log(&self, ptx: &str) -> Result<CUmodule> {
        // Unless it is asked to, the JIT drops a line table that the PTX has.
        let keeps_lines = ptx.contains(".loc\t") || ptx.contains(".loc ");
        let ptx = c_string(ptx, "the PTX")?;
        let mut log = vec![0_u8; 16 << 10];
        let mut options = [
            CU_JIT_ERROR_LOG_BUFFER,
            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            CU_JIT_GENERATE_LINE_INFO,
        ];
        let mut values = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len() - 1),
            ptr::without_provenance_mut(1),
        ];
        let mut module = ptr::null_mut();
        // SAFETY: the PTX ends in a zero, and the options have values that outlive the call.
        let result = unsafe {
            driver!(cuModuleLoadDataEx(
                &mut module,
                ptx.as_ptr().cast(),
                2 + u32::from(keeps_lines),
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        self.check(result).map(|()| module).map_err(|error| {
            let log = CStr::from_bytes_until_nul(&log)
                .unwrap_or_default()
                .to_string_lossy();
            Error::unnamed(
                error.kind(),
                format!("{}\n{log}", error.message()).trim_end(),
            )
        })
    }

    /// # Safety
    ///
    /// `module` is loaded.
    pub(super) unsafe fn named_entry(&self, module: CUmodule, name: &str) -> Result<Entry> {
        let (mut function, c_name) = (ptr::null_mut(), c_string(name, "the kernel's name")?);
        // SAFETY: the caller ensures that the module is loaded, and the pointers are to locals.
        match unsafe { driver!(cuModuleGetFunction(&mut function, module, c_name.as_ptr())) } {
            Err(Failure {
                code: NOT_FOUND, ..
            }) => {
                let message = format!("the PTX has no entry named {name:?}");
                Err(Error::unnamed(ErrorKind::InvalidArgument, message))
            }
            result => {
                self.check(result)?;
                // SAFETY: the function is of that module, which the caller ensures is loaded.
                unsafe { self.describe_entry(function) }
            }
        }
    }

    /// # Safety
    ///
    /// The function's module is loaded.
    unsafe fn describe_entry(&self, function: CUfunction) -> Result<Entry> {
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the caller ensures that the module is loaded, and the pointer is to a local.
            self.check(unsafe { driver!(cuFuncGetAttribute(&mut value, attribute, function)) })
                .map(|()| value.unsigned_abs())
        };
        Ok(Entry {
            handle: EntryHandle::from_ptr(function),
            max_threads: get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared_bytes: get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            shared_limit_raised: false.into(),
        })
    }

    /// Raises the limit to all that the card has, so that no launch ever lowers it for another.
    ///
    /// # Safety
    ///
    /// The entry's module is loaded.
    unsafe fn raise_shared_limit(&self, entry: &Entry) -> Result<()> {
        let bytes = self
            .shared_bytes_per_block
            .saturating_sub(entry.static_shared_bytes) as i32;
        let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the caller ensures that the entry's module is loaded.
        self.check(unsafe {
            driver!(cuFuncSetAttribute(entry.handle.as_ptr(), attribute, bytes))
        })?;
        entry.shared_limit_raised.store(true, Ordering::Release);
        Ok(())
    }

    /// A cluster's size is in the PTX, so a plain launch serves those kernels too.
    ///
    /// # Safety
    ///
    /// `stream` and `entry` are live, and `arguments` point to values of the entry's parameters, with
    /// which the kernel is sound in this shape. Only a built-in kernel has a dependent `start`.
    pub(super) unsafe fn launch_entry(
        &self,
        stream: StreamHandle,
        entry: &Entry,
        shape: &LaunchShape,
        start: Start,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let LaunchShape {
            grid,
            block,
            shared_bytes,
            ..
        } = *shape;
        if shared_bytes.saturating_add(entry.static_shared_bytes) > DEFAULT_SHARED_BYTES
            && !entry.shared_limit_raised.load(Ordering::Acquire)
        {
            // SAFETY: the caller ensures that the entry is live.
            unsafe { self.raise_shared_limit(entry)? };
        }
        if start == Start::Dependent && self.has_dependent_launch {
            // SAFETY: the caller ensures the handles, the arguments and that this is a built-in
            // kernel, to which `load_built_in` added the wait.
            let launched = unsafe { dependent_launch::launch(stream, entry, shape, arguments) };
            if let Some(result) = launched {
                return self.check(result);
            }
        }
        // SAFETY: the caller ensures the handles and the arguments.
        self.check(unsafe {
            driver!(cuLaunchKernel(
                entry.handle.as_ptr(),
                grid[0],
                grid[1],
                grid[2],
                block[0],
                block[1],
                block[2],
                shared_bytes,
                stream.as_ptr(),
                arguments.as_mut_ptr(),
                ptr::null_mut(),
            ))
        })
    }
}

fn c_string(text: &str, what: &str) -> Result<CString> {
    CString::new(text.trim_end_matches('\0')).map_err(|_| {
        Error::unnamed(
            ErrorKind::InvalidArgument,
            format!("{what} has a zero byte in it"),
        )
    })
}

#[test]
fn every_entry_waits_for_the_kernel_before_it() {
    for &(name, ptx) in PTX {
        let adapted = with_waits(ptx);
        assert!(adapted.contains("\n.target sm_90"), "{name}");
        let [entries, originals] = [&*adapted, ptx].map(|text| text.split(".visible .entry "));
        for (entry, original) in entries.zip(originals).skip(1) {
            let (before, _) = entry.split_once("griddepcontrol.wait;").expect(name);
            assert!(!before.contains(".global"), "{name}");
            // A warp-specialized kernel has a wait of its own in each role.
            let waits = |text: &str| text.matches("griddepcontrol.wait;").count();
            assert_eq!(waits(entry), waits(original).max(1), "{name}");
        }
    }
}

/// Plans trust `can_load`, so no module may need a newer driver than it says for that architecture.
#[test]
fn every_module_loads_on_the_oldest_driver_that_plans_give_it() {
    for module in warpkit_kernels::MODULES {
        let (_, ptx) = PTX.iter().find(|(name, _)| *name == module.name).unwrap();
        // CUDA 11.0 brought PTX 7.0, and the two have been numbered in step since.
        let (major, minor) = crate::info::oldest_driver(module.arch);
        let version = warpkit_ptx::Module::parse(ptx).version.unwrap();
        assert!(version <= (major - 4, minor), "{}", module.name);
    }
}
