//! Commands that move the person around a front end. The engine checks their arguments, and the front end acts.

use std::fs;

use crate::base::{files, git, paths};
use crate::call::{Directive, Surface};
use crate::commands::prelude::*;
use crate::session::approvals;

pub const PALETTE: Command = view("palette", "Open the Command Center", Directive::Palette).keys(&["ctrl+k", "ctrl+p"]);
pub const HELP: Command = view("help", "Show the shortcuts", Directive::Help).keys(&["?"]);
pub const DETAILS: Command =
    in_terminal("details", "Unfold reasoning and output", Directive::Details).keys(&["ctrl+o"]);
pub const HISTORY: Command =
    in_terminal("history", "Search what you typed before", Directive::History).keys(&["ctrl+r"]);
pub const EDITOR: Command = in_terminal("editor", "Edit the draft in $EDITOR", Directive::Editor).keys(&["ctrl+g"]);
pub const NEWLINE: Command = in_terminal("newline", "Start a new line in the draft", Directive::Newline).keys(&[
    "ctrl+j",
    "alt+enter",
    "shift+enter",
]);
pub const PASTE_IMAGE: Command =
    in_terminal("paste_image", "Attach the clipboard's image", Directive::PasteImage).keys(&["ctrl+v"]);
pub const INTERRUPT: Command = view("interrupt", "Interrupt the agent", Directive::Interrupt).keys(&["esc"]);
pub const SUSPEND: Command = in_terminal("suspend", "Suspend to the shell", Directive::Suspend).keys(&["ctrl+z"]);
pub const LICENSES: Command = in_terminal("licenses", "Show third-party licences", Directive::Licenses);
pub const QUIT: Command = in_terminal("quit", "Quit", Directive::Quit).keys(&["ctrl+d"]);

pub const ANSWER: Command = Command::new::<Answer>("answer", "Go to a waiting approval", Kind::Navigate)
    .directs(Directive::Answer)
    .unrepeatable();
pub const WORKSPACE_OPEN: Command =
    Command::new::<Open>("workspace_open", "Open another workspace", Kind::Navigate).directs(Directive::Workspace);
pub const WORKSPACE_NEW: Command = Command::new::<Create>("workspace_new", "Create a workspace", Kind::Create)
    .directs(Directive::Workspace)
    .unrepeatable();
pub const THEME: Command =
    Command::new::<Appearance>("theme", "Change the appearance", Kind::Extend).directs(Directive::Theme).unrepeatable();

const fn view(id: &'static str, title: &'static str, directive: Directive) -> Command {
    Command::new::<Nothing>(id, title, Kind::Navigate).directs(directive).instant()
}

const fn in_terminal(id: &'static str, title: &'static str, directive: Directive) -> Command {
    view(id, title, directive).only_in(Surface::Terminal)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    /// By default the oldest
    id: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
struct Open {
    /// A folder
    path: String,
}

#[derive(Deserialize, JsonSchema)]
struct Create {
    /// A new or empty folder, which becomes a git repository
    path: String,
}

#[derive(Deserialize, JsonSchema)]
struct Appearance {
    theme: Theme,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Theme {
    System,
    Light,
    Dark,
}

impl Action for Appearance {
    fn run(&self, _: &Call) -> Outcome {
        Ok(Output::new(<&str>::from(self.theme)))
    }
}

impl Action for Nothing {
    fn run(&self, _: &Call) -> Outcome {
        Ok(Output::new(""))
    }
}

impl Action for Answer {
    fn run(&self, call: &Call) -> Outcome {
        let waiting = approvals::waiting(call.workspace)?;
        match waiting.iter().find(|approval| self.id.is_none_or(|id| id == approval.id)) {
            Some(approval) => Ok(Output::new(approval.id.to_string())),
            None => Err(Refusal::error(
                "No such approval is waiting.",
                "`bailiwick approvals --all` shows the answered ones.",
            )),
        }
    }
}

impl Action for Open {
    fn run(&self, call: &Call) -> Outcome {
        let path = paths::expand(call.workspace.root(), &self.path);
        match path.to_str().filter(|_| path.is_dir()) {
            Some(path) => Ok(Output::new(path)),
            None => Err(Refusal::error(format!("{} is not a folder.", self.path), "Give the path of a checkout.")),
        }
    }
}

impl Action for Create {
    fn run(&self, call: &Call) -> Outcome {
        let path = paths::real(&paths::expand(call.workspace.root(), &self.path))?;
        if path.starts_with(call.workspace.root()) {
            let what = format!("{} lies inside this workspace.", path.display());
            return Err(Refusal::error(what, "Give a path outside it, such as ../NAME or ~/NAME."));
        }
        if fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_some()) {
            let next = format!("`/{}` opens it as it is.", WORKSPACE_OPEN.id);
            return Err(Refusal::error(format!("{} is not empty.", path.display()), next));
        }
        fs::create_dir_all(&path).map_err(|cause| files::io_refusal("make", &path, &cause))?;
        // Without git it is still a workspace, less `commit`.
        git::init(&path);
        Ok(Output::new(path.to_string_lossy()))
    }
}
