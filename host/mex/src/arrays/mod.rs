//! The C functions for arrays that stay on the device.
//!
//! These arrays are column-major. Read backwards, a column-major shape is a row-major one, so each
//! is a warpkit array with its axes reversed, and nothing is ever transposed on the way.

mod array;
mod elementwise;
mod lines;
mod products;
mod sides;
mod typed;
mod views;
mod workspace;

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

use array::Array;
use sides::Sides;
use typed::{Type, Typed, each};
use warpkit::{Device, Element, Mask};
pub use workspace::{Handle, Workspace};

use crate::deliver;
use crate::status::{Failure, Message, Status, guard};

type Result<T> = std::result::Result<T, Failure>;

/// The most axes that an array has.
pub const MAX_RANK: usize = 32;

/// An array's type and sides.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Description {
    /// 0 for `bool`, 1 for `f32` and 2 for `f64`.
    pub element_type: u32,
    /// How many of the sides count.
    pub rank: u32,
    /// The length of each axis, from the fastest.
    pub sides: [usize; MAX_RANK],
}

/// As [`guard`], for work that has no text to give. A failure's text starts with `operation`.
fn call(
    operation: &str,
    message: Option<&mut Message>,
    work: impl FnOnce() -> Result<()>,
) -> Status {
    guard(message, || match work() {
        Ok(()) => Ok(String::new()),
        Err(Failure(status, reason)) => Err(Failure(status, format!("{operation}: {reason}"))),
    })
}

fn given<T>(pointer: Option<T>, what: &str) -> Result<T> {
    pointer.ok_or_else(|| Failure::invalid(format!("the pointer to the {what} is null")))
}

fn expect_elements<T>(first: *const T, len: usize) -> Result<()> {
    match len > 0 && (first.is_null() || !first.is_aligned()) {
        true => Err(Failure::invalid(
            "a pointer to elements is null or misaligned",
        )),
        false => Ok(()),
    }
}

fn expect_size(size: usize, bytes: usize) -> Result<()> {
    let reason = || format!("the array has {size} bytes, not {bytes}");
    match size == bytes {
        true => Ok(()),
        false => Err(Failure(Status::SizeMismatch, reason())),
    }
}

/// # Safety
/// `first` is null, or has `len` elements that stay unchanged for `'a`.
unsafe fn elements<'a, T>(first: *const T, len: usize) -> Result<&'a [T]> {
    expect_elements(first, len)?;
    Ok(match len {
        0 => &[],
        // SAFETY: `first` is aligned and not null, as just checked, so the caller ensures the rest.
        _ => unsafe { slice::from_raw_parts(first, len) },
    })
}

/// # Safety
/// `text` is null, or is zero-terminated and stays unchanged for `'a`.
unsafe fn name<'a>(text: *const c_char) -> Result<&'a str> {
    given((!text.is_null()).then_some(()), "name")?;
    // SAFETY: `text` is not null, as just checked, so the caller ensures that it is terminated.
    let text = unsafe { CStr::from_ptr(text) };
    (text.to_str()).map_err(|_| Failure::invalid("the name is not UTF-8"))
}

/// Makes an empty workspace on `device`.
#[unsafe(no_mangle)]
pub extern "C" fn warpkit_workspace_open(
    device: Option<&Device>,
    workspace: Option<&mut *mut Workspace>,
    message: Option<&mut Message>,
) -> Status {
    call("workspace_open", message, || {
        let workspace = given(workspace, "workspace")?;
        *workspace = ptr::null_mut();
        *workspace = Box::into_raw(Box::new(Workspace::new(given(device, "device")?)));
        Ok(())
    })
}

/// Releases a workspace and its arrays.
///
/// # Safety
///
/// `workspace` is null, or came from [`warpkit_workspace_open`] and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpkit_workspace_close(workspace: *mut Workspace) {
    if !workspace.is_null() {
        // SAFETY: the caller passes a pointer that was made from a `Box`, and does not use it again.
        // Dropping arrays and devices never panics.
        drop(unsafe { Box::from_raw(workspace) });
    }
}

/// Copies a new array from the host.
///
/// # Safety
///
/// `first` is null, or has `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpkit_upload(
    workspace: Option<&mut Workspace>,
    description: Option<&Description>,
    first: *const c_void,
    bytes: usize,
    result: Option<&mut Handle>,
    message: Option<&mut Message>,
) -> Status {
    call("upload", message, || {
        let (workspace, result) = (given(workspace, "workspace")?, given(result, "result")?);
        let description = given(description, "description")?;
        let sides = description.sides.get(..description.rank as usize);
        let sides = Sides::new(sides.ok_or_else(sides::too_many)?)?;
        let (element_type, len) = (Type::numbered(description.element_type)?, sides.count());
        expect_size(len * element_type.size(), bytes)?;
        // SAFETY: the caller ensures `bytes`, which is `len` elements as just checked. Any byte is a
        // `Mask`.
        let values = unsafe {
            match element_type {
                Type::Bool => Typed::Bool(elements(first.cast::<Mask>(), len)?),
                Type::F32 => Typed::F32(elements(first.cast::<f32>(), len)?),
                Type::F64 => Typed::F64(elements(first.cast::<f64>(), len)?),
            }
        };
        *result = workspace.upload(&values, &sides)?;
        Ok(())
    })
}

