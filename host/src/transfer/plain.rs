//! Uploads and downloads of ordinary ndarrays. They return when the host's memory is free again.

use ndarray::{Array, ArrayRef, Dimension};

use super::host_view::{Direction, HostView};
use super::staging;
use crate::array::{DeviceRef, RawView};
use crate::backend::{Placement, Session};
use crate::device::{Queue, Stream};
use crate::element::Element;
use crate::error::{Error, ErrorKind, Result, during};
use crate::host_memory::reserve;
use crate::layout::Layout;
use crate::ops::copy::copy;

impl<T: Element> DeviceRef<T> {
    /// Copies the array to a new row-major ndarray, after the work that writes it.
    ///
    /// ```
    /// # use warpkit::{Device, ndarray::{Array2, array}};
    /// let x = Device::auto()?.upload(&array![[1, 2], [3, 4]])?;
    /// let host: Array2<i32> = x.t().download()?;
    /// assert_eq!(host, array![[1, 3], [2, 4]]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Shape`](ErrorKind::Shape) if `D` has another number of axes; `IxDyn` fits any.
    pub fn download<D: Dimension>(&self) -> Result<Array<T, D>> {
        during("download", || {
            let shape_error = |message| Error::unnamed(ErrorKind::Shape, message);
            if let Some(rank) = D::NDIM.filter(|&rank| rank != self.ndim()) {
                return Err(shape_error(format!(
                    "{:?} does not fit an ndarray with {rank} axes",
                    self.shape()
                )));
            }
            let mut shape = D::zeros(self.ndim());
            shape.slice_mut().copy_from_slice(self.shape());
            Array::from_shape_vec(shape, self.to_vec()?)
                .map_err(|error| shape_error(error.to_string()))
        })
    }

    /// Copies the array into an ndarray of the same shape and any layout. For large arrays this is
    /// faster than [`download`](Self::download), whose new pages the system must first clear.
    ///
    /// ```
    /// # use warpkit::{Device, ndarray::{Array2, array}};
    /// let mut table = Array2::zeros((2, 2));
    /// Device::auto()?.upload_slice(&[5, 6])?.download_into(&mut table.column_mut(1))?;
    /// assert_eq!(table, array![[0, 5], [0, 6]]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Shape`](ErrorKind::Shape) if the shapes differ.
    pub fn download_into<D: Dimension>(&self, out: &mut ArrayRef<T, D>) -> Result<()> {
        during("download_into", || {
            expect_same_shape(self.shape(), out.shape())?;
            // SAFETY: `out` is borrowed for writing, and has the view's shape and type.
            unsafe { exchange_fastest(Direction::Download, &HostView::writing(out), self.raw()) }
        })
    }

    /// As [`download_into`](Self::download_into), but a contiguous array takes no device memory.
    pub(crate) fn download_frugally<D: Dimension>(&self, out: &mut ArrayRef<T, D>) -> Result<()> {
        expect_same_shape(self.shape(), out.shape())?;
        // SAFETY: `out` is borrowed for writing, and has the view's shape and type.
        unsafe { exchange(Direction::Download, &HostView::writing(out), self.raw()) }
    }

    /// Overwrites the array with an ndarray of the same shape and any layout.
    ///
    /// ```
    /// # use warpkit::{Device, ndarray::{array, s}};
    /// let mut x = Device::auto()?.zeros::<i32>(&[3])?;
    /// x.slice_mut(s![1..])?.upload_from(&array![5, 6])?;
    /// assert_eq!(x.to_vec()?, [0, 5, 6]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Shape`](ErrorKind::Shape) if the shapes differ.
    pub fn upload_from<D: Dimension>(&mut self, source: &ArrayRef<T, D>) -> Result<()> {
        during("upload_from", || {
            expect_same_shape(self.shape(), source.shape())?;
            // SAFETY: `source` is borrowed, and has the shape and type of this writable view.
            unsafe { exchange_fastest(Direction::Upload, &HostView::reading(source), self.raw()) }
        })
    }

    /// The elements in row-major order.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[1, 2, 3])?;
    /// assert_eq!(x.to_vec()?, [1, 2, 3]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn to_vec(&self) -> Result<Vec<T>> {
        during("to_vec", || download_vec(self.raw()))
    }

    /// The only element of the array.
    ///
    /// ```
    /// # use warpkit::{Device, ndarray::s};
    /// let x = Device::auto()?.upload_slice(&[1, 2, 3])?;
    /// assert_eq!(x.slice(s![-1])?.item()?, 3);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Shape`](ErrorKind::Shape) unless there is exactly one.
    pub fn item(&self) -> Result<T> {
        if self.len() != 1 {
            let message = format!("{:?} has {} elements, not one", self.shape(), self.len());
            return Err(Error::new(ErrorKind::Shape, "item", message));
        }
        during("item", || Ok(self.to_vec()?[0]))
    }
}

