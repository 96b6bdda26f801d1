//! Compaction: shrinks a context window that is nearly full. Removed text is stored under a handle, by which
//! the model can retrieve it. The stored transcript does not change.

use super::{Conversation, Event, Observer, TurnError};
use crate::secrets::Redacted;
use crate::transcript::tokens;
use crate::window::Goal;

const FULL_PERCENT: u64 = 90;
const TARGET_PERCENT: u64 = 70;

struct Compaction {
    before: u64,
    after: u64,
    changed: bool,
    summary_failure: Option<TurnError>,
}

impl Conversation {
    /// Compacts now, aiming at half the present size. Gives the tokens before and after.
    pub async fn compact(&mut self) -> Result<(u64, u64), TurnError> {
        self.finish_last_turn()?;
        let target = self.percent(TARGET_PERCENT).min(self.window.size() / 2);
        let done = self.compact_to(Goal { target, ceiling: self.percent(FULL_PERCENT) }).await?;
        done.summary_failure.map_or(Ok((done.before, done.after)), Err)
    }

    /// Refuses a prompt that could never be sent, before it becomes part of the session.
    pub(super) fn check_prompt(&self, prompt: &Redacted) -> Result<(), TurnError> {
        let full = self.capacity * FULL_PERCENT / 100;
        if self.window.size_at_most() + prompt.len() as u64 <= full {
            return Ok(());
        }
        let tokens = self.window.preamble_size() + self.window.scaled(tokens::count(prompt));
        if tokens > full { Err(TurnError::TooLarge { tokens, window: self.capacity }) } else { Ok(()) }
    }

    /// Compacts if the next request would fill the window.
    pub(super) async fn make_room(&mut self, observer: &Observer) -> Result<(), TurnError> {
        let full = self.percent(FULL_PERCENT);
        if self.window.size_at_most() < full || self.window.size() < full {
            return Ok(());
        }
        self.compact_and_report(Goal { target: self.percent(TARGET_PERCENT), ceiling: full }, observer).await
    }

    /// Compacts after the provider refused a request as too large, whatever our own count says.
    pub(super) async fn recover_from_overflow(&mut self, observer: &Observer) -> Result<(), TurnError> {
        let refused = self.window.size().min(self.capacity);
        let goal = Goal { target: refused * TARGET_PERCENT / 100, ceiling: refused * FULL_PERCENT / 100 };
        self.compact_and_report(goal, observer).await
    }

    /// Permanently removes the thinking blocks from the window. Returns whether there were any.
    pub(super) fn forget_thinking(&mut self) -> Result<bool, TurnError> {
        let mut draft = self.window.clone();
        draft.drop_thinking();
        if draft.messages() == self.window.messages() {
            return Ok(false);
        }
        let sizes = (self.window.size(), draft.size());
        let snapshot = draft.snapshot();
        self.store.record_compaction(self.session.key, self.turn, sizes, &snapshot)?;
        self.window.restore(snapshot);
        Ok(true)
    }

    /// A share of the room for a request. Servers count the reply limit against the window too, so a request
    /// that is [`FULL_PERCENT`] of this leaves room for a reply, and a twentieth to spare.
    pub(super) fn percent(&self, share: u64) -> u64 {
        let reply = u64::from(self.output_limit()).min(self.capacity / 2);
        self.capacity.min((self.capacity - reply) * 95 / FULL_PERCENT) * share / 100
    }

    async fn compact_and_report(&mut self, goal: Goal, observer: &Observer) -> Result<(), TurnError> {
        let Compaction { before, after, changed, summary_failure } = self.compact_to(goal).await?;
        if let Some(error) = summary_failure {
            observer(Event::Notice { text: format!("the oldest turns are kept without a summary: {error}") });
        }
        if changed {
            observer(Event::Compacted { before, after });
        }
        if after > self.capacity {
            return Err(TurnError::TooLarge { tokens: after, window: self.capacity });
        }
        Ok(())
    }

    /// Works on a copy, so a failure or a cancel leaves the window as it was.
    async fn compact_to(&mut self, goal: Goal) -> Result<Compaction, TurnError> {
        let before = self.window.size();
        let mut draft = self.window.clone();
        draft.drop_thinking();
        draft.expand_pointers();
        let recent = draft.recent(goal.target / 3);
        draft.swap_old_results(recent, &self.archive)?;
        draft.drop_images(recent, 0);
        let mut summary_failure = None;
        if draft.size() > goal.target {
            summary_failure = self.summarise(&mut draft, recent, goal.target).await?;
        }
        for kept in (0..draft.parts().filter(|part| part.is_image).count()).rev() {
            if draft.size() > if kept == 0 { goal.ceiling } else { goal.target } {
                draft.drop_images(draft.messages().len(), kept);
            }
        }
        draft.swap_recent_results(goal, &self.archive)?;
        if summary_failure.is_none() && draft.size() > self.percent(TARGET_PERCENT) {
            draft.swap_old_prompts(self.percent(50), &self.archive)?;
        }
        let snapshot = draft.snapshot();
        draft.restore(snapshot.clone());
        let (after, changed) = (draft.size(), draft.messages() != self.window.messages());
        tracing::debug!(before, after, "compacted the window");
        if changed {
            self.store.record_compaction(self.session.key, self.turn, (before, after), &snapshot)?;
            self.window = draft;
        }
        Ok(Compaction { before, after, changed, summary_failure })
    }
}
