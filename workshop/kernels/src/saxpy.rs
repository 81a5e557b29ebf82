//! An example of two inputs and a parameter.

kernels_gpu::parameters! {
    /// What `--param` sets.
    pub struct Parameters {
        /// What the first raster is multiplied by.
        pub a: f32 = 2.0,
    }
}

kernels_gpu::cell_kernel! {
    /// A multiple of one raster, plus another.
    pub fn saxpy(x: f32, y: f32, parameters: &Parameters) -> f32 {
        parameters.a * x + y
    }
}
