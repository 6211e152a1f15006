//! Which paths an intent owns.

use std::{
    borrow::Cow,
    fmt,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use bailiwick_paths::{PathSet, fold, fold_path, normal_forms};
use serde::{Deserialize, Serialize};

use crate::{
    companion, lockfile, overlap,
    pattern::{self, Pattern},
    problem::shown,
};

const MAX_PATTERNS: usize = 10_000;

/// Globs anchored at the workspace's root. Clones are cheap and share what has been compiled.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
pub struct Scope {
    written: Arc<[String]>,
    patterns: Arc<[Pattern]>,
    /// Where the file system ignores case, paths are folded and matched with these.
    folded: Option<Arc<[Pattern]>>,
    /// It owns nothing that one of these does not.
    bounds: Arc<[Scope]>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The scope entry {} {fault}.", shown(.pattern))]
pub struct ScopeError {
    /// The place of `pattern` in the list that was given.
    pub index: usize,
    pub pattern: String,
    fault: String,
}

impl Scope {
    /// Blank entries are dropped.
    pub fn new(patterns: &[String]) -> Result<Self, ScopeError> {
        let entries = patterns.iter().enumerate().filter(|(_, pattern)| !pattern.trim().is_empty());
        let parsed = entries.clone().map(|(index, pattern)| {
            let parsed = match index {
                ..MAX_PATTERNS => Pattern::parse(pattern),
                _ => Err(format!("is past the limit of {MAX_PATTERNS} entries. Name folders instead of files")),
            };
            parsed.map_err(|fault| ScopeError { index, pattern: pattern.clone(), fault })
        });
        let patterns = parsed.collect::<Result<_, _>>()?;
        Ok(Self { patterns, written: entries.map(|(_, pattern)| pattern.clone()).collect(), ..Self::default() })
    }

    /// For a file system that takes `SRC` for `src`.
    pub fn ignoring_case(&self) -> Self {
        // Folding can turn a range such as `[Z-a]` round.
        let parse = |written: &String| Pattern::parse(&fold(written)).or_else(|_| Pattern::parse(written)).ok();
        Self { folded: self.written.iter().map(parse).collect(), ..self.clone() }
    }

    /// The files and folders outside of which its entries match nothing.
    pub fn bases(&self) -> impl Iterator<Item = &Path> {
        self.inclusions().map(|(_, pattern)| pattern.base_path())
    }

    /// What its entries match. Lockfiles and generated files that only follow an owned file are not in it.
    pub fn paths(&self) -> PathSet {
        let spellings = |index: usize| match &self.folded {
            None => self.patterns[index].paths(),
            Some(_) => {
                let forms = normal_forms(&self.written[index]).into_iter().flat_map(|form| Pattern::parse(&form));
                PathSet::AnyCase(PathSet::Any(forms.map(|form| form.paths()).collect()).into())
            }
        };
        let patterns = self.folded.as_ref().unwrap_or(&self.patterns);
        let each = |first: usize, fits: &dyn Fn(&Pattern) -> bool| -> Vec<usize> {
            (first..patterns.len()).filter(|&index| fits(&patterns[index])).collect()
        };
        let any = |indices: Vec<usize>| PathSet::Any(indices.into_iter().map(spellings).collect());
        let excluded = each(0, &|pattern| pattern.excludes)
            .into_iter()
            .map(|index| spellings(index).without(any(each(index + 1, &|later| gives_back(later, &patterns[index])))));
        let own = any(each(0, &|pattern| !pattern.excludes)).without(PathSet::Any(excluded.collect()));
        PathSet::All([own].into_iter().chain(self.bounds.iter().map(Self::paths)).collect())
    }

    /// The part of this scope that lies in each of `bounds` too. Its entries stay as they were written.
    pub fn within(&self, bounds: &[Self]) -> Self {
        Self { bounds: [&self.bounds, bounds].concat().into(), ..self.clone() }
    }

    pub fn is_bounded(&self) -> bool {
        !self.bounds.is_empty()
    }

    /// The first of its bounds that leaves out a workspace-relative path.
    pub fn bound_against(&self, path: &Path, exists: &dyn Fn(&Path) -> bool) -> Option<&Self> {
        self.bounds.iter().find(|bound| !bound.owns_with(path, exists))
    }

    /// The entries as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.written
    }

    /// An entry for exactly this workspace-relative path, whatever bytes it holds.
    pub fn literal(path: &Path) -> String {
        let path = tidy(path).unwrap_or(Cow::Borrowed(path));
        let bytes = path.as_os_str().as_encoded_bytes();
        if bytes.is_empty() { ".".to_owned() } else { pattern::escape(bytes) }
    }

    /// Whether the scope owns a workspace-relative path. An absolute path, or one with `..`, is never owned.
    ///
    /// A workspace's shared lockfile is owned when an entry names a manifest below it. To count the manifests that
    /// lie in owned folders too, and generated files, use [`Scope::owns_with`].
    pub fn owns(&self, path: &Path) -> bool {
        self.owns_with(path, |_| false)
    }

    /// As [`Scope::owns`], given a way to tell whether a workspace-relative file exists: `crates/api/**` owns
    /// `Cargo.lock` if there is a `crates/api/Cargo.toml`. And `a.proto`, if it exists, owns `a_pb2.py`. `exists` is called
    /// only for a path that is named like such a file.
    pub fn owns_with(&self, path: &Path, exists: impl Fn(&Path) -> bool) -> bool {
        let follows = |path: &Path| self.owns_manifest_of(path, &exists) || self.owns_source_of(path, &exists);
        let is_owned = |path: Cow<Path>| self.matches(&path) || follows(&path) && !self.excluded(&path);
        tidy(path).is_some_and(is_owned) && self.bound_against(path, &exists).is_none()
    }

    /// False if no entry can match a file in `folder`. The scope may still own one that [follows another](follows_another).
    pub fn reaches(&self, folder: &Path) -> bool {
        let (patterns, folder) = self.comparable(folder);
        patterns.iter().map(Pattern::base_path).any(|base| folder.starts_with(base) || base.starts_with(&folder))
    }

    /// Whether a `!` entry takes this path out of the scope.
    pub fn excludes(&self, path: &Path) -> bool {
        tidy(path).is_some_and(|path| self.excluded(&path))
    }

    /// False only where no path can be in both. A lockfile that both own through their manifests does not count.
    pub fn may_overlap(&self, other: &Self) -> bool {
        self.meetings(other).next().is_some()
    }

    /// The paths at or below which the two may overlap.
    pub fn common_places<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Path> {
        self.meetings(other).map(|(base, [own, theirs])| if own.base == base { own } else { theirs }.base_path())
    }

    /// As [`Scope::may_overlap`], but a single file that an entry names does not count. `is_folder` tells whether a
    /// workspace-relative path is one, if it exists. If it does not, a name with an extension is taken for a file's.
    pub fn may_share_more_than_files(&self, other: &Self, is_folder: impl Fn(&Path) -> Option<bool>) -> bool {
        self.meetings(other).any(|(base, pair)| {
            let Some(named) = pair.into_iter().find(|pattern| pattern.may_be_file && pattern.base == base) else {
                return true;
            };
            is_folder(named.base_path()).unwrap_or_else(|| named.base_path().extension().is_none())
        })
    }

    /// Each pair of entries that may match one path, with the path at or below which they may.
    fn meetings<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a [u8], [&'a Pattern; 2])> {
        self.inclusions().flat_map(move |(own_index, own)| {
            other.inclusions().filter_map(move |(other_index, theirs)| {
                let base = overlap::common_base(own, theirs)?;
                (!self.withholds(own_index, base) && !other.withholds(other_index, base))
                    .then_some((base, [own, theirs]))
            })
        })
    }

    fn inclusions(&self) -> impl Iterator<Item = (usize, &Pattern)> {
        self.patterns.iter().enumerate().filter(|(_, pattern)| !pattern.excludes)
    }

    /// Whether an exclusion takes all of `folder` away from the entry at `index`, with no later entry inside it.
    fn withholds(&self, index: usize, folder: &[u8]) -> bool {
        let Ok(folder) = str::from_utf8(folder).map(Path::new) else { return false };
        self.patterns.iter().enumerate().skip(index).any(|(at, exclusion)| {
            let gives_back = |later: &Pattern| !later.excludes && overlap::common_base(later, exclusion).is_some();
            exclusion.excludes && exclusion.covers(folder) && !self.patterns[at + 1..].iter().any(gives_back)
        })
    }

    fn matches(&self, path: &Path) -> bool {
        let (patterns, folded) = self.comparable(path);
        patterns.iter().any(|pattern| !pattern.excludes && pattern.covers(&folded)) && !self.excluded(path)
    }

    /// An exclusion wins wherever it stands, unless a later entry [gives the path back](gives_back).
    fn excluded(&self, path: &Path) -> bool {
        let (patterns, path) = self.comparable(path);
        patterns.iter().enumerate().any(|(index, exclusion)| {
            let takes = |later: &Pattern| later.covers(&path) && gives_back(later, exclusion);
            exclusion.excludes && exclusion.covers(&path) && !patterns[index + 1..].iter().any(takes)
        })
    }

    fn comparable<'a>(&self, path: &'a Path) -> (&[Pattern], Cow<'a, Path>) {
        self.folded.as_ref().map_or((&self.patterns, path.into()), |folded| (folded, fold_path(path).into()))
    }

    fn owns_source_of(&self, path: &Path, exists: impl Fn(&Path) -> bool) -> bool {
        let Some(source) = companion::source_of(path, exists) else { return false };
        let names_one = |ending: &str| {
            let mut named = self.patterns.iter().filter(|pattern| pattern.last.ends_with(ending));
            named.any(|pattern| self.matches(&source.with_file_name(&pattern.last)))
        };
        self.matches(&source) || companion::kind_of(&source).is_some_and(names_one)
    }

    fn owns_manifest_of(&self, lockfile: &Path, exists: impl Fn(&Path) -> bool) -> bool {
        let (Some(ecosystem), Some(folder)) = (lockfile::kind_of(lockfile), lockfile.parent()) else { return false };
        let owns_member = |pattern: &Pattern, manifest: &str| {
            let Ok(base) = str::from_utf8(&pattern.base).map(Path::new) else { return false };
            if pattern.excludes || !base.starts_with(folder) {
                return false;
            }
            if pattern.last == manifest {
                return !self.excluded(base);
            }
            let member = base.join(manifest);
            self.matches(&member) && exists(&member)
        };
        ecosystem.manifests.iter().any(|manifest| {
            self.matches(&folder.join(manifest))
                || ecosystem.shared && self.patterns.iter().any(|pattern| owns_member(pattern, manifest))
        })
    }
}

