//! Finding, installing, updating and removing extensions. Only the person can, and new content always asks first.

use std::cell::RefCell;

use super::marketplaces::{self, none_yet};
use crate::commands::prelude::*;
use crate::features::extensions::audit::{self, Entry};
use crate::features::extensions::package::{self, Package};
use crate::features::extensions::{self, Receipt, folder_name, marketplace};
use crate::session::approvals::{Question, Risk};
use crate::workspace::Workspace;

pub const EXTENSIONS: Command =
    Command::new::<Show>("extensions", "List installed extensions and marketplaces", Kind::Extend).quiet();
pub const EXTENSION_SEARCH: Command =
    Command::new::<Search>("extension_search", "Search the marketplaces", Kind::Extend).quiet();
pub const EXTENSION_INSTALL: Command =
    Command::new::<Bring<false>>("extension_install", "Install an extension", Kind::Extend)
        .risky()
        .quiet()
        .unrepeatable();
pub const EXTENSION_UPDATE: Command =
    Command::new::<Bring<true>>("extension_update", "Update an extension", Kind::Extend).risky().quiet();
pub const EXTENSION_REMOVE: Command =
    Command::new::<Remove>("extension_remove", "Remove an extension", Kind::Extend).risky().quiet().unrepeatable();

const SHOWN_OFFERS: usize = 50;

#[derive(Deserialize, JsonSchema)]
struct Show {
    /// Show this one in full
    #[schemars(extend("format" = "extension"))]
    extension: Option<String>,
    /// Show who installed, updated and removed what
    log: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// Words of its name, description or keywords
    query: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Bring<const IS_UPDATE: bool> {
    /// NAME, or NAME@MARKETPLACE
    #[serde(alias = "name")]
    extension: String,
    /// Only show what it holds
    dry_run: Option<bool>,
    #[serde(skip)]
    prepared: RefCell<Option<(Package, String)>>,
}

#[derive(Deserialize, JsonSchema)]
struct Remove {
    #[serde(alias = "name")]
    #[schemars(extend("format" = "extension"))]
    extension: String,
}

impl Action for Show {
    fn run(&self, call: &Call) -> Outcome {
        let workspace = call.workspace;
        if self.log == Some(true) {
            let entries = audit::history(workspace)?;
            let line = |one: &Entry| format!("{}  {}  {} {}  {}\n", one.at, one.user, one.action, one.name, one.detail);
            let page = entries.iter().map(line).collect::<String>();
            return Ok(Output::new(page).or("Nothing has been added or installed.").with_data(json!(entries)));
        }
        if let Some(name) = &self.extension {
            let receipt = installed(workspace, name)?;
            let next =
                format!("/{0} {2} and /{1} {2} change it.", EXTENSION_UPDATE.id, EXTENSION_REMOVE.id, receipt.name);
            return Ok(Output::new(format!("{}\n{next}", package::describe_installed(workspace, &receipt)?))
                .with_data(json!(receipt)));
        }
        let (receipts, markets) = (extensions::installed(workspace), marketplace::all(workspace)?);
        let mut page = String::from(if receipts.is_empty() { "Nothing is installed.\n" } else { "Installed:\n" });
        for one in &receipts {
            page += &format!("  {}  {:.19}  {}\n", one.id(), one.pin(), text::clip(&one.description, 100));
        }
        page += &if markets.is_empty() { none_yet(call) } else { "Marketplaces:\n".to_owned() };
        page.extend(markets.iter().map(|market| format!("  {}\n", market.summary())));
        let markets: Vec<_> = markets.iter().map(marketplaces::as_data).collect();
        Ok(Output::new(page).with_data(json!({"installed": receipts, "marketplaces": markets})))
    }
}

impl Action for Search {
    fn run(&self, call: &Call) -> Outcome {
        let (markets, query) =
            (marketplace::all(call.workspace)?, self.query.as_deref().unwrap_or_default().to_lowercase());
        let words: Vec<_> = query.split_whitespace().take(20).collect();
        let installed: Vec<_> = extensions::installed(call.workspace).iter().map(Receipt::id).collect();
        let offers = markets.iter().flat_map(|market| market.offers.iter().map(move |offer| (market, offer)));
        let fitting = offers.filter(|(_, offer)| offer.fits(&words));
        let mut found: Vec<_> =
            fitting.map(|(market, offer)| (format!("{}@{}", offer.name, market.name), offer)).collect();
        found.sort_by_key(|(_, offer)| !words.iter().any(|word| offer.name.contains(word)));
        let lines = found.iter().take(SHOWN_OFFERS).map(|(id, offer)| {
            let mark = if installed.contains(id) { " (installed)" } else { "" };
            format!("{id}{mark}: {}\n", text::clip(&offer.about(), 240))
        });
        let ending = match found.len() {
            _ if markets.is_empty() => none_yet(call),
            0 => "Nothing fits. Try fewer words.".to_owned(),
            count if count > SHOWN_OFFERS => format!("{} more fit. Add a word.", count - SHOWN_OFFERS),
            _ => call.advise(format!("`/{} NAME` shows what one holds, and asks.", EXTENSION_INSTALL.id)),
        };
        let data = found.iter().map(|(id, offer)| {
            json!({"id": id, "description": offer.description, "type": offer.object_type, "installed": installed.contains(id)})
        });
        Ok(Output::new(lines.collect::<String>() + &ending).with_data(data.collect()))
    }
}

impl<const IS_UPDATE: bool> Bring<IS_UPDATE> {
    fn prepare(&self, call: &Call) -> Result<Package, Refusal> {
        let workspace = call.workspace;
        let mut wanted = self.extension.clone();
        if IS_UPDATE {
            let receipt = installed(workspace, &wanted)?;
            marketplace::find(workspace, &receipt.marketplace)?.refresh(call.session)?;
            wanted = receipt.id();
        }
        let (market, offer) = marketplace::offered(workspace, &wanted)?;
        if let Some(receipt) = extensions::receipt(workspace, &offer.name).filter(|_| !IS_UPDATE) {
            let next = format!("Use `/{}` or `/{}`.", EXTENSION_UPDATE.id, EXTENSION_REMOVE.id);
            return Err(Refusal::error(format!("{} is installed already.", receipt.id()), next));
        }
        Package::prepare(call.session, &market, &offer)
    }
}

impl<const IS_UPDATE: bool> Action for Bring<IS_UPDATE> {
    fn question(&self, call: &Call) -> Result<Option<Question>, Refusal> {
        let package = self.prepare(call)?;
        let (detail, Receipt { name, digest, .. }) = (package.describe(call.workspace)?, &package.receipt);
        let title = format!("{} {name}", if IS_UPDATE { "Update" } else { "Install" });
        // Even an "always" covers these very files alone.
        let question =
            Question::new(Risk::Risky, format!("the extension {name} with content {digest}"), title, &detail);
        let asks = self.dry_run != Some(true) && !package.is_installed(call.workspace);
        self.prepared.replace(Some((package, detail)));
        Ok(asks.then_some(question))
    }

