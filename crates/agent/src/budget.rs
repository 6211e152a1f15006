//! What requests cost, and `max_cost`. The limit is held against the store's figure for the whole conversation and all
//! the agents below it, so it does not matter how many processes, models or front ends the conversation has seen.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use bailiwick_engine::fleet::presence;
use bailiwick_engine::session::handshake;
use bailiwick_engine::session::requests::{self, Tokens};
use bailiwick_engine::{IntentId, Session, SessionId, Workspace, locked};
use bailiwick_model::{Model, Reply, Request, Usage};
use bailiwick_text::dollars;

use crate::error::{Error, Result};
use crate::event::{Event, Listener, Spent};

const ESTIMATED: &str = "This server reports no token counts, so the cost is estimated from the length of the text.";

/// What an agent and all below it have spent in this process.
#[derive(Default)]
pub struct Spending {
    spent: Mutex<Spent>,
    /// In US dollars, for those that share a limit but no conversation, such as a fleet.
    limit: Option<f64>,
    parent: Option<Arc<Spending>>,
}

impl Spending {
    pub fn new(limit: Option<f64>, parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { spent: Mutex::default(), limit, parent })
    }

    pub fn spent(&self) -> Spent {
        *locked(&self.spent)
    }

    /// The cost and the limit of the nearest agent or fleet that has reached its limit.
    pub fn exhausted(&self) -> Option<(f64, f64)> {
        self.lineage()
            .find_map(|spending| spending.spent().cost.zip(spending.limit).filter(|(cost, limit)| cost >= limit))
    }

    pub(crate) fn add(&self, Spent { requests, usage, cost }: Spent) {
        for spending in self.lineage() {
            let mut spent = locked(&spending.spent);
            spent.requests = spent.requests.saturating_add(requests);
            spent.usage += usage;
            spent.cost = cost.map(|cost| cost + spent.cost.unwrap_or(0.0)).or(spent.cost);
        }
    }

    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |spending| spending.parent.as_deref())
    }
}

pub(crate) struct Budget {
    pub session: Arc<Session>,
    pub model: Arc<Model>,
    pub listener: Listener,
    /// In US dollars.
    pub limit: Option<f64>,
    pub spending: Arc<Spending>,
    /// The person has been told that the limit holds only in part, or not at all.
    pub has_warned: AtomicBool,
}

/// The `--max-cost` that the conversation was last given.
pub(crate) fn stored_limit(workspace: &Workspace, session: &SessionId) -> Result<Option<f64>> {
    Ok(presence::flags_of(workspace, session)?.and_then(|(_, _, max_cost)| max_cost))
}

/// What to say before the first request, if `limit` cannot be applied to `model`.
pub(crate) fn warning(limit: Option<f64>, model: &Model) -> Option<String> {
    limit.filter(|_| !model.has_known_cost()).map(|limit| unpriced(limit, model))
}

fn unpriced(limit: f64, model: &Model) -> String {
    let (limit, model) = (dollars(limit), model.id());
    format!("The cost limit of {limit} cannot hold: the prices of {model} are unknown. Set `prices` in the config.")
}

/// Puts one request on every bill that it counts for.
pub(crate) fn charge(
    session: &Session,
    spending: &Spending,
    listener: &Listener,
    model: &str,
    usage: Usage,
    cost: Option<f64>,
) -> Result<()> {
    let spent = Spent { requests: 1, usage, cost };
    spending.add(spent);
    let intent = handshake::open_intent(session).ok().flatten().map(|intent| intent.id);
    record(session, intent.as_ref(), model, spent)?;
    listener(Event::Usage { usage, cost });
    Ok(())
}

/// Puts it on the bills that the store keeps.
pub(crate) fn record(session: &Session, intent: Option<&IntentId>, model: &str, spent: Spent) -> Result<()> {
    spent.cost.iter().try_for_each(|cost| presence::add_cost(session, *cost))?;
    let Usage { input, cache_read, cache_write, output } = spent.usage;
    let tokens = Tokens { input, cache_read, cache_write, output };
    Ok(requests::record(session, intent, model, spent.requests, tokens, spent.cost)?)
}

pub(crate) fn over_budget((cost, limit): (f64, f64), is_chat: bool) -> Error {
    let next = match is_chat {
        true => "Raise --max-cost, or start afresh with /new",
        false => "--max-cost raises it",
    };
    let (cost, limit) = (dollars(cost), dollars(limit));
    Error::OverBudget(format!("Spent {cost} of a limit of {limit}. {next}."))
}

impl Budget {
    /// What the conversation that this agent is part of has cost, from its first request on.
    pub fn conversation_cost(&self) -> Result<Option<f64>> {
        Ok(presence::conversation_cost(self.session.workspace(), self.session.id())?)
    }

    /// Fails once the limit is reached.
    pub fn check(&self, is_chat: bool) -> Result<()> {
        let cost = if self.limit.is_some() { self.conversation_cost()? } else { None };
        let own = cost.zip(self.limit).filter(|(cost, limit)| cost >= limit);
        own.or_else(|| self.spending.exhausted()).map_or(Ok(()), |spent| Err(over_budget(spent, is_chat)))
    }

    pub fn account_for(&self, request: &Request, reply: &Reply) -> Result<()> {
        let mut cost = reply.cost;
        match (self.model.prices(), self.limit) {
            (Some(prices), limit) if reply.usage == Usage::default() && cost.is_none_or(|cost| cost == 0.0) => {
                cost = Some(prices.cost(&Usage::estimate(request, reply.turn.bytes())));
                limit.inspect(|_| self.warn_once(ESTIMATED));
            }
            (None, Some(limit)) if cost.is_none() => self.warn_once(&unpriced(limit, &self.model)),
            _ => {}
        }
        self.add(reply.usage, cost)
    }

    /// For a reply that broke off after so many `bytes`.
    pub fn account_for_broken(&self, request: &Request, bytes: usize) -> Result<()> {
        let Some(prices) = self.model.prices() else { return Ok(()) };
        self.add(Usage::default(), Some(prices.cost(&Usage::estimate(request, bytes))))
    }

    fn add(&self, usage: Usage, cost: Option<f64>) -> Result<()> {
        charge(&self.session, &self.spending, &self.listener, self.model.id(), usage, cost)
    }

    /// For the report of an agent whose notices nobody may have seen.
    pub fn unapplied_limit(&self) -> Option<String> {
        self.limit.filter(|_| self.spending.spent().cost.is_none()).map(|limit| unpriced(limit, &self.model))
    }

    pub fn warn_once(&self, text: &str) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            (self.listener)(Event::Notice { text });
        }
    }
}
