//! Another maker's agent as a member of a fleet. The program runs until its model stops, and is started again with
//! whatever it must hear next: a failed check, a refusal, a comment or the person's words.

mod claude;
mod codex;
mod following;
mod gemini;
mod program;
mod prompts;
mod record;

use std::sync::Arc;

use bailiwick_engine::commands::SELECT_ACTIVE_INTENT;
use bailiwick_engine::external::headless::{self, Ended, Start};
use bailiwick_engine::features::comments::telling::Reader;
use bailiwick_engine::fleet::{State, presence};
use bailiwick_engine::session::{claims, handshake, inbox, live, running};
use bailiwick_engine::{Assignment, Code, CommandResult, Inbox, Intent, Mail, Profile, Session, driver_lock};
use bailiwick_model::Message;
use bailiwick_store::{Lock, now_ms};
use bailiwick_text as text;
use serde::Deserialize;
use serde_json::{Value, json};

use self::following::{Following, Outcome};
pub(crate) use self::program::Program;
use crate::at_work::{self, AtWork};
use crate::budget::{self, Spending};
use crate::conversation::{Conversation, Origin, Setup, Thread};
use crate::ending::{Ending, StopReason};
use crate::error::{Error, Result};
use crate::event::{Event, Listener};
use crate::options::Options;
use crate::refusals::Refusals;
use crate::verdict::{self, Evidence, Judged};
use crate::{external, news, profile, task};

pub(crate) const PROGRAMS: [&Program; 3] = [&claude::CLAUDE, &codex::CODEX, &gemini::GEMINI];

pub(crate) struct Member {
    program: &'static Program,
    /// In the program's words. Without one, its own settings choose.
    model: Option<String>,
    session: Arc<Session>,
    conversation: Conversation,
    listener: Listener,
    spending: Arc<Spending>,
    /// Until the person has been told that it may not hold.
    max_cost: Option<f64>,
    max_turns: u32,
    turns: u32,
    refusals: Refusals,
    evidence: Evidence,
    _only_driver: Lock,
}

