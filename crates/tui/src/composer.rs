//! The chat's input: the draft, earlier lines, and completion of `/commands` and `@files`.

use std::sync::Arc;

use bailiwick_engine::Workspace;
use bailiwick_engine::call::Surface;
use bailiwick_engine::palette::{Fuzzy, Index};
use bailiwick_text as text;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::draft::Draft;
use crate::render::{ACCENT, ATTENTION, BOLD, CHOSEN, DIM, PLAIN, Row, row, span};
use crate::screen::Cursor;

const MENU_ROWS: usize = 6;
const DRAFT_ROWS: usize = 10;

#[derive(Default)]
pub struct Composer {
    pub draft: Draft,
    /// Oldest first.
    history: Vec<String>,
    /// Which earlier line is shown, and the draft that it stands in for.
    browsing: Option<(usize, String)>,
    search: Option<HistorySearch>,
    menu: Menu,
    pub workspace: Option<Arc<Workspace>>,
    /// Read when a slash is typed, and at once: Enter must not pick from half a list.
    commands: Option<Index>,
    files: Option<(Vec<String>, Fuzzy)>,
    /// The file list should be read anew, since a mention has just begun.
    pub wants_files: bool,
    was_used: bool,
}

#[derive(Default)]
struct HistorySearch {
    query: Draft,
    /// How many newer matches were passed over.
    skipped: usize,
}

#[derive(Default)]
struct Menu {
    /// The word before the cursor that the entries complete.
    word: String,
    /// Each entry's text and explanation.
    entries: Vec<(String, String)>,
    chosen: usize,
}

