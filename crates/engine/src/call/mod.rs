//! What a command is, and one call of it on its way. The commands themselves lie further up.

pub(crate) mod placeholders;
pub(crate) mod rewrite;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bailiwick_intent::Intent;
use bailiwick_text as text;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::rewrite::Change;
use crate::base::outcome::{Outcome, Refusal};
use crate::base::schema;
use crate::session::approvals::Question;
use crate::session::{Caller, Session, advice, role};
use crate::workspace::Workspace;

/// How the description of an argument begins that no agent is told of.
pub(crate) const FOR_THE_PERSON: &str = "For the person only";

#[derive(Debug)]
pub struct Command {
    pub id: &'static str,
    pub title: &'static str,
    pub kind: Kind,
    pub audience: Audience,
    /// What a model is told about it.
    pub about: &'static str,
    /// A shorter description, which also puts the command among the compact profile's tools.
    pub terse: Option<&'static str>,
    /// The optional arguments that the compact profile requires. It is told of no others.
    terse_arguments: &'static [&'static str],
    /// A risky command asks first, and `--yes` does not answer for an agent.
    pub risky: bool,
    /// Its success is no news to an agent, as with a listing.
    pub quiet: bool,
    /// Its keys in a front end, unless the person binds others.
    pub keys: &'static [&'static str],
    /// What a front end does once the call has succeeded.
    pub directive: Option<Directive>,
    /// It only moves about in a front end, and has nothing for the bus to check or record.
    pub is_instant: bool,
    /// Worth listing among the recent commands.
    pub repeatable: bool,
    /// A front end gives it the session's intent, or asks for one.
    pub works_on_an_intent: bool,
    /// The one front end that offers it, if not both do.
    pub surface: Option<Surface>,
    /// For one whose other arguments depend on its first, which a form then asks for alone. Gives their stored values.
    pub(crate) present: Option<fn(&Workspace, &Value) -> Value>,
    schema: fn() -> Value,
    parse: fn(&Value) -> serde_json::Result<Parsed>,
}

/// The group that a command is shown in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Search,
    Launch,
    Create,
    Run,
    Navigate,
    Extend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surface {
    Terminal,
    Page,
}

/// Work that only a front end can do. Where it takes a value, that is the call's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    Answer,
    Ask,
    Compact,
    Copy,
    Details,
    Editor,
    Export,
    Help,
    History,
    Interrupt,
    Licenses,
    Model,
    New,
    Newline,
    Page,
    Palette,
    PasteImage,
    Plan,
    Quit,
    Reconnect,
    Resume,
    Review,
    Status,
    Suspend,
    Theme,
    Workspace,
}

/// Who may call a command. The person may call them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Agents, and it is in the model's tool list.
    Tool,
    /// Agents, but it takes no room in the tool list.
    Anyone,
    Person,
}

/// A command's parsed arguments, and its handler.
pub(crate) trait Action {
    /// One that keeps the default gets no target and no intent, so it can neither read nor change a file of the checkout.
    fn effect(&self) -> Effect<'_> {
        Effect::Govern
    }
    fn run(&self, call: &Call) -> Outcome;

    /// Whether it changes nothing that another call could see, so that it may run beside others like it.
    fn only_reads(&self, _session: &Session) -> bool {
        matches!(self.effect(), Effect::Read(_))
    }

    /// The calls of plainer tools that this one amounts to, if any. Personas, deny rules and hooks know only those.
    fn stands_for(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// Whether this call of a risky command has anything to ask about. A dry run has not.
    fn needs_approval(&self, _call: &Call) -> Result<bool, Refusal> {
        Ok(true)
    }

    /// A question of the action's own, asked in every mode and in place of the usual one.
    fn question(&self, _call: &Call) -> Result<Option<Question>, Refusal> {
        Ok(None)
    }

    /// What a lasting yes to this call of a risky command covers; by default, calls with the same arguments.
    fn topic(&self, call: &Call) -> Result<String, Refusal> {
        Ok(format!("{} {}", call.command.id, call.args))
    }

    /// What the person is shown before a risky command runs; by default, its arguments.
    fn preview(&self, _call: &Call) -> Result<Option<String>, Refusal> {
        Ok(None)
    }
}

