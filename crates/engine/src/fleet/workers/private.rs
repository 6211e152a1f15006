//! A worker's own checkout: an ordinary workspace with one commit, one intent and a store of its own.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bailiwick_git::{Git, path_list};
use bailiwick_ids::SessionId;
use bailiwick_intent::{Intent, Status};
use bailiwick_ledger::{Binary, Borrower, FileWork, Packer, Unpacker};
use bailiwick_text as text;

use super::arrival::{self, Account};
use super::base::{self, Background, Brief, OpenComment, Refused};
use crate::base::dirs::Dirs;
use crate::base::files::io_refusal;
use crate::base::outcome::Refusal;
use crate::features::{comments, lessons};
use crate::session::approvals::{self, Answer};
use crate::session::handshake::{self, Assignment};
use crate::session::inbox::{Inbox, Mail};
use crate::session::workers::{Order, Report, Returned};
use crate::session::{Frontend, Session, conversations, requests, role};
use crate::workspace::config::{self, ConfigFile};
use crate::workspace::{Apart, Workspace, intents};

const STATE: &str = "state";
const BRIEF: &str = "state/brief.json";
/// Of the differences that an agent is shown after a conflict.
const PATCH_BYTES: usize = 30_000;
/// The base's commit is nobody's, and the machine may have no identity.
const COMMITTER: [&str; 4] = ["-c", "user.name=bailiwick", "-c", "user.email=bailiwick@localhost"];

pub struct PrivateCheckout {
    workspace: Arc<Workspace>,
    brief: Brief,
    left_out: Vec<PathBuf>,
}

impl PrivateCheckout {
    pub(crate) fn unpack(
        base: impl Read,
        folder: &Path,
        dirs: Dirs,
        tools: Vec<&'static str>,
    ) -> Result<Self, Refusal> {
        Self::unpack_with(base, folder, |folder, _| Self::reopen(folder, dirs, tools))
    }

    pub(crate) fn reopen(folder: &Path, dirs: Dirs, tools: Vec<&'static str>) -> Result<Self, Refusal> {
        let folder = folder.canonicalize().map_err(|cause| io_refusal("open", folder, &cause))?;
        let (brief, state) = (read_brief(&folder)?, folder.join(STATE));
        let config = config::with_carried(ConfigFile::read(&dirs.config_file())?, brief.settings.clone())?;
        let apart = Apart { state: state.clone(), config, borrower: None };
        let workspace = Workspace::open_with(&tree_in(&folder, &brief), Dirs { state, ..dirs }, tools, Some(apart))?;
        Ok(Self { workspace, brief, left_out: Vec::new() })
    }

    /// In the state folder of `checkout`, whose settings it has, and from which it borrows `loans`.
    pub(super) fn unpack_beside(
        base: impl Read,
        folder: &Path,
        checkout: &Workspace,
        loans: &[PathBuf],
    ) -> Result<Self, Refusal> {
        Self::unpack_with(base, folder, |folder, tree| {
            let borrower = Some(Borrower::new(checkout.root(), tree, folder.join("output"), loans)?);
            let ignored = bailiwick_git::Exclude::of(tree).map_or(Ok(()), |list| list.add(loans));
            ignored.map_err(|cause| io_refusal("write", tree, &cause))?;
            let apart = Apart { state: folder.join(STATE), config: checkout.config().clone(), borrower };
            let workspace =
                Workspace::open_with(tree, checkout.dirs.clone(), checkout.agent_tools.clone(), Some(apart))?;
            crate::workspace::trust::copy(checkout, &workspace)?;
            Ok(Self { workspace, brief: read_brief(folder)?, left_out: Vec::new() })
        })
    }

