//! Reading `gh`'s command line, as far as is needed to tell what it does. Whatever is not understood writes.

use std::{env, fs};

use bailiwick_known::{forges, home};

use super::asking::Stake;

/// A command line may set these for `gh`. Others could name a program, or another folder of settings.
pub(super) const PASSED: [&str; 6] = ["GH_REPO", "GH_HOST", "GH_TOKEN", "GITHUB_TOKEN", "GH_FORCE_TTY", "NO_COLOR"];
pub(super) const UNATTENDED: [(&str, &str); 4] =
    [("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_PAGER", "cat"), ("GH_BROWSER", "echo")];
/// Below the home folder. A clone may go over SSH.
pub(super) const NEEDED: [&str; 4] = [".config/gh", ".local/state/gh", ".local/share/gh", ".ssh"];

pub(super) const READING_TOPIC: &str = "gh reading";
const READING: &str = "check checks clone diff download field-list get item-list list ls status verify view watch";
/// Any other first word is an alias or an extension.
const GROUPS: &str = "alias attestation auth cache codespace config extension gist gpg-key issue label org pr project \
                      release repo ruleset run secret ssh-key variable workflow";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GhEffect {
    Explains,
    Reads,
    Writes,
    /// It runs git on this checkout as the person, with no hooks, so no intent is credited with what changes.
    ChangesCheckout,
    ShowsSignIn,
}

pub(super) fn effect(words: &[&str]) -> GhEffect {
    let has = |options: &[&str]| options.iter().any(|option| value_of(words, option).is_some());
    let is_among = |word: &str, list: &str| list.split_whitespace().any(|known| known == word);
    // Of several filters, the last counts.
    let filter = (0..words.len())
        .flat_map(|at| ["-q", "--jq"].map(|option| value_of(&words[at..words.len().min(at + 2)], option)))
        .flatten();
    let mut names = filter.flat_map(|it| it.split(|char: char| !char.is_alphanumeric() && !"._\"".contains(char)));
    if names.any(|name| ["env", "ENV"].contains(&name.split('.').next().unwrap_or(name))) {
        return GhEffect::ShowsSignIn;
    }
    match command(words) {
        ("" | "help" | "version" | "completion", _) => GhEffect::Explains,
        // Anywhere else it may be the value of an option.
        (group, _) if matches!(words, [_, "--help"] | [_, _, "--help"]) && is_among(group, GROUPS) => {
            GhEffect::Explains
        }
        ("auth", "status") if words.iter().all(|word| !word.starts_with("--show") && !is_short(word, 't')) => {
            GhEffect::Reads
        }
        ("auth", _) => GhEffect::ShowsSignIn,
        ("config", _) if words.contains(&"oauth_token") => GhEffect::ShowsSignIn,
        ("pr", "checkout") | ("co", _) | ("repo", "sync" | "set-default") => GhEffect::ChangesCheckout,
        ("pr", "merge" | "close") if words.iter().any(|word| is_short(word, 'd') || word.starts_with("--delete")) => {
            GhEffect::ChangesCheckout
        }
        ("issue", "develop") if has(&["-c", "--checkout"]) => GhEffect::ChangesCheckout,
        ("api", path) => {
            let has_body = words.iter().any(|word| is_short(word, 'f') || is_short(word, 'F'))
                || has(&["--field", "--raw-field", "--input"]);
            let method = value_of(words, "-X").or_else(|| value_of(words, "--method")).map(str::to_ascii_uppercase);
            let is_unseen = has(&["--input"]) || words.iter().any(|word| word.contains("=@"));
            let only_reads = match method.as_deref() {
                _ if is_unseen
                    || words.iter().filter(|it| is_short(it, 'X') || it.starts_with("--method")).count() > 1 =>
                {
                    false
                }
                _ if path == "graphql" => words.iter().all(|word| !word.contains("mutation")),
                Some(method) => ["GET", "HEAD"].contains(&method),
                None => !has_body && !words.iter().any(|word| is_short(word, 'X')),
            };
            if only_reads { GhEffect::Reads } else { GhEffect::Writes }
        }
        ("search" | "status" | "browse", _) => GhEffect::Reads,
        // It copies another repository's labels into this one.
        ("label", "clone") => GhEffect::Writes,
        (group, action) if is_among(group, GROUPS) && is_among(action, READING) => GhEffect::Reads,
        _ => GhEffect::Writes,
    }
}

