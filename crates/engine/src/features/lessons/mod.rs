//! Lessons: failures kept in `AGENT.md`, so that the next session does not repeat them.

pub mod fresh;
pub(crate) mod open_failures;

use std::path::{Path, PathBuf};

use bailiwick_intent::Intent;
use bailiwick_text as text;
use bailiwick_text::encoding::Text;

use crate::base::outcome::Refusal;
use crate::base::{files, paths};
use crate::run::shell;
use crate::workspace::memory_file::{self, FILE_NAME, Lesson, Section};
use crate::workspace::protected::Protection;
use crate::workspace::{Workspace, access, records};

pub(crate) use self::fresh::Key;

const SUBJECT_BYTES: usize = 120;
const PROBLEM_BYTES: usize = 240;
const LINE_BYTES: usize = 800;

/// `AGENT.md`, cut to a budget for the prompt.
#[derive(Debug)]
pub struct Memory {
    /// What the person wrote there.
    pub notes: String,
    /// One line each, oldest first, safe to put in a prompt.
    pub lessons: Vec<String>,
    /// Tells the person what did not fit.
    pub left_out: Option<String>,
}

/// One note or lesson, for searching and listing.
pub struct Remembered {
    pub text: String,
    /// When a lesson was last met; 0 for a note.
    pub at: i64,
}

/// Each paragraph or list item of the person's, then each lesson, newest first.
pub fn memories(workspace: &Workspace) -> Result<Vec<Remembered>, Refusal> {
    let (notes, lessons) = read_memory(workspace)?;
    let lines: Vec<_> = notes.lines().map(|line| if line.starts_with('#') { "" } else { line }).collect();
    let notes = format!("\n{}", lines.join("\n")).replace("\n- ", "\n\n").replace("\n* ", "\n\n");
    let notes = notes.split("\n\n").map(|note| Remembered { text: text::one_line(note, 4000), at: 0 });
    let lessons = lessons.iter().rev().map(|lesson| Remembered {
        text: text::one_line(&lesson.line()["- ".len() + lesson.time.len()..], LINE_BYTES),
        at: lesson.time.parse::<jiff::Timestamp>().map_or(0, |time| time.as_millisecond()).max(1),
    });
    Ok(notes.filter(|note| !note.text.is_empty()).chain(lessons).collect())
}

pub(crate) fn add_note(workspace: &Workspace, note: &str) -> Result<(), Refusal> {
    let note = bailiwick_redact::without_home_paths(&workspace.redactor().redact(note), workspace.root());
    update_memory(workspace, |content| Section::of(content).with_note(&note))
}

/// At most about `budget` bytes of `AGENT.md`. The newest lessons and the end of the notes go last, since later
/// text tends to correct earlier text.
pub fn memory(workspace: &Workspace, budget: usize) -> Result<Memory, Refusal> {
    let (notes, all) = read_memory(workspace)?;
    let lines = all.iter().map(|lesson| text::inert(&lesson.line(), LINE_BYTES));
    let lessons = memory_file::newest_within(lines, budget - notes.len().min(budget / 2));
    let room = budget - lessons.iter().map(String::len).sum::<usize>();
    let cuts = [
        (all.len() > lessons.len())
            .then(|| format!("the oldest {}", text::counted(all.len() - lessons.len(), "lesson"))),
        (notes.len() > room).then(|| format!("{} bytes from the middle of your notes", notes.len() - room)),
    ];
    let cuts = cuts.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let left_out = format!("{FILE_NAME} is over its budget of {budget} bytes. Left out of the prompt: {cuts}.");
    Ok(Memory { notes: text::clip_middle(&notes, room), lessons, left_out: (!cuts.is_empty()).then_some(left_out) })
}

/// The newest lessons that apply to the intent.
pub(crate) fn for_intent(workspace: &Workspace, intent: &Intent, count: usize) -> Result<Vec<String>, Refusal> {
    let lessons = read_memory(workspace)?.1;
    let mut lines: Vec<_> =
        lessons.iter().rev().map(Lesson::line).filter(|line| applies_to(intent, line)).take(count).collect();
    lines.reverse();
    Ok(lines.iter().map(|line| line.trim_start_matches("- ").to_owned()).collect())
}

pub(crate) fn add(workspace: &Workspace, tool: &str, subject: &str, refusal: &Refusal) -> Result<(), Refusal> {
    let lesson = Lesson {
        time: text::moment(bailiwick_store::now_ms()),
        head: format!("{} [{}]", lesson_head(workspace, tool, subject), refusal.code.as_str()),
        problem: for_lesson(workspace, &gist(&refusal.message), PROBLEM_BYTES),
        count: 1,
        fixed_by: None,
    };
    update_lessons(workspace, |section| section.add(lesson.clone()))
}

