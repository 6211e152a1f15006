//! Which remote a branch is pushed to and which its pull request is for, and talking to both.

use std::path::Path;

use bailiwick_git::{Git, Head};
use bailiwick_known::providers;
use bailiwick_text as text;

use crate::base::outcome::Refusal;

/// The remotes that `gh` tries first, in its order.
const PREFERRED: [&str; 3] = ["upstream", "github", "origin"];

pub(crate) struct Remotes {
    pub git: Git,
    /// The one that `gh` takes for the repository of a pull request.
    pub base: String,
    pub push: String,
    /// The repository that the person has named for `gh`, which may have no remote.
    named: Option<String>,
    /// The branch that the checked-out one follows.
    followed: Option<String>,
}

impl Remotes {
    pub fn for_branch(root: &Path, branch: &str) -> Result<Self, Refusal> {
        let git = Git::new(root).hiding(providers::keys()).with("GIT_TERMINAL_PROMPT", "0");
        let (all, current) = (git.text(&["remote"]).unwrap_or_default(), Head::of(root).branch.unwrap_or_default());
        let setting = |name: String| git.text(&["config", "--get", &name]).ok();
        let known = |name: &str| all.lines().find(|known| *known == name).map(str::to_owned);
        let tracked = setting(format!("branch.{current}.remote")).and_then(|name| known(&name));
        let followed = tracked.as_ref().and_then(|_| setting(format!("branch.{current}.merge")));
        let Some(usual) = tracked.or_else(|| known("origin")).or_else(|| all.lines().next().map(str::to_owned)) else {
            return Err(Refusal::error("There is no remote to push to.", "`git remote add origin URL` adds one."));
        };
        let ranked = || PREFERRED.into_iter().filter_map(known).chain(all.lines().map(str::to_owned));
        // `gh repo set-default` stores "base" for a remote's own repository, and else another's full name.
        let (chosen, resolved) =
            ranked().find_map(|name| setting(format!("remote.{name}.gh-resolved")).map(|it| (name, it))).unzip();
        let named = std::env::var("GH_REPO").into_iter().chain(resolved).find(|name| name.contains('/'));
        let is_named = |remote: &String| {
            let url = named.as_ref().and_then(|_| setting(format!("remote.{remote}.url")));
            url.is_some_and(|url| owner_and_name(&url) == named.as_deref().and_then(owner_and_name))
        };
        let base = ranked().find(is_named).or(chosen).or_else(|| PREFERRED.into_iter().find_map(known));
        let base = base.unwrap_or_else(|| usual.clone());
        let push = [branch, &current].map(|name| format!("branch.{name}.pushRemote"));
        let push = push.into_iter().chain(["remote.pushDefault".to_owned()]).find_map(setting).unwrap_or(usual);
        let followed = followed.map(|name| name.replacen("refs/heads/", "", 1)).filter(|name| name != branch);
        Ok(Self { git, base, push, named, followed })
    }

    /// The branch that work is meant for, unless the person names another.
    pub fn trunk(&self) -> Result<String, Refusal> {
        if let Some(followed) = &self.followed {
            return Ok(followed.clone());
        }
        let listed = self.ask([&self.base, &self.base], &["ls-remote", "--symref"], "HEAD")?;
        let name = listed.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        let unknown = || Refusal::error(format!("{} names no default branch.", self.base), "Name one with --base.");
        name.map(str::to_owned).ok_or_else(unknown)
    }

    /// The commit that the pull request's repository has for `branch` now, fetched if need be.
    pub fn base_tip(&self, branch: &str) -> Result<Option<String>, Refusal> {
        self.tip([&self.base, &self.base], branch)
    }

    /// The same where branches are pushed. Under a remote's name, git would ask the address that it fetches from.
    pub fn pushed_tip(&self, branch: &str) -> Result<Option<String>, Refusal> {
        self.tip([&self.push, self.setting(&self.push, "pushurl").as_ref().unwrap_or(&self.push)], branch)
    }

    fn tip(&self, remote: [&str; 2], branch: &str) -> Result<Option<String>, Refusal> {
        let reference = format!("refs/heads/{branch}");
        let listed = self.ask(remote, &["ls-remote"], &reference)?;
        let tip = listed.lines().find_map(|line| line.strip_suffix(&reference)?.strip_suffix('\t'));
        if tip.is_some_and(|tip| self.git.commit_named(tip).is_none()) {
            self.ask(remote, &["fetch", "--quiet", "--no-write-fetch-head"], &reference)?;
        }
        Ok(tip.map(str::to_owned))
    }

    /// Forces only over the commit `lease`. Gives what the remote said. The caller runs the hook.
    pub fn send(&self, commit: &str, branch: &str, lease: Option<&str>) -> Result<String, Refusal> {
        let lease = lease.map(|lease| format!("--force-with-lease=refs/heads/{branch}:{lease}"));
        let target = format!("{commit}:refs/heads/{branch}");
        let args: Vec<_> =
            ["push", "--no-verify"].into_iter().chain(lease.as_deref()).chain(["--", &self.push, &target]).collect();
        let output = self.git.output(&args, &[], b"").map_err(bailiwick_ledger::Error::from)?;
        let said = text::printable(&bailiwick_git::Error::new("push", &output).output);
        if !output.status.success() {
            let next = "To push to a fork, name its remote with `git config remote.pushDefault NAME`. Git said:";
            return Err(Refusal::error(format!("{branch} was not pushed to {}.", self.push), next).showing(&said));
        }
        let remarks = said.lines().filter_map(|line| line.strip_prefix("remote:")).map(str::trim);
        Ok(remarks.filter(|line| !line.is_empty()).map(|line| format!("  {line}\n")).collect())
    }

    /// Whose fork the branch is pushed to, if that is not the repository of the pull request.
    pub fn fork_owner(&self) -> Option<String> {
        let address = |remote: &str| self.setting(remote, "url").unwrap_or_else(|| remote.to_owned());
        let (base, _) = owner_and_name(&self.named.clone().unwrap_or_else(|| address(&self.base)))?;
        let (own, _) = owner_and_name(&self.setting(&self.push, "pushurl").unwrap_or_else(|| address(&self.push)))?;
        (own != base).then_some(own)
    }

    fn setting(&self, remote: &str, key: &str) -> Option<String> {
        self.git.text(&["config", "--get", &format!("remote.{remote}.{key}")]).ok()
    }

    /// Only the remote's name is shown, since an address may hold a password.
    fn ask(&self, [remote, address]: [&str; 2], command: &[&str], reference: &str) -> Result<String, Refusal> {
        self.git.text(&[command, &["--", address, reference]].concat()).map_err(|error| {
            let next = "Git cannot ask for a password here: use an SSH agent or a credential helper. It said:";
            Refusal::error(format!("{remote} could not be reached."), next).showing(&text::printable(&error.output))
        })
    }
}

/// From a repository's address or its full name. GitHub ignores their case.
fn owner_and_name(repository: &str) -> Option<(String, String)> {
    let mut parts = repository.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).map(str::to_lowercase);
    parts.next().zip(parts.next()).map(|(name, owner)| (owner, name))
}
