//! What PTX holds, and what NVIDIA's assembler makes of it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// The oldest generation that is supported, and the one that the kernels are tuned on.
pub const GENERATIONS: [&str; 2] = ["sm_75", "sm_90"];

/// What one thread of a kernel takes.
#[derive(Debug, Default, PartialEq)]
pub struct Resources {
    pub registers: u32,
    /// Fixed in the code. What a launch asks for comes on top.
    pub shared_bytes: u32,
    pub stack_bytes: u32,
    pub spilled_bytes: u32,
}

/// The name and the text of each kernel entry.
pub fn entries(ptx: &str) -> BTreeMap<&str, &str> {
    const START: &str = ".visible .entry ";
    const END: &str = "\n}\n";
    let entry = |(start, _)| {
        let text: &str = &ptx[start..];
        Some((text[START.len()..].split_once('(')?.0, &text[..text.find(END)? + END.len()]))
    };
    ptx.match_indices(START).filter_map(entry).collect()
}

/// Assembles the entries `names`, and returns the resources of each.
pub fn assemble(
    sh: &Shell,
    ptxas: &Path,
    ptx: &Path,
    generation: &str,
    names: &[&str],
) -> Result<BTreeMap<String, Resources>> {
    let names = names.join(",");
    let command = cmd!(sh, "{ptxas} -v -arch={generation} -e {names} -o /dev/null {ptx}");
    let output = command.ignore_status().output()?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "ptxas refuses {} for {generation}:\n{report}", ptx.display());
    Ok(parse(&report))
}

/// A function that an entry calls, rather than inlines, counts towards that entry.
fn parse(report: &str) -> BTreeMap<String, Resources> {
    let entry = |section: &str| {
        let total = |unit: &str| -> u32 {
            let number = |(end, _)| section[..end].split_whitespace().last()?.parse::<u32>().ok();
            section.match_indices(unit).filter_map(number).sum()
        };
        let resources = Resources {
            registers: total("registers"),
            shared_bytes: total("bytes smem"),
            stack_bytes: total("bytes stack frame"),
            spilled_bytes: total("bytes spill stores"),
        };
        Some((section.split_once('\'')?.0.to_owned(), resources))
    };
    report.split("Compiling entry function '").skip(1).filter_map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_report() {
        let report = "ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'wide' for 'sm_90'
ptxas info    : Function properties for wide
    24 bytes stack frame, 16 bytes spill stores, 20 bytes spill loads
ptxas info    : Used 255 registers, used 1 barriers, 512 bytes smem
ptxas info    : Compiling entry function 'narrow' for 'sm_90'
ptxas info    : Function properties for narrow
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 10 registers, used 0 barriers";
        let wide =
            Resources { registers: 255, shared_bytes: 512, stack_bytes: 24, spilled_bytes: 16 };
        let narrow = Resources { registers: 10, ..Resources::default() };
        assert_eq!(parse(report), [("wide".into(), wide), ("narrow".into(), narrow)].into());
    }

    #[test]
    fn finds_entries() {
        let entry = ".visible .entry add(\n)\n{\n\t{ x }\n}\n";
        assert_eq!(entries(&format!("head\n{entry}.func f\n{{\n}}\n")), [("add", entry)].into());
    }
}
