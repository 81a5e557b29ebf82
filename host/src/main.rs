//! The `rasterkern` command.

fn main() {
    rasterkern::cli::main()
}
