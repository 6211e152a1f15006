//! `bailiwick exec`: one guarded program, its streams passed through.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use bailiwick_engine::external::exec;
use bailiwick_engine::features::connect::agents::ExternalAgent;
use bailiwick_engine::run::wrapped_agent::{self, WrappedAgent};
use bailiwick_engine::session::handshake;
use bailiwick_engine::{
    Answering, Assignment, Automatic, Code, CommandResult, Dirs, Frontend, Session, ViewKind, Workspace, open_workspace,
};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::external_agents::agent_parser;
use crate::front::{self, Exit, Usage};
use crate::{ask, output};

#[derive(clap::Args)]
pub struct Args {
    /// Work under this intent
    #[arg(long, value_name = "ID")]
    intent: Option<String>,
    /// Remember the intent and what was read under this name, which is made on first use
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Approve whatever is not risky
    #[arg(long, short)]
    yes: bool,
    /// Run it on a copy: own leaves out others' unfinished changes, base this intent's too, and commit is what `commit`
    /// would record
    #[arg(long, value_parser = view())]
    view: Option<ViewKind>,
    /// The program is a whole agent of this name: it keeps its key, its folders and its model's host. Known by their
    /// own names: claude, codex, gemini, cursor-agent, opencode, pi, aider
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// PROGRAM is a shell line of this connected agent
    #[arg(long = "host", value_name = "HOST", hide = true, value_parser = agent_parser(), requires = "workspace")]
    connected: Option<ExternalAgent>,
    #[arg(long, hide = true, requires = "connected")]
    workspace: Option<PathBuf>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

pub fn view() -> impl TypedValueParser<Value = ViewKind> {
    let named = |name: String| ViewKind::ALL.into_iter().find(|view| view.name() == name).unwrap_or_default();
    PossibleValuesParser::new(ViewKind::ALL.map(ViewKind::name)).map(named)
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let Some((program, arguments)) = args.words.split_first() else { return Ok(Exit::USAGE) };
    if let (Some(agent), Some(root)) = (args.connected, &args.workspace) {
        return run_line(args, agent, root);
    }
    let wrong_name = || Usage("An agent's name is one word, such as goose.".into());
    let named = args.agent.as_deref().map(|name| WrappedAgent::named(name).ok_or_else(wrong_name)).transpose()?;
    let session = match named.or_else(|| WrappedAgent::recognise(program)) {
        Some(agent) => wrapped_session(args, agent)?,
        None => front::script(args.session.as_deref(), args.yes)?,
    };
    let handshake =
        || args.intent.iter().try_for_each(|id| handshake::assign(&session, Assignment::Intent(id)).map(drop));
    let result = exec::run(&session, handshake, program, arguments, &std::env::current_dir()?, args.view);
    conclude(&session, &result, ask::has_terminal())
}

/// A session that leaves the terminal to the agent, and that `endings` interrupt.
fn external_session(args: &Args, workspace: &Arc<Workspace>, endings: &[i32]) -> anyhow::Result<Arc<Session>> {
    let answering = Answering { automatic: if args.yes { Automatic::Safe } else { Automatic::Nothing }, waits: false };
    let listener = Box::new(|event: bailiwick_engine::Event| front::notices_only()(event.into()));
    let front = Frontend { answering, interrupt: Arc::default(), listener };
    for signal in endings {
        signal_hook::flag::register(*signal, Arc::clone(&front.interrupt))?;
    }
    let session = Session::open(workspace, args.session.as_deref(), front)?;
    session.set_external();
    Ok(session)
}

fn wrapped_session(args: &Args, agent: WrappedAgent) -> anyhow::Result<Arc<Session>> {
    let workspace = front::workspace()?;
    workspace.notices().iter().for_each(|notice| output::warn(notice));
    let endings: &[i32] = if io::stdin().is_terminal() {
        // The terminal sends these to the agent too, which gives them its own meaning.
        for signal in [SIGINT, SIGQUIT] {
            signal_hook::flag::register(signal, Arc::default())?;
        }
        output::warn(&agent.welcome(args.intent.is_some() || args.session.is_some()));
        &[SIGTERM, SIGHUP]
    } else {
        &[SIGTERM, SIGHUP, SIGINT]
    };
    let session = external_session(args, &workspace, endings)?;
    wrapped_agent::set(&session, agent);
    Ok(session)
}

/// What a hook has put in the place of an agent's command line.
fn run_line(args: &Args, agent: ExternalAgent, root: &std::path::Path) -> anyhow::Result<Exit> {
    let [line] = &args.words[..] else { bail!(Usage("--host takes one shell line.".into())) };
    let (dirs, folder) = (Dirs::from_env()?, std::env::current_dir().context("The current folder is gone.")?);
    let session = open_workspace(root, dirs.clone())
        .map_err(Into::into)
        .and_then(|workspace| external_session(args, &workspace, &[SIGTERM, SIGHUP, SIGINT]));
    let session = session.map_err(|cause| {
        let (title, state) = (agent.title(), dirs.state.display());
        anyhow::anyhow!(
            "{cause}\nThe command did not run. If {title} has its sandbox on, the person must let it write to {state}."
        )
    })?;
    let mut output = |bytes: &[u8]| drop(io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()));
    let result = exec::run_line(&session, &line.to_string_lossy(), &folder, io::stdin().is_terminal(), &mut output);
    conclude(&session, &result, true)
}

/// With `tells_all`, the report is printed after a success too.
fn conclude(session: &Session, result: &CommandResult, tells_all: bool) -> anyhow::Result<Exit> {
    let refusal = result.code.filter(|code| *code != Code::ToolError).map(|code| format!("{}: ", code.as_str()));
    let Some(status) = result.datum("exit_code").as_u64() else {
        output::warn(&format!("{}{}", refusal.unwrap_or_default(), result.text()));
        return Ok(Exit::of(session, result));
    };
    // A script that reads the error stream hears from bailiwick only when something went wrong.
    let report = result.datum("report").as_str().unwrap_or_default();
    if !report.is_empty() && (!result.success || result.datum("warns") == true || tells_all) {
        output::warn(&format!("{}{report}", refusal.unwrap_or_default()));
    }
    Ok(if status == 0 { Exit::of(session, result) } else { Exit(status as u8) })
}