/// What an action is about to do, which is all that the steps of the bus need to judge it.
#[derive(Clone, Copy)]
pub(crate) enum Effect<'a> {
    /// Reads this file or folder.
    Read(&'a str),
    Write(&'a dyn Change),
    /// Runs this command line.
    Execute(&'a str),
    /// Talks to a server. A local one may write what the intent owns.
    Consult,
    /// Works on intents, approvals or other records, and needs no intent even in strict mode.
    Govern,
}

pub(crate) struct Parsed {
    pub action: Box<dyn Action>,
    /// Names of arguments that the command does not have.
    pub ignored: Vec<String>,
}

impl Command {
    pub(crate) const fn new<A>(id: &'static str, title: &'static str, kind: Kind) -> Self
    where
        A: Action + DeserializeOwned + JsonSchema + 'static,
    {
        let (schema, parse) = (schema::whole::<A>, parse::<A>);
        Self {
            id,
            title,
            kind,
            audience: Audience::Person,
            about: title,
            terse: None,
            terse_arguments: &[],
            risky: false,
            quiet: false,
            keys: &[],
            directive: None,
            is_instant: false,
            repeatable: true,
            works_on_an_intent: false,
            surface: None,
            present: None,
            schema,
            parse,
        }
    }

    pub(crate) const fn tool(self, about: &'static str) -> Self {
        Self { audience: Audience::Tool, about, ..self }
    }

    /// For the reference, where the title leaves something out.
    pub(crate) const fn described(self, about: &'static str) -> Self {
        Self { about, ..self }
    }

    pub(crate) const fn for_anyone(self) -> Self {
        Self { audience: Audience::Anyone, ..self }
    }

    pub(crate) const fn terse(self, about: &'static str) -> Self {
        Self { terse: Some(about), ..self }
    }

    pub(crate) const fn terse_arguments(self, terse_arguments: &'static [&'static str]) -> Self {
        Self { terse_arguments, ..self }
    }

    pub(crate) const fn risky(self) -> Self {
        Self { risky: true, ..self }
    }

    pub(crate) const fn quiet(self) -> Self {
        Self { quiet: true, ..self }
    }

    pub(crate) const fn keys(self, keys: &'static [&'static str]) -> Self {
        Self { keys, ..self }
    }

    pub(crate) const fn directs(self, directive: Directive) -> Self {
        Self { directive: Some(directive), ..self.quiet() }
    }

    pub(crate) const fn instant(self) -> Self {
        Self { is_instant: true, ..self.unrepeatable() }
    }

    pub(crate) const fn unrepeatable(self) -> Self {
        Self { repeatable: false, ..self }
    }

    pub(crate) const fn on_an_intent(self) -> Self {
        Self { works_on_an_intent: true, ..self }
    }

    pub(crate) const fn only_in(self, surface: Surface) -> Self {
        Self { surface: Some(surface), ..self }
    }

    pub(crate) const fn showing(self, present: fn(&Workspace, &Value) -> Value) -> Self {
        Self { present: Some(present), ..self }
    }

    /// Whether it belongs in the tool list of the session's model.
    pub fn is_offered_to(&self, session: &Session) -> bool {
        let is_listed = || role::of(session).ok().flatten().is_some_and(|role| role.lists(self.id, None));
        (self.audience == Audience::Tool || is_listed()) && role::may_call(session, self.id)
    }

    /// The JSON Schema of the arguments.
    pub fn schema(&self) -> Value {
        schema::for_providers(&self.whole_schema())
    }

    pub(crate) fn whole_schema(&self) -> Value {
        (self.schema)()
    }

    /// The same, less the arguments whose description says that they are for the person only.
    pub fn schema_for_agents(&self) -> Value {
        let is_persons =
            |argument: &Value| argument["description"].as_str().is_some_and(|it| it.starts_with(FOR_THE_PERSON));
        let mut schema = self.schema();
        schema
            .get_mut("properties")
            .and_then(Value::as_object_mut)
            .into_iter()
            .for_each(|all| all.retain(|_, it| !is_persons(it)));
        schema
    }

    /// The schema with required arguments only, and no descriptions.
    pub fn terse_schema(&self) -> Value {
        schema::terse(self.schema(), self.terse_arguments)
    }

    pub(crate) fn parse(&self, args: &Value) -> Result<Parsed, Refusal> {
        if !args.is_object() {
            let what = format!("The arguments of {} are not a JSON object: {}.", self.id, unquoted(args));
            return Err(Refusal::error(what, format!("Nothing was done. It takes {}.", self.signature())));
        }
        if let Some(what) =
            (self.audience == Audience::Person).then(|| schema::too_small(args, &self.whole_schema())).flatten()
        {
            return Err(Refusal::error(what, "Nothing was done."));
        }
        (self.parse)(args).or_else(|_| (self.parse)(&schema::coerce(args, &self.schema()))).map_err(|cause| {
            let cause = schema::without_type_names(&cause.to_string());
            let what = format!("Wrong arguments for {}: {}.", self.id, text::one_line(&cause, 200));
            Refusal::error(what, format!("Nothing was done. It takes {}.", self.signature()))
        })
    }

    /// As [`Self::parse`]. A person has filled in a form, and knows nothing of types or signatures.
    pub(crate) fn parse_for(&self, caller: Caller, args: &Value) -> Result<Parsed, Refusal> {
        self.parse(args).map_err(|refusal| {
            let plain =
                || schema::too_small(args, &self.whole_schema()).or_else(|| schema::misfit(args, &self.schema()));
            let what = (caller == Caller::Person && args.is_object()).then(plain).flatten();
            what.map_or(refusal, |what| Refusal::error(what, "Nothing was done."))
        })
    }

    /// The arguments as `{required, optional?}`.
    pub fn signature(&self) -> String {
        schema::signature(&self.schema())
    }
}

