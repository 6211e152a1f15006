//! What git and `gh` may do with the person's credentials, and which hosts they reach unasked.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use bailiwick_git::Git;
use bailiwick_guard::{Clock, Errand, Launch, Limits, Peer, Place, Spec};
use bailiwick_known::{forges, home, providers};

use super::asking::Stake;
use super::gh::{self, GhEffect};
use super::helpers::{self, Connection, Helper, Signing};
use super::start::typed;
use crate::base::outcome::{Code, Next, Refusal};
use crate::run::policy::{CommandPolicy, Refused, in_view, limits, network};
use crate::session::approvals;

impl CommandPolicy<'_> {
    pub(in crate::run::policy) fn place_errand(&mut self, launch: &Launch, clock: &Clock) -> Result<Place, Refused> {
        let arguments = launch.arguments.get(1..).unwrap_or_default();
        let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy()).collect();
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        if launch.name == "git" {
            return Ok(self.place_git(launch).unwrap_or(Place::Inside));
        }
        let Some(helper) = Helper::named(&launch.name) else { return self.place_gh(launch, &words, clock) };
        let root = self.zones.workspace.root();
        let setting = helper.setting(&Git::reader(root), env::var_os("GIT_SSH_COMMAND").unwrap_or_default());
        // A program that the command has chosen is the command's own.
        let is_persons = launch.arguments.first().is_some_and(|chosen| *chosen == *setting);
        let Some(real) = helper.words(&setting, arguments).filter(|_| is_persons) else { return Ok(Place::Inside) };
        let is_allowed = match helper {
            Helper::Ssh => self.permit_ssh(launch, &words, clock)?,
            Helper::Signer(..) => self.permit_signing(launch, &words, clock)?,
            // The answer goes to the program that asked, so that must be one which only sends it to its host.
            Helper::Credentials => {
                launch.lineage.iter().any(|above| self.git_verdicts.transports.contains(above))
                    && launch.variables().all(|(name, _)| name != "GIT_TRACE_REDACT")
            }
        };
        let errand = || Errand { spec: as_person(&real, root), limits: Limits::None };
        Ok(if is_allowed { Place::Outside(errand().into()) } else { Place::Inside })
    }

    fn permit_ssh(&mut self, launch: &Launch, words: &[&str], clock: &Clock) -> Result<bool, Refused> {
        match helpers::connection(words) {
            None => return Ok(false),
            Some(Connection::Probe) => {}
            Some(_) if self.git_verdicts.is_approved(launch) && self.git_verdicts.leave_to_send(launch).is_some() => {}
            Some(Connection::Send(_)) if self.git_verdicts.leave_to_send(launch).is_none() => {
                self.ask_about_git(&Stake::unknown_push(&typed(launch)), clock)?
            }
            Some(Connection::Fetch(host) | Connection::Send(host)) => {
                if !remote_hosts(self.zones.workspace.root()).iter().any(|known| known == host) {
                    self.may_reach(&Peer::Host(host.to_ascii_lowercase(), 22), clock)?;
                }
            }
        }
        Ok(true)
    }

    fn permit_signing(&mut self, launch: &Launch, words: &[&str], clock: &Clock) -> Result<bool, Refused> {
        let wanted = helpers::signing(words);
        if wanted == Some(Signing::Sign) && !self.git_verdicts.is_approved(launch) {
            let advice = "A scratch repository can do without: `git -c commit.gpgsign=false`.";
            self.ask_about_git(&Stake::elsewhere("signing", "Sign a commit or a tag with your key", advice), clock)?;
        }
        Ok(wanted.is_some())
    }

    fn place_gh(&mut self, launch: &Launch, words: &[&str], clock: &Clock) -> Result<Place, Refused> {
        let (workspace, effect) = (self.zones.workspace, gh::effect(words));
        let line = typed(launch);
        match gh::stake(words, &line) {
            _ if effect == GhEffect::ShowsSignIn => {
                let what = format!("`{line}` would show or change the person's sign-in, so it was not run.");
                let next = Next::say("`gh api` makes any request without showing the token.");
                return self.refuse(Refusal::new(Code::Rejected, what, next));
            }
            _ if effect == GhEffect::ChangesCheckout && self.view.is_some() => {
                return self.refuse(in_view::git_in_a_view());
            }
            Some(_) if effect == GhEffect::Reads && self.has_allowed_gh() => {}
            Some(stake) => self.ask_about_git(&stake, clock)?,
            None => {}
        }
        self.git_verdicts.has_used_forge |= effect == GhEffect::Writes;
        let program: Vec<OsString> =
            ["gh".into()].into_iter().chain(launch.arguments.iter().skip(1).cloned()).collect();
        let mut spec = as_person(&program, &launch.folder);
        for (name, value) in env::vars_os().filter(|(name, _)| forges::GH_TOKENS.iter().any(|token| name == token)) {
            spec.set_env(name, value);
        }
        for (name, value) in launch.variables().filter(|(name, _)| gh::PASSED.iter().any(|passed| name == passed)) {
            spec.set_env(name, value);
        }
        for (name, value) in gh::UNATTENDED {
            spec.set_env(name, value);
        }
        // Here they would run outside the guard.
        limits::configure_git(&mut spec, "core.hooksPath", "/dev/null");
        let limits = (effect != GhEffect::ChangesCheckout).then(|| {
            let mut fence = limits::fence(workspace, None, &[], None);
            fence.close(workspace.root());
            self.view.iter().for_each(|view| _ = fence.reveal(view.view.tree()));
            for folder in gh::NEEDED.into_iter().filter_map(home::in_home) {
                fence.reveal(&folder).allow(&folder);
            }
            let hosts =
                [remote_hosts(workspace.root()), gh::own_hosts(), workspace.config().allow_hosts.clone()].concat();
            let may_reach = move |peer: &Peer| match peer {
                Peer::Host(host, port) => hosts.iter().any(|entry| network::covers(entry, host, *port)),
                // Its key ring, and SSH for a clone.
                _ => true,
            };
            Limits::Guarded(fence, Box::new(may_reach))
        });
        Ok(Place::Outside(Errand { spec, limits: limits.unwrap_or(Limits::None) }.into()))
    }

    pub(super) fn has_allowed_gh(&self) -> bool {
        let intent = self.command.intent.as_ref().map(|intent| &intent.id);
        let given = approvals::given(self.command.session, intent).unwrap_or_default();
        given.iter().any(|yes| Stake::topics_in(&yes.topic).any(|topic| topic.starts_with("gh ")))
    }

    /// Whether git is at work over HTTP, and `host` is a remote's or serves its large files.
    pub(in crate::run::policy) fn is_for_a_remote(&self, host: &str, port: u16) -> bool {
        self.git_verdicts.transports.iter().any(|(process, _)| process.is_alive())
            && remote_hosts(self.zones.workspace.root()).iter().any(|entry| network::covers(entry, host, port))
    }
}

