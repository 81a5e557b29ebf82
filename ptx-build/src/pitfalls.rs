//! What rustc accepts, but a GPU gets wrong or cannot run.

use std::collections::{BTreeSet, HashMap};

use crate::Error;

/// What is wrong with an instruction of LLVM's, and the remedy.
fn pitfall(instruction: &str) -> Option<&'static str> {
    let operation = instruction.split_once(" = ")?.1;
    let words = Vec::from_iter(operation.split([' ', ',', '(', '.', '>']));
    let converts = words.iter().any(|word| ["sitofp", "uitofp", "fptosi", "fptoui"].contains(word));
    if words[0] == "frem" {
        Some("`%` on floats is not exact on the GPU; use `libm::fmodf` or `libm::fmod`")
    } else if converts && words.contains(&"i128") {
        Some("the GPU cannot convert between floats and `i128` or `u128`; go through 64 bits")
    } else {
        None
    }
}

/// Lists the pitfalls in a module of LLVM's, each with its place if the module has line numbers.
pub(crate) fn in_ir(ir: &str) -> Option<Error> {
    let instructions = ir
        .lines()
        .filter(|line| line.starts_with("  %") && (line.contains("frem") || line.contains("i128")));
    let mut found = instructions.filter_map(|line| Some((line, pitfall(line)?))).peekable();
    found.peek()?;
    let nodes =
        ir.lines().filter(|line| line.starts_with('!')).filter_map(|line| line.split_once(" = "));
    let metadata = Metadata(nodes.collect());
    let describe = |(line, pitfall): (&str, &str)| match metadata.place(line) {
        Some(place) => format!("At {place}, {pitfall}."),
        None => format!("In the kernels or in a crate that they call, {pitfall}."),
    };
    Some(Error(Vec::from_iter(BTreeSet::from_iter(found.map(describe))).join("\n")))
}

/// Nothing is linked to PTX, so a function that it only declares would fail when it is loaded.
pub(crate) fn in_ptx(ptx: &str) -> Option<Error> {
    let declared = ptx
        .lines()
        .filter_map(|line| line.strip_prefix(".extern .func")?.split_whitespace().last());
    let names = Vec::from_iter(declared).join("`, `");
    let remedy = "call only Rust, and take mathematical functions from `libm`";
    (!names.is_empty()).then(|| Error(format!("The GPU has no function `{names}`; {remedy}.")))
}

/// The nodes of a module, by their numbers.
struct Metadata<'a>(HashMap<&'a str, &'a str>);

impl Metadata<'_> {
    /// The innermost call of an instruction that is not within `core`.
    fn place(&self, instruction: &str) -> Option<String> {
        let mut location = instruction.split_once("!dbg ")?.1.split(',').next()?;
        loop {
            let file = self.field(self.field(location, "scope")?, "file")?;
            let name = self.0.get(file)?.split('"').nth(1)?;
            if !name.contains("library/core/") {
                return Some(format!("{name}:{}", self.field(location, "line")?));
            }
            location = self.field(location, "inlinedAt")?;
        }
    }

    fn field(&self, node: &str, name: &str) -> Option<&str> {
        let mut fields = self.0.get(node)?.split(['(', ',', ')']);
        fields.find_map(|field| field.trim().strip_prefix(name)?.strip_prefix(": "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pitfall_is_traced_out_of_core() {
        let ir = r#"  %r = frem float %a, %b, !dbg !1
!1 = !DILocation(line: 600, column: 4, scope: !2, inlinedAt: !4)
!2 = distinct !DISubprogram(name: "rem", scope: !9, file: !3, line: 599)
!3 = !DIFile(filename: "/rust/library/core/src/ops/arith.rs", directory: "")
!4 = distinct !DILocation(line: 7, column: 5, scope: !5)
!5 = distinct !DILexicalBlock(scope: !9, file: !6, line: 6)
!6 = !DIFile(filename: "src/lib.rs", directory: "/home")"#;
        assert!(in_ir(ir).unwrap().0.starts_with("At src/lib.rs:7, `%` on floats"));
    }

    #[test]
    fn only_conversions_of_128_bits_are_refused() {
        for line in [
            "  %x = uitofp nneg i128 %a to float",
            "  %x = tail call i128 @llvm.fptosi.sat.i128.f64(double %a)",
        ] {
            assert!(in_ir(line).unwrap().0.contains("`i128`"), "{line}");
        }
        assert!(in_ir("  %frem = add i128 %a, 1\n  %x = sitofp i64 %a to float").is_none());
    }

    #[test]
    fn a_function_that_is_only_declared_is_named() {
        let ptx = ".extern .func  (.param .b32 func_retval0) sinf\n(\n.extern .shared .b8 x[];";
        assert!(in_ptx(ptx).unwrap().0.contains("no function `sinf`;"));
    }
}