impl Composer {
    /// Whether Esc and Tab belong to a menu or a search just now.
    pub fn is_choosing(&self) -> bool {
        self.search.is_some() || !self.menu.entries.is_empty()
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    pub fn is_untouched(&self) -> bool {
        self.draft.is_empty() && !self.was_used
    }

    pub fn set_history(&mut self, mut earlier: Vec<String>) {
        earlier.retain(|line| !self.history.contains(line));
        self.browsing = self.browsing.take().map(|(index, draft)| (index + earlier.len(), draft));
        self.history.splice(..0, earlier);
    }

    pub fn set_files(&mut self, names: Vec<String>, fuzzy: Fuzzy) {
        self.files = Some((names, fuzzy));
        if self.menu.word.starts_with('@') {
            self.menu.entries = self.entries_for(&self.menu.word);
            self.menu.chosen = 0;
        }
    }

    pub fn set_text(&mut self, content: &str) {
        (self.draft, self.menu) = (Draft::holding(content), Menu::default());
    }

    /// Puts words that were not delivered in front of the draft.
    pub fn put_back(&mut self, words: &str) {
        if !words.is_empty() {
            self.set_text(format!("{words}\n{}", self.draft.text()).trim_end());
        }
    }

    /// The draft, and the one that was put aside to look through the history.
    pub fn unsent(&self) -> impl Iterator<Item = String> {
        [self.draft.text()].into_iter().chain(self.browsing.clone().map(|(_, draft)| draft))
    }

    /// Empties the draft into the history, and gives it.
    pub fn take(&mut self) -> String {
        let line = self.draft.text();
        self.history.retain(|earlier| *earlier != line);
        self.history.push(line.clone());
        (self.browsing, self.was_used) = (None, true);
        self.set_text("");
        line
    }

    pub fn paste(&mut self, content: &str) {
        match &mut self.search {
            Some(search) => search.query.insert(&text::one_line(content, 200)),
            None => self.draft.insert(content),
        }
        self.menu = Menu::default();
    }

    /// Names a file at the cursor. A mention counts only as a word of its own.
    pub fn attach(&mut self, path: &str) {
        let gap = if self.draft.before_cursor().ends_with(|char: char| !char.is_whitespace()) { " " } else { "" };
        self.paste(&format!("{gap}{} ", mention(path)));
    }

    /// Starts the history search, or goes on to an older match.
    pub fn search_history(&mut self) {
        let next = self.search.as_ref().map(|search| search.skipped + 1).filter(|next| self.found(*next).is_some());
        let search = self.search.get_or_insert_default();
        search.skipped = next.unwrap_or(search.skipped);
    }

    /// Tells whether the draft is to be sent.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        if self.search.is_some() {
            self.search_key(key);
            return false;
        }
        let count = self.menu.entries.len();
        match key.code {
            KeyCode::Up if count > 0 => self.menu.chosen = (self.menu.chosen + count - 1) % count,
            KeyCode::Down if count > 0 => self.menu.chosen = (self.menu.chosen + 1) % count,
            KeyCode::Esc => self.menu.entries.clear(),
            KeyCode::Tab | KeyCode::Enter if count > 0 => {
                let Menu { word, mut entries, chosen } = std::mem::take(&mut self.menu);
                let (entry, _) = entries.swap_remove(chosen);
                self.draft.delete_back(word.chars().count());
                self.draft.insert(&format!("{entry} "));
                return key.code == KeyCode::Enter && (word.starts_with('/') || word == entry);
            }
            KeyCode::Enter
                if self.draft.before_cursor().ends_with('\\') && !self.draft.first_line().starts_with('!') =>
            {
                self.draft.delete_back(1);
                self.draft.insert("\n");
            }
            KeyCode::Enter => return !self.draft.text().trim().is_empty(),
            KeyCode::Up if self.draft.cursor_line() == 0 => self.browse(-1),
            KeyCode::Down if self.draft.cursor_line() + 1 == self.draft.line_count() => self.browse(1),
            _ => {
                self.draft.key(key);
                self.update_menu();
            }
        }
        false
    }

    /// The draft's rows, with the cursor's place, and the rows that go below them.
    pub fn layout(&self, width: usize, placeholder: &str) -> (Vec<Row>, Cursor, Vec<Row>) {
        if let Some(search) = &self.search {
            let (rows, cursor) = search.query.layout(&span("history: ", ACCENT), width, 1);
            let found =
                self.found(search.skipped).map_or_else(|| "no match".to_owned(), |line| text::one_line(line, 400));
            let below = vec![row([("  ", PLAIN), (&found, CHOSEN)]), row([("  Enter takes it · Esc cancels", DIM)])];
            return (rows, cursor, below);
        }
        let style = if self.draft.first_line().starts_with('!') { ATTENTION } else { ACCENT };
        let (mut rows, cursor) = self.draft.layout(&span("› ", style.patch(BOLD)), width, DRAFT_ROWS);
        if self.draft.is_empty() {
            rows[0].push_span(span(placeholder, DIM));
        }
        let entries = self.menu.entries.iter().enumerate().map(|(index, (entry, about))| {
            let style = if index == self.menu.chosen { CHOSEN } else { PLAIN };
            row([("  ", PLAIN), (entry, style), ("  ", PLAIN), (about, DIM)])
        });
        let count = self.draft.line_count();
        let size =
            (count > DRAFT_ROWS).then(|| row([(&format!("  line {} of {count}", self.draft.cursor_line() + 1), DIM)]));
        (rows, cursor, size.into_iter().chain(entries).collect())
    }

    fn search_key(&mut self, key: KeyEvent) {
        let Some(search) = &mut self.search else { return };
        match key.code {
            KeyCode::Esc => self.search = None,
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => self.search = None,
            KeyCode::Up => self.search_history(),
            KeyCode::Down => search.skipped = search.skipped.saturating_sub(1),
            KeyCode::Enter | KeyCode::Tab => {
                let skipped = search.skipped;
                if let Some(line) = self.found(skipped).cloned() {
                    if !self.draft.is_empty() {
                        self.take();
                    }
                    self.set_text(&line);
                }
                self.search = None;
            }
            _ => {
                search.query.key(key);
                search.skipped = 0;
            }
        }
    }

    fn found(&self, skipped: usize) -> Option<&String> {
        let query = self.search.as_ref()?.query.text().to_lowercase();
        self.history.iter().rev().filter(|line| line.to_lowercase().contains(&query)).nth(skipped)
    }

    fn browse(&mut self, step: isize) {
        let (index, own) = self.browsing.take().unwrap_or_else(|| (self.history.len(), self.draft.text()));
        // A recalled line that was edited is the draft from now on.
        let is_edited = self.history.get(index).is_some_and(|line| *line != self.draft.text());
        let own = if is_edited {
            self.history.extend(Some(own).filter(|own| !own.is_empty()));
            self.draft.text()
        } else {
            own
        };
        let index = index.saturating_add_signed(step);
        match self.history.get(index).cloned() {
            Some(line) => {
                self.set_text(&line);
                self.browsing = Some((index, own));
            }
            None if own != self.draft.text() => self.set_text(&own),
            None => {}
        }
    }

    fn update_menu(&mut self) {
        let before = self.draft.before_cursor();
        let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        let is_command = word.starts_with('/') && self.draft.line_count() == 1 && word == self.draft.first_line();
        let is_mention = word.starts_with('@') && !self.draft.first_line().starts_with('!');
        let word = if is_command || is_mention { word } else { "" };
        if word != self.menu.word {
            self.wants_files |= is_mention && !self.menu.word.starts_with('@');
            if is_command && !self.menu.word.starts_with('/') {
                self.commands =
                    self.workspace.as_ref().map(|workspace| Index::of_slash_commands(Surface::Terminal, workspace));
            }
            self.menu = Menu { entries: self.entries_for(word), word: word.to_owned(), chosen: 0 };
        }
    }

    fn entries_for(&self, word: &str) -> Vec<(String, String)> {
        if let (Some(query), Some((names, fuzzy))) = (word.strip_prefix('@'), &self.files) {
            let matches = fuzzy.matches(query, |_| true).into_iter().take(MENU_ROWS);
            return matches.map(|(index, _)| (mention(&names[index]), String::new())).collect();
        }
        let commands = self.commands.as_ref().filter(|_| word.starts_with('/'));
        let rows = commands.map(|commands| commands.search(word, None, MENU_ROWS)).unwrap_or_default();
        rows.into_iter().map(|row| (format!("/{}", row.slash_name()), row.title)).collect()
    }
}

/// How a file is named in a message.
fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}
