//! An example of a reduction.

kernels_gpu::reduction_kernel! {
    merge = |(sum, count), (more, others)| (sum + more, count + others);

    /// The sum of the cells, and their number.
    pub fn mean(cell: f32) -> (f64, u64) {
        (cell.into(), 1)
    }
}
