//! `bailiwick fleet`: many intents at once, shown as a board, as lines or as events.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{anyhow, bail};
use bailiwick_agent::fleet::{self, Event, Fleet, Local, Report, Settings};
use bailiwick_agent::kubernetes::{self, Cluster, ONLY_BUILT_IN};
use bailiwick_agent::{Ending, Event as AgentEvent, Options, Pool, StopReason};
use bailiwick_engine::commands::{FLEET, check_remote};
use bailiwick_engine::fleet::{AGENTS, MAX_JOBS, Row, State, USUAL_PERSONA, table};
use bailiwick_engine::workspace::intents;
use bailiwick_engine::{IntentId, Session, Workspace, locked};
use bailiwick_text as text;
use serde_json::json;

use crate::front::{self, Exit, Usage};
use crate::output::{self, Style};
use crate::progress::Progress;
use crate::run::{self, ApprovalArgs, ModelArgs};
use crate::{ask, chat, progress};

const LOCAL_JOBS: u32 = 4;
const NOTHING_OPEN: &str =
    "No intent is open. `bailiwick intent new` makes one, and `bailiwick fleet --plan GOAL` several.";

#[derive(clap::Args)]
pub struct Args {
    /// The intents to work on; by default all that are open
    #[arg(value_name = "ID")]
    intents: Vec<IntentId>,
    /// Have a model split this goal into new intents, and work on those once you approve
    #[arg(long, value_name = "GOAL", conflicts_with = "intents")]
    plan: Option<String>,
    /// The agent for each intent that names none: another maker's runs headless, with your own sign-in
    #[arg(long, value_name = "AGENT", value_parser = AGENTS)]
    with: Option<String>,
    /// Where the agents work: in this checkout, or each in a Job, through kubectl and its current context
    #[arg(long, value_name = "PLACE", value_enum, default_value_t = Place::Local)]
    on: Place,
    /// For --on kubernetes: an image that holds bailiwick and git
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// How many agents work at once; by default 4, and 128 on Kubernetes
    #[arg(long, short, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_JOBS)))]
    jobs: Option<u32>,
    /// Run intents together even if their scopes may overlap
    #[arg(long)]
    allow_overlap: bool,
    /// Make one commit for each finished intent
    #[arg(long)]
    commit: bool,
    /// Push a branch for each finished intent, and open or update its pull request
    #[arg(long)]
    pr: bool,
    /// Start nothing: show the agents that are at work in this checkout
    #[arg(long, conflicts_with_all = ["intents", "plan", "commit", "pr"])]
    board: bool,
    #[command(flatten)]
    approvals: ApprovalArgs,
    /// Print events as JSON Lines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Place {
    Local,
    Kubernetes,
}

/// What is known of a fleet when it ends, however it ends.
#[derive(Default)]
struct Account {
    agents: Vec<Row>,
    pool: Option<Arc<Pool>>,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let has_screen = !args.json && chat::has_screen();
    if args.board && has_screen {
        return bailiwick_tui::watch_agents(&front::workspace()?, &*front::interrupt()?).map(|()| Exit::DONE);
    } else if args.board {
        return front::as_person(&FLEET, json!({}), args.json);
    }
    let mut account = Account::default();
    let (exit, reason, message) = run::verdict(work(args, has_screen, &mut account));
    let (agents, spent) = (account.agents, account.pool.map(|pool| pool.spent()).unwrap_or_default());
    let success = exit == Exit::DONE;
    let message = if success && agents.is_empty() { NOTHING_OPEN.to_owned() } else { message };
    if args.json {
        let done = json!({"type": "done", "success": success, "reason": reason, "message": message, "agents": agents, "spent": spent});
        output::print_json(&done);
    } else if !agents.is_empty() {
        output::print(&format!("{}\n", text::printable(&table(&agents, None).join("\n"))));
        let done = agents.iter().filter(|agent| agent.state == State::Done).count();
        output::print(&format!("\n{done} of {} done. {}\n", agents.len(), progress::describe(spent)));
    } else if success {
        output::print(&format!("{message}\n"));
    }
    if !success {
        output::warn(&message);
    }
    Ok(exit)
}

fn work(args: &Args, has_screen: bool, account: &mut Account) -> anyhow::Result<Ending> {
    let workspace = front::workspace()?;
    workspace.notices().iter().for_each(|notice| output::warn(notice));
    let options = args.model.options()?;
    account.pool = Some(Pool::new(&workspace, options.max_cost));
    let mut settings = Settings {
        intents: args.intents.clone(),
        jobs: args.jobs.unwrap_or(if args.on == Place::Local { LOCAL_JOBS } else { MAX_JOBS }) as usize,
        allow_overlap: args.allow_overlap,
        commit: args.commit,
        driver: Arc::new(driver(args, &workspace)?),
        pr: args.pr,
        answering: args.approvals.answering(),
        interrupt: front::interrupt()?,
        options: Options { pool: account.pool.clone(), ..options },
    };
    if args.pr {
        check_remote(&workspace)?;
    }
    kubernetes::tidy(&workspace)?.iter().for_each(|warning| output::warn(warning));
    if let Some(goal) = &args.plan {
        if goal.trim().is_empty() {
            bail!(Usage("The goal is empty. Say what to do, as in: bailiwick fleet --plan \"add CSV export\"".into()));
        }
        intents::all(&workspace)?;
        let listener = run::listener(args.json, Progress::default());
        let front = front::asking(&workspace, settings.answering, settings.interrupt.clone(), listener.clone());
        match fleet::plan(&Session::open(&workspace, None, front)?, goal, &settings.options, listener)? {
            Ok(intents) => settings.intents = intents,
            Err(ending) => return Ok(ending),
        }
    }
    let interrupt = Arc::clone(&settings.interrupt);
    let notices = Notices::default();
    let listener = if has_screen { keeper(Arc::clone(&notices)) } else { listener(&workspace, args.json) };
    let Some(fleet) = Fleet::prepare(&workspace, settings, listener)? else { return Ok(Ending::Done) };
    let warning = Vec::from_iter(locked(&notices).iter().cloned()).join(" ");
    let report = if has_screen { run_under_board(fleet, &workspace, &interrupt, &warning)? } else { fleet.run()? };
    locked(&notices).iter().for_each(|notice| output::warn(notice));
    let ending = if interrupt.load(Ordering::Relaxed) { Ending::Interrupted } else { ending(&report) };
    account.agents = report.agents;
    Ok(ending)
}

