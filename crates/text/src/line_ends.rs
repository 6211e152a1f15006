//! Models write `\n`. Files keep the line ends that they have.

/// `text` as a model is shown it.
pub fn unix(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// The line end that most lines of `text` have.
pub fn usual(text: &str) -> &'static str {
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" }
}
