//! How many columns and rows a grid has for each of a raster's. The warper widens its kernels by that, and
//! left to itself would find another figure for each tile.

use glam::DVec2;

use crate::Size;
use crate::files::mesh::{Mesh, corner};
use crate::files::transformer::Transformer;
use crate::grid::Window;

/// Smaller ones overflow the warper's buffers.
const LEAST: f64 = 1e-5;

/// gdalwarp's for the grid in one piece, unless parts that the raster does not reach distort that.
/// There is none if the two do not meet.
pub(super) fn scale(transformer: &Transformer, original: Size, grid: Size) -> Option<DVec2> {
    let back = Mesh::new(Window::whole(grid), |it| transformer.back(it));
    let forth = Mesh::new(Window::whole(original), |it| transformer.forth(it));
    let is_within =
        |size| move |it: &DVec2| it.cmpge(DVec2::ZERO).all() && it.cmple(corner(size)).all();
    let reached = back
        .nodes
        .iter()
        .zip(&back.images)
        .filter(|(_, it)| it.as_ref().is_some_and(is_within(original)));
    let mut shared = Vec::from_iter(reached.map(|(&node, _)| node));
    let coverage = shared.len() as f64 / back.nodes.len() as f64;
    shared.extend(forth.images.iter().flatten().copied().filter(is_within(grid)));

    let Some([low, high]) = back.bounds() else { return typical(transformer, &shared) };
    // Two long strips can cross between the nodes of both.
    if shared.is_empty()
        && back.slack().is_some()
        && high.cmpgt(DVec2::ZERO).all()
        && low.cmplt(corner(original)).all()
    {
        shared = back.nodes;
    }
    let typical = typical(transformer, &shared)?;
    let (whole, clipped) =
        (high - low, (high - low).min(corner(original) - low.floor().max(DVec2::ZERO)));
    // gdalwarp splits a grid that is mostly empty, and then comes near to the true scale.
    let is_mostly_covered =
        clipped.min_element() > 0.0 && clipped.element_product() >= 0.5 * whole.element_product();
    let theirs = corner(grid) / if is_mostly_covered { clipped } else { whole };
    // A grid across the antimeridian seems to draw on all of the raster's columns.
    let theirs = if theirs.y > 100.0 * theirs.x { DVec2::splat(theirs.y) } else { theirs };
    let is_sound = coverage >= 0.5 || (theirs / typical).max(typical / theirs).max_element() <= 2.0;
    Some(if is_sound { theirs } else { typical }.map(|scale| match (1.0 / scale).round() {
        _ if !scale.is_normal() => 1.0,
        whole if scale < 1.0 && (1.0 / scale - whole).abs() < 0.05 => (1.0 / whole).max(LEAST),
        _ => scale.max(LEAST),
    }))
}

/// The median over cells at these places of the grid.
fn typical(transformer: &Transformer, places: &[DVec2]) -> Option<DVec2> {
    const STEP: f64 = 1.0 / 64.0;
    let steps = [DVec2::ZERO, DVec2::X, DVec2::Y].map(|it| it * STEP);
    let images = transformer
        .back(&Vec::from_iter(places.iter().flat_map(|&at| steps.map(|step| at + step))));
    let scale = |&[at, right, below]: &[Option<DVec2>; 3]| {
        Some(STEP / ((right? - at?).abs() + (below? - at?).abs()))
    };
    let scales = Vec::from_iter(images.as_chunks().0.iter().filter_map(scale));
    let median = |axis: usize| {
        let mut all = Vec::from_iter(scales.iter().map(|it| it[axis]));
        all.sort_by(f64::total_cmp);
        Some(all.get(all.len() / 2)?.clamp(LEAST, 1.0 / LEAST))
    };
    Some(DVec2::new(median(0)?, median(1)?))
}