/// `None` where there is nothing to ask. `line` is how the command is shown.
pub(super) fn stake(words: &[&str], line: &str) -> Option<Stake> {
    let (group, action) = command(words);
    let topic = match (group, action) {
        ("api", _) => "gh api".into(),
        ("pr" | "issue", "create" | "edit" | "comment" | "ready") => {
            "gh writing issues, pull requests, comments".into()
        }
        _ => format!("gh {group} {action}"),
    };
    let stake = |topic: &str, title: String| Stake::elsewhere(topic.trim_end(), &title, "`gh` did nothing.");
    match effect(words) {
        GhEffect::Explains | GhEffect::ShowsSignIn => None,
        GhEffect::Reads => Some(stake(READING_TOPIC, format!("Let `gh` read as you from now on, first with `{line}`"))),
        GhEffect::Writes => Some(stake(&topic, format!("Act on the forge as you with `{line}`"))),
        GhEffect::ChangesCheckout => {
            let title = format!("Act as you on the forge and on the shared checkout with `{line}`");
            Some(Stake { takes_files: true, is_here: true, ..stake(&topic, title) })
        }
    }
}

/// The hosts that the person's `gh` is signed in to, with those that belong to them.
pub(super) fn own_hosts() -> Vec<String> {
    let listed = home::in_home(".config/gh/hosts.yml").and_then(|file| fs::read_to_string(file).ok());
    let signed_in = listed.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with(' '));
    let signed_in = signed_in.filter_map(|line| line.trim_end().strip_suffix(':')).map(str::to_owned);
    let all = signed_in.chain(env::var("GH_HOST")).chain(["github.com".to_owned()]);
    let beside = |host: String| {
        forges::hosts_beside(&host).iter().map(|it| (*it).to_owned()).chain([format!("*.{host}"), host.clone()])
    };
    all.flat_map(beside).collect()
}

/// The first two words that are no options.
fn command<'a>(words: &[&'a str]) -> (&'a str, &'a str) {
    let mut rest = words.iter().copied();
    let mut operand = |is_in_api: bool| {
        while let Some(word) = rest.next() {
            if !word.starts_with('-') {
                return word;
            }
            if takes_value(word, is_in_api) {
                rest.next();
            }
        }
        ""
    };
    let group = operand(false);
    (group, operand(group == "api"))
}

/// While `gh` looks for its subcommand, it gives the next word to any option that it does not know yet.
fn takes_value(option: &str, is_in_api: bool) -> bool {
    const API_SWITCHES: [&str; 6] =
        ["--allow-escape-sequences", "--include", "--paginate", "--silent", "--slurp", "--verbose"];
    let is_switch = ["--", "--help", "--version"].contains(&option) || is_in_api && API_SWITCHES.contains(&option);
    match option.strip_prefix('-').filter(|letters| !letters.starts_with('-')) {
        Some(letters) if is_in_api => letters.trim_start_matches('i').len() == 1,
        Some(letters) => letters.len() == 1,
        None => !is_switch && !option.contains('='),
    }
}

/// Whether `word` is a bundle of short options with `letter` in it.
fn is_short(word: &str, letter: char) -> bool {
    word.strip_prefix('-').is_some_and(|letters| !letters.starts_with('-') && letters.contains(letter))
}

/// Empty for an option that has none.
fn value_of<'a>(words: &[&'a str], option: &str) -> Option<&'a str> {
    words.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(option)? {
        "" => Some(words.get(at + 1).copied().unwrap_or_default()),
        attached => attached.strip_prefix('=').or((option.len() == 2).then_some(attached)),
    })
}

#[cfg(test)]
mod tests {
    use super::GhEffect::*;

    #[test]
    fn what_a_command_line_does() {
        for (line, expected) in [
            ("--version", Explains),
            ("pr create --help", Explains),
            ("pr create --title --help", Writes),
            ("-R a/b pr view 3 --json body --jq .env", Reads),
            ("run view 3 --log-failed", Reads),
            ("api repos/a/b/pulls --paginate", Reads),
            ("api -X GET search/issues -f q=x", Reads),
            ("api graphql -f query={viewer{login}}", Reads),
            ("api --paginate -iq .data graphql -f query={viewer{login}}", Reads),
            ("pr --state open list", Reads),
            ("auth status", Reads),
            ("label clone a/b --force", Writes),
            ("pr --body list comment 3", Writes),
            ("api --template graphql -X DELETE repos/a/b", Writes),
            ("--version mine", Writes),
            ("api graphql -f query=mutation{x}", Writes),
            ("api graphql -F query=@file", Writes),
            ("api repos/a/b/issues -ftitle=x", Writes),
            ("api --method=DELETE repos/a/b", Writes),
            ("api -iXDELETE repos/a/b", Writes),
            ("api -X GET -X DELETE repos/a/b", Writes),
            ("pr merge 3 --squash", Writes),
            ("mine list", Writes),
            ("pr merge 3 -sd", ChangesCheckout),
            ("pr checkout 3", ChangesCheckout),
            ("auth token", ShowsSignIn),
            ("auth status -t", ShowsSignIn),
            ("config get -h github.com oauth_token", ShowsSignIn),
            ("api user --jq env.GH_TOKEN", ShowsSignIn),
            ("api user -q $ENV", ShowsSignIn),
            ("api user --jq .login --jq env.GH_TOKEN", ShowsSignIn),
        ] {
            assert_eq!(super::effect(&line.split(' ').collect::<Vec<_>>()), expected, "{line}");
        }
    }
}
