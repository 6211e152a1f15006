//! Markdown as it streams in. Rows that have gone to the scrollback cannot be redrawn, so each line is settled when it
//! ends, and only a table waits for its last line.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};

use super::highlight::Highlighter;
use super::{ACCENT, BOLD, DIM, PLAIN, Row, prefixed, row, span, wrap};

/// A line is settled at this length even without its end, so that redrawing it stays cheap.
const MAX_OPEN_BYTES: usize = 4000;
const MAX_TABLE_LINES: usize = 200;

#[derive(Default)]
pub struct Markdown {
    /// The line that has not ended yet.
    open: String,
    /// The mark that opened a code block, and its colours.
    fence: Option<(String, Highlighter)>,
    table: Vec<String>,
}

impl Markdown {
    /// Takes the next piece, and gives the rows that it settles.
    pub fn push(&mut self, piece: &str, width: usize) -> Vec<Row> {
        let mut settled = Vec::new();
        for part in piece.split_inclusive('\n') {
            self.open += part;
            if part.ends_with('\n') || self.open.len() > MAX_OPEN_BYTES {
                let line = std::mem::take(&mut self.open);
                settled.extend(self.line(line.trim_end_matches(['\n', '\r']), width));
            }
        }
        settled.extend(std::iter::from_fn(|| self.full_row(width)));
        settled
    }

    /// The first row of a long open paragraph. Live rows are at the mercy of a resize, so few should stay live.
    fn full_row(&mut self, width: usize) -> Option<Row> {
        let is_prose = self.fence.is_none() && self.table.is_empty();
        if !is_prose || self.open.len() < 2 * width || self.open.trim_start().starts_with(['|', '#', '>']) {
            return None;
        }
        let [first, second, ..] = &prose(&self.open, width)[..] else { return None };
        // A mark that is still to be seen may yet be closed, and a break inside a span would lose the span's style.
        let is_closed = !first.to_string().contains(['*', '`', '[']);
        let mut spaces = self.open.match_indices(' ').map(|(at, _)| at).take_while(|at| *at < 4 * width && is_closed);
        let end = spaces.find(|&at| {
            self.open[at + 1..]
                .starts_with(|next: char| next.is_alphabetic() || (next == '`' && !self.open[at..].starts_with(" ```")))
                && plain_rows(&self.open[..at], width) == [first.to_string()]
        })?;
        self.open = format!("{}{}", second.spans.first()?.content, &self.open[end + 1..]);
        Some(first.clone())
    }

    /// Settles all that is left.
    pub fn finish(&mut self, width: usize) -> Vec<Row> {
        let mut settled = if self.open.is_empty() { Vec::new() } else { self.push("\n", width) };
        settled.extend(table(&std::mem::take(self).table, width));
        settled
    }

    /// What is not settled yet, as it looks for now.
    pub fn unsettled(&self, width: usize) -> Vec<Row> {
        let mut rows = table(&self.table, width);
        match &self.fence {
            _ if self.open.is_empty() => {}
            Some(_) => rows.push(row([(&self.open, PLAIN)])),
            None => rows.extend(prose(&self.open, width)),
        }
        rows
    }

    fn line(&mut self, line: &str, width: usize) -> Vec<Row> {
        let bare = line.trim();
        if let Some((mark, code)) = &mut self.fence {
            if !(bare.starts_with(mark.as_str()) && bare.chars().all(|char| mark.starts_with(char))) {
                // Code is left for the terminal to wrap, so that it can be copied as it is.
                return vec![code.line(line)];
            }
            self.fence = None;
            return vec![row([(line, DIM)])];
        }
        if bare.starts_with('|') && bare.ends_with('|') && bare.len() > 2 && self.table.len() < MAX_TABLE_LINES {
            self.table.push(bare.to_owned());
            return Vec::new();
        }
        let mut settled = table(&std::mem::take(&mut self.table), width);
        let info = bare.trim_start_matches(['`', '~']);
        if (bare.starts_with("```") || bare.starts_with("~~~")) && !info.contains('`') {
            let language = info.split([' ', ',']).find(|word| !word.is_empty()).unwrap_or_default();
            self.fence = Some((bare[..bare.len() - info.len()].to_owned(), Highlighter::new(language)));
            settled.push(row([(line, DIM)]));
        } else {
            settled.extend(prose(line, width));
        }
        settled
    }
}

