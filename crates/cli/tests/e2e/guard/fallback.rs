//! Where there is no watch, that is said, and a scan records and reports.

mod scanning;

use super::*;

#[test]
fn doctor_proves_the_mode_by_a_real_write() {
    let repo = repo();
    repo.bailiwick(&["doctor"]).succeeds().says("Guard: watch").says("was refused, and the file kept its bytes");
    let scanning = Ran::of(repo.command(&["doctor"]).env("BAILIWICK_GUARD", "scan"));
    scanning
        .says("Guard: scan")
        .says("NOT enforced")
        .says("went through")
        .says("BAILIWICK_GUARD=scan")
        .says("approvals = \"ask\"");
    assert_eq!(repo.sh("git status --short"), "");
}

#[bailiwick_needs::needs(landlock)]
#[test]
fn below_another_supervisor_the_guard_falls_back_by_itself() {
    let report = repo().exec("$BAILIWICK doctor --json").succeeds().json();
    assert_eq!(report["guard"], "fence");
    assert_has(report["findings"][0]["evidence"].as_str().unwrap(), "another supervisor");
}

#[test]
fn without_landlock_the_watch_keeps_its_limits_and_with_neither_that_is_said() {
    let repo = repo().file("../person/.profile", "old").file("../person/.ssh/config", "made up");
    let run = |guard: &str, words: &[&str]| {
        let mut command = repo.command_without("landlock", words);
        command.env("BAILIWICK_GUARD", guard);
        Ran::of(command.env("HOME", repo.root.with_file_name("person")))
    };
    run("", &["doctor"]).says("Guard: watch").says("fence  off  this kernel has no Landlock");
    let ran = run("", &["exec", "--", "sh", "-c", "cat ~/.ssh/config; echo new > ~/.profile"]).says("scope_violation");
    assert_eq!(ran.stdout + &repo.read("../person/.profile"), "old");
    run("scan", &["doctor"]).says("NOT enforced").says("commands can write wherever you can");
    run("scan", &["exec", "--", "true"]).succeeds().says("nothing keeps them inside the workspace");
}

#[test]
fn a_scan_records_and_reports_but_never_reverts() {
    let repo = repo().file("src/gone", "only copy\n").file("Cargo.toml", "");
    let line = "echo new | tee src/a.md src/b docs/a.md docs/n.md; rm src/gone; mkdir target; touch target/x";

    let ran = Ran::of(repo.exec_command(line).env("BAILIWICK_GUARD", "scan"));

    ran.exits(1).says("can only scan").says("scope_violation").says("command ran: docs/a.md, docs/n.md.");
    assert_eq!(repo.recorded(), ["src/a.md", "src/b", "src/gone"]);
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    assert_eq!(repo.sh("cat src/* docs/*"), "old\nonly copy\nnew\nnew\n");
}

#[test]
fn a_scan_reports_protected_files_whether_or_not_git_ignores_them() {
    let repo = repo().file(".gitignore", ".env\n.claude\n").file(".env", "").file(".claude/settings.local.json", "");
    let scan = |line: &str| Ran::of(repo.exec_command(line).env("BAILIWICK_GUARD", "scan"));
    for path in [
        ".env",
        ".claude/settings.local.json",
        ".git/hooks/pre-commit",
        ".git/config",
        ".intentignore",
        ".orchestration/config.toml",
        "AGENT.md",
    ] {
        let told = format!("These protected files changed while the command ran: {path}.");
        scan(&format!("echo '# x' >> {path}")).exits(1).says(&told);
    }
    scan("echo x > docs/AGENT.md").exits(1).says("docs/AGENT.md");
    scan(&format!("echo '# x' >> {INTENTS}")).succeeds().says(INTENTS);
    scan(&format!("sed -i s/src/docs/ {INTENTS}")).exits(1).says("protected files").says(INTENTS);
}
