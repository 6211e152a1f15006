//! An intent's changes file by file, for a front end to show.

use bailiwick_ledger::{FileDiff, Selection};

use super::{DIFF, check_known, diff};
use crate::base::result_view::FilePatch;
use crate::call::Directive;
use crate::commands::BUS;
use crate::commands::prelude::*;
use crate::workspace::intents;

pub const REVIEW: Command =
    Command::new::<Review>("review", "Review an intent's changes, then commit or undo", Kind::Navigate)
        .directs(Directive::Review)
        .on_an_intent();

#[derive(Deserialize, JsonSchema)]
struct Review {
    intent: IntentId,
}

impl Action for Review {
    fn run(&self, call: &Call) -> Outcome {
        // An intent that has left the intent file still has its changes.
        let id = intents::find(call.workspace, &self.intent).map_or_else(|_| self.intent.clone(), |intent| intent.id);
        check_known(call, &id)?;
        let (ledger, selection) = (call.workspace.ledger(), Selection { unconfirmed: true, ..Selection::intent(&id) });
        let unconfirmed = ledger.unconfirmed_files(&selection)?;
        let files =
            ledger.diff(&selection)?.into_iter().map(|file| patch(call, unconfirmed.contains(&file.path), file));
        let data = match files.collect::<Result<Vec<_>, _>>()? {
            none if none.is_empty() => {
                json!({"files": [], "why": BUS.look(call.session, &DIFF, json!({"intent": id}))?.0})
            }
            files => json!({"files": files}),
        };
        Ok(Output::new(&*id).with_data(data))
    }
}

fn patch(call: &Call, unconfirmed: bool, file: FileDiff) -> Result<FilePatch, Refusal> {
    let whole = call.workspace.redactor().redact(&diff::readable(call, std::slice::from_ref(&file))?);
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
    Ok(FilePatch { path, note, added: count('+'), removed: count('-'), header, body: lines.collect(), unconfirmed })
}
