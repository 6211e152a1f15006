//! The subcommands of a review: how an intent stands, comments on it, dropping a hunk, and its pull request.

use bailiwick_engine::commands::{COMMENT, COMMENTS, COMMENTS_FETCH, DROP, PICK, PR, REVIEW};
use bailiwick_engine::{Review, parse_place};
use bailiwick_text as text;
use serde::Deserialize;
use serde_json::json;

use crate::front::{self, Exit, Usage};
use crate::history::screen::{self, Look};
use crate::history::{absolute, unconfirmed};
use crate::{ask, output};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Show what of an intent is committed and where, and whether its checks pass alone
    Review {
        /// The intent
        id: String,
        /// Show the changes of this one of its attempts
        #[arg(long, value_name = "N")]
        attempt: Option<u32>,
    },
    /// Put another of an intent's attempts in the place of the one that landed
    Pick {
        /// The intent
        id: String,
        /// The attempt, as `bailiwick review` numbers it
        #[arg(value_name = "N")]
        attempt: u32,
    },
    /// Tell an intent's agent what to change
    #[command(override_usage = "bailiwick comment <ID> [PATH:LINE] <TEXT>")]
    Comment {
        /// The intent
        id: String,
        /// The comment. Before it, PATH:LINE or PATH:FIRST-LAST names lines of the working file
        #[arg(required = true, allow_hyphen_values = true)]
        text: Vec<String>,
    },
    /// List comments, as open or answered
    Comments {
        /// Only this intent's
        id: Option<String>,
        /// First bring in what reviewers and CI have said on the pull requests
        #[arg(long)]
        fetch: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Take one hunk out of an intent's changes
    Drop {
        /// The intent
        id: String,
        /// A line of the working file, in or beside the hunk
        #[arg(value_name = "PATH:LINE")]
        place: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Push a branch for each intent, and open or update its pull request
    Pr {
        /// The intents
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Open new pull requests as drafts
        #[arg(long)]
        draft: bool,
        /// The branch to merge into; by default the one that the checkout follows
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
        /// Do not run the intents' checks
        #[arg(long)]
        no_check: bool,
        /// Post the agents' new answers to reviewers' comments
        #[arg(long)]
        answers: bool,
    },
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    match args {
        Args::Pick { id, attempt } => front::as_person(&PICK, json!({"intent": id, "attempt": attempt}), false),
        Args::Review { id, attempt } => {
            front::call(&front::person(false)?, &REVIEW, json!({"intent": id, "attempt": attempt}), |result| {
                let review = Review::deserialize(result.data.as_ref().unwrap_or_default())?;
                if attempt.is_some() {
                    let patch = review.files.iter().map(|it| format!("diff {}\n{}{}", it.path, it.header, it.body));
                    screen::show(&patch.collect::<String>(), Look::Diff);
                    return Ok(Exit::DONE);
                }
                let attempts =
                    review.attempts.iter().map(|it| format!("Attempt {:<6} {}", it.attempt.number, it.summary));
                let files = review
                    .files
                    .iter()
                    .filter(|_| review.attempt.is_none())
                    .map(|it| format!("{:14} {}  +{} -{}", "Changed", it.path, it.added, it.removed));
                let facts = review.facts.iter().map(|fact| format!("{:14} {}", fact.label, fact.with_url()));
                let comments = review.comments.iter().map(|comment| format!("{:14} {}", "Comment", comment.heading()));
                files
                    .chain(attempts)
                    .chain(facts)
                    .chain(comments)
                    .for_each(|line| output::print_line(&text::spelt_out(&line)));
                Ok(Exit::DONE)
            })
        }
        Args::Comment { id, text } => {
            let (place, words) = match &text[..] {
                [first] if parse_place(first).is_some() && !first.contains(' ') => {
                    return Err(Usage("The comment's text is missing. Put it after PATH:LINE.".into()).into());
                }
                [first, words @ ..] if parse_place(first).is_some() && !words.is_empty() => {
                    (Some(absolute(first.as_ref())?), words)
                }
                words => (None, words),
            };
            front::as_person(&COMMENT, json!({"intent": id, "place": place, "text": words.join(" ")}), false)
        }
        Args::Comments { id, fetch, json } => {
            let report = |result: &bailiwick_engine::CommandResult| {
                output::print_aside(&format!("{}\n", result.text()));
                Ok(Exit::DONE)
            };
            let fetched =
                fetch.then(|| front::call(&front::person(false)?, &COMMENTS_FETCH, json!({"intent": id}), report));
            let listed = front::as_person(&COMMENTS, json!({"intent": id}), json)?;
            Ok(fetched.transpose()?.filter(|exit| *exit != Exit::DONE).unwrap_or(listed))
        }
        Args::Drop { yes: false, .. } if !ask::has_terminal() => Ok(unconfirmed()),
        Args::Drop { id, place, yes } => {
            let args = json!({"intent": id, "place": absolute(place.as_ref())?});
            front::call(&front::person(yes)?, &DROP, args, |result| {
                output::print_line(result.text());
                Ok(Exit::DONE)
            })
        }
        Args::Pr { ids, draft, base, no_check, answers } => {
            let args = json!({
                "intent": ids[0], "others": ids[1..], "draft": draft, "base": base, "no_check": no_check,
                "answers": answers,
            });
            front::as_person(&PR, args, false)
        }
    }
}
