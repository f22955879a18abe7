//! Which tile, which cut of K, and which copies: those with the least estimated time.
//!
//! Large tiles run nearer the peak but waste more at the edges and in the last wave. Cutting the last
//! wave's K fills idle multiprocessors, and costs a pass over the partial tiles. Repacking an operand
//! costs a pass over it, and speeds up each of its loads.

use warpkit_kernels::matmul::TiledKernel;

use super::model::{self, CardTerms, KernelTerms, Key, Terms};
use super::scratch::pads_to_cache_lines;
use super::work::{self, Block};
use super::{Product, Technique, Tiling, speeds};
use crate::element::FloatType;
use crate::info::DeviceInfo;
use crate::options::Precision;

/// A cut takes scratch, and the host's time for one more launch. So it must promise to be faster by
/// this factor, and by these nanoseconds more.
const CUT_MARGIN: (f64, f64) = (1.01, 400.0);
/// After this many whole waves, what a last one wastes is too little to look at.
const MOST_WAVES_BEFORE_A_CUT: u64 = 24;
/// A chain of `f32` additions loses its small terms as it grows, so a longer K is cut for accuracy.
const LONGEST_CHAIN: u64 = 1 << 16;

/// A way to multiply.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub technique: Technique,
    pub tiling: Tiling,
    pub repacked: [bool; 2],
    /// Whether the transpose of C is computed instead, from the transposes of B and A.
    pub transposed: bool,
    /// The estimated time, by which rungs are compared. Zero where there is no estimate.
    pub nanoseconds: f64,
}

impl Choice {
    /// With nothing repacked, and no estimate.
    pub fn new(technique: Technique, tiling: Tiling) -> Self {
        Self {
            technique,
            tiling,
            repacked: [false; 2],
            transposed: false,
            nanoseconds: 0.0,
        }
    }
}

/// The choices for one product.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub device: &'a DeviceInfo,
    pub product: &'a Product,
    /// Whether scratch may be taken only to gain speed.
    pub may_take_scratch: bool,
}

/// The choices seen so far: the fastest, or all of them if an alternative to that was asked for.
pub(super) struct Ranking {
    wanted: usize,
    fastest: Option<Choice>,
    all: Vec<Choice>,
}

impl Ranking {
    fn add(&mut self, choice: Choice) {
        if self.wanted > 0 {
            self.all.push(choice);
        } else if (self.fastest).is_none_or(|fastest| choice.nanoseconds < fastest.nanoseconds) {
            self.fastest = Some(choice);
        }
    }

    /// The choice that was asked for, or the slowest if there are too few.
    fn finish(mut self) -> Option<Choice> {
        self.all
            .sort_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds));
        (self.all.get(self.wanted).or(self.all.last()).copied()).or(self.fastest)
    }
}

impl Search<'_> {
    /// Whether to weigh a copy of an operand that could stay where it lies: only if its rows are not
    /// aligned to `alignment` bytes, and the copy's rows would start on cache lines.
    pub fn may_repack(self, operand: usize, alignment: u64) -> bool {
        let product = self.product;
        self.may_take_scratch
            && product.row_alignment(operand) < alignment
            && pads_to_cache_lines(product.k, product.operand_bytes() as u64)
    }

    /// The fastest of `tiles`, with any of these ways to repack the operands.
    pub fn fastest<P>(
        self,
        tiles: impl Iterator<Item = &'static TiledKernel<P>>,
        technique: fn(&'static TiledKernel<P>) -> Technique,
        repackings: &[[bool; 2]],
    ) -> Option<Choice> {
        self.rank(|search, ranking| {
            for tile in tiles {
                let technique = technique(tile);
                let tiling = Tiling::new(
                    search.product,
                    [tile.rows, tile.columns],
                    technique.emulates(search.product),
                );
                let estimator = Estimator::new(search, technique, tile);
                for &repacked in repackings {
                    let choice = Choice {
                        repacked,
                        ..Choice::new(technique, tiling)
                    };
                    search.add_cuts(ranking, &estimator, choice);
                }
            }
        })
    }

    /// The best of the choices that `add` offers.
    pub fn rank(self, add: impl FnOnce(Self, &mut Ranking)) -> Option<Choice> {
        let mut ranking = Ranking {
            wanted: self.product.options.alternative.into(),
            fastest: None,
            all: Vec::new(),
        };
        add(self, &mut ranking);
        ranking.finish()
    }

    /// The splits that accuracy asks of every tile.
    fn least_splits(self, technique: Technique) -> u64 {
        let product = self.product;
        match technique {
            Technique::Blocked(_) if self.may_take_scratch && product.dtype != FloatType::F64 => {
                (product.k.div_ceil(LONGEST_CHAIN)).min(product.affordable_splits())
            }
            _ => 1,
        }
    }

    /// Adds `choice`, and the same with each cut of its last wave that is worth an estimate.
    pub fn add_cuts(self, ranking: &mut Ranking, estimator: &Estimator<'_>, choice: Choice) {
        let (
            Block {
                depth,
                places,
                resident,
                ..
            },
            k,
        ) = (estimator.block, self.product.k);
        let mut add = |tiling| ranking.add(estimator.estimate(Choice { tiling, ..choice }));
        let (whole, slots) = (choice.tiling, places * resident);
        let least = self.least_splits(choice.technique);
        if least > 1 && (slots..1 << 24).contains(&whole.tiles.saturating_mul(least)) {
            // A split or two more may fill the last wave better.
            let cut_all = |count| whole.cut_evenly(whole.tiles, count, k, depth);
            return (least..least + 3).map(cut_all).for_each(add);
        }
        add(whole);

        let (waves, last) = (whole.tiles / slots, whole.tiles % slots);
        if !self.may_take_scratch || last == 0 || waves > MOST_WAVES_BEFORE_A_CUT {
            return;
        }
        // Splits for every slot, and fewer, which leave less to add up.
        let mut previous = whole;
        let fewer = (1..resident)
            .rev()
            .map(|blocks| blocks * places)
            .chain([places * 2 / 3, places / 3]);
        for wanted in [slots].into_iter().chain(fewer) {
            let even = whole.cut_evenly(last, wanted / last, k, depth);
            if even.cut.is_some() && even != previous {
                add(even);
            }
            previous = even;
        }
        if slots % last > slots / 16 {
            let uneven = [1, 2, 3, 5].map(|short| whole.cut_unevenly(last, slots, short, k, depth));
            uneven.into_iter().flatten().for_each(add);
        }
    }
}

