//! Starting a fleet from a front end. It is a process of its own, which outlives the front end.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::fleet::{FLEET, FLEET_STOP};
use crate::base::files;
use crate::base::schema;
use crate::commands::prelude::*;
use crate::fleet::{USUAL_PERSONA, presence};
use crate::session::approvals::{Question, Risk};

pub const FLEET_START: Command =
    Command::new::<Start>("fleet_start", "Start a fleet on the open intents", Kind::Launch).quiet();

const POLL: Duration = Duration::from_millis(20);

#[derive(Deserialize, JsonSchema)]
struct Start {
    /// By default all that are open
    #[schemars(extend("format" = "intent"))]
    intents: Option<Vec<String>>,
    /// How many agents at once; by default 4
    #[schemars(range(min = 1))]
    jobs: Option<u32>,
    /// Make one commit for each finished intent
    commit: Option<bool>,
    /// Open a pull request for each finished intent
    pr: Option<bool>,
    /// Instead of intents: a goal for a model to split into new ones
    #[schemars(extend("format" = "prose"))]
    goal: Option<String>,
    /// claude, codex or gemini; by default the built-in agent
    #[schemars(extend("format" = "program"))]
    with: Option<String>,
    /// PROVIDER/NAME; by default this conversation's
    #[schemars(extend("format" = "model"))]
    model: Option<String>,
    base_url: Option<String>,
    /// US dollars for all agents together
    #[schemars(range(min = 0))]
    max_cost: Option<f64>,
}

impl Action for Start {
    /// Only a fleet that ships its work asks, so the command's row must not promise a question.
    fn question(&self, call: &Call) -> Result<Option<Question>, Refusal> {
        // A lasting yes to commits is none to pushes.
        let pushes = if self.pr == Some(true) { " with pull requests" } else { "" };
        let topic = format!("{}{pushes} by the person", FLEET_START.id);
        let asks = [self.commit, self.pr].contains(&Some(true)) && call.session.is_on_screen();
        Ok(asks.then(|| Question::new(Risk::Risky, topic, FLEET_START.title, schema::in_words(call.args))))
    }

    fn run(&self, call: &Call) -> Outcome {
        let failed = |cause| Refusal::error(format!("The fleet did not start: {cause}."), "Run `bailiwick fleet`.");
        let (log, _only_starter) =
            (call.workspace.store.dir().join("fleet.log"), call.workspace.store.lock("fleet.log")?);
        // A fleet that still runs keeps writing to the old file.
        let _ = fs::remove_file(&log);
        let output = File::create(&log).map_err(|cause| files::io_refusal("write", &log, &cause))?;
        let mut command = process::Command::new(std::env::current_exe().map_err(failed)?);
        command.args(self.arguments(call)?).current_dir(call.workspace.root()).process_group(0);
        command.stdin(Stdio::null()).stdout(output.try_clone().map_err(failed)?).stderr(output);
        let mut child = command.spawn().map_err(failed)?;
        let outcome = loop {
            let has_ended = child.try_wait().map_err(failed)?.is_some();
            match first_word(call, &log, has_ended) {
                Some(outcome) => break outcome,
                None if call.session.is_interrupted() => {
                    let _ = child.kill();
                    break Err(Refusal::plain(Code::Rejected, "Interrupted before the fleet had started."));
                }
                None => std::thread::sleep(POLL),
            }
        };
        std::thread::spawn(move || child.wait());
        outcome
    }
}

impl Start {
    /// Each value is joined to its flag, and the ids follow `--`, so that none can pass for a flag.
    fn arguments(&self, call: &Call) -> Result<Vec<String>, Refusal> {
        let (model, base_url, max_cost) = presence::flags_in_use(call.session)?;
        let is_built_in = self.with.as_ref().is_none_or(|agent| agent == USUAL_PERSONA);
        let (model, base_url) = match self.model {
            // Another maker's agent has a model of its own, but a plan is made by the built-in one.
            None if is_built_in || self.goal.is_some() => (model, self.base_url.clone().or(base_url)),
            _ => (self.model.clone(), self.base_url.clone()),
        };
        let valued = [
            ("jobs", self.jobs.map(|jobs| jobs.to_string())),
            ("plan", self.goal.clone()),
            ("with", self.with.clone()),
            ("model", model),
            ("base-url", base_url),
            ("max-cost", self.max_cost.or(max_cost).map(|cost| cost.to_string())),
        ];
        let mut arguments = ["fleet", "--json", "--approvals=wait"].map(str::to_owned).to_vec();
        arguments.extend(valued.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))));
        arguments.extend((self.commit == Some(true)).then(|| "--commit".to_owned()));
        arguments.extend((self.pr == Some(true)).then(|| "--pr".to_owned()));
        arguments.push("--".to_owned());
        arguments.extend(self.intents.iter().flatten().cloned());
        Ok(arguments)
    }
}

/// Whether the fleet got under way, once its events tell.
fn first_word(call: &Call, log: &Path, has_ended: bool) -> Option<Outcome> {
    let printed = fs::read(log).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default();
    let mut events = printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut notices = String::new();
    let told = events.find_map(|event| match event["type"].as_str()? {
        "notice" => {
            notices += &format!("\n{}", event["text"].as_str()?);
            None
        }
        "fleet" => {
            let intents = text::counted(event["intents"].as_array()?.len(), "intent");
            let follow = call.advise(format!("`/{}` shows it, and `/{}` stops it.", FLEET.id, FLEET_STOP.id));
            let data = json!({"fleet": event["fleet"], "intents": event["intents"]});
            Some(Ok(Output::new(format!("A fleet has started on {intents}. {follow}{notices}")).with_data(data)))
        }
        "session" => {
            let told = "An agent is planning. Its plan will wait for your approval, and then the fleet starts.";
            Some(Ok(Output::new(told).with_data(json!({"session": event["session"]}))))
        }
        "done" => Some(Err(Refusal::plain(Code::ToolError, event["message"].as_str()?))),
        _ => None,
    });
    let complaint =
        || format!("The fleet did not start: {}", text::one_line(printed.lines().next().unwrap_or(""), 400));
    told.or_else(|| has_ended.then(|| Err(Refusal::plain(Code::ToolError, complaint()))))
}
