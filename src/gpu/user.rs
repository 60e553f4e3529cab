//! Checks a user's WGSL, and turns it into the module that kernels import as `bevy_gpu_sort::user`.

use wgpu::naga::{self, valid};

use super::{
    layout::element_as_words,
    variant::{CAPABILITIES, Checks, UserModule},
};
use crate::{SortError, key::KeyType};

/// The function that the user's WGSL defines.
#[derive(Clone, Copy)]
pub(crate) enum UserFunction {
    /// With the key's type and number of bits.
    Key(KeyType, u32),
    Less,
    #[cfg(feature = "bevy")]
    ParticleKey,
}

impl UserFunction {
    /// Gives the user's items the names that kernels know, and has the compiler check their types.
    fn adapter(self) -> String {
        let key = |ty, bits| {
            format!(
                "fn user_key(e: UserElement) -> vec2<u32> {{ let value: {ty} = key(user_element(e)); return {bits}; }}"
            )
        };
        match self {
            Self::Key(_, 64) => key("vec2<u32>", "value"),
            Self::Key(KeyType::Unsigned, _) => key("u32", "vec2(value)"),
            Self::Key(KeyType::Signed, _) => key("i32", "vec2(bitcast<u32>(value))"),
            Self::Key(KeyType::Float, _) => key("f32", "vec2(bitcast<u32>(value))"),
            Self::Less => "fn user_less(a: UserElement, b: UserElement) -> bool { return less(user_element(a), user_element(b)); }".into(),
            #[cfg(feature = "bevy")]
            Self::ParticleKey => "
                struct SortView { world_from_local: mat4x4<f32>, clip_from_world: mat4x4<f32>, position: vec3<f32>, forward: vec3<f32> }
                struct SortKey { value: f32, keep: bool }
                fn user_particle_key(e: UserElement, view: SortView) -> SortKey { return key(user_element(e), view); }"
                .into(),
        }
    }
}

/// Enough to check the user's WGSL with, and to learn the layout of its `Element`.
const ELEMENT_AS_IS: &str = "
    struct UserElement { inner: Element }
    fn user_element(e: UserElement) -> Element { return e.inner; }";

/// Eight times what WGSL promises that a function can hold.
const MAX_ELEMENT_SIZE: u32 = 64 << 10;

impl UserModule {
    pub fn new(wgsl: &str, function: UserFunction) -> Result<Self, SortError> {
        // The user's text comes first, so that errors have its line numbers.
        let parse_with =
            |element: &str| parse(&format!("{wgsl}\n{element}\n{}\n", function.adapter()));
        let (module, info) = parse_with(ELEMENT_AS_IS)?;
        check_contents(&module, &info)?;
        let (_, reader) = (module.functions.iter())
            .find(|(_, function)| function.name.as_deref() == Some("user_element"))
            .expect("the adapter's function");
        let element = reader.result.as_ref().expect("its result").ty;
        if !info[element].contains(valid::TypeFlags::HOST_SHAREABLE) {
            return Err(SortError::Shader(
                "`Element` cannot be in a buffer; replace any `bool` with `u32`".into(),
            ));
        }
        let element_size = module.types[element].inner.size(module.to_ctx());
        if element_size > MAX_ELEMENT_SIZE {
            return Err(SortError::BadLayout(format!(
                "`Element` has {element_size} bytes; keep to {MAX_ELEMENT_SIZE}, and move the rest into the values"
            )));
        }
        let has_loops = module.functions.iter().any(|(_, function)| has_loop(&function.body));

        let (module, info) = parse_with(&element_as_words(&module, element))?;
        // naga_oil rejects some names that naga would change, so naga gets to change them first.
        let source =
            naga::back::wgsl::write_string(&module, &info, naga::back::wgsl::WriterFlags::empty())
                .map_err(|error| SortError::Shader(error.to_string()))?;
        Ok(Self {
            source: source.into(),
            element_size,
            checks: if has_loops { Checks::All } else { Checks::Bounds },
        })
    }
}

