//! Long output on a terminal: in colour, and through the person's pager.

use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};

use bailiwick_text as text;

use crate::output::{self, Style};

/// Yellow, blue, magenta, cyan and green, in the terminal's own shades.
const INTENT_COLOURS: [Style; 5] = [Style::Yellow, Style::Blue, Style::Magenta, Style::Cyan, Style::Green];
/// The shell's status for a program that it cannot find.
const NOT_FOUND: i32 = 127;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    /// Neither coloured nor paged.
    Plain,
    Diff,
    Log,
    Blame,
}

pub fn is_terminal() -> bool {
    io::stdout().is_terminal()
}

pub fn show(output: &str, look: Look) {
    let output = text::spelt_out(output.trim_end_matches('\n')) + "\n";
    if look == Look::Plain || !is_terminal() || output::is_dumb() {
        return output::print(&output);
    }

    let output = if output::wants_colour() { colour(&output, look) } else { output };
    if !page(&output) {
        output::print(&output);
    }
}

fn page(output: &str) -> bool {
    let pager = std::env::var_os("PAGER").unwrap_or("less".into());
    if pager.is_empty() {
        return false;
    }
    let mut shell = Command::new("sh");
    // As git sets it: leave at once if all fits, pass colours, and do not clear the screen.
    shell.arg("-c").arg(pager).env("LESS", std::env::var_os("LESS").unwrap_or("FRX".into()));
    let Ok(mut pager) = shell.stdin(Stdio::piped()).stderr(Stdio::null()).spawn() else { return false };
    // The person may quit before the end.
    let _ = pager.stdin.take().map(|mut input| input.write_all(output.as_bytes()));
    pager.wait().is_ok_and(|status| status.code() != Some(NOT_FOUND))
}

fn colour(output: &str, look: Look) -> String {
    let mut in_header = false;
    let mut paint_line = |line: &str| match (look, line.split_once("  ")) {
        (Look::Diff, _) => {
            in_header = line.starts_with("diff --git ") || in_header && !line.starts_with("@@");
            match line.as_bytes().first() {
                _ if in_header => Style::Bold.on(line),
                Some(b'@') => Style::Cyan.on(line),
                Some(b'+') => Style::Green.on(line),
                Some(b'-') => Style::Red.on(line),
                _ => line.to_owned(),
            }
        }
        (Look::Log, Some((time, rest))) => {
            let (intent, rest) = rest.split_once("  ").unwrap_or((rest, ""));
            format!("{}  {}  {rest}", Style::Dim.on(time), paint_intent(intent))
        }
        (Look::Blame, Some((intent, rest))) if !intent.is_empty() => format!("{}  {rest}", paint_intent(intent)),
        _ => line.to_owned(),
    };
    output.lines().map(|line| paint_line(line) + "\n").collect()
}

/// An intent has the same colour everywhere, and ids that are numbered in a row differ.
fn paint_intent(cell: &str) -> String {
    let name = cell.split(" [").next().unwrap_or_default().trim();
    let colour = INTENT_COLOURS[name.bytes().map(usize::from).sum::<usize>() % INTENT_COLOURS.len()];
    if name == "-" || name.starts_with('(') { Style::Dim } else { colour }.on(cell)
}
