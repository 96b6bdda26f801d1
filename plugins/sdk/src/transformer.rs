//! Transformers: rank an output, then plan its shorter form.

use crate::LineRange;

wit_bindgen::generate!({
    inline: "package sdk:transformer; world sdk-transformer { export cofferdam:plugin/transformer@0.1.3; }",
    path: "wit",
    world: "sdk:transformer/sdk-transformer",
    pub_export_macro: true,
    export_macro_name: "export_transformer",
    additional_derives: [PartialEq],
    with: { "cofferdam:plugin/types@0.1.3": crate::bindings::cofferdam::plugin::types },
});

pub use crate::bindings::cofferdam::plugin::types::Origin as HostOrigin;
pub use exports::cofferdam::plugin::transformer::{Guest, Piece};

/// Proposes a shorter form of an output.
pub trait Transformer {
    /// How well this transformer fits: 0 declines, the highest plans first, 255 ends the search.
    fn rank(sample: &str, origin: &Origin) -> u8;

    /// Plans a text of at most `budget` bytes, or declines.
    fn plan(text: &str, origin: &Origin, budget: usize) -> Option<Plan>;
}

/// Where an output came from.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Origin {
    /// The tool that made it.
    pub tool: String,
    /// The command line, when a command made it.
    pub command: Option<String>,
    /// The command's exit code.
    pub exit_code: Option<i32>,
    /// The lines that the host marks as critical, as ascending indexes of `text.lines()`. The host puts back or
    /// counts each one that a plan does not keep. Empty in `rank`.
    pub critical_lines: Vec<usize>,
    /// For each line, its number in the whole output. See [`Self::line_number`]. Empty in `rank`.
    pub line_numbers: Vec<u64>,
    /// For each line, the bytes of a time or of a job's or a container's name before the program's own words.
    /// Empty in `rank`.
    pub prefix_lengths: Vec<u32>,
}

impl Origin {
    #[doc(hidden)]
    pub fn for_plan(origin: &HostOrigin) -> Self {
        let critical_lines = origin.critical_lines().into_iter().map(|number| number as usize - 1).collect();
        let (line_numbers, prefix_lengths) = (origin.line_numbers(), origin.prefix_lengths());
        Self { critical_lines, line_numbers, prefix_lengths, ..origin.into() }
    }

    /// The number that the reader knows the line at `index` by. The text may be one command's part of the
    /// output, or lack the middle of a huge one.
    pub fn line_number(&self, index: usize) -> u64 {
        self.line_numbers.get(index).copied().unwrap_or(index as u64 + 1)
    }
}

impl From<&HostOrigin> for Origin {
    fn from(origin: &HostOrigin) -> Self {
        crate::report_panics();
        Self {
            tool: origin.tool(),
            command: origin.command(),
            exit_code: origin.exit_code(),
            ..Self::default()
        }
    }
}

/// The pieces of a shorter text, in order. Lines that are not kept are cut, and the host marks them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// What has been planned so far.
    pub pieces: Vec<Piece>,
}

impl Plan {
    /// Keeps the line at `index` of `text.lines()`, counted from 0. Keep lines in ascending order.
    pub fn keep(&mut self, index: usize) {
        let number = index as u32 + 1;
        match self.pieces.last_mut() {
            Some(Piece::Keep(range)) if range.last + 1 == number => range.last = number,
            _ => self.pieces.push(Piece::Keep(LineRange { first: number, last: number })),
        }
    }

    /// Adds one or more lines of the transformer's own. This needs the `rewrite` grant.
    pub fn say(&mut self, text: impl Into<String>) {
        self.pieces.push(Piece::Say(text.into()));
    }
}

/// Exports a [`Transformer`].
#[macro_export]
macro_rules! transformer {
    ($transformer:ty) => {
        struct CofferdamTransformer;

        impl $crate::transformer::Guest for CofferdamTransformer {
            fn rank(sample: String, origin: &$crate::transformer::HostOrigin) -> u8 {
                <$transformer as $crate::Transformer>::rank(&sample, &origin.into())
            }

            fn plan(text: String, origin: &$crate::transformer::HostOrigin, budget: u32) -> Option<Vec<$crate::Piece>> {
                let origin = $crate::Origin::for_plan(origin);
                <$transformer as $crate::Transformer>::plan(&text, &origin, budget as usize).map(|plan| plan.pieces)
            }
        }

        // Unit tests build for the host, where nothing is exported and all would count as dead.
        const _: () = {
            let _ = <CofferdamTransformer as $crate::transformer::Guest>::rank;
            let _ = <CofferdamTransformer as $crate::transformer::Guest>::plan;
        };

        #[cfg(target_family = "wasm")]
        $crate::transformer::export_transformer!(CofferdamTransformer with_types_in $crate::transformer);
    };
}
