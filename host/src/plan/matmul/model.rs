//! The cost model: a plan's time, from amounts of work and the nanoseconds that a unit of each takes.
//!
//! `cargo xtask speeds` fits those rates to measured times. It includes this file, which therefore
//! uses no other.

macro_rules! terms {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: f64,)*
        }

        impl $name {
            pub const NAMES: &[&str] = &[$(stringify!($field)),*];

            pub const fn from_array([$($field),*]: [f64; Self::NAMES.len()]) -> Self {
                Self { $($field),* }
            }

            pub const fn to_array(self) -> [f64; Self::NAMES.len()] {
                [$(self.$field),*]
            }
        }
    )*};
}

terms! {
    /// The multiplying kernel's work on the busiest multiprocessor. Each kernel has its own rates.
    KernelTerms {
        launches,
        /// Launches that take over half the card, so that the next one cannot set up beside them.
        filling_launches,
        /// Tiles that start one after another.
        waves,
        /// Bytes of C that are stored as vectors or by TMA.
        stored,
        /// Bytes of C that go through slabs.
        slabbed,
        /// Elements that GELU is applied to.
        activated,
        /// Multiply-adds, with as many blocks as fit.
        crowded,
        /// Multiply-adds, with one block.
        alone,
        /// The multiply-adds of the average multiprocessor, which draw power and so lower the clock.
        average,
        /// Values of K that follow one another, which take some time in however small a tile.
        depth,
        /// Bytes loaded from rows that start on cache lines.
        loaded_128,
        /// The same for rows that start at multiples of 32 bytes, most of which straddle two.
        loaded_32,
        /// The same for multiples of 16 bytes.
        loaded_16,
        /// All those three on the average multiprocessor, since the others share L2's bandwidth.
        loaded_on_average,
        /// Bytes from rows that cannot be loaded as vectors.
        loaded_odd,
        /// Its share of the bytes moved beyond L2, for what the kernel fails to overlap of their time.
        stalled,
    }

    /// The work whose rates are the card's. Bytes are a multiprocessor's share.
    CardTerms {
        /// Bytes that the multiplying kernel moves beyond L2.
        memory,
        /// Launches that add splits, and the bytes of their partial tiles.
        adds,
        added,
        /// Launches that repack or mirror, and the bytes that they read.
        copies,
        copied,
        /// Launches that split an operand for emulation, and its bytes.
        splits,
        split,
    }
}

/// Amounts of work, or their rates.
pub type Terms = (KernelTerms, CardTerms);

/// Where a fit starts. These also let a new kernel be planned, so that it can be measured.
pub const ROUGH: Terms = (
    KernelTerms {
        launches: 2000.0,
        filling_launches: 300.0,
        waves: 400.0,
        stored: 0.008,
        slabbed: 0.025,
        activated: 0.1,
        crowded: 1e-3,
        alone: 1e-3,
        average: 1e-4,
        depth: 1.0,
        loaded_128: 0.010,
        loaded_32: 0.014,
        loaded_16: 0.018,
        loaded_on_average: 0.003,
        loaded_odd: 0.003,
        stalled: 0.004,
    },
    CardTerms {
        memory: 0.046,
        adds: 2200.0,
        added: 0.05,
        copies: 1100.0,
        copied: 0.11,
        splits: 2000.0,
        split: 0.16,
    },
);

pub fn nanoseconds((kernel, card): &Terms, (per_kernel, per_card): &Terms) -> f64 {
    macro_rules! time {
        ($work:ident, $rates:ident: $($term:ident)*) => { 0.0 $(+ $work.$term * $rates.$term)* };
    }
    // Multiplying, loading and memory overlap, but not perfectly: the result is a little above the
    // longest of them.
    let overlapped = [
        time!(kernel, per_kernel: crowded alone average),
        time!(kernel, per_kernel: depth loaded_128 loaded_32 loaded_16 loaded_on_average),
        time!(card, per_card: memory),
    ];
    let eighth_powers: f64 = overlapped.iter().map(|time| time.powi(8)).sum();
    eighth_powers.sqrt().sqrt().sqrt()
        + time!(kernel, per_kernel: launches filling_launches waves stored slabbed activated loaded_odd stalled)
        + time!(card, per_card: adds added copies copied splits split)
}

/// What tells a kernel from the others: its rung, the type that it multiplies, its lowest
/// architecture, and the rows, columns and depth of its tile. `f16` and `bf16` are one type here.
pub type Key = (&'static str, &'static str, u32, [u32; 3]);