    /// `open` gets the folder and the tree in it, once the files are there.
    fn unpack_with(
        base: impl Read,
        folder: &Path,
        open: impl FnOnce(&Path, &Path) -> Result<Self, Refusal>,
    ) -> Result<Self, Refusal> {
        if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Refusal::error(
                format!("{} is not empty.", folder.display()),
                "A worker needs an empty folder.",
            ));
        }
        let failed = |cause| io_refusal("write", folder, &cause);
        let mut unpacker = Unpacker::new(base, base::KIND)?;
        let (brief, background): (Brief, Background) = (unpacker.value()?, unpacker.value()?);
        bailiwick_store::create_private_dir(&folder.join(STATE))?;
        let folder = folder.canonicalize().map_err(failed)?;
        let tree = tree_in(&folder, &brief);
        fs::create_dir_all(&tree).map_err(failed)?;
        commit_base(&tree, &unpacker.tree(&tree)?, background.branch.as_deref())
            .map_err(bailiwick_ledger::Error::from)?;
        fs::create_dir_all(tree.join(".git/info")).map_err(failed)?;
        fs::write(tree.join(".git/info/exclude"), &background.exclude).map_err(failed)?;
        fs::write(folder.join(BRIEF), serde_json::json!(brief).to_string()).map_err(failed)?;

        let private = open(&folder, &tree)?;
        let earlier = private.workspace.ledger().receive_work(&mut unpacker, &brief.intent.id, &brief.session)?;
        unpacker.finish()?;
        Ok(Self { left_out: private.settle_in(background, &earlier)?, ..private })
    }

    fn settle_in(&self, background: Background, earlier: &[FileWork]) -> Result<Vec<PathBuf>, Refusal> {
        let (workspace, session) = (&*self.workspace, self.session(Frontend::default())?);
        // What it depends on is in the tree.
        let intent = Intent { status: Status::Active, depends_on: Vec::new(), ..self.brief.intent.clone() };
        intents::insert(workspace, &intent, false)?;
        background.role.map_or(Ok(()), |role| role::take(&session, role))?;
        handshake::assign(&session, Assignment::Intent(&intent.id))?;
        handshake::set_checks(&session, &background.checks)?;
        workspace.store.write(|db| background.conversation.iter().try_for_each(|it| it.store(db, &session)))?;
        background.comments.iter().try_for_each(|comment| self.add_comment(comment))?;
        background.approved.iter().try_for_each(|topic| approvals::carry_over(&session, topic))?;
        lessons::adopt(workspace, &self.brief.lessons)?;
        if let Some(notes) =
            background.notes.strip_prefix(&lessons::read_memory(workspace)?.0).filter(|it| !it.is_empty())
        {
            lessons::add_note(workspace, notes.trim())?;
        }
        self.take_up_again(&session, earlier, &background.refused)
    }

    /// Brings back what fits of the work that could not land, and tells the agent of the rest. Gives the files of that.
    fn take_up_again(
        &self,
        session: &Session,
        earlier: &[FileWork],
        refused: &[Refused],
    ) -> Result<Vec<PathBuf>, Refusal> {
        if earlier.is_empty() && refused.is_empty() {
            return Ok(Vec::new());
        }
        let (ledger, mut note) = (self.workspace.ledger(), String::new());
        let left_out = ledger.take_in_what_fits(earlier)?;
        note += "Your work has not landed yet, so the intent is open. You now have the checkout as it is today, with your \
                 changes in it, apart from those below. Finish the work, and complete the intent again.\n";
        note.extend(refused.iter().map(|file| format!("Left out: {}\n", file.why)));
        if !left_out.is_empty() {
            let clashing = earlier.iter().filter(|file| left_out.contains(&file.path));
            let patch =
                clashing.map(|file| ledger.patch(&file.diff(), Binary::Mention)).collect::<Result<Vec<_>, _>>()?;
            let patch = self.workspace.redactor().redact(&String::from_utf8_lossy(&patch.concat()));
            let names = text::some_of(left_out.iter().map(|path| text::inert(&path.to_string_lossy(), 300)), 50, ", ");
            note += &format!(
                "Conflict: someone else has changed {names} meanwhile, and theirs stands wherever it met yours. Read these \
                 files, and make your change again so that both hold. It was:\n{}",
                text::fenced(&text::clip_middle(&patch, PATCH_BYTES))
            );
        }
        Inbox::of(session).put(&Mail::Note(note))?;
        Ok(left_out.into_iter().chain(refused.iter().map(|file| file.path.clone())).collect())
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    pub fn intent(&self) -> &Intent {
        &self.brief.intent
    }

    pub fn order(&self) -> &Order {
        &self.brief.order
    }

    pub fn session_id(&self) -> &SessionId {
        &self.brief.session
    }

    /// The one that its agent works in. It has the intent already.
    pub fn session(&self, frontend: Frontend) -> Result<Arc<Session>, Refusal> {
        Session::open(&self.workspace, Some(&self.brief.session), frontend)
    }

    /// Unless it has that one already.
    pub fn add_comment(&self, comment: &OpenComment) -> Result<(), Refusal> {
        comments::add(&self.workspace, &comment.0, Some(&comment.id().to_string())).map(drop)
    }

    /// The files whose earlier changes could not be brought back, and which its agent has yet to change again.
    pub fn left_out(&self) -> &[PathBuf] {
        &self.left_out
    }

    /// Answers one of its questions with what [`super::relay`] gave.
    pub fn answer(&self, approval: i64, answer: Answer) -> Result<(), Refusal> {
        approvals::answer(&self.workspace, approval, answer, "the checkout").map(drop)
    }

    /// Packs all that was done here, whether or not it is finished.
    pub fn pack_result(&self, report: &Report, out: impl Write) -> Result<(), Refusal> {
        let (workspace, Brief { ticket, session, intent, lessons: known, .. }) = (&*self.workspace, &self.brief);
        let learnt = lessons::read_memory(workspace)?.1.into_iter();
        let learnt = learnt.filter(|new| !known.iter().any(|old| (&old.head, &old.time) == (&new.head, &new.time)));
        let returned = Returned {
            ticket: ticket.clone(),
            report: report.clone(),
            lines: 0,
            is_done: intents::find(workspace, &intent.id)?.status == Status::Done,
            lessons: learnt.map(|lesson| lesson.line()).collect(),
            answered: comments::answered_from_outside(workspace)?,
            reply: comments::list(workspace, Some(&intent.id))?.into_iter().find_map(|comment| comment.answer),
        };
        let conversation = conversations::Carried::of(workspace, session)?;
        let mut packer = Packer::new(out, arrival::KIND)?;
        packer.value(&returned)?;
        packer.value(&Account { conversation, requests: requests::Carried::all(workspace, session)? })?;
        workspace.ledger().send_work(&workspace.ledger().work_done()?, &mut packer)?;
        Ok(packer.finish()?)
    }
}

