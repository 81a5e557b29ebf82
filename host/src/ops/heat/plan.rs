//! Cutting a grid into strips that keep all of a GPU's warps busy for equally long.

use std::ops::Range;

use kernels_gpu::heat::Layout;
use kernels_gpu::heat::strip::{self, Strip};
use kernels_gpu::heat::survey::found;
use kernels_gpu::heat::tile::{self, TILE};
use kernels_gpu::heat::tuning::{
    LEAST_ROWS_A_STEP, OPEN_ROWS, RESIDENT_STRIPS, STRIP_ROWS, SURVEY_BANDS, SURVEY_ROWS,
};

/// What a row of ordinary cells costs.
const TENTHS: usize = 10;

/// A layout as columns of strips, each cut into bands of rows.
#[derive(Clone, Copy)]
pub(super) struct Bands {
    /// Those that a strip takes at once.
    pub steps: usize,
    columns: usize,
    height: usize,
    /// The rows in a band: an even number.
    pub rows: usize,
    /// Whether the grid is large enough to go in strips.
    pub streams: bool,
}

impl Bands {
    pub fn of(layout: Layout, steps: usize, multiprocessors: usize) -> Self {
        let (columns, height) = (strip::columns(layout, steps), layout.size.height);
        let each = columns * height / (multiprocessors * RESIDENT_STRIPS);
        let streams = each >= LEAST_ROWS_A_STEP * steps && height < i32::MAX as usize / 2;
        Self {
            steps,
            columns,
            height,
            rows: (each / SURVEY_BANDS / 2 * 2).clamp(SURVEY_ROWS.0, SURVEY_ROWS.1),
            streams,
        }
    }

    pub fn count(self) -> usize {
        self.columns * self.height.div_ceil(self.rows)
    }

    /// Strips that cover every cell, for a GPU that works on so many at once.
    pub fn cover(self, resident: usize) -> Vec<Strip> {
        let whole = (0..self.columns).map(|column| Stretch {
            column,
            rows: 0..self.height,
            tenths: TENTHS,
        });
        self.cut_level(&Vec::from_iter(whole), resident)
    }

    /// Strips that cover the bands with a free cell, given the bits of [`found`] for each. The first list is of those
    /// on open ground, which is empty unless a GPU works on some `open` at once and they would fill it.
    pub fn divide(
        self,
        findings: &[u8],
        odd_tenths: usize,
        resident: usize,
        open: Option<usize>,
    ) -> [Vec<Strip>; 2] {
        assert!(odd_tenths > TENTHS);
        let stretches = self.stretches(findings, odd_tenths);
        let is_open = |it: &Stretch| it.tenths == TENTHS && it.rows.len() >= OPEN_ROWS;
        let open_rows = rows_in(stretches.iter().filter(|it| is_open(it)));
        let open = open.filter(|open| open_rows >= open * OPEN_ROWS);
        let (level, mixed): (Vec<_>, Vec<_>) =
            stretches.into_iter().partition(|it| open.is_some() && is_open(it));
        [self.cut_level(&level, open.unwrap_or(1)), self.cut_by_cost(&mixed, resident)]
    }

    /// The numbers of the layout's tiles that meet a band with a free cell.
    pub fn live_tiles(self, layout: Layout, findings: &[u8]) -> Vec<u32> {
        let (all, width) = (tile::tiles(layout), strip::width(self.steps));
        let mut is_live = vec![false; all.cells()];
        for Stretch { column, rows, .. } in self.stretches(findings, 0) {
            let columns = column * width / TILE.width
                ..all.width.min(((column + 1) * width).div_ceil(TILE.width));
            for row in rows.start / TILE.height..rows.end.div_ceil(TILE.height) {
                is_live[row * all.width..][columns.clone()].fill(true);
            }
        }
        (0..).zip(is_live).filter_map(|(tile, is_live)| is_live.then_some(tile)).collect()
    }

    /// The rows that a strip goes through before it writes any.
    fn lead(self) -> usize {
        2 * self.steps
    }

