//! An example of a histogram.

use kernels_gpu::Bin;

kernels_gpu::parameters! {
    /// What the bins cover.
    pub struct Parameters {
        /// Where the first starts.
        pub low: f32 = 0.0,
        /// Where the last ends.
        pub high: f32 = 2000.0,
    }
}

kernels_gpu::histogram_kernel! {
    /// The cells in each of 20 equal bins.
    pub fn histogram(cell: f32, range: &Parameters) -> Bin<20> {
        Bin::between(cell, range.low, range.high)
    }
}
