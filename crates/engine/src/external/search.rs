//! Another agent's own search tool. What it finds cannot be redacted, so a search that would show a line of a secret
//! or denied file is refused.

use std::path::Path;
use std::sync::Arc;

use bailiwick_git::Git;
use globset::Glob;
use ignore::{DirEntry, WalkBuilder};
use regex::RegexBuilder;
use serde_json::json;

use crate::base::files;
use crate::base::outcome::{Code, Next, Outcome, Output, Refusal};
use crate::bus;
use crate::call::{Action, Call, Effect};
use crate::commands::files::search_files::SEARCH_FILES;
use crate::session::Session;
use crate::workspace::secrets;

pub struct AgentSearch<'a> {
    pub path: &'a str,
    pub pattern: &'a str,
    /// They limit it to some names or folders. Such a search also looks into files that git ignores.
    pub globs: Vec<&'a str>,
    /// The agent leaves out the files that deny rules cover, as Claude Code does.
    pub keeps_deny_rules: bool,
}

impl AgentSearch<'_> {
    pub fn judge(&self, session: &Arc<Session>) -> Result<(), Refusal> {
        bus::permit(session, &SEARCH_FILES, json!({"pattern": self.pattern, "path": self.path}), self)
    }

    fn reaches(&self, file: &Path, call: &Call) -> bool {
        let root = call.workspace.root();
        if !self.globs.is_empty() {
            let below = [&call.target, root].map(|folder| file.strip_prefix(folder).unwrap_or(file));
            let names =
                below.into_iter().chain([file]).flat_map(Path::ancestors).chain(file.file_name().map(Path::new));
            let fits = |glob: &&str| match Glob::new(glob.trim_start_matches("./").trim_end_matches('/')) {
                Ok(glob) => glob.glob() == "." || names.clone().any(|name| glob.compile_matcher().is_match(name)),
                Err(_) => true,
            };
            return self.globs.iter().any(fits);
        }
        Git::reader(root).run_on(&["check-ignore", "-q", "--"], &[file.as_os_str()], b"").is_err()
    }
}

impl Action for AgentSearch<'_> {
    fn effect(&self) -> Effect<'_> {
        Effect::Read(self.path)
    }

    fn run(&self, call: &Call) -> Outcome {
        let (workspace, mut builder) = (call.workspace, RegexBuilder::new(self.pattern));
        let pattern = builder.case_insensitive(true).multi_line(true).build();
        let found_in = |file: &Path| {
            let text = files::read_text_if_present(file).ok().flatten().unwrap_or_default();
            Some(text).filter(|text| pattern.as_ref().map_or(true, |pattern| pattern.is_match(text)))
        };
        let denied = &workspace.permissions.last(workspace.root()).unreadable;
        for place in
            if denied.is_empty() || self.keeps_deny_rules { Vec::new() } else { denied.covered(workspace.root()) }
        {
            let files = WalkBuilder::new(place).standard_filters(false).build().flatten().map(DirEntry::into_path);
            let mut files = files.filter(|file| file.starts_with(&call.target) && file.is_file());
            if let Some(file) = files.find(|file| found_in(file).is_some() && self.reaches(file, call))
                && let Some(rule) = denied.covering(&file)
            {
                return Err(rule.refusal(&format!("showing lines of {}", workspace.shown(&file).display())));
            }
        }
        // A certificate, or a `.env` of plain settings, has nothing to hide.
        let is_found =
            |file: &Path| found_in(file).is_some_and(|text| !workspace.redactor().secrets_in(&text).is_empty());
        let mut below = secrets::files(workspace).into_iter().filter(|file| file.starts_with(&call.target));
        let Some(file) = below.find(|file| is_found(file) && self.reaches(file, call)) else {
            return Ok(Output::new(""));
        };
        let what = format!("This search would show lines of {}, which is a secret.", workspace.shown(&file).display());
        let next = Next::call(SEARCH_FILES.id, "of the bailiwick server, or narrow the search");
        Err(Refusal::new(Code::ScopeViolation, what, next).without_lesson())
    }
}
