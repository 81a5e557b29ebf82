//! Rewriting the words that clap would take for short flags: negative numbers, such as `-1e-5`, `-.5`
//! or `-72.5,44`, negated expressions, and GDAL's options. No flag of ours starts with a digit or a point.

use std::ffi::OsString;

/// GDAL's spelling of an option, and ours.
const GDAL_OPTIONS: [(&str, &str); 7] = [
    ("-of", "--format"),
    ("-ot", "--ot"),
    ("-co", "--co"),
    ("-p", "--percent"),
    ("-az", "--azimuth"),
    ("-alt", "--altitude"),
    ("-z", "--z-factor"),
];

/// Joins a negative number to the option before it with `=`. One that stands alone gets a space in
/// front, which the parser of operands trims.
pub fn rewrite(command: &clap::Command, words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let wants_value = |word: &OsString| {
        let options =
            command.get_subcommands().chain([command]).flat_map(clap::Command::get_arguments);
        let name = word.to_str().and_then(|word| word.strip_prefix("--"));
        name.is_some()
            && options
                .filter(|option| option.get_action().takes_values())
                .any(|option| option.get_long() == name)
    };
    let mut rewritten: Vec<OsString> = Vec::new();
    let mut operands_only = false;
    for word in words {
        operands_only |= word == "--";
        let text = word.to_str().unwrap_or_default();
        // An expression comes straight after its command.
        let is_calc = rewritten.last().is_some_and(|last| last == "calc");
        let ours = GDAL_OPTIONS.iter().find(|(gdals, _)| *gdals == text && !operands_only);
        match (rewritten.last_mut(), ours) {
            (Some(option), _) if is_negative_quantity(text) && wants_value(option) => {
                option.push(format!("={text}"))
            }
            _ if is_negative_number(text) || (is_calc && is_negated(text)) => {
                rewritten.push(format!(" {text}").into())
            }
            (_, Some((_, ours))) => rewritten.push(ours.into()),
            (_, None) => rewritten.push(word),
        }
    }
    rewritten
}

fn is_negative_number(word: &str) -> bool {
    word.starts_with('-') && word.split(',').all(|part| part.trim().parse::<f64>().is_ok())
}

/// The same, or one with a unit.
fn is_negative_quantity(word: &str) -> bool {
    is_negative_number(word) || is_negative_number(word.trim_end_matches(char::is_alphabetic))
}

/// An expression such as `-a * 2`, rather than one of the options that have one dash.
fn is_negated(word: &str) -> bool {
    let is_option = word.starts_with("--")
        || ["-o", "-q", "-h"].contains(&word)
        || GDAL_OPTIONS.iter().any(|(it, _)| *it == word);
    word.starts_with('-') && !is_option
}
