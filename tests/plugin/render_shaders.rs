//! The shaders that draw lanes, as Bevy composes them, translate for DX12 and Metal.

use bevy::{
    core_pipeline::prepass::DepthPrepass,
    prelude::*,
    render::{
        RenderApp,
        render_resource::{PipelineCache, PipelineDescriptor},
        settings::WgpuSettings,
    },
    shader::{ShaderCache, ShaderCacheSource, ShaderDefVal},
};
use bevy_gpu_sort::prelude::*;
use naga::{
    back::{hlsl, msl},
    valid::{Capabilities, ValidationFlags, Validator},
};

use crate::{
    frame::SIDE,
    headless,
    scene::{self, RED, Scene, glass, puff, quads, source},
};

/// Each stage of each of the crate's pipelines, with its pipeline's label.
fn stages(scene: &Scene) -> Vec<(String, naga::Module)> {
    let device = headless::gpu(scene.world()).device;
    let mut composer =
        ShaderCache::new((), device.features(), wgpu::DownlevelFlags::all(), |(), source, _| {
            match source {
                ShaderCacheSource::Naga(module) => Ok(module),
                _ => panic!("Bevy composes modules"),
            }
        });
    let buffers = device.limits().max_storage_buffers_per_shader_stage;
    for (id, shader) in scene.world().resource::<Assets<Shader>>().iter() {
        let mut shader = shader.clone();
        shader
            .shader_defs
            .push(ShaderDefVal::UInt("AVAILABLE_STORAGE_BUFFER_BINDINGS".into(), buffers));
        composer.set_shader(id, shader);
    }
    let mut stages = Vec::new();
    for pipeline in scene.sub_app(RenderApp).world().resource::<PipelineCache>().pipelines() {
        let PipelineDescriptor::RenderPipelineDescriptor(descriptor) = &pipeline.descriptor else {
            continue;
        };
        let Some(label) = descriptor.label.as_deref().filter(|label| label.starts_with("gpu_sort"))
        else {
            continue;
        };
        let (vertex, fragment) = (&descriptor.vertex, descriptor.fragment.as_ref().unwrap());
        for (shader, defs) in
            [(&vertex.shader, &vertex.shader_defs), (&fragment.shader, &fragment.shader_defs)]
        {
            stages.push((
                label.into(),
                naga::Module::clone(&composer.get(0, shader.id(), defs).unwrap()),
            ));
        }
    }
    stages
}

/// With `HLSL` set, it writes them to that folder for `scripts/test-devices.sh`.
#[test]
fn every_lane_s_shaders_translate_to_hlsl_and_msl() {
    let settings = WgpuSettings {
        disabled_features: Some(wgpu::Features::TEXTURE_BINDING_ARRAY),
        ..scene::settings()
    };
    let mut scene = Scene::on(settings, false, default(), |_| ());
    scene.set_camera((DepthPrepass, DistanceFog::default()));
    let puffs = [puff(2.0, RED)];
    scene.emitter(&puffs);
    for look in [quads(), ParticleLook::meshes(scene.quad.clone())] {
        scene.styled(&puffs, look, glass(RED));
    }
    let overlay = headless::camera_2d(scene.world_mut(), SIDE);
    scene.entity(overlay).insert(SortCamera::default());
    let (source, material) = (source(scene.buffer(&puffs)), scene.asset(ColorMaterial::default()));
    let look = ParticleLook::meshes(scene.quad.clone());
    scene.spawn((source, look, MeshMaterial2d::<ColorMaterial>(material)));
    scene.settle();

    // Billboards, their atlas, quads, meshes, the mixed lane, and both shapes in 2D with and without layers.
    let stages = stages(&scene);
    assert_eq!(stages.len(), 2 * 9);
    for (index, (label, module)) in stages.iter().enumerate() {
        let info =
            Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module).unwrap();
        let options = msl::Options { lang_version: (2, 3), ..default() };
        let (_, written) = msl::write_string(module, &info, &options, &default()).unwrap();
        assert!(written.entry_point_names.iter().all(Result::is_ok), "{label}");

        let (options, mut text) =
            (hlsl::Options { shader_model: hlsl::ShaderModel::V6_0, ..default() }, String::new());
        let written =
            hlsl::Writer::new(&mut text, &options, &default()).write(module, &info, None).unwrap();
        let (stage, profile) =
            [(naga::ShaderStage::Vertex, "vs"), (naga::ShaderStage::Fragment, "ps")][index % 2];
        let entry = module.entry_points.iter().position(|entry| entry.stage == stage).unwrap();
        let entry = written.entry_point_names[entry].as_ref().unwrap();
        if let Ok(folder) = std::env::var("HLSL") {
            std::fs::write(
                format!("{folder}/dxc/draw-{index}.hlsl"),
                format!("// {profile} {entry} {label}\n{text}"),
            )
            .unwrap();
        }
    }
}
