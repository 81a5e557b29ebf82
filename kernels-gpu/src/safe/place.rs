//! Where a cell is, and its shape on the ground.

use bytemuck::{Pod, Zeroable};
use glam::{DMat2, DVec2};

/// The shape of the cells in one row.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GroundRow {
    /// The columns and rows in a metre eastward, and those in a metre northward.
    per_metre: [[f32; 2]; 2],
    /// The width and the height. The rest pads the row to a whole number of the GPU's widest loads.
    sides: [f32; 4],
}

impl GroundRow {
    /// From the metres east and north to the next column, and those to the next row.
    pub fn new(column_step: [f64; 2], row_step: [f64; 2]) -> Self {
        let steps = DMat2::from_cols_array_2d(&[column_step, row_step]);
        let [width, height] = [column_step, row_step].map(|step| DVec2::from(step).length() as f32);
        let per_metre = steps.inverse().as_mat2().to_cols_array_2d();
        Self { per_metre, sides: [width, height, 0.0, 0.0] }
    }
}

/// An argument of a kernel that says where its cell is, and what size that has on the ground.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    ground: GroundRow,
    column: usize,
    row: usize,
}

impl Place {
    /// A cell of so many metres in a north-up grid, for a test.
    pub fn new(column: usize, row: usize, cell_width: f64, cell_height: f64) -> Self {
        Self::on(GroundRow::new([cell_width, 0.0], [0.0, -cell_height]), column, row)
    }

    #[inline(always)]
    pub(crate) fn on(ground: GroundRow, column: usize, row: usize) -> Self {
        Self { ground, column, row }
    }

    /// Its column in the whole raster, from 0.
    #[inline(always)]
    pub fn column(&self) -> usize {
        self.column
    }

    /// Its row.
    #[inline(always)]
    pub fn row(&self) -> usize {
        self.row
    }

    /// The metres from one column to the next. On a grid in degrees it shrinks towards the poles.
    #[inline(always)]
    pub fn cell_width(&self) -> f32 {
        self.ground.sides[0]
    }

    /// The metres from one row to the next.
    #[inline(always)]
    pub fn cell_height(&self) -> f32 {
        self.ground.sides[1]
    }

    /// Turns a change for each column and for each row into one for each metre east and north,
    /// however the grid is turned or mirrored.
    #[inline(always)]
    pub fn gradient(&self, per_column: f32, per_row: f32) -> [f32; 2] {
        let [east, north] = self.ground.per_metre;
        [per_column * east[0] + per_row * east[1], per_column * north[0] + per_row * north[1]]
    }
}
