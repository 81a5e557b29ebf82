//! A raster on another grid, through GDAL's warper, a tile at a time.

mod scale;
mod warper;

use std::sync::{Arc, Mutex};

use glam::DVec2;

use self::warper::Warper;
use super::read::{Placed, Target};
use super::{Cells, Source};
use crate::files::alignment::LONGEST_SIDE;
use crate::files::input_band::InputBand;
use crate::files::mesh::{self, Mesh, corner};
use crate::files::messages::leniently;
use crate::files::transformer::Transformer;
use crate::files::{Extent, Georeference, Provenance};
use crate::grid::Window;
use crate::sync::lock;
use crate::{Error, Result, Size};

/// What it is read in. Its tiles are these, or parts of them that draw on few enough cells.
const BLOCK: Size = Size::new(256, 256);
/// The most cells of the original that a tile draws on, unless it is one cell.
const MOST_DRAWN: usize = 1 << 20;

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

pub(super) fn footprint(
    original: &Source,
    grid: &Georeference,
    extent: Extent,
) -> Result<Georeference> {
    /// The share of a cell that counts as rounding.
    const SLACK: f64 = 1e-6;
    let transformer = transformer(original, grid)?;
    let mesh = Mesh::new(Window::whole(original.size()), |it| transformer.forth(it));
    let Some([low, high]) = mesh.slack().and(mesh.bounds()) else {
        let cause = "it reaches too far round the globe for a union in the grid's CRS; choose another `extent`";
        return (extent != Extent::Union)
            .then(|| grid.clone())
            .ok_or_else(|| failure(original, cause));
    };
    let [low, high] = match extent {
        Extent::Union => [low, high],
        _ if high.cmple(DVec2::ZERO).any() || low.cmpge(corner(grid.size)).any() => {
            return Err(failure(original, APART));
        }
        _ => [low.max(DVec2::ZERO), high.min(corner(grid.size))],
    };
    let low = (low + SLACK).floor();
    let size = ((high - SLACK).ceil() - low).max(DVec2::ONE);
    match size.max_element() <= LONGEST_SIDE {
        true => Ok(grid.part(low, Size::new(size.x as usize, size.y as usize))),
        false => Err(failure(original, format!("it would span more than {LONGEST_SIDE} cells"))),
    }
}

impl Warped {
    pub fn source(original: Source, grid: &Georeference, resampling: Resampling) -> Result<Source> {
        let scale = scale::scale(&transformer(&original, grid)?, original.size(), grid.size);
        let scale = scale.ok_or_else(|| failure(&original, APART))?;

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
            idle: Mutex::default(),
        };
        Ok(Source {
            path,
            georeference,
            bands,
            block: BLOCK,
            cells: Cells::Warped(Box::new(warped)),
        })
    }

    pub fn working_bytes(&self) -> u64 {
        let drawn = (BLOCK.cells() as f64 / self.scale.element_product()).min(MOST_DRAWN as f64);
        let drawn =
            drawn.max(1.0 / self.scale.element_product()).min(self.original.size().cells() as f64);
        let each = 2 * self.original.bands[0].encoding.cell_type.bytes() + 1;
        ((drawn as u64 + BLOCK.cells() as u64) * each as u64)
            .saturating_add(self.original.decoding_bytes())
    }

    pub fn read(&self, placed: Placed, target: &mut Target) -> Result<()> {
        let (encoding, mut idle) = (self.original.encoding(target.band)?, lock(&self.idle));
        let suitable =
            idle.iter().position(|it| it.suits(encoding)).map(|index| idle.swap_remove(index));
        drop(idle);
        let mut warper = suitable.map_or_else(|| Warper::new(self, encoding), Ok)?;
        let mut tiles = Vec::from_iter(placed.tiles(BLOCK, self.grid.size));
        while let Some(tile) = tiles.pop() {
            let drawn = self.drawn(&warper.transformer, tile);
            if drawn.is_some_and(|it| it.size.cells() > MOST_DRAWN) && tile.size.cells() > 1 {
                let half = Size::new(tile.size.width.div_ceil(2), tile.size.height.div_ceil(2));
                tiles.extend(tile.split(half).filter(|it| it.overlap(placed.window).is_some()));
                continue;
            }
            let [cells, mask] = warper.warp(target.band, tile, drawn)?;
            placed.copy(tile, &cells, target.cells);
            if !target.mask.is_empty() {
                placed.copy(tile, &mask, target.mask);
            }
        }
        lock(&self.idle).push(warper);
        Ok(())
    }

    /// The cells of the original that a tile draws on. GDAL would look only along the tile's border, and
    /// so miss a pole within it.
    fn drawn(&self, transformer: &Transformer, tile: Window) -> Option<Window> {
        let far = corner(self.original.size());
        let reach = match self.resampling {
            Resampling::Nearest => DVec2::ONE,
            _ => 2.0 * self.scale.recip().ceil() + 1.0,
        };
        let mesh = Mesh::new(tile, |it| transformer.back(it));
        let [low, high] = match mesh.slack().zip(mesh.bounds()) {
            Some((slack, [low, high])) => [low - slack, high + slack],
            None => {
                // The corners of every cell, and their centres.
                let mut places = mesh::nodes(tile, tile.size);
                places.extend(places.clone().into_iter().map(|it| it + 0.5));
                let is_near = |it: &DVec2| it.cmpge(-reach).all() && it.cmple(far + reach).all();
                mesh::bounds(transformer.back(&places).into_iter().flatten().filter(is_near))?
            }
        };
        let [low, high] =
            [(low - reach).floor(), (high + reach).ceil()].map(|it| it.clamp(DVec2::ZERO, far));
        let size = Size::new((high.x - low.x) as usize, (high.y - low.y) as usize);
        (size.cells() > 0).then_some(Window { column: low.x as usize, row: low.y as usize, size })
    }
}