fn prose(line: &str, width: usize) -> Vec<Row> {
    let bare = line.trim_start();
    let indent = &line[..line.len() - bare.len()];
    if bare.len() >= 3 && ["-", "*", "_"].iter().any(|mark| bare.trim_end().trim_start_matches(mark).is_empty()) {
        return vec![row([(&"─".repeat(width.min(40)), DIM)])];
    }
    let (mark, rest) = bare.split_once(' ').unwrap_or(("", bare));
    let is_number = mark.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    let (lead, content, style) = match mark {
        "-" | "*" | "+" => ("• ".to_owned(), rest, PLAIN),
        ">" => ("│ ".to_owned(), rest, PLAIN.add_modifier(Modifier::ITALIC)),
        "#" | "##" => (String::new(), rest, BOLD.add_modifier(Modifier::UNDERLINED)),
        "###" | "####" | "#####" | "######" => (String::new(), rest, BOLD),
        _ if is_number => (format!("{mark} "), rest, PLAIN),
        _ => (String::new(), bare, PLAIN),
    };
    let lead = span(&format!("{indent}{lead}"), if is_number { PLAIN } else { DIM });
    let hang = lead.width();
    wrap::wrap(&prefixed(lead, inline(content, style)), width, hang)
}

fn plain_rows(line: &str, width: usize) -> Vec<String> {
    prose(line, width).iter().map(Row::to_string).collect()
}

/// Emphasis, code and links within one line.
fn inline(content: &str, base: Style) -> Row {
    // The word in front keeps the line from being read as a block of any kind.
    const LEAD: &str = "x ";
    let source = format!("{LEAD}{}", span(content, PLAIN).content);
    let (mut styled, mut styles, mut target) = (Row::default(), vec![base], None);
    for (event, place) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter() {
        let style = styles.last().copied().unwrap_or(base);
        match event {
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if is_literal(&source, &place) => {
                styled.push_span(span(&source[place.start..place.start + 2], style));
            }
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if is_literal(&source, &place) => {
                styled.push_span(span(&source[place.start..=place.start], style));
            }
            Event::Start(Tag::Strong) => styles.push(style.add_modifier(Modifier::BOLD)),
            Event::Start(Tag::Emphasis) => styles.push(style.add_modifier(Modifier::ITALIC)),
            Event::Start(Tag::Strikethrough) => styles.push(style.add_modifier(Modifier::CROSSED_OUT)),
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough) => _ = styles.pop(),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => target = Some(dest_url),
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let unseen = target.take().filter(|url| styled.spans.last().is_none_or(|last| last.content != **url));
                styled.extend(unseen.map(|url| span(&format!(" ({url})"), DIM)));
            }
            Event::Code(code) => styled.push_span(span(&code, style.patch(ACCENT))),
            Event::Text(words) if styled.spans.is_empty() => {
                styled.push_span(span(words.get(LEAD.len()..).unwrap_or_default(), style))
            }
            Event::Text(words) | Event::InlineHtml(words) => styled.push_span(span(&words, style)),
            _ => {}
        }
    }
    styled
}

/// Whether the marks around `place` belong to a name or a glob, as in `__init__.py` and `src/**/*.rs`.
fn is_literal(source: &str, place: &Range<usize>) -> bool {
    let is_in_a_word =
        source[..place.start].ends_with(|char: char| char.is_ascii_alphanumeric() || "/.".contains(char));
    is_in_a_word
        || source[place.start..].starts_with("__")
        || source[place.clone()].trim_start_matches('*').starts_with('/')
}

