//! Each plugin's small private store.

use rusqlite::{OptionalExtension, params};

use super::{Store, StoreError, Survive};

impl Store {
    pub fn state_get(&self, plugin: &str, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let sql = "SELECT value FROM plugin_state WHERE plugin = ?1 AND name = ?2";
        self.read(|db| db.query_row(sql, [plugin, name], |row| row.get(0)).optional())
    }

    pub fn state_keys(&self, plugin: &str) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT name FROM plugin_state WHERE plugin = ?1 ORDER BY name";
        self.read(|db| db.prepare(sql)?.query_map([plugin], |row| row.get(0))?.collect())
    }

    /// Stores a value, or gives `false` when the plugin would then hold more than `quota` bytes.
    pub fn state_set(&self, plugin: &str, name: &str, value: &[u8], quota: u64) -> Result<bool, StoreError> {
        self.write(Survive::Kill, |db| {
            let sql = "SELECT total(octet_length(name) + length(value)) FROM plugin_state WHERE plugin = ?1 AND name != ?2";
            let others: f64 = db.query_row(sql, [plugin, name], |row| row.get(0))?;
            let fits = others as u64 + (name.len() + value.len()) as u64 <= quota;
            if fits {
                db.execute("INSERT OR REPLACE INTO plugin_state VALUES (?1, ?2, ?3)", params![plugin, name, value])?;
            }
            Ok(fits)
        })
    }

    /// Deletes one value, or without a name all of the plugin's.
    pub fn state_delete(&self, plugin: &str, name: Option<&str>) -> Result<(), StoreError> {
        let sql = "DELETE FROM plugin_state WHERE plugin = ?1 AND name = coalesce(?2, name)";
        self.write(Survive::Kill, |db| db.execute(sql, params![plugin, name]).map(drop))
    }
}
