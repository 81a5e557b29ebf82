//! The cost of travel. A strip is named by its first row and the one after its last.

use pyo3::prelude::*;
use rasterkern::Result;
use rasterkern::arrays::{self, Path, Traces};

use crate::call::{Site, exception};
use crate::options::{Cost, Value};
use crate::results::each_plane;
use crate::tensor::{Source, Tensor};

/// The fields of an [`arrays::Land`].
#[derive(FromPyObject)]
pub struct Land(
    Option<Source>,
    f32,
    Option<Source>,
    Vec<[usize; 2]>,
    Option<Source>,
    Option<(Source, f64)>,
);

/// The fields of a [`Path`].
type Trail = (Vec<[f64; 2]>, f64, f64, f64, bool);

/// Where bearings go; where values go, and what stands for none; and the paths so far.
#[derive(FromPyObject)]
pub struct Wanted(Option<Tensor>, Option<Tensor>, Value, Vec<Trail>);

impl Land {
    fn plane(&self, site: &Site, index: usize) -> Result<arrays::Land<'_>> {
        let [friction, sources, barriers] = [&self.0, &self.2, &self.4]
            .map(|it| it.as_ref().map(|it| it.band(site, index)).transpose());
        let elevation =
            self.5.as_ref().map(|(it, scale)| Ok((it.band(site, index)?, *scale))).transpose()?;
        Ok(arrays::Land {
            friction: friction?,
            uniform: self.1,
            sources: sources?,
            listed: &self.3,
            barriers: barriers?,
            elevation,
        })
    }
}

impl Wanted {
    /// Has `work` fill them for one raster, and returns the paths.
    fn fill(
        &self,
        site: &Site,
        index: usize,
        work: impl FnOnce(&mut Traces) -> Result<()>,
    ) -> Result<Vec<Trail>> {
        let mut paths = Vec::from_iter(self.3.iter().cloned().map(
            |(vertices, cost, spent, length, is_done)| Path {
                vertices,
                cost,
                spent,
                length,
                is_done,
            },
        ));
        // SAFETY: results are new arrays of the package's.
        let [bearings, values] = [&self.0, &self.1]
            .map(|it| it.as_ref().map(|it| unsafe { it.target(site, index) }).transpose());
        work(&mut Traces {
            bearings: bearings?,
            values: values?.map(|it| (it, self.2.0)),
            paths: &mut paths,
        })?;
        Ok(paths
            .into_iter()
            .map(|it| (it.vertices, it.cost, it.spent, it.length, it.is_done))
            .collect())
    }
}

#[pyfunction]
pub fn cost_cells(cost: Cost, places: Vec<[f64; 2]>) -> Vec<Option<[usize; 2]>> {
    places.into_iter().map(|place| cost.0.cell_at(place)).collect()
}

/// Returns the paths of the last raster.
#[pyfunction]
pub fn cost(
    py: Python,
    site: Site,
    cost: Cost,
    land: Land,
    out: Tensor,
    wanted: Wanted,
) -> PyResult<Vec<Trail>> {
    site.run(py, |call| {
        (0..out.planes()).try_fold(Vec::new(), |_, index| {
            // SAFETY: it is a new array of the package's, and each raster's target ends before the next's.
            let mut out = unsafe { out.target(&site, index) }?;
            wanted.fill(&site, index, |traces| {
                cost.0.run(call, &land.plane(&site, index)?, &mut out, traces)
            })
        })
    })
}

#[pyfunction]
pub fn cost_start(
    py: Python,
    site: Site,
    cost: Cost,
    land: Land,
    strip: [usize; 2],
    costs: Tensor,
) -> PyResult<[u64; 4]> {
    site.run(py, |_| {
        // SAFETY: it is a new array of the package's.
        let mut costs = unsafe { costs.target(&site, 0) }?;
        cost.0.start(&land.plane(&site, 0)?, strip[0]..strip[1], &mut costs)
    })
}

#[pyfunction]
pub fn cost_check(cost: Cost, strips: Vec<[u64; 4]>) -> PyResult<Vec<String>> {
    cost.0.check(&strips).map_err(exception)
}

#[pyfunction]
pub fn cost_lower(
    py: Python,
    site: Site,
    cost: Cost,
    land: Land,
    strip: [usize; 2],
    costs: Tensor,
) -> PyResult<()> {
    each_plane(py, &site, (&costs, []), |call, index, mut costs, []| {
        cost.0.lower(call, &land.plane(&site, index)?, strip[0]..strip[1], &mut costs)
    })
}

/// `state` is the costs, and any labels.
#[pyfunction]
pub fn cost_trace(
    py: Python,
    site: Site,
    cost: Cost,
    land: Land,
    strip: [usize; 2],
    state: (Source, Option<Tensor>),
    wanted: Wanted,
) -> PyResult<Vec<Trail>> {
    site.run(py, |_| {
        // SAFETY: it is a new array of the package's.
        let mut labels = state.1.as_ref().map(|it| unsafe { it.target(&site, 0) }).transpose()?;
        let (land, costs) = (land.plane(&site, 0)?, state.0.band(&site, 0)?);
        wanted.fill(&site, 0, |traces| {
            cost.0.trace(&land, strip[0]..strip[1], &costs, labels.as_mut(), traces)
        })
    })
}
