//! The arrays that have handles, and when their memory goes back.
//!
//! A view or a pending chain is a *borrower*: it keeps other arrays' buffers alive. A buffer that only
//! borrowers keep is an *orphan*. Storing a borrower frees its orphans, but ends its chain, so that
//! waits until memory is about to be taken and the orphans are worth it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use warpkit::Device;

use super::array::Array;
use super::sides::{Sides, naturals};
use super::typed::{Owned, Slice, map};
use super::views::Part;
use super::{Result, elementwise, lines, products, views};
use crate::status::{Failure, Status};

/// Names an array of one workspace.
pub type Handle = u64;

/// How many times its own elements a borrower may keep in orphans while there is memory to spare.
/// It is more than 1 so that a chain over a few temporary arrays stays one kernel.
const ORPHAN_ALLOWANCE: usize = 4;
/// Beyond this many borrowers the oldest is stored, so that looking through them stays quick.
const MAX_BORROWERS: usize = 64;

struct Entry {
    array: Array,
    /// Says that the array's buffer is no orphan.
    _claim: Option<Rc<()>>,
}

/// Owns arrays on one device.
pub struct Workspace {
    device: Device,
    entries: BTreeMap<Handle, Entry>,
    /// From the oldest. Some may have been stored since they were listed.
    borrowers: Vec<Handle>,
}

/// Lets work that only saves memory fail for lack of it.
fn if_there_is_room<T>(result: Result<T>) -> Result<()> {
    match result {
        Ok(_) | Err(Failure(Status::OutOfMemory, _)) => Ok(()),
        Err(failure) => Err(failure),
    }
}

