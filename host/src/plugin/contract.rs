//! Checks the names that a component imports and exports against the plugin contract in `wit/`.

use crate::access::PluginKind;

pub const PACKAGE: &str = "cofferdam:plugin/";
/// The contract is `0.1.PATCH`. A patch only adds, so a plugin built for an earlier one runs as it is.
const PATCH: u32 = 3;

/// The kinds that a component exports, or why this host cannot run it. A component of another host
/// has none.
pub fn exported_kinds(imports: &[String], exports: &[String]) -> Result<Vec<PluginKind>, String> {
    for (_, version) in interfaces(imports).chain(interfaces(exports)) {
        let patch = version.strip_prefix("0.1.").and_then(|patch| patch.parse::<u32>().ok());
        if patch.is_none_or(|patch| patch > PATCH) {
            return Err(format!(
                "it was built for version {version} of the plugin contract, and this cofferdam has 0.1.0 to 0.1.{PATCH}; upgrade cofferdam or rebuild the plugin"
            ));
        }
    }
    let kind = |(interface, _)| match interface {
        "tool" => Ok(PluginKind::Tool),
        "transformer" => Ok(PluginKind::Transformer),
        "distiller" => Ok(PluginKind::Distiller),
        _ => Err(format!(
            "it exports `{PACKAGE}{interface}`, which is not a kind of plugin that this cofferdam knows; upgrade cofferdam or rebuild the plugin"
        )),
    };
    interfaces(exports).map(kind).collect()
}

/// The interface and the version of each name that belongs to the contract.
fn interfaces(names: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let own = names.iter().filter_map(|name| name.strip_prefix(PACKAGE));
    own.map(|name| name.split_once('@').unwrap_or((name, "(none)")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(import: &str, export: &str) -> Result<Vec<PluginKind>, String> {
        exported_kinds(&[format!("{PACKAGE}{import}")], &[format!("{PACKAGE}{export}")])
    }

    #[test]
    fn every_patch_up_to_that_of_the_wit_folder_is_accepted() {
        assert!(
            include_str!("../../../wit/types.wit")
                .contains(&format!("package cofferdam:plugin@0.1.{PATCH};"))
        );
        for patch in 0..=PATCH {
            assert_eq!(kinds("types@0.1.0", &format!("tool@0.1.{patch}")), Ok(vec![PluginKind::Tool]));
        }
    }

    #[test]
    fn later_version_or_unknown_export_is_refused_by_name() {
        for version in [&format!("0.1.{}", PATCH + 1), "0.2.0", "1.0.0", "0.1.0-rc1"] {
            assert!(kinds(&format!("types@{version}"), "tool@0.1.0").unwrap_err().contains(version));
        }
        assert!(kinds("types@0.1.0", "planner@0.1.0").unwrap_err().contains("cofferdam:plugin/planner"));
    }
}
