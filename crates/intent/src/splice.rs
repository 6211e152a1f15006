//! The smallest changes of text that add to, take from or replace a YAML node. Knows nothing of intents.
//!
//! A new line goes in as a break followed by its text, and an old one leaves with the break before it, so a file keeps
//! its final newline, or its lack of one.

use std::ops::Range;

use crate::source::{Source, Splice};
use crate::yaml::{Form, Node, Value};

/// Where an item of a list, or an entry of a map, is written.
fn place(parent: &Node, index: usize) -> Option<Range<usize>> {
    let item = parent.items().get(index).map(|item| item.lead..item.span.end);
    item.or_else(|| parent.entries().get(index).map(|entry| entry.key.lead..entry.value.span.end))
}

fn places(parent: &Node) -> Vec<Range<usize>> {
    (0..).map_while(|index| place(parent, index)).collect()
}

fn insertion(at: usize, text: String) -> Splice {
    (at..at, text)
}

fn deletion(range: Range<usize>) -> Splice {
    (range, String::new())
}

impl Source {
    /// Puts new members into a list or map, after the first `count` that it has. In a block list each brings its dash.
    pub fn insert(&self, parent: &Node, count: usize, members: &[String]) -> Vec<Splice> {
        let (before, after) = (count.checked_sub(1).and_then(|index| place(parent, index)), place(parent, count));
        let comma = if parent.form == Form::Flow { "," } else { "" };
        let lines = |column: usize| {
            let margin = " ".repeat(column);
            let line = |member: &String| match member.strip_prefix('\n') {
                Some(member) => format!("\n\n{margin}{member}"),
                None => format!("\n{margin}{member}"),
            };
            members.iter().map(line).collect::<Vec<_>>().join(comma)
        };
        match (before, after) {
            (Some(before), _) if parent.form == Form::Block => {
                let column = self.column(before.start);
                vec![insertion(self.end_with_comments(before.end, column), lines(column))]
            }
            (Some(before), _) if self.has_own_lines(&before) => {
                let (lines, end) = (lines(self.column(before.start)), self.line_end(before.end));
                match self.comma_after(before.end) {
                    Some(_) => vec![insertion(end, lines + ",")],
                    None => vec![insertion(before.end, ",".to_owned()), insertion(end, lines)],
                }
            }
            (Some(before), _) => vec![insertion(before.end, format!(", {}", members.join(", ")))],
            (None, Some(first)) => match self.end_of_line_above(first.start) {
                Some(above) if self.starts_its_line(first.start) => {
                    vec![insertion(above, lines(self.column(first.start)) + comma)]
                }
                _ => vec![insertion(first.start, format!("{}, ", members.join(", ")))],
            },
            (None, None) => vec![insertion(parent.span.start + 1, members.join(", "))],
        }
    }

    /// Takes the members with these ascending indexes out of a list or map, each with the comment on its line.
    pub fn remove(&self, parent: &Node, indexes: &[usize]) -> Vec<Splice> {
        let places = places(parent);
        let last_kept = (0..places.len()).rfind(|index| indexes.binary_search(index).is_err());
        let mut splices = Vec::new();
        for &index in indexes {
            let place = &places[index];
            splices.push(deletion(match places.get(index + 1) {
                _ if self.has_own_lines(place) => self.whole_lines(place),
                // The first key of an intent shares its line with the dash.
                Some(next) if parent.form == Form::Block => place.start..next.start,
                _ => place.start..self.comma_after(place.end).map_or(place.end, |comma| self.after_spaces(comma + 1)),
            }));
        }
        let ends_in_comma = places.last().is_some_and(|last| self.comma_after(last.end).is_some());
        if let Some(comma) = last_kept.and_then(|kept| self.comma_after(places[kept].end)).filter(|_| !ends_in_comma) {
            let end = self.after_spaces(comma + 1);
            splices.push(deletion(comma..if self.text[end..].starts_with('#') { comma + 1 } else { end }));
        }
        if last_kept.is_none() && parent.form == Form::Block {
            let empty = if self.text[..parent.lead].ends_with(':') { " []" } else { "[]" };
            splices.push(insertion(self.after_properties(parent.lead), empty.to_owned()));
        }
        splices
    }

