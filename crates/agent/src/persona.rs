//! What a persona changes about an agent: its model, and a part of its prompt.

use bailiwick_engine::{Role, Session};
use bailiwick_model::Choice;
use bailiwick_text as text;

use crate::options::{may_share_address, provider_of, resolve};

/// Claude Code's short names.
const FAMILIES: [(&str, &str); 3] =
    [("haiku", "claude-haiku-5-5"), ("opus", "claude-opus-5-6"), ("sonnet", "claude-sonnet-5-6")];

const DELEGATE: &str = "You were handed this task, and any intent stays with whoever handed it over: do not select, \
                        propose or complete one. Your last message is all that they will read, so make it a full report.";

/// `usual`, which the agent would use without a persona, with the persona's model in it.
pub(crate) fn choose_model(session: &Session, role: &Role, usual: Choice, notices: &mut Vec<String>) -> Choice {
    let Some(wanted) = &role.model else { return usual };
    let discovered = || Some(resolve(&usual, session.workspace()).ok()?.id().to_owned());
    let in_use = usual.model.clone().or_else(discovered).unwrap_or_default();
    let Some(wanted) = full_name(wanted, provider_of(&in_use)) else { return usual };
    if may_share_address(&wanted, &in_use) {
        return Choice { model: Some(wanted), ..usual };
    }
    if role.is_users_own {
        // An address, a window and prices that were set for one provider say nothing of another.
        return Choice { model: Some(wanted), base_url: None, context_window: None, prices: None, ..usual };
    }
    let (agent, wanted) = (&role.agent, text::one_line(&wanted, 100));
    notices.push(format!("{agent} asks for {wanted}, but only an agent of your own can choose another provider."));
    usual
}

/// The prompt's section for `role`, with at most `bytes` of the persona's own words.
pub(crate) fn section(role: &Role, bytes: usize) -> String {
    let parts = [Some(text::clip_middle(&role.prompt, bytes)), role.reach(), role.is_delegate.then(|| DELEGATE.into())];
    format!("\n## Your role: {}\n{}\n", role.agent, parts.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

/// `None` for a name of Claude's where another provider is in use.
fn full_name(wanted: &str, provider: &str) -> Option<String> {
    let family = FAMILIES.iter().find(|(short, _)| wanted.eq_ignore_ascii_case(short));
    match family.map_or(wanted, |(_, name)| name) {
        name if name.contains('/') => Some(name.to_owned()),
        name if provider.is_empty() || (name.starts_with("claude-") && provider != "anthropic") => None,
        name => Some(format!("{provider}/{name}")),
    }
}

#[cfg(test)]
mod tests {
    use super::full_name;

    #[test]
    fn a_short_name_belongs_to_the_provider_in_use() {
        assert_eq!(full_name("Opus", "anthropic").unwrap(), "anthropic/claude-opus-5-6");
        assert_eq!(full_name("opus", "ollama"), None);
        assert_eq!(full_name("qwen3:4b", "ollama").unwrap(), "ollama/qwen3:4b");
        assert_eq!(full_name("openai/gpt-6-sol", "ollama").unwrap(), "openai/gpt-6-sol");
    }
}
