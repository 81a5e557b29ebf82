//! The `rasterkern` command. It parses arguments, runs a job of the library's, and prints.

mod add;
mod allocator;
mod calc;
mod cost;
mod devices;
mod distance;
mod each;
mod fill;
mod frame_rates;
mod heat;
mod operation;
mod proximity;
mod terrain;
mod viewer;

use clap::{CommandFactory, Parser, Subcommand};
use rasterkern::Result;
use rasterkern::cli::common::Common;
use rasterkern::cli::console::Console;
use rasterkern::cli::{signals, terminal, words};

use self::operation::Operation;

/// Fast, exact raster kernels on an NVIDIA GPU, with the same results on the CPU.
#[derive(Parser)]
#[command(name = "rasterkern", version, after_help = EXAMPLES, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  rasterkern add N44W072.hgt 1000 -o raised.tif
  rasterkern each tiles/*.hgt -- add {} 1000 -o out/{stem}.tif
  rasterkern devices
  rasterkern help add";

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Operation(Box<Operation>),
    Each(each::Arguments),
    Devices(devices::Arguments),
    /// Print a shell's completion script
    #[command(
        after_help = "Examples:\n  rasterkern completions bash > ~/.local/share/bash-completion/completions/rasterkern"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the manual page, or write one for each command
    #[command(
        after_help = "Examples:\n  rasterkern man | man -l -\n  rasterkern man ~/.local/share/man/man1"
    )]
    Man {
        /// An existing folder to write all pages to
        folder: Option<std::path::PathBuf>,
    },
}

impl Command {
    fn run(self, console: &mut Console) -> Result<()> {
        let mut text = Vec::new();
        match self {
            Self::Operation(mut operation) => {
                let Common { quiet, memory, threads, .. } = *operation.common();
                console.is_quiet = quiet;
                rasterkern::jobs::size_gdal_cache(memory);
                if matches!(*operation, Operation::Fill(_)) {
                    allocator::keep_within(memory, threads)?;
                }
                operation.run(console)
            }
            Self::Each(arguments) => each::run(arguments, console),
            Self::Devices(arguments) => devices::run(arguments),
            Self::Completions { shell } => {
                clap_complete::generate(shell, &mut Arguments::command(), "rasterkern", &mut text);
                terminal::print(&text)
            }
            Self::Man { folder: Some(folder) } => {
                clap_mangen::generate_to(Arguments::command(), &folder)
                    .map_err(|error| terminal::unwritable(folder, error))
            }
            Self::Man { folder: None } => {
                let page = clap_mangen::Man::new(Arguments::command());
                page.render(&mut text)
                    .map_err(|error| terminal::unwritable("the manual", error))?;
                terminal::print(&text)
            }
        }
    }
}

/// Exits with 1 if the command fails, and 2 if it is misused.
fn main() {
    allocator::spare_address_space();
    shorten_gpu_start();
    let grammar = Arguments::command();
    let words = words::rewrite(&grammar, std::env::args_os());
    let command = words.get(1).and_then(|word| grammar.find_subcommand(word));
    let name = command.map(clap::Command::get_name);
    // What follows is operands, but for `each` a command with options of its own.
    let mut options = words.iter().take_while(|word| *word != "--" || name == Some("each"));
    let mut console = Console::new(Arguments::command, name, options.any(|word| word == "--json"));
    let arguments =
        Arguments::try_parse_from(&words).unwrap_or_else(|misuse| console.exit_with(misuse));
    signals::clean_up_on_interrupt();
    let status =
        arguments.command.run(&mut console).map_or_else(|error| console.fail(&error), |()| 0);
    // Every file is closed by now, and the libraries' exit handlers would only cost time.
    signal_hook::low_level::exit(status)
}

/// CUDA sets up eight queues to the card, which takes a quarter of its start.
fn shorten_gpu_start() {
    const QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    if std::env::var_os(QUEUES).is_none() {
        // SAFETY: we have started no thread yet, and those of GDAL's libraries do not read the environment.
        unsafe { std::env::set_var(QUEUES, "2") };
    }
}
