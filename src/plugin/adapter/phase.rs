//! Bevy's list of transparent items, which it keeps from frame to frame.

use bevy::{
    asset::UntypedAssetId,
    core_pipeline::{
        core_3d::{Transparent3d, TransparentSortingInfo3d},
        oit::OrderIndependentTransparencySettings,
    },
    ecs::system::SystemParam,
    math::{Affine3, Affine3A, Affine3Ext, DVec3},
    pbr::{
        DrawMaterial, MATERIAL_BIND_GROUP_INDEX, MeshCullingDataBuffer, MeshFlags,
        MeshInputUniform, MeshPipeline, MeshUniform, RenderGpuCulledEntities,
        RenderMaterialInstances, RenderMeshInstances, SetMaterialBindGroup, SetMeshBindGroup,
        SetMeshViewBindGroup, SetMeshViewBindingArrayBindGroup,
    },
    platform::collections::HashMap,
    prelude::*,
    render::{
        batching::gpu_preprocessing::BatchedInstanceBuffers,
        camera::DirtySpecializations,
        mesh::RenderMesh,
        render_asset::RenderAssets,
        render_phase::{
            DrawFunctionId, DrawFunctions, InputUniformIndex, PhaseItemExtraIndex, SetItemPipeline,
            SortedRenderPhase, ViewSortedRenderPhases,
        },
        render_resource::{CachedRenderPipelineId, PipelineCache},
        sync_world::MainEntity,
        view::{ExtractedView, RenderVisibleEntities},
    },
};

use crate::plugin::paint::{MESH_GROUP, proxy_entity};

/// What decides how an entity is drawn. Most entities share theirs with many others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub pipeline: CachedRenderPipelineId,
    pub material: UntypedAssetId,
    pub mesh: AssetId<Mesh>,
    /// Whether it is in a `SortGroup`, which the CPU orders.
    pub is_grouped: bool,
}

/// What Bevy draws a mesh with a material by.
#[derive(Resource)]
pub(crate) struct MeshDrawFunction(DrawFunctionId);

impl FromWorld for MeshDrawFunction {
    fn from_world(world: &mut World) -> Self {
        Self(world.resource::<DrawFunctions<Transparent3d>>().read().id::<DrawMaterial>())
    }
}

#[derive(SystemParam)]
pub(crate) struct Phases<'w, 's> {
    phases: ResMut<'w, ViewSortedRenderPhases<Transparent3d>>,
    cameras: Query<'w, 's, &'static ExtractedView>,
}

impl Phases<'_, '_> {
    pub fn of(&mut self, camera: Entity) -> Option<&mut SortedRenderPhase<Transparent3d>> {
        self.phases.get_mut(&self.cameras.get(camera).ok()?.retained_view_entity)
    }
}

/// A mesh with a material that Bevy has queued.
#[derive(Clone, Copy)]
pub(crate) struct Queued {
    pub entity: MainEntity,
    pub kind: Kind,
    /// Where the input is that its record is made from.
    pub input: u32,
    /// Whether its record is all that it takes to draw it: no joints, morph targets or lightmap.
    pub is_plain: bool,
    is_indexed: bool,
}

impl Queued {
    /// Has Bevy draw it in this frame. Its place is up to the caller.
    pub fn give_back(&self, phase: &mut SortedRenderPhase<Transparent3d>, points: &SortPoints) {
        phase.add_transient(Transparent3d {
            sorting_info: TransparentSortingInfo3d::Sorted {
                mesh_center: Vec3::ZERO,
                depth_bias: 0.0,
            },
            distance: 0.0,
            pipeline: self.kind.pipeline,
            entity: (Entity::PLACEHOLDER, self.entity),
            draw_function: points.draw_material.0,
            batch_range: 0..1,
            extra_index: PhaseItemExtraIndex::None,
            indexed: self.is_indexed,
        });
    }
}

pub(crate) fn item_of(
    phase: &mut SortedRenderPhase<Transparent3d>,
    mesh: MainEntity,
) -> Option<&mut Transparent3d> {
    phase.items.get_mut(&(Entity::PLACEHOLDER, mesh))
}

/// Sets a pass up as Bevy does for a mesh with a material, and leaves the draw to `C`.
pub(crate) type DrawMaterialWith<C> = (
    SetItemPipeline,
    SetMeshViewBindGroup<0>,
    SetMeshViewBindingArrayBindGroup<1>,
    SetMeshBindGroup<MESH_GROUP>,
    SetMaterialBindGroup<MATERIAL_BIND_GROUP_INDEX>,
    C,
);

