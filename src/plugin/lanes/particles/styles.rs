//! What the shaders know of each emitter, in all views.

use bevy::{
    image::ImageSampler,
    prelude::*,
    render::{
        render_asset::{ExtractedAssets, RenderAssets},
        render_resource::{DefaultImageSamplerDescriptor, PipelineCache},
        renderer::RenderDevice,
        texture::GpuImage,
    },
};
use bytemuck::{Pod, Zeroable};

use super::atlas::{Atlas, AtlasImage};
#[cfg(feature = "draw")]
use crate::plugin::adapter::{EmitterRecords, Record};
use crate::plugin::{
    diagnostics::Counts,
    engine::{Engine, PagedArray},
    lanes::bindings,
    sources::particles::{Admitted, BillboardBlend, DrawKind, Drawing, Emitter, Facing, Particles},
    status::Unready,
};

/// As in `bindings.wgsl`.
const PLANE: u32 = 0;
const POSITION: u32 = 1;
const AXIS: u32 = 2;
const VELOCITY: u32 = 3;

/// `Style` in `bindings.wgsl`.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Style {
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

impl Style {
    fn new(emitter: &Emitter, drawing: &Drawing, admitted: &Admitted, image: AtlasImage) -> Self {
        let look = &drawing.look;
        let (facing, axis) = match look.facing {
            _ if look.stretch.is_some() => (VELOCITY, Dir3::Y),
            Facing::Plane => (PLANE, Dir3::Y),
            Facing::Position => (POSITION, Dir3::Y),
            Facing::Axis(axis) => (AXIS, axis),
        };
        Self {
            axis: *axis,
            facing,
            translation: emitter.translation,
            soft: look.soft,
            grid: look.flipbook.map_or(UVec2::ONE, |(grid, _)| grid),
            fade: look.fade,
            first_id: admitted.ids.start,
            first_index: admitted.first_index,
            first_detail: admitted.first_detail,
            is_additive: (drawing.blend == BillboardBlend::Add).into(),
            image,
        }
    }
}

#[derive(Resource, Default)]
pub(crate) struct Styles {
    /// Both are by emitter number.
    #[cfg(feature = "draw")]
    pub records: PagedArray<Record>,
    pub styles: PagedArray<Style>,
    /// By kind, where its material is in its bind group and its texture in the atlas.
    whereabouts: Vec<(u32, AtlasImage)>,
}

pub(super) fn prepare(
    engine: If<Res<Engine>>,
    (mut styles, mut atlas, mut counts): (ResMut<Styles>, ResMut<Atlas>, ResMut<Counts>),
    (particles, emitters): (Res<Particles>, Query<&Emitter>),
    (images, new_images): (Res<RenderAssets<GpuImage>>, Res<ExtractedAssets<GpuImage>>),
    default_sampler: Res<DefaultImageSamplerDescriptor>,
    (device, cache): (Res<RenderDevice>, Res<PipelineCache>),
    #[cfg(feature = "draw")] records: Option<EmitterRecords>,
) {
    let (roster, kinds) = (&particles.roster, particles.roster.kinds.iter().map(|(kind, _)| kind));
    let textures =
        kinds.clone().filter_map(|kind| Some((kind.texture()?, images.get(kind.texture()?)?)));
    let copier = atlas.prepare(&textures.collect(), &new_images.modified, &device, &cache);
    counts.is_compiling |=
        copier.is_some_and(|it| bindings::status(it, &cache) == Err(Unready::Compiling));
    if roster.kinds.is_empty() {
        *styles = default();
        return;
    }

    #[cfg(feature = "draw")]
    let slot = |kind: &DrawKind| records.as_ref().map_or(0, |it| it.slot(kind.material()));
    #[cfg(not(feature = "draw"))]
    let slot = |_: &DrawKind| 0;
    let locate = |kind| (slot(kind), atlas.image(kind.texture()));
    let before = std::mem::replace(&mut styles.whereabouts, kinds.clone().map(locate).collect());
    let has_moved = |(number, kind): (usize, &DrawKind)| {
        kind.fades || before.get(number) != styles.whereabouts.get(number)
    };
    let have_moved = Vec::from_iter(kinds.enumerate().map(has_moved));
    let mut outdated = particles.changed.clone();
    if have_moved.contains(&true) && outdated.len() < roster.emitters.len() {
        let has_moved =
            |&index: &usize| roster.emitters[index].kind.is_some_and(|kind| have_moved[kind]);
        outdated.extend((0..roster.emitters.len()).filter(has_moved));
    }

    for index in outdated {
        let admitted = &roster.emitters[index];
        let emitter = emitters.get(admitted.follower).expect("a follower");
        let Some((drawing, kind)) = emitter.drawing.as_ref().zip(admitted.kind) else { continue };
        let (number, (_, image)) = (index as u32 + 1, styles.whereabouts[kind]);
        let image = image.filtered_by(match &drawing.sampler {
            ImageSampler::Descriptor(own) => own,
            ImageSampler::Default => &default_sampler.0,
        });
        styles.styles.set(number, Style::new(emitter, drawing, admitted, image));
        #[cfg(feature = "draw")]
        if let Some(records) = &records {
            let fading = drawing.kind.fades.then_some(emitter.stance.entity);
            let record = records.record(
                emitter.stance.world_from_local,
                styles.whereabouts[kind].0,
                fading,
                drawing.receives_shadows,
                drawing.tag,
            );
            styles.records.set(number, record);
        }
    }
    let length = roster.emitters.len() as u32 + 1;
    #[cfg(feature = "draw")]
    styles.records.upload(&engine, length);
    styles.styles.upload(&engine, length);
}

#[test]
fn structs_match_their_twins() {
    let source = include_str!("../../../../assets/shaders/render/bindings.wgsl");
    let structs =
        &source[source.find("struct Image").unwrap()..source.find("// By emitter").unwrap()];
    macro_rules! offsets {
        ($($field:ident)*) => { vec![$(std::mem::offset_of!(Style, $field)),*] };
    }
    let offsets = offsets!(axis facing translation soft grid fade first_id first_index first_detail is_additive image);
    assert_eq!(crate::twins::layout_of("Style", structs), (size_of::<Style>(), offsets));
}
