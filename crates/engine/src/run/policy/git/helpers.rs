//! The programs through which git uses the person's credentials: SSH, the signing programs and credential helpers.
//! Git's settings lead each to a stand-in, which has the real one run outside the guard. Git and its hooks stay inside.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use bailiwick_git::Git;
use bailiwick_guard::Spec;

use crate::run::policy::limits::configure_git;

/// The values that two variables had before the stand-ins took their place.
const SSH_BEFORE: &str = "BAILIWICK_GIT_SSH_COMMAND";
const COUNT_BEFORE: &str = "BAILIWICK_GIT_CONFIG_COUNT";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Helper {
    Ssh,
    Credentials,
    /// With the setting that names the program, and the usual one.
    Signer(&'static str, &'static str),
}

pub(super) const ALL: [(&str, Helper); 5] = [
    ("bailiwick-ssh", Helper::Ssh),
    ("bailiwick-credentials", Helper::Credentials),
    ("bailiwick-gpg", Helper::Signer("gpg.program", "gpg")),
    ("bailiwick-gpgsm", Helper::Signer("gpg.x509.program", "gpgsm")),
    ("bailiwick-ssh-keygen", Helper::Signer("gpg.ssh.program", "ssh-keygen")),
];

/// `folder` holds the stand-ins. No setting for git may follow these.
pub(super) fn redirect(spec: &mut Spec, folder: &Path) {
    let [ssh, count] = ["GIT_SSH_COMMAND", "GIT_CONFIG_COUNT"].map(|name| spec.variable(name).unwrap_or_default());
    spec.set_env(SSH_BEFORE, &ssh).set_env(COUNT_BEFORE, count);
    for (name, helper) in ALL {
        let file = folder.join(name);
        let quoted = shlex::try_quote(&file.to_string_lossy()).unwrap_or_default().into_owned();
        match helper {
            Helper::Ssh if ssh.is_empty() => configure_git(spec, "core.sshCommand", quoted),
            Helper::Ssh => drop(spec.set_env("GIT_SSH_COMMAND", quoted)),
            // The empty value drops the helpers that were named before.
            Helper::Credentials => {
                [String::new(), format!("!{quoted}")].iter().for_each(|it| configure_git(spec, "credential.helper", it))
            }
            Helper::Signer(setting, _) => configure_git(spec, setting, file),
        }
    }
}

impl Helper {
    pub fn named(name: &OsStr) -> Option<Self> {
        ALL.iter().find(|(known, _)| name == *known).map(|(_, helper)| *helper)
    }

    /// Gives the status to exit with, unless it has become the real program.
    pub fn stand_in(self, name: &str) -> i32 {
        let before = |name| env::var_os(name).unwrap_or_default();
        let git = Git::reader(Path::new(".")).with("GIT_CONFIG_COUNT", before(COUNT_BEFORE));
        let setting = self.setting(&git, before(SSH_BEFORE));
        if let Some(status) = bailiwick_guard::ask_for_errand(name, &setting) {
            return status;
        }
        let Some(words) = self.words(&setting, &env::args_os().skip(1).collect::<Vec<_>>()) else { return 0 };
        let cause = Command::new(&words[0]).args(&words[1..]).env("GIT_CONFIG_COUNT", before(COUNT_BEFORE)).exec();
        eprintln!("{}: {cause}", words[0].display());
        127
    }

    /// What `git` would take to find the real program. `ssh_command` is the value of `GIT_SSH_COMMAND`.
    pub fn setting(self, git: &Git, ssh_command: OsString) -> String {
        let matching = |pattern: &str| {
            let listed = git.command(&["config", "--get-regexp", pattern]).stdin(Stdio::null()).output();
            listed.map(|listed| String::from_utf8_lossy(&listed.stdout).into_owned()).unwrap_or_default()
        };
        let last = |pattern: &str| Some(matching(pattern).lines().last()?.split_once(' ')?.1.to_owned());
        match self {
            Self::Ssh if !ssh_command.is_empty() => ssh_command.to_string_lossy().into_owned(),
            Self::Ssh => last(r"^core\.sshcommand$")
                .or_else(|| Some(shlex::try_quote(&env::var("GIT_SSH").ok()?).ok()?.into_owned()))
                .unwrap_or_else(|| "ssh".into()),
            // An editor's terminal answers through this program.
            Self::Credentials => matching(r"^credential\..*helper$") + &env::var("GIT_ASKPASS").unwrap_or_default(),
            Self::Signer("gpg.program", usual) => last(r"^gpg\.(openpgp\.)?program$").unwrap_or_else(|| usual.into()),
            Self::Signer(setting, usual) => last(&format!("^{setting}$")).unwrap_or_else(|| usual.into()),
        }
    }

