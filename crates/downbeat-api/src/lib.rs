#![doc = include_str!("../README.md")]

mod again;
mod changes;
#[cfg(feature = "client")]
mod client;
mod compare;
mod folders;
mod goal;
mod land;
mod queries;
mod race;
mod report;
mod requests;
mod responses;
mod schedules;
mod upkeep;

pub use self::again::*;
pub use self::changes::*;
#[cfg(feature = "client")]
pub use self::client::*;
pub use self::compare::*;
pub use self::folders::*;
pub use self::goal::*;
pub use self::land::*;
pub use self::queries::*;
pub use self::race::*;
pub use self::report::*;
pub use self::requests::*;
pub use self::responses::*;
pub use self::schedules::*;
pub use self::upkeep::*;

/// The largest request body: room for the largest prompt, escaped, with its attachments.
pub const BODY_BYTES: usize = 64 << 20;
/// The request header that makes a retry harmless.
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// The response header of the event stream that holds the cursor it starts after.
pub const START_CURSOR: &str = "downbeat-cursor";

/// Reads a struct from a JSON object only. Serde would also fill it from an array.
fn object<'de, D: serde::Deserializer<'de>, T: serde::de::DeserializeOwned>(
    json: D,
) -> Result<T, D::Error> {
    let fields = serde::Deserialize::deserialize(json)?;
    serde_json::from_value(serde_json::Value::Object(fields)).map_err(serde::de::Error::custom)
}
