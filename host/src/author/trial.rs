//! Runs one case in the real sandbox, in a home and a workspace of its own, and checks the contract.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::cases::{Case, CasesError, Verdict};
use super::scripted::Script;
use crate::access::{Grant, Grants, OutputSource, leaves_workspace};
use crate::dispatch::{Approval, Approvals, Consent, Context};
use crate::host::{Host, Options};
use crate::memory::Failure;
use crate::output::{CommandRun, Frame, Piece, Reader, Shaper, ShapingRequest, TRIAL_HANDLE, render, verify};
use crate::plugin::{Manifest, Plugin, PluginError, Scope};
use crate::sandbox::{Audit, Call, Chat, Proposal, Subject};
use crate::secrets::{Redacted, RedactedStr};
use crate::spool::Excerpt;
use crate::store::Decision;
use crate::system::{self, quantity};
use crate::transcript::{Arguments, ToolCall, tokens};

pub struct Trial {
    scratch: tempfile::TempDir,
    project: PathBuf,
    cache: PathBuf,
    name: String,
}

impl Trial {
    /// Installs the component with what its manifest asks for, short of anything outside the
    /// case's own workspace: testing a stranger's project must not grant it the machine.
    pub async fn install(
        component: &Path,
        manifest: Manifest,
        project: &Path,
        cache: &Path,
    ) -> Result<Self, CasesError> {
        let scratch =
            tempfile::tempdir().map_err(system::file_error("create a folder in", &std::env::temp_dir()))?;
        let trial = Self { scratch, project: project.into(), cache: cache.into(), name: manifest.name };
        let host = trial.host(&Case::default())?;
        let bytes = std::fs::read(component).map_err(system::file_error("read", component))?;
        let source = component.display().to_string();
        let (digest, contents) = host.plugins.examine(&trial.name, bytes.clone(), &source, None).await?;
        host.plugins.keep(&bytes, &contents)?;
        let stays_inside = |grant: &Grant| match grant {
            Grant::Read(path) | Grant::Write(path) => !leaves_workspace(path),
            grant => !matches!(grant, Grant::Env(_) | Grant::Secret { .. }),
        };
        let grants = Grants::of(manifest.grants.into_iter().filter(stays_inside).collect());
        let plugin = Plugin::new(trial.name.clone(), digest, source, grants, contents, Scope::User);
        host.plugins.change(|installed| {
            installed.push(plugin);
            Ok(())
        })?;
        Ok(trial)
    }

