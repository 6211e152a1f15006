//! Matching everyday words against the names of a few things: stems, beginnings, synonyms and typing errors.

use std::collections::HashMap;
use std::ops::Range;

/// They say nothing of what is wanted.
const FILLERS: &str = "a an the my me i we our you your it its s this that these those to of for on in at with from by and \
                       or as is are was be do does did can could should would will want wanna need like please let lets \
                       so far just now again some any all there here have has up about into";
/// They count for little, and need not be found.
const VAGUE: &str = "show list view open see look go get display what which how where current latest last everything \
                     use turn make much many";
/// The words of one line stand for each other.
const SYNONYMS: &[&str] = &[
    "new create add make start begin write",
    "show list view display see open browse",
    "remove delete erase drop discard forget uninstall clear wipe trash rid",
    "edit change modify update rename adjust alter set",
    "switch change choose pick select swap use",
    "stop kill halt abort cancel terminate end interrupt pause",
    "run execute launch start trigger",
    "search find locate lookup",
    "chat conversation session thread transcript discussion convo",
    "intent task ticket goal feature work",
    "change edit modification",
    "check test",
    "note memory lesson reminder",
    "setting preference config option configuration",
    "extension plugin addon",
    "workspace project repository repo checkout",
    "model llm ai",
    "agent bot assistant worker",
    "cost spend spent price money bill dollar",
    "limit max maximum cap ceiling",
    "increase raise higher more bump lower reduce decrease set change",
    "approval permission request",
    "answer reply response message",
    "previous earlier old past recent yesterday",
    "done finish complete",
    "retry rerun restart",
    "fail crashed stuck",
];
const MAX_WORDS: usize = 12;
/// How well a word fits that is not quite the same.
const BEGUN: f32 = 0.85;
const SYNONYM: f32 = 0.8;
const MISTYPED: f32 = 0.75;
const VAGUE_WEIGHT: f32 = 0.25;

#[derive(Default)]
pub(super) struct Words {
    /// Each known word, and its stem.
    vocabulary: Vec<(String, String)>,
    numbers: HashMap<String, usize>,
    synonyms: Vec<Vec<usize>>,
    /// Each thing's number, and the words of each of its names.
    things: Vec<(usize, Vec<Vec<usize>>)>,
}

/// One word of a query.
#[derive(Clone)]
pub(super) struct Term {
    /// For each known word, from 0 to 1.
    fits: Vec<f32>,
    /// The fewer things it fits, the more it says.
    weight: f32,
    pub is_vague: bool,
    /// It fits only if it is a typing error.
    pub is_guessed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub thing: usize,
    /// From 0 to 1.
    pub quality: f32,
    /// Every word that says something was found.
    pub is_whole: bool,
    /// One of its names was said in full.
    pub is_named: bool,
}

impl Words {
    pub fn new(things: impl Iterator<Item = (usize, Vec<String>)>) -> Self {
        let mut words = Self::default();
        words.synonyms = SYNONYMS.iter().map(|line| words.learn(line)).collect();
        words.things = things.map(|(thing, names)| (thing, names.iter().map(|it| words.learn(it)).collect())).collect();
        words
    }

    /// Nothing for a query that is too long to be a name.
    pub fn terms(&self, query: &str) -> Vec<Term> {
        let words = split(query);
        if words.len() > MAX_WORDS { Vec::new() } else { words.iter().map(|word| self.term(word)).collect() }
    }

    /// The `wanted` things that fit most of `terms`, best first.
    pub fn matches(&self, terms: &[Term], wanted: impl Fn(usize) -> bool) -> Vec<Fit> {
        let total: f32 = terms.iter().map(|term| term.weight).sum();
        let best = |term: &Term, name: &[usize]| name.iter().map(|word| term.fits[*word]).fold(0.0, f32::max);
        let fit = |(thing, names): &(usize, Vec<Vec<usize>>)| {
            let anywhere = |term: &Term| names.iter().map(|name| best(term, name)).fold(0.0, f32::max);
            let found = terms.iter().map(|term| term.weight * anywhere(term)).sum::<f32>() / total;
            let is_said = |word: &usize| terms.iter().any(|term| term.fits[*word] > 0.0);
            // Words that stand together in one name, and leave little of it over, count for more.
            let together = |name: &Vec<usize>| {
                let said = terms.iter().map(|term| term.weight * best(term, name)).sum::<f32>() / total;
                let used = name.iter().filter(|word| is_said(word)).count();
                said * (1.0 + used as f32 / name.len().max(1) as f32) / 2.0
            };
            (found >= 0.4).then(|| Fit {
                thing: *thing,
                quality: (found + names.iter().map(together).fold(0.0, f32::max)) / 2.0,
                is_whole: terms.iter().all(|term| term.is_vague || anywhere(term) > 0.0),
                is_named: names.iter().any(|name| !name.is_empty() && name.iter().all(is_said)),
            })
        };
        let mut fits: Vec<_> = self.things.iter().filter(|(thing, _)| wanted(*thing)).filter_map(fit).collect();
        fits.sort_by(|a, b| b.is_whole.cmp(&a.is_whole).then(b.quality.total_cmp(&a.quality)));
        fits
    }

