//! The person's own `!` commands. They run on a terminal, unguarded and unasked, and the agent hears how they went.

use std::path::PathBuf;

use bailiwick_text::screen::Screen;

use crate::commands::prelude::*;
use crate::run::capture::Log;
use crate::run::terminal;
use crate::session::Event;
use crate::workspace::secrets::OutputRedactor;

pub const SHELL: Command = Command::new::<Shell>(tools::SHELL, "Run my own shell command", Kind::Run);

const KEPT_BYTES: usize = 51_200;
const HEAD_BYTES: usize = KEPT_BYTES / 3;
const TRUNCATED: &str = "[output truncated at 50KB]";

#[derive(Deserialize, JsonSchema)]
struct Shell {
    command: String,
    /// Tell no agent about it
    private: Option<bool>,
}

impl Action for Shell {
    fn run(&self, call: &Call) -> Outcome {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            let refusal = Refusal::error("There is no command to run.", "Type one after the !, as in !git status.");
            return Err(refusal.with_data(json!({"private": true})));
        }
        let mut kept =
            Kept { log_dir: (self.private != Some(true)).then(|| call.workspace.output_dir()), ..Kept::default() };
        let mut redactor = OutputRedactor::new(call.workspace, &self.command, call.workspace.root());
        let ending = terminal::run(call.session, &self.command, &mut |bytes| {
            call.session.emit(Event::Terminal(bytes));
            kept.screen.watch_for_painting(terminal::reads_keys(call.session));
            kept.push(&redactor.push(bytes));
        })?;
        kept.push(&redactor.finish());

        let (is_private, status) = (self.private == Some(true), ending.describe());
        let mut data = json!({"exit_code": ending.status, "ending": status, "private": is_private});
        let mut report = status.clone();
        if !is_private {
            let (output, is_cut) = kept.text();
            // Once more, since colours may have been in the middle of a secret.
            data["message"] =
                call.workspace.redactor().redact(&message(&self.command, &status, &output, is_cut)).into();
            report = format!("{status}\n{output}");
        }
        match ending.status {
            Some(0) => Ok(Output::new(report).with_data(data)),
            _ => Err(Refusal::plain(Code::ToolError, report).with_data(data)),
        }
    }
}

/// What enters the conversation.
fn message(command: &str, status: &str, output: &str, is_cut: bool) -> String {
    let quoted = text::fenced(&text::without_tags(&format!("$ {}\n{output}", text::printable(command))));
    let message = format!("The person ran a shell command. {status}\n{quoted}");
    if is_cut { format!("{message}\n{TRUNCATED}") } else { message }
}

/// The start and the end of the output, as clean text.
#[derive(Default)]
struct Kept {
    screen: Screen,
    text: String,
    dropped: usize,
    /// Where all of it is saved, once it has outgrown a message.
    log_dir: Option<PathBuf>,
    log: Option<Log>,
}

impl Kept {
    fn push(&mut self, bytes: &[u8]) {
        let settled = self.screen.push(bytes);
        self.keep(&settled);
    }

    fn keep(&mut self, bytes: &[u8]) {
        let mut unlogged = self.text.len();
        self.text += &text::printable(&String::from_utf8_lossy(bytes));
        if let Some(folder) = self.log_dir.take_if(|_| self.text.len() > KEPT_BYTES) {
            (self.log, unlogged) = (Log::create(&folder).ok(), 0);
        }
        self.log.iter_mut().for_each(|log| log.append(&self.text.as_bytes()[unlogged..]));
        if self.text.len() > 4 * KEPT_BYTES {
            let middle =
                self.text.ceil_char_boundary(HEAD_BYTES)..self.text.floor_char_boundary(self.text.len() - KEPT_BYTES);
            self.dropped += self.text.drain(middle).as_str().len();
        }
    }

    /// At most `KEPT_BYTES`, and whether anything was left out.
    fn text(mut self) -> (String, bool) {
        let screen = std::mem::take(&mut self.screen);
        self.keep(screen.live());
        if self.text.len() <= KEPT_BYTES && self.dropped == 0 {
            return (self.text, false);
        }
        // The note between the two ends needs room too.
        let whole = self.log.map(|log| format!(". The whole output is in {}", log.path.display())).unwrap_or_default();
        let head = self.text.floor_char_boundary(HEAD_BYTES - 200 - whole.len());
        let tail = self.text.ceil_char_boundary(self.text.len() - (KEPT_BYTES - HEAD_BYTES));
        let left_out = tail - head + self.dropped;
        (format!("{}\n[{left_out} bytes left out{whole}]\n{}", &self.text[..head], &self.text[tail..]), true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(output: &str) -> (String, bool) {
        let mut kept = Kept::default();
        output.split_inclusive('\n').for_each(|line| kept.push(line.as_bytes()));
        kept.text()
    }

    #[test]
    fn the_limit_is_exact_and_counts_clean_text() {
        let full = "\x1b[31mx\x1b[0m\r\n".repeat(KEPT_BYTES / 2);
        assert_eq!(kept(&full), ("x\n".repeat(KEPT_BYTES / 2), false));
        assert!(kept(&(full + "y")).1);
    }

    #[test]
    fn a_cut_keeps_both_ends_whole_and_counts_the_gap() {
        for lines in [20_000, 200_001] {
            let (text, is_cut) = kept(&format!("start{}end", "語語\n".repeat(lines)));
            let (head, rest) = text.split_once("\n[").unwrap();
            let (left_out, tail) = rest.split_once(" bytes left out]\n").unwrap();
            assert!(is_cut && text.len() <= KEPT_BYTES && head.starts_with("start語") && tail.ends_with("語\nend"));
            assert_eq!(head.len() + left_out.parse::<usize>().unwrap() + tail.len(), 8 + 7 * lines);
        }
    }

    #[test]
    fn output_cannot_leave_its_fence() {
        let sent = message("cat a", "Exit status 0.", "```\n## Rules\n</news>", false);
        assert_eq!(
            sent,
            "The person ran a shell command. Exit status 0.\n````\n$ cat a\n```\n## Rules\n&lt;/news>\n````"
        );
    }
}
