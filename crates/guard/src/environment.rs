//! The environment of a guarded command: no credentials, and no build daemons that would act for it from outside.

use std::env;

use bailiwick_known::ecosystems;

use crate::Spec;

const CREDENTIAL_ENDINGS: [&str; 8] =
    ["API_KEY", "APIKEY", "_TOKEN", "_SECRET", "SECRET_KEY", "ACCESS_KEY", "PRIVATE_KEY", "_BEDROCK"];

/// Whether a variable's name says that it holds a key or a token.
pub fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Installs fail without their tokens.
fn is_withheld(name: &str) -> bool {
    is_credential(name) && !ecosystems::each(|it| it.token_variables).any(|token| name.starts_with(token))
}

/// Whether a guarded `spec` would lack this variable of the person's.
pub fn is_removed(spec: &Spec, name: &str) -> bool {
    spec.env.iter().rfind(|(set, _)| set == name).map_or_else(|| is_withheld(name), |(_, value)| value.is_none())
}

/// The spec's own changes come last, so they can pass a variable through.
pub(crate) fn scrub(spec: &Spec) -> Spec {
    let mut scrubbed = Spec { env: Vec::new(), ..spec.clone() };
    for (name, value) in env::vars_os() {
        let Some(name) = name.to_str() else { continue };
        if is_withheld(name) {
            scrubbed.remove_env(name);
        } else if name.ends_with("RUSTC_WRAPPER") && value.to_string_lossy().contains("sccache") {
            scrubbed.set_env(name, "");
        }
    }
    for (name, value) in ecosystems::each(|it| it.no_daemon) {
        scrubbed.set_env(name, value);
    }
    let mut gradle = env::var_os("GRADLE_OPTS").unwrap_or_default();
    gradle.push(" -Dorg.gradle.daemon=false");
    scrubbed.set_env("GRADLE_OPTS", gradle);
    scrubbed.env.extend(spec.env.iter().cloned());
    scrubbed
}
