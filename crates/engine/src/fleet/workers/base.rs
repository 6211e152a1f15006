//! What a worker starts from: the intent's `own` view without secrets, and all that its agent must know.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use bailiwick_git::Head;
use bailiwick_ids::{IntentId, SessionId};
use bailiwick_intent::Intent;
use bailiwick_known::credentials;
use bailiwick_ledger::{Contents, EXPORTS, FileWork, Packer, Purpose, ViewOptions};
use serde::{Deserialize, Serialize};

use super::admission::Admission;
use super::arrival;
use crate::base::dirs::RECORDS_DIR;
use crate::base::files;
use crate::base::outcome::Refusal;
use crate::features::comments::{self, Comment};
use crate::features::lessons;
use crate::run::views;
use crate::session::role::{self, Role};
use crate::session::workers::{self, Order, Terms};
use crate::session::{Session, approvals, conversations, handshake};
use crate::workspace::memory_file::Lesson;
use crate::workspace::protected::Protection;
use crate::workspace::{Workspace, intents};

pub(super) const KIND: &str = "base";

/// The part that a worker's checkout keeps, and is opened with.
#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    pub ticket: String,
    pub session: SessionId,
    pub intent: Intent,
    pub order: Order,
    /// Of the checkout's folder, which some tools go by.
    pub name: String,
    pub settings: toml::Table,
    pub lessons: Vec<Lesson>,
}

