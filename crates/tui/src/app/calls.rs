//! The person's calls. Each runs on a thread of its own, with its own interrupt, beside whatever the agent does.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use bailiwick_agent::attended;
use bailiwick_engine::call::{Command, Surface};
use bailiwick_engine::commands::{
    BUS, COMMENT, DROP, FLEET, FLEET_START, INTENT_EDIT, PICK, REWIND, SETTING_SET, SHELL,
};
use bailiwick_engine::palette::Invocation;
use bailiwick_engine::palette::advice::{self, Advised, Step};
use bailiwick_engine::palette::form::{self, OnScreen};
use bailiwick_engine::run::terminal;
use bailiwick_engine::{Caller, CommandResult, Event, Mail, Session, Typing, locked, subject_in_words};

use super::{App, Post};
use crate::overlay::Overlay;
use crate::overlay::form::Form;
use crate::overlay::palette::{Stage, Verdict};
use crate::overlay::program::Program;
use crate::render::output::Output;
use crate::render::{self, ATTENTION, BAD, BOLD, DIM, PLAIN, Row, highlight, paragraph, prefixed, row, span, wrap};
use crate::status::WorkspaceStatus;
use crate::transcript;

/// A command that outlives this many presses of Ctrl+C in a row is killed.
const POLITE_STOPS: u32 = 2;

#[derive(Default)]
pub(super) struct Calls {
    pending: Vec<Pending>,
    /// The `!` command's line that has not ended yet.
    shell_line: Row,
    stops: u32,
    /// What was last offered. Alt and a digit takes one.
    pub steps: Vec<Step>,
    /// A model was just set up, and is being asked whether it works.
    pub is_trying_model: bool,
}

struct Pending {
    command: &'static Command,
    session: Arc<Session>,
    /// Its progress and outcome are shown in the palette, as long as that stays open.
    is_in_palette: bool,
}

impl Calls {
    /// `Some` while a `!` command runs.
    pub fn shell_line(&self) -> Option<&Row> {
        self.shell().map(|_| &self.shell_line)
    }

    /// The titles of the other commands that run.
    pub fn running(&self) -> impl Iterator<Item = &'static str> {
        let slow = |pending: &&Pending| {
            pending.command.id != SHELL.id && pending.command.directive.is_none() && !pending.command.quiet
        };
        self.pending.iter().filter(slow).map(|pending| pending.command.title)
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn type_into_shell(&mut self, typing: Typing) {
        if let Typing::Keys(keys) = &typing {
            self.stops = if keys == &[3] { self.stops + 1 } else { 0 };
        }
        if let Some(shell) = self.shell() {
            shell.session.interrupt().store(self.stops > POLITE_STOPS, Ordering::Relaxed);
            terminal::send(&shell.session, typing);
        }
    }

    /// What was typed at a `!` command that has ended, and never read by it.
    pub fn unread_by_shell(&self) -> Option<String> {
        self.shell().map(|shell| terminal::take_unread(&shell.session))
    }

    /// Interrupts all but the `!` command.
    pub fn stop_commands(&self) {
        let commands = self.pending.iter().filter(|pending| pending.command.id != SHELL.id);
        commands.for_each(|pending| pending.session.interrupt().store(true, Ordering::Relaxed));
    }

