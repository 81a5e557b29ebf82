//! Distances from one origin.

use super::add::convert;
use super::{Band, Call, Meaning, Part, Place, Target};
use crate::grid::Window;
use crate::ops::distance::{Ruler, cost};
use crate::{DistanceOptions, Geometry, Grid, Origin, Point, Result, Size, Surface, ViewMut};

/// Cells that take a core no more than a moment.
const CPU_CELLS: usize = 1 << 24;

#[derive(Clone, Copy)]
pub struct Distance {
    pub place: Place,
    /// A column and a row of the raster.
    pub origin: Point,
}

/// The ends of straight lines in space.
pub struct Slant<'a> {
    pub elevations: &'a Band<'a>,
    /// Metres in one of their units.
    pub z_scale: f64,
    /// In metres.
    pub origin_elevation: f64,
}

impl Distance {
    /// The column and row of a point in a raster's own coordinates.
    pub fn locate(place: Place, raster: Size, point: Point) -> Result<Point> {
        let on =
            |surface| Origin::Point(point).cell(raster, Geometry { surface, ..place.geometry });
        // A grid that is no part of its globe still has a place for each coordinate.
        let flat = |error| place.cell_size.map_or(Err(error), |_| on(Surface::METRES));
        on(place.geometry.surface).or_else(flat).map(|cell| Point::new(cell.x, cell.y))
    }

    pub fn run(self, call: Call, part: Part, slant: Option<Slant>, out: &mut Target) -> Result<()> {
        let (geometry, window) = (self.place.measured(), part.window(out.size()));
        let options = DistanceOptions {
            geometry,
            origin: Origin::Cell { column: self.origin.x, row: self.origin.y },
        };
        let ruler =
            Ruler::new(part.raster, &options, slant.as_ref().map(|it| it.origin_elevation))?;
        let (home, mut out) = (out.bytes.device().clone(), out.cells::<f32>()?);
        call.on_device(&home, cost(window.size, geometry, slant.is_some()), |device| {
            out.grid_mut().write_on(device, |out| {
                slant.as_ref().map_or(Ok(()), |slant| slant.write_metres(out))?;
                if device.is_gpu() {
                    return ruler.measure(window, out.buffer_mut());
                }
                let piece = Size::new(window.size.width, CPU_CELLS.div_ceil(window.size.width));
                let cells = out.buffer_mut().host_mut()?.chunks_mut(piece.cells());
                window.split(piece).zip(cells).try_for_each(|(piece, cells): (Window, _)| {
                    call.check()?;
                    ruler.measure(piece, ViewMut::new(piece.size, cells)?.grid_mut().buffer_mut())
                })
            })
        })
    }
}

impl Slant<'_> {
    /// Rounds to `f32` before and after scaling, as a job does.
    fn write_metres(&self, out: &mut Grid<f32>) -> Result<()> {
        let values = self.elevations.values::<f32>(out.device())?;
        let band = Band::of(&values);
        convert(&band, Meaning { scale: self.z_scale, ..band.meaning }.encoding(), out)
    }
}
