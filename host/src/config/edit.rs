//! `config get`, `set` and `unset`, which keep the file's comments and layout.

use toml_edit::{Item, Key, Value};

use super::{Config, ConfigError, LimitSettings, SETTINGS, rewrite_file, syntax, toml_file};
use crate::model::{Provider, same_provider};
use crate::system::Home;

/// The value in force for a dotted key, or for the whole config; `None` when it is not set.
pub fn get(home: &Home, config: &Config, key: Option<&str>) -> Result<Option<toml::Value>, ConfigError> {
    let mut all = syntax(&home.config_file(), toml::Table::try_from(config))?;
    let limits = LimitSettings::from(config.limits_for(""));
    all.insert("limits".into(), syntax(&home.config_file(), toml::Value::try_from(limits))?);
    let all = toml::Value::Table(all);
    let Some(key) = key else { return Ok(Some(all)) };
    let found = parts(key)?.iter().try_fold(&all, |value, part| value.get(part.get())).cloned();
    if found.is_none() {
        check_known(home, key)?;
    }
    Ok(found)
}

/// Sets a dotted key. The value is read as TOML where the key takes that, else as a string.
pub fn set(home: &Home, key: &str, value: &str) -> Result<(), ConfigError> {
    let is_setting = matches!(&parts(key)?[..], [plugins, _, settings, _, ..] if plugins.get() == SETTINGS[0] && settings.get() == SETTINGS[2]);
    let is_model = matches!(&parts(key)?[..], [only] if only.get() == "model");
    // A plugin must read a setting as it was typed, so a date or `3.10` is stored as a string.
    let typed = value.parse::<Value>().ok().filter(|typed| match typed {
        Value::Integer(_) | Value::Float(_) if is_setting => toml_file::prints_as_written(value),
        Value::Datetime(_) => !is_setting,
        _ => true,
    });
    rewrite_file(home, |path, text| {
        if is_model && let Ok(old) = Config::parse(path, text) {
            check_address(&old, typed.as_ref().and_then(Value::as_str).unwrap_or(value))?;
        }
        let as_string = || edited(home, text, key, value.into());
        match typed {
            Some(typed) => edited(home, text, key, typed).or_else(|error| as_string().map_err(|_| error)),
            None => as_string(),
        }
    })
}

/// One provider's key must not go to the `base_url` that was set for another.
fn check_address(old: &Config, model: &str) -> Result<(), ConfigError> {
    let provider = model.split('/').next().and_then(Provider::named);
    match &old.model {
        Some(old_model)
            if old.base_url.is_some()
                && !same_provider(old_model, model)
                && provider.is_some_and(|provider| provider.needs_key) =>
        {
            let cause = format!(
                "`base_url` is set for `{old_model}`, and would get the new provider's key; first run `cofferdam config unset base_url`"
            );
            Err(ConfigError::key("model", cause))
        }
        _ => Ok(()),
    }
}

/// Removes a dotted key, so that its default applies. A key that is not in the file is no error.
pub fn unset(home: &Home, key: &str) -> Result<(), ConfigError> {
    let parts = parts(key)?;
    rewrite_file(home, |path, text| {
        let mut was_set = false;
        let new = toml_file::edit(text, |document| {
            let Some((last, parents)) = parts.split_last() else { return Ok(()) };
            let parent = parents
                .iter()
                .try_fold(document.as_item_mut(), |item, part| item.as_table_like_mut()?.get_mut(part.get()));
            was_set =
                parent.and_then(Item::as_table_like_mut).and_then(|table| table.remove(last.get())).is_some();
            Ok(())
        });
        if !was_set {
            check_known(home, key)?;
        }
        let new = syntax(path, new)?;
        if Config::parse(path, text).is_ok() {
            Config::parse(path, &new)?;
        }
        Ok(new)
    })
}

fn check_known(home: &Home, key: &str) -> Result<(), ConfigError> {
    match edited(home, "", key, "0".into()) {
        Err(error) if error.to_string().contains("unknown field") => Err(error),
        _ => Ok(()),
    }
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
