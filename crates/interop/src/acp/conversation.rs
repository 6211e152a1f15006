//! One conversation of an editor's.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use agent_client_protocol::Error;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ContentBlock, LoadSessionResponse, McpServer, PromptResponse, SessionId, StopReason as AcpStopReason,
};
use bailiwick_agent::{Agent, Ending, Error as AgentError, Event, Options, Runner, StopReason, Worker};
use bailiwick_engine::features::mcp;
use bailiwick_engine::{Inbox, Mail, Workspace, locked};
use serde_json::{Map, Value, json};

use super::updates::Updates;
use super::{Editor, failure, invalid, prompt};

const CRASHED: &str = "bailiwick crashed during this turn. Try again, and please report this as a bug.";

/// Dropping it interrupts the agent, and waits until its jobs and servers are gone.
pub(super) struct Conversation {
    runner: Runner,
    /// The session's `cwd`, where the editor's relative paths start.
    folder: PathBuf,
    shared: Arc<Shared>,
}

/// What the editor's requests share with the runner's jobs.
#[derive(Default)]
struct Shared {
    is_busy: AtomicBool,
    /// It can be made only once the session has its id.
    updates: Mutex<Option<Updates>>,
}

impl Conversation {
    pub fn open(
        editor: Editor,
        has_forms: bool,
        workspace: &Arc<Workspace>,
        name: Option<&str>,
        options: Options,
        servers: Vec<McpServer>,
    ) -> Result<Self, Error> {
        let shared = Arc::<Shared>::default();
        let (hearer, folder) = (Arc::clone(&shared), options.dir.clone());
        let listener = Arc::new(move |event: Event| hearer.hear(event));
        let runner = Runner::open(workspace, name, options, Arc::default(), listener).map_err(failure)?;
        *locked(&shared.updates) = Some(Updates::new(editor, has_forms, &runner.session)?);
        for (name, entry) in servers.into_iter().filter_map(|server| entry(server, &folder)) {
            mcp::lend_server(&runner.session, &name, entry);
        }
        Ok(Self { runner, folder, shared })
    }

    pub fn id(&self) -> SessionId {
        SessionId::new(self.runner.session.id().to_string())
    }

    /// Not before the editor knows the session.
    pub fn offer_commands(&self) {
        locked(&self.shared.updates).iter_mut().for_each(Updates::offer_commands);
    }

    /// Answers once the history has been sent. An answer fails only when the editor is gone.
    pub fn load(&self, responder: Responder<LoadSessionResponse>) -> Result<(), Error> {
        let shared = Arc::clone(&self.shared);
        self.runner.submit(move |worker| {
            let set_replaying = |now| locked(&shared.updates).iter_mut().for_each(|it| it.is_replaying = now);
            set_replaying(true);
            let replayed = shared.with_agent(worker, |agent| agent.replay(u32::MAX));
            set_replaying(false);
            let _ = responder.respond_with_result(replayed.map(|()| LoadSessionResponse::new()));
            locked(&shared.updates).iter_mut().for_each(Updates::offer_commands);
        });
        Ok(())
    }

    /// Answers at the turn's end.
    pub fn prompt(&self, blocks: &[ContentBlock], responder: Responder<PromptResponse>) -> Result<(), Error> {
        let mail = match prompt::read(blocks, &self.folder, self.runner.session.workspace().root()) {
            Ok(mail) => mail,
            Err(problem) => return responder.respond_with_error(invalid(problem)),
        };
        if self.shared.is_busy.swap(true, Ordering::SeqCst) {
            return responder.respond_with_error(invalid("The agent is at work. Wait for it, or cancel first."));
        }
        // Lowered here, in the order of the editor's messages, so that a quick cancel is not lost.
        self.runner.set_interrupt(false);
        let shared = Arc::clone(&self.shared);
        self.runner.submit(move |worker| {
            let reason = shared.deliver(worker, &mail);
            shared.is_busy.store(false, Ordering::SeqCst);
            let _ = responder.respond_with_result(reason.map(PromptResponse::new));
        });
        Ok(())
    }

    pub fn cancel(&self) {
        if self.shared.is_busy.load(Ordering::SeqCst) {
            self.runner.set_interrupt(true);
        }
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.runner.set_interrupt(true);
        self.runner.close();
        self.runner.wait();
    }
}

impl Shared {
    fn hear(&self, event: Event) {
        locked(&self.updates).iter_mut().for_each(|updates| updates.hear(event));
    }

    /// Words that were not read stay after a cancel, as the editor shows them. After a failure it sends them again.
    fn deliver(&self, worker: &mut Worker, mail: &[Mail]) -> Result<AcpStopReason, Error> {
        if let [Mail::Prompt(words)] = mail
            && locked(&self.updates).as_mut().is_some_and(|updates| updates.run_command(words))
        {
            return Ok(AcpStopReason::EndTurn);
        }
        let inbox = Inbox::of(&worker.session);
        let ids = mail.iter().map(|mail| inbox.put(mail)).collect::<Result<Vec<_>, _>>().map_err(failure)?;
        let ending = self.with_agent(worker, Agent::chat);
        if worker.session.is_interrupted() || matches!(ending, Ok(Ending::Interrupted)) {
            return Ok(AcpStopReason::Cancelled);
        }
        ids.into_iter().try_for_each(|id| inbox.remove(id)).map_err(failure)?;
        let Ending::Stopped(reason, message) = ending? else { return Ok(AcpStopReason::EndTurn) };
        self.hear(Event::Notice { text: &message });
        Ok(match reason {
            StopReason::MaxTurns => AcpStopReason::MaxTurnRequests,
            StopReason::MaxCost => AcpStopReason::MaxTokens,
            // Never `Refusal`, which tells the editor that the prompt and all its work have left the conversation.
            _ => AcpStopReason::EndTurn,
        })
    }

    fn with_agent<T>(&self, worker: &mut Worker, work: fn(&mut Agent) -> Result<T, AgentError>) -> Result<T, Error> {
        // Not sooner, since an editor drops what it is told before it knows the session.
        if !worker.is_connected() {
            worker.session.workspace().notices().iter().for_each(|text| self.hear(Event::Notice { text }));
        }
        worker.with_agent(work).map_err(|error| match error {
            AgentError::Crashed(_) => failure(CRASHED),
            error => failure(error),
        })
    }
}

/// An editor's server as `.mcp.json` would have it.
fn entry(server: McpServer, folder: &Path) -> Option<(String, Value)> {
    match server {
        McpServer::Stdio(local) => {
            let env: Map<_, _> = local.env.into_iter().map(|it| (it.name, it.value.into())).collect();
            let cwd = folder.to_string_lossy();
            Some((local.name, json!({"command": local.command, "args": local.args, "env": env, "cwd": cwd})))
        }
        McpServer::Http(remote) => {
            let headers: Map<_, _> = remote.headers.into_iter().map(|it| (it.name, it.value.into())).collect();
            Some((remote.name, json!({"url": remote.url, "headers": headers})))
        }
        _ => None,
    }
}
