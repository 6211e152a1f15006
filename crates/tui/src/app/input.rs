//! Whose a key is: an overlay's, a running command's, an approval's, a binding's or the draft's, in that order.

use std::io;
use std::path::Path;
use std::sync::{Arc, mpsc};

use bailiwick_engine::call::{Command, Directive};
use bailiwick_engine::palette::{Fuzzy, Invocation, phrase};
use bailiwick_engine::workspace::{input_history, walk};
use bailiwick_engine::{Mail, Typing};
use bailiwick_text as text;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR2};

use super::{App, Exit, Post};
use crate::burst::{self, Arrival};
use crate::keymap::{self, is_ctrl, typed};
use crate::overlay::{Action, Overlay};

const MAX_PASTE_BYTES: usize = 4 << 20;
const TERMINAL_LINE_BYTES: usize = 4096;
const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

/// Passes on signals and input from threads that sleep until there are some.
pub fn listen(post: &Post) -> io::Result<()> {
    // A debug build panics on SIGUSR2, so that tests can see the terminal restored.
    let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().chain(cfg!(debug_assertions).then_some(SIGUSR2));
    let (mut signals, sink) = (signal_hook::iterator::Signals::new(wanted)?, post.clone());
    std::thread::spawn(move || signals.forever().for_each(|signal| sink.send(move |app| app.signal(signal))));
    let sink = post.clone();
    std::thread::spawn(move || {
        for arrival in std::iter::from_fn(|| burst::read().ok()).flatten() {
            let may_start_a_program = match &arrival {
                Arrival::Single(Event::Key(key)) if key.kind == KeyEventKind::Release => continue,
                Arrival::Single(Event::Key(key)) => typed(*key).is_none(),
                Arrival::Single(event) => matches!(event, Event::Mouse(_)),
                Arrival::Pasted(_) => true,
            };
            let (handling, handled) = mpsc::channel::<()>();
            sink.send(move |app| {
                match arrival {
                    Arrival::Single(event) => app.input(&event),
                    Arrival::Pasted(keys) => app.burst(&keys),
                }
                drop(handling);
            });
            if may_start_a_program {
                // Reading on while an editor has the terminal would steal its keys.
                let _ = handled.recv();
            }
        }
        sink.send(|app| app.signal(SIGHUP));
    });
    Ok(())
}

impl App {
    fn input(&mut self, event: &Event) {
        self.brackets_pastes |= matches!(event, Event::Paste(_));
        let action = match (event, &mut self.overlay) {
            (Event::FocusGained | Event::FocusLost, _) => {
                self.has_focus = *event == Event::FocusGained;
                Action::Nothing
            }
            (&Event::Resize(columns, rows), overlay) => {
                if let Some(Overlay::Program(program)) = overlay {
                    program.resize(columns, rows);
                }
                return self.calls.type_into_shell(Typing::Size { columns, rows });
            }
            (Event::Key(key), Some(Overlay::Program(it))) => {
                return self.calls.type_into_shell(Typing::Keys(it.key(*key)));
            }
            (Event::Paste(text), Some(Overlay::Program(it))) => {
                return self.calls.type_into_shell(Typing::Keys(it.paste(text)));
            }
            (_, Some(Overlay::Program(_))) => return,
            (_, Some(Overlay::Palette(palette))) => palette.input(event),
            (_, Some(Overlay::Board(board))) => board.input(event),
            (_, Some(Overlay::Pager(pager))) => pager.input(event),
            (_, Some(Overlay::Review(review))) => review.input(event),
            (Event::Key(key), None) => return self.key(*key),
            (Event::Paste(content), None) => return self.paste(content),
            (Event::Mouse(_), None) => return,
        };
        match action {
            Action::Nothing => {}
            Action::Close => self.close_overlay(),
            Action::Start(invocation) => {
                self.set_aside(&invocation);
                self.start(invocation);
            }
            Action::Fill(invocation, typed) => self.fill_in(invocation, &typed),
            Action::Answer(args) => self.answer(args),
            Action::Cancel => {
                self.calls.stop_commands();
                self.close_overlay();
            }
        }
    }

    /// In the draft it is a paste. Anywhere else, and after a command, it may be keys that were typed ahead.
    fn burst(&mut self, keys: &[KeyEvent]) {
        let first_line = self.composer.draft.text();
        let is_command = first_line.starts_with('/') && phrase::understand(&self.runner.session, &first_line).is_some();
        let is_taken = self.overlay.is_some() || self.calls.shell_line().is_some() || self.composer.is_searching();
        if self.brackets_pastes || is_command || is_taken || self.approvals.prompt.is_some() {
            return keys.iter().for_each(|key| self.input(&Event::Key(*key)));
        }
        self.paste(&burst::text(keys));
    }

