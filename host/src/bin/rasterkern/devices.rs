//! `rasterkern devices`.

use bytesize::ByteSize;
use rasterkern::{Device, GpuInfo, Result};
use serde_json::{Value, json};

use rasterkern::cli::terminal;

/// List what can run here and, if no GPU can, say why
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rasterkern devices\n  rasterkern devices --json")]
pub(super) struct Arguments {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    let (cores, memory, gdal) = (
        rayon::current_num_threads(),
        Device::cpu().available_memory()?,
        rasterkern::gdal_release(),
    );
    let (cards, no_gpu) = match rasterkern::gpus() {
        Ok(cards) => (cards, None),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    let text = if arguments.json {
        let report = json!({
            "cpu": { "cores": cores, "available_memory": memory },
            "gpus": cards.iter().map(card_json).collect::<Value>(),
            "no_gpu": no_gpu,
            "gdal": gdal,
        });
        format!("{report:#}")
    } else {
        let mut lines = vec![format!("cpu    {cores} cores, {} available", ByteSize(memory))];
        lines.extend(cards.iter().map(card_line).chain(no_gpu));
        lines.push(format!("Files are read and written by GDAL {gdal}."));
        lines.join("\n")
    };
    terminal::print(format!("{text}\n").as_bytes())
}

fn card_line(card: &GpuInfo) -> String {
    let GpuInfo { index, name, capability, multiprocessors, memory, .. } = card;
    let obstacle =
        card.unusable.as_ref().map_or(String::new(), |obstacle| format!("; unusable: {obstacle}"));
    format!(
        "gpu:{index}  {name}, sm_{capability}, {multiprocessors} multiprocessors, {}{obstacle}",
        ByteSize(*memory)
    )
}

fn card_json(card: &GpuInfo) -> Value {
    json!({
        "device": format!("gpu:{}", card.index),
        "name": card.name,
        "capability": card.capability,
        "multiprocessors": card.multiprocessors,
        "memory": card.memory,
        "unusable": card.unusable,
    })
}