    /// A host with the case's settings, in a new workspace with its files.
    fn host(&self, case: &Case) -> Result<Arc<Host>, CasesError> {
        let root = self.scratch.path();
        let workspace = root.join(format!("case-{:08x}", fastrand::u32(..)));
        system::private_folder(&workspace)?;
        for (name, content) in &case.files {
            if !Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_))) {
                return Err(CasesError::Unreadable {
                    path: name.into(),
                    cause: "a case's file needs a plain relative path".into(),
                });
            }
            system::write_atomically(&workspace.join(name), &content.bytes(&self.project)?)?;
        }
        let nest = |value, key: &str| toml::Table::from_iter([(key.to_owned(), toml::Value::Table(value))]);
        let config = ["settings", &self.name, "plugins"].into_iter().fold(case.settings.clone(), nest);
        system::write_atomically(&root.join("home/config.toml"), config.to_string().as_bytes())?;
        Ok(Host::open(Options {
            home: Some(root.join("home")),
            cache: Some(self.cache.clone()),
            ..Options::new(workspace)
        })?)
    }

    pub async fn run(&self, case: &Case) -> Result<Verdict, CasesError> {
        let (host, script) = (self.host(case)?, Arc::new(Script::new(case, &self.project)?));
        let audit = Arc::new(Audit::default());
        let mut verdict = Verdict { name: case.name.clone(), ..Verdict::default() };
        let ran =
            match (&case.tool, &case.input, &case.chat) {
                (Some(tool), None, None) => self.tool(&host, tool, case, &script, &mut verdict).await,
                (None, Some(input), None) => {
                    self.transformer(&host, &self.project.join(input), case, &audit, &mut verdict).await
                }
                (None, None, Some(chat)) => {
                    self.distiller(&host, chat, case, &script, &audit, &mut verdict).await
                }
                _ => Err(PluginError::Other("a case needs exactly one of `tool`, `input` and `chat`".into())
                    .into()),
            };
        verdict.faults.extend(ran.err().map(|error| error.to_string()));
        verdict.faults.extend(script.faults());
        verdict.printed += &host.secrets.redact(&audit.printed());
        for (name, content) in &case.expected_files {
            let (wanted, found) =
                (content.bytes(&self.project)?, std::fs::read(host.workspace.root().join(name)));
            match found {
                Ok(found) if found == wanted => {}
                Ok(found) => verdict.faults.push(format!(
                    "`{name}` differs from `expected_files`; it has {}, and starts with {:?}",
                    quantity(found.len(), "byte"),
                    String::from_utf8_lossy(&found[..found.len().min(200)])
                )),
                Err(cause) => {
                    verdict.faults.push(format!("`{name}` of `expected_files` cannot be read: {cause}"))
                }
            }
        }
        Ok(verdict)
    }

    async fn tool(
        &self,
        host: &Arc<Host>,
        tool: &str,
        case: &Case,
        script: &Arc<Script>,
        verdict: &mut Verdict,
    ) -> Result<(), Failure> {
        // A name that a bundled tool has taken is offered with the plugin's name in front.
        let name = if host.catalog.tool(tool)?.is_some_and(|found| found.bundled) {
            format!("{}_{tool}", self.name)
        } else {
            tool.into()
        };
        let context = Context {
            approval: Approval::Ask(Arc::new(Approvals::new(Consent::given_elsewhere(), None))),
            model: Some(script.clone()),
            scripted_server: case.http.as_ref().map(|_| script.clone() as _),
            ..host.context(None)?
        };
        let arguments = Arguments::from_value(serde_json::json!(case.args), &host.secrets.redactor());
        let outcome = host.dispatcher.submit(&Arc::new(context), ToolCall::new(name, arguments)).await;
        // A program cannot know its claims, and many look for files that they can do without.
        let is_program = host.plugins.get(&self.name)?.contents.program;
        let unclaimed = outcome
            .record
            .refusals
            .lines()
            .filter(|refusal| !is_program && refusal.contains("did not claim"));
        verdict.faults.extend(unclaimed.map(|refusal| format!("access outside the claims: {refusal}")));
        if outcome.ok() == case.fails {
            verdict
                .faults
                .push(format!("the call {}", if case.fails { "should have failed" } else { "failed" }));
        }
        verdict.printed = outcome.record.printed.into_string();
        verdict.output = outcome.record.result.into_string();
        Ok(())
    }

    async fn transformer(
        &self,
        host: &Arc<Host>,
        input: &Path,
        case: &Case,
        audit: &Arc<Audit>,
        verdict: &mut Verdict,
    ) -> Result<(), Failure> {
        let mut spool = host.outputs.spool(false);
        spool.push(&std::fs::read(input).map_err(system::file_error("read", input))?);
        let original = Arc::new(spool.finish());
        let (plugins, sandbox, redactor) = (&host.plugins, host.plugins.sandbox()?, host.secrets.redactor());
        let plugin = plugins.get(&self.name)?;
        let guest = plugins.guest(&plugin).await?;
        let run = CommandRun {
            tool: Redacted::fixed("shell"),
            line: case.command.clone(),
            exit_code: case.exit_code,
        };
        let request = ShapingRequest::of_command(run, Reader::Tool, &redactor);
        let origin = request.origin.clone();
        let is_in_scope =
            plugin.grants.may_shape(&OutputSource::new(&origin.tool, origin.command.as_deref()), &[]);
        let excerpt = Arc::new(Excerpt::of(original.clone()));
        let subject = Subject { origin, excerpt: excerpt.clone() };
        let budget = host.config.output.budget_bytes;
        let bare = plugins.call_of(&plugin, &CancellationToken::new())?;
        let propose = async |audit: Arc<Audit>| -> Result<_, Failure> {
            let call = || Call { audit: audit.clone(), ..bare.clone() };
            let rank = sandbox.rank(&guest, call(), subject.clone()).await?;
            if rank == 0 {
                return Ok((rank, None));
            }
            let pieces: Option<Vec<Proposal>> =
                sandbox.plan(&guest, call(), subject.clone(), budget as u32).await?;
            Ok((rank, pieces.map(|pieces| pieces.into_iter().map(Piece::from).collect::<Vec<_>>())))
        };
        let proposed = propose(audit.clone()).await?;
        if propose(Arc::default()).await? != proposed {
            verdict.faults.push("it is not deterministic: two runs gave different ranks or plans".into());
        }
        let (rank, Some(pieces)) = proposed else {
            verdict.note = Some("declined".into());
            return Ok(());
        };
        let lines: Vec<_> = excerpt.text().lines().collect();
        for piece in &pieces {
            verdict.output += &match piece {
                Piece::Keep { first, last } => lines
                    .get((*first as usize).saturating_sub(1)..*last as usize)
                    .unwrap_or_default()
                    .join("\n"),
                Piece::Say(text) => text.trim_end().into(),
            };
            verdict.output.push('\n');
        }
        let plan = verify(pieces, &excerpt, &self.name, plugin.grants.has(&Grant::Rewrite), &redactor);
        let plan = plan.map_err(|fault| PluginError::Other(format!("the host refuses the plan: {fault}")))?;
        let shown = render(
            &plan,
            &original,
            &Frame {
                what: RedactedStr::fixed("shell"),
                handle: Some(TRIAL_HANDLE),
                exit_code: case.exit_code,
                budget,
                reader: Reader::Tool,
            },
        );
        if shown.critical_restored > 0 {
            verdict.faults.push(format!(
                "it dropped {}, which the host had to put back",
                quantity(shown.critical_restored, "critical line")
            ));
        }
        let [before, after] = [original.start(), &shown.text].map(|text| tokens::count(text) as f64);
        let shaper = Shaper {
            settings: &host.config.output,
            plugins,
            redactor: &redactor,
            notices: &host.notices,
            only: None,
        };
        let shaping = shaper.shape(original.clone(), &request).await.shaping;
        let once_installed =
            match shaping.transformer.filter(|_| shaping.decision == Some(Decision::Transformed)) {
                _ if !is_in_scope => "no `shape:` grant in plugin.toml covers this case's command".into(),
                Some(winner) if winner == self.name => "once installed, it wins this output".into(),
                Some(winner) => format!("once installed, it loses this output to `{winner}`"),
                None => format!(
                    "once installed, no transformer is used here: {}",
                    shaping.reason.unwrap_or_default().replace('_', " ")
                ),
            };
        let saved = 100.0 - 100.0 * after / before.max(1.0);
        verdict.note =
            Some(format!("rank {rank}; ~{before} tokens to ~{after}, {saved:.0}% saved; {once_installed}"));
        Ok(())
    }

    async fn distiller(
        &self,
        host: &Arc<Host>,
        name: &str,
        case: &Case,
        script: &Arc<Script>,
        audit: &Arc<Audit>,
        verdict: &mut Verdict,
    ) -> Result<(), Failure> {
        let redactor = host.secrets.redactor();
        let transcript =
            case.transcript.iter().map(|said| (said.role, redactor.redact(&said.text))).collect();
        let draft = host
            .plugins
            .distill(
                &host.plugins.get(&self.name)?,
                Chat { name: redactor.redact(name), transcript, reason: "user".into(), remember: true },
                Some(script.clone()),
                audit.clone(),
            )
            .await?;
        if draft.body.trim().is_empty() {
            verdict.faults.push("the digest's body is empty, which the host refuses".into());
        }
        verdict.output = [draft.title, draft.summary, draft.body].join("\n\n");
        Ok(())
    }
}
