//! Reads the output of `find` and `ls -R`, and writes it folder by folder.

use cofferdam_sdk::Plan;
use transformer_lines::{by_folder, fits, groups, is_path, said};

/// Paths, and the lines between them that are something else.
pub struct Listing<'a> {
    pub paths: Vec<String>,
    others: Vec<&'a str>,
}

/// Reads a text that is nearly all paths.
pub fn parse<'a>(lines: &[&'a str]) -> Option<Listing<'a>> {
    let is_heading = |line: &str| line.ends_with(':') && !line.contains(' ');
    let recursive =
        is_heading(lines.first()?) && lines.iter().any(|line| is_heading(line) && line.contains('/'));
    let mut listing = Listing { paths: Vec::new(), others: Vec::new() };
    let mut folder = "";
    for &line in lines.iter().filter(|line| !line.is_empty()) {
        let plain = !line.contains([':', '\t']) && !line.starts_with(' ') && line.matches(' ').count() <= 3;
        if recursive && is_heading(line) {
            folder = line.trim_end_matches([':', '/']);
        } else if recursive && plain {
            listing.paths.push(format!("{folder}/{line}"));
        } else if plain && line.split(' ').next().is_some_and(is_path) {
            listing.paths.push(line.into());
        } else {
            listing.others.push(line);
        }
    }
    (listing.paths.len() >= 5 && listing.others.len() * 9 <= listing.paths.len()).then_some(listing)
}

/// Names as many files as fit; failing that, counts them in ever higher folders.
pub fn plan(listing: &Listing, budget: usize) -> Option<Plan> {
    let bytes: usize = listing.paths.iter().map(String::len).sum();
    // Whole paths are easier to use, so their shared folder is taken out only if grouping them saves little.
    plan_under("", listing, budget)
        .filter(|plan| fits(plan, &[], bytes / 10 * 9))
        .or_else(|| plan_under(long_shared_folder(&listing.paths), listing, budget))
}

fn plan_under(top: &str, listing: &Listing, budget: usize) -> Option<Plan> {
    let paths = || listing.paths.iter().map(|path| &path[top.len()..]);
    let finish = |mut out: Vec<String>| {
        out.insert(
            0,
            format!("{} paths{}{top}", listing.paths.len(), if top.is_empty() { "" } else { " under " }),
        );
        out.extend(crate::describe_others(&listing.others));
        said(&out)
    };
    let counted = |depth: usize| -> Vec<String> {
        let folders = groups(paths().map(|path| (ancestor(path, depth), path)));
        folders.iter().map(|same| format!("{} ({})", ancestor(same[0], depth), same.len())).collect()
    };
    let named = [usize::MAX, 100, 30, 10, 3].into_iter().map(|limit| by_folder(paths(), limit));
    named.chain((1..=10).rev().map(counted)).map(finish).find(|plan| fits(plan, &[], budget))
}

/// The folder that holds all the paths, if it is long enough to be worth saying only once.
fn long_shared_folder(paths: &[String]) -> &str {
    let mut shared = paths.first().map_or("", String::as_str);
    for path in paths {
        let is_above =
            |folder: &str| folder.ends_with('/') && path.len() > folder.len() && path.starts_with(folder);
        while !shared.is_empty() && !is_above(shared) {
            shared = shared.trim_end_matches('/').rfind('/').map_or("", |slash| &shared[..=slash]);
        }
    }
    if shared.len() >= 40 { shared } else { "" }
}

/// The folder above a path that is at most `depth` deep.
fn ancestor(path: &str, depth: usize) -> &str {
    path.match_indices('/').take(depth).last().map_or("./", |(slash, _)| &path[..=slash])
}