pub(crate) fn add_fix(workspace: &Workspace, tool: &str, subject: &str, changed: &[PathBuf]) -> Result<Key, Refusal> {
    let names: Vec<_> = changed.iter().map(|path| path.to_string_lossy()).collect();
    let (head, files) =
        (lesson_head(workspace, tool, subject), for_lesson(workspace, &names.join(", "), SUBJECT_BYTES));
    update_lessons(workspace, |section| {
        if let Some(lesson) = section.lessons.iter_mut().rfind(|lesson| lesson.head.starts_with(&head)) {
            lesson.fixed_by = Some(files.clone());
        }
    })?;
    Ok((head, Some(files)))
}

fn lesson_head(workspace: &Workspace, tool: &str, subject: &str) -> String {
    let plain = |text| for_lesson(workspace, text, SUBJECT_BYTES).replace('`', "'");
    format!("{} `{}`", plain(tool), plain(subject))
}

/// One short line that may be committed. Colours go first, since they may be in the middle of a secret.
fn for_lesson(workspace: &Workspace, raw: &str, limit: usize) -> String {
    text::one_line(&workspace.redactor().redact_for_record(&text::one_line(raw, 4000)), limit)
}

fn read_memory(workspace: &Workspace) -> Result<(String, Vec<Lesson>), Refusal> {
    let shared = access::read_for_prompt(workspace, &workspace.root().join(FILE_NAME))?.unwrap_or_default();
    let private = records::private_folder(workspace).map(|dir| files::read_text_if_present(&dir.join(FILE_NAME)));
    let private = private.transpose()?.flatten().unwrap_or_default();
    let (shared, private) = (Section::of(&shared), Section::of(&private));
    let notes = format!("{}\n\n{}", shared.persons_text(), private.persons_text()).trim().to_owned();
    Ok((notes, [shared.lessons, private.lessons].concat()))
}

fn update_lessons(workspace: &Workspace, change: impl Fn(&mut Section)) -> Result<(), Refusal> {
    update_memory(workspace, |content| {
        let mut section = Section::of(content);
        change(&mut section);
        if section.lessons.is_empty() { content.to_owned() } else { section.render() }
    })
}

fn update_memory(workspace: &Workspace, change: impl Fn(&str) -> String) -> Result<(), Refusal> {
    let (private, path) = (records::private_folder(workspace), file(workspace));
    let unfit = || {
        let what = format!("No lesson was saved: {FILE_NAME} is not an ordinary text file.");
        Refusal::error(what, "Make it one, or set records = \"private\".")
    };
    if private.is_none() && workspace.protected.why(&paths::real(&path)?) != Some(Protection::Lessons) {
        return Err(unfit());
    }
    records::update(workspace, &path, |bytes| {
        let Text { content, form } = Text::decode(bytes).ok_or_else(unfit)?;
        let mut content = change(&content);
        // The person's text came from this encoding, so only characters of a lesson can be missing from it.
        loop {
            match form.encode(&content) {
                Ok(bytes) => return Ok(bytes),
                Err(missing) => content = content.replace(missing, "?"),
            }
        }
    })
}

/// Whether a lesson names the intent, one of its checks or a path that it owns.
fn applies_to(intent: &Intent, line: &str) -> bool {
    let mut words = line.split([' ', '`', ',', ':', '"']).map(|word| word.trim_end_matches('.'));
    let is_id = |word: &str| intent.id == word && !word.is_empty();
    intent.checks.iter().any(|check| line.contains(&format!("`{check}`")))
        || words.any(|word| is_id(word) || (word.contains(['/', '.']) && intent.scope.owns(Path::new(word))))
}

/// A failure's first line and, from a command's output, the line most likely to say what went wrong.
fn gist(message: &str) -> String {
    const SIGNS: [&str; 6] = ["Error:", "error:", "error[", "panicked", "FAIL", "rror"];
    let own = message.split(OTHERS_AT_WORK).next().unwrap_or_default();
    let own = own.split(VIEWS_HINT).next().unwrap_or_default();
    let mut lines = own.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    if !first.starts_with(shell::EXIT_STATUS) {
        return first.to_owned();
    }
    let telling = SIGNS.iter().find_map(|sign| lines.clone().find(|line| line.contains(sign)));
    format!("{first} {}", telling.or(lines.next_back()).unwrap_or_default())
}

/// Where notes and lessons are added.
pub fn file(workspace: &Workspace) -> std::path::PathBuf {
    records::private_folder(workspace).as_deref().unwrap_or(workspace.root()).join(FILE_NAME)
}

/// These open notes below a failure, which are no part of its lesson.
pub(crate) const OTHERS_AT_WORK: &str =
    "Others have unfinished changes, which may be the cause. Leave their files alone:";
pub(crate) const VIEWS_HINT: &str = "[The checkout has unfinished changes of";
