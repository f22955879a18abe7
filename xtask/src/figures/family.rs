//! Which chart a streaming case goes in. One chart of them all would be too tall to read.

#[derive(Clone, Copy, PartialEq)]
pub struct Family {
    /// The name of its chart's file, without the extension.
    pub file: &'static str,
    pub title: &'static str,
    /// The first words of its operations' names, without their digits.
    words: &'static [&'static str],
}

impl Family {
    /// The first takes every operation that no other names.
    pub const ALL: [Self; 6] = [
        Self {
            file: "elementwise",
            title: "Elementwise expressions",
            words: &[],
        },
        Self {
            file: "images",
            title: "Images",
            words: &["gray", "filter", "gaussian"],
        },
        Self {
            file: "reductions",
            title: "Reductions and scans",
            words: &["sum", "argmax", "cumsum"],
        },
        Self {
            file: "statistics",
            title: "Statistics, softmax and histograms",
            words: &["stats", "normalize", "softmax", "histogram"],
        },
        Self {
            file: "indexing",
            title: "Indexing and sorting",
            words: &["extract", "select", "sort", "argsort", "top", "median"],
        },
        Self {
            file: "sparse",
            title: "Sparse matrices",
            words: &["csr"],
        },
    ];

    pub fn of(operation: &str) -> Self {
        let mut words = operation.split(|letter: char| !letter.is_alphabetic());
        let first = words.next().unwrap_or_default();
        let named = Self::ALL
            .into_iter()
            .find(|family| family.words.contains(&first));
        named.unwrap_or(Self::ALL[0])
    }
}

#[test]
fn an_operation_goes_by_its_first_word() {
    let operations = [
        "map-exp",
        "filter3x3-rgb",
        "sum-axis0",
        "stats",
        "top16",
        "csr-sum-axis1",
    ];
    assert_eq!(
        operations.map(|operation| Family::of(operation).file),
        [
            "elementwise",
            "images",
            "reductions",
            "statistics",
            "indexing",
            "sparse"
        ]
    );
}
