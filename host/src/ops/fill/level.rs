//! The levels on a device: building their matrices.

use kernels_gpu::fill::LANES;
use kernels_gpu::fill::coarsen::{Coarsen, galerkin};
use kernels_gpu::fill::discretize::{Discretize, Weights, stencil};
use kernels_gpu::fill::level::{Matrix, SIDE, STENCIL, Segment, Stencil, damped};
use kernels_gpu::fill::link::Link;
use kernels_gpu::fill::sweep::Shape;
use kernels_gpu::fill::transfer::{Children, Halving, Parents};

use super::device_runs::DeviceRuns;
use super::energy::Energy;
use super::layout::Layout;
use super::operator::Operator;
use super::runs::Runs;
use super::tuning::Smoother;
use crate::device::Buffer;
use crate::device::cpu::vectorized;
use crate::ops::pass::run;
use crate::{Device, Result};

/// Every cell under a stencil.
const ALL: u32 = u32::MAX;

/// One level's matrix, and its links to the levels before and after it in [`Level::hierarchy`].
pub(super) struct Level {
    pub shape: Shape,
    pub smoother: Smoother,
    /// How this level becomes the next.
    pub halving: Halving,
    pub unknown: DeviceRuns,
    pub children: Buffer<Children>,
    pub parents: Buffer<Parents>,
    segments: Buffer<Segment>,
    own: Buffer<f64>,
    shared: Buffer<Stencil>,
}

impl Level {
    /// Builds the levels of [`Layout::hierarchy`].
    pub fn hierarchy(
        device: &Device,
        layouts: &[Layout],
        outside: &Runs,
        energy: Energy,
        smoother: Smoother,
    ) -> Result<Vec<Self>> {
        let rows = layouts[0].unknown.rows();
        let weights: Vec<_> = (rows.start - 1..=rows.end).map(|row| energy.weights(row)).collect();
        let plain = |rows: &[Weights]| damped(stencil([rows[0], rows[1], rows[2]], ALL), ALL);
        let mut shared: Vec<_> = weights.windows(3).map(plain).collect();

        let covers = layouts.iter().map(|layout| layout.cover.upload(device));
        let covers = covers.collect::<Result<Vec<_>>>()?;
        let mut levels: Vec<Self> = Vec::new();
        for (depth, layout) in layouts.iter().enumerate() {
            let mut level = Self::link(device, layouts, &covers, depth, &shared, smoother)?;
            match levels.last() {
                None => level.discretize(energy.shape(), outside, &weights)?,
                Some(fine) => level.coarsen(fine)?,
            }
            levels.push(level);
            if let Some(coarse) = layouts.get(depth + 1) {
                shared = coarse_rows(layout, &shared, coarse);
            }
        }
        Ok(levels)
    }

    pub fn matrix(&self) -> Matrix {
        Matrix {
            segments: self.segments.span(),
            own: self.own.span(),
            shared: self.shared.span().cast(),
            top: self.unknown.set().top,
        }
    }

    /// A level that lacks only its own stencils. The first and the last are linked to themselves.
    fn link(
        device: &Device,
        layouts: &[Layout],
        covers: &[DeviceRuns],
        depth: usize,
        shared: &[Stencil],
        smoother: Smoother,
    ) -> Result<Self> {
        let (layout, segments) = (&layouts[depth], layouts[depth].segments());
        let (finer, coarser) = (depth.saturating_sub(1), (depth + 1).min(layouts.len() - 1));
        let own_cover = layout.own_cover.upload(device)?;
        let mut level = Self {
            shape: Shape::Square,
            smoother,
            halving: layout.halving,
            unknown: layout.unknown.upload(device)?,
            children: Buffer::for_output(device, if depth == 0 { 0 } else { segments })?,
            parents: Buffer::for_output(device, segments)?,
            segments: Buffer::for_output(device, segments)?,
            own: Buffer::zeroed(device, layout.own_cover.cells() * LANES * STENCIL)?,
            shared: Buffer::from_slice(device, shared)?,
        };
        let link = Link {
            unknown: level.unknown.set(),
            cover: covers[depth].set(),
            own_cover: own_cover.set(),
            finer_cover: covers[finer].set(),
            coarser_cover: covers[coarser].set(),
            from_finer: layouts[finer].halving,
            to_coarser: layout.halving,
            segments: level.segments.span_mut(),
            children: level.children.span_mut(),
            parents: level.parents.span_mut(),
        };
        // SAFETY: the tables were just made with the sizes that the cover asks for.
        unsafe { run(device, link) }?;
        Ok(level)
    }

    fn discretize(&mut self, shape: Shape, outside: &Runs, weights: &[Weights]) -> Result<()> {
        assert_eq!(weights.len(), self.shared.len() + 2);
        self.shape = shape;
        let outside = outside.upload(self.device())?;
        let weights = Buffer::from_slice(self.device(), weights)?;
        let (matrix, own) = (self.matrix(), self.own.span_mut());
        let pass = Discretize { matrix, outside: outside.set(), weights: weights.span(), own };
        // SAFETY: the level is linked, and the weights cover its rows.
        unsafe { run(self.device(), pass) }
    }

    fn coarsen(&mut self, fine: &Self) -> Result<()> {
        let pass = Coarsen {
            fine: fine.matrix(),
            coarse: self.matrix(),
            children: self.children.span(),
            halving: fine.halving,
            own: self.own.span_mut(),
        };
        // SAFETY: this level is linked to `fine`, which is complete.
        unsafe { run(self.device(), pass) }
    }
}

vectorized! {
    /// The stencils that a coarse level's rows share, from those of the fine level.
    fn coarse_rows(fine: &Layout, shared: &[Stencil], coarse: &Layout) -> Vec<Stencil> {
        let (rows, mut stencils) = (fine.unknown.rows(), Vec::new());
        for row in coarse.unknown.rows() {
            let product = galerkin(fine.halving, |child_row, _, stencil_row| {
                // No cell shares the stencil of a row whose children are beyond the fine level's.
                let child = fine.halving.y.first_child(row) + child_row as i32;
                let child = &shared[(child.clamp(rows.start, rows.end - 1) - rows.start) as usize];
                child.as_chunks::<SIDE>().0[stencil_row]
            });
            stencils.push(damped(product, ALL));
        }
        stencils
    }
}
