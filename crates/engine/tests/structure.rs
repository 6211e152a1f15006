//! The shape of the engine, read from its sources: the layers, the two central types, and who owns each table.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The crates whose `lib.rs` lists its modules from the top.
const LAYERED: [&str; 3] = ["agent", "engine", "hub"];
const MAX_LAYERS: usize = 12;

/// Each file's text without its comments, by its path below `crates/`.
type Sources = BTreeMap<String, String>;

#[test]
fn the_engine_has_its_shape() {
    assert_eq!(faults(&sources()), [""; 0]);
}

#[test]
fn each_kind_of_fault_is_found() {
    let sources = sources();
    for (file, addition, fault) in [
        ("engine/src/base/paths.rs", "use crate::session::Session;", "lies above"),
        ("engine/src/base/paths.rs", "use crate::{base::{files, git}, commands};", "lies above"),
        ("engine/src/base/paths.rs", "use crate::Session;", "is no layer"),
        ("engine/src/run/mod.rs", "use super::bus;", "lies above"),
        ("engine/src/run/jobs.rs", "super::super::fleet::table(&[]);", "lies above"),
        ("engine/src/lib.rs", "mod twelfth;\nmod thirteenth;", "more than 12"),
        ("engine/src/run/jobs.rs", "impl Session {}", "implements Session"),
        ("engine/src/run/jobs.rs", "impl crate::workspace::Workspace {}", "implements Workspace"),
        ("agent/src/budget.rs", "use crate::agent::Agent;", "lies above"),
        ("hub/src/workspace.rs", "use crate::chat::Chat;", "lies above"),
        ("agent/src/task.rs", "\"DELETE FROM steering\"", "table steering"),
        ("agent/src/conversation/mod.rs", "\"SELECT 1 FROM conversations\"", "table conversations"),
        ("hub/src/lib.rs", "\"SELECT * FROM jobs\"", "table jobs"),
        ("engine/src/run/jobs.rs", "\"DELETE FROM messages\"", "table messages"),
    ] {
        let mut sources = sources.clone();
        *sources.get_mut(file).unwrap() += &format!("\n{addition}");
        assert!(faults(&sources).iter().any(|found| found.contains(fault)), "{addition}");
    }
}

fn faults(sources: &Sources) -> Vec<String> {
    let layers_of = |name: &str| words_after(&sources[&format!("{name}/src/lib.rs")], &["mod "]);
    let mut faults =
        Vec::from_iter((layers_of("engine").len() > MAX_LAYERS).then(|| format!("more than {MAX_LAYERS} layers")));
    let mut holders = BTreeMap::<String, BTreeSet<&str>>::new();
    for (file, text) in sources {
        words_after(text, &["FROM ", "INTO ", "JOIN ", "UPDATE "])
            .into_iter()
            .for_each(|table| _ = holders.entry(table).or_default().insert(file));
        let Some((name, inner)) = file.split_once("/src/").filter(|(name, _)| LAYERED.contains(name)) else { continue };
        let is_implemented = |name: &&str| {
            text.contains(&format!("impl {name} {{")) || text.contains(&format!("{}::{name} {{", name.to_lowercase()))
        };
        let strays = ["Session", "Workspace"].into_iter().filter(|name| inner != name.to_lowercase() + "/mod.rs");
        faults.extend(strays.filter(is_implemented).map(|name| format!("{file} implements {name}")));
        let module: Vec<_> = inner.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
        let layers = layers_of(name);
        let Some(own) = layers.iter().position(|layer| layer == module[0]) else { continue };
        let code = text.split("#[cfg(test)]").next().unwrap();
        let by_super = named_below(code, &"super::".repeat(module.len()));
        for name in named_below(text, "crate::").into_iter().chain(by_super) {
            match layers.iter().position(|layer| *layer == name) {
                None => faults.push(format!("{file} uses crate::{name}, which is no layer")),
                Some(used) if used < own => faults.push(format!("{file} uses {name}, which lies above it")),
                Some(_) => {}
            }
        }
    }
    let schema: String = files(&crates().join("store/migrations")).iter().flat_map(fs::read_to_string).collect();
    for table in words_after(&schema, &["TABLE ", "VIEW "]) {
        let files = holders.remove(&table).unwrap_or_default();
        faults.extend((files.len() > 1).then(|| format!("the table {table} is in the SQL of {files:?}")));
    }
    faults
}

/// The first step of each path that follows `start`, also inside braces.
fn named_below(text: &str, start: &str) -> Vec<String> {
    let mut names = Vec::new();
    for rest in text.split(start).skip(1) {
        let (mut depth, mut is_first) = (0, true);
        for token in rest.split_inclusive(|char: char| !char.is_alphanumeric() && char != '_') {
            let word = token.trim_end_matches(|char: char| !char.is_alphanumeric());
            if !word.is_empty() && std::mem::take(&mut is_first) {
                names.push(word.to_owned());
            }
            depth += i32::from(token.ends_with('{')) - i32::from(token.ends_with('}'));
            is_first |= depth == 1 && token.ends_with(',');
            if depth <= 0 {
                break;
            }
        }
    }
    names
}

/// The word after each of `starts`.
fn words_after(text: &str, starts: &[&str]) -> Vec<String> {
    let rests = starts.iter().flat_map(|start| text.split(start).skip(1));
    rests
        .flat_map(|rest| rest.split(|char: char| !char.is_alphanumeric() && char != '_').next())
        .map(str::to_owned)
        .collect()
}

fn sources() -> Sources {
    let folders = fs::read_dir(crates()).unwrap().map(|entry| entry.unwrap().path().join("src"));
    let read = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap();
        let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (file.strip_prefix(crates()).unwrap().to_string_lossy().into_owned(), code.join("\n"))
    };
    folders.flat_map(|folder| files(&folder)).filter(|file| file.extension() == Some("rs".as_ref())).map(read).collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn crates() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
