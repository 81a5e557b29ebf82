//! Whether rasters share a grid, and how they lie on it.

use glam::DVec2;

use super::crs::Provenance;
use super::{Georeference, Source, warn};
use crate::{Error, GeoTransform, Result, Size};

/// How far, in cells, two grids may be apart anywhere and still be one.
const TOLERANCE: f64 = 0.01;
/// GDAL's limit on a raster's width and height.
pub(super) const LONGEST_SIDE: f64 = i32::MAX as f64;

/// Which ground a result covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// All rasters must cover the same.
    #[default]
    Same,
    /// What all of them cover.
    Intersect,
    /// The rectangle round all of them.
    Union,
}

/// Where a raster's first cell lies in the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Offset {
    pub columns: isize,
    pub rows: isize,
}

/// The grid of a result over `first` and `others`, and the offset of each of them, `first` included.
pub(crate) fn align(
    first: &Source,
    others: &[&Source],
    extent: Extent,
) -> Result<(Georeference, Vec<Offset>)> {
    let base = first.georeference();
    let (mut low, mut high) = (DVec2::ZERO, corner(base.size));
    let mut starts = vec![DVec2::ZERO];
    for other in others {
        let differs = |difference| mismatch(first, other, difference);
        let start = locate(base, other.georeference(), extent).map_err(differs)?;
        warn_of_differences(first, other);
        let end = start + corner(other.size());
        (low, high) = match extent {
            Extent::Union => (low.min(start), high.max(end)),
            _ => (low.max(start), high.min(end)),
        };
        if (high - low).min_element() < 1.0 {
            return Err(differs("they have no cell in common".into()));
        }
        if (high - low).max_element() > LONGEST_SIDE {
            return Err(differs(format!("together they span more than {LONGEST_SIDE} cells")));
        }
        starts.push(start);
    }
    let result = base.part(low, Size::new((high.x - low.x) as usize, (high.y - low.y) as usize));
    let offset = |start: DVec2| Offset {
        columns: (start.x - low.x) as isize,
        rows: (start.y - low.y) as isize,
    };
    Ok((result, starts.into_iter().map(offset).collect()))
}

/// Fails unless `other` has the cells of `first`, over the same ground if `extent` asks for that.
pub(crate) fn check_on_grid(first: &Source, other: &Source, extent: Extent) -> Result<()> {
    let located = locate(first.georeference(), other.georeference(), extent);
    located.map(drop).map_err(|difference| mismatch(first, other, difference))
}

fn mismatch(first: &Source, second: &Source, difference: String) -> Error {
    Error::GridMismatch { first: first.path().into(), second: second.path().into(), difference }
}

/// Says what sets two rasters apart that can still be laid over each other.
pub(crate) fn warn_of_differences(first: &Source, second: &Source) {
    let (ours, theirs) = (first.georeference(), second.georeference());
    let [first, second] = [first, second].map(|source| source.path().display());
    let both = ours.crs.as_ref().zip(theirs.crs.as_ref());
    if let Some([ours, theirs]) = both.and_then(|(ours, theirs)| ours.differing_heights(theirs)) {
        warn(format!(
            "The vertical CRS of {first} is {ours}, and that of {second} is {theirs}. Their values \
             are taken as they are."
        ));
    }
    if let (None, Some(kind)) = (ours.transform, ours.placement.kind())
        && ours.placement.contradicts(&theirs.placement)
    {
        warn(format!("{first} and {second} have different {kind}; the output gets the first's."));
    }
}

fn corner(size: Size) -> DVec2 {
    DVec2::new(size.width as f64, size.height as f64)
}

/// The column and row of `base` at which `other` starts, or what sets the two apart.
pub(super) fn locate(
    base: &Georeference,
    other: &Georeference,
    extent: Extent,
) -> Result<DVec2, String> {
    check_crs(base, other)?;
    if base.placement.has_other_coordinates(&other.placement) {
        return Err("its uneven coordinates are others, or in another order; regrid it".into());
    }
    let (ours, theirs) = (base.geometry().transform, other.geometry().transform);
    let start =
        if ours == theirs { DVec2::ZERO } else { locate_cells(ours, theirs, other.size, extent)? };
    if extent == Extent::Same && base.size != other.size {
        return Err(format!("it has {} cells, not {}; {EXTENT_REMEDY}", other.size, base.size));
    }
    Ok(start)
}

const EXTENT_REMEDY: &str =
    "pass `resample` nearest to crop or pad it, or to add and calc `extent` intersect or union";
const REMEDY: &str =
    "pass `resample` with a method, such as nearest for classes or bilinear for heights";

fn check_crs(base: &Georeference, other: &Georeference) -> Result<(), String> {
    match (&base.crs, &other.crs) {
        (Some(ours), Some(theirs)) if !ours.is_equivalent(theirs) => {
            let [ours, theirs] = match ours.name == theirs.name {
                true => [ours, theirs].map(|crs| crs.proj_string()),
                false => [ours, theirs].map(|crs| crs.name.clone()),
            };
            Err(format!("its CRS is {theirs}, not {ours}; {REMEDY}"))
        }
        (Some(crs), None) | (None, Some(crs)) if crs.provenance != Provenance::Assumed => {
            Err(format!(
                "one is in {} and the other has no CRS; give it one with `input_crs`",
                crs.name
            ))
        }
        _ => Ok(()),
    }
}

fn locate_cells(
    ours: GeoTransform,
    theirs: GeoTransform,
    size: Size,
    extent: Extent,
) -> Result<DVec2, String> {
    // The origins are subtracted first, since they may be large beside a cell.
    let apart = theirs.origin.vector() - ours.origin.vector();
    let to_cells = ours.affine().matrix2.inverse();
    let start = to_cells * apart;
    let steps = to_cells * theirs.affine().matrix2;
    let is_small = |error: DVec2| error.abs().cmple(DVec2::splat(TOLERANCE)).all();

    let far = corner(size);
    let drifts =
        [DVec2::ZERO, far * DVec2::X, far * DVec2::Y, far].map(|corner| steps * corner - corner);
    if !drifts.into_iter().all(is_small) {
        let (theirs, ours) = (describe_cells(theirs), describe_cells(ours));
        return Err(format!("its cells are {theirs}, not {ours}; {REMEDY}"));
    }
    let whole = start.round();
    let is_aligned = drifts.into_iter().all(|drift| is_small(start - whole + drift));
    if is_aligned && (extent != Extent::Same || whole == DVec2::ZERO) {
        return Ok(whole);
    }
    let remedy = if is_aligned {
        EXTENT_REMEDY.into()
    } else {
        format!("the cells do not line up, so {REMEDY}")
    };
    let [x, y, columns, rows] =
        [apart.x, apart.y, start.x, start.y].map(|value| value as f32 + 0.0);
    Err(format!(
        "its origin is {x}, {y} away, which is {columns} columns and {rows} rows; {remedy}"
    ))
}

fn describe_cells(GeoTransform { column_step: column, row_step: row, .. }: GeoTransform) -> String {
    match (column.y, row.x) == (0.0, 0.0) {
        true => format!("{} × {}", column.x, row.y),
        false => format!("({}, {}) × ({}, {})", column.x, column.y, row.x, row.y),
    }
}
