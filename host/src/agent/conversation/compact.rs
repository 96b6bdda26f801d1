//! Shrinks a full window. What it takes out is stored under a handle, and the transcript stays whole.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io;

use super::window::{Output, Place, Window};
use super::{Conversation, Event, Observer, TurnError};
use crate::redact::Redacted;
use crate::transcript::{Block, Message, Role};
use crate::{home, tokens};

const FULL_PERCENT: u64 = 90;
const TARGET_PERCENT: u64 = 70;
/// A shorter text costs little more than the line that would replace it.
const MIN_SWAP_BYTES: usize = 200;

/// Sizes in tokens.
#[derive(Clone, Copy)]
struct Goal {
    target: u64,
    /// Only above this does the last output that the model has not yet seen give way.
    ceiling: u64,
}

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
        let full = self.percent(FULL_PERCENT);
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
        self.compact_and_tell(Goal { target: self.percent(TARGET_PERCENT), ceiling: full }, observer).await
    }

    /// The provider has refused the present size, whatever our own count says.
    pub(super) async fn recover_from_overflow(&mut self, observer: &Observer) -> Result<(), TurnError> {
        let refused = self.window.size().min(self.capacity);
        let goal = Goal { target: refused * TARGET_PERCENT / 100, ceiling: refused * FULL_PERCENT / 100 };
        self.compact_and_tell(goal, observer).await
    }

    /// Takes the thinking out of the window for good. Says whether there was any.
    pub(super) fn forget_thinking(&mut self) -> Result<bool, TurnError> {
        let mut draft = self.window.clone();
        draft.drop_thinking();
        if draft.messages() == self.window.messages() {
            return Ok(false);
        }
        let sizes = (self.window.size(), draft.size());
        self.store.record_compaction(self.session.key, self.turn, sizes, &draft.snapshot())?;
        self.window = draft;
        Ok(true)
    }

    pub(super) fn percent(&self, share: u64) -> u64 {
        self.capacity * share / 100
    }

    async fn compact_and_tell(&mut self, goal: Goal, observer: &Observer) -> Result<(), TurnError> {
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
        self.replace_pointers(&mut draft);
        let recent = draft.recent(goal.target / 3);
        for place in draft.results(0..recent) {
            self.swap_for_handle(&mut draft, place)?;
        }
        let mut summary_failure = None;
        if draft.size() > goal.target {
            summary_failure = self.summarise(&mut draft, recent, goal.target).await?;
        }
        self.swap_recent(&mut draft, goal)?;
        if summary_failure.is_none() {
            self.shelve_prompts(&mut draft)?;
        }
        let (after, changed) = (draft.size(), draft.messages() != self.window.messages());
        if changed {
            self.store.record_compaction(self.session.key, self.turn, (before, after), &draft.snapshot())?;
            self.window = draft;
        }
        Ok(Compaction { before, after, changed, summary_failure })
    }

    /// Moves each text that is pointed to into its latest pointer, and leaves a handle in the
    /// earlier places. No pointer remains, so none can outlive its target.
    fn replace_pointers(&self, draft: &mut Window) {
        let mut moved: HashMap<Redacted, String> = HashMap::new();
        let mut seen = HashSet::new();
        for place in draft.results(0..draft.messages().len()).into_iter().rev() {
            let part = draft.part(place);
            let output = part.output.clone().unwrap_or_default();
            let pointed = output.handle.clone().filter(|_| output.pointer);
            let Some(handle) = pointed.or_else(|| moved.get(&part.text).cloned()) else { continue };
            let text = match seen.insert(handle.clone()).then(|| self.read_back(&handle)).flatten() {
                Some(text) => {
                    moved.insert(text.clone(), handle.clone());
                    text
                }
                None => stub(&handle),
            };
            let output = Output { call: None, handle: Some(handle), pointer: false, ..output };
            draft.replace_result(place, text, output);
        }
    }

    fn swap_for_handle(&self, draft: &mut Window, place: Place) -> Result<(), TurnError> {
        let part = draft.part(place);
        if part.text.len() < MIN_SWAP_BYTES {
            return Ok(());
        }
        let output = part.output.clone().unwrap_or_default();
        // `gc` may have collected the original, and then the text in the window is all that is left.
        let stored = output
            .handle
            .clone()
            .filter(|handle| self.store.open_artifact(handle, Some(self.host.workspace_key())).is_ok());
        let handle = stored.map_or_else(|| self.keep(&part.text), Ok)?;
        draft.replace_result(place, stub(&handle), Output { call: None, handle: Some(handle), ..output });
        Ok(())
    }

    /// Swaps the remaining outputs until the target is met: oldest first, and then the largest of
    /// those that the model has not yet seen.
    fn swap_recent(&self, draft: &mut Window, goal: Goal) -> Result<(), TurnError> {
        let count = draft.messages().len();
        let last = count.saturating_sub(1);
        let (mut unseen, mut places) = (draft.results(last..count), draft.results(0..last));
        unseen.retain(|place| draft.part(*place).text.len() >= MIN_SWAP_BYTES);
        unseen.sort_by_key(|place| Reverse(draft.part(*place).text.len()));
        let spared = unseen.pop();
        places.extend(unseen);
        for place in places {
            if draft.size() <= goal.target {
                break;
            }
            self.swap_for_handle(draft, place)?;
        }
        match spared {
            Some(place) if draft.size() > goal.ceiling => self.swap_for_handle(draft, place),
            _ => Ok(()),
        }
    }

    /// The last resort, when the user's own messages fill the window: the oldest of those that a
    /// summary covers go under a handle. The first and the latest always stay.
    fn shelve_prompts(&self, draft: &mut Window) -> Result<(), TurnError> {
        let Some(first) = draft.messages().first().filter(|_| draft.size() > self.percent(TARGET_PERCENT))
        else {
            return Ok(());
        };
        let mut blocks = first.blocks.clone();
        let prompts = blocks.iter().take_while(|block| matches!(block, Block::Text { .. })).count();
        let mut excess = draft.size() - self.percent(50);
        let mut end = 1;
        while end + 1 < prompts && excess > 0 {
            excess = excess.saturating_sub(tokens::count(&draft.part((0, end)).text));
            end += 1;
        }
        let shelved: Vec<_> = (1..end).map(|block| &draft.part((0, block)).text).collect();
        let shelved = Redacted::join(shelved, "\n\n");
        if shelved.len() < MIN_SWAP_BYTES {
            return Ok(());
        }
        let handle = self.keep(&shelved)?;
        let text = format!("[More of my earlier messages, which still apply: retrieve handle {handle}]");
        // As the user's words it survives the next summary, and is shelved with the next messages.
        blocks.splice(1..end, [Block::Text { text: Redacted::composed(text), replay: None }]);
        draft.replace_start(1, Message { role: Role::User, blocks });
        Ok(())
    }

    /// Stores a text where `retrieve` can read it, and gives its handle.
    pub(super) fn keep(&self, text: &Redacted) -> Result<String, TurnError> {
        let mut artifact = self.store.new_artifact(self.host.workspace_key())?;
        artifact.append(text).map_err(home::at("store an output in", &self.host.home().root))?;
        let handle = artifact.commit()?;
        self.store.record_compacted_output(self.session.key, &handle)?;
        Ok(handle)
    }

    fn read_back(&self, handle: &str) -> Option<Redacted> {
        io::read_to_string(self.store.open_artifact(handle, Some(self.host.workspace_key())).ok()?)
            .ok()
            .map(Redacted::composed)
    }
}

fn stub(handle: &str) -> Redacted {
    Redacted::composed(format!("[Output removed to save room: retrieve handle {handle}]"))
}
