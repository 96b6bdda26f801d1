//! A tool that counts the words in a file.

use cofferdam_sdk::workspace::{self, FileError};
use cofferdam_sdk::{Claim, Output, Result, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

/// Counts the words in a text file.
#[derive(Deserialize, JsonSchema)]
struct CountWords {
    /// The file, relative to the workspace.
    path: String,
}

impl Tool for CountWords {
    const NAME: &'static str = "count_words";
    const READ_ONLY: bool = true;

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(vec![Claim::Read(self.path.clone())])
    }

    fn call(self) -> Result<Output> {
        let path = self.path;
        let mut bytes = Vec::new();
        loop {
            match workspace::read(&path, bytes.len() as u64, 1 << 20) {
                Ok(page) if page.is_empty() => break,
                Ok(page) => bytes.extend(page),
                Err(FileError::NotFound(_)) => {
                    return Err(format!("{path} does not exist; check the path").into());
                }
                Err(error) => return Err(error.into()),
            }
        }
        let words = String::from_utf8_lossy(&bytes).split_whitespace().count();
        Ok(Output::text(format!("{path} has {words} words")))
    }
}

cofferdam_sdk::tools!(CountWords);
