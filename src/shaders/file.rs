//! An embedded file of WGSL.

/// A file under `assets/shaders`.
#[derive(Clone, Copy)]
pub(crate) struct ShaderFile {
    pub path: &'static str,
    pub source: &'static str,
}

/// `a + b` appends `b`. So a file that defines `key_of` becomes a kernel, and the code of an order need
/// not know its callers.
macro_rules! embed {
    ($($path:literal $(+ $tail:literal)?,)*) => {
        &[$(ShaderFile {
            path: $path,
            source: concat!(
                include_str!(concat!("../../assets/shaders/", $path)),
                $(include_str!(concat!("../../assets/shaders/", $tail)))?
            ),
        },)*]
    };
}
pub(super) use embed;
