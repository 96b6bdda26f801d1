//! What one call may use, and the error when it uses more.

use std::time::Duration;

use wasmtime::component::ResourceTableError;

/// The limits of one call. Each has a setting of the same name under `limits` in the config.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    /// Replaces `time` for a call that claims a command or may ask the model.
    pub command_time: Duration,
    pub memory_mb: u64,
    pub table_elements: u64,
    pub handles: u64,
    pub output_mb: u64,
    pub write_mb: u64,
    pub state_kb: u64,
    pub model_tokens: u64,
}

/// A limit that a call went past.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Breach {
    #[error("it ran past its time limit of {0:?}")]
    Time(Duration),
    #[error("it ran past its time limit of {0:?}")]
    CommandTime(Duration),
    #[error("it went past its memory limit of {0} MB")]
    Memory(u64),
    #[error("it went past its limit of {0} table elements")]
    Tables(u64),
    #[error("it went past its limit of {0} open handles")]
    Handles(u64),
    #[error("it went past its output limit of {0} MB")]
    Output(u64),
    #[error("it went past its limit of {0} MB written")]
    Written(u64),
}

impl Breach {
    pub fn setting(&self) -> &'static str {
        match self {
            Self::Time(_) => "time_s",
            Self::CommandTime(_) => "command_time_s",
            Self::Memory(_) => "memory_mb",
            Self::Tables(_) => "table_elements",
            Self::Handles(_) => "handles",
            Self::Output(_) => "output_mb",
            Self::Written(_) => "write_mb",
        }
    }
}

impl Limits {
    /// The most that a guest may hand to the host at once.
    pub(super) fn transfer_bytes(&self) -> usize {
        ((self.output_mb.max(32) + 1) << 20) as usize
    }

    /// Turns wasmtime's own reports of a limit into ours, which name the setting.
    pub(super) fn name_breach(&self, error: wasmtime::Error) -> wasmtime::Error {
        if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
            Breach::Handles(self.handles).into()
        } else if error.is::<wasmtime::GcHeapOutOfMemory<()>>() {
            Breach::Memory(self.memory_mb).into()
        } else if error.root_cause().to_string().contains("hostcall") {
            Breach::Output(self.output_mb).into()
        } else {
            error
        }
    }
}

/// Sums an instance's memories and tables; wasmtime's own limiter counts each alone.
pub struct Meter {
    limits: Limits,
    memory: u64,
    elements: u64,
}

impl Meter {
    pub fn new(limits: Limits) -> Self {
        Self { limits, memory: 0, elements: 0 }
    }
}

fn grow(total: &mut u64, by: usize, most: u64, breach: Breach) -> wasmtime::Result<bool> {
    *total = total.saturating_add(by as u64);
    if *total > most { Err(breach.into()) } else { Ok(true) }
}

impl wasmtime::ResourceLimiter for Meter {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        let most = self.limits.memory_mb;
        grow(&mut self.memory, desired - current, most << 20, Breach::Memory(most))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        let most = self.limits.table_elements;
        grow(&mut self.elements, desired - current, most, Breach::Tables(most))
    }
}
