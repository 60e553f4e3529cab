//! An embedded file of WGSL.

/// A file under `assets/shaders`.
#[derive(Clone, Copy)]
pub(crate) struct ShaderFile {
    pub path: &'static str,
    pub source: &'static str,
}

macro_rules! embed {
    ($($path:literal,)*) => {
        &[$(ShaderFile {
            path: $path,
            source: include_str!(concat!("../../assets/shaders/", $path)),
        },)*]
    };
}
pub(super) use embed;
