//! Shapes one output of another agent, and stores what is taken out of it.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use super::calls::AgentCall;
use super::envelope::Envelope;
use crate::host::Host;
use crate::output::retrieve::{DEFAULT_HITS, Stored};
use crate::output::{CommandRun, FileText, Reader, ShapingRequest, TRIAL_HANDLE, file_text};
use crate::secrets::Redacted;
use crate::store::Shaping;
use crate::system::blocking;
use crate::window::reduce::{Output, OutputKind};

const MARK_OF_SECRET: &str = "[REDACTED:";
const READ_BY_PROXY: &str =
    "[The command could not run here, so cofferdam's proxy read the output instead.]\n";

/// An output, ready for the reducer.
pub struct Prepared {
    pub output: Output<String>,
    pub envelope: Envelope,
    /// `output` is not the text that came.
    pub is_changed: bool,
    pub shaped: Option<(Redacted, Shaping)>,
    /// It holds text of files, which the agent may write back.
    has_file_text: bool,
    /// The answer of [`Outputs::keep`].
    kept: OnceLock<Option<String>>,
}

pub struct Outputs {
    pub host: Arc<Host>,
    /// Nothing is stored, as for `compression replay`.
    pub is_trial: bool,
}

impl Outputs {
    /// `handles` are those that the conversation was given. If shaping fails, the output stays whole.
    pub async fn prepare(
        &self,
        call: &AgentCall,
        text: &str,
        is_error: bool,
        handles: &HashSet<String>,
    ) -> Prepared {
        let (envelope, text) = Envelope::open(text, call.command.is_some());
        let is_failed = is_error || envelope.exit_code.is_some_and(|code| code != 0);
        let output = Output {
            unshaped_bytes: text.len(),
            text,
            call: call.call.clone(),
            kind: call.kind,
            is_failed,
            handle: None,
        };
        let has_file_text = call.command.is_none();
        let mut prepared = Prepared {
            output,
            envelope,
            is_changed: false,
            shaped: None,
            has_file_text,
            kept: OnceLock::new(),
        };
        match (&call.command, call.cofferdam_arguments()) {
            (_, Some((arguments, is_alone))) => {
                prepared.output.kind = OutputKind::Other;
                if is_failed
                    && is_alone
                    && let Some(text) = self.read_back(&arguments, handles)
                {
                    prepared.output.text = format!("{READ_BY_PROXY}{text}");
                    prepared.is_changed = true;
                }
            }
            (Some(command), None) => self.shape(command, &mut prepared).await,
            (None, None) => {}
        }
        prepared
    }

    async fn shape(&self, command: &str, prepared: &mut Prepared) {
        let (settings, output) = (&self.host.config.output, &mut prepared.output);
        let exit_code = prepared.envelope.exit_code.or(output.is_failed.then_some(1));
        let file_text = file_text(&output.text, command, exit_code, settings.budget_bytes);
        prepared.has_file_text = file_text != FileText::None;
        if file_text == FileText::AskedFor {
            output.kind = OutputKind::File;
            return;
        }
        // Claude Code has put a longer output in a file, and shows where.
        if output.text.len() < settings.threshold_bytes
            || !settings.enabled
            || output.text.starts_with("<persisted-output>")
        {
            return;
        }
        let outputs = &self.host.outputs;
        let mut spool = if self.is_trial { outputs.unstored_spool() } else { outputs.spool(false) };
        let text = output.text.clone();
        let original = blocking(move || {
            spool.push(text.as_bytes());
            spool.finish()
        });
        let (original, redactor) = (Arc::new(original.await), self.host.secrets.redactor());
        let run = CommandRun { tool: Redacted::fixed("shell"), line: Some(command.into()), exit_code };
        let request = ShapingRequest::of_command(run, Reader::Shell, &redactor);
        let shaped = outputs.shaper(&redactor).shape(original, &request).await;
        // The agent could write such a mark over the secret in its file.
        let hides_file_text = prepared.has_file_text
            && shaped.text.contains(MARK_OF_SECRET)
            && !output.text.contains(MARK_OF_SECRET);
        if shaped.shaping.handle.is_none() || shaped.text.len() >= output.text.len() || hides_file_text {
            return;
        }
        output.text = shaped.text.to_string();
        if let Some(footer) = output
            .text
            .rfind("[exit 1; ")
            .filter(|_| prepared.envelope.exit_code.is_none() && output.is_failed)
        {
            // The agent says only that it failed.
            output.text.replace_range(footer + 1..footer + "[exit 1".len(), "failed");
        }
        output.handle.clone_from(&shaped.shaping.handle);
        prepared.is_changed = true;
        prepared.shaped = Some((shaped.text, shaped.shaping));
    }

    /// Stores an output that is to be put away, and gives its handle. The text of a file with a secret stays, as
    /// what is stored is redacted.
    pub fn keep(&self, prepared: &Prepared) -> Option<String> {
        let store = || {
            let redacted = self.host.secrets.redact(&prepared.output.text);
            if prepared.has_file_text && *redacted != *prepared.output.text {
                return None;
            }
            if self.is_trial {
                return Some(TRIAL_HANDLE.into());
            }
            self.host.store().ok()?.keep_text(self.host.workspace.key(), &redacted).ok()
        };
        prepared.output.handle.clone().or_else(|| prepared.kept.get_or_init(store).clone())
    }

    /// Does the work of `cofferdam show`, for an agent whose sandbox or `PATH` keeps it from running that.
    fn read_back(&self, arguments: &[String], handles: &HashSet<String>) -> Option<String> {
        let [verb, handle, options @ ..] = arguments else { return None };
        if verb != "show" || !handles.contains(handle) {
            return None;
        }
        let option = |name: &str| {
            let place = options.iter().position(|word| word.split('=').next() == Some(name))?;
            options[place]
                .split_once('=')
                .map(|(_, value)| value)
                .or(options.get(place + 1).map(String::as_str))
        };
        let lines = option("--lines").map(crate::output::retrieve::line_range).transpose().ok()?;
        let stored = Stored::open(self.host.store().ok()?.open_artifact(handle, None).ok()?, lines).ok()?;
        let most = self.host.config.output.page_bytes;
        let text = match option("--grep") {
            Some(pattern) => {
                stored.search(pattern, DEFAULT_HITS, most, &|| false).map(|(hits, count)| hits + &count)
            }
            None => stored.page(0, most),
        };
        text.ok()
    }
}
