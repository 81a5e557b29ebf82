//! `rasterkern._core`, which joins the Python package to `rasterkern::arrays`. It is private, and
//! `_core.pyi` describes it.
//!
//! Arrays arrive as DLPack capsules, results are written into arrays that the package has made, and leading
//! dimensions are looped over here.

mod add;
mod calc;
mod call;
mod cost;
mod distance;
mod fill;
mod gpu;
mod heat;
mod options;
mod proximity;
mod results;
mod tensor;
mod terrain;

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
    use crate::options::{metres_in, parse_length};
    #[pymodule_export]
    use crate::{
        add::{add, add_result},
        distance::{distance, locate},
        fill::{check_fill, fill, fill_apply, fill_settle, fill_survey},
        gpu::{hand_over, release_memory},
        heat::{check_wrap, fits_f32, greatest_diffusivity, heat, heat_steps, heat_suits_f32},
        proximity::{check_proximity, pack_targets, proximity, proximity_part, spare_value},
        terrain::{check_terrain, terrain},
    };
    #[pymodule_export]
    const STEADY_CELL_BYTES: usize = rasterkern::arrays::Heat::STEADY_CELL_BYTES;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    use crate::call::RasterWarning;
}
