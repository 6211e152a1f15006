//! Which parts of the guard this system offers.

use std::sync::OnceLock;

use crate::{fence, watch};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mode {
    /// Whether each change is asked about before it happens, or why not.
    pub watch: Result<(), String>,
    /// What confines writes to the [`Fence`](crate::Fence), or why nothing does.
    pub fence: Result<String, String>,
    wants_scan: bool,
}

/// What keeps a command to its scope.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Watch,
    /// The kernel, by [`Rules`](crate::Rules) that are made before the command starts.
    Fence,
    /// Nothing does.
    Scan,
}

impl Mode {
    /// Probes once a process. `BAILIWICK_GUARD` can name a lesser method than the best.
    pub fn detect() -> &'static Self {
        static MODE: OnceLock<Mode> = OnceLock::new();
        MODE.get_or_init(|| {
            let wanted = std::env::var("BAILIWICK_GUARD").unwrap_or_default().trim().to_ascii_lowercase();
            let watch = match wanted.as_str() {
                "fence" | "scan" => Err(format!("BAILIWICK_GUARD={wanted} is set")),
                _ => watch::probe(),
            };
            Self { watch, fence: fence::probe(), wants_scan: wanted == "scan" }
        })
    }

    pub fn method(&self) -> Method {
        match self {
            Self { watch: Ok(()), .. } => Method::Watch,
            Self { fence: Ok(_), wants_scan: false, .. } => Method::Fence,
            Self { .. } => Method::Scan,
        }
    }
}
