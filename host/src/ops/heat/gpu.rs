//! The launchers of the kernels in `f32`.

use kernels_gpu::heat::double::Rates;
use kernels_gpu::heat::gauge::{self, Reading};
use kernels_gpu::heat::strip::rules::{
    Even, HEAT_OPEN_STRIPS, HEAT_STRIPS, HEAT_UNEVEN_STRIPS, Uneven,
};
use kernels_gpu::heat::strip::{self, Rule as StripRule, Strip};
use kernels_gpu::heat::survey::{self, found};
use kernels_gpu::heat::tickets::Tickets;
use kernels_gpu::heat::tuning::{
    COPY_BLOCK, LANE_CELLS, ODD_TENTHS, RESIDENT_STRIPS, TILE_ROUNDS, TILE_STEPS,
};
use kernels_gpu::heat::{Layout, layout, tile};
use kernels_gpu::intrinsics::warp::WARP_SIZE;
use kernels_gpu::{Kernel, Span, SpanMut};

use super::HeatOptions;
use super::pace::Rule;
use super::plan::Bands;
use super::state::State;
use crate::device::Buffer;
use crate::device::gpu::{Gpu, Launch};
use crate::{Grid, Result};

/// How a run goes over its grid.
pub(super) struct Plan {
    /// The bits of [`found`], for the whole grid.
    findings: u8,
    /// The steps that strips take at once.
    pub steps: usize,
    /// Those on open ground, and the others. A small grid has neither.
    strips: Option<[Buffer<Strip>; 2]>,
    /// Those to step, unless that is all.
    tiles: Option<Buffer<u32>>,
    /// For a small grid, once it has needed them: the counters of its [`Tickets`], and how many have been drawn.
    tickets: Option<(Buffer<u64>, u64)>,
}

impl Plan {
    pub fn has(&self, finding: u8) -> bool {
        self.findings & finding != 0
    }
}

/// Fills a state from grids of its size and device.
pub(super) fn prepare(
    gpu: &Gpu,
    start: &Grid<f32>,
    options: &HeatOptions,
    state: &mut State,
) -> Result<()> {
    assert!(options.sources.into_iter().chain([start]).all(|grid| fits(state, grid)));
    let params = layout::PrepareParams {
        layout: state.layout,
        start: start.buffer().span(),
        sources: options.sources.map_or(Span::EMPTY, |sources| sources.buffer().span()),
        zero_is_source: options.zero_is_source,
        blank: state.blank(),
        roles: state.roles.span_mut(),
        temperatures: state.before.span_mut(),
    };
    // SAFETY: the grids fit, and a state's buffers have its layout's cells.
    unsafe {
        gpu.launch(
            layout::HEAT_PREPARE,
            Launch::covering(layout::preparers(state.layout), COPY_BLOCK),
            &params,
        )
    }
}

/// Copies the temperatures to a grid of the state's size and device.
pub(super) fn export(gpu: &Gpu, state: &State, out: &mut Grid<f32>) -> Result<()> {
    assert!(fits(state, out));
    let params = layout::ExportParams {
        layout: state.layout,
        roles: state.roles.span(),
        temperatures: state.before.span(),
        out: out.buffer_mut().span_mut(),
    };
    // SAFETY: the grid fits, and a state's buffers have its layout's cells.
    unsafe { gpu.launch(layout::HEAT_EXPORT, copying(state.layout), &params) }
}

fn fits(state: &State, grid: &Grid<f32>) -> bool {
    grid.size() == state.layout.size && grid.device() == state.device()
}

/// A thread for each lane's worth of cells.
pub(super) fn copying(layout: Layout) -> Launch {
    Launch::covering(layout.cells() / LANE_CELLS, COPY_BLOCK)
}

fn survey(gpu: &Gpu, state: &State, bands: Bands) -> Result<Vec<u8>> {
    let mut findings = Buffer::for_output(state.device(), bands.count())?;
    let params = survey::Params {
        layout: state.layout,
        steps: bands.steps,
        band: bands.rows,
        reach: if bands.streams { bands.steps + strip::OVERRUN } else { 0 },
        roles: state.roles.span(),
        findings: findings.span_mut(),
    };
    let launch = Launch::covering(bands.count() * WARP_SIZE as usize, survey::BLOCK);
    // SAFETY: there is a warp and a finding for each band.
    unsafe { gpu.launch(survey::HEAT_SURVEY, launch, &params) }?;
    findings.to_vec()
}

