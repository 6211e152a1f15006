//! Showing the settings in force, and changing one of the user's own.

use bailiwick_known::providers;
use serde_json::Value;
use toml_edit::DocumentMut;

use crate::base::{files, schema};
use crate::commands::prelude::*;
use crate::workspace::config::{Config, ConfigFile};
use crate::workspace::named_settings::{self, Setting, Takes};
use crate::workspace::{Workspace, records};

pub const SETTINGS: Command = Command::new::<Show>("settings", "Show the settings", Kind::Search).quiet();
pub const SETTING_SET: Command =
    Command::new::<Set>("setting_set", "Change a setting", Kind::Extend).risky().quiet().showing(present);

#[derive(Deserialize, JsonSchema)]
struct Show {}

#[derive(Deserialize, JsonSchema)]
struct Set {
    /// As in config.toml, such as approvals or max_cost
    #[schemars(extend("format" = "setting"))]
    key: String,
    /// A word, a number or a TOML list. Without it, the setting returns to its default
    #[schemars(extend("format" = "setting value"))]
    value: Option<String>,
}

impl Action for Show {
    fn run(&self, call: &Call) -> Outcome {
        let (workspace, config) = (call.workspace, call.workspace.config());
        let word = |setting: &dyn std::fmt::Debug| format!("{setting:?}").to_lowercase();
        let values = json!({
            "model": config.model,
            "base_url": config.base_url,
            "effort": config.effort,
            "max_cost": config.max_cost,
            "max_turns": config.max_turns,
            "approvals": word(&config.approvals),
            "handshake": word(&config.handshake),
            "records": records::setting(workspace)?,
        });
        let set = values.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let mut page: String = set.map(|(key, value)| format!("{key} = {value}\n")).collect();
        let files = [ConfigFile::read(&workspace.dirs.config_file())?, workspace.settings_file()?];
        page += &format!("\nYours are in {}.\n", files[0].path.display());
        page.extend(workspace.notices().iter().map(|notice| format!("{notice}\n")));
        let mut redactor = workspace.redactor();
        let [user, repository] =
            files.map(|file| json!({"path": file.path.to_string_lossy(), "text": redactor.redact(&file.text)}));
        let named = |Setting { key, title, about, .. }: &Setting| {
            let value = values.get(key).cloned().unwrap_or_else(|| json!(config.given.get(*key)));
            json!({"key": key, "title": title, "about": about, "value": value})
        };
        let named: Vec<_> = named_settings::ALL.iter().map(named).collect();
        let data = json!({"values": values, "named": named, "user": user, "repository": repository, "notices": workspace.notices()});
        Ok(Output::new(page).with_data(data))
    }
}

/// What the user's own file says.
fn present(workspace: &Workspace, args: &Value) -> Value {
    let file = ConfigFile::read(&workspace.dirs.config_file()).ok();
    let setting = named_settings::find(args["key"].as_str());
    json!({"value": file.zip(setting).and_then(|(mut file, setting)| file.table.remove(setting.key))})
}

impl Set {
    fn value(&self) -> Option<toml_edit::Value> {
        let typed = self.value.as_deref().map(str::trim).filter(|typed| !typed.is_empty())?;
        let parsed = typed.parse::<toml_edit::Value>().ok();
        Some(match named_settings::find(Some(&self.key)).map(|setting| setting.takes) {
            Some(Takes::List) => {
                parsed.filter(|it| it.is_array()).unwrap_or_else(|| toml_edit::Value::from_iter([typed]))
            }
            _ => parsed.unwrap_or_else(|| typed.into()),
        })
    }

    /// The user's file with the change made, unless that would not be valid.
    fn edited(&self, call: &Call) -> Result<String, Refusal> {
        let wrong = |cause: &str| {
            let what = format!("{} cannot be set: {}.", text::one_line(&self.key, 80), text::one_line(cause, 600));
            Refusal::error(what, "Nothing was changed.")
        };
        let file = ConfigFile::read(&call.workspace.dirs.config_file())?;
        let mut document: DocumentMut =
            file.text.parse().map_err(|cause: toml_edit::TomlError| wrong(cause.message()))?;
        if let Some((Takes::Number(least), value)) =
            named_settings::find(Some(&self.key)).map(|it| it.takes).zip(self.value())
        {
            let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
            if !number.is_some_and(|number| number.is_finite() && number >= least.into()) {
                return Err(wrong(&format!("it takes a number, {least} or more")));
            }
        }
        let given = self.value().and_then(|value| value.as_str().map(str::to_owned));
        let has_provider = |model: &str| {
            model.split_once('/').is_some_and(|(it, name)| providers::find(it).is_some() && !name.is_empty())
        };
        let is_address = |url: &str| reqwest::Url::parse(url).is_ok_and(|url| url.scheme().starts_with("http"));
        match (self.key.as_str(), given) {
            ("model", Some(model)) if !has_provider(&model) => {
                return Err(wrong(&format!("it takes PROVIDER/NAME, with one of {}", providers::listed())));
            }
            ("base_url", Some(url)) if !is_address(&url) => {
                return Err(wrong("it takes an address, such as http://localhost:8080/v1"));
            }
            _ => {}
        }
        match self.value() {
            Some(value) => document[&self.key] = toml_edit::value(value),
            None => drop(document.remove(&self.key).ok_or_else(|| wrong("your file has no such setting"))?),
        }
        let edited = document.to_string();
        toml::from_str::<Config>(&edited).map_err(|cause| wrong(&schema::without_type_names(cause.message())))?;
        Ok(edited)
    }

    fn describe(&self) -> String {
        self.value().map_or_else(|| format!("{} has its default", self.key), |value| format!("{} = {value}", self.key))
    }
}

impl Action for Set {
    fn preview(&self, call: &Call) -> Result<Option<String>, Refusal> {
        self.edited(call)?;
        Ok(Some(format!("In all your workspaces:\n{}", self.describe())))
    }

    fn run(&self, call: &Call) -> Outcome {
        files::update_private(&call.workspace.dirs.config_file(), |_| self.edited(call).map(String::into_bytes))?;
        let own = ConfigFile::read(&call.workspace.dirs.config_file())?.table.remove(&self.key);
        let reopened = Workspace::open_with(call.workspace.root(), call.workspace.dirs.clone(), Vec::new(), None)?;
        let in_force = reopened.config().given.get(&self.key).cloned();
        Ok(Output::new(
            match in_force.filter(|value| Some(value) != own.as_ref() && !value.is_array() && !value.is_table()) {
                Some(value) => format!(
                    "In this repository {} stays {value}, since {} says so. In your other workspaces, {}.",
                    self.key,
                    call.workspace.shown(&call.workspace.settings_file()?.path).display(),
                    self.describe()
                ),
                None => format!("Saved: {}. Work that is under way keeps the old value.", self.describe()),
            },
        ))
    }
}
