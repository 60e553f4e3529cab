//! Reads the last frame's order back, and checks it against the particles in double precision.

use bevy::{
    camera::primitives::Frustum,
    prelude::*,
    render::{
        RenderApp,
        render_asset::RenderAssets,
        renderer::{RenderDevice, RenderQueue},
        storage::GpuShaderBuffer,
        sync_world::RenderEntity,
    },
};
use bevy_gpu_sort::prelude::*;
use bytemuck::Pod;

use crate::Particle;

/// How far a depth may be from its `f64` value, in world units. The scene is about 10 deep.
const TOLERANCE: f64 = 1e-5;

pub fn order(app: &mut App) -> Result<String, String> {
    let world = app.world_mut();
    let (view, &camera, &frustum) = world
        .query::<(RenderEntity, &GlobalTransform, &Frustum)>()
        .single(world)
        .expect("one camera");
    let sources: Vec<_> = world
        .query::<(Entity, &ParticleSource)>()
        .iter(world)
        .map(|(entity, source)| (entity, source.clone()))
        .collect();

    let world = app.sub_app(RenderApp).world();
    let sorted = world.resource::<SortedIndices>();
    let order = sorted.particles(view).map_err(|why| why.to_string())?;
    let count = download::<u32>(world, &order.draw_args)[1] as usize;
    let [keys, ids] =
        [&order.keys, &order.ids].map(|buffer| download::<u32>(world, buffer)[..count].to_vec());

    let mut positions = Vec::new();
    for (entity, source) in sources {
        let buffer = &world
            .resource::<RenderAssets<GpuShaderBuffer>>()
            .get(&source.buffer)
            .expect("a loaded buffer")
            .buffer;
        let particles = &download::<Particle>(world, buffer)
            [source.range.map_or(0, |range| range.start as usize)..];
        positions.extend(
            sorted
                .particle_ids(entity)
                .expect("a sorted emitter")
                .zip(particles.iter().map(|particle| particle.position)),
        );
    }
    positions.sort_by_key(|&(id, _)| id);

    // The sort's input is in the order of ids.
    let actual: Vec<_> = keys.into_iter().zip(ids).collect();
    let mut expected = actual.clone();
    expected.sort_by_key(|&(_, id)| id);
    expected.dedup_by_key(|&mut (_, id)| id);
    let is_sorted = |id| expected.binary_search_by_key(&id, |&(_, id)| id).is_ok();
    let is_in_view = |position: Vec3| {
        frustum.half_spaces[..5].iter().all(|side| side.normal_d().dot(position.extend(1.0)) > 0.0)
    };
    if let Some((id, _)) =
        positions.iter().find(|&&(id, position)| is_in_view(position) && !is_sorted(id))
    {
        return Err(format!("particle {id} is in view but missing"));
    }
    expected.sort_by_key(|&(key, _)| key);
    if actual != expected {
        return Err("it is not the stable sort of its keys".into());
    }

    let error = |&(key, id): &(u32, u32)| {
        let depth = (positions[id as usize].1.as_dvec3() - camera.translation().as_dvec3())
            .dot(camera.forward().as_dvec3());
        (f64::from(bevy_gpu_sort::SortedIds::depth(key)) - depth).abs()
    };
    let worst = actual.iter().map(error).max_by(f64::total_cmp).ok_or("nothing is in view")?;
    if worst.is_nan() || worst > TOLERANCE {
        return Err(format!("a depth is off by {worst:e}"));
    }
    Ok(format!(
        "{count} of {} particles are in view, in the stable order of their keys, \
         and those are within {worst:.1e} of f64 (tolerance {TOLERANCE:e})",
        positions.len()
    ))
}

fn download<T: Pod>(world: &World, buffer: &wgpu::Buffer) -> Vec<T> {
    let device = world.resource::<RenderDevice>().wgpu_device();
    let (sender, receiver) = std::sync::mpsc::channel();
    wgpu::util::DownloadBuffer::read_buffer(
        device,
        world.resource::<RenderQueue>(),
        &buffer.slice(..),
        move |bytes| {
            sender.send(bytes.expect("a readable buffer").to_vec()).expect("a waiting receiver");
        },
    );
    device.poll(wgpu::PollType::wait_indefinitely()).expect("a working device");
    bytemuck::pod_collect_to_vec(&receiver.recv().expect("the buffer's bytes"))
}
