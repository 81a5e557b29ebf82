//! Telling voids apart.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use kernels_gpu::fill::level::REACH;
use rayon::prelude::*;

use super::runs::{Run, Runs, pairs};
use crate::Size;

/// The connected parts of a set, numbered in the order in which they first appear.
pub(super) struct Parts {
    /// The part of each run.
    pub of_run: Vec<u32>,
    pub count: usize,
}

impl Parts {
    /// Voids: cells that are joined side to side.
    pub fn voids(cells: &Runs) -> Self {
        Self::joining(cells, 1..=1, 0, |_| true, &[])
    }

    /// Voids that lie in each other's rims, and so must be solved together. A run that `counts` declines
    /// is a part of its own. Those of the first runs that have equal `ties` are in one part anyway.
    pub fn clusters(cells: &Runs, counts: impl Fn(usize) -> bool + Sync, ties: &[u32]) -> Self {
        Self::joining(cells, 0..=REACH as i32, REACH as i32, counts, ties)
    }

    fn joining(
        cells: &Runs,
        rows: RangeInclusive<i32>,
        slack: i32,
        counts: impl Fn(usize) -> bool + Sync,
        ties: &[u32],
    ) -> Self {
        // Each run points to an earlier one of its part, or to itself. `links` are those from run `first` on.
        let join_all = |links: &mut [u32], first: usize, runs: Range<usize>| {
            let (start, own) = (runs.start, &cells[runs]);
            for down in rows.clone() {
                pairs(own, own, down, slack, |a, b| {
                    if counts(start + a) && counts(start + b) {
                        join(links, first, start + a, start + b);
                    }
                });
            }
        };
        let (mut links, cuts): (Vec<u32>, _) = ((0..cells.len() as u32).collect(), cells.cuts(1));
        let mut rest = &mut links[..];
        let bands = cuts.windows(2).map(|cut| cells.in_rows(cut[0]..cut[1]));
        let bands = Vec::from_iter(
            bands.filter_map(|runs| Some((rest.split_off_mut(..runs.len())?, runs))),
        );
        bands.into_par_iter().for_each(|(links, runs)| join_all(links, runs.start, runs));
        for cut in &cuts[1..cuts.len() - 1] {
            join_all(&mut links, 0, cells.in_rows(cut - rows.end()..cut + rows.end()));
        }
        let mut firsts = HashMap::new();
        for (run, tie) in ties.iter().enumerate().filter(|&(run, _)| counts(run)) {
            join(&mut links, 0, run, *firsts.entry(tie).or_insert(run));
        }
        let mut count = 0;
        for run in 0..links.len() {
            let earlier = links[run] as usize;
            links[run] = if earlier == run { count as u32 } else { links[earlier] };
            count += usize::from(earlier == run);
        }
        Self { of_run: links, count }
    }

    /// For each run, whether `test` accepts any run of its part.
    pub fn any(&self, test: impl Fn(usize) -> bool) -> impl Fn(usize) -> bool {
        let mut accepted = vec![false; self.count];
        for (run, &part) in self.of_run.iter().enumerate() {
            accepted[part as usize] |= test(run);
        }
        move |run| accepted[self.of_run[run] as usize]
    }
}

/// Puts two runs in one part, given the links from run `first` on.
fn join(links: &mut [u32], first: usize, a: usize, b: usize) {
    let mut root = |mut run: usize| {
        while links[run - first] as usize != run {
            links[run - first] = links[links[run - first] as usize - first];
            run = links[run - first] as usize;
        }
        run
    };
    let (a, b) = (root(a), root(b));
    links[a.max(b) - first] = a.min(b) as u32;
}

/// The voids among `missing` that do not touch the raster's border.
pub(super) fn enclosed(missing: &Runs, size: Size) -> Runs {
    let voids = Parts::voids(missing);
    let open = voids.any(|run| touches_border(missing[run], size));
    missing.select(|run| !open(run))
}

pub(super) fn touches_border(Run { row, start, end }: Run, size: Size) -> bool {
    row == 0 || row == size.height as i32 - 1 || start == 0 || end == size.width as i32
}
