//! The PTX of `kernels-gpu`, and cutting one kernel out of it.

/// Every built-in kernel.
pub(crate) static BUILT_IN: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

const ENTRY_START: &str = ".visible .entry ";
const ENTRY_END: &str = "\n}\n";

/// `ptx` without any entry but `name`, so that the driver compiles only what is about to run.
pub(super) fn only_entry(ptx: &str, name: &str) -> Option<String> {
    let mut pieces = ptx.split(ENTRY_START);
    let mut module = pieces.next()?.to_owned();
    let mut found = false;
    for piece in pieces {
        if piece.strip_prefix(name).is_some_and(|rest| rest.starts_with('(')) {
            found = true;
            module.extend([ENTRY_START, piece]);
        } else {
            module.push_str(piece.split_once(ENTRY_END)?.1);
        }
    }
    found.then_some(module)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_named_entry_and_everything_between_entries() {
        let entry = |name| format!(".visible .entry {name}(\n)\n{{\n\t{{ x }}\n}}\n");
        let ptx = format!("head\n{}.func f\n{}tail\n", entry("add_more"), entry("add"));
        assert_eq!(only_entry(&ptx, "add"), Some(format!("head\n.func f\n{}tail\n", entry("add"))));
        assert_eq!(only_entry(&ptx, "ad"), None);
    }
}
