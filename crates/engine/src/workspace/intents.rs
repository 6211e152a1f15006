//! The workspace's intent files and `.intentignore`: read anew for every call, and edited under a lock.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bailiwick_guard::Mode;
use bailiwick_ids::IntentId;
use bailiwick_intent::{Edit, Intent, IntentFile, IntentIgnore, Problem, Scope, Status};
use bailiwick_text as text;
use serde_json::json;

use super::amendments::{self, Amendment};
use super::{Workspace, records};
use crate::base::dirs::RECORDS_DIR;
use crate::base::outcome::{Code, Next, Refusal};
use crate::base::{files, locked};

pub(crate) const FILE_NAME: &str = "active_intents.yaml";
pub(crate) const MAX_BYTES: u64 = bailiwick_intent::MAX_BYTES as u64;
const NAMED_AT_MOST: usize = 20;

pub(crate) struct Intents {
    shared: Source<IntentFile>,
    /// With `records = "private"`, new intents go here.
    private: Source<IntentFile>,
    /// Intents made by `--scope`, kept out of the repository until something changes or fails under them.
    drafts: Source<IntentFile>,
    ignores: [Source<IntentIgnore>; 2],
}

/// A file that is parsed again only when its bytes change.
struct Source<T> {
    path: PathBuf,
    parse: fn(&[u8]) -> Result<T, Problem>,
    /// The same, where an earlier version is at hand.
    revise: Option<Revise<T>>,
    parsed: Mutex<Option<(Vec<u8>, Arc<T>)>>,
}

type Revise<T> = fn(&T, &[u8]) -> Result<T, Problem>;

impl<T> Source<T> {
    fn new(path: PathBuf, parse: fn(&[u8]) -> Result<T, Problem>, revise: Option<Revise<T>>) -> Self {
        Self { path, parse, revise, parsed: Mutex::new(None) }
    }

    fn load(&self, workspace: &Workspace) -> Result<Arc<T>, Refusal> {
        workspace.ledger().bring_out_records()?;
        let read = || Ok(files::read_if_present(&self.path, MAX_BYTES)?.unwrap_or_default());
        let is_shared = self.path == workspace.intents.shared.path;
        let bytes = if is_shared { amendments::applied(workspace, &self.path, read) } else { read() }?;
        self.parsed(bytes).map_err(|problem| {
            let what = amendments::locate(workspace, &self.path, &problem);
            Refusal::error(what, "Nothing can be changed until the person has mended that file.").without_lesson()
        })
    }

    fn parsed(&self, bytes: Vec<u8>) -> Result<Arc<T>, Problem> {
        let mut parsed = locked(&self.parsed);
        if let Some((_, value)) = parsed.as_ref().filter(|(known, _)| *known == bytes) {
            return Ok(Arc::clone(value));
        }
        let value = Arc::new(match self.revise.zip(parsed.as_ref()) {
            Some((revise, (_, earlier))) => revise(earlier, &bytes)?,
            None => (self.parse)(&bytes)?,
        });
        *parsed = Some((bytes, Arc::clone(&value)));
        Ok(value)
    }
}

impl Intents {
    pub fn new(root: &Path, private_records: &Path, ignores_case: bool) -> Self {
        let parse = if ignores_case { IntentFile::parse_ignoring_case } else { IntentFile::parse };
        let parse_ignore = if ignores_case { IntentIgnore::parse_ignoring_case } else { IntentIgnore::parse };
        let ignore = |dir: &Path| Source::new(dir.join(".intentignore"), parse_ignore, None);
        let file = |path| Source::new(path, parse, Some(IntentFile::revised));
        Self {
            shared: file(root.join(RECORDS_DIR).join(FILE_NAME)),
            private: file(private_records.join(FILE_NAME)),
            drafts: file(private_records.join("drafts.yaml")),
            ignores: [ignore(root), ignore(&root.join(RECORDS_DIR))],
        }
    }

    fn sources(&self) -> [&Source<IntentFile>; 3] {
        [&self.shared, &self.private, &self.drafts]
    }

    /// `bytes` as a version of the intent file at `path`.
    pub(super) fn parsed(&self, path: &Path, bytes: &[u8]) -> Result<Arc<IntentFile>, Problem> {
        self.sources().into_iter().find(|source| source.path == path).unwrap_or(&self.shared).parsed(bytes.to_vec())
    }
}

/// The intents as they were at one moment. Nothing is copied for it, however many there are.
pub struct Listed(Vec<Arc<IntentFile>>);

