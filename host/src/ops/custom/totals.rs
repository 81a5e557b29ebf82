//! What the windows of a raster come to, in a reduction or a histogram.

use kernels_gpu::safe::Work;
use kernels_gpu::safe::reduction::TILE;
use kernels_gpu::stored::Bits;
use kernels_gpu::with_cell_type;

use super::Program;
use crate::grid::Window;
use crate::{Number, Size};

pub(crate) struct Totals {
    program: Program,
    /// A reduction's for each column of tiles, or a histogram's counts.
    words: Vec<u64>,
}

impl Totals {
    pub fn new(program: Program, raster: Size) -> Self {
        let len = match program.signature.work {
            Work::Cells(_) => 0,
            Work::Reduction { words, .. } => words * raster.width.div_ceil(TILE.width),
            Work::Histogram { bins } => bins,
        };
        Self { program, words: vec![0; len] }
    }

    /// Takes what [`Program::run`] has returned. Windows come in reading order, and are made of whole tiles.
    pub fn include(&mut self, window: Window, later: &[u64]) {
        let Work::Reduction { words, .. } = self.program.signature.work else {
            return (self.program.merge)(&mut self.words, later);
        };
        let (first, tiles) = (window.column / TILE.width, window.size.width.div_ceil(TILE.width));
        let columns = &mut self.words[first * words..][..tiles * words];
        later.chunks(tiles * words).for_each(|row| (self.program.merge)(columns, row));
    }

    /// The words of the whole raster.
    pub fn finish(mut self) -> Vec<u64> {
        if let Work::Reduction { words, .. } = self.program.signature.work {
            let (first, others) = self.words.split_at_mut(words);
            others.chunks(words).for_each(|column| (self.program.merge)(first, column));
            self.words.truncate(words);
        }
        self.words
    }

    /// Those words as numbers, of which a reduction that has found no cell has none.
    pub fn numbers(program: Program, words: &[u64]) -> Vec<Number> {
        let Work::Reduction { cell_type, .. } = program.signature.work else {
            return words.iter().map(|&count| count.into()).collect();
        };
        let number = |(index, &word)| with_cell_type!(cell_type(index), T => Bits::of::<u64>(word).get::<T>().into());
        words[1..].iter().enumerate().filter(|_| words[0] != 0).map(number).collect()
    }
}
