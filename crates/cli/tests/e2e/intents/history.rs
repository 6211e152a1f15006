//! A new intent never takes an id that history knows, and never replaces records that a sparse checkout hides.

use crate::support::*;

fn new_id(repo: &Repo) -> String {
    let made = repo.bailiwick(&["intent", "new", "Work", "--scope", "src"]).succeeds();
    made.stdout.split(':').next().unwrap().to_owned()
}

#[test]
fn an_id_is_taken_wherever_history_has_it() {
    let on_side = |line: &str| format!("git switch -qc side && {line} && git switch -q -");
    let file = format!("mkdir -p .orchestration && echo '- id: INT-007' > {INTENTS}");
    for history in [
        on_side("git commit -q --allow-empty -m Work -m 'Intent: INT-007'"),
        on_side("git commit -q --allow-empty -m Squashed -m '    Intent: INT-007' -m More && git tag -am v v1")
            + " && git branch -qD side",
        on_side(&format!("{file} && git add -Af && git commit -qm Plan")),
        format!("git worktree add -q --detach ../other && cd ../other && {file}"),
        "git worktree add -q --detach ../other && git -C ../other commit -q --allow-empty -m W -m 'Intent: INT-007'"
            .into(),
        r#"mkdir .orchestration && echo '{"metadata": {"intent_id": "INT-007"}}' > .orchestration/agent_trace.jsonl"#
            .into(),
        "mkdir .orchestration && echo '## INT-007' > .orchestration/intent_map.md".into(),
    ] {
        let repo = Repo::new().file("a", "").committed();
        // What comes after the first search is found too.
        assert_eq!(new_id(&repo), "INT-001");
        repo.sh(&format!("rm -r .orchestration && {history}"));

        assert_eq!(new_id(&repo), "INT-008", "{history}");
        for id in ["int-007", "INT-001"] {
            repo.bailiwick(&["intent", "new", "Again", "--id", id]).exits(1).says("history");
        }
    }
}

#[test]
fn a_sparse_checkout_hides_no_record_and_no_rule() {
    for sparse in ["--cone src", "--cone --sparse-index src", "--no-cone /src/"] {
        let repo = Repo::new().file("AGENT.md", "Use pnpm.\n").file(".orchestration/.intentignore", "src/frozen\n");
        let repo = repo.intent("A", &["src"]).config("records = 'repository'");
        repo.agent("A").writes("src/a", "a\n").succeeds();
        let repo = repo.committed();
        let hide = format!("git sparse-checkout set {sparse} && test ! -e {INTENTS}");
        repo.sh(&hide);

        repo.bailiwick(&["intent", "list"]).succeeds().says("A");
        assert_eq!(repo.sh("git status --porcelain"), "", "{sparse}");

        // Git hides them again under a running agent.
        let write = |path| call("write_to_file", serde_json::json!({"path": path, "content": "new\n"}));
        let model = repo.model(&[after(&hide, write("src/frozen")), write("src/b"), completes()]);
        repo.run(&model, &["work", "--scope", "src"]).succeeds();

        assert!(!repo.has("src/frozen"));
        let changes = repo.sh("git diff --numstat -- AGENT.md .orchestration | cut -f2,3");
        let grown = [
            ".orchestration/active_intents.yaml",
            ".orchestration/agent_trace.jsonl",
            ".orchestration/intent_map.md",
            "AGENT.md",
        ];
        assert_eq!(changes, grown.map(|path| format!("0\t{path}\n")).concat(), "{sparse}");
    }
}
