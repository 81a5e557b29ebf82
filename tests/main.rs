//! Tests of the library and the binary, on both devices. One program, so that it links once and
//! travels as one file. A test whose needs this machine does not meet shows as ignored.

mod add;
mod calc;
mod cost;
mod distance;
mod each;
mod files;
mod fill;
mod grid;
mod guest;
mod heat;
mod inputs;
mod jobs;
mod kernels;
mod proximity;
mod released;
mod support;
mod terrain;
mod views;

use support::Suite;

fn main() -> std::process::ExitCode {
    let mut suite = Suite::default();
    distance::register(&mut suite);
    fill::register(&mut suite);
    grid::register(&mut suite);
    files::register(&mut suite);
    each::register(&mut suite);
    add::register(&mut suite);
    calc::register(&mut suite);
    cost::register(&mut suite);
    inputs::register(&mut suite);
    heat::register(&mut suite);
    proximity::register(&mut suite);
    terrain::register(&mut suite);
    kernels::register(&mut suite);
    jobs::register(&mut suite);
    views::register(&mut suite);
    guest::register(&mut suite);
    released::register(&mut suite);
    suite.run()
}
