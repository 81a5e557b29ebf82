//! A kernel's parameters: from text, and as the words that it reads.

use kernels_gpu::safe::Parameters;
use kernels_gpu::safe::parameters::{Expected, Field};

use crate::grid::encoding::integer_range;
use crate::{Error, Result};

/// Lets them prepare themselves first, which can refuse them.
pub(crate) fn to_words<P: Parameters>(mut parameters: P) -> Result<Vec<u64>> {
    parameters.prepare().map_err(|reason| {
        let values = public().map(|it| format!("{}={:?}", it.name, (it.show)(&parameters)));
        Error::argument("parameters", Vec::from_iter(values).join(", "), reason)
    })?;
    // Even a kernel without any refers to them.
    let mut words = vec![0; size_of::<P>().div_ceil(8).max(1)];
    parameters.write(bytemuck::cast_slice_mut(&mut words));
    Ok(words)
}

pub(crate) fn public<P: Parameters>() -> impl Iterator<Item = &'static Field<P>> {
    P::FIELDS.iter().filter(|field| field.is_public)
}

pub(crate) fn set<P: Parameters>(parameters: &mut P, name: &str, text: &str) -> Result<()> {
    let Some(field) = public::<P>().find(|field| field.name == name) else {
        let names = Vec::from_iter(public::<P>().map(|field| field.name)).join(", ");
        let known = if names.is_empty() { "none" } else { &names };
        return Err(Error::argument("parameter", name, format!("the kernel has {known}")));
    };
    (field.set)(parameters, text).map_err(|expected| {
        Error::argument("parameter", format!("{name}={text}"), remedy(expected))
    })
}

fn remedy(expected: Expected) -> String {
    match expected {
        Expected::Truth => "give true or false".into(),
        Expected::Number(cell_type) => match integer_range(cell_type) {
            Some([least, most]) => format!("give a whole number from {least} to {most}"),
            None => format!("give a number that {cell_type} holds, such as 0.5"),
        },
        Expected::Exactly(count) => format!("give {count} numbers, with commas between them"),
        Expected::AtMost(count) => format!("give at most {count} numbers"),
    }
}