    /// Replaces a map's value with one line of YAML. The comment on the key's line stays.
    pub fn replace(&self, old: &Node, new: &str) -> Vec<Splice> {
        let span = old.span.clone();
        match (&old.value, old.form) {
            _ if span.is_empty() => vec![insertion(self.after_properties(old.lead), format!(" {new}"))],
            (Value::Text(_), Form::Block) => {
                let header_end = self.line_end(span.start);
                let signs = self.text[span.start..header_end].split([' ', '\t']).next().unwrap_or_default();
                vec![
                    (span.start..span.start + signs.len(), new.to_owned()),
                    deletion(header_end..self.line_end(span.end)),
                ]
            }
            (_, Form::Block) => {
                vec![insertion(self.after_properties(old.lead), format!(" {new}")), deletion(self.whole_lines(&span))]
            }
            _ => vec![(span, new.to_owned())],
        }
    }

    /// Replaces an empty value with lines below its key.
    pub fn replace_with_lines(&self, old: &Node, lines: String) -> Vec<Splice> {
        let start = self.text[..old.span.start].trim_ascii_end().len().max(old.lead);
        vec![deletion(start..old.span.end), insertion(self.line_end(old.span.end), lines)]
    }

    /// Turns each entry of a block map into an item of a list, comments and all.
    pub fn map_to_list(&self, map: &Node) -> Vec<Splice> {
        let mut splices = Vec::new();
        for place in places(map) {
            splices.push(insertion(place.start, "- ".to_owned()));
            let starts = self.text[place.clone()].match_indices('\n').map(|(at, _)| place.start + at + 1);
            splices.extend(starts.filter(|&at| self.line_end(at) > at).map(|at| insertion(at, "  ".to_owned())));
        }
        splices
    }

    /// Whether a blank line stands between the last two members.
    pub fn is_spaced(&self, parent: &Node) -> bool {
        let [.., before, last] = parent.items() else { return false };
        let between = &self.text[before.span.end..self.line_start(last.lead).max(before.span.end)];
        between.lines().skip(1).any(|line| line.trim().is_empty())
    }

    fn has_own_lines(&self, place: &Range<usize>) -> bool {
        let end = self.after_spaces(place.end);
        let end = if self.text[end..].starts_with(',') { self.after_spaces(end + 1) } else { end };
        let ends_line = matches!(self.text.as_bytes().get(end), None | Some(b'#' | b'\r' | b'\n'));
        let comma_on_later_line = self.comma_after(place.end).is_some_and(|comma| comma > end);
        self.starts_its_line(place.start) && ends_line && !comma_on_later_line
    }

    /// The lines of `place` with the break before them, and the blank line that sets them off.
    fn whole_lines(&self, place: &Range<usize>) -> Range<usize> {
        let end = self.line_end(place.end);
        let Some(above) = self.end_of_line_above(place.start) else {
            return 0..self.line_start(self.text.len() - self.text[end..].trim_ascii_start().len()).max(end);
        };
        let blank_above = self.text[self.line_start(above)..above].trim().is_empty();
        let blank_below = self.text[end..].lines().nth(1).is_none_or(|line| line.trim().is_empty());
        self.end_of_line_above(above).filter(|_| blank_above && blank_below).unwrap_or(above)..end
    }

    /// The end of the line at `at`, or of the comments right below it that are indented past `column`.
    fn end_with_comments(&self, at: usize, column: usize) -> usize {
        let mut end = self.line_end(at);
        while let Some(start) = self.text[end..].find('\n').map(|found| end + found + 1) {
            let first = self.after_spaces(start);
            if first - start <= column || !self.text[first..].starts_with('#') {
                break;
            }
            end = self.line_end(first);
        }
        end
    }

    fn comma_after(&self, at: usize) -> Option<usize> {
        Some(self.next_token(at)).filter(|&next| self.text[next..].starts_with(','))
    }

    fn after_spaces(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_start_matches([' ', '\t']).len()
    }

    /// Past the anchor and tag that follow `at` on its line, if there are any.
    fn after_properties(&self, at: usize) -> usize {
        let start = self.after_spaces(at);
        let word = self.text[start..].split([' ', '\t', '\r', '\n', ',', '}']).next().unwrap_or_default();
        if word.starts_with(['&', '!']) { self.after_properties(start + word.len()) } else { at }
    }
}
