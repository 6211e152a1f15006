//! Fuzzy matching over many short texts, fast enough for every keystroke.
//!
//! Proper scoring costs about a microsecond a text, so a cheap pass picks the texts that get it.

use std::ops::Range;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

/// How many texts that hold the words whole, and how many that hold them scattered, are scored.
const SHORTLIST: usize = 400;
/// Letters in a row score 20 each, and more at a word's start. Well under that is a chance match.
const LEAST_SCORE_A_LETTER: u32 = 19;
const MAX_QUERY_BYTES: usize = 200;
const MAX_TEXT_BYTES: usize = 200;

#[derive(Default)]
pub struct Fuzzy {
    /// All texts in lower case, end to end.
    lowered: String,
    /// Each text's place, and a bit for each letter that it holds.
    texts: Vec<(Range<usize>, u64)>,
}

impl Fuzzy {
    /// Earlier texts are preferred when more match than can be scored.
    pub fn new(texts: impl Iterator<Item = impl AsRef<str>>) -> Self {
        let mut fuzzy = Self::default();
        for text in texts {
            let (text, start) = (text.as_ref(), fuzzy.lowered.len());
            fuzzy.lowered += &text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_lowercase();
            fuzzy.texts.push((start..fuzzy.lowered.len(), letters(&fuzzy.lowered[start..])));
        }
        fuzzy
    }

    /// The numbers of the `wanted` texts that match `query`, each with its score, best first.
    pub fn matches(&self, query: &str, wanted: impl Fn(usize) -> bool) -> Vec<(usize, u32)> {
        if query.len() > MAX_QUERY_BYTES {
            return Vec::new();
        }
        let query = query.to_lowercase();
        let pattern = Pattern::new(&query, CaseMatching::Ignore, Normalization::Never, AtomKind::Fuzzy);
        let least = LEAST_SCORE_A_LETTER * query.chars().filter(|char| !char.is_whitespace()).count() as u32;
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let scored = self.shortlist(&query, wanted).into_iter().filter_map(|index| {
            let score = pattern.score(Utf32Str::new(self.text(index), &mut buffer), &mut matcher)?;
            (score + 3 >= least).then_some((index, score))
        });
        let mut scored: Vec<_> = scored.collect();
        let length = |index| if query.is_empty() { 0 } else { self.text(index).len() };
        scored.sort_by_key(|&(index, score)| (u32::MAX - score, length(index), index));
        scored
    }

    /// Whether the text has each word of `query` letter for letter.
    pub(super) fn holds(&self, index: usize, query: &str) -> bool {
        query.to_lowercase().split_whitespace().all(|word| self.text(index).contains(word))
    }

    fn shortlist(&self, query: &str, wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let words: Vec<_> = query.split_whitespace().collect();
        let needed = words.iter().fold(0, |bits, word| bits | letters(word));
        let (mut whole, mut scattered) = (Vec::new(), Vec::new());
        let possible = (0..self.texts.len()).filter(|&index| self.texts[index].1 & needed == needed && wanted(index));
        for index in possible {
            let text = self.text(index);
            if words.iter().all(|word| text.contains(word)) {
                whole.push(index);
                if whole.len() == SHORTLIST {
                    break;
                }
            } else if scattered.len() < SHORTLIST && words.iter().all(|word| holds_in_order(text, word)) {
                scattered.push(index);
            }
        }
        whole.extend(scattered);
        whole
    }

    fn text(&self, index: usize) -> &str {
        &self.lowered[self.texts[index].0.clone()]
    }
}

fn letters(text: &str) -> u64 {
    let bit = |byte: u8| if byte.is_ascii_lowercase() { byte - b'a' } else { 26 + byte % 38 };
    text.bytes().fold(0, |bits, byte| bits | 1 << bit(byte))
}

fn holds_in_order(text: &str, word: &str) -> bool {
    let mut rest = text.bytes();
    word.bytes().all(|wanted| rest.any(|byte| byte == wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_text_comes_first_and_chance_matches_are_dropped() {
        let texts =
            ["src/undo_log.rs", "Undo", "understand the docs", "Größe", "a quite unrelated and long remark or two"];
        let fuzzy = Fuzzy::new(texts.iter());
        let found = |query| fuzzy.matches(query, |_| true).iter().map(|&(index, _)| texts[index]).collect::<Vec<_>>();
        assert_eq!(found("undo")[..2], ["Undo", "src/undo_log.rs"]);
        assert_eq!(found("log src"), ["src/undo_log.rs"]);
        assert_eq!(found("GRÖ"), ["Größe"]);
        assert!(found("iek").is_empty() && found("zzz").is_empty());
    }

    #[test]
    fn a_whole_match_is_found_behind_any_number_of_scattered_ones() {
        let texts = (0..5000).map(|number| format!("l_o_g_{number}")).chain(["log".to_owned()]);
        assert_eq!(Fuzzy::new(texts).matches("log", |_| true)[0].0, 5000);
    }
}
