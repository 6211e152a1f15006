//! The Command Center on the screen: a dialog over the dimmed chat.

use bailiwick_engine::palette::{ObjectType, Row as Choice};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Widget};

use super::palette::{Entry, Palette, Stage, Verdict};
use super::put;
use crate::keymap::Keymap;
use crate::render::{ACCENT, ATTENTION, BAD, BOLD, CHOSEN, DIM, GOOD, PLAIN, Row, paragraph, row, span, wrap};
use crate::screen::{Cursor, Screen};

const COLUMNS: u16 = 92;
const ROWS: u16 = 26;

/// A stage's content. The middle scrolls between a fixed top and bottom.
#[derive(Default)]
struct Content {
    top: Vec<Row>,
    middle: Vec<Row>,
    bottom: Vec<Row>,
    /// A row of the middle that must be in view.
    focus: Option<usize>,
    hint: &'static str,
    cursor: Option<(Part, Cursor)>,
}

#[derive(Clone, Copy)]
enum Part {
    Top,
    Middle,
    Bottom,
}

impl Palette {
    pub fn paint(&mut self, buffer: &mut Buffer, screen: &Screen, keymap: &Keymap) -> Option<Position> {
        let area = buffer.area;
        let mut chat: Vec<_> =
            screen.backdrop().rev().take(area.height.into()).map(|line| row([(&line.to_string(), DIM)])).collect();
        chat.reverse();
        put(buffer, area, &chat);

        let largest = area.centered(Constraint::Max(COLUMNS), Constraint::Max(ROWS));
        let frame =
            Block::bordered().border_type(BorderType::Rounded).border_style(ACCENT).padding(Padding::horizontal(1));
        let content = self.content(frame.inner(largest).width.into(), keymap);
        // The top edge stays put while the list grows and shrinks.
        let needed = content.top.len() + content.middle.len().max(1) + content.bottom.len() + 2;
        self.dialog = Rect { height: needed.min(largest.height.into()) as u16, ..largest };
        let inside = frame.inner(self.dialog);
        Clear.render(Rect { x: 0, width: area.width, ..self.dialog }, buffer);
        let (heading, hint) = (span(&format!(" {} ", self.heading), BOLD), span(&format!(" {} ", content.hint), DIM));
        frame.title(heading).title_bottom(hint).render(self.dialog, buffer);

        let length = |rows: &[Row]| Constraint::Length(rows.len().min(ROWS.into()) as u16);
        let parts: [Rect; 3] =
            Layout::vertical([length(&content.top), Constraint::Fill(1), length(&content.bottom)]).areas(inside);
        let room = usize::from(parts[1].height).max(1);
        if let Some(focus) = content.focus {
            // The row above stays in view too, since it may be the group's heading.
            self.top = self.top.min(focus.saturating_sub(1)).max((focus + 1).saturating_sub(room));
        }
        self.top = self.top.min(content.middle.len().saturating_sub(room));
        put(buffer, parts[0], &content.top);
        put(buffer, parts[1], &content.middle[self.top..]);
        put(buffer, parts[2], &content.bottom);
        if self.top + room < content.middle.len() && parts[1].height > 0 {
            buffer.set_span(self.dialog.right() - 1, parts[1].bottom() - 1, &span("↓", ACCENT), 1);
        }
        self.clickable = if content.bottom.is_empty() { (parts[1], self.top) } else { (parts[2], 0) };

        let (part, (column, line)) = content.cursor?;
        let line = if let Part::Middle = part { line.checked_sub(self.top)? } else { line };
        Some(Position::new(inside.x + column as u16, parts[part as usize].y + line as u16))
    }

    fn content(&self, width: usize, keymap: &Keymap) -> Content {
        let rule = || row([(&"─".repeat(width), DIM)]);
        let remark = || paragraph("".into(), self.remark.as_deref().unwrap_or_default(), ATTENTION, width);
        match &self.stage {
            Stage::Browsing => {
                let (mut query, (column, _)) = self.query.layout(&span("› ", ACCENT), width, 1);
                query[0].extend(self.query.is_empty().then(|| span(self.placeholder(), DIM)));
                let entries = self.entries.iter().enumerate().map(|(index, entry)| match entry {
                    Entry::Heading(title) => row([(title, BOLD)]),
                    Entry::Note(note) => row([(note, DIM)]),
                    Entry::Choice(choice) => choice_row(choice, index == self.chosen, keymap),
                });
                Content {
                    cursor: Some((Part::Top, (column, remark().len()))),
                    top: [remark(), query, vec![rule()]].concat(),
                    middle: entries.collect(),
                    focus: Some(self.chosen),
                    hint: "↑↓ choose · Enter run · Esc close",
                    ..Content::default()
                }
            }
            Stage::Filling(form) => {
                let (middle, cursor) = form.layout(width);
                let top = [remark(), vec![row([(form.invocation.command.title, BOLD)]), rule()]].concat();
                let hint = "Tab next field · Enter run · Esc back";
                Content {
                    top,
                    middle,
                    hint,
                    focus: Some(cursor.1),
                    cursor: Some((Part::Middle, cursor)),
                    bottom: Vec::new(),
                }
            }
            Stage::Running => {
                Content { top: vec![row([("Running…", DIM)])], hint: "Esc cancel", ..Content::default() }
            }
            Stage::Permission(prompt) => {
                let (bottom, cursor) = prompt.layout(width);
                Content {
                    top: [vec![row([("Permission needed", ATTENTION.patch(BOLD))])], prompt.title(width), vec![rule()]]
                        .concat(),
                    middle: wrap::wrap_all(&prompt.evidence(), width),
                    bottom,
                    hint: "PgUp PgDn scroll · Esc cancel",
                    cursor: cursor.map(|cursor| (Part::Bottom, cursor)),
                    ..Content::default()
                }
            }
            Stage::Ended { verdict, report, steps } => {
                let (verdict, style, hint) = match verdict {
                    Verdict::Done => ("✓ Done", GOOD, "↑↓ scroll · Enter close"),
                    Verdict::Declined => ("Not done", PLAIN, "Enter back · Esc close"),
                    Verdict::Failed => ("✗ Failed", BAD, "Enter back · Esc close"),
                };
                let top = vec![row([(verdict, style.patch(BOLD))]), rule()];
                let keys =
                    (1..=9).zip(steps).map(|(key, step)| row([(&format!("{key} "), ACCENT), (&step.label, PLAIN)]));
                Content {
                    top,
                    middle: wrap::wrap_all(report, width),
                    bottom: keys.collect(),
                    hint,
                    ..Content::default()
                }
            }
        }
    }
}

fn choice_row(choice: &Choice, is_chosen: bool, keymap: &Keymap) -> Row {
    let is_command = matches!(choice.object_type, ObjectType::Command | ObjectType::App);
    let keys = if is_command { keymap.keys(choice.payload.command).join(", ") } else { String::new() };
    let (mark, style) = if is_chosen { ("› ", CHOSEN) } else { ("  ", PLAIN) };
    let asks = if choice.requires_approval { "asks first" } else { "" };
    row([
        (mark, ACCENT),
        (&choice.title, style),
        ("  ", PLAIN),
        (&choice.subtitle, DIM),
        (if choice.failed == Some(true) { " ✗ failed" } else { "" }, BAD),
        ("  ", PLAIN),
        (&keys, ACCENT),
        (asks, DIM),
    ])
}
