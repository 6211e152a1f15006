//! Which file a snapshot or a generated file belongs to.

use std::path::{Path, PathBuf};

use bailiwick_known::companions::{self, INSTA, RUST_ROOTS};

/// The one file that `path` follows: the likeliest that exists. A name with a `*` stands for any file of that kind.
pub(crate) fn source_of(path: &Path, exists: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let (mut sources, mut if_gone) = (Vec::new(), None);
    for row in companions::ALL {
        let fitted = match row.endings {
            [] => fit(row.name, path),
            endings if endings.iter().any(|ending| name.ends_with(ending)) => {
                path.ancestors().skip(1).find_map(|folder| fit(row.name, folder))
            }
            _ => None,
        };
        let Some((folder, stem)) = fitted else { continue };
        // Without an extension it could be a folder, such as `db` beside `db-snapshots`.
        let named = row.sources.iter().map(|source| folder.join(source.replace("{}", stem)));
        let named: Vec<_> = named.filter(|source| source.extension().is_some()).collect();
        if_gone = if_gone.or_else(|| named.first().filter(|_| row.is_snapshot).cloned());
        sources.extend(named);
    }
    if let Some((folder, stem)) = INSTA.iter().find_map(|name| fit(name, path)).filter(|(_, stem)| stem.contains("__"))
    {
        // The last step names the test.
        let modules = stem.rsplit("__").skip(1).map(|module| format!("{module}.rs"));
        sources.extend(modules.chain(RUST_ROOTS.map(str::to_owned)).map(|file| folder.join(file)));
    }
    sources.into_iter().find(|source| kind_of(source).is_some() || exists(source)).or(if_gone)
}

/// The ending of the files that a source with a `*` stands for.
pub(crate) fn kind_of(source: &Path) -> Option<&str> {
    source.file_name()?.to_str()?.strip_prefix('*')
}

/// If `path` ends like `template`: the folder where that starts, and what `{}` stands for.
fn fit<'a>(template: &str, path: &'a Path) -> Option<(&'a Path, &'a str)> {
    let (mut folder, mut stem) = (path, "");
    for step in template.rsplit('/') {
        let name = folder.file_name()?.to_str()?;
        match step.split_once("{}") {
            Some((start, end)) => {
                stem = name.strip_prefix(start)?.strip_suffix(end).filter(|it| !it.is_empty() && !it.contains('*'))?;
            }
            None if step == name => {}
            None => return None,
        }
        folder = folder.parent()?;
    }
    Some((folder, stem))
}
