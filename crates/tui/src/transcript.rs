//! An agent's events as rows of the chat. This runs on the agent's thread, so highlighting never delays a key.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use bailiwick_agent::Event;
use bailiwick_engine::commands::{ASK_USER, COMPLETE_INTENT};
use bailiwick_engine::features::command_edits;
use bailiwick_engine::{CommandResult, FileEdit, IntentScope, ResultView, Workspace, subject};
use bailiwick_text as text;

use crate::overlay::pager::Page;
use crate::render::markdown::Markdown;
use crate::render::output::Output;
use crate::render::{
    self, ACCENT, ATTENTION, BAD, BOLD, DIM, GOOD, PLAIN, Row, highlight, paragraph, prefixed, row, span, wrap,
};

const OUTPUT_ROWS: usize = 6;
const FAILURE_LINES: usize = 4;
const DIFF_ROWS: usize = 40;
const HEADING_ROWS: usize = 12;
const PROMPT_ROWS: usize = 20;
const MAX_REASONING_BYTES: usize = 1 << 18;

pub struct Transcript {
    workspace: Arc<Workspace>,
    /// How to name the key that unfolds things.
    unfold_hint: String,
    reply: Markdown,
    /// Some of the reply is already in the scrollback.
    is_mid_reply: bool,
    thinking: Option<(Instant, String)>,
    call: Option<RunningCall>,
    shown: Shown,
}

/// What one event changes on the screen.
#[derive(Default)]
pub struct Shown {
    /// For the scrollback, each with whether it continues the one before. If not, a blank row sets it off.
    pub blocks: Vec<(Vec<Row>, bool)>,
    /// Replaces the agent's live rows.
    pub live: Vec<Row>,
    /// Reasoning or output that was folded away.
    pub folded: Option<Page>,
}

#[derive(Default)]
struct RunningCall {
    title: String,
    /// Its command line, if the heading had no room for that.
    command: Option<String>,
    output: Output,
    tail: VecDeque<Row>,
    lines: usize,
}

impl Transcript {
    pub fn new(workspace: Arc<Workspace>, unfold_hint: String) -> Self {
        let (reply, is_mid_reply, thinking, call, shown) = Default::default();
        Self { workspace, unfold_hint, reply, is_mid_reply, thinking, call, shown }
    }

    pub fn hear(&mut self, event: Event) -> Shown {
        let width = render::size().0;
        if !matches!(event, Event::Reasoning { .. }) {
            self.end_thinking();
        }
        if !matches!(event, Event::Text { .. } | Event::Reasoning { .. }) {
            let rest = self.reply.finish(width);
            self.add_to_reply(rest);
            self.is_mid_reply = false;
        }
        match event {
            Event::Prompt { text } => self.begin(prompt(text, width)),
            Event::Text { text } => {
                let rows = self.reply.push(text, width);
                self.add_to_reply(rows);
            }
            Event::Reasoning { text } => {
                let (_, thought) = self.thinking.get_or_insert_with(|| (Instant::now(), String::new()));
                *thought += if thought.len() < MAX_REASONING_BYTES { text } else { "" };
            }
            Event::Retry { reason, wait_ms } => {
                let seconds = wait_ms as f64 / 1000.0;
                self.begin(notice(&format!("{reason}. Starting the reply again in {seconds:.1} s."), width));
            }
            Event::Call { cmd, args } => {
                let about = if cmd == COMPLETE_INTENT.id { String::new() } else { subject(args) };
                let line = args["command"].as_str().map(str::trim);
                let rows = heading(cmd, line.unwrap_or(&about), width);
                let command = line.filter(|_| rows.len() > HEADING_ROWS).map(str::to_owned);
                self.begin(rows);
                self.call = Some(RunningCall { title: format!("{cmd} {about}"), command, ..RunningCall::default() });
            }
            Event::Output { text } => self.call.get_or_insert_default().push(text),
            Event::Result(result) => self.end_call(result, width),
            _ => {}
        }
        Shown { live: self.live(width), ..std::mem::take(&mut self.shown) }
    }

    fn live(&self, width: usize) -> Vec<Row> {
        let thought = self.thinking.iter().map(|(_, thought)| {
            let latest = thought.trim_end().rsplit('\n').next().unwrap_or_default();
            let start = latest.ceil_char_boundary(latest.len().saturating_sub(width.saturating_sub(3)));
            row([("▸ ", DIM), (&latest[start..], DIM)])
        });
        let mut live: Vec<Row> = thought.chain(self.reply.unsettled(width)).collect();
        if !live.is_empty() && !self.is_mid_reply {
            live.insert(0, Row::default());
        }
        live.extend(self.call.iter().flat_map(|call| call.last_rows(width)));
        live
    }

    fn begin(&mut self, rows: Vec<Row>) {
        self.shown.blocks.push((rows, false));
    }

    fn add_to_reply(&mut self, rows: Vec<Row>) {
        let rows: Vec<_> = rows.into_iter().skip_while(|row| !self.is_mid_reply && row.width() == 0).collect();
        if !rows.is_empty() {
            self.shown.blocks.push((rows, std::mem::replace(&mut self.is_mid_reply, true)));
        }
    }

