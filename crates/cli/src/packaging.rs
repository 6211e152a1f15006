//! What is installed beside the program. Completions and manual pages come from the same flags as `--help`.

use std::path::Path;

use anyhow::anyhow;
use clap::CommandFactory;

use crate::args::Cli;
use crate::front::Exit;
use crate::output;

pub fn completions(shell: clap_complete::Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "bailiwick", &mut script);
    output::print(&String::from_utf8_lossy(&script));
    Exit::DONE
}

pub fn manual(folder: &Path) -> anyhow::Result<Exit> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map_err(|cause| anyhow!("Cannot write to {}: {cause}. Name a folder of your own.", folder.display()))?;
    output::print(&format!("Wrote bailiwick.1, and a page for each subcommand, to {}.\n", folder.display()));
    Ok(Exit::DONE)
}

pub fn licences() -> Exit {
    output::print(&bailiwick_tui::licences());
    Exit::DONE
}
