//! `config get` and `config set`, which keep the file's comments and layout.

use toml_edit::{Item, Key, Value};

use super::{Config, ConfigError, LimitSettings, SETTINGS, rewrite_file, syntax, toml_file};
use crate::system::Home;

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
    let is_setting = matches!(&parts(key)?[..], [plugins, _, settings, _, ..] if plugins.get() == SETTINGS[0] && settings.get() == SETTINGS[2]);
    // A plugin must read a setting as it was typed, so a date or `3.10` is stored as a string.
    let typed = value.parse::<Value>().ok().filter(|typed| match typed {
        Value::Integer(_) | Value::Float(_) if is_setting => toml_file::prints_as_written(value),
        Value::Datetime(_) => !is_setting,
        _ => true,
    });
    rewrite_file(home, |_, text| {
        let as_string = || edited(home, text, key, value.into());
        match typed {
            Some(typed) => edited(home, text, key, typed).or_else(|error| as_string().map_err(|_| error)),
            None => as_string(),
        }
    })
}

fn edited(home: &Home, text: &str, key: &str, mut value: Value) -> Result<String, ConfigError> {
    let (path, parts) = (home.config_file(), parts(key)?);
    let new = toml_file::edit(text, |document| {
        let mut item = document.as_item_mut();
        for part in parts {
            let table =
                item.as_table_like_mut().ok_or_else(|| format!("the parent of `{key}` is not a table"))?;
            item = table.entry(part.get()).or_insert(toml_file::implicit_table());
        }
        if let Some(old) = item.as_value() {
            *value.decor_mut() = old.decor().clone();
        }
        *item = Item::Value(value);
        Ok(())
    });
    let new = syntax(&path, new)?;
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
