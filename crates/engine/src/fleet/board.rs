//! Every live agent and every member of the latest fleet, from the store, with the ports that they listen on.

use std::collections::HashSet;

use bailiwick_ids::{IntentId, SessionId};
use bailiwick_intent::{Intent, Status};
use bailiwick_text as text;
use schemars::JsonSchema;
use serde::Serialize;

use super::{State, members, presence};
use crate::base::outcome::Refusal;
use crate::run::ports::Listening;
use crate::session::{approvals, conversations, remote_jobs, role, running, sessions};
use crate::workspace::{Workspace, intents};

const LISTED_FILES: usize = 100;
const LISTED_PORTS: usize = 3;
/// For a table that is printed, and may have any width.
const PRINTED_NAME_CHARS: usize = 60;
const LEAST_NAME_CHARS: usize = 6;
const REOPENED: &str = "It is open again. `bailiwick fleet` takes it up.";
const KILLED: &str = "Its fleet was killed. `bailiwick fleet` takes it up again.";

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Row {
    pub session: SessionId,
    /// The persona.
    pub agent: String,
    pub intent: Option<IntentId>,
    /// The intent's name, or else the conversation's title.
    pub name: String,
    pub state: State,
    /// What it is doing, or why it is not.
    pub step: String,
    /// The first of the files that it and its helpers have changed.
    pub files: Vec<String>,
    pub file_count: usize,
    /// US dollars that it and its helpers have spent, where prices are known.
    pub cost: Option<f64>,
    /// The TCP ports that its commands and jobs are listening on.
    pub ports: Vec<u16>,
    /// The session that spawned it.
    pub parent: Option<SessionId>,
    pub waiting: Vec<Waiting>,
    pub fleet: Option<i64>,
    /// Whether it can be steered.
    pub live: bool,
}

/// An approval that an agent waits for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Waiting {
    pub id: i64,
    pub title: String,
}

impl Row {
    const HEADINGS: [&str; 8] = ["Intent", "Agent", "State", "Files", "Cost", "Ports", "Name", "Step"];

    fn new((session, agent, state, step): (SessionId, String, State, String)) -> Self {
        let (intent, name, files, file_count, cost, ports, parent, waiting, fleet, live) = Default::default();
        Self { session, agent, intent, name, state, step, files, file_count, cost, ports, parent, waiting, fleet, live }
    }

    /// The row under [`Row::HEADINGS`].
    fn cells(&self) -> [String; 8] {
        [
            text::one_line(self.intent.as_deref().unwrap_or("-"), 40),
            text::one_line(&self.agent, 20),
            self.state.to_string(),
            self.file_count.to_string(),
            self.cost.map_or_else(|| "-".to_owned(), |cost| format!("${cost:.3}")),
            text::some_of(self.ports.iter().map(u16::to_string), LISTED_PORTS, ", "),
            self.name.clone(),
            self.step.clone(),
        ]
    }

    /// The intent, or else the session.
    pub fn label(&self) -> &str {
        self.intent.as_deref().unwrap_or(&self.session)
    }
}

/// What the rows have cost together. A helper's cost is in its parent's already.
pub fn total_cost(rows: &[Row]) -> Option<f64> {
    let is_counted = |row: &&Row| rows.iter().any(|other| row.parent.as_ref() == Some(&other.session));
    rows.iter().filter(|row| !is_counted(row)).filter_map(|row| row.cost).reduce(|sum, cost| sum + cost)
}

/// A line of headings, then a line for each row. The ports have a column only while there are any. On a `screen` of so
/// many columns, the names have what the steps leave, and at least two fifths of what the two share.
pub fn table(rows: &[Row], screen: Option<usize>) -> Vec<String> {
    const NAME: usize = 6;
    let mut cells: Vec<_> = [Row::HEADINGS.map(str::to_owned)].into_iter().chain(rows.iter().map(Row::cells)).collect();
    let width = |column: usize| cells.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let is_shown = |column: &usize| Row::HEADINGS[*column] != "Ports" || rows.iter().any(|row| !row.ports.is_empty());
    let mut columns: Vec<_> = (0..Row::HEADINGS.len()).filter(is_shown).map(|column| (column, width(column))).collect();
    let before: usize = columns.iter().filter(|(column, _)| *column < NAME).map(|(_, width)| width + 2).sum();
    let shared = screen.map(|screen| screen.saturating_sub(before + 2));
    let room = shared.map_or(PRINTED_NAME_CHARS, |shared| shared.saturating_sub(width(NAME + 1)).max(shared * 2 / 5));
    let room = room.max(LEAST_NAME_CHARS).min(width(NAME));
    columns.iter_mut().filter(|(column, _)| *column == NAME).for_each(|(_, width)| *width = room);
    for name in cells.iter_mut().map(|line| &mut line[NAME]).filter(|name| name.chars().count() > room) {
        *name = name.chars().take(room - 1).chain(['…']).collect();
    }
    let line = |line: &[String; 8]| {
        let padded: String = columns.iter().map(|&(column, width)| format!("{:width$}  ", line[column])).collect();
        padded.trim_end().to_owned()
    };
    cells.iter().map(line).collect()
}

