//! Putting rows on the terminal. Settled rows are printed once, into the terminal's own scrollback; a few live rows
//! below them are redrawn in place; overlays use the alternate screen.
//!
//! All movement is relative. ratatui's inline viewport would fix the height and ask the terminal where the cursor is.

use std::collections::VecDeque;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::atomic::Ordering;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::render::{self, Row, wrap};
use crate::terminal::{ENTER_OVERLAY, IS_IN_OVERLAY, LEAVE_OVERLAY};

const BACKDROP_ROWS: usize = 100;
/// Rows wait while an overlay is up. Past this many, it steps aside for a moment.
const MAX_HELD_ROWS: usize = 5000;
/// Synchronised output on, cursor hidden.
const BEGIN_FRAME: &str = "\x1b[?2026h\x1b[?25l";
const END_FRAME: &str = "\x1b[?2026l";
const SHOW_CURSOR: &str = "\x1b[?25h";
/// Erases from this row down. From the very first cell, tmux would copy the screen into its history.
const ERASE_DOWN: &str = "\r\x1b[2K\x1b[C\x1b[J\r";

/// A column and a row among the live rows.
pub type Cursor = (usize, usize);

#[derive(Default)]
pub struct Screen {
    has_colour: bool,
    reflows: bool,
    size: (usize, usize),
    unprinted: Vec<Row>,
    /// The newest settled rows, shown behind an overlay.
    recent: VecDeque<Row>,
    /// What the live rows, or an overlay's rows, hold now: escape codes and width.
    drawn: Vec<(String, usize)>,
    cursor: Cursor,
    overlay_cursor: Option<Position>,
}

impl Screen {
    pub fn new() -> Self {
        let has = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let term = std::env::var("TERM").unwrap_or_default();
        let signs = ["TMUX", "STY", "TERM_PROGRAM", "VTE_VERSION", "KONSOLE_VERSION", "WT_SESSION"];
        let names = ["tmux", "kitty", "alacritty", "foot", "ghostty", "wezterm"];
        let reflows = signs.into_iter().any(has) || names.iter().any(|name| term.contains(name));
        Self { has_colour: !has("NO_COLOR"), reflows, size: render::size(), ..Self::default() }
    }

    /// Queues rows for the scrollback.
    pub fn print(&mut self, rows: impl IntoIterator<Item = Row>) {
        for row in rows {
            if self.recent.len() == BACKDROP_ROWS {
                self.recent.pop_front();
            }
            self.recent.push_back(row.clone());
            self.unprinted.push(row);
        }
    }

    /// Queues `rows` with one blank row before them.
    pub fn print_block(&mut self, rows: Vec<Row>) {
        let needs_gap = self.recent.back().is_some_and(|last| last.width() > 0);
        self.print(needs_gap.then(Row::default).into_iter().chain(rows));
    }

    pub fn backdrop(&self) -> impl DoubleEndedIterator<Item = &Row> {
        self.recent.iter()
    }

    /// Prints what is queued, and draws `live` below it.
    pub fn draw(&mut self, mut live: Vec<Row>, cursor: Option<Cursor>) -> io::Result<()> {
        let mut frame = String::from(BEGIN_FRAME);
        let was_resized = self.go_to_top(&mut frame);
        let (width, height) = self.size;
        let hidden = live.len().saturating_sub(height.saturating_sub(1).max(1));
        let clipped = live.drain(hidden..).map(|row| wrap::clip(row, width));
        let rows: Vec<_> = clipped.map(|row| (self.codes(&row.spans), row.width())).collect();
        if was_resized || !self.unprinted.is_empty() || rows.len() != self.drawn.len() {
            frame += ERASE_DOWN;
            self.drawn.clear();
            std::mem::take(&mut self.unprinted).iter().for_each(|row| frame += &(self.codes(&row.spans) + "\r\n"));
        }
        // Without wrapping, a row stays one row even if the terminal has just become narrower.
        frame += "\x1b[?7l";
        for (index, row) in rows.iter().enumerate() {
            frame += if index > 0 { "\r\n" } else { "" };
            if self.drawn.get(index) != Some(row) {
                let _ = write!(frame, "\x1b[2K{}", row.0);
            }
        }
        let shown = cursor.and_then(|(column, row)| Some((column.min(width - 1), row.checked_sub(hidden)?)));
        self.cursor = shown.unwrap_or((0, 0));
        frame += "\x1b[?7h\r";
        step(&mut frame, rows.len().saturating_sub(self.cursor.1 + 1), 'A');
        step(&mut frame, self.cursor.0, 'C');
        self.drawn = rows;
        flush(frame + if shown.is_some() { SHOW_CURSOR } else { "" })
    }

