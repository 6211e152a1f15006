//! Posting an agent's answers to the pull request whose comments they answer, once each.

use bailiwick_ids::IntentId;
use bailiwick_text as text;

use super::gh::Gh;
use crate::base::outcome::Refusal;
use crate::features::comments;
use crate::workspace::Workspace;

/// Begins each post, so that it does not come back as a comment and reopen the intent.
pub(super) const MARK: &str = "<!-- bailiwick: an agent's answer -->";
/// Counts among a comment's readers once the answer is posted.
const READER: &str = "the pull request";
/// How GitHub links to each kind of comment that a person writes.
const ANCHORS: [(&str, &str); 3] =
    [("comment", "discussion_r"), ("review", "pullrequestreview-"), ("remark", "issuecomment-")];

/// An answer that has not been posted. An agent gives one for all the comments that it was shown.
pub(crate) struct Unposted {
    pub words: String,
    /// Each comment's id, and its anchor on the pull request's page.
    comments: Vec<(i64, String)>,
}

pub(crate) fn unposted(workspace: &Workspace, intent: &IntentId) -> Result<Vec<Unposted>, Refusal> {
    let mut all: Vec<Unposted> = Vec::new();
    for (id, outside_id, answer) in comments::answers_unseen_by(workspace, intent, READER)? {
        let (kind, number) = outside_id.split_once(' ').unwrap_or_default();
        let Some((_, anchor)) = ANCHORS.iter().find(|(known, _)| *known == kind) else { continue };
        let (words, comment) = (workspace.redactor().redact_for_record(&answer), (id, format!("{anchor}{number}")));
        match all.iter_mut().find(|earlier| earlier.words == words) {
            Some(earlier) => earlier.comments.push(comment),
            None => all.push(Unposted { words, comments: vec![comment] }),
        }
    }
    Ok(all)
}

/// To the conversation of the pull request at `url`. Gives a line on what it did.
pub(crate) fn post(workspace: &Workspace, intent: &IntentId, url: &str) -> Result<String, Refusal> {
    let (gh, all) = (Gh::new(workspace.root()), unposted(workspace, intent)?);
    for Unposted { words, comments } in &all {
        let links: Vec<_> = comments.iter().map(|(_, anchor)| format!("{url}#{anchor}")).collect();
        // In a fence, an agent's words notify nobody and load no image.
        let body = format!("{MARK}\nThe agent's answer to {}:\n\n{}\n", links.join(", "), text::fenced(words));
        gh.api(url, "issues/{number}/comments", &["--method=POST", "--field=body=@-"], &body).map_err(|failure| {
            Refusal::error(format!("The pull request of {intent} is up to date, but lacks an answer."), failure.cause)
        })?;
        comments.iter().try_for_each(|(id, _)| comments::note_shown(workspace, *id, READER))?;
    }
    Ok(format!("Posted {} to {url}.\n", text::counted(all.len(), "answer")))
}
