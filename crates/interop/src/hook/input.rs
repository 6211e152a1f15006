//! The JSON that the four agents give a hook.

use std::path::{Path, PathBuf};

use bailiwick_engine::external::edit::{Edit, FileEdit};
use bailiwick_engine::external::patch;
use bailiwick_engine::features::connect::agents::{self, ExternalAgent, Moment, Tool};
use bailiwick_text as text;
use serde_json::Value;

use super::Denial;

pub(super) struct Input {
    /// The agent that sent it, which is not always the one that the hook was installed for.
    pub agent: ExternalAgent,
    /// `None` for an event that is of no concern here.
    pub moment: Option<Moment>,
    json: Value,
}

impl Input {
    pub fn parse(named: ExternalAgent, json: &[u8]) -> Result<Self, Denial> {
        let json = serde_json::from_slice(bailiwick_text::encoding::bytes_without_bom(json));
        let mut json: Value = json.map_err(|cause| unreadable(&format!("is not JSON ({cause})")))?;
        let event = json["hook_event_name"].as_str().ok_or_else(|| unreadable("has no hook_event_name"))?;
        let agent = if json["cursor_version"].is_string() { ExternalAgent::Cursor } else { named };
        let usual = ExternalAgent::ALL.into_iter().flat_map(ExternalAgent::events);
        let mut events = usual.chain([(agents::BEFORE_SHELL, Moment::BeforeShell)]);
        // Codex also shows hooks a call that it only reviews. Judging that would reserve files, and ask the person.
        let is_real = !(agent == ExternalAgent::Codex && json["review_only"] == true);
        let moment = events.find(|(name, _)| *name == event && is_real).map(|(_, moment)| moment);
        if moment == Some(Moment::BeforeTool) && !json["tool_name"].is_string() {
            return Err(unreadable("has no tool_name"));
        }
        // Cursor may give the arguments as a string of JSON.
        if let Some(Ok(arguments)) = json["tool_input"].as_str().map(serde_json::from_str) {
            json["tool_input"] = arguments;
        }
        Ok(Self { agent, moment, json })
    }

    pub fn event(&self) -> &Value {
        &self.json["hook_event_name"]
    }

    pub fn session(&self) -> Result<String, Denial> {
        let id = first_text(&self.json, &["conversation_id", "session_id"]).filter(|id| !id.is_empty());
        Ok(format!("{}-{}", self.agent.id(), id.ok_or_else(|| unreadable("has no session_id"))?))
    }

    /// Where the agent works. For `cd DIR && apply_patch`, Codex gives DIR as `cwd`, which may lie in another checkout.
    pub fn workspace_folder(&self) -> Result<PathBuf, Denial> {
        match self.json["workspace_cwd"].as_str().map(Path::new).filter(|folder| folder.is_absolute()) {
            Some(folder) => Ok(folder.to_owned()),
            None => self.own_root().map_or_else(|| self.folder(), Ok),
        }
    }

    /// Cursor lists every repository that it has open, and starts a hook in the one whose settings name it.
    fn own_root(&self) -> Option<PathBuf> {
        let (roots, here) = (self.json["workspace_roots"].as_array()?, std::env::current_dir().ok()?);
        let mut roots = roots.iter().filter_map(Value::as_str).map(PathBuf::from);
        roots.find(|root| root.is_absolute() && root.canonicalize().is_ok_and(|real| real == here))
    }

    /// Where a relative path starts.
    fn folder(&self) -> Result<PathBuf, Denial> {
        let named = self.json["workspace_roots"][0].as_str().or(self.json["cwd"].as_str());
        let named = named.filter(|folder| !folder.is_empty()).unwrap_or(".");
        std::path::absolute(named).map_err(|_| unreadable("names no folder"))
    }

    /// As Agent Trace wants it, with its maker first. Claude Code may append the size of the window, as in `[1m]`.
    pub fn model(&self) -> Option<String> {
        const MAKERS: [(&str, &str); 3] = [("claude-", "anthropic/"), ("gpt-", "openai/"), ("gemini-", "google/")];
        let name = self.json["model"].as_str().filter(|name| !["", "unknown"].contains(name))?.trim_end_matches("[1m]");
        let maker = MAKERS.iter().find(|(family, _)| name.starts_with(family)).map_or("", |(_, maker)| *maker);
        Some(text::one_line(&format!("{maker}{name}"), 200))
    }

    pub fn tool_name(&self) -> &str {
        self.json["tool_name"].as_str().unwrap_or_default()
    }

    pub fn tool(&self) -> Option<Tool> {
        self.agent.tools().iter().find(|(name, _)| *name == self.tool_name()).map(|(_, tool)| *tool)
    }

    pub fn arguments(&self) -> &Value {
        &self.json["tool_input"]
    }

    pub fn is_remote(&self) -> bool {
        self.json["tool_target_is_remote"] == true
    }

    /// Only Gemini CLI calls the hook after a tool that failed.
    pub fn has_failed(&self) -> bool {
        !self.json["tool_response"]["error"].is_null()
    }