    /// Draws a whole screen over the chat. `paint` gives the cursor's place, if it is to be seen.
    pub fn draw_overlay(&mut self, paint: impl FnOnce(&mut Buffer, &Self) -> Option<Position>) -> io::Result<()> {
        let mut frame = String::from(BEGIN_FRAME);
        if !IS_IN_OVERLAY.load(Ordering::Relaxed) || self.unprinted.len() > MAX_HELD_ROWS {
            self.draw(Vec::new(), None)?;
            frame += ENTER_OVERLAY;
            IS_IN_OVERLAY.store(true, Ordering::Relaxed);
        }
        if std::mem::replace(&mut self.size, render::size()) != self.size {
            self.drawn.clear();
        }
        let mut buffer = Buffer::empty(Rect::new(0, 0, self.size.0 as u16, self.size.1 as u16));
        let cursor = paint(&mut buffer, self);
        let rows: Vec<_> = buffer.content.chunks(self.size.0).map(|cells| (self.codes(&spans_of(cells)), 0)).collect();
        if std::mem::replace(&mut self.overlay_cursor, cursor) == cursor && rows == self.drawn {
            return Ok(());
        }
        frame += "\x1b[?7l";
        for (index, row) in rows.iter().enumerate().filter(|(index, row)| self.drawn.get(*index) != Some(row)) {
            let _ = write!(frame, "\x1b[{};1H\x1b[2K{}", index + 1, row.0);
        }
        frame += "\x1b[?7h";
        frame.extend(cursor.map(|at| format!("\x1b[{};{}H{SHOW_CURSOR}", at.y + 1, at.x + 1)));
        self.drawn = rows;
        flush(frame)
    }

    /// Gets the person's attention, in terminals that know how with a desktop notice too.
    pub fn notify(&self, message: &str) {
        let program = std::env::var("TERM_PROGRAM").unwrap_or_default();
        let knows_notices = ["iTerm.app", "WezTerm", "ghostty"].contains(&program.as_str());
        // If the terminal is gone, the next frame says so.
        let _ = flush(if knows_notices { format!("\x1b]9;{message}\x07") } else { "\x07".to_owned() });
    }

    /// Moves to the first live row, and tells whether the terminal has changed size.
    fn go_to_top(&mut self, frame: &mut String) -> bool {
        if IS_IN_OVERLAY.swap(false, Ordering::Relaxed) {
            *frame += LEAVE_OVERLAY;
            self.drawn.clear();
        }
        let was_resized = std::mem::replace(&mut self.size, render::size()) != self.size;
        let (width, (column, row)) = (self.size.0, self.cursor);
        // Where it is unknown whether long rows were folded, a leftover fragment is better than erased history.
        let folds = self.drawn.iter().take(row).map(|(_, cells)| cells.saturating_sub(1) / width).sum::<usize>()
            + column / width;
        step(frame, row + if was_resized && self.reflows { folds } else { 0 }, 'A');
        *frame += "\r";
        was_resized
    }

    fn codes(&self, spans: &[Span]) -> String {
        let (mut codes, mut current) = (String::new(), Style::new());
        for span in spans.iter().filter(|span| !span.content.is_empty()) {
            let style = if self.has_colour { span.style } else { Style { fg: None, bg: None, ..span.style } };
            if std::mem::replace(&mut current, style) != style {
                codes += &select(style);
            }
            // Rows are cleaned when they are made. This holds even if some code forgot to.
            codes.extend(span.content.chars().filter(|char| !char.is_control()));
        }
        if current == Style::new() { codes } else { codes + "\x1b[0m" }
    }
}

/// One row of a buffer, without its blank end and the cells that wide characters cover.
fn spans_of(cells: &[ratatui::buffer::Cell]) -> Vec<Span<'_>> {
    let end =
        cells.iter().rposition(|cell| cell.symbol() != " " || !cell.modifier.is_empty()).map_or(0, |last| last + 1);
    let mut covered = 0;
    let uncovered = cells[..end].iter().filter(|cell| {
        let is_covered = covered > 0;
        covered = if is_covered { covered - 1 } else { cell.symbol().width().saturating_sub(1) };
        !is_covered
    });
    uncovered.map(|cell| Span::styled(cell.symbol(), cell.style())).collect()
}

/// The escape code that sets exactly `style`.
fn select(style: Style) -> String {
    let modifiers = [
        (Modifier::BOLD, 1),
        (Modifier::DIM, 2),
        (Modifier::ITALIC, 3),
        (Modifier::UNDERLINED, 4),
        (Modifier::REVERSED, 7),
        (Modifier::CROSSED_OUT, 9),
    ];
    let set = modifiers.iter().filter(|(modifier, _)| style.add_modifier.contains(*modifier));
    let mut code = set.fold(String::from("\x1b[0"), |code, (_, number)| format!("{code};{number}"));
    for (colour, base) in [(style.fg, 30), (style.bg, 40)] {
        let _ = match colour {
            Some(Color::Red) => write!(code, ";{}", base + 1),
            Some(Color::Green) => write!(code, ";{}", base + 2),
            Some(Color::Magenta) => write!(code, ";{}", base + 5),
            Some(Color::Cyan) => write!(code, ";{}", base + 6),
            Some(Color::Indexed(index @ 0..8)) => write!(code, ";{}", base + index),
            Some(Color::Indexed(index)) => write!(code, ";{};5;{index}", base + 8),
            Some(Color::Rgb(red, green, blue)) => write!(code, ";{};2;{red};{green};{blue}", base + 8),
            _ => Ok(()),
        };
    }
    code + "m"
}

fn step(frame: &mut String, cells: usize, direction: char) {
    frame.extend((cells > 0).then(|| format!("\x1b[{cells}{direction}")));
}

fn flush(frame: String) -> io::Result<()> {
    let mut terminal = io::stdout().lock();
    terminal.write_all((frame + END_FRAME).as_bytes()).and_then(|()| terminal.flush())
}
