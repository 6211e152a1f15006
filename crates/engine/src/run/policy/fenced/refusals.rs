//! The kernel tells nobody but the program what it has refused. So this goes by what the command prints and names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bailiwick_guard::{Kind, Spec, Streams, is_within};
use bailiwick_known::ecosystems;
use rustix::fs::Access;

use super::compile::{existing_folder_of, is_free};
use super::{Fenced, complaints, is_open, lists, patterns};
use crate::base::outcome::{Code, Next, Refusal};
use crate::base::tools;
use crate::run::policy::files::Operation;
use crate::run::policy::report::{list, widening};
use crate::run::policy::zones::Zone;
use crate::run::policy::{CommandPolicy, git};
use crate::workspace::intents::describe_scope;

const NESTING: &str = "A program tried to start a sandbox of its own, and Seatbelt does not nest. Turn that one off, as \
    with `swift build --disable-sandbox`.";

impl CommandPolicy<'_> {
    pub(in crate::run::policy) fn explain_refusals(&mut self, spec: &Spec, printed: &str, failed: bool) {
        let Some(fenced) = self.fenced.take() else { return };
        let (workspace, demands) = (self.zones.workspace, &fenced.demands);
        self.report.notes.extend(printed.contains("sandbox_apply").then(|| NESTING.into()));
        let has_complained = printed.lines().any(complaints::is_complaint);
        // A `cd` may have been in a subshell.
        let mut folders: Vec<_> = demands.folders.iter().rev().collect();
        folders.retain(|folder| is_within(folder, workspace.root()) || **folder == demands.folders[0]);
        let is_hidden = |path: &PathBuf| self.zones.fence.hidden().iter().any(|hidden| is_within(path, hidden));
        let told: BTreeSet<_> =
            complaints::paths_in(printed, &folders).into_iter().filter(|it| !is_hidden(it)).collect();
        // The shell opens the file of a redirection whatever becomes of its message.
        let redirected =
            demands.named.iter().filter(|path| demands.redirects_to(path) && is_within(path, workspace.root()));
        let redirected: Vec<_> =
            redirected.filter(|it| demands.means(it) && !failed && !self.has_changed_meanwhile(it)).cloned().collect();
        let (mut needed, mut has_found, mut doubtful) = (BTreeSet::new(), false, Vec::new());
        let could_be_refused = |path: &&PathBuf| {
            patterns::looks_temporary(path) || path.ancestors().take(2).any(|place| !is_open(&fenced.rules, place))
        };
        for path in told.iter().chain(&redirected).filter(could_be_refused).filter(|path| !demands.runs(path)) {
            let is_named = |it: &PathBuf| it == path || patterns::looks_temporary(path) && it.parent() == path.parent();
            // After a success, the words may as well come from a log that was printed.
            if failed || demands.named.iter().any(is_named) || is_free(self.zones.of_any(path)) {
                has_found |= self.explain(path, &fenced, told.contains(path), &mut needed);
            } else if is_within(path, workspace.root()) && !demands.programs().is_empty() {
                doubtful.push(workspace.shown(path).to_owned());
            }
        }
        if !needed.is_empty() {
            self.learn(&fenced, needed);
        }
        let is_unexplained = failed && (spec.streams == Streams::Inherited || has_complained);
        let is_unexplained = is_unexplained && !has_found && !told.iter().any(|path| demands.runs(path));
        if let Some(intent) = self.zones.intent.as_ref().filter(|_| is_unexplained || !doubtful.is_empty()) {
            let which =
                if doubtful.is_empty() { String::new() } else { format!(", such as to {}", list(doubtful.iter())) };
            let widen = match self.report.is_for_a_script {
                true => format!("use {}", widening(&intent.id, &["GLOB".into()])),
                false => format!("call {}", tools::REQUEST_SCOPE),
            };
            self.report.notes.insert(format!(
                "The kernel refuses writes outside {} ({}){which}. If the task needs more, {widen}, and run the command again.",
                intent.id,
                describe_scope(&intent.scope),
            ));
        }
        if failed && has_complained {
            lists::forget_ignored(workspace);
        }
    }

    /// False if the fence cannot be the cause.
    fn explain(&mut self, path: &Path, fenced: &Fenced, is_told: bool, needed: &mut BTreeSet<PathBuf>) -> bool {
        let (workspace, exists) = (self.zones.workspace, path.symlink_metadata().is_ok());
        let relative = workspace.shown(path).to_owned();
        if rustix::fs::access(if exists { path } else { existing_folder_of(path) }, Access::WRITE_OK).is_err() {
            return false;
        } else if let Some(now) = fenced.stale.get(path) {
            self.report.stale.insert(relative, *now);
            return true;
        }
        match self.zones.of_any(path) {
            zone @ (Zone::Git | Zone::Protected(_)) => self.report_closed(path, zone),
            // A folder that is made for the command holds nobody's data.
            Zone::Data | Zone::Fenced if !exists && let Some(folder) = self.make_data_folder(path, fenced) => {
                _ = needed.insert(folder)
            }
            Zone::Fenced | Zone::Data => {
                let touch = self.touch(path, Kind::File, if exists { Operation::Alter } else { Operation::Make });
                let _ = self.refuse_outside_fence(&touch);
            }
            Zone::Free if exists || !is_within(workspace.root(), existing_folder_of(path)) => return false,
            Zone::Foreign | Zone::Owned
                if !exists && (patterns::looks_temporary(path) || path.with_extension("").is_file()) =>
            {
                return self.explain_save(path, fenced, needed);
            }
            // A bare name may be relative to any folder that the program had open.
            Zone::Foreign
                if !exists
                    && relative.iter().count() == 1
                    && !self.command.line.contains(&*relative.to_string_lossy()) =>
            {
                return false;
            }
            Zone::Foreign if exists || !self.zones.leads_into_scope(path) => self.report_closed(path, Zone::Foreign),
            // Landlock's rule was for the file that a save has since replaced.
            Zone::Owned if is_told && path.is_file() && self.has_changed_meanwhile(path) => {
                self.disown(path);
                self.report.stale.insert(relative.clone(), workspace.ledger().snapshot(&relative).ok().flatten());
            }
            _ if !is_told || fenced.demands.learnt.iter().any(|known| known == path) => return false,
            // It may be only the other end of a move.
            _ if exists && fenced.demands.named.contains(path) => return false,
            _ => drop(needed.insert(path.to_owned())),
        }
        true
    }

    pub(super) fn report_closed(&mut self, path: &Path, zone: Zone) {
        match (zone, self.zones.denial(path)) {
            (Zone::Git, _) => {
                let what = "Only `git`, called by that name, can write in git's folder. It was left unchanged.";
                self.report.refuse(Refusal::new(Code::Rejected, what, Next::say("Use it, or ask the person.")));
            }
            (Zone::Protected(why), _) => self.report_protected(path, why),
            (_, Some(denial)) => self.report.refuse(denial),
            (_, None) => _ = self.report.outside.insert(self.zones.workspace.shown(path).to_owned()),
        }
        self.disown(path);
    }

    fn make_data_folder(&mut self, wanted: &Path, fenced: &Fenced) -> Option<PathBuf> {
        let is_file =
            wanted.extension().is_some() || fenced.demands.redirects_to(wanted) || patterns::looks_temporary(wanted);
        let folder = if is_file { wanted.parent()? } else { wanted };
        let is_new = |path: &Path| !path.exists();
        let may_be_made =
            is_new(folder) && self.zones.data_folders.hold(folder, true, false, self.zones.fence, &is_new);
        (may_be_made && std::fs::create_dir_all(folder).is_ok()).then(|| folder.to_owned())
    }

    /// A temporary file was refused, so what matters is the file that it was to replace.
    fn explain_save(&mut self, temporary: &Path, fenced: &Fenced, needed: &mut BTreeSet<PathBuf>) -> bool {
        let Some(folder) = temporary.parent() else { return false };
        let files: Vec<_> =
            folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).filter(|it| it.is_file()).collect();
        let (name, demands) = (temporary.to_string_lossy(), &fenced.demands);
        let is_meant = |file: &&PathBuf| {
            demands.named.contains(*file)
                || file.file_name().is_some_and(|own| name.contains(own.to_string_lossy().as_ref()))
        };
        let (mut meant, is_closed): (Vec<_>, _) =
            (files.iter().filter(is_meant).collect(), !is_open(&fenced.rules, folder));
        if meant.is_empty() && is_closed {
            meant
                .extend(files.iter().find(|file| self.zones.owns(file)).or(files.first().filter(|_| files.len() == 1)));
            self.report.outside.extend(meant.is_empty().then(|| self.zones.workspace.shown(folder).to_owned()));
        } else if meant.is_empty() {
            meant.extend(files.iter().filter(|file| fenced.stale.contains_key(*file)));
        }
        let mut has_found = is_closed;
        for file in meant {
            if fenced.stale.contains_key(file) || !is_free(self.zones.of_any(file)) {
                has_found |= self.explain(file, fenced, true, needed);
            } else if is_closed && !demands.learnt.contains(file) {
                needed.insert(file.clone());
            }
        }
        has_found
    }

    fn learn(&mut self, fenced: &Fenced, mut needed: BTreeSet<PathBuf>) {
        let (workspace, root) = (self.zones.workspace, self.zones.workspace.root());
        let relatives: Vec<_> = needed.iter().map(|path| workspace.shown(path).to_owned()).collect();
        self.report.notes.insert(format!(
            "The kernel's rules are made before a command starts, and left out {}. They have it now: run the command again.",
            list(relatives.iter())
        ));
        // What one member of a workspace needs, the others will too.
        let manifests: BTreeSet<_> = ecosystems::each(|it| it.lockfiles).flat_map(|it| it.manifests).collect();
        for path in needed.clone().iter().filter(|path| is_within(path, root) && !self.zones.owns(path)) {
            let (folder, mut alike) = (existing_folder_of(path), Vec::new());
            for manifest in manifests.iter().filter(|name| folder != root && folder.join(name).exists()) {
                alike.extend(git::list(root, ["ls-files", "-z", &format!("*/{manifest}")]).unwrap_or_default());
            }
            let own = path.strip_prefix(folder).unwrap_or(path);
            needed.extend(alike.iter().filter_map(|manifest| Some(root.join(manifest.parent()?).join(own))));
        }
        lists::learn(workspace, &fenced.demands.programs(), needed.iter().map(PathBuf::as_path));
    }
}
