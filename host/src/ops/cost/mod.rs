//! Least accumulated cost. [`kernels_gpu::cost`] has the scheme; both devices solve it by Dijkstra's algorithm, a band
//! of costs at a time.

mod bands;
mod cpu;
mod gpu;
mod model;
mod origins;
mod patch;
mod paths;
mod queue;

use kernels_gpu::cost::UNREACHED;
pub(crate) use kernels_gpu::cost::start::Census;

pub(crate) use self::model::Model;
pub(crate) use self::origins::{Label, Origins};
pub(crate) use self::patch::{HALO, Patch, check_census};
pub use self::paths::Path;
use super::add::{Operand, Rules, add_into};
use crate::device::Buffer;
use crate::grid::encoding::Encoding;
use crate::{CellType, Geometry, Grid, Result, ViewMut};

/// Which ways lead from cell to cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CostMethod {
    /// Any direction. It is never above [`Graph`](Self::Graph).
    #[default]
    Smooth,
    /// Steps to the eight neighbours, each its length times the mean of two frictions.
    Graph,
}

/// What friction is multiplied by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Travel {
    /// Metres: along the ground's surface, if there is an elevation.
    #[default]
    Length,
    /// Seconds of walking away from the sources, by Tobler's function. It needs an elevation.
    WalkAway,
    /// Or towards them.
    WalkTowards,
}

/// How [`cost()`] travels.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CostOptions<'a> {
    /// The cells' shape on the ground. A grid round the whole globe wraps.
    pub geometry: Geometry,
    /// Which ways there are.
    pub method: CostMethod,
    /// Cells that cost more are missing, and take no time.
    pub max_cost: Option<f64>,
    /// Heights in metres. A missing one is a barrier.
    pub elevation: Option<&'a Grid<f32>>,
    /// What a step counts as.
    pub travel: Travel,
}

impl CostOptions<'_> {
    /// Smooth travel on the level.
    pub fn new(geometry: Geometry) -> Self {
        let (method, max_cost, elevation, travel) = Default::default();
        Self { geometry, method, max_cost, elevation, travel }
    }
}

/// The least cost of travel from any cell of `sources` that is not 0, on the grids' device.
///
/// `friction` is the cost of a metre. NaN and infinity are barriers, and nothing passes between two that touch at
/// a corner. Cells that are not reached are NaN. A negative friction is an error, and so is having no source that
/// is not on a barrier.
///
/// ```
/// use rasterkern::{CostOptions, Device, Geometry, Grid, Size};
///
/// let (device, size) = (Device::gpu(0).unwrap_or(Device::cpu()), Size::new(3, 1));
/// let friction = Grid::from_slice(&device, size, &[1.0, 1.0, 5.0])?;
/// let sources = Grid::from_slice(&device, size, &[1, 0, 0])?;
/// let costs = rasterkern::cost(&friction, &sources, &CostOptions::new(Geometry::planar(10.0, 10.0)))?;
/// assert_eq!(costs.to_vec()?, [0.0, 10.0, 40.0]);
/// # Ok::<(), rasterkern::Error>(())
/// ```
pub fn cost(friction: &Grid<f32>, sources: &Grid<u8>, options: &CostOptions) -> Result<Grid<f32>> {
    let mut out = Grid::for_output(friction.device(), friction.size())?;
    cost_into(friction, sources, options, &mut out.view_mut()).map(|()| out)
}

/// As [`cost()`], into cells of the grids' size and device.
pub fn cost_into(
    friction: &Grid<f32>,
    sources: &Grid<u8>,
    options: &CostOptions,
    out: &mut ViewMut<f32>,
) -> Result<()> {
    friction.check_matches(sources).and(friction.check_matches(out))?;
    options.elevation.map_or(Ok(()), |heights| friction.check_matches(heights))?;
    let (size, CostOptions { geometry, method, max_cost, elevation, travel }) =
        (friction.size(), *options);
    let model = Model::new(geometry, size, method, travel, elevation.is_some(), max_cost)?;
    let (friction, sources, heights) =
        (friction.dense()?, sources.dense()?, elevation.map(Grid::dense).transpose()?);
    let mut costs = Buffer::for_output(friction.device(), size.cells())?;
    let mut patch = Patch::new(
        &model,
        0..size.height,
        friction.buffer(),
        heights.as_deref().map(Grid::buffer),
        &mut costs,
    )?;
    check_census(patch.start(sources.buffer(), 0..size.height)?, size)?;
    patch.lower(std::slice::from_ref(&(0..size.height)), &|_| Ok(()))?;
    out.grid_mut().write_dense(|out| narrow(&costs, size.cells(), out.buffer_mut()))
}

/// Rounds the first `len` costs, with NaN for those that are not reached.
pub(crate) fn narrow(costs: &Buffer<f64>, len: usize, out: &mut Buffer<f32>) -> Result<()> {
    let costs =
        Operand::new(costs, None, Encoding::plain(CellType::Float64, Some(UNREACHED.into())));
    add_into(&[costs], &Rules::decoding(CellType::Float32), len, out).map(drop)
}
