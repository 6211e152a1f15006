//! The live rows below the scrollback: what is under way, the input, and the status line.

use std::io;

use bailiwick_engine::commands::{HELP, INTERRUPT, PALETTE};
use bailiwick_text as text;

use super::App;
use crate::overlay::Overlay;
use crate::render::{self, ACCENT, ATTENTION, DIM, Row, row, wrap};
use crate::screen::Cursor;
use crate::status;

const SPINNER: [&str; 8] = ["⠋", "⠙", "⠹", "⠼", "⠴", "⠦", "⠧", "⠏"];
const QUEUED_ROWS: usize = 3;

impl App {
    pub(super) fn is_animated(&self) -> bool {
        match self.overlay {
            None => self.busy.is_some() && !self.agent_is_waiting(),
            Some(ref overlay) => matches!(overlay, Overlay::Board(_)),
        }
    }

    pub(super) fn draw(&mut self) -> io::Result<()> {
        let keymap = &self.keymap;
        match &mut self.overlay {
            Some(Overlay::Board(board)) => self.screen.draw_overlay(|buffer, _| board.paint(buffer)),
            Some(Overlay::Palette(palette)) => {
                self.screen.draw_overlay(|buffer, screen| palette.paint(buffer, screen, keymap))
            }
            Some(Overlay::Review(review)) => self.screen.draw_overlay(|buffer, _| {
                review.paint(buffer);
                None
            }),
            Some(Overlay::Pager(pager)) => self.screen.draw_overlay(|buffer, _| {
                pager.paint(buffer);
                None
            }),
            None => {
                let (rows, cursor) = self.live_rows(render::size().0);
                self.screen.draw(rows, cursor)
            }
        }
    }

    fn live_rows(&self, width: usize) -> (Vec<Row>, Option<Cursor>) {
        let mut rows = wrap::wrap_all(&self.agent_rows, width);
        let mut cursor = None;
        let mut add = |rows: &mut Vec<Row>, part: Vec<Row>, own: Option<Cursor>| {
            cursor = own.map(|(column, line)| (column, rows.len() + line));
            rows.extend(part);
        };
        if let Some(open_line) = self.calls.shell_line() {
            let line = wrap::wrap(open_line, width.saturating_sub(1), 0);
            let end = (line.last().map_or(0, Row::width), line.len() - 1);
            add(&mut rows, line, Some(end));
            rows.push(row([("  Keys go to your command · Ctrl+C stops it", DIM)]));
            rows.extend(self.activity());
        } else if let Some(prompt) = self.approvals.prompt() {
            rows.push(Row::default());
            rows.extend(prompt.title(width));
            let (choices, own) = prompt.layout(width);
            add(&mut rows, choices, own);
        } else {
            rows.push(Row::default());
            rows.extend(self.activity());
            let placeholder = if self.busy.is_some() { "Type to steer the next step" } else { "Ask for anything" };
            let (draft, own, menu) = self.composer.layout(width, placeholder);
            add(&mut rows, draft, Some(own));
            if !menu.is_empty() {
                rows.extend(menu);
                return (rows, cursor);
            }
        }
        rows.push(Row::default());
        rows.extend(status::rows(&self.workspace_status, &self.agent_status, width));
        rows.push(self.hint());
        (rows, cursor)
    }

    /// The agent's progress, words that wait for its next step, and approvals that wait for the person.
    fn activity(&self) -> Vec<Row> {
        let working = self.busy.filter(|_| !self.agent_is_waiting()).map(|since| {
            let elapsed = since.elapsed();
            let frame = SPINNER[(elapsed.as_millis() / super::TICK.as_millis()) as usize % SPINNER.len()];
            row([
                (frame, ACCENT),
                (&format!(" Working {} s · {} interrupts", elapsed.as_secs(), self.keymap.hint(&INTERRUPT)), DIM),
            ])
        });
        let running = self.calls.running().map(|title| row([(&format!("  {title}… Ctrl+C stops it"), DIM)]));
        let queued = self
            .queued
            .iter()
            .take(QUEUED_ROWS)
            .map(|words| row([("  ↳ ", ACCENT), (&text::one_line(words, 300), DIM)]));
        let waiting = self.approvals.waiting().first().map(|approval| {
            let whose = if self.is_own(approval) { "Waiting for you" } else { "Another session asks" };
            row([(&format!("? {whose} (Tab): "), ATTENTION), (&text::spelt_out(&approval.question.title), ATTENTION)])
        });
        working.into_iter().chain(running).chain(queued).chain(waiting).collect()
    }

    fn hint(&self) -> Row {
        if self.may_quit {
            return row([("  Ctrl+C again quits", ATTENTION)]);
        }
        let (palette, help) = (self.keymap.hint(&PALETTE), self.keymap.hint(&HELP));
        row([(&format!("  {palette} commands · {help} shortcuts · ! shell"), DIM)])
    }
}
