//! Uploads and downloads: ordinary, pinned and managed.

use anyhow::{Result, ensure};
use fastrand::Rng;
use ndarray::{Array1, Array2, ArrayD, Axis, Ix1, Ix2, IxDyn, arr0, array, s};
use warpkit::{Element, ErrorKind, ManagedArray, PinnedArray, f16};

use super::{own_device, scattered};
use crate::support::{assert_refused, device, for_each, random_shape, repeat, scaled};

fn round_trip<T: Element>(rng: &mut Rng, shape: &[usize], from: fn(u8) -> T) -> Result<()> {
    let mut source = scattered(rng, shape, from(255));
    source.map_inplace(|value| *value = from(rng.u8(..255)));
    let x = device().upload(&source)?;
    ensure!(
        x.download::<IxDyn>()? == source,
        "upload of {shape:?} with strides {:?}",
        source.strides()
    );

    let mut target = scattered(rng, shape, from(255));
    x.download_into(&mut target)?;
    ensure!(
        target == source,
        "download of {shape:?} into strides {:?}",
        target.strides()
    );
    let (memory, _) = target.into_raw_vec_and_offset();
    let written = memory.iter().filter(|&&value| value != from(255)).count();
    ensure!(
        written == x.len(),
        "the download wrote between the elements"
    );
    Ok(())
}

fn small_round_trip<T: Element + From<u8>>(rng: &mut Rng) -> Result<()> {
    let rank = rng.usize(..6);
    let shape = random_shape(rng, rank, 3000);
    round_trip(rng, &shape, T::from)
}

#[test]
fn every_layout_goes_up_and_comes_down() -> Result<()> {
    repeat(
        60,
        &[
            small_round_trip::<u8>,
            small_round_trip::<f16>,
            small_round_trip::<i32>,
            small_round_trip::<f64>,
        ],
    )
}

#[test]
fn arrays_large_enough_to_be_staged_do_too() -> Result<()> {
    for_each(0..4, |_, rng| {
        round_trip(rng, &[3, scaled(499, 1499), 751], f64::from)
    })?;
    let values: Vec<u32> = (0..scaled(17_000_001, 30_000_001)).collect();
    assert!(device().upload_slice(&values)?.to_vec()? == values);
    Ok(())
}

#[test]
fn a_large_column_major_array_needs_no_more_memory_than_its_own() -> Result<()> {
    let host = Array2::from_shape_fn((701, 801), |(row, column)| (row * 801 + column) as f64);
    for limit in [usize::MAX, host.len() * 8] {
        let device = own_device()?;
        device.set_memory_limit(limit);
        let x = device.upload(&host.t())?;
        let mut back = Array2::zeros(host.dim());
        x.download_into(&mut back.view_mut().reversed_axes())?;
        assert!(back == host && x.slice(s![800, 1])?.item()? == host[[1, 800]]);
    }
    Ok(())
}

#[test]
fn broadcast_empty_and_rankless_arrays_go_both_ways() -> Result<()> {
    let row = array![1, 2, 3];
    let rows = row.broadcast((2, 3)).expect("it stretches");
    assert_eq!(device().upload(&rows)?.download::<Ix2>()?, rows);
    assert_eq!(device().upload(&arr0(2.5))?.download()?, arr0(2.5));
    let empty = ArrayD::<u8>::zeros(&[4, 0, 3][..]);
    assert_eq!(device().upload(&empty.t())?.t().download::<IxDyn>()?, empty);
    Ok(())
}

#[test]
fn a_shared_ndarray_is_unshared_before_it_is_written() -> Result<()> {
    let original = Array1::zeros(2).into_shared();
    let mut copy = original.clone();
    device().upload_slice(&[1, 2])?.download_into(&mut copy)?;
    assert_eq!((original.sum(), copy.sum()), (0, 3));
    Ok(())
}

#[test]
fn shapes_that_differ_are_refused() -> Result<()> {
    let (mut x, mut host) = (device().zeros::<f32>(&[2, 3])?, Array2::zeros((3, 2)));
    let mut pinned = PinnedArray::from_array(device(), &host)?;
    let shapes = ["[2, 3]", "[3, 2]"];
    assert_refused(
        x.download::<Ix1>(),
        ErrorKind::Shape,
        &["download", "1 axes"],
    );
    assert_refused(x.item(), ErrorKind::Shape, &["item", "6 elements"]);
    assert_refused(x.download_into(&mut host), ErrorKind::Shape, &shapes);
    assert_refused(x.upload_from(&host), ErrorKind::Shape, &shapes);
    assert_refused(x.upload_from_pinned(&pinned), ErrorKind::Shape, &shapes);
    assert_refused(
        x.download_into_pinned(&mut pinned),
        ErrorKind::Shape,
        &shapes,
    );
    Ok(())
}

#[test]
fn the_source_may_be_overwritten_dropped_or_forgotten_at_once() -> Result<()> {
    let len = (64 << 20) / size_of::<u32>();
    let old = vec![7_u32; len];
    let mut ordinary = old.clone();
    let mut x = device().upload_slice(&ordinary)?;
    ordinary[len - 1] = 0;
    drop(ordinary);
    assert!(x.to_vec()? == old);

    let endings: [fn(PinnedArray<u32>); 3] = [
        |mut source| {
            source
                .view_mut()
                .expect("the copy ends")
                .swap([0], [(16 << 20) - 1])
        },
        drop,
        std::mem::forget,
    ];
    for (marker, ending) in (1..).zip(endings) {
        let mut source = PinnedArray::zeros(device(), &[len])?;
        source.view_mut()?[len - 1] = marker;
        x.upload_from_pinned(&source)?;
        ending(source);
        assert_eq!(
            (x.slice(s![0])?.item()?, x.slice(s![-1])?.item()?),
            (0, marker)
        );
    }
    Ok(())
}

#[test]
fn pinned_arrays_take_views_and_other_streams() -> Result<()> {
    let host = array![[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let mut pinned = PinnedArray::from_array(device(), &host.t())?;
    let mut x = device().zeros(&[2, 3])?;
    x.t_mut().upload_from_pinned(&pinned)?;
    assert_eq!(x.download::<Ix2>()?, host);
    x.add_scalar_in_place(1.0)?;
    x.on(&device().new_stream()?)?
        .t()
        .download_into_pinned(&mut pinned)?;
    assert_eq!(pinned.view()?, (&host.t() + 1.0).into_dyn());

    let mut empty = PinnedArray::<f32>::zeros(device(), &[0, 3])?;
    x.split_at(Axis(0), 0)?.0.download_into_pinned(&mut empty)?;
    assert_eq!(empty.view()?.shape(), [0, 3]);
    Ok(())
}

#[test]
fn the_host_and_kernels_share_a_managed_array() -> Result<()> {
    let mut x = ManagedArray::<f32>::zeros(device(), &[100, 300])?;
    x.host_view_mut()?.index_axis_mut(Axis(0), 99).fill(2.0);
    x.on_mut(&device().new_stream()?)?
        .add_scalar_in_place(1.0)?;
    let wanted = ArrayD::from_shape_fn(x.shape(), |at| if at[0] == 99 { 3.0 } else { 1.0 });
    assert!(x.host_view()? == wanted);
    assert!(
        ManagedArray::<f32>::zeros(device(), &[0, 2])?
            .host_view()?
            .is_empty()
    );
    Ok(())
}
