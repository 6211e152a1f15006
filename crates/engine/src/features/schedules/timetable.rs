//! When a schedule is due: a cron expression, read on the clocks of one time zone.
//!
//! If both day and weekday are given, either is enough. When the clocks change, a `*` or a step in the minute or hour
//! is due whenever the clock matches: twice in a repeated hour, and never in a skipped one.

use bailiwick_text as text;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::base::outcome::Refusal;

const MAX_CRON_BYTES: usize = 1000;
const CRON_ADVICE: &str = "Give minute, hour, day, month and weekday, as in \"30 2 * * MON-FRI\", or @daily.";
/// Missed times are counted no further than this.
pub(crate) const MAX_COUNTED: usize = 1000;

pub(crate) struct Timetable {
    cron: Cron,
    zone: TimeZone,
}

impl Timetable {
    /// Without `zone`, the system's.
    pub fn new(cron: &str, zone: Option<&str>) -> Result<Self, Refusal> {
        let wrong = |cause: &str| {
            let (cron, cause) = (text::one_line(cron, 80), text::one_line(cause, 200));
            Refusal::error(format!("\"{cron}\" is no cron expression: {}.", cause.trim_end_matches('.')), CRON_ADVICE)
        };
        if cron.len() > MAX_CRON_BYTES {
            return Err(wrong(&format!("it is over {MAX_CRON_BYTES} bytes long")));
        }
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parser = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(cron).map_err(|cause| wrong(&cause.to_string()))?;
        let zone = match zone {
            Some(name) => TimeZone::get(name).ok(),
            None => TimeZone::try_system().ok(),
        }
        .filter(|zone| zone.iana_name().is_some())
        .ok_or_else(|| unknown_zone(zone))?;
        Ok(Self { cron, zone })
    }

    pub fn zone(&self) -> &str {
        self.zone.iana_name().unwrap_or_default()
    }

    /// The first due time later than `ms`.
    pub fn after(&self, ms: i64) -> Result<i64, Refusal> {
        let start =
            Timestamp::from_second(ms.div_euclid(1000)).ok().map(|start| start.to_zoned_datetime(self.zone.clone()));
        let next = start.and_then(|start| self.cron.find_next_occurrence(&start, false).ok());
        let never = || Refusal::error("That cron expression names a date that never comes.", CRON_ADVICE);
        next.map(|next| next.timestamp().as_millisecond()).ok_or_else(never)
    }

    /// How many due times lie after `from`, up to and including `until`.
    pub fn count(&self, from: i64, until: i64) -> usize {
        let times = std::iter::successors(Some(from), |time| self.after(*time).ok());
        times.skip(1).take_while(|time| *time <= until).take(MAX_COUNTED).count()
    }
}

/// `ms` in RFC 3339 on the clocks of `zone`.
pub(crate) fn local(ms: i64, zone: &str) -> String {
    match (Timestamp::from_millisecond(ms), TimeZone::get(zone)) {
        (Ok(time), Ok(zone)) => time.to_zoned_datetime(zone).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string(),
        _ => text::moment(ms),
    }
}

fn unknown_zone(name: Option<&str>) -> Refusal {
    let what = match name {
        Some(name) => format!("This system knows no time zone \"{}\".", text::one_line(name, 80)),
        None => "This system's time zone has no name.".to_owned(),
    };
    Refusal::error(what, "Give a zone such as Europe/Berlin or UTC. All but UTC need the tzdata package.")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ZONE: &str = "America/New_York";

    fn times(cron: &str, start: &str) -> Vec<String> {
        let timetable = Timetable::new(cron, Some(ZONE)).unwrap();
        let start = start.parse::<Timestamp>().unwrap().as_millisecond();
        let times = std::iter::successors(Some(start), |time| timetable.after(*time).ok());
        times.skip(1).take(3).map(|time| local(time, ZONE)[8..].replace(":00-", "-")).collect()
    }

    #[test]
    fn a_fixed_time_that_the_clocks_skip_is_due_straight_after_the_jump() {
        let start = "2027-03-13T12:00-05:00";
        assert_eq!(times("30 2 * * *", start), ["14T03:00-04:00", "15T02:30-04:00", "16T02:30-04:00"]);
        assert_eq!(times("30 2,14 * * *", start), ["13T14:30-05:00", "14T03:00-04:00", "14T14:30-04:00"]);
    }

    #[test]
    fn a_fixed_time_that_the_clocks_repeat_is_due_once() {
        let start = "2027-11-07T00:00-04:00";
        assert_eq!(times("30 1 * * *", start), ["07T01:30-04:00", "08T01:30-05:00", "09T01:30-05:00"]);
        assert_eq!(times("30 1,13 * * *", start), ["07T01:30-04:00", "07T13:30-05:00", "08T01:30-05:00"]);
        assert_eq!(times("30 1 * * *", "2027-11-07T01:10-05:00")[0], "08T01:30-05:00");
    }

    #[test]
    fn an_interval_keeps_its_pace_while_the_clocks_change() {
        let hourly = |start| times("30 * * * *", start);
        assert_eq!(hourly("2027-03-14T01:00-05:00"), ["14T01:30-05:00", "14T03:30-04:00", "14T04:30-04:00"]);
        assert_eq!(hourly("2027-11-07T01:00-04:00"), ["07T01:30-04:00", "07T01:30-05:00", "07T02:30-05:00"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_expression_is_refused_or_leads_forward(
            cron in r"((\*|[0-9]{1,2}|[0-9]-[0-9]|\*/[0-9]|L|5#2|é) ){4}(\*|[0-9]|5L|5#2)",
            now in 0..4_000_000_000_000_i64,
        ) {
            if let Ok(next) = Timetable::new(&cron, Some(ZONE)).and_then(|timetable| timetable.after(now)) {
                prop_assert!(next > now);
            }
        }
    }
}
