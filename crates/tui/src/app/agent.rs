//! What the chat asks of its agent, and what it makes of the outcome.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use bailiwick_agent::{Agent, Ending, Error, Event, Listener, Options};
use bailiwick_engine::call::Surface;
use bailiwick_engine::palette::{ObjectType, advice};
use bailiwick_engine::session::{inbox, running};
use bailiwick_engine::{Mail, Workspace, locked};

use super::{App, Post};
use crate::render::{self, DIM, row};
use crate::status::{AgentStatus, WorkspaceStatus};
use crate::transcript::Transcript;

const REPLAYED_MESSAGES: u32 = 80;

impl App {
    /// Finds the model. With `try_it`, also sends it a word to see that it answers.
    pub(super) fn connect(&mut self, options: Options, try_it: bool) {
        self.calls.is_trying_model = try_it;
        let post = self.post.clone();
        self.runner.submit(move |worker| {
            let was_connected = worker.is_connected();
            let outcome = worker.connect(options.clone(), try_it).map(|()| options);
            let needs_setup = matches!(outcome, Err(Error::Model(_))) && (try_it || !was_connected);
            if !worker.is_connected() {
                post.send(|app| app.agent_status = AgentStatus::default());
            }
            let status = WorkspaceStatus::of(&worker.session);
            post.send(|app| app.workspace_status = status);
            post.send(move |app| app.connected(outcome.map_err(|error| error.to_string()), needs_setup));
        });
    }

    pub(super) fn set_to_work(&mut self, work: fn(&mut Agent) -> Result<Ending, Error>) {
        self.follow_settings();
        let post = self.post.clone();
        self.runner.set_interrupt(false);
        self.runner.submit(move |worker| {
            let ending = worker.with_agent(work).map_err(|error| error.to_string());
            post.send(|app| app.stopped(ending));
        });
        self.busy = Some(Instant::now());
    }

    pub(super) fn take_notes(&self) {
        let post = self.post.clone();
        self.runner.submit(move |worker| {
            if worker.is_connected()
                && let Err(error) = worker.with_agent(Agent::take_notes)
            {
                post.notice(error.to_string());
            }
        });
    }

    /// Gives a channel that closes once all earlier work is over and the conversation is free.
    pub(super) fn release(&self) -> mpsc::Receiver<()> {
        let (releasing, released) = mpsc::channel();
        self.runner.submit(move |worker| {
            worker.release();
            drop(releasing);
        });
        released
    }

    /// Begins with the runner's conversation. What its agent never read is the person's to send again, or not.
    pub(super) fn take_up(&mut self, is_resumed: bool) {
        if is_resumed && !running::is_running(&self.workspace, self.runner.session.id()) {
            self.take_back_words();
        }
        self.connect(self.options.clone(), false);
        if is_resumed {
            self.runner.submit(|worker| drop(worker.with_agent(|agent| agent.replay(REPLAYED_MESSAGES))));
        }
    }

    fn take_back_words(&mut self) {
        self.queued.clear();
        match self.runner.inbox.take_back_words() {
            Ok(words) => self.composer.put_back(&words.join("\n")),
            Err(error) => self.fail(&error.to_string()),
        }
    }

    /// With `needs_setup`, the way forward is to choose a model, rather than to wait or to resume another session.
    fn connected(&mut self, outcome: Result<Options, String>, needs_setup: bool) {
        let was_trying = std::mem::take(&mut self.calls.is_trying_model);
        match outcome {
            Ok(options) => {
                self.options = options;
                if was_trying {
                    self.overlay = None;
                    let welcome = format!("{} answers. Ask for anything.", self.agent_status.model);
                    self.screen.print_block(vec![row([(&welcome, render::GOOD)])]);
                }
                self.take_notes();
            }
            Err(reason) if !needs_setup => self.fail(&reason),
            Err(reason) if was_trying && self.palette().is_some() => self.fail_in_palette(&reason),
            // The dialog must not snatch keys from someone who has begun to type.
            Err(reason) if self.overlay.is_none() && self.composer.is_untouched() => {
                let is_missing = reason.contains("found no model");
                let reason = advice::of_reason(&self.runner.session, Surface::Terminal, None, &reason).text;
                let remark = if is_missing { "No model was found. Which one shall do the work?" } else { &reason };
                self.open_palette("Choose a model", Some(ObjectType::Connector), Some(remark));
            }
            Err(reason) => self.fail(&format!("{reason}\n/model_setup helps to choose a model.")),
        }
    }

    /// Hands the person's words to the agent: at once if it is idle, and otherwise before its next step.
    pub(super) fn say(&mut self, mail: Mail) {
        if let Err(error) = self.runner.inbox.put(&mail) {
            self.composer.put_back(&mail.as_typed());
            return self.fail(&error.to_string());
        }
        self.queued.push(mail.as_typed());
        if self.busy.is_none() {
            self.set_to_work(Agent::chat);
        }
    }

    fn stopped(&mut self, ending: Result<Ending, String>) {
        let was_interrupted = self.runner.session.is_interrupted();
        self.runner.set_interrupt(false);
        self.busy = None;
        self.workspace_status = WorkspaceStatus::of(&self.runner.session);
        let has_words = inbox::has_words(&self.runner.session);
        let news = if matches!(ending, Ok(Ending::Done)) { "bailiwick has finished" } else { "bailiwick has stopped" };
        match ending {
            Ok(Ending::Done) if !was_interrupted && has_words => return self.set_to_work(Agent::chat),
            Ok(Ending::Done) => {}
            Ok(Ending::Interrupted) => {
                self.screen.print_block(vec![row([("Interrupted. Say what to do instead, or \"go on\".", DIM)])])
            }
            Ok(Ending::Stopped(_, message)) | Err(message) => self.fail(&message),
        }
        // Words that never reached the agent are the person's again.
        if has_words {
            self.take_back_words();
        }
        self.queued.clear();
        if !was_interrupted {
            self.notify(news);
        }
    }
}

pub(super) fn listener(workspace: &Arc<Workspace>, unfold_hint: String, post: Post) -> Listener {
    let transcript = Mutex::new(Transcript::new(Arc::clone(workspace), unfold_hint));
    Arc::new(move |event| {
        // Held while posting, so that a job's event cannot overtake the agent's.
        let mut transcript = locked(&transcript);
        let shown = transcript.hear(event);
        post.send(|app| app.show(shown));
        match event {
            Event::Context { model, percent, cost } => {
                let status = AgentStatus { model: model.into(), context_percent: percent, cost };
                post.send(|app| app.agent_status = status);
            }
            Event::Notice { text } => post.notice(text.to_owned()),
            Event::Prompt { text } => {
                let read = text.to_owned();
                post.send(move |app| drop(app.queued.extract_if(.., |words| *words == read).next()));
            }
            // The intent may be another now.
            Event::Result(_) => post.send(|app| app.workspace_status = WorkspaceStatus::of(&app.runner.session)),
            _ => {}
        }
    })
}