impl Workspace {
    pub(super) fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            entries: BTreeMap::new(),
            borrowers: Vec::new(),
        }
    }

    pub(super) fn get(&self, handle: Handle) -> Result<Array> {
        let entry = self.entries.get(&handle).ok_or_else(|| {
            let reason = "the array does not exist: it was released, or its device was reset";
            Failure(Status::StaleHandle, reason.into())
        })?;
        Ok(entry.array.clone())
    }

    fn get_all(&self, handles: &[Handle]) -> Result<Vec<Array>> {
        handles.iter().map(|&handle| self.get(handle)).collect()
    }

    fn put(&mut self, handle: Handle, array: Array) {
        let _claim = array.whole_buffer().map(|buffer| buffer.claims.clone());
        self.borrowers.retain(|&other| other != handle);
        if _claim.is_none() && array.as_constant().is_none() {
            self.borrowers.push(handle);
        }
        self.entries.insert(handle, Entry { array, _claim });
    }

    fn add(&mut self, array: Array) -> Result<Handle> {
        // One count for the process, so that no handle is valid in two workspaces.
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if self.borrowers.len() >= MAX_BORROWERS {
            self.update_claims();
        }
        if self.borrowers.len() >= MAX_BORROWERS {
            let oldest = self.borrowers.remove(0);
            if_there_is_room(self.store(oldest))?;
        }
        let handle = NEXT.fetch_add(1, Relaxed);
        self.put(handle, array);
        Ok(handle)
    }

    pub(super) fn release(&mut self, handle: Handle) -> Result<()> {
        self.get(handle)?;
        self.entries.remove(&handle);
        self.borrowers.retain(|&other| other != handle);
        Ok(())
    }

    /// Gives a borrower a buffer of its own.
    fn store(&mut self, handle: Handle) -> Result<()> {
        let array = self.get(handle)?;
        if array.whole_buffer().is_none() {
            array.store()?;
        }
        self.put(handle, array);
        Ok(())
    }

    /// Turns the borrowers that have been stored into owners.
    fn update_claims(&mut self) {
        for handle in self.borrowers.clone() {
            let array = &self.entries[&handle].array;
            if array.whole_buffer().is_some() {
                self.put(handle, array.clone());
            }
        }
    }

    /// Stores each borrower, but for `spared`, that keeps over `allowance` times its elements in
    /// orphans.
    fn free_orphans(&mut self, allowance: usize, spared: &[Handle]) -> Result<()> {
        self.update_claims();
        for handle in self.borrowers.clone() {
            let array = self.get(handle)?;
            let orphans = (array.buffers().into_iter()).filter(|it| it.claim_count() == 0);
            let kept: usize = orphans.map(|buffer| buffer.count()).sum();
            if kept > array.sides.count().saturating_mul(allowance) && !spared.contains(&handle) {
                if_there_is_room(self.store(handle))?;
            }
        }
        Ok(())
    }

    /// Runs `work`, which takes memory, on the arrays of `inputs`. If there is too little, it frees
    /// what it can and tries once more.
    pub(super) fn allocating<T>(
        &mut self,
        inputs: &[Handle],
        work: impl Fn(&Device, &[Array]) -> Result<T>,
    ) -> Result<T> {
        let arrays = self.get_all(inputs)?;
        self.free_orphans(ORPHAN_ALLOWANCE, inputs)?;
        match work(&self.device, &arrays) {
            Err(Failure(Status::OutOfMemory, _)) => {
                self.free_orphans(1, &[])?;
                work(&self.device, &arrays)
            }
            result => result,
        }
    }

    pub(super) fn upload(&mut self, values: &Slice<'_>, sides: &Sides) -> Result<Handle> {
        let constant = |value| Array::constant(&self.device, values.element_type(), value);
        let array = match *values {
            Slice::Bool(&[value]) => constant(bool::from(value).into()),
            Slice::F32(&[value]) => constant(value.into()),
            Slice::F64(&[value]) => constant(value),
            _ => self.allocating(&[], |device, _| {
                let elements: Owned = map!(values, |it| device.upload_slice(it)?);
                Array::owning(elements, sides.clone())
            })?,
        };
        self.add(array)
    }

    pub(super) fn apply(
        &mut self,
        name: &str,
        inputs: &[Handle],
        parameters: &[f64],
    ) -> Result<Handle> {
        let arrays = self.get_all(inputs)?;
        let without_memory = match (name, &arrays[..], parameters) {
            ("copy", [x], []) => Some(Ok(x.clone())),
            ("reshape", [x], _) => Some(views::reshape(x, Sides::new(&naturals(parameters)?)?)),
            ("permute", [x], _) => Some(views::permute(x, parameters)),
            ("slice", [x], _) => Some(Part::new(&x.sides, parameters)?.read(x)),
            ("mtimes", [x, y], []) if x.sides.count() == 1 || y.sides.count() == 1 => {
                elementwise::apply("times", &arrays)
            }
            (_, _, []) => elementwise::apply(name, &arrays),
            _ => None,
        };
        let array = without_memory.unwrap_or_else(|| {
            self.allocating(inputs, |_, arrays| {
                let result = match (name, arrays, parameters) {
                    ("mtimes", [a, b], []) => Some(products::mtimes(a, b)),
                    ("extract", [x, mask], []) => Some(views::extract(x, mask)),
                    ("conv2_same", [x], _) => Some(products::convolve(x, parameters, false)),
                    ("conv2_full", [x], _) => Some(products::convolve(x, parameters, true)),
                    (_, [x], _) => lines::apply(name, x, parameters),
                    _ => None,
                };
                result.unwrap_or_else(|| {
                    Err(Failure::invalid(format!(
                        "there is no such operation of {} arrays and {} parameters",
                        arrays.len(),
                        parameters.len()
                    )))
                })
            })
        })?;
        self.add(array)
    }

    pub(super) fn assign(&mut self, target: Handle, value: Handle, ranges: &[f64]) -> Result<()> {
        let part = Part::new(&self.get(target)?.sides, ranges)?;
        self.free_orphans(ORPHAN_ALLOWANCE, &[target, value])?;
        self.store_small_readers(target)?;
        let mut array = self.get(target)?;
        let value = elementwise::convert(&part.fit(&self.get(value)?)?, array.element_type)?;
        // The entry's reference would make the array look shared.
        self.release(target)?;
        let written = part.write(&mut array, &value);
        self.put(target, array);
        written
    }

    /// Stores the borrowers that read the buffer of `target`, if that is less work than copying it.
    /// Then `x(i) = x(i - 1) + 1` writes in place.
    fn store_small_readers(&mut self, target: Handle) -> Result<()> {
        let Some(buffer) = self.get(target)?.whole_buffer() else {
            return Ok(());
        };
        let reads = |array: &Array| array.buffers().iter().any(|it| Rc::ptr_eq(it, &buffer));
        let mut readers = self.borrowers.clone();
        readers.retain(|handle| reads(&self.entries[handle].array));
        let counts = (readers.iter()).map(|handle| self.entries[handle].array.sides.count());
        if buffer.claim_count() == 1 && counts.fold(0, usize::saturating_add) < buffer.count() {
            for handle in readers {
                self.store(handle)?;
            }
        }
        Ok(())
    }

    /// Leaves the memory as it would be if every operation had run when it was called.
    fn settle(&mut self, judge: fn(Result<()>) -> Result<()>) -> Result<()> {
        let pending = self.entries.iter().filter(|(_, it)| it.array.is_pending());
        for handle in pending.map(|(&handle, _)| handle).collect::<Vec<_>>() {
            judge(self.store(handle))?;
        }
        self.free_orphans(1, &[])
    }

    pub(super) fn wait(&mut self) -> Result<()> {
        self.settle(|stored| stored)?;
        Ok(self.device.synchronize()?)
    }

    pub(super) fn query(&mut self, fact: &str) -> Result<u64> {
        if fact == "memory_in_use" {
            self.settle(if_there_is_room)?;
        }
        let (device, info) = (&self.device, self.device.info());
        let (major, minor) = info.compute_capability();
        Ok(match fact {
            "total_memory" => info.total_memory() as u64,
            "peak_memory" => device.memory()?.peak() as u64,
            "memory_in_use" => device.memory()?.in_use() as u64,
            "multiprocessors" => info.multiprocessors().into(),
            "compute_capability" => (10 * major + minor).into(),
            "compiled_kernels" => device.compiled_kernels(),
            "launched_kernels" => device.pasted_launches(),
            _ => return Err(Failure::invalid(format!("there is no fact named {fact}"))),
        })
    }
}