    /// Cursor tells a hook only the path, however little of the file it reads.
    pub fn is_partial_read(&self) -> bool {
        let limits = ["offset", "limit", "start_line", "end_line", "pages"];
        self.agent == ExternalAgent::Cursor || limits.iter().any(|key| !self.arguments()[key].is_null())
    }

    /// `None` for a monitor that watches something other than a command.
    pub fn command(&self) -> Result<Option<&str>, Denial> {
        match &self.arguments()["command"] {
            Value::String(line) => Ok(Some(line)),
            Value::Null if self.tool_name() == "Monitor" => Ok(None),
            _ => Err(unreadable("has no command")),
        }
    }

    pub fn path(&self) -> Result<String, Denial> {
        let path = first_text(self.arguments(), &["file_path", "notebook_path", "path"]);
        self.absolute(path.ok_or_else(|| unreadable("has no file_path"))?)
    }

    pub fn asks_nothing(&self) -> bool {
        self.json["permission_mode"] == "bypassPermissions"
    }

    /// A search's pattern, and the names that it is limited to. A read of many files is a search that finds every line.
    pub fn search(&self) -> (&str, Vec<&str>) {
        let text = |keys| first_text(self.arguments(), keys).filter(|text| !text.is_empty());
        let listed = ["include", "paths"].into_iter().filter_map(|key| self.arguments()[key].as_array()).flatten();
        let globs = listed.filter_map(Value::as_str).chain(text(&["glob", "include_pattern"]));
        (text(&["pattern"]).unwrap_or_default(), globs.collect())
    }

    pub fn searched_path(&self) -> Result<String, Denial> {
        self.absolute(first_text(self.arguments(), &["path", "dir_path", "file_path"]).unwrap_or("."))
    }

    pub fn edits(&self, tool: Tool) -> Result<Vec<FileEdit>, Denial> {
        if tool == Tool::Patch {
            let mut edits = patch::parse(self.command()?.unwrap_or_default())?;
            for file in &mut edits {
                file.path = self.absolute(&file.path)?;
                if let Edit::Arrive { from, .. } = &mut file.edit {
                    *from = self.absolute(from)?;
                }
            }
            return Ok(edits);
        }
        let arguments = self.arguments();
        let text = |keys| first_text(arguments, keys).map(str::to_owned);
        let all = arguments["replace_all"] == true || arguments["allow_multiple"] == true;
        let edit = match (text(&["content", "contents"]), text(&["old_string"]), text(&["new_string"])) {
            _ if tool == Tool::Delete => Edit::Delete,
            // An empty quote is how these tools create a file.
            (_, Some(old), Some(new)) if old.is_empty() => Edit::Write(new),
            (_, Some(old), Some(new)) => Edit::Replace { old, new, all },
            (Some(content), ..) => Edit::Write(content),
            _ => Edit::Unknown(arguments.to_string()),
        };
        Ok(vec![FileEdit { path: self.path()?, edit }])
    }

    /// Agents may trim a path, and drop `..` before they follow links. Where the kernel would read it otherwise, it
    /// cannot be told which file is meant.
    fn absolute(&self, written: &str) -> Result<String, Denial> {
        let in_home = written.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let path = self.folder()?.join(in_home.unwrap_or_else(|| written.into()));
        let mut climbs = path.ancestors().filter(|start| start.ends_with(".."));
        let leaves_a_link = climbs.any(|up| up.ancestors().find(|at| !at.ends_with("..")).is_some_and(is_linked));
        if leaves_a_link || written.trim() != written || self.is_reinterpreted(written, &path) {
            let shown = text::one_line(written, 200);
            let next = "Give the real, absolute path, with no `..`, or use a shell command.";
            return Err(Denial(format!("\"{shown}\" could mean two files. {next}")));
        }
        path.into_os_string().into_string().map_err(|_| unreadable("names a folder that is not UTF-8"))
    }

    /// Whether the agent's own tool may take `written` for another file than `path`.
    fn is_reinterpreted(&self, written: &str, path: &Path) -> bool {
        let is_escape =
            |rest: &str| rest.get(..2).is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()));
        match self.agent {
            ExternalAgent::Claude => false,
            ExternalAgent::Cursor => written.starts_with("file://") || written == "~" || written.starts_with("~\\"),
            // To Codex and Gemini CLI, `~` is a folder's name.
            _ if written.starts_with("~/") => true,
            // It decodes `%41`. Where nothing is found, it drops a leading `@`, and `replace` searches other folders.
            ExternalAgent::Gemini => {
                let is_sought = written.starts_with('@') || self.tool_name() == "replace" && !written.starts_with('/');
                written.split('%').skip(1).any(is_escape) || is_sought && !path.exists()
            }
            ExternalAgent::Codex => false,
        }
    }
}

/// Whether going up from `folder` could lead somewhere other than its name suggests.
fn is_linked(folder: &Path) -> bool {
    folder.ancestors().any(Path::is_symlink)
}

fn first_text<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| object[key].as_str())
}