/// The folder above it is for the checkout's neighbours.
fn tree_in(folder: &Path, brief: &Brief) -> PathBuf {
    folder.join("beside").join(Path::new(&brief.name).file_name().unwrap_or("top".as_ref()))
}

fn read_brief(folder: &Path) -> Result<Brief, Refusal> {
    let file = folder.join(BRIEF);
    let read = || -> io::Result<Brief> { Ok(serde_json::from_slice(&fs::read(&file)?)?) };
    read().map_err(|cause| io_refusal("read", &file, &cause))
}

/// With plumbing, so that no hook runs and nothing is signed.
fn commit_base(tree: &Path, files: &[PathBuf], branch: Option<&str>) -> bailiwick_git::Result<()> {
    let git = Git::new(tree);
    git.run(&["init", "--quiet", "--template="], b"")?;
    git.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{}", branch.unwrap_or("main"))], b"")?;
    git.run(&["-c", "core.safecrlf=false", "update-index", "--add", "-z", "--stdin"], &path_list(files))?;
    let top = git.text(&["write-tree"])?;
    let commit = ["commit-tree", "--no-gpg-sign", "-m", "The checkout as this worker got it", &top];
    let commit = git.text(&[&COMMITTER[..], &commit].concat())?;
    git.run(&[&COMMITTER[..], &["-c", "core.hooksPath=/dev/null", "update-ref", "HEAD", &commit]].concat(), b"")
        .map(drop)
}
