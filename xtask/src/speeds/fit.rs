//! Fits the model's rates to measured times, one rate at a time.
//!
//! Errors are taken between logarithms, so that short and long products count alike. What matters to a
//! plan is the order of one product's choices, so errors that all of those share count for less.

use std::collections::BTreeMap;

use super::model::{self, CardTerms, KernelTerms, Terms};

/// The share of an error that counts although all of a product's plans have it.
const SHARED_WEIGHT: f64 = 0.25;
/// Beyond this, an error counts by its size and not its square, so that a stray time moves little.
const OUTLIER: f64 = 0.03;
/// How hard a rate is held at its first guess, which keeps those that the times say little about.
const STIFFNESS: f64 = 2e-3;
const ROUNDS: usize = 150;

pub struct Timing {
    pub case: String,
    pub key: String,
    pub work: Terms,
    pub nanoseconds: f64,
}

#[derive(Clone)]
pub struct Rates {
    pub card: CardTerms,
    pub kernels: BTreeMap<String, KernelTerms>,
}

impl Rates {
    pub fn estimate(&self, timing: &Timing) -> f64 {
        model::nanoseconds(&timing.work, &(self.kernels[&timing.key], self.card))
    }

    pub fn log_error(&self, timing: &Timing) -> f64 {
        (self.estimate(timing) / timing.nanoseconds).ln()
    }

    /// Multiplies rate `index` of a kernel, or of the card, by `factor`, and gives it.
    fn scale(&mut self, key: Option<&String>, index: usize, factor: f64) -> f64 {
        fn scaled<const N: usize>(mut rates: [f64; N], index: usize, factor: f64) -> [f64; N] {
            rates[index] *= factor;
            rates
        }
        match key.and_then(|key| self.kernels.get_mut(key)) {
            Some(rates) => {
                *rates = KernelTerms::from_array(scaled(rates.to_array(), index, factor));
                rates.to_array()[index]
            }
            None => {
                self.card = CardTerms::from_array(scaled(self.card.to_array(), index, factor));
                self.card.to_array()[index]
            }
        }
    }
}

/// Rough rates, with each kernel's speed of multiplying taken from its best plan.
fn first_guess(timings: &[Timing]) -> Rates {
    let mut kernels = BTreeMap::new();
    for timing in timings {
        let (work, _) = timing.work;
        let pace = timing.nanoseconds / (work.crowded + work.alone);
        let rates = kernels.entry(timing.key.clone()).or_insert(KernelTerms {
            crowded: f64::INFINITY,
            ..model::ROUGH.0
        });
        rates.crowded = rates.crowded.min(0.85 * pace);
        (rates.alone, rates.average) = (1.2 * rates.crowded, 0.15 * rates.crowded);
    }
    Rates {
        card: model::ROUGH.1,
        kernels,
    }
}

fn loss(cases: &[&[Timing]], rates: &Rates) -> f64 {
    let robust = |error: f64| error.hypot(OUTLIER);
    let of_case = |plans: &&[Timing]| {
        let errors: Vec<_> = plans.iter().map(|plan| rates.log_error(plan)).collect();
        let mean = errors.iter().sum::<f64>() / errors.len() as f64;
        let each = errors
            .iter()
            .map(|error| robust(error - mean) + SHARED_WEIGHT * robust(mean));
        // The slow plans need only be known to be slow.
        let least = plans
            .iter()
            .map(|plan| plan.nanoseconds)
            .fold(f64::INFINITY, f64::min);
        each.zip(*plans)
            .map(|(loss, plan)| loss * (least / plan.nanoseconds).powi(2))
            .sum::<f64>()
    };
    cases.iter().map(of_case).sum()
}

pub fn fit(timings: &[Timing]) -> Rates {
    let mut guess = first_guess(timings);
    let mut rates = guess.clone();
    let cases: Vec<_> = timings.chunk_by(|a, b| a.case == b.case).collect();
    let keys: Vec<_> = rates.kernels.keys().cloned().collect();
    for round in 0..ROUNDS {
        // Steps of a factor of 2 at first, and of a few thousandths at last.
        let step = 2f64.powf(0.965f64.powi(round as i32));
        for key in keys.iter().map(Some).chain([None]) {
            let uses =
                |plans: &&[Timing]| key.is_none_or(|key| plans.iter().any(|plan| plan.key == *key));
            let own: Vec<_> = cases.iter().copied().filter(uses).collect();
            let mut current = loss(&own, &rates);
            for index in 0..key.map_or(CardTerms::NAMES.len(), |_| KernelTerms::NAMES.len()) {
                let guessed = guess.scale(key, index, 1.0);
                let strain = |rate: f64| STIFFNESS * (rate / guessed).ln().powi(2);
                for factor in [step, step.recip()] {
                    let rate = rates.scale(key, index, factor);
                    let tried = loss(&own, &rates);
                    if tried + strain(rate) < current + strain(rate / factor) {
                        current = tried;
                        break;
                    }
                    rates.scale(key, index, factor.recip());
                }
            }
        }
    }
    rates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_that_the_model_gives_are_met_again() {
        let truth = KernelTerms {
            launches: 3000.0,
            crowded: 4e-4,
            stored: 0.03,
            ..KernelTerms::default()
        };
        let timings: Vec<_> = (0..60)
            .map(|index| {
                let kernel = KernelTerms {
                    launches: 1.0,
                    crowded: 1e6 * 1.15f64.powi(index),
                    stored: 1e4 * f64::from(1 + index * 7 % 30),
                    ..KernelTerms::default()
                };
                let work = (kernel, CardTerms::default());
                Timing {
                    case: (index / 4).to_string(),
                    key: "kernel".into(),
                    work,
                    nanoseconds: model::nanoseconds(&work, &(truth, CardTerms::default())),
                }
            })
            .collect();
        let rates = fit(&timings);
        assert!(
            timings
                .iter()
                .all(|timing| rates.log_error(timing).abs() < 0.01)
        );
    }
}
