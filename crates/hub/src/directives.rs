//! The part of a person's call that lies in the hub: `!` commands, and what concerns a chat's agent.

use std::path::Path;
use std::sync::Arc;

use bailiwick_agent::{Agent, Options, transcript};
use bailiwick_engine::call::{Directive, Kind, Surface};
use bailiwick_engine::commands::{AGENT_STEER, AGENT_STOP, BUS, EXECUTE_COMMAND, FLEET_START, SHELL};
use bailiwick_engine::palette::Invocation;
use bailiwick_engine::session::running;
use bailiwick_engine::{
    Caller, Code, CommandResult, Event, Frontend, Mail, Session, SessionId, features, open_workspace,
};
use serde_json::{Value, json};

use crate::calls::Call;
use crate::chat::Chat;
use crate::hub::Hub;
use crate::problem::{Answer, Problem};
use crate::workspace::OpenWorkspace;

/// Starts the call in `conversation`, or outside any.
pub fn start(
    hub: &Arc<Hub>,
    workspace: &Arc<OpenWorkspace>,
    conversation: Option<&SessionId>,
    call: Invocation,
) -> Answer<Arc<Call>> {
    let Invocation { command, mut args, .. } = call;
    if command.surface == Some(Surface::Terminal) {
        let reason = format!("/{} works only in the terminal. Run `bailiwick` there.", command.id);
        return hub.calls.start(workspace, conversation, |_| {}, |_| CommandResult::unmade(command.id, args, reason));
    }
    if command.id == FLEET_START.id && args["model"].is_null() {
        // The fleet is a process of its own, and knows nothing of the hub's flags.
        for (name, flag) in [("model", &workspace.options.model), ("base_url", &workspace.options.base_url)] {
            if args[name].is_null() {
                flag.iter().for_each(|flag| args[name] = json!(flag));
            }
        }
    }
    if let Some(id) = conversation.filter(|_| command.id == SHELL.id) {
        return start_shell(hub, hub.chats.open(workspace, id)?, workspace, args);
    }
    let (own_hub, own_workspace, own_conversation) = (Arc::clone(hub), Arc::clone(workspace), conversation.cloned());
    let work = move |session: &Arc<Session>| {
        bailiwick_agent::allow_spawning(session, &own_workspace.options);
        let mut result = BUS.call(session, Caller::Person, command.id, args);
        if command.id != EXECUTE_COMMAND.id {
            features::end_jobs(session);
        }
        if result.success && command.kind == Kind::Extend {
            // Trust and installs change what is in force without touching a settings file.
            let _ = own_workspace.reload();
        }
        let acting =
            Acting { hub: &own_hub, workspace: &own_workspace, session, conversation: own_conversation.as_ref() };
        let directive = command.directive.filter(|_| result.success);
        if let Some(Err(problem)) = directive.map(|directive| acting.follow(directive, &mut result)) {
            (result.success, result.output) = (false, None);
            (result.error, result.code) = (Some(problem.message), Some(Code::ToolError));
        }
        result
    };
    hub.calls.start(workspace, conversation, |_| {}, work)
}

fn start_shell(hub: &Arc<Hub>, chat: Arc<Chat>, workspace: &OpenWorkspace, args: Value) -> Answer<Arc<Call>> {
    if chat.shell.is_running() {
        return Err(Problem::conflict("Your last ! command still runs. Wait for it, or stop it."));
    }
    // Another process's conversation cannot be written to, so its agent hears of the command as news.
    let is_own = !is_driven_elsewhere(hub, workspace, &chat.id);
    let (watching, id) = (Arc::clone(&chat), chat.id.clone());
    let hear = move |event: Event| {
        if matches!(event, Event::Terminal(bytes) if watching.shell.push(bytes)) {
            watching.announce();
        }
    };
    let work = move |session: &Arc<Session>| {
        chat.shell.begin(args["command"].as_str().unwrap_or_default(), session);
        chat.announce();
        let result = BUS.call(session, Caller::Person, SHELL.id, args);
        let report = result.datum("message").as_str().filter(|_| is_own);
        let is_told = report.is_some_and(|report| chat.say(&Mail::Note(report.to_owned())).is_ok());
        chat.shell.end(&result, is_told);
        chat.announce();
        result
    };
    hub.calls.start(workspace, is_own.then_some(&id), hear, work)
}

