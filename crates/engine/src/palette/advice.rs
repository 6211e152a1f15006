//! Next steps in a screen's own words, and as calls that a button or a key can make. They come from a call's result,
//! or from the reason why an agent has stopped.

use std::sync::LazyLock;

use bailiwick_ids::IntentId;
use bailiwick_known::providers;
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::form::{self, Field};
use super::{Invocation, phrase};
use crate::call::{Command, Surface};
use crate::commands::{
    APPROVAL_LIST, ASK, COMMIT, FLEET, FLEET_START, GC, INTENT_EDIT, KEPT_FILES, MODEL, MODEL_SETUP, PR, RESUME,
    REVIEW, REWIND, SETTING_SET, catalog,
};
use crate::fleet::{AGENTS, NO_PULL_REQUEST, NOT_COMMITTED, Row, State, USUAL_PERSONA};
use crate::session::advice::{self, Advice};
use crate::session::{Session, conversations};
use crate::workspace::{intents, named_settings};

/// Something quoted as code, or a flag. What stands in double quotes is only matched to be passed over.
static SPELT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#""[^"\n]*"|`(?<code>[^`]*)`|(?<with> with )?\B(?<flag>--approvals [a-z]+|--[a-z][a-z-]+)"#).ok()
});
/// What the command line calls otherwise than the catalog does.
const OTHER_NAMES: [(&str, &Command); 7] = [
    ("run_--resume", &RESUME),
    ("fleet_--board", &FLEET),
    ("fleet", &FLEET_START),
    ("kept", &KEPT_FILES),
    ("approvals", &APPROVAL_LIST),
    ("sessions", &RESUME),
    ("login", &MODEL_SETUP),
];
const OTHER_FLAGS: [(&str, &str); 3] = [("--check", "--checks"), ("--plan", "--goal"), ("--id", "--intent")];
/// The command line lists the ways to a model after these words. A screen has one form for them all.
const WAYS_TO_A_MODEL: &str = "Do one of these, then try again:";
const GO_ON: &str = "Go on";

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Advised {
    pub text: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Step {
    pub label: String,
    pub payload: Invocation,
}

impl Advised {
    pub fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), steps: Vec::new() }
    }

    fn reword(&mut self, session: &Session, surface: Surface, advice: &Advice) {
        let Some(spelt) = SPELT.as_ref().filter(|_| self.text.contains(&advice.text)) else { return };
        let words = spelt.replace_all(&advice.text, |found: &Captures| {
            let line = found.name("code").or(found.name("flag")).map_or("", |line| line.as_str());
            let with = found.name("with").map_or("", |with| with.as_str());
            let (words, step) = match way_on(advice, line) {
                // As in "choose another model with --model", the sentence has said it all.
                Some(step) if !with.is_empty() => (String::new(), step),
                Some(step) => (format!("“{}”", step.label), step),
                None => match (step(session, advice, line), surface) {
                    (None, _) => return found[0].to_owned(),
                    (Some(step), Surface::Terminal) if line.starts_with('/') => (line.to_owned(), step),
                    (Some(step), Surface::Terminal) => (format!("{with}{}", slash_line(&step.payload)), step),
                    (Some(step), Surface::Page) => (format!("{with}“{}”", step.label), step),
                },
            };
            commits_before(session, advice, &step.payload).into_iter().for_each(|first| self.offer(first));
            self.offer(step);
            words
        });
        self.text = self.text.replace(&advice.text, &words);
    }

    fn offer(&mut self, step: Step) {
        self.steps.extend(self.steps.iter().all(|known| known.label != step.label).then_some(step));
    }
}

impl Step {
    fn new(label: &str, command: &'static Command, args: Value) -> Self {
        Self { label: label.to_owned(), payload: Invocation::new(command, args) }
    }
}

/// `text` is from a call that the person made in `session`.
pub fn reworded(session: &Session, surface: Surface, text: &str) -> Advised {
    let mut advised = Advised::plain(text);
    advice::noted(session).iter().for_each(|advice| advised.reword(session, surface, advice));
    advised
}

/// Why the agent of a chat has stopped, or else that of a fleet which worked on `intent`.
pub fn of_reason(session: &Session, surface: Surface, intent: Option<&IntentId>, reason: &str) -> Advised {
    let again = match intent {
        Some(id) => Invocation::new(&FLEET_START, json!({"intents": [id]})),
        None => Invocation::new(&ASK, json!({"text": "Go on."})),
    };
    after(session, surface, again, reason)
}

/// Only the first line of a notice is bailiwick's own.
pub fn of_notice(session: &Session, surface: Surface, notice: &str) -> Advised {
    let (own, rest) = notice.split_at(notice.find('\n').unwrap_or(notice.len()));
    let Advised { text, steps } = of_reason(session, surface, None, own);
    Advised { text: text + rest, steps }
}