/// Copies an array to the host.
///
/// # Safety
///
/// `first` is null, or has room for `bytes` and is not otherwise in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpkit_download(
    workspace: Option<&mut Workspace>,
    array: Handle,
    first: *mut c_void,
    bytes: usize,
    message: Option<&mut Message>,
) -> Status {
    /// # Safety
    /// As for the function around it.
    unsafe fn download<T: Element>(
        view: &warpkit::DeviceRef<T>,
        first: *mut T,
        bytes: usize,
    ) -> Result<()> {
        expect_size(view.len() * size_of::<T>(), bytes)?;
        expect_elements(first, view.len())?;
        // SAFETY: the caller ensures room for `bytes`, which is the view's size as just checked.
        unsafe { deliver(view, view.shape(), first) }
    }

    call("download", message, || {
        let workspace = given(workspace, "workspace")?;
        workspace.allocating(&[array], |_, arrays| {
            let stored = arrays[0].stored()?;
            // SAFETY: this function's caller ensures what `download` requires.
            each!(&stored.view, |view| unsafe {
                download(view, first.cast(), bytes)
            })
        })
    })
}

/// Gives an array's type and sides.
#[unsafe(no_mangle)]
pub extern "C" fn warpkit_describe(
    workspace: Option<&Workspace>,
    array: Handle,
    description: Option<&mut Description>,
    message: Option<&mut Message>,
) -> Status {
    call("describe", message, || {
        let array: Array = given(workspace, "workspace")?.get(array)?;
        *given(description, "description")? = Description {
            element_type: array.element_type as u32,
            rank: array.sides.rank() as u32,
            sides: std::array::from_fn(|axis| array.sides.side(axis)),
        };
        Ok(())
    })
}

/// Gives up a handle, unless it is 0.
#[unsafe(no_mangle)]
pub extern "C" fn warpkit_release(
    workspace: Option<&mut Workspace>,
    array: Handle,
    message: Option<&mut Message>,
) -> Status {
    call("release", message, || match array {
        0 => Ok(()),
        _ => given(workspace, "workspace")?.release(array),
    })
}

/// Makes a new array by the operation with this name.
///
/// # Safety
///
/// `operation` is null or zero-terminated. `inputs` and `parameters` are null or have their counts,
/// and `result` is null or can be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpkit_apply(
    workspace: Option<&mut Workspace>,
    operation: *const c_char,
    inputs: *const Handle,
    input_count: usize,
    parameters: *const f64,
    parameter_count: usize,
    result: *mut Handle,
    message: Option<&mut Message>,
) -> Status {
    // SAFETY: the caller ensures the terminator.
    let operation = unsafe { name(operation) };
    call(
        operation.as_ref().map_or("apply", |&it| it),
        message,
        || {
            let (workspace, operation) = (given(workspace, "workspace")?, operation?);
            given((!result.is_null()).then_some(()), "result")?;
            // SAFETY: the caller ensures the counts.
            let (inputs, parameters) = unsafe {
                (
                    elements(inputs, input_count)?,
                    elements(parameters, parameter_count)?,
                )
            };
            let made = workspace.apply(operation, inputs, parameters)?;
            // SAFETY: `result` is not null, as checked. It may be one of the inputs, which are done with.
            unsafe { result.write(made) };
            Ok(())
        },
    )
}

/// Writes `value` into some ranges of `target`.
///
/// # Safety
///
/// `parameters` is null, or has its count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpkit_assign(
    workspace: Option<&mut Workspace>,
    target: Handle,
    value: Handle,
    parameters: *const f64,
    parameter_count: usize,
    message: Option<&mut Message>,
) -> Status {
    call("assign", message, || {
        // SAFETY: the caller ensures the count.
        let ranges = unsafe { elements(parameters, parameter_count) }?;
        given(workspace, "workspace")?.assign(target, value, ranges)
    })
}

/// Computes every array, and waits for the device.
#[unsafe(no_mangle)]
pub extern "C" fn warpkit_wait(
    workspace: Option<&mut Workspace>,
    message: Option<&mut Message>,
) -> Status {
    call("wait", message, || given(workspace, "workspace")?.wait())
}

/// Gives the fact with this name.
///
/// # Safety
///
/// `fact` is null or zero-terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpkit_query(
    workspace: Option<&mut Workspace>,
    fact: *const c_char,
    result: Option<&mut u64>,
    message: Option<&mut Message>,
) -> Status {
    call("query", message, || {
        // SAFETY: the caller ensures the terminator.
        let fact = unsafe { name(fact) }?;
        *given(result, "result")? = given(workspace, "workspace")?.query(fact)?;
        Ok(())
    })
}