/// Even a local fleet fetches the work of Jobs that an earlier one has left.
fn driver(args: &Args, workspace: &Workspace) -> anyhow::Result<Cluster> {
    let image = args.image.as_ref().or(workspace.config().kubernetes.image.as_ref());
    let (image, with) = match (args.on, args.with.as_deref()) {
        (Place::Local, _) if args.image.is_some() => bail!(Usage("--image is for --on kubernetes. Add that.".into())),
        (Place::Local, with) => (None, with),
        (_, Some(with)) if with != USUAL_PERSONA => bail!(Usage(format!("{ONLY_BUILT_IN} Leave out --with or --on."))),
        _ if image.is_none() => {
            bail!(Usage("Name the Pods' image with --image, or as `image` under [kubernetes].".into()))
        }
        _ => (image.cloned(), Some(USUAL_PERSONA)),
    };
    Ok(Cluster::new(image, Arc::new(Local { with: with.map(str::to_owned) }), args.approvals.answering()))
}

fn run_under_board(
    fleet: Fleet,
    workspace: &Arc<Workspace>,
    interrupt: &AtomicBool,
    warning: &str,
) -> anyhow::Result<Report> {
    let working = std::thread::spawn(move || fleet.run());
    if let Err(error) = bailiwick_tui::follow_fleet(workspace, interrupt, warning, &|| working.is_finished()) {
        // Nobody could answer or stop its agents any more.
        interrupt.store(true, Ordering::Relaxed);
        output::warn(&format!("The terminal failed, so the fleet stops: {error}"));
    }
    Ok(working.join().map_err(|_| anyhow!("The fleet crashed. Please report this as a bug."))??)
}

fn ending(Report { agents, uncommitted, unshipped }: &Report) -> Ending {
    let count = |state| agents.iter().filter(|agent| agent.state == state).count();
    let blocked = "blocked. `bailiwick diff ID` shows one's changes, `bailiwick undo ID` takes them back, and \
                   `bailiwick intent edit ID --status pending` reopens it";
    let problems = [
        (count(State::Blocked), blocked),
        (count(State::Stopped), "stopped. `bailiwick fleet` goes on from there"),
        (count(State::Skipped), "skipped"),
        (*uncommitted, "not committed. `bailiwick commit ID` says more"),
        (*unshipped, "without a pull request. `bailiwick pr ID` says more"),
    ];
    let lines = problems.iter().filter(|(count, _)| *count > 0);
    let lines: Vec<_> = lines.map(|(count, what)| format!("{} {what}.", text::counted(*count, "intent"))).collect();
    if lines.is_empty() { Ending::Done } else { StopReason::Unfinished.because(lines.join("\n")) }
}

/// Every agent has the same things to remark on, such as an AGENT.md over its budget.
type Notices = Arc<Mutex<BTreeSet<String>>>;

/// Prints nothing, since the board has the screen.
fn keeper(notices: Notices) -> fleet::Listener {
    Arc::new(move |event| {
        if let Event::Agent { event: AgentEvent::Notice { text }, .. } = event {
            locked(&notices).insert(text.to_owned());
        }
    })
}

/// For when there is no board. Questions are asked on the terminal if there is one, and notices are given once.
fn listener(workspace: &Arc<Workspace>, as_json: bool) -> fleet::Listener {
    let (asker, noticed) = (ask::asker(workspace), Notices::default());
    Arc::new(move |event| {
        let is_new = |text: &str| locked(&noticed).insert(text.to_owned());
        match event {
            _ if as_json => output::print_json(&event),
            Event::Agent { event: AgentEvent::Notice { text }, .. } if is_new(text) => output::warn(text),
            event => line(event).iter().for_each(|line| output::print_aside(&format!("{line}\n"))),
        }
        if let Event::Agent { event, .. } = event {
            asker(event);
        }
    })
}

fn line(event: Event) -> Option<String> {
    let (style, line) = match event {
        Event::Fleet { intents, jobs, .. } => {
            (Style::Bold, format!("A fleet on {}, up to {jobs} at once", text::counted(intents.len(), "intent")))
        }
        Event::Member { intent, state, step, .. } => {
            let style = match state {
                State::Done => Style::Green,
                state if state.is_final() => Style::Red,
                _ => Style::Dim,
            };
            (style, format!("{intent} {state}: {step}"))
        }
        Event::Check { check, success: true, .. } => (Style::Dim, format!("Passes on the settled tree: {check}")),
        Event::Check { check, .. } => (Style::Red, format!("Fails on the settled tree: {check}")),
        Event::Agent { event: AgentEvent::Retry { reason, wait_ms }, member } => {
            (Style::Yellow, format!("{member}: {}", progress::retrying(reason, wait_ms)))
        }
        Event::Commit { .. } | Event::PullRequest { .. } | Event::Agent { .. } => return None,
    };
    Some(style.paint(&text::one_line(&line, 400)))
}
