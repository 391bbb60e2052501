//! How costs grow with the load, the fleet, the data and the catalogue.

pub mod components;
pub mod ledger;
pub mod tail;
pub mod workers;
