//! Puts the kernels that the crate ships through other compilers than this machine's.
//! `scripts/test-devices.sh` runs the tests that are ignored here.

use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
};

use rayon::prelude::*;
use wgpu::naga::{
    self,
    back::{hlsl, msl},
    valid,
};

use super::{
    GridSpec,
    compile::Compiler,
    compose::{Sources, compose_users},
    plan::{Context, Plan},
    test_gpu::{Gpu, adapter},
    tuning::{Shape, Subgroups, Tuning},
    variant::{Checks, Variant},
};
use crate::{
    CellSize, GridAxes, SortSpec,
    shaders::{self, ShaderFile},
    twins::particle_key,
};

/// Each kernel at each row of `tuning`. Key types, kinds of values and counts take turns.
fn variants(tuning: &Tuning) -> Vec<Variant> {
    let element = "struct Element { rank: u32, position: vec3<f32> }";
    let key = format!("{element} fn key(e: Element) -> f32 {{ return length(e.position); }}");
    let less = "fn less(a: Element, b: Element) -> bool { return a.rank < b.rank; }";
    let flavours = [SortSpec::pairs::<u32>, SortSpec::indices::<f32>, SortSpec::keys::<i32>];
    let ranked = tuning.ranked.iter().map(|row| row.up_to);
    let rows = ranked.chain(tuning.sample.iter().map(|row| row.up_to));
    let capacities = tuning.small.iter().map(|shape| shape.tile()).chain(rows);
    let mut specs = Vec::from_iter(
        capacities.chain([9_000]).flat_map(|capacity| flavours.map(|new| new(capacity))),
    );
    let segmented = tuning.segmented.iter().map(|row| row.up_to.min(1 << 24));
    specs.extend(segmented.map(|capacity| SortSpec::pairs::<f32>(capacity).segments(9)));
    specs.extend(tuning.sample.iter().map(|row| SortSpec::pairs::<u64>(row.up_to)));
    specs.extend([
        SortSpec::keys::<i64>(9_000).segments(9),
        SortSpec::pairs::<u32>(9_000).bits(0..8),
        SortSpec::keys::<f64>(9).in_records(16, 8).with_values(8),
        SortSpec::keys::<f32>(9).key_function(&key),
        SortSpec::by_comparator(1 << 16, &format!("{element} {less}")).with_values(16),
        SortSpec::by_comparator(1 << 15, &format!("struct Element {{ rank: u32 }} {less}"))
            .descending()
            .with_values(4),
    ]);

    let limits = wgpu::Limits {
        max_storage_buffer_binding_size: 1 << 31,
        max_buffer_size: 1 << 31,
        ..Default::default()
    };
    let context = |has_gpu_count| Context { tuning, limits: &limits, has_gpu_count };
    let sorts = specs.iter().zip([true, false].into_iter().cycle());
    let mut plans: Vec<_> =
        sorts.map(|(spec, has_gpu_count)| Plan::sort(spec, context(has_gpu_count))).collect();
    let radix = Context { tuning: &tuning.radix_only(), ..context(true) };
    plans.push(Plan::sort(&SortSpec::indices::<f32>(9_000).segments(9), radix));
    let grid = GridSpec::new::<[f32; 4]>(9, CellSize::new(1.0).unwrap());
    plans.push(Plan::grid(&grid, 9, false, context(false)));
    plans.push(Plan::grid(
        &GridSpec { axes: GridAxes::Xy, stride: 8, gathers: true, ..grid },
        9,
        true,
        context(true),
    ));

    let variants = plans.iter().flat_map(|plan| plan.as_ref().unwrap().variants().cloned());
    let mut seen = HashSet::new();
    variants
        .chain(plugins_variants(tuning))
        .filter(|variant| seen.insert(variant.clone()))
        .collect()
}

/// Each of the plugin's kernels with every choice of the flags that it or the plugin's modules test.
fn plugins_variants(tuning: &Tuning) -> Vec<Variant> {
    let (kernels, modules): (Vec<_>, Vec<_>) =
        shaders::PLUGIN.iter().partition(|file| is_kernel(file));
    let shape = Shape { threads: 256, items: 4 };
    let choices = |file: &ShaderFile| {
        let user = particle_key().filter(|_| file.source.contains("bevy_gpu_sort::user"));
        let plain =
            Variant::new(file.path, Checks::Bounds).workgroup(tuning, shape, shape.scanned_tile());
        let flags = BTreeSet::from_iter(modules.iter().copied().chain([file]).flat_map(flags_in));
        flags.into_iter().fold(vec![plain.user(user.as_ref())], |variants, flag| {
            [false, true]
                .iter()
                .flat_map(|&on| variants.iter().map(move |variant| variant.clone().flag(flag, on)))
                .collect()
        })
    };
    kernels.into_iter().flat_map(choices).collect()
}

