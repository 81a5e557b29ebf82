//! `rasterkern._core`, which joins the Python package to `rasterkern::arrays`. It is private, and
//! `_core.pyi` describes it.
//!
//! Arrays arrive as DLPack capsules, results are written into arrays that the package has made, and leading
//! dimensions are looped over here.

mod calc;
mod call;
mod cost;
mod operations;
mod options;
mod tensor;

use pyo3::prelude::*;

#[pymodule(name = "_core")]
mod module {
    #[pymodule_export]
    use crate::calc::{calc, calc_result, calc_survey};
    #[pymodule_export]
    use crate::cost::{cost, cost_cells, cost_check, cost_lower, cost_start, cost_trace};
    #[pymodule_export]
    const COST_HALO: usize = rasterkern::arrays::Accumulation::HALO;
    #[pymodule_export]
    use crate::operations::{
        add, add_result, check_fill, check_proximity, check_terrain, check_wrap, distance, fill,
        fill_apply, fill_settle, fill_survey, fits_f32, greatest_diffusivity, hand_over, heat,
        heat_steps, heat_suits_f32, locate, pack_targets, proximity, proximity_part,
        release_memory, spare_value, terrain,
    };
    #[pymodule_export]
    use crate::options::{metres_in, parse_length};
    #[pymodule_export]
    const STEADY_CELL_BYTES: usize = rasterkern::arrays::Heat::STEADY_CELL_BYTES;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    use crate::call::RasterWarning;
}
