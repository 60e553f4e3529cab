//! Unrolls loops over a thread's items, which WGSL has no attribute for.
//!
//! A thread's arrays stay in registers only if every loop over them is unrolled. Drivers do that for
//! short loops but not for long ones, and then the arrays go to memory at twice the run time.

/// The most `ITEMS` that a kernel can have.
pub(crate) const MAX_ITEMS: u32 = 20;

/// Each loop header that is unrolled, and the condition on which it goes on to an `item`.
const LOOPS: [(&str, &str); 2] = [
    ("for (var item = 0u; item < ITEMS; item++) { // unrolled", "true"),
    ("for (var item = 0u; holds(item, count); item++) {", "holds(item, count)"),
];

pub(crate) fn unroll(source: &str) -> String {
    let mut output = String::new();
    let mut lines = source.lines();
    while let Some(line) = lines.next() {
        let header = LOOPS
            .iter()
            .find_map(|(header, condition)| Some((line.strip_suffix(header)?, condition)));
        let Some((indent, condition)) = header else {
            output.extend([line, "\n"]);
            continue;
        };
        let end = format!("{indent}}}");
        let body = lines.by_ref().take_while(|line| *line != end).collect::<Vec<_>>().join("\n");
        let step = |item| {
            format!(
                "#if SORT_ITEMS > {item}\n{{ let item = {item}u; if !({condition}) {{ break; }}\n{body}\n}}\n#endif\n"
            )
        };
        output += &format!(
            "switch 0 {{ default: {{\n{}}} }}\n",
            (0..MAX_ITEMS).map(step).collect::<String>()
        );
    }
    output
}
