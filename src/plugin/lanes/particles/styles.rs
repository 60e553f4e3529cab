//! What the shaders know of each emitter, in all views.

use bevy::{
    asset::UntypedAssetId,
    image::ImageSampler,
    platform::collections::HashMap,
    prelude::*,
    render::{
        render_asset::{ExtractedAssets, RenderAssets},
        render_resource::{DefaultImageSamplerDescriptor, PipelineCache},
        renderer::RenderDevice,
        texture::GpuImage,
    },
};
use encase::ShaderType;

use super::{
    atlas::{Atlas, AtlasImage},
    pipelines,
};
use crate::plugin::{
    adapter::EmitterRecords,
    diagnostics::Counts,
    engine::{Engine, Mirror},
    followers::Follower,
    sources::particles::{BillboardBlend, Drawing, Emitter, Facing, Particles, Surface},
    status::Unready,
};

/// As in `bindings.wgsl`.
const PLANE: u32 = 0;
const POSITION: u32 = 1;
const AXIS: u32 = 2;
const VELOCITY: u32 = 3;

/// `Style` in `bindings.wgsl`.
#[derive(Default, ShaderType)]
pub(super) struct Style {
    axis: Vec3,
    facing: u32,
    translation: Vec3,
    soft: f32,
    grid: UVec2,
    fade: Vec2,
    first_id: u32,
    first_index: u32,
    first_detail: u32,
    is_additive: u32,
    image: AtlasImage,
}

/// Both are by emitter number.
#[derive(Resource, Default)]
pub(crate) struct Styles {
    pub(super) records: Mirror,
    pub(super) styles: Mirror,
}

impl Drawing {
    pub(super) fn material(&self) -> Option<UntypedAssetId> {
        if let Surface::Material(material) = self.surface { Some(material) } else { None }
    }
}

pub(super) fn prepare(
    engine: If<Res<Engine>>,
    (mut styles, mut atlas, mut counts): (ResMut<Styles>, ResMut<Atlas>, ResMut<Counts>),
    (particles, emitters): (Res<Particles>, Query<(&Follower, &Emitter)>),
    (images, new_images): (Res<RenderAssets<GpuImage>>, Res<ExtractedAssets<GpuImage>>),
    default_sampler: Res<DefaultImageSamplerDescriptor>,
    (device, cache, records): (Res<RenderDevice>, Res<PipelineCache>, EmitterRecords),
) {
    let admitted = particles.emitters.iter().map(|admitted| admitted.follower);
    let (mut textures, mut draws_any) = (HashMap::new(), false);
    for (_, emitter) in
        emitters.iter_many(admitted.clone().chain(particles.to_warm.iter().copied()))
    {
        draws_any |= emitter.drawing.is_some();
        if let Some(Drawing { surface: Surface::Billboard { texture, .. }, .. }) = emitter.drawing {
            textures.extend(images.get(texture).map(|image| (texture, image)));
        }
    }
    let copier = atlas.prepare(&textures, &new_images.modified, &device, &cache);
    counts.is_compiling |=
        copier.is_some_and(|it| pipelines::status(it, &cache) == Err(Unready::Compiling));
    if !draws_any {
        *styles = default();
        return;
    }

    let nobody =
        || (records.record(Entity::PLACEHOLDER, default(), None, false, 0), Style::default());
    let described = particles.emitters.iter().zip(emitters.iter_many(admitted)).map(
        |(admitted, (source, emitter))| {
            let Some(drawing @ Drawing { look, surface, receives_shadows, tag }) = &emitter.drawing
            else {
                return nobody();
            };
            let (facing, axis) = match look.facing {
                _ if look.stretch.is_some() => (VELOCITY, Dir3::Y),
                Facing::Plane => (PLANE, Dir3::Y),
                Facing::Position => (POSITION, Dir3::Y),
                Facing::Axis(axis) => (AXIS, axis),
            };
            let [first_index, first_detail] = admitted.first_index_and_detail;
            let mut style = Style {
                axis: *axis,
                facing,
                translation: emitter.transform.translation(),
                soft: look.soft,
                grid: look.flipbook.map_or(UVec2::ONE, |(grid, _)| grid),
                fade: look.fade,
                first_id: admitted.ids.start,
                first_index,
                first_detail,
                ..default()
            };
            if let Surface::Billboard { texture, sampler, blend, .. } = surface {
                let sampler = if let ImageSampler::Descriptor(own) = sampler {
                    own
                } else {
                    &default_sampler.0
                };
                style.image = atlas.image(*texture, sampler);
                style.is_additive = (*blend == BillboardBlend::Add).into();
            }
            (
                records.record(
                    source.0,
                    emitter.world_from_local(),
                    drawing.material(),
                    *receives_shadows,
                    *tag,
                ),
                style,
            )
        },
    );
    let (all_records, all_styles): (Vec<_>, Vec<_>) =
        [nobody()].into_iter().chain(described).unzip();
    styles.records.set(&engine, &all_records);
    styles.styles.set(&engine, &all_styles);
}