fn parse(source: &str) -> Result<(naga::Module, valid::ModuleInfo), SortError> {
    let module = naga::front::wgsl::parse_str(source)
        .map_err(|error| SortError::Shader(error.emit_to_string(source)))?;
    let capabilities = CAPABILITIES - valid::Capabilities::SUBGROUP;
    let info = (valid::Validator::new(valid::ValidationFlags::all(), capabilities)
        .validate(&module))
    .map_err(|error| SortError::Shader(error.emit_to_string(source)))?;
    Ok((module, info))
}

fn check_contents(module: &naga::Module, info: &valid::ModuleInfo) -> Result<(), SortError> {
    let mut globals = module.global_variables.iter();
    if globals.any(|(_, global)| global.space != naga::AddressSpace::Private)
        || !module.entry_points.is_empty()
        || !module.overrides.is_empty()
    {
        return Err(SortError::Shader("it has bindings, overrides, workgroup variables or entry points; keep to types, constants and functions".into()));
    }
    // Whatever involves other threads is tied to one stage. Callees come before their callers.
    let any_stage = valid::ShaderStages::COMPUTE | valid::ShaderStages::FRAGMENT;
    match module
        .functions
        .iter()
        .find(|&(handle, _)| !info[handle].available_stages.contains(any_stage))
    {
        Some((_, function)) => Err(SortError::Shader(format!(
            "`{}` has a barrier, a derivative or `discard`, but threads call it one by one; remove that",
            function.name.as_deref().unwrap_or_default()
        ))),
        None => Ok(()),
    }
}

fn has_loop(block: &naga::Block) -> bool {
    block.iter().any(|statement| match statement {
        naga::Statement::Loop { .. } => true,
        naga::Statement::Block(block) => has_loop(block),
        naga::Statement::If { accept, reject, .. } => has_loop(accept) || has_loop(reject),
        naga::Statement::Switch { cases, .. } => cases.iter().any(|case| has_loop(&case.body)),
        _ => false,
    })
}

#[cfg(feature = "bevy")]
#[test]
fn a_particle_key_reads_a_struct_as_it_is_laid_out() {
    use super::{
        compile::Compiler,
        test_gpu::{Gpu, adapter},
        tuning::{Shape, Subgroups, Tuning},
        variant::Variant,
    };
    use crate::{Order, key::Encoding};

    let wgsl = "struct Element { @size(8) id: u32, age: f32, @align(16) heat: f32 }
        fn key(e: Element, view: SortView) -> SortKey { return SortKey(e.age + e.heat, true); }";
    let user = UserModule::new(wgsl, UserFunction::ParticleKey).unwrap();
    assert_eq!(user.element_size, 32);
    let variant = Variant::new("kernels/particles/custom_keys.wgsl", Checks::Bounds)
        .workgroup(&Tuning::baseline(Subgroups::None), Shape { threads: 32, items: 1 }, 1)
        .user(Some(&user));
    let gpu = Gpu::new(&adapter(), wgpu::Features::empty(), wgpu::Limits::default());
    let kernel =
        Compiler::new(&gpu.device, |_, source| source.to_owned()).kernel(&variant).unwrap();

    // The one emitter is all zero but for its capacity and its stride, in words.
    let mut emitter = [0u32; 32];
    (emitter[17], emitter[19]) = (2, 8);
    let (emitters, zeros) = (
        gpu.upload(&emitter),
        gpu.buffer(256, wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::STORAGE),
    );
    let particles = gpu.upload(&Vec::from_iter((0..16u8).map(f32::from)));
    let [owners, keys] = [(); 2].map(|()| gpu.upload(&[1u32; 2]));
    let buffers = [
        ("emitters", &emitters),
        ("owners", &owners),
        ("custom_keys", &keys),
        ("batch", &zeros),
        ("camera", &zeros),
        ("transforms", &zeros),
    ];
    let inputs = ["input_a", "input_b", "input_c", "input_d"].map(|name| (name, &particles));
    let bind_group = kernel.bind(
        &gpu.device,
        &Vec::from_iter(
            buffers.iter().chain(&inputs).map(|&(name, it)| (name, it.as_entire_buffer_binding())),
        ),
    );
    gpu.run(|encoder| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&kernel.pipeline);
        pass.set_bind_group(0, &bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    });
    assert_eq!(
        gpu.download::<u32>(&keys),
        [2.0f32 + 4.0, 10.0 + 12.0].map(|key| key.encode(Order::Ascending))
    );
}
