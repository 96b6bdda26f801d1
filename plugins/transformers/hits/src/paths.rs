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
    let paths = || listing.paths.iter().map(String::as_str);
    let finish = |mut out: Vec<String>| {
        out.insert(0, format!("{} paths", listing.paths.len()));
        out.extend(listing.others.iter().take(30).map(|line| line.to_string()));
        if listing.others.len() > 30 {
            out.push(format!("and {} more other lines", listing.others.len() - 30));
        }
        said(&out)
    };
    let counted = |depth: usize| -> Vec<String> {
        let folders = groups(paths().map(|path| (ancestor(path, depth), path)));
        folders.iter().map(|same| format!("{} ({})", ancestor(same[0], depth), same.len())).collect()
    };
    let crowded = if listing.paths.len() <= 200 { usize::MAX } else { 100 };
    let named = [crowded, 30, 10, 3].into_iter().map(|limit| by_folder(paths(), limit));
    named.chain((1..=10).rev().map(counted)).map(finish).find(|plan| fits(plan, &[], budget))
}

/// The folder above a path that is at most `depth` deep.
fn ancestor(path: &str, depth: usize) -> &str {
    path.match_indices('/').take(depth).last().map_or("./", |(slash, _)| &path[..=slash])
}
