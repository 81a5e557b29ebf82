//! The results, as a table and as JSON.

use serde_json::{Value, json};

use crate::harness::{Bench, Measurement, OURS};

fn rate(measurement: &Measurement) -> f64 {
    measurement.work / measurement.seconds
}

/// Our rate at the same job, over this one's.
fn our_ratio(bench: &Bench, theirs: &Measurement) -> Option<f64> {
    let same_job = |ours: &&Measurement| ours.job == theirs.job && ours.contender == OURS;
    let ours = bench.measurements.iter().find(same_job).filter(|_| theirs.contender != OURS)?;
    Some(rate(ours) / rate(theirs))
}

/// The measurements, with those of one job together.
fn by_job(bench: &Bench) -> Vec<&Measurement> {
    let mut rows: Vec<_> = bench.measurements.iter().collect();
    rows.sort_by_key(|row| bench.measurements.iter().position(|first| first.job == row.job));
    rows
}

pub fn print_table(bench: &Bench) {
    println!("| Job | Contender | Time, ms | Rate | rasterkern is |\n|---|---|--:|--:|--:|");
    for row in by_job(bench) {
        let Measurement { job, contender, seconds, unit, .. } = row;
        let ratio = our_ratio(bench, row).map_or(String::new(), |ratio| format!("{ratio:.2} ×"));
        println!(
            "| {job} | {contender} | {:.3} | {:.3} {unit} | {ratio} |",
            seconds * 1e3,
            rate(row)
        );
    }
    for (name, value) in &bench.figures {
        println!("{name}: {value:.3}");
    }
}

pub fn to_json(bench: &Bench) -> Value {
    let measurement = |row: &Measurement| {
        json!({
            "job": row.job,
            "contender": row.contender,
            "seconds": row.seconds,
            "rate": rate(row),
            "unit": row.unit,
            "our_ratio": our_ratio(bench, row),
        })
    };
    json!({
        "gpu": bench.gpu().ok().map(|gpu| gpu.to_string()),
        "cores": rayon::current_num_threads(),
        "measurements": by_job(bench).into_iter().map(measurement).collect::<Value>(),
        "figures": bench.figures.iter().cloned().collect::<Value>(),
    })
}
