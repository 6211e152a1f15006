//! What the guard costs: `cargo bench --bench guard [-- start|unpacking|growth|build|fence]`.
//!
//! Each figure comes from pairs of runs, bare and guarded, taken in alternating order. A guarded run is a whole call of
//! the engine, from the hooks to the stored result, as an agent's command is.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use bailiwick_engine::external::exec;
use bailiwick_engine::session::handshake;
use bailiwick_engine::{Assignment, Dirs, Frontend, Session, guard_mode, open_workspace};

const UNPACKED_FILES: usize = 10_000;
const FILES_A_FOLDER: usize = 100;
/// Set for a copy of this program that runs in another mode.
const TIMED_FILES: &str = "BENCH_FILES";

fn main() -> Result<()> {
    if let Ok(files) = std::env::var(TIMED_FILES) {
        return answer_with_times(files.parse()?);
    }
    ensure!(guard_mode() == "enforcing", "there is no watch to measure here: see `bailiwick doctor`");
    println!("{:<34}{:>12}{:>12}{:>8}  {:<32}Aim", "", "Bare", "Guarded", "Ratio", "Added (quartiles)");
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts = [
        ("start", start as fn() -> _),
        ("unpacking", unpacking),
        ("growth", growth),
        ("build", build),
        ("fence", fence),
    ];
    parts
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
        .try_for_each(|(_, part)| part())
}

fn start() -> Result<()> {
    let repo = Repo::new(10)?;
    let times = compare(300, || repo.bare(&["true"]), || repo.guarded(&["true"]))?;
    times.print("true", 1e3, "ms", "2 ms");
    let exec = [env!("CARGO_BIN_EXE_bailiwick"), "exec", "--", "true"];
    let times = compare(100, || repo.bare(&["true"]), || repo.bare(&exec))?;
    times.print("true, with bailiwick's own start", 1e3, "ms", "");
    Ok(())
}

/// `tar` makes one watched call for each file and folder, and two more where it restores owners and modes, as for root.
fn unpacking() -> Result<()> {
    let repo = Repo::new(UNPACKED_FILES)?;
    repo.bare(&["tar", "-cf", "../files.tar", "files"])?;
    let entries = UNPACKED_FILES + UNPACKED_FILES / FILES_A_FOLDER;
    for (name, flags, calls) in [
        ("tar, 10,000 files", ["--no-same-owner", "--no-same-permissions"], entries),
        ("the same, with owners and modes", ["--same-owner", "--same-permissions"], 3 * entries),
    ] {
        let tar = [&["tar", "-xf", "../files.tar", "-C", "node_modules"][..], &flags].concat();
        let emptied = || repo.bare(&["sh", "-c", "rm -rf node_modules; mkdir node_modules"]);
        let times =
            compare(9, || emptied().and_then(|_| repo.bare(&tar)), || emptied().and_then(|_| repo.guarded(&tar)))?;
        times.print(name, 1e6 / calls as f64, "µs a call", "25 µs");
    }
    Ok(())
}

/// One command that edits a file in scope, overwrites build output and makes an ignored file.
fn growth() -> Result<()> {
    let edit = ["sh", "-c", "sed -i 's/.*/'$$/ src/a; echo $$ > target/out; echo $$ > run.log"];
    let (small, large) = (Repo::new(1000)?, Repo::new(100_000)?);
    let times = compare(100, || small.guarded(&edit), || large.guarded(&edit))?;
    times.print("guarded, 1,000 and 100,000 files", 1e3, "ms", "no growth");
    Ok(())
}

/// A workspace of small crates, which makes more calls for its compile time than a real one does.
fn build() -> Result<()> {
    let repo = Repo::new(10)?;
    repo.write("Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\nresolver = \"2\"\n")?;
    let item = |n| {
        format!(
            "#[derive(Debug, Clone, PartialEq)] pub struct S{n}(Vec<String>);\npub fn f{n}(s: &S{n}) -> String {{ format!(\"{{:?}}\", s.clone()) }}\n"
        )
    };
    for name in ["a", "b", "c", "d"] {
        repo.write(
            &format!("crates/{name}/Cargo.toml"),
            &format!("[package]\nname = \"{name}\"\nedition = \"2021\"\n"),
        )?;
        repo.write(&format!("crates/{name}/src/lib.rs"), &(0..200).map(item).collect::<String>())?;
        repo.write(&format!("crates/{name}/src/main.rs"), "fn main() {}\n")?;
    }
    let cargo = ["cargo", "build", "--quiet", "--offline", "--target-dir", "target"];
    let cleaned = || repo.bare(&["rm", "-rf", "target"]);
    let times =
        compare(25, || cleaned().and_then(|_| repo.bare(&cargo)), || cleaned().and_then(|_| repo.guarded(&cargo)))?;
    times.print("a clean cargo build", 100.0 / times.bare, "%", "3 %");
    Ok(())
}

