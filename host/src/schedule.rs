//! Orders calls by their claims: a call starts when no earlier unfinished call conflicts with it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::access::Footprint;
use crate::system::locked;

pub struct Scheduler {
    slots: Semaphore,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    issued: u64,
    /// Calls whose footprint is not known yet. Only the first may declare its own.
    undeclared: BTreeMap<u64, Arc<Notify>>,
    /// Unfinished calls, each with a token that is cancelled when it is over.
    declared: BTreeMap<u64, (Footprint, CancellationToken)>,
}

/// One call's place in the order. Dropping it, at any stage, lets the later calls go on.
pub struct Ticket {
    scheduler: Arc<Scheduler>,
    number: u64,
    may_declare: Arc<Notify>,
}

impl Scheduler {
    pub fn new(parallel: usize) -> Arc<Self> {
        Arc::new(Self { slots: Semaphore::new(parallel), queue: Mutex::default() })
    }

    /// Takes the next place in the order.
    pub fn ticket(self: &Arc<Self>) -> Ticket {
        let mut queue = self.queue();
        queue.issued += 1;
        let ticket = Ticket { scheduler: self.clone(), number: queue.issued, may_declare: Arc::default() };
        if queue.undeclared.is_empty() {
            ticket.may_declare.notify_one();
        }
        queue.undeclared.insert(ticket.number, ticket.may_declare.clone());
        ticket
    }

    /// Waits for one of the slots that bound how many calls run at once.
    pub async fn slot(&self) -> Option<SemaphorePermit<'_>> {
        self.slots.acquire().await.ok()
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        locked(&self.queue)
    }
}

impl Queue {
    fn finish_tokens(&self, wanted: impl Fn(&Footprint) -> bool) -> Vec<CancellationToken> {
        self.declared
            .values()
            .filter(|(footprint, _)| wanted(footprint))
            .map(|(_, finished)| finished.clone())
            .collect()
    }

    fn remove_undeclared(&mut self, number: u64) {
        if self.undeclared.remove(&number).is_some()
            && let Some((_, next)) = self.undeclared.first_key_value().filter(|(next, _)| **next > number)
        {
            next.notify_one();
        }
    }
}

impl Ticket {
    /// Waits until the call may start. `resolve` gives its footprint, and runs only once no earlier
    /// call can still change where a path leads.
    pub async fn wait<T, E>(&self, resolve: impl FnOnce() -> Result<(Footprint, T), E>) -> Result<T, E> {
        self.may_declare.notified().await;
        let movers = self.scheduler.queue().finish_tokens(Footprint::moves_links);
        wait_for_all(movers).await;
        let (footprint, resolved) = resolve()?;
        let conflicts = {
            let mut queue = self.scheduler.queue();
            let conflicts = queue.finish_tokens(|earlier| earlier.conflicts(&footprint));
            queue.declared.insert(self.number, (footprint, CancellationToken::new()));
            queue.remove_undeclared(self.number);
            conflicts
        };
        wait_for_all(conflicts).await;
        Ok(resolved)
    }
}

/// Waits for the latest call first. It usually finishes last, so this task is then woken only once.
async fn wait_for_all(calls: Vec<CancellationToken>) {
    for call in calls.iter().rev() {
        call.cancelled().await;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut queue = self.scheduler.queue();
        queue.remove_undeclared(self.number);
        if let Some((_, finished)) = queue.declared.remove(&self.number) {
            finished.cancel();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;

    use futures::FutureExt;

    use super::*;

    /// Whether a call may start yet; it stays unfinished until it is dropped.
    struct Call {
        waiting: Pin<Box<dyn Future<Output = Ticket>>>,
        started: Option<Ticket>,
    }

    impl Call {
        fn new(scheduler: &Arc<Scheduler>, footprint: Footprint) -> Self {
            let ticket = scheduler.ticket();
            let waiting = Box::pin(async move {
                ticket.wait(|| Ok::<_, ()>((footprint, ()))).await.unwrap();
                ticket
            });
            Self { waiting, started: None }
        }

        fn may_start(&mut self) -> bool {
            if self.started.is_none() {
                self.started = self.waiting.as_mut().now_or_never();
            }
            self.started.is_some()
        }
    }

    fn path(name: &str, write: bool) -> Footprint {
        let mut footprint = Footprint::default();
        footprint.add_path(&std::path::Path::new("/").join(name), write, false);
        footprint
    }

    #[test]
    fn later_read_waits_for_blocked_write() {
        let scheduler = Scheduler::new(8);
        let [mut read, mut write, mut again, mut other] =
            [path("a", false), path("a", true), path("a", false), path("ab", true)]
                .map(|footprint| Call::new(&scheduler, footprint));
        assert!(read.may_start() && !write.may_start() && !again.may_start() && other.may_start());
        drop(read);
        assert!(write.may_start() && !again.may_start());
        drop(write);
        assert!(again.may_start());
    }

    #[test]
    fn exclusive_call_conflicts_with_one_that_claims_nothing() {
        let scheduler = Scheduler::new(8);
        let [mut before, mut alone, mut after] =
            [Footprint::default(), Footprint::exclusive(), Footprint::default()]
                .map(|footprint| Call::new(&scheduler, footprint));
        assert!(before.may_start() && !alone.may_start() && !after.may_start());
        drop(before);
        assert!(alone.may_start() && !after.may_start());
        drop(alone);
        assert!(after.may_start());
    }

    #[test]
    fn abandoned_ticket_lets_no_call_overtake_an_undeclared_one() {
        let scheduler = Scheduler::new(8);
        let slow = scheduler.ticket();
        let abandoned = scheduler.ticket();
        let mut last = Call::new(&scheduler, path("a", false));
        drop(abandoned);
        assert!(!last.may_start());
        drop(slow);
        assert!(last.may_start());
    }
}
