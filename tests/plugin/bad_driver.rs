//! A driver that miscompiles or refuses kernels, played by sabotaged ones, never gives a wrong order.

use bevy::{prelude::*, render::RenderApp};
use bevy_gpu_sort::{
    CustomSorter, GpuSortDiagnostics, NoOrder, SortError,
    gpu::{Sorter, tuning::Tuning},
    prelude::*,
};

use crate::{
    gameplay::await_order,
    headless,
    scene::{BLUE, GREEN, RED, Scene, at, glass, logged},
};

const SMALL: &str = "kernels/small.wgsl";
const SCATTER: &str = "kernels/radix/scatter.wgsl";
const ENTER: &str = "enter(invocation);";
const DO_NOTHING: &str = "if THREADS > 0u { return; }";

/// Each edit is a file, a text in it, and what to have instead.
fn sabotaged(device: &wgpu::Device, edits: &[(&str, &str, &str)]) -> Result<Sorter, SortError> {
    let edit = |path: &str, source: &str| match edits.iter().find(|(file, ..)| *file == path) {
        Some((_, text, instead)) => {
            assert!(source.contains(text));
            source.replace(text, instead)
        }
        None => source.to_owned(),
    };
    // SAFETY: these kernels do less than they should, and nothing else.
    unsafe { Sorter::customized(device, Tuning::for_device(device), edit) }
}

#[test]
fn each_path_that_fails_gives_way_to_the_next_with_one_warning() {
    let drivers: [(_, fn(&_) -> _); 4] = [
        (true, |device| sabotaged(device, &[(SMALL, ENTER, DO_NOTHING)])),
        (true, |device| sabotaged(device, &[(SMALL, "size(THREADS)", "size(THREADS * 8u)")])),
        (true, |device| {
            let with_subgroups = format!("{ENTER}\n#ifdef SORT_SUBGROUPS\n{DO_NOTHING}\n#endif\n");
            sabotaged(device, &[(SMALL, ENTER, DO_NOTHING), (SCATTER, ENTER, &with_subgroups)])
        }),
        (false, |device| {
            sabotaged(device, &[(SMALL, ENTER, DO_NOTHING), (SCATTER, ENTER, DO_NOTHING)])
        }),
    ];
    for (index, (has_a_path, sorter)) in drivers.into_iter().enumerate() {
        let mut scene = Scene::with(index % 2 == 0, default(), |app| {
            app.sub_app_mut(RenderApp).insert_resource(CustomSorter(sorter));
        });
        // Bevy's own pipeline is ready before the marks come.
        let quads = [(2.0, RED), (4.0, BLUE), (3.0, GREEN)]
            .map(|(depth, color)| scene.pane(depth, glass(color)));
        scene.settle();
        quads.into_iter().for_each(|quad| _ = scene.entity(quad).insert(DepthSorted));
        let expected = scene.ids(&[quads[1], quads[2], quads[0]]);

        let mut calm_frames = 0;
        let is_calm = |_| {
            let view = scene.view();
            view.assert_layers([BLUE, GREEN, RED]);
            assert!(
                view.entities == Err(NoOrder::NotReady) || view.entities == Ok(expected.clone())
            );
            calm_frames = if scene.count(GpuSortDiagnostics::KERNELS_COMPILING) == 0 {
                calm_frames + 1
            } else {
                0
            };
            calm_frames == 5
        };
        assert!((0..20_000).any(is_calm));
        assert_eq!(scene.view().entities.is_ok(), has_a_path);

        let origin = scene.spawn((SortOrigin::nearest_first().on_gpu(), at(3.25)));
        assert_eq!(await_order(&mut scene, origin)[0], (quads[2], 0.25));
        if !has_a_path {
            let keys = scene.buffer(&[2u32, 1]);
            let sort = scene.spawn(BufferSort::new(SortSpec::keys::<u32>(2), keys.clone()));
            (0..3).for_each(|_| drop(scene.frame()));
            assert!(matches!(scene.error(sort), Some(SortError::FailedCheck { .. })));
            assert_eq!(scene.read(&keys), [2, 1]);
        }
        let adapter = headless::gpu(scene.world()).device.adapter_info().name;
        let warning = format!("On {adapter}, slower kernels take over");
        assert_eq!(logged(&[&warning]), index + 1);
    }
}
