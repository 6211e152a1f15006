//! Commenting on an intent's work, and reading what was said and answered.

use bailiwick_intent::Status;
use bailiwick_store::Hash;

use super::{inside, name};
use crate::base::result_view::ShownComment;
use crate::commands::prelude::*;
use crate::features::comments::lines::{self, Quote};
use crate::features::comments::{self, Comment, Origin};
use crate::features::forge::feedback;
use crate::workspace::{Workspace, intents};

pub const COMMENT: Command =
    Command::new::<Add>("comment", "Comment on an intent's work", Kind::Create).quiet().unrepeatable().on_an_intent();
pub const COMMENTS: Command = Command::new::<List>("comments", "List comments and their answers", Kind::Search).quiet();
pub const COMMENTS_FETCH: Command =
    Command::new::<Fetch>("comments_fetch", "Fetch the comments and failed checks of pull requests", Kind::Run).quiet();

/// With its quote, it must fit what a hook can tell another agent.
const MAX_BYTES: usize = 6000;
const LISTED_QUOTE_BYTES: usize = 800;

#[derive(Deserialize, JsonSchema)]
struct Add {
    #[schemars(extend("format" = "intent"))]
    intent: IntentId,
    /// What the intent's agent is to hear
    #[schemars(extend("format" = "prose"))]
    text: String,
    /// PATH:LINE or PATH:FIRST-LAST
    place: Option<String>,
    /// The side of a diff that numbers those lines, as `review` names it; by default the working file
    version: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct List {
    /// By default all
    #[schemars(extend("format" = "intent"))]
    intent: Option<IntentId>,
}

#[derive(Deserialize, JsonSchema)]
struct Fetch {
    /// By default all
    #[schemars(extend("format" = "intent"))]
    intent: Option<IntentId>,
}

impl Add {
    /// A slash command has the place as the first word of its text.
    fn place_and_words(&self, call: &Call) -> (Option<&str>, &str) {
        let is_place =
            |word: &str| lines::parse_place(word).is_some_and(|it| call.workspace.root().join(it.0).is_file());
        match self.text.trim().split_once(char::is_whitespace) {
            Some((first, rest)) if self.place.is_none() && is_place(first) => (Some(first), rest.trim()),
            _ => (self.place.as_deref(), self.text.trim()),
        }
    }

    fn quote(&self, call: &Call, place: &str) -> Result<(String, Quote), Refusal> {
        let wrong = |why: &str| {
            let what = format!("{} {why}, so no comment was made.", text::one_line(place, 300));
            Refusal::error(what, "Give PATH:LINE or PATH:FIRST-LAST, with the lines of a text file counted from 1.")
        };
        let (path, range) = lines::parse_place(place).ok_or_else(|| wrong("names no line"))?;
        let path = inside(call, path)?;
        let version =
            self.version.as_deref().map_or_else(|| lines::present_version(call.workspace, &path), Hash::from_hex);
        let quote = Quote::of(call.workspace, version.ok_or_else(|| wrong("is in no file"))?, &range);
        Ok((name(&path), quote.ok_or_else(|| wrong("is not among the file's lines"))?))
    }
}

impl Action for Add {
    fn run(&self, call: &Call) -> Outcome {
        let (intent, (place, words)) = (intents::find(call.workspace, &self.intent)?, self.place_and_words(call));
        if words.is_empty() || words.len() > MAX_BYTES {
            return Err(Refusal::error("No comment was made.", format!("Give 1 to {MAX_BYTES} bytes of text.")));
        }
        let (path, quote) = place.map(|place| self.quote(call, place)).transpose()?.unzip();
        let (id, quote) = (text::one_line(&intent.id, 80), quote.unwrap_or_default());
        let comment = Comment {
            intent: intent.id,
            origin: Origin::Person,
            path,
            quote,
            text: words.into(),
            ..Comment::default()
        };
        let is_reopened = comments::add(call.workspace, &comment, None)?;
        let next = match intent.status {
            _ if is_reopened => format!("{id} is open again. `bailiwick fleet {id}` has an agent answer."),
            status @ (Status::Blocked | Status::Cancelled) => {
                format!("{id} is {status}, so no agent sees it until `bailiwick intent edit {id} --status pending`.")
            }
            _ => format!(
                "Its agent sees it before its next step. If none is at work, `bailiwick fleet {id}` starts one."
            ),
        };
        let next = call.advise(next);
        let (place, quote) = comment.today(call.workspace);
        let place = if place.is_empty() { place } else { format!(", at {place}") };
        let quote = text::spelt_out(&text::clip_middle(&quote, LISTED_QUOTE_BYTES));
        Ok(Output::new(format!("Commented on {id}{place}.\n{quote}{next}")).with_data(json!({"reopened": is_reopened})))
    }
}

impl Action for List {
    fn run(&self, call: &Call) -> Outcome {
        let intent = self.intent.as_ref().map(|id| intents::find(call.workspace, id)).transpose()?;
        let all = comments::list(call.workspace, intent.as_ref().map(|intent| &intent.id))?;
        let all: Vec<_> = all.into_iter().map(|comment| shown(call.workspace, comment)).collect();
        let entry = |comment: &ShownComment| {
            let lines = |lead: &str, words: &str| -> String {
                text::spelt_out(words).lines().map(|line| format!("{lead}{line}\n")).collect()
            };
            let (quote, answer) = (text::clip_middle(&comment.quote, LISTED_QUOTE_BYTES), comment.answer.as_deref());
            let words =
                [lines("  ", &quote), lines("  > ", &comment.text), lines("  Answer: ", answer.unwrap_or_default())];
            format!("{}  {}\n{}", text::one_line(&comment.intent, 80), comment.heading(), words.concat())
        };
        let output = match &all[..] {
            [] => call.advise("There are no comments. `bailiwick comment ID PATH:LINE TEXT` makes one."),
            all => all.iter().map(entry).collect::<Vec<_>>().join("\n"),
        };
        Ok(Output::new(output).with_data(json!(all)))
    }
}

impl Action for Fetch {
    fn run(&self, call: &Call) -> Outcome {
        let intent = self.intent.as_ref().map(|id| intents::find(call.workspace, id)).transpose()?;
        let fetched = feedback::fetch(call.workspace, intent.as_ref().map(|intent| &intent.id))?;
        match call.relay(fetched.report.trim_end()).as_str() {
            report if fetched.has_failed => Err(Refusal::plain(Code::ToolError, report)),
            "" => Ok(Output::new("No open pull request has anything new.")),
            report => Ok(Output::new(report)),
        }
    }
}

/// It has no line in a diff yet.
pub(super) fn shown(workspace: &Workspace, comment: Comment) -> ShownComment {
    let (place, quote) = comment.today(workspace);
    let from = match comment.origin {
        _ if comment.is_outside() => format!("{} on the pull request", comment.author),
        Origin::Person => "you".to_owned(),
        _ => "sync".to_owned(),
    };
    let Comment { id, intent, path, text, answer, .. } = comment;
    ShownComment { id, intent, from, path, place, quote, text, answer, old_line: None, new_line: None }
}
