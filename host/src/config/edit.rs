//! `config get` and `config set`, which keep the file's comments and layout.

use toml_edit::{DocumentMut, Item, Key};

use super::{Config, ConfigError, LimitSettings, syntax};
use crate::home::{self, Home};

/// The value in force for a dotted key, or for the whole config; `None` when it is not set.
pub fn get(home: &Home, config: &Config, key: Option<&str>) -> Result<Option<toml::Value>, ConfigError> {
    let mut all = syntax(&home.config_file(), toml::Table::try_from(config))?;
    let limits = LimitSettings::from(config.limits_for(""));
    all.insert("limits".into(), syntax(&home.config_file(), toml::Value::try_from(limits))?);
    let all = toml::Value::Table(all);
    let Some(key) = key else { return Ok(Some(all)) };
    let found = parts(key)?.iter().try_fold(&all, |value, part| value.get(part.get())).cloned();
    if found.is_none()
        && let Err(error) = edited(home, "", key, "0".into())
        && error.to_string().contains("unknown field")
    {
        return Err(error);
    }
    Ok(found)
}

/// Sets a dotted key. The value is read as TOML where the key takes that, else as a string.
pub fn set(home: &Home, key: &str, value: &str) -> Result<(), ConfigError> {
    let _lock = home.lock("config")?;
    let path = std::fs::canonicalize(home.config_file()).unwrap_or_else(|_| home.config_file());
    let text = home::read_optional(&path)?.unwrap_or_default();
    let as_string = || edited(home, &text, key, value.into());
    let new = match value.parse::<toml_edit::Value>() {
        Ok(typed) => edited(home, &text, key, typed).or_else(|error| as_string().map_err(|_| error)),
        Err(_) => as_string(),
    };
    Ok(home::write_atomically(&path, new?.as_bytes())?)
}

fn edited(home: &Home, text: &str, key: &str, value: toml_edit::Value) -> Result<String, ConfigError> {
    let path = home.config_file();
    let mut document: DocumentMut = syntax(&path, text.parse())?;
    let mut item = document.as_item_mut();
    for part in parts(key)? {
        let table =
            item.as_table_like_mut().ok_or_else(|| ConfigError::key(key, "its parent is not a table"))?;
        let mut implicit = toml_edit::Table::new();
        implicit.set_implicit(true);
        item = table.entry(part.get()).or_insert(Item::Table(implicit));
    }
    let decor = item.as_value().map(|old| old.decor().clone());
    *item = Item::Value(value);
    if let (Some(decor), Some(new)) = (decor, item.as_value_mut()) {
        *new.decor_mut() = decor;
    }
    let new = document.to_string();
    if Config::parse(&path, text).is_ok() {
        // The fault is in the new value, so a line number would point at text that is not on disk.
        toml::from_str::<Config>(&new).map_err(|error| ConfigError::key(key, error.message()))?;
    }
    Config::parse(&path, &new)?;
    Ok(new)
}

fn parts(key: &str) -> Result<Vec<Key>, ConfigError> {
    Key::parse(key).map_err(|_| {
        ConfigError::key(key, "not a dotted key; put a part with other characters in double quotes")
    })
}
