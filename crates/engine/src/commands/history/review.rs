//! An intent's changes file by file, with their comments and how far they have got, for a front end to show.

use std::path::Path;

use bailiwick_intent::Intent;
use bailiwick_ledger::{FileDiff, Selection, State};

use super::{DIFF, branches, check_known, diff, standing};
use crate::base::result_view::{self, FilePatch, ShownAttempt, ShownComment};
use crate::call::Directive;
use crate::commands::BUS;
use crate::commands::prelude::*;
use crate::features::comments::{self, Comment};
use crate::fleet::workers::attempts;
use crate::workspace::intents;

pub const REVIEW: Command =
    Command::new::<Review>("review", "Review an intent's changes, then commit or undo", Kind::Navigate)
        .directs(Directive::Review)
        .on_an_intent();

#[derive(Deserialize, JsonSchema)]
struct Review {
    #[schemars(extend("format" = "intent"))]
    intent: IntentId,
    /// Show the changes of the attempt with this number
    attempt: Option<u32>,
}

impl Action for Review {
    fn run(&self, call: &Call) -> Outcome {
        // An intent that has left the intent file still has its changes.
        let id = intents::find(call.workspace, &self.intent).map_or_else(|_| self.intent.clone(), |intent| intent.id);
        check_known(call, &id)?;
        let (workspace, selection) = (call.workspace, Selection { unconfirmed: true, ..Selection::intent(&id) });
        let _blobs = workspace.store.blobs().remember();
        let (unconfirmed, diffs) =
            (workspace.ledger().unconfirmed_files(&selection)?, workspace.ledger().diff(&selection)?);
        let all = attempts::list(workspace, &id)?;
        // Where none has landed, there is nothing else to show.
        let best = attempts::ranked(all.clone()).first().filter(|_| diffs.is_empty()).map(|best| best.number);
        let attempt =
            self.attempt.or(best).filter(|number| !all.iter().any(|it| it.number == *number && it.has_landed));
        let diffs = attempt.map_or(Ok(diffs), |number| attempts::diff(workspace, &id, number))?;
        let files = diffs.iter().map(|file| match attempt {
            Some(_) => patch(call, false, file).map(|patch| FilePatch { hunks: Vec::new(), ..patch }),
            None => patch(call, unconfirmed.contains(&file.path), file),
        });
        let why = (diffs.is_empty() && attempt.is_none()).then(|| BUS.look(call.session, &DIFF, json!({"intent": id})));
        let comments = comments::list(workspace, Some(&id))?.into_iter().map(|comment| placed(call, comment, &diffs));
        let unlisted = || Intent { id: id.clone(), ..Intent::default() };
        let review = result_view::Review {
            files: files.collect::<Result<_, _>>()?,
            why: why.transpose()?.map(|(why, _)| why),
            facts: standing::facts(workspace, &id)?,
            comments: comments.collect(),
            attempts: all.into_iter().map(|attempt| ShownAttempt { summary: attempt.summary(), attempt }).collect(),
            attempt,
            branch: branches::name_for(workspace, &intents::find(workspace, &id).unwrap_or_else(|_| unlisted()))?,
        };
        let (mut data, mut redactor) = (json!(review), workspace.redactor());
        redactor.redact_data(&mut data["facts"]);
        Ok(Output::new(&*id).with_data(data))
    }
}

/// At its last line, on whichever side still has that, or else at what took its place.
fn placed(call: &Call, comment: Comment, diffs: &[FileDiff]) -> ShownComment {
    let file = diffs.iter().find(|file| comment.path.as_deref().map(Path::new) == Some(&file.path));
    let find = |side: Option<State>| comment.quote.find_in(call.workspace, side.map(|side| side.hash)).pop();
    let (old_line, new_line) = match file.and_then(|file| find(file.old).zip(find(file.new))) {
        Some((Ok(old), Err(_))) => (Some(old), None),
        Some((_, Ok(new) | Err(new))) => (None, Some(new)),
        None => (None, None),
    };
    ShownComment { old_line, new_line, ..super::comments::shown(call.workspace, comment) }
}

fn patch(call: &Call, unconfirmed: bool, file: &FileDiff) -> Result<FilePatch, Refusal> {
    let whole = call.workspace.redactor().redact(&diff::readable(call, std::slice::from_ref(file))?);
    let mut lines = whole.split_inclusive('\n').skip(1).peekable();
    let header = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with(['@', 'B']))).collect::<String>();
    let count = |mark| lines.clone().filter(|line| line.starts_with(mark)).count();
    let note = match (file.old, file.new) {
        (None, _) => "new file".to_owned(),
        (_, None) => "deleted".to_owned(),
        _ if file.old_path != file.path => format!("renamed from {}", file.old_path.display()),
        _ => header.lines().find(|line| line.starts_with("new mode")).unwrap_or_default().to_owned(),
    };
    let path = file.path.to_string_lossy().into();
    let hunks = call.workspace.ledger().hunks(file).into_iter().map(|hunk| hunk.id).collect();
    let (added, removed, versions) =
        (count('+'), count('-'), [file.old, file.new].map(|side| Some(side?.hash.to_string())));
    Ok(FilePatch { path, note, added, removed, header, body: lines.collect(), unconfirmed, hunks, versions })
}