/// A row's step, and what can be done about its state. A board has no line to type into, so steps go by their labels.
pub fn of_row(session: &Session, row: &Row) -> Advised {
    let Some(id) = row.intent.as_ref().filter(|_| row.state.is_final()) else { return Advised::plain(&row.step) };
    let mut again = Step::new(GO_ON, &FLEET_START, json!({"intents": [id]}));
    if row.step.starts_with(NOT_COMMITTED) {
        again = Step::new("Commit", &COMMIT, json!({"intent": id}));
    } else if row.step.starts_with(NO_PULL_REQUEST) {
        again = Step::new("Open a pull request", &PR, json!({"intent": id}));
    } else if row.agent != USUAL_PERSONA && AGENTS.contains(&&*row.agent) {
        again.payload.args["with"] = json!(row.agent);
    }
    let mut advised = after(session, Surface::Page, again.payload.clone(), &row.step);
    let mut needs_rewind = false;
    for Step { payload, .. } in advised.steps.iter_mut().filter(|step| step.payload.command.id == REWIND.id) {
        *payload = Invocation::new(&REWIND, json!({"session": row.session})).asking(&[form::ALL]);
        // Until then, going on would fail in the same way.
        needs_rewind = !conversations::ends_rewound(session.workspace(), &row.session).unwrap_or(true);
    }
    if row.state == State::Blocked {
        advised.offer(Step::new("Reopen", &INTENT_EDIT, json!({"id": id, "status": "pending"})));
    } else if row.state == State::Stopped && !needs_rewind || again.label != GO_ON {
        advised.offer(again);
    }
    if row.file_count > 0 {
        advised.offer(Step::new("Review", &REVIEW, json!({"intent": id})));
    }
    advised
}

/// `again` is the call that takes the work up where `reason` has ended it.
fn after(session: &Session, surface: Surface, again: Invocation, reason: &str) -> Advised {
    let text = match reason.split_once(WAYS_TO_A_MODEL) {
        Some((cause, _)) => format!("{} Start with `bailiwick login`.", cause.trim_end()),
        None => reason.to_owned(),
    };
    let mut advised = Advised::plain(&text);
    let advice = Advice { text, command: again.command.id.to_owned(), args: again.args, may_quote: true };
    advised.reword(session, surface, &advice);
    advised
}

/// For a flag that says how an agent is run. A screen has a setting for that, unless the advised call takes it.
fn way_on(advice: &Advice, flag: &str) -> Option<Step> {
    let (key, advised) = (flag.strip_prefix("--")?.replace('-', "_"), catalog::find(&advice.command)?);
    if ["resume", "approvals wait"].contains(&&*key) {
        return [ASK.id, FLEET_START.id].contains(&advised.id).then(|| Step::new(GO_ON, advised, advice.args.clone()));
    }
    let label = if key == "model" { "Another model" } else { named_settings::find(Some(&key))?.title };
    let payload = match &*key {
        key if advised.schema()["properties"][key].is_object() => {
            Invocation::new(advised, advice.args.clone()).asking(&[key])
        }
        "model" => Invocation::new(&MODEL, json!({})),
        "base_url" => Invocation::new(&MODEL_SETUP, json!({})),
        key => Invocation::new(&SETTING_SET, json!({"key": key})).asking(&["value"]),
    };
    Some(Step { label: label.to_owned(), payload })
}

/// What a commit is advised to take along can also be committed by itself beforehand.
fn commits_before(session: &Session, advice: &Advice, Invocation { command, args, .. }: &Invocation) -> Vec<Step> {
    let along = args["with"].as_array().filter(|_| command.id == COMMIT.id && args["with"] != advice.args["with"]);
    let ids = along.into_iter().flatten().filter_map(Value::as_str).filter(|id| is_an_intent(session, id));
    ids.map(|id| Step::new(&format!("Commit {id} first"), &COMMIT, json!({"intent": id}))).collect()
}

fn is_an_intent(session: &Session, id: &str) -> bool {
    intents::listed(session.workspace()).is_ok_and(|all| all.find(id).is_some())
}