/// The elements of `view` in row-major order.
pub(super) fn download_vec<T: Element>(view: &RawView) -> Result<Vec<T>> {
    assert_eq!(view.dtype(), T::DTYPE);
    let mut values = reserve::<T>(view.len())?;
    let host = HostView::new(values.as_mut_ptr(), Layout::row_major(view.shape()));
    // SAFETY: the vector has room for every element, and the download writes them all.
    unsafe {
        exchange(Direction::Download, &host, view)?;
        values.set_len(view.len());
    }
    Ok(values)
}

pub(super) fn expect_same_shape(device: &[usize], host: &[usize]) -> Result<()> {
    if device == host {
        return Ok(());
    }
    let message = format!("the device array has shape {device:?} and the host array {host:?}");
    Err(Error::unnamed(ErrorKind::Shape, message))
}

/// Runs `read` on the view's elements, made adjacent first if they are not.
pub(super) fn read_dense(view: &RawView, read: impl FnOnce(&RawView) -> Result<()>) -> Result<()> {
    if view.layout().is_contiguous() {
        return read(view);
    }
    let dense = RawView::allocate(view.stream(), view.shape(), view.dtype(), Placement::Device)?;
    // SAFETY: nothing overlaps a new array.
    unsafe { copy("download", view, &dense)? };
    read(&dense)
}

/// Runs `write` on adjacent elements, which are then spread to the view if its own are not.
///
/// # Safety
///
/// `view` may be written.
pub(super) unsafe fn write_dense(
    view: &RawView,
    write: impl FnOnce(&RawView) -> Result<()>,
) -> Result<()> {
    if view.layout().is_contiguous() {
        return write(view);
    }
    let dense = RawView::allocate(view.stream(), view.shape(), view.dtype(), Placement::Device)?;
    write(&dense)?;
    // SAFETY: the caller ensures that the view may be written, and a new array is apart from it.
    unsafe { copy("upload", &dense, view) }
}

/// Moves a large column-major array as it lies, and transposes it on the device if there is room,
/// which is many times faster than gathering it on the host.
///
/// # Safety
///
/// As [`exchange`].
unsafe fn exchange_fastest(direction: Direction, host: &HostView, view: &RawView) -> Result<()> {
    if let Some(order) = host
        .better_axis_order()
        .filter(|_| host.bytes() >= staging::WORTHWHILE_BYTES)
    {
        let reordered = view.with_layout(view.layout().permuted(&order)?);
        // SAFETY: the caller ensures that `host` and `view` match, and both are permuted alike.
        match unsafe { exchange(direction, &host.permuted(&order)?, &reordered) } {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
            result => return result,
        }
    }
    // SAFETY: the caller ensures that `host` is live, matches `view`, and that the target is writable.
    unsafe { exchange(direction, host, view) }
}

/// # Safety
///
/// `host` is live and has the shape and type of `view`, and the target may be written.
unsafe fn exchange(direction: Direction, host: &HostView, view: &RawView) -> Result<()> {
    let work = |dense: &RawView, queue: &mut Queue<'_>| {
        // SAFETY: the caller ensures that `host` is live and as long as `dense`, and `enqueue` has
        // ordered the stream for this access.
        unsafe {
            transfer(
                queue.session()?,
                dense.stream(),
                direction,
                host,
                dense.address(),
            )
        }
    };
    let stream = view.stream();
    match direction {
        // SAFETY: the caller ensures that the target may be written.
        Direction::Upload => unsafe {
            write_dense(view, |dense| {
                stream.enqueue("upload", &[], &[dense], |queue| work(dense, queue))
            })
        },
        Direction::Download => read_dense(view, |dense| {
            stream.enqueue("download", &[dense], &[], |queue| work(dense, queue))
        }),
    }
}

/// # Safety
///
/// As [`staging::transfer`].
unsafe fn transfer(
    session: &Session<'_>,
    stream: &Stream,
    direction: Direction,
    host: &HostView,
    address: u64,
) -> Result<()> {
    let bytes = host.bytes();
    if bytes == 0 {
        return Ok(());
    }
    if bytes >= staging::WORTHWHILE_BYTES {
        // SAFETY: the caller ensures the host array, the device's bytes and the stream's order.
        return unsafe { staging::transfer(session, stream, direction, host, address) };
    }
    let scattered = host.contiguous().is_none();
    let mut buffer = reserve::<u8>(if scattered { bytes } else { 0 })?;
    let dense = host.contiguous().unwrap_or(buffer.as_mut_ptr());
    // SAFETY: `dense` has room for the bytes, and outlives the copy, which is waited for. That
    // wait is needed even for an upload, which the driver runs later if the memory is pinned.
    unsafe {
        match direction {
            Direction::Upload => {
                if scattered {
                    host.exchange(direction, 0..bytes, dense);
                }
                session.upload(stream.handle(), dense, address, bytes)?;
            }
            Direction::Download => session.download(stream.handle(), address, dense, bytes)?,
        }
        stream.synchronize()?;
        if scattered && direction == Direction::Download {
            host.exchange(direction, 0..bytes, dense);
        }
    }
    Ok(())
}