    /// All but those that have no free cell and are worth leaving out, column after column.
    fn stretches(self, findings: &[u8], odd_tenths: usize) -> Vec<Stretch> {
        let (mut stretches, kind) = (Vec::new(), |bits: u8| bits & (found::FREE | found::ODD));
        for (column, bands) in findings.chunks(findings.len() / self.columns).enumerate() {
            let mut end = 0;
            for alike in bands.chunk_by(|&a, &b| kind(a) == kind(b)) {
                let rows = end..self.height.min(end + alike.len() * self.rows);
                end = rows.end;
                if alike[0] & found::FREE != 0 || rows.len() <= self.lead() {
                    let tenths = if kind(alike[0]) == found::FREE { TENTHS } else { odd_tenths };
                    stretches.push(Stretch { column, rows, tenths });
                }
            }
        }
        stretches
    }

    /// Cuts all stretches at the same rows, so that neighbours share their halos in the cache. Short strips come
    /// last, and fill the gaps at the end.
    fn cut_level(self, stretches: &[Stretch], resident: usize) -> Vec<Strip> {
        let rows = rows_in(stretches);
        let longest = best_of_waves(rows.div_ceil(resident * STRIP_ROWS), |waves| {
            let down = (waves * resident * self.height / rows.max(1)).max(1);
            self.height.div_ceil(down).next_multiple_of(2) + self.lead()
        }) - self.lead();
        let mut strips = Vec::new();
        for Stretch { column, rows, .. } in stretches {
            for top in (rows.start / longest * longest..rows.end).step_by(longest) {
                strips.push(strip(*column, top.max(rows.start)..rows.end.min(top + longest)));
            }
        }
        strips.sort_by_key(|strip| (std::cmp::Reverse(strip.rows), strip.row));
        strips
    }

    /// Cuts each run of stretches that touch into parts of equal cost, none of which is more than it must be.
    fn cut_by_cost(self, stretches: &[Stretch], resident: usize) -> Vec<Strip> {
        let runs = stretches.chunk_by(|a, b| (a.column, a.rows.end) == (b.column, b.rows.start));
        let runs = Vec::from_iter(runs.map(|run| {
            let cost: usize = run.iter().map(Stretch::cost).sum();
            (run, cost, self.lead() * cost / rows_in(run))
        }));
        let bound = |of: fn(usize, usize) -> usize| {
            runs.iter().map(|&(_, cost, lead)| of(cost, lead)).max().unwrap_or(0)
        };
        let possible = bound(|_, lead| lead + 1)..bound(|cost, lead| cost + lead);
        let fewest = rows_in(stretches).div_ceil(STRIP_ROWS).max(runs.len());
        let most = best_of_waves(fewest.div_ceil(resident), |waves| {
            let parts =
                |most: usize| runs.iter().map(move |&(_, cost, lead)| cost.div_ceil(most - lead));
            least_that(|most| parts(most).sum::<usize>() <= waves * resident, possible.clone())
        });

        let mut strips = Vec::new();
        for (run, cost, lead) in runs {
            let parts = cost.div_ceil(most - lead);
            let is_short = 2 * (cost / parts + lead) < most;
            let (mut part, mut top, mut spent) = (1, run[0].rows.start, 0);
            for stretch @ Stretch { column, rows, tenths } in run {
                while cost * part / parts <= spent + stretch.cost() && part <= parts {
                    let within =
                        (cost * part / parts - spent).div_ceil(*tenths).next_multiple_of(2);
                    let end = rows.end.min(rows.start + within);
                    strips.extend((top < end).then(|| (is_short, strip(*column, top..end))));
                    (part, top) = (part + 1, end);
                }
                spent += stretch.cost();
            }
        }
        strips.sort_unstable_by_key(|&(is_short, strip)| (is_short, strip.row, strip.column));
        strips.into_iter().map(|(_, strip)| strip).collect()
    }
}

/// Bands that are alike, and follow each other in a column.
struct Stretch {
    column: usize,
    rows: Range<usize>,
    /// What each row costs. It is [`TENTHS`] only if they are ordinary.
    tenths: usize,
}

impl Stretch {
    fn cost(&self) -> usize {
        self.rows.len() * self.tenths
    }
}

