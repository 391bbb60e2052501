//! Reads times and durations from requests.

use std::time::Duration;

use jiff::Timestamp;
use prost_types::{Duration as WireDuration, Timestamp as WireTimestamp};
use skillet_skill::Problem;

use crate::problems::invalid;

pub(crate) fn duration(field: &str, value: Option<WireDuration>) -> Result<Option<Duration>, Problem> {
    let negative = |_| invalid(format!("`{field}` is negative."), "Leave it out, or use a positive time.");
    value.map(Duration::try_from).transpose().map_err(negative)
}

pub(crate) fn moment(field: &str, at: Option<WireTimestamp>) -> Result<Option<Timestamp>, Problem> {
    let out_of_range =
        |_| invalid(format!("`{field}` is out of range."), "Give a time between the years 1 and 9999.");
    at.map(|at| Timestamp::new(at.seconds, at.nanos).map_err(out_of_range)).transpose()
}
