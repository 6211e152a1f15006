//! Adding, refreshing and removing marketplaces. None of these changes what is installed.

use serde_json::Value;

use crate::base::files;
use crate::commands::prelude::*;
use crate::features::extensions::audit::Audit;
use crate::features::extensions::marketplace::{self, Marketplace};
use crate::features::extensions::source::Source;

pub const MARKETPLACE_ADD: Command =
    Command::new::<Add>("marketplace_add", "Add a marketplace", Kind::Extend).risky().quiet().unrepeatable();
pub const MARKETPLACE_UPDATE: Command =
    Command::new::<Update>("marketplace_update", "Refresh the marketplaces", Kind::Extend).quiet();
pub const MARKETPLACE_REMOVE: Command =
    Command::new::<Remove>("marketplace_remove", "Remove a marketplace", Kind::Extend).quiet().unrepeatable();

const SHOWN_PROBLEMS: usize = 20;

#[derive(Deserialize, JsonSchema)]
struct Add {
    /// A folder, a git address or GitHub's OWNER/NAME, perhaps with #BRANCH
    source: String,
}

#[derive(Deserialize, JsonSchema)]
struct Update {
    /// By default all
    #[schemars(extend("format" = "marketplace"))]
    marketplace: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Remove {
    #[schemars(extend("format" = "marketplace"))]
    marketplace: String,
}

impl Action for Add {
    fn needs_approval(&self, call: &Call) -> Result<bool, Refusal> {
        Ok(call.session.is_on_screen())
    }

    fn preview(&self, call: &Call) -> Result<Option<String>, Refusal> {
        let source = Source::typed(&self.source, call.workspace.root())?;
        Ok(Some(format!("Reads the list of extensions at {source}. Nothing is installed.")))
    }

    fn run(&self, call: &Call) -> Outcome {
        let market = Marketplace::fetch(Source::typed(&self.source, call.workspace.root())?, call.session)?;
        let audit = Audit::begin(call.workspace)?;
        // Whoever holds the name supplies the updates of what was installed under it.
        if let Ok(known) = marketplace::find(call.workspace, &market.name)
            && known.source.address != market.source.address
        {
            let what = format!("The name {} is taken by {}.", known.name, known.source);
            return Err(Refusal::error(what, format!("`/{} {}` frees it.", MARKETPLACE_REMOVE.id, known.name)));
        }
        market.save(call.workspace)?;
        audit.record("add marketplace", &market.name, &market.summary())?;
        let text = format!("Added {}Find them in the palette, or with /extension_search.", report(&market));
        Ok(Output::new(text).with_data(as_data(&market)))
    }
}

impl Action for Update {
    fn run(&self, call: &Call) -> Outcome {
        let markets = match &self.marketplace {
            Some(name) => vec![marketplace::find(call.workspace, name)?],
            None => marketplace::all(call.workspace)?,
        };
        let (mut page, mut failures) = (String::new(), Vec::new());
        for market in markets {
            match market.refresh(call.session) {
                Ok(fresh) => page += &report(&fresh),
                Err(refusal) => failures.push(refusal),
            }
        }
        match failures.into_iter().reduce(|first, next| first.showing(&next.message)) {
            Some(failure) => Err(failure.showing(&page)),
            None => Ok(Output::new(page).or(none_yet(call))),
        }
    }
}

impl Action for Remove {
    fn run(&self, call: &Call) -> Outcome {
        let (audit, path) = (Audit::begin(call.workspace)?, marketplace::file_of(call.workspace, &self.marketplace)?);
        if !path.exists() {
            return Err(Refusal::error("There is no marketplace of that name.", "/extensions lists them."));
        }
        std::fs::remove_file(&path).map_err(|cause| files::io_refusal("remove", &path, &cause))?;
        audit.record("remove marketplace", &self.marketplace, "")?;
        Ok(Output::new(format!("Removed {}. What you installed from it stays.", self.marketplace)))
    }
}

pub(super) fn none_yet(call: &Call) -> String {
    call.advise(format!("No marketplaces. `/{} SOURCE` adds a folder or a git repository.", MARKETPLACE_ADD.id))
}

pub(super) fn as_data(market: &Marketplace) -> Value {
    let Marketplace { name, source, commit, offers, problems, .. } = market;
    json!({"name": name, "source": source.to_string(), "commit": commit, "extensions": offers.len(), "problems": problems})
}

fn report(market: &Marketplace) -> String {
    let problems = market.problems.iter().take(SHOWN_PROBLEMS).map(|problem| format!("  Not on offer: {problem}\n"));
    let more = market.problems.len().checked_sub(SHOWN_PROBLEMS + 1).map(|more| format!("  And {} more.\n", more + 1));
    format!("{}\n{}", market.summary(), problems.chain(more).collect::<String>())
}
