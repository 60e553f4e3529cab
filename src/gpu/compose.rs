//! Turns WGSL files into naga modules with naga_oil. It needs no device.

use std::sync::Mutex;

use naga_oil::compose::{
    ComposableModuleDescriptor, Composer, NagaModuleDescriptor, ShaderDefValue,
};
use wgpu::naga::{self, valid::Capabilities};

use super::{
    unroll::unroll,
    variant::{CAPABILITIES, Variant},
};
use crate::{SortError, shaders};

const USER_MODULE: &str = "bevy_gpu_sort::user";

/// The WGSL of all kernels.
pub(crate) struct Sources {
    /// Every file's path and text.
    files: Vec<(&'static str, String)>,
    /// Made for the first kernel, since that takes a while and may be in the background.
    composer: Mutex<Option<Composer>>,
}

impl Sources {
    /// `edit` gets each file's path and text, and returns the text to use.
    pub fn new(edit: impl Fn(&str, &str) -> String) -> Self {
        let files = shaders::COMPUTE.iter().copied().flatten();
        Self {
            files: files.map(|file| (file.path, unroll(&edit(file.path, file.source)))).collect(),
            composer: Mutex::default(),
        }
    }

    /// Adds the modules that import the user's, or else those that do not.
    fn add_modules(&self, composer: &mut Composer, with_user: bool) -> Result<(), SortError> {
        let is_wanted = |source: &str| {
            source.contains("#define_import_path") && source.contains(USER_MODULE) == with_user
        };
        let mut modules = self.files.iter().filter(|(_, source)| is_wanted(source));
        modules.try_for_each(|(path, source)| add_module(composer, path, source))
    }

    /// The file with all that it imports and declares.
    pub fn compose(&self, variant: &Variant) -> Result<naga::Module, SortError> {
        let mut slot = self.composer.lock().unwrap();
        let composer = match &mut *slot {
            Some(composer) => composer,
            None => {
                let mut composer = Composer::default().with_capabilities(CAPABILITIES);
                self.add_modules(&mut composer, false)?;
                slot.insert(composer)
            }
        };
        if let Some(user) = &variant.user {
            add_module(
                composer,
                "your WGSL",
                &format!("#define_import_path {USER_MODULE}\n{user}"),
            )?;
            self.add_modules(composer, true)?;
        }
        let (path, source) = (self.files.iter().find(|(path, _)| *path == variant.path))
            .expect("a kernel that is in `shaders::COMPUTE`");
        compose_with(composer, path, source, variant.defs())
    }

    /// What a device gets.
    pub fn kernel(&self, variant: &Variant) -> Result<naga::Module, SortError> {
        let mut module = self.compose(variant)?;
        // A kernel may declare buffers that only its other variants use.
        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        if variant.has_subgroups() {
            expose_subgroups(&mut module);
        }
        Ok(module)
    }
}

/// naga's HLSL writer sees the subgroup built-ins in `Invocation` only if the entry point also takes
/// one directly. So this adds the one that kernels have no use for.
fn expose_subgroups(module: &mut naga::Module) {
    let inner = naga::TypeInner::Scalar(naga::Scalar::U32);
    let ty = module.types.insert(naga::Type { name: None, inner }, naga::Span::UNDEFINED);
    let binding = Some(naga::Binding::BuiltIn(naga::BuiltIn::NumSubgroups));
    for entry_point in &mut module.entry_points {
        let arguments = &mut entry_point.function.arguments;
        if arguments.iter().any(|argument| argument.binding.is_none())
            && arguments.iter().all(|argument| argument.binding != binding)
        {
            arguments.push(naga::FunctionArgument { name: None, ty, binding: binding.clone() });
        }
    }
}

fn add_module(composer: &mut Composer, file_path: &str, source: &str) -> Result<(), SortError> {
    let added = composer.add_composable_module(ComposableModuleDescriptor {
        source,
        file_path,
        ..Default::default()
    });
    added.map(drop).map_err(|error| SortError::Shader(error.emit_to_string(composer)))
}

/// A user's shader, with the modules that it can import.
pub(crate) fn compose_users(source: &str, defs: &[(&str, u32)]) -> Result<naga::Module, SortError> {
    let mut composer = Composer::default().with_capabilities(Capabilities::all());
    shaders::library()
        .try_for_each(|file| add_module(&mut composer, file.path, &unroll(file.source)))?;
    compose_with(&mut composer, "shader", source, defs.iter().copied())
}

fn compose_with<'a>(
    composer: &mut Composer,
    file_path: &str,
    source: &str,
    defs: impl Iterator<Item = (&'a str, u32)>,
) -> Result<naga::Module, SortError> {
    let shader_defs =
        defs.map(|(name, value)| (name.to_owned(), ShaderDefValue::UInt(value))).collect();
    let module = composer.make_naga_module(NagaModuleDescriptor {
        source,
        file_path,
        shader_defs,
        ..Default::default()
    });
    module.map_err(|error| SortError::Shader(error.emit_to_string(composer)))
}
