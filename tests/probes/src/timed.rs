//! The kernels of the benchmarks. `bench/peers/kernels.py` has each in CUDA C.

pub mod saxpy {
    kernels_gpu::parameters! {
        pub struct Parameters {
            pub a: f32 = 2.5,
        }
    }

    kernels_gpu::cell_kernel! {
        pub fn timed_saxpy(x: f32, y: f32, parameters: &Parameters) -> f32 {
            parameters.a * x + y
        }
    }
}

pub mod sum {
    kernels_gpu::reduction_kernel! {
        merge = |sum, more| sum + more;

        pub fn timed_sum(cell: f32) -> f64 {
            cell.into()
        }
    }
}

macro_rules! means {
    ($($module:ident, $name:ident: $side:literal;)*) => {$(
        pub mod $module {
            kernels_gpu::cell_kernel! {
                pub fn $name(cells: kernels_gpu::Around<f32, $side>) -> f32 {
                    let mut sum = 0.0;
                    for down in -($side / 2)..$side / 2 + 1 {
                        for right in -($side / 2)..$side / 2 + 1 {
                            sum += cells.at(right, down);
                        }
                    }
                    sum * (1.0 / ($side * $side) as f32)
                }
            }
        }
    )*};
}

means! {
    mean_3, timed_mean_3: 3;
    mean_15, timed_mean_15: 15;
}
