pub mod call;
pub mod calls;
pub mod playground;
pub mod sign_in;
pub mod skill;
pub mod skills;
pub mod ticket;
pub mod waiting;

/// The query of a page that lists things.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Listing {
    page: String,
    skill: String,
    state: String,
    caller: String,
    domain: String,
}
