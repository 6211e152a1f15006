//! The Command Center's states, and how input moves between them. `palette_view` draws it.

use std::sync::Arc;

use bailiwick_engine::Session;
use bailiwick_engine::call::{Kind, Surface};
use bailiwick_engine::commands::ASK;
use bailiwick_engine::palette::advice::Step;
use bailiwick_engine::palette::form::{ALL, OnScreen};
use bailiwick_engine::palette::phrase::Typed;
use bailiwick_engine::palette::{Index, ObjectType, Row as Choice, phrase};
use bailiwick_text as text;
use crossterm::event::{Event, KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};
use strum::VariantArray;

use super::Action;
use super::form::Form;
use crate::approval::{ApprovalPrompt, Reaction};
use crate::draft::Draft;
use crate::keymap::is_ctrl;
use crate::render::{Row, highlight};

const RESULTS: usize = 60;
const BEST: usize = 3;
/// A shorter query is matched against the commands alone.
const LEAST_QUERY_CHARS: usize = 2;

pub struct Palette {
    session: Arc<Session>,
    /// Set when it is opened to pick one kind of thing.
    only: Option<ObjectType>,
    pub(super) heading: String,
    /// Shown above the list, such as why a model must be chosen.
    pub remark: Option<String>,
    pub(super) query: Draft,
    pub(super) index: Option<Index>,
    idle: Option<(Vec<Choice>, Vec<Choice>)>,
    pub(super) entries: Vec<Entry>,
    pub(super) chosen: usize,
    pub stage: Stage,
    /// The form that led to the call, to go back to if it fails.
    form: Option<Form>,
    /// The first row in view.
    pub(super) top: usize,
    /// Where it was last drawn: the dialog, and the rows that can be clicked with the first one's number.
    pub(super) dialog: Rect,
    pub(super) clickable: (Rect, usize),
}

pub(super) enum Entry {
    Heading(&'static str),
    Note(String),
    Choice(Choice),
}

pub enum Stage {
    Browsing,
    Filling(Form),
    Running,
    Permission(Box<ApprovalPrompt>),
    Ended { verdict: Verdict, report: Vec<Row>, steps: Vec<Step> },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Done,
    Declined,
    Failed,
}

impl Palette {
    pub fn new(session: Arc<Session>, heading: &str, only: Option<ObjectType>) -> Self {
        let mut palette = Self {
            session,
            only,
            heading: heading.to_owned(),
            remark: None,
            query: Draft::default(),
            index: None,
            idle: None,
            entries: Vec::new(),
            chosen: 0,
            stage: Stage::Browsing,
            form: None,
            top: 0,
            dialog: Rect::ZERO,
            clickable: (Rect::ZERO, 0),
        };
        palette.refresh();
        palette
    }

    pub(super) fn placeholder(&self) -> &'static str {
        if self.only.is_some() { "Type to narrow the list" } else { "What do you want to do?" }
    }

    pub fn set_idle(&mut self, recent: Vec<Choice>, suggested: Vec<Choice>) {
        self.idle = Some((recent, suggested));
        self.refresh_in_place();
    }

    pub fn set_index(&mut self, index: Index) {
        self.index = Some(index);
        self.refresh_in_place();
    }

    pub fn enter(&mut self, stage: Stage) {
        if let Stage::Filling(form) = std::mem::replace(&mut self.stage, stage) {
            self.form = Some(form);
        }
        self.top = 0;
    }

    pub fn end_with(&mut self, verdict: Verdict, report: &str, steps: Vec<Step>) {
        self.enter(Stage::Ended { verdict, report: highlight::report(report), steps });
    }

    pub fn input(&mut self, event: &Event) -> Action {
        match (event, &mut self.stage) {
            (Event::Key(key), _) => self.key(*key),
            (Event::Mouse(mouse), _) => self.mouse(*mouse),
            (Event::Paste(content), stage) => {
                match stage {
                    Stage::Filling(form) => form.paste(content),
                    Stage::Permission(prompt) => drop(prompt.paste(content)),
                    _ => self.query.insert(&text::one_line(content, 4000)),
                }
                self.refresh();
                Action::Nothing
            }
            _ => Action::Nothing,
        }
    }

