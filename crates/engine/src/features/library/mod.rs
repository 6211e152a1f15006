//! Markdown files that shape an agent's work: personas, skills and slash commands. They are read anew on each use.
//!
//! Like `AGENTS.md` they are only words: none of them runs anything or loosens a rule.

pub(crate) mod front_matter;
pub(crate) mod grants;
pub mod instructions;
pub mod listing;
pub mod persona;
pub mod prompts;
pub(crate) mod receipts;

use std::fs;
use std::path::{Path, PathBuf};

use bailiwick_text as text;
use bailiwick_text::encoding::Text;
use serde::{Deserialize, Serialize};

use self::front_matter::{Fault, FrontMatter};
use self::receipts::Receipt;
use crate::base::dirs::RECORDS_DIR;
use crate::base::outcome::{Code, Refusal};
use crate::base::{files, paths};
use crate::workspace::access::hidden;
use crate::workspace::protected::Protection;
use crate::workspace::{Workspace, records};

pub(crate) const MAX_FILE_BYTES: u64 = 256 << 10;
pub(crate) const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 1024;
/// In one folder, with those below it.
const MAX_FILES: usize = 1000;
const MAX_DEPTH: usize = 3;
const SKILL_FILE: &str = "SKILL.md";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Sort {
    Agent,
    Skill,
    Command,
}

impl Sort {
    pub fn folder(self) -> String {
        format!("{self}s")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Repository,
    /// The user's own folders.
    Own,
    Extension {
        name: String,
        folder: PathBuf,
    },
    BuiltIn,
}

/// One file, with what all sorts have in common.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: String,
    pub description: String,
    /// Empty for a built-in one.
    pub path: PathBuf,
    pub origin: Origin,
    pub body: String,
}

/// What a sort makes of its front matter.
pub(crate) trait Definition: Sized {
    fn new(sort: Sort, entry: Entry, matter: &FrontMatter, tools: &[&str]) -> Result<Self, Fault>;
}

/// Definitions by name. Of two with one name the first counts, even if it is broken: it must not give way unnoticed.
pub(crate) struct Definitions<T> {
    slots: Vec<(String, Result<T, String>)>,
}

impl<T> Default for Definitions<T> {
    fn default() -> Self {
        Self { slots: Vec::new() }
    }
}

impl<T: Definition> Definitions<T> {
    /// The repository's, the user's, and those of extensions.
    pub fn of(workspace: &Workspace, sorts: &[Sort]) -> Self {
        let mut definitions = Self::default();
        for (base, origin) in bases(workspace) {
            sorts.iter().for_each(|&sort| definitions.add_from(workspace, sort, &base.join(sort.folder()), &origin));
        }
        for receipt in receipts::installed(workspace) {
            definitions.add_extension(workspace, sorts, &receipt, &workspace.dirs.extensions().join(&receipt.name));
        }
        definitions
    }

    pub fn add_extension(&mut self, workspace: &Workspace, sorts: &[Sort], receipt: &Receipt, folder: &Path) {
        let origin = Origin::Extension { name: receipt.name.clone(), folder: folder.to_owned() };
        for (sort, inner) in receipt.parts.iter().filter(|(sort, _)| sorts.contains(sort)) {
            self.add_from(workspace, *sort, &folder.join(inner), &origin);
        }
    }

    /// Adds the definition at `place`, or all that lie in it.
    fn add_from(&mut self, workspace: &Workspace, sort: Sort, place: &Path, origin: &Origin) {
        let mut found = Vec::new();
        collect(sort, place, "", 0, &mut found);
        if found.len() > MAX_FILES {
            let what =
                format!("{} holds more than {MAX_FILES} {}; the rest are not read.", place.display(), sort.folder());
            self.slots.push((String::new(), Err(what)));
        }
        for (name, path) in found.into_iter().take(MAX_FILES) {
            let content = read(workspace, &path, origin);
            let label = text::one_line(&workspace.shown(&path).to_string_lossy(), 400);
            let entry = Entry { name, description: String::new(), path, origin: origin.clone(), body: String::new() };
            self.add(workspace, sort, entry, content, &label);
        }
    }

    /// `entry` has the name that its path gives it, and `label` is how to speak of its file.
    fn add(
        &mut self,
        workspace: &Workspace,
        sort: Sort,
        mut entry: Entry,
        content: Result<String, String>,
        label: &str,
    ) {
        let located = |(line, what): Fault| format!("{label}:{line}: {what}.");
        let matter = content.and_then(|content| fill_in(sort, &mut entry, &content).map_err(located));
        if let Origin::Extension { name, .. } = &entry.origin {
            entry.name = format!("{name}:{}", entry.name);
        }
        if self.slots.iter().all(|(known, _)| *known != entry.name) {
            let name = entry.name.clone();
            let made = matter.and_then(|matter| T::new(sort, entry, &matter, &workspace.agent_tools).map_err(located));
            self.slots.push((name, made));
        }
    }

    /// The one called `name`, or else the only one whose name ends in `:name`.
    pub fn find(&self, name: &str) -> Result<Option<&T>, Refusal> {
        let name = text::normal_name(name);
        let (exact, ending) = (self.slots.iter().find(|(known, _)| *known == name), format!(":{name}"));
        let fitting: Vec<_> = self.slots.iter().filter(|(known, _)| known.ends_with(&ending)).collect();
        let broken = |problem| Refusal::plain(Code::ToolError, problem).without_lesson();
        match (exact, fitting.as_slice()) {
            _ if name.is_empty() => Ok(None),
            (Some((_, slot)), _) | (None, &[(_, slot)]) => slot.as_ref().map(Some).map_err(broken),
            (None, []) => Ok(None),
            (None, several) => {
                let names: Vec<_> = several.iter().map(|(name, _)| name.as_str()).collect();
                let next = format!("Use one of: {}.", text::clip(&names.join(", "), 600));
                Err(Refusal::error(format!("Several are called {name}."), next))
            }
        }
    }