impl Listed {
    /// In the order of the files. Of two with one id, the first counts.
    pub fn iter(&self) -> impl Iterator<Item = &Intent> {
        self.0.iter().enumerate().flat_map(move |(index, file)| {
            let is_hidden =
                move |id: &IntentId| self.0[..index].iter().any(|it| it.find(id).is_some_and(|it| it.id == *id));
            file.intents().iter().filter(move |intent| !is_hidden(&intent.id))
        })
    }

    pub fn open(&self) -> impl Iterator<Item = &Intent> {
        self.iter().filter(|intent| intent.status.is_open())
    }

    pub fn find(&self, id: &str) -> Option<&Intent> {
        self.0.iter().find_map(|file| file.find(id))
    }

    /// The newest intent that has just this name. Or else, `in_part`, all in whose name each typed word begins a word.
    pub(crate) fn called(&self, typed: &str, in_part: bool) -> Vec<&Intent> {
        let typed = typed.trim().to_lowercase();
        let has_the_words = |intent: &&Intent| {
            let name = intent.name.to_lowercase();
            in_part && !typed.is_empty() && typed.split_whitespace().all(|word| begins_a_word(&name, word))
        };
        let exact = self.iter().filter(|intent| intent.name.to_lowercase() == typed).last();
        exact.map_or_else(|| self.iter().filter(has_the_words).collect(), |intent| vec![intent])
    }
}

/// Every intent but the drafts. A broken file is an error that gives its line.
pub fn listed(workspace: &Workspace) -> Result<Listed, Refusal> {
    Ok(Listed(vec![workspace.intents.shared.load(workspace)?, workspace.intents.private.load(workspace)?]))
}

/// Copies of those that are [`listed`].
pub fn all(workspace: &Workspace) -> Result<Vec<Intent>, Refusal> {
    Ok(listed(workspace)?.iter().cloned().collect())
}

/// As [`listed`], and the drafts too: whatever a command may be running under.
pub fn with_drafts(workspace: &Workspace) -> Result<Listed, Refusal> {
    // Drafts are read first, or one that is being published could be missed in both places.
    let drafts = workspace.intents.drafts.load(workspace)?;
    Ok(Listed([listed(workspace)?.0, vec![drafts]].concat()))
}

/// The intent `id`, or a refusal that names those there are.
pub fn find(workspace: &Workspace, id: &str) -> Result<Intent, Refusal> {
    Ok(holder(workspace, id)?.1)
}

pub(crate) fn ignore_rules(workspace: &Workspace) -> Result<[Arc<IntentIgnore>; 2], Refusal> {
    let [at_root, in_records] = &workspace.intents.ignores;
    Ok([at_root.load(workspace)?, in_records.load(workspace)?])
}

/// For a caller that holds the lock named [`FILE_NAME`], and has made sure that the id is free.
pub(crate) fn insert(workspace: &Workspace, intent: &Intent, as_draft: bool) -> Result<(), Refusal> {
    let source = if as_draft { &workspace.intents.drafts } else { home_of_new_intents(workspace) };
    amendments::make(workspace, &source.path, Amendment::AddIntent(intent.clone()))
}

/// Edits the intent `id` as `edit` decides from its latest state, and gives the new state.
pub(crate) fn edit(
    workspace: &Workspace,
    id: &str,
    edit: impl FnOnce(&Intent) -> Result<Edit, Refusal>,
) -> Result<Intent, Refusal> {
    let _only_editor = workspace.store.lock(FILE_NAME)?;
    let (source, intent) = holder(workspace, id)?;
    let edit = edit(&intent)?;
    amendments::make(workspace, &source.path, Amendment::EditIntent(intent.id.clone(), edit))?;
    find(workspace, &intent.id)
}

pub(crate) fn set_status(workspace: &Workspace, id: &IntentId, status: Status) -> Result<Intent, Refusal> {
    edit(workspace, id, |_| Ok(Edit { status: Some(status), ..Edit::default() }))
}

/// Adds to an intent's scope. Only for use once the person has agreed.
pub(crate) fn widen_scope(workspace: &Workspace, id: &str, more: &[String]) -> Result<Intent, Refusal> {
    edit(workspace, id, |intent| {
        let present = intent.scope.patterns();
        let all: Vec<_> = present.iter().chain(more.iter().filter(|new| !present.contains(new))).cloned().collect();
        Ok(Edit { scope: Some(scope(&all)?), ..Edit::default() })
    })
}

pub(crate) fn is_draft(workspace: &Workspace, id: &IntentId) -> Result<bool, Refusal> {
    Ok(workspace.intents.drafts.load(workspace)?.find(id).is_some())
}

