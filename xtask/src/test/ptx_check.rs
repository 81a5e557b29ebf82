//! What can be known of the PTX without a GPU.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use xshell::cmd;

use super::need;
use crate::project::{BARRIER_PROBE, BUILT_IN, PROBES, Project, WORKSHOP};
use crate::ptxas;

/// The PTX has exactly the entries that the host can name.
pub(super) fn entries(project: &Project) -> Result<()> {
    // The emulator is the host's build of the kernels, and exports a symbol for each `Kernel`.
    let emulator = project.emulator()?.join("libcuda.so.1");
    let symbols = cmd!(project.sh, "nm --dynamic --defined-only {emulator}").read()?;
    let named = symbols.lines().filter_map(|line| Some(line.split_once(" emulated_")?.1));
    let named: BTreeSet<&str> = named.collect();

    let mut ptx = String::new();
    for source in [BUILT_IN, WORKSHOP, PROBES] {
        ptx += &project.sh.read_file(project.ptx(source)?)?;
    }
    let compiled: BTreeSet<&str> = ptxas::entries(&ptx).into_keys().collect();
    let strays: Vec<_> = named.symmetric_difference(&compiled).collect();
    ensure!(strays.is_empty(), "only one of the host and the PTX has {strays:?}");
    ensure!(!named.is_empty(), "no kernel was found");
    println!("The PTX has each of the {} kernels that the host names.", named.len());
    Ok(())
}

/// A barrier that stands once in a kernel's source stands once in its PTX.
pub(super) fn barriers(project: &Project) -> Result<()> {
    let ptx = project.sh.read_file(project.ptx(BARRIER_PROBE)?)?;
    let entries = ptxas::entries(&ptx);
    ensure!(entries.len() == 3, "the probe should have three kernels");
    for (name, text) in entries {
        let count = text.lines().filter(|line| line.trim_start().starts_with("bar")).count();
        ensure!(count == 1, "`{name}` has {count} barriers, where its source has one");
    }
    Ok(())
}

/// Every float instruction is exact or correctly rounded, as the CPU's are.
pub(super) fn rounding(project: &Project) -> Result<()> {
    for source in [BUILT_IN, WORKSHOP, PROBES] {
        let ptx = project.sh.read_file(project.ptx(source)?)?;
        let inexact = BTreeSet::from_iter(instructions(&ptx).filter(|it| may_differ_from_cpu(it)));
        ensure!(inexact.is_empty(), "{source} has {inexact:?}");
        ensure!(instructions(&ptx).any(|it| it == "add.rn.f32"), "no instruction was recognised");
    }
    Ok(())
}

fn instructions(ptx: &str) -> impl Iterator<Item = &str> {
    let statements = ptx.lines().flat_map(|line| line.split([';', '{']));
    let words =
        statements.filter_map(|it| it.split_whitespace().find(|word| !word.starts_with('@')));
    words.filter(|word| word.starts_with(char::is_lowercase))
}

fn may_differ_from_cpu(instruction: &str) -> bool {
    /// The operations on floats that need no rounding mode, by their reasons.
    const EXACT: [&[&str]; 4] = [
        // They move bits.
        &["ld", "st", "mov", "selp", "abs", "neg", "copysign"],
        // They compare, and give a truth or an operand.
        &["setp", "testp", "min", "max"],
        // It must name a mode unless it widens.
        &["cvt"],
        // It always rounds to the nearest.
        &["atom"],
    ];
    let parts = Vec::from_iter(instruction.split('.'));
    let has = |modifiers: &[&str]| parts[1..].iter().any(|part| modifiers.contains(part));
    // Without `.rn`, the driver may fuse a multiplication with an addition.
    let is_unrounded = has(&["f32", "f64"]) && !has(&["rn"]) && !EXACT.concat().contains(&parts[0]);
    is_unrounded || has(&["approx", "full", "ftz"])
}

#[test]
fn inexact_instructions_are_found() {
    let ptx = "\tadd.rn.f32 %f1, %f2, %f3;\n\t@%p1 mul.f32 %f1, %f2, %f3;\n\t.reg .f32 %f<4>;\n\
        \t{ min.ftz.f32 a, b, c; sqrt.approx.f32 a, b; }\n\tadd.s32 a, b, c;\n\tcvt.f64.f32 a, b;";
    let found = Vec::from_iter(instructions(ptx).filter(|it| may_differ_from_cpu(it)));
    assert_eq!(found, ["mul.f32", "min.ftz.f32", "sqrt.approx.f32"]);
}

/// ptxas accepts every entry for each generation, and keeps its values in registers.
pub(super) fn spills(project: &Project) -> Result<()> {
    let assembler = need(project, "ptxas")?;
    let mut spilling = Vec::new();
    for source in [BUILT_IN, WORKSHOP, PROBES] {
        let path = project.ptx(source)?;
        let ptx = project.sh.read_file(&path)?;
        let names = Vec::from_iter(ptxas::entries(&ptx).into_keys());
        for generation in ptxas::GENERATIONS {
            let kernels = ptxas::assemble(&project.sh, &assembler, &path, generation, &names)?;
            ensure!(kernels.keys().eq(&names), "ptxas did not report on every kernel");
            let most = kernels.values().map(|used| used.registers).max().unwrap_or(0);
            println!("{source}, {generation}: {} kernels, up to {most} registers", names.len());
            let spilled = kernels.iter().filter(|(_, used)| used.spilled_bytes > 0);
            spilling.extend(spilled.map(|(name, _)| format!("{name} on {generation}")));
        }
    }
    ensure!(spilling.is_empty(), "registers spill in {}", spilling.join(", "));
    Ok(())
}
