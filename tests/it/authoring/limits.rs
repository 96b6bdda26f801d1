//! A second tool for the Python and JavaScript projects, which goes past its claims and limits.

use std::fs;
use std::path::Path;

use crate::support::World;

const PYTHON: &str = r#"
@dataclass
class Mode:
    mode: str


@tool(claims=lambda args: [])
def misbehave(args: Mode) -> str:
    """Goes past a limit."""
    if args.mode == "peek":
        return open("notes.txt").read()
    if args.mode == "crash":
        raise ValueError("broken on purpose")
    hoard = []
    while True:
        if args.mode == "hoard":
            hoard.append(bytearray(1 << 24))


Tool = export_tools(count_words, misbehave)
"#;

const JAVASCRIPT: &str = r#"
const misbehave = defineTool({
  name: "misbehave",
  description: "Goes past a limit.",
  args: { mode: arg.string("Which.") },
  claims: () => [],
  call({ mode }) {
    if (mode === "peek") return readText("notes.txt");
    if (mode === "crash") throw new Error("broken on purpose");
    const hoard = [];
    for (;;) if (mode === "hoard") hoard.push(new Uint8Array(1 << 24).fill(1));
  },
});

export const tool = exportTools(countWords, misbehave);
"#;

/// Replaces the last line of a new project's source, which exports its tools.
pub fn add_tool(project: &Path) {
    let python = project.join("plugin.py");
    let (path, addition) =
        if python.exists() { (python, PYTHON) } else { (project.join("plugin.js"), JAVASCRIPT) };
    let source = fs::read_to_string(&path).unwrap();
    let (kept, _export) = source.trim_end().rsplit_once('\n').unwrap();
    fs::write(path, format!("{kept}{addition}")).unwrap();
}

pub fn assert_contained(world: &World) {
    let misbehave = |mode: &str| world.run(["call", "misbehave", &format!("mode={mode}")]);
    misbehave("peek").fails(1, "did not claim");
    misbehave("hoard").fails(1, "memory limit of 256 MB");
    misbehave("crash").fails(1, "broken on purpose");
    world.config("limits.time_s = 1");
    misbehave("spin").fails(1, "time limit");
}
