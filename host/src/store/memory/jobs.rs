//! Stores up to when each job's scheduled runs are done, and the record of its runs.

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use crate::store::{Store, StoreError, Survive, json, to_json};
use crate::system::time::now;

/// If a job's last run is further in the future than this, the clock was wrong, and its schedule starts afresh.
/// If the clock was set back by less, the job waits, so that it does not run twice.
const CLOCK_STEP_MS: i64 = 10 * 60_000;

/// One run of a job.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct JobRun {
    /// RFC 3339.
    pub started: String,
    /// Unset while it runs, and after a crash.
    pub ok: Option<bool>,
    pub outcome: String,
    /// The id of the session of a prompt job.
    pub session: Option<String>,
    /// In dollars. Unset if it used no model, or the model has no price.
    pub cost: Option<f64>,
    /// How each attempt at the prompt ended.
    pub attempts: Vec<String>,
}

impl Store {
    /// A job's key, and the time up to which its scheduled runs are done. A new job starts at `first`.
    pub fn job_progress(&self, workspace: &str, name: &str, first: i64) -> Result<(i64, i64), StoreError> {
        self.write(Survive::Kill, |db| {
            let add = "INSERT OR IGNORE INTO jobs (workspace, name, served) VALUES (?1, ?2, ?3)";
            db.execute(add, params![workspace, name, first])?;
            let reset = "UPDATE jobs SET served = ?3 WHERE workspace = ?1 AND name = ?2 AND served > ?4";
            db.execute(reset, params![workspace, name, first, now() + CLOCK_STEP_MS])?;
            db.query_row(
                "SELECT key, served FROM jobs WHERE workspace = ?1 AND name = ?2",
                [workspace, name],
                |row| row.try_into(),
            )
        })
    }

    /// Records the start of a run, which counts for every scheduled time so far. Gives the run's key.
    pub fn start_job_run(&self, job: i64, run: &JobRun) -> Result<i64, StoreError> {
        self.write(Survive::PowerCut, |db| {
            db.execute("UPDATE jobs SET served = ?2 WHERE key = ?1", [job, now()])?;
            db.prepare("INSERT INTO job_runs (job, record) VALUES (?1, ?2)")?
                .insert(params![job, to_json(run)?])
        })
    }

    pub fn save_job_run(&self, key: i64, run: &JobRun) -> Result<(), StoreError> {
        let sql = "UPDATE job_runs SET record = ?2 WHERE key = ?1";
        self.write(Survive::PowerCut, |db| db.execute(sql, params![key, to_json(run)?]).map(drop))
    }

    pub fn latest_job_run(&self, job: i64) -> Result<Option<JobRun>, StoreError> {
        let sql = "SELECT record FROM job_runs WHERE job = ?1 ORDER BY key DESC LIMIT 1";
        self.read(|db| db.query_row(sql, [job], |row| json(row, 0)).optional())
    }
}