/// The members of the fleets, newest first; then the other live agents. Of an earlier fleet that has ended, only the
/// unfinished and the uncommitted are left, so that going on with one row does not hide the others.
pub fn rows(workspace: &Workspace) -> Result<Vec<Row>, Refusal> {
    let fleets = members::fleets(workspace)?;
    let mut rows = rows_of(workspace, &fleets, true)?;
    let earlier: Vec<_> = fleets.iter().skip(1).filter(|(_, is_live)| !is_live).map(|(id, _)| Some(*id)).collect();
    if let Some(all) = (!earlier.is_empty()).then(|| intents::listed(workspace).ok()).flatten() {
        let is_earlier = |row: &Row| !row.live && earlier.contains(&row.fleet);
        let intent = |row: &Row| row.intent.as_ref().and_then(|id| all.find(id));
        let uncommitted = members::uncommitted(workspace, rows.iter().filter(|row| is_earlier(row)).filter_map(intent));
        let waits = |intent: &Intent| members::is_unfinished(intent) || uncommitted.contains(&intent.id);
        rows.retain(|row| !is_earlier(row) || intent(row).is_some_and(waits));
    }
    Ok(rows)
}

/// `fleets` are ids, each with whether it is live.
pub fn rows_of(workspace: &Workspace, fleets: &[(i64, bool)], with_agents: bool) -> Result<Vec<Row>, Refusal> {
    let (mut rows, mut listed) = (Vec::new(), HashSet::new());
    for &(fleet, is_live) in fleets {
        for (intent, member) in members::of(workspace, fleet)? {
            let mut row = Row { intent: Some(intent), fleet: Some(fleet), ..Row::new(member) };
            row.live = is_live && !row.state.is_final();
            if !is_live && !row.state.is_final() {
                (row.state, row.step) = (State::Stopped, KILLED.to_owned());
            }
            rows.extend(listed.insert(row.intent.clone()).then_some(row));
        }
    }
    for agent in if with_agents { live_agents(workspace)? } else { Vec::new() } {
        match rows.iter_mut().find(|member| member.session == agent.session) {
            // A member is idle only for the moments before and after its work.
            Some(member) if member.live && agent.state == State::Idle => {}
            Some(member) => *member = Row { fleet: member.fleet, live: true, ..agent },
            None => rows.push(Row { live: true, ..agent }),
        }
    }
    if with_agents {
        add_ports(workspace, &mut rows)?;
    }
    fill_in(workspace, &mut rows)?;
    Ok(rows)
}

/// A script or an external agent gets a row for as long as it listens.
fn add_ports(workspace: &Workspace, rows: &mut Vec<Row>) -> Result<(), Refusal> {
    let listening = Listening::now(workspace);
    for session in listening.by_session.keys() {
        if rows.iter().all(|row| row.session != *session) {
            let row = Row::new((session.clone(), "external".to_owned(), State::Working, "runs a server".to_owned()));
            rows.push(Row { intent: sessions::intent(workspace, session)?, ..row });
        }
    }
    for row in rows {
        row.ports.extend(listening.by_session.get(&row.session).into_iter().flatten());
        if let Some(intent) = row.intent.as_ref().filter(|_| row.live) {
            row.ports.extend(listening.unattributed(workspace, intent)?);
        }
    }
    Ok(())
}

fn fill_in(workspace: &Workspace, rows: &mut [Row]) -> Result<(), Refusal> {
    // The board is worth most when something is wrong, as with a broken intent file.
    let intents = intents::listed(workspace).ok();
    let (approvals, mut redactor) = (approvals::waiting(workspace)?, workspace.redactor());
    for row in rows {
        let intent = intents.as_ref().zip(row.intent.as_ref()).and_then(|(all, id)| all.find(id));
        let mut files = running::paths_changed_with_descendants(workspace, &row.session, 0)?;
        let (remote_files, remote_cost) = remote_jobs::progress(workspace, &row.session)?;
        files.extend(remote_files);
        let costs = presence::cost_with_descendants(workspace, &row.session)?.into_iter().chain(remote_cost);
        row.cost = costs.reduce(|sum, cost| sum + cost);
        let own = approvals.iter().filter(|approval| {
            approval.session == row.session || (row.fleet.is_some() && approval.intent == row.intent)
        });
        row.waiting = own.map(|own| Waiting { id: own.id, title: own.question.title.clone() }).collect();
        if let Some(first) = row.waiting.first() {
            (row.state, row.step) = (State::Waiting, format!("asks: {}", text::one_line(&first.title, 300)));
        }
        // The person may have answered the row since its fleet left it.
        match (row.state, intent.map(|intent| intent.status)) {
            (State::Blocked, Some(status)) if status.is_open() => {
                (row.state, row.step) = (State::Stopped, REOPENED.into())
            }
            (State::Blocked | State::Stopped, Some(Status::Cancelled)) => {
                (row.state, row.step) = (State::Skipped, "It is cancelled.".into())
            }
            _ => {}
        }
        row.name = redactor.redact(&text::one_line(&intent.map_or(row.name.clone(), Intent::headline), 200));
        row.step = redactor.redact(&row.step);
        row.files = files.iter().take(LISTED_FILES).map(|path| path.to_string_lossy().into_owned()).collect();
        row.file_count = files.len();
    }
    Ok(())
}

/// Oldest first.
fn live_agents(workspace: &Workspace) -> Result<Vec<Row>, Refusal> {
    let mut rows = Vec::new();
    for mut row in presence::live(workspace)?.into_iter().map(Row::new) {
        row.intent = sessions::intent(workspace, &row.session)?;
        row.name = conversations::find(workspace, &row.session)?.unwrap_or_default().0;
        row.parent = role::origin(workspace, &row.session)?.1;
        rows.push(row);
    }
    rows.sort_by_cached_key(|row| sessions::created_at(workspace, &row.session).ok());
    Ok(rows)
}
