//! Calls the C interface's arrays as `gpuArray` does, with handles that release themselves.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use anyhow::{Result, bail};
use warpkit::Device;
use warpkit_mex::*;

pub const BOOL: u32 = 0;
pub const F32: u32 = 1;
pub const F64: u32 = 2;

/// Turns a status into an error that starts with its name.
pub fn checked(call: impl FnOnce(Option<&mut Message>) -> Status) -> Result<()> {
    let mut message = Message([0; 1024]);
    match call(Some(&mut message)) {
        Status::Ok => Ok(()),
        status => bail!("{status:?}: {:?}", CStr::from_bytes_until_nul(&message.0)?),
    }
}

pub struct Caller(*mut Workspace);

pub struct Array<'a> {
    pub caller: &'a Caller,
    pub handle: Handle,
}

impl Caller {
    pub fn new(device: &Device) -> Result<Self> {
        let mut workspace = null_mut();
        checked(|message| warpkit_workspace_open(Some(device), Some(&mut workspace), message))?;
        Ok(Self(workspace))
    }

    pub fn call(
        &self,
        call: impl FnOnce(Option<&mut Workspace>, Option<&mut Message>) -> Status,
    ) -> Result<()> {
        // SAFETY: the workspace is open until `drop`, and no `call` here makes another inside it.
        checked(|message| call(unsafe { self.0.as_mut() }, message))
    }

    pub fn upload(&self, element_type: u32, sides: &[usize], values: &[f64]) -> Result<Array<'_>> {
        assert_eq!(values.len(), sides.iter().product());
        let mut description = Description {
            element_type,
            rank: sides.len() as u32,
            ..Description::default()
        };
        description.sides[..sides.len()].copy_from_slice(sides);
        let (bools, singles): (Vec<_>, Vec<_>);
        let (first, bytes) = match element_type {
            BOOL => {
                bools = values.iter().map(|&value| value != 0.0).collect();
                (bools.as_ptr().cast(), size_of_val(&bools[..]))
            }
            F32 => {
                singles = values.iter().map(|&value| value as f32).collect();
                (singles.as_ptr().cast(), size_of_val(&singles[..]))
            }
            _ => (values.as_ptr().cast(), size_of_val(values)),
        };
        let mut handle = 0;
        // SAFETY: `first` has `bytes`.
        self.call(|workspace, message| unsafe {
            warpkit_upload(
                workspace,
                Some(&description),
                first,
                bytes,
                Some(&mut handle),
                message,
            )
        })?;
        Ok(Array {
            caller: self,
            handle,
        })
    }

    pub fn scalar(&self, value: f64) -> Result<Array<'_>> {
        self.upload(F64, &[], &[value])
    }

    pub fn apply(&self, name: &str, inputs: &[&Array], parameters: &[f64]) -> Result<Array<'_>> {
        let inputs: Vec<_> = inputs.iter().map(|input| input.handle).collect();
        let (name, mut handle) = (CString::new(name)?, 0);
        // SAFETY: the name is terminated, and each count is that of its slice.
        self.call(|workspace, message| unsafe {
            warpkit_apply(
                workspace,
                name.as_ptr(),
                inputs.as_ptr(),
                inputs.len(),
                parameters.as_ptr(),
                parameters.len(),
                &raw mut handle,
                message,
            )
        })?;
        Ok(Array {
            caller: self,
            handle,
        })
    }

    pub fn query(&self, fact: &CStr) -> Result<u64> {
        let mut value = 0;
        // SAFETY: a `CStr` is terminated.
        self.call(|workspace, message| unsafe {
            warpkit_query(workspace, fact.as_ptr(), Some(&mut value), message)
        })?;
        Ok(value)
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        // SAFETY: the workspace came from `warpkit_workspace_open`, and its arrays borrow `self`.
        unsafe { warpkit_workspace_close(self.0) }
    }
}

impl Array<'_> {
    pub fn of(&self, name: &str, parameters: &[f64]) -> Result<Self> {
        self.caller.apply(name, &[self], parameters)
    }

    pub fn with(&self, name: &str, other: &Array) -> Result<Self> {
        self.caller.apply(name, &[self, other], &[])
    }

    pub fn assign(&self, ranges: &[f64], value: &Array) -> Result<()> {
        let (first, len) = (ranges.as_ptr(), ranges.len());
        // SAFETY: the count is that of the slice.
        self.caller.call(|workspace, message| unsafe {
            warpkit_assign(workspace, self.handle, value.handle, first, len, message)
        })
    }

    /// The type and the sides.
    pub fn describe(&self) -> Result<(u32, Vec<usize>)> {
        let mut it = Description::default();
        self.caller.call(|workspace, message| {
            warpkit_describe(workspace.as_deref(), self.handle, Some(&mut it), message)
        })?;
        Ok((it.element_type, it.sides[..it.rank as usize].to_vec()))
    }

    pub fn values(&self) -> Result<Vec<f64>> {
        match self.describe()?.0 {
            BOOL => self.download::<u8>(),
            F32 => self.download::<f32>(),
            _ => self.download::<f64>(),
        }
    }

    pub fn download<T: Copy + From<u8> + Into<f64>>(&self) -> Result<Vec<f64>> {
        let mut values = vec![T::from(77); self.describe()?.1.iter().product()];
        let (bytes, first) = (size_of_val(&values[..]), values.as_mut_ptr().cast());
        // SAFETY: the vector has `bytes`, and any bytes are a number.
        self.caller.call(|workspace, message| unsafe {
            warpkit_download(workspace, self.handle, first, bytes, message)
        })?;
        Ok(values.into_iter().map(T::into).collect())
    }
}

impl Drop for Array<'_> {
    fn drop(&mut self) {
        // Some tests make handles up.
        let _ = (self.caller).call(|it, message| warpkit_release(it, self.handle, message));
    }
}
