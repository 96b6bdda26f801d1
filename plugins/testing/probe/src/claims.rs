//! Claims written as `KIND` or `KIND:TARGET`.

use cofferdam_sdk::{Claim, Command, Result};

pub fn parse(text: &str) -> Result<Claim> {
    let (kind, target) = text.split_once(':').unwrap_or((text, ""));
    let target = target.to_owned();
    Ok(match kind {
        "read" => Claim::Read(target),
        "write" => Claim::Write(target),
        "read-tree" => Claim::ReadTree(target),
        "write-tree" => Claim::WriteTree(target),
        "net-read" => Claim::NetRead(target),
        "net-write" => Claim::NetWrite(target),
        "state-read" => Claim::StateRead,
        "state-write" => Claim::StateWrite,
        "exclusive" => Claim::Exclusive,
        "run" => Claim::Run(Command { line: target, read_only: false, network: false, unconfined: false }),
        "spin" => crate::limits::spin(),
        _ => return Err(format!("unknown claim `{text}`").into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn target_may_hold_a_colon() {
        assert_eq!(parse("net-read:localhost:80"), Ok(Claim::NetRead("localhost:80".into())));
    }
}
