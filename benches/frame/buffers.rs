//! What a `BufferSort` or a `SpatialGrid` adds to a frame.

use bevy::{prelude::*, render::storage::ShaderBuffer};
use bevy_gpu_sort::{BufferSort, SortSpec, prelude::*};
use fastrand::Rng;

use crate::{headless, orbit, probe::Probe, report};

pub fn run(sizes: &[usize]) {
    let mut probes = [Some(default()), None].map(|plugin| Probe::new(default(), plugin));
    probes.iter_mut().for_each(|probe| _ = headless::camera(probe.world_mut(), 256, crate::eye()));
    let rng = &mut Rng::with_seed(4);
    for &count in sizes {
        // About 30 points are within a cell's side of each.
        let cell_size = CellSize::new((7.2 * 8.0 / count as f32).cbrt()).unwrap();
        for case in ["BufferSort", "BufferSort to indices", "SpatialGrid"] {
            let world = probes[0].world_mut();
            let points: Vec<_> = (0..count).map(|_| crate::random_point(rng).extend(0.0)).collect();
            let buffer =
                world.add_asset(ShaderBuffer::new(bytemuck::cast_slice(&points), default()));
            let records = SortSpec::keys::<f32>(count as u32).in_records(16, 0);
            let indices = world.add_asset(ShaderBuffer::with_size(4 * count, default()));
            let mut entity = world.spawn_empty();
            match case {
                // After the first frame the points are in order by x.
                "BufferSort" => entity.insert(BufferSort::new(records, buffer)),
                "BufferSort to indices" => {
                    entity.insert(BufferSort::new(records.with_indices(), buffer).values(indices))
                }
                // Hidden, so that they are not sorted by depth too.
                _ => entity.insert((
                    ParticleSource::new::<Vec4>(buffer),
                    SpatialGrid::new(cell_size),
                    Visibility::Hidden,
                )),
            };
            let entity = entity.id();
            probes.iter_mut().for_each(Probe::settle);
            let measurements = Probe::measure_in_turns(&mut probes, |_, world| orbit(world));
            report("buffers", count, case, &measurements[0]);
            report("buffers", count, "no plugin", &measurements[1]);
            probes[0].world_mut().despawn(entity);
        }
    }
}
