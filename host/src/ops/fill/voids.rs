//! Telling voids apart.

use kernels_gpu::fill::level::REACH;

use super::runs::Runs;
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
        Self::joining(cells, 1..=1, 0)
    }

    /// Voids that lie in each other's rims, and so must be solved together.
    pub fn clusters(cells: &Runs) -> Self {
        Self::joining(cells, 0..=REACH as i32, REACH as i32)
    }

    fn joining(cells: &Runs, rows: std::ops::RangeInclusive<i32>, slack: i32) -> Self {
        // Each run points to an earlier one of its part, or to itself.
        let mut links: Vec<u32> = (0..cells.len() as u32).collect();
        for down in rows {
            cells.pairs(cells, down, slack, |a, b| {
                let (a, b) = (root(&mut links, a), root(&mut links, b));
                links[a.max(b)] = a.min(b) as u32;
            });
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

fn root(links: &mut [u32], mut run: usize) -> usize {
    while links[run] as usize != run {
        links[run] = links[links[run] as usize];
        run = links[run] as usize;
    }
    run
}

/// The voids among `missing` that do not touch the raster's border.
pub(super) fn enclosed(missing: &Runs, size: Size) -> Runs {
    let (width, last_row) = (size.width as i32, size.height as i32 - 1);
    let voids = Parts::voids(missing);
    let open = voids.any(|index| {
        let run = missing[index];
        run.row == 0 || run.row == last_row || run.start == 0 || run.end == width
    });
    missing.select(|run| !open(run))
}
