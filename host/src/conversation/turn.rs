//! The loop of one turn: ask the model, run its calls, and ask again until it answers.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio_util::sync::CancellationToken;

use super::account::Answered;
use super::printed_call::is_printed_call;
use super::repetition::Verdict;
use super::results::TurnState;
use super::{Conversation, Event, Observer, Stopped, TurnEnd, TurnError, TurnLimits};
use crate::dispatch::{Approval, CallEvent, Context};
use crate::model::{ModelError, Progress, Request, Stop};
use crate::secrets::Redacted;
use crate::store::{Kind, Purpose};
use crate::system::{time, wait};
use crate::transcript::{Block, Message, Role, ToolCall, Usage, tokens};

/// How often in a row the model is asked to correct a reply.
const MAX_CORRECTIONS: u32 = 2;
const EMPTY_REPLY: &str = "Your reply was empty. Go on with the task, or give your answer.";
const PRINTED_CALL: &str = "You wrote a tool call as text, so nothing ran. Make it as a real tool call. If it was \
    only an example, say so after it.";

/// A reply of the model that is stored already.
struct StoredReply {
    text: Redacted,
    calls: Vec<ToolCall>,
    stop: Stop,
    usage: Usage,
    refusal: Option<String>,
}

impl Conversation {
    /// Works on a prompt until the model answers or something stops it.
    pub async fn turn(
        &mut self,
        prompt: &str,
        limits: TurnLimits,
        cancel: CancellationToken,
        observer: Arc<dyn Fn(Event) + Send + Sync>,
    ) -> Result<TurnEnd, TurnError> {
        let stop = cancel.child_token();
        // The timer only cancels, so that the steps end in order and every call gets its result.
        let _waits = wait::cancel_with(&stop, limits.timeout);
        if limits.max_cost.is_some() && self.model.price().is_none() {
            return Err(TurnError::NoPrice(self.model.name().into()));
        }
        self.begin(prompt)?;
        self.report_notices(&observer);
        let context = Arc::new(self.context(stop.clone(), observer.clone())?);
        let mut answer = Redacted::default();
        let ended = match self.add_images(prompt, &context, &observer).await {
            Ok(()) => self.steps(limits, &context, &observer, &mut answer).await,
            Err(error) => Err(error),
        };
        let recorded = self.account.record_unanswered();
        self.index();
        self.store.empty_log();
        self.report_notices(&observer);
        let stopped = ended?;
        recorded?;
        let stopped = match (stopped, limits.timeout) {
            (Some(Stopped::Cancelled), Some(timeout)) if !cancel.is_cancelled() => {
                Some(Stopped::Timeout(timeout))
            }
            (stopped, _) => stopped,
        };
        Ok(TurnEnd { answer, stopped, close_requested: context.close_requested.load(Ordering::SeqCst) })
    }

    /// Stores the user's message, with the notes that were waiting for it.
    fn begin(&mut self, prompt: &str) -> Result<(), TurnError> {
        self.finish_last_turn()?;
        self.offer_tools()?;
        // The user may have written an env file since the last turn.
        self.host.commands().learn_env_files()?;
        let prompt = self.host.secrets.redact(prompt);
        self.check_prompt(&prompt)?;
        if self.session.closed.is_some() {
            self.store.reopen_session(self.session.key)?;
            self.session.closed = None;
            self.session.close_reason = None;
        }
        self.note_mode();
        let (key, turn) = (self.session.key, self.turn + 1);
        let build = |summaries: Vec<Redacted>| {
            let notes =
                summaries.into_iter().chain(self.notes.iter().cloned()).map(|text| Block::Note { text });
            let words = Block::Text { text: prompt.clone(), replay: None };
            Message { role: Role::User, blocks: notes.chain([words]).collect() }
        };
        let message = if self.session.kind == Kind::Main {
            // At about four bytes a token, the summaries take at most an eighth of the window.
            self.store.deliver_summaries(key, turn, self.capacity as usize / 2, build)?.1
        } else {
            let message = build(Vec::new());
            self.store.append_message(key, turn, &message)?;
            message
        };
        self.turn = turn;
        self.notes.clear();
        self.push(message, Vec::new());
        Ok(())
    }

