//! `cargo xtask chart`: the benchmarks' JSON as an SVG, with a panel of bars for each job.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::flags;
use crate::project::Project;

const OURS: &str = "rasterkern";
const WIDTH: usize = 880;
const MARGIN: usize = 20;
const LINE: usize = 20;
/// Where bars start, and the length of a job's longest.
const BAR_START: usize = 270;
const BAR_LENGTH: f64 = 440.0;

struct Job {
    name: String,
    bars: Vec<Bar>,
}

struct Bar {
    contender: String,
    rate: f64,
    unit: String,
}

pub fn run(project: &Project, flags: flags::Chart) -> Result<()> {
    let mut files = flags.results;
    if files.is_empty() {
        files.push(project.target.join("bench.json"));
    }
    let mut sections = Vec::new();
    for file in files {
        let read = || -> Result<_> {
            let results: Value = serde_json::from_slice(&std::fs::read(&file)?)?;
            let jobs = jobs(&results).context("it is not what `cargo xtask bench` writes")?;
            Ok((machine(&results), select(jobs, &flags.job)))
        };
        sections.push(read().with_context(|| format!("cannot read {}", file.display()))?);
    }
    sections.retain(|(_, jobs)| !jobs.is_empty());
    ensure!(!sections.is_empty(), "no job with two or more contenders matches");

    let default = project.root.join("docs/images/performance.svg");
    let output = flags.output.map_or(Ok(default), std::path::absolute)?;
    project.sh.write_file(&output, draw(&sections)?)?;
    eprintln!("Wrote {}", output.display());
    Ok(())
}

fn machine(results: &Value) -> String {
    let cores = format!("{} CPU cores", results["cores"]);
    let gpu = results["gpu"].as_str().and_then(|gpu| gpu.split_once('(')?.1.strip_suffix(')'));
    gpu.map_or(cores.clone(), |gpu| format!("{gpu}, {cores}"))
}

/// The measurements of one job stand together in the JSON.
fn jobs(results: &Value) -> Option<Vec<Job>> {
    let text = |row: &Value, key: &str| row[key].as_str().map(str::to_owned);
    let bar = |row: &Value| {
        let (contender, unit) = (text(row, "contender")?, text(row, "unit")?);
        Some(Bar { contender, rate: row["rate"].as_f64()?, unit })
    };
    let job = |rows: &[Value]| {
        Some(Job {
            name: text(&rows[0], "job")?,
            bars: rows.iter().map(bar).collect::<Option<_>>()?,
        })
    };
    results["measurements"].as_array()?.chunk_by(|a, b| a["job"] == b["job"]).map(job).collect()
}

fn select(mut jobs: Vec<Job>, wanted: &[String]) -> Vec<Job> {
    let place = |job: &Job| wanted.iter().position(|text| job.name.contains(text));
    jobs.retain(|job| job.bars.len() > 1 && (wanted.is_empty() || place(job).is_some()));
    jobs.sort_by_key(place);
    jobs
}

fn draw(sections: &[(String, Vec<Job>)]) -> Result<String> {
    let (mut body, mut y) = (String::new(), MARGIN);
    for (machine, jobs) in sections {
        y += LINE;
        label(&mut body, MARGIN, y, r#"font-size="17" font-weight="bold""#, machine)?;
        let note = r##"text-anchor="end" fill="#59636e""##;
        label(&mut body, WIDTH - MARGIN, y, note, "Longer is faster. Each job has its own scale.")?;
        for job in jobs {
            y += LINE * 3 / 2;
            label(&mut body, MARGIN, y, r#"font-weight="bold""#, &job.name)?;
            let fastest = job.bars.iter().map(|bar| bar.rate).fold(0.0, f64::max);
            for bar in &job.bars {
                y += LINE;
                draw_bar(&mut body, y, bar, fastest)?;
            }
        }
        y += LINE;
    }
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" width="{WIDTH}" height="{y}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>The speed of rasterkern and its peers</title>
<rect width="100%" height="100%" fill="#fff"/>
{body}</svg>
"##
    ))
}

fn draw_bar(svg: &mut String, baseline: usize, bar: &Bar, fastest: f64) -> std::fmt::Result {
    let length = ((bar.rate / fastest * BAR_LENGTH).round() as usize).max(1);
    let colour = if bar.contender.starts_with(OURS) { "#d9531e" } else { "#9aa5b1" };
    let top = baseline - 12;
    label(svg, BAR_START - 8, baseline, r#"text-anchor="end""#, &bar.contender)?;
    writeln!(
        svg,
        r#"<rect x="{BAR_START}" y="{top}" width="{length}" height="15" fill="{colour}"/>"#
    )?;
    label(svg, BAR_START + length + 6, baseline, "", &format!("{} {}", figure(bar.rate), bar.unit))
}

fn label(svg: &mut String, x: usize, y: usize, style: &str, text: &str) -> std::fmt::Result {
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    writeln!(svg, r#"<text x="{x}" y="{y}" {style}>{text}</text>"#)
}

/// At least three significant digits.
fn figure(rate: f64) -> String {
    let decimals = (2.0 - rate.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{rate:.decimals$}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn draws_bars_in_proportion_for_the_jobs_that_have_peers() -> Result<()> {
        let row =
            |job, who, rate| json!({"job": job, "contender": who, "rate": rate, "unit": "GB/s"});
        let rows =
            [row("a < b", OURS, 3000.0), row("a < b", "peer", 1.5e3), row("alone", OURS, 1.0)];
        let results = json!({"gpu": "gpu:0 (H100)", "cores": 16, "measurements": rows});
        let jobs = select(jobs(&results).context("no jobs")?, &[]);
        let svg = draw(&[(machine(&results), jobs)])?;
        for part in ["H100, 16 CPU", "a &lt; b", r#"width="440""#, r#"width="220""#, "1500 GB/s"] {
            assert!(svg.contains(part), "{part} is not in {svg}");
        }
        assert!(!svg.contains("alone"));
        assert_eq!([0.01234, 12.34].map(figure), ["0.0123", "12.3"]);
        Ok(())
    }
}
