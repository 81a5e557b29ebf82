//! A radix heap (Ahuja, Mehlhorn, Orlin and Tarjan, 1990): a priority queue for keys that never fall below the last taken.

/// The bits in a digit of a key.
const DIGIT: u32 = 6;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT) as usize;

pub(super) struct Queue {
    last: u64,
    /// By the highest digit in which their keys differ from `last`, and by their own value of that.
    buckets: Vec<Vec<(u64, [u32; 2])>>,
    /// For each digit, a bit for each of its buckets that is not empty.
    filled: [u64; LEVELS],
}

impl Queue {
    pub fn new() -> Self {
        Self { last: 0, buckets: vec![Vec::new(); LEVELS << DIGIT], filled: [0; LEVELS] }
    }

    #[inline(always)]
    pub fn push(&mut self, key: u64, cell: [u32; 2]) {
        let level = ((key ^ self.last) | 1).ilog2() / DIGIT;
        let digit = (key >> (level * DIGIT)) % (1 << DIGIT);
        self.buckets[(level << DIGIT) as usize + digit as usize].push((key, cell));
        self.filled[level as usize] |= 1 << digit;
    }

    /// Fills `batch` with entries whose keys are below all that stay, and returns false if there are none. Keys that
    /// are pushed later may be among theirs, but not below the least.
    #[inline(always)]
    pub fn pop(&mut self, batch: &mut Vec<(u64, [u32; 2])>) -> bool {
        /// So few cells of a front are seldom neighbours, so their order hardly matters.
        const FEW: usize = 64;
        loop {
            let Some(level) = self.filled.iter().position(|&digits| digits != 0) else {
                return false;
            };
            let digit = self.filled[level].trailing_zeros();
            self.filled[level] &= !(1 << digit);
            batch.clear();
            std::mem::swap(batch, &mut self.buckets[(level << DIGIT) + digit as usize]);
            self.last = batch.iter().map(|&(key, _)| key).min().unwrap_or(self.last);
            if level == 0 || batch.len() <= FEW {
                return true;
            }
            batch.iter().for_each(|&(key, cell)| self.push(key, cell));
        }
    }
}
