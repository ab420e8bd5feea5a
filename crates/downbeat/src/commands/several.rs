//! Doing the same to each of several sessions.

use anyhow::Result;
use downbeat_api::ErrorBody;
use serde::Serialize;

use super::{Context, missing};
use crate::exit::{self, Exit, Refusal};
use crate::terminal::{self, OutputClosed};

/// Calls `act` on each of `sessions` in order, and prints the JSON or the text that it returns.
///
/// One that fails does not stop the rest, and the first failure gives the exit code. With several
/// sessions the JSON is an array, which holds an error in the place of each that failed.
pub async fn for_each<S, T: Serialize>(
    context: &Context,
    sessions: Vec<S>,
    mut act: impl AsyncFnMut(S) -> Result<(T, String)>,
) -> Result<Exit> {
    let is_alone = sessions.len() == 1;
    let mut values = Vec::new();
    let mut failure = None;
    for session in sessions {
        let result = match act(session).await {
            Err(error) if !is_alone => Err(missing::with_advice(context, error).await),
            result => result,
        };
        match result {
            result if is_alone => return result.and_then(|(it, text)| context.print(&it, || text)),
            Ok((value, _)) if context.json => values.push(serde_json::to_value(value)?),
            Ok((_, text)) => match terminal::print(text) {
                // The rest is still to be done, even if nobody reads about it.
                Err(error) if error.is::<OutputClosed>() => {}
                printed => printed?,
            },
            Err(error) if context.json => {
                let refusal = Refusal::of(&error);
                values.push(serde_json::to_value(ErrorBody::new(&refusal.code, &refusal.message))?);
                failure = failure.or(Some(refusal.exit()));
            }
            Err(error) => failure = failure.or(Some(exit::report(&error, false))),
        }
    }
    if context.json {
        terminal::print_json(&values)?;
    }
    Ok(failure.unwrap_or(Exit::Done))
}