/// The part that goes into its store and its git folder.
#[derive(Serialize, Deserialize)]
pub(super) struct Background {
    pub branch: Option<String>,
    /// Git's `info/exclude`.
    pub exclude: String,
    pub notes: String,
    pub checks: Vec<String>,
    pub role: Option<Role>,
    pub conversation: Option<conversations::Carried>,
    pub comments: Vec<OpenComment>,
    /// The topics of the person's lasting answers.
    pub approved: Vec<String>,
    /// The files of the session's last result that do not come along, and why.
    pub refused: Vec<Refused>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Refused {
    pub path: PathBuf,
    pub why: String,
}

/// On its way to a worker.
#[derive(Serialize, Deserialize)]
pub struct OpenComment(pub(super) Comment);

impl OpenComment {
    pub fn id(&self) -> i64 {
        self.0.id
    }
}

pub fn open_comments(workspace: &Workspace, intent: &IntentId) -> Result<Vec<OpenComment>, Refusal> {
    Ok(comments::open(workspace, intent)?.into_iter().map(OpenComment).collect())
}

pub struct Packed {
    pub files: usize,
    /// The secrets among the sources, which were left out.
    pub withheld: Vec<PathBuf>,
    /// The ignored files that a worker on this machine may borrow.
    pub(super) loans: Vec<PathBuf>,
}

/// Packs the session's intent. From now on, only a result for this base is taken in. One that has not landed goes along.
pub fn pack(session: &Session, order: &Order, out: impl Write) -> Result<Packed, Refusal> {
    let (workspace, ledger) = (session.workspace(), session.workspace().ledger());
    let intent = intents::find(workspace, &handshake::required_intent(session, "No worker was started.")?.id)?;
    let _only_one = workspace.store.lock(&lock_name(session.id()))?;
    let (earlier, refused) = work_to_mend(session, &intent)?;
    let (brief, background) = describe(session, &intent, order, refused)?;

    let left_out = views::others_unfinished(workspace, Some(&intent))?;
    let (purpose, lend) = (Purpose { view: "worker".into(), ..Purpose::default() }, views::lent(workspace));
    let options =
        ViewOptions { purpose: &purpose, contents: Contents::Without(&left_out), lend: &lend, is_forced: true };
    let view =
        ledger.enter_view(options)?.ok_or_else(|| Refusal::error("The tree could not be copied.", "Try again."))?;
    let mut sources = view.sources();
    // A conflict may be with work that the view leaves out. The agent can only mend what it sees.
    let conflicts = ledger.conflicts_of(&earlier)?;
    for path in earlier.iter().filter(|file| conflicts.contains(&file.path)).flat_map(|file| [&file.from, &file.path]) {
        let live = workspace.root().join(path);
        match live.symlink_metadata().is_ok_and(|about| !about.is_dir()) {
            true if sources.contains_key(path) || ledger.changes().last_intent_at(path)?.is_some() => {
                sources.insert(path.clone(), live)
            }
            _ => sources.remove(path),
        };
    }
    sources.retain(|path, _| !is_record(path));
    let permissions = workspace.permissions.current(workspace.root());
    let is_withheld = |path: &PathBuf, place: &mut PathBuf| {
        is_secret(workspace, path, place) || permissions.unreadable.covering(&workspace.root().join(path)).is_some()
    };
    let withheld = sources.extract_if(.., is_withheld).map(|(path, _)| path).collect();
    let packed = Packed { files: sources.len(), withheld, loans: view.loans() };

    let mut packer = Packer::new(out, KIND)?;
    packer.value(&brief)?;
    packer.value(&background)?;
    packer.tree(sources)?;
    view.leave(Some(Default::default()))?;
    ledger.send_work(&earlier, &mut packer)?;
    // Before the stream ends, so that no result can come sooner.
    let terms = Terms { ticket: brief.ticket, order: Order { task: None, ..brief.order } };
    workers::send(workspace, session.id(), &intent.id, &terms)?;
    packer.finish()?;
    Ok(packed)
}

/// Held while a session's base is packed, or its result taken in.
pub(super) fn lock_name(session: &SessionId) -> String {
    format!("worker {session}")
}

/// The changes of the session's last result if that has not landed, and the reasons against those that never could.
fn work_to_mend(session: &Session, intent: &Intent) -> Result<(Vec<FileWork>, Vec<Refused>), Refusal> {
    let worker = arrival::unlanded(session.workspace(), session.id())?.filter(|worker| worker.intent == intent.id);
    let Some(mut files) = worker.map(|worker| worker.files) else { return Ok(Default::default()) };
    let (admission, mut refused) = (Admission::new(session, &intent.id, &files)?, Vec::new());
    files.retain(|file| {
        admission.check(file).map_err(|why| refused.push(Refused { path: file.path.clone(), why })).is_ok()
    });
    Ok((files, refused))
}

fn describe(
    session: &Session,
    intent: &Intent,
    order: &Order,
    refused: Vec<Refused>,
) -> Result<(Brief, Background), Refusal> {
    let (workspace, root) = (session.workspace(), session.workspace().root());
    let (notes, lessons) = lessons::read_memory(workspace)?;
    let brief = Brief {
        ticket: format!("{}{}", Session::unused_id(), Session::unused_id()),
        session: session.id().clone(),
        intent: intent.clone(),
        order: order.clone(),
        name: root.file_name().unwrap_or_default().to_string_lossy().into(),
        settings: workspace.config().carried.clone(),
        lessons,
    };
    let exclude = bailiwick_git::git_dir(root).map(|git| bailiwick_git::common_dir(&git).join("info/exclude"));
    let lasting = approvals::given(session, Some(&intent.id))?.into_iter().filter(|yes| yes.lasts);
    let background = Background {
        branch: Head::of(root).branch,
        exclude: exclude.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default(),
        notes,
        checks: handshake::state(session)?.checks,
        role: role::of(session)?.cloned(),
        conversation: conversations::Carried::of(workspace, session.id())?,
        comments: open_comments(workspace, &intent.id)?,
        approved: lasting.map(|yes| yes.topic).collect(),
        refused,
    };
    Ok((brief, background))
}

/// A worker keeps records of its own, and gets its settings without the secrets that the file may hold.
fn is_record(path: &Path) -> bool {
    let mut names = EXPORTS.into_iter().chain([intents::FILE_NAME, "config.toml"]);
    path.strip_prefix(RECORDS_DIR).is_ok_and(|inner| names.any(|name| inner == Path::new(name)))
}

/// Settings such as `.npmrc` are one only if they hold a token.
fn is_secret(workspace: &Workspace, path: &Path, place: &Path) -> bool {
    let holds_one = |text: String| !workspace.redactor().secrets_in(&text).is_empty();
    workspace.protected.why(&workspace.root().join(path)) == Some(Protection::Secret)
        || credentials::access(path) == Some(credentials::Access::Anyone)
            && files::read_text_if_present(place).ok().flatten().is_some_and(holds_one)
}
