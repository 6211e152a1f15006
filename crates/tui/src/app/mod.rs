//! The interface's state, and the loop that turns messages into frames. It sleeps until there is a message.

mod agent;
mod approvals;
mod calls;
mod directives;
mod input;
mod post;
mod review;
mod settings;
mod view;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use bailiwick_agent::{Options, Runner};
use bailiwick_engine::call::Surface;
use bailiwick_engine::palette::advice::{self, Advised};
use bailiwick_engine::session::conversations;
use bailiwick_engine::workspace::{input_history, intents};
use bailiwick_engine::{Refusal, Workspace, features, guard_warning};
use signal_hook::consts::{SIGINT, SIGUSR2};
use tempfile::TempPath;

use crate::Farewell;
use crate::composer::Composer;
use crate::keymap::Keymap;
use crate::overlay::Overlay;
use crate::overlay::pager::Page;
use crate::overlay::palette::Palette;
use crate::render::{self, BOLD, DIM, Row, row};
use crate::screen::Screen;
use crate::status::{AgentStatus, WorkspaceStatus};
use crate::transcript::{self, Shown};
use approvals::Approvals;
use bailiwick_engine::commands::DETAILS;
use calls::Calls;
pub use input::listen;
use post::Message;
pub use post::Post;

/// Only while something runs, for the spinner.
const TICK: Duration = Duration::from_millis(200);
const MESSAGES_A_FRAME: usize = 256;
const FOLDED_PAGES: usize = 50;
/// How long quitting waits for an interrupted agent to store where it was.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct App {
    workspace: Arc<Workspace>,
    /// As on the command line.
    flags: Options,
    /// The same, with the model that was switched to.
    options: Options,
    post: Post,
    keymap: Keymap,
    screen: Screen,
    composer: Composer,
    overlay: Option<Overlay>,
    /// The review or the board to come back to when the dialog over it closes.
    aside: Option<Overlay>,
    runner: Runner,
    /// Since when the agent has been working.
    busy: Option<Instant>,
    /// What was said here that the agent has not read. The store has it too, but a frame must not wait for that.
    queued: Vec<String>,
    agent_rows: Vec<Row>,
    folded: Vec<Page>,
    agent_status: AgentStatus,
    workspace_status: WorkspaceStatus,
    calls: Calls,
    approvals: Approvals,
    /// Unknown until the terminal says, and then taken to be false.
    has_focus: bool,
    /// The terminal has shown that it marks a paste as one.
    brackets_pastes: bool,
    /// Ctrl+C was the last key, and found nothing to stop.
    may_quit: bool,
    /// When an editor last gave the terminal back.
    returned: Option<Instant>,
    /// Images from the clipboard, which are deleted with this.
    pasted: Vec<TempPath>,
    exit: Option<Exit>,
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Asked,
    Signalled,
}

impl App {
    pub fn new(workspace: Arc<Workspace>, resume: Option<&str>, options: Options, post: Post) -> Result<Self, Refusal> {
        let (keymap, notices) = Keymap::new(&workspace.config().keys);
        let listener = agent::listener(&workspace, keymap.hint(&DETAILS), post.clone());
        let mut app = Self {
            runner: Runner::open(&workspace, resume, options.clone(), Arc::default(), listener)?,
            screen: Screen::new(),
            composer: Composer::default(),
            overlay: None,
            aside: None,
            busy: None,
            queued: Vec::new(),
            agent_rows: Vec::new(),
            folded: Vec::new(),
            agent_status: AgentStatus::default(),
            workspace_status: WorkspaceStatus::default(),
            calls: Calls::default(),
            approvals: Approvals::default(),
            has_focus: false,
            brackets_pastes: false,
            may_quit: false,
            returned: None,
            exit: None,
            pasted: Vec::new(),
            flags: options.clone(),
            workspace,
            options,
            post,
            keymap,
        };
        app.enter_workspace();
        notices.iter().for_each(|notice| app.notice(notice));
        app.take_up(resume.is_some());
        Ok(app)
    }

