//! The ledger against its own past and against git, on the same histories: `cargo bench -p bailiwick --bench ledger`.
//!
//! Building the histories takes minutes. With `BENCH_DIR` set they are kept there for the next run, and
//! `BENCH_PREPARE=1` stops once they are built. `BENCH_BINARY` names another build of bailiwick to time.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use bailiwick_engine::{Dirs, open_workspace};
use bailiwick_ledger::{Author, Ledger};
use bailiwick_store::{Hash, Store};

/// The first has nothing in it but the changes that blame and undo are about.
const HISTORIES: [usize; 3] = [HOT_CHANGES + UNDONE_FILES, 10_000, 100_000];
const FILES: usize = 1000;
const LINES: usize = 60;
const HOT_FILE: &str = "hot.rs";
const HOT_CHANGES: usize = 1000;
const UNDONE_FILES: usize = 100;
const WRITES: usize = 300;
const RUNS: usize = 7;

/// One history, held both by a ledger and, a commit for each change, by git.
struct History {
    work: PathBuf,
    git: PathBuf,
    home: PathBuf,
    ledger: Ledger,
}

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let dir = env::var_os("BENCH_DIR").map_or_else(|| scratch.path().to_owned(), PathBuf::from);
    let histories: Vec<History> =
        HISTORIES.iter().map(|&changes| History::open(&dir, changes)).collect::<Result<_>>()?;
    if env::var_os("BENCH_PREPARE").is_some() {
        return Ok(());
    }
    let mut writes = vec![Vec::new(); histories.len()];
    for round in 0..WRITES {
        for (history, times) in histories.iter().zip(&mut writes) {
            times.push(history.timed_write(round)?);
        }
    }
    let writes: Vec<f64> = writes.into_iter().map(|times| times.iter().sum::<f64>() / WRITES as f64).collect();
    println!("| Changes | Write | ÷ first row | `blame` | `git blame` | Ratio | `undo` | `git revert` | Ratio |");
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for ((changes, history), write) in HISTORIES.iter().zip(&histories).zip(&writes) {
        let pair = |(ours, gits): (f64, f64)| format!("{ours:.0} ms | {gits:.0} ms | {:.2}", ours / gits);
        let (blame, undo) = (pair(history.race_blame()?), pair(history.race_undo()?));
        println!("| {changes} | {write:.2} ms | {:.2} | {blame} | {undo} |", write / writes[0]);
    }
    Ok(())
}

impl History {
    fn open(dir: &Path, changes: usize) -> Result<Self> {
        let dir = dir.join(changes.to_string());
        let is_built = dir.join("built").exists();
        let [work, git, home] = ["work", "git", "home"].map(|name| dir.join(name));
        if !is_built {
            let _ = fs::remove_dir_all(&dir);
            for repository in [&work, &git] {
                fs::create_dir_all(repository.join("src"))?;
                run(&mut git_in(repository, &["init", "-q", "-b", "main"]))?;
            }
        }
        let workspace = open_workspace(&work, Dirs { state: home.clone(), config: home.clone() })?;
        let store = Arc::new(Store::open(workspace.store().dir())?);
        let ledger = Ledger::open(store, workspace.root(), &workspace.root().join(".orchestration"), None)?;
        let history = Self { work, git, home, ledger };
        if !is_built {
            eprintln!("Building a history of {changes} changes");
            history.build(changes)?;
            fs::write(dir.join("built"), "")?;
        }
        Ok(history)
    }

