//! Pages to scroll through: folded output, the shortcut sheet, and an intent's changes file by file.

use bailiwick_engine::commands::{COMMIT, UNDO};
use bailiwick_engine::palette::Invocation;
use bailiwick_engine::{FilePatch, IntentId};
use crossterm::event::{Event, KeyCode, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout};
use serde_json::json;

use super::{Action, put};
use crate::keymap::{is_ctrl, typed};
use crate::render::{ACCENT, BOLD, CHOSEN, DIM, PLAIN, Row, highlight, row, wrap};

/// From this width on, the pages are listed beside the one that is open.
const LIST_FROM_COLUMNS: u16 = 100;
const LIST_COLUMNS: u16 = 30;
const DOUBT: &str = "unconfirmed: someone else may have written here while a command ran.\n";

#[derive(Clone)]
pub struct Page {
    title: String,
    rows: Vec<Row>,
}

impl Page {
    pub fn new(title: &str, rows: Vec<Row>) -> Self {
        Self { title: title.to_owned(), rows }
    }

    /// The page of one changed file.
    pub fn of_patch(FilePatch { path, header, body, unconfirmed, .. }: FilePatch) -> Self {
        let (mark, doubt) = if unconfirmed { ("? ", DOUBT) } else { ("", "") };
        Self::new(&format!("{mark}{path}"), highlight::diff(&format!("{doubt}{header}{body}"), &path))
    }
}

pub struct Pager {
    pages: Vec<Page>,
    page: usize,
    top: usize,
    /// The intent under review, which can be committed or undone from here.
    intent: Option<IntentId>,
    /// The open page's number, and its rows at the width they were wrapped to.
    wrapped: Option<(usize, u16, Vec<Row>)>,
    height: usize,
}

impl Pager {
    pub fn new(pages: Vec<Page>, page: usize) -> Self {
        Self { pages, page, top: 0, intent: None, wrapped: None, height: 1 }
    }

    pub fn review(intent: IntentId, pages: Vec<Page>) -> Self {
        Self { intent: Some(intent), ..Self::new(pages, 0) }
    }

    pub fn input(&mut self, event: &Event) -> Action {
        let code = match event {
            Event::Key(key) if is_ctrl(*key, 'c') => KeyCode::Esc,
            Event::Key(key) if key.code.as_char().is_none() || typed(*key).is_some() => key.code,
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => return self.scroll(3),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => return self.scroll(-3),
            _ => return Action::Nothing,
        };
        match (code, &self.intent) {
            (KeyCode::Esc | KeyCode::Char('q' | '?'), _) => Action::Close,
            (KeyCode::Char('c'), Some(intent)) => {
                Action::Start(Invocation { command: &COMMIT, args: json!({"intent": intent}), asks: &["message"] })
            }
            (KeyCode::Char('u'), Some(intent)) => Action::Call(Invocation::new(&UNDO, json!({"intent": intent}))),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.scroll(1),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.scroll(-1),
            (KeyCode::PageDown | KeyCode::Char(' '), _) => self.scroll(self.height as isize),
            (KeyCode::PageUp | KeyCode::Char('b'), _) => self.scroll(-(self.height as isize)),
            (KeyCode::Home | KeyCode::Char('g'), _) => self.scroll(isize::MIN),
            (KeyCode::End | KeyCode::Char('G'), _) => self.scroll(isize::MAX),
            (KeyCode::Right | KeyCode::Tab | KeyCode::Char('n'), _) => self.turn(1),
            (KeyCode::Left | KeyCode::BackTab | KeyCode::Char('p'), _) => self.turn(-1),
            _ => Action::Nothing,
        }
    }

    pub fn paint(&mut self, buffer: &mut Buffer) {
        let (count, area) = (self.pages.len(), buffer.area);
        let Some(page) = self.pages.get(self.page) else { return };
        let [head, middle, foot] =
            Layout::vertical([Constraint::Length(2), Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        let listed = if count > 1 && area.width >= LIST_FROM_COLUMNS { LIST_COLUMNS } else { 0 };
        let [mut list, body] = Layout::horizontal([Constraint::Length(listed), Constraint::Fill(1)]).areas(middle);

        let rows = match &mut self.wrapped {
            Some((number, width, rows)) if (*number, *width) == (self.page, body.width) => rows,
            stale => &mut stale.insert((self.page, body.width, wrap::wrap_all(&page.rows, body.width.into()))).2,
        };
        self.height = usize::from(body.height).max(1);
        self.top = self.top.min(rows.len().saturating_sub(self.height));
        put(buffer, body, &rows[self.top..]);

        let subject = self.intent.as_ref().map(|intent| format!("Review {intent}: ")).unwrap_or_default();
        let place = if count > 1 { format!("  {} of {count}", self.page + 1) } else { String::new() };
        let more = if self.top + self.height < rows.len() { "  ↓ more" } else { "" };
        let rule = row([(&"─".repeat(area.width.into()), DIM)]);
        put(buffer, head, &[row([(&subject, ACCENT), (&page.title, BOLD), (&place, DIM), (more, DIM)]), rule]);

        list.width = list.width.saturating_sub(2);
        let titles = self.pages.iter().enumerate().skip((self.page + 1).saturating_sub(self.height)).take(self.height);
        let titles: Vec<_> =
            titles.map(|(index, page)| row([(&page.title, if index == self.page { CHOSEN } else { PLAIN })])).collect();
        put(buffer, list, &titles);

        let acts = if self.intent.is_some() { "c commit · u undo · " } else { "" };
        let turns = if count > 1 { "←→ turn · " } else { "" };
        put(buffer, foot, &[row([(acts, BOLD), (&format!("{turns}↑↓ scroll · Esc close"), DIM)])]);
    }

    fn scroll(&mut self, rows: isize) -> Action {
        self.top = self.top.saturating_add_signed(rows);
        Action::Nothing
    }

    fn turn(&mut self, pages: isize) -> Action {
        (self.page, self.top) = (self.page.saturating_add_signed(pages).min(self.pages.len().saturating_sub(1)), 0);
        Action::Nothing
    }
}
