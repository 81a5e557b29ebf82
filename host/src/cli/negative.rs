//! Lets negative numbers stand wherever a number does.
//!
//! clap takes `-1e-5`, `-.5` or `-72.5,44` for flags. No flag of ours starts with a digit or a point.

use std::ffi::OsString;

/// Joins a negative number to the option before it with `=`. One that stands alone gets a space in
/// front, which the parser of operands trims.
pub(super) fn protect(
    command: &clap::Command,
    words: impl Iterator<Item = OsString>,
) -> Vec<OsString> {
    let wants_value = |word: &OsString| {
        let options = command.get_subcommands().flat_map(clap::Command::get_arguments);
        let name = word.to_str().and_then(|word| word.strip_prefix("--"));
        name.is_some()
            && options
                .filter(|option| option.get_action().takes_values())
                .any(|option| option.get_long() == name)
    };
    let mut protected: Vec<OsString> = Vec::new();
    for word in words {
        let number = word.to_str().filter(|word| is_negative_number(word));
        match (number, protected.last_mut()) {
            (Some(number), Some(option)) if wants_value(option) => {
                option.push(format!("={number}"))
            }
            (Some(number), _) => protected.push(format!(" {number}").into()),
            (None, _) => protected.push(word),
        }
    }
    protected
}

fn is_negative_number(word: &str) -> bool {
    word.starts_with('-') && word.split(',').all(|part| part.trim().parse::<f64>().is_ok())
}
