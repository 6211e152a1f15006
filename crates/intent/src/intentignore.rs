//! `.intentignore`: paths that no intent may change, and intents that may change nothing. It never grants anything.

use std::{collections::BTreeMap, fmt, path::Path, sync::OnceLock};

use bailiwick_paths::{fold, fold_path};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::Problem;
use crate::pattern::{CURLY_QUOTES, check_visible, has_stray_backslash};
use crate::problem::shown;
use crate::scope::tidy;
use crate::source::Source;

const MAX_RULES: usize = 5000;
const MAX_RULE_BYTES: usize = 1024;

/// The line of `.intentignore` that denies something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub line: usize,
    /// As written, without a comment.
    pub text: String,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.text)
    }
}

#[derive(Clone, Debug, Default)]
pub struct IntentIgnore {
    for_all: Paths,
    /// By intent id in lower case, as is `frozen`.
    for_one: BTreeMap<String, Paths>,
    frozen: BTreeMap<String, Rule>,
    ignores_case: bool,
}

impl IntentIgnore {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        Self::read(bytes, false)
    }

    /// For a file system that takes `SRC` for `src`.
    pub fn parse_ignoring_case(bytes: &[u8]) -> Result<Self, Problem> {
        Self::read(bytes, true)
    }

    fn read(bytes: &[u8], ignores_case: bool) -> Result<Self, Problem> {
        let source = Source::decode(bytes)?;
        let mut parsed = Self { ignores_case, ..Self::default() };
        let lines = source.lines().map(|(line, text)| (line, without_comment(text)));
        for (count, (line, text)) in lines.filter(|(_, text)| !text.is_empty()).enumerate() {
            if count >= MAX_RULES || text.len() > MAX_RULE_BYTES {
                let cause =
                    format!("The limit is {MAX_RULES} rules of {MAX_RULE_BYTES} bytes each. Name whole folders.");
                return Err(Problem { line, cause });
            }
            parsed.add(&Rule { line, text: text.to_owned() })?;
        }
        Ok(parsed)
    }

    fn add(&mut self, rule: &Rule) -> Result<(), Problem> {
        let problem = |fault: String| Problem { line: rule.line, cause: format!("{} {fault}.", shown(&rule.text)) };
        check_visible(&rule.text).map_err(problem)?;
        if rule.text.split(':').take(2).any(|part| is_quoted(part.trim())) {
            return Err(problem(
                "has quotes, which are part of a name here. Remove them, or put `\\` before the first".into(),
            ));
        }
        let (subject, has_action) = match rule.text.rsplit_once(char::is_whitespace) {
            Some((_, action)) if action.eq_ignore_ascii_case("allow_destructive") => return Ok(()),
            Some((subject, action)) if ["exclude", "require_approval"].contains(&&*action.to_ascii_lowercase()) => {
                (subject.trim_end(), true)
            }
            _ => (rule.text.as_str(), false),
        };
        let subject = &if self.ignores_case { fold(subject) } else { subject.to_owned() };
        let is_id = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        match subject.split_once(':').map(|(before, after)| (before.trim().to_lowercase(), after.trim_start())) {
            Some((word, id)) if word == "intent" => {
                self.frozen.entry(id.to_lowercase()).or_insert_with(|| rule.clone());
                return Ok(());
            }
            Some((id, pattern)) if is_id(&id) && !pattern.is_empty() => {
                self.for_one.entry(id).or_default().add(pattern, rule)?;
                if has_action {
                    return Ok(());
                }
            }
            _ => {}
        }
        // Nothing tells an id from a file's name, so the line counts as both.
        self.frozen.entry(subject.to_lowercase()).or_insert_with(|| rule.clone());
        self.for_all.add(subject, rule)
    }

    /// The rule that keeps this intent from changing a workspace-relative path. See also [`IntentIgnore::freezes`].
    pub fn denies(&self, path: &Path, is_dir: bool, intent_id: &str) -> Option<Rule> {
        let path = tidy(path).map(|path| if self.ignores_case { fold_path(&path).into() } else { path })?;
        self.for_all.denies(&path, is_dir).or_else(|| {
            let own = if self.for_one.is_empty() { None } else { self.for_one.get(&intent_id.to_lowercase()) };
            own?.denies(&path, is_dir)
        })
    }

    /// The rule that keeps this intent from changing anything.
    pub fn freezes(&self, intent_id: &str) -> Option<Rule> {
        self.frozen.get(&intent_id.to_lowercase()).filter(|_| !intent_id.is_empty()).cloned()
    }
}

/// Patterns in gitignore syntax, compiled on first use.
#[derive(Clone, Debug)]
struct Paths {
    rules: Vec<(String, Rule)>,
    builder: GitignoreBuilder,
    compiled: OnceLock<Option<Gitignore>>,
}

impl Default for Paths {
    fn default() -> Self {
        Self { rules: Vec::new(), builder: GitignoreBuilder::new("."), compiled: OnceLock::new() }
    }
}

impl Paths {
    fn add(&mut self, pattern: &str, rule: &Rule) -> Result<(), Problem> {
        let problem = |fault: &str| Problem { line: rule.line, cause: format!("{} {fault}.", shown(pattern)) };
        if has_stray_backslash(pattern) {
            return Err(problem("has a backslash that escapes nothing. Separate folders with `/`"));
        }
        // To git `./dir` matches nothing, which nobody means.
        let pattern = if pattern.starts_with("./") { &pattern[1..] } else { pattern };
        self.builder.add_line(None, pattern).map_err(|error| {
            let detail = if let ignore::Error::Glob { err, .. } = error { err } else { error.to_string() };
            problem(&format!("is not a valid pattern ({detail}). Correct it, or put `\\` before the sign"))
        })?;
        self.rules.push((pattern.to_owned(), rule.clone()));
        Ok(())
    }

    fn denies(&self, path: &Path, is_dir: bool) -> Option<Rule> {
        let (_, first) = self.rules.first()?;
        let Some(matcher) = self.compiled.get_or_init(|| self.builder.build().ok()) else {
            let text = "(the patterns are too complex to apply, so every path is denied: simplify them)".to_owned();
            return Some(Rule { line: first.line, text });
        };
        // As in git, `!` gives nothing back from inside a denied folder.
        let mut candidates = path.ancestors().take_while(|above| !above.as_os_str().is_empty()).enumerate();
        let glob = candidates.find_map(|(height, above)| match matcher.matched(above, is_dir || height > 0) {
            Match::Ignore(glob) => Some(glob),
            _ => None,
        })?;
        let written = self.rules.iter().rfind(|(pattern, _)| pattern == glob.original());
        Some(written.map_or(first, |(_, rule)| rule).clone())
    }
}

fn is_quoted(text: &str) -> bool {
    text.starts_with(['"', '\'', '`']) || text.starts_with(CURLY_QUOTES)
}

/// A comment starts at a `#` that begins the line or follows white space.
fn without_comment(line: &str) -> &str {
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let mut hashes = line.match_indices('#').map(|(at, _)| at);
    let comment = hashes.find(|&at| at == 0 || line[..at].ends_with(char::is_whitespace));
    let line = &line[..comment.unwrap_or(line.len())];
    let trimmed = line.trim_end();
    let escaped_space = trimmed.ends_with('\\') && line[trimmed.len()..].starts_with(' ');
    &line[..trimmed.len() + usize::from(escaped_space)]
}