fn is_driven_elsewhere(hub: &Hub, workspace: &OpenWorkspace, conversation: &SessionId) -> bool {
    let is_own = || hub.chats.known(workspace, conversation).is_some_and(|chat| chat.is_working());
    // Asked on both sides, since the hub's own agent may begin or end in between.
    !is_own() && running::is_running(&workspace.current(), conversation) && !is_own()
}

struct Acting<'a> {
    hub: &'a Hub,
    workspace: &'a Arc<OpenWorkspace>,
    session: &'a Arc<Session>,
    conversation: Option<&'a SessionId>,
}

impl Acting<'_> {
    fn follow(&self, directive: Directive, result: &mut CommandResult) -> Answer<()> {
        let (answer, options) = (result.text().to_owned(), &self.workspace.options);
        match directive {
            Directive::Ask if self.is_elsewhere() => self.pass_on(AGENT_STEER.id, Some(&answer), result)?,
            Directive::Interrupt if self.is_elsewhere() => self.pass_on(AGENT_STOP.id, None, result)?,
            // The page opens its picker.
            Directive::Model if answer.is_empty() => {}
            Directive::Plan | Directive::Compact | Directive::Model if self.is_elsewhere() => {
                return Err(Problem::conflict(
                    "Another process drives this conversation. Do that there, or start a new one.",
                ));
            }
            Directive::Ask => self.chat(result)?.say(&Mail::Prompt(answer))?,
            Directive::Plan => self.chat(result)?.say(&Mail::Plan(answer))?,
            Directive::Model => self.chat(result)?.switch_model(options.switched_to(&answer, None)),
            Directive::Compact => self.hub.chats.open(self.workspace, self.required_conversation()?)?.compact(),
            Directive::Interrupt => self.hub.chats.open(self.workspace, self.required_conversation()?)?.interrupt(),
            Directive::Copy => {
                result.output =
                    Some(transcript::last_answer(&self.workspace.current(), self.required_conversation()?)?);
            }
            Directive::New => result.data = Some(json!({"session": self.new_session()?.id()})),
            Directive::Reconnect => {
                let options = options.set_up_with(&answer, result.args["base_url"].as_str());
                self.try_model(&options)?;
                let chat = self.conversation.and_then(|id| self.hub.chats.known(self.workspace, id));
                chat.inspect(|chat| chat.switch_model(options));
                result.output = Some(format!("{answer} answers, and is now your usual model."));
            }
            Directive::Workspace => {
                let opened = open_workspace(Path::new(&answer), self.session.workspace().dirs().clone())?;
                result.data = Some(json!({"workspaceId": opened.root().to_string_lossy()}));
            }
            // The page follows the others itself, and the terminal's own were refused before the call.
            _ => {}
        }
        Ok(())
    }

    fn is_elsewhere(&self) -> bool {
        self.conversation.is_some_and(|id| is_driven_elsewhere(self.hub, self.workspace, id))
    }

    fn required_conversation(&self) -> Answer<&SessionId> {
        self.conversation.ok_or_else(|| Problem::bad_request("That needs a conversation. Open one, or give `session`."))
    }

    /// The chat that the call was made in, or a new one. The result is told which.
    fn chat(&self, result: &mut CommandResult) -> Answer<Arc<Chat>> {
        let chat = match self.conversation {
            Some(id) => self.hub.chats.open(self.workspace, id)?,
            None => self.hub.chats.open(self.workspace, self.new_session()?.id())?,
        };
        chat.shell.clear();
        result.data = Some(json!({"session": chat.id}));
        Ok(chat)
    }

    fn new_session(&self) -> Answer<Arc<Session>> {
        Ok(Session::open(&self.workspace.current(), None, Frontend::default())?)
    }

    fn pass_on(&self, command: &str, words: Option<&str>, result: &mut CommandResult) -> Answer<()> {
        let mut args = json!({"session": self.conversation});
        result.data = Some(args.clone());
        words.inspect(|words| args["text"] = json!(words));
        let passed = BUS.call(self.session, Caller::Person, command, args);
        self.workspace.publish("session", json!({"session": self.conversation}));
        if passed.success { Ok(()) } else { Err(Problem::conflict(passed.text())) }
    }

    fn try_model(&self, options: &Options) -> Answer<()> {
        let agent = Agent::open(self.new_session()?, options, Arc::new(|_| {}), || Ok(()));
        let tried = agent.and_then(|mut agent| agent.try_model());
        tried.map_err(|error| Problem::conflict(format!("It is saved, but does not work yet. {error}")))
    }
}
