//! Which chart a streaming case goes in. One chart of them all would be too tall to read.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Elementwise,
    Images,
    Reductions,
    Statistics,
    Indexing,
    Sparse,
}

impl Family {
    pub const ALL: [Self; 6] = [
        Self::Elementwise,
        Self::Images,
        Self::Reductions,
        Self::Statistics,
        Self::Indexing,
        Self::Sparse,
    ];

    /// By the first word of an operation's name, without its digits.
    pub fn of(operation: &str) -> Self {
        match operation
            .split(|letter: char| !letter.is_alphabetic())
            .next()
        {
            Some("gray" | "filter" | "gaussian") => Self::Images,
            Some("sum" | "argmax" | "cumsum") => Self::Reductions,
            Some("stats" | "normalize" | "softmax" | "histogram") => Self::Statistics,
            Some("extract" | "select" | "sort" | "argsort" | "top" | "median") => Self::Indexing,
            Some("csr") => Self::Sparse,
            _ => Self::Elementwise,
        }
    }

    /// The name of its chart's file, without the extension.
    pub fn file(self) -> &'static str {
        match self {
            Self::Elementwise => "elementwise",
            Self::Images => "images",
            Self::Reductions => "reductions",
            Self::Statistics => "statistics",
            Self::Indexing => "indexing",
            Self::Sparse => "sparse",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Elementwise => "Elementwise expressions",
            Self::Images => "Images",
            Self::Reductions => "Reductions and scans",
            Self::Statistics => "Statistics, softmax and histograms",
            Self::Indexing => "Indexing and sorting",
            Self::Sparse => "Sparse matrices",
        }
    }
}

#[test]
fn an_operation_goes_by_its_first_word() {
    use Family::*;
    let operations = [
        "map-exp",
        "filter3x3-rgb",
        "sum-axis0",
        "stats",
        "top16",
        "csr-sum-axis1",
    ];
    assert_eq!(
        operations.map(Family::of),
        [
            Elementwise,
            Images,
            Reductions,
            Statistics,
            Indexing,
            Sparse
        ]
    );
}
