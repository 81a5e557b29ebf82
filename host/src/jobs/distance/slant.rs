//! The elevations of a slant distance.

use glam::DVec2;

use crate::files::{Source, warn};
use crate::grid::Window;
use crate::jobs::Units;
use crate::jobs::heights::{check_z_scale, known_z_scales};
use crate::jobs::job::Job;
use crate::{Error, Result, Size, Surface};

/// Where a slant distance starts, and what the input's values count. By default it starts on the ground.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Slant {
    /// Metres from the ground up to the origin.
    pub height: f64,
    /// The origin's own elevation in metres, in place of the ground's and `height`.
    pub origin_elevation: Option<f64>,
    /// Metres in one unit of the input's values. By default as the input says, or 1.
    pub z_scale: Option<f64>,
}

impl Slant {
    pub(super) fn check(&self, units: Units) -> Result<()> {
        if units == Units::Cells {
            let remedy = "`slant` needs metres, like the elevations; use `Units::CellSize`";
            return Err(Error::argument("unit", "cells", remedy));
        }
        check_z_scale(self.z_scale)
    }

    /// The metres in one unit of each band's values: by `z_scale`, the band's unit, or the vertical CRS.
    pub(super) fn z_scales(
        &self,
        job: &Job,
        source: &Source,
        bands: &[usize],
        units: Units,
    ) -> Result<Vec<f64>> {
        let scales = known_z_scales(job, source, bands, units, self.z_scale)?;
        if let (None, Surface::Plane { metres_per_unit }) =
            (scales[0], source.georeference().geometry().surface)
            && metres_per_unit != 1.0
        {
            warn(format!(
                "The elevations of {} are taken as metres, though its CRS has another unit. If \
                 they are in that unit, pass `z_scale` {metres_per_unit:.7}.",
                source.path().display()
            ));
        }
        Ok(scales.into_iter().map(|scale| scale.unwrap_or(1.0)).collect())
    }

    /// The origin's elevation in metres.
    pub(super) fn elevation(
        &self,
        source: &Source,
        band: usize,
        origin: DVec2,
        z_scale: f64,
    ) -> Result<f64> {
        let path = source.path().display();
        if let Some(elevation) = self.origin_elevation {
            return Ok(elevation);
        }
        // An origin on the raster's outer edge belongs to the cell there.
        let last = DVec2::new(source.size().width as f64, source.size().height as f64) - 1.0;
        let cell = origin.round().clamp(DVec2::ZERO, last);
        let inside = (origin - cell).abs().max_element() <= 0.5;
        let mut ground = [f32::NAN];
        if inside {
            let (column, row, size) = (cell.x as usize, cell.y as usize, Size::new(1, 1));
            source.read_values(band, Window { column, row, size }, &mut ground)?;
        }
        if !ground[0].is_finite() {
            let place = if inside { "on a missing cell" } else { "outside the raster" };
            let cause = format!("it lies {place}; give its elevation with `origin_elevation`");
            return Err(Error::data(format!("find the origin's elevation in {path}"), cause));
        }
        Ok(f64::from(scaled(ground[0], z_scale)) + self.height)
    }
}

pub(super) fn scaled(elevation: f32, metres_per_unit: f64) -> f32 {
    (f64::from(elevation) * metres_per_unit) as f32
}