fn is_kernel(file: &ShaderFile) -> bool {
    file.source.contains("@compute")
}

/// But for those that follow from the tuning, and Bevy's own for a lane's render shaders.
fn flags_in(file: &ShaderFile) -> impl Iterator<Item = &'static str> {
    let flags = file
        .source
        .lines()
        .filter_map(|line| Some(line.strip_prefix('#')?.split_once("def ")?.1.trim()));
    flags.filter(|flag| !flag.starts_with("SORT_") && *flag != "MESH_PIPELINE")
}

struct Shader {
    name: String,
    module: naga::Module,
    checks: Checks,
}

/// The kernels of these tunings, and a user's shader with all that it can import.
fn shaders(tunings: &[Tuning]) -> Vec<Shader> {
    let user = "
        #import bevy_gpu_sort::api::grid::{neighbours_begin, neighbours_next}
        #import bevy_gpu_sort::api::sorted::{sorted_count, sorted_depth, sorted_id}
        #import bevy_gpu_sort::api::workgroup_sort::{sort_load, sort_store, workgroup_sort}
        #import bevy_gpu_sort::workgroup::thread::Invocation
        @group(0) @binding(0) var<storage, read_write> crowding: array<u32>;

        @compute @workgroup_size(64)
        fn main(invocation: Invocation, @builtin(global_invocation_id) id: vec3<u32>) {
            var query = neighbours_begin(vec3(sorted_depth(id.x)), 2.0);
            while neighbours_next(&query) { sort_store(id.x, query.index, sorted_id(id.x)); }
            workgroup_sort(invocation, sorted_count(), 0u, 32u);
            crowding[id.x] = sort_load(id.x).y;
        }";
    let shape = Shape { threads: 64, items: 20 };
    let users = Variant::new("user", Checks::All)
        .workgroup(&Tuning::baseline(Subgroups::None), shape, shape.sorted_tile())
        .number("SORT_SURE_ROWS", 1)
        .flag("SORT_ROLLED", tunings[0].small.is_empty())
        .number("GRID_BIND_GROUP", 1)
        .number("SORTED_BIND_GROUP", 2);
    let module = compose_users(user, &Vec::from_iter(users.defs())).unwrap();

    let kernels = tunings.par_iter().flat_map_iter(|tuning| {
        let sources = Sources::new(|_, source| source.to_owned());
        variants(tuning).into_iter().map(move |variant| {
            let module = sources.kernel(&variant).unwrap_or_else(|error| panic!("{error}"));
            Shader { name: name_of(&variant), module, checks: variant.checks }
        })
    });
    kernels.chain([Shader { name: name_of(&users), module, checks: users.checks }]).collect()
}

fn name_of(variant: &Variant) -> String {
    let defs = variant.defs().map(|(name, value)| format!(" {name}={value}"));
    format!("{}{}", variant.path, String::from_iter(defs))
}

fn all_tunings() -> [Tuning; 3] {
    use Subgroups::{AnyWidth, AtLeast32, None};
    [Tuning::roomy(AtLeast32), Tuning::baseline(AnyWidth), Tuning::baseline(None)]
}

impl Shader {
    fn info(&self) -> valid::ModuleInfo {
        let mut validator =
            valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all());
        validator.validate(&self.module).unwrap()
    }

    /// With the options that wgpu gives naga.
    fn hlsl(&self, shader_model: hlsl::ShaderModel) -> String {
        let options = hlsl::Options {
            shader_model,
            zero_initialize_workgroup_memory: false,
            restrict_indexing: self.checks != Checks::Proven,
            force_loop_bounding: self.checks == Checks::All,
            ..Default::default()
        };
        let mut text = format!("// {}\n", self.name);
        let written = hlsl::Writer::new(&mut text, &options, &Default::default()).write(
            &self.module,
            &self.info(),
            None,
        );
        let names =
            written.unwrap_or_else(|error| panic!("{}: {error}", self.name)).entry_point_names;
        assert!(names.iter().all(Result::is_ok), "{}: {names:?}", self.name);
        text
    }
}

