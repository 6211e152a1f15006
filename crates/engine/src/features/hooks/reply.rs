//! Running one hook under the guard, and reading what it decided.

use std::io::{self, Read, Write};
use std::sync::Arc;

use bailiwick_guard::{Dialogue, End, Spec};
use bailiwick_text as text;
use bailiwick_text::encoding::without_bom;
use serde_json::Value;

use super::entries::{Hook, When};
use super::tool_use;
use crate::base::outcome::Refusal;
use crate::run::capture;
use crate::run::policy::{Guarded, Span};
use crate::run::shell::Launch;
use crate::session::{Event, Session, handshake};

/// Room for a whole file as rewritten arguments.
const MAX_OUTPUT_BYTES: u64 = 32 << 20;
const MAX_WORDS_BYTES: usize = 10_000;
/// From here up a status is the shell's: the program could not be run, or was killed.
const FIRST_SHELL_STATUS: i32 = 126;

#[derive(Default)]
pub(crate) struct Reply {
    /// Why the call, the prompt or the stop must not go through.
    pub objection: Option<String>,
    /// Why the person should decide.
    pub question: Option<String>,
    /// Why the agent must stop altogether.
    pub halt: Option<String>,
    pub new_input: Option<Value>,
    pub new_output: Option<String>,
    /// For the model.
    pub context: Option<String>,
    /// The guard's note on the files that the hook changed.
    pub changes: Option<String>,
}

struct Ran {
    end: End,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    changes: Option<String>,
}

pub(super) fn run(session: &Arc<Session>, hook: &Hook, input: &Value) -> Reply {
    let (status, cause) = match converse(session, hook, input) {
        Ok(ran) => match read(session, hook, &ran) {
            Ok(reply) => return Reply { changes: ran.changes, ..reply },
            Err(cause) => (if let End::Exited(status) = ran.end { status } else { 0 }, cause),
        },
        Err(refusal) => (0, format!("could not run: {refusal}")),
    };
    let failure = format!("The {:?} hook `{}` {cause}", hook.when, text::one_line(&hook.line, 120));
    // A status of its own is an opinion, as in Claude Code. A guard that never gave one must not let a call through.
    let is_undecided = match hook.when {
        When::PreToolUse => status == 0 || status >= FIRST_SHELL_STATUS,
        When::UserPromptSubmit => session.is_interrupted(),
        _ => false,
    };
    if hook.blocks_on_failure || is_undecided {
        return Reply { objection: Some(failure), ..Reply::default() };
    }
    session.emit(Event::Notice(&failure));
    Reply::default()
}

fn converse(session: &Arc<Session>, hook: &Hook, input: &Value) -> Result<Ran, Refusal> {
    let no_pipes = |cause: io::Error| Refusal::error(format!("{cause}."), "Raise the limit on open files.");
    let (dialogue, mut to_hook, from_hook) = Dialogue::new().map_err(no_pipes)?;
    let intent =
        if handshake::is_planning(session) { None } else { handshake::open_intent(session).unwrap_or_default() };
    let launch = Launch {
        has_scratch_files: false,
        session: Arc::clone(session),
        intent,
        line: hook.line.clone(),
        timeout: Some(hook.timeout),
        view: None,
    };
    let mut spec = Spec { dialogue: Some(Arc::new(dialogue)), ..launch.spec() };
    spec.set_env("CLAUDE_PROJECT_DIR", session.workspace().root());
    let command = Guarded {
        has_scratch_files: false,
        session,
        intent: launch.intent.as_ref(),
        line: &hook.line,
        span: Span::Brief,
        view: None,
    };
    std::thread::scope(|scope| {
        // A hook need not read its input.
        scope.spawn(move || to_hook.write_all(format!("{input}\n").as_bytes()));
        let reader = scope.spawn(move || {
            let mut stdout = Vec::new();
            let _ = from_hook.take(MAX_OUTPUT_BYTES).read_to_end(&mut stdout);
            stdout
        });
        let mut stderr = Vec::new();
        let mut keep = |bytes: &[u8]| stderr.extend(bytes.iter().take((1 << 20) - stderr.len()));
        let (finished, summary) = command.run(spec, &mut keep, &|| session.is_interrupted())?;
        if let Some(refused) = summary.refused {
            let line = text::one_line(&hook.line, 120);
            session.emit(Event::Notice(&format!("The hook `{line}` runs under the guard. {refused}")));
        }
        Ok(Ran { end: finished.end, stdout: reader.join().unwrap_or_default(), stderr, changes: summary.done })
    })
}

