//! A run as it is read: the model's words on standard output, and what it does on the error stream. A program that reads standard
//! output gets only the final answer there.

use bailiwick_agent::{Event, Spent};
use bailiwick_engine::commands::{ASK_USER, COMPLETE_INTENT};
use bailiwick_engine::{CommandResult, FileEdit, IntentScope, Profile, ResultView, subject};
use bailiwick_text as text;

use crate::output::{self, Style};

const DIFF_LINES: usize = 40;
const ERROR_LINES: usize = 8;
/// Of one command's output. Past it only the end is shown, once the command is over.
const LIVE_LINES: usize = 200;
const LINE_BYTES: usize = 2000;

#[derive(Default)]
pub struct Progress {
    /// For a program: the words of the model's latest turn, until it is known whether they are the answer.
    held: Option<String>,
    /// The request that `held` came from is over.
    is_turn_over: bool,
    /// The model's text has not ended its line.
    is_mid_line: bool,
    is_thinking: bool,
    /// A command's output since its last line end.
    partial: String,
    output_lines: usize,
}

impl Progress {
    pub fn for_a_program() -> Self {
        Self { held: Some(String::new()), ..Self::default() }
    }

    pub fn show(&mut self, event: Event) {
        self.hold_words(event);
        match event {
            Event::Text { .. } if self.held.is_some() => {}
            Event::Text { text } => {
                let text = text::printable(text);
                self.is_mid_line = if text.is_empty() { self.is_mid_line } else { !text.ends_with('\n') };
                output::print(&text);
            }
            Event::Reasoning { .. } if !std::mem::replace(&mut self.is_thinking, true) => {
                self.line(Style::Dim, "Thinking…")
            }
            Event::Reasoning { .. } | Event::Answer { .. } | Event::Prompt { .. } | Event::Context { .. } => {}
            Event::Usage { .. } | Event::Approval { .. } => {
                self.is_thinking = false;
                self.end_text();
            }
            Event::Session { session, model, profile, intent } => {
                let profile = if profile == Profile::Compact { " (compact profile)" } else { "" };
                let intent = intent.map(|intent| format!(", under {intent}")).unwrap_or_default();
                self.line(Style::Dim, &format!("Session {session} with {model}{profile}{intent}"));
            }
            Event::Retry { reason, wait_ms } => self.line(Style::Yellow, &retrying(reason, wait_ms)),
            Event::Notice { text } => self.line(Style::Yellow, text),
            Event::Call { cmd, args } => {
                let about = if cmd == COMPLETE_INTENT.id { String::new() } else { text::clip(&subject(args), 200) };
                self.line(Style::Bold, format!("● {} {about}", text::one_line(cmd, 80)).trim_end());
            }
            Event::Output { text } => self.output(text),
            Event::Result(result) => self.result(result),
            Event::Done { success: true, message, spent, .. } => {
                let message = if message.is_empty() { "Done." } else { message };
                self.line(Style::Green, &format!("{message} {}", describe(spent)));
            }
            Event::Done { message, session, spent, .. } => {
                self.end_text();
                output::warn(message);
                if let Some(session) = session {
                    self.line(Style::Dim, &format!("{} To go on: bailiwick run --resume {session}", describe(spent)));
                } else if spent.requests > 0 {
                    self.line(Style::Dim, &describe(spent));
                }
            }
        }
    }

    /// Words go to the error stream once the work goes on after them, so that the answer is not shown twice.
    fn hold_words(&mut self, event: Event) {
        let Some(held) = &mut self.held else { return };
        let goes_on = match event {
            Event::Text { .. } => std::mem::take(&mut self.is_turn_over),
            // The checks may follow the answer.
            Event::Call { cmd, .. } => cmd != COMPLETE_INTENT.id,
            Event::Done { answer, .. } => answer != Some(held.trim()),
            _ => false,
        };
        if goes_on && !held.trim().is_empty() {
            output::print_aside(&format!("{}\n", text::printable(std::mem::take(held).trim())));
        }
        match event {
            Event::Text { text } => *held += text,
            Event::Retry { .. } if !self.is_turn_over => held.clear(),
            // A summary comes after its request's usage, so only the notice of a handback ends it.
            Event::Usage { .. } | Event::Notice { .. } => self.is_turn_over = true,
            Event::Done { value: Some(value), .. } => output::print_json(&value),
            Event::Done { answer: Some(answer), .. } => output::print_line(answer),
            _ => {}
        }
    }

