//! Which model an agent gets, and at which address.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bailiwick_engine::workspace::keys;
use bailiwick_engine::{Config, Profile, Session, Workspace, locked};
use bailiwick_model::{Choice, Model, Personal, Prices};

use crate::budget::{self, Spending};
use crate::conversation::Setup;
use crate::error::Result;
use crate::event::Spent;

/// What the person chose on the command line. The settings files supply the rest.
#[derive(Clone, Default)]
pub struct Options {
    /// The name of a persona.
    pub agent: Option<String>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub profile: Option<Profile>,
    pub max_turns: Option<u32>,
    pub max_cost: Option<f64>,
    /// The person's folder, down to which `AGENTS.md` files are read.
    pub dir: PathBuf,
    /// Shared with the other agents of a fleet.
    pub pool: Option<Arc<Pool>>,
    /// What the agent that spawned this one has spent, for which this one's costs count too.
    pub parent: Option<Arc<Spending>>,
}

/// What the agents of a fleet share: each model, with its connections and its back-off, and one bill.
pub struct Pool {
    models: Mutex<Vec<(Choice, Arc<Model>)>>,
    pub(crate) spending: Arc<Spending>,
}

impl Pool {
    /// `max_cost` is for all its agents together, and by default that of the settings.
    pub fn new(workspace: &Workspace, max_cost: Option<f64>) -> Arc<Self> {
        let spending = Spending::new(max_cost.or(workspace.config().max_cost), None);
        Arc::new(Self { models: Mutex::default(), spending })
    }

    pub fn spent(&self) -> Spent {
        self.spending.spent()
    }
}

impl Options {
    /// For a change to `model`, from the one `in_use` if that is known. The address is kept only if every model that it
    /// may have been meant for has the same provider.
    pub fn switched_to(&self, model: &str, in_use: Option<&str>) -> Self {
        let mut earlier = self.model.as_deref().into_iter().chain(in_use).peekable();
        let is_kept = earlier.peek().is_some() && earlier.all(|earlier| may_share_address(earlier, model));
        self.set_up_with(model, self.base_url.as_deref().filter(|_| is_kept))
    }

    /// For a model that the person has just set up, which inherits no address from the flags.
    pub fn set_up_with(&self, model: &str, base_url: Option<&str>) -> Self {
        Self { model: Some(model.to_owned()), base_url: base_url.map(str::to_owned), ..self.clone() }
    }

    /// With the model and the address that a new conversation would get, if the flags or the settings name a model.
    pub fn with_usual_model(&self, config: &Config) -> Option<Self> {
        let Choice { model, base_url, .. } = choose(self, None, config);
        Some(self.set_up_with(&model?, base_url.as_deref()))
    }

    /// The flag that counts in place of the setting `key`. A conversation keeps its last `--max-cost`.
    pub fn flag_over(&self, key: &str, session: &Session) -> Option<&'static str> {
        let kept_limit = || budget::stored_limit(session.workspace(), session.id()).ok().flatten();
        match key {
            "model" if self.model.is_some() => Some("--model"),
            // Another model's key must not travel to that address.
            "model" | "base_url" if self.base_url.is_some() => Some("--base-url"),
            "profile" if self.profile.is_some() => Some("--profile"),
            "max_turns" if self.max_turns.is_some() => Some("--max-turns"),
            "max_cost" if self.max_cost.or_else(kept_limit).is_some() => Some("--max-cost"),
            _ => None,
        }
    }

    /// Fails as an agent with these options would, before many do. Gives what each of them would warn of.
    pub(crate) fn find_model(&self, workspace: &Workspace) -> Result<Option<String>> {
        let model = self.resolve(&choose(self, None, workspace.config()), workspace);
        // A persona may bring a model of its own.
        if self.agent.is_some() && model.is_err() {
            return Ok(None);
        }
        Ok(budget::warning(self.max_cost.or(workspace.config().max_cost), &*model?))
    }

    pub(crate) fn resolve(&self, choice: &Choice, workspace: &Workspace) -> Result<Arc<Model>> {
        let Some(pool) = &self.pool else { return resolve(choice, workspace) };
        let mut models = locked(&pool.models);
        // A resumed conversation names the model that a new one has to look for.
        let is_it = |(known, model): &&(Choice, Arc<Model>)| {
            known == choice || Choice { model: Some(model.id().to_owned()), ..known.clone() } == *choice
        };
        if let Some((_, model)) = models.iter().find(is_it) {
            return Ok(Arc::clone(model));
        }
        resolve(choice, workspace).inspect(|model| models.push((choice.clone(), Arc::clone(model))))
    }
}

pub(crate) fn resolve(choice: &Choice, workspace: &Workspace) -> Result<Arc<Model>> {
    let personal = Personal {
        sign_ins: Some(keys::sign_ins(workspace.dirs())),
        checkout: Some(workspace.root().to_owned()),
        headers: workspace.config().headers.clone(),
    };
    Ok(Arc::new(Model::resolve(&Choice { personal, ..choice.clone() }, &|name| keys::variable(workspace, name))?))
}

/// One provider's key must not travel to an address that was meant for another.
pub(crate) fn may_share_address(model: &str, other: &str) -> bool {
    provider_of(model) == provider_of(other)
}

pub(crate) fn provider_of(model: &str) -> &str {
    model.split('/').next().unwrap_or_default()
}

/// Flags come first, then the resumed conversation, then the settings.
pub(crate) fn choose(options: &Options, stored: Option<&Setup>, config: &Config) -> Choice {
    let (usual_model, usual_url) = match stored {
        Some(stored) => (Some(&stored.model), &stored.base_url),
        None => (config.model.as_ref(), &config.base_url),
    };
    let is_other = options.model.as_ref().zip(usual_model).is_some_and(|(a, b)| !may_share_address(a, b));
    Choice {
        model: options.model.as_ref().or(usual_model).cloned(),
        base_url: options.base_url.clone().or_else(|| usual_url.clone().filter(|_| !is_other)),
        context_window: config.context_window.map(Into::into),
        idle_timeout: config.idle_timeout_s.map(|seconds| Duration::from_secs(seconds.into())),
        retries: config.retries,
        effort: config.effort.clone(),
        prices: config.prices.map(|prices| Prices {
            input: prices.input,
            output: prices.output,
            cache_read: prices.cache_read.unwrap_or(prices.input),
            cache_write: prices.cache_write.unwrap_or(prices.input),
        }),
        ..Choice::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_configured_address_is_not_used_for_another_provider() {
        let config = Config { model: Some("compat/a".into()), base_url: Some("mine".into()), ..Config::default() };
        let url_for = |model: &str| choose(&Options { model: Some(model.into()), ..Options::default() }, None, &config);
        assert_eq!(url_for("compat/b").base_url.as_deref(), Some("mine"));
        assert_eq!(url_for("anthropic/b").base_url, None);
    }

    #[test]
    fn a_flags_address_follows_a_switch_only_within_its_provider() {
        for (flag, in_use, is_kept) in [
            (Some("compat/a"), None, true),
            (None, Some("compat/a"), true),
            (None, None, false),
            (Some("openai/a"), Some("compat/a"), false),
            (Some("compat/a"), Some("openai/a"), false),
        ] {
            let options = Options { model: flag.map(Into::into), base_url: Some("mine".into()), ..Options::default() };
            assert_eq!(options.switched_to("compat/b", in_use).base_url.is_some(), is_kept, "{flag:?} {in_use:?}");
        }
    }
}
