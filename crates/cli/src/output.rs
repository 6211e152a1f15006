//! Printing, to the output or the error stream.

use std::io::{self, IsTerminal, Write};

use bailiwick_text as text;

/// A reader that has gone away is no reason to fail.
pub fn print(text: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

pub fn print_aside(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// One line. JSON lets some control characters through, which a terminal would obey.
pub fn print_json(value: &impl serde::Serialize) {
    let json = serde_json::to_string(value).unwrap_or_default();
    let mut line = String::with_capacity(json.len() + 1);
    for char in json.chars() {
        if char.is_control() { line += &format!("\\u{:04x}", u32::from(char)) } else { line.push(char) }
    }
    print(&(line + "\n"));
}

pub fn warn(message: &str) {
    print_aside(&format!("bailiwick: {}\n", text::printable(message).trim_end()));
}

#[derive(Clone, Copy)]
pub enum Style {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Blue = 34,
    Magenta = 35,
    Cyan = 36,
}

impl Style {
    /// `text` for the error stream, in the terminal's own colours where they are wanted.
    pub fn paint(self, text: &str) -> String {
        if io::stderr().is_terminal() && wants_colour() { self.on(text) } else { text.to_owned() }
    }

    pub fn on(self, text: &str) -> String {
        format!("\x1b[{}m{text}\x1b[0m", self as u8)
    }

    /// A line of a diff in its colour.
    pub fn paint_diff(line: &str) -> String {
        match line.as_bytes().first() {
            Some(b'+') => Self::Green.paint(line),
            Some(b'-') => Self::Red.paint(line),
            _ => line.to_owned(),
        }
    }
}

pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) && !is_dumb()
}

pub fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

pub fn print_line(text: &str) {
    print(&format!("{}\n", text::printable(text).trim_end()));
}