/// Whether `path` is a lockfile or a generated file, which goes with the file that it is made from.
pub fn follows_another(path: &Path, exists: impl Fn(&Path) -> bool) -> bool {
    lockfile::is_lockfile(path) || companion::source_of(path, exists).is_some()
}

/// Whether `later` names something inside `exclusion`. That lets a granted request for an excluded file take effect.
fn gives_back(later: &Pattern, exclusion: &Pattern) -> bool {
    !later.excludes && exclusion.covers(later.base_path())
}

impl From<Scope> for Vec<String> {
    fn from(scope: Scope) -> Self {
        scope.written.to_vec()
    }
}

impl TryFrom<Vec<String>> for Scope {
    type Error = ScopeError;

    fn try_from(patterns: Vec<String>) -> Result<Self, ScopeError> {
        Self::new(&patterns)
    }
}

impl PartialEq for Scope {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written && self.bounds == other.bounds
    }
}

impl Eq for Scope {}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}

/// `path` without `.` and spare slashes, or nothing if it may lie outside the workspace.
pub(crate) fn tidy(path: &Path) -> Option<Cow<'_, Path>> {
    let mut segments = path.as_os_str().as_encoded_bytes().split(|&byte| byte == b'/');
    if segments.all(|segment| !matches!(segment, b"" | b"." | b"..")) {
        return Some(Cow::Borrowed(path));
    }
    let names = path.components().filter(|part| *part != Component::CurDir);
    names.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect::<Option<PathBuf>>().map(Cow::Owned)
}