/// `line` is a command line of bailiwick's, a slash command, or flags to add to the call that was advised.
fn step(session: &Session, advice: &Advice, line: &str) -> Option<Step> {
    let (words, advised) = (shlex::split(line)?, catalog::find(&advice.command)?);
    let (command, rest) = match words.split_first()? {
        (first, _) if first.starts_with("--") => (advised, &words[..]),
        (first, rest) if first == "bailiwick" => [2, 1].into_iter().find_map(|count| {
            let (name, rest) = rest.split_at_checked(count)?;
            let other = OTHER_NAMES.iter().find(|(other, _)| *other == name.join("_")).map(|(_, command)| *command);
            Some((other.or_else(|| catalog::find(&name.join("_")))?, rest))
        })?,
        // In somebody else's words, it is more likely a path.
        (first, rest) => (catalog::find(first.strip_prefix('/').filter(|_| !advice.may_quote)?)?, rest),
    };
    // Messages name it only as the cause of a loss.
    (command.id != GC.id).then_some(())?;
    let is_again = words[0].starts_with("--")
        || words[0] == "bailiwick" && rest.is_empty() && command.schema() == advised.schema();
    let mut call = Invocation::new(command, if is_again { advice.args.clone() } else { json!({}) });
    let fields = if rest.is_empty() { Vec::new() } else { form::fields(session, command, &call.args) };
    let mut details = Vec::new();
    let mut unnamed = (0..fields.len()).filter(|index| !fields[*index].is_switch);
    for group in rest.chunk_by(|_, next| !next.starts_with("--")) {
        let Some((flag, values)) = group.split_first().filter(|(first, _)| first.starts_with("--")) else {
            for (word, index) in group.chunks(1).zip(&mut unnamed) {
                details.extend(give(session, advice, &mut call, &fields[index], word));
            }
            continue;
        };
        let flag = OTHER_FLAGS.iter().find(|(other, _)| other == flag).map_or(flag.as_str(), |(_, own)| own);
        let (index, implied) = phrase::named_by(&fields, flag)?;
        let (field, implied) = (&fields[index], [implied]);
        let is_implied = field.is_switch || implied[0] != "yes";
        let given = give(session, advice, &mut call, field, if is_implied { &implied } else { values });
        details.push(match given {
            // Its id tells a person nothing.
            _ if field.format == form::CONVERSATION => continue,
            Some(along) if field.format == form::NAMES && command.id == COMMIT.id => {
                format!("commit {} with {along}", call.args["intent"].as_str().unwrap_or("it"))
            }
            _ if field.is_switch && !field.hint.is_empty() => field.hint.clone(),
            Some(way) if field.name == "on_conflict" && way == "markers" => {
                "keep both sides between markers".to_owned()
            }
            Some(_) if field.name == "on_conflict" => "skip the files with a conflict".to_owned(),
            Some(given) if !field.is_switch => format!("{}: {given}", field.name.replace('_', " ")),
            _ => field.name.replace('_', " "),
        });
    }
    let intent = |command| form::argument_for(command, form::INTENT);
    if let Some((own, theirs)) = intent(command).zip(intent(advised)).filter(|_| rest.is_empty() && !is_again) {
        advice.args.get(theirs).filter(|_| command.id != FLEET_START.id).inspect(|id| call.args[own] = (*id).clone());
    }
    if command.id == MODEL_SETUP.id {
        // That sign-in needs a terminal.
        (call.args["provider"] != providers::CHATGPT.id).then_some(())?;
        call.asks = vec![form::ALL.to_owned()];
    }
    let label = match details.join(", ").replace('_', " ") {
        details if details.is_empty() && is_again && call.args["intents"].is_array() => GO_ON.to_owned(),
        details if details.is_empty() => command.title.to_owned(),
        details if is_again => details.get(..1)?.to_uppercase() + details.get(1..)?,
        details => format!("{} ({details})", command.title),
    };
    Some(Step { label, payload: call })
}

/// Fills in the field, and gives its text. A word such as `GLOB` only stands for a value, so that is asked for.
fn give(session: &Session, advice: &Advice, call: &mut Invocation, field: &Field, values: &[String]) -> Option<String> {
    let is_known =
        |value: &String| field.choices.contains(value) || field.format == form::NAMES && is_an_intent(session, value);
    let is_placeholder = |word: &String| !is_known(word) && word.chars().all(|it| it.is_ascii_uppercase() || it == ':');
    if values.iter().all(is_placeholder) {
        call.asks.push(field.name.clone());
        return None;
    }
    if advice.may_quote && !values.iter().all(is_known) {
        call.asks.push(field.name.clone());
    }
    call.args[&field.name] = field.value(session.workspace(), values);
    Some(values.join(" "))
}

/// As it is typed after a slash. What has spaces in it is left for the form.
fn slash_line(Invocation { command, args, .. }: &Invocation) -> String {
    let word = |(name, value): (&String, &Value)| match value {
        Value::Bool(true) => Some(format!("--{}", name.replace('_', "-"))),
        Value::String(text) if ["intent", "id"].contains(&name.as_str()) => Some(text.clone()),
        Value::String(text) => Some(format!("{name}={text}")),
        Value::Array(items) => {
            Some(format!("{name}={}", Vec::from_iter(items.iter().filter_map(Value::as_str)).join(",")))
        }
        Value::Number(number) => Some(format!("{name}={number}")),
        _ => None,
    };
    let mut words: Vec<_> =
        args.as_object().into_iter().flatten().filter_map(word).filter(|it| !it.contains(' ')).collect();
    words.sort_by_key(|word| word.contains('=') || word.starts_with("--"));
    format!("/{} {}", command.id, words.join(" ")).trim_end().to_owned()
}
