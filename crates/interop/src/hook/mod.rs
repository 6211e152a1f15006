//! One call of an agent's hook: its JSON goes in, and an answer in the agent's own dialect comes out.

mod answer;
mod input;

use std::sync::Arc;

use bailiwick_agent::external;
use bailiwick_engine::commands::catalog;
use bailiwick_engine::external::command_rules::AgentCommand;
use bailiwick_engine::external::file_tools;
use bailiwick_engine::external::pairings::AgentProcess;
use bailiwick_engine::external::search::AgentSearch;
use bailiwick_engine::features::connect;
use bailiwick_engine::features::connect::agents::{ExternalAgent, Moment, Tool};
use bailiwick_engine::session::handshake;
use bailiwick_engine::{Dirs, Refusal, Session, open_workspace};

use self::answer::Answer;
use self::input::Input;
use crate::external_session;

/// Agents cut longer text from a hook.
const TEXT_BYTES: usize = 9000;
/// Linux takes no longer argument, and quoting adds to a line.
const MAX_LINE_BYTES: usize = 120_000;

/// Why the agent's call must not go ahead.
#[derive(Debug)]
pub struct Denial(pub String);

impl From<Refusal> for Denial {
    fn from(refusal: Refusal) -> Self {
        Self(format!("{}: {refusal}", refusal.code.as_str()))
    }
}

impl From<bailiwick_agent::Error> for Denial {
    fn from(error: bailiwick_agent::Error) -> Self {
        Self(error.to_string())
    }
}

/// What to print. `intent` pins the session.
pub fn run(named: ExternalAgent, json: &[u8], intent: Option<&str>) -> Result<String, Denial> {
    let input = Input::parse(named, json)?;
    let Some(moment) = input.moment else { return Ok(String::new()) };
    if moment == Moment::BeforeShell {
        return Ok(Answer::Ask.spelt_for(&input, moment));
    }
    let answer = match decide(named, &input, moment, intent) {
        // At these moments a refusal would stop nothing, or throw away what the person typed.
        Err(Denial(cause)) if moment != Moment::BeforeTool => Answer::Context(format!("bailiwick: {cause}")),
        answer => answer?,
    };
    Ok(answer.spelt_for(&input, moment))
}

fn decide(named: ExternalAgent, input: &Input, moment: Moment, intent: Option<&str>) -> Result<Answer, Denial> {
    let (dirs, tool) = (Dirs::from_env()?, input.tool());
    let server_tool = input.tool_name().strip_prefix(input.agent.mcp_prefix()).and_then(catalog::find);
    let is_of_no_concern = matches!(moment, Moment::BeforeTool | Moment::AfterTool) && tool.is_none();
    // Under `bailiwick exec`, all that the agent does is judged already.
    if is_of_no_concern && server_tool.is_none() || dirs.guard_this_process() {
        return Ok(Answer::Pass);
    }
    let workspace = open_workspace(&input.workspace_folder()?, dirs)?;
    // Cursor runs Claude Code's hooks beside its own.
    if named != input.agent && input.agent.is_connected(&workspace) {
        return Ok(Answer::Pass);
    }
    let (session, process) =
        (external_session::open(&workspace, Some(&input.session()?), false)?, AgentProcess::find());
    process.pair_with_hook(&session)?;
    session.limit_output(TEXT_BYTES - 1000);
    input.model().inspect(|model| session.set_model(model));
    external_session::pin(&session, intent)?;
    Ok(match (moment, tool, server_tool) {
        (Moment::Start, ..) => Answer::Context(external::briefing(&session)?),
        (Moment::Prompt, ..) => after_prompt(&session, input.agent)?,
        (Moment::BeforeTool, Some(tool), _) => before_tool(&session, input, tool)?,
        (Moment::BeforeTool, None, Some(command)) => {
            process.announce(&session, input.agent, command.id, input.arguments())?;
            Answer::Pass
        }
        _ => after_tool(&session, input, tool)?,
    })
}

fn after_prompt(session: &Session, agent: ExternalAgent) -> Result<Answer, Denial> {
    handshake::begin_task(session)?;
    if agent == ExternalAgent::Cursor {
        return Ok(Answer::Pass);
    }
    let choices =
        if handshake::open_intent(session)?.is_none() { external::intent_or_choices(session)? } else { String::new() };
    Ok(Answer::Context(choices + &external::news(session)?))
}

fn before_tool(session: &Arc<Session>, input: &Input, tool: Tool) -> Result<Answer, Denial> {
    if input.is_remote() {
        return Err(Denial("bailiwick cannot guard a call on another machine. Work in the local checkout.".into()));
    }
    match tool {
        Tool::Shell => return guard_command(session, input),
        Tool::OtherShell => return Err(Denial("bailiwick cannot guard this shell. Use the Bash tool.".into())),
        Tool::Fetch if input.arguments()["download_path"].as_str().is_none_or(str::is_empty) => {}
        Tool::Fetch => {
            return Err(Denial(
                "bailiwick cannot guard this download. Fetch it without download_path, then write the file.".into(),
            ));
        }
        Tool::Read => file_tools::announce_read(session, &input.path()?, input.is_partial_read())?,
        Tool::Search => {
            let ((pattern, globs), keeps_deny_rules) = (input.search(), input.agent == ExternalAgent::Claude);
            AgentSearch { path: &input.searched_path()?, pattern, globs, keeps_deny_rules }.judge(session)?;
        }
        Tool::Edit | Tool::Delete | Tool::Patch => {
            file_tools::announce_edits(session, input.agent, &input.edits(tool)?)?
        }
    }
    Ok(Answer::Pass)
}

fn after_tool(session: &Session, input: &Input, tool: Option<Tool>) -> Result<Answer, Denial> {
    let mut notes = String::new();
    match tool.filter(|tool| matches!(tool, Tool::Edit | Tool::Delete | Tool::Patch)) {
        Some(_) if input.has_failed() => file_tools::withdraw_edits(session)?,
        Some(tool) => notes = file_tools::record_edits(session, &input.edits(tool)?)?,
        None => {}
    }
    Ok(Answer::Context(notes + &external::news(session)?))
}

/// The same line, inside `bailiwick exec`.
fn guard_command(session: &Session, input: &Input) -> Result<Answer, Denial> {
    let Some(line) = input.command()? else { return Ok(Answer::Pass) };
    let root = session.workspace().root();
    let words = ["--session", session.id(), "--workspace", &root.to_string_lossy(), "--", line];
    let words = shlex::try_join(words).ok().filter(|words| words.len() <= MAX_LINE_BYTES).ok_or_else(|| {
        Denial(format!("A command may hold {MAX_LINE_BYTES} bytes, and no NUL. Write a long one to a script first."))
    })?;
    let rewritten = format!("{} {words}", connect::exec_words(input.agent)?);
    let command = AgentCommand { agent: input.agent, line, rewritten: &rewritten, asks_nothing: input.asks_nothing() };
    Ok(Answer::Run { prompt: command.judge(session)?, line: rewritten })
}
