//! Opening a job's inputs as they come, and bringing them onto one grid.

use std::path::Path;

use super::job::{Job, Stage};
use super::{Bands, Extent, JobOptions};
use crate::files::{
    self, Destination, Features, Georeference, Offset, Provenance, Selection, Source, warn,
};
use crate::{Error, Result};

/// Inputs whose cells line up.
pub(super) struct Layers {
    /// That of the result.
    pub grid: Georeference,
    pub sources: Vec<Source>,
    /// Where each starts in the grid.
    pub offsets: Vec<Offset>,
    /// The raster of `like`, if the options name one.
    pub like: Option<Source>,
}

impl Layers {
    pub fn is_covered_by(&self, source: usize) -> bool {
        let (own, offset) = (self.sources[source].size(), self.offsets[source]);
        let reaches = |start: isize, len: usize, end: usize| {
            start <= 0 && start + len as isize >= end as isize
        };
        reaches(offset.columns, own.width, self.grid.size.width)
            && reaches(offset.rows, own.height, self.grid.size.height)
    }

    /// The bands of each source that a local operation takes in turn, and the first source with the most.
    /// A raster of one band goes with each band of the others, so `band` picks only among several.
    pub fn pair_bands(
        &self,
        among: &[usize],
        band: Option<Bands>,
        action: &str,
    ) -> Result<(Vec<Vec<usize>>, Option<usize>)> {
        let all_single = among.iter().all(|&it| self.sources[it].data_bands().len() == 1);
        let chosen = |source: &Source| match (band, source.data_bands()) {
            (Some(Bands::One(band)), all) if all.len() > 1 || all_single => vec![band],
            (_, all) => all,
        };
        let bands = Vec::from_iter(self.sources.iter().map(chosen));
        let Some(widest) = among.iter().copied().rev().max_by_key(|&it| bands[it].len()) else {
            return Ok((bands, None));
        };
        if let Some(&odd) =
            among.iter().find(|&&it| ![1, bands[widest].len()].contains(&bands[it].len()))
        {
            let [first, second] = [widest, odd].map(|it| self.sources[it].path().display());
            let cause = format!(
                "they have {} and {} bands; pick one with `band`",
                bands[widest].len(),
                bands[odd].len()
            );
            return Err(Error::data(format!("{action} {first} and {second}"), cause));
        }
        Ok((bands, Some(widest)))
    }
}

