//! Counts for Bevy's diagnostics.

use bevy::{
    diagnostic::{Diagnostic, DiagnosticPath, Diagnostics, RegisterDiagnostic},
    platform::collections::HashMap,
    prelude::*,
};

use super::mailbox::Mailbox;

/// The paths of the plugin's diagnostics. Counts of meshes and draws are summed over the cameras.
///
/// With Bevy's `RenderDiagnosticsPlugin`, on a device with timestamp queries, there are also
/// [`GPU_TIME`](Self::GPU_TIME) and, by the camera's `order`,
/// `render/gpu_sort/camera_0/visible_entities` and `.../visible_particles`.
pub struct GpuSortDiagnostics;

impl GpuSortDiagnostics {
    /// Entities that have a [`SortId`](crate::SortId).
    pub const ENTITIES: DiagnosticPath = DiagnosticPath::const_new("gpu_sort/entities");
    /// Particles of all visible emitters, dead or alive.
    pub const PARTICLES: DiagnosticPath = DiagnosticPath::const_new("gpu_sort/particles");
    /// Triangles that are sorted for [`SortTriangles`](crate::SortTriangles).
    pub const TRIANGLES: DiagnosticPath = DiagnosticPath::const_new("gpu_sort/triangles");
    /// Meshes that keep their authored order because of the [`TriangleBudget`](crate::TriangleBudget)
    /// or the device's limits.
    pub const PAST_TRIANGLE_BUDGET: DiagnosticPath =
        DiagnosticPath::const_new("gpu_sort/past_triangle_budget");
    /// 0 while particles and triangles are in exact order. Otherwise, in how many gaps between other
    /// transparent things they changed draws more often than the [`DrawBudget`](crate::DrawBudget)
    /// allows, a few frames ago.
    pub const PAST_DRAW_BUDGET: DiagnosticPath =
        DiagnosticPath::const_new("gpu_sort/past_draw_budget");
    /// Draw calls for marked meshes and particles.
    pub const DRAWS: DiagnosticPath = DiagnosticPath::const_new("gpu_sort/draws");
    /// Marked meshes that the GPU orders.
    pub const MESHES_ON_GPU: DiagnosticPath = DiagnosticPath::const_new("gpu_sort/meshes/on_gpu");
    /// Marked meshes that the CPU orders because they mix with other draw groups or unmarked objects.
    pub const MESHES_IN_MIXED_GROUPS: DiagnosticPath =
        DiagnosticPath::const_new("gpu_sort/meshes/on_cpu/mixed_groups");
    /// Marked meshes that the CPU orders because the camera also draws particles or sorted triangles.
    pub const MESHES_AMONG_PARTICLES: DiagnosticPath =
        DiagnosticPath::const_new("gpu_sort/meshes/on_cpu/among_particles");
    /// Marked meshes that Bevy draws, in the plugin's order, because they are skinned, morphed or lightmapped.
    pub const MESHES_DEFORMED_OR_LIGHTMAPPED: DiagnosticPath =
        DiagnosticPath::const_new("gpu_sort/meshes/on_cpu/deformed_or_lightmapped");
    /// Meshes whose triangles are sorted among themselves only, and that the CPU places as a whole.
    pub const MESHES_SORTED_WITHIN: DiagnosticPath =
        DiagnosticPath::const_new("gpu_sort/meshes/on_cpu/sorted_within");
    /// Marked meshes that the CPU orders because shaders are still compiling, or because the device
    /// lacks a feature or the room.
    pub const MESHES_WITHOUT_GPU: DiagnosticPath =
        DiagnosticPath::const_new("gpu_sort/meshes/on_cpu/gpu_unavailable");
    /// 1 while a kernel or a pipeline is being compiled or checked, and otherwise 0.
    pub const KERNELS_COMPILING: DiagnosticPath =
        DiagnosticPath::const_new("gpu_sort/kernels_compiling");
    /// Milliseconds of GPU time for all keys, culling and sorts, where the backend can measure it.
    pub const GPU_TIME: DiagnosticPath = DiagnosticPath::const_new("render/gpu_sort/elapsed_gpu");

    const COUNTS: [DiagnosticPath; 13] = [
        Self::TRIANGLES,
        Self::PAST_TRIANGLE_BUDGET,
        Self::MESHES_SORTED_WITHIN,
        Self::ENTITIES,
        Self::PARTICLES,
        Self::PAST_DRAW_BUDGET,
        Self::DRAWS,
        Self::MESHES_ON_GPU,
        Self::MESHES_IN_MIXED_GROUPS,
        Self::MESHES_AMONG_PARTICLES,
        Self::MESHES_DEFORMED_OR_LIGHTMAPPED,
        Self::MESHES_WITHOUT_GPU,
        Self::KERNELS_COMPILING,
    ];
}

/// The render world's counts for the frame in progress.
#[derive(Resource, Default)]
pub(crate) struct Counts {
    by_path: HashMap<DiagnosticPath, u32>,
    pub is_compiling: bool,
}

impl Counts {
    pub fn add(&mut self, path: DiagnosticPath, count: u32) {
        *self.by_path.entry(path).or_default() += count;
    }
}

pub(super) fn build(app: &mut App) {
    for path in GpuSortDiagnostics::COUNTS {
        app.register_diagnostic(Diagnostic::new(path));
    }
}

pub(super) fn report(mailbox: If<Res<Mailbox<Counts>>>, mut diagnostics: Diagnostics) {
    if let Some(mut counts) = mailbox.take().pop() {
        counts.add(GpuSortDiagnostics::KERNELS_COMPILING, counts.is_compiling.into());
        for path in GpuSortDiagnostics::COUNTS {
            diagnostics
                .add_measurement(&path, || counts.by_path.get(&path).copied().unwrap_or(0).into());
        }
    }
}