    /// Each change rewrites one line. The intent BAD changes the first line of 100 files, halfway through.
    fn build(&self, changes: usize) -> Result<()> {
        let line =
            |file: usize, line: usize, version: usize| format!("    let value_{line} = compute({file}, {version});\n");
        let name = |file: usize| if file == FILES { HOT_FILE.to_owned() } else { format!("src/file{file}.rs") };
        let length = |file: usize| if file == FILES { HOT_CHANGES } else { LINES };
        let mut files: Vec<Vec<String>> =
            (0..=FILES).map(|file| (0..length(file)).map(|at| line(file, at, 0)).collect()).collect();
        let mut import = git_in(&self.git, &["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn()?;
        let mut stream = BufWriter::new(import.stdin.take().context("no pipe to git")?);

        let first: Vec<_> = files.iter().enumerate().map(|(file, lines)| (name(file), lines.concat())).collect();
        first.iter().try_for_each(|(name, content)| fs::write(self.work.join(name), content))?;
        commit(&mut stream, "start", &first)?;
        let (single, mut hot) = (changes - UNDONE_FILES, 0);
        for step in 1..=single {
            let mut change = |file: usize, at: usize, intent: &str| -> Result<(String, String)> {
                files[file][at] = line(file, at, step);
                self.write(&name(file), &files[file].concat(), intent)?;
                Ok((name(file), files[file].concat()))
            };
            if step == single / 2 {
                let changed: Result<Vec<_>> = (0..UNDONE_FILES).map(|file| change(file, 0, "BAD")).collect();
                commit(&mut stream, "BAD", &changed?)?;
            }
            let is_hot = step * HOT_CHANGES / single > hot;
            hot += usize::from(is_hot);
            // 7 has no factor in common with the line counts, so every line has its turn. Git needs distance from BAD's.
            let (file, at) = if is_hot {
                (FILES, hot * 7 % HOT_CHANGES)
            } else {
                (step % FILES, 4 + step / FILES * 7 % (LINES - 7))
            };
            commit(&mut stream, "work", &[change(file, at, &format!("INT-{}", step / 500))?])?;
        }
        drop(stream);
        ensure!(import.wait()?.success(), "git fast-import failed");
        // `gc` packs the history and writes a commit graph, as in any repository of that age.
        run(&mut git_in(&self.git, &["gc", "-q"]))?;
        run(&mut git_in(&self.git, &["reset", "-q", "--hard"]))?;
        let bad = run(&mut git_in(&self.git, &["rev-list", "--grep=BAD", "HEAD"]))?.1;
        run(&mut git_in(&self.git, &["tag", "bad", bad.trim()])).map(drop)
    }

    /// All that a file tool asks of the ledger: lease, read, blobs, write ahead, replace, record, trace.
    fn write(&self, path: &str, content: &str, intent: &str) -> Result<()> {
        let author = Author {
            intent: Some(intent.into()),
            session: "bench".into(),
            command: "edit_file".into(),
            ..Author::default()
        };
        let lease = self.ledger.lease(path.as_ref(), &author, Duration::ZERO)?;
        let old = lease.read()?.map(|old| Hash::of(&old));
        ensure!(self.ledger.write(&lease, old, content.as_bytes(), &author)?.is_some(), "{path} did not change");
        Ok(())
    }

    fn timed_write(&self, round: usize) -> Result<f64> {
        let path = format!("src/file{}.rs", FILES - 1 - round % 10);
        let old = fs::read_to_string(self.work.join(&path))?;
        let new = format!("// {}\n{}", Hash::of(old.as_bytes()), old.split_once('\n').context("no lines")?.1);
        let started = Instant::now();
        // Every tenth is an intent's first write to the file, which also goes into the map.
        self.write(&path, &new, &format!("TIMED-{}-{}", std::process::id(), round / 100))?;
        Ok(started.elapsed().as_secs_f64() * 1000.0)
    }

    fn race_blame(&self) -> Result<(f64, f64)> {
        race(|| {
            let (ours, blame) = run(&mut self.bailiwick(&["blame", HOT_FILE]))?;
            ensure!(blame.lines().filter(|line| line.starts_with("INT-")).count() == HOT_CHANGES, "wrong blame");
            Ok((ours, run(&mut git_in(&self.git, &["blame", HOT_FILE]))?.0))
        })
    }

    fn race_undo(&self) -> Result<(f64, f64)> {
        race(|| {
            // Files that were written a moment ago are cheaper to replace than those that a real undo meets.
            self.settle()?;
            let ours = run(&mut self.bailiwick(&["undo", "BAD", "--yes"]))?.0;
            let gits = run(&mut git_in(&self.git, &["revert", "--no-commit", "bad"]))?.0;
            for path in (0..UNDONE_FILES).map(|file| format!("src/file{file}.rs")) {
                ensure!(
                    fs::read(self.work.join(&path))? == fs::read(self.git.join(&path))?,
                    "{path} differs from git's"
                );
            }
            run(&mut self.bailiwick(&["redo", "BAD", "--yes"]))?;
            run(&mut git_in(&self.git, &["reset", "-q", "--hard"]))?;
            Ok((ours, gits))
        })
    }

    fn settle(&self) -> Result<()> {
        let files = (0..UNDONE_FILES)
            .flat_map(|file| [&self.work, &self.git].map(|dir| dir.join(format!("src/file{file}.rs"))));
        Ok(files.into_iter().try_for_each(|path| fs::File::open(path)?.sync_all())?)
    }

    fn bailiwick(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env::var_os("BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_bailiwick").into()));
        command.args(args).current_dir(&self.work).env("BAILIWICK_HOME", &self.home);
        command
    }
}

fn git_in(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]).args(args).current_dir(dir);
    command.env("GIT_CONFIG_GLOBAL", "/dev/null");
    command
}

/// One commit in the language of `git fast-import`.
fn commit(stream: &mut impl Write, message: &str, files: &[(String, String)]) -> Result<()> {
    let committer = "committer Bench <bench@example.com> 1700000000 +0000";
    writeln!(stream, "commit refs/heads/main\n{committer}\ndata {}\n{message}", message.len())?;
    for (name, content) in files {
        writeln!(stream, "M 644 inline {name}\ndata {}\n{content}", content.len())?;
    }
    Ok(())
}

/// Milliseconds from start to exit, and what it printed.
fn run(command: &mut Command) -> Result<(f64, String)> {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output()?;
    let elapsed = started.elapsed().as_secs_f64() * 1000.0;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok((elapsed, String::from_utf8(output.stdout)?))
}

/// The medians of both sides, taken in turns.
fn race(mut both: impl FnMut() -> Result<(f64, f64)>) -> Result<(f64, f64)> {
    let (ours, gits) = (0..RUNS).map(|_| both()).collect::<Result<(Vec<_>, Vec<_>)>>()?;
    Ok((median(ours), median(gits)))
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