/// What Bevy has queued and dequeued in this frame.
#[derive(SystemParam)]
pub(crate) struct Queue<'w, 's> {
    cameras: Query<
        'w,
        's,
        (
            &'static ExtractedView,
            &'static RenderVisibleEntities,
            Has<OrderIndependentTransparencySettings>,
        ),
    >,
    dirty: Res<'w, DirtySpecializations>,
    draw_material: Res<'w, MeshDrawFunction>,
    meshes: Res<'w, RenderMeshInstances>,
    materials: Res<'w, RenderMaterialInstances>,
    pipelines: Res<'w, PipelineCache>,
    mesh_pipeline: Res<'w, MeshPipeline>,
}

impl Queue<'_, '_> {
    /// Whether the GPU has the inputs that records are made from.
    pub fn has_inputs(&self) -> bool {
        matches!(*self.meshes, RenderMeshInstances::GpuBuilding(_))
    }

    pub fn has_oit(&self, camera: Entity) -> bool {
        self.cameras.get(camera).is_ok_and(|(.., has_oit)| has_oit)
    }

    /// The meshes that Bevy has taken off a camera's list. It queues those that stay visible again.
    pub fn dequeued(&self, camera: Entity) -> impl Iterator<Item = &MainEntity> {
        let camera = self.cameras.get(camera).into_iter();
        let meshes = camera.filter_map(|(view, visible, _)| Some((view, visible.get::<Mesh3d>()?)));
        meshes.flat_map(|(view, visible)| {
            self.dirty.iter_to_dequeue(view.retained_view_entity, visible)
        })
    }

    /// Gives a function that describes an item and its depth bias, if it is a mesh with a material. The
    /// former cannot be told in the frame in which its pipeline is queued.
    pub fn inspector(&self) -> impl FnMut(&Transparent3d) -> Option<(Option<Queued>, f32)> {
        let mut plain_pipelines = HashMap::new();
        move |item| {
            let TransparentSortingInfo3d::Sorted { depth_bias, .. } = item.sorting_info else {
                return None;
            };
            (item.draw_function == self.draw_material.0).then(|| {
                let is_plain = plain_pipelines
                    .entry(item.pipeline)
                    .or_insert_with(|| self.is_plain(item.pipeline));
                (is_plain.and_then(|is_plain| self.describe(item, is_plain)), depth_bias)
            })
        }
    }

    fn is_plain(&self, pipeline: CachedRenderPipelineId) -> Option<bool> {
        // Looking up a pipeline that has only just been queued panics.
        self.pipelines.pipelines().nth(pipeline.id())?;
        let layouts = &self.pipelines.get_render_pipeline_descriptor(pipeline).layout;
        Some(layouts.get(MESH_GROUP) == Some(&self.mesh_pipeline.mesh_layouts.model_only))
    }

    fn describe(&self, item: &Transparent3d, is_plain: bool) -> Option<Queued> {
        let mesh = self.meshes.render_mesh_queue_data(item.entity.1)?;
        let material = self.materials.instances.get(&item.entity.1)?.asset_id;
        let kind = Kind {
            pipeline: item.pipeline,
            material,
            mesh: mesh.mesh_asset_id(),
            is_grouped: false,
        };
        let input = mesh.current_uniform_index.0;
        Some(Queued { entity: item.entity.1, kind, input, is_plain, is_indexed: item.indexed })
    }
}

/// Has Bevy queue these meshes again, for every camera that sees them.
pub(crate) fn requeue(dirty: &mut DirtySpecializations, meshes: impl Iterator<Item = MainEntity>) {
    dirty.changed_renderables.extend(meshes);
}

/// Bevy shows a camera only those meshes with `NoCpuCulling` that came after it, or changed layers.
pub(crate) fn show_to_new_views(
    gpu_culled: &mut RenderGpuCulledEntities,
    is_wanted: impl Fn(&MainEntity) -> bool,
) {
    gpu_culled
        .changed_layers
        .extend(gpu_culled.entities.keys().filter(|&entity| is_wanted(entity)));
}

/// Where items are in this frame. Bevy notes a mesh's centre only when it queues the mesh.
#[derive(SystemParam)]
pub(crate) struct SortPoints<'w> {
    instances: Res<'w, RenderMeshInstances>,
    inputs: Option<Res<'w, BatchedInstanceBuffers<MeshUniform, MeshInputUniform>>>,
    meshes: Res<'w, RenderAssets<RenderMesh>>,
    culling: Option<Res<'w, MeshCullingDataBuffer>>,
    draw_material: Res<'w, MeshDrawFunction>,
}