    fn needs_approval(&self, _: &Call) -> Result<bool, Refusal> {
        Ok(false)
    }

    fn run(&self, call: &Call) -> Outcome {
        let unasked = || Refusal::error("Nothing was shown for approval.", "Please report this as a bug.");
        let (package, detail) = self.prepared.take().ok_or_else(unasked)?;
        if package.is_installed(call.workspace) {
            return Ok(
                Output::new(format!("{} is up to date.", package.receipt.id())).with_data(json!({"changes": false}))
            );
        }
        if self.dry_run == Some(true) {
            return Ok(Output::new(detail).with_data(json!({"changes": true})));
        }
        let (action, done) = if IS_UPDATE { ("update", "Updated") } else { ("install", "Installed") };
        let receipt = package.install(call.workspace, action)?;
        let text = format!("{done} {} at {}. New conversations know of it.", receipt.id(), receipt.pin());
        Ok(Output::new(text).with_data(json!({"changes": true, "extension": receipt, "contents": detail})))
    }
}

impl Action for Remove {
    fn needs_approval(&self, call: &Call) -> Result<bool, Refusal> {
        Ok(call.session.is_on_screen())
    }

    fn preview(&self, call: &Call) -> Result<Option<String>, Refusal> {
        Ok(Some(format!("Deletes {}.", call.workspace.dirs.extensions().join(self.folder(call)?).display())))
    }

    fn run(&self, call: &Call) -> Outcome {
        let name = self.folder(call)?;
        package::uninstall(call.workspace, &name)?;
        Ok(Output::new(format!("Removed {name}.")))
    }
}

impl Remove {
    fn folder(&self, call: &Call) -> Result<String, Refusal> {
        if self.extension.contains('@') {
            return Ok(installed(call.workspace, &self.extension)?.name);
        }
        let name = folder_name(&self.extension)?;
        if call.workspace.dirs.extensions().join(&name).exists() { Ok(name) } else { Err(not_installed(&name)) }
    }
}

fn installed(workspace: &Workspace, wanted: &str) -> Result<Receipt, Refusal> {
    let names: Vec<_> = wanted.splitn(2, '@').map(folder_name).collect::<Result<_, _>>()?;
    let is_meant = |receipt: &Receipt| names.get(1).is_none_or(|market| *market == receipt.marketplace);
    extensions::receipt(workspace, &names[0]).filter(is_meant).ok_or_else(|| not_installed(&names.join("@")))
}

fn not_installed(name: &str) -> Refusal {
    Refusal::error(format!("{name} is not installed."), format!("`/{}` lists what is.", EXTENSIONS.id))
}
