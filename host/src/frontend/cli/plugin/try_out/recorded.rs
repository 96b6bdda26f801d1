//! Reads recorded outputs back as they were before shaping.

use std::io::{Cursor, Read};

use crate::access::{Grants, OutputSource};
use crate::output::{CommandRun, Reader, ShapingRequest, can_be_transformed};
use crate::secrets::{Redacted, Redactor, count_markers};
use crate::store::{CallRecord, OutputListing, Status, Store, StoreError};

/// The tools whose output is a person's or another agent's command, read at a shell.
const AT_SHELL: [&str; 2] = ["exec", "compress"];

/// A workspace's outputs that a transformer with these grants would be asked about, newest first.
pub fn in_scope(store: &Store, workspace: &str, grants: &Grants) -> Result<Vec<OutputListing>, StoreError> {
    let mut outputs = store.workspace_outputs(workspace)?;
    outputs.retain(|output| {
        // A marker may have swallowed a part of the line, so it is not known what printed.
        let line = shell_line(output).filter(|line| count_markers(line.as_bytes()) == 0);
        let source = OutputSource::new(&output.tool, line.map(Redacted::as_str));
        can_be_transformed(&output.reason) && grants.may_shape(&source, &[])
    });
    Ok(outputs)
}

/// The line that printed an output. In other tools, an argument named `command` may mean anything.
pub fn shell_line(output: &OutputListing) -> Option<&Redacted> {
    output
        .command
        .as_ref()
        .filter(|_| output.tool.as_str() == "shell" || AT_SHELL.contains(&output.tool.as_str()))
}

/// The full text of an output, and how to shape it. `None` when the text was cut and has since been removed.
pub fn open(
    store: &Store,
    workspace: &str,
    output: &OutputListing,
    redactor: &Redactor,
) -> Result<Option<(impl Read + Send + use<>, ShapingRequest)>, StoreError> {
    let call = store.call(output.key)?;
    let reader = if AT_SHELL.contains(&output.tool.as_str()) { Reader::Shell } else { Reader::Tool };
    let command = shell_line(output).cloned();
    let exit_code = exit_code(&call).filter(|_| command.is_some());
    let text: Box<dyn Read + Send> = match &call.shaping.handle {
        Some(handle) => match store.open_artifact(handle, Some(workspace)) {
            Ok(file) => Box::new(file),
            Err(_) => return Ok(None),
        },
        None => {
            // The result is the original, then any notes of the host.
            let note = exit_code.map(|code| format!("[exit {code}]\n")).unwrap_or_default();
            Box::new(Cursor::new(call.result.strip_suffix(&note).unwrap_or(&call.result).to_owned()))
        }
    };
    let run = CommandRun { tool: output.tool.clone(), line: command.map(Redacted::into_string), exit_code };
    Ok(Some((text, ShapingRequest::of_command(run, reader, redactor))))
}

/// The code in the result's last line. Without one, the record tells only whether the command succeeded.
fn exit_code(call: &CallRecord) -> Option<i32> {
    let footer = call.result.lines().next_back().and_then(|line| line.strip_prefix("[exit "));
    let noted = footer.and_then(|rest| rest.split([';', ']']).next()?.parse().ok());
    noted.or(match call.status {
        Status::Ok => Some(0),
        Status::Failed => Some(1),
        _ => None,
    })
}
