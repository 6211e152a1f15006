//! A chat's `!` command: its output so far, and the way to its keyboard.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bailiwick_engine::run::terminal;
use bailiwick_engine::{CommandResult, Session, Typing, locked};
use bailiwick_text as text;
use schemars::JsonSchema;
use serde::Serialize;

const SHOWN_BYTES: usize = 256 << 10;
/// A command that outlives this many presses of Ctrl+C in a row is killed.
const POLITE_STOPS: u32 = 2;
const SIZE: Typing = Typing::Size { columns: 110, rows: 40 };
/// Output is announced for every piece up to this rate, and beyond it the page finds the rest by itself.
const ANNOUNCING_GAP: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Shell(Mutex<Option<Run>>);

#[derive(Default)]
struct Run {
    command: String,
    output: Vec<u8>,
    /// Until the command has ended.
    session: Option<Arc<Session>>,
    ending: Option<String>,
    joins_history: bool,
    stops: u32,
    announced: Option<Instant>,
}

#[derive(Serialize, JsonSchema)]
pub struct ShellView {
    command: String,
    /// The last 256 KiB, without control sequences
    output: String,
    /// Null while it runs
    ending: Option<String>,
    /// It wants its input unseen, as for a password
    masked: bool,
}

impl Shell {
    pub fn is_running(&self) -> bool {
        locked(&self.0).as_ref().is_some_and(|run| run.session.is_some())
    }

    pub fn begin(&self, command: &str, session: &Arc<Session>) {
        terminal::send(session, SIZE);
        *locked(&self.0) =
            Some(Run { command: command.to_owned(), session: Some(Arc::clone(session)), ..Run::default() });
    }

    /// Tells whether the page should hear of it now.
    pub fn push(&self, bytes: &[u8]) -> bool {
        let mut run = locked(&self.0);
        let Some(run) = run.as_mut() else { return false };
        run.output.extend(bytes);
        if run.output.len() > 2 * SHOWN_BYTES {
            run.output.drain(..run.output.len() - SHOWN_BYTES);
        }
        let is_due = run.announced.is_none_or(|at| at.elapsed() > ANNOUNCING_GAP);
        run.announced = if is_due { Some(Instant::now()) } else { run.announced };
        is_due
    }

    pub fn end(&self, result: &CommandResult, joins_history: bool) {
        if let Some(run) = locked(&self.0).as_mut() {
            run.joins_history = joins_history;
            (run.session, run.ending) =
                (None, Some(result.datum("ending").as_str().unwrap_or(result.text()).to_owned()));
        }
    }

    /// Takes an ended command off the screen.
    pub fn clear(&self) {
        locked(&self.0).take_if(|run| run.session.is_none());
    }

    /// False if no command runs.
    pub fn type_in(&self, keys: &str) -> bool {
        let mut run = locked(&self.0);
        let Some(Run { session: Some(session), stops, .. }) = run.as_mut() else { return false };
        *stops = if keys == "\x03" { *stops + 1 } else { 0 };
        session.interrupt().fetch_or(*stops > POLITE_STOPS, Ordering::Relaxed);
        terminal::send(session, Typing::Keys(keys.into()));
        true
    }

    /// Nothing once the conversation holds its report, which `is_unstored` denies.
    pub fn view(&self, is_unstored: bool) -> Option<ShellView> {
        let run = locked(&self.0);
        let run = run.as_ref().filter(|run| run.session.is_some() || is_unstored || !run.joins_history)?;
        let output = String::from_utf8_lossy(&run.output[run.output.len().saturating_sub(SHOWN_BYTES)..]);
        // A progress bar redraws its line, and its last state is the one to show.
        let last_state =
            |line: &str| text::printable(line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default());
        let output = output.split('\n').map(last_state).collect::<Vec<_>>().join("\n");
        let masked = run.session.as_ref().is_some_and(|session| terminal::wants_password(session));
        Some(ShellView { command: run.command.clone(), output, ending: run.ending.clone(), masked })
    }
}
