//! The program behind `cargo xtask kernel run`.

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use rasterkern::cli::console::Console;
use rasterkern::cli::signals;
use workshop::Trial;

fn main() -> ExitCode {
    let (trial, mut console) = (Trial::parse(), Console::new(Trial::command, None, false));
    signals::clean_up_on_interrupt();
    match trial.run(&mut console) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console.fail(&error);
            ExitCode::FAILURE
        }
    }
}