    fn output(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            if self.output_lines >= LIVE_LINES {
                self.output_lines += 1;
                return;
            }
            self.partial += piece;
            if piece.ends_with('\n') || self.partial.len() > LINE_BYTES {
                self.flush_output();
            }
        }
    }

    fn flush_output(&mut self) {
        let line = std::mem::take(&mut self.partial);
        self.output_lines += 1;
        // A progress bar redraws its line, and only the last state matters.
        let last_state = line.trim_end().rsplit('\r').next().unwrap_or_default();
        self.line(Style::Dim, &format!("  │ {}", text::clip(last_state, LINE_BYTES)));
    }

    fn result(&mut self, result: &CommandResult) {
        if !self.partial.is_empty() {
            self.flush_output();
        }
        let streamed = std::mem::take(&mut self.output_lines);
        let lines: Vec<_> = result.text().lines().map(|line| text::clip(line, 300)).collect();
        if streamed > LIVE_LINES {
            self.line(Style::Dim, "  │ …");
            for line in &lines[lines.len().saturating_sub(ERROR_LINES)..] {
                self.line(Style::Dim, &format!("  │ {line}"));
            }
        }
        match ResultView::of(result) {
            ResultView::Failure => {
                // The output has been shown, and the guard's refusals stand above it.
                let refusals = lines.iter().take_while(|line| line.starts_with("Refused: ")).count();
                let shown = if streamed > 0 { refusals.clamp(1, ERROR_LINES) } else { ERROR_LINES };
                lines.iter().take(shown).for_each(|line| self.line(Style::Red, &format!("  {line}")));
            }
            ResultView::Edit(FileEdit { diff, .. }) => {
                let lines = diff.lines().take(DIFF_LINES).map(|line| text::printable(&text::clip(line, 300)));
                lines.for_each(|line| output::print_aside(&format!("  {}\n", Style::paint_diff(&line))));
                if let more @ 1.. = diff.lines().count().saturating_sub(DIFF_LINES) {
                    self.line(Style::Dim, &format!("  … {} more", text::counted(more, "line")));
                }
            }
            ResultView::Scope(IntentScope { intent_id, scope }) => {
                let scope = if scope.is_empty() { "nothing".into() } else { scope.join(", ") };
                self.line(Style::Dim, &format!("  {intent_id} owns {scope}"));
            }
            ResultView::Completion => self.line(Style::Green, &format!("  {}", result.text())),
            ResultView::Text if result.cmd == ASK_USER.id => self.line(Style::Dim, &format!("  {}", result.text())),
            ResultView::Text => {}
        }
    }

    fn line(&mut self, style: Style, text: &str) {
        self.end_text();
        output::print_aside(&format!("{}\n", style.paint(&text::printable(text))));
    }

    fn end_text(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            output::print("\n");
        }
    }
}

pub fn retrying(reason: &str, wait_ms: u64) -> String {
    format!("{}; trying again in {:.1} s", reason.trim_end_matches('.'), wait_ms as f64 / 1000.0)
}

pub fn describe(Spent { requests, usage, cost }: Spent) -> String {
    let cost = cost.filter(|cost| *cost > 0.0).map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
    let cached = if usage.cache_read > 0 { format!(" ({} cached)", usage.cache_read) } else { String::new() };
    let requests = text::counted(requests as usize, "request");
    format!("{requests}, {} tokens in{cached}, {} out{cost}.", usage.input, usage.output)
}