fn as_person(words: &[OsString], folder: &Path) -> Spec {
    let mut spec = Spec::new(&words[0], &words[1..], folder);
    providers::keys().iter().for_each(|name| _ = spec.remove_env(name));
    spec.set_env("GIT_TERMINAL_PROMPT", "0");
    spec
}

/// The hosts of the checkout's remotes, and those that belong to the same forges.
fn remote_hosts(root: &Path) -> Vec<String> {
    let listed = Git::reader(root).text(&["remote", "-v"]).unwrap_or_default();
    let hosts = listed.lines().filter_map(|line| host_of(line.split_whitespace().nth(1)?));
    hosts.flat_map(|host| [&[host], forges::hosts_beside(host)].concat()).map(str::to_owned).collect()
}

/// Of a URL, or of SSH's `user@host:path`.
fn host_of(url: &str) -> Option<&str> {
    let authority = url.split_once("://").or_else(|| url.contains(':').then_some(("", url)))?.1.split('/').next()?;
    authority.rsplit('@').next()?.split(':').next().filter(|host| !host.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_host_of_a_remote() {
        for url in ["git@forge:a/b.git", "forge:b", "ssh://git@forge:22/b", "https://me:word@forge/a@b"] {
            assert_eq!(super::host_of(url), Some("forge"), "{url}");
        }
        assert_eq!(["../b.git", "file:///b"].map(super::host_of), [None; 2]);
    }
}
