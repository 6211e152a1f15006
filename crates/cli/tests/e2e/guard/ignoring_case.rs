//! On a file system that ignores case, a path is judged as what it is, however it is spelled.

use bailiwick_needs::needs;

use super::*;

/// FUSE remembers each spelling as a file of its own for a second, hence the sleep.
const SCRIPT: &str = r#"
    top=$(cd ..; pwd)
    truncate -s 32M $top/image; mkfs.exfat $top/image > /dev/null; mkdir $top/disk
    device=$(losetup --find --show $top/image)
    trap "cd /; umount $top/disk; losetup -d $device" EXIT
    mount.exfat-fuse $device $top/disk > /dev/null 2>&1 || exit
    cp -r . $top/disk/repo; cd $top/disk/REPO; git config core.fileMode false
    write() { "$BAILIWICK" do write_to_file "{\"path\": \"$1\", \"content\": \"new\"}" --intent A > /dev/null 2>&1; echo "$1 $?"; }
    write SRC/Tool.md; write src/SECRET; write src/Later; write SRC/FROZEN; write .GIT/config; write DOCS/a.md
    for mode in watch fence; do
        line="echo $mode >> src/A.MD; echo new > Src/Secret; echo new > DOCS/A.md; echo new > .GIT/config; sleep 1.1"
        BAILIWICK_GUARD=$mode "$BAILIWICK" exec --intent A -- sh -c "$line" 2>&1 | grep -o 'Left unchanged: [^ ]* [^ ]*'
        tail -1 src/a.md
    done
    cat src/secret docs/a.md; grep -c repositoryformatversion .git/config
"#;

#[needs(case_folding)]
#[needs(fence)]
#[test]
fn each_spelling_is_judged_and_recorded_as_the_one_file() {
    let repo = Repo::new().intent("A", &["src/**", "!src/secret", "!src/later"]).file(".intentignore", "src/Frozen\n");
    let repo =
        ["src/a.md", "src/secret", "docs/a.md"].iter().fold(repo, |repo, file| repo.file(file, "old\n")).committed();

    let ran = Ran::of(repo.program("unshare").args(["-m", "bash", "-c", SCRIPT])).succeeds();

    let tools = "SRC/Tool.md 0\nsrc/SECRET 1\nsrc/Later 1\nSRC/FROZEN 1\n.GIT/config 1\nDOCS/a.md 1\n";
    let refused = "Left unchanged: docs/a.md, src/secret.\n";
    assert_eq!(ran.stdout, format!("{tools}{refused}watch\n{refused}fence\nold\nold\n1\n"), "{}", ran.stderr);
    assert_eq!(repo.recorded(), ["src/Tool.md", "src/a.md"]);
}