pub(super) fn gauge(gpu: &Gpu, state: &State, rates: &[Rates]) -> Result<Vec<Reading>> {
    assert!(!rates.is_empty());
    let squares = gauge::squares(state.layout.size).cells();
    let rates = Buffer::from_slice(state.device(), rates)?;
    let mut readings = Buffer::for_output(state.device(), squares)?;
    let params = gauge::Params {
        layout: state.layout,
        rates: rates.span(),
        roles: state.roles.span(),
        temperatures: state.before.span(),
        readings: readings.span_mut(),
    };
    // SAFETY: each square has a warp and a reading, and a state's buffers have its layout's cells.
    unsafe { gpu.launch(gauge::HEAT_GAUGE, Launch::blocks(squares, WARP_SIZE), &params) }?;
    readings.to_vec()
}

/// For a state that has just been prepared.
pub(super) fn plan(gpu: &Gpu, state: &mut State) -> Result<Plan> {
    let is_even = matches!(state.rule, Rule::Even(_));
    let steps = if is_even { Even::<false>::STEPS } else { Uneven::STEPS };
    let bands = Bands::of(state.layout, steps, gpu.card().multiprocessors);
    let each = survey(gpu, state, bands)?;
    let findings = each.iter().fold(0, |all, bits| all | bits);
    if !bands.streams {
        return Ok(Plan { findings, steps: TILE_STEPS, strips: None, tiles: None, tickets: None });
    }
    let most = RESIDENT_STRIPS * gpu.card().multiprocessors;
    let [open, mixed] = match is_even {
        true => {
            let (mixed, open) = (resident(gpu, HEAT_STRIPS)?, resident(gpu, HEAT_OPEN_STRIPS)?);
            bands.divide(&each, ODD_TENTHS.0, mixed.min(most), Some(open))
        }
        false => {
            bands.divide(&each, ODD_TENTHS.1, resident(gpu, HEAT_UNEVEN_STRIPS)?.min(most), None)
        }
    };
    let strips =
        [Buffer::from_vec(state.device(), open)?, Buffer::from_vec(state.device(), mixed)?];
    let mut tiles = None;
    if each.iter().fold(u8::MAX, |all, bits| all & bits) & found::FREE == 0 {
        tiles = Some(Buffer::from_vec(state.device(), bands.live_tiles(state.layout, &each))?);
        // No launch writes the ground that it leaves out.
        state.after.copy_from(&state.before)?;
    }
    Ok(Plan { findings, steps, strips: Some(strips), tiles, tickets: None })
}

/// How many strips the GPU works on at once.
pub(super) fn resident<R: StripRule>(gpu: &Gpu, kernel: Kernel<strip::Params<R>>) -> Result<usize> {
    gpu.resident_blocks(kernel, WARP_SIZE, R::SHARED_BYTES)
}

/// Queues `steps` steps, by the plan that was made for this state.
pub(super) fn advance(gpu: &Gpu, state: &mut State, plan: &mut Plan, mut steps: u64) -> Result<()> {
    while steps > 0 {
        steps -= match &plan.strips {
            Some(strips) if steps >= plan.steps as u64 => {
                step_strips(gpu, state, strips).map(|()| plan.steps as u64)?
            }
            None if steps > TILE_STEPS as u64 => step_rounds(gpu, state, &mut plan.tickets, steps)?,
            _ => step_tiles(gpu, state, plan.tiles.as_ref(), steps).map(|()| steps)?,
        };
    }
    Ok(())
}

fn step_strips(gpu: &Gpu, state: &mut State, [open, mixed]: &[Buffer<Strip>; 2]) -> Result<()> {
    let (layout, roles) = (state.layout, state.roles.span());
    let planes = (state.before.span(), state.after.span_mut());
    // SAFETY: a plan's strips are for its state's rule, and the survey found only ordinary cells round the open ones.
    unsafe {
        match state.rule {
            Rule::Even(rate) => {
                stream(gpu, layout, open, (HEAT_OPEN_STRIPS, Even { rate, roles }), planes)?;
                stream(gpu, layout, mixed, (HEAT_STRIPS, Even { rate, roles }), planes)
            }
            Rule::Uneven(ref rates) => stream(
                gpu,
                layout,
                mixed,
                (HEAT_UNEVEN_STRIPS, Uneven { rates: rates.span(), roles }),
                planes,
            ),
        }
    }?;
    state.swap();
    Ok(())
}

