//! What a fill minimises, in terms of the cells' sizes on the ground.

use glam::DVec2;
use kernels_gpu::fill::discretize::Weights;
use kernels_gpu::fill::sweep::Shape;

use super::FillMethod;
use super::runs::Runs;
use super::tuning::{NARROWEST, TENSION_CELLS};
use crate::grid::geometry::radian_lengths;
use crate::{Error, Geometry, Result, Size, Surface};

/// The energy of a surface over one raster. Lengths are in sides of a square as large as its middle cell.
#[derive(Clone, Copy)]
pub(super) struct Energy {
    method: FillMethod,
    geometry: Geometry,
    middle_column: f64,
    unit: f64,
}

impl Energy {
    pub fn new(size: Size, method: FillMethod, geometry: Geometry) -> Result<Self> {
        let mut energy =
            Self { method, geometry, middle_column: size.width as f64 / 2.0, unit: 1.0 };
        let cell = energy.cell(size.height as f64 / 2.0);
        energy.unit = (cell.x * cell.y).sqrt();
        if !energy.unit.is_normal() {
            let cause = "the geotransform gives cells no width or no height; correct it";
            return Err(Error::data("fill the voids", cause));
        }
        if let Surface::Ellipsoid { degrees_per_unit, .. } = geometry.surface {
            // A row may be centred on a pole, and so its inner edge is what must lie short of it.
            let inner_edges = [1.0, size.height as f64 - 1.0].map(|row| energy.latitude(row).abs());
            if size.height > 1 && inner_edges.iter().any(|edge| edge * degrees_per_unit > 90.0) {
                return Err(Error::data(
                    "fill the voids",
                    "the grid reaches past a pole; correct its CRS",
                ));
            }
        }
        Ok(energy)
    }

    pub fn of_membrane(self) -> Self {
        Self { method: FillMethod::Laplace, ..self }
    }

    /// The shape of the finest level's stencils.
    pub fn shape(self) -> Shape {
        match self.method {
            FillMethod::Smooth => Shape::Diamond,
            FillMethod::Laplace | FillMethod::Nearest => Shape::Cross,
        }
    }

    pub fn weights(self, row: i32) -> Weights {
        let (bend, stretch) = match self.method {
            FillMethod::Smooth => (1.0, TENSION_CELLS.powi(-2)),
            FillMethod::Laplace | FillMethod::Nearest => (0.0, 1.0),
        };
        let (on, below) = (self.cell(f64::from(row) + 0.5), self.cell(f64::from(row) + 1.0));
        Weights {
            bend_x: bend * on.y / on.x.powi(3),
            bend_y: bend * on.x / on.y.powi(3),
            twist: bend * 2.0 / (below.x * below.y),
            stretch_x: stretch * on.y / on.x,
            stretch_y: stretch * below.x / below.y,
        }
    }

    /// The width over the height of these cells: midway between the extremes, which set the solver's pace.
    pub fn aspect(self, cells: &Runs) -> f64 {
        let rows = cells.chunk_by(|a, b| a.row == b.row).map(|runs| f64::from(runs[0].row) + 0.5);
        let aspects = rows.map(|row| self.cell(row)).map(|cell| cell.x / cell.y);
        let (least, greatest) =
            aspects.fold((f64::MAX, 0.0), |(a, b), aspect| (aspect.min(a), aspect.max(b)));
        (least * greatest).sqrt()
    }

    fn latitude(self, row: f64) -> f64 {
        self.geometry.transform.affine().transform_point2(DVec2::new(self.middle_column, row)).y
    }

    /// The width and height of a cell whose centre is this many rows from the raster's top edge.
    fn cell(self, row: f64) -> DVec2 {
        let affine = self.geometry.transform.affine();
        let scale = match self.geometry.surface {
            Surface::Plane { .. } => DVec2::ONE,
            Surface::Ellipsoid { flattening, degrees_per_unit, .. } => {
                let latitude = (self.latitude(row) * degrees_per_unit).to_radians();
                radian_lengths(flattening, latitude).max(DVec2::new(NARROWEST, 0.0))
            }
        };
        let length = |step: DVec2| (step * scale).length() / self.unit;
        DVec2::new(length(affine.x_axis), length(affine.y_axis))
    }
}
