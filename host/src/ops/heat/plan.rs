//! Cutting a grid into strips that keep all of a GPU's warps busy for equally long.

use std::ops::Range;

use kernels_gpu::heat::Layout;
use kernels_gpu::heat::strip::{self, Strip};
use kernels_gpu::heat::survey::found;
use kernels_gpu::heat::tuning::{
    LEAST_ROWS_A_STEP, OPEN_ROWS, RESIDENT_STRIPS, STRIP_ROWS, SURVEY_ROWS,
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
            rows: (each / 24 * 2).clamp(SURVEY_ROWS.0, SURVEY_ROWS.1),
            streams,
        }
    }

    pub fn count(self) -> usize {
        self.columns * self.height.div_ceil(self.rows)
    }

    /// Strips that cover every cell, for a GPU that works on so many at once.
    pub fn cover(self, resident: usize) -> Vec<Strip> {
        let whole = (0..self.columns).map(|column| Stretch { column, rows: 0..self.height });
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
        let [mut level, mut mixed] = self.stretches(findings, open.is_some());
        if open.is_some_and(|open| rows_in(&level) < open * OPEN_ROWS) {
            [level, mixed] = self.stretches(findings, false);
        }
        let tenths = |column: usize, row: usize| {
            let bits = findings[column * (findings.len() / self.columns) + row / self.rows];
            if bits & found::ODD == 0 { TENTHS } else { odd_tenths }
        };
        [self.cut_level(&level, open.unwrap_or(1)), self.cut_by_cost(&mixed, tenths, resident)]
    }

    /// The rows that a strip goes through before it writes any.
    fn lead(self) -> usize {
        2 * self.steps
    }

    /// Those on open ground, if they are to be `apart`, and the others that have to be stepped.
    fn stretches(self, findings: &[u8], apart: bool) -> [Vec<Stretch>; 2] {
        let [mut level, mut mixed] = [Vec::new(), Vec::<Stretch>::new()];
        let kind = |bits: u8| bits & (found::FREE | found::ODD);
        for (column, bands) in findings.chunks(findings.len() / self.columns).enumerate() {
            let mut end = 0;
            for alike in bands.chunk_by(|&a, &b| kind(a) == kind(b)) {
                let rows = end..self.height.min(end + alike.len() * self.rows);
                end = rows.end;
                let is_frozen = alike[0] & found::FREE == 0;
                match mixed.last_mut() {
                    _ if is_frozen && rows.len() > self.lead() => {}
                    _ if apart && kind(alike[0]) == found::FREE && rows.len() >= OPEN_ROWS => {
                        level.push(Stretch { column, rows });
                    }
                    Some(last) if (last.column, last.rows.end) == (column, rows.start) => {
                        last.rows.end = rows.end;
                    }
                    _ => mixed.push(Stretch { column, rows }),
                }
            }
        }
        [level, mixed]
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
        for Stretch { column, rows } in stretches {
            for top in (rows.start / longest * longest..rows.end).step_by(longest) {
                strips.push(strip(*column, top.max(rows.start)..rows.end.min(top + longest)));
            }
        }
        strips.sort_by_key(|strip| (std::cmp::Reverse(strip.rows), strip.row));
        strips
    }

    /// Cuts each stretch into parts of equal cost, none of which is more than it must be. A row costs so many `tenths`.
    fn cut_by_cost(
        self,
        stretches: &[Stretch],
        tenths: impl Fn(usize, usize) -> usize,
        resident: usize,
    ) -> Vec<Strip> {
        let bands = |rows: &Range<usize>| {
            let end = rows.end;
            rows.clone().step_by(self.rows).map(move |top| top..end.min(top + self.rows))
        };
        let costs = Vec::from_iter(stretches.iter().map(|Stretch { column, rows }| {
            let cost: usize =
                bands(rows).map(|band| band.len() * tenths(*column, band.start)).sum();
            (cost, self.lead() * cost / rows.len())
        }));
        let parts = |(cost, lead): (usize, usize), most: usize| cost.div_ceil(most - lead);
        let Some(longest_lead) = costs.iter().map(|&(_, lead)| lead).max() else {
            return Vec::new();
        };
        let fewest = rows_in(stretches).div_ceil(STRIP_ROWS).max(stretches.len());
        let most = best_of_waves(fewest.div_ceil(resident), |waves| {
            let fits =
                |most| costs.iter().map(|&it| parts(it, most)).sum::<usize>() <= waves * resident;
            let whole = costs.iter().map(|(cost, lead)| cost + lead).max().unwrap_or(0);
            least_that(fits, (longest_lead + 4 * TENTHS).min(whole).max(longest_lead + 1)..whole)
        });

        let mut strips = Vec::new();
        for (Stretch { column, rows }, &(cost, lead)) in stretches.iter().zip(&costs) {
            let (parts, mut part, mut top, mut spent) =
                (parts((cost, lead), most), 1, rows.start, 0);
            for band in bands(rows) {
                let tenths = tenths(*column, band.start);
                let after = spent + band.len() * tenths;
                while part <= parts && cost * part / parts <= after {
                    let within = (cost * part / parts - spent).div_ceil(tenths).next_multiple_of(2);
                    let end = band.end.min(band.start + within);
                    strips.extend(
                        (top < end)
                            .then(|| (2 * (cost / parts + lead) < most, strip(*column, top..end))),
                    );
                    (part, top) = (part + 1, end);
                }
                spent = after;
            }
        }
        strips.sort_by_key(|&(is_short, strip)| (is_short, strip.row));
        strips.into_iter().map(|(_, strip)| strip).collect()
    }
}

/// Bands that follow each other in a column.
struct Stretch {
    column: usize,
    rows: Range<usize>,
}

fn rows_in(stretches: &[Stretch]) -> usize {
    stretches.iter().map(|stretch| stretch.rows.len()).sum()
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
            let (level, mixed) = (count(&level), count(&mixed));
            for (column, own) in findings.chunks(bands.count() / bands.columns).enumerate() {
                for row in 0..bands.height {
                    let (bits, at) = (own[row / bands.rows], index(column, row));
                    assert!((bits & found::FREE..=1).contains(&(level[at] + mixed[at])));
                    assert!(level[at] == 0 || bits == found::FREE);
                }
            }
        }
        assert!(opened > 100);
    }

    #[test]
    fn strips_among_odd_cells_are_shorter() {
        let bands = Bands::of(Layout::of(Size::new(208, 4000), true), 10, 1);
        let odd = found::FREE | found::ODD;
        let findings =
            [vec![found::FREE; bands.count() / 2], vec![odd; bands.count() / 2]].concat();
        let [_, strips] = bands.divide(&findings, 20, 12, None);
        let in_column = |column| strips.iter().filter(|strip| strip.column == column).count();
        assert_eq!((in_column(0), in_column(1)), (4, 8));
    }
}
