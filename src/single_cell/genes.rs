//! Chooses the genes that vary most for their mean, as scanpy's flavour `seurat` does.

/// Genes are compared within this many bins of equal width, by the logarithm of their mean.
const BINS: usize = 20;
/// What stands for a mean of 0.
const LEAST_MEAN: f64 = 1e-12;

/// Given each gene's mean and variance, the genes whose score is at least the `count`-th highest,
/// in ascending order. Ties make them more than `count`, and a gene with no variance is never one.
pub fn most_variable(moments: &[(f64, f64)], count: usize) -> Vec<i64> {
    let scores = scores(moments);
    let mut ranked: Vec<_> = scores.iter().copied().filter(|x| !x.is_nan()).collect();
    ranked.sort_by(|a, b| b.total_cmp(a));
    let least = ranked.into_iter().take(count).next_back();
    let is_kept = |&gene: &i64| least.is_some_and(|least| scores[gene as usize] >= least);
    (0..scores.len() as i64).filter(is_kept).collect()
}

/// The z-score of each gene's dispersion within its bin: 1 if it is alone there, and NaN if it has
/// no variance.
fn scores(moments: &[(f64, f64)]) -> Vec<f64> {
    let level = |&(mean, _): &(f64, f64)| if mean == 0.0 { LEAST_MEAN } else { mean }.ln_1p();
    let low = moments.iter().map(level).fold(f64::INFINITY, f64::min);
    let width = (moments.iter().map(level).fold(low, f64::max) - low) / BINS as f64;
    let inner_edges: Vec<_> = (1..BINS).map(|edge| low + edge as f64 * width).collect();

    let mut bins = vec![Vec::new(); BINS];
    for (gene, moments @ &(mean, variance)) in moments.iter().enumerate() {
        if variance > 0.0 {
            // A bin is closed on the right.
            let bin = inner_edges.partition_point(|&edge| edge < level(moments));
            bins[bin].push((gene, (variance / mean).ln()));
        }
    }

    let mut scores = vec![f64::NAN; moments.len()];
    for bin in bins.iter().filter(|bin| !bin.is_empty()) {
        // Measured from the first, equal dispersions have a mean and a spread of exactly 0.
        let dispersions = ndarray::Array1::from_iter(bin.iter().map(|gene| gene.1 - bin[0].1));
        let mean = dispersions.sum() / bin.len() as f64;
        let spread = (bin.len() > 1).then(|| dispersions.std(1.0));
        for (&(gene, _), dispersion) in bin.iter().zip(&dispersions) {
            scores[gene] = match spread {
                None => 1.0,
                Some(0.0) => 0.0,
                Some(spread) => (dispersion - mean) / spread,
            };
        }
    }
    scores
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference::is_close;

    /// A gene with this ln(1 + mean) and this dispersion.
    fn gene(level: f64, dispersion: f64) -> (f64, f64) {
        (level.exp_m1(), level.exp_m1() * dispersion.exp())
    }

    /// Bins of width 1: three genes in one, one alone, two equal ones, and two with no variance.
    fn genes() -> [(f64, f64); 8] {
        [
            (0.0, 0.0),
            gene(3.2, 1.0),
            gene(3.5, 5.0),
            gene(3.8, 3.0),
            gene(20.0, -7.0),
            gene(9.5, 0.1),
            gene(9.5, 0.1),
            (gene(3.5, 0.0).0, 0.0),
        ]
    }

    #[test]
    fn a_score_is_a_z_score_within_a_bin() {
        let wanted = [f64::NAN, -1.0, 1.0, 0.0, 1.0, 0.0, 0.0, f64::NAN];
        for (got, wanted) in scores(&genes()).into_iter().zip(wanted) {
            assert!(is_close(got, wanted, 1e-12), "{got} is not {wanted}");
        }
    }

    #[test]
    fn ties_are_all_kept_and_genes_with_no_variance_never() {
        assert_eq!(most_variable(&genes(), 2), [2, 4]);
        assert_eq!(most_variable(&genes(), 100), [1, 2, 3, 4, 5, 6]);
        assert_eq!(most_variable(&[gene(1.0, 2.0); 3], 1), [0, 1, 2]);
        assert_eq!(most_variable(&[(0.0, 0.0), (2.0, 0.0)], 1), [0; 0]);
    }
}
