//! Who may talk to the hub: a token, a `Host` that is its own, and no foreign `Origin`.

use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use bailiwick_engine::locked;
use bailiwick_store::Hash;

use crate::problem::{Answer, Problem};

const TICKET_LIFE: Duration = Duration::from_secs(120);

pub struct Access {
    address: SocketAddr,
    other_hosts: Vec<String>,
    tokens: Mutex<Vec<Hash>>,
    /// A browser is opened through a command line, which others can read. So it gets a secret that works once.
    ticket: Mutex<Option<(Hash, Instant)>>,
}

impl Access {
    pub fn new(address: SocketAddr, other_hosts: Vec<String>) -> Self {
        Self { address, other_hosts, tokens: Mutex::default(), ticket: Mutex::default() }
    }

    pub fn new_token(&self) -> Result<String, getrandom::Error> {
        let token = secret()?;
        locked(&self.tokens).push(Hash::of(token.as_bytes()));
        Ok(token)
    }

    pub fn new_ticket(&self) -> Result<String, getrandom::Error> {
        let ticket = secret()?;
        *locked(&self.ticket) = Some((Hash::of(ticket.as_bytes()), Instant::now()));
        Ok(ticket)
    }

    /// Stops pages of other sites, also those whose name was made to resolve to this machine.
    pub fn check_source(&self, headers: &HeaderMap) -> Answer<()> {
        let forbidden = |message: &str| Err(Problem::new(StatusCode::FORBIDDEN, message));
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        if headers.get_all(header::HOST).iter().count() != 1 || !self.is_own(host) {
            return forbidden(
                "That Host is not the hub's. Use the address that it printed, or serve with --allow-host.",
            );
        }
        let is_same = |origin: &str| {
            let rest = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
            rest.is_some_and(|rest| rest.eq_ignore_ascii_case(host))
        };
        if headers.get_all(header::ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(is_same)) {
            return Ok(());
        }
        forbidden("That Origin is not the hub's. Pages of other sites cannot use it.")
    }

    pub fn check_token(&self, headers: &HeaderMap) -> Answer<()> {
        if bearer(headers).is_some_and(|given| locked(&self.tokens).contains(&given)) {
            return Ok(());
        }
        let message = "The token is missing or wrong. Send the one that `bailiwick serve` printed, \
                       as `Authorization: Bearer TOKEN`.";
        Err(Problem::new(StatusCode::UNAUTHORIZED, message))
    }

    pub fn spend_ticket(&self, headers: &HeaderMap) -> Answer<()> {
        let given = bearer(headers);
        let ticket = locked(&self.ticket).take_if(|(ticket, _)| given == Some(*ticket));
        let message = "That sign-in link is used up. Open the link that `bailiwick serve` printed.";
        let fresh = ticket.filter(|(_, made)| made.elapsed() < TICKET_LIFE);
        fresh.map(drop).ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, message))
    }

    /// Any port passes, since a tunnel changes it.
    fn is_own(&self, host: &str) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
        let (name, bound) = (authority.host(), self.address.ip());
        let is_listened_on = |ip: IpAddr| ip.is_loopback() || ip == bound || bound.is_unspecified();
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_listened_on)
            || self.other_hosts.iter().any(|other| other.eq_ignore_ascii_case(name) || other.eq_ignore_ascii_case(host))
    }
}

/// Hashes are compared, so the time that it takes tells nothing about a token.
fn bearer(headers: &HeaderMap) -> Option<Hash> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| Hash::of(token.trim().as_bytes()))
}

fn secret() -> Result<String, getrandom::Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access() -> Access {
        Access::new(([127, 0, 0, 1], 7420).into(), vec!["box.example".into()])
    }

    #[test]
    fn only_its_own_names_are_hosts() {
        for host in ["127.0.0.1:7420", "LOCALHOST:9000", "[::1]:7420", "box.example:443"] {
            assert!(access().is_own(host), "{host}");
        }
        for host in ["", "other.example", "127.0.0.1.other.example", "other@localhost", "192.0.2.1:7420"] {
            assert!(!access().is_own(host), "{host}");
        }
    }

    #[test]
    fn a_ticket_works_once_and_is_no_token() {
        let access = access();
        let ticket = format!("Bearer {}", access.new_ticket().unwrap());
        let headers = HeaderMap::from_iter([(header::AUTHORIZATION, ticket.parse().unwrap())]);
        assert!(access.check_token(&headers).is_err() && access.spend_ticket(&HeaderMap::new()).is_err());
        assert!(access.spend_ticket(&headers).is_ok());
        assert!(access.spend_ticket(&headers).is_err());
    }
}
