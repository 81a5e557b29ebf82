//! Comparing a converted raster with the GeoTIFF that it was made from.

use super::{Destination, Extent, Georeference, Source, alignment, warn};
use crate::grid::Window;
use crate::{Result, Size};

/// The most cells of each sampled stretch of a band.
const SAMPLE: Size = Size::new(4096, 16);
/// The most cells that are compared at once.
const PIECE_CELLS: usize = 1 << 18;

/// Some drivers change what their format has no room for, or miss a full disk, and say nothing.
pub(super) fn check(
    Destination { staged, format }: &Destination,
    original: &Source,
    copy: &Source,
) -> Result<()> {
    let (may_round, format) = (format.may_round(), &format.name);
    let loses = |what| {
        warn(format!("{format} does not keep the raster's {what} in {}.", staged.name().display()))
    };

    let bands = original.data_bands();
    if copy.data_bands().len() < bands.len() {
        let kept = copy.data_bands().len();
        return Err(staged.error(format!(
            "{format} would keep only {kept} of {} bands as data; choose another format",
            bands.len()
        )));
    }
    let stored = copy.encoding(1)?;
    match (original.encoding(1)?.nodata.filter(|nodata| !nodata.is_nan()), stored.nodata) {
        (Some(_), None) => loses("nodata"),
        (Some(ours), Some(theirs))
            if ours.as_stored_in(stored.cell_type) != Some(theirs) && format != "GPKG" =>
        {
            return Err(staged.error(format!(
                "{format} would turn the nodata {ours} into {theirs}; pass another `nodata`"
            )));
        }
        _ => {}
    }

    let (ours, theirs) = (original.georeference(), copy.georeference());
    if ours.crs.is_some() && theirs.crs.is_none() {
        loses("CRS");
    }
    let in_place = is_in_place(original, copy);
    if ours.transform.is_some() && !in_place {
        loses("geotransform");
    }
    if let (Some(kind), None) = (ours.placement.kind(), theirs.placement.kind()) {
        loses(kind);
    }
    if (is_exact(original, copy)? && !may_round) || !in_place {
        return Ok(());
    }
    let mut changes = Changes::default();
    for band in 1..=bands.len() {
        for piece in Window::whole(original.size()).pieces(copy.block_size(), PIECE_CELLS) {
            changes.count(original, copy, band, piece)?;
        }
    }
    if changes.values + changes.voided > 0 {
        loses("exact values");
    }
    // A loss of the nodata itself has been told of.
    if let (Changes { revived, voided, .. }, Some(_)) = (changes, stored.nodata)
        && revived + voided > 0
    {
        warn(format!(
            "{format} turns {revived} missing cell(s) into values, and {voided} valid cell(s) into nodata, in {}; a lossless format with the type's full bits avoids that.",
            staged.name().display()
        ));
    }
    Ok(())
}

pub(super) fn is_in_place(original: &Source, copy: &Source) -> bool {
    let [ours, theirs] =
        [original, copy].map(|it| Georeference { crs: None, ..it.georeference().clone() });
    alignment::locate(&ours, &theirs, Extent::Same).is_ok()
}

/// Whether samples of the last band agree.
pub(super) fn is_exact(original: &Source, copy: &Source) -> Result<bool> {
    let (whole, mut changes) = (original.size(), Changes::default());
    let size = Size::new(whole.width.min(SAMPLE.width), whole.height.min(SAMPLE.height));
    // The last rows are read in any case, to show that the file is whole.
    for halves in 0..=2 {
        let column = (whole.width - size.width) * halves / 2;
        let row = (whole.height - size.height) * halves / 2;
        changes.count(original, copy, original.data_bands().len(), Window { column, row, size })?;
    }
    Ok(changes.values + changes.voided == 0)
}

/// The cells that differ, by kind.
#[derive(Clone, Copy, Default)]
struct Changes {
    /// Valid in both.
    values: u64,
    /// Missing in the original alone.
    revived: u64,
    /// Missing in the copy alone.
    voided: u64,
}

impl Changes {
    fn count(
        &mut self,
        original: &Source,
        copy: &Source,
        band: usize,
        window: Window,
    ) -> Result<()> {
        let ours = original.read_window::<f64>(band, window)?;
        for (ours, theirs) in ours.into_iter().zip(copy.read_window::<f64>(band, window)?) {
            match (ours.is_nan(), theirs.is_nan()) {
                // A format of text may be read back in a wider type than it was written from.
                (false, false) => self.values += u64::from(ours as f32 != theirs as f32),
                (true, false) => self.revived += 1,
                (false, true) => self.voided += 1,
                (true, true) => {}
            }
        }
        Ok(())
    }
}
