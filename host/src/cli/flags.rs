//! The library's messages name options as its types do, in backticks. Users know them as flags.

/// The options that no argument is named after.
const VARIANTS: [(&str, &str); 5] = [
    ("Place::Point", "from"),
    ("Place::LonLat", "from-lonlat"),
    ("Place::Cell", "from-cell"),
    ("Units::Cells", "units cells"),
    ("Units::CellSize", "cell-size"),
];

pub(super) fn with_flags(grammar: &clap::Command, message: &str) -> String {
    let arguments =
        grammar.get_subcommands().chain([grammar]).flat_map(clap::Command::get_arguments);
    let options = arguments.filter_map(|it| Some((it.get_id().as_str(), it.get_long()?)));
    let rename =
        |message: String, (name, flag)| message.replace(&format!("`{name}`"), &format!("--{flag}"));
    options.chain(VARIANTS).fold(message.into(), rename)
}
