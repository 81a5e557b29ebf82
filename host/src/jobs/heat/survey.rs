//! Looking over a file of diffusivities, before a run among them can be paced.

use crate::files::Source;
use crate::grid::Window;
use crate::jobs::job::{Job, Stage};
use crate::jobs::units::about;
use crate::ops::heat::greatest_diffusivity;
use crate::{Device, Grid, Result, Size};

/// The most cells that are read at a time, and the memory that each is allowed.
const MOST_CELLS: usize = 1 << 24;
const CELL_BYTES: u64 = 64;

/// The greatest diffusivity between two cells. Fails if one is negative or infinite.
pub(super) fn greatest(job: &Job, file: &Source, wraps: bool) -> Result<f64> {
    let (size, cells) = (file.size(), ((job.memory() / CELL_BYTES) as usize).clamp(1, MOST_CELLS));
    let read = |window| job.stage(Stage::Read, || file.read_window::<f32>(1, window));
    let mut greatest = 0.0_f64;
    for piece in Window::whole(size).pieces(file.block_size(), cells) {
        let mut window = piece.grown(1, size);
        let (mut cells, width) = (read(window)?, window.size.width);
        // The last column's neighbours are in the first.
        if wraps && window.column + width == size.width {
            let first =
                read(Window { column: 0, size: Size::new(1, window.size.height), ..window })?;
            cells = cells
                .chunks(width)
                .zip(&first)
                .flat_map(|(row, next)| row.iter().chain([next]))
                .copied()
                .collect();
            window.size.width += 1;
        }
        let (grid, within) = (
            Grid::from_vec(&Device::cpu(), window.size, cells)?,
            Some((size, [window.column, window.row])),
        );
        greatest = greatest.max(greatest_diffusivity(&grid, false, within).map_err(about(file))?);
    }
    Ok(greatest)
}
