//! Trusting a repository's settings, MCP servers and hooks, exactly as they are now.

use std::cell::OnceCell;

use bailiwick_store::Hash;

use crate::commands::prelude::*;
use crate::features::hooks;
use crate::features::mcp::servers;
use crate::session::approvals::{Question, Risk};
use crate::workspace::trust::{Offer, Part};

pub const TRUST: Command =
    Command::new::<Trust>("trust", "Trust this workspace's settings, MCP servers and hooks", Kind::Extend)
        .risky()
        .quiet();

#[derive(Deserialize, JsonSchema)]
struct Trust {
    /// Take the trust back
    revoke: Option<bool>,
    #[serde(skip)]
    found: OnceCell<Found>,
}

/// Read once, so that what is trusted is what was shown, however long the answer takes.
struct Found {
    offers: Vec<Offer>,
    problems: Vec<String>,
}

impl Trust {
    fn found(&self, call: &Call) -> &Found {
        self.found.get_or_init(|| {
            let workspace = call.workspace;
            let settings = workspace.settings_file().map(|file| Offer {
                part: Part::Settings,
                title: workspace.shown(&file.path).display().to_string(),
                text: file.text,
                left_out: Vec::new(),
            });
            let mut found = Found { offers: Vec::new(), problems: Vec::new() };
            for offer in [settings, servers::offer(workspace), hooks::offer(workspace)] {
                match offer {
                    Ok(mut offer) => {
                        found.problems.append(&mut offer.left_out);
                        found.offers.extend(Some(offer).filter(|offer| !offer.text.trim().is_empty()));
                    }
                    Err(problem) => found.problems.push(problem.message),
                }
            }
            found
        })
    }
}

impl Found {
    fn shown(&self) -> String {
        let show = |offer: &Offer| {
            format!("{}:\n{}", offer.title, text::spelt_out(&offer.text.replace("\r\n", "\n")).trim_end())
        };
        self.offers.iter().map(show).collect::<Vec<_>>().join("\n\n")
    }
}

impl Action for Trust {
    fn needs_approval(&self, _: &Call) -> Result<bool, Refusal> {
        Ok(false)
    }

    fn question(&self, call: &Call) -> Result<Option<Question>, Refusal> {
        if !call.session.is_on_screen() || self.revoke == Some(true) || self.found(call).offers.is_empty() {
            return Ok(None);
        }
        let shown = self.found(call).shown();
        // An "always" must not reach what the files hold tomorrow.
        let topic = format!("trusting the settings {}", Hash::of(shown.as_bytes()));
        Ok(Some(Question::new(Risk::Risky, topic, TRUST.title, shown)))
    }

    fn run(&self, call: &Call) -> Outcome {
        if self.revoke == Some(true) {
            Part::ALL.into_iter().try_for_each(|part| part.set(call.workspace, None))?;
            return Ok(Output::new("This repository's settings, MCP servers and hooks are no longer trusted."));
        }
        let found = self.found(call);
        if !found.problems.is_empty() && found.offers.is_empty() {
            return Err(Refusal::error(found.problems.join("\n"), "Nothing was trusted."));
        }
        if found.offers.is_empty() {
            return Ok(Output::new(
                "There is nothing to trust: this repository has no settings, MCP servers or hooks.",
            ));
        }
        found.offers.iter().try_for_each(|offer| offer.part.set(call.workspace, Some(offer.hash())))?;
        let done =
            call.advise("Each of these is trusted until it changes. `bailiwick trust --revoke` takes that back.");
        let problems: String = found.problems.iter().map(|problem| format!("\n{problem}")).collect();
        Ok(Output::new(format!("{}\n\n{done}{problems}", found.shown())))
    }
}
