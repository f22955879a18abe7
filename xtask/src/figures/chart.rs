//! Horizontal bar charts as SVG.

use super::results::Verdict;

const LEAST_LABELS: f64 = 270.0;
/// Enough for a character of a label in a wide font.
const CHARACTER: f64 = 7.7;
const LONGEST_BAR: f64 = 480.0;
/// The room for the number after the longest bar.
const NUMBER: f64 = 70.0;
const BAR: f64 = 15.0;
const GAP: f64 = 7.0;
const TOP: f64 = 84.0;
/// For each series; they stay apart for colour-blind readers.
const COLOURS: [&str; 5] = ["#0072b2", "#9aa0a6", "#009e73", "#cc79a7", "#56b4e9"];
const LOSS_COLOUR: &str = "#d55e00";

/// One labelled group of bars, with a value for each series that has one.
pub struct Group {
    pub label: String,
    /// Words in smaller type under the label, for a group of two bars or more.
    pub note: Option<String>,
    pub values: Vec<Option<f64>>,
}

pub struct Chart<'a> {
    pub title: &'a str,
    pub subtitle: String,
    /// The first is warpkit.
    pub series: Vec<&'a str>,
    pub groups: Vec<Group>,
    /// For ratios: the name of what 1 stands for. It is drawn as a line.
    pub baseline: Option<&'a str>,
}

impl Chart<'_> {
    pub fn to_svg(&self) -> String {
        let values = self
            .groups
            .iter()
            .flat_map(|group| group.values.iter().flatten());
        let scale = LONGEST_BAR / values.fold(1.0, |longest: f64, &value| longest.max(value));
        let widths = (self.groups.iter()).map(|group| CHARACTER * group.label.len() as f64 + 16.0);
        let left = widths.fold(LEAST_LABELS, f64::max).ceil();
        let mut shapes = vec![
            text(
                16.0,
                26.0,
                r#"font-size="17" font-weight="bold""#,
                self.title,
            ),
            text(16.0, 46.0, r##"fill="#555""##, &self.subtitle),
        ];
        shapes.extend(self.legend());

        let mut numbers = Vec::new();
        let mut y = TOP;
        for group in &self.groups {
            let top = y;
            for (series, value) in group.values.iter().enumerate() {
                let Some(value) = *value else { continue };
                let is_loss =
                    series == 0 && self.baseline.is_some() && Verdict::of(value) == Verdict::Behind;
                let colour = if is_loss { LOSS_COLOUR } else { colour(series) };
                shapes.push(rectangle(left, y, value * scale, colour));
                let decimals = if self.baseline.is_some() {
                    2
                } else {
                    usize::from(value < 100.0)
                };
                // A number that would cross the baseline goes after it.
                let crosses =
                    self.baseline.is_some() && value < 1.0 && (1.0 - value) * scale < 36.0;
                let x = left + if crosses { scale } else { value * scale } + 5.0;
                numbers.push(text(
                    x,
                    y + 11.5,
                    r#"font-size="12""#,
                    &format!("{value:.decimals$}"),
                ));
                y += BAR;
            }
            let mut label_y = (top + y) / 2.0 + 4.0;
            if let Some(note) = &group.note {
                let style = r##"text-anchor="end" font-size="11" fill="#555""##;
                shapes.push(text(left - 8.0, label_y + 6.0, style, note));
                label_y -= 8.0;
            }
            shapes.push(text(
                left - 8.0,
                label_y,
                r#"text-anchor="end""#,
                &group.label,
            ));
            y += GAP;
        }
        if let Some(name) = self.baseline {
            let x = left + scale;
            shapes.push(format!(
                r##"<path d="M{x:.1} {}V{y}" stroke="#222" stroke-dasharray="4 3"/>"##,
                TOP - 4.0
            ));
            shapes.push(text(x, y + 14.0, r#"text-anchor="middle""#, name));
            y += 18.0;
        }
        let (width, height) = (left + LONGEST_BAR + NUMBER, y + 8.0);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n{}\n</svg>\n",
            shapes.join("\n"),
            numbers.join("\n"),
        )
    }

    fn legend(&self) -> Vec<String> {
        let mut entries: Vec<_> = (self.series.iter().enumerate())
            .map(|(series, &name)| (name.to_owned(), colour(series)))
            .collect();
        if let Some(baseline) = self.baseline {
            entries.insert(
                1,
                (format!("warpkit, over 3% behind {baseline}"), LOSS_COLOUR),
            );
        }
        let mut x = 16.0;
        let mut shapes = Vec::new();
        for (name, colour) in entries {
            shapes.extend([
                rectangle(x, 57.0, 13.0, colour),
                text(x + 18.0, 68.0, "", &name),
            ]);
            x += 40.0 + 7.0 * name.len() as f64;
        }
        shapes
    }
}

fn colour(series: usize) -> &'static str {
    COLOURS[series % COLOURS.len()]
}

fn rectangle(x: f64, y: f64, width: f64, colour: &str) -> String {
    format!(
        r#"<rect x="{x}" y="{y}" width="{width:.1}" height="{}" fill="{colour}"/>"#,
        BAR - 2.0
    )
}

fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{content}</text>"#)
}
