//! Binary search, as one more step of an expression.

use warpkit_kernels::sort::key::Fragments;

use crate::array::RawView;
use crate::element::DType;
use crate::error::Result;
use crate::ops::stats::Input;
use crate::options::Side;
use crate::program::{ByAddress, Step, Value};

/// Writes to `places` where each of `sought` belongs in `sorted`.
///
/// # Safety
/// `sorted` is contiguous and has the type of `sought`. `places` is a new array of `i64`.
pub(crate) unsafe fn search<'a>(
    op: &'static str,
    sorted: &'a RawView,
    sought: Input<'a>,
    side: Side,
    places: &RawView,
) -> Result<()> {
    let fragments = Fragments::of(sorted.dtype());
    let count = match side {
        Side::Left => fragments.count_below,
        Side::Right => fragments.count_through,
    };
    let mut fused = sought.fused;
    fused.reads.push(sorted);
    let program = &mut fused.program;
    let [first, length] =
        [sorted.address(), sorted.len() as u64].map(|word| program.scalar(word, DType::I64).step);
    let word = program.encoded(sought.value);
    let key = program.call(fragments.key, word);
    let place = Value {
        step: program.push(Step::Call(ByAddress(count), [first, length, key].map(Some))),
        dtype: DType::I64,
    };
    // SAFETY: the search reads only the elements of `sorted`, which is among the arrays that are
    // read. The caller ensures that those are dense, and that nothing overlaps `places`.
    unsafe { fused.store(op, place, places) }
}
