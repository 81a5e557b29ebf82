//! A queue of cells in buckets of equal width (Dial, Communications of the ACM 12, 1969), for one band of costs.

use kernels_gpu::cost::Entry;

const BUCKETS: usize = 512;
const END: u32 = u32::MAX;

/// Within a bucket, the first in is the first out.
pub(super) struct Queue {
    least: f64,
    buckets_a_cost: f64,
    /// Each with the index of the next in its bucket.
    entries: Vec<(Entry, u32)>,
    /// The indices of each bucket's first and last.
    ends: [[u32; 2]; BUCKETS],
    current: usize,
}

impl Queue {
    pub fn new([least, most]: [f64; 2]) -> Self {
        let (entries, ends) = (Vec::with_capacity(1 << 12), [[END; 2]; BUCKETS]);
        Self { least, buckets_a_cost: BUCKETS as f64 / (most - least), entries, ends, current: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, entry: Entry) {
        let bucket = ((entry.cost - self.least) * self.buckets_a_cost) as u32 as usize;
        let ([first, last], index) =
            (&mut self.ends[bucket.max(self.current).min(BUCKETS - 1)], self.entries.len() as u32);
        self.entries.push((entry, END));
        let link = if *first == END { first } else { &mut self.entries[*last as usize].1 };
        (*link, *last) = (index, index);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Entry> {
        while self.ends.get(self.current)?[0] == END {
            self.current += 1;
        }
        let first = &mut self.ends[self.current][0];
        let entry;
        (entry, *first) = self.entries[*first as usize];
        Some(entry)
    }
}
