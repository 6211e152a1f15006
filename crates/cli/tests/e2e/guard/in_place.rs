//! Programs that edit through temporary files and backups.

use super::*;

/// A owns only `src/m`, which lies between `src/a` and `src/z`.
fn one_file() -> Repo {
    Repo::new().intent("A", &["src/m"]).file("src/a", "old\n").file("src/m", "old\n").file("src/z", "old\n").committed()
}

#[test]
fn an_edit_of_many_files_goes_on_past_those_outside_the_scope() {
    for editor in ["sed -i", "sed -i.bak", "perl -pi -e", "perl -0777 -i.bak -pe"] {
        let repo = one_file();
        let ran = repo.exec(&format!("{editor} s/old/new/ src/*; ls src | grep -v bak")).exits(1);
        assert_eq!(ran.says("Left unchanged: src/a, src/z. To allow").stdout, "a\nm\nz\n", "{editor}");
        assert_eq!(repo.sh("cat src/*"), "old\nnew\nold\n", "{editor}");
    }
}

#[test]
fn replacing_a_file_with_its_own_content_is_no_change() {
    let repo = one_file().file("src/m", "mine\n");
    repo.exec("sed -i s/mine/new/ src/*").succeeds();
    assert_eq!((repo.sh("cat src/*").as_str(), repo.recorded()), ("old\nnew\nold\n", vec!["src/m".into()]));
}

#[test]
fn a_backup_beside_a_file_in_scope_is_allowed_and_then_kept_out_of_the_way() {
    let python = "python3 -c \"import fileinput\nfor l in fileinput.input('src/m', inplace=True): print('new')\"";
    for ignored in ["", "*.bak"] {
        for line in ["sed -i.bak s/old/new/ src/m; grep old src/m.bak", "perl -pi.bak -e s/old/new/ src/m", python] {
            let repo = one_file().file(".gitignore", ignored).committed();
            repo.exec(line).succeeds();
            assert_eq!(repo.sh("git status --short src; cat src/m"), " M src/m\nnew\n", "{line}");
            assert_eq!((repo.recorded(), repo.questions().len()), (vec!["src/m".into()], 0), "{line}");
        }
    }
}

#[test]
fn a_backup_name_is_no_way_out_of_the_scope() {
    let repo = one_file();
    repo.exec("mv src/a src/a.bak").exits(1).says("Left unchanged: src/a.");
    repo.exec("mv src/m src/main").exits(1).says("Left unchanged: src/main.");
    repo.exec("mv src/m src/m.bak").exits(1).says("kept: src/m.bak").says("Deleted: src/m");
    repo.bailiwick(&["undo", "A", "--yes"]).succeeds();
    assert_eq!(repo.sh("git status --short src"), "");
}

#[test]
fn the_temporary_file_of_a_refused_rename_is_not_the_intents_work() {
    let repo =
        Repo::new().intent("A", &["src", "!src/not"]).file("src/not", "old\n").file("docs/a.md", "old\n").committed();
    let patch = |path| format!("printf -- '--- a/{path}\\n+++ b/{path}\\n@@ -1 +1 @@\\n-old\\n+new\\n' | git apply");
    for line in [
        "echo new > src/t; mv src/t src/not",
        "echo new > docs/t; mv docs/t docs/a.md",
        "sed -i s/old/new/ src/not",
        &patch("src/not"),
        &patch("docs/a.md"),
    ] {
        assert_lacks(&repo.exec(line).exits(1).stderr, "New, so");
        assert_eq!((repo.sh("git status --short src docs").as_str(), repo.recorded().len()), ("", 0), "{line}");
    }
    repo.bailiwick(&["kept"]).says("refused    src/not");
    repo.exec("mv docs/a.md docs/a.md.bak").exits(1).says("Left unchanged: docs/a.md");
    assert_eq!(repo.sh("ls docs"), "a.md\n");
}
