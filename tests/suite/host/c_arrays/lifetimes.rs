//! Launches, memory, handles and mistakes.

use std::ptr::{null, null_mut};

use anyhow::Result;
use warpkit_mex::{Description, warpkit_apply, warpkit_release, warpkit_upload, warpkit_wait};

use super::caller::{Array, Caller, F32, F64, checked};
use super::check;
use crate::host::own_device;
use crate::support::device;

#[track_caller]
fn fails<T>(result: Result<T>, status: &str, words: &str) {
    let text = result.err().expect("it must fail").to_string();
    assert!(text.starts_with(status) && text.contains(words), "{text}");
}

#[test]
fn a_chain_is_one_launch_and_views_are_none() -> Result<()> {
    let caller = Caller::new(&own_device()?)?;
    let x = caller.upload(F32, &[2], &[3.0, 5.0])?;
    let y = caller.upload(F64, &[1, 2], &[4.0, 12.0])?;
    let y = y.of("permute", &[1.0, 0.0])?;
    let squares = (x.with("power", &caller.scalar(2.0)?)?).with("plus", &y.with("times", &y)?)?;
    let length = squares.of("sqrt", &[])?;
    drop(squares);
    assert_eq!(caller.query(c"launched_kernels")?, 0);
    caller.call(|workspace, message| warpkit_wait(workspace, message))?;
    check(&length, (F32, &[2]), &[5.0, 13.0])?;
    assert_eq!(caller.query(c"launched_kernels")?, 1);
    Ok(())
}

#[test]
fn ten_thousand_rounds_take_level_memory_and_no_new_kernels() -> Result<()> {
    let device = own_device()?;
    let caller = Caller::new(&device)?;
    let mut x = caller.upload(F64, &[4], &[0.0, 1.0, 2.0, 3.0])?;
    let mut marks = Vec::new();
    for round in 1..=10_000 {
        x = x.with("plus", &caller.scalar(1.0)?)?;
        if round % 5_000 == 0 {
            marks.push([c"compiled_kernels", c"peak_memory"].map(|it| caller.query(it).ok()));
        }
    }
    assert_eq!(marks, [[Some(1), Some(64)]; 2]);
    check(&x, (F64, &[4]), &[10_000.0, 10_001.0, 10_002.0, 10_003.0])?;
    drop(x);
    assert_eq!(device.memory()?.in_use(), 0);
    Ok(())
}

#[test]
fn an_assignment_changes_one_value_and_copies_only_what_is_shared() -> Result<()> {
    let caller = Caller::new(&own_device()?)?;
    let x = caller.upload(F64, &[4], &[1.0, 2.0, 3.0, 4.0])?;
    let next = (x.of("slice", &[0.0, 1.0, 1.0])?).with("plus", &caller.scalar(6.0)?)?;
    x.assign(&[1.0, 1.0, 1.0], &next)?;
    assert!(caller.query(c"peak_memory")? < 64);

    let (copy, pending) = (x.of("copy", &[])?, x.of("uminus", &[])?);
    let reversed = x.of("slice", &[3.0, 4.0, -1.0])?;
    x.assign(&[0.0, 4.0, 1.0], &reversed)?;
    check(&x, (F64, &[4]), &[4.0, 3.0, 7.0, 1.0])?;
    reversed.assign(&[0.0, 2.0, 3.0], &caller.scalar(0.5)?)?;
    check(&reversed, (F64, &[4]), &[0.5, 3.0, 7.0, 0.5])?;
    check(&pending, (F64, &[4]), &[-1.0, -7.0, -3.0, -4.0])?;
    check(&copy, (F64, &[4]), &[1.0, 7.0, 3.0, 4.0])
}

#[test]
fn a_view_gives_up_its_array_when_memory_runs_out() -> Result<()> {
    let device = own_device()?;
    device.set_memory_limit(14_000);
    let caller = Caller::new(&device)?;
    let values: Vec<_> = (0..1000).map(f64::from).collect();
    let half = (caller.upload(F64, &[1000], &values)?).of("slice", &[0.0, 500.0, 1.0])?;
    let other = caller.upload(F64, &[1000], &values)?;
    fails(
        other.of("abs", &[])?.values(),
        "OutOfMemory",
        "cannot allocate",
    );
    check(&half, (F64, &[500]), &values[..500])
}

