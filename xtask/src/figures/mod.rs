//! `cargo xtask figures`: the results page and its charts, from one `versus` run.

mod chart;
mod family;
mod results;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use chart::{Chart, Group};
use family::Family;
use results::{Results, Row, Verdict};

/// The order of the types in the charts.
const TYPES: [&str; 6] = ["f32", "emulated", "tf32", "bf16", "f16", "f64"];

#[derive(clap::Args)]
pub struct Args {
    /// What `versus figures` printed
    versus: PathBuf,
    /// What it printed on standard error, which has cuBLAS's version
    #[arg(long)]
    log: Option<PathBuf>,
    /// What scripts/peers.py printed for it
    #[arg(long)]
    peers: Option<PathBuf>,
    /// Where results.md and figures/ go [default: docs/]
    #[arg(long)]
    out: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut results = read(&args.versus, Results::parse)?;
    if let Some(peers) = &args.peers {
        read(peers, |csv| results.add_peers(csv))?;
    }
    match &args.log {
        Some(log) => read(log, |text| results.add_log(text))?,
        None => eprintln!("note: without --log, the results do not name cuBLAS's version"),
    }
    let out = args
        .out
        .clone()
        .unwrap_or_else(|| crate::root().join("docs"));
    fs::create_dir_all(out.join("figures"))
        .with_context(|| format!("creating {}", out.display()))?;
    for (name, content) in files(&results) {
        let file = out.join(name);
        fs::write(&file, content).with_context(|| format!("writing {}", file.display()))?;
        println!("{}", file.display());
    }
    Ok(())
}

fn read<T>(file: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let parsed = fs::read_to_string(file)
        .map_err(Into::into)
        .and_then(|csv| parse(&csv));
    parsed.with_context(|| format!("reading {}", file.display()))
}

/// The name and the content of each file. A chart with no rows to show is left out.
fn files(results: &Results) -> Vec<(String, String)> {
    let mut page = format!(
        "# Results\n\nOne run of `versus` on {}, written by `cargo xtask figures`. A ratio is the \
         baseline's time over warpkit's, so above 1 warpkit is faster, and within 3% of 1 the two \
         are level. The first chart and the `matmul-sustained` rows show speeds that last. The \
         other rows come from short turns, in which a large product can run faster than the \
         card's power limit sustains. [Benchmarks](benchmarks.md) has the method and the commands.\n",
        results.setup()
    );
    let mut files = Vec::new();
    let products = [
        ("headline", headline(results)),
        ("ladder", ladder(results)),
        ("cublas", against_cublas(results)),
    ];
    let streaming = Family::ALL.map(|family| (family.file, streaming(results, family)));
    for (name, chart) in products.into_iter().chain(streaming) {
        if !chart.groups.is_empty() {
            page += &format!("\n![{}](figures/{name}.svg)\n", chart.title);
            files.push((format!("figures/{name}.svg"), chart.to_svg()));
        }
    }
    files.push((
        "results.md".to_owned(),
        format!("{page}\n{}", table(results)),
    ));
    files
}

fn table(results: &Results) -> String {
    let peers = results.peers();
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let names = [
        "Case",
        "warpkit, ms",
        "TFLOP/s",
        "warpkit is",
        "Baseline",
        "Baseline, ms",
        "Ratio",
    ];
    let mut header = names.map(String::from).to_vec();
    header.extend(peers.iter().map(|peer| format!("{peer}, ms")));
    let rule = vec!["---".to_owned(); header.len()];
    let rows = results.rows.iter().map(|row| {
        let mut cells = vec![format!("`{}`", row.case), three_digits(row.ours_ms)];
        cells.push(
            row.teraflops(row.ours_ms)
                .map(three_digits)
                .unwrap_or_default(),
        );
        cells.extend(
            row.baseline
                .as_ref()
                .map_or_else(Default::default, |(name, ms)| {
                    [
                        Verdict::of(ms / row.ours_ms).words().to_owned(),
                        name.clone(),
                        three_digits(*ms),
                        format!("{:.2}", ms / row.ours_ms),
                    ]
                }),
        );
        cells.extend(
            peers
                .iter()
                .map(|peer| peer_ms(row, peer).map(three_digits).unwrap_or_default()),
        );
        cells
    });
    [header, rule].into_iter().chain(rows).map(line).collect()
}

fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).max(0.0) as usize;
    format!("{value:.decimals$}")
}

fn peer_ms(row: &Row, peer: &str) -> Option<f64> {
    row.peers
        .iter()
        .find(|(name, _)| name == peer)
        .map(|&(_, ms)| ms)
}

/// The rows of one operation, by type and then by size.
fn products<'a>(results: &'a Results, operation: &str) -> Vec<&'a Row> {
    let mut rows: Vec<_> = results
        .rows
        .iter()
        .filter(|row| row.parts()[0] == operation)
        .collect();
    let kind = |row: &Row| TYPES.iter().position(|&kind| kind == row.parts()[1]);
    rows.sort_by_key(|row| (kind(row), row.teraflops(1e-9).map(|work| work as u64)));
    rows
}

fn against_cublas_in_words(row: &Row) -> Option<String> {
    let ratio = row.ratio_to("cublas")?;
    let name = match row.parts()[1] {
        "emulated" => "cuBLAS SGEMM",
        _ => "cuBLAS",
    };
    Some(match Verdict::of(ratio) {
        Verdict::Ahead => format!("{ratio:.2} times {name}"),
        Verdict::Level => format!("level with {name}"),
        Verdict::Behind => format!("{ratio:.2} of {name}"),
    })
}

fn speeds<'a>(title: &'a str, subtitle: String, rows: Vec<(String, &Row)>) -> Chart<'a> {
    let group = |(label, row): (String, &Row)| {
        let times = [Some(row.ours_ms), row.baseline.as_ref().map(|&(_, ms)| ms)];
        let values = times.map(|ms| row.teraflops(ms?)).to_vec();
        let note = against_cublas_in_words(row);
        Group {
            label,
            note,
            values,
        }
    };
    let groups = rows.into_iter().map(group).collect();
    Chart {
        title,
        subtitle,
        series: vec!["warpkit", "cuBLAS"],
        groups,
        baseline: None,
    }
}

fn headline(results: &Results) -> Chart<'_> {
    let mut rows = products(results, "matmul-sustained");
    rows.retain(|row| row.parts()[2] == "8192x8192x8192");
    let label = |row: &Row| match row.parts()[1] {
        "emulated" => "f32, emulated on tensor cores".to_owned(),
        kind => kind.to_owned(),
    };
    let subtitle = format!("8192 x 8192 x 8192 on {}", results.setup());
    speeds(
        "Matrix product, sustained TFLOP/s",
        subtitle,
        rows.into_iter().map(|row| (label(row), row)).collect(),
    )
}

fn ladder(results: &Results) -> Chart<'_> {
    let rungs = results.rows.iter().filter_map(|row| {
        let [operation, kind, shape] = row.parts();
        let rung = operation
            .strip_prefix("matmul-")
            .filter(|rung| !rung.starts_with("sustained") && shape == "4096x4096x4096")?;
        Some((format!("{rung}, {kind}"), row))
    });
    let subtitle = format!("4096 x 4096 x 4096 on {}, in short turns", results.setup());
    speeds("The matmul ladder, TFLOP/s", subtitle, rungs.collect())
}

fn against_cublas(results: &Results) -> Chart<'_> {
    let group = |row: &Row| {
        let [_, kind, shape] = row.parts();
        Some(Group {
            label: format!("{kind} {shape}"),
            note: None,
            values: vec![Some(row.ratio_to("cublas")?)],
        })
    };
    Chart {
        title: "Matrix products, speed relative to cuBLAS",
        subtitle: format!(
            "{}, in short turns; emulated f32 is held against SGEMM",
            results.setup()
        ),
        series: vec!["warpkit"],
        groups: products(results, "matmul")
            .into_iter()
            .filter_map(group)
            .collect(),
        baseline: Some("cuBLAS"),
    }
}

