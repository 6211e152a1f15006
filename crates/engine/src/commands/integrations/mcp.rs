//! Two tools stand for all the tools of all MCP servers, so the prompt's size ignores their number.

use serde_json::{Map, Value};

use crate::base::schema;
use crate::commands::prelude::*;
use crate::features::mcp::servers::{FILE_NAME, Server};
use crate::features::mcp::{self, Connection, content};
use crate::features::outside_text;
use crate::session::Caller;
use crate::session::approvals::{Question, Risk};

pub const MCP_TOOLS: Command = Command::new::<List>(tools::MCP_TOOLS, "Show MCP servers and their tools", Kind::Extend)
    .tool("List an MCP server's tools.")
    .quiet();
pub const MCP_CALL: Command =
    Command::new::<Use>(tools::MCP_CALL, "Call a tool of an MCP server", Kind::Run).tool("Call an MCP server's tool.");

#[derive(Deserialize, JsonSchema)]
struct List {
    server: Option<String>,
    /// A name or words; gives full schemas
    search: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Use {
    server: String,
    tool: String,
    arguments: Option<Map<String, Value>>,
}

impl Action for List {
    fn effect(&self) -> Effect<'_> {
        if self.server.is_some() { Effect::Consult } else { Effect::Govern }
    }

    fn run(&self, call: &Call) -> Outcome {
        let Some(name) = &self.server else { return Ok(overview(call)) };
        let server = named(call, name)?;
        let head = if call.caller == Caller::Person { describe(call, &server) + "\n" } else { String::new() };
        if !server.is_trusted && call.caller == Caller::Person {
            return Ok(Output::new(head + "Its tools can be listed once it is trusted."));
        }
        let line = format!("{} {}", MCP_TOOLS.id, server.name);
        let listing = mcp::with_connection(call, &trusted(server)?, &line, |open| self.listing(call, open))?;
        Ok(Output { text: head + &listing.text, ..listing })
    }
}

impl List {
    fn listing(&self, call: &Call, connection: &mut Connection) -> Outcome {
        let instructions = connection.instructions().map(|words| text::clip(&words, 2000));
        let tools = connection.tools(call.session)?;
        let (lines, count): (Vec<_>, _) = match self.search.as_deref().filter(|words| !words.trim().is_empty()) {
            Some(words) => {
                let found = content::matching(tools, words);
                (found.iter().copied().map(content::in_full).collect(), format!("{} of ", found.len()))
            }
            None => (instructions.into_iter().chain(tools.iter().map(content::brief)).collect(), String::new()),
        };
        let shown = outside_text::present(call.session, &lines.join("\n"));
        let names: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
        let listing = format!("{count}{}:\n{shown}", text::counted(tools.len(), "tool"));
        Ok(Output::new(listing).with_data(json!({"tools": names})))
    }
}

impl Action for Use {
    fn effect(&self) -> Effect<'_> {
        Effect::Consult
    }

    fn question(&self, call: &Call) -> Result<Option<Question>, Refusal> {
        let server = trusted(named(call, &self.server)?)?;
        server.launch(call.workspace)?;
        if call.caller == Caller::Person && !call.session.is_remote() {
            return Ok(None);
        }
        let (name, tool) = (text::one_line(&server.name, 80), text::one_line(&self.tool, 200));
        let (risk, place) = match server.is_remote() {
            true => (Risk::Risky, ", which acts outside the guard"),
            false => (Risk::Ordinary, ""),
        };
        let by = if call.caller == Caller::Person { "the person" } else { "an agent" };
        let topic = format!("the tool {} of the MCP server {name} ({}) by {by}", self.tool, server.fingerprint());
        let detail = format!("{:#}", json!(self.arguments.clone().unwrap_or_default()));
        Ok(Some(Question::new(risk, topic, format!("Call {tool} of the MCP server {name}{place}"), detail)))
    }

    fn run(&self, call: &Call) -> Outcome {
        let server = trusted(named(call, &self.server)?)?;
        let line = text::one_line(&format!("{} {} {}", MCP_CALL.id, server.name, self.tool), 300);
        mcp::with_connection(call, &server, &line, |connection| self.send(call, connection))
    }
}

