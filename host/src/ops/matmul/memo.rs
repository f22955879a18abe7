//! A thread's latest plans. Choosing among a product's plans can take longer than running one, and a
//! program's loop has only a few kinds of product.

use std::cell::RefCell;
use std::collections::VecDeque;

use crate::error::Result;
use crate::info::{Card, DeviceInfo};
use crate::plan::matmul::{MatmulPlan, Product, ProductKind};

const CAPACITY: usize = 32;

type Entry = (Card, ProductKind, MatmulPlan);

thread_local! {
    static LATEST: RefCell<VecDeque<Entry>> = const { RefCell::new(VecDeque::new()) };
}

/// [`MatmulPlan::new`], which is pure, so that it may be remembered.
pub(super) fn plan(device: &DeviceInfo, product: &Product) -> Result<MatmulPlan> {
    let (card, kind) = (device.card(), product.kind());
    let remembered = LATEST.try_with(|latest| {
        let latest = latest.borrow();
        let entry = latest
            .iter()
            .find(|entry| entry.1 == kind && entry.0 == card);
        entry.map(|entry| entry.2.clone())
    });
    if let Ok(Some(plan)) = remembered {
        return Ok(plan);
    }
    let plan = MatmulPlan::new(device, product)?;
    // A thread that is ending has no memo any more, and needs none.
    let _ = LATEST.try_with(|latest| {
        let mut latest = latest.borrow_mut();
        latest.truncate(CAPACITY - 1);
        latest.push_front((card, kind, plan.clone()));
    });
    Ok(plan)
}