fn streaming(results: &Results, family: Family) -> Chart<'_> {
    let peers = results.peers();
    let group = |row: &Row| {
        let ratio = row.ratio_to("copy")?;
        let others = peers
            .iter()
            .map(|peer| Some(ratio * row.ours_ms / peer_ms(row, peer)?));
        let values = [Some(ratio)].into_iter().chain(others).collect();
        Some(Group {
            label: row.case.clone(),
            note: None,
            values,
        })
    };
    let rows = (results.rows.iter()).filter(|row| Family::of(row.parts()[0]) == family);
    Chart {
        title: family.title,
        subtitle: format!(
            "Speed relative to a copy of the same bytes, on {}",
            results.device
        ),
        groups: rows.filter_map(group).collect(),
        series: [&["warpkit"], &peers[..]].concat(),
        baseline: Some("a copy"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "case,baseline,ours_ms,baseline_ms,ratio,device\n";

    #[test]
    fn the_page_shows_wins_losses_and_peers() -> Result<()> {
        let rows =
            "matmul/f32/1000x1000x1000,cublas,0.1,0.05,0.5,Card\nadd/f32/8,copy,1,2,2,Card\n";
        let mut results = Results::parse(&format!("{HEADER}{rows}"))?;
        results.add_peers("case,peer,ms\nadd/f32/8,cupy,8\n")?;
        let [(_, cublas), (_, streaming), (_, page)] = &files(&results)[..] else {
            panic!("two charts and the page");
        };
        assert!(page.contains(
            "| `matmul/f32/1000x1000x1000` | 0.100 | 20.0 | behind | cublas | 0.0500 | 0.50 |  |"
        ));
        assert!(page.contains("| `add/f32/8` | 1.00 |  | ahead of | copy | 2.00 | 2.00 | 8.00 |"));
        assert!(cublas.contains(">0.50<") && streaming.contains(">0.25<"));
        Ok(())
    }

    #[test]
    fn the_headline_is_sustained_and_names_cublas() -> Result<()> {
        let rows = "matmul/emulated/8192x8192x8192,cublas,1,9,9,Card\n\
                    matmul-sustained/emulated/8192x8192x8192,cublas,5,20,4,Card\n\
                    matmul-sustained/bf16/8192x8192x8192,cublas,1,1.03,1.03,Card\n\
                    sort/f32/8,ms,2,,,Card\n";
        let mut results = Results::parse(&format!("{HEADER}{rows}"))?;
        assert!(results.add_log("device: Card\n").is_err());
        results.add_log("device: Card\ncuBLAS version: 13.1.0\n")?;
        let [(_, headline), _, (_, page)] = &files(&results)[..] else {
            panic!("two charts and the page");
        };
        assert!(headline.contains(">4.00 times cuBLAS SGEMM<") && !headline.contains("9.00"));
        assert!(headline.contains(">level with cuBLAS<"));
        assert!(page.contains("on Card, with cuBLAS 13.1.0,"));
        assert!(page.contains("| level with | cublas | 1.03 | 1.03 |"));
        assert!(page.contains("| `sort/f32/8` | 2.00 |  |  |  |  |  |"));
        Ok(())
    }

    #[test]
    fn a_long_label_widens_its_chart() -> Result<()> {
        let width = |case: &str| -> Result<f64> {
            let results = Results::parse(&format!("{HEADER}{case},copy,1,2,2,Card\n"))?;
            let svg = streaming(&results, Family::of(case)).to_svg();
            Ok(svg.split('"').nth(3).context("no width")?.parse()?)
        };
        assert_eq!(width("add/f32/8")?, 820.0);
        assert_eq!(width("csr-uneven-sum-axis1/f32/10000000x20000x16")?, 890.0);
        Ok(())
    }

    #[test]
    fn ratios_within_three_percent_are_level() {
        use Verdict::*;
        let verdicts = [0.964, 0.966, 1.0, 1.034, 1.036].map(Verdict::of);
        assert_eq!(verdicts, [Behind, Level, Level, Level, Ahead]);
    }

    #[test]
    fn broken_runs_are_refused() {
        for rows in [
            "",
            "a,copy,1,1,1\n",
            "a,copy,0,1,1,A\n",
            "a,copy,1,1,1,A\nb,copy,1,1,1,B\n",
        ] {
            assert!(
                Results::parse(&format!("{HEADER}{rows}")).is_err(),
                "{rows}"
            );
        }
    }
}
