//! Compiles kernels for a device, each variant once.

use std::{
    borrow::Cow,
    collections::HashMap,
    sync::{Arc, Mutex},
    task::Poll,
};

use wgpu::naga;

use super::{
    compose::Sources,
    count_table::CountTable,
    error_scope::{Caught, catch},
    variant::{Checks, Variant},
};
use crate::SortError;

/// A compiled kernel. Its first bind group holds buffers only, laid out as its WGSL declares them.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Kernel {
    pub pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    bindings: Vec<(String, u32)>,
}

impl Kernel {
    /// Binds buffers by their names in WGSL. Those that this variant does not use are left out.
    pub fn bind(
        &self,
        device: &wgpu::Device,
        buffers: &[(&str, wgpu::BufferBinding)],
    ) -> wgpu::BindGroup {
        let entries: Vec<_> = (self.bindings.iter())
            .map(|(name, binding)| {
                let (_, buffer) = (buffers.iter().find(|(given, _)| given == name))
                    .unwrap_or_else(|| panic!("no buffer for the kernel's `{name}`"));
                wgpu::BindGroupEntry {
                    binding: *binding,
                    resource: wgpu::BindingResource::Buffer(buffer.clone()),
                }
            })
            .collect();
        device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("gpu_sort"),
            layout: &self.layout,
            entries: &entries,
        })
    }
}

struct Compiled {
    outcome: Result<Arc<Kernel>, SortError>,
    /// Until the driver has said whether it takes the kernel.
    refusal: Option<Caught>,
}

impl Compiled {
    fn update(&mut self, variant: &Variant) -> &Self {
        if let Some(Poll::Ready(refusal)) = self.refusal.as_mut().map(Caught::poll) {
            self.refusal = None;
            if let Some(message) = refusal.map(|error| error.to_string()) {
                self.outcome = Err(SortError::KernelRefused { kernel: variant.path, message });
            }
        }
        self
    }
}

pub(crate) struct Compiler {
    device: wgpu::Device,
    pub(super) count_table: CountTable,
    sources: Sources,
    kernels: Mutex<HashMap<Variant, Compiled>>,
}

impl Compiler {
    /// `edit` gets each file's path and text, and returns the text to use.
    pub fn new(device: &wgpu::Device, edit: impl Fn(&str, &str) -> String) -> Self {
        Self {
            device: device.clone(),
            count_table: CountTable::new(device),
            sources: Sources::new(edit),
            kernels: Mutex::default(),
        }
    }

    /// The outcome, if the kernel has been compiled already and the driver has answered.
    #[cfg(feature = "bevy")]
    pub fn cached(&self, variant: &Variant) -> Option<Result<Arc<Kernel>, SortError>> {
        let mut kernels = self.kernels.lock().unwrap();
        let compiled = kernels.get_mut(variant)?.update(variant);
        compiled.refusal.is_none().then(|| compiled.outcome.clone())
    }

    /// Compiles it if need be. A browser may still refuse it afterwards, which a later call reports.
    pub fn kernel(&self, variant: &Variant) -> Result<Arc<Kernel>, SortError> {
        if let Some(compiled) = self.kernels.lock().unwrap().get_mut(variant) {
            return compiled.update(variant).outcome.clone();
        }
        let module = self.sources.kernel(variant);
        let (outcome, refusal) =
            catch(&self.device, || module.map(|module| Arc::new(self.compile(variant, module))));
        let mut compiled = Compiled { outcome, refusal: Some(refusal) };
        let outcome = compiled.update(variant).outcome.clone();
        self.kernels.lock().unwrap().insert(variant.clone(), compiled);
        outcome
    }

    /// Compiles those that are missing on a thread each, where that is possible.
    #[cfg_attr(target_family = "wasm", expect(unused_variables))]
    pub fn compile_together<'a>(&self, variants: impl Iterator<Item = &'a Variant>) {
        #[cfg(not(target_family = "wasm"))]
        {
            // As on a main thread.
            const STACK: usize = 8 << 20;
            let kernels = self.kernels.lock().unwrap();
            let missing: std::collections::HashSet<_> =
                variants.filter(|variant| !kernels.contains_key(variant)).collect();
            drop(kernels);
            // wgpu takes a thread that waits long for GL's one context for a deadlock.
            if missing.len() > 1 && self.device.adapter_info().backend != wgpu::Backend::Gl {
                std::thread::scope(|scope| {
                    for variant in missing {
                        // `kernel` reports any error later, and makes up for a thread that did not start.
                        let thread = std::thread::Builder::new().stack_size(STACK);
                        _ = thread.spawn_scoped(scope, || _ = self.kernel(variant));
                    }
                });
            }
        }
    }

    fn compile(&self, variant: &Variant, module: naga::Module) -> Kernel {
        let device = &self.device;
        let label = Some(variant.path);
        let (bindings, entries): (_, Vec<_>) = (module.global_variables.iter())
            .filter_map(|(_, global)| first_group_entry(global))
            .map(|(name, entry)| ((name, entry.binding), entry))
            .unzip();
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let takes_count = module.global_variables.iter().any(|(_, global)| {
            global.binding.is_some_and(|binding| binding.group == CountTable::GROUP)
        });
        let mut groups = vec![Some(&layout)];
        groups.extend(takes_count.then_some(Some(&self.count_table.layout)));
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &groups,
            immediate_size: 0,
        });
        let descriptor = wgpu::ShaderModuleDescriptor {
            label,
            source: wgpu::ShaderSource::Naga(Cow::Owned(module)),
        };
        let checks = match variant.checks {
            Checks::All => wgpu::ShaderRuntimeChecks::checked(),
            Checks::Proven => wgpu::ShaderRuntimeChecks::unchecked(),
            Checks::Bounds => wgpu::ShaderRuntimeChecks {
                force_loop_bounding: false,
                ..wgpu::ShaderRuntimeChecks::checked()
            },
        };
        // SAFETY: `Checks` states what goes unchecked, and when that is sound.
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                // Kernels write workgroup memory before they read it.
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Kernel { pipeline, layout, bindings }
    }
}

/// The name and layout of a variable, if it is bound in the first group.
fn first_group_entry(
    global: &naga::GlobalVariable,
) -> Option<(String, wgpu::BindGroupLayoutEntry)> {
    let binding = global.binding.filter(|binding| binding.group == 0)?.binding;
    let ty = match global.space {
        naga::AddressSpace::Storage { access } => wgpu::BufferBindingType::Storage {
            read_only: !access.contains(naga::StorageAccess::STORE),
        },
        _ => wgpu::BufferBindingType::Uniform,
    };
    // naga_oil appends the module to an imported name.
    let name = global.name.as_deref()?.split("X_naga_oil").next()?;
    let entry = wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    };
    Some((name.to_owned(), entry))
}