#[test]
fn released_foreign_and_made_up_handles_are_stale() -> Result<()> {
    let (caller, other) = (&Caller::new(device())?, Caller::new(device())?);
    let (live, foreign) = (caller.scalar(1.0)?, other.scalar(2.0)?);
    let released = caller.scalar(3.0)?.handle;
    caller.call(|workspace, message| warpkit_release(workspace, 0, message))?;
    let none = Array { caller, handle: 0 };
    fails(
        none.describe(),
        "StaleHandle",
        "describe: the array does not",
    );
    for handle in [released, foreign.handle, u64::MAX] {
        let stale = Array { caller, handle };
        let results = [
            stale.describe().map(drop),
            live.with("plus", &stale).map(drop),
            live.assign(&[0.0, 1.0, 1.0], &stale),
            stale.assign(&[0.0, 1.0, 1.0], &live),
            caller.call(|workspace, message| warpkit_release(workspace, handle, message)),
        ];
        for result in results {
            fails(result, "StaleHandle", "does not exist");
        }
    }
    check(&foreign, (F64, &[]), &[2.0])
}

#[test]
fn mistakes_are_named_and_change_nothing() -> Result<()> {
    let caller = Caller::new(device())?;
    let values = [1.0, -2.0, f64::NAN, 4.0];
    let x = caller.upload(F64, &[2, 2], &values)?;
    let three = caller.upload(F64, &[3], &[1.0; 3])?;
    let cases: [(&str, &[f64], &str); 12] = [
        ("frobnicate", &[], "no such operation"),
        ("sum", &[], "no such operation"),
        ("plus", &[], "no such operation"),
        ("sum", &[-1.0], "not a whole number"),
        ("sort", &[0.0, 2.0], "0 or 1"),
        ("not", &[], "NaN to logical"),
        ("permute", &[0.0, 0.0], "each dimension once"),
        ("slice", &[0.0, 1.0], "three numbers"),
        ("slice", &[0.0, 5.0, 1.0], "out of bounds"),
        ("slice", &[1.0, 1e300, -1e300], "out of bounds"),
        ("slice", &[0.0, 2.0, 0.0], "a step is 0"),
        ("conv2_same", &[2.0, 2.0, 1.0], "that many"),
    ];
    for (name, parameters, words) in cases {
        fails(x.of(name, parameters), "InvalidArgument", words);
    }
    fails(x.of("sqrt", &[]), "ComplexResult", "sqrt: the result");
    fails(x.of("reshape", &[1e18, 1e18]), "OutOfMemory", "any memory");
    fails(x.of("reshape", &[3.0]), "SizeMismatch", "2x2 array to 3x1");
    fails(x.with("plus", &three), "SizeMismatch", "op2 is 3x1");
    fails(x.with("mtimes", &three), "SizeMismatch", "op1 is 2x2");
    fails(
        x.assign(&[0.0, 2.0, 1.0], &three),
        "SizeMismatch",
        "assign: ",
    );
    fails(
        x.download::<f32>(),
        "SizeMismatch",
        "download: the array has 32 bytes, not 16",
    );
    fails(caller.upload(3, &[], &[1.0]), "InvalidArgument", "no type");
    fails(
        caller.query(c"colour"),
        "InvalidArgument",
        "query: there is no fact",
    );

    let (one, mut handle) = (Description::default(), 0);
    let mut upload = |first: *const u8, bytes| {
        // SAFETY: `first` is null, or has `bytes`.
        caller.call(|it, message| unsafe {
            warpkit_upload(
                it,
                Some(&one),
                first.cast(),
                bytes,
                Some(&mut handle),
                message,
            )
        })
    };
    let too_many = upload([1, 1].as_ptr(), 2);
    fails(
        too_many,
        "SizeMismatch",
        "upload: the array has 1 bytes, not 2",
    );
    let with_nulls = [
        checked(|message| warpkit_wait(None, message)),
        upload(null(), 1),
        // SAFETY: every pointer is null.
        caller.call(|workspace, message| unsafe {
            warpkit_apply(workspace, null(), null(), 1, null(), 1, null_mut(), message)
        }),
    ];
    for result in with_nulls {
        fails(result, "InvalidArgument", "null");
    }
    check(&x, (F64, &[2, 2]), &values)
}
