//! The names that exact rules open or close, whether or not such a file exists.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use bailiwick_known::ecosystems;
use bailiwick_paths::PathSet;
use globset::GlobBuilder;

use crate::workspace::Workspace;

/// What programs call the new version of a file until they move it into place: BSD's sed, then GNU's, Perl, Python and
/// Rust, then those that add an ending.
const TEMPORARY: &str = concat!(
    r"\.![0-9]+![^/]+|(sed|XX|\.?tmp)[A-Za-z0-9_]{6}[A-Za-z0-9_]*|",
    r"[^/]+(\.te?mp([-._0-9][^/]*)?|\.bak|\.sw[a-p]|~|\.[0-9]{6}[0-9]*)",
);

pub(super) fn looks_temporary(path: &Path) -> bool {
    static NAME: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| regex::bytes::Regex::new(&format!("(?-u)^({TEMPORARY})$")).expect("the pattern is valid"));
    path.file_name().is_some_and(|name| NAME.is_match(name.as_bytes()))
}

/// Temporary files in a folder, and with `is_deep` also below it. Folders are relative to the root here.
pub(super) fn temporary_files(folder: &Path, is_deep: bool) -> PathSet {
    PathSet::Matching(format!("{}{}({TEMPORARY})", start(folder), if is_deep { "(.*/)?" } else { "" }))
}

/// What a build tool may make in a project's folder.
pub(super) fn output_in(root: &Path, folder: &Path) -> PathSet {
    // Cargo makes its folder under another name first.
    let draft = PathSet::Matching(format!("{}target[A-Za-z0-9]{{6}}", start(folder)));
    PathSet::Any(vec![build_folders(folder), ignored_in(root, folder), temporary_files(folder, false), draft])
}

/// Build folders at any depth. `target` is left to the ignore file, since it is also a natural name for sources.
fn build_folders(folder: &Path) -> PathSet {
    let names = ecosystems::each(|it| it.build_folders).filter(|name| **name != "target");
    let names: Vec<_> = names.map(|name| PathSet::quote(name.as_bytes())).collect();
    PathSet::Matching(format!("{}(.*/)?({})", start(folder), names.join("|")))
}

/// What the folder's own ignore file covers directly in it. An exception there takes its names out wherever it stands.
fn ignored_in(root: &Path, folder: &Path) -> PathSet {
    let text = std::fs::read_to_string(root.join(folder).join(".gitignore")).unwrap_or_default();
    let name = |line: &str| {
        let line = line.trim_start_matches("**/").trim_matches('/');
        let glob = GlobBuilder::new(line).literal_separator(true).build().ok().filter(|_| !line.contains('/'))?;
        Some(PathSet::Matching(format!("{}({})", start(folder), glob.regex())))
    };
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let exceptions = lines().filter_map(|line| name(line.strip_prefix('!')?));
    PathSet::Any(lines().filter(|line| !line.starts_with('!')).filter_map(name).collect())
        .without(PathSet::Any(exceptions.collect()))
}

/// The protected places that have a fixed name.
pub(super) fn protected(workspace: &Workspace) -> PathSet {
    let root = workspace.root();
    let places = workspace.protected.usual_places().chain([".git", ".env"].map(|name| root.join(name)));
    let places = places.filter(|place| workspace.protected.why(place).is_some());
    let trees = places.filter_map(|place| Some(PathSet::Tree(place.strip_prefix(root).ok()?.to_owned())));
    PathSet::AnyCase(PathSet::Any(trees.collect()).into())
}

fn start(folder: &Path) -> String {
    let bytes = folder.as_os_str().as_bytes();
    if bytes.is_empty() { String::new() } else { format!("{}/", PathSet::quote(bytes)) }
}