/// The error is the rest of a sentence about the hook.
fn read(session: &Session, hook: &Hook, ran: &Ran) -> Result<Reply, String> {
    let status = match ran.end {
        _ if ran.stdout.len() as u64 == MAX_OUTPUT_BYTES => {
            return Err(format!("printed over the limit of {} MiB.", MAX_OUTPUT_BYTES >> 20));
        }
        End::Exited(status) => status,
        End::Signalled(signal) => return Err(format!("was ended by signal {signal}.")),
        End::TimedOut => return Err(format!("timed out after {} s.", hook.timeout.as_secs_f64())),
        End::Stopped => return Err("was interrupted.".to_owned()),
    };
    let complaint = words(session, &capture::readable(&ran.stderr));
    let usual_reason = if complaint.is_empty() { "The hook gave no reason." } else { &complaint };
    let printed = read_output(session, hook, &ran.stdout, usual_reason);
    match (status, printed) {
        (0, printed) => printed,
        (2, printed) => {
            let Reply { objection, halt, .. } = printed.unwrap_or_default();
            Ok(Reply { objection: objection.or(Some(usual_reason.to_owned())), halt, ..Reply::default() })
        }
        // As in Claude Code, a printed no counts whatever the status.
        (_, Ok(reply)) if reply.objection.is_some() || reply.question.is_some() || reply.halt.is_some() => Ok(reply),
        _ => Err(format!("ended with status {status}. {}", text::one_line(&complaint, 500))),
    }
}

fn read_output(session: &Session, hook: &Hook, stdout: &[u8], usual_reason: &str) -> Result<Reply, String> {
    let stdout = String::from_utf8_lossy(stdout);
    let stdout = without_bom(&stdout).trim();
    let json = match stdout.starts_with('{').then(|| serde_json::from_str::<Value>(stdout)) {
        Some(Ok(json)) => json,
        // Its objection may be what is broken. An echo of JSON Lines is no decision at all.
        Some(Err(cause)) if hook.when == When::PreToolUse => return Err(format!("printed broken JSON: {cause}.")),
        _ => {
            let is_context = matches!(hook.when, When::UserPromptSubmit | When::SessionStart) && !stdout.is_empty();
            return Ok(Reply { context: is_context.then(|| words(session, stdout)), ..Reply::default() });
        }
    };
    let field = |value: &Value| value.as_str().map(|raw| words(session, raw)).filter(|words| !words.is_empty());
    let (own, or_usual) = (&json["hookSpecificOutput"], |given: Option<_>| given.unwrap_or(usual_reason.to_owned()));
    let reason = || or_usual(field(&own["permissionDecisionReason"]).or(field(&json["reason"])));
    if let Some(message) = field(&json["systemMessage"]) {
        session.emit(Event::Notice(&message));
    }
    // A no in another agent's word, or in the wrong place, is still meant as one.
    let decisions = [&json["decision"], &json["permissionDecision"], &own["permissionDecision"]];
    let decides = |words: [&str; 2]| decisions.iter().any(|decision| words.iter().any(|word| **decision == *word));
    let context = field(&own["additionalContext"]);
    let output = ["updatedToolOutput", "updatedMCPToolOutput"].iter().map(|key| &own[key]).find(|it| !it.is_null());
    let presentable = |raw: String| text::clip_middle(&safe(session, &raw), session.output_budget());
    Ok(Reply {
        // As in Claude Code, a model that is told something at its stop goes on.
        objection: decides(["block", "deny"]).then(reason).or(context.clone().filter(|_| hook.when == When::Stop)),
        question: decides(["ask", "defer"]).then(reason),
        halt: (json["continue"] == false).then(|| or_usual(field(&json["stopReason"]))),
        new_input: own.get("updatedInput").filter(|input| !input.is_null()).cloned(),
        new_output: output.map(tool_use::text_of).map(presentable),
        context,
        changes: None,
    })
}

fn words(session: &Session, raw: &str) -> String {
    if raw.is_empty() {
        return String::new();
    }
    text::clip_middle(safe(session, raw).trim(), MAX_WORDS_BYTES.min(session.output_budget()))
}

fn safe(session: &Session, raw: &str) -> String {
    session.workspace().redactor().redact(&text::printable(raw))
}
