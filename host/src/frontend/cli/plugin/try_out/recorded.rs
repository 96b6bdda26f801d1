//! Reads recorded outputs back as they were before shaping.

use std::io::{Cursor, Read};

use crate::access::{Grants, OutputSource};
use crate::output::{Reader, ShapingRequest, can_be_transformed};
use crate::sandbox::Origin;
use crate::secrets::Redacted;
use crate::store::{CallRecord, OutputListing, Status, Store, StoreError};

/// The tools whose output is a person's or another agent's command, read at a shell.
const AT_SHELL: [&str; 2] = ["exec", "compress"];

/// A workspace's outputs that a transformer with these grants would be asked about, newest first.
pub fn in_scope(store: &Store, workspace: &str, grants: &Grants) -> Result<Vec<OutputListing>, StoreError> {
    let mut outputs = store.workspace_outputs(workspace)?;
    outputs.retain(|output| {
        let source = OutputSource::new(&output.tool, shell_line(output).map(Redacted::as_str));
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
) -> Result<Option<(Box<dyn Read + Send>, ShapingRequest)>, StoreError> {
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
    let origin = Origin { tool: output.tool.clone(), command, exit_code };
    Ok(Some((text, ShapingRequest::of_command(origin, reader))))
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