fn unreadable(how: &str) -> Denial {
    Denial(format!("The hook's input {how}, so the call was refused. The person can run `bailiwick connect` again."))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use serde_json::json;

    use super::*;
    use crate::hook::answer::Answer;

    fn call(host: ExternalAgent, folder: &Path, tool: &str, arguments: Value) -> Value {
        let (event, _) = host.events().into_iter().find(|(_, moment)| *moment == Moment::BeforeTool).unwrap();
        json!({"hook_event_name": event, "session_id": "s", "cwd": folder, "tool_name": tool, "tool_input": arguments})
    }

    #[test]
    fn a_path_that_the_agent_would_read_otherwise_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("@here"), "").unwrap();
        for (host, tool, written, is_plain) in [
            (ExternalAgent::Gemini, "write_file", "src/a%20b", false),
            (ExternalAgent::Gemini, "write_file", "src/100%.md", true),
            (ExternalAgent::Gemini, "read_file", "@absent", false),
            (ExternalAgent::Gemini, "replace", "@here", true),
            (ExternalAgent::Gemini, "replace", "absent", false),
            (ExternalAgent::Gemini, "replace", "/absent", true),
            (ExternalAgent::Gemini, "write_file", "~/a", false),
            (ExternalAgent::Codex, "apply_patch", "~/a", false),
            (ExternalAgent::Codex, "apply_patch", " a", false),
            (ExternalAgent::Codex, "apply_patch", "@a%20b", true),
            (ExternalAgent::Claude, "Write", "~/a%20b", true),
            (ExternalAgent::Cursor, "Write", "file:///elsewhere/a", false),
            (ExternalAgent::Cursor, "Grep", "~", false),
            (ExternalAgent::Cursor, "Write", "~/a%20b", true),
        ] {
            let arguments = json!({"file_path": written, "command": format!("*** Add File: {written}")});
            let input = Input::parse(host, call(host, folder.path(), tool, arguments).to_string().as_bytes()).unwrap();
            assert_eq!(input.edits(input.tool().unwrap()).is_ok(), is_plain, "{host:?} {tool} {written}");
        }
    }

    #[test]
    fn a_patch_after_a_cd_is_judged_by_the_agents_own_checkout() {
        let patch = json!({"command": "*** Add File: a"});
        let mut json = call(ExternalAgent::Codex, Path::new("/elsewhere"), "apply_patch", patch);
        json["workspace_cwd"] = "/checkout".into();
        let input = Input::parse(ExternalAgent::Codex, json.to_string().as_bytes()).unwrap();
        assert_eq!(input.workspace_folder().unwrap(), Path::new("/checkout"));
        assert_eq!(input.edits(Tool::Patch).unwrap()[0].path, "/elsewhere/a");
    }

    #[test]
    fn a_model_is_recorded_under_its_maker() {
        for (given, recorded) in [
            ("claude-opus-5-6[1m]", Some("anthropic/claude-opus-5-6")),
            ("gpt-6.2-sol", Some("openai/gpt-6.2-sol")),
            ("acme/own", Some("acme/own")),
            ("", None),
            ("unknown", None),
        ] {
            let json = json!({"hook_event_name": "SessionStart", "model": given}).to_string();
            assert_eq!(Input::parse(ExternalAgent::Claude, json.as_bytes()).unwrap().model().as_deref(), recorded);
        }
    }

    fn tools() -> Vec<(ExternalAgent, &'static str)> {
        ExternalAgent::ALL
            .into_iter()
            .flat_map(|host| host.tools().iter().map(move |(name, _)| (host, *name)))
            .collect()
    }

    proptest! {
        #![proptest_config(bailiwick_fuzz::seeded(2000))]

        #[test]
        fn fuzz_damaged_input_is_refused_or_names_whole_paths_and_can_be_answered(
            (host, tool) in select(tools()),
            damage in bailiwick_fuzz::damage(),
        ) {
            let arguments = json!({
                "command": "*** Update File: a\n*** Move to: ../b\n@@\n-x\n+y",
                "file_path": "src/../a", "old_string": "x", "new_string": "y",
            });
            let bytes = damage.apply(&[call(host, Path::new("/work tree"), tool, arguments)], Value::to_string);
            let read = || {
                let input = Input::parse(host, &bytes)?;
                let (Some(moment), Some(tool)) = (input.moment, input.tool()) else { return Ok(()) };
                input.session()?;
                if tool != Tool::Shell {
                    let edits = input.edits(tool)?;
                    assert!(!edits.is_empty() && edits.iter().all(|file| file.path.starts_with('/')), "{edits:?}");
                } else if input.command()?.is_some() {
                    let answer = Answer::Run { line: "guarded".into(), prompt: bailiwick_engine::external::command_rules::Prompt::AsUsual }.spelt_for(&input, moment);
                    assert!(answer.contains(r#""command":"guarded""#), "{answer}");
                }
                Ok(())
            };
            if let Err(Denial(reason)) = read() {
                // Codex runs a call that is refused for no reason, and Gemini CLI obeys a reason that is JSON.
                prop_assert!(!reason.trim().is_empty() && serde_json::from_str::<Value>(&reason).is_err(), "{reason}");
            }
        }
    }
}
