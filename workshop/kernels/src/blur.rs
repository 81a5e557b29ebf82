//! An example of a large neighbourhood, and of a table that is worked out from a parameter.

use kernels_gpu::Around;

const REACH: isize = 7;

kernels_gpu::parameters! {
    /// The bell's shape.
    pub struct Parameters {
        /// Its standard deviation, in cells.
        pub sigma: f32 = 2.0,
        weights: [f32; 8] = [0.0; 8],
    }
    prepare = weigh;
}

fn weigh(Parameters { sigma, weights }: &mut Parameters) -> Result<(), &'static str> {
    *weights =
        core::array::from_fn(|cells| libm::expf(-0.5 * libm::powf(cells as f32 / *sigma, 2.0)));
    if *sigma > 0.0 && *sigma <= 3.0 { Ok(()) } else { Err("sigma must be above 0 and at most 3") }
}

kernels_gpu::cell_kernel! {
    /// A Gaussian blur over 15 × 15 cells, of those that are there.
    pub fn blur(cells: Around<f32, 15>, parameters: &Parameters) -> f32 {
        let weight = |offset: isize| parameters.weights[offset.unsigned_abs()];
        let (mut sum, mut total) = (0.0, 0.0);
        for down in -REACH..REACH + 1 {
            for right in -REACH..REACH + 1 {
                if let Some(cell) = cells.get(right, down) {
                    sum += weight(down) * weight(right) * cell;
                    total += weight(down) * weight(right);
                }
            }
        }
        sum / total
    }
}
