//! The feature `sprs`.

use anyhow::{Result, ensure};
use sprs::{CsMat, CsMatI};
use warpkit::{CsrMatrix, ErrorKind};

use super::{Kind, Sample};
use crate::support::*;

#[test]
fn either_storage_and_any_rows_go_there_and_back() -> Result<()> {
    for_each([Kind::Small; 6], |kind, rng| {
        let sample = Sample::random::<f64>(rng, kind, |rng, _| rng.f64());
        let by_rows = sample.upload::<f64>(device())?.to_sprs()?;
        let listed = by_rows.iter().map(|(&value, place)| (place.into(), value));
        ensure!(
            sample.entries == listed.collect::<Vec<_>>(),
            "{sample} differs"
        );

        let by_columns: CsMatI<f64, u16, u32> = by_rows.to_csc().to_other_types();
        sample.check(&CsrMatrix::from_sprs(device(), by_columns.view())?)?;
        // The offsets of such a view do not start at 0.
        let last_rows = by_rows.slice_outer(by_rows.rows() / 2..);
        let back = CsrMatrix::from_sprs(device(), last_rows)?.to_sprs()?;
        ensure!(
            back.iter().eq(last_rows.iter()),
            "the last rows of {sample} differ"
        );
        Ok(())
    })
}

#[test]
fn too_many_columns_are_refused() {
    let wide = CsMat::new((1, 1 << 32), vec![0, 1], vec![1 << 31], vec![1.0f32]);
    assert_refused(
        CsrMatrix::from_sprs(device(), wide.view()),
        ErrorKind::Shape,
        &["from_sprs", "at most 2147483647 rows and columns"],
    );
}
