//! Evenly spaced places of a window, which show what another CRS makes of it.

use glam::DVec2;

use crate::Size;
use crate::grid::Window;

/// Along each side, as in GDAL's warper.
const STEPS: usize = 20;

/// The least and the greatest of each coordinate.
pub(super) type Bounds = [DVec2; 2];

pub(super) fn corner(size: Size) -> DVec2 {
    DVec2::new(size.width as f64, size.height as f64)
}

pub(super) fn bounds(places: impl IntoIterator<Item = DVec2>) -> Option<Bounds> {
    places.into_iter().map(|it| [it; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// The corners of `steps` equal parts of a window, row after row.
pub(super) fn nodes(window: Window, steps: Size) -> Vec<DVec2> {
    let start = DVec2::new(window.column as f64, window.row as f64);
    let node =
        |column, row| start + corner(Size::new(column, row)) / corner(steps) * corner(window.size);
    (0..=steps.height)
        .flat_map(|row| (0..=steps.width).map(move |column| node(column, row)))
        .collect()
}

pub(super) struct Mesh {
    pub nodes: Vec<DVec2>,
    /// Where each comes to lie, if the other CRS has such a place.
    pub images: Vec<Option<DVec2>>,
}

impl Mesh {
    pub fn new(window: Window, carry: impl FnOnce(&[DVec2]) -> Vec<Option<DVec2>>) -> Self {
        let nodes = nodes(window, Size::new(STEPS, STEPS));
        Self { images: carry(&nodes), nodes }
    }

    pub fn bounds(&self) -> Option<Bounds> {
        bounds(self.images.iter().flatten().copied())
    }

    /// More than the image of any place between the nodes can stray beyond theirs. It is not known if the
    /// image is torn or folded, as at the antimeridian, round a pole, or far from a projection's middle.
    pub fn slack(&self) -> Option<DVec2> {
        /// The most by which one step may differ from the next, as a share of both.
        const MOST_BEND: f64 = 0.15;
        let mut slack = DVec2::ZERO;
        for (line, step) in (0..=STEPS).flat_map(|line| (1..STEPS).map(move |step| (line, step))) {
            for (middle, apart) in
                [(line * (STEPS + 1) + step, 1), (step * (STEPS + 1) + line, STEPS + 1)]
            {
                let [a, b, c] = [middle - apart, middle, middle + apart].map(|it| self.images[it]);
                let (bend, span) = (a? - 2.0 * b? + c?, c? - a?);
                if bend.length() > MOST_BEND * span.length() + 1e-6 {
                    return None;
                }
                slack = slack.max(bend.abs());
            }
        }
        Some(slack)
    }
}