    fn key(&mut self, key: KeyEvent) -> Action {
        let leaves = key.code == KeyCode::Esc || is_ctrl(key, 'c');
        match (&mut self.stage, key.code) {
            (Stage::Permission(_) | Stage::Ended { .. }, KeyCode::PageDown) => self.top += 10,
            (Stage::Permission(_) | Stage::Ended { .. }, KeyCode::PageUp) => self.top = self.top.saturating_sub(10),
            (Stage::Permission(prompt), _) => return action_of(prompt.key(key)),
            (Stage::Running, _) if leaves => return Action::Cancel,
            (Stage::Filling(_), _) if leaves && !self.entries.is_empty() && self.index.is_some() => {
                self.stage = Stage::Browsing
            }
            (_, _) if leaves => return Action::Close,
            (Stage::Filling(form), _) => return form.key(key),
            (Stage::Ended { verdict: Verdict::Done, .. }, KeyCode::Enter) => return Action::Close,
            (Stage::Ended { .. }, KeyCode::Enter) => {
                self.stage = self.form.take().map_or(Stage::Browsing, Stage::Filling)
            }
            (Stage::Ended { steps, .. }, KeyCode::Char(digit @ '1'..='9')) => {
                return take(steps, digit as usize - '1' as usize);
            }
            (Stage::Ended { .. }, KeyCode::Down) => self.top += 1,
            (Stage::Ended { .. }, KeyCode::Up) => self.top = self.top.saturating_sub(1),
            (Stage::Ended { .. }, KeyCode::Char(_)) => {
                (self.query, self.only, self.form) = Default::default();
                self.enter(Stage::Browsing);
                if !is_ctrl(key, 'k') {
                    self.query.key(key);
                }
                self.refresh();
            }
            (Stage::Running | Stage::Ended { .. }, _) => {}
            (Stage::Browsing, KeyCode::Enter) => return self.choose(self.chosen),
            (Stage::Browsing, KeyCode::Down | KeyCode::Tab) => self.step(1),
            (Stage::Browsing, KeyCode::Up | KeyCode::BackTab) => self.step(-1),
            (Stage::Browsing, KeyCode::PageDown) => self.step(10),
            (Stage::Browsing, KeyCode::PageUp) => self.step(-10),
            (Stage::Browsing, _) => {
                self.query.key(key);
                self.refresh();
            }
        }
        Action::Nothing
    }

    fn mouse(&mut self, mouse: MouseEvent) -> Action {
        let (at, (area, first)) = (Position::new(mouse.column, mouse.row), self.clickable);
        let clicked = area.contains(at).then(|| first + usize::from(at.y - area.y));
        match (mouse.kind, &mut self.stage, clicked) {
            (MouseEventKind::ScrollDown, Stage::Browsing, _) => self.step(1),
            (MouseEventKind::ScrollUp, Stage::Browsing, _) => self.step(-1),
            (MouseEventKind::ScrollDown, ..) => self.top += 3,
            (MouseEventKind::ScrollUp, ..) => self.top = self.top.saturating_sub(3),
            (MouseEventKind::Down(MouseButton::Left), stage, clicked) => {
                return match (stage, clicked) {
                    (Stage::Browsing, Some(index)) => self.choose(index),
                    (Stage::Filling(form), Some(index)) => form.click(index, area.width.into()),
                    (Stage::Ended { steps, .. }, Some(index)) if !steps.is_empty() => take(steps, index),
                    (Stage::Permission(prompt), Some(index)) => action_of(prompt.click(index)),
                    (Stage::Running | Stage::Permission(_), _) => Action::Nothing,
                    _ if self.dialog.contains(at) => Action::Nothing,
                    _ => Action::Close,
                };
            }
            _ => {}
        }
        Action::Nothing
    }

    fn choose(&mut self, index: usize) -> Action {
        // Enter can come before the objects have, and must not send a half-searched query to the agent.
        let is_found = matches!(self.entries.get(index), Some(Entry::Choice(it)) if it.payload.command.id != ASK.id);
        if self.index.is_none() && !self.query.is_empty() && !is_found {
            self.set_index(Index::build(Surface::Terminal, self.session.shared_workspace()));
            return self.choose(self.chosen);
        }
        let Some(Entry::Choice(choice)) = self.entries.get(index) else { return Action::Nothing };
        self.form = None;
        // A recent command is shown before it runs again.
        Action::Start(if choice.failed.is_some() {
            choice.payload.clone().asking(&[ALL])
        } else {
            choice.payload.clone()
        })
    }

