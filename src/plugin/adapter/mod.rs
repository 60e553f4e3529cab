//! All that the plugin knows of how `bevy_pbr` queues, stores and draws meshes. A new Bevy is ported here.

mod assets;
mod emitters;
mod mixing;
mod phase;
mod pipelines;
mod records;

pub(super) use assets::{MeshAssets, set_view};
pub(super) use emitters::{EmitterRecords, MaterialFinder, receives_shadows};
pub(super) use mixing::{
    ABSENT, StandardMaterials, Traits, attribute_offsets, extract_standard_materials,
};
pub(super) use phase::{
    DrawMaterialWith, Kind, MeshDrawFunction, Phases, Queue, Queued, SortPoints, item_of, proxy,
    requeue, show_to_new_views,
};
pub(super) use pipelines::{Form, MaterialPipelines, PipelineKey, Stages, lane_layout};
pub(super) use records::{MeshInputs, RECORD_SIZE, Record};