fn parse<A: Action + DeserializeOwned + 'static>(args: &Value) -> serde_json::Result<Parsed> {
    let mut ignored = Vec::new();
    let action: A = serde_ignored::deserialize(args, |name| ignored.push(name.to_string()))?;
    Ok(Parsed { action: Box::new(action), ignored })
}

fn unquoted(args: &Value) -> String {
    text::one_line(&args.as_str().map_or_else(|| args.to_string(), str::to_owned), 120)
}

/// One call on its way. The steps of the bus fill in what they establish.
pub(crate) struct Call<'a> {
    pub session: &'a Arc<Session>,
    pub workspace: &'a Workspace,
    pub caller: Caller,
    pub command: &'static Command,
    pub args: &'a Value,
    /// The open intent that the call works under, set by the handshake step.
    pub intent: Option<Intent>,
    /// The real, absolute path that it reads or writes, set by the scope step.
    pub target: PathBuf,
    /// The same for each of a change's paths, of which `target` is the first.
    pub targets: Vec<PathBuf>,
    /// The names of the targets that the intent does not own, set by the scope step. The approval step asks about them.
    pub outside: Vec<PathBuf>,
    /// Tells the agent what the person added to the scope on the way.
    pub scope_note: Option<String>,
}

impl Call<'_> {
    /// Marks `step` as a next step, which a screen then puts in its own words. A refusal's own needs no mark.
    pub fn advise(&self, step: impl Into<String>) -> String {
        let step = step.into();
        advice::note(self.session, self.caller, (self.command.id, self.args), &step, false);
        step
    }

    /// As [`Self::advise`], for words with a next step that may also quote somebody else.
    pub fn relay(&self, words: impl Into<String>) -> String {
        let words = words.into();
        advice::note(self.session, self.caller, (self.command.id, self.args), &words, true);
        words
    }

    /// Whether a search or a listing leaves out the real `path`, because a deny rule covers it.
    pub fn is_denied(&self, path: &Path) -> bool {
        self.denied()(path)
    }

    /// As [`Call::is_denied`], for many paths.
    pub fn denied(&self) -> impl Fn(&Path) -> bool + use<> {
        let (permissions, is_person) =
            (self.workspace.permissions.last(self.workspace.root()), self.caller == Caller::Person);
        move |path| !is_person && permissions.unreadable.covering(path).is_some()
    }

    /// Whether nothing of this call's session will be there for the next call.
    pub fn is_one_off(&self) -> bool {
        self.caller == Caller::Script && self.session.is_anonymous
    }
}