    /// The real program and its arguments. `None` if there is none.
    pub fn words(self, setting: &str, arguments: &[OsString]) -> Option<Vec<OsString>> {
        let with_arguments = |start: Vec<OsString>| Some([&start, arguments].concat());
        match self {
            Self::Ssh => with_arguments(["sh", "-c", &format!("{setting} \"$@\""), setting].map(Into::into).into()),
            Self::Signer(..) => with_arguments(vec![crate::base::paths::expand(Path::new(""), setting).into()]),
            Self::Credentials => {
                let actions = [("get", "fill"), ("store", "approve"), ("erase", "reject")];
                let (_, action) = actions.iter().find(|(asked, _)| arguments == [*asked] && !setting.is_empty())?;
                Some(["git", "credential", action].map(Into::into).into())
            }
        }
    }
}

/// What git wants of a signing program.
#[derive(Debug, PartialEq)]
pub(super) enum Signing {
    Sign,
    Verify,
}

/// `None` for arguments that git does not give.
pub(super) fn signing(arguments: &[&str]) -> Option<Signing> {
    let is_buffer = |file: &str| file.rsplit('/').next().is_some_and(|name| name.starts_with(".git_"));
    match arguments {
        ["--status-fd=2", "-bsau", _] => Some(Signing::Sign),
        ["-Y", "sign", "-n", "git", "-f", _, file] | ["-Y", "sign", "-n", "git", "-f", _, "-U", file] => {
            is_buffer(file).then_some(Signing::Sign)
        }
        ["--keyid-format=long", "--status-fd=1", "--verify", file, "-"] | ["--status-fd=1", "--verify", file, "-"] => {
            is_buffer(file).then_some(Signing::Verify)
        }
        ["-Y", "find-principals" | "verify" | "check-novalidate", ..] => Some(Signing::Verify),
        _ => None,
    }
}

/// What git wants of SSH.
#[derive(Debug, PartialEq)]
pub(super) enum Connection<'a> {
    /// Only to learn what kind of program it is.
    Probe,
    Fetch(&'a str),
    Send(&'a str),
}

/// `None` for arguments that git and Git LFS do not give, since SSH can start any program at either end.
pub(super) fn connection<'a>(mut arguments: &[&'a str]) -> Option<Connection<'a>> {
    let mut is_probe = false;
    let is_plain = |option: &str| ["-oControlMaster=", "-oControlPath="].iter().any(|start| option.starts_with(start));
    let (target, command) = loop {
        arguments = match arguments {
            ["-o", "SendEnv=GIT_PROTOCOL", rest @ ..] | ["-4" | "-6" | "--", rest @ ..] | ["-p", _, rest @ ..] => rest,
            [option, rest @ ..] if is_plain(option) => rest,
            ["-G", rest @ ..] => {
                is_probe = true;
                rest
            }
            [target, command @ ..] if !target.starts_with('-') => break (target, command),
            _ => return None,
        };
    };
    let (host, command) = (target.rsplit('@').next()?, command.join(" "));
    if is_probe && command.is_empty() {
        return Some(Connection::Probe);
    } else if !command.chars().all(|char| char.is_alphanumeric() || " '/~._-+@%=,:".contains(char)) {
        return None;
    }
    match command.split(' ').next()? {
        "git-upload-pack" | "git-upload-archive" => Some(Connection::Fetch(host)),
        "git-lfs-authenticate" | "git-lfs-transfer" if command.ends_with(" download") => Some(Connection::Fetch(host)),
        "git-receive-pack" | "git-lfs-authenticate" | "git-lfs-transfer" => Some(Connection::Send(host)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ssh_runs_outside_only_to_move_a_repository() {
        let fetch = ["-o", "SendEnv=GIT_PROTOCOL", "-p", "22", "git@forge", "git-upload-pack 'a/b.git'"];
        assert_eq!(connection(&fetch), Some(Connection::Fetch("forge")));
        assert_eq!(connection(&["forge", "git-receive-pack '/b'"]), Some(Connection::Send("forge")));
        assert_eq!(connection(&["--", "forge", "git-lfs-transfer b upload"]), Some(Connection::Send("forge")));
        assert_eq!(connection(&["-G", "-p", "22", "forge"]), Some(Connection::Probe));
        for other in [
            &["forge"][..],
            &["forge", "ls"],
            &["forge", "git-upload-pack 'b'; ls"],
            &["forge", "git-upload-pack $(ls)"],
            &["-o", "ProxyCommand=ls", "forge", "git-upload-pack 'b'"],
            &["forge", "-oProxyCommand=ls", "git-upload-pack 'b'"],
        ] {
            assert_eq!(connection(other), None, "{other:?}");
        }
    }

    #[test]
    fn a_signing_program_runs_outside_only_for_git() {
        assert_eq!(signing(&["--status-fd=2", "-bsau", "me"]), Some(Signing::Sign));
        assert_eq!(signing(&["-Y", "sign", "-n", "git", "-f", "key", "/t/.git_signing_buffer"]), Some(Signing::Sign));
        assert_eq!(signing(&["-Y", "sign", "-n", "git", "-f", "key", "notes"]), None);
        assert_eq!(signing(&["--export-secret-keys"]), None);
    }
}
