//! Features as cells, burnt by GDAL a tile at a time.
//!
//! Lines take every cell that they touch, points their own, and polygons those whose centres they hold.
//! Where features overlap, the last one shows.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;
use std::{ptr, slice};

use gdal::DriverManager;
use gdal::vector::Geometry;

use super::read::{Placed, Target};
use super::{Cells, Source};
use crate::device::fork::Busy;
use crate::files::Georeference;
use crate::files::band::{self, Layout};
use crate::files::features::{Features, Shape};
use crate::files::georeference::in_gdals_order;
use crate::files::input_band::InputBand;
use crate::files::messages::{status, strictly};
use crate::grid::Window;
use crate::grid::encoding::Encoding;
use crate::{CellType, Error, Number, Result, Size};

/// Wide, since each tile goes through all edges of a polygon for each of its rows.
const TILE: Size = Size::new(2048, 256);
/// The most shapes that GDAL is given at once.
const BATCH: usize = 1024;

pub(super) struct Burnt {
    path: PathBuf,
    shapes: Vec<Shape>,
    /// For each row of tiles, the shapes that reach into it.
    by_row: Vec<Vec<usize>>,
    encoding: Encoding,
    size: Size,
    /// From coordinates to columns and rows, as GDAL works it out.
    inverse: [f64; 6],
    pub off_grid: Vec<u64>,
}

impl Burnt {
    pub fn source(features: Features, grid: &Georeference) -> Result<Source> {
        let Features { path, shapes, has_values, are_integers, off_grid } = features;
        let fits_int32 =
            are_integers && shapes.iter().all(|shape| shape.mark.value.abs() <= i32::MAX.into());
        let encoding = match (has_values, fits_int32) {
            (false, _) => Encoding::plain(CellType::Byte, None),
            (true, true) => Encoding::plain(CellType::Int32, Some(i32::MIN.into())),
            (true, false) => Encoding::plain(CellType::Float64, Some(Number::NAN)),
        };
        let inverse = gdal::GeoTransformEx::invert(&in_gdals_order(grid.geometry().transform));
        let inverse = inverse.map_err(|_| {
            Error::data(format!("burn {}", path.display()), "the grid's cells have no area")
        })?;
        let (size, mut by_row) =
            (grid.size, vec![Vec::new(); grid.size.height.div_ceil(TILE.height)]);
        for (index, Shape { bounds: [low, high], .. }) in shapes.iter().enumerate() {
            let [first, last] = [low.y - 1.0, high.y + 1.0]
                .map(|row| (row as usize).min(size.height - 1) / TILE.height);
            by_row.iter_mut().take(last + 1).skip(first).for_each(|row| row.push(index));
        }
        Ok(Source {
            path: path.clone(),
            georeference: grid.horizontal()?,
            bands: vec![InputBand::derived(encoding, false, "")],
            block: Size::new(TILE.width.min(size.width), TILE.height.min(size.height)),
            cells: Cells::Burnt(Box::new(Self {
                path,
                shapes,
                by_row,
                encoding,
                size,
                inverse,
                off_grid,
            })),
        })
    }

    pub fn read(&self, placed: Placed, target: &mut Target) -> Result<()> {
        let _busy = Busy::start()?;
        for tile in placed.tiles(TILE, self.size) {
            let cells = strictly(|| self.burn(tile))
                .map_err(|cause| Error::data(format!("burn {}", self.path.display()), cause))?;
            placed.copy(tile, &cells, target.cells);
            if !target.mask.is_empty() {
                placed.copy(tile, &vec![1; tile.size.cells()], target.mask);
            }
        }
        Ok(())
    }

    fn burn(&self, tile: Window) -> gdal::errors::Result<Vec<u8>> {
        let (Size { width, height }, memory) =
            (tile.size, DriverManager::get_driver_by_name("MEM")?);
        let dataset = match self.encoding.cell_type {
            CellType::Byte => memory.create_with_band_type::<u8, _>("", width, height, 1),
            CellType::Int32 => memory.create_with_band_type::<i32, _>("", width, height, 1),
            _ => memory.create_with_band_type::<f64, _>("", width, height, 1),
        }?;
        if let Some(nodata) = self.encoding.nodata {
            dataset.rasterband(1)?.fill(nodata.to_f64(), None)?;
        }
        let reaches = |it: &&Shape| {
            it.bounds[1].x + 1.0 >= tile.column as f64
                && it.bounds[0].x - 1.0 <= (tile.column + width) as f64
        };
        let shapes = Vec::from_iter(
            self.by_row[tile.row / TILE.height].iter().map(|&it| &self.shapes[it]).filter(reaches),
        );
        for batch in shapes
            .chunk_by(|a, b| (a.is_line, a.shift) == (b.is_line, b.shift))
            .flat_map(|run| run.chunks(BATCH))
        {
            let geometries = batch
                .iter()
                .map(|shape| Geometry::from_wkb(&shape.wkb))
                .collect::<Result<Vec<_>, _>>()?;
            let mut values = Vec::from_iter(batch.iter().map(|shape| shape.mark.value));
            let touched = if batch[0].is_line { c"ALL_TOUCHED=TRUE" } else { c"ALL_TOUCHED=FALSE" };
            let mut options = [
                touched.as_ptr(),
                c"OPTIM=RASTER".as_ptr(),
                c"CHUNKYSIZE=256".as_ptr(),
                ptr::null(),
            ];
            let mut placing: Placing = (self.inverse, tile, batch[0].shift);
            // SAFETY: there is a value for each geometry, the options end in a null, and `into_tile` gets its argument.
            status(unsafe {
                let mut handles = Vec::from_iter(geometries.iter().map(|it| it.c_geometry()));
                gdal_sys::GDALRasterizeGeometries(
                    dataset.c_dataset(),
                    1,
                    [1].as_mut_ptr(),
                    batch.len() as c_int,
                    handles.as_mut_ptr(),
                    Some(into_tile),
                    (&raw mut placing).cast(),
                    values.as_mut_ptr(),
                    options.as_mut_ptr().cast(),
                    None,
                    ptr::null_mut(),
                )
            })?;
        }
        let mut cells = vec![0; tile.size.cells() * self.encoding.cell_type.bytes()];
        band::read(
            &dataset.rasterband(1)?,
            Window::whole(tile.size),
            Layout { code: None, stride: width },
            &mut cells,
        )?;
        Ok(cells)
    }
}

/// The inverse geotransform, a tile, and what to add to each x.
type Placing = ([f64; 6], Window, f64);

/// Places points in the whole grid first, so that they round as they do for `gdal_rasterize`.
///
/// # Safety
/// `placing` is a [`Placing`], and each array that is not null has `count` elements.
unsafe extern "C" fn into_tile(
    placing: *mut c_void,
    _: c_int,
    count: c_int,
    x: *mut f64,
    y: *mut f64,
    _: *mut f64,
    found: *mut c_int,
) -> c_int {
    if count > 0 {
        // SAFETY: by this function's contract.
        let ((it, tile, shift), [x, y], found) = unsafe {
            let count = count as usize;
            (
                *placing.cast::<Placing>(),
                [x, y].map(|it| slice::from_raw_parts_mut(it, count)),
                slice::from_raw_parts_mut(found, count),
            )
        };
        for (x, y) in x.iter_mut().zip(y) {
            *x += shift;
            (*x, *y) = (
                it[0] + *x * it[1] + *y * it[2] - tile.column as f64,
                it[3] + *x * it[4] + *y * it[5] - tile.row as f64,
            );
        }
        found.fill(1);
    }
    1
}