    pub fn sound(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter_map(|(_, slot)| slot.as_ref().ok())
    }

    pub fn problems(&self) -> impl Iterator<Item = &String> {
        self.slots.iter().filter_map(|(_, slot)| slot.as_ref().err())
    }
}

impl Entry {
    /// Where it comes from, for a person.
    pub fn source(&self, workspace: &Workspace) -> String {
        match self.origin {
            Origin::BuiltIn => "built in".to_owned(),
            _ => text::one_line(&workspace.shown(&self.path).to_string_lossy(), 400),
        }
    }

    /// The body, with the variables that stand for its own folders filled in.
    pub fn located_body(&self) -> String {
        let body = self.body.replace("${CLAUDE_SKILL_DIR}", &self.folder().to_string_lossy());
        match &self.origin {
            Origin::Extension { folder, .. } => body.replace("${CLAUDE_PLUGIN_ROOT}", &folder.to_string_lossy()),
            _ => body,
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// The folders that may hold `agents`, `skills` and `commands`, the strongest first.
fn bases(workspace: &Workspace) -> Vec<(PathBuf, Origin)> {
    let shared = [RECORDS_DIR, ".agents", ".claude"].map(|name| (workspace.root().join(name), Origin::Repository));
    let in_home = std::env::home_dir().into_iter().flat_map(|home| [".agents", ".claude"].map(|name| home.join(name)));
    let own = [workspace.dirs.config.clone()].into_iter().chain(in_home).map(|base| (base, Origin::Own));
    records::private_folder(workspace).map(|base| (base, Origin::Own)).into_iter().chain(shared).chain(own).collect()
}

/// Gathers the files at or below `place`, each with the name that its path gives it.
fn collect(sort: Sort, place: &Path, prefix: &str, depth: usize, found: &mut Vec<(String, PathBuf)>) {
    let stem = |name: Option<&std::ffi::OsStr>| text::normal_name(&name.unwrap_or_default().to_string_lossy());
    if sort == Sort::Skill {
        if let Some(file) = [SKILL_FILE, "skill.md"].iter().map(|name| place.join(name)).find(|file| file.exists()) {
            return found.push((stem(place.file_name()), file));
        }
    } else if place.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")) && !place.is_dir() {
        let name = stem(place.file_stem());
        return found.extend((name != "readme").then(|| (format!("{prefix}{name}"), place.to_owned())));
    }
    let listed = fs::read_dir(place).into_iter().flatten().flatten().take(MAX_FILES * 4);
    let mut below: Vec<_> = listed.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).collect();
    below.sort_by_key(fs::DirEntry::file_name);
    let is_group = sort == Sort::Command && depth > 0;
    let prefix = if is_group { format!("{prefix}{}:", stem(place.file_name())) } else { String::new() };
    for entry in below {
        if depth < MAX_DEPTH && found.len() <= MAX_FILES {
            collect(sort, &entry.path(), &prefix, depth + 1, found);
        }
    }
}

fn read(workspace: &Workspace, path: &Path, origin: &Origin) -> Result<String, String> {
    let (real, shown) = (paths::real(path).map_err(|refusal| refusal.message)?, workspace.shown(path).display());
    let is_git = || workspace.protected.why(&real) == Some(Protection::Git);
    if *origin == Origin::Repository && (hidden(workspace, &real).is_some() || is_git()) {
        return Err(format!("{shown} leads to a protected file, so it is not read."));
    }
    let bytes = files::read_if_present(&real, MAX_FILE_BYTES).map_err(|refusal| refusal.message)?;
    let bytes = bytes.ok_or_else(|| format!("{shown} is a link to nothing. Mend or remove it."))?;
    let text = Text::decode(&bytes).ok_or_else(|| format!("{shown} is not a text file. Save it as UTF-8."))?;
    Ok(text.content)
}

fn fill_in(sort: Sort, entry: &mut Entry, content: &str) -> Result<FrontMatter, Fault> {
    let (matter, body) = front_matter::split(content)?;
    // Without it, limits that were written further down would go unheeded.
    if matter.is_none() && sort != Sort::Command {
        let what = "there is no front matter. Begin the file with the lines ---, `description: …` and ---";
        return Err((1, what.into()));
    }
    let matter = matter.unwrap_or_default();
    if let Some(name) = matter.text("name")?.filter(|_| sort != Sort::Command) {
        entry.name = text::normal_name(&name);
    }
    if entry.name.is_empty() || entry.name.len() > MAX_NAME_BYTES {
        return Err(
            matter.fault("name", format!("a name takes 1 to {MAX_NAME_BYTES} bytes of letters, digits and dashes"))
        );
    }
    let first_line = || body.lines().next().map(|line| line.trim_start_matches('#').to_owned());
    let description = matter.text("description")?.or_else(|| first_line().filter(|_| sort != Sort::Skill));
    let missing = || (1, "there is no description. Add a line `description: …` that says when to use it".to_owned());
    entry.description = text::one_line(&description.ok_or_else(missing)?, MAX_DESCRIPTION_BYTES);
    entry.body = body;
    Ok(matter)
}
