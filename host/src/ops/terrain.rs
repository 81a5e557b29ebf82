//! Slope, aspect and hillshade, by Horn's method. They are safe kernels, run as anybody's are.

use kernels_gpu::terrain;

use super::custom::{Call, Program, parameters};
use crate::{Cell, Error, Geometry, Grid, Ptx, Result, ViewMut};

/// How [`slope()`] measures.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SlopeOptions {
    /// The cells' shape on the ground.
    pub geometry: Geometry,
    /// Metres in one unit of the heights.
    pub z_scale: f64,
    /// Give the rise in percent, rather than the angle in degrees.
    pub percent: bool,
}

impl SlopeOptions {
    /// Degrees, for heights in metres.
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry, z_scale: 1.0, percent: false }
    }
}

/// How [`aspect()`] measures.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AspectOptions {
    /// The cells' shape on the ground, and where north is.
    pub geometry: Geometry,
}

impl AspectOptions {
    /// For cells of this geometry.
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry }
    }
}

/// How [`hillshade()`] lights the ground.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HillshadeOptions {
    /// The cells' shape on the ground.
    pub geometry: Geometry,
    /// Metres in one unit of the heights.
    pub z_scale: f64,
    /// Where the light is, and how much the relief is exaggerated.
    pub shading: Shading,
}

impl HillshadeOptions {
    /// The default shading, for heights in metres.
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry, z_scale: 1.0, shading: Shading::default() }
    }
}

/// The light of a hillshade. By default it is in the north-west and 45° up, and the relief is as it is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Shading {
    /// Degrees clockwise from north.
    pub azimuth: f64,
    /// Degrees above the horizon, from 0 to 90.
    pub altitude: f64,
    /// What the heights are multiplied by.
    pub z_factor: f64,
}

impl Default for Shading {
    fn default() -> Self {
        Self { azimuth: 315.0, altitude: 45.0, z_factor: 1.0 }
    }
}

/// The steepness of each cell, on the grid's device. A missing cell stays missing, and one at a border or
/// beside a void is measured by the neighbours that it has.
///
/// ```
/// use rasterkern::{Device, Geometry, Grid, Size, SlopeOptions};
///
/// let ramp = Grid::from_slice(&Device::cpu(), Size::new(3, 1), &[0.0, 5.0, 10.0])?;
/// let mut options = SlopeOptions::new(Geometry::planar(10.0, 10.0));
/// options.percent = true;
/// assert!(rasterkern::slope(&ramp, &options)?.to_vec()?.iter().all(|it| (it - 50.0).abs() < 1e-4));
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub fn slope(heights: &Grid<f32>, options: &SlopeOptions) -> Result<Grid<f32>> {
    new_like(heights, |out| slope_into(heights, options, out))
}

/// As [`slope()`], into cells of the grid's size and device.
pub fn slope_into(
    heights: &Grid<f32>,
    options: &SlopeOptions,
    out: &mut ViewMut<f32>,
) -> Result<()> {
    Relief::Slope { percent: options.percent }.measure(
        heights,
        options.geometry,
        options.z_scale,
        out,
    )
}

/// The bearing of the way down at each cell, in degrees clockwise from north. Level ground has NaN.
pub fn aspect(heights: &Grid<f32>, options: &AspectOptions) -> Result<Grid<f32>> {
    new_like(heights, |out| aspect_into(heights, options, out))
}

/// As [`aspect()`], into cells of the grid's size and device.
pub fn aspect_into(
    heights: &Grid<f32>,
    options: &AspectOptions,
    out: &mut ViewMut<f32>,
) -> Result<()> {
    Relief::Aspect.measure(heights, options.geometry, 1.0, out)
}

/// How brightly each cell is lit, from 1 to 255, or 0 where it is missing. Nothing casts a shadow.
pub fn hillshade(heights: &Grid<f32>, options: &HillshadeOptions) -> Result<Grid<u8>> {
    new_like(heights, |out| hillshade_into(heights, options, out))
}

/// As [`hillshade()`], into cells of the grid's size and device.
pub fn hillshade_into(
    heights: &Grid<f32>,
    options: &HillshadeOptions,
    out: &mut ViewMut<u8>,
) -> Result<()> {
    Relief::Hillshade(options.shading).measure(heights, options.geometry, options.z_scale, out)
}

fn new_like<T: Cell>(
    heights: &Grid<f32>,
    write: impl FnOnce(&mut ViewMut<T>) -> Result<()>,
) -> Result<Grid<T>> {
    let mut out = Grid::for_output(heights.device(), heights.size())?;
    write(&mut out.view_mut()).map(|()| out)
}

/// One of the three operations.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "it is public only through the hidden `arrays`")]
pub enum Relief {
    Slope { percent: bool },
    Aspect,
    Hillshade(Shading),
}

impl Relief {
    pub(crate) fn program(self) -> Program {
        match self {
            Self::Slope { .. } => Program::of::<terrain::slope::Kernel>(Ptx::BUILT_IN),
            Self::Aspect => Program::of::<terrain::aspect::Kernel>(Ptx::BUILT_IN),
            Self::Hillshade(_) => Program::of::<terrain::hillshade::Kernel>(Ptx::BUILT_IN),
        }
    }

    /// Its kernel's parameters, for heights in units of so many metres.
    pub(crate) fn parameters(self, z_scale: f64) -> Result<Vec<u64>> {
        let narrow = |scale: f64| Some(scale as f32).filter(|scale| scale.is_normal());
        let unit = narrow(z_scale).filter(|&it| it > 0.0);
        let unit = unit
            .ok_or_else(|| Error::argument("elevations' scale", z_scale, "give metres above 0"))?;
        match self {
            Self::Slope { percent } => {
                parameters::to_words(terrain::slope::Parameters { z_scale: unit, percent })
            }
            Self::Aspect => parameters::to_words(()),
            Self::Hillshade(Shading { azimuth, altitude, z_factor }) => {
                if !azimuth.is_finite() {
                    return Err(Error::argument(
                        "azimuth",
                        azimuth,
                        "give degrees clockwise from north",
                    ));
                }
                if !(0.0..=90.0).contains(&altitude) {
                    return Err(Error::argument("altitude", altitude, "give degrees from 0 to 90"));
                }
                let z_scale = narrow(z_scale * z_factor).ok_or_else(|| {
                    Error::argument("z factor", z_factor, "give a number such as 2")
                })?;
                let ((east, north), (up, level)) =
                    (azimuth.to_radians().sin_cos(), altitude.to_radians().sin_cos());
                let light = [east * level, north * level, up].map(|part| part as f32);
                parameters::to_words(terrain::hillshade::Parameters { z_scale, light })
            }
        }
    }

    fn measure<T: Cell>(
        self,
        heights: &Grid<f32>,
        geometry: Geometry,
        z_scale: f64,
        out: &mut ViewMut<T>,
    ) -> Result<()> {
        let mut call = Call::new(self.program()).grid(heights).output(out);
        call.geometry = geometry;
        call.run(&self.parameters(z_scale)?).map(drop)
    }
}