#[test]
fn every_variant_translates_to_hlsl_and_msl() {
    shaders(&all_tunings()).par_iter().for_each(|shader| {
        let Shader { name, module, .. } = shader;
        // If `Invocation` is an argument in HLSL too, its subgroup built-ins have no meaning.
        let hlsl = shader.hlsl(hlsl::ShaderModel::V6_0);
        assert_eq!(
            hlsl.contains("WaveGetLaneIndex"),
            name.contains("SORT_SUBGROUPS") && hlsl.contains("Invocation"),
            "{name}"
        );

        let options = msl::Options { lang_version: (2, 3), ..Default::default() };
        let written = msl::write_string(module, &shader.info(), &options, &Default::default());
        let names = written.unwrap_or_else(|error| panic!("{name}: {error}")).1.entry_point_names;
        assert!(names.iter().all(Result::is_ok), "{name}: {names:?}");

        // `scan.wgsl` says why.
        for (_, global) in module.global_variables.iter() {
            let is_plain = matches!(
                module.types[global.ty].inner,
                naga::TypeInner::Scalar(_) | naga::TypeInner::Vector { .. }
            );
            assert!(
                global.space != naga::AddressSpace::WorkGroup || !is_plain,
                "{name}: make {:?} atomic",
                global.name
            );
        }
    });
}

#[test]
fn every_variant_fits_the_workgroup_memory_of_its_tuning() {
    // wgpu does not check this, and a driver may run such a kernel anyway.
    let tunings = [Subgroups::None, Subgroups::AnyWidth].into_iter().flat_map(|subgroups| {
        [(Tuning::roomy(subgroups), 48 << 10), (Tuning::baseline(subgroups), 16 << 10)]
    });
    for (tuning, limit) in tunings {
        for Shader { name, module, .. } in shaders(&[tuning]) {
            let globals = module.global_variables.iter().map(|(_, global)| global);
            let sizes = (globals.filter(|global| global.space == naga::AddressSpace::WorkGroup))
                .map(|global| {
                    module.types[global.ty].inner.size(module.to_ctx()).next_multiple_of(16)
                });
            let bytes: u32 = sizes.sum();
            assert!(bytes <= limit, "{name} takes {bytes} bytes");
        }
    }
}

#[test]
fn every_kernel_and_flag_is_among_the_variants() {
    let variants: Vec<_> = all_tunings().iter().flat_map(variants).collect();
    let flags: HashSet<_> = variants.iter().flat_map(Variant::defs).map(|(name, _)| name).collect();
    for file in shaders::COMPUTE.iter().copied().flatten() {
        let is_listed = variants.iter().any(|variant| variant.path == file.path);
        assert!(is_listed || !is_kernel(file), "add a plan with {} to `variants`", file.path);
        for flag in flags_in(file) {
            assert!(flags.contains(flag), "add a plan with {flag} to `variants`");
        }
    }
}

#[test]
#[ignore = "needs HLSL, the folder to write to"]
fn write_hlsl() {
    let folder = PathBuf::from(std::env::var_os("HLSL").expect("HLSL names a folder"));
    // DX12 has too little workgroup memory for the roomy tuning.
    let with_dxc = [Subgroups::AtLeast32, Subgroups::AnyWidth].map(Tuning::baseline);
    for (compiler, model, tunings) in [
        ("dxc", hlsl::ShaderModel::V6_0, &with_dxc[..]),
        ("fxc", hlsl::ShaderModel::V5_1, &[Tuning::baseline(Subgroups::None).radix_only()]),
    ] {
        std::fs::create_dir_all(folder.join(compiler)).unwrap();
        for (index, shader) in shaders(tunings).iter().enumerate() {
            std::fs::write(folder.join(format!("{compiler}/{index:03}.hlsl")), shader.hlsl(model))
                .unwrap();
        }
    }
}

#[test]
#[ignore = "for a driver that reports on what it compiles"]
fn compile_on_this_adapter() {
    let adapter = adapter();
    let gpu = Gpu::new(&adapter, adapter.features() & wgpu::Features::SUBGROUP, adapter.limits());
    let compiler = Compiler::new(&gpu.device, |_, source| source.to_owned());
    for variant in variants(&Tuning::for_device(&gpu.device)) {
        eprintln!("Compiling {} on {}", name_of(&variant), adapter.get_info().name);
        compiler.kernel(&variant).unwrap_or_else(|error| panic!("{error}"));
    }
}
