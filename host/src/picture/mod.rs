//! Pictures of grids: their colours, and their encoders. Where the bytes go is the caller's business.

mod animation;
mod colormap;
mod legend;
mod render;
mod still;

pub(crate) use kernels_gpu::picture::{Range, Shrink};

pub(crate) use self::animation::{AnimationFormat, Recorder};
pub use self::colormap::Colormap;
pub(crate) use self::legend::{Footer, Legend};
pub(crate) use self::render::{Extremes, Picture, Renderer, Style, shrink_into};
pub(crate) use self::still::write_png;