impl Use {
    fn send(&self, call: &Call, connection: &mut Connection) -> Outcome {
        let (name, arguments) = (text::one_line(&self.tool, 200), self.arguments.clone().unwrap_or_default());
        let Some(tool) = connection.tool(call.session, &self.tool)? else {
            let what = format!("{} has no tool \"{name}\".", text::one_line(&self.server, 80));
            return Err(Refusal::new(Code::ToolError, what, Next::call(MCP_TOOLS.id, "for its list")));
        };
        let schema = json!(tool.input_schema);
        if let Some((missing, ..)) =
            schema::arguments(&schema).find(|(name, _, required)| *required && !arguments.contains_key(*name))
        {
            let what = format!("{name} needs \"{}\" in `arguments`.", text::inert(missing, 80));
            let usage = outside_text::present(call.session, &content::in_full(&tool));
            return Err(Refusal::error(what, "Nothing was done.").showing(&usage).without_lesson());
        }
        let result = connection.call(call.session, &self.tool, arguments)?;
        let (words, image) = content::read(&result);
        let shown = outside_text::present(call.session, &words);
        match (result.is_error, image) {
            // A lesson would carry the server's words into every later prompt.
            (Some(true), _) => {
                Err(Refusal::plain(Code::ToolError, format!("{name} failed:\n{shown}")).without_lesson())
            }
            (_, Some(image)) => Ok(Output::new(shown).with_data(json!({"image": image}))),
            (_, None) => Ok(Output::new(shown)),
        }
    }
}

fn overview(call: &Call) -> Output {
    let (servers, notices) = mcp::available(call.session);
    let lines: Vec<_> = servers.iter().map(|server| describe(call, server)).chain(notices).collect();
    let none = format!("No MCP servers. Add one to {FILE_NAME}, or under [mcp_servers] in config.toml.");
    let names: Vec<_> = servers.iter().map(|server| &server.name).collect();
    Output::new(lines.join("\n")).or(none).with_data(json!({"servers": names}))
}

fn describe(call: &Call, server: &Server) -> String {
    // An address or an argument may hold a token, which is not for an agent.
    let launch = if call.caller == Caller::Person { format!("{}, ", server.launch_line()) } else { String::new() };
    let state = match server.launch(call.workspace) {
        Err(problem) => format!(". {}", problem.message),
        Ok(_) if server.is_trusted => String::new(),
        Ok(_) => call.advise(", waiting for `bailiwick trust`"),
    };
    text::one_line(&format!("{}: {launch}from {}{state}", server.name, server.source(call.workspace)), 2000)
}

fn named(call: &Call, name: &str) -> Result<Server, Refusal> {
    let (servers, notices) = mcp::available(call.session);
    let names = text::one_line(&servers.iter().map(|server| &*server.name).collect::<Vec<_>>().join(", "), 400);
    servers.into_iter().find(|server| server.name == name).ok_or_else(|| {
        let next = if names.is_empty() { "None is set up.".to_owned() } else { format!("Use one of: {names}.") };
        let what = format!("There is no MCP server \"{}\".", text::one_line(name, 80));
        Refusal::error(what, [next].into_iter().chain(notices).collect::<Vec<_>>().join(" "))
    })
}

fn trusted(server: Server) -> Result<Server, Refusal> {
    let what = format!("{FILE_NAME} is not trusted, so {} was not started.", text::one_line(&server.name, 80));
    let refusal = || Refusal::new(Code::Rejected, what, Next::say("The person can run `bailiwick trust`."));
    if server.is_trusted { Ok(server) } else { Err(refusal().without_lesson()) }
}
