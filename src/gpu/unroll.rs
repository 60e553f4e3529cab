//! Unrolls loops over a thread's items, which WGSL has no attribute for.
//!
//! A thread's arrays stay in registers only if every loop over them is unrolled. Drivers do that for
//! short loops but not for long ones, and then the arrays go to memory at twice the run time.
//! The shader def `SORT_ROLLED` keeps the loops, for a compiler that cannot cope with so much code.

/// The most `ITEMS` that a kernel can have.
pub(crate) const MAX_ITEMS: u32 = 20;

/// Ends a line that reads `for (var item = 0u; CONDITION; item++) {`. The loop must end by `ITEMS`,
/// and have no `continue`.
const MARKER: &str = "// @unroll";

pub(crate) fn unroll(source: &str) -> String {
    let mut output = String::new();
    let mut lines = source.lines();
    while let Some(line) = lines.next() {
        let Some(header) = line.trim_end().strip_suffix(MARKER) else {
            output.extend([line, "\n"]);
            continue;
        };
        let condition = (header.trim().strip_prefix("for (var item = 0u;"))
            .and_then(|rest| rest.strip_suffix("; item++) {"))
            .unwrap_or_else(|| panic!("`{line}` is no loop over `item` from 0"));
        let mut depth = 1;
        let is_inside = |line: &&str| {
            depth = depth + line.matches('{').count() - line.matches('}').count();
            depth > 0
        };
        let body = lines.by_ref().take_while(is_inside).collect::<Vec<_>>().join("\n");
        let step = |item| {
            format!(
                "#if SORT_ITEMS > {item}\n{{ let item = {item}u; if !({condition}) {{ break; }}\n{body}\n}}\n#endif\n"
            )
        };
        output += &format!(
            "#ifdef SORT_ROLLED\n{header}\n{body}\n}}\n#else\nswitch 0 {{ default: {{\n{}}} }}\n#endif\n",
            (0..MAX_ITEMS).map(step).collect::<String>()
        );
    }
    output
}
