//! A persona: a prompt, a model and a set of tools that an agent takes on.

use std::path::PathBuf;

use bailiwick_intent::Scope;
use bailiwick_text as text;

use super::front_matter::{Fault, FrontMatter};
use super::{Definition, Definitions, Entry, Origin, Sort, grants};
use crate::base::outcome::Refusal;
use crate::session::grant::Grant;
use crate::session::role::{self, Role};
use crate::session::{Session, conversations};
use crate::workspace::Workspace;

const BUILT_IN: [(&str, &str); 3] = [
    ("architect", include_str!("built_in/architect.md")),
    ("builder", include_str!("built_in/builder.md")),
    ("reviewer", include_str!("built_in/reviewer.md")),
];
const KEYS: [&str; 8] =
    ["name", "description", "model", "tools", "allowed-tools", "disallowedTools", "scope", "maxTurns"];

#[derive(Clone, Debug)]
pub(crate) struct Persona {
    pub entry: Entry,
    pub model: Option<String>,
    /// Without a list it has every tool.
    pub tools: Option<Vec<Grant>>,
    pub denied: Vec<String>,
    /// It changes only what lies both here and in its intent's scope.
    pub scope: Option<Vec<String>>,
    pub max_turns: Option<u32>,
    /// Keys and tools that mean nothing here.
    pub unused: Vec<String>,
}

impl Definition for Persona {
    fn new(_: Sort, entry: Entry, matter: &FrontMatter, known: &[&str]) -> Result<Self, Fault> {
        let mut unused = matter.other_keys(&KEYS);
        let listed = matter.list("tools")?.or(matter.list("allowed-tools")?);
        let listed = listed.filter(|tools| !tools.iter().any(|tool| tool == "*" || tool.eq_ignore_ascii_case("all")));
        let scope = matter.list("scope")?;
        if let Some(Err(cause)) = scope.as_deref().map(Scope::new) {
            return Err(matter.fault("scope", cause.to_string().trim_end_matches('.').to_owned()));
        }
        let is_name = |model: &str| !model.contains(char::is_whitespace);
        let model =
            matter.parsed("model", "PROVIDER/NAME, or inherit", |model| is_name(model).then(|| model.to_owned()))?;
        let turns = |count: &str| count.parse().ok().filter(|count| *count > 0);
        Ok(Self {
            model: model.filter(|model| !model.eq_ignore_ascii_case("inherit")),
            tools: listed.map(|tools| grants::allowed(&tools, known, &mut unused)),
            denied: grants::denied(&matter.list("disallowedTools")?.unwrap_or_default(), known, &mut unused),
            max_turns: matter.parsed("maxTurns", "a whole number above 0", turns)?,
            entry,
            scope,
            unused,
        })
    }
}

impl Persona {
    /// Reads `content` as if it were a file of the user's.
    pub fn check(workspace: &Workspace, name: &str, content: &str) -> Result<Self, Refusal> {
        let mut definitions = Definitions::default();
        definitions.add_text(workspace, name, content, Origin::Own);
        let nameless = || Refusal::error("The agent has no name.", "Give one of letters, digits and dashes.");
        definitions.find(name)?.cloned().ok_or_else(nameless)
    }

    pub fn into_role(self) -> Role {
        Role {
            prompt: self.entry.located_body(),
            is_users_own: self.entry.origin == Origin::Own,
            agent: self.entry.name,
            model: self.model,
            max_turns: self.max_turns,

            tools: self.tools,
            denied: self.denied,
            bounds: Vec::from_iter(self.scope),
            ..Role::default()
        }
    }

    /// Its settings, one a line.
    pub fn terms(&self) -> Vec<(&'static str, String)> {
        let or = |list: Vec<String>, none: &str| if list.is_empty() { none.to_owned() } else { list.join(", ") };
        let tools = self.tools.as_ref().map(|tools| or(tools.iter().map(Grant::describe).collect(), "none"));
        let terms = [
            ("Model", self.model.clone().unwrap_or_else(|| "the one in use".into())),
            ("Tools", tools.unwrap_or_else(|| "all".into())),
            ("Denied", self.denied.join(", ")),
            ("Changes", self.scope.clone().map_or_else(|| "what its intent owns".into(), |scope| or(scope, "nothing"))),
            ("Turns", self.max_turns.map(|turns| turns.to_string()).unwrap_or_default()),
            ("Not used", self.unused.join(", ")),
        ];
        let given = terms.into_iter().filter(|(_, value)| !value.is_empty());
        given.map(|(label, value)| (label, text::one_line(&value, 600))).collect()
    }
}

impl Definitions<Persona> {
    fn add_text(&mut self, workspace: &Workspace, name: &str, content: &str, origin: Origin) {
        let (description, body) = Default::default();
        let entry = Entry { name: name.to_owned(), description, path: PathBuf::new(), origin, body };
        self.add(workspace, Sort::Agent, entry, Ok(content.to_owned()), &format!("{name}.md"));
    }
}

pub(crate) fn all(workspace: &Workspace) -> Definitions<Persona> {
    let mut definitions = Definitions::of(workspace, &[Sort::Agent]);
    BUILT_IN.iter().for_each(|(name, content)| definitions.add_text(workspace, name, content, Origin::BuiltIn));
    definitions
}

pub(crate) fn find(workspace: &Workspace, name: &str) -> Result<Persona, Refusal> {
    let definitions = all(workspace);
    definitions.find(name)?.cloned().ok_or_else(|| {
        let names: Vec<_> = definitions.sound().map(|persona| persona.entry.name.as_str()).collect();
        let what = format!("There is no agent \"{}\".", text::one_line(name, 80));
        Refusal::error(what, format!("Use one of: {}.", text::clip(&names.join(", "), 2000)))
    })
}

/// Has a conversation that has yet to begin take on the persona `name`.
pub fn adopt(session: &Session, name: &str) -> Result<(), Refusal> {
    let persona = find(session.workspace(), name)?;
    match role::of(session)? {
        Some(role) if role.agent == persona.entry.name => Ok(()),
        None if !conversations::exists(session.workspace(), session.id())? => role::take(session, persona.into_role()),
        _ => {
            let what = format!("Conversation {} did not begin as {}.", session.id(), persona.entry.name);
            Err(Refusal::error(what, "Leave out --agent, or start a new one."))
        }
    }
}