impl SortPoints<'_> {
    pub fn is_mesh(&self, item: &Transparent3d) -> bool {
        item.draw_function == self.draw_material.0
    }

    /// Notes the centres of these meshes anew, or of all.
    pub fn refresh(
        &self,
        phase: &mut SortedRenderPhase<Transparent3d>,
        meshes: Option<&[MainEntity]>,
    ) {
        let refresh = |item: &mut Transparent3d| {
            let center = self.mesh_center(item);
            if let (Some(center), TransparentSortingInfo3d::Sorted { mesh_center, .. }) =
                (center, &mut item.sorting_info)
            {
                *mesh_center = center.as_vec3();
            }
        };
        let Some(meshes) = meshes else { return phase.items.values_mut().for_each(refresh) };
        for &mesh in meshes {
            item_of(phase, mesh).map(refresh);
        }
    }

    /// From `eye` to the point that an item is sorted by, and its depth bias.
    #[inline]
    pub fn of(&self, item: &Transparent3d, eye: Vec3) -> (Vec3, f32) {
        let TransparentSortingInfo3d::Sorted { mesh_center, depth_bias } = item.sorting_info else {
            // Despite its name, Bevy draws `AlwaysOnTop` first.
            return (Vec3::ZERO, f32::NEG_INFINITY);
        };
        let offset = mesh_center - eye;
        // The noted centre is too coarse near an eye that is far from the origin.
        let is_coarse = mesh_center.length_squared() > 64.0 * offset.length_squared();
        let exact = is_coarse.then(|| self.mesh_center(item)).flatten();
        (exact.map_or(offset, |center| (center - eye.as_dvec3()).as_vec3()), depth_bias)
    }

    /// The centre and radius of a sphere around a mesh, if Bevy knows of one.
    pub fn sphere(&self, entity: MainEntity) -> Option<(DVec3, f32)> {
        let instance = self.instances.render_mesh_queue_data(entity)?;
        let index = instance.current_uniform_index;
        let aabb = self.culling.as_ref().filter(|culling| index.0 < culling.len())?.get(index.0);
        let world_from_local = self.world_from_local(entity, index.0);
        let is_culled = self.inputs.as_ref()?.current_input_buffer.get_unchecked(index.0).flags
            & MeshFlags::NO_FRUSTUM_CULLING.bits()
            == 0;
        let radius = (world_from_local.matrix3.abs() * aabb.aabb_half_extents.truncate()).length();
        let center =
            world_from_local.as_daffine3().transform_point3(aabb.aabb_center.truncate().as_dvec3());
        (is_culled && radius.is_finite()).then_some((center, radius))
    }

    fn mesh_center(&self, item: &Transparent3d) -> Option<DVec3> {
        let entity = self.is_mesh(item).then_some(item.entity.1)?;
        let instance = self.instances.render_mesh_queue_data(entity)?;
        let center = self.meshes.get(instance.mesh_asset_id())?.aabb_center;
        let world_from_local = self.world_from_local(entity, instance.current_uniform_index.0);
        Some(world_from_local.as_daffine3().transform_point3(center.as_dvec3()))
    }

    pub fn world_from_local(&self, entity: MainEntity, index: u32) -> Affine3A {
        let index = InputUniformIndex(index);
        Affine3A::from(match &self.inputs {
            // The checked lookup searches the whole list of free slots.
            Some(inputs) => Affine3::from_transpose(
                inputs.current_input_buffer.get_unchecked(index.0).world_from_local,
            ),
            None => {
                bevy::pbr::get_mesh_instance_world_from_local(entity, index, &self.instances, None)
            }
        })
    }
}

/// An item that only has `draw_function` called, which finds `owner` as its entity and `number` as
/// the start of its batch.
pub(crate) fn proxy(owner: Entity, number: u32, draw_function: DrawFunctionId) -> Transparent3d {
    Transparent3d {
        sorting_info: TransparentSortingInfo3d::AlwaysOnTop,
        distance: 0.0,
        pipeline: CachedRenderPipelineId::INVALID,
        entity: (owner, proxy_entity(number)),
        draw_function,
        batch_range: number..number + 1,
        extra_index: PhaseItemExtraIndex::None,
        indexed: false,
    }
}
