//! Which band of which raster each of a kernel's inputs gets.

use super::Recipe;
use crate::files::{Destination, Extent, Labels, Meaning, Source};
use crate::jobs::JobOptions;
use crate::jobs::engine::Input;
use crate::jobs::job::Job;
use crate::{Error, Result};

pub(super) struct Rasters {
    /// One for each input, or one for all.
    sources: Vec<Source>,
    /// For each input, the band of each turn, or one for all.
    bands: Vec<Vec<usize>>,
}

impl Rasters {
    pub fn check(
        Recipe { program, inputs, bands, .. }: &Recipe,
        options: &JobOptions,
    ) -> Result<()> {
        let names = Vec::from_iter(program.signature.inputs().map(|(name, _)| name));
        let reads = format!("`{}` reads {} ({})", program.name(), names.len(), names.join(", "));
        if !bands.is_empty() && bands.len() != names.len() {
            return Err(Error::argument("number of bands", bands.len(), reads));
        }
        if !bands.is_empty() && (options.band.is_some() || bands.contains(&0)) {
            return Err(Error::argument(
                "bands",
                format!("{bands:?}"),
                "count them from 1, and leave out `band`",
            ));
        }
        if inputs.len() == names.len() || (inputs.len() == 1 && !bands.is_empty()) {
            return Ok(());
        }
        let choice = if names.len() > 1 {
            "; give a raster for each, or one raster and `bands`"
        } else {
            ""
        };
        Err(Error::argument("number of rasters", inputs.len(), reads + choice))
    }

    pub fn open(recipe: &Recipe, job: &Job, output: Option<&Destination>) -> Result<Self> {
        let paths = Vec::from_iter(recipe.inputs.iter().map(std::path::PathBuf::as_path));
        let mut sources = job.open_all(&paths, Extent::Same)?.sources;
        let bands = match recipe.bands {
            [] => sources
                .iter_mut()
                .map(|source| job.choose_bands(source, output))
                .collect::<Result<_>>()?,
            given => given.iter().map(|&band| vec![band]).collect(),
        };
        let rasters = Self { sources, bands };
        let (model, turns) = (rasters.model(), rasters.turns());
        if let Some(odd) = rasters.bands.iter().position(|bands| ![1, turns].contains(&bands.len()))
        {
            let [first, second] = [model, odd].map(|input| rasters.source(input).path().display());
            let cause = format!(
                "they have {turns} and {} bands; pick one of each with `bands`",
                rasters.bands[odd].len()
            );
            return Err(Error::data(format!("pair the bands of {first} and {second}"), cause));
        }
        Ok(rasters)
    }

    /// How many times the kernel goes over the grid.
    pub fn turns(&self) -> usize {
        self.bands[self.model()].len()
    }

    /// The first input that has the most bands.
    fn model(&self) -> usize {
        (0..self.bands.len()).rev().max_by_key(|&input| self.bands[input].len()).unwrap_or(0)
    }

    pub fn source(&self, input: usize) -> &Source {
        &self.sources[input % self.sources.len()]
    }

    /// An input's band in each turn.
    pub fn bands_of(&self, input: usize) -> Vec<usize> {
        self.bands[input].iter().copied().cycle().take(self.turns()).collect()
    }

    pub fn labels(&self, meaning: Meaning) -> Result<Labels> {
        self.source(self.model()).labels(&self.bands[self.model()], meaning)
    }

    /// Their bands are the kernel's inputs, in order.
    pub fn to_read(&self, turn: usize) -> Result<Vec<Input<'_>>> {
        let input = |(source, inputs): (_, &[Vec<usize>])| {
            let bands = inputs.iter().map(|bands| bands[turn % bands.len()]);
            let bands = bands.map(|band| Ok((band, Source::encoding(source, band)?)));
            Ok(Input::of_bands(source, bands.collect::<Result<_>>()?))
        };
        self.sources
            .iter()
            .zip(self.bands.chunks(self.bands.len() / self.sources.len()))
            .map(input)
            .collect()
    }
}
