//! The one lane that a 2D view has for all its particles.

use bevy::{
    core_pipeline::core_2d::Transparent2d,
    mesh::{MeshVertexBufferLayouts, PrimitiveTopology},
    platform::collections::HashMap,
    prelude::*,
    render::{
        render_phase::{Draw, DrawError, TrackedRenderPass},
        render_resource::{
            BindGroup, BindGroupLayoutDescriptor, CachedRenderPipelineId, PipelineCache,
            SpecializedMeshPipeline,
        },
        view::ViewUniformOffset,
    },
    sprite_render::{Mesh2dPipeline, Mesh2dPipelineKey, Mesh2dViewBindGroup},
};
use wgpu::TextureFormat;

use crate::plugin::{
    draw::sequence::{Sequence, Step},
    engine::{Engine, Recording},
    lanes::{
        bindings::{BoundLanes, atlas_entries, buffer_entries},
        cuts::Cuts,
        lane::{Lane, Lanes, Shape, Source},
        particles::PieceAssets,
    },
    orders::ViewOrders,
    paint::{Geometry, MESH_GROUP, Paint},
    sources::particles::Particles,
};

#[derive(Resource)]
pub(super) struct Pipelines {
    shader: Handle<Shader>,
    by_view: HashMap<Mesh2dPipelineKey, [CachedRenderPipelineId; 2]>,
}

fn no_bindings() -> BindGroupLayoutDescriptor {
    BindGroupLayoutDescriptor::new("gpu_sort nothing", &[])
}

impl Pipelines {
    pub fn new(shader: Handle<Shader>) -> Self {
        Self { shader, by_view: default() }
    }

    /// That of a blended 2D mesh in a view with this key, but with other stages: without layers, and with.
    pub fn get(
        &mut self,
        view: Mesh2dPipelineKey,
        bevy: &Mesh2dPipeline,
        cache: &PipelineCache,
    ) -> [CachedRenderPipelineId; 2] {
        *self.by_view.entry(view).or_insert_with(|| {
            let triangles = Mesh2dPipelineKey::from_primitive_topology_and_strip_index(
                PrimitiveTopology::TriangleList,
                None,
            );
            let layout = Mesh::from(Rectangle::default())
                .get_mesh_vertex_buffer_layout(&mut MeshVertexBufferLayouts::default());
            let key = view | triangles | Mesh2dPipelineKey::BLEND_ALPHA;
            let mut descriptor =
                bevy.specialize(key, &layout).expect("a rectangle has all that it takes");
            let [buffers @ .., _, _] = buffer_entries();
            let lane = BindGroupLayoutDescriptor::new(
                "gpu_sort lane",
                &[&buffers[..], &atlas_entries()].concat(),
            );
            descriptor.label = Some("gpu_sort 2D lane".into());
            descriptor.layout = vec![bevy.view_layout.clone(), no_bindings(), lane];
            (descriptor.vertex.shader, descriptor.vertex.buffers) =
                (self.shader.clone(), Vec::new());

            let fragment =
                descriptor.fragment.as_mut().expect("a mesh pipeline has a fragment stage");
            let target = fragment.targets[0].as_mut().expect("and a target");
            target.blend = Some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING);
            let is_float = matches!(
                target.format,
                TextureFormat::Rgba16Float
                    | TextureFormat::Rg11b10Ufloat
                    | TextureFormat::Rgba32Float
            );
            fragment.shader_defs.extend((!is_float).then(|| "CLAMPS".into()));
            fragment.shader = self.shader.clone();
            let mut layered = descriptor.clone();
            layered.vertex.shader_defs.push("LAYERS".into());
            [descriptor, layered].map(|it| cache.queue_render_pipeline(it))
        })
    }
}

#[derive(Component, Default)]
pub(crate) struct FlatLane {
    pub(super) sequence: Sequence,
    cuts: Cuts,
    lanes: Lanes,
    bound: BoundLanes,
    nothing: Option<BindGroup>,
}

impl FlatLane {
    /// Once the sequence is made. Returns how many draws there are.
    pub(super) fn prepare(
        &mut self,
        engine: &Engine,
        pipeline: CachedRenderPipelineId,
        (orders, particles): (&ViewOrders, &Particles),
        assets: &PieceAssets,
    ) -> u32 {
        let PieceAssets { styles, device, cache, .. } = assets;
        let buffers = [
            particles.transforms.binding(),
            styles.styles.binding(),
            orders.particles.order.ids.binding(),
            particles.owners.binding(),
            particles.spheres.binding(),
            particles.looks.binding(),
        ];
        let (bound, mut before) = (
            (buffers.map(|it| it.buffer.clone()).into(), Some(assets.atlas())),
            std::mem::take(&mut self.bound),
        );
        let layout = &cache.get_render_pipeline_descriptor(pipeline).layout[MESH_GROUP];
        let elements = self.bound.get(bound, &mut before, layout, (device, cache)).clone();
        let paint = cache.get_render_pipeline(pipeline).map(|pipeline| Paint {
            pipeline: pipeline.clone(),
            elements,
            material: None,
            vertices: None,
            indices: None,
        });
        self.nothing.get_or_insert_with(|| {
            device.create_bind_group(None, &cache.get_bind_group_layout(&no_bindings()), &[])
        });

        self.lanes.all =
            vec![Lane { geometry: Geometry::without_indices(6, 0), shape: Shape::Vertices, paint }];
        let parts = self.cuts.prepare(engine, &self.sequence.cutters, 1);
        self.lanes.prepare(engine, parts, 1, 0, 0);
        parts
    }

    pub fn record<'a>(&'a self, recording: &mut Recording<'a>, orders: &'a ViewOrders) {
        if !self.lanes.all.is_empty() {
            let buffers = self.cuts.buffers(&orders.particles.order, recording.engine);
            self.cuts.record(recording, orders);
            self.lanes.record(recording, Source::Whole, || buffers);
        }
    }
}

/// The draw function of the proxy items.
pub(super) struct DrawParticles;

impl Draw<Transparent2d> for DrawParticles {
    fn draw<'w>(
        &mut self,
        world: &'w World,
        pass: &mut TrackedRenderPass<'w>,
        camera: Entity,
        proxy: &Transparent2d,
    ) -> Result<(), DrawError> {
        let lane = world.get::<FlatLane>(proxy.entity.0).ok_or(DrawError::ViewEntityNotFound)?;
        let view =
            world.get::<Mesh2dViewBindGroup>(camera).zip(world.get::<ViewUniformOffset>(camera));
        let (view, uniform) = view.ok_or(DrawError::InvalidViewQuery)?;
        let Some((paint, nothing)) = lane.lanes.all[0].paint.as_ref().zip(lane.nothing.as_ref())
        else {
            return Ok(());
        };
        paint.set(pass);
        pass.set_bind_group(0, &view.value, &[uniform.offset]);
        pass.set_bind_group(1, nothing, &[]);
        for step in lane.sequence.steps_of(proxy.batch_range.start) {
            if let Step::Parts(parts) = step {
                parts.clone().for_each(|part| lane.lanes.draw(pass, 0, part));
            }
        }
        Ok(())
    }
}
