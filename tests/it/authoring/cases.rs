//! What `cases.toml` can script and check, on plugins that are built already.

use std::path::Path;

use crate::network::Site;
use crate::support::{Ran, World, guest, repository};

fn test(world: &World, plugin: &Path, manifest: &str, cases: &str) -> Ran {
    let build = format!("[build]\ncommand = 'cp \"{}\" made.wasm'\noutput = 'made.wasm'", plugin.display());
    world.write(
        "mine/plugin.toml",
        format!("name = 'mine'\nversion = '1'\ndescription = ''\n{manifest}\n{build}"),
    );
    world.write("mine/cases.toml", format!("[[case]]\nname = 'one'\n{cases}"));
    world.run(["plugin", "test", "mine"])
}

#[test]
fn scripted_answers_stand_in_for_the_server() {
    let (world, site) = (World::new(), Site::plain());
    let url = site.url();
    let case = |method: &str, answer: &str| {
        let args = format!("{{ claims = ['net-write:127.0.0.1'], steps = [['http', '{method}', '{url}']] }}");
        let cases = format!(
            "tool = 'probe'\nargs = {args}\nexpected = 'ok 418 [x-tea: green] hi'\n[[case.http]]\nurl = '{url}'\n{answer}"
        );
        test(&world, &guest("probe"), "grants = ['net:127.0.0.1']", &cases)
    };
    let answer = "status = 418\nheaders = { x-tea = 'green' }\nbody = { base64 = 'aGk=' }";
    case("GET", answer).ok();
    case("POST", answer)
        .fails(1, &format!("no answer for POST {url}"))
        .fails(1, &format!("never requested GET {url}"));
    case("POST", &format!("method = 'post'\nrequest_body = 'x'\n{answer}"))
        .fails(1, "its body is \"\", not \"x\"");
    assert!(site.methods().is_empty());
}

#[test]
fn distiller_gets_the_scripted_reply() {
    let (world, summarise) = (World::new(), repository().join("host/bundled/summarise.wasm"));
    let chat = "chat = 'Ports'\ntranscript = [{ role = 'user', text = 'Which port?' }]\n";
    test(&world, &summarise, "grants = ['model']", chat).fails(1, "give one with `model = ");
    test(&world, &summarise, "grants = ['model']", &format!("{chat}model = 'The port is 8443.'"))
        .fails(1, "+The port is 8443.");
    world.run(["plugin", "test", "mine", "--update"]).ok();
    world.run(["plugin", "test", "mine"]).ok();
}

#[test]
fn files_can_be_binary_and_are_checked_afterwards() {
    let world = World::new();
    world.write("mine/samples/a.bin", [0xff, 0, 1]);
    world.write("private.txt", "mine alone");
    let case = |given: &str, wanted: &str| {
        let call =
            "tool = 'mine'\nargs = { args = ['rename a b'], write = ['.'] }\nexpected = \"ok\\n[exit 0]\"";
        test(
            &world,
            &guest("plain"),
            "grants = ['write:.']",
            &format!("{call}\nfiles.a = {given}\nexpected_files.b = {wanted}"),
        )
    };
    case("{ file = 'samples/a.bin' }", "{ base64 = '/wAB' }").ok();
    case("'text'", "{ base64 = '/wAB' }").fails(1, "`b` differs");
    case("{ file = '../private.txt' }", "''").fails(1, "must be in the project");
    case("{ hex = 'ff' }", "''").fails(1, "{ base64 = ");
}

#[test]
fn transformers_case_shows_what_it_printed_and_who_wins() {
    let world = World::new();
    world.write(
        "mine/rows.csv",
        format!("id,city,total\n{}", (0..900).map(|id| format!("{id},Oslo,{id}.5\n")).collect::<String>()),
    );
    let case = "input = 'rows.csv'\ncommand = 'report'\nexpected = ''";
    let manifest =
        "kind = 'transformer'\ngrants = ['shape:*']\nprogram.args = ['warn a note', 'without ,Oslo']";
    test(&world, &guest("plain"), manifest, case).fails(1, "it wins this output").fails(1, "printed: a note");
    // Its plan is over the budget, so the next one is asked.
    world.write(
        "mine/rows.csv",
        format!("id,city,total\n{}", (0..4000).map(|id| format!("{id},Bergen,{id}.5\n")).collect::<String>()),
    );
    test(&world, &guest("plain"), manifest, case).fails(1, "it loses this output to `data`");
}