    pub fn run(&mut self, messages: &Receiver<Message>) -> io::Result<()> {
        while self.exit.is_none() {
            self.draw()?;
            let first = if self.is_animated() { messages.recv_timeout(TICK).ok() } else { messages.recv().ok() };
            for message in first.into_iter().chain(messages.try_iter()).take(MESSAGES_A_FRAME) {
                message(self);
            }
        }
        self.screen.print(std::mem::take(&mut self.agent_rows));
        self.screen.draw(Vec::new(), None)
    }

    /// Ends what still runs. Unsent text stays in the history, and unread words wait for `--resume`.
    pub fn close(mut self) -> Farewell {
        self.runner.set_interrupt(true);
        self.calls.stop_all(PATIENCE);
        if self.busy.is_some() || self.runner.inbox.has_notes() {
            let _ = self.release().recv_timeout(PATIENCE);
        }
        features::end_jobs(&self.runner.session);
        self.approvals.stop_watching();
        let on_board = if let Some(Overlay::Board(board)) = &self.overlay { board.unsent() } else { None };
        let unsent = on_board.into_iter().chain(self.calls.unread_by_shell()).chain(self.composer.unsent());
        for text in unsent.filter(|text| !text.trim().is_empty()) {
            let _ = input_history::remember(&self.workspace, text.trim_end());
        }
        let resumable = Some(self.runner.session.id().to_owned())
            .filter(|id| conversations::exists(&self.workspace, id).unwrap_or(false));
        Farewell { resumable, was_signalled: self.exit == Some(Exit::Signalled) }
    }

    fn signal(&mut self, signal: i32) {
        match signal {
            SIGUSR2 => panic!("asked to by SIGUSR2"),
            // Ctrl+C inside an editor reaches this process too.
            SIGINT if self.returned.is_some_and(|at| at.elapsed() < Duration::from_secs(1)) => {}
            _ => self.exit = Some(Exit::Signalled),
        }
    }

    /// Greets, and starts all that can follow after the first frame.
    fn enter_workspace(&mut self) {
        let (version, root) = (format!(" {}  ", env!("CARGO_PKG_VERSION")), self.workspace.root().to_string_lossy());
        self.screen.print_block(vec![row([("bailiwick", BOLD), (&version, DIM), (&root, DIM)])]);
        self.watch_approvals();
        self.composer.workspace = Some(Arc::clone(&self.workspace));
        let (workspace, session) = (Arc::clone(&self.workspace), Arc::clone(&self.runner.session));
        self.post.spawn(move |post| {
            let lines = input_history::lines(&workspace).unwrap_or_default();
            post.send(|app| app.composer.set_history(lines));
            let status = WorkspaceStatus::of(&session);
            post.send(|app| app.workspace_status = status);
            let broken = intents::all(&workspace).err().map(|refusal| refusal.to_string());
            let notices = workspace.notices().iter().cloned().chain(broken).chain(guard_warning());
            notices.for_each(|notice| post.notice(notice));
        });
    }

    fn show(&mut self, Shown { blocks, live, folded }: Shown) {
        for (rows, continues) in blocks {
            if continues { self.screen.print(rows) } else { self.screen.print_block(rows) }
        }
        self.agent_rows = live;
        self.folded.extend(folded);
        self.folded.drain(..self.folded.len().saturating_sub(FOLDED_PAGES));
    }

    fn notify(&self, message: &str) {
        if !self.has_focus {
            self.screen.notify(message);
        }
    }

    fn palette(&mut self) -> Option<&mut Palette> {
        if let Some(Overlay::Palette(palette)) = &mut self.overlay { Some(palette) } else { None }
    }

    fn notice(&mut self, words: &str) {
        self.tell(transcript::notice, advice::of_notice(&self.runner.session, Surface::Terminal, words));
    }

    fn fail(&mut self, words: &str) {
        self.tell(transcript::failure, advice::of_reason(&self.runner.session, Surface::Terminal, None, words));
    }

    fn tell(&mut self, rows: fn(&str, usize) -> Vec<Row>, Advised { text, steps }: Advised) {
        self.screen.print_block(rows(&text, render::size().0));
        self.offer(steps);
    }
}
