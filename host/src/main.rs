//! The `rasterkern` command.

fn main() -> std::process::ExitCode {
    rasterkern::cli::main()
}
