//! Loads a glTF file and finds its bounds.

use std::path::PathBuf;

use bevy::{
    asset::RecursiveDependencyLoadState,
    camera::{
        primitives::Aabb,
        visibility::{DynamicSkinnedMeshBounds, NoFrustumCulling},
    },
    gltf::{
        GltfLoaderSettings, GltfMaterialExtras, GltfMaterialName, GltfMeshExtras, GltfMeshName,
        GltfSceneExtras, GltfSceneName,
    },
    mesh::{morph::MeshMorphWeights, skinning::SkinnedMesh},
    prelude::*,
    transform::components::TransformTreeChanged,
};

use crate::{Focus, Model};

/// Inserts the [`Focus`] once the model is there, or ends the app with a message.
pub fn show(app: &mut App, file: PathBuf) {
    // Bevy would look for a relative path in its assets folder.
    let path = file.canonicalize().unwrap_or_else(|error| {
        eprintln!("Cannot show {}: {error}", file.display());
        std::process::exit(1)
    });
    let start = move |mut commands: Commands, assets: Res<AssetServer>| {
        let only_meshes = |settings: &mut GltfLoaderSettings| {
            (settings.load_cameras, settings.load_lights) = (false, false);
        };
        let file = File(assets.load_builder().with_settings(only_meshes).load(path.clone()));
        commands.spawn((file, Model { overlaps_itself: true }));
    };
    let fail = move |In(outcome): In<Result<(), String>>, mut exit: MessageWriter<AppExit>| {
        if let Err(error) = outcome {
            eprintln!("Cannot show {}: {error}", file.display());
            exit.write(AppExit::error());
        }
    };
    register_types(app);
    app.add_systems(Startup, start)
        .add_systems(Last, advance.pipe(fail).run_if(not(resource_exists::<Focus>)));
}

#[derive(Component)]
struct File(Handle<Gltf>);

fn advance(
    mut commands: Commands,
    model: Single<(Entity, &File, Has<Children>)>,
    assets: Res<AssetServer>,
    files: Res<Assets<Gltf>>,
    meshes: Query<(&Aabb, &GlobalTransform), With<Mesh3d>>,
) -> Result<(), String> {
    let (model, File(file), has_spawned) = *model;
    if has_spawned {
        commands.insert_resource(around(meshes.iter()).ok_or("its scene has no meshes")?);
        return Ok(());
    }
    match (assets.recursive_dependency_load_state(file), files.get(file)) {
        (RecursiveDependencyLoadState::Failed(error), _) => return Err(error.to_string()),
        (RecursiveDependencyLoadState::Loaded, Some(file)) => {
            let scene = file.default_scene.as_ref().or(file.scenes.first());
            commands
                .entity(model)
                .insert_if_new(WorldAssetRoot(scene.ok_or("it has no scene")?.clone()));
        }
        _ => {}
    }
    Ok(())
}

fn around<'a>(meshes: impl Iterator<Item = (&'a Aabb, &'a GlobalTransform)>) -> Option<Focus> {
    let corners = meshes.flat_map(|(bounds, transform)| {
        let center = transform.affine().transform_point3a(bounds.center);
        let reach = transform.affine().matrix3.abs() * bounds.half_extents;
        [center - reach, center + reach].map(Vec3::from)
    });
    let bounds = Aabb::enclosing(corners)?;
    Some(Focus { center: bounds.center.into(), radius: bounds.half_extents.length() })
}

/// Bevy does this by itself with its default features, which the examples are built without.
fn register_types(app: &mut App) {
    app.register_type::<(Transform, GlobalTransform, TransformTreeChanged, ChildOf, Children)>()
        .register_type::<(Visibility, InheritedVisibility, ViewVisibility, NoFrustumCulling)>()
        .register_type::<(Name, Mesh3d, MeshMaterial3d<StandardMaterial>, Aabb)>()
        .register_type::<(SkinnedMesh, DynamicSkinnedMeshBounds, MorphWeights, MeshMorphWeights)>()
        .register_type::<(GltfSceneName, GltfMeshName, GltfMaterialName)>()
        .register_type::<(GltfExtras, GltfSceneExtras, GltfMeshExtras, GltfMaterialExtras)>();
}