    fn key(&mut self, key: KeyEvent) {
        let may_quit = std::mem::take(&mut self.may_quit);
        let bound = self.keymap.command(key).filter(|command| self.applies(command, key));
        let directive = bound.and_then(|command| command.directive);
        let overrides = matches!(directive, Some(Directive::Palette | Directive::Details));
        if self.calls.shell_line().is_some() && !overrides && directive != Some(Directive::Interrupt) {
            self.calls.type_into_shell(Typing::Keys(keymap::bytes(key)));
        } else if self.approvals.prompt.is_some() && !overrides && self.calls.shell_line().is_none() {
            self.tell_prompt(|prompt| prompt.key(key));
        } else if let Some(command) = bound {
            self.start(Invocation::new(command, json!({})));
        } else if let (KeyCode::Char(digit @ '1'..='9'), KeyModifiers::ALT) = (key.code, key.modifiers)
            && let Some(step) = self.calls.steps.get(digit as usize - '1' as usize)
        {
            self.start(step.payload.clone());
        } else if is_ctrl(key, 'c') && !self.composer.is_searching() {
            self.ctrl_c(may_quit);
        } else if key.code == KeyCode::Tab
            && !self.composer.is_choosing()
            && !self.composer.draft.first_line().starts_with('!')
        {
            self.focus_approval(None);
        } else if self.composer.key(key) {
            self.submit();
        } else if std::mem::take(&mut self.composer.wants_files) {
            let workspace = Arc::clone(&self.workspace);
            self.post.spawn(move |post| {
                let names = walk::file_names(&workspace);
                let fuzzy = Fuzzy::new(names.iter());
                post.send(|app| app.composer.set_files(names, fuzzy));
            });
        }
    }

    /// A key that also edits text counts as a binding only where it would edit nothing.
    fn applies(&self, command: &Command, key: KeyEvent) -> bool {
        match command.directive {
            _ if typed(key).is_some() => self.composer.draft.is_empty() && !self.composer.is_searching(),
            Some(Directive::Quit) => self.composer.draft.is_empty() || !is_ctrl(key, 'd'),
            Some(Directive::Interrupt) => self.busy.is_some() && !self.composer.is_choosing(),
            _ => true,
        }
    }

    fn ctrl_c(&mut self, may_quit: bool) {
        if self.calls.running().next().is_some() {
            self.calls.stop_commands();
        } else if !self.composer.draft.is_empty() {
            let line = self.composer.take();
            self.remember(&line);
        } else if self.busy.is_some() && !self.runner.session.is_interrupted() {
            self.runner.set_interrupt(true);
        } else if may_quit {
            self.exit = Some(Exit::Asked);
        } else {
            self.may_quit = true;
        }
    }

    fn paste(&mut self, content: &str) {
        if content.len() > MAX_PASTE_BYTES {
            let limit = MAX_PASTE_BYTES >> 20;
            return self.fail(&format!("That paste is over {limit} MiB. Save it as a file, and name it with @."));
        }
        // A terminal would cut a longer line short.
        if self.calls.shell_line().is_some() && content.split(['\r', '\n']).all(|line| line.len() < TERMINAL_LINE_BYTES)
        {
            return self.calls.type_into_shell(Typing::Keys(content.into()));
        }
        if self.calls.shell_line().is_some() {
            self.notice("That paste has a line too long for a terminal, so it went to your draft.");
        } else if self.approvals.prompt.is_some() {
            return self.tell_prompt(|prompt| prompt.paste(content));
        }
        match dropped_image(content).filter(|_| !self.composer.draft.first_line().starts_with('!')) {
            Some(path) => self.composer.attach(&path),
            None => self.composer.paste(content),
        }
    }

    fn remember(&self, line: &str) {
        let (workspace, kept) = (Arc::clone(&self.workspace), line.trim_end().to_owned());
        self.post.spawn(move |_| drop(input_history::remember(&workspace, &kept)));
    }

    fn submit(&mut self) {
        let line = self.composer.draft.text();
        let word = line.split_whitespace().next().unwrap_or_default();
        let invocation =
            line.starts_with(['/', '!']).then(|| phrase::understand(&self.runner.session, &line)).flatten();
        // "/etc/hosts is wrong" is a sentence, and "/udno" is a slip.
        if invocation.is_none() && line.starts_with('/') && word.rfind('/') == Some(0) && !Path::new(word).exists() {
            let next = "Type / to see them, or start with a space to send this as text.";
            return self.fail(&format!("There is no command {}. {next}", text::one_line(word, 60)));
        }
        self.composer.take();
        self.remember(&line);
        if let Some(invocation) = invocation {
            return self.start(invocation);
        }
        self.say(Mail::Prompt(line.trim().to_owned()));
        // An agent reads nothing until it has its approval. A question of its own gives way to these words.
        if self.agent_is_waiting() && !self.approvals.waiting.iter().any(|it| self.is_own(it) && it.question.is_open())
        {
            self.focus_approval(None);
        }
    }
}

/// A terminal pastes a dropped file as its path, quoted for a shell.
fn dropped_image(content: &str) -> Option<String> {
    let [path]: [String; 1] = shlex::split(content.get(..4096).unwrap_or(content))?.try_into().ok()?;
    let is_image = IMAGE_ENDINGS.iter().any(|ending| path.to_lowercase().ends_with(ending));
    (is_image && path.starts_with('/') && Path::new(&path).is_file()).then_some(path)
}
