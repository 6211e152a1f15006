//! The board of agents with no chat behind it.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bailiwick_agent::attended;
use bailiwick_engine::workspace::input_history;
use bailiwick_engine::{Session, Workspace};
use crossterm::event::{self, Event, KeyEventKind};

use crate::overlay::Action;
use crate::overlay::board::{Board, REFRESH};
use crate::screen::Screen;
use crate::terminal;

/// How soon the end of the fleet is noticed.
const POLL: Duration = Duration::from_millis(25);

/// Shows the board over a fleet of this process until `has_ended`. Ctrl+C raises `interrupt`, and a second one leaves.
pub fn follow_fleet(
    workspace: &Arc<Workspace>,
    interrupt: &AtomicBool,
    warning: &str,
    has_ended: &dyn Fn() -> bool,
) -> anyhow::Result<()> {
    show(workspace, "Ctrl+C stops all", warning, &|action| match action {
        Action::Cancel => interrupt.swap(true, Ordering::Relaxed),
        _ => has_ended(),
    })
}

/// Shows the board until the person closes it, or `interrupt` is raised.
pub fn watch_agents(workspace: &Arc<Workspace>, interrupt: &AtomicBool) -> anyhow::Result<()> {
    show(workspace, "q close", "", &|action| {
        matches!(action, Action::Close | Action::Cancel) || interrupt.load(Ordering::Relaxed)
    })
}

fn show(
    workspace: &Arc<Workspace>,
    way_out: &'static str,
    warning: &str,
    is_over: &dyn Fn(Action) -> bool,
) -> anyhow::Result<()> {
    let mut board = Board::new(Session::open(workspace, None, attended(|_| {}))?, way_out);
    board.warn(warning);
    terminal::guard_against_panics();
    let shown = terminal::take().and_then(|()| keep_drawing(&mut board, is_over));
    terminal::give_back();
    // A fleet may end in the middle of a sentence.
    if let Some(words) = board.unsent() {
        input_history::remember(workspace, &words)?;
        let _ = writeln!(io::stderr(), "Not sent: {words}");
    }
    Ok(shown?)
}

fn keep_drawing(board: &mut Board, is_over: &dyn Fn(Action) -> bool) -> io::Result<()> {
    let (mut screen, mut drawn) = (Screen::new(), None::<Instant>);
    loop {
        if drawn.is_none_or(|at| at.elapsed() >= REFRESH) {
            screen.draw_overlay(|buffer, _| board.paint(buffer))?;
            drawn = Some(Instant::now());
        }
        let action = match event::poll(POLL)?.then(event::read).transpose()? {
            Some(Event::Key(key)) if key.kind == KeyEventKind::Release => Action::Nothing,
            Some(event) => {
                drawn = None;
                board.input(&event)
            }
            None => Action::Nothing,
        };
        if is_over(action) {
            return Ok(());
        }
    }
}
