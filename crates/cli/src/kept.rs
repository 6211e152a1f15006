//! `bailiwick kept`: backups of ignored files, and new files that the guard set aside.

use bailiwick_engine::commands::{KEPT_FILES, RESTORE_KEPT};
use serde_json::json;

use crate::front::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// List only those whose path holds this text
    path: Option<String>,
    /// Put the one with this number back
    #[arg(long, value_name = "N", conflicts_with = "path")]
    restore: Option<i64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    match args.restore {
        Some(id) => front::as_person(&RESTORE_KEPT, json!({"id": id}), args.json),
        None => front::as_person(&KEPT_FILES, json!({"path": args.path}), args.json),
    }
}