    fn learn(&mut self, name: &str) -> Vec<usize> {
        let number = |word: String| {
            *self.numbers.entry(word).or_insert_with_key(|word| {
                self.vocabulary.push((word.clone(), stem(word).to_owned()));
                self.vocabulary.len() - 1
            })
        };
        split(name).into_iter().map(number).collect()
    }

    fn term(&self, typed: &str) -> Term {
        let (own_stem, length) = (stem(typed), typed.chars().count());
        let is_known = self.vocabulary.iter().any(|(_, stem)| stem == own_stem);
        let is_word = typed.chars().all(char::is_alphabetic);
        let slips = if is_known || !is_word || length < 4 { 0 } else { 1 + usize::from(length >= 8) };
        let is_near =
            |word: &str| word.len().abs_diff(typed.len()) <= slips && strsim::osa_distance(word, typed) <= slips;
        let direct = |(word, stem): &(String, String)| match () {
            () if stem == own_stem => 1.0,
            () if length >= if is_known { 4 } else { 2 } && word.starts_with(typed) => BEGUN,
            () if slips > 0 && (is_near(word) || is_near(stem)) => MISTYPED,
            () => 0.0,
        };
        let direct: Vec<f32> = self.vocabulary.iter().map(direct).collect();
        let mut fits = direct.clone();
        for group in &self.synonyms {
            let best = group.iter().map(|word| direct[*word]).fold(0.0, f32::max);
            group.iter().for_each(|word| fits[*word] = fits[*word].max(best * SYNONYM));
        }
        let is_fitted = |(_, names): &&(_, Vec<Vec<usize>>)| names.iter().flatten().any(|word| fits[*word] > 0.0);
        let fitted = self.things.iter().filter(is_fitted).count();
        // Of an unknown word, nobody can tell how much it says.
        let rarity = (1.0 + self.things.len() as f32 / if fitted == 0 { 12.0 } else { fitted as f32 }).ln();
        let is_vague = VAGUE.split(' ').any(|vague| vague == typed);
        let is_guessed = direct.iter().copied().fold(0.0, f32::max) == MISTYPED;
        Term { fits, weight: rarity * if is_vague { VAGUE_WEIGHT } else { 1.0 }, is_vague, is_guessed }
    }
}

/// Each stretch of `count` words that could name an object, with the rest for a verb. Only in a short query may it lie
/// between them, as in "mark it done".
pub(super) fn objects(count: usize) -> impl Iterator<Item = Range<usize>> {
    let stretches = (0..count).flat_map(move |start| (start + 1..=count).map(move |end| start..end));
    stretches.filter(move |it| it.len() < count && (count <= MAX_WORDS / 2 || it.start == 0 || it.end == count))
}

/// In lower case, and without fillers unless there is nothing else.
fn split(text: &str) -> Vec<String> {
    let all = text.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase);
    let (fillers, words): (Vec<_>, Vec<_>) =
        all.take(4 * MAX_WORDS).partition(|it| FILLERS.split(' ').any(|f| f == it));
    if words.is_empty() { fillers } else { words }
}

/// The same for the forms of an English word: `stop`, `stops`, `stopped` and `stopping`.
fn stem(word: &str) -> &str {
    let without = |word: &'_ str, endings: &[&str]| {
        let ending = endings.iter().find(|ending| word.ends_with(**ending) && word.len() >= ending.len() + 3);
        word.len() - ending.map_or(0, |ending| ending.len())
    };
    let word = &word[..without(word, &["ies", "s"])];
    let word = &word[..without(word, &["ing", "ied", "ed", "e", "y"])];
    match word.as_bytes() {
        [_, _, .., last, doubled] if last == doubled && last.is_ascii_alphabetic() => &word[..word.len() - 1],
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_beginnings_synonyms_and_slips_are_found_and_other_words_are_not() {
        let names = ["stop the agent", "start a new conversation", "commit", "Größe ändern"];
        let words = Words::new(names.iter().enumerate().map(|(index, name)| (index, vec![name.to_string()])));
        let found = |query| words.matches(&words.terms(query), |_| true).first().map(|fit| (fit.thing, fit.is_whole));
        for (query, thing) in [("stopping agents", 0), ("create chat", 1), ("comimt", 2), ("com", 2), ("GRÖSE", 3)] {
            assert_eq!(found(query), Some((thing, true)), "{query}");
        }
        assert_eq!(found("stop the agent quickly"), Some((0, false)));
        assert_eq!([found("zzz"), found("")], [None; 2]);
        assert!(!found("rewrite the parser so that errors stop appearing twice").is_some_and(|(_, is_whole)| is_whole));
    }
}
