//! Kernels of `neighbourhood_kernel!`.

use kernels_gpu::Kernel;
use kernels_gpu::neighbourhood::{NeighbourhoodKernel, Params, Tile};
use rayon::prelude::*;

use super::catching_panics;
use crate::device::cpu::vectorized;
use crate::device::gpu::{Gpu, Launch};
use crate::device::{Backend, Buffer};
use crate::grid::Window;
use crate::{Error, Geometry, Grid, Result, Size, ViewMut};

/// The most rows of blocks in a launch.
const MOST_TILE_ROWS: usize = (1 << 16) - 1;

/// A kernel of your own, made by [`kernels_gpu::neighbourhood_kernel!`], and its PTX.
///
/// A [`KernelCall`](crate::KernelCall) runs these too, and all other safe kernels.
///
/// ```
/// use kernels_gpu::neighbourhood::Neighbourhood;
/// use rasterkern::{CustomKernel, Device, Geometry, Grid, Size};
///
/// kernels_gpu::neighbourhood_kernel!(rise => cell);
/// fn cell(around: &Neighbourhood<3>) -> f32 {
///     (around.at(1, 0) - around.centre()) / around.cell_width()
/// }
///
/// // SAFETY: this PTX has no entry, so only the CPU can run the kernel.
/// let rise = unsafe { CustomKernel::new::<Kernel>("") };
/// let heights = Grid::from_slice(&Device::cpu(), Size::new(3, 1), &[0.0, 5.0, 25.0])?;
/// assert_eq!(rise.apply(&heights, Geometry::planar(10.0, 10.0))?.to_vec()?, [0.5, 2.0, 0.0]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct CustomKernel {
    ptx: &'static str,
    entry: Kernel<Params>,
    tile: Tile,
    reach: usize,
    row: unsafe fn(Params, usize),
}

impl CustomKernel {
    /// Joins a kernel to its code for the GPU.
    ///
    /// # Safety
    /// If `ptx` has an entry of the kernel's name, that entry was compiled from `K`.
    pub const unsafe fn new<K: NeighbourhoodKernel>(ptx: &'static str) -> Self {
        Self {
            ptx,
            entry: K::ENTRY.unmarked(),
            tile: K::TILE,
            reach: K::REACH,
            row: vectorized_row::<K>,
        }
    }

    /// The name of its entry.
    pub const fn name(&self) -> &'static str {
        self.entry.name()
    }

    /// How many cells it sees to each side.
    pub const fn reach(&self) -> usize {
        self.reach
    }

    /// Computes every cell on the grid's device. A missing cell stays missing.
    ///
    /// A panic in the kernel becomes an error that names it. On a GPU that error comes when the result
    /// is read, and the GPU cannot be used again by this process.
    pub fn apply(&self, grid: &Grid<f32>, geometry: Geometry) -> Result<Grid<f32>> {
        let mut out = Grid::for_output(grid.device(), grid.size())?;
        self.apply_into(grid, geometry, &mut out.view_mut()).map(|()| out)
    }

    /// As [`apply`](Self::apply), into cells of the grid's size and device.
    pub fn apply_into(
        &self,
        grid: &Grid<f32>,
        geometry: Geometry,
        out: &mut ViewMut<f32>,
    ) -> Result<()> {
        grid.check_matches(out)?;
        let (device, size, grid) = (grid.device(), grid.size(), grid.dense()?);
        let cell_sizes = Buffer::from_vec(device, cell_sizes(geometry, size, Window::whole(size)))?;
        out.grid_mut().write_dense(|out| {
            let (cells, out) = (grid.buffer().span(), out.buffer_mut().span_mut());
            let params = Params::new(cells, out, cell_sizes.span(), size);
            // SAFETY: the buffers are on this device and of this size, and the result is borrowed exclusively.
            device.dispatch(|backend| unsafe {
                match backend {
                    Backend::Gpu(gpu) => on_gpu(gpu, self.ptx, self.entry, self.tile, params),
                    Backend::Cpu => self.on_cpu(params),
                }
            })
        })
    }

    /// # Safety
    /// `params` is valid on the CPU.
    unsafe fn on_cpu(&self, params: Params) -> Result<()> {
        let rows = (0..params.size.height).into_par_iter();
        // SAFETY: each row is computed once.
        catching_panics(self.name(), || rows.for_each(|row| unsafe { (self.row)(params, row) }))
    }
}

/// The width and the height of the cells in each row of a window.
pub(super) fn cell_sizes(geometry: Geometry, raster: Size, window: Window) -> Vec<f32> {
    let middle = raster.width as f64 / 2.0;
    let sides = |row| geometry.cell_size(middle, row as f64 + 0.5).as_vec2().to_array();
    (window.row..window.row + window.size.height).flat_map(sides).collect()
}

/// # Safety
/// `params` is valid on this stream, and the entry and the tile are those of one kernel, as
/// [`Gpu::launch_from`] finds it.
pub(super) unsafe fn on_gpu(
    gpu: &Gpu,
    ptx: &'static str,
    entry: Kernel<Params>,
    tile: Tile,
    mut params: Params,
) -> Result<()> {
    let (Tile { size: tile, threads, shared_bytes, .. }, size) = (tile, params.size);
    if tile.cells() == 0 {
        return Err(Error::argument("kernel's tile", tile, "it needs at least one cell"));
    }
    for first_row in (0..size.height).step_by(tile.height.saturating_mul(MOST_TILE_ROWS)) {
        let blocks_x = size.width.div_ceil(tile.width);
        let blocks_y = (size.height - first_row).div_ceil(tile.height).min(MOST_TILE_ROWS);
        let launch = Launch { blocks_x, blocks_y, threads, shared_bytes };
        params.first_row = first_row;
        // SAFETY: by this function's contract, and each of the kernel's tiles gets one block.
        unsafe { gpu.launch_from(ptx, entry, launch.into(), &params)? };
    }
    Ok(())
}

vectorized! {
    /// # Safety
    /// As [`NeighbourhoodKernel::row`].
    unsafe fn vectorized_row<K: NeighbourhoodKernel>(params: Params, row: usize) {
        // SAFETY: the contract is the same.
        unsafe { K::row(params, row) }
    }
}
