//! Questions for the person. They wait in the store, so any process can answer, and each stays there as its own audit
//! record.

use std::time::Duration;

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_text as text;
use rusqlite::{Connection, Params, Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Event, Session, held, parsed, stored_json};
use crate::base::outcome::{Code, Next, Refusal};
use crate::workspace::{Workspace, approval_wakeup};

const POLL: Duration = Duration::from_millis(25);

/// Who answers a session's questions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Answering {
    pub automatic: Automatic,
    /// Whether to wait for a person. If not, the answer is no.
    pub waits: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Automatic {
    #[default]
    Nothing,
    /// `--yes`: whatever is not risky.
    Safe,
    /// `--approvals yes`: the risky too.
    Risky,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Stake")]
pub enum Risk {
    /// A change or command inside the scope, in `ask` mode.
    Ordinary,
    /// A proposed intent, when the task has none yet.
    FirstScope,
    Risky,
    /// More than the person has given so far. No flag answers this.
    Widening,
    /// A held program wants one file outside the scope. `once` allows that, and `intent` adds the file to the scope.
    Outside,
    /// A setting under which programs would later run outside the guard. No flag answers this, and no yes lasts.
    Settings,
    /// A question of the agent's own. It permits nothing, and the answer's `reason` holds the person's words.
    Question,
}

impl Risk {
    /// Whether a yes can stand for later questions on the same topic. A scope is lasting in itself.
    pub fn can_last(self) -> bool {
        matches!(self, Self::Ordinary | Self::Risky)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    #[serde(rename = "stake")]
    pub risk: Risk,
    /// What a lasting answer covers.
    pub topic: String,
    pub title: String,
    /// The diff, the command line or the reason.
    pub detail: String,
    /// A scope that the person may edit before agreeing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    /// Whether the person may choose here to keep records out of the repository.
    #[serde(default)]
    pub offers_private: bool,
    /// The answers that an agent suggests to its own question.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// The files outside the scope that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

impl Question {
    pub(crate) fn new(
        risk: Risk,
        topic: impl Into<String>,
        title: impl Into<String>,
        detail: impl Into<String>,
    ) -> Self {
        Self {
            risk,
            topic: topic.into(),
            title: title.into(),
            detail: detail.into(),
            scope: None,
            offers_private: false,
            options: Vec::new(),
            paths: Vec::new(),
        }
    }

    /// Whether it asks for words, rather than for a yes.
    pub fn is_open(&self) -> bool {
        self.risk == Risk::Question
    }

    /// The title as it is put to the person.
    pub fn sentence(&self) -> String {
        text::spelt_out(&self.title) + if self.is_open() { "" } else { "?" }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Once,
    Intent,
    Always,
    #[default]
    No,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The scope as the person edited it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    #[serde(default)]
    pub private: bool,
    /// A person gave it, rather than a flag or an earlier answer.
    #[serde(default)]
    pub in_person: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Approval {
    pub id: i64,
    pub session: SessionId,
    pub intent: Option<IntentId>,
    pub asked_at: String,
    pub question: Question,
    pub answer: Option<Answer>,
    /// A user name, a flag or an earlier approval.
    pub answered_by: Option<String>,
    pub answered_at: Option<String>,
    /// A lasting answer that was taken back since.
    pub revoked: bool,
}

/// Gets a yes to `question`, or gives a `rejected` refusal with the person's reason.
pub(crate) fn ask(session: &Session, intent: Option<&IntentId>, question: &Question) -> Result<Answer, Refusal> {
    ask_until(session, intent, question, &|| session.is_interrupted())
}

/// As [`ask`], giving up when `stop` turns true.
pub(crate) fn ask_until(
    session: &Session,
    intent: Option<&IntentId>,
    question: &Question,
    stop: &dyn Fn() -> bool,
) -> Result<Answer, Refusal> {
    let answer = put(session, intent, question, stop)?;
    let answer = answer.ok_or_else(|| unattended(intent, question, session.is_external()))?;
    if answer.verdict != Verdict::No {
        return Ok(answer);
    }
    if stop() {
        // A command that was held for the question may have done much else.
        let what = format!("Interrupted before an answer to: {}. That was not done.", question.title);
        return Err(Refusal::plain(Code::Rejected, what).without_lesson());
    }
    let reason = answer.reason.map(|reason| format!(" Their reason: {}.", reason.trim_end_matches('.')));
    let what = format!("The person said no to: {}.{}", question.title, reason.unwrap_or_default());
    let next = Next::say("That was not done. Find another way, or ask what they want.");
    Err(Refusal::new(Code::Rejected, what, next.or_at_a_shell("That was not done.")))
}

/// Records the question and gives its answer, or nothing if nobody is there to ask.
pub(crate) fn put(
    session: &Session,
    intent: Option<&IntentId>,
    question: &Question,
    stop: &dyn Fn() -> bool,
) -> Result<Option<Answer>, Refusal> {
    let workspace = session.workspace();
    let mut decided = answer_without_asking(session, intent, question)?;
    // A lasting answer to an earlier call of the same turn may cover this one too.
    if decided.is_none() && held::wait_for_turn(session) {
        decided = answer_without_asking(session, intent, question)?;
    }
    // Taken before the question is visible, and freed by the kernel if this process dies.
    let (id, _alive) = workspace.store.write(|transaction| {
        let id = insert(transaction, session, intent, question)?;
        if let Some((verdict, by)) = &decided {
            settle(transaction, id, &Answer { verdict: *verdict, ..Answer::default() }, by)?;
        }
        Ok((id, decided.is_none().then(|| workspace.store.lock(&waiter(id)))))
    })?;
    match decided {
        Some((Verdict::No, _)) => Ok(None),
        Some((verdict, _)) => Ok(Some(Answer { verdict, ..Answer::default() })),
        None => wait_for_answer(session, id, stop).map(Some),
    }
}

/// Whether a flag or a person would answer it.
pub(crate) fn is_answerable(session: &Session, question: &Question) -> Result<bool, Refusal> {
    Ok(answer_without_asking(session, None, question)?.is_none_or(|(verdict, _)| verdict != Verdict::No))
}

fn answer_without_asking(
    session: &Session,
    intent: Option<&IntentId>,
    question: &Question,
) -> Result<Option<(Verdict, String)>, Refusal> {
    let sql = "SELECT id FROM approvals WHERE topic = ? AND verdict IN ('intent', 'always')
               AND (verdict = 'always' OR intent = ?)";

    if question.risk.can_last()
        && let Some(earlier) = session.workspace().column::<i64>(sql, (&question.topic, intent))?.first()
    {
        return Ok(Some((Verdict::Once, format!("approval {earlier}"))));
    }
    Ok(match (session.frontend.answering.automatic, question.risk) {
        (Automatic::Safe, Risk::Ordinary | Risk::FirstScope) => Some((Verdict::Once, "--yes".into())),
        (Automatic::Risky, Risk::Ordinary | Risk::FirstScope | Risk::Risky) => {
            Some((Verdict::Once, "--approvals yes".into()))
        }
        _ if can_ask(session) => None,
        _ => Some((Verdict::No, "nobody to ask".into())),
    })
}

/// A yes from earlier.
pub(crate) struct Yes {
    pub topic: String,
    pub at: i64,
    /// Whether it stands for later questions on its topic.
    pub lasts: bool,
}

/// Those given to this session or intent, or for always.
pub(crate) fn given(session: &Session, intent: Option<&IntentId>) -> Result<Vec<Yes>, Refusal> {
    let sql = "SELECT topic, answered_at, coalesce(verdict = 'always' OR verdict = 'intent' AND intent = ?2, false)
               FROM approvals WHERE verdict = 'always' OR verdict IN ('once', 'intent') AND (session = ?1 OR intent = ?2)";
    let rows: Vec<(String, i64, bool)> = session.workspace().rows(sql, (session.id(), intent))?;
    Ok(rows.into_iter().map(|(topic, at, lasts)| Yes { topic, at, lasts }).collect())
}

/// Each yes that still stands: its id, its topic, and the intent that it is limited to.
pub(crate) fn lasting(workspace: &Workspace) -> Result<Vec<(i64, String, Option<IntentId>)>, Refusal> {
    let sql = "SELECT id, topic, iif(verdict = 'intent', intent, NULL) FROM approvals
               WHERE verdict IN ('intent', 'always') AND question ->> 'stake' <> 'outside' ORDER BY id DESC";
    workspace.rows(sql, [])
}

/// The files outside the scope that the person has let this session change.
pub(crate) fn granted_paths(session: &Session) -> Result<Vec<String>, Refusal> {
    let sql = "SELECT value FROM approvals, json_each(question, '$.paths')
               WHERE session = ? AND question ->> 'stake' = 'outside' AND verdict IN ('once', 'intent', 'always')";
    session.workspace().column(sql, [session.id()])
}

/// Notes a lasting yes on `topic` that was given in another checkout.
pub(crate) fn carry_over(session: &Session, topic: &str) -> Result<(), Refusal> {
    let (question, yes) =
        (Question::new(Risk::Risky, topic, topic, ""), Answer { verdict: Verdict::Always, ..Answer::default() });
    Ok(session
        .workspace()
        .store
        .write(|db| settle(db, insert(db, session, None, &question)?, &yes, "an earlier yes").map(drop))?)
}

fn insert(db: &Connection, session: &Session, intent: Option<&IntentId>, question: &Question) -> rusqlite::Result<i64> {
    let sql = "INSERT INTO approvals (session, intent, asked_at, topic, question) VALUES (?, ?, ?, ?, ?)";
    let row = params![session.id(), intent, bailiwick_store::now_ms(), question.topic, stored_json(question)];
    db.prepare_cached(sql)?.insert(row)
}

fn wait_for_answer(session: &Session, id: i64, stop: &dyn Fn() -> bool) -> Result<Answer, Refusal> {
    let workspace = session.workspace();
    session.emit(Event::Asking(&find(workspace, id)?));
    approval_wakeup::wake_all(workspace);
    loop {
        if stop() {
            workspace.store.write(|transaction| settle(transaction, id, &Answer::default(), "an interrupt"))?;
        }
        let approval = find(workspace, id)?;
        if let Some(answer) = &approval.answer {
            session.emit(Event::Answered(&approval));
            approval_wakeup::wake_all(workspace);
            return Ok(answer.clone());
        }
        std::thread::sleep(POLL);
    }
}

/// The questions that a live process is waiting on, oldest first.
pub fn waiting(workspace: &Workspace) -> Result<Vec<Approval>, Refusal> {
    let mut waiting = Vec::new();
    for approval in select(workspace, "WHERE verdict IS NULL ORDER BY id", [])? {
        if workspace.store.is_locked(&waiter(approval.id)) {
            waiting.push(approval);
        } else {
            workspace.store.write(|db| settle(db, approval.id, &Answer::default(), "the asker's end"))?;
        }
    }
    Ok(waiting)
}

/// The audit record, newest first.
pub fn history(workspace: &Workspace, limit: usize) -> Result<Vec<Approval>, Refusal> {
    waiting(workspace)?;
    select(workspace, "ORDER BY id DESC LIMIT ?", [limit])
}

pub(crate) fn answer(workspace: &Workspace, id: i64, mut answer: Answer, by: &str) -> Result<Approval, Refusal> {
    waiting(workspace)?;
    let approval = find(workspace, id)?;
    let has_no_intent = answer.verdict == Verdict::Intent && approval.intent.is_none();
    let risk = approval.question.risk;
    if answer.verdict != Verdict::No && (has_no_intent || !risk.can_last() && risk != Risk::Outside) {
        answer.verdict = Verdict::Once;
    }
    let was_first = workspace.store.write(|transaction| settle(transaction, id, &answer, by))?;
    let approval = find(workspace, id)?;
    if was_first {
        return Ok(approval);
    }
    let what = format!("Approval {id} was already settled by {}.", approval.answered_by.unwrap_or_default());
    Err(Refusal::error(what, "`bailiwick approvals` lists those that wait."))
}

pub(crate) fn revoke(workspace: &Workspace, id: i64) -> Result<(), Refusal> {
    let sql = "UPDATE approvals SET verdict = 'revoked' WHERE id = ? AND verdict IN ('intent', 'always')";
    if workspace.execute(sql, [id])? == 0 {
        let what = format!("Approval {id} is not a lasting yes.");
        return Err(Refusal::error(what, "`bailiwick approvals --all` shows which are."));
    }
    Ok(())
}

pub fn find(workspace: &Workspace, id: i64) -> Result<Approval, Refusal> {
    let absent = || Refusal::error(format!("There is no approval {id}."), "`bailiwick approvals` lists them.");
    select(workspace, "WHERE id = ?", [id])?.pop().ok_or_else(absent)
}

fn select(workspace: &Workspace, clause: &str, params: impl Params) -> Result<Vec<Approval>, Refusal> {
    let columns = "id, session, intent, asked_at, question, answer, answered_by, answered_at, verdict IS 'revoked'";
    workspace.select(&format!("SELECT {columns} FROM approvals {clause}"), params, from_row)
}

/// Records the answer unless there is one already, and tells whether this one counted.
fn settle(connection: &Connection, id: i64, answer: &Answer, by: &str) -> rusqlite::Result<bool> {
    let sql = "UPDATE approvals SET verdict = ?, answer = ?, answered_by = ?, answered_at = ?
               WHERE id = ? AND verdict IS NULL";
    Ok(connection
        .execute(sql, params![answer.verdict.to_string(), stored_json(answer), by, bailiwick_store::now_ms(), id])?
        == 1)
}

fn unattended(intent: Option<&IntentId>, question: &Question, is_external: bool) -> Refusal {
    let next = match (question.risk, intent) {
        _ if is_external => format!("Ask the person to open {WHERE_TO_ANSWER} in another terminal, then try again."),
        (Risk::Ordinary | Risk::FirstScope, _) => "Stop, and say that this needs --yes or a terminal.".to_owned(),
        (Risk::Risky, _) => "Go on without it, or say that it needs --approvals yes or a terminal.".to_owned(),
        (Risk::Question, _) => "Decide yourself.".to_owned(),
        (Risk::Settings, _) => "Go on without it, and ask the person to run that command.".to_owned(),
        (Risk::Widening | Risk::Outside, intent) => format!(
            "Do what the scope allows, and say what else is needed: the person can run \
             `bailiwick intent edit {} --add-scope GLOB`.",
            intent.map_or("ID", |id| id)
        ),
    };
    let at_a_shell = match question.risk {
        _ if is_external => format!("To be asked, open {WHERE_TO_ANSWER} in another terminal."),
        Risk::Ordinary | Risk::FirstScope => "Give --yes, or use a terminal.".to_owned(),
        _ => "To be asked, use a terminal.".to_owned(),
    };
    let what = format!("Nobody is there to approve: {}. That was not done.", question.title);
    Refusal::new(Code::Rejected, what, Next::say(next).or_at_a_shell(at_a_shell))
}

fn waiter(id: i64) -> String {
    format!("approval {id}")
}

fn from_row(row: &Row) -> rusqlite::Result<Approval> {
    Ok(Approval {
        id: row.get(0)?,
        session: row.get(1)?,
        intent: row.get(2)?,
        asked_at: text::moment(row.get(3)?),
        question: parsed(row.get(4)?)?,
        answer: row.get::<_, Option<String>>(5)?.map(parsed).transpose()?,
        answered_by: row.get(6)?,
        answered_at: row.get::<_, Option<i64>>(7)?.map(text::moment),
        revoked: row.get(8)?,
    })
}

/// The name under which the person's decisions are recorded.
pub(crate) fn person() -> String {
    ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "the person".into())
}

/// What the person can open to be asked.
pub(crate) const WHERE_TO_ANSWER: &str = "`bailiwick`, `bailiwick serve` or `bailiwick approvals watch`";

/// Whether a question would be put to a person now.
pub fn can_ask(session: &Session) -> bool {
    session.frontend.answering.waits || session.is_external() && approval_wakeup::is_attended(session.workspace())
}

pub fn newest_id(workspace: &Workspace) -> Result<i64, Refusal> {
    workspace.number("SELECT max(id) FROM approvals", [])
}

/// Every intent that something was asked under.
pub(super) fn intents(workspace: &Workspace) -> Result<Vec<IntentId>, Refusal> {
    workspace.column("SELECT DISTINCT intent FROM approvals WHERE intent IS NOT NULL", [])
}

/// The newest answers that people gave themselves: who, the verdict, the question's title, and when.
pub(crate) fn given_in_person(workspace: &Workspace) -> Result<Vec<(String, String, String, i64)>, Refusal> {
    let sql = "SELECT answered_by, answer ->> 'verdict', question ->> 'title', answered_at FROM approvals
               WHERE answer ->> 'in_person' AND question ->> 'stake' <> 'question' ORDER BY id DESC LIMIT 2000";
    workspace.rows(sql, [])
}