impl Job<'_> {
    /// Opens rasters and vector files. Their grid is that of `like`, or else of the first raster.
    pub fn open_all(&self, paths: &[&Path], extent: Extent) -> Result<Layers> {
        self.open_selecting(paths, extent, |_| true)
    }

    /// Likewise, but vector files whose indices are not `selected` are taken whole, and without values.
    pub fn open_selecting(
        &self,
        paths: &[&Path],
        extent: Extent,
        selected: impl Fn(usize) -> bool,
    ) -> Result<Layers> {
        let JobOptions { like, layer, filter, attribute, .. } = self.options;
        if like.is_some() && extent != Extent::Same {
            return Err(Error::argument(
                "extent",
                format!("{extent:?}").to_lowercase(),
                "`like` fixes it; leave one of them out",
            ));
        }
        let like = like.as_deref().map(|path| self.open_raster(path, false)).transpose()?;
        let selection = Selection {
            layer: layer.as_deref(),
            filter: filter.as_deref(),
            attribute: attribute.as_deref(),
            can_choose_layer: true,
            crs: self.input_crs.as_ref(),
        };
        let selects = [("layer", layer), ("features' filter", filter), ("attribute", attribute)];
        let selects = selects.into_iter().find_map(|(name, value)| Some((name, value.as_ref()?)));

        // A vector file stands as `None` until the grid is known.
        let mut opened: Vec<Option<Source>> = Vec::new();
        for path in paths {
            let raster =
                match selects.is_some() && selected(opened.len()) && Features::may_be_in(path) {
                    true => None,
                    false => match self.open_raster(path, true) {
                        Ok(raster) => Some(raster),
                        Err(_) if Features::are_in(path) => None,
                        Err(Error::Read { cause, .. })
                            if (like.is_some() || paths.len() > 1) && Features::may_be_in(path) =>
                        {
                            let layer = path.file_stem().unwrap_or_default().display();
                            let advice = format!(
                                "To take its rows as points, pass `attribute`, or `layer` '{layer}'"
                            );
                            return Err(Error::read(path, format!("{cause}. {advice}")));
                        }
                        Err(error) => return Err(error),
                    },
                };
            let first = like.as_ref().or(opened.iter().flatten().next());
            opened.push(raster.map(|it| self.onto(first, it, extent)).transpose()?);
        }
        if let Some((name, value)) = selects.filter(|_| opened.iter().all(Option::is_some)) {
            return Err(Error::argument(name, value, "no input is a vector file"));
        }
        let rasters = Vec::from_iter(opened.iter().flatten());
        let (grid, offsets) = match (rasters.split_first(), &like, paths.first()) {
            (Some((first, others)), ..) => files::align(first, others, extent)?,
            (None, Some(like), _) => (like.georeference().horizontal()?, Vec::new()),
            (None, None, Some(path)) => {
                return Err(Error::argument(
                    "only input",
                    path.display(),
                    "it is a vector file; name a raster for its grid with `like`",
                ));
            }
            (None, None, None) => {
                return Err(Error::argument(
                    "number of rasters",
                    0,
                    "give one, or name one for its grid with `like`",
                ));
            }
        };

        let mut offsets = offsets.into_iter();
        let place = |(index, (raster, path)): (usize, (Option<Source>, &&Path))| match raster {
            Some(raster) => Ok((raster, offsets.next().unwrap_or_default())),
            None => self.stage(Stage::Read, || {
                let selection =
                    if selected(index) { selection } else { Selection::whole(selection.crs) };
                let features = Features::read(path, selection, &grid, || self.caller.advance(0.0))?;
                Ok((Source::burnt(features, &grid)?, Offset::default()))
            }),
        };
        let (sources, offsets) =
            opened.into_iter().zip(paths).enumerate().map(place).collect::<Result<_>>()?;
        Ok(Layers { grid, sources, offsets, like })
    }

    /// A raster with the cells of `first`, if the options let it be resampled.
    fn onto(&self, first: Option<&Source>, raster: Source, extent: Extent) -> Result<Source> {
        let Some(first) = first else { return Ok(raster) };
        match (files::check_on_grid(first, &raster, extent), self.options.resample) {
            (Err(_), Some(resampling)) => self.stage(Stage::Read, || {
                if self.options.like.is_none() {
                    files::warn_of_differences(first, &raster);
                }
                let own = (extent != Extent::Same)
                    .then(|| raster.footprint(first.georeference(), extent))
                    .transpose()?;
                raster.warped(own.as_ref().unwrap_or(first.georeference()), resampling)
            }),
            (outcome, _) => outcome.map(|()| raster),
        }
    }

    /// Opens a raster with the options' CRS, and if its cells are read, with their nodata.
    fn open_raster(&self, path: &Path, is_read: bool) -> Result<Source> {
        let mut source = self.stage(Stage::Read, || {
            Source::open(path, self.options.input_nodata.filter(|_| is_read))
        })?;
        let mut parts = path.to_str().unwrap_or_default().split([':', '"']).map(Path::new);
        if let Some(file) = parts.find(|file| self.will_replace(file)).filter(|&file| file != path)
            && let count @ 2.. = files::count_subdatasets(file)
        {
            warn(format!(
                "{} holds {count} rasters, and the output will replace them all.",
                file.display()
            ));
        }
        self.input_crs.iter().for_each(|crs| source.assign(crs));
        source.limit_cached(self.cache_bytes());
        if source.georeference().crs.as_ref().is_some_and(|it| it.provenance == Provenance::Assumed)
        {
            self.note(format_args!(
                "{} is in degrees and has no CRS, so it is taken as WGS 84. `input_crs` gives it another.",
                path.display()
            ));
        }
        Ok(source)
    }

    /// Opens the only input of a job that takes one band at a time, and [chooses](Self::choose_bands) those.
    pub fn open_bands(
        &self,
        path: &Path,
        output: Option<&Destination>,
    ) -> Result<(Source, Vec<usize>)> {
        let mut source = self.open_all(&[path], Extent::Same)?.sources.remove(0);
        self.choose_bands(&mut source, output).map(|bands| (source, bands))
    }

    /// The bands to take one at a time. An input may need room beside `output` for that.
    pub fn choose_bands(
        &self,
        source: &mut Source,
        output: Option<&Destination>,
    ) -> Result<Vec<usize>> {
        let all = source.data_bands();
        match self.options.band {
            Some(Bands::One(number)) => source.encoding(number).map(|_| vec![number]),
            Some(Bands::All) => {
                let separate = |to: &Destination| {
                    self.stage(Stage::Read, || source.separate_bands(to.staged()))
                };
                output.map_or(Ok(()), separate).map(|()| all)
            }
            None if all.len() > 1 => {
                warn(format!(
                    "{} has {} bands, and all but the first will be left out. Pass `band` all to keep \
                     them, or `band` 1 to say that you mean it.",
                    source.path().display(),
                    all.len()
                ));
                Ok(vec![1])
            }
            None => Ok(vec![1]),
        }
    }
}
