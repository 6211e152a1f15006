//! `bailiwick schedule`.

use bailiwick_engine::commands::{SCHEDULE_ADD, SCHEDULE_LIST, SCHEDULE_REMOVE};
use serde::Serialize;
use serde_json::json;

use crate::front::{self, Exit};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Have a task or a command run at set times
    Add(Box<NewSchedule>),
    /// List the schedules with their last runs, or one with all its runs
    List {
        id: Option<i64>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a schedule and the record of its runs
    Remove { id: i64 },
    /// Run what is due, and print a line for each run. Made for the system's cron
    RunDue {
        /// Print JSON Lines
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args, Serialize)]
pub struct NewSchedule {
    /// Minute, hour, day, month and weekday, in quotes: "30 2 * * MON-FRI"
    cron: String,
    /// What an agent is to do, in plain words
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    task: Option<String>,
    /// Instead of a task, call this command of the catalog as `bailiwick do` would
    #[arg(long, value_name = "ID")]
    command: Option<String>,
    /// The command's arguments
    #[arg(long, value_name = "JSON", requires = "command")]
    args: Option<String>,
    /// A time zone such as Europe/Berlin; by default this system's
    #[arg(long, value_name = "NAME", visible_alias = "tz")]
    zone: Option<String>,
    /// Work under this intent, and no other
    #[arg(long, value_name = "ID", conflicts_with = "scope")]
    intent: Option<String>,
    /// Each run works under a new intent that owns these globs
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    scope: Vec<String>,
    /// A command that must pass before the task counts as done; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// By default that of the settings when it runs
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// The provider's address, ending in /v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Stop a run once it has spent this many US dollars
    #[arg(long, value_name = "USD", value_parser = crate::run::dollars)]
    max_cost: Option<f64>,
    /// Print JSON
    #[arg(long)]
    #[serde(skip)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    match args {
        Args::Add(schedule) => front::as_person(&SCHEDULE_ADD, json!(schedule), schedule.json),
        Args::List { id, json } => front::as_person(&SCHEDULE_LIST, json!({"id": id}), json),
        Args::Remove { id } => front::as_person(&SCHEDULE_REMOVE, json!({"id": id}), false),
        Args::RunDue { json } => run_due(json),
    }
}

/// Silent when nothing is due, since cron mails whatever is printed.
fn run_due(as_json: bool) -> anyhow::Result<Exit> {
    let (workspace, interrupt, listener) = (front::workspace()?, front::interrupt()?, front::notices_only());
    let mut exit = Exit::DONE;
    for run in bailiwick_agent::run_due(&workspace, &interrupt, &listener)? {
        match &run {
            Ok(run) if as_json => output::print_json(run),
            Ok(run) => output::print(&format!("Schedule {} {}\n", run.schedule, run.summary())),
            Err(error) => output::warn(&error.to_string()),
        }
        exit = match run.as_ref().map(|run| run.outcome.as_str()) {
            Ok("done") => exit,
            Ok("interrupted") => Exit::INTERRUPTED,
            _ => Exit::FAILED,
        };
    }
    Ok(exit)
}