/// Gives the times of one kernel's choices.
pub(super) struct Estimator<'a> {
    search: Search<'a>,
    block: Block,
    rates: Terms,
}

impl<'a> Estimator<'a> {
    pub fn new<P>(search: Search<'a>, technique: Technique, tile: &TiledKernel<P>) -> Self {
        let rates = rates_of(key(technique, tile, search.product)).unwrap_or(model::ROUGH.0);
        Self {
            search,
            block: Block::new(search.device, tile),
            rates: (rates, CardTerms::from_array(speeds::CARD)),
        }
    }

    fn estimate(&self, choice: Choice) -> Choice {
        let work = work::of(self.search.device, self.search.product, self.block, &choice);
        let (factor, more) = choice.tiling.cut.map_or((1.0, 0.0), |_| CUT_MARGIN);
        Choice {
            nanoseconds: factor * model::nanoseconds(&work, &self.rates) + more,
            ..choice
        }
    }
}

pub(super) fn rates_of(key: Key) -> Option<KernelTerms> {
    let mut rows = speeds::KERNELS.iter();
    let (_, rates) = rows.find(|(listed, _)| listed.3 == key.3 && *listed == key)?;
    Some(KernelTerms::from_array(*rates))
}

pub(super) fn key<P>(technique: Technique, tile: &TiledKernel<P>, product: &Product) -> Key {
    let rung = match technique {
        Technique::MmaSync(_) => "mma.sync",
        Technique::Wgmma(_) => "wgmma",
        _ => "register-blocked",
    };
    let kind = match (product.dtype, technique.precision(product)) {
        (FloatType::F16 | FloatType::Bf16, _) => "16-bit",
        (FloatType::F64, _) => "f64",
        (FloatType::F32, Precision::Full) => "f32",
        (FloatType::F32, Precision::Tf32) => "tf32",
        (FloatType::F32, Precision::Emulated) => "emulated",
    };
    let (major, minor) = tile.kernel.info().arch().min_capability();
    (
        rung,
        kind,
        10 * major + minor,
        [tile.rows, tile.columns, tile.depth],
    )
}

/// A choice's kernel and its amounts of work, as tab-separated text, if it has an estimate.
pub(super) fn describe(device: &DeviceInfo, product: &Product, choice: &Choice) -> Option<String> {
    let technique = choice.technique;
    let (key, block) = match technique {
        Technique::Blocked(tile) => (key(technique, tile, product), Block::new(device, tile)),
        Technique::MmaSync(tile) => (key(technique, tile, product), Block::new(device, tile)),
        Technique::Wgmma(tile) => (key(technique, tile, product), Block::new(device, tile)),
        _ => return None,
    };
    let (kernel, card) = work::of(device, product, block, choice);
    let amounts = kernel.to_array().into_iter().chain(card.to_array());
    Some(amounts.fold(format!("{key:?}"), |text, amount| {
        format!("{text}\t{amount:.0}")
    }))
}
