//! An expression bound to the bands of files: what to read for it, and evaluating a window.

use std::cell::RefCell;

use kernels_gpu::stored::Storage;

use crate::files::{Offset, Source};
use crate::grid::Window;
use crate::grid::encoding::Encoding;
use crate::jobs::Units;
use crate::jobs::engine::{self, Input};
use crate::jobs::heights::z_scales;
use crate::jobs::job::Job;
use crate::jobs::units::about;
use crate::ops::calc::{Binding, Cells, Evaluation, Expression, Plane, Program, Scope, Tally};
use crate::{Device, Error, GeoTransform, Geometry, Number, Result, Size};

/// A raster with a name in the expression.
pub(in crate::jobs) struct Named<'a> {
    pub name: &'a str,
    pub source: &'a Source,
    pub offset: Offset,
    /// Whether it leaves part of the grid uncovered.
    pub is_partial: bool,
    /// The band that its bare name means in each turn, or one for all.
    pub bands: Vec<usize>,
}

/// All that an expression is bound to.
pub(in crate::jobs) struct Setting<'a> {
    pub rasters: Vec<Named<'a>>,
    pub constants: &'a [(String, Number)],
    pub size: Size,
    pub transform: Option<GeoTransform>,
    /// The raster whose cells those of the grid are.
    pub model: &'a Source,
    pub units: Units,
    pub z_scale: Option<f64>,
}

pub(in crate::jobs) struct Formula<'a> {
    /// One for each turn.
    pub programs: Vec<Program>,
    /// Only the bands that some program reads.
    pub inputs: Vec<Input<'a>>,
    /// For each band that the expression mentions and reads: its place among those, and its unit of height.
    places: Vec<Option<(usize, f64)>>,
    geometry: Geometry,
}

impl<'a> Formula<'a> {
    /// `compile` is [`Program::new`] or [`Program::test`].
    pub fn new(
        job: &Job,
        expression: &Expression,
        setting: &Setting<'a>,
        turns: usize,
        compile: fn(&Expression, &Scope) -> Result<Program>,
    ) -> Result<Self> {
        let Setting { rasters, constants, size, model, .. } = setting;
        let transform = setting.transform.unwrap_or(GeoTransform::IDENTITY);
        // As the indices of their rasters, and their numbers.
        let mentioned = RefCell::new(Vec::<(usize, usize, Encoding)>::new());
        let program = |turn: usize| {
            let resolve = |name: &str, band: Option<usize>| {
                let Some(raster) = rasters.iter().position(|it| it.name == name) else {
                    return Ok(constants
                        .iter()
                        .find(|(it, _)| it == name)
                        .map(|&(_, number)| Binding::Number(number)));
                };
                let Named { source, bands, is_partial, .. } = &rasters[raster];
                let band = band.unwrap_or(bands[turn % bands.len()]);
                let encoding = source.encoding(band).map_err(|error| match error {
                    Error::Read { cause, .. } => {
                        format!("'{name}' is {}, and {cause}", source.path().display())
                    }
                    other => other.to_string(),
                })?;
                let (encoding, mut all) = (
                    Encoding { masked: encoding.masked || *is_partial, ..encoding },
                    mentioned.borrow_mut(),
                );
                let index =
                    all.iter().position(|it| (it.0, it.1) == (raster, band)).unwrap_or(all.len());
                if index == all.len() {
                    all.push((raster, band, encoding));
                }
                Ok(Some(Binding::Band(index, encoding)))
            };
            compile(expression, &Scope { resolve: &resolve, raster: *size, transform })
        };
        let programs = (0..turns).map(program).collect::<Result<Vec<_>>>()?;

        let (mentioned, mut inputs) = (mentioned.into_inner(), Vec::new());
        let (mut uses, mut places) = (vec![None; mentioned.len()], vec![None; mentioned.len()]);
        programs.iter().flat_map(Program::bands).for_each(|band| uses[band] = Some(false));
        programs.iter().flat_map(Program::sloping_bands).for_each(|band| uses[band] = Some(true));
        let mut count = 0;
        for (raster, &Named { source, offset, .. }) in rasters.iter().enumerate() {
            let mut bands = Vec::new();
            for (index, &(_, band, encoding)) in
                mentioned.iter().enumerate().filter(|(_, it)| it.0 == raster)
            {
                let Some(is_sloping) = uses[index] else { continue };
                let z_scale = if is_sloping {
                    z_scales(job, source, &[band], setting.units, setting.z_scale)?[0]
                } else {
                    1.0
                };
                places[index] = Some((count + bands.len(), z_scale));
                bands.push((band, encoding));
            }
            count += bands.len();
            inputs.extend(
                (!bands.is_empty()).then(|| Input { offset, ..Input::of_bands(source, bands) }),
            );
        }

        let mut geometry = Geometry::planar(1.0, 1.0);
        if let Some(program) = programs.iter().find(|it| it.measures()) {
            geometry = setting.units.geometry(model);
            if setting.transform.is_some() && setting.units.square_side().is_none() {
                geometry.transform = transform;
            }
            program.check_geometry(geometry).map_err(about(model))?;
        }
        Ok(Self { programs, inputs, places, geometry })
    }

    pub fn halo(&self) -> usize {
        self.programs.iter().map(Program::halo).max().unwrap_or(0)
    }

    /// Sends the cells that were read for `window` to the device, and returns a function that evaluates one
    /// turn for the cells of `core`.
    pub fn prepare<'b>(
        &'b self,
        device: &Device,
        [window, core]: [Window; 2],
        read: &'b mut [engine::Cells],
        storage: Storage,
    ) -> Result<impl Fn(usize, &mut crate::device::Buffer<u8>) -> Result<Tally> + use<'a, 'b>> {
        let (width, mut bands) = (window.size.width, Vec::new());
        for (&(_, encoding), engine::Cells { stored, mask, .. }) in
            self.inputs.iter().flat_map(|it| &it.bands).zip(read)
        {
            let mask = encoding
                .masked
                .then(|| mask.upload(device))
                .transpose()?
                .map(|it| Plane::of_buffer(it, width));
            let stored =
                Plane::of_buffer(stored.upload(device)?, width * encoding.cell_type.bytes());
            bands.push(Cells { window, stored, mask, encoding, z_scale: 1.0 });
        }
        Ok(move |turn: usize, out: &mut _| {
            let cells = |band: usize| {
                let (place, z_scale) = self.places[band].expect("a program's bands are read");
                Cells { z_scale, ..bands[place] }
            };
            Evaluation {
                program: &self.programs[turn],
                window: core,
                geometry: self.geometry,
                storage,
                counts: true,
            }
            .run_into(cells, out)
        })
    }
}
