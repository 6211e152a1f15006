//! A hook's answer, as each agent wants it spelt.

use bailiwick_engine::external::command_rules::Prompt;
use bailiwick_engine::features::connect::agents::{ExternalAgent, Moment};
use bailiwick_text as text;
use serde_json::{Value, json};

use super::TEXT_BYTES;
use super::input::Input;

pub(super) enum Answer {
    /// No objection. The agent's own permission rules still apply.
    Pass,
    /// Text for the model; may be empty.
    Context(String),
    /// Run this line instead.
    Run { line: String, prompt: Prompt },
    /// Cursor is to ask the person.
    Ask,
}

impl Answer {
    pub fn spelt_for(self, input: &Input, moment: Moment) -> String {
        let asks = matches!(self, Self::Run { prompt: Prompt::Show, .. });
        let mut fields = match (self, input.agent) {
            (Self::Run { line, prompt }, agent) => rewritten(agent, input.arguments().clone(), line, prompt),
            (Self::Ask, _) => json!({"permission": "ask"}),
            (_, ExternalAgent::Cursor) if moment == Moment::Prompt => json!({"continue": true}),
            (Self::Context(context), agent) if !context.trim().is_empty() => {
                let key = if agent == ExternalAgent::Cursor { "additional_context" } else { "additionalContext" };
                json!({key: text::clip_middle(context.trim(), TEXT_BYTES)})
            }
            (_, ExternalAgent::Cursor) => json!({}),
            _ => return String::new(),
        };
        if input.agent != ExternalAgent::Cursor {
            fields["hookEventName"] = input.event().clone();
            fields = json!({"hookSpecificOutput": fields});
        }
        if asks && input.agent == ExternalAgent::Gemini {
            fields["decision"] = "ask".into();
        }
        format!("{fields}\n")
    }
}

fn rewritten(agent: ExternalAgent, mut arguments: Value, line: String, prompt: Prompt) -> Value {
    arguments["command"] = line.as_str().into();
    match agent {
        ExternalAgent::Claude => match prompt {
            Prompt::Show => json!({"permissionDecision": "ask", "updatedInput": arguments}),
            Prompt::Skip => json!({"permissionDecision": "allow", "updatedInput": arguments}),
            Prompt::AsUsual => json!({"updatedInput": arguments}),
        },
        // Codex takes neither without the other, and asks as it would have.
        ExternalAgent::Codex => json!({"permissionDecision": "allow", "updatedInput": {"command": line}}),
        ExternalAgent::Gemini => json!({"tool_input": arguments}),
        ExternalAgent::Cursor => json!({"permission": "allow", "updated_input": arguments}),
    }
}
