//! Opening a review, and coming back to it or to the board after a command that was started there.

use bailiwick_agent::attended;
use bailiwick_engine::CommandResult;
use bailiwick_engine::commands::{BUS, COMMIT, REVIEW, UNDO};
use bailiwick_engine::palette::Invocation;
use serde_json::json;

use super::App;
use crate::overlay::Overlay;
use crate::overlay::review::Review;

impl App {
    pub(super) fn open_review(&mut self, result: &CommandResult) {
        match serde_json::from_value(result.data.clone().unwrap_or_default()) {
            Ok(bailiwick_engine::Review { why: Some(why), .. }) => {
                self.notice(&why);
                self.close_overlay();
            }
            Ok(shown) => self.overlay = Some(Overlay::Review(Box::new(Review::new(result.text().into(), shown)))),
            Err(cause) => self.fail(&cause.to_string()),
        }
    }

    /// An undo, another review, or a commit to the checked-out branch, ends a review.
    pub(super) fn set_aside(&mut self, Invocation { command, args, .. }: &Invocation) {
        let Some(view) = self.overlay.take_if(|it| matches!(it, Overlay::Review(_) | Overlay::Board(_))) else {
            return;
        };
        let ends_a_review =
            [UNDO.id, REVIEW.id].contains(&command.id) || command.id == COMMIT.id && args["branch"].is_null();
        self.aside = Some(view).filter(|view| !ends_a_review || matches!(view, Overlay::Board(_)));
        self.bare_palette();
    }

    pub(super) fn close_overlay(&mut self) {
        self.overlay = self.aside.take().and_then(|view| {
            let Overlay::Review(review) = view else { return Some(view) };
            let person = self.runner.session.companion(attended(|_| {})).ok()?;
            let (_, data) = BUS.look(&person, &REVIEW, json!({"intent": review.intent})).ok()?;
            let shown: bailiwick_engine::Review = serde_json::from_value(data).ok()?;
            shown.why.is_none().then(|| Overlay::Review(Box::new(review.refreshed(shown))))
        });
    }
}
