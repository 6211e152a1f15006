//! Pages to scroll through: folded output, the shortcut sheet, and an intent's changes file by file.

use std::ops::RangeInclusive;
use std::slice::from_ref;

use crossterm::event::{Event, KeyCode, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Modifier;

use super::{Action, put};
use crate::keymap::{is_ctrl, typed};
use crate::render::{ACCENT, BOLD, CHOSEN, DIM, PLAIN, Row, row, span, wrap};

/// From this width on, the pages are listed beside the one that is open.
const LIST_FROM_COLUMNS: u16 = 100;
const LIST_COLUMNS: u16 = 30;
const CURSOR_COLUMNS: u16 = 4;

#[derive(Clone)]
pub struct Page {
    title: String,
    rows: Vec<Row>,
}

impl Page {
    pub fn new(title: &str, rows: Vec<Row>) -> Self {
        Self { title: title.to_owned(), rows }
    }
}

/// A page's number, a width, and its rows wrapped to that, each with the number that it had before.
type Wrapped = (usize, u16, Vec<(usize, Row)>);

pub struct Pager {
    pages: Vec<Page>,
    page: usize,
    top: usize,
    /// The chosen row of the page, where rows can be chosen, and the other end of a range of them.
    cursor: Option<usize>,
    anchor: Option<usize>,
    wrapped: Option<Wrapped>,
    height: usize,
}

impl Pager {
    pub fn new(pages: Vec<Page>, page: usize) -> Self {
        Self { pages, page, top: 0, cursor: None, anchor: None, wrapped: None, height: 1 }
    }

    pub fn with_cursor(pages: Vec<Page>) -> Self {
        Self { cursor: Some(0), ..Self::new(pages, 0) }
    }

    pub fn go_to_place_of(&mut self, other: &Self) {
        self.turn(other.page as isize);
        self.scroll(other.cursor.unwrap_or(0) as isize);
        self.top = other.top;
    }

    /// The open page, and its chosen rows.
    pub fn chosen(&self) -> (usize, RangeInclusive<usize>) {
        let cursor = self.cursor.unwrap_or(0);
        (self.page, self.anchor.map_or(cursor..=cursor, |anchor| anchor.min(cursor)..=anchor.max(cursor)))
    }

    pub fn input(&mut self, event: &Event) -> Action {
        let code = match event {
            Event::Key(key) if is_ctrl(*key, 'c') => KeyCode::Esc,
            Event::Key(key) if key.code.as_char().is_none() || typed(*key).is_some() => key.code,
            Event::Mouse(MouseEvent {
                kind: kind @ (MouseEventKind::ScrollDown | MouseEventKind::ScrollUp), ..
            }) => {
                self.scroll(if *kind == MouseEventKind::ScrollDown { 3 } else { -3 });
                return Action::Nothing;
            }
            _ => return Action::Nothing,
        };
        match code {
            KeyCode::Esc | KeyCode::Char('v') if self.anchor.take().is_some() => {}
            KeyCode::Esc | KeyCode::Char('q' | '?') => return Action::Close,
            KeyCode::Char('v') => self.anchor = self.cursor,
            KeyCode::Down | KeyCode::Char('j') => self.scroll(1),
            KeyCode::Up | KeyCode::Char('k') => self.scroll(-1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll(self.height as isize),
            KeyCode::PageUp | KeyCode::Char('b') => self.scroll(-(self.height as isize)),
            KeyCode::Home | KeyCode::Char('g') => self.scroll(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.scroll(isize::MAX),
            KeyCode::Right | KeyCode::Tab | KeyCode::Char('n') => self.turn(1),
            KeyCode::Left | KeyCode::BackTab | KeyCode::Char('p') => self.turn(-1),
            _ => {}
        }
        Action::Nothing
    }

    /// With `subject` before the title, `facts` below it, and lines of further `keys` at the foot.
    pub fn paint(&mut self, buffer: &mut Buffer, subject: &str, facts: Vec<Row>, keys: &[&str]) {
        let (count, area, (_, chosen)) = (self.pages.len(), buffer.area, self.chosen());
        let Some(page) = self.pages.get(self.page) else { return };
        let [above, below] = [facts.len() + 2, keys.len()].map(|rows| Constraint::Length(rows as u16));
        let [head, middle, foot] = Layout::vertical([above, Constraint::Fill(1), below]).areas(area);
        let listed = if count > 1 && area.width >= LIST_FROM_COLUMNS { LIST_COLUMNS } else { 0 };
        let [mut list, body] = Layout::horizontal([Constraint::Length(listed), Constraint::Fill(1)]).areas(middle);

        let wrap =
            |(number, row)| wrap::wrap_all(from_ref(row), body.width.into()).into_iter().map(move |row| (number, row));
        let rows = match &mut self.wrapped {
            Some((number, width, rows)) if (*number, *width) == (self.page, body.width) => rows,
            stale => {
                &mut stale.insert((self.page, body.width, page.rows.iter().enumerate().flat_map(wrap).collect())).2
            }
        };
        self.height = usize::from(body.height).max(1);
        if let Some(cursor) = self.cursor {
            let [first, end] = [cursor, cursor + 1].map(|row| rows.partition_point(|(number, _)| *number < row));
            self.top = self.top.max(end.saturating_sub(self.height)).min(first);
        }
        self.top = self.top.min(rows.len().saturating_sub(self.height));
        put(buffer, body, rows[self.top..].iter().map(|(_, row)| row));
        for (line, (number, _)) in body.rows().zip(&rows[self.top..]) {
            if self.cursor.is_some() && chosen.contains(number) {
                let margin = Rect { width: line.width.min(CURSOR_COLUMNS), ..line };
                buffer.set_style(margin, CHOSEN.remove_modifier(Modifier::DIM));
            }
        }

        let place = if count > 1 { format!("  {} of {count}", self.page + 1) } else { String::new() };
        let more = if self.top + self.height < rows.len() { "  ↓ more" } else { "" };
        let title = row([(subject, ACCENT), (&page.title, BOLD), (&place, DIM), (more, DIM)]);
        put(buffer, head, [&title].into_iter().chain(&facts).chain([&row([(&"─".repeat(area.width.into()), DIM)])]));

        list.width = list.width.saturating_sub(2);
        let titles = self.pages.iter().enumerate().skip((self.page + 1).saturating_sub(self.height)).take(self.height);
        let titles: Vec<_> =
            titles.map(|(index, page)| row([(&page.title, if index == self.page { CHOSEN } else { PLAIN })])).collect();
        put(buffer, list, &titles);

        let turns = if count > 1 { "←→ turn · " } else { "" };
        let mut keys: Vec<_> = keys.iter().map(|keys| row([(keys, BOLD)])).collect();
        keys.last_mut()
            .into_iter()
            .for_each(|last| last.push_span(span(&format!("{turns}↑↓ scroll · Esc close"), DIM)));
        put(buffer, foot, &keys);
    }

    fn scroll(&mut self, rows: isize) {
        let last = self.pages.get(self.page).map_or(0, |page| page.rows.len().saturating_sub(1));
        match &mut self.cursor {
            Some(cursor) => *cursor = cursor.saturating_add_signed(rows).min(last),
            None => self.top = self.top.saturating_add_signed(rows),
        }
    }

    fn turn(&mut self, pages: isize) {
        self.page = self.page.saturating_add_signed(pages).min(self.pages.len().saturating_sub(1));
        (self.top, self.cursor, self.anchor) = (0, self.cursor.map(|_| 0), None);
    }
}