    /// Gives a result to any call of the last turn that has none. That happens when the store failed, or when
    /// the turn's future was dropped.
    pub(super) fn finish_last_turn(&mut self) -> Result<(), TurnError> {
        if self.window.messages().last().is_some_and(|message| message.calls().next().is_some()) {
            self.resume()?;
            self.offer_tools()?;
        }
        Ok(())
    }

    fn report_notices(&mut self, observer: &Observer) {
        for text in self.notices.drain(..) {
            observer(Event::Notice { text });
        }
    }

    fn context(&self, cancel: CancellationToken, observer: Observer) -> Result<Context, TurnError> {
        let mut context = self.host.context(Some(&self.session))?;
        context.turn = self.turn;
        context.approval = Approval::Ask(self.approvals.clone());
        context.cancel = cancel;
        context.observer = Arc::new(move |event: CallEvent<'_>| observer(event.into()));
        // At three bytes a token, one output takes at most a fifth of the window.
        context.max_bytes = context.max_bytes.min((self.capacity * 3 / 5) as usize);
        context.takes_images = self.model.takes_images();
        context.model = Some(self.plugin_model.clone());
        Ok(context)
    }

    async fn steps(
        &mut self,
        limits: TurnLimits,
        context: &Arc<Context>,
        observer: &Observer,
        answer: &mut Redacted,
    ) -> Result<Option<Stopped>, TurnError> {
        let max_steps = limits.max_steps.unwrap_or(self.host.config.max_steps);
        let (spent_before, cost_before) = (self.spent(), self.model.cost());
        let mut state = TurnState::default();
        // Our own estimate of the tokens used, for servers that report no usage.
        let mut unreported = 0;
        let mut corrections = 0;
        for _ in 0..max_steps {
            let spent = self.spent() - spent_before + unreported;
            if let Some(limit) = limits.max_tokens.filter(|limit| spent >= *limit) {
                return Ok(Some(Stopped::Tokens(limit)));
            }
            let estimate = self.model.price().map_or(0.0, |price| price.input * unreported as f64 / 1e6);
            if let Some(limit) =
                limits.max_cost.filter(|limit| self.model.cost() - cost_before + estimate >= *limit)
            {
                return Ok(Some(Stopped::Cost(limit)));
            }
            let StoredReply { text, calls, stop, usage, refusal } = tokio::select! {
                biased;
                () = context.cancel.cancelled() => return Ok(Some(Stopped::Cancelled)),
                replied = self.reply(observer) => replied?,
            };
            if (limits.max_tokens.is_some() || limits.max_cost.is_some()) && usage.total_input() == 0 {
                unreported += self.window_tokens();
            }

            if calls.is_empty() {
                let is_closing = context.close_requested.load(Ordering::SeqCst);
                let is_tool = |name: &str| self.toolbox.schemas().iter().any(|tool| tool.name == name);
                let (fault, correction) = match stop {
                    Stop::Paused => continue,
                    Stop::Done | Stop::Calls if text.trim().is_empty() && !is_closing => {
                        (Stopped::Silent, EMPTY_REPLY)
                    }
                    Stop::Done | Stop::Calls if is_printed_call(&text, &is_tool) => {
                        (Stopped::PrintedCall, PRINTED_CALL)
                    }
                    _ => {
                        *answer = text;
                        return Ok(match stop {
                            Stop::TokenLimit | Stop::Overflow => Some(Stopped::CutOff),
                            Stop::Refused => Some(Stopped::Declined(refusal)),
                            _ => state.unapproved,
                        });
                    }
                };
                if corrections == MAX_CORRECTIONS {
                    return Ok(Some(fault));
                }
                corrections += 1;
                self.correct(correction)?;
                let what = if fault == Stopped::Silent { "was empty" } else { "had a tool call as text" };
                observer(Event::Notice { text: format!("the model's reply {what}, so it is asked again") });
                continue;
            }
            corrections = 0;
            let verdict = self.answer_calls(calls, context, &mut state, observer).await?;
            if context.cancel.is_cancelled() {
                return Ok(Some(Stopped::Cancelled));
            }
            if verdict == Verdict::Stop {
                return Ok(Some(state.unapproved.unwrap_or(Stopped::Repetition)));
            }
        }
        Ok(Some(Stopped::Steps(max_steps)))
    }

    /// Tells the model what was wrong with its last reply.
    fn correct(&mut self, note: &'static str) -> Result<(), TurnError> {
        let message = Message { role: Role::User, blocks: vec![Block::Note { text: Redacted::fixed(note) }] };
        self.store_and_push(message, Vec::new())
    }

    fn spent(&self) -> u64 {
        self.usage().total()
    }

    /// Gets the next reply and stores it. Dropping the future stores either all of it or nothing.
    async fn reply(&mut self, observer: &Observer) -> Result<StoredReply, TurnError> {
        self.make_room(observer).await?;
        let (mut retried, mut dropped_thinking) = (false, false);
        loop {
            let request = Request {
                system: &self.system,
                tools: self.toolbox.schemas(),
                messages: self.window.messages(),
                cache_key: &self.session.id,
                max_output_tokens: Some(self.next_output_limit()),
            };
            tracing::debug!(
                model = %self.host.secrets.redact(self.model.name()),
                turn = self.turn,
                messages = request.messages.len(),
                tools = request.tools.len(),
                "asking the model"
            );
            let started = time::now();
            tokens::warm();
            let progress = |progress: Progress| observer(progress.into());
            let unanswered = self.account.begin(Purpose::Turn, self.turn, &self.model)?;
            let sent = self.model.complete(&request, &progress, unanswered).await;
            self.account.record_unanswered()?;
            match sent {
                Ok(reply) if reply.stop == Stop::Overflow && !retried => {
                    self.record(started, reply.usage, None)?
                }
                Ok(reply) => {
                    let (stop, usage) = (reply.stop, reply.usage);
                    let refusal =
                        reply.refusal.as_ref().map(|text| self.host.secrets.redact(text).into_string());
                    let (message, calls) = reply.into_message(&self.host.secrets.redactor());
                    tracing::debug!(?stop, ?usage, calls = calls.len(), "the model replied");
                    self.record(started, usage, Some(&message))?;
                    let text = message.text();
                    self.push(message, Vec::new());
                    observer(Event::Reply { text: text.to_string(), usage });
                    return Ok(StoredReply { text, calls, stop, usage, refusal });
                }
                Err(ModelError::Overflow { window, .. }) if !retried => {
                    if let Some(size) = window.map(u64::from).filter(|size| *size < self.capacity) {
                        self.capacity = size;
                        let text =
                            format!("the server's window holds {size} tokens; set `context_window` to that");
                        observer(Event::Notice { text });
                    }
                }
                // A thinking block is valid only with the model and the history that produced it, and
                // resuming a session can change either.
                Err(error) if error.blames_thinking() && !dropped_thinking => {
                    dropped_thinking = true;
                    if !self.forget_thinking()? {
                        return Err(error.into());
                    }
                    let cause = "the provider refused the earlier thinking, which is now left out".into();
                    observer(Event::Retry { attempt: 1, wait_ms: 0, cause });
                    continue;
                }
                Err(error) => return Err(error.into()),
            }
            retried = true;
            observer(Event::Retry { attempt: 1, wait_ms: 0, cause: "the context window is full".into() });
            self.recover_from_overflow(observer).await?;
        }
    }

    fn record(&mut self, started: i64, usage: Usage, message: Option<&Message>) -> Result<(), TurnError> {
        let answered = Answered { turn: self.turn, model: self.model.name(), started, usage };
        self.account.record_step(&answered, &self.window, message)?;
        self.window.measure(usage.total_input().unsigned_abs());
        Ok(())
    }
}