    fn end_thinking(&mut self) {
        let Some((started, thought)) = self.thinking.take() else { return };
        let label = format!("▸ Thought for {} s ({})", started.elapsed().as_secs().max(1), self.unfold_hint);
        self.begin(vec![row([(&label, DIM)])]);
        self.shown.folded = Some(Page::new("Reasoning", render::rows(&thought, PLAIN)));
    }

    fn end_call(&mut self, result: &CommandResult, width: usize) {
        let call = self.call.take().unwrap_or_default();
        let (view, streamed) = (ResultView::of(result), call.last_rows(width));
        let (mut whole, mut hidden) = (result.text(), call.lines.saturating_sub(streamed.len()));
        let mut rows = match &view {
            ResultView::Edit(FileEdit { path, diff, .. }) => {
                let rows = highlight::diff(diff, path);
                (whole, hidden) = (diff, rows.len().saturating_sub(DIFF_ROWS));
                rows.into_iter().take(DIFF_ROWS).map(|row| prefixed("  ".into(), row)).collect()
            }
            ResultView::Failure => {
                // A command's output has been seen already, and its first line says how it ended.
                let shown = if streamed.is_empty() { FAILURE_LINES } else { 1 };
                hidden = if streamed.is_empty() { whole.lines().count().saturating_sub(shown) } else { hidden };
                let start: Vec<_> = whole.lines().take(shown).map(|line| text::clip(line, 600)).collect();
                [streamed, paragraph(span("  ✗ ", BAD), &start.join("\n"), BAD, width)].concat()
            }
            ResultView::Scope(IntentScope { intent_id, scope }) => {
                paragraph("  ".into(), &format!("{intent_id} owns {}", scope.join(", ")), DIM, width)
            }
            ResultView::Completion => [streamed, paragraph(span("  ✓ ", GOOD), whole, GOOD, width)].concat(),
            ResultView::Text if result.cmd == ASK_USER.id => paragraph("  ".into(), whole, DIM, width),
            ResultView::Text if !streamed.is_empty() => streamed,
            ResultView::Text if whole.lines().count() <= 1 => {
                vec![wrap::clip(row([("  ", DIM), (whole.trim_end(), DIM)]), width)]
            }
            ResultView::Text => {
                hidden = whole.lines().count();
                Vec::new()
            }
        };
        let mut folded = Vec::new();
        for (path, hunks) in command_edits::of(&self.workspace, result) {
            folded.extend([row([(&path, BOLD)])].into_iter().chain(highlight::diff(&hunks, &path)));
        }
        rows.extend(folded.iter().take(DIFF_ROWS).map(|row| prefixed("  ".into(), row.clone())));
        hidden += folded.len().saturating_sub(DIFF_ROWS);
        let command = render::rows(call.command.as_deref().unwrap_or_default(), BOLD);
        hidden += command.len();
        if hidden > 0 {
            let more = if rows.is_empty() { text::counted(hidden, "line") } else { format!("… {hidden} more") };
            rows.push(row([(&format!("  {more} ({})", self.unfold_hint), DIM)]));
            self.shown.folded = Some(Page::new(&call.title, [command, highlight::report(whole), folded].concat()));
        }
        self.shown.blocks.push((rows, true));
    }
}

impl RunningCall {
    fn push(&mut self, piece: &str) {
        let rows = self.output.push(piece.as_bytes());
        self.lines += rows.len();
        self.tail.extend(rows);
        self.tail.drain(..self.tail.len().saturating_sub(OUTPUT_ROWS));
    }

    fn last_rows(&self, width: usize) -> Vec<Row> {
        let rows = self.tail.iter().cloned().chain(self.output.unsettled());
        rows.map(|row| wrap::clip(prefixed(span("  │ ", DIM), row), width)).collect()
    }
}

/// What the person said. Of a long paste, only the start.
pub fn prompt(words: &str, width: usize) -> Vec<Row> {
    let mut rows = paragraph(span("› ", ACCENT.patch(BOLD)), &text::clip(words, PROMPT_ROWS * 400), BOLD, width);
    if rows.len() > PROMPT_ROWS {
        rows.truncate(PROMPT_ROWS);
        rows.push(row([(&format!("  … {} in all", text::counted(words.len(), "byte")), DIM)]));
    }
    rows
}

pub fn heading(name: &str, about: &str, width: usize) -> Vec<Row> {
    let (first, rest) = about.split_once('\n').unwrap_or((about, ""));
    let mut rows = wrap::wrap(&row([("● ", ACCENT), (name, BOLD), (" ", PLAIN), (first, PLAIN)]), width, 2);
    rows.extend(paragraph("  ".into(), &text::clip(rest, HEADING_ROWS * 400), PLAIN, width));
    if rows.len() > HEADING_ROWS {
        rows.truncate(HEADING_ROWS);
        rows.push(row([("  …", DIM)]));
    }
    rows
}

pub fn notice(words: &str, width: usize) -> Vec<Row> {
    paragraph(span("! ", ATTENTION), words, ATTENTION, width)
}

pub fn failure(words: &str, width: usize) -> Vec<Row> {
    paragraph(span("✗ ", BAD), words, BAD, width)
}
