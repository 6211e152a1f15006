//! A command line taken apart into its commands, for rules that people write about commands. Nothing is expanded, so
//! this finds what is plainly there, and is no boundary.

use std::iter::Peekable;
use std::str::Chars;

/// What follows these words is a command too.
const LEAD_INS: &[&str] = &[
    "!", "builtin", "command", "do", "doas", "elif", "else", "env", "exec", "if", "nice", "nohup", "stdbuf", "sudo",
    "then", "time", "timeout", "until", "while", "xargs", "{",
];
/// How many options of such a word are looked past.
const LEAD_WORDS: usize = 12;
pub(crate) const SHELLS: &[&str] = &["bash", "dash", "sh", "zsh"];
const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Command {
    /// Without their quotes.
    pub words: Vec<String>,
    /// The files after `<`.
    pub reads: Vec<String>,
    /// The files after `>`.
    pub writes: Vec<String>,
}

impl Command {
    /// Its name without the folder.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| word.rsplit('/').next().unwrap_or(word))
    }

    fn from(&self, at: usize) -> Self {
        Self { words: self.words[at..].to_vec(), ..Self::default() }
    }
}

/// Every command of `line`, in order. One behind `sudo`, `xargs`, `sh -c` or the like is listed on its own as well.
pub(crate) fn commands(line: &str) -> Vec<Command> {
    let mut found = Vec::new();
    Reader::new(line, 0, &mut found).read();
    found
}

struct Reader<'a> {
    chars: Peekable<Chars<'a>>,
    depth: usize,
    found: &'a mut Vec<Command>,
    command: Command,
    /// The words that end the here-documents of this line.
    documents: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(line: &'a str, depth: usize, found: &'a mut Vec<Command>) -> Self {
        Self { chars: line.chars().peekable(), depth, found, command: Command::default(), documents: Vec::new() }
    }

    fn read(mut self) {
        while let Some(&char) = self.chars.peek() {
            match char {
                ' ' | '\t' => drop(self.chars.next()),
                '#' => while self.chars.next_if(|char| *char != '\n').is_some() {},
                '<' | '>' => self.redirection(),
                ';' | '&' | '|' | '(' | ')' | '\n' => {
                    self.chars.next();
                    let feeds_a_shell = SHELLS.contains(&self.command.program());
                    self.end_command();
                    if char == '\n' {
                        self.documents(feeds_a_shell);
                    }
                }
                _ => {
                    let word = self.word();
                    let is_descriptor = word.len() == 1
                        && word.starts_with(char::is_numeric)
                        && matches!(self.chars.peek(), Some('<' | '>'));
                    self.command.words.extend(Some(word).filter(|word| !word.is_empty() && !is_descriptor));
                }
            }
        }
        self.end_command();
    }

    fn redirection(&mut self) {
        let sign: String = std::iter::from_fn(|| self.chars.next_if(|char| "<>&|".contains(*char))).collect();
        self.chars.next_if(|char| *char == '-' && sign == "<<");
        while self.chars.next_if(|char| *char == ' ').is_some() {}
        let word = self.word();
        match sign.as_str() {
            "<<" => self.documents.push(word),
            _ if word.is_empty() || sign == "<<<" || sign.ends_with('&') && word.len() == 1 => {}
            "<" => self.command.reads.push(word),
            _ => self.command.writes.push(word),
        }
    }

    fn documents(&mut self, feeds_a_shell: bool) {
        for end in std::mem::take(&mut self.documents) {
            while self.chars.peek().is_some() {
                let line: String = self.chars.by_ref().take_while(|char| *char != '\n').collect();
                if line.trim() == end {
                    break;
                } else if feeds_a_shell {
                    self.nested(&line);
                }
            }
        }
    }

    fn word(&mut self) -> String {
        let (mut word, mut quote) = (String::new(), None);
        while let Some(char) = self.chars.next_if(|char| quote.is_some() || !" \t\n;&|()<>".contains(*char)) {
            match (quote, char) {
                (Some(open), _) if char == open => quote = None,
                (Some('\''), _) => word.push(char),
                (None, '\'' | '"') => quote = Some(char),
                (_, '\\') => word.extend(self.chars.next().filter(|next| *next != '\n')),
                (_, '`') => {
                    let inner: String = self.chars.by_ref().take_while(|char| *char != '`').collect();
                    self.nested(&inner);
                    word += "$()";
                }
                (_, '$') if self.chars.next_if_eq(&'(').is_some() => {
                    let mut open = 1;
                    let is_inside = |char: &char| {
                        open += i32::from(*char == '(') - i32::from(*char == ')');
                        open > 0
                    };
                    let inner: String = self.chars.by_ref().take_while(is_inside).collect();
                    self.nested(&inner);
                    word += "$()";
                }
                _ => word.push(char),
            }
        }
        word
    }

    fn nested(&mut self, line: &str) {
        if self.depth < MAX_DEPTH {
            Reader::new(line, self.depth + 1, self.found).read();
        }
    }

    fn end_command(&mut self) {
        let command = std::mem::take(&mut self.command);
        let words = &command.words;
        if words.is_empty() && command.reads.is_empty() && command.writes.is_empty() {
            return;
        }
        let start = words.iter().take_while(|word| word.contains('=')).count();
        let is_led_in = LEAD_INS.contains(&command.from(start).program());
        let is_start = |at: &usize| {
            *at == start || is_led_in && (start..=start + LEAD_WORDS).contains(at) || words[at - 1].starts_with("-exec")
        };
        let inner: Vec<_> = (1..words.len()).filter(is_start).take(2 * LEAD_WORDS).map(|at| command.from(at)).collect();
        for command in [command].into_iter().chain(inner) {
            let is_flag = |word: &String| word.starts_with('-') && word.ends_with('c');
            let script = match command.program() {
                "eval" => Some(command.words[1..].join(" ")),
                shell if SHELLS.contains(&shell) => {
                    command.words.iter().skip_while(|word| !is_flag(word)).nth(1).cloned()
                }
                _ => None,
            };
            self.found.push(command);
            script.inspect(|script| self.nested(script));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn commands_are_found_in_any_part_of_a_line_but_not_in_its_text() {
        for (line, expected) in [
            ("a 'b; c' 2>&1 && d\\\n e | f # g; h", "a b; c,d e,f"),
            ("X=1 a \"$(b `c`)\"", "c,b $(),X=1 a $(),a $()"),
            ("cat > a <<'END'\nrm b\nEND\nc <d", "cat>a,c<d"),
            ("bash -lc 'a; b'", "bash -lc a; b,a,b"),
            ("sh <<E\na\nE", "sh,a"),
            ("sudo a b", "sudo a b,a b,b"),
            ("find . -exec a {} +", "find . -exec a {} +,a {} +"),
        ] {
            let show = |command: super::Command| {
                let files = [("<", command.reads), (">", command.writes)];
                let files =
                    files.iter().flat_map(|(sign, files)| files.iter().map(move |file| format!("{sign}{file}")));
                command.words.join(" ") + &files.collect::<String>()
            };
            assert_eq!(super::commands(line).into_iter().map(show).collect::<Vec<_>>().join(","), expected);
        }
    }
}
