//! Why there is no reply. No variant's text holds an API key.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    /// The prompt does not fit: compact and ask again. `window` is the limit in tokens, if the server stated it.
    #[error("the conversation no longer fits the model's context window. Start a new session, or use a larger window.")]
    Overflow { window: Option<u64> },
    /// The server answers other requests, but no simpler form of this history: compact and ask again.
    #[error(
        "{cause}\nIt rejects this conversation in every form. Go back with `bailiwick rewind SESSION`, or start a new session."
    )]
    HistoryRejected { cause: String },
    /// The model's name or the base URL is malformed.
    #[error("{0}")]
    Usage(String),
    #[error("{cause}\n{next}")]
    Failed { cause: String, next: String },
}

impl From<bailiwick_net::Error> for Error {
    fn from(error: bailiwick_net::Error) -> Self {
        Self::failed(error.cause, error.next)
    }
}

impl From<bailiwick_signin::Error> for Error {
    fn from(error: bailiwick_signin::Error) -> Self {
        Self::failed(error.cause, error.next)
    }
}

impl Error {
    pub(crate) fn failed(cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self::Failed { cause: cause.into(), next: next.into() }
    }
}
