//! Slope, aspect and hillshade.

use super::{Band, Call, Part, Place, Target};
use crate::grid::Window;
use crate::ops::custom;
pub use crate::ops::terrain::Relief;
use crate::{Result, Size};

/// On a part of a raster, the cells along a cut lack neighbours, so the part needs a halo of one cell.
#[derive(Clone, Copy)]
pub struct Terrain {
    pub relief: Relief,
    pub place: Place,
    /// Metres in one unit of the heights.
    pub z_scale: f64,
}

impl Terrain {
    /// Fails if it cannot work on a raster of this size.
    pub fn check(self, raster: Size) -> Result<()> {
        self.relief.parameters(self.z_scale)?;
        custom::ground_rows(self.place.measured(), raster, Window::whole(Size::new(1, 1))).map(drop)
    }

    pub fn run(self, call: Call, part: Part, heights: &Band, out: &mut Target) -> Result<()> {
        let (program, parameters) = (self.relief.program(), self.relief.parameters(self.z_scale)?);
        let (window, cell_type) = (part.window(out.size()), out.cell_type);
        call.on_device(heights.bytes.device(), program.cost(window.size, 1), |device| {
            let heights = heights.values::<f32>(device)?;
            out.bytes.grid_mut().write_on(device, |bytes| {
                let mut out = bytes.view_mut();
                let mut call =
                    custom::Call::new(program).grid(&heights).output_as(&mut out, cell_type);
                (call.geometry, call.within) =
                    (self.place.measured(), Some((part.raster, [window.column, window.row])));
                call.run(&parameters).map(drop)
            })
        })
    }
}