/// A process has one mode, so each of the two runs in a copy of this program. Here "bare" is the watch.
fn fence() -> Result<()> {
    for (name, files) in [("watch and fence, 1,000 files", 1000), ("watch and fence, 100,000 files", 100_000)] {
        let start = |mode| {
            let mut copy = Command::new(std::env::current_exe()?);
            copy.env("BAILIWICK_GUARD", mode).env(TIMED_FILES, files.to_string());
            copy.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map(RefCell::new)
        };
        let time = |copy: &RefCell<std::process::Child>| {
            let (mut copy, mut seconds) = (copy.borrow_mut(), String::new());
            copy.stdin.as_mut().map(|input| input.write_all(b"\n")).transpose()?;
            copy.stdout.as_mut().map(|output| BufReader::new(output).read_line(&mut seconds)).transpose()?;
            Ok(seconds.trim().parse()?)
        };
        let copies = [start("watch")?, start("fence")?];
        compare(300, || time(&copies[0]), || time(&copies[1]))?.print(name, 1e3, "ms", "3 times");
        copies.into_iter().try_for_each(|copy| copy.into_inner().wait().map(drop))?;
    }
    Ok(())
}

/// Times a guarded `true` for each line of input, with 100 files in scope.
fn answer_with_times(files: usize) -> Result<()> {
    let repo = Repo::new(files)?;
    repo.bare(&["sh", "-c", "for n in $(seq 99); do echo $n > src/$n; done; git add -A; sleep 0.1"])?;
    // Files that are newer than their session would be stale.
    let repo = Repo { session: Repo::session(&repo.root)?, ..repo };
    for _ in std::io::stdin().lines() {
        println!("{}", repo.guarded(&["true"])?);
    }
    Ok(())
}

/// Medians, in seconds. `added` is the quartiles of the difference within a pair.
struct Times {
    bare: f64,
    guarded: f64,
    added: [f64; 3],
}

impl Times {
    /// `scale` turns added seconds into `unit`.
    fn print(&self, name: &str, scale: f64, unit: &str, aim: &str) {
        let (bare, guarded, [low, median, high]) =
            (self.bare * 1e3, self.guarded * 1e3, self.added.map(|added| added * scale));
        let added = format!("{median:.1} {unit} ({low:.1} to {high:.1})");
        println!("{name:<34}{bare:>9.1} ms{guarded:>9.1} ms{:>8.2}  {added:<32}{aim}", guarded / bare);
    }
}

fn compare(pairs: usize, bare: impl Fn() -> Result<f64>, guarded: impl Fn() -> Result<f64>) -> Result<Times> {
    let pair = |n: usize| -> Result<(f64, f64)> {
        if n.is_multiple_of(2) {
            Ok((bare()?, guarded()?))
        } else {
            guarded().and_then(|guarded| Ok((bare()?, guarded)))
        }
    };
    let runs = (0..pairs).map(pair).collect::<Result<Vec<_>>>()?;
    let quartiles = |pick: fn(&(f64, f64)) -> f64| {
        let mut values: Vec<_> = runs.iter().map(pick).collect();
        values.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| values[values.len() * quarter / 4])
    };
    Ok(Times {
        bare: quartiles(|run| run.0)[1],
        guarded: quartiles(|run| run.1)[1],
        added: quartiles(|run| run.1 - run.0),
    })
}

/// A git checkout, and a session whose intent owns `src/**`. It lies in memory if it can, so that no disk adds noise.
struct Repo {
    root: PathBuf,
    session: Arc<Session>,
    _folder: tempfile::TempDir,
}

impl Repo {
    fn new(files: usize) -> Result<Self> {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        let root = folder.path().canonicalize()?.join("repo");
        for n in 0..files {
            let folder = root.join(format!("files/{}", n / FILES_A_FOLDER));
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(n.to_string()), "content\n"))?;
        }
        let setup = "mkdir src target; echo a > src/a; echo '*.log' > .gitignore; touch Cargo.toml package.json
                     git init -q; git add -A; : > target/out";
        ensure!(Command::new("sh").args(["-ec", setup]).current_dir(&root).status()?.success(), "{setup} failed");
        Ok(Self { session: Self::session(&root)?, root, _folder: folder })
    }

    fn session(root: &Path) -> Result<Arc<Session>> {
        let home = root.with_file_name("home");
        let front = Frontend { answering: Default::default(), interrupt: Arc::default(), listener: Box::new(|_| {}) };
        let session = Session::open(&open_workspace(root, Dirs { state: home.clone(), config: home })?, None, front)?;
        handshake::assign(&session, Assignment::Scope { name: "bench", scope: &["src/**".into()], checks: &[] })?;
        Ok(session)
    }

    fn write(&self, path: &str, content: &str) -> Result<()> {
        let path = self.root.join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, content)?)
    }

    fn bare(&self, words: &[&str]) -> Result<f64> {
        let (mut command, started) = (Command::new(words[0]), Instant::now());
        if words[0].ends_with("bailiwick") {
            command.env("BAILIWICK_HOME", self.root.with_file_name("home"));
        }
        ensure!(command.args(&words[1..]).current_dir(&self.root).status()?.success(), "{words:?} failed");
        Ok(started.elapsed().as_secs_f64())
    }

    fn guarded(&self, words: &[&str]) -> Result<f64> {
        let (words, started): (Vec<OsString>, _) = (words.iter().map(Into::into).collect(), Instant::now());
        let result = exec::run(&self.session, || Ok(()), &words[0], &words[1..], &self.root, None);
        ensure!(result.success, "{words:?} failed under the guard: {}", result.text());
        Ok(started.elapsed().as_secs_f64())
    }
}
