//! The small files that describe a raster, some of which it may share with its neighbours.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Destination;
use super::messages::strictly;
use super::vsi::file_list;
use crate::Result;

/// These follow a raster's whole name, so they can belong to nothing else.
const OWN: [&str; 5] = ["aux.xml", "ovr", "ovr.aux.xml", "msk", "msk.ovr"];
/// These replace its extension, so `dem.prj` may serve `dem.asc` and `dem.shp` at once.
const SHARED: [&str; 10] = ["prj", "hdr", "wld", "tfw", "pgw", "jgw", "clr", "stx", "aux", "rrd"];

/// The existing files that would misdescribe the new raster, and must go when it gets its name.
///
/// Fails if that, or writing its own sidecars, would change a file that another dataset uses.
pub(super) fn stale(Destination { staged, format }: &Destination) -> Result<Vec<PathBuf>> {
    let path = staged.destination();
    let own = [path, staged.name()]
        .into_iter()
        .flat_map(|name| OWN.map(|suffix| name.with_added_extension(suffix)));
    let mut stale: Vec<_> =
        own.filter(|file| file.is_file() && staged.replacement_of(file).is_none()).collect();

    let written = staged.files()?.into_iter().filter(|file| file.file_stem() == path.file_stem());
    for file in written
        .chain(SHARED.map(|extension| path.with_extension(extension)))
        .collect::<BTreeSet<_>>()
    {
        if file == path || !file.is_file() {
            continue;
        }
        let replacement = staged.replacement_of(&file);
        let changes = match &replacement {
            Some(new) => content(new) != content(&file),
            None => {
                uses(path, &file)
                    || (file == path.with_extension("prj")
                        && matches!(&*format.name, "AAIGrid" | "EHdr"))
            }
        };
        if !changes {
            continue;
        }
        if let Some(other) = namesakes(path).find(|other| uses(other, &file)) {
            let (file, other) = (file.display(), other.display());
            return Err(staged.error(format!(
                "that would change {file}, which {other} uses; choose another name"
            )));
        }
        staged.check_replaceable(&file)?;
        stale.extend(replacement.is_none().then_some(file));
    }
    Ok(stale)
}

fn content(file: &Path) -> Option<Vec<u8>> {
    Some(fs::read(file).ok()?.trim_ascii_end().to_vec())
}

/// The other files whose names differ from `path` only in the extension.
fn namesakes(path: &Path) -> impl Iterator<Item = PathBuf> {
    let entries =
        path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let is_sidecar =
        |other: &Path| SHARED.iter().any(|&shared| other.extension() == Some(shared.as_ref()));
    entries.map(|entry| entry.path()).filter(move |other| {
        other != path && other.file_stem() == path.file_stem() && !is_sidecar(other)
    })
}

fn uses(dataset: &Path, sidecar: &Path) -> bool {
    let listed = || strictly(|| Ok(file_list(&gdal::Dataset::open(dataset)?)));
    dataset.is_file() && listed().is_ok_and(|files| files.iter().any(|file| file == sidecar))
}
