//! The trace, the intent map and the collection of blobs.

use std::time::Duration;

use bailiwick_ledger::{Author, Direction, Ledger, Limits, OnConflict, Reason, Selection};
use bailiwick_store::Hash;
use serde_json::{Value, json};

use crate::repo::{Repo, author};

const TRACE: &str = ".orchestration/agent_trace.jsonl";
const MAP: &str = ".orchestration/intent_map.md";

fn records(repo: &Repo) -> Vec<Value> {
    repo.read(TRACE).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_record_has_the_intent_revision_ranges_hashes_and_model() {
    let repo = Repo::with(&[("f", "1\n2\n")]);
    assert!(!repo.root.join(".orchestration").exists());
    let by = Author { command: "curl -H token:secret".into(), ..author("INT 1") };
    repo.writes_as(&by, "f", "1\nfn main() {}\n2\n");

    let [record] = &records(&repo)[..] else { panic!() };

    assert_eq!(record["vcs"], json!({"type": "git", "revision": repo.sh("git rev-parse HEAD").trim()}));
    let conversation = &record["files"][0]["conversations"][0];
    let hash = "sha256:536e506bb90914c243a12b397b9a998f85ae2cbd9ba02dfd03a9e155ca5ca0f4";
    assert_eq!(conversation["ranges"], json!([{"start_line": 2, "end_line": 2, "content_hash": hash}]));
    assert_eq!(conversation["contributor"], json!({"type": "ai", "model_id": "compat/test"}));
    assert_eq!(conversation["related"], json!([{"type": "intent", "url": "urn:bailiwick:intent:INT%201"}]));
    assert_eq!(record["metadata"]["dev.bailiwick"]["intent_id"], "INT 1");
    assert!(!record.to_string().contains("secret"));
}

#[test]
fn a_provider_is_recorded_under_the_name_that_agent_trace_asks_for() {
    let repo = Repo::plain(&[]);
    repo.writes_as(&Author { model: Some("gemini/gemini-3-pro".into()), ..author("A") }, "f", "1\n");
    assert_eq!(records(&repo)[0]["files"][0]["conversations"][0]["contributor"]["model_id"], "google/gemini-3-pro");
}

#[test]
fn the_mutation_class_follows_from_the_change() {
    let cases = [
        ("f.rs", "fn a(){b(1,2)}\n", "fn a() {\n    b(1, 2)\n}\n", "AST_REFACTOR", "layout only"),
        ("f.rs", "let n = 1;\nuse_it(n);\n", "let count = 1;\nuse_it(count);\n", "AST_REFACTOR", "identifiers renamed"),
        ("f.rs", "fn a() {}\n\nfn b() {}\n", "fn b() {}\n\nfn a() {}\n", "AST_REFACTOR", "blocks reordered"),
        ("f.rs", "a < b\n", "a <= b\n", "INTENT_EVOLUTION", "content changed"),
        ("f.rs", "say(\"a b\")\n", "say(\"ab\")\n", "INTENT_EVOLUTION", "content changed"),
        ("f.rs", "open();\nclose();\n", "close();\nopen();\n", "INTENT_EVOLUTION", "content changed"),
        ("f.rs", "f(x, x);\ng(x);\n", "f(y, y);\ng(x);\n", "INTENT_EVOLUTION", "content changed"),
        ("f.rs", "f(true, true)\n", "f(false, false)\n", "INTENT_EVOLUTION", "content changed"),
        ("f.py", "if a:\n    b\n    c\n", "if a:\n    b\nc\n", "INTENT_EVOLUTION", "content changed"),
    ];
    for (path, old, new, class, rule) in cases {
        let repo = Repo::plain(&[(path, old)]);
        repo.writes("A", path, new);
        let ours = &records(&repo)[0]["metadata"]["dev.bailiwick"];
        assert_eq!((&ours["mutation_class"], &ours["class_rule"]), (&json!(class), &json!(rule)), "{new}");
    }
}

#[test]
fn a_fresh_clone_gets_its_blame_from_the_committed_trace() {
    let repo = Repo::with(&[("f", "fn old() {\n}\n")]);
    repo.edits("A", "f", "}\n", "}\n\nfn a() {\n    first();\n    second();\n}\n");
    repo.edits("B", "f", "second", "other");
    repo.runs("B", &["f", "g"], "mv f g");
    repo.person_edits("g", "fn old", "// note\nfn old");
    repo.sh("git add -A; git commit -qm all");

    let clone = repo.fresh_clone();

    assert_eq!(clone.blame("g"), "- - - A A A B A");
    clone.edits("C", "g", "// note", "// new\n// note");
    assert_eq!(clone.blame("g"), "C - - - A A A B A");
    assert_eq!(clone.ledger.log(&Selection::intent(&"B".into()), 10).unwrap().len(), 2);
}

#[test]
fn two_clones_records_merge_without_a_conflict() {
    let repo = Repo::with(&[]);
    repo.writes("A", "a", "by A\n");
    repo.commit("A").unwrap();
    let clone = repo.fresh_clone();
    for (side, intent) in [(&repo, "B"), (&clone, "C")] {
        side.writes(intent, intent.to_lowercase(), format!("by {intent}\n"));
        side.commit(intent).unwrap();
    }

    clone.sh("git pull -q --no-rebase --no-edit");
    clone.writes("C", "d", "more\n");

    assert_eq!(records(&clone).len(), 4);
    assert_eq!(["a", "b", "c"].map(|path| clone.blame(path)), ["A", "B", "C"]);
    assert!(["`a`", "`b`", "`c`", "`d`"].iter().all(|file| clone.read(MAP).contains(file)));
}

#[test]
fn records_that_a_crash_lost_or_cut_are_written_once() {
    let repo = Repo::plain(&[]);
    (0..3).for_each(|number| drop(repo.writes("A", "f", format!("{number}\n"))));
    let whole = repo.read(TRACE);
    for kept in [0, 10, whole.len() / 2, whole.len() - 1, whole.len()] {
        repo.person_writes(TRACE, &whole[..kept]);
        repo.store.write(|db| db.execute("UPDATE ledger_marks SET value = 0 WHERE name = 'exported'", [])).unwrap();

        Ledger::open(repo.store.clone(), &repo.root, &repo.root.join(".orchestration"), Some(true)).unwrap();

        assert_eq!(repo.read(TRACE), whole, "cut at {kept}");
    }
}

#[test]
fn the_log_and_blame_read_other_tools_records() {
    let hash = Hash::of(b"two");
    let trace = format!(
        "# a comment\n{{\"intent_id\":\"flat\",\"file_path\":\"a\",\"timestamp\":\"2026-01-01T00:00:00Z\"}}\n{{broken\n\
         {{\n  \"intentId\": \"camel\", \"timestamp\": \"2026-01-02T00:00:00Z\",\n  \"files\": [{{\"relativePath\": \"f\",\n \
         \"ranges\": [{{\"startLine\": 1, \"endLine\": 1, \"contentHash\": \"{hash}\"}}, {{\"startLine\": 0, \"endLine\": 99999999999}}]}}]\n}}"
    );
    let repo = Repo::plain(&[(TRACE, &trace), ("f", "one\ntwo\n")]);
    repo.writes("A", "g", "x\n");

    let log = repo.ledger.log(&Selection::default(), 10).unwrap();

    assert_eq!(log.iter().map(|entry| entry.intent.as_deref().unwrap()).collect::<Vec<_>>(), ["A", "camel", "flat"]);
    assert_eq!(repo.blame("f"), "- camel");
    assert!(repo.read(TRACE).starts_with(&format!("{trace}\n{{")));
}

#[test]
fn a_record_with_a_plain_slip_is_read_and_any_other_fault_is_found_by_its_line() {
    let slips: [&[u8]; 5] = [
        br#"{"files": [{"path": "a\",]",}, ], }"#,
        br#"[{"path": "b"}, {"path": "c"},"#,
        b"<<<<<<< HEAD",
        b"{\"path\": \"d\", \"note\": \"caf\xe9\"}]",
        b"",
    ];
    let repo = Repo::plain(&[]);
    let read = |more: &str| {
        repo.person_writes(TRACE, [&slips.join(&b'\n'), more.as_bytes()].concat());
        let log = repo.ledger.log(&Selection::default(), 10).unwrap();
        let paths: Vec<_> = log.iter().rev().map(|entry| entry.path.to_str().unwrap()).collect();
        (paths.join(" "), repo.ledger.unreadable_trace_line().unwrap())
    };

    assert_eq!(read("{\"path\": \n{\"path\": \"e\"}\n{?\n"), ("a\",] b c d e".into(), Some(5)));
    assert_eq!(read(""), ("a\",] b c d".into(), None));
}

#[test]
fn each_dialect_of_the_trace_gives_its_file_intent_and_model() {
    let by = json!({"entity_type": "AI", "model_identifier": "m"});
    let nested = |path: &str, range: Value, related: Value| {
        let conversation = json!({"url": "talk-1", "contributor": by, "ranges": [range], "related": related});
        json!([{"relative_path": path, "conversations": [conversation]}])
    };
    let range = || json!({"start_line": 1, "end_line": 4, "content_hash": "sha256:00"});
    let related = |id: &str| json!([{"type": "specification", "value": id}, {"type": "note", "value": "sown → up"}]);
    let camel = json!({"relativePath": "d", "ranges": [{"startLine": 1, "endLine": 2}], "related": related("plan.md")});
    let records = [
        json!({"vcs": {"revision_id": "12ab"}, "files": nested("a", range(), related("LINKED"))}),
        json!({"intent_id": "TOP", "mutation_class": "READ_ONLY", "files": nested("b", range(), related("REQ-9"))}),
        json!({"intent_id": "flat", "file_path": "c", "content_hash": "12...ab", "mutation_class": "fix"}),
        json!({"intentId": "camel", "files": [], "promptText": "Only words,\nand no file."}),
        json!({"intentId": "camel", "files": [camel]}),
        json!({"spec_id": "UNSPECIFIED", "actor_id": "m", "endpoint": "look", "vcs": {"revision_id": "UNKNOWN"}}),
        json!({"spec_id": "UNSPECIFIED", "files": nested("e", json!({"content_hash": "sha256:00"}), json!([]))}),
    ];
    let mut trace = String::from("# Written by another tool.\n#\n\n");
    for (second, mut record) in records.into_iter().enumerate() {
        record["timestamp"] = format!("2026-04-02T07:30:0{second}{}Z", ["", ".250"][second % 2]).into();
        trace += &format!("{record}\n");
    }

    let log = Repo::plain(&[(TRACE, &trace)]).ledger.log(&Selection::default(), 10).unwrap();

    let read: Value = log.iter().rev().map(|entry| json!([entry.path, entry.intent, entry.model])).collect();
    let expected =
        json!([["a", "LINKED", "m"], ["b", "TOP", "m"], ["c", "flat", null], ["d", "camel", null], ["e", null, "m"]]);
    assert_eq!(read, expected);
    assert!(log.iter().all(|entry| entry.at.is_some()));
}

#[test]
fn the_map_is_kept_current_around_what_the_person_wrote() {
    let repo = Repo::plain(&[(MAP, "# Ours\n\n| a | table |"), ("old", "o\n")]);
    repo.writes("B", "b", "1\n");
    repo.writes("A", "z", "1\n");
    repo.person_edits(MAP, "- `z` (created)\n", "Why: speed.\n- `z` (created): the fast path\n");
    repo.person_edits(MAP, "## A", "## A: Faster");

    repo.runs("A", &["z", "old", "new"], "rm z; mv old new");
    repo.undo("B");

    let expected = "# Ours\n\n| a | table |\n\n## A: Faster\n\nWhy: speed.\n- `new` (renamed)\n- `old` (moved away)\n\
                    - `z` (gone): the fast path\n\n## B\n\n- `b` (undone)\n";
    assert_eq!(repo.read(MAP), expected);
}

#[test]
fn a_large_map_is_appended_to_and_comes_out_the_same_after_a_commit() {
    let prose = "Words of the person's.\n".repeat(1000);
    let [large, small] = [prose.as_str(), "Few words.\n"].map(|text| {
        let repo = Repo::with(&[(MAP, text)]);
        for (intent, path) in [("B", "z"), ("B", "y"), ("A", "x"), ("B", "w")] {
            repo.writes(intent, path, "1\n");
        }
        repo.runs("B", &["z"], "rm z");
        repo
    });
    assert!(large.read(MAP).ends_with("## B (continued)\n\n- `w` (created)\n- `z` (gone)\n"));

    ["A", "B"].iter().for_each(|intent| drop(large.commit(intent).unwrap()));

    assert_eq!(large.read(MAP).strip_prefix(&prose), small.read(MAP).strip_prefix("Few words.\n"));
    assert_eq!(large.sh("git status --short"), "");
}

#[test]
fn gc_spares_unfinished_intents_and_blame_outlives_it() {
    let repo = Repo::plain(&[("done", "d0\n"), ("open", "o0\n")]);
    for version in 1..=3 {
        repo.writes("DONE", "done", format!("d{version}\n"));
        repo.writes("OPEN", "open", format!("o{version}\n"));
    }
    let gc = |max_age, max_bytes, dry_run| {
        let collected = repo.ledger.gc(Limits { max_age, max_bytes }, &["OPEN".into()], &[], dry_run).unwrap();
        (collected.dropped, collected.kept)
    };
    let year = Duration::from_secs(365 * 86_400);

    assert_eq!(gc(year, u64::MAX, false), (0, 8));
    assert_eq!(gc(Duration::ZERO, u64::MAX, true), (3, 5));
    assert_eq!(gc(year, 0, false), (4, 4));

    assert_eq!(repo.blame("done"), "DONE");
    assert!(matches!(repo.undo("DONE").conflicts[0].reason, Reason::Collected));
    repo.undo("OPEN");
    assert_eq!(repo.sh("cat done open"), "d3\no0\n");
}

#[test]
fn the_map_tells_what_the_work_in_effect_comes_to() {
    let cases: [(&[(&str, &str)], &str); 12] = [
        (&[("A", "echo 1 > g"), ("A", "mv g h")], "`h` (created)"),
        (&[("A", "mv f g"), ("A", "mv g h")], "`f` (moved away), `h` (renamed)"),
        (&[("A", "mv f g"), ("A", "rm g")], "`f` (deleted)"),
        (&[("A", "rm f"), ("A", "echo 1 > f")], "`f` (changed)"),
        (&[("A", "echo 1 >> f"), ("A", "echo 1 > g"), ("A", "rm g")], "`f` (changed)"),
        (&[("A", "echo 1 >> f"), ("B", "mv f g")], "`g` (changed)"),
        (&[("A", "echo 1 >> f"), ("B", "rm f")], "`f` (since deleted)"),
        (&[("A", "echo 1 > g"), ("A", "mv g h"), ("A", "echo 2 > g"), ("A", "rm g"), ("A", "undo")], "`h` (undone)"),
        (&[("A", "mv f g"), ("A", "undo")], "`f` (undone)"),
        (&[("A", "mv f g"), ("A", "undo"), ("A", "redo")], "`f` (moved away), `g` (renamed)"),
        (&[("A", "echo 1 > g"), ("A", "echo 2 >> g"), ("", "undo turn 1")], "`g` (created)"),
        (&[("A", "echo 1 >> f"), ("B", "echo 2 >> f"), ("", "undo all")], "`f` (undone)"),
    ];
    for (steps, expected) in cases {
        let repo = Repo::plain(&[("f", "0\n")]);
        for (turn, &(intent, step)) in steps.iter().enumerate() {
            let undo = |turns| {
                drop(repo.reverse(Direction::Undo, &Selection { turns, ..Selection::default() }, OnConflict::Stop))
            };
            match step {
                "undo" | "undo all" => undo(None),
                "undo turn 1" => undo(Some(1..=1)),
                "redo" => drop(repo.redo(intent)),
                _ => drop(repo.runs_as(&Author { turn: Some(turn as i64), ..author(intent) }, &["f", "g", "h"], step)),
            }
        }
        let map = repo.read(MAP);
        let lines = map.split("## ").nth(1).unwrap().lines().filter_map(|line| line.strip_prefix("- "));
        assert_eq!(lines.collect::<Vec<_>>().join(", "), expected, "{steps:?}");
    }
}

#[test]
fn a_trace_that_went_back_is_not_written_again_even_while_the_map_fails() {
    let repo = Repo::plain(&[]);
    repo.sh(&format!("mkdir -p {MAP}"));
    repo.writes("A", "a", "1\n");
    repo.sh(&format!("mv {TRACE} ../set-aside"));

    repo.writes("B", "b", "1\n");
    repo.sh(&format!("cat ../set-aside >> {TRACE}; rmdir {MAP}"));
    repo.writes("B", "b", "2\n");

    assert_eq!(records(&repo).len(), 3);
    assert!(repo.read(MAP).contains("`a` (created)"));
}

#[test]
fn a_commit_holds_each_of_its_records_once_whatever_git_did_to_the_trace() {
    for script in ["git checkout -q $0", "tail -n 1 $0 > ../last; cat ../last >> $0", "rm $0"] {
        let repo = Repo::with(&[]);
        repo.writes("A", "a", "1\n");
        repo.commit("A").unwrap();
        repo.writes("A", "a", "2\n");
        let whole = repo.read(TRACE);
        repo.sh(&script.replace("$0", TRACE));

        repo.commit("A").unwrap();

        assert_eq!(repo.sh(&format!("git show HEAD:{TRACE}; git status --short")), whole, "{script}");
    }
}

#[test]
fn a_commit_brings_the_persons_renames_and_deletions_into_the_map() {
    let repo = Repo::with(&[]);
    ["a", "b"].iter().for_each(|path| drop(repo.writes("A", path, path)));
    repo.sh("mv a c; rm b");

    repo.commit("A").unwrap();

    assert!(repo.read(MAP).ends_with("## A\n\n- `b` (since deleted)\n- `c` (created)\n"), "{}", repo.read(MAP));
    assert_eq!(repo.sh("git status --short"), "");
}