/// Queues the rule's steps, from one plane of temperatures to the other.
///
/// # Safety
/// The strips are of the layout's [`Bands`] for this rule, and meet only its ground. The planes are distinct and have
/// the layout's cells, and the rule's spans are as it describes.
pub(super) unsafe fn stream<R: StripRule>(
    gpu: &Gpu,
    layout: Layout,
    strips: &Buffer<Strip>,
    (kernel, rule): (Kernel<strip::Params<R>>, R),
    (before, after): (Span<f32>, SpanMut<f32>),
) -> Result<()> {
    let params = strip::Params { layout, strips: strips.span(), rule, before, after };
    let launch =
        Launch { shared_bytes: R::SHARED_BYTES, ..Launch::blocks(strips.len(), WARP_SIZE) };
    // SAFETY: by this function's contract, with a block for each strip.
    unsafe { gpu.launch(kernel, launch, &params) }
}

/// Takes the `live` tiles, or all, through one round of so many steps.
fn step_tiles(gpu: &Gpu, state: &mut State, live: Option<&Buffer<u32>>, steps: u64) -> Result<()> {
    assert!(steps <= TILE_STEPS as u64);
    let kernel = match state.rule {
        Rule::Even(_) => tile::HEAT_TILES,
        Rule::Uneven(_) => tile::HEAT_UNEVEN_TILES,
    };
    let blocks = live.map_or(tile::tiles(state.layout).cells(), Buffer::len);
    let (launch, params) = on_tiles(state, blocks, steps);
    let once = tile::Once { params, tiles: live.map_or(Span::EMPTY, Buffer::span) };
    // SAFETY: each block has another of this layout's tiles, and the kernel is the rule's.
    unsafe { gpu.launch(kernel, launch, &once) }?;
    state.swap();
    Ok(())
}

/// Takes a small grid through as many of `steps` as one launch may, and says how many.
fn step_rounds(
    gpu: &Gpu,
    state: &mut State,
    tickets: &mut Option<(Buffer<u64>, u64)>,
    steps: u64,
) -> Result<u64> {
    let kernel = match state.rule {
        Rule::Even(_) => tile::HEAT_ROUNDS,
        Rule::Uneven(_) => tile::HEAT_UNEVEN_ROUNDS,
    };
    let (steps, tiles) =
        (steps.min((TILE_ROUNDS * TILE_STEPS) as u64), tile::tiles(state.layout).cells());
    let (rounds, blocks) =
        ((steps as usize).div_ceil(TILE_STEPS), tiles.min(gpu.card().multiprocessors));
    let (counters, drawn) = match tickets {
        Some(tickets) => tickets,
        None => tickets.insert((Buffer::zeroed(state.device(), tiles + 1)?, 0)),
    };
    let draws = u32::try_from(rounds * tiles + blocks).expect("a small grid has few tiles");
    let (launch, params) = on_tiles(state, blocks, steps);
    let tickets = Tickets { counters: counters.span_mut(), first: *drawn };
    // SAFETY: the counters are as the launches so far have left them, and the kernel is the rule's.
    unsafe { gpu.launch(kernel, launch, &tile::Rounds { params, tickets }) }?;
    *drawn += u64::from(draws);
    if rounds % 2 == 1 {
        state.swap();
    }
    Ok(steps)
}

fn on_tiles(state: &mut State, blocks: usize, steps: u64) -> (Launch, tile::Params) {
    let (rate, row_rates) = match &state.rule {
        Rule::Even(rate) => (*rate, Span::EMPTY),
        Rule::Uneven(rates) => (0.0, rates.span()),
    };
    let params = tile::Params {
        layout: state.layout,
        across: tile::tiles(state.layout).width as u32,
        steps: steps as u32,
        rate,
        row_rates,
        roles: state.roles.span_mut(),
        planes: [state.before.span_mut(), state.after.span_mut()],
    };
    (Launch { shared_bytes: tile::SHARED_BYTES, ..Launch::blocks(blocks, tile::BLOCK) }, params)
}
