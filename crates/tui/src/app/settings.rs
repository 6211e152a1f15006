//! Keeping a chat under the settings as they are now, whoever has changed them.

use std::sync::Arc;

use bailiwick_agent::Options;
use bailiwick_engine::Refusal;

use super::App;
use crate::keymap::Keymap;

impl App {
    /// Settings that have become unreadable leave the last good ones in force.
    pub(super) fn follow_settings(&mut self) {
        if self.workspace.is_in_place().is_ok() {
            self.reopen().unwrap_or_else(|refusal| self.notice(&refusal.to_string()));
        }
    }

    fn reopen(&mut self) -> Result<(), Refusal> {
        let Some(workspace) = self.workspace.with_new_settings()? else { return Ok(()) };
        self.runner.move_to(&workspace)?;
        let earlier = std::mem::replace(&mut self.workspace, Arc::clone(&workspace));
        let (keymap, mut notices) = Keymap::new(&workspace.config().keys);
        notices.retain(|_| workspace.config().keys != earlier.config().keys);
        notices.extend(workspace.notices().iter().filter(|notice| !earlier.notices().contains(notice)).cloned());
        (self.keymap, self.composer.workspace) = (keymap, Some(workspace));
        notices.iter().for_each(|notice| self.notice(notice));
        Ok(())
    }

    /// Applies the setting that was just saved here, or else says why it does not count.
    pub(super) fn saved(&mut self, key: &str) -> Option<String> {
        self.follow_settings();
        if let Some(flag) = self.flags.flag_over(key, &self.runner.session) {
            return Some(format!("It does not count here, since this conversation was started with {flag}."));
        }
        // A conversation keeps its model, unless it is switched.
        if ["model", "base_url"].contains(&key) {
            let usual = self.flags.with_usual_model(self.workspace.config())?;
            self.connect(Options { dir: self.options.dir.clone(), ..usual }, false);
        }
        None
    }
}
