//! The places that a user names, and the paths from destinations.

use std::path::Path as FilePath;

use glam::DVec2;

use super::Places;
use super::land::Land;
use super::strips::Strips;
use crate::files::{Features, Line, LineFile, Selection, Source, Staged, warn};
use crate::jobs::job::{Job, Stage};
use crate::jobs::{Place, Units};
use crate::ops::cost::{Model, Path};
use crate::{Error, Point, Result};

/// Names the first few.
fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    const MOST: usize = 5;
    let more = if names.len() > MOST {
        format!(" and {} more", names.len() - MOST)
    } else {
        String::new()
    };
    Vec::from_iter(names.take(MOST)).join("; ") + &more
}

fn name(number: u64, place: Place) -> String {
    match place {
        Place::Point(Point { x, y })
        | Place::LonLat(Point { x, y })
        | Place::Cell(Point { x, y }) => format!("number {number}, at {x},{y}"),
        Place::Centre => format!("number {number}"),
    }
}

/// The numbers and cells of those that are on the grid. `role` is what they are.
pub(super) fn locate_all(
    places: &[Place],
    role: &str,
    pattern: &Source,
    model: &Model,
    units: Units,
) -> Result<Vec<(u64, [usize; 2])>> {
    let (mut cells, mut lost) = (Vec::new(), Vec::new());
    for (&place, number) in places.iter().zip(1..) {
        match model.cell_at(place.locate(pattern, units)?) {
            Some(cell) => cells.push((number, cell)),
            None => lost.push(name(number, place)),
        }
    }
    let (count, lost) = (lost.len(), some_of(lost.into_iter()));
    let complaint = format!("{count} {role}(s) lie off the grid: {lost}");
    match (cells.is_empty(), count) {
        (true, 0) => return Err(Error::data("accumulate costs", format!("no {role} is named"))),
        (true, _) => {
            let is_projected =
                pattern.georeference().crs.as_ref().is_some_and(|it| it.is_projected);
            let advice = match places[0] {
                Place::Point(_) if is_projected => {
                    "x comes first, and both are in the raster's own CRS, which is not in degrees"
                }
                _ => "x, the longitude or the column comes first",
            };
            let cause = format!("{complaint}. No other is left; {advice}");
            return Err(Error::data("accumulate costs", cause));
        }
        (false, 1..) => warn(format!("{complaint}. They are left out.")),
        (false, 0) => {}
    }
    Ok(cells)
}

pub(super) fn warn_of_features(off_grid: &[u64], file: &FilePath, role: &str) {
    if !off_grid.is_empty() {
        let ids = some_of(off_grid.iter().map(|id| format!("feature {id}")));
        warn(format!(
            "{} {role}(s) of {} lie wholly or partly off the grid: {ids}. What is off it is left out.",
            off_grid.len(),
            file.display()
        ));
    }
}

pub(super) struct Routes {
    /// Each destination's number or feature ID, and how to speak of it.
    names: Vec<(u64, String)>,
    paths: Vec<Path>,
}

impl Routes {
    pub fn new(job: &Job, destinations: &Places, land: &Land, units: Units) -> Result<Self> {
        let routes = match destinations {
            Places::List(places) => {
                let cells = locate_all(places, "destination", land.pattern(), &land.model, units)?;
                Vec::from_iter(cells.into_iter().map(|(number, cell)| {
                    ((number, name(number, places[number as usize - 1])), cell)
                }))
            }
            Places::File(file) => {
                let selection = Selection::whole(job.input_crs.as_ref());
                let features = job.stage(Stage::Read, || {
                    Features::read(file, selection, &land.grid, || job.caller.advance(0.0))
                })?;
                let points = features
                    .points()
                    .ok_or_else(|| Error::read(file, "destinations must be points"))?;
                warn_of_features(&features.off_grid, file, "destination");
                let locate =
                    |(id, place)| Some(((id, format!("feature {id}")), land.model.cell_at(place)?));
                points.into_iter().filter_map(locate).collect()
            }
        };
        let (names, paths) = routes.into_iter().map(|(name, cell)| (name, Path::new(cell))).unzip();
        Ok(Self { names, paths })
    }

    pub fn follow(&mut self, job: &Job, land: &Land, strips: &mut Strips) -> Result<()> {
        while let Some(row) = self.paths.iter().find(|it| !it.is_done).map(Path::row) {
            let strip = strips.load(strips.plan.holding(row))?;
            let own = strip.own.clone();
            job.stage(Stage::Compute, || {
                strip
                    .patch(&land.model)
                    .map(|(mut patch, _)| Path::extend_all(&mut self.paths, &mut patch, &own))
            })?;
        }
        Ok(())
    }

    /// Returns how many paths the file has, too.
    pub fn write(self, land: &Land, file: LineFile) -> Result<(Staged, usize)> {
        let (found, lost): (Vec<_>, Vec<_>) =
            self.names.into_iter().zip(self.paths).partition(|(_, path)| path.cost.is_finite());
        if !lost.is_empty() {
            let (count, names) = (lost.len(), some_of(lost.into_iter().map(|((_, name), _)| name)));
            warn(format!("{count} destination(s) are not reached, and have no path: {names}."));
        }
        let line = |((id, _), path): &((u64, _), Path)| {
            let vertices = Vec::from_iter(path.vertices.iter().copied().map(DVec2::from));
            let column = vertices[vertices.len() - 1].x.rem_euclid(land.grid.size.width as f64);
            Ok(Line {
                id: *id,
                numbers: [path.cost, path.length, land.value([column as usize, path.row()])?],
                vertices,
            })
        };
        let lines = found.iter().map(line).collect::<Result<Vec<_>>>()?;
        Ok((
            file.write(&land.grid, "destination", ["cost", "length", "source"], &lines)?,
            lines.len(),
        ))
    }
}