/// Moves a draft to where intents are kept.
pub(crate) fn publish_draft(workspace: &Workspace, id: &IntentId) -> Result<(), Refusal> {
    let _only_editor = workspace.store.lock(FILE_NAME)?;
    let Some(draft) = workspace.intents.drafts.load(workspace)?.find(id).cloned() else { return Ok(()) };
    let home = home_of_new_intents(workspace);
    if home.load(workspace)?.find(id).is_none() {
        amendments::make(workspace, &home.path, Amendment::AddIntent(draft))?;
    }
    amendments::make(workspace, &workspace.intents.drafts.path, Amendment::RemoveIntent(id.clone()))
}

/// The file that holds the intent `id`, or that new intents go to.
pub fn file_of<'a>(workspace: &'a Workspace, id: Option<&str>) -> &'a Path {
    let holder = id.and_then(|id| holder(workspace, id).ok());
    &holder.map_or(home_of_new_intents(workspace), |(source, _)| source).path
}

fn home_of_new_intents(workspace: &Workspace) -> &Source<IntentFile> {
    if records::private_folder(workspace).is_some() { &workspace.intents.private } else { &workspace.intents.shared }
}

fn holder<'a>(workspace: &'a Workspace, id: &str) -> Result<(&'a Source<IntentFile>, Intent), Refusal> {
    for source in workspace.intents.sources() {
        if let Some(intent) = source.load(workspace)?.find(id.trim()) {
            return Ok((source, intent.clone()));
        }
    }
    not_found(workspace, id)
}

pub(crate) fn not_found<T>(workspace: &Workspace, id: &str) -> Result<T, Refusal> {
    let open = open_ids(workspace)?;
    let next = if let Some(likely) = likely(workspace, id) {
        Next::say(likely)
    } else if open.is_empty() {
        Next::say("None is open. `bailiwick intent list` shows all.")
    } else {
        Next::say(format!("The open ones are: {}.", with_names(listed(workspace)?.open(), ", ")))
    };
    let what = format!("There is no intent \"{}\".", text::one_line(id, 80));
    Err(Refusal::new(Code::IntentNotFound, what, next).with_data(json!({"available_intent_ids": open})))
}

/// A question that names the intents which are called something like `typed`.
pub(crate) fn likely(workspace: &Workspace, typed: &str) -> Option<String> {
    let all = listed(workspace).ok()?;
    let meant = all.called(typed, true);
    (!meant.is_empty()).then(|| format!("Did you mean {}?", with_names(meant.into_iter(), " or ")))
}

fn with_names<'a>(intents: impl Iterator<Item = &'a Intent>, separator: &str) -> String {
    let named = |intent: &Intent| format!("{} ({})", text::one_line(&intent.id, 80), text::inert(&intent.name, 60));
    text::some_of(intents.map(named), NAMED_AT_MOST, separator)
}

pub(crate) fn begins_a_word(name: &str, typed: &str) -> bool {
    let mut starts = name.match_indices(typed).map(|(at, _)| name[..at].chars().next_back());
    starts.any(|before| before.is_none_or(|char| !char.is_alphanumeric()))
}

/// Models and shells often put the root's own path in front of a pattern, which would then own nothing.
pub(crate) fn without_root(workspace: &Workspace, patterns: &[String]) -> Vec<String> {
    let root = format!("{}/", workspace.root().display());
    patterns.iter().map(|pattern| pattern.strip_prefix(&root).unwrap_or(pattern).into()).collect()
}

pub fn open_ids(workspace: &Workspace) -> Result<Vec<IntentId>, Refusal> {
    Ok(listed(workspace)?.open().map(|intent| intent.id.clone()).collect())
}

pub(crate) fn scope(patterns: &[String]) -> Result<Scope, Refusal> {
    Scope::new(patterns)
        .map_err(|cause| Refusal::error(cause.to_string(), "Give globs relative to the root, such as src/**."))
}

/// Whether intents with these scopes are better not worked on together. Single files can be shared: a lease and the test of
/// freshness stand between any two writers. Without the watch, a command's write has neither.
pub fn may_collide(workspace: &Workspace, one: &Scope, other: &Scope) -> bool {
    let is_folder = |path: &Path| workspace.root().join(path).metadata().ok().map(|about| about.is_dir());
    one.may_overlap(other) && (Mode::detect().watch.is_err() || one.may_share_more_than_files(other, is_folder))
}

/// A scope for a sentence.
pub(crate) fn describe_scope(scope: &Scope) -> String {
    if scope.patterns().is_empty() { "nothing".to_owned() } else { text::one_line(&scope.patterns().join(", "), 400) }
}

pub fn is_frozen(workspace: &Workspace, id: &IntentId) -> Result<bool, Refusal> {
    Ok(ignore_rules(workspace)?.iter().any(|ignore| ignore.freezes(id).is_some()))
}
