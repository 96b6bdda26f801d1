//! Each module uses only those that `docs/architecture.md` lists before it.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::repository;

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn each_module_uses_only_the_modules_before_it() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Module |")).skip(2);
    let order: Vec<_> = rows.map_while(|row| row.split('`').nth(1)).collect();
    let rank = |module: &str| order.iter().position(|listed| *listed == module);

    let source = repository().join("host/src");
    // Also finds a path that leaves its module through `super`, and any `crate::{…}`.
    let paths = Regex::new(r"\b(crate::|(?:super::)+)(\w+|\{)").unwrap();
    for file in files(&source).iter().filter(|file| file.extension().is_some_and(|end| end == "rs")) {
        let name = file.strip_prefix(&source).unwrap().with_extension("");
        let module = name.iter().next().unwrap().to_str().unwrap();
        if matches!(module, "lib" | "main") {
            continue;
        }
        let own = rank(module).unwrap_or_else(|| panic!("the page does not list `{module}`"));
        let depth = name.iter().count() - usize::from(name.ends_with("mod"));
        let text = fs::read_to_string(file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for path in paths.captures_iter(line) {
                let from_root = &path[1] == "crate::" || path[1].matches("super").count() >= depth;
                let is_earlier = rank(&path[2]).is_some_and(|used| used <= own);
                assert!(!from_root || is_earlier, "{} uses {}", name.display(), &path[0]);
            }
        }
    }
}
