//! A raster on another grid, through GDAL's warper, a tile at a time.

mod warper;

use std::sync::{Arc, Mutex};

use glam::DVec2;

use self::warper::Warper;
use super::read::{Placed, Target};
use super::{Cells, Source};
use crate::files::alignment::LONGEST_SIDE;
use crate::files::input_band::InputBand;
use crate::files::messages::leniently;
use crate::files::transformer::Transformer;
use crate::files::{Georeference, Provenance};
use crate::sync::lock;
use crate::{Error, Result, Size};

/// The side of the blocks that it is read in, and of its tiles unless they would draw on too many cells.
const BLOCK: usize = 256;
/// About the most cells of the original that a tile draws on.
const MOST_DRAWN: f64 = (1 << 20) as f64;

/// How a cell gets its value from those of another grid. They are gdalwarp's methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resampling {
    /// That of the cell under its centre.
    Nearest,
    /// Linear in both directions.
    Bilinear,
    /// By cubic convolution.
    Cubic,
    /// The mean of those that it covers.
    Average,
    /// The commonest of those.
    Mode,
}

pub(super) struct Warped {
    pub original: Arc<Source>,
    grid: Georeference,
    resampling: Resampling,
    /// Its columns and rows for each of the original's.
    scale: DVec2,
    tile: Size,
    idle: Mutex<Vec<Warper>>,
}

fn failure(original: &Source, cause: impl ToString) -> Error {
    Error::data(format!("resample {}", original.path.display()), cause)
}

/// Fails unless both have a place on the same ground.
fn transformer(original: &Source, grid: &Georeference) -> Result<Transformer> {
    let own = &original.georeference;
    let has_crs = |it: &Georeference| {
        it.crs.as_ref().is_some_and(|crs| crs.provenance != Provenance::Assumed)
    };
    let cause = match (own.transform, own.placement.kind()) {
        _ if grid.transform.is_none() => "the grid that it should get has no geotransform",
        (None, None) => "it has no geotransform",
        (Some(_), _)
            if (has_crs(own) && grid.crs.is_none()) || (has_crs(grid) && own.crs.is_none()) =>
        {
            "only one of it and the grid has a CRS; give the other one with `input_crs`"
        }
        _ => {
            return leniently(|| Transformer::new(own, grid))
                .map_err(|cause| failure(original, cause));
        }
    };
    Err(failure(original, cause))
}

const APART: &str = "no part of it lies on the grid; check the CRS of both";

pub(super) fn footprint(original: &Source, grid: &Georeference) -> Result<Georeference> {
    /// The share of a cell that counts as rounding.
    const SLACK: f64 = 1e-6;
    let bounds = transformer(original, grid)?.bounds_in_target(original.size());
    let [low, high] = bounds.ok_or_else(|| failure(original, APART))?;
    let low = (low + SLACK).floor();
    let size = ((high - SLACK).ceil() - low).max(DVec2::ONE);
    match size.max_element() <= LONGEST_SIDE {
        true => Ok(grid.part(low, Size::new(size.x as usize, size.y as usize))),
        false => Err(failure(original, format!("it would span more than {LONGEST_SIDE} cells"))),
    }
}

fn corner(size: Size) -> DVec2 {
    DVec2::new(size.width as f64, size.height as f64)
}

/// What gdalwarp widens its kernels by when it takes the grid in one piece. Left to itself, the warper
/// would find another for each tile.
fn scale(grid: Size, [low, high]: [DVec2; 2], original: Size) -> DVec2 {
    let (whole, clipped) =
        (high - low, (high - low).min(corner(original) - low.floor().max(DVec2::ZERO)));
    // gdalwarp splits a grid that is mostly empty, and then comes near to the true scale.
    let is_mostly_covered =
        clipped.min_element() > 0.0 && clipped.element_product() >= 0.5 * whole.element_product();
    let scale = corner(grid) / if is_mostly_covered { clipped } else { whole };
    // A grid across the antimeridian seems to draw on all of the original's columns.
    let scale = if scale.y > 100.0 * scale.x { DVec2::splat(scale.y) } else { scale };
    scale.map(|scale| match (1.0 / scale).round() {
        _ if !scale.is_normal() => 1.0,
        whole if scale < 1.0 && (1.0 / scale - whole).abs() < 0.05 => 1.0 / whole,
        _ => scale,
    })
}

impl Warped {
    pub fn source(original: Source, grid: &Georeference, resampling: Resampling) -> Result<Source> {
        let transformer = transformer(&original, grid)?;
        let (back, forth) = (
            transformer.bounds_in_source(grid.size),
            transformer.bounds_in_target(original.size()),
        );
        let meets = |bounds: Option<[DVec2; 2]>, size| {
            bounds.is_some_and(|[low, high]| {
                high.cmpgt(DVec2::ZERO).all() && low.cmplt(corner(size)).all()
            })
        };
        if !meets(back, original.size()) && !meets(forth, grid.size) {
            return Err(failure(&original, APART));
        }
        let scale = back.map_or(DVec2::ONE, |bounds| scale(grid.size, bounds, original.size()));
        let side = (MOST_DRAWN * scale.element_product()).sqrt().clamp(1.0, BLOCK as f64) as usize;
        let tile = Size::new(1 << side.ilog2(), 1 << side.ilog2());

        // Its values stay heights above what they were above.
        let heights = |it: &Georeference| Some(it.crs.as_ref()?.vertical.as_ref()?.name.clone());
        let georeference = if heights(grid) == heights(&original.georeference) {
            grid.clone()
        } else {
            grid.horizontal()?
        };
        let band = |it: &InputBand| {
            InputBand::derived(warper::result_encoding(it.encoding), it.is_alpha, &it.unit)
        };
        let (path, bands) = (original.path.clone(), original.bands.iter().map(band).collect());
        let warped = Self {
            original: Arc::new(original),
            grid: grid.clone(),
            resampling,
            scale,
            tile,
            idle: Mutex::default(),
        };
        Ok(Source {
            path,
            georeference,
            bands,
            block: Size::new(BLOCK, BLOCK),
            cells: Cells::Warped(Box::new(warped)),
        })
    }

    pub fn working_bytes(&self) -> u64 {
        let drawn = (self.tile.cells() as f64 / self.scale.element_product())
            .min(self.original.size().cells() as f64);
        let each = 2 * self.original.bands[0].encoding.cell_type.bytes() + 1;
        ((drawn as u64 + self.tile.cells() as u64) * each as u64)
            .saturating_add(self.original.decoding_bytes())
    }

    pub fn read(&self, placed: Placed, target: &mut Target) -> Result<()> {
        let (encoding, mut idle) = (self.original.encoding(target.band)?, lock(&self.idle));
        let suitable =
            idle.iter().position(|it| it.suits(encoding)).map(|index| idle.swap_remove(index));
        drop(idle);
        let mut warper = suitable.map_or_else(|| Warper::new(self, encoding), Ok)?;
        for tile in placed.tiles(self.tile, self.grid.size) {
            let [cells, mask] = warper.warp(target.band, tile)?;
            placed.copy(tile, &cells, target.cells);
            if !target.mask.is_empty() {
                placed.copy(tile, &mask, target.mask);
            }
        }
        lock(&self.idle).push(warper);
        Ok(())
    }
}