    fn step(&mut self, by: isize) {
        let choices: Vec<usize> =
            (0..self.entries.len()).filter(|&index| matches!(self.entries[index], Entry::Choice(_))).collect();
        let at = choices.iter().position(|index| *index == self.chosen).unwrap_or(0).saturating_add_signed(by);
        self.chosen = choices.get(at).or(choices.last()).copied().unwrap_or(0);
    }

    /// Rows that arrive late must not move the choice from under the person's finger.
    fn refresh_in_place(&mut self) {
        let identity = |entry: &Entry| {
            if let Entry::Choice(choice) = entry { Some((choice.id.clone(), choice.title.clone())) } else { None }
        };
        let is_moved = self.entries.iter().take(self.chosen).any(|entry| identity(entry).is_some());
        let (before, top) = (self.entries.get(self.chosen).and_then(identity).filter(|_| is_moved), self.top);
        self.refresh();
        self.top = top;
        if let Some(index) = self.entries.iter().position(|entry| before.is_some() && identity(entry) == before) {
            self.chosen = index;
        }
    }

    fn refresh(&mut self) {
        let query = self.query.text();
        self.entries = match (query.trim(), self.only, &self.index) {
            (_, Some(_), None) => vec![Entry::Note("Searching…".into())],
            (query, Some(only), Some(index)) => match index.search(query, Some(only), RESULTS) {
                none if none.is_empty() => vec![Entry::Note("No results.".into())],
                choices => choices.into_iter().map(Entry::Choice).collect(),
            },
            ("", None, _) => self.idle_entries(),
            (query, None, _) => self.results(query),
        };
        (self.chosen, self.top) = (usize::MAX, 0);
        self.step(0);
    }

    fn idle_entries(&self) -> Vec<Entry> {
        let Some((recent, suggested)) = &self.idle else { return Vec::new() };
        group("Suggested for you", suggested.clone()).chain(group("Recent", recent.clone())).collect()
    }

    fn results(&self, query: &str) -> Vec<Entry> {
        let everything = self.index.as_ref().filter(|_| query.chars().count() >= LEAST_QUERY_CHARS);
        let mut found = match everything {
            Some(index) => index.search(query, None, RESULTS),
            None => Index::of_commands(Surface::Terminal).search(query, None, RESULTS),
        };
        let on_screen = OnScreen::chat(&self.session);
        found.iter_mut().for_each(|row| on_screen.aim(row));
        let Typed { row: as_command, is_understood, leads } =
            phrase::as_typed(&self.session, &on_screen, query, found.first());
        let is_fruitless = found.is_empty() && !is_understood;

        let rest = found.split_off(if found.len() > BEST { BEST } else { 0 });
        let mut kinds = Kind::VARIANTS.to_vec();
        kinds.sort_by_key(|kind| rest.iter().position(|choice| choice.kind == *kind));
        let of_kind =
            |kind: &Kind| group(kind.into(), rest.iter().filter(|choice| choice.kind == *kind).cloned().collect());
        let grouped = group("Best matches", found).chain(kinds.iter().flat_map(of_kind));
        let note = match everything {
            None if query.chars().count() < LEAST_QUERY_CHARS => Some("Keep typing to search everything…".to_owned()),
            None => Some("Searching…".to_owned()),
            Some(_) if is_fruitless => Some("No results.".to_owned()),
            Some(index) => index.problems.first().map(|problem| format!("Some things are missing: {problem}")),
        };
        let mut entries: Vec<_> = note.map(Entry::Note).into_iter().chain(grouped).collect();
        entries.insert(if leads && !is_fruitless { 0 } else { entries.len() }, Entry::Choice(as_command));
        entries
    }
}

fn group(title: &'static str, choices: Vec<Choice>) -> impl Iterator<Item = Entry> {
    (!choices.is_empty()).then_some(Entry::Heading(title)).into_iter().chain(choices.into_iter().map(Entry::Choice))
}

pub(super) fn take(steps: &[Step], index: usize) -> Action {
    steps.get(index).map_or(Action::Nothing, |step| Action::Start(step.payload.clone()))
}

fn action_of(reaction: Reaction) -> Action {
    match reaction {
        Reaction::Answers(args) => Action::Answer(args),
        Reaction::Escapes => Action::Cancel,
        Reaction::Stays | Reaction::Types(_) => Action::Nothing,
    }
}
