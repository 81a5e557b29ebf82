//! A run in `f32` on the CPU.
//!
//! Temperatures are [`scaled`] for as long as a run holds them.

mod gauge;
mod stencil;

use kernels_gpu::heat::Role;
use kernels_gpu::heat::double::Rates;
use kernels_gpu::heat::gauge::{Reading, SIDE, squares};
use rayon::prelude::*;

use self::stencil::Single;
use super::pace::Rule;
use super::state::State;
use super::{HeatOptions, scaled, stream};
use crate::device::cpu::vectorized;
use crate::{Grid, Result};

/// Fills a state from grids of its size, and says whether a cell is too hot.
pub(super) fn prepare(start: &Grid<f32>, options: &HeatOptions, state: &mut State) -> Result<bool> {
    let (width, pitch, blank) = (state.layout.size.width, state.layout.pitch, state.blank());
    let nothing = vec![f32::NAN; width];
    let roles = state.roles.host_mut()?.par_chunks_mut(pitch);
    let rows = roles.zip(state.before.host_mut()?.par_chunks_mut(pitch)).enumerate();
    let too_hot = rows.map(|(row, (roles, temperatures))| {
        let row_of = |grid: Option<_>, row| {
            grid.filter(|_| row < start.size().height).map_or(&nothing[..], |it| Grid::row(it, row))
        };
        let values = [row.wrapping_sub(1), row, row + 1].map(|row| row_of(Some(start), row));
        roles[width..].fill(Role::MISSING);
        temperatures[width..].fill(blank);
        let (roles, temperatures) = (&mut roles[..width], &mut temperatures[..width]);
        prepare_row(
            values,
            row_of(options.sources, row),
            options.zero_is_source,
            blank,
            roles,
            temperatures,
        )
    });
    Ok(too_hot.reduce(|| false, |a, b| a | b))
}

/// Copies the temperatures to a grid of the state's size.
pub(super) fn export(state: &State, out: &mut Grid<f32>) -> Result<()> {
    let pitch = state.layout.pitch;
    let rows = state.roles.host()?.par_chunks(pitch).zip(state.before.host()?.par_chunks(pitch));
    rows.zip(out.par_rows_mut())
        .for_each(|((roles, temperatures), out)| export_row(roles, temperatures, out));
    Ok(())
}

pub(super) fn gauge(state: &State, rates: &[Rates]) -> Result<Vec<Reading>> {
    let (roles, temperatures) = (state.roles.host()?, state.before.host()?);
    let field = gauge::Field { layout: state.layout, rates, roles, temperatures };
    let all = squares(state.layout.size);
    let read = |at| gauge::read_square(&field, at % all.width * SIDE, at / all.width * SIDE);
    Ok((0..all.cells()).into_par_iter().map(read).collect())
}

pub(super) fn advance(state: &mut State, mut steps: u64) -> Result<()> {
    while steps > 0 {
        let rule = match &state.rule {
            Rule::Even(rate) => Rule::Even(*rate),
            Rule::Uneven(rates) => Rule::Uneven(rates.host()?),
        };
        let stencil = Single::new(rule, state.blank(), state.roles.host()?);
        steps -= stream::trip(
            &stencil,
            state.layout,
            steps,
            state.before.host()?,
            state.after.host_mut()?,
        );
        state.swap();
    }
    Ok(())
}

vectorized! {
    /// `values` are the rows above, here and below. Says whether a cell is too hot.
    fn prepare_row(
        values: [&[f32]; 3],
        sources: &[f32],
        zero_is_source: bool,
        blank: f32,
        roles: &mut [Role],
        temperatures: &mut [f32],
    ) -> bool {
        let width = roles.len();
        let (above, here, below) = (&values[0][..width], &values[1][..width], &values[2][..width]);
        let (sources, temperatures) = (&sources[..width], &mut temperatures[..width]);
        let present = |value: f32| u8::from(!value.is_nan());
        // The roles first count the neighbours, in loops that have no edge to test for.
        for column in 0..width {
            roles[column].0 = present(above[column]) + present(below[column]);
        }
        roles[1..].iter_mut().zip(here).for_each(|(count, &left)| count.0 += present(left));
        roles.iter_mut().zip(&here[1..]).for_each(|(count, &right)| count.0 += present(right));

        let mut too_hot = false;
        for column in 0..width {
            let (role, first) =
                Role::assign(here[column], sources[column], zero_is_source, roles[column].0);
            roles[column] = role;
            temperatures[column] = if role == Role::MISSING { blank } else { scaled::scale(first) };
            too_hot |= role == Role::TOO_HOT;
        }
        too_hot
    }

    fn export_row(roles: &[Role], temperatures: &[f32], out: &mut [f32]) {
        for ((out, &role), &temperature) in out.iter_mut().zip(roles).zip(temperatures) {
            *out = if role == Role::MISSING { f32::NAN } else { scaled::unscale(temperature) };
        }
    }
}
