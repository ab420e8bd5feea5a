//! What a session can be given: the options that agents offer, and folders.

use downbeat_domain::OptionsView;

use super::{Client, Result};
use crate::{FolderListing, FoldersQuery, OptionsRequest};

impl Client {
    /// The modes, models, options and slash commands that a session's agent last offered.
    pub async fn options(&self, session: &str) -> Result<OptionsView> {
        self.get(&["sessions", session, "options"])?.json().await
    }

    /// Starts an agent only to learn what it offers. Nothing is stored, and a repeat asks again.
    ///
    /// # Errors
    ///
    /// `invalid_argument` for an unknown agent, folder or model, and `subject_state` if the agent
    /// does not start.
    pub async fn options_of_agent(&self, request: &OptionsRequest) -> Result<OptionsView> {
        self.post(&["options"])?.body(request)?.json().await
    }

    /// The folders in `path` on the daemon's machine, by default in the user's home.
    ///
    /// # Errors
    ///
    /// `invalid_argument` unless it is the absolute path of a folder that can be read.
    pub async fn folders(&self, path: Option<&str>) -> Result<FolderListing> {
        let query = FoldersQuery { path: path.map(str::to_owned) };
        self.get(&["folders"])?.query(&query).json().await
    }
}
