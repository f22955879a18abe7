//! The pasted kernels of one device, so that each is compiled once.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use warpkit_std::paste::Filling;

use super::{Backend, Entry, ModuleHandle};
use crate::error::Result;
use crate::lock::lock;
use crate::program::Recipe;

/// The most kernels that are kept, beyond any that are held. When it is reached, the
/// quarter that was used least lately goes.
const CAPACITY: usize = 512;

/// A kernel that is ready to launch.
pub(crate) enum Pasted {
    Simulated(Arc<Filling>),
    #[cfg_attr(not(cuda_backend), expect(dead_code))]
    Loaded(ModuleHandle, Entry),
}

#[derive(Default)]
struct Slot {
    kernel: OnceLock<Pasted>,
    /// Held while compiling, so that other threads wait for this kernel and for no other.
    compiling: Mutex<()>,
}

/// A kernel that is not evicted while this lives, nor unloaded until its work has finished.
pub(crate) struct HeldKernel(Arc<Slot>);

impl Deref for HeldKernel {
    type Target = Pasted;

    fn deref(&self) -> &Pasted {
        self.0.kernel.get().expect("`get` has compiled it")
    }
}

#[derive(Default)]
struct Slots {
    /// With the time of the last use.
    by_recipe: BTreeMap<Recipe, (Arc<Slot>, u64)>,
    clock: u64,
}

#[derive(Default)]
pub(crate) struct KernelCache {
    slots: Mutex<Slots>,
    compiled: AtomicU64,
}

impl KernelCache {
    /// The kernel for `recipe`, which is compiled on first use.
    pub fn get(&self, backend: &dyn Backend, recipe: &Recipe) -> Result<HeldKernel> {
        let (slot, evicted) = lock(&self.slots).find(recipe);
        unload(backend, evicted);
        if slot.kernel.get().is_none() {
            let _compiling = lock(&slot.compiling);
            if slot.kernel.get().is_none() {
                let kernel = backend.paste(recipe)?;
                self.compiled.fetch_add(1, Relaxed);
                slot.kernel.get_or_init(|| kernel);
            }
        }
        Ok(HeldKernel(slot))
    }

    /// How many kernels have been compiled.
    pub fn compiled(&self) -> u64 {
        self.compiled.load(Relaxed)
    }

    /// How many launches have asked for a kernel.
    pub fn launches(&self) -> u64 {
        lock(&self.slots).clock
    }

    /// Unloads every kernel that is not held.
    pub fn clear(&self, backend: &dyn Backend) {
        let evicted = lock(&self.slots).evict(u64::MAX);
        unload(backend, evicted);
    }

    #[cfg(all(test, cuda_backend))]
    pub fn recipes(&self) -> Vec<Recipe> {
        lock(&self.slots).by_recipe.keys().cloned().collect()
    }
}

impl Slots {
    /// The slot for `recipe`, and those that had to go to make room for it.
    fn find(&mut self, recipe: &Recipe) -> (Arc<Slot>, Vec<Arc<Slot>>) {
        self.clock += 1;
        if let Some((slot, last_use)) = self.by_recipe.get_mut(recipe) {
            *last_use = self.clock;
            return (slot.clone(), Vec::new());
        }
        let mut evicted = Vec::new();
        if self.by_recipe.len() >= CAPACITY {
            let mut uses: Vec<_> = self.by_recipe.values().map(|&(_, time)| time).collect();
            evicted = self.evict(*uses.select_nth_unstable(CAPACITY / 4).1);
        }
        let slot = Arc::<Slot>::default();
        self.by_recipe
            .insert(recipe.clone(), (slot.clone(), self.clock));
        (slot, evicted)
    }

    /// Takes out the slots that were last used before `time`, and that no thread holds.
    fn evict(&mut self, time: u64) -> Vec<Arc<Slot>> {
        let is_idle = |_: &Recipe, (slot, last_use): &mut (Arc<Slot>, u64)| {
            *last_use < time && Arc::get_mut(slot).is_some()
        };
        let idle = self.by_recipe.extract_if(.., is_idle);
        idle.map(|(_, (slot, _))| slot).collect()
    }
}

fn unload(backend: &dyn Backend, slots: Vec<Arc<Slot>>) {
    let mut has_waited = false;
    for slot in slots {
        if let Some(&Pasted::Loaded(module, _)) = slot.kernel.get() {
            if !std::mem::replace(&mut has_waited, true) {
                // If this fails, the device is lost and nothing is running.
                let _ = backend.synchronize();
            }
            // SAFETY: `evict` gave the module's only owner, and its launches have just finished.
            unsafe { backend.unload_module(module) };
        }
    }
}
