//! The agents at work, live: a row for each, and one to open, steer, stop or answer. All of it goes through the store,
//! so it looks the same over a chat as over a fleet.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bailiwick_engine::call::Command;
use bailiwick_engine::commands::{AGENT_STEER, AGENT_STOP, APPROVAL_ANSWER, BUS, FLEET_START};
use bailiwick_engine::fleet::{self, State, board};
use bailiwick_engine::palette::Invocation;
use bailiwick_engine::palette::advice::{self, Advised, Step};
use bailiwick_engine::session::approvals;
use bailiwick_engine::{Caller, Session, SessionId};
use bailiwick_text as text;
use crossterm::event::{Event, KeyCode, KeyEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use serde_json::{Value, json};
use strum::VariantArray;

use super::palette::take;
use super::{Action, following, put};
use crate::approval::{ApprovalPrompt, Reaction};
use crate::draft::Draft;
use crate::keymap::{is_ctrl, typed};
use crate::render::{ACCENT, ATTENTION, BAD, BOLD, CHOSEN, DIM, GOOD, PLAIN, Row, row, span, wrap};
use crate::screen::Cursor;

pub const REFRESH: Duration = Duration::from_millis(200);
/// A long board rests this many times as long as it took to read, or it would cost more with every intent.
const REST: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(2);

pub struct Board {
    person: Arc<Session>,
    agents: Vec<fleet::Row>,
    /// Only over a chat, which can take a next step: each row's, by its session, with the reason that it was made from.
    advice: Option<HashMap<SessionId, (String, Advised)>>,
    chosen: usize,
    /// The end of the chosen agent's conversation, while that is open.
    opened: Option<Vec<Row>>,
    /// Rows scrolled: back from the end of a conversation, or on from the start of an approval.
    scrolled: usize,
    entry: Option<Entry>,
    /// What came of the last key.
    remark: Row,
    /// How to leave, for the last row.
    way_out: &'static str,
    /// When the rows are next read.
    due: Option<Instant>,
}

enum Entry {
    /// For this session, whatever becomes of the rows meanwhile.
    Steering(SessionId, Box<Draft>),
    Answering(Box<ApprovalPrompt>),
}

impl Board {
    pub fn new(person: Arc<Session>, way_out: &'static str) -> Self {
        let (agents, remark) = (Vec::new(), Row::default());
        let (advice, opened, entry, due) = Default::default();
        Self { person, agents, advice, chosen: 0, opened, scrolled: 0, entry, remark, way_out, due }
    }

    pub fn over_a_chat(person: Arc<Session>) -> Self {
        Self { advice: Some(HashMap::new()), ..Self::new(person, "Esc close") }
    }

    /// Shown until the first key.
    pub fn warn(&mut self, warning: &str) {
        self.remark = row([(warning, ATTENTION)]);
    }

    /// Words for an agent that were typed and not sent.
    pub fn unsent(&self) -> Option<String> {
        match &self.entry {
            Some(Entry::Steering(_, draft)) if !draft.is_empty() => Some(draft.text()),
            Some(Entry::Answering(prompt)) => prompt.unsent(),
            _ => None,
        }
    }

    pub fn input(&mut self, event: &Event) -> Action {
        match (event, &mut self.entry) {
            (Event::Key(key), None) => return self.key(*key),
            (Event::Key(key), Some(_)) => self.entry_key(*key),
            (Event::Paste(content), Some(Entry::Steering(_, draft))) => draft.insert(content),
            (Event::Paste(content), Some(Entry::Answering(prompt))) => drop(prompt.paste(content)),
            (Event::Mouse(mouse), _) if mouse.kind == MouseEventKind::ScrollUp => self.step(-1),
            (Event::Mouse(mouse), _) if mouse.kind == MouseEventKind::ScrollDown => self.step(1),
            _ => {}
        }
        Action::Nothing
    }

    pub fn paint(&mut self, buffer: &mut Buffer) -> Option<Position> {
        if self.due.is_none_or(|due| due <= Instant::now()) {
            let began = Instant::now();
            self.refresh();
            self.due = Some(began + (began.elapsed() * REST).clamp(REFRESH / 2, LONGEST_REST));
        }
        let width = usize::from(buffer.area.width);
        let (foot_rows, cursor) = self.foot(width);
        let heights = [Constraint::Length(2), Constraint::Fill(1), Constraint::Length(foot_rows.len() as u16)];
        let [head, body, foot] = Layout::vertical(heights).areas(buffer.area);
        put(buffer, head, &[self.heading(), row([(&"─".repeat(width), DIM)])]);
        let rows = self.body(body);
        put(buffer, body, &rows);
        put(buffer, foot, &foot_rows);
        cursor.map(|(column, line)| Position::new(column as u16, foot.y + line as u16))
    }

    fn key(&mut self, key: KeyEvent) -> Action {
        self.remark = Row::default();
        let agent = self.agents.get(self.chosen).map(|agent| agent.session.clone());
        match (key.code, agent) {
            _ if is_ctrl(key, 'c') => return Action::Cancel,
            (KeyCode::Char(_), _) if typed(key).is_none() => {}
            (KeyCode::Esc | KeyCode::Char('q') | KeyCode::Left, _) if self.opened.is_some() => self.opened = None,
            (KeyCode::Esc | KeyCode::Char('q'), _) => return Action::Close,
            (KeyCode::Up | KeyCode::Char('k'), _) => self.step(-1),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.step(1),
            (KeyCode::PageUp, _) => self.step(-10),
            (KeyCode::PageDown, _) => self.step(10),
            (KeyCode::Enter | KeyCode::Right, Some(_)) => {
                (self.opened, self.scrolled, self.due) = (Some(Vec::new()), 0, None)
            }
            (KeyCode::Char('s'), Some(session)) => self.entry = Some(Entry::Steering(session, Box::default())),
            (KeyCode::Char('x'), Some(session)) => _ = self.call(&AGENT_STOP, json!({"session": session})),
            (KeyCode::Char('a') | KeyCode::Tab, _) => self.take_up_approval(),
            (KeyCode::Char(digit @ '1'..='9'), _) => return take(&self.steps(), digit as usize - '1' as usize),
            _ => {}
        }
        Action::Nothing
    }

    fn entry_key(&mut self, key: KeyEvent) {
        let is_over = match (&mut self.entry, key.code) {
            (_, KeyCode::PageUp) => return self.step(-10),
            (_, KeyCode::PageDown) => return self.step(10),
            (Some(Entry::Answering(prompt)), _) => match prompt.key(key) {
                Reaction::Answers(args) => self.call(&APPROVAL_ANSWER, args),
                Reaction::Escapes => true,
                Reaction::Stays | Reaction::Types(_) => false,
            },
            (Some(Entry::Steering(session, draft)), KeyCode::Enter) => {
                let args = json!({"session": session, "text": draft.text()});
                self.call(&AGENT_STEER, args)
            }
            (Some(Entry::Steering(_, draft)), code) if code != KeyCode::Esc && !is_ctrl(key, 'c') => {
                return draft.key(key);
            }
            _ => true,
        };
        if is_over {
            (self.entry, self.scrolled) = (None, 0);
        }
    }

    fn step(&mut self, rows: isize) {
        match (&self.entry, &self.opened) {
            (Some(Entry::Answering(_)), _) => self.scrolled = self.scrolled.saturating_add_signed(rows),
            (_, Some(_)) => self.scrolled = self.scrolled.saturating_add_signed(-rows),
            (Some(Entry::Steering(..)), None) => {}
            (None, None) => {
                self.chosen = self.chosen.saturating_add_signed(rows).min(self.agents.len().saturating_sub(1))
            }
        }
    }

    /// The chosen agent's, or else the first that any agent waits for.
    fn take_up_approval(&mut self) {
        let mut asking = [self.chosen].into_iter().chain(0..self.agents.len());
        let first = asking.find_map(|index| Some((index, self.agents.get(index)?.waiting.first()?.id)));
        match first.and_then(|(index, id)| Some((index, approvals::find(self.person.workspace(), id).ok()?))) {
            Some((index, approval)) => {
                (self.chosen, self.scrolled) = (index, 0);
                self.entry = Some(Entry::Answering(Box::new(ApprovalPrompt::new(approval))));
            }
            None => self.remark = row([("No agent waits for an answer.", DIM)]),
        }
    }

    /// Tells whether it succeeded.
    fn call(&mut self, command: &Command, args: Value) -> bool {
        let result = BUS.call(&self.person, Caller::Person, command.id, args);
        (self.remark, self.due) = (row([(result.text(), if result.success { GOOD } else { BAD })]), None);
        result.success
    }

    /// What can be done about the chosen row.
    fn steps(&self) -> Vec<Step> {
        let Some(advice) = &self.advice else { return Vec::new() };
        let Some(agent) = self.agents.get(self.chosen) else {
            let payload =
                Invocation::new(&FLEET_START, json!({})).asking(&["intents", "goal", "with", "jobs", "commit"]);
            return vec![Step { label: "Start a fleet".into(), payload }];
        };
        advice.get(&agent.session).map(|(_, advised)| advised.steps.clone()).unwrap_or_default()
    }

    fn reword(&mut self, agents: &mut [fleet::Row]) {
        let Some(advice) = &mut self.advice else { return };
        let mut earlier = std::mem::take(advice);
        for agent in agents.iter_mut().filter(|agent| agent.state.is_final()) {
            let known = earlier.remove(&agent.session).filter(|(reason, _)| *reason == agent.step);
            let (reason, advised) = known.unwrap_or_else(|| (agent.step.clone(), advice::of_row(&self.person, agent)));
            agent.step.clone_from(&advised.text);
            advice.insert(agent.session.clone(), (reason, advised));
        }
    }

    fn refresh(&mut self) {
        let mut agents = match board::rows(self.person.workspace()) {
            Ok(agents) => agents,
            Err(refusal) => return self.remark = row([(&refusal.to_string(), BAD)]),
        };
        self.reword(&mut agents);
        let before = std::mem::replace(&mut self.agents, agents).into_iter().nth(self.chosen);
        let same =
            self.agents.iter().position(|agent| before.as_ref().is_some_and(|before| before.session == agent.session));
        self.chosen = same.unwrap_or(self.chosen.min(self.agents.len().saturating_sub(1)));
        match (&mut self.opened, same) {
            (Some(rows), Some(index)) => *rows = following::rows(self.person.workspace(), &self.agents[index].session),
            _ => self.opened = None,
        }
        let waits = |id| self.agents.iter().flat_map(|agent| &agent.waiting).any(|waiting| waiting.id == id);
        if matches!(&self.entry, Some(Entry::Answering(prompt)) if !waits(prompt.approval.id)) {
            (self.entry, self.remark) = (None, row([("It was settled elsewhere.", DIM)]));
        }
    }

    fn heading(&self) -> Row {
        if let Some(agent) = self.agents.get(self.chosen).filter(|_| self.opened.is_some() || self.entry.is_some()) {
            let state = format!("  {}  session {}", agent.state, agent.session);
            return row([(agent.label(), ACCENT.patch(BOLD)), (" ", PLAIN), (&agent.name, BOLD), (&state, DIM)]);
        }
        let counts = State::VARIANTS.iter().filter_map(|&state| {
            let count = self.agents.iter().filter(|agent| agent.state == state).count();
            (count > 0).then(|| format!("{count} {state}"))
        });
        let cost = fleet::total_cost(&self.agents);
        let facts: Vec<_> = counts.chain(cost.map(|cost| format!("${cost:.2}"))).collect();
        row([("Agents  ", BOLD), (&facts.join(" · "), DIM)])
    }

    fn body(&mut self, area: Rect) -> Vec<Row> {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let (rows, is_from_end) = match (&self.entry, &self.opened) {
            (Some(Entry::Answering(prompt)), _) => (wrap::wrap_all(&prompt.evidence(), width), false),
            (_, Some(rows)) => (wrap::wrap_all(rows, width), true),
            _ => return self.table(width, height),
        };
        let hidden = rows.len().saturating_sub(height);
        self.scrolled = self.scrolled.min(hidden);
        let top = if is_from_end { hidden - self.scrolled } else { self.scrolled };
        let more = (top < hidden && height > 0).then(|| row([("↓ more (PgDn)", ATTENTION)]));
        rows.into_iter().skip(top).take(height - usize::from(more.is_some())).chain(more).collect()
    }

    fn table(&self, width: usize, height: usize) -> Vec<Row> {
        if self.agents.is_empty() {
            let next = if self.advice.is_some() { "" } else { " `bailiwick fleet` starts some." };
            return vec![row([("No agent is at work.", DIM), (next, DIM)])];
        }
        let lines = fleet::table(&self.agents, Some(width.saturating_sub(2)));
        let agents = self.agents.iter().zip(&lines[1..]).enumerate().map(|(index, (agent, line))| {
            let style = match agent.state {
                State::Working => PLAIN,
                State::Waiting => ATTENTION,
                State::Done => GOOD,
                State::Blocked | State::Stopped | State::Skipped => BAD,
                State::Queued | State::Idle => DIM,
            };
            let (mark, style) = if index == self.chosen { ("› ", style.patch(CHOSEN)) } else { ("  ", style) };
            row([(mark, ACCENT), (line, style)])
        });
        let first = (self.chosen + 2).saturating_sub(height);
        [row([("  ", PLAIN), (&lines[0], DIM)])].into_iter().chain(agents.skip(first)).collect()
    }

    fn foot(&self, width: usize) -> (Vec<Row>, Option<Cursor>) {
        let mut rows = wrap::wrap(&self.remark, width, 0);
        let (entry, cursor) = match &self.entry {
            Some(Entry::Answering(prompt)) => {
                rows.extend(prompt.title(width));
                prompt.layout(width)
            }
            Some(Entry::Steering(_, draft)) => {
                let (mut entry, cursor) = draft.layout(&span("Steer: ", ACCENT), width, 4);
                entry.push(row([("Enter sends · Esc goes back", DIM)]));
                (entry, Some(cursor))
            }
            None => {
                let answer =
                    if self.agents.iter().any(|agent| !agent.waiting.is_empty()) { "a answer · " } else { "" };
                let is_live = self.agents.get(self.chosen).is_some_and(|agent| agent.live);
                let steer = if is_live { "s steer · x stop · " } else { "" };
                let keys = match self.opened {
                    Some(_) => format!("{steer}↑↓ scroll · Esc back"),
                    None if self.agents.is_empty() => self.way_out.to_owned(),
                    None => format!("Enter open · {steer}{}", self.way_out),
                };
                let steps: String =
                    (1..=9).zip(self.steps()).map(|(key, step)| format!("{key} {} · ", step.label)).collect();
                let keys = row([(answer, ATTENTION), (&steps, ACCENT), (&keys, DIM)]);
                ([self.details(width), wrap::wrap(&keys, width, 0)].concat(), None)
            }
        };
        let cursor = cursor.map(|(column, line)| (column, rows.len() + line));
        ([rows, entry].concat(), cursor)
    }

    /// What the chosen agent's row has no room for. While it works, always as high, so that the table stays put.
    fn details(&self, width: usize) -> Vec<Row> {
        let Some(agent) = self.agents.get(self.chosen) else { return Vec::new() };
        let about = row([(&text::clip(&agent.name, width), BOLD), ("  ", PLAIN), (&agent.step, PLAIN)]);
        let mut rows = wrap::wrap(&about, width, 0);
        // A reason ends with its next step, so it is shown whole.
        rows.resize(if agent.state.is_final() { rows.len().max(2) } else { 2 }, Row::default());
        let label = if agent.files.is_empty() { "" } else { "Changed: " };
        rows.push(row([(label, DIM), (&agent.files.join(", "), PLAIN)]));
        rows
    }
}
