//! Which lessons an agent is told: those that can help its task, each once, and few.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use bailiwick_intent::Intent;
use bailiwick_text as text;

use super::LINE_BYTES;
use crate::base::outcome::Refusal;
use crate::base::{locked, tools};
use crate::features::lessons;
use crate::session::{Session, handshake};
use crate::workspace::memory_file::Lesson;

/// For all the lessons from before a conversation, and for each batch of later ones.
const BUDGET: usize = 1000;
/// Of that, for lessons about other work. Those about the task may come only once its intent is known.
const GENERAL_BUDGET: usize = 600;
/// What a list puts around one lesson.
const FRAME_BYTES: usize = 20;

/// A lesson's tool and subject, and its fix. A repeat is no news, and a fix is.
pub(crate) type Key = (String, Option<String>);

#[derive(Default)]
struct Told {
    known: HashSet<Key>,
    /// The tool and subject of each failure that the session has seen for itself.
    met: HashSet<String>,
    /// The lessons that there were at the first look, and the bytes that were told of them.
    earlier: Option<HashSet<Key>>,
    spent: usize,
    /// The person's latest request.
    task: String,
}

/// The lessons to tell now, the most useful first and safe to put in a prompt. They are those about the session's files or
/// commands and, `with_general`, those that were fixed or repeated.
pub fn take(session: &Session, intent: Option<&Intent>, with_general: bool) -> Result<Vec<String>, Refusal> {
    let lessons = lessons::read_memory(session.workspace())?.1;
    let Told { known, met, earlier, spent, task } = &mut *told(session);
    let earlier = earlier.get_or_insert_with(|| lessons.iter().map(key).collect());
    let mut unknown = lessons.iter().rev().filter(|lesson| !known.contains(&key(lesson))).peekable();
    if unknown.peek().is_none() {
        return Ok(Vec::new());
    }
    let topic = Topic::new(session, intent, task);
    let mut useful: Vec<_> = unknown
        .map(|lesson| ([met.contains(lesson.call()) || topic.has(lesson), lesson.fixed_by.is_some()], lesson))
        .filter(|([is_own, is_fixed], lesson)| *is_own || with_general && (*is_fixed || lesson.count > 1))
        .collect();
    useful.sort_by_key(|(rank, _)| Reverse(*rank));
    let (mut lines, mut spent_on_new) = (Vec::new(), 0);
    for ([is_own, _], lesson) in useful {
        let (line, key) = (shown(lesson), key(lesson));
        let spent = if earlier.contains(&key) { &mut *spent } else { &mut spent_on_new };
        if *spent + line.len() + FRAME_BYTES <= if is_own { BUDGET } else { GENERAL_BUDGET } && known.insert(key) {
            *spent += line.len() + FRAME_BYTES;
            lines.push(line);
        }
    }
    Ok(lines)
}

/// As [`take`] under the session's own intent, as the items of a list.
pub fn list(session: &Session, with_general: bool) -> Result<Vec<String>, Refusal> {
    let lines = take(session, handshake::open_intent(session)?.as_ref(), with_general)?;
    Ok(lines.iter().map(|line| format!("- {line}")).collect())
}

/// Notes what the person asks for, since that may name files and commands.
pub fn set_task(session: &Session, words: &str) {
    told(session).task = text::one_line(words, 20_000);
}

/// The agent has lost its history, and knows only the lessons in `prompt`.
pub fn start_again(session: &Session, prompt: &str) -> Result<(), Refusal> {
    let mut lessons = lessons::read_memory(session.workspace())?.1;
    let mut told = told(session);
    told.earlier = Some(lessons.iter().map(key).collect());
    lessons.retain(|lesson| prompt.contains(&shown(lesson)));
    told.known = lessons.iter().map(key).collect();
    told.spent = lessons.iter().map(|lesson| shown(lesson).len() + FRAME_BYTES).sum();
    Ok(())
}

/// For a conversation that goes on, and so has had its lessons.
pub fn knows_all(session: &Session) -> Result<(), Refusal> {
    let lessons = lessons::read_memory(session.workspace())?.1;
    told(session).known.extend(lessons.iter().map(key));
    Ok(())
}

/// Notes a failure that the session has seen for itself.
pub fn knows_failure(session: &Session, tool: &str, subject: &str) {
    knows_lesson(session, (lessons::call_name(session.workspace(), tool, subject), None));
}

pub(crate) fn knows_lesson(session: &Session, key: Key) {
    let mut told = told(session);
    told.met.insert(key.0.clone());
    told.known.insert(key);
}

fn told(session: &Session) -> MutexGuard<'_, Told> {
    locked(session.state::<Mutex<Told>>())
}

fn key(lesson: &Lesson) -> Key {
    (lesson.call().to_owned(), lesson.fixed_by.clone())
}

fn shown(lesson: &Lesson) -> String {
    text::inert(&lesson.text(), LINE_BYTES)
}

/// The files and commands of a task.
struct Topic<'a> {
    root: &'a Path,
    intent: Option<&'a Intent>,
    checks: Vec<String>,
    /// The request, the intent's goal and its checks.
    said: String,
}

impl<'a> Topic<'a> {
    fn new(session: &'a Session, intent: Option<&'a Intent>, task: &str) -> Self {
        let checks: Vec<_> = intent.iter().flat_map(|intent| &intent.checks).map(|check| spaced(check)).collect();
        let goal = intent.iter().flat_map(|intent| intent.description.iter().chain([&intent.name]));
        let said = goal.map(|goal| spaced(goal)).chain([spaced(task), checks.concat()]).collect();
        Self { root: session.workspace().root(), intent, checks, said }
    }

    fn has(&self, lesson: &Lesson) -> bool {
        let (subject, text) = (spaced(lesson.subject()), lesson.text());
        let is_command = lesson.head.starts_with(tools::EXECUTE_COMMAND);
        let is_file = |word: &str| {
            !is_command && word == lesson.subject() || word.contains(['/', '.']) && self.root.join(word).is_file()
        };
        let is_own = |path: &str| {
            self.said.contains(&spaced(path)) || self.intent.is_some_and(|intent| intent.scope.owns(Path::new(path)))
        };
        is_command && (self.said.contains(&subject) || self.checks.iter().any(|check| subject.contains(check)))
            || words(&text).any(|word| self.intent.is_some_and(|it| it.id == word) || is_file(word) && is_own(word))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|char: char| char.is_whitespace() || "`'\",:;()?!".contains(char));
    words.map(|word| word.trim_end_matches('.').trim_start_matches("./")).filter(|word| !word.is_empty())
}

/// The words with a space on each side, so that one text is found in another only as whole words.
fn spaced(text: &str) -> String {
    format!(" {} ", words(text).collect::<Vec<_>>().join(" "))
}
