//! What is known of a model without asking it: its window, prices and size. Unknown names get safe defaults.

use serde::{Deserialize, Serialize};

use crate::Usage;

/// For a model of which nothing is known. If that is too much, the server's overflow error says so.
pub(crate) const DEFAULT_WINDOW: u64 = 128_000;
const SMALL_PARAMETERS: f64 = 9.5e9;
const SMALL_WINDOW: u64 = 8192;

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Prices {
    pub fn cost(&self, usage: &Usage) -> f64 {
        let fresh = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let cached = usage.cache_read as f64 * self.cache_read;
        let written = usage.cache_write as f64 * self.cache_write;
        (fresh as f64 * self.input + cached + written + usage.output as f64 * self.output) / 1e6
    }
}

/// `claude-sonnet-5-6`, `anthropic/claude-sonnet-5.6` and dated ids give `("sonnet", (5, 6))`.
fn claude(name: &str) -> Option<(&str, (u32, u32))> {
    let mut words = name.split_once("claude-")?.1.split(['-', '.']);
    let family = words.next().filter(|word| word.parse::<u32>().is_err())?;
    let major = words.next()?.parse().ok()?;
    let minor = words.next().filter(|word| word.len() <= 2).and_then(|word| word.parse().ok());
    Some((family, (major, minor.unwrap_or(0))))
}

pub(crate) fn thinks_adaptively(name: &str) -> bool {
    claude(name).is_some_and(|(_, version)| version >= (4, 6))
}

pub(crate) fn window(name: &str) -> u64 {
    match claude(name) {
        Some((_, version)) if version >= (4, 6) => 1_000_000,
        Some(_) => 200_000,
        None if name.contains("gpt-5") || name.contains("gpt-6") => 272_000,
        None => DEFAULT_WINDOW,
    }
}

pub(crate) fn prices(name: &str) -> Option<Prices> {
    let (input, output, cache_read) = match claude(name)? {
        ("fable" | "mythos", (5, 1)) => (10.0, 50.0, 0.25),
        ("fable" | "mythos", (5, 0)) => (10.0, 50.0, 1.0),
        ("opus", (5, 6)) => (4.0, 20.0, 0.4),
        ("opus", (5, 5)) => (4.0, 20.0, 0.2),
        ("opus", (4, 5..=8) | (5, 0)) => (5.0, 25.0, 0.5),
        ("sonnet", (5, 0 | 5 | 6)) => (2.0, 10.0, 0.2),
        ("sonnet", (4, 5 | 6)) => (3.0, 15.0, 0.3),
        ("haiku", (4, 5)) => (1.0, 5.0, 0.1),
        _ => return None,
    };
    Some(Prices { input, output, cache_read, cache_write: input * 1.25 })
}

/// The parameter count in `qwen3:4b`, `SmolLM2-135M` or `3.1B`. Of `30b-a3b` it is the total.
pub(crate) fn parameters_in(name: &str) -> Option<f64> {
    let count = |word: &str| {
        let (number, unit) = word.split_at_checked(word.len().checked_sub(1)?)?;
        let number: f64 = number.parse().ok().filter(|_| number.starts_with(|c: char| c.is_ascii_digit()))?;
        match unit {
            "b" | "B" => Some(number * 1e9),
            // `-1m` names a context window, not a size.
            "m" | "M" if number >= 50.0 => Some(number * 1e6),
            _ => None,
        }
    };
    name.trim_end_matches(".gguf").split(['-', '_', ':', '/', ' ']).filter_map(count).reduce(f64::max)
}

pub(crate) fn is_small(parameters: Option<f64>, window: u64) -> bool {
    window <= SMALL_WINDOW || parameters.is_some_and(|count| count < SMALL_PARAMETERS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_is_read_from_the_name() {
        let small = |name| is_small(parameters_in(name), DEFAULT_WINDOW);
        for name in ["llama3.2:3b", "Qwen/Qwen2.5-Coder-1.5B-Instruct", "SmolLM2-135M", "a-7b.gguf", "x:8b-q4_0"] {
            assert!(small(name), "{name}");
        }
        for name in ["scripted", "qwen3:30b-a3b", "mixtral:8x7b", "glm-1m", "gpt-oss:20b", "", "b", "é", "nanb"] {
            assert!(!small(name), "{name}");
        }
    }

    #[test]
    fn earlier_claude_models_have_their_published_windows_and_prices() {
        let cached = Usage { input: 2_000_000, cache_read: 1_000_000, ..Usage::default() };
        for (name, tokens, dollars) in [
            ("claude-haiku-4-5", 200_000, 1.1),
            ("claude-opus-4-5", 200_000, 5.5),
            ("claude-sonnet-4-6", 1_000_000, 3.3),
            ("claude-opus-4-8", 1_000_000, 5.5),
            ("claude-opus-5-5", 1_000_000, 4.2),
            ("claude-fable-5-1", 1_000_000, 10.25),
        ] {
            assert_eq!((window(name), prices(name).unwrap().cost(&cached)), (tokens, dollars), "{name}");
        }
    }

    #[test]
    fn claude_versions_are_read_in_every_spelling() {
        assert_eq!(claude("anthropic/claude-sonnet-5.6"), Some(("sonnet", (5, 6))));
        assert_eq!(claude("claude-opus-4-20250514"), Some(("opus", (4, 0))));
        assert_eq!(claude("claude-3-5-haiku"), None);
        assert!(thinks_adaptively("claude-fable-5") && !thinks_adaptively("claude-haiku-4-5-20251001"));
    }
}
