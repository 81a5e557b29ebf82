//! The rules that stream, and their kernels.

use super::{Ground, Params, Rule, Weights, stream};
use crate::heat::materials::rule::{Row, if_free};
use crate::heat::rule::{EVEN_BLANK, Rates, Roles, UNEVEN_BLANK, if_linked};
use crate::heat::sweep::{Cells, Sweep};
use crate::heat::tuning::{LANE_CELLS, MATERIAL_STRIP_STEPS, STRIP_STEPS, UNEVEN_STRIP_STEPS};
use crate::heat::{Role, double};
use crate::{Span, kernel};

/// [The even rule](crate::heat::rule::even). On open ground it reads no roles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Even<const IS_OPEN: bool> {
    pub rate: f32,
    /// The layout's.
    pub roles: Span<Role>,
}

impl<const IS_OPEN: bool> Rule for Even<IS_OPEN> {
    const STEPS: usize = STRIP_STEPS;
    const GROUND: Ground = if IS_OPEN { Ground::Open } else { Ground::Mixed };
    const BLANK: f32 = EVEN_BLANK;
    const PLANES: usize = if IS_OPEN { 0 } else { 1 };
    type Stored = Roles;
    type Rates = ();
    const OUTSIDE: Roles = Roles::MISSING;
    const ORDINARY: Roles = Roles::ORDINARY;

    #[inline(always)]
    unsafe fn read(&self, index: usize, _: u32) -> Roles {
        // SAFETY: by this function's contract.
        if IS_OPEN { Roles::ORDINARY } else { unsafe { Roles::read(self.roles, index) } }
    }

    #[inline(always)]
    fn prefetch(&self, index: usize) {
        if !IS_OPEN {
            self.roles.prefetch(index);
        }
    }

    #[inline(always)]
    unsafe fn rates(&self, _: isize) {}

    #[inline(always)]
    fn weights(roles: Roles) -> Weights {
        [roles.neighbours(); 3]
    }

    #[inline(always)]
    unsafe fn push(
        &self,
        sweep: &mut Sweep,
        below: Cells,
        (): (),
        weights: Option<Weights>,
    ) -> Cells {
        let (neighbours, rates) = match weights {
            Some([counts, ..]) => (counts, counts.map(|count| if_linked(count, self.rate))),
            None => ([4.0; LANE_CELLS], [self.rate; LANE_CELLS]),
        };
        // SAFETY: by this function's contract.
        unsafe { sweep.push(below, neighbours, rates) }
    }
}

/// [The uneven rule](crate::heat::rule::uneven).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Uneven {
    /// See [`Rates::MARGIN`].
    pub rates: Span<Rates>,
    /// The layout's.
    pub roles: Span<Role>,
}

impl Rule for Uneven {
    const STEPS: usize = UNEVEN_STRIP_STEPS;
    const GROUND: Ground = Ground::Mixed;
    const BLANK: f32 = UNEVEN_BLANK;
    const PLANES: usize = 1;
    type Stored = Roles;
    type Rates = Rates;
    const OUTSIDE: Roles = Roles::MISSING;
    const ORDINARY: Roles = Roles::ORDINARY;

    #[inline(always)]
    unsafe fn read(&self, index: usize, _: u32) -> Roles {
        // SAFETY: by this function's contract.
        unsafe { Roles::read(self.roles, index) }
    }

    #[inline(always)]
    fn prefetch(&self, index: usize) {
        self.roles.prefetch(index);
    }

    #[inline(always)]
    unsafe fn rates(&self, row: isize) -> Rates {
        // SAFETY: by this function's contract.
        unsafe { self.rates.load::<1>(Rates::MARGIN.wrapping_add_signed(row))[0] }
    }

    #[inline(always)]
    fn weights(roles: Roles) -> Weights {
        [roles.freedom(); 3]
    }

    #[inline(always)]
    unsafe fn push(
        &self,
        sweep: &mut Sweep,
        below: Cells,
        rates: Rates,
        weights: Option<Weights>,
    ) -> Cells {
        // SAFETY: by this function's contract.
        unsafe { sweep.push_uneven(below, rates, weights.map(|[freedom, ..]| freedom)) }
    }
}

/// [The rule among materials](crate::heat::materials::rule), in `f32`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Materials {
    /// Never empty; see [`double::Rates::index`].
    pub rows: Span<Row>,
    /// The layout's [faces](crate::heat::materials::Faces).
    pub across: Span<f32>,
    pub down: Span<f32>,
}

impl Rule for Materials {
    const STEPS: usize = MATERIAL_STRIP_STEPS;
    const GROUND: Ground = Ground::Varied;
    const BLANK: f32 = 0.0;
    const PLANES: usize = 3;
    /// The faces across and down, and the row's warming.
    type Stored = (Cells, Cells, f32);
    type Rates = ();
    const OUTSIDE: Self::Stored = ([-0.0; LANE_CELLS], [-0.0; LANE_CELLS], 0.0);
    const ORDINARY: Self::Stored = Self::OUTSIDE;

    #[inline(always)]
    unsafe fn read(&self, index: usize, row: u32) -> Self::Stored {
        let row = double::Rates::index(row as usize, self.rows.len());
        // SAFETY: by this function's contract, and the row is clamped.
        unsafe {
            (self.across.load(index), self.down.load(index), self.rows.get(row).warming as f32)
        }
    }

    #[inline(always)]
    fn prefetch(&self, index: usize) {
        self.across.prefetch(index);
        self.down.prefetch(index);
    }

    #[inline(always)]
    unsafe fn rates(&self, _: isize) {}

    #[inline(always)]
    fn weights((across, down, warming): Self::Stored) -> Weights {
        [across.map(f32::abs), down.map(f32::abs), across.map(|face| if_free(face, warming))]
    }

    #[inline(always)]
    unsafe fn push(
        &self,
        sweep: &mut Sweep,
        below: Cells,
        (): (),
        weights: Option<Weights>,
    ) -> Cells {
        let [across, down, warming] = weights.unwrap_or_default();
        // SAFETY: by this function's contract.
        unsafe { sweep.push_among(below, across, down, warming) }
    }
}

kernel! {
    /// Each lane takes four columns of a strip through the rule's steps.
    pub const HEAT_OPEN_STRIPS = heat_open_strips(Params<Even<true>>) => stream;
    pub const HEAT_STRIPS = heat_strips(Params<Even<false>>) => stream;
    pub const HEAT_UNEVEN_STRIPS = heat_uneven_strips(Params<Uneven>) => stream;
    pub const HEAT_MATERIAL_STRIPS = heat_material_strips(Params<Materials>) => stream;
}