impl Member {
    /// Continues the session's conversation, or begins one with `task`.
    pub fn open(
        (program, model): (&'static Program, Option<&str>),
        session: &Arc<Session>,
        (intent, task): (&Intent, &str),
        options: &Options,
        listener: Listener,
    ) -> Result<Self> {
        let (workspace, name) = (session.workspace(), program.agent.id());
        let lock = workspace.store().try_lock(&driver_lock(session.id()))?;
        let lock = lock.ok_or_else(|| Error::InUse(session.id().to_owned()))?;
        claims::start_claiming(session);
        let intent = handshake::assign(session, Assignment::Intent(&intent.id))?;
        let label = model.map_or_else(|| name.to_owned(), |model| format!("{}/{model}", program.provider.id));
        let setup = Setup::of(workspace, session.id())?.unwrap_or_else(|| Setup::for_program(name, label));
        let (mut conversation, _) = Conversation::open(Arc::clone(session), setup)?;
        if conversation.messages().is_empty() {
            conversation.append(Message::user(prompts::briefing(session, &intent, task)?), Origin::Person(task))?;
        }
        presence::join_as(session, name, &conversation.setup.model, None, None)?;
        let (max_cost, usual) = (options.max_cost.or(workspace.config().max_cost), profile::of(Profile::Full));
        let member = Self {
            program,
            model: model.map(str::to_owned),
            session: Arc::clone(session),
            conversation,
            listener,
            spending: Spending::new(max_cost, options.pool.as_ref().map(|pool| Arc::clone(&pool.spending))),
            max_cost,
            max_turns: options.max_turns.or(workspace.config().max_turns).unwrap_or(usual.settings().max_turns),
            turns: 0,
            refusals: Refusals::load(session)?,
            evidence: Evidence { began_at: now_ms(), had_open_intent: true, ..Evidence::default() },
            _only_driver: lock,
        };
        let Setup { model, profile, .. } = &member.conversation.setup;
        member.emit(Event::Session { session: session.id(), model, profile: *profile, intent: Some(&intent.id) });
        Ok(member)
    }

    pub fn work(&mut self) -> Result<Ending> {
        let _at_work = AtWork::begin(&self.session);
        live::set_at_work(&self.session, true);
        let ending = loop {
            match self.round()? {
                // Words may have come while the checks ran.
                Some(Ending::Done) if self.has_news() => {}
                Some(ending) => break ending,
                None => {}
            }
        };
        if ending == Ending::Done {
            Reader::of(&self.session).answer(self.conversation.last_words())?;
        }
        if handshake::open_intent(&self.session)?.is_none() {
            claims::release(&self.session)?;
        }
        Ok(ending)
    }

    /// One start of the program, and what follows from it.
    fn round(&mut self) -> Result<Option<Ending>> {
        if let Some(ending) = self.reached_limit() {
            return Ok(Some(ending));
        }
        if let Some(intent) = handshake::intent(&self.session)?.filter(|intent| !intent.status.is_open())
            && !self.call(SELECT_ACTIVE_INTENT.id, json!({"intent_id": intent.id})).success
        {
            return Ok(Some(StopReason::IntentClosed.because(format!("{} is {}.", intent.id, intent.status))));
        }
        self.pass_on_news()?;
        self.evidence.is_verified = false;
        match self.run_program()? {
            _ if self.session.is_interrupted() => Ok(Some(Ending::Interrupted)),
            Outcome::AtLimit(ending) => Ok(Some(ending)),
            Outcome::Failed(cause) => Err(Error::Program(cause)),
            Outcome::Paused => Ok(None),
            Outcome::Finished if self.has_news() => Ok(None),
            Outcome::Finished => {
                let (summary, mut evidence) = (self.conversation.last_words().to_owned(), self.evidence.clone());
                let ending = verdict::conclude(self, &summary, &mut evidence, |_| Ok(None));
                self.evidence = evidence;
                ending
            }
        }
    }

    fn run_program(&mut self) -> Result<Outcome> {
        let (session, program, began) = (Arc::clone(&self.session), self.program, now_ms());
        let resumed = self.thread().id.clone().filter(|_| program.resume.is_some());
        let prompt = if resumed.is_some() { prompts::unanswered } else { prompts::whole };
        let start = Start {
            agent: program.agent,
            arguments: program.arguments(self.model.as_deref(), resumed.as_deref()),
            variables: program.variables,
            prompt: prompt(self.conversation.messages()),
            driver: (self.conversation.setup.model.clone(), self.conversation.turn()),
            announced: Arc::default(),
        };
        session.set_driver(&start.driver.0, start.driver.1);
        self.show_step("thinking");
        let (mut following, mut heard) = (Following::new(self, Arc::clone(&start.announced)), Ok(true));
        let ended = headless::run(&session, start, &mut |news| {
            if heard.is_ok() {
                heard = following.hear(news);
            }
            matches!(heard, Ok(true))
        })?;
        heard.and_then(|_| following.finish())?;
        let (has_begun, outcome) = (following.has_begun, following.outcome);
        self.take_report(&ended.result, began)?;
        let has_run = !ended.result.datum("exit_code").is_null();
        match outcome {
            // It no longer has that conversation, or may not open it with today's sign-in.
            _ if resumed.is_some() && has_run && !has_begun && !session.is_interrupted() => {
                self.thread().id = None;
                self.run_program()
            }
            Some(Outcome::Failed(cause)) => Ok(Outcome::Failed(self.describe_failure(&cause, &ended))),
            None => Ok(Outcome::Failed(self.describe_failure("", &ended))),
            Some(outcome) => Ok(outcome),
        }
    }

    fn describe_failure(&self, cause: &str, Ended { result, log }: &Ended) -> String {
        let (title, name) = (self.program.agent.title(), self.program.agent.id());
        let Some(status) = result.datum("exit_code").as_i64() else { return result.text().to_owned() };
        let logged = log.lines().rfind(|line| line.chars().any(char::is_alphabetic) && !line.starts_with(' '));
        let words = Some(cause).filter(|cause| !cause.is_empty()).or(logged).unwrap_or("It printed no result");
        let words = text::one_line(words, 250);
        format!("{title} ended with status {status}: {}. See that `{name}` works here.", words.trim_end_matches('.'))
    }

    /// The program saw at most "permission denied", and nothing of a file that was set aside or found stale later.
    fn take_report(&mut self, result: &CommandResult, began: i64) -> Result<()> {
        let report = result.datum("report").as_str().unwrap_or_default();
        let paths = |key| Vec::<String>::deserialize(result.datum(key)).unwrap_or_default();
        let changed = running::paths_changed_with_descendants(self.session.workspace(), self.session.id(), began)?;
        let still_aside = paths("set_aside").into_iter().filter(|path| !changed.contains(std::path::Path::new(path)));
        let undone: Vec<_> = paths("refused").into_iter().chain(still_aside).collect();
        undone.iter().try_for_each(|path| self.refusals.note_lost_change(&self.session, path.as_ref()))?;
        self.evidence.has_shipped |= result.datum("published") == true;
        if undone.is_empty() && result.code.is_none_or(|code| code == Code::ToolError) || report.is_empty() {
            return Ok(());
        }
        self.emit(Event::Notice { text: &format!("{}: {report}", self.program.agent.title()) });
        self.tell(format!("<news>\nThe guard's report on your work so far:\n{}\n</news>", text::without_tags(report)))
    }

    fn has_news(&self) -> bool {
        inbox::has_words(&self.session) || Reader::of(&self.session).unseen().is_ok_and(|unseen| unseen.is_some())
    }

    fn pass_on_news(&mut self) -> Result<()> {
        let (session, inbox) = (Arc::clone(&self.session), Inbox::of(&self.session));
        while let Some(unseen) = Reader::of(&session).unseen()? {
            self.tell(unseen.text.clone())?;
            Reader::of(&session).note_shown(&unseen)?;
            self.evidence.was_reviewed |= unseen.is_request;
        }
        Some(external::news(&session)?).filter(|news| !news.is_empty()).map_or(Ok(()), |news| self.tell(news))?;
        news::changed_terms(&session, &self.conversation)?.map_or(Ok(()), |terms| self.tell(terms))?;
        while let Some((id, mail)) = inbox.oldest()? {
            if let Mail::Note(note) = mail {
                self.tell(note)?;
            } else {
                let words = mail.as_typed();
                self.emit(Event::Prompt { text: &words });
                // A program would take words that begin with a slash for one of its own commands.
                self.conversation
                    .append(Message::user(format!("The person says:\n{words}")), Origin::Person(&words))?;
            }
            inbox.remove(id)?;
        }
        match self.conversation.messages().last() {
            Some(Message::User { .. }) => Ok(()),
            _ => self.tell("Go on.".into()),
        }
    }

    fn reached_limit(&self) -> Option<Ending> {
        let spent = |spent| StopReason::MaxCost.because(budget::over_budget(spent, false).to_string());
        task::reached_limit(&self.session, self.turns, self.max_turns, false)
            .or_else(|| self.spending.exhausted().map(spent))
    }

    fn thread(&mut self) -> &mut Thread {
        self.conversation.setup.thread.get_or_insert_default()
    }

    fn show_step(&self, step: &str) {
        presence::show_step(&self.session, State::Working, step);
    }

    fn emit(&self, event: Event) {
        at_work::show(&self.session, &self.listener, event);
    }
}

impl Judged for Member {
    fn session(&self) -> &Session {
        &self.session
    }

    fn refusals(&self) -> &Refusals {
        &self.refusals
    }

    fn note(&mut self, result: &CommandResult) -> Result<()> {
        self.refusals.note(&self.session, result)
    }

    fn last_prompt(&self) -> Result<Option<String>> {
        Ok(self.conversation.prompts()?.pop())
    }

    fn call(&self, cmd: &str, args: Value) -> CommandResult {
        at_work::call(&self.session, &self.listener, cmd, args)
    }

    fn tell(&mut self, text: String) -> Result<()> {
        self.conversation.append(Message::user(text), Origin::Meta)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        live::set_at_work(&self.session, false);
        presence::leave(&self.session);
    }
}
