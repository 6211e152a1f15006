//! `bailiwick extension` and `bailiwick marketplace`.

use std::path::Path;

use bailiwick_engine::call::Command;
use bailiwick_engine::commands::{
    EXTENSION_INSTALL, EXTENSION_REMOVE, EXTENSION_SEARCH, EXTENSION_UPDATE, EXTENSIONS, MARKETPLACE_ADD,
    MARKETPLACE_REMOVE, MARKETPLACE_UPDATE,
};
use serde_json::json;

use crate::front::{self, Exit, Format, Listing};
use crate::{ask, output};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List what is installed and the marketplaces, or show one extension
    List(Listing),
    /// Search the marketplaces
    Search {
        words: Vec<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what an extension will run and reach, ask, and install it
    Install(Bring),
    /// The same for the newest version of an installed one
    Update(Bring),
    /// Delete an installed extension
    Remove { name: String },
    /// Show who installed, updated and removed what
    Log(Format),
}

#[derive(clap::Args)]
pub struct Bring {
    /// NAME, or NAME@MARKETPLACE
    name: String,
    /// Only show what it holds
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Subcommand)]
pub enum MarketplaceArgs {
    /// Add a folder, a git address or GitHub's OWNER/NAME, perhaps with #BRANCH
    Add { source: String },
    /// Fetch the lists of extensions again; by default all
    Update { name: Option<String> },
    /// Forget a marketplace, and keep what was installed from it
    Remove { name: String },
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    match args {
        Args::List(Listing { name, json }) => front::as_person(&EXTENSIONS, json!({"extension": name}), json),
        Args::Search { words, json } => front::as_person(&EXTENSION_SEARCH, json!({"query": words.join(" ")}), json),
        Args::Install(bring) => bring.run(&EXTENSION_INSTALL),
        Args::Update(bring) => bring.run(&EXTENSION_UPDATE),
        Args::Remove { name } => front::as_person(&EXTENSION_REMOVE, json!({"extension": name}), false),
        Args::Log(Format { json }) => front::as_person(&EXTENSIONS, json!({"log": true}), json),
    }
}

pub fn run_marketplace(args: MarketplaceArgs) -> anyhow::Result<Exit> {
    let (command, args) = match args {
        MarketplaceArgs::Add { source } => (&MARKETPLACE_ADD, json!({"source": from_here(source)})),
        MarketplaceArgs::Update { name } => (&MARKETPLACE_UPDATE, json!({"marketplace": name})),
        MarketplaceArgs::Remove { name } => (&MARKETPLACE_REMOVE, json!({"marketplace": name})),
    };
    front::as_person(command, args, false)
}

/// The engine reads a path from the root, and the person's shell may be below it.
fn from_here(source: String) -> String {
    let exists =
        [source.as_str(), source.split('#').next().unwrap_or_default()].iter().any(|path| Path::new(path).exists());
    let absolute = std::path::absolute(&source).ok().filter(|_| exists);
    absolute.and_then(|path| path.into_os_string().into_string().ok()).unwrap_or(source)
}

impl Bring {
    /// With nobody to ask, it shows what it would install.
    fn run(self, command: &Command) -> anyhow::Result<Exit> {
        let dry_run = self.dry_run || !(self.yes || ask::has_terminal());
        front::call(&front::person(self.yes)?, command, json!({"extension": self.name, "dry_run": dry_run}), |result| {
            let unseen = result.datum("contents").as_str().filter(|_| self.yes).unwrap_or_default();
            output::print_line(&format!("{unseen}{}", result.text()));
            let is_unconfirmed = dry_run && !self.dry_run && result.datum("changes") == true;
            Ok(if is_unconfirmed { crate::history::unconfirmed() } else { Exit::DONE })
        })
    }
}
