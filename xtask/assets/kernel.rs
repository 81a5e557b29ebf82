//! A kernel of your own.

use kernels_gpu::Around;

kernels_gpu::parameters! {
    /// What `--param` sets.
    pub struct Parameters {
        /// What the result is multiplied by.
        pub gain: f32 = 1.0,
    }
}

kernels_gpu::cell_kernel! {
    /// A cell's height above the mean of its four neighbours.
    pub fn NAME(cells: Around<f32, 3>, parameters: &Parameters) -> f32 {
        let sum = cells.at(-1, 0) + cells.at(1, 0) + cells.at(0, -1) + cells.at(0, 1);
        parameters.gain * (cells.centre() - sum / 4.0)
    }
}

#[test]
fn a_peak_stands_above_its_neighbours() {
    let peak = [[0.0, 1.0, 0.0], [2.0, 9.0, 2.0], [0.0, 3.0, 0.0]];
    assert_eq!(NAME(Around::new(&peak), &Parameters::default()), 7.0);
}
