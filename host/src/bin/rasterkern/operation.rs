//! The commands that run a job.

use std::path::{Path, PathBuf};

use rasterkern::Result;

use crate::{add, calc, cost, distance, fill, heat, proximity, terrain};
use rasterkern::cli::common::Common;
use rasterkern::cli::console::Console;

#[derive(Clone, clap::Subcommand)]
pub(super) enum Operation {
    Add(add::Arguments),
    Calc(calc::Arguments),
    Distance(distance::Arguments),
    Proximity(proximity::Arguments),
    Cost(cost::Arguments),
    Fill(fill::Arguments),
    Heat(heat::Arguments),
    Slope(terrain::Slope),
    Aspect(terrain::Aspect),
    Hillshade(terrain::Hillshade),
}

impl Operation {
    pub fn run(self, console: &mut Console) -> Result<()> {
        match self {
            Self::Add(arguments) => add::run(arguments, console),
            Self::Calc(arguments) => calc::run(arguments, console),
            Self::Distance(arguments) => distance::run(arguments, console),
            Self::Proximity(arguments) => proximity::run(arguments, console),
            Self::Cost(arguments) => cost::run(arguments, console),
            Self::Fill(arguments) => fill::run(arguments, console),
            Self::Heat(arguments) => heat::run(arguments, console),
            Self::Slope(arguments) => terrain::slope(arguments, console),
            Self::Aspect(arguments) => terrain::aspect(arguments, console),
            Self::Hillshade(arguments) => terrain::hillshade(arguments, console),
        }
    }

    pub fn common(&mut self) -> &mut Common {
        match self {
            Self::Add(add::Arguments { common, .. })
            | Self::Calc(calc::Arguments { common, .. })
            | Self::Distance(distance::Arguments { common, .. })
            | Self::Proximity(proximity::Arguments { common, .. })
            | Self::Cost(cost::Arguments { common, .. })
            | Self::Fill(fill::Arguments { common, .. })
            | Self::Heat(heat::Arguments { common, .. })
            | Self::Slope(terrain::Slope { common, .. })
            | Self::Aspect(terrain::Aspect { common, .. })
            | Self::Hillshade(terrain::Hillshade { common, .. }) => common,
        }
    }

    /// Every word that may name a file to read.
    pub fn inputs(&mut self) -> Vec<PathBuf> {
        let like = self.common().like.clone();
        let own: Vec<&Path> = match &*self {
            Self::Add(it) => it.operands.iter().map(Path::new).collect(),
            Self::Calc(it) => it.inputs.iter().map(|(_, file)| file.as_path()).collect(),
            Self::Distance(distance::Arguments { input, .. })
            | Self::Proximity(proximity::Arguments { input, .. }) => vec![input],
            Self::Fill(it) => {
                [&it.input].into_iter().chain(&it.from).map(PathBuf::as_path).collect()
            }
            Self::Slope(terrain::Slope { model, .. })
            | Self::Aspect(terrain::Aspect { model, .. })
            | Self::Hillshade(terrain::Hillshade { model, .. }) => vec![&model.input],
            Self::Cost(it) => {
                let files = [&it.sources, &it.barriers, &it.elevation]
                    .into_iter()
                    .flatten()
                    .map(PathBuf::as_path);
                [&it.friction].into_iter().chain(&it.to).map(Path::new).chain(files).collect()
            }
            Self::Heat(it) => [&it.input, &it.sources, &it.diffusivity]
                .into_iter()
                .flatten()
                .map(PathBuf::as_path)
                .collect(),
        };
        own.into_iter().map(PathBuf::from).chain(like).collect()
    }

    /// Every file that it names for writing.
    pub fn outputs(&mut self) -> Vec<PathBuf> {
        let own = match &*self {
            Self::Add(add::Arguments { output, .. })
            | Self::Calc(calc::Arguments { output, .. })
            | Self::Distance(distance::Arguments { output, .. })
            | Self::Fill(fill::Arguments { output, .. }) => vec![Some(output.path.clone())],
            Self::Proximity(it) => {
                vec![Some(it.output.path.clone()), it.nearest_value.clone(), it.direction.clone()]
            }
            Self::Slope(terrain::Slope { model, .. })
            | Self::Aspect(terrain::Aspect { model, .. })
            | Self::Hillshade(terrain::Hillshade { model, .. }) => {
                vec![Some(model.output.path.clone())]
            }
            Self::Cost(it) => vec![
                Some(it.output.path.clone()),
                it.nearest_value.clone(),
                it.direction.clone(),
                it.lines.clone(),
            ],
            Self::Heat(it) => vec![it.output.clone(), it.animate.clone(), it.frames_to.clone()],
        };
        own.into_iter().chain([self.common().preview.clone()]).flatten().collect()
    }
}
