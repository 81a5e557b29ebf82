//! An example of inputs that are integers.

kernels_gpu::cell_kernel! {
    /// The normalised difference vegetation index. Where both bands are 0 it is NaN, and so missing.
    pub fn ndvi(nir: u16, red: u16) -> f32 {
        let (nir, red) = (f32::from(nir), f32::from(red));
        (nir - red) / (nir + red)
    }
}