fn rows_in<'a>(stretches: impl IntoIterator<Item = &'a Stretch>) -> usize {
    stretches.into_iter().map(|stretch| stretch.rows.len()).sum()
}

fn strip(column: usize, rows: Range<usize>) -> Strip {
    Strip { column: column as u32, row: rows.start as u32, rows: rows.len() as u32 }
}

/// What a strip costs if the GPU is filled so many times over: the `least`, or a few more if that ends sooner.
fn best_of_waves(least: usize, cost: impl Fn(usize) -> usize) -> usize {
    let tried = (least.max(1)..).take(3).map(|waves| (waves, cost(waves)));
    tried.min_by_key(|(waves, cost)| waves * cost).map_or(0, |(_, cost)| cost)
}

/// By bisection. It is the range's end if no other fits.
fn least_that(fits: impl Fn(usize) -> bool, Range { mut start, mut end }: Range<usize>) -> usize {
    while start < end {
        let middle = start.midpoint(end);
        (start, end) = if fits(middle) { (start, middle) } else { (middle + 1, end) };
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Size;

    #[test]
    fn strips_take_each_free_row_once_and_only_ordinary_ones_are_open() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut opened = 0;
        for _ in 0..300 {
            let layout = Layout::of(Size::new(random.usize(1..900), random.usize(1..3000)), true);
            let bands = Bands::of(layout, [10, 15][random.usize(..2)], random.usize(1..9));
            let (mut bits, change) = (found::FREE, 0.5_f32.powi(random.i32(0..9)));
            let findings = Vec::from_iter((0..bands.count()).map(|_| {
                if random.f32() < change {
                    bits = [found::FREE, found::ODD, found::FREE | found::ODD][random.usize(..3)];
                }
                bits
            }));
            let (resident, open) =
                (random.usize(1..200), random.bool().then(|| random.usize(1..9)));
            let [level, mixed] = bands.divide(&findings, 16, resident, open);
            opened += level.len();

            let index = |column: usize, row: usize| column * bands.height + row;
            let count = |strips: &[Strip]| {
                let mut times = vec![0; bands.columns * bands.height];
                for strip in strips {
                    let [column, top, rows] =
                        [strip.column, strip.row, strip.rows].map(|it| it as usize);
                    assert!(rows > 0 && top + rows <= bands.height);
                    assert!(rows % 2 == 0 || top + rows == bands.height);
                    times[index(column, top)..][..rows].iter_mut().for_each(|it| *it += 1);
                }
                times
            };
            assert!(count(&bands.cover(resident)).iter().all(|&times| times == 1));
            let (level, mixed, tiles) =
                (count(&level), count(&mixed), bands.live_tiles(layout, &findings));
            for (column, own) in findings.chunks(bands.count() / bands.columns).enumerate() {
                for row in 0..bands.height {
                    let (bits, at) = (own[row / bands.rows], index(column, row));
                    assert!((bits & found::FREE..=1).contains(&(level[at] + mixed[at])));
                    assert!(level[at] == 0 || bits == found::FREE);
                    let width = strip::width(bands.steps);
                    for x in [column * width, layout.pitch.min((column + 1) * width) - 1] {
                        let tile = row / TILE.height * tile::tiles(layout).width + x / TILE.width;
                        assert!(
                            bits & found::FREE == 0 || tiles.binary_search(&(tile as u32)).is_ok()
                        );
                    }
                }
            }
        }
        assert!(opened > 100);
    }

    #[test]
    fn strips_among_odd_cells_are_shorter() {
        let bands = Bands::of(Layout::of(Size::new(208, 4 * STRIP_ROWS), true), 10, 1);
        let odd = found::FREE | found::ODD;
        let findings =
            [vec![found::FREE; bands.count() / 2], vec![odd; bands.count() / 2]].concat();
        let [_, strips] = bands.divide(&findings, 20, 12, None);
        let in_column = |column| strips.iter().filter(|strip| strip.column == column).count();
        assert_eq!((in_column(0), in_column(1)), (4, 8));
    }
}
