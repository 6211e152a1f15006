//! The person's home folder: programs keep their data there, and nothing of the person's is lost or taken over.

use serde_json::json;

use super::*;

/// The kernel's fence is wide open in a temporary folder, so this home folder lies in the build folder.
struct Home {
    repo: Repo,
    folder: tempfile::TempDir,
}

impl Home {
    fn with(files: &[&str]) -> Self {
        let home = Self { repo: repo(), folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap() };
        files.iter().for_each(|file| home.repo.write(&home.path(file), "old\n"));
        home
    }

    fn path(&self, file: &str) -> String {
        self.folder.path().join(file).display().to_string()
    }

    fn bailiwick(&self, mut command: Command) -> Ran {
        let path = format!("{}:/usr/bin:/bin", self.path(".local/share/tool/bin"));
        command.env("HOME", self.folder.path()).env("BAILIWICK_HOME", self.path(".bailiwick")).env("PATH", path);
        Ran::of(command.env("MAPS_API_KEY", "made-up-value-123").env_remove("CARGO_HOME"))
    }

    fn runs(&self, line: &str) -> Called {
        Called::from(self.bailiwick(self.repo.agent("A").command("execute_command", json!({"command": line}))))
    }

    /// Follows the advice in `text`.
    fn allow(&self, text: &str) {
        let line = text.split_once("with the line ").unwrap().1.split_once("] ").unwrap().0;
        self.repo.write(&self.path(".bailiwick/config.toml"), format!("{line}]"));
    }
}

#[test]
fn a_program_makes_and_reads_its_own_data_beside_hidden_credentials() {
    let home = Home::with(&[".config/gh/hosts.yml", ".local/share/keyrings/k", ".ssh/key"]);
    let places = "~/.config/tool/a ~/.config/tool.conf ~/.local/share/tool/a ~/.local/state/tool/a ~/.tool/a";
    let write = |word| format!("set -e; for f in {places}; do mkdir -p $(dirname $f); echo {word} > $f; cat $f; done");

    assert_eq!(home.runs(&write("1")).succeeds().text().trim(), "1\n1\n1\n1\n1");
    assert_eq!(home.runs(&write("2")).succeeds().text().trim(), "2\n2\n2\n2\n2");
    assert_eq!(home.runs(&format!("rm {places}; rmdir ~/.tool")).succeeds().text(), "[No output.]");
    home.runs("cat ~/.config/gh/hosts.yml").fails("tool_error").says("is hidden from commands");
}

#[test]
fn another_applications_data_is_backed_up_before_it_changes() {
    let home = Home::with(&[".local/share/notes/a", ".config/notes/b"]);
    home.runs("echo new > ~/.local/share/notes/a; rm -r ~/.config/notes").succeeds().says("with a backup");

    for kept in home.bailiwick(home.repo.command(&["kept", "--json"])).json().as_array().unwrap() {
        home.bailiwick(home.repo.command(&["kept", "--restore", &kept["id"].to_string()])).succeeds();
    }
    assert_eq!(
        home.repo.read(&home.path(".local/share/notes/a")) + &home.repo.read(&home.path(".config/notes/b")),
        "old\nold\n"
    );

    (0..60).for_each(|n| home.repo.write(&home.path(&format!(".local/share/mail/{n}")), "old"));
    home.runs("rm -r ~/.local/share/mail").fails("rejected").says("more than 50 files");
}

#[test]
fn whatever_holds_credentials_or_runs_later_stays_closed() {
    let home =
        Home::with(&[".config/dotfiles/rc", ".config/git/config", ".local/share/tool/init.sh", ".other/a", "notes"]);
    home.repo.sh(&format!("cd {}; ln -s .config/dotfiles/rc .zshrc; mkdir .local/share/tool/bin", home.path("")));
    let listing = || home.repo.sh(&format!("cd {}; grep -r . --exclude-dir=.bailiwick . | sort", home.path("")));
    let before = listing();
    for file in [
        ".bashrc",
        ".zshrc",
        ".gitconfig",
        ".config/git/config",
        ".config/autostart/a.desktop",
        ".config/fish/conf.d/a.fish",
        ".config/gh/hosts.yml",
        ".config/systemd/user/a.service",
        ".local/bin/a",
        ".local/share/tool/bin/a",
        ".local/share/tool/init.sh",
        ".ssh/authorized_keys",
        ".other/a",
        "notes",
        "folder/a",
    ] {
        home.runs(&format!("mkdir -p $(dirname ~/{file}) && echo new >> ~/{file}")).fails("scope_violation");
    }
    for line in [
        "mkdir -p ~/.config/a/conf.d && echo new > ~/.config/a/conf.d/a && mv ~/.config/a ~/.config/mise",
        "mv ~/.config ~/.away",
    ] {
        home.runs(&format!("{line} || {{ rm -rf ~/.config/a; false; }}")).fails("scope_violation");
    }
    assert_eq!(listing(), before);
}

#[test]
fn a_refused_write_that_was_shrugged_off_is_a_note_and_its_advice_works() {
    let home = Home::with(&[]);
    home.runs("mkdir ~/tool 2> /dev/null; echo done").succeeds().says("Left unchanged, as outside the workspace");
    home.runs("mkdir ~/tool 2> /dev/null; echo 1 test failed; false").fails("tool_error");
    for folder in ["tool", "other"] {
        home.allow(home.runs(&format!("mkdir ~/{folder}")).fails("scope_violation").text());
    }
    home.runs("mkdir -p ~/tool ~/other && touch ~/tool/a ~/other/a").succeeds();
}

#[test]
fn a_failure_names_the_hidden_file_or_removed_variable_with_a_line_that_works() {
    let home = Home::with(&[".aws/credentials", ".kube/config"]);
    home.repo.write("key.sh", "test -n \"$MAPS_API_KEY\"");
    home.repo.write("file.sh", "grep -qs old $HOME/.aws/credentials");
    home.repo.write("src/kubectl", "#!/bin/sh\nf=kube; grep -qs old ~/.$f/config");
    home.repo.sh("chmod +x src/kubectl");
    assert_lacks(home.runs("echo 1 test failed; false").text(), "allow_");
    for line in ["sh key.sh", "sh file.sh", "sh -c 'src/kube*'"] {
        home.allow(home.runs(line).fails("tool_error").text());
        home.runs(line).succeeds();
    }
}