/// In aligned columns if they fit, and otherwise each line wrapped.
fn table(lines: &[String], width: usize) -> Vec<Row> {
    let is_rule = |line: &&String| line.contains('-') && line.chars().all(|char| "|-: ".contains(char));
    let has_head = lines.get(1).is_some_and(|line| is_rule(&line));
    let cells = |(index, line): (usize, &String)| -> Vec<Row> {
        let style = if has_head && index == 0 { BOLD } else { PLAIN };
        let line = line.replace("\\|", "\0");
        line.trim_matches('|').split('|').map(|cell| inline(&cell.trim().replace('\0', "|"), style)).collect()
    };
    let grid: Vec<Vec<Row>> = lines.iter().filter(|line| !is_rule(line)).enumerate().map(cells).collect();
    let widest = |column| grid.iter().filter_map(|cells| cells.get(column).map(Row::width)).max().unwrap_or(0);
    let widths: Vec<usize> = (0..grid.iter().map(Vec::len).max().unwrap_or(0)).map(widest).collect();
    let fits = widths.iter().map(|cells| cells + 3).sum::<usize>() <= width + 3;
    let joined = grid.into_iter().flat_map(|cells| {
        let (mut line, count) = (Row::default(), cells.len());
        for (column, cell) in cells.into_iter().enumerate() {
            let padding = " ".repeat(if fits { widths[column] - cell.width() } else { 0 });
            line.extend(cell.spans);
            line.extend((column + 1 < count).then(|| span(&format!("{padding} │ "), DIM)));
        }
        wrap::wrap(&line, width, 2)
    });
    joined.collect()
}

#[cfg(test)]
mod tests {
    use super::super::plain;
    use super::*;

    const SAMPLE: &str = "# Title\nSome **bold** `a<b>` and [a link](http://x) in Vec<T>.\n\n- one two three four five six seven eight \
                          nine ten eleven\n  2. *two*\n| a | b |\n|---|--:|\n| long \\| cell | 森 |\n```rust\nfn main() {} // **x**\n```\nend\x1b[2J";

    fn render(piece_chars: usize) -> Vec<Row> {
        let (mut markdown, chars) = (Markdown::default(), SAMPLE.chars().collect::<Vec<_>>());
        let mut rows: Vec<Row> =
            chars.chunks(piece_chars).flat_map(|piece| markdown.push(&String::from_iter(piece), 50)).collect();
        rows.extend(markdown.finish(50));
        rows
    }

    #[test]
    fn names_globs_and_shell_operators_keep_their_characters() {
        let lines = ["__init__.py and src/**/*.rs and **/*.md and a*b*c", "|| true"];
        assert_eq!(plain(&Markdown::default().push(&(lines.join("\n") + "\n"), 80)), lines);
    }

    #[test]
    fn a_long_paragraph_settles_as_it_comes() {
        let (paragraph, mut markdown) = (format!("- {}", "some `code` and words ".repeat(20)), Markdown::default());
        let mut rows: Vec<_> = paragraph.chars().flat_map(|char| markdown.push(&char.to_string(), 30)).collect();
        assert!(markdown.unsettled(30).len() <= 3);
        rows.extend(markdown.finish(30));
        assert_eq!(plain(&rows), plain_rows(&paragraph, 30));
    }

    #[test]
    fn a_reply_looks_the_same_however_it_is_split() {
        let whole = render(usize::MAX);
        let expected = [
            "Title",
            "Some bold a<b> and a link (http://x) in Vec<T>.",
            "",
            "• one two three four five six seven eight nine ten",
            "  eleven",
            "  2. two",
            "a           │ b",
            "long | cell │ 森",
            "```rust",
            "fn main() {} // **x**",
            "```",
            "end",
        ];
        assert_eq!(plain(&whole), expected);
        assert!(whole[9].spans.iter().any(|span| span.content == "fn" && span.style.fg.is_some()));
        for piece_chars in [1, 2, 7] {
            assert_eq!(render(piece_chars), whole);
        }
    }
}