    /// Interrupts all, and waits for their threads to let go.
    pub fn stop_all(&self, patience: Duration) {
        self.pending.iter().for_each(|pending| pending.session.interrupt().store(true, Ordering::Relaxed));
        let started = Instant::now();
        while self.pending.iter().any(|pending| Arc::strong_count(&pending.session) > 1) && started.elapsed() < patience
        {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn shell(&self) -> Option<&Pending> {
        self.pending.iter().find(|pending| pending.command.id == SHELL.id)
    }
}

impl App {
    /// Makes the call, after a form if it lacks arguments.
    pub(super) fn start(&mut self, mut invocation: Invocation) {
        let Some(fields) = form::needed(&self.runner.session, &OnScreen::chat(&self.runner.session), &mut invocation)
        else {
            return self.call(invocation);
        };
        let form = Stage::Filling(Form::new(invocation, fields));
        match self.palette() {
            Some(palette) => palette.enter(form),
            None => self.bare_palette().enter(form),
        }
    }

    pub(super) fn fill_in(&mut self, mut invocation: Invocation, typed: &form::Filled) {
        match form::fill_in(&self.runner.session, &mut invocation, typed) {
            true => self.call(invocation),
            false => self.start(invocation),
        }
    }

    pub(super) fn call(&mut self, Invocation { command, args, .. }: Invocation) {
        if let Some(directive) = command.directive.filter(|_| command.is_instant) {
            self.overlay = None;
            return self.follow(directive, None);
        }
        self.follow_settings();
        if command.id == FLEET.id {
            return self.open_board();
        }
        let is_shell = command.id == SHELL.id;
        if (is_shell && self.calls.shell_line().is_some()) || (command.id == REWIND.id && self.busy.is_some()) {
            self.overlay = None;
            return self.fail("That has to wait until the present work has ended. Ctrl+C ends it.");
        }
        match &mut self.overlay {
            _ if is_shell => self.overlay = None,
            Some(Overlay::Palette(palette)) => palette.enter(Stage::Running),
            Some(_) => self.bare_palette().enter(Stage::Running),
            None => {}
        }
        let heard = Arc::new(OnceLock::new());
        let session = match self.runner.session.companion(attended(listener(self.post.clone(), Arc::clone(&heard)))) {
            Ok(session) => session,
            Err(refusal) => return self.fail_in_palette(&refusal.to_string()),
        };
        session.set_on_screen();
        heard.get_or_init(|| Arc::downgrade(&session));
        let (columns, rows) = render::size();
        if is_shell {
            let mark = if args["private"] == true { "!! " } else { "! " };
            let line = args["command"].as_str().unwrap_or_default();
            self.screen.print_block(paragraph(span(mark, ATTENTION.patch(BOLD)), line, BOLD, columns));
            terminal::send(&session, Typing::Size { columns: columns as u16, rows: rows as u16 });
            (self.calls.shell_line, self.calls.stops) = (Row::default(), 0);
        }
        // The conversation cannot be rewound while the agent holds it.
        let released = (command.id == REWIND.id).then(|| self.release());
        let is_in_palette = self.overlay.is_some();
        self.calls.pending.push(Pending { command, session: Arc::clone(&session), is_in_palette });
        self.post.spawn(move |post| {
            released.map(|released| released.recv());
            let result = BUS.call(&session, Caller::Person, command.id, args);
            let advised = advice::reworded(&session, Surface::Terminal, result.text());
            post.send(move |app| app.called(&session, &result, advised));
        });
    }

    fn called(&mut self, session: &Arc<Session>, result: &CommandResult, mut advised: Advised) {
        let ended = self.calls.pending.extract_if(.., |pending| Arc::ptr_eq(&pending.session, session)).next();
        let Some(Pending { command, is_in_palette, .. }) = ended else { return };
        self.workspace_status = WorkspaceStatus::of(&self.runner.session);
        if command.id == SHELL.id {
            self.shell_ended(result);
            return self.composer.paste(terminal::take_unread(session).trim_end());
        }
        if let Some(directive) = command.directive.filter(|_| result.success) {
            return self.follow(directive, Some(result));
        }
        if command.id == REWIND.id {
            self.connect(self.options.clone(), false);
            if let Some(prompt) = result.datum("prompt").as_str().filter(|_| self.composer.draft.is_empty()) {
                self.composer.set_text(prompt);
            }
        }
        if let Some(key) = result.args["key"].as_str().filter(|_| command.id == SETTING_SET.id && result.success) {
            advised.text.extend(self.saved(key).map(|remark| format!("\n{remark}")));
        }
        self.report(result, advised, is_in_palette);
        // What these did shows in the view that they were started from.
        let is_shown_there = [COMMENT.id, DROP.id, PICK.id, INTENT_EDIT.id, FLEET_START.id].contains(&command.id);
        if is_shown_there && result.success && self.aside.is_some() {
            return self.close_overlay();
        }
        // The board must not snatch keys from someone who has begun to type.
        if command.id == FLEET_START.id && result.success && self.composer.draft.is_empty() {
            self.open_board();
        }
    }

    /// Puts an outcome in the chat and, if that is where it was asked for, in the palette.
    pub(super) fn report(&mut self, result: &CommandResult, Advised { text, steps }: Advised, is_in_palette: bool) {
        let is_awaited = |stage: &Stage| is_in_palette && matches!(stage, Stage::Running | Stage::Permission(_));
        let verdict = match result.success {
            true => Verdict::Done,
            false if result.was_declined() => Verdict::Declined,
            false => Verdict::Failed,
        };
        if let Some(palette) = self.palette().filter(|palette| is_awaited(&palette.stage)) {
            palette.end_with(verdict, &text, steps.clone());
        }
        let width = render::size().0;
        let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
        let has_failed = verdict == Verdict::Failed;
        let failure = if has_failed { paragraph(span("  ✗ ", BAD), first, BAD, width) } else { Vec::new() };
        let body = highlight::report(if has_failed { rest } else { &text });
        let body: Vec<_> = body.into_iter().map(|row| prefixed(span("  ", PLAIN), row)).collect();
        let heading = transcript::heading(&format!("/{}", result.cmd), &subject_in_words(&result.args), width);
        self.screen.print_block([heading, failure, wrap::wrap_all(&body, width)].concat());
        self.offer(steps);
    }

    /// Lists the steps below what was printed last, and gives their keys to them. Without any, the earlier ones keep
    /// the keys that the screen still shows.
    pub(super) fn offer(&mut self, steps: Vec<Step>) {
        if steps.is_empty() {
            return;
        }
        let key = |(digit, step): (u8, &Step)| row([(&format!("  Alt+{digit} "), BOLD), (&step.label, DIM)]);
        self.screen.print(wrap::wrap_all(&Vec::from_iter((1..=9).zip(&steps).map(key)), render::size().0));
        self.calls.steps = steps;
    }

    pub(super) fn fail_in_palette(&mut self, reason: &str) {
        let advised = advice::of_reason(&self.runner.session, Surface::Terminal, None, reason);
        match self.palette() {
            Some(palette) => palette.end_with(Verdict::Failed, &advised.text, advised.steps),
            None => self.fail(reason),
        }
    }

    fn shell_ended(&mut self, result: &CommandResult) {
        self.leave_program();
        let last_line = std::mem::take(&mut self.calls.shell_line);
        let ending = result.datum("ending").as_str().unwrap_or(result.text());
        self.screen.print(Some(last_line).filter(|line| line.width() > 0));
        self.screen.print((!result.success).then(|| row([("✗ ", BAD), (ending, DIM)])));
        if let Some(message) = result.datum("message").as_str() {
            match self.runner.inbox.put(&Mail::Note(message.to_owned())) {
                Ok(_) => self.take_notes(),
                Err(error) => self.fail(&error.to_string()),
            }
        }
    }

    fn show_program(&mut self, program: Program, replies: String) {
        self.overlay.get_or_insert(Overlay::Program(program));
        if !replies.is_empty() {
            self.calls.type_into_shell(Typing::Keys(replies.into()));
        }
    }

    fn leave_program(&mut self) {
        self.overlay.take_if(|overlay| matches!(overlay, Overlay::Program(_)));
    }
}

/// What the person's call prints, on its way to the screen.
#[derive(Default)]
struct Printed {
    output: Output,
    program: Option<Program>,
    /// It paints without the alternate screen, as `top` does, and so until it ends.
    paints_in_place: bool,
}

fn listener(post: Post, session: Arc<OnceLock<Weak<Session>>>) -> impl Fn(Event) {
    let printed = Mutex::new(Printed::default());
    let reads_keys =
        move || session.get().and_then(Weak::upgrade).is_some_and(|session| terminal::reads_keys(&session));
    move |event| match event {
        Event::Terminal(bytes) => {
            let Printed { output, program, paints_in_place } = &mut *locked(&printed);
            let (mut ended, open) = (output.push(bytes), output.unsettled());
            *paints_in_place |= output.take_addressing() && reads_keys();
            ended.retain(|_| !*paints_in_place);
            *program =
                (output.is_full_screen() || *paints_in_place).then(|| program.take().unwrap_or_else(Program::new));
            let painted = program.clone().map(|program| (program.push(bytes), program));
            post.send(|app| {
                app.screen.print(ended);
                app.calls.shell_line = open.filter(|_| painted.is_none()).unwrap_or_default();
                match painted {
                    Some((replies, program)) => app.show_program(program, replies),
                    None => app.leave_program(),
                }
            });
        }
        Event::Notice(notice) => post.notice(notice.to_owned()),
        Event::Output(_) | Event::Asking(_) | Event::Answered(_) => {}
    }
}
