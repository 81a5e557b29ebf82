//! GDAL's shared libraries and data, compressed as the first part of an archive.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::cmd;

use super::{HOME, compress, tar};
use crate::project::{Project, cache, execute};

/// Every Linux has these, and they must match its loader and its GPU driver.
const SYSTEM_LIBRARIES: [&str; 8] =
    ["libc", "libm", "libdl", "libpthread", "librt", "libresolv", "libstdc++", "libgcc_s"];
/// The two empty blocks after which tar stops reading.
const END_OF_TAR: usize = 1024;

/// The name and path of each library in `ldd`'s output that the archive must bring.
pub fn libraries(ldd: &str) -> impl Iterator<Item = (&str, &Path)> {
    ldd.lines().filter_map(|line| {
        let (name, place) = line.trim().split_once(" => ")?;
        let path = Path::new(place.rsplit_once(" (").map_or(place, |(path, _)| path));
        // conda-forge's GDAL needs the newer C++ library that comes with it.
        let is_system = SYSTEM_LIBRARIES.contains(&name.split_once(".so")?.0)
            && ["/lib", "/lib64", "/usr"].iter().any(|folder| path.starts_with(folder));
        (!is_system).then_some((name, path))
    })
}

/// The pack of the GDAL that `program` is linked with. It is made again only when a file changes.
pub fn cached(project: &Project, program: &Path) -> Result<PathBuf> {
    let sh = &project.sh;
    let contents = contents(project, program)?;
    let mut hasher = DefaultHasher::new();
    for (name, source) in &contents {
        let file = fs::metadata(source).with_context(|| format!("cannot pack {name}"))?;
        (name, file.len(), file.modified()?).hash(&mut hasher);
    }
    let pack = sh.create_dir(cache()?)?.join(format!("gdal-{:016x}.tar.xz", hasher.finish()));
    if pack.exists() {
        return Ok(pack);
    }

    eprintln!("Compressing GDAL into {}, once", pack.display());
    let scratch = sh.create_temp_dir()?;
    copy(project, &contents, &scratch.path().join(HOME))?;
    let tar = tar(project, scratch.path())?;
    let partial = pack.with_extension(std::process::id().to_string());
    compress(&tar[..tar.len() - END_OF_TAR], File::create(&partial)?)?;
    fs::rename(partial, &pack)?;
    Ok(pack)
}

pub fn copy(project: &Project, contents: &BTreeMap<String, PathBuf>, home: &Path) -> Result<()> {
    for (name, source) in contents {
        let copy = home.join(name);
        project.sh.create_dir(copy.with_file_name(""))?;
        execute(cmd!(project.sh, "cp --recursive --dereference {source} {copy}"))?;
    }
    Ok(())
}

/// Each name in the pack, and the file or folder that it is a copy of.
pub fn contents(project: &Project, program: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut ldd = cmd!(project.sh, "ldd {program}").read()?;
    let mut contents = BTreeMap::new();

    // Some builds load formats such as netCDF from a folder beside the library.
    let gdal = libraries(&ldd).find(|(name, _)| name.starts_with("libgdal"));
    let plugins = gdal.map(|(_, path)| path.with_file_name("gdalplugins")).filter(|it| it.is_dir());
    for file in plugins.map_or(Ok(Vec::new()), |folder| project.sh.read_dir(folder))? {
        if file.extension().is_some_and(|extension| extension == "so") {
            ldd = format!("{ldd}\n{}", cmd!(project.sh, "ldd {file}").read()?);
        }
        let name = file.file_name().unwrap_or_default().display();
        contents.insert(format!("lib/gdalplugins/{name}"), file.clone());
    }
    contents.extend(libraries(&ldd).map(|(name, path)| (format!("lib/{name}"), path.to_owned())));

    for (library, data) in [("libgdal", "share/gdal"), ("libproj", "share/proj/proj.db")] {
        let found = libraries(&ldd).find(|(name, _)| name.starts_with(library));
        let library = found.with_context(|| format!("the binary does not use {library}"))?.1;
        let library = fs::canonicalize(library)?;
        let source = library.ancestors().map(|prefix| prefix.join(data)).find(|path| path.exists());
        let source = source.with_context(|| format!("{data} is not near {}", library.display()))?;
        contents.insert(data.into(), source);
    }
    Ok(contents)
}

#[test]
fn only_the_systems_own_libraries_stay_behind() {
    let ldd = "\tlinux-vdso.so.1 (0x7f)\n\tlibc.so.6 => /lib/libc.so.6 (0x7f)\n\
        \tlibcurl.so.4 => /my (old) libs/libcurl.so.4 (0x7f)\n\
        \tlibstdc++.so.6 => /conda/lib/libstdc++.so.6 (0x7f)\n\tlibz.so.1 => not found\n";
    let paths = Vec::from_iter(libraries(ldd).map(|(_, path)| path));
    let expected = ["/my (old) libs/libcurl.so.4", "/conda/lib/libstdc++.so.6", "not found"];
    assert_eq!(paths, expected.map(Path::new));
}
